"""Fitting a recipe to the data: which rows it may use, and what it left open to be measured."""

import numpy as np
import torch

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.recipe import Flip, Recipe
from udoppler.data.sampling import Sampler, row_weights
from udoppler.data.windows import Catalogue, Framed
from udoppler.nn.classifier import OWN_NETWORK, build_feature
from udoppler.nn.presence import Detector
from udoppler.runtime.batch import BATCH_WINDOWS
from udoppler.training.images import ImageSource, check_augmentations

MEASURED_WINDOWS = 512
MEASURED_ROWS_A_CLASS = 48
ABSENT_SHARE = 0.1  # where a class looks like no target more often, the test must not overrule the classes


def usable_rows(dataset: Dataset, recipe: Recipe) -> Array:
    usable = np.ones(len(dataset), bool) if recipe.auxiliary else ~dataset.layout["is_extra"].to_numpy()
    return usable if recipe.learn_presence else usable & ~dataset.is_background


def _without_mirror(flips: tuple[Flip, ...]) -> tuple[Flip, ...]:
    return ("time",) if set(flips) - {"doppler"} else ()


def resolve(recipe: Recipe, framed: Framed) -> Recipe:
    """The recipe as it is stored: enough to build the same modules again with no data at hand."""
    dataset, framing = framed.dataset, framed.framing
    feature = build_feature(recipe, dataset.radar, framing)
    check_augmentations(feature, recipe.augment)
    catalogue = Catalogue(framed, recipe.shifts, ())

    def sample() -> tuple[torch.Tensor, torch.Tensor]:
        weights = row_weights(catalogue, balanced=True) * ~dataset.is_background
        windows = Sampler(catalogue, [0], weights).batch(0, MEASURED_WINDOWS)
        return ImageSource(framed, feature, torch.device("cpu"), {}).columns(windows)

    recipe = recipe.with_settings({"feature": feature.measure(sample, dataset.symmetric)})
    # Sitting down, mirrored, is standing up: a flip keeps its label only on symmetric data.
    is_built_in = recipe.network["name"] != OWN_NETWORK
    flips = tuple(dict.fromkeys(recipe.flips)) if dataset.symmetric else ()
    labelled_flips = tuple(dict.fromkeys(recipe.labelled_flips)) if is_built_in and not dataset.symmetric else ()
    if dataset.radar.directionless:  # its mirror image is itself
        labelled_flips = _without_mirror(labelled_flips)
    if dataset.radar.directionless or build_feature(recipe, dataset.radar, framing).ignores_direction:
        flips = _without_mirror(flips)
    learn_presence = bool(recipe.learn_presence and dataset.is_background.any() and is_built_in)
    return recipe.with_settings({"flips": flips, "labelled_flips": labelled_flips, "learn_presence": learn_presence})


@torch.no_grad()
def absence_is_a_class(framed: Framed) -> bool:
    """Whether one of the classes often fails the detection test, as an empty room does."""
    dataset, windows = framed.dataset, framed.covering()
    detector = Detector(dataset.radar, framed.framing)
    detector.measure_noise()
    for label in dataset.classes:
        rows = np.flatnonzero(dataset.table["label"] == label)
        own = windows[np.isin(windows.row, rows[:: -(-len(rows) // MEASURED_ROWS_A_CLASS)])][:MEASURED_WINDOWS]
        parts = (own[start : start + BATCH_WINDOWS] for start in range(0, len(own), BATCH_WINDOWS))
        found = torch.cat([detector(torch.from_numpy(framed.gather(part)[0])) > 0 for part in parts]).numpy()
        if label.casefold() == "empty" or len(set(own.row[found])) < (1 - ABSENT_SHARE) * len(set(own.row)):
            return True
    return False
