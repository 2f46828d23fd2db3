"""What an adapter returns, and the steps that several adapters share."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.core.settings import FILE_NAME, Settings

CHUNK_SAMPLES = 1 << 20  # over all gates and channels
MAX_IN_MEMORY_BYTES = 8 << 30  # for formats that cannot be read a piece at a time


@dataclass
class Summary:
    """What is known of a recording once its last chunk has been taken. `Dataset.layout` describes each field."""

    content: int | None = None
    converted: int | None = None
    clipped_share: float = 0.0


@dataclass
class Recording:
    """`chunks` are complex64 (sample, gate, channel), or float32 dB (column, gate, channel, Doppler).

    An adapter gives every gate and channel. `summary`, `notices` and `extras` are complete after the last chunk.
    """

    radar: Radar
    chunks: Iterable[Array]
    source_format: str = ""
    annotations: list[tuple[int, int, str]] = field(default_factory=list)  # first sample, end, label
    notices: list[str] = field(default_factory=list)
    extras: dict[str, bytes] = field(default_factory=dict)
    found: dict[str, Any] = field(default_factory=dict)  # settings that the file showed, for a model to remember
    summary: Summary = field(default_factory=Summary)
    gate_ranges_m: Array | None = None
    tuned_off_hz: float = 0.0  # where the carrier lies in the samples' band
    is_narrowed: bool = False  # the adapter has chosen channels and gates, and honoured `swap_iq`, itself


Adapter = Callable[[Path, Settings], Recording]


@contextmanager
def reading() -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into one clear error."""
    try:
        yield
    except InputError, ImportError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"there is no such file ({error.filename}). Check the path.") from error
    except PermissionError as error:
        raise InputError("it may not be read by this user. Check its permissions.") from error
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(f"it is truncated, damaged or in another format ({cause}). Copy or save it again.") from error


def slices(count: int, step: int = CHUNK_SAMPLES) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


@np.errstate(over="ignore")  # what overflows is refused later, by its place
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


def agreed(settings: Settings, key: str, in_file: Any) -> Any:
    """What the file says of `key`, or else the settings. A stated setting must not disagree with the file."""
    stated = settings.stated(key)
    if in_file and stated and not math.isclose(in_file, stated, rel_tol=0.01 if isinstance(stated, float) else 0):
        raise InputError(
            f"it states {key} = {in_file:g}, but {FILE_NAME}, the manifest or an option says {stated:g}. "
            "Remove that setting."
        )
    return in_file or getattr(settings, key)


def iq_radar(settings: Settings, rate_hz: float | None = None, carrier_hz: float | None = None, **axes: Any) -> Radar:
    """What the file states, completed from the settings. The limit on `axes` applies once they are narrowed."""
    rate_hz, carrier_hz = agreed(settings, "pulse_rate_hz", rate_hz), agreed(settings, "carrier_hz", carrier_hz)
    return Radar(pulse_rate_hz=rate_hz, carrier_hz=carrier_hz).model_copy(update=axes)


def check_fits_in_memory(size_bytes: int) -> None:
    if size_bytes > MAX_IN_MEMORY_BYTES:
        raise InputError(
            f"it holds {size_bytes / 2**30:.2f} GiB, past the limit of {MAX_IN_MEMORY_BYTES >> 30} GiB for "
            "this format. Save it as .npy or HDF5, which are read a piece at a time."
        )


def shrank() -> InputError:
    return InputError("it shrank while it was being read. Wait until nothing writes to it, and try again.")
