"""Whether targets barely move, as seated people do, so that a usual burst cannot resolve their speeds."""

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.tracks import TrackSet

MEASURED_ROWS, MEASURED_BURSTS = 64, 192
SLOW_BINS, FAST_FROM_BIN = 2, 8
LEAST_UNREST = 0.3  # over the variance of log power that noise and steady echoes have


def _unrest(samples: Array, burst: int) -> Array:
    """(Doppler,): how much each bin's log power varies from burst to burst, glitches and gain aside."""
    bursts = samples[: min(len(samples) // burst, MEASURED_BURSTS) * burst].reshape(-1, burst)
    spectra = np.fft.fft((bursts - bursts.mean(1, keepdims=True)) * np.hanning(burst))
    levels = np.log(np.abs(spectra) + 1e-15) * 2
    return np.asarray((levels - np.median(levels, 1, keepdims=True)).var(0))


def barely_moves(tracks: TrackSet, burst: int) -> bool:
    """True where what varies most lies beside zero Doppler, and little varies at a walking pace."""
    long_enough = tracks.layout[tracks.layout["length"] >= burst]
    rows = long_enough["content"].nsmallest(MEASURED_ROWS).index  # the same ones in any order of the rows
    unrest = np.mean([_unrest(tracks.samples(row), burst) for row in rows], 0)
    distance = np.arange(1, burst // 2)
    excess = (unrest[distance] + unrest[-distance]) / 2 - np.quantile(unrest, 0.4)
    slow, fast = excess[distance <= SLOW_BINS].max(), excess[distance >= FAST_FROM_BIN].max()
    return bool(slow > max(LEAST_UNREST, 2 * fast))
