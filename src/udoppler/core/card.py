"""The model card: all that is stored about a model but its weights, and the `Predictor` protocol."""

from __future__ import annotations

import json
from typing import Any, Literal, Protocol

from pydantic import Field

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Framing, Positive, Radar, Record
from udoppler.core.recipe import Recipe

FORMAT_VERSION = 1

BlendMethod = Literal["mean", "weighted", "logistic"]


class Single(Record):
    """One network. Its recipe holds what the feature measured in the training data."""

    recipe: Recipe
    temperature: Positive = 1.0

    @property
    def learns_presence(self) -> bool:
        return self.recipe.learn_presence


class Blend(Record):
    """Members combined by a weighted mean of probabilities, or for `logistic` of log-probabilities."""

    method: BlendMethod
    members: list[Single | Blend]
    weights: list[float]
    bias: list[float] = Field(default=[])

    @property
    def learns_presence(self) -> bool:
        return any(member.learns_presence for member in self.members)


class OperatingPoint(Record):
    """Raise an alarm for `label` when its probability is above `threshold`."""

    label: str
    false_alarm_rate: float
    threshold: float
    detection_rate: float
    detection_interval: tuple[float, float]

    def __str__(self) -> str:
        low, high = self.detection_interval
        return (
            f"{self.label} above {self.threshold:.3f} gives {100 * self.false_alarm_rate:g}% false alarms, and detects "
            f"{self.detection_rate:.1%} ({low:.1%} to {high:.1%}) of held-out rows"
        )


class Card(Record):
    format_version: int = FORMAT_VERSION
    classes: list[str] = Field(min_length=2)
    radar: Radar
    framing: Framing
    uses_tracker: bool
    background: str | None = None
    presence_threshold: float = 0.35  # below a half, because training weighs an empty window twice
    absence_is_a_class: bool = False  # some class looks like no target, so for whole rows the classes decide
    operating_point: OperatingPoint | None = None
    blueprint: Single | Blend
    parameters: int = 0
    validation: dict[str, Any] | None = None
    training: dict[str, Any] = Field(default={})  # data fingerprint, seed, versions, learning curves

    @property
    def empty_label(self) -> str:
        """The answer when nothing is there, spelt as the data spelt it."""
        return self.background or next((name for name in self.classes if name.casefold() == "empty"), "empty")

    @property
    def known_sites(self) -> list[str]:
        """The named sites of all that it learnt from, through a starting model or a member too."""
        return list(self.training.get("data", {}).get("sites", []))

    @property
    def recipe_name(self) -> str:
        part = self.blueprint
        return part.recipe.name if isinstance(part, Single) else f"{part.method} of {len(part.members)} networks"


def parse_card(text: str | bytes, source: object) -> Card:
    try:
        values = json.loads(text)
        version = int(values["format_version"])
        if version <= FORMAT_VERSION:
            return Card.model_validate(values)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{source} is damaged, or is not a udoppler model. Restore it, or train again.") from error
    raise InputError(
        f"{source} has format version {version}, and this udoppler reads up to {FORMAT_VERSION}. Upgrade udoppler."
    )


class Predictor(Protocol):
    def __call__(self, samples: Array, body_bins: Array) -> tuple[Array, Array]:
        """Probabilities (window, class) and presence (window,).

        `samples` is float32 (window, burst, pulse, 2) or (window, column, Doppler).
        `body_bins` is int64 (window, burst), with -1 for unknown.
        """
