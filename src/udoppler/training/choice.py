"""Choosing between two networks by their held-out scores, without flattering the figure that is reported."""

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.data.groups import balanced_weights, folds_by_track
from udoppler.scoring.decision import WindowScores, pool

STANDARD_ERRORS = 2.0
LEAST_GAIN, LEAST_GAIN_SHARE = 0.01, 0.2  # in the Brier score, and of it


def is_clearly_better(rival: WindowScores, holder: WindowScores, table: pd.DataFrame, classes: Array) -> bool:
    """Whether the Brier score falls by much, and by more than luck with the held-out tracks explains."""
    rows = np.intersect1d(rival.row, holder.row)
    rows = rows[classes[rows] >= 0]
    track = pd.factorize(table["track"].iloc[rows])[0]
    if track.max(initial=0) < 1:
        return False

    def brier(scores: WindowScores) -> Array:
        probabilities = pool(scores.where(np.isin(scores.row, rows)))[0]
        return np.asarray(((probabilities - np.eye(probabilities.shape[1])[classes[rows]]) ** 2).sum(1))

    weights = balanced_weights(table.iloc[rows])
    weights, before = weights / weights.sum(), brier(holder)
    gains = before - brier(rival)
    gain, tracks = weights @ gains, track.max() + 1
    error = np.sqrt((np.bincount(track, weights * (gains - gain)) ** 2).sum() * tracks / (tracks - 1))
    return bool(gain > max(STANDARD_ERRORS * error, LEAST_GAIN, LEAST_GAIN_SHARE * (weights @ before)))


def choose(trials: list[WindowScores], table: pd.DataFrame, classes: Array) -> tuple[int, WindowScores]:
    """The winner's place, and the scores to report: each half of the tracks gets those that the other half chose."""

    def winner(candidates: list[WindowScores]) -> int:
        best = 0
        for number, rival in enumerate(candidates[1:], 1):
            best = number if is_clearly_better(rival, candidates[best], table, classes) else best
        return best

    rows = np.unique(trials[0].row)
    in_first_half = np.isin(np.arange(len(table)), rows[folds_by_track(table.iloc[rows], 2) == 0])
    reported = []
    for half in (in_first_half, ~in_first_half):
        chosen = trials[winner([trial.where(~half[trial.row]) for trial in trials])]
        reported.append(chosen.where(half[chosen.row]))
    return winner(trials), WindowScores.joined(reported)
