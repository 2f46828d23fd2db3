"""Bagging and boosting, each as an emphasis on the rows that the next member is drawn from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array

MOST_EMPHASIS = 8.0  # AdaBoost's own factor is unbounded, and would chase a few wrong labels


def bagged(table: pd.DataFrame, in_training: Array, seed: Sequence[int]) -> Array:
    """How often each row's track comes up when each class's tracks are drawn again, with replacement."""
    rng, emphasis = np.random.default_rng(list(seed)), np.empty(len(table))
    for rows in table.groupby([table["label"], in_training]).indices.values():
        track = pd.factorize(table["track"].iloc[rows])[0]
        count = track.max() + 1
        emphasis[rows] = np.bincount(rng.integers(count, size=count), minlength=count)[track]
    return emphasis


def boosted(emphasis: Array, rows: Array, is_wrong: Array, class_count: int) -> Array:
    """More weight on those of `rows` that a member got wrong, by the rule of multi-class AdaBoost."""
    error = np.average(is_wrong, weights=emphasis[rows])
    factor = (1 - error) / max(error, 1e-9) * (class_count - 1)
    emphasis = emphasis.copy()
    emphasis[rows[is_wrong]] *= np.clip(factor, 1, MOST_EMPHASIS)
    return emphasis
