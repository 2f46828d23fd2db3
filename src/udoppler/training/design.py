"""What a recipe leaves open, settled on the data: flips, presence, and the images worth trying."""

import numpy as np
import torch
from torch import Tensor

from udoppler.core.arrays import Array
from udoppler.core.card import Single
from udoppler.core.dataset import Dataset
from udoppler.core.front_end import FrontEnd, ImageOptions
from udoppler.core.recipe import Flip, Recipe
from udoppler.data.sampling import Sampler, row_weights
from udoppler.data.windows import Catalogue, Framed
from udoppler.nn.body import BodyFinder, flickering_lift
from udoppler.nn.classifier import build_feature
from udoppler.nn.floors import both_ways_floor, distance_from_zero, floor_beside_notch, noise_floor
from udoppler.nn.own import OWN_NETWORK
from udoppler.training.images import ImageSource

ROWS_AROUND_ZERO, ROWS_AROUND_BODY = 32, 20
MEASURED_VALUES, MEASURED_WINDOWS, FEWEST_WINDOWS = 1 << 22, 384, 32
MOST_FOLLOWED_BINS = 256
TRAVELS_BEYOND = 0.04  # of the Doppler axis: a body that is usually farther from zero is on its way somewhere
ONE_WAY_LIFT = 0.7  # nepers: by so much a body's own side of zero is louder than the other
FAINTEST_LIFT, LIMB_MARGIN = 0.05, 1.75  # limbs are faint beside a travelling body, and reach this much farther
LEVEL_EFFECT = 0.1  # the share of the floor's variance that the class must explain, for level to be worth a trial


def usable_rows(dataset: Dataset, recipe: Recipe, learns_presence: bool) -> Array:
    usable = np.ones(len(dataset), bool) if recipe.auxiliary else ~dataset.layout["is_extra"].to_numpy()
    return usable if learns_presence else usable & ~dataset.is_background


def can_learn_presence(recipe: Recipe) -> bool:
    """A user's network has no output for it, and scenes are made up as spectra."""
    return recipe.learn_presence and recipe.network.get("name") != OWN_NETWORK and recipe.feature["name"] != "scalogram"


def design(recipe: Recipe, front_end: FrontEnd, image: int, symmetric: bool) -> Single:
    """Sitting down, mirrored, is standing up: a flip keeps its label only on symmetric data."""
    flips = tuple(dict.fromkeys(recipe.flips)) if symmetric else ()
    has_labelled_flips = not symmetric and recipe.network.get("name") != OWN_NETWORK
    labelled_flips = tuple(dict.fromkeys(recipe.labelled_flips)) if has_labelled_flips else ()
    if front_end.radar.directionless or build_feature(front_end, front_end.images[image]).ignores_direction:
        flips, labelled_flips = _without_mirror(flips), _without_mirror(labelled_flips)
    return Single(
        recipe=recipe,
        image=image,
        flips=flips,
        labelled_flips=labelled_flips,
        presence="learnt" if can_learn_presence(recipe) else "test",
    )


def _without_mirror(flips: tuple[Flip, ...]) -> tuple[Flip, ...]:
    return ("time",) if set(flips) - {"doppler"} else ()


