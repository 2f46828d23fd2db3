"""How well a column of metadata predicts the label, with no radar data at all."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.data.groups import folds_by_track
from udoppler.scoring.metrics import Scores

FOLDS = 10
MAX_LEVELS = 20
SUSPECT_AUC = 0.65


def _levels(values: pd.Series, is_name: bool) -> Array:
    """Codes for a column's values. A measurement with many values is cut into quantiles."""
    if not is_name and values.nunique() > MAX_LEVELS:
        numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce")
        if numbers.notna().mean() > 0.9:
            values = pd.qcut(numbers, 8, labels=False, duplicates="drop").fillna(-1)
    return np.asarray(pd.factorize(values)[0])


def metadata_scores(table: pd.DataFrame, columns: Sequence[str]) -> dict[str, dict[str, Any]]:
    """For each column, the score of guessing from it alone, with the guesses learnt on other tracks."""
    truth, classes = pd.factorize(table["label"], sort=True)
    if len(classes) < 2:
        return {}
    fold = folds_by_track(table, FOLDS)
    tracks_of_rarest = table.groupby("label")["track"].nunique().min()
    results = {}
    for column in columns:
        level = _levels(table[column], is_name=column in ("site", "sensor", "subject", "day"))
        if level.max() == 0 or level.max() > max(0.9 * len(level), MAX_LEVELS):  # constant, or a name for each row
            continue
        counts = np.zeros((FOLDS, level.max() + 1, len(classes)))
        np.add.at(counts, (fold, level, truth), 1)
        elsewhere = counts.sum(0) - counts
        likelihood = (elsewhere / elsewhere.sum(1, keepdims=True).clip(1))[fold, level] + 1e-9
        # Rounding keeps the small differences between folds from ranking rows that the column cannot tell apart.
        scores = Scores(truth, (likelihood / likelihood.sum(1, keepdims=True)).round(1))
        auc, accuracy = scores.auc(np.ones(len(truth))), scores.balanced_accuracy(np.ones(len(truth)))
        by_luck = 0.5 + 3 * np.sqrt(1 / (6 * tracks_of_rarest))  # three standard errors of a chance AUC
        is_suspect = auc > min(max(SUSPECT_AUC, by_luck), 0.97)
        results[column] = {"auc": auc, "balanced_accuracy": accuracy, "predicts_label": bool(is_suspect)}
    return results
