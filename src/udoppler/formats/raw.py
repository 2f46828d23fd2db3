"""Headerless samples, as SDR tools write them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats.recording import Recording, full_scale, iq_radar, pairs_to_complex
from udoppler.formats.stream import Source

SAMPLE_TYPES: dict[str, np.dtype[np.void]] = {
    "cf32": np.dtype(("<f4", (2,))),
    "ci16": np.dtype(("<i2", (2,))),
    "ci8": np.dtype(("i1", (2,))),
    "cu8": np.dtype(("u1", (2,))),
    "s16": np.dtype(("<i2", (1,))),
}
OTHER_NAMES = {"cfile": "cf32", "fc32": "cf32", "cs16": "ci16", "sc16": "ci16", "cs8": "ci8", "sc8": "ci8"}
FORMAT_OF_SUFFIX = {f".{name}": OTHER_NAMES.get(name, name) for name in (*SAMPLE_TYPES, *OTHER_NAMES)}


def raw_stream(source: Source, sample_format: str, settings: Settings) -> Recording:
    sample_type = SAMPLE_TYPES[sample_format]
    is_real = sample_type.shape == (1,)

    def chunks() -> Iterator[Array]:
        pending = b""
        while data := source.some():
            data = pending + data
            values = np.frombuffer(data, sample_type, len(data) // sample_type.itemsize)
            pending = data[values.nbytes :]
            yield (full_scale(values).astype(np.complex64) if is_real else pairs_to_complex(values)).reshape(-1, 1, 1)

    return Recording(iq_radar(settings, directionless=is_real), chunks(), sample_format)


def raw_format(path: Path, settings: Settings) -> str:
    return FORMAT_OF_SUFFIX.get(path.suffix.lower(), str(settings.format))


def read_raw(path: Path, settings: Settings) -> Recording:
    settings.require(pulse_rate_hz="48000")
    sample_format = raw_format(path, settings)
    if path.stat().st_size % SAMPLE_TYPES[sample_format].itemsize:
        raise InputError(f"it ends in mid-sample, so it is truncated or is not {sample_format}. Check its format.")
    return raw_stream(Source(path), sample_format, settings)
