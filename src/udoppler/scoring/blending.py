"""Fitting the weights that combine several models' probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import BlendMethod
from udoppler.data.groups import folds_by_track
from udoppler.scoring.summary import Predictions

FOLDS = 5
SMALLEST_PROBABILITY = 1e-4  # so that one overconfident member cannot outvote the rest
PRIOR_ROWS = 5.0  # the pull of the stacker towards an even vote, in rows


def combine(method: BlendMethod, members: Any, weights: Any, bias: Any, xp: Any = np) -> Any:
    """(member, row, class) to (row, class). `xp` is NumPy for fitting, and torch inside a model."""
    if method != "logistic":
        return (members * weights[:, None, None]).sum(0)
    logits = (xp.log(members + SMALLEST_PROBABILITY) * weights[:, None, None]).sum(0) + bias
    odds = xp.exp(logits - xp.amax(logits, 1)[:, None])
    return odds / odds.sum(1)[:, None]


def fit_weights(method: BlendMethod, members: Sequence[Predictions]) -> tuple[Array, Array]:
    """A weight for each member, and a bias for each class."""
    first = members[0]
    even, no_bias = np.full(len(members), 1 / len(members)), np.zeros(len(first.classes))
    if method == "mean":
        return even, no_bias
    if method == "weighted":
        scores = np.nan_to_num([member.headline_score for member in members]) + 1e-9
        return scores / scores.sum(), no_bias

    from scipy.optimize import minimize

    stacked, truth = np.stack([member.probabilities for member in members]), first.scores.truth
    start, row_weights = np.concatenate([even, no_bias]), first.weights / first.weights.mean()
    is_seen = np.isin(np.arange(len(no_bias)), truth)  # a class with no rows here must not be voted away

    def loss(values: Array) -> float:
        blended = combine(method, stacked, values[: len(even)], values[len(even) :])
        right = blended[np.arange(len(truth)), truth] / blended[:, is_seen].sum(1)
        return float(PRIOR_ROWS * np.square(values - start).sum() - row_weights @ np.log(right + 1e-12)) / len(truth)

    fitted = minimize(loss, start, method="L-BFGS-B").x
    return fitted[: len(even)], fitted[len(even) :]


def cross_fitted(method: BlendMethod, members: Sequence[Predictions]) -> Predictions:
    """The blend's predictions, each made with weights that were fitted on other tracks."""
    first = members[0]
    fold = folds_by_track(first.table, FOLDS)
    blended = np.empty_like(first.probabilities)
    for here in (fold == number for number in np.unique(fold)):
        weights, bias = fit_weights(method, [member.where(~here) for member in members])
        blended[here] = combine(method, np.stack([member.probabilities[here] for member in members]), weights, bias)
    return replace(first, probabilities=blended)
