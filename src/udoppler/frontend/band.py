"""How much of the Doppler axis holds evidence."""

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.radar import Radar
from udoppler.dsp.motion import Motion, doppler_shares, lower_quartile
from udoppler.frontend.survey import Survey

MARGIN = 1.25  # the next target may be faster
NARROWEST_BINS = 8
DIFFERENCE_DB = 3.0


def reach_of(motion: Motion) -> float:
    """How far a recording's motion goes, but for a stray click, as a share of the highest Doppler shift."""
    reached = motion.reach_share[motion.reach_share > 0]
    return float(np.quantile(reached, 0.95)) if len(reached) else 0.0


def choose_band(seen: Survey, radar: Radar) -> tuple[float, str]:
    """The share of the axis, and the reason for it."""
    moving = {
        name: float(np.quantile([reach_of(look.motion) for look in looks], 0.95, method="higher"))
        for name, looks in seen.classes.items()
    }
    if not moving:
        return 1.0, "the recordings are too short to measure"
    fastest, differing = max(moving, key=moving.__getitem__), _differing_share(seen, radar)
    if not max(moving[fastest], differing):
        return 1.0, "no motion stands out, so all of the axis is kept"
    bins = radar.doppler_bins or seen.burst_samples
    share = min(max(MARGIN * max(moving[fastest], differing), 2 * NARROWEST_BINS / bins), 1.0)
    if moving[fastest] >= differing:
        return share, f"the motion{f' of {fastest}' if fastest else ''} reaches {radar.speed_in_words(moving[fastest])}"
    return share, f"the classes' spectra differ up to {radar.speed_in_words(differing)}"


def _differing_share(seen: Survey, radar: Radar) -> float:
    """A hovering rotor does not move from burst to burst. It differs from the other classes, as hum does not."""
    levels_db = [_over_floor_db(np.array([look.profile for look in looks])) for looks in seen.classes.values()]
    distance = np.abs(doppler_shares(radar, levels_db[0].shape[1]))
    inwards = np.argsort(-distance, kind="stable")
    common_db = np.min([np.median(own, 0) for own in levels_db], 0)
    common_db = np.maximum(common_db, 0)  # a receiver's filter differs below the floor, and a target above it
    in_each_bin = [(own - common_db).clip(0)[:, inwards] for own in levels_db]
    there_or_beyond = [np.maximum.accumulate(own, 1) for own in in_each_bin]  # for a line that varies by recording
    differs = np.zeros(len(distance), bool)
    for levels in (in_each_bin, there_or_beyond):
        low, high = np.array([np.quantile(own, [0.1, 0.9], axis=0) for own in levels]).swapaxes(0, 1)
        differs |= low.max(0) - high.min(0) > DIFFERENCE_DB
    return float(distance[inwards][differs].max(initial=0))


def _over_floor_db(profiles: Array) -> Array:
    profiles = np.maximum(profiles, 1e-9 * profiles.max(1, keepdims=True) + 1e-300)
    return np.asarray(10 * np.log10(profiles / lower_quartile(profiles)))
