"""What to learn from: where in each row its target is, and the quiet that can serve as background."""

from dataclasses import dataclass, replace

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.dataset import PLACE_COLUMNS, Dataset
from udoppler.core.front_end import Framing
from udoppler.dsp.marks import LONGEST_BRIEF_S, Mark, find_marks, stretches
from udoppler.dsp.motion import STIRRING_DB, Motion, measure_motion
from udoppler.frontend.survey import MOSTLY, Look, Survey

QUIET = "(quiet)"  # the label of background that was found, where the data names none
ROOMY = 1.25  # a row that is this many windows long has room for the target to be elsewhere
MARGIN_SHARE = 0.1  # of a window: kept between motion and background


@dataclass(frozen=True)
class Lessons:
    """`rows` are stretches of the data set's recordings, and `source_row` says which of its rows each came from."""

    rows: Dataset
    source_row: Array
    brief_classes: tuple[str, ...] = ()  # that come and go within seconds

    def where(self, is_kept: Array) -> Lessons:
        return replace(self, rows=self.rows[is_kept], source_row=self.source_row[is_kept])


def whole_rows(dataset: Dataset) -> Lessons:
    return Lessons(dataset, np.arange(len(dataset)))


def find_lessons(dataset: Dataset, framing: Framing, seen: Survey) -> Lessons:
    """Rows are narrowed to their marks only for classes that always stand out, and are not there all the time.

    Quiet counts as background only beside such targets: to the meter, a steady rotor is quiet too.
    """
    if dataset.radar.segment_bursts:
        return whole_rows(dataset)
    moving = seen.moving_classes
    fleeting = {name for name in moving if np.mean(list(map(_marked_share, seen.classes[name]))) < MOSTLY}
    brief = tuple(name for name in dataset.classes if name in moving and _is_brief(seen, name))
    takes_quiet = all(name in moving or name.casefold() == "empty" for name in dataset.classes)

    _, length, before, after = (dataset.layout[name].to_numpy() for name in PLACE_COLUMNS)
    labels, burst, window = dataset.table["label"].to_numpy(), framing.burst_samples, framing.window_bursts
    is_roomy = np.isin(labels, list(fleeting)) & (length >= ROOMY * framing.window_samples)
    has_gaps = takes_quiet & np.isin(labels, list(moving)) & (before + after >= framing.window_samples)
    found: list[tuple[int, int, int, bool]] = []  # source row, first sample in the recording, end, is quiet
    for rows in dataset.rows_by_recording():
        narrowed: dict[int, list[Mark]] = {}
        if (is_roomy | has_gaps)[rows].any():
            motion = measure_motion(dataset.recording(rows[0]), dataset.radar, burst)
            marks = find_marks(motion, framing.burst_s(dataset.radar))
            is_taken = _is_stirring(motion, marks)
            for row in rows:
                first, end = before[row] // burst, -(-(before[row] + length[row]) // burst)
                if is_roomy[row] and (own := _within(marks, first, end, window, labels[row] in brief)):
                    narrowed[row] = own
                else:
                    is_taken[first:end] = True
            for first, end in _quiet_stretches(is_taken, window) if takes_quiet else []:
                nearest = rows[np.abs(before[rows] + length[rows] // 2 - (first + end) * burst // 2).argmin()]
                found.append((nearest, first * burst, end * burst, True))
        for row in rows:
            parts = [(mark.start * burst, mark.end * burst) for mark in narrowed.get(row, [])]
            found += [(row, *part, False) for part in parts or [(before[row], before[row] + length[row])]]
    source_row, starts, ends, is_quiet = map(np.array, zip(*sorted(found), strict=True))
    lessons, background = dataset.parts(source_row, starts, ends), dataset.background or QUIET
    if not is_quiet.any():
        return Lessons(lessons, source_row, brief)
    table = lessons.table.assign(label=lessons.table["label"].mask(is_quiet, background))
    return Lessons(replace(lessons, table=table, background=background), source_row, brief)


def _marked_share(look: Look) -> float:
    return sum(mark.end - mark.start for mark in look.marks) / len(look.motion) if look.marks else 1.0


def _is_brief(seen: Survey, name: str) -> bool:
    """Whether most of a class's motion is in short peaks. Short clips of a motion that goes on are not that."""
    brief_bursts = other_bursts = 0
    for look in seen.classes[name]:
        for mark in look.marks:
            if mark.is_brief and (mark.end - mark.start < MOSTLY * len(look.motion) or _is_apart(seen, look)):
                brief_bursts += mark.end - mark.start
            else:
                other_bursts += mark.end - mark.start
    return brief_bursts > other_bursts


def _is_apart(seen: Survey, look: Look) -> bool:
    """Whether a row is a short span that touches no other."""
    offset, length, before, after = (seen.dataset.layout[name].to_numpy() for name in PLACE_COLUMNS)
    row, near = look.row, seen.burst_samples
    touching = (offset <= offset[row] + length[row] + near) & (offset + length >= offset[row] - near)
    is_short = len(look.motion) * seen.burst_s < LONGEST_BRIEF_S
    return bool(before[row] + after[row] > 0 and is_short and touching.sum() == 1)


def _within(marks: list[Mark], first: int, end: int, window: int, is_brief: bool) -> list[Mark]:
    """The marks of one row. Those that fit in one window together are the parts of one motion."""
    own = [replace(m, start=max(m.start, first), end=min(m.end, end)) for m in marks if m.start < end and m.end > first]
    if own and (own[-1].end - own[0].start <= window or (not is_brief and end - first <= 2 * window)):
        return [replace(own[0], end=own[-1].end)]
    return own


def _is_stirring(motion: Motion, marks: list[Mark]) -> Array:
    is_stirring = motion.stir_db > STIRRING_DB
    for mark in marks:
        is_stirring[mark.start : mark.end] = True
    return is_stirring


def _quiet_stretches(is_taken: Array, window: int) -> list[tuple[int, int]]:
    margin = round(MARGIN_SHARE * window)
    inner = ((first + margin, end - margin) for first, end in stretches(~is_taken).tolist())
    return [(first, end) for first, end in inner if end - first >= window]
