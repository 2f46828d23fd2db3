"""Scoring every row of a track set."""

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Card, Predictor
from udoppler.core.console import progress
from udoppler.core.text import class_numbers
from udoppler.data.windows import Framed, Windows
from udoppler.scoring.calibration import row_means

BATCH_WINDOWS = 64


def score_windows(predictor: Predictor, framed: Framed, windows: Windows, quiet: bool = False) -> tuple[Array, Array]:
    """Probabilities (window, class) and presence (window,)."""
    results = []
    with progress("Scoring", quiet) as report:
        for start in range(0, len(windows), BATCH_WINDOWS):
            results.append(predictor(*framed.gather(windows[start : start + BATCH_WINDOWS])))
            report(start / len(windows))
    probabilities, presence = (np.concatenate(parts, dtype=np.float64) for parts in zip(*results, strict=True))
    # In float32 the larger of two probabilities rounds to 1, which would tie all the confident rows.
    return probabilities / probabilities.sum(1, keepdims=True), presence


def score_rows(predictor: Predictor, framed: Framed) -> tuple[Array, Array]:
    """A row's probabilities are the mean over its windows, and something is present if it is in any of them."""
    windows = framed.covering()
    probabilities, presence = score_windows(predictor, framed, windows)
    starts = np.flatnonzero(np.diff(windows.row, prepend=-1))
    return row_means(probabilities, windows.row), np.maximum.reduceat(presence, starts)


def decide_rows(card: Card, probabilities: Array, presence: Array) -> Array:
    """For whole rows. Where a class is itself absence, the classes decide."""
    return decide(card, probabilities, None if card.absence_is_a_class else presence)


def decide(card: Card, probabilities: Array, presence: Array | None) -> Array:
    """Each row's label: the likeliest class, unless an operating point or a lack of presence says otherwise."""
    votes = probabilities.copy()
    if point := card.operating_point:
        column = class_numbers([point.label], card.classes)[0]
        votes[:, column] = np.where(votes[:, column] > point.threshold, 2, -1)
    labels = np.array(card.classes, object)[votes.argmax(1)]
    return labels if presence is None else np.where(presence < card.presence_threshold, card.empty_label, labels)
