"""Raw captures from Texas Instruments' DCA1000 board."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, listing
from udoppler.core.settings import FILE_NAME, Settings, ambiguous
from udoppler.dsp.fmcw import range_fft
from udoppler.formats.cube import from_cube
from udoppler.formats.dca1000_words import Words, earlier_part, is_later_raw_part, parts
from udoppler.formats.file_array import Index
from udoppler.formats.named_array import NamedArray
from udoppler.formats.recording import Recording
from udoppler.formats.ti_config import config_files, differing_keys, read_config

NEEDED = {
    "lanes": "2  # or 4",
    "samples_per_chirp": "256",
    "chirps_per_frame": "128  # for each transmitter",
    "pulse_rate_hz": "4000  # chirps a second from one transmitter, within a frame",
}
LOST_WORDS = 256  # zeros in a row, which only a lost packet gives
PROBE_WORDS = 1 << 18
SMEAR_RATIO = 3.0


class _Capture:
    """The words as (chirp, rx, sample, iq), with no last axis if they are real. A chirp that lost any is all zeros."""

    def __init__(self, words: Words, settings: Settings, is_real: bool, bits: int) -> None:
        self.words, self.lanes, self.bits, self.dtype = words, settings.lanes, bits, np.dtype("<i2")
        self.samples, self.parts = settings.samples_per_chirp or 0, 1 if is_real else 2
        self.slots = 4 if self.lanes == 4 else settings.receivers or 0  # lanes that no receiver uses hold zeros
        self.chirp_words = self.slots * self.samples * self.parts
        self.frame_chirps = (settings.transmitters or 1) * (settings.chirps_per_frame or 0)
        self.has_lost_packets, self.receivers = False, list(range(self.slots))
        opening = self.chirps(0, min(max(PROBE_WORDS // self.chirp_words, 1), len(words) // self.chirp_words))
        if self.lanes == 4 and opening.any() and settings.channel is None:
            self.receivers = np.flatnonzero(opening.any((0, 2, 3))).tolist()
        self.opening = opening[:, self.receivers]
        frames = len(words) // (self.chirp_words * self.frame_chirps)
        self.shape = (frames * self.frame_chirps, len(self.receivers), self.samples, 2)[: 2 + self.parts]

    def chirps(self, start: int, end: int) -> Array:
        first, last = start * self.chirp_words, end * self.chirp_words
        before = min(first, LOST_WORDS)
        words = self.words.read(first - before, min(last + LOST_WORDS, len(self.words)))
        is_lost = _in_runs_of_zeros(words)[before:][: last - first].reshape(-1, self.chirp_words).any(1)
        self.has_lost_packets |= bool(is_lost.any())
        spare_bits = 16 - self.bits
        words = (words[before:][: last - first] << spare_bits >> spare_bits).reshape(-1, self.chirp_words)
        words[is_lost] = 0
        if self.lanes == 4:  # I of each receiver, then Q of each
            return words.reshape(-1, self.samples, self.parts, 4).transpose(0, 3, 1, 2)
        if self.parts == 2:  # I0 I1 Q0 Q1
            words = words.reshape(-1, 2, 2).swapaxes(1, 2)
        return words.reshape(-1, self.slots, self.samples, self.parts)

    def __getitem__(self, index: Index) -> Array:
        start, end, _ = slice.indices(index[0], self.shape[0])  # type: ignore[arg-type]
        return self.chirps(start, end)[:, self.receivers].reshape(-1, *self.shape[1:])

    def smear(self) -> float:
        """How flat the opening's range spectrum is, from 0 to 1. A wrong layout smears each echo over many bins."""
        chirps = self.opening[:, :, : self.samples // 4 * 4] @ np.array([1, 1j] if self.parts == 2 else [1.0])
        # The offsets of I and Q, read in a wrong layout, repeat every four words.
        fours = chirps.reshape(*chirps.shape[:2], -1, 4)
        chirps = (fours - fours.mean((0, 2), keepdims=True)).reshape(chirps.shape)
        power = np.square(np.abs(range_fft(chirps))).sum((0, 1)) + 1e-9
        return float(np.exp(np.log(power).mean()) / power.mean())


def _in_runs_of_zeros(words: Array) -> Array:
    is_zero, in_run = words == 0, np.zeros(len(words), bool)
    if np.count_nonzero(is_zero) >= LOST_WORDS:
        starts, ends = np.flatnonzero(np.diff(is_zero, prepend=False, append=False)).reshape(-1, 2).T
        for start, end in zip(starts[ends - starts >= LOST_WORDS], ends[ends - starts >= LOST_WORDS], strict=True):
            in_run[start:end] = True
    return in_run


def _evident_bits(words: Array) -> int:
    """A narrower converter's words are never negative: its small values lie at both ends of its range."""
    words = words[words != 0]
    for bits in (12, 14):
        if len(words) and words.min() > 0 and 15 << bits - 4 <= words.max() < 1 << bits:
            sixteenths = np.bincount(words >> bits - 4, minlength=16)
            return bits if sixteenths[[0, 15]].sum() > sixteenths[[7, 8]].sum() else 16
    return 16


def _with_config(path: Path, settings: Settings, notices: list[str]) -> tuple[Settings, dict[str, object]]:
    """The settings, completed from the vendor's file, and what that file gave."""
    try:
        config = read_config(files) if (files := config_files(path)) else Settings()
    except InputError as error:
        if not all(map(settings.stated, NEEDED)):
            raise
        notices.append(f"Reading by {FILE_NAME} alone, since {error}")
        return settings, {}
    if keys := differing_keys(config, settings):
        notices.append(f"{FILE_NAME} overrules {files[0].name} on {listing(keys)}.")
    taken = {key: config.stated(key) for key in config.model_fields_set if settings.stated(key) is None}
    return settings.model_copy(update=taken), taken


def dca1000_files(path: Path) -> list[Path]:
    return [*parts(path), *config_files(path)]


def read_dca1000(path: Path, settings: Settings) -> Recording:
    if earlier := earlier_part(path):
        raise InputError(f"it continues {earlier.name}, as the capture was split. Give only the first part.")
    notices: list[str] = []
    settings, found = _with_config(path, settings, notices)
    settings.require(**NEEDED, **({"receivers": "4"} if settings.lanes == 2 else {}))
    if settings.lanes == 2 and not settings.real and (settings.samples_per_chirp or 0) % 2:
        raise InputError(f"two lanes carry samples in pairs, so samples_per_chirp in {FILE_NAME} must be even.")
    words = Words(path)
    bits = settings.stated("adc_bits") or _evident_bits(words.read(0, min(PROBE_WORDS, len(words))))
    capture = _Capture(words, settings, bool(settings.real), bits)
    frame_words = capture.chirp_words * capture.frame_chirps
    if not capture.shape[0]:
        raise InputError(f"it is shorter than one frame ({2 * frame_words:,} bytes). Check the sizes in {FILE_NAME}.")
    if len(words) % frame_words and is_later_raw_part(path):
        raise InputError(
            "it continues a split capture, in mid-frame. Put the earlier parts beside it, and give the first."
        )
    is_in_doubt = settings.real is None and capture.samples >= 16
    if is_in_doubt and capture.smear() > SMEAR_RATIO * _Capture(words, settings, True, bits).smear():
        raise ambiguous(
            "its echoes are sharper if its samples are taken to be real",
            ["real = true  # one word a sample", "real = false  # I and Q"],
        )
    recording = from_cube(NamedArray(capture, ["chirp", "rx", "sample", "iq"][: len(capture.shape)]), settings)
    told = {
        f"Its words are read as {bits}-bit values. `adc_bits` in {FILE_NAME} overrules that.": bits < 16
        and not settings.adc_bits,
        "Its packet headers are removed.": words.header_bytes,
        "Packets were lost. The chirps that they touched count as dropouts.": capture.has_lost_packets,
        "It ends in mid-frame, and that frame is left out.": len(words) % frame_words,
    }
    notices += [*recording.notices, *(notice for notice, applies in told.items() if applies)]
    return replace(recording, source_format="DCA1000", notices=notices, found=found | {"format": "dca1000"})
