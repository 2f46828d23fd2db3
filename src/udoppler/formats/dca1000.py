"""Raw captures from Texas Instruments' DCA1000 board."""

from pathlib import Path
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import FILE_NAME, Settings
from udoppler.formats.cube import from_cube
from udoppler.formats.named_array import NamedArray
from udoppler.formats.recording import Recording


class _TwoLanes:
    """I0 I1 Q0 Q1 as (chirp, rx, sample, iq), reordered only as it is read."""

    def __init__(self, words: Array, receivers: int, samples: int) -> None:
        self.words = words.reshape(-1, receivers, samples // 2, 2, 2)
        self.shape, self.dtype = (len(self.words), receivers, samples, 2), words.dtype

    def __getitem__(self, index: tuple[Any, ...]) -> Array:
        return np.asarray(self.words[index[0]]).swapaxes(-1, -2).reshape(-1, *self.shape[1:])


def read_dca1000(path: Path, settings: Settings) -> Recording:
    settings.require(
        lanes="2  # or 4",
        samples_per_chirp="256",
        chirps_per_frame="128  # for each transmitter",
        pulse_rate_hz="4000  # chirps a second from one transmitter, within a frame",
    )
    if settings.lanes == 2:
        settings.require(receivers="4")
    samples, receivers = settings.samples_per_chirp or 0, 4 if settings.lanes == 4 else settings.receivers or 0
    if settings.lanes == 2 and samples % 2:
        raise InputError(f"two lanes carry samples in pairs, so samples_per_chirp in {FILE_NAME} must be even.")
    frame_words = 2 * samples * receivers * (settings.transmitters or 1) * (settings.chirps_per_frame or 0)
    frames, spare_bytes = divmod(path.stat().st_size, 2 * frame_words)
    if not frames:
        raise InputError(f"it is shorter than one frame ({2 * frame_words:,} bytes). Check the sizes in {FILE_NAME}.")
    words = np.memmap(path, "<i2", "r", shape=frames * frame_words)
    if settings.lanes == 2:
        cube = NamedArray(_TwoLanes(words, receivers, samples), ["chirp", "rx", "sample", "iq"])
    else:
        cube = NamedArray(words.reshape(-1, samples, 2, 4), ["chirp", "sample", "iq", "rx"])
    recording = from_cube(cube, settings)
    recording.source_format = "DCA1000"
    if spare_bytes:
        recording.notices.append(f"{path.name} ends in mid-frame; that frame is left out.")
    return recording
