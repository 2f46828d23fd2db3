"""Samples as they arrive on a pipe or in a growing file: WAV, or headerless."""

import io
import os
import stat
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import soundfile

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, unknown
from udoppler.core.settings import Settings
from udoppler.formats.raw import SAMPLE_TYPES, decode
from udoppler.formats.recording import Recording, iq_radar, reading
from udoppler.formats.wav import channel_pairs

READ_BYTES = 1 << 18
MAX_HEADER_BYTES = 1 << 24
OPEN_ENDED_BYTES = 0x7FFF0000  # recorders that cannot seek claim about 2 GiB, and may write past it
POLL_S = 0.05
GROWING_WITHIN_S = 2.0
BYTES_OF_SUBTYPE = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}


class Source:
    """Bytes as soon as there are any. It waits for a file that is still growing, and with `follow` for any."""

    def __init__(self, file: io.RawIOBase, follow: bool = False) -> None:
        self.file, self.follow = file, follow

    def some(self, most: int = READ_BYTES) -> bytes:
        while not (data := self.file.read(most)) and (self.follow or self._is_growing()):
            time.sleep(POLL_S)
        return data or b""

    def _is_growing(self) -> bool:
        status = os.fstat(self.file.fileno())
        return stat.S_ISREG(status.st_mode) and abs(time.time() - status.st_mtime) < GROWING_WITHIN_S

    def header(self, count: int) -> bytes:
        data = b""
        while len(data) < count <= MAX_HEADER_BYTES and (more := self.some(count - len(data))):
            data += more
        if len(data) < count:
            raise InputError("it ends within its WAV header. If it has no header, give --format and --rate.")
        return data

    def samples(self, sample_bytes: int, to_samples: Callable[[bytes], Array], limit: float) -> Iterator[Array]:
        pending = b""
        while limit and (data := self.some(int(min(limit, READ_BYTES)))):
            pending, limit = pending + data, limit - len(data)
            whole = len(pending) - len(pending) % sample_bytes
            if whole:
                yield to_samples(pending[:whole])
            pending = pending[whole:]


def open_stream(source: Source, sample_format: str, settings: Settings) -> Recording:
    if sample_format == "wav":
        recording = _open_wav(source, settings)
    elif sample_format in SAMPLE_TYPES:
        chunks = source.samples(
            SAMPLE_TYPES[sample_format].itemsize, partial(decode, sample_format=sample_format), np.inf
        )
        recording = Recording(iq_radar(settings, directionless=sample_format == "s16"), chunks)
    else:
        raise unknown("format", sample_format, ["wav", *SAMPLE_TYPES])
    return recording


def _open_wav(source: Source, settings: Settings) -> Recording:
    header = source.header(12)
    if header[:4] not in (b"RIFF", b"RF64") or header[8:] != b"WAVE":
        raise InputError("it does not start with a WAV header. For headerless samples, give --format and --rate.")
    while True:
        header += source.header(8)
        name, size = header[-8:-4], int.from_bytes(header[-4:], "little")
        if name == b"data":
            break
        header += source.header(size + size % 2)
    with reading():
        info = soundfile.info(io.BytesIO(header + bytes(64)))
        sample_bytes = BYTES_OF_SUBTYPE[info.subtype] * info.channels
    layout = {"samplerate": info.samplerate, "channels": info.channels, "subtype": info.subtype, "endian": "LITTLE"}

    def to_samples(data: bytes) -> Array:
        frames, _ = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True, format="RAW", **layout)
        return channel_pairs(frames)

    # The size is stale while a file is being written, so it counts only where other chunks follow the samples.
    bytes_after = 8 + int.from_bytes(header[4:8], "little") - len(header) - size
    is_closed = 0 < size < OPEN_ENDED_BYTES and 8 <= bytes_after < MAX_HEADER_BYTES
    chunks = source.samples(sample_bytes, to_samples, size if is_closed else np.inf)
    radar = iq_radar(settings, info.samplerate, directionless=info.channels == 1, channels=(info.channels + 1) // 2)
    return Recording(radar, chunks)
