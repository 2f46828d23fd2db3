"""A body's Doppler shift, where it is steadiest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from udoppler.dsp.motion import LOUD_DB, Motion

STRETCH_S = 0.4
STEADIEST_SHARE = 0.3
LOUD_ENOUGH = 0.35  # of the top, in dB: fainter bursts may be of the next target


def steadiest_shift(motion: Motion, burst_s: float) -> float:
    """As a share of the highest shift. A vehicle's falls to zero as it passes, and is true only farther off."""
    loudness_db = motion.loudness_db
    shifts = motion.body_share[loudness_db >= min(max(LOUD_DB, LOUD_ENOUGH * loudness_db.max()), loudness_db.max() / 2)]
    stretches = sliding_window_view(shifts, int(np.clip(round(STRETCH_S / burst_s), min(3, len(shifts)), len(shifts))))
    middles = np.quantile(stretches, 0.5, axis=1, method="lower")
    unrest = (np.abs(stretches - middles[:, None]).mean(1) + 1e-3) / (np.abs(middles) + 1e-6)
    steadiest = np.argsort(unrest, kind="stable")[: max(round(STEADIEST_SHARE * len(unrest)), 1)]
    return float(np.quantile(middles[steadiest], 0.5, method="lower"))
