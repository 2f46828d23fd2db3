"""Everything that is said about one set of labelled predictions, as plain JSON values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.text import class_numbers
from udoppler.data.groups import balanced_weights, independent_units, snr_groups
from udoppler.scoring.decision import Decision
from udoppler.scoring.metadata import metadata_scores
from udoppler.scoring.metrics import Scores, interval

KEPT_COLUMNS = ("label", "track", "site", "subject", "sensor", "day", "snr")
BREAKDOWN_COLUMNS = ("site", "subject", "sensor", "snr")
MAX_GROUPS = 40


def number(value: float | Array) -> float | None:
    """`None` stands for not defined."""
    return None if np.isnan(value) else float(value)


def figure(value: float | None, bounds: Sequence[float] | None = None) -> str:
    if value is None:
        return "not defined"
    return f"{value:.3f}" + (f" ({bounds[0]:.3f} to {bounds[1]:.3f})" if bounds else "")


def headline(class_count: int) -> tuple[str, str]:
    """The key and the name of the one figure that is quoted."""
    return ("auc", "AUC") if class_count == 2 else ("balanced_accuracy", "balanced accuracy")


def may_be_chance(summary: dict[str, Any]) -> bool:
    """Whether the headline figure's interval reaches down to what guessing scores."""
    key = headline(len(summary["classes"]))[0]
    scored_classes = sum(scores["rows"] > 0 for scores in summary["classes"].values())
    bounds = summary["intervals"][key]
    return bool(bounds and bounds[0] <= 1 / scored_classes)


def scored_table(dataset: Dataset) -> pd.DataFrame:
    """What scoring needs of each row, with a `key` by which two models can tell that they scored the same one."""
    table = dataset.table[dataset.table.columns.intersection(KEPT_COLUMNS)]
    key = dataset.layout["content"].astype("str") + "@" + dataset.table.get("start", "") + "/" + table["label"]
    return table.assign(key=key + "#" + key.groupby(key).cumcount().astype("str"))


@dataclass(frozen=True)
class Predictions:
    """Rows of known classes. With `balanced`, each class and each SNR group within it weighs the same.

    With a `decision`, the answers that are scored are those that `predict` gives. Otherwise the likeliest class is.
    """

    table: pd.DataFrame
    probabilities: Array
    classes: Sequence[str]
    balanced: bool = False
    presence: Array | None = None
    decision: Decision | None = None

    @cached_property
    def scores(self) -> Scores:
        presence = np.ones(len(self.table)) if self.presence is None else self.presence
        predicted = self.decision(self.probabilities, presence) if self.decision else None
        return Scores(class_numbers(self.table["label"], self.classes), self.probabilities, predicted)

    @cached_property
    def weights(self) -> Array:
        return balanced_weights(self.table) if self.balanced else np.ones(len(self.table))

    @property
    def headline_score(self) -> float:
        return float(getattr(self.scores, headline(len(self.classes))[0])(self.weights))

    def where(self, rows: Array) -> Predictions:
        """The rows picked by a mask or by their numbers."""
        table = self.table.iloc[rows].reset_index(drop=True)
        presence = None if self.presence is None else self.presence[rows]
        return replace(self, table=table, probabilities=self.probabilities[rows], presence=presence)

    def brief(self) -> dict[str, Any]:
        names = ("auc", "balanced_accuracy", "accuracy")
        return {"rows": len(self.table)} | {name: number(getattr(self.scores, name)(self.weights)) for name in names}

    def summary(self) -> dict[str, Any]:
        scores, weights = self.scores, self.weights
        unit_name, units = independent_units(self.table)
        ranged = ("auc", "average_precision", "balanced_accuracy")
        per_class = zip(self.classes, scores.precision(weights), scores.recall(weights), strict=True)
        return self.brief() | {
            "average_precision": number(scores.average_precision(weights)),
            "calibration_error": number(scores.calibration_error(weights)),
            "intervals": {name: interval(getattr(scores, name), weights, units) for name in ranged},
            "resampled": f"{units.max() + 1:,} {unit_name}",
            "weighting": "each class and SNR group equally" if self.balanced else "each row equally",
            "classes": {
                name: {"rows": int((scores.truth == n).sum()), "precision": number(p), "recall": number(r)}
                for n, (name, p, r) in enumerate(per_class)
            },
            "breakdown": {column: self._breakdown(values) for column, values in self._groupings().items()},
            "metadata_alone": metadata_scores(self.table.assign(**self._groupings()), list(self._groupings())),
        }

    def _groupings(self) -> dict[str, pd.Series]:
        columns = {name: self.table[name] for name in BREAKDOWN_COLUMNS if name in self.table}
        columns |= {"snr": snr_groups(self.table)}
        return {name: values for name, values in columns.items() if (values != "").any()}

    def _breakdown(self, values: pd.Series) -> dict[str, Any]:
        largest = sorted(values.value_counts().index[:MAX_GROUPS], key=lambda value: (len(value), value))
        return {value or "(unknown)": self.where((values == value).to_numpy()).brief() for value in largest}
