"""The one rule from window scores to answers, for rows and for events alike."""

from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import OperatingPoint

NOTHING = -1
PRESENCE_POWER = 3  # so that a hundred nearly empty windows do not outvote one with a target
SUREST = 1e-7


@dataclass(frozen=True)
class WindowScores:
    """`row` says which row or event each window belongs to, and is sorted. `weight` is how well it shows that."""

    row: Array
    weight: Array
    probabilities: Array  # (window, class), given that there is a target
    presence: Array

    @staticmethod
    def joined(parts: list[WindowScores]) -> WindowScores:
        fields = {name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
        order = np.argsort(fields["row"], kind="stable")
        return WindowScores(**{name: values[order] for name, values in fields.items()})

    def where(self, is_kept: Array) -> WindowScores:
        return WindowScores(**{name: values[is_kept] for name, values in vars(self).items()})


def row_means(values: Array, row: Array, weight: Array | None = None) -> Array:
    """The mean of (window, class) over each row's windows, which are consecutive."""
    starts, weight = np.flatnonzero(np.diff(row, prepend=-1)), np.ones(len(row)) if weight is None else weight
    return np.asarray(np.add.reduceat(values * weight[:, None], starts) / np.add.reduceat(weight, starts)[:, None])


def pool(scores: WindowScores, pooling: str = "by presence") -> tuple[Array, Array]:
    """Each row's probabilities and presence.

    The windows that hold a target decide its class. A row's odds of presence are the root mean square of its
    windows': a short visit still counts, and an empty row's do not grow with its length.
    """
    if pooling != "by presence":
        starts = np.flatnonzero(np.diff(scores.row, prepend=-1))
        return row_means(scores.probabilities, scores.row), np.maximum.reduceat(scores.presence, starts)
    presence = scores.presence.clip(SUREST, 1 - SUREST)
    odds = np.sqrt(row_means((presence / (1 - presence))[:, None] ** 2, scores.row)[:, 0])
    return row_means(scores.probabilities, scores.row, scores.weight * presence**PRESENCE_POWER), odds / (1 + odds)


@dataclass(frozen=True)
class Decision:
    classes: list[str]
    presence_threshold: float = 0.0
    operating_point: OperatingPoint | None = None

    def __call__(self, probabilities: Array, presence: Array) -> Array:
        """Each row's class number: the likeliest, unless an operating point says otherwise, or `NOTHING`."""
        votes = probabilities.copy()
        if point := self.operating_point:
            column = self.classes.index(point.label)
            votes[:, column] = np.where(votes[:, column] > point.threshold, 2, -1)
        empty = next((number for number, name in enumerate(self.classes) if name.casefold() == "empty"), NOTHING)
        return np.where(presence < self.presence_threshold, empty, votes.argmax(1))
