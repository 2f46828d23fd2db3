"""Uncompressed WAV, from files and pipes alike: I in the left channel and Q in the right, or one real channel.

Recorders that crash, or that write to a pipe, leave sizes that are wrong. So a size is believed only where what
follows it looks like the rest of a WAV file.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats.recording import Recording, iq_radar
from udoppler.formats.stream import READ_BYTES, Source

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
WIDTHS = {PCM: (1, 2, 3, 4), FLOAT: (4, 8)}
MAX_CHUNK_BYTES = 1 << 24  # of any chunk but the samples
WRAP_BYTES = 1 << 32
PLACEHOLDER_WITHIN = 1 << 16  # of 2 GiB or 4 GiB, which is what recorders claim when they cannot seek
PADDING_BYTES = 4096
SIGNATURE = re.compile(rb"(RIFF|RF64|BW64)....WAVE", re.S)
SIGNATURE_START = re.compile(rb"R(I(F(F(.{0,4}|....WA?V?))?)?)?\Z", re.S)
CHUNK_START = re.compile(rb"[A-Za-z_][\w ]{3}...\0", re.S)
TAG_START = re.compile(rb"TAG|ID3[\2-\4]|APET")


class Compressed(InputError):
    """Samples that only soundfile can decode."""


@dataclass(frozen=True)
class _Header:
    tag: int
    channels: int
    rate_hz: int
    width: int  # in bytes
    bits: int
    size: int | None = field(compare=False)  # of the samples, in bytes; None where it is a placeholder


def is_wav(start: bytes) -> bool:
    return bool(SIGNATURE.match(start))


def channel_pairs(frames: Array) -> Array:
    """float32 (frame, audio channel) to complex64 (sample, 1, pair). A last channel with no partner is real."""
    if frames.shape[1] % 2:
        frames = np.concatenate([frames, np.zeros((len(frames), 1), np.float32)], 1)
    return frames.view(np.complex64)[:, None]


def audio_recording(chunks: Iterator[Array], channels: int, rate_hz: int, name: str, settings: Settings) -> Recording:
    radar = iq_radar(settings, rate_hz, directionless=channels == 1, channels=(channels + 1) // 2)
    recording = Recording(radar, chunks, name)
    if channels > 1 and channels % 2 and settings.channel is None:
        recording.notices.append(f"The last of {channels} audio channels has no partner, so it is read with no Q.")
    return recording


def _header(source: Source) -> _Header:
    source.take(12)
    chunks = {}
    while len(start := source.take(8)) == 8:
        name, size = struct.unpack("<4sI", start)
        if name == b"data" or size > MAX_CHUNK_BYTES:
            break
        body = source.take(size + size % 2)
        if name in (b"fmt ", b"ds64"):
            chunks[name] = body
    if len(start) < 8 or name != b"data" or len(form := chunks.get(b"fmt ", b"")) < 16:
        raise InputError("it is truncated or damaged within its WAV header. Copy or record it again.")
    tag, channels, rate_hz, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", form)
    tag = int.from_bytes(form[24:26], "little") if tag == EXTENSIBLE else tag
    if tag not in WIDTHS:
        raise Compressed("its samples are compressed, so it can be read only as a whole file. Record it as PCM.")
    width = max(frame_bytes // max(channels, 1), (bits + 7) // 8)
    if not (channels and rate_hz and width in WIDTHS[tag]):
        raise InputError(
            f"its WAV header is damaged: {channels} channels of {bits} bits at {rate_hz} Hz. Copy it again."
        )
    if size == WRAP_BYTES - 1 and b"ds64" in chunks:
        size = int.from_bytes(chunks[b"ds64"][8:16], "little")
    is_placeholder = any(0 <= limit - size <= PLACEHOLDER_WITHIN for limit in (0, 1 << 31, WRAP_BYTES, 1 << 64))
    return _Header(tag, channels, rate_hz, width, bits, None if is_placeholder else size)


class _Samples:
    """Iterating gives the chunks that follow a header, through any further headers of the same form."""

    def __init__(self, source: Source, header: _Header, is_whole: bool) -> None:
        self.source, self.header, self.is_whole = source, header, is_whole
        self.notices: list[str] = []
        self.is_low_aligned = False

    def __iter__(self) -> Iterator[Array]:
        header = self.header
        while True:
            yield from self._part(header.size)
            if not is_wav(self.source.peek(12)):
                return
            if (header := _header(self.source)) != self.header:
                raise InputError("a new WAV header within it changes the rate or the format. Save each part alone.")
            self._note("A new WAV header starts in mid-stream, and the samples after it are joined on.")

    def _note(self, notice: str) -> None:
        self.notices += [notice] * (notice not in self.notices)

    def _part(self, size: int | None) -> Iterator[Array]:
        """Up to the end, or the next header."""
        frame_bytes, count, pending = self.header.width * self.header.channels, 0, b""
        claimed = size or 0
        while True:
            if count == size:
                if self._ends_here(size % 2):
                    return
                self._note("Its WAV header claims fewer samples than it holds, and all of them are read.")
                size += WRAP_BYTES
            data = self.source.some(READ_BYTES if size is None else min(size - count, READ_BYTES))
            if not data and self.is_whole and count < claimed:
                raise InputError(
                    "it is truncated: its header claims more samples than it holds. Copy or record it again."
                )
            start = SIGNATURE_START.search(data, max(len(data) - 11, 0))  # of a header that the next bytes may finish
            at = _next_header(data + self.source.peek(12 - len(start[0])) if start else data)
            if at is not None:
                self.source.put_back(data[at:])
            count, joined = count + len(data), pending + data[:at]
            whole = len(joined) - len(joined) % frame_bytes
            pending = joined[whole:]
            yield self._decoded(joined[:whole])
            if at is not None or not data:
                return

    def _ends_here(self, pad: int) -> bool:
        """Whether what follows is no samples. If so, it is skipped, up to the end or the next header."""
        following = self.source.peek(12 + pad)
        if len(following) >= 8 + pad and not (_is_structure(following) or _is_structure(following[pad:])):
            if any(following) or self.source.follow:
                return False
            padding = self.source.peek(PADDING_BYTES + 1)
            if len(padding) > PADDING_BYTES or any(padding):
                return False
        skipped = b""
        while data := self.source.some():
            skipped = skipped[-11:] + data
            if (at := _next_header(skipped)) is not None:
                self.source.put_back(skipped[at:])
                break
        return True

    def _decoded(self, data: bytes) -> Array:
        width = self.header.width
        if self.header.tag == FLOAT:
            return channel_pairs(np.frombuffer(data, f"<f{width}").astype(np.float32).reshape(-1, self.header.channels))
        if width == 1:
            words = (np.frombuffer(data, np.uint8) ^ 0x80).view(np.int8)
        elif width == 3:  # each as the top of a word that starts a byte earlier
            words = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3) & -256
        else:
            words = np.frombuffer(data, f"<i{width}")
        if spare_bits := 8 * (width - (self.header.bits + 7) // 8):
            # The standard leaves the low bytes of a wider slot empty. ALSA leaves the high ones.
            self.is_low_aligned = self.is_low_aligned or bool((words << 8 * words.itemsize - spare_bits).any())
            words = words << spare_bits if self.is_low_aligned else words
        scaled = np.multiply(words, np.float32(2.0 ** (1 - 8 * words.itemsize)), dtype=np.float32)
        return channel_pairs(scaled.reshape(-1, self.header.channels))


def _is_structure(start: bytes) -> bool:
    return is_wav(start) or bool(CHUNK_START.match(start) or TAG_START.match(start))


def _next_header(data: bytes) -> int | None:
    at = data.find(b"WAVE", 8)
    while at >= 0 and not is_wav(data[at - 8 : at + 4]):
        at = data.find(b"WAVE", at + 1)
    return at - 8 if at >= 0 else None


def wav_stream(source: Source, settings: Settings, is_whole: bool = False) -> Recording:
    """`is_whole` is for a finished file, in which too few samples are a fault."""
    header = _header(source)
    samples, name = _Samples(source, header, is_whole), f"WAV {'PCM' if header.tag == PCM else 'FLOAT'}_{header.bits}"
    recording = audio_recording(iter(samples), header.channels, header.rate_hz, name, settings)
    samples.notices = recording.notices
    return recording
