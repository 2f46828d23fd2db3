"""Frames that were taken at uneven times, laid on an even clock so that each sample lies at its true time."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.formats.recording import CHUNK_SAMPLES, slices

NOMINAL_WITHIN = 0.02
PAUSE_PERIODS = 3.0  # a longer wait is a pause, and no part of the rhythm
GAP_PERIODS = 1.25  # a slot that is farther than this from every frame stays empty
MOST_SLOTS_A_FRAME = 100


def check_not_all_gaps(length: int, filled: int) -> None:
    if not 0 <= length <= MOST_SLOTS_A_FRAME * filled:
        raise InputError("its times show that nearly all of it is gaps. Save each stretch as a recording of its own.")


def even_clock(times_s: Array, nominal_hz: float | None, is_exact: bool = False) -> tuple[float, Array]:
    """The clock's period, and the nearest frame to each of its slots, or -1 in a gap. Time starts at 0.

    The nominal rate is used if it is exact, or the times bear it out.
    """
    waits_s = np.diff(times_s)
    if len(times_s) < 2 or not (np.isfinite(times_s).all() and waits_s.min() >= 0 and waits_s.max() > 0):
        raise InputError("it has fewer than two frames, or their times do not rise. Record it again.")
    mean_s = float(waits_s[waits_s <= PAUSE_PERIODS * np.median(waits_s[waits_s > 0])].mean())
    misses = [abs(wait_s * (nominal_hz or 0) - 1) for wait_s in (mean_s, np.median(waits_s))]
    if nominal_hz and (is_exact or min(misses) < NOMINAL_WITHIN):
        period_s = 1 / nominal_hz
    else:
        # Two digits give like recordings one period. Rounding down repeats a few frames, where up would drop some.
        digit_s = 10.0 ** (math.floor(math.log10(mean_s * 1.002)) - 1)
        period_s = round(math.floor(mean_s * 1.002 / digit_s) * digit_s, 12)
    count = round(times_s[-1] / period_s) + 1
    check_not_all_gaps(count, len(times_s))
    slots_s = np.arange(count) * period_s
    nearest = np.searchsorted((times_s[:-1] + times_s[1:]) / 2, slots_s)
    return period_s, np.where(np.abs(times_s[nearest] - slots_s) > GAP_PERIODS * mean_s, -1, nearest)


def frames_on_clock(frames: Callable[[slice], Array], frame_of_slot: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """Chunks of (sample, gate, channel), with zeros in the gaps. `frames` gives a stretch of (frame, *shape)."""
    for part in slices(len(frame_of_slot), CHUNK_SAMPLES // math.prod(shape)):
        numbers = frame_of_slot[part]
        block, present = np.zeros((len(numbers), *shape), np.complex64), numbers[numbers >= 0]
        if len(present):
            block[numbers >= 0] = frames(slice(present[0], present[-1] + 1))[present - present[0]]
        yield block.reshape(-1, *shape[1:])
