"""How long a window should be: as long as the motion lasts."""

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.dataset import PLACE_COLUMNS, Dataset
from udoppler.frontend.survey import Look, Survey

LONGEST_S, LONGEST_BURSTS = 12.0, 1024
STEADY_S, STEADY_BURSTS = 2.5, 32  # enough of a motion that goes on
FAINT_BURSTS = 64
MARGIN = 1.5
MOST_OF_THE_SHORTEST = 3.0  # a longer window would lose a brief event among its neighbours
MOST_PARTS = 4  # a row with more marks holds repeats, and not the parts of one motion
ALIKE = 0.8


def choose_window_s(dataset: Dataset, seen: Survey) -> tuple[float, str]:
    """The length and the reason for it. Where the rate is unknown, a burst counts as `seen.burst_s`."""
    sample_s, is_class = seen.burst_s / seen.burst_samples, ~dataset.is_background | dataset.is_background.all()
    lengths_s = dataset.layout["length"].to_numpy()[is_class] * sample_s
    short_s, usual_s, long_s = np.quantile(lengths_s, [0.1, 0.5, 0.9], method="lower")
    are_alike = short_s >= ALIKE * long_s
    longest_s = max(LONGEST_S, STEADY_BURSTS * seen.burst_s)
    if not dataset.radar.samples_per_s and dataset.radar.kind == "spectrogram":
        longest_s = LONGEST_BURSTS * seen.burst_s
    steady_s = max(STEADY_S, STEADY_BURSTS * seen.burst_s)
    steady_s *= 2 if short_s >= 4 * steady_s else 1
    are_clips = long_s <= longest_s or (are_alike and usual_s <= 2 * longest_s)

    lasts_s = [_lasts_s(dataset, looks, seen, longest_s) for looks in seen.classes.values()] or [usual_s]
    wanted_s = min(MARGIN * max(lasts_s), longest_s)
    if dataset.symmetric or (not are_clips and max(lasts_s) > longest_s / MARGIN):
        wanted_s = min(wanted_s, steady_s)  # no beginning or end of it needs to be seen
    if not are_clips or (not are_alike and (dataset.layout[["before", "after"]].to_numpy() > 0).any()):
        wanted_s = min(wanted_s, MOST_OF_THE_SHORTEST * min(lasts_s))

    room_s = short_s if are_alike else np.quantile(_room(dataset)[is_class], 0.1, method="lower") * sample_s
    if are_clips and not are_alike:
        room_s = max(room_s, long_s)  # a shorter clip is padded, where a longer one would be cut in two
    if MARGIN * wanted_s >= room_s and (room_s <= wanted_s or (are_alike and not dataset.symmetric)):
        return min(room_s, longest_s), "the length of a row"
    if not dataset.radar.samples_per_s:
        return wanted_s, "about as long as the motion lasts"
    low, high = (f"{seconds:.2g}" for seconds in (min(lasts_s), max(lasts_s)))
    return wanted_s, f"the motion lasts {low if low == high else f'{low} to {high}'} s"


def faint_window_s(dataset: Dataset, seen: Survey) -> float:
    """A class that goes on, and often does not stand out, shows only over a longer time. 0 where there is none.

    Someone who sits in a room is such a class.
    """
    faint = [name for name in seen.classes.keys() - seen.moving_classes if name.casefold() != "empty"]
    if not (faint and dataset.symmetric and dataset.radar.samples_per_s):
        return 0.0
    window_s = min(LONGEST_S, FAINT_BURSTS * seen.burst_s)
    short_s = dataset.layout["length"][~dataset.is_background].quantile(0.1) / dataset.radar.samples_per_s
    return window_s if short_s >= 2 * window_s else 0.0


def _lasts_s(dataset: Dataset, looks: list[Look], seen: Survey, longest_s: float) -> float:
    """How long one class's motion usually lasts. A row in which nothing stands out counts whole."""
    lengths: list[float] = []
    for look in looks:
        is_span = dataset.layout["before"].iloc[look.row] or dataset.layout["after"].iloc[look.row]
        if not look.marks or (is_span and len(look.motion) * seen.burst_s <= longest_s):
            lengths.append(len(look.motion))
            continue
        extent = look.marks[-1].end - look.marks[0].start
        is_one_motion = len(look.marks) <= MOST_PARTS and extent * seen.burst_s <= longest_s
        lengths.append(extent if is_one_motion else np.median([mark.end - mark.start for mark in look.marks]))
    return float(np.median(lengths) * seen.burst_s)


def _room(dataset: Dataset) -> Array:
    """Each row's samples, with those around it up to the neighbouring rows of its recording."""
    offset, length, before, after = (dataset.layout[name].to_numpy() for name in PLACE_COLUMNS)
    order = np.argsort(offset, kind="stable")
    gaps = (offset[order][1:] - (offset + length)[order][:-1]).clip(0)
    free = np.minimum(before[order], np.r_[before[order][0], gaps]) + np.minimum(after[order], np.r_[gaps, np.inf])
    return np.asarray(length + free[np.argsort(order)])
