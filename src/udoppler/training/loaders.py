"""Tensors for people who bring their own training loop. All of these are thin views of the same windows."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError
from udoppler.core.files import PathLike
from udoppler.core.recipe import Flip, Recipe, load_recipe
from udoppler.core.text import class_numbers
from udoppler.data.sampling import Sampler, row_weights
from udoppler.data.windows import DOPPLER_FLIP, FLIP_BITS, Catalogue, Framed, Windows
from udoppler.dsp.align import through_front_end
from udoppler.frontend.fit import fit_front_end
from udoppler.nn.classifier import build_feature
from udoppler.training.design import design, usable_rows, with_images
from udoppler.training.hardware import Device, choose_device
from udoppler.training.images import ImageSource

RecipeLike = Recipe | PathLike
STREAM_BLOCK_WINDOWS = 64
DRAWN_BATCHES = 16  # at a time, because a draw costs about the same at any size


@dataclass(frozen=True)
class Sample:
    """What a window is made of: `shift` bursts into the first of `sources`, and then flipped."""

    sources: tuple[str, ...]
    shift: int
    flip: Flip | None
    label: str


class _Views:
    """`like` is the set that the front end and the classes are fitted on."""

    def __init__(
        self, dataset: Dataset, like: Dataset, recipe: RecipeLike, settings: Mapping[str, Any], device: Device = "cpu"
    ) -> None:
        self.recipe = recipe = load_recipe(recipe, {"learn_presence": False, **settings, "labelled_flips": ()})
        is_training_set, self.classes = dataset is like, like.classes
        if is_training_set:
            like.require_labels()
        like = like[usable_rows(like, recipe, learns_presence=False)]
        if not len(like):
            raise InputError(f"{like.source} holds no row of any class. Give a set with labelled targets.")
        front_end = fit_front_end(like, recipe)
        self.framed = Framed(through_front_end(like, front_end), front_end.framing)
        front_end = with_images(front_end, recipe, self.framed)
        if not is_training_set:
            self.framed = Framed(through_front_end(dataset, front_end), front_end.framing)
        self.catalogue = Catalogue(self.framed, recipe.shifts, design(recipe, front_end, 0, like.symmetric).flips)
        self.labels = class_numbers(self.framed.dataset.table["label"], self.classes)
        feature = build_feature(front_end, front_end.images[0])
        self.source = ImageSource(self.framed, feature, choose_device(device), recipe.augment)

    def pairs(self, windows: Windows) -> tuple[Tensor, Tensor]:
        return self.source.plain(windows, self.labels[windows.row])


def batches(
    dataset: Dataset,
    recipe: RecipeLike = "default",
    *,
    seed: int = 0,
    device: Device = "cpu",
    **settings: Any,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless, shuffled, augmented images (batch, channel, Doppler, time) and their numbers in `dataset.classes`.

    Other keywords override the recipe, as in `batch_size=256, shifts=[8, 16, 24], flips=["time"]`.
    """
    views = _Views(dataset, dataset, recipe, settings, device)
    catalogue, balanced = views.catalogue, views.recipe.sampling == "balanced"
    views.source.cache_columns(mirrored=bool((catalogue.flips & DOPPLER_FLIP).any()))
    sampler = Sampler(catalogue, [seed], row_weights(catalogue, balanced) if balanced else None)
    generator = torch.Generator(views.source.device).manual_seed(seed)
    size = views.recipe.batch_size
    draws = (sampler.batch(number, DRAWN_BATCHES * size) for number in itertools.count())
    parts = (draw[number * size : (number + 1) * size] for draw in draws for number in range(DRAWN_BATCHES))
    return (views.source.augmented(windows, views.labels[windows.row], generator) for windows in parts)


class OrderedBatches:
    """One plain pass over the windows that cover `dataset`, with images made as for the training set `like`.

    Background rows are left out. Stack your probabilities in this order, and give both to `udoppler.evaluate`.
    """

    def __init__(
        self,
        dataset: Dataset,
        recipe: RecipeLike = "default",
        *,
        like: Dataset,
        device: Device = "cpu",
        **settings: Any,
    ) -> None:
        self.dataset = dataset[~dataset.is_background]
        self._views = _Views(self.dataset, like, recipe, settings, device)
        self.classes, self.windows = self._views.classes, self._views.framed.covering()

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        size = self._views.recipe.batch_size
        return (self._views.pairs(self.windows[start : start + size]) for start in range(0, len(self.windows), size))


class WindowDataset(torch.utils.data.Dataset[tuple[Tensor, Tensor]]):
    """Every (row, shift, flip) of a recipe, by number. Nothing is stored for a window, and nothing is random."""

    def __init__(self, dataset: Dataset, recipe: RecipeLike = "alexnet", **settings: Any) -> None:
        self._views = _Views(dataset, dataset, recipe, settings)
        self.classes = self._views.classes

    def __len__(self) -> int:
        return len(self._views.catalogue)

    def _windows(self, numbers: Sequence[int] | Array) -> Windows:
        numbers = np.asarray(numbers)
        if ((numbers < -len(self)) | (numbers >= len(self))).any():
            raise IndexError(f"There are {len(self)} windows.")
        return self._views.catalogue[numbers % len(self)]

    def __getitems__(self, numbers: Sequence[int] | Array) -> list[tuple[Tensor, Tensor]]:
        return list(zip(*self._views.pairs(self._windows(numbers)), strict=True))

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self.__getitems__([index])[0]

    def describe(self, index: int) -> Sample:
        window, framed = self._windows([index]), self._views.framed
        row, shift = int(window.row[0]), int(window.shift[0])
        crosses = framed.next_row[row] >= 0 and shift + framed.framing.window_bursts > framed.bursts[row]
        sources = framed.dataset.table[framed.dataset.id_column].iloc[[row, framed.next_row[row]][: 1 + crosses]]
        flip = next((name for name, bits in FLIP_BITS.items() if bits == window.flips[0]), None)
        return Sample(tuple(sources), shift, flip, framed.dataset.table["label"].iloc[row])


class WindowStream(IterableDataset[tuple[Tensor, Tensor]]):
    """The same windows, track by track, with the tracks and each track's windows shuffled.

    Each of a DataLoader's workers takes its own tracks. The order follows torch's seed, and changes each epoch.
    """

    def __init__(self, dataset: Dataset, recipe: RecipeLike = "alexnet", **settings: Any) -> None:
        self.dataset = WindowDataset(dataset, recipe, **settings)
        self.classes, self._catalogue = self.dataset.classes, self.dataset._views.catalogue
        self._track_rows = list(self._catalogue.framed.dataset.table.groupby("track").indices.values())

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        worker, catalogue = get_worker_info(), self._catalogue
        own = self._track_rows[worker.id :: worker.num_workers] if worker else self._track_rows
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        for track in rng.permutation(len(own)):
            numbers = np.concatenate([catalogue.starts[row] + np.arange(catalogue.counts[row]) for row in own[track]])
            for block in np.array_split(rng.permutation(numbers), -(-len(numbers) // STREAM_BLOCK_WINDOWS)):
                yield from self.dataset.__getitems__(block)
