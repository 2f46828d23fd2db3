"""Where something moves in a whole recording, found with no model."""

from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.dsp.motion import LONG_S, STIRRING_DB, USUAL_BURST_S, Motion
from udoppler.dsp.peaks import Peak, PeakFinder

DEPTH_DB, GAP_S = 20.0, 0.35
LONGEST_BRIEF_S = 3.0
TRAIL_DB = 28.0  # so far under a peak lies the same target, farther off
CLEAR_DB = 17.0  # of a peak over what lies around it
SHORTEST_FAINT_S = 1.5  # a gust of wind can stir for less than this
PAUSE_S = 2.0  # a walker who turns round stays one mark


@dataclass(frozen=True)
class Mark:
    """In bursts. `end` is one past the last."""

    start: int
    end: int
    is_brief: bool


def stretches(is_on: Array, bridged: int = 0) -> Array:
    """(stretch, 2): the start and end of each run of true values, joined across gaps of up to `bridged`."""
    starts, ends = np.flatnonzero(np.diff(is_on.astype(np.int8), prepend=0, append=0)).reshape(-1, 2).T
    is_apart = starts[1:] - ends[:-1] > bridged
    return np.stack([starts[np.r_[True, is_apart][: len(starts)]], ends[np.r_[is_apart, True][: len(ends)]]], 1)


def find_marks(motion: Motion, burst_s: float | None) -> list[Mark]:
    """Each stretch of motion is one mark, unless it consists of clear, brief peaks: then each of those is."""
    burst_s = burst_s or USUAL_BURST_S
    lag = max(round(LONG_S / burst_s), 2)  # stir looks back this far
    finder = PeakFinder(DEPTH_DB, max(round(GAP_S / burst_s), 2), round(20 * LONGEST_BRIEF_S / burst_s) + 8)
    peaks = finder.feed(motion.loudness_db) + finder.finish()
    peak_starts, peak_ends = (np.array([getattr(peak, edge) for peak in peaks]) for edge in ("start", "end"))
    marks: list[Mark] = []
    for start, end in stretches(motion.stir_db > STIRRING_DB, bridged=lag // 2).tolist():
        first = np.searchsorted(peak_ends, max(start - lag // 2, marks[-1].end if marks else 0), "right")
        own = peaks[first : np.searchsorted(peak_starts, end)]
        if brief := _brief_peaks(own, motion.loudness_db, start, end, burst_s):
            marks += [Mark(peak.start, peak.end, is_brief=True) for peak in brief]
        elif (end - start) * burst_s >= SHORTEST_FAINT_S:
            start, end = max(start - lag // 4, 0), end if end == len(motion) else end - lag // 2
            if marks and not marks[-1].is_brief and (start - marks[-1].end) * burst_s <= PAUSE_S:
                start = marks.pop().start
            marks.append(Mark(max(start, marks[-1].end if marks else 0), end, is_brief=False))
    return marks


def _brief_peaks(peaks: list[Peak], loudness_db: Array, start: int, end: int, burst_s: float) -> list[Peak]:
    if not peaks:
        return []
    top_db = max(peak.top_db for peak in peaks)
    peaks = [peak for peak in peaks if peak.top_db > top_db - TRAIL_DB]
    lengths = np.array([peak.end - peak.start for peak in peaks])
    usual_s = burst_s * np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf")
    is_between = np.ones(end - start, bool)
    for peak in peaks:
        is_between[max(peak.start - start, 0) : max(peak.end - start, 0)] = False
    between_db = np.median(loudness_db[start:end][is_between]) if is_between.any() else 0
    clear = [peak for peak in peaks if peak.top_db - between_db >= CLEAR_DB]
    return clear if usual_s < LONGEST_BRIEF_S and 2 * len(clear) >= len(peaks) else []