def with_images(front_end: FrontEnd, recipe: Recipe, framed: Framed) -> FrontEnd:
    """The front end with the images to choose among, the likeliest first. What the recipe sets holds for all."""
    asked = recipe.feature
    build_feature(front_end, asked)  # refuses a wrong option
    if asked["name"] != "contrast":
        return front_end.model_copy(update={"images": (asked,)})
    power, body_bins, labels = _some_spectra(front_end, framed)
    travels, reach_share = _travel(power, body_bins, labels)
    floors = floor_beside_notch(power.mean(1))[:, 0].numpy()
    can_follow = not front_end.radar.directionless and power.shape[2] <= MOST_FOLLOWED_BINS

    is_cropped = asked.get("bins") is not None
    around_zero: ImageOptions = {"follow_body": False, "fold": True}
    around_body: ImageOptions = {"follow_body": True, "approach": framed.dataset.symmetric}
    if not is_cropped:
        around_zero |= {"rows": ROWS_AROUND_ZERO, "band_share": front_end.band_share}
        around_body |= {"rows": ROWS_AROUND_BODY, "band_share": reach_share}
    images = [around_body, around_zero] if can_follow and travels.all() else [around_zero]
    images += [around_body] if can_follow and travels.any() and not travels.all() else []
    images += [around_zero | {"level": round(float(np.median(floors)), 3)}] * _differs_by_class(floors, labels)
    if (follows := asked.get("follow_body")) is not None:
        images = [image for image in images if image["follow_body"] == follows] or [[around_zero, around_body][follows]]
    given = {key: value for key, value in asked.items() if value is not None}
    distinct = {repr(sorted((image | given).items())): image | given for image in images}
    why = "every class travels one way" if travels.all() and can_follow else "not every class travels one way"
    reasons = front_end.reasons | {"image": why if follows is None else "as the recipe asks"}
    return front_end.model_copy(update={"images": tuple(distinct.values()), "reasons": reasons})


@torch.no_grad()
def _some_spectra(front_end: FrontEnd, framed: Framed) -> tuple[Tensor, Tensor, Array]:
    """Log power (window, burst, Doppler), a tracker's bins and the labels, of windows drawn evenly by class."""
    dataset, catalogue = framed.dataset, Catalogue(framed, "all", ())
    values = np.prod(front_end.framing.input_shape(front_end.radar))
    count = int(np.clip(MEASURED_VALUES // values, FEWEST_WINDOWS, MEASURED_WINDOWS))
    windows = Sampler(catalogue, [0], row_weights(catalogue, balanced=True) * ~dataset.is_background).batch(0, count)
    source = ImageSource(framed, build_feature(front_end, {"name": "contrast"}), torch.device("cpu"), {})
    step = front_end.framing.batch_windows(front_end.radar)
    parts = [source.columns(windows[at : at + step], windows.row[at : at + step]) for at in range(0, count, step)]
    power = torch.cat([columns[:, :, 0] for columns, _, _ in parts])
    return power, torch.cat([bins for _, bins, _ in parts]), dataset.table["label"].to_numpy()[windows.row]


def _travel(power: Tensor, body_bins: Tensor, labels: Array) -> tuple[Array, float]:
    """Whether each class usually has a body on one side of zero, and how far from it the widest one's limbs reach."""
    count, profile = power.shape[2], power.mean(1)
    both_ways = both_ways_floor(profile)
    lift = flickering_lift(power, both_ways)
    body = BodyFinder(count)(lift, body_bins)
    about_body = lift.gather(1, (torch.arange(count) + body[:, None]) % count).clamp_min(0)
    one_way = about_body[:, distance_from_zero(lift) <= 2].amax(1)
    # Following a body takes what goes both ways for clutter. Of a rotor, that is most of the signal.
    lost = (both_ways - noise_floor(profile)).gather(1, body[:, None] % count)[:, 0]
    is_on_its_way = ((body.abs() > TRAVELS_BEYOND * count) & (one_way > lost.clamp_min(ONE_WAY_LIFT))).numpy()
    travels, reach = [], 0
    for label in np.unique(labels):
        travels.append(is_on_its_way[labels == label].mean() > 0.5)
        mean = about_body[torch.from_numpy(labels == label)].mean(0)
        mean -= mean.quantile(0.4)
        reach = max(reach, int((distance_from_zero(lift) * (mean >= FAINTEST_LIFT * mean.max())).max()))
    return np.array(travels), round(min(max(2 * LIMB_MARGIN * reach, 1) / count, 1.0), 3)


def _differs_by_class(floors: Array, labels: Array) -> bool:
    within = sum(np.var(floors[labels == label]) * np.mean(labels == label) for label in np.unique(labels))
    return bool(np.var(floors) > 0.01 and within < (1 - LEVEL_EFFECT) * np.var(floors))
