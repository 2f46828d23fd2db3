"""From FMCW chirps to one slow-time signal: range FFT, static clutter removal, range gates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array

GATE_BELOW_PEAK_DB = 15.0
GATE_ABOVE_NOISE_DB = 3.0


@dataclass(frozen=True)
class RangeProfile:
    """For each range bin: the static echo, and the power of what moves."""

    static: Array
    moving_power: Array

    def occupied_gates(self) -> Array:
        """The bins that hold the target. Where nothing stands out, the strongest one."""
        power = self.moving_power
        level = max(power.max() / 10 ** (GATE_BELOW_PEAK_DB / 10), np.median(power) * 10 ** (GATE_ABOVE_NOISE_DB / 10))
        gates = np.flatnonzero(power >= min(level, power.max()))
        return np.arange(gates[0], gates[-1] + 1)


def range_fft(chirps: Array) -> Array:
    """(chirp, sample) to (chirp, range bin). Real samples give only the bins of positive range."""
    from scipy import fft

    count = chirps.shape[1]
    # With phase referred to the middle of the chirp, a target's neighbouring bins add up and do not cancel.
    centred = fft.ifftshift(chirps * np.hanning(count + 1)[:-1].astype(np.float32), axes=1)
    return np.asarray((fft.fft if np.iscomplexobj(chirps) else fft.rfft)(centred, norm="forward"))


def range_profile(blocks: Callable[[], Iterator[Array]]) -> RangeProfile:
    """One pass over blocks of (chirp, sample)."""
    sums, count = np.zeros((2, 1), np.complex128), 0
    for block in blocks():
        bins = range_fft(block).astype(np.complex128)
        sums, count = sums + np.stack([bins.sum(0), (bins * bins.conj()).sum(0)]), count + len(bins)
    static, power = sums / count
    return RangeProfile(static, power.real - np.abs(static) ** 2)


def gated(blocks: Callable[[], Iterator[Array]], profile: RangeProfile, gates: Array) -> Iterator[Array]:
    """The sum over `gates` of what moves, for each chirp."""
    for block in blocks():
        # A beat signal's phase grows with range, so the conjugate makes approaching positive.
        yield (range_fft(block)[:, gates].sum(1) - profile.static[gates].sum()).conj().astype(np.complex64)
