"""A recipe's network, before any training."""

from collections.abc import Mapping
from typing import Any

from udoppler.core.dataset import Dataset
from udoppler.core.files import PathLike
from udoppler.core.front_end import Framing, FrontEnd
from udoppler.core.recipe import Recipe, load_recipe
from udoppler.data.windows import Framed
from udoppler.dsp.align import through_front_end
from udoppler.formats import mafat
from udoppler.formats.read import read
from udoppler.frontend.fit import fit_front_end
from udoppler.nn.classifier import Classifier
from udoppler.nn.layers import describe_layers
from udoppler.training.design import design, with_images


def untrained(recipe: Recipe, class_count: int, front_end: FrontEnd, symmetric: bool = True) -> Classifier:
    """With the front end's first image, or if it has none the recipe's feature as it stands."""
    front_end = front_end.model_copy(update={"images": front_end.images[:1] or (recipe.feature,)})
    return Classifier(design(recipe, front_end, 0, symmetric), front_end, class_count)


def whole_front_end(dataset: Dataset, recipe: Recipe) -> FrontEnd:
    """As training would fit it, with the likeliest image."""
    front_end = fit_front_end(dataset, recipe)
    front_end = with_images(front_end, recipe, Framed(through_front_end(dataset, front_end), front_end.framing))
    return front_end.model_copy(update={"images": front_end.images[:1]})


def recipe_layers(name: PathLike, settings: Mapping[str, Any], data: PathLike | None) -> str:
    recipe = load_recipe(name, settings)
    if data is None:
        burst, window = recipe.burst_pulses or mafat.PULSES, recipe.window_bursts or mafat.BURSTS
        front_end = FrontEnd(radar=mafat.RADAR, framing=Framing(burst_samples=burst, window_bursts=window))
        classifier = untrained(recipe, 2, front_end)
    else:
        dataset = read(data, labels="required")
        classifier = untrained(
            recipe, max(len(dataset.classes), 2), whole_front_end(dataset, recipe), dataset.symmetric
        )
    return describe_layers(classifier.network, classifier.image_shape)
