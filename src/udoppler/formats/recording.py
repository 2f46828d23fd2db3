"""What an adapter returns, and the steps that several adapters share."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.core.settings import FILE_NAME, Settings

CHUNK_SAMPLES = 1 << 20
MAX_IN_MEMORY_BYTES = 8 << 30  # for formats that cannot be read a piece at a time


@dataclass
class Recording:
    """`chunks` are complex64 (pulse,), or float32 dB (column, Doppler). `extras` is read after the last one."""

    radar: Radar
    chunks: Iterable[Array]
    annotations: list[tuple[int, int | None, str]] = field(default_factory=list)  # first sample, end, label
    notices: list[str] = field(default_factory=list)
    extras: dict[str, bytes] = field(default_factory=dict)
    swap_applied: bool = False  # the adapter has honoured `swap_iq` itself


def slices(count: int, step: int = CHUNK_SAMPLES) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def full_scale(values: Array) -> Array:
    """Integers as float32 within ±1. 64-bit ones come from no converter, so they keep their values."""
    scaled = values.astype(np.float32, order="C")
    if values.dtype.kind in "iu" and values.itemsize < 8:
        half = 2.0 ** (8 * values.itemsize - 1)
        if values.dtype.kind == "u":
            scaled -= half - 0.5
        scaled /= half
    return scaled


def pairs_to_complex(pairs: Array) -> Array:
    """(..., 2) of I and Q, to complex64 (...)."""
    return full_scale(pairs).view(np.complex64)[..., 0]


def swapped(samples: Array) -> Array:
    return samples.conj() * np.complex64(1j)


def iq_radar(
    settings: Settings, rate_hz: float | None = None, carrier_hz: float | None = None, directionless: bool = False
) -> Radar:
    """What the file states, completed from the settings. The two must not disagree."""
    for key, stated in (("pulse_rate_hz", rate_hz), ("carrier_hz", carrier_hz)):
        given = getattr(settings, key)
        if stated and given and not math.isclose(stated, given, rel_tol=0.01):
            raise InputError(
                f"it states {key} = {stated:g}, but {FILE_NAME} or an option says {given:g}. Remove that setting."
            )
    return Radar(
        pulse_rate_hz=rate_hz or settings.pulse_rate_hz,
        carrier_hz=carrier_hz or settings.carrier_hz,
        directionless=directionless,
    )


def pick_channel(count: int, settings: Settings, notices: list[str]) -> int:
    if settings.channel is None and count > 1:
        notices.append(f"Reading channel 0 of {count}. Set `channel` in {FILE_NAME} for another.")
    if (settings.channel or 0) >= count:
        raise InputError(f"it has channels 0 to {count - 1}, but {FILE_NAME} asks for channel {settings.channel}.")
    return settings.channel or 0


def check_fits_in_memory(size_bytes: int) -> None:
    if size_bytes > MAX_IN_MEMORY_BYTES:
        raise InputError(
            f"it holds {size_bytes / 2**30:.0f} GiB, past the limit of {MAX_IN_MEMORY_BYTES >> 30} GiB for "
            "this format. Save it as .npy or HDF5, which are read a piece at a time."
        )
