"""Scores of one set of predictions, under any weighting of its rows.

Rows are ranked once, so a bootstrap costs a few sums for each resample. NaN means not defined.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from udoppler.core.arrays import Array

RESAMPLES = 400
CALIBRATION_BINS = 10


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0))


def _mean_where_defined(values: list[float] | Array) -> float:
    defined = np.asarray(values)[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


class Scores:
    """`truth` is each row's class number, and `probabilities` is (row, class). A `predicted` of -1 is no class."""

    def __init__(self, truth: Array, probabilities: Array, predicted: Array | None = None) -> None:
        self.truth, self.probabilities = truth, probabilities
        self.class_count = probabilities.shape[1]
        self.predicted = probabilities.argmax(1) if predicted is None else predicted
        # With two classes, the second is the one to detect. With more, each is in turn.
        self.positives = [1] if self.class_count == 2 else list(range(self.class_count))

    @cached_property
    def _ranks(self) -> list[Array]:
        return [np.unique(-column, return_inverse=True)[1] for column in self.probabilities.T]

    def counts(self, positive: int, weights: Array) -> tuple[Array, Array]:
        """The weight of true and of false alarms at each distinct score, highest first."""
        hit, ranks = self.truth == positive, self._ranks[positive]
        return np.bincount(ranks, weights * hit), np.bincount(ranks, weights * ~hit)

    def curves(self, positive: int, weights: Array) -> tuple[Array, Array, Array]:
        """False-alarm rate, recall and precision as the threshold falls."""
        true, false = (counts.cumsum() for counts in self.counts(positive, weights))
        return _share(false, false[-1]), _share(true, true[-1]), _share(true, true + false)

    def auc(self, weights: Array) -> float:
        pairs = (self.counts(positive, weights) for positive in self.positives)
        return _mean_where_defined([_share(f @ (t.cumsum() - t / 2), t.sum() * f.sum()).item() for t, f in pairs])

    def average_precision(self, weights: Array) -> float:
        def of(true: Array, false: Array) -> float:
            precision = np.nan_to_num(_share(true.cumsum(), (true + false).cumsum()))
            return float(true @ precision / true.sum()) if true.any() and false.any() else np.nan

        return _mean_where_defined([of(*self.counts(positive, weights)) for positive in self.positives])

    def confusion(self, weights: Array) -> Array:
        """(true class, predicted class), with a last column for no class."""
        columns = self.class_count + 1
        cells = self.truth * columns + self.predicted % columns
        return np.bincount(cells, weights, self.class_count * columns).reshape(-1, columns)

    def recall(self, weights: Array) -> Array:
        confusion = self.confusion(weights)
        return _share(confusion.diagonal(), confusion.sum(1))

    def precision(self, weights: Array) -> Array:
        confusion = self.confusion(weights)
        return _share(confusion.diagonal(), confusion.sum(0)[:-1])

    def accuracy(self, weights: Array) -> float:
        return float(_share(weights @ (self.truth == self.predicted), weights.sum()))

    def balanced_accuracy(self, weights: Array) -> float:
        recall = self.recall(weights)
        return _mean_where_defined(recall) if np.isfinite(recall).sum() > 1 else np.nan

    def reliability(self, weights: Array) -> tuple[Array, Array, Array]:
        """For each band of confidence: its weight, its mean confidence and its accuracy."""
        confidence = self.probabilities.max(1)
        band = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        total, sure, right = (
            np.bincount(band, weights * value, CALIBRATION_BINS)
            for value in (1, confidence, self.truth == self.probabilities.argmax(1))
        )
        return total, _share(sure, total), _share(right, total)

    def calibration_error(self, weights: Array) -> float:
        total, confidence, accuracy = self.reliability(weights)
        return float(_share(np.nansum(total * np.abs(confidence - accuracy)), total.sum()))


def interval(score: Callable[[Array], float], weights: Array, units: Array) -> tuple[float, float] | None:
    """A 95% interval for a score between 0 and 1, from resampling whole `units`.

    Plain percentiles are too narrow with few units or a score near 1. So this is Korn and Graubard's interval for
    clustered data: the variance gives an effective number of trials, which goes into Clopper and Pearson's.
    """
    from scipy.special import betaincinv, ndtri, stdtrit

    units = np.unique(units, return_inverse=True)[1]
    count, value, rng = int(units.max()) + 1, score(weights), np.random.default_rng(0)
    if count < 2 or np.isnan(value):
        return None
    draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    variance = np.nanvar([value, *(score(weights * draw[units]) for draw in draws)]) * count / (count - 1)
    trials = float(count)
    if variance > 1e-12 and 0 < value < 1:  # the variance itself rests on few units, which costs some trials
        trials = value * (1 - value) / variance * (ndtri(0.975) / stdtrit(count - 1, 0.975)) ** 2
    hits, misses = value * trials, (1 - value) * trials
    low = betaincinv(hits, misses + 1, 0.025) if hits > 1e-9 else 0.0
    return float(low), float(betaincinv(hits + 1, misses, 0.975)) if misses > 1e-9 else 1.0
