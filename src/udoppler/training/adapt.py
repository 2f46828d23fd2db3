"""Starting from a trained model, to fit a new site or new classes from a few recordings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from udoppler.core.card import Card, Single
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.recipe import Recipe
from udoppler.core.text import plain_spelling
from udoppler.nn.classifier import Classifier
from udoppler.training.averaging import batch_norms

RATE_FACTOR = 0.5
EVEN_TRUST_TRACKS = 56  # so many new recordings count as much as the starting model
GENTLER = {"epochs": 150, "fewest_steps": 1, "schedule": "average", "refit": True}
FIXED = ("feature", "network", "burst_pulses", "window_bursts", "learn_presence", "labelled_flips")


@dataclass(frozen=True)
class Origin:
    card: Card
    module: nn.Module

    def keeps_classes(self, classes: list[str]) -> bool:
        return set(map(plain_spelling, classes)) <= set(map(plain_spelling, self.card.classes))

    def pull_back(self, dataset: Dataset) -> float:
        """How far trained weights return to the starting ones, so that a few odd recordings cannot spoil a model."""
        if not self.keeps_classes(dataset.classes):
            return 0.0
        return EVEN_TRUST_TRACKS / (EVEN_TRUST_TRACKS + int(dataset.table["track"].nunique()))

    @property
    def first_learning_rate(self) -> float:
        """The rate of the first run of all, so that adapting twice does not slow down twice."""
        return float(self.card.training["first_learning_rate"])

    def recipe(self, dataset: Dataset, settings: Mapping[str, Any]) -> Recipe:
        """The model's own recipe, made gentler."""
        if not isinstance(self.card.blueprint, Single):
            raise InputError("`--from` takes one network, and this model is an ensemble. Adapt one of its members.")
        own, classes = self.card.blueprint.recipe, dataset.classes
        if not (self.keeps_classes(classes) or dataset.symmetric):  # direction may be what tells the new classes apart
            own = own.with_settings({"flips": ()} | ({"feature.approach": False} if "approach" in own.feature else {}))
        recipe = own.with_settings({**GENTLER, "learning_rate": RATE_FACTOR * self.first_learning_rate, **settings})
        if changed := [key for key in FIXED if getattr(recipe, key) != getattr(own, key)]:
            raise InputError(f"An adapted model keeps its {listing(changed)}. To change that, train a new one.")
        return recipe

    @torch.no_grad()
    def initialise(self, classifier: Classifier, classes: list[str]) -> None:
        """Copy the weights. For other classes, the output layer starts afresh but for its presence logit."""
        old, new = self.module.state_dict(), classifier.state_dict()
        if classes == self.card.classes:
            classifier.load_state_dict(old)
            return
        last_layer = [name for name, _ in classifier.named_parameters()][-1].rpartition(".")[0] + "."
        for name, value in new.items():
            if not name.startswith(last_layer):
                value.copy_(old[name])
            elif classifier.detector is None:
                value[-1] = old[name][-1]


class Tether:
    """Keeps a network that is being adapted near the one that it started from."""

    def __init__(self, network: nn.Module, pull_back: float) -> None:
        self.network, self.pull_back = network, pull_back
        self.starting_weights = {parameter: parameter.detach().clone() for parameter in network.parameters()}

    def fix_statistics(self) -> None:
        """A few recordings would give poor batch statistics."""
        for norm in batch_norms(self.network):
            norm.eval()

    def pull(self) -> None:
        for parameter, starting in self.starting_weights.items():
            parameter.detach().lerp_(starting, self.pull_back)
