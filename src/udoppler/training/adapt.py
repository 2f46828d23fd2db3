"""Starting from a trained model, to fit a new site or new classes from a few recordings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from udoppler.core.card import Blend, Card, Single
from udoppler.core.console import log
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.front_end import FrontEnd
from udoppler.core.recipe import Recipe
from udoppler.core.text import among
from udoppler.nn.classifier import Classifier, classifiers_of

RATE_FACTOR = 0.5
EVEN_TRUST_TRACKS = 56  # so many new recordings count as much as the starting model
GENTLER = {"epochs": 150, "fewest_steps": 1, "schedule": "average", "refit": True, "members": 1}
FIXED = ("feature", "network", "burst_pulses", "window_bursts", "learn_presence", "labelled_flips", "members")


@dataclass(frozen=True)
class Origin:
    """The starting model, and the data that it is adapted to."""

    card: Card
    module: nn.Module
    dataset: Dataset

    def __post_init__(self) -> None:
        blueprint, old, new = self.card.blueprint, self.card.classes, self.dataset.classes
        is_mean = isinstance(blueprint, Single) or (blueprint.method == "mean" and not _is_nested(blueprint))
        if not is_mean or any(single.recipe != self.singles[0].recipe for single in self.singles):
            raise InputError("`--from` takes a model that `train` wrote, and this is an ensemble. Adapt its members.")
        shared = among(old, new)
        if not self.keeps_classes and shared and len(shared) < len(old):
            raise InputError(
                f"{self.dataset.source} adds {listing(set(new) - set(among(new, old)))} to the model's classes, but "
                f"holds no {listing(set(old) - set(shared))}, which it would then forget. Add some recordings of each "
                "class that the model knows, or correct the labels."
            )
        if not shared:
            log.warning("The data has none of the model's classes (%s), so its own take their place.", listing(old))

    @property
    def singles(self) -> list[Single]:
        return list(self.card.blueprint.singles())

    @property
    def keeps_classes(self) -> bool:
        return len(among(self.dataset.classes, self.card.classes)) == len(self.dataset.classes)

    @property
    def classes(self) -> list[str]:
        return self.card.classes if self.keeps_classes else self.dataset.classes

    @property
    def may_need_direction(self) -> bool:
        return not (self.keeps_classes or self.dataset.symmetric)

    @property
    def first_learning_rate(self) -> float:
        return self.card.training.first_learning_rate or self.singles[0].recipe.learning_rate

    def recipe(self, settings: Mapping[str, Any]) -> Recipe:
        """The model's own recipe, made gentler."""
        own = self.singles[0].recipe.with_settings(GENTLER | {"learning_rate": RATE_FACTOR * self.first_learning_rate})
        recipe = own.with_settings(settings)
        if changed := [key for key in FIXED if getattr(recipe, key) != getattr(own, key)]:
            raise InputError(f"An adapted model keeps its {listing(changed)}. To change that, train a new one.")
        return recipe

    def front_end(self) -> FrontEnd:
        front_end = self.card.front_end
        images = [
            i | {"approach": False} if self.may_need_direction and "approach" in i else i for i in front_end.images
        ]
        return front_end.model_copy(update={"reading": self.dataset.reading, "images": tuple(images)})

    def design(self, member: int, recipe: Recipe) -> Single:
        changes = {"recipe": recipe, "temperature": 1.0} | ({"flips": ()} if self.may_need_direction else {})
        return self.singles[member].model_copy(update=changes)

    @torch.no_grad()
    def initialise(self, classifier: Classifier, member: int, classes: list[str]) -> None:
        """Copy the weights. For other classes, the output layer starts afresh but for its presence logit."""
        old, new = classifiers_of(self.module)[member].state_dict(), classifier.state_dict()
        last_layer = [name for name, _ in classifier.named_parameters()][-1].rpartition(".")[0] + "."
        for name, value in new.items():
            if classes == self.card.classes or not name.startswith(last_layer):
                value.copy_(old[name])
            elif classifier.outputs.has_presence:
                value[-1] = old[name][-1]

    @torch.no_grad()
    def pull_back(self, classifier: Classifier, member: int) -> None:
        """Return part of the way to the starting weights, so that a few odd recordings cannot spoil a model."""
        if self.keeps_classes:
            share = EVEN_TRUST_TRACKS / (EVEN_TRUST_TRACKS + self.dataset.table["track"].nunique())
            starting = classifiers_of(self.module)[member].parameters()
            for value, start in zip(classifier.parameters(), starting, strict=True):
                value.lerp_(start.to(value.device), share)


def _is_nested(blend: Blend) -> bool:
    return any(isinstance(member, Blend) for member in blend.members)
