"""Scoring the rows of a data set."""

from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Card, Predictor
from udoppler.core.console import progress
from udoppler.data.windows import Framed, Windows
from udoppler.dsp.marks import find_marks
from udoppler.dsp.motion import measure_motion
from udoppler.scoring.decision import Decision, WindowScores, pool

OFF_CENTRE_WEIGHT = 0.05  # of a window that may have cut a brief motion in two


@dataclass(frozen=True)
class Answers:
    """For each row. `numbers` are places in the classes, or `NOTHING`."""

    probabilities: Array
    presence: Array
    numbers: Array


def windows_to_score(framed: Framed, has_brief_classes: bool) -> tuple[Windows, Array]:
    """Those that cover each row, and in a long row one around each brief motion. And each window's weight."""
    covering, dataset, framing = framed.covering(), framed.dataset, framed.framing
    rows, shifts, weights = [covering.row], [covering.shift], [np.ones(len(covering))]
    for row in np.flatnonzero(has_brief_classes & (framed.bursts > framing.window_bursts)):
        motion = measure_motion(dataset.signals(row), dataset.radar, framing.burst_samples)
        marks = find_marks(motion, framing.burst_s(dataset.radar))
        middles = np.array([(mark.start + mark.end) // 2 for mark in marks if mark.is_brief], int)
        rows.append(np.full(len(middles), row))
        shifts.append((middles - framing.window_bursts // 2).clip(0, framed.bursts[row] - framing.window_bursts))
        weights.append(np.full(len(middles), 1 / OFF_CENTRE_WEIGHT))
    order = np.argsort(np.concatenate(rows), kind="stable")
    return Windows.plain(np.concatenate(rows), np.concatenate(shifts))[order], np.concatenate(weights)[order]


def score_windows(predictor: Predictor, framed: Framed, windows: Windows, quiet: bool = False) -> tuple[Array, Array]:
    """Probabilities (window, class) and presence (window,)."""
    results, size = [], framed.framing.batch_windows(framed.dataset.radar)
    with progress("Scoring", quiet) as report:
        for start in range(0, len(windows), size):
            results.append(predictor(*framed.gather(windows[start : start + size])))
            report(start / len(windows))
    probabilities, presence = (np.concatenate(parts, dtype=np.float64) for parts in zip(*results, strict=True))
    # In float32 the larger of two probabilities rounds to 1, which would tie all the confident rows.
    return probabilities / probabilities.sum(1, keepdims=True), presence


def decision_of(card: Card, for_rows: bool) -> Decision:
    never_empty = for_rows and card.row_pooling == "mean, never empty"
    return Decision(card.classes, 0 if never_empty else card.presence_threshold, card.operating_point)


def answer_rows(predictor: Predictor, card: Card, framed: Framed) -> Answers:
    windows, weights = windows_to_score(framed, bool(card.event_rule.brief_classes))
    scores = WindowScores(windows.row, weights, *score_windows(predictor, framed, windows))
    probabilities, presence = pool(scores, card.row_pooling)
    return Answers(probabilities, presence, decision_of(card, for_rows=True)(probabilities, presence))


def labels_of(card: Card, numbers: Array) -> Array:
    labels: Array = np.array([*card.classes, card.empty_label], object)[numbers]
    return labels
