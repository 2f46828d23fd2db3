"""A recipe's network, before any training."""

from collections.abc import Mapping
from typing import Any

from udoppler.core.card import Card, Single
from udoppler.core.files import PathLike
from udoppler.core.radar import Framing, Radar
from udoppler.core.recipe import Recipe, load_recipe
from udoppler.data.framing import choose_framing
from udoppler.data.windows import Framed
from udoppler.formats import mafat
from udoppler.formats.read import read
from udoppler.nn.classifier import Classifier
from udoppler.nn.layers import describe_layers
from udoppler.training.resolve import resolve


def untrained(recipe: Recipe, classes: list[str], radar: Radar, framing: Framing) -> Classifier:
    blueprint = Single(recipe=recipe)
    return Classifier(
        blueprint, Card(classes=classes, radar=radar, framing=framing, uses_tracker=True, blueprint=blueprint)
    )


def recipe_layers(name: PathLike, settings: Mapping[str, Any], data: PathLike | None) -> str:
    recipe, classes, radar = load_recipe(name, settings), ["animal", "human"], mafat.RADAR
    framing = Framing(
        burst_samples=recipe.burst_pulses or mafat.PULSES, window_bursts=recipe.window_bursts or mafat.BURSTS
    )
    if data is None:
        recipe = recipe.with_settings({"labelled_flips": ()})  # MAFAT is symmetric
    else:
        dataset = read(data, labels="required")
        classes = dataset.classes if len(dataset.classes) > 1 else classes
        radar, framing = dataset.radar, choose_framing(dataset, recipe)
        recipe = resolve(recipe, Framed(dataset, framing))
    classifier = untrained(recipe, classes, radar, framing)
    return describe_layers(classifier.network, classifier.image_shape)
