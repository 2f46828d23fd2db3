"""Headerless samples, as SDR tools write them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats.recording import CHUNK_SAMPLES, Recording, full_scale, iq_radar, pairs_to_complex

SAMPLE_TYPES: dict[str, np.dtype[np.void]] = {
    "cf32": np.dtype(("<f4", (2,))),
    "ci16": np.dtype(("<i2", (2,))),
    "ci8": np.dtype(("i1", (2,))),
    "cu8": np.dtype(("u1", (2,))),
    "s16": np.dtype(("<i2", (1,))),
}
FORMAT_OF_SUFFIX = {f".{name}": name for name in SAMPLE_TYPES} | {
    ".cfile": "cf32",
    ".fc32": "cf32",
    ".cs8": "ci8",
    ".sc8": "ci8",
    ".cs16": "ci16",
    ".sc16": "ci16",
}


def decode(data: bytes, sample_format: str) -> Array:
    values = np.frombuffer(data, SAMPLE_TYPES[sample_format])
    samples = pairs_to_complex(values) if values.shape[1] == 2 else full_scale(values[:, 0]).astype(np.complex64)
    return samples[:, None, None]


def raw_format(path: Path, settings: Settings) -> str:
    return FORMAT_OF_SUFFIX.get(path.suffix.lower(), str(settings.format))


def read_raw(path: Path, settings: Settings) -> Recording:
    settings.require(pulse_rate_hz="48000")
    sample_format = raw_format(path, settings)
    sample_bytes = SAMPLE_TYPES[sample_format].itemsize
    if path.stat().st_size % sample_bytes:
        raise InputError(f"it ends in mid-sample, so it is truncated or is not {sample_format}. Check its format.")

    def chunks() -> Iterator[Array]:
        with path.open("rb") as file:
            while data := file.read(CHUNK_SAMPLES * sample_bytes):
                yield decode(data, sample_format)

    return Recording(iq_radar(settings, directionless=sample_format == "s16"), chunks(), sample_format)
