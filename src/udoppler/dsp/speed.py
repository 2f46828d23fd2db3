"""A body's Doppler shift, where it is steadiest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from udoppler.dsp.motion import Motion

STRETCH_S = 0.4
STEADIEST_SHARE = 0.2
LOUD_ENOUGH = 0.5  # of the top, in dB
STRAY_FACTOR = 3.0  # so far beyond the usual shift lies interference
TRAIL_DB = 8.0  # the loudness of a thin line that is still clear


def steadiest_shift(motion: Motion, start: int, end: int, burst_s: float) -> float:
    """Of the event from burst `start` to `end`, as a share of the highest shift.

    A vehicle's falls to zero as it passes, and is true only farther off. So its trail beyond the event counts too:
    on the side where it is faster, since on the other there can only be the next vehicle.
    """
    inside, loudness_db = slice(max(start, 0), end), motion.loudness_db
    early, late = (np.abs(half).sum() / max(len(half), 1) for half in np.array_split(motion.body_share[inside], 2))
    trail = slice(inside.start) if early > late else slice(end, None)
    counts = np.zeros(len(motion), bool)
    counts[trail] = loudness_db[trail] >= TRAIL_DB
    counts[inside] = loudness_db[inside] >= LOUD_ENOUGH * loudness_db[inside].max()
    shifts = motion.body_share[counts]
    shifts = shifts[np.abs(shifts) <= STRAY_FACTOR * np.quantile(np.abs(shifts), 0.75)]

    stretch_bursts = min(max(round(STRETCH_S / burst_s), 3), len(shifts))
    stretches = sliding_window_view(shifts, stretch_bursts)
    middles = np.quantile(stretches, 0.5, axis=1, method="lower")
    unrest = (np.abs(stretches - middles[:, None]).mean(1) + 1e-3) / (np.abs(middles) + 1e-6)
    steadiest = np.argsort(unrest, kind="stable")[: max(round(STEADIEST_SHARE * len(unrest)), 1)]
    return float(np.quantile(middles[steadiest], 0.5, method="lower"))
