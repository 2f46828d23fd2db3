"""From window references to a batch of images, on the training device."""

import math
from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor

from udoppler.core.errors import InputError, unknown
from udoppler.data.windows import Framed, Windows
from udoppler.nn.augmentations import AUGMENTATIONS, Batch
from udoppler.nn.features.base import Feature
from udoppler.nn.flips import flip_body_bins, flip_samples
from udoppler.nn.spectrum import bridge_dead_bursts
from udoppler.training.columns import ColumnTable, column_table
from udoppler.training.hardware import reuse_freed_memory, to_device

NOISE_BURSTS = 8192


def check_augmentations(feature: Feature, augment: Mapping[str, float]) -> None:
    for name, strength in augment.items():
        if name not in AUGMENTATIONS:
            raise unknown("augmentation", name, AUGMENTATIONS)
        if strength and feature.spectrum is None:
            raise InputError(f"augment.{name} works on Doppler columns, which this feature lacks. Set it to 0.")


class ImageSource:
    """Gathers, flips, augments and transforms whole batches."""

    def __init__(self, framed: Framed, feature: Feature, device: torch.device, augment: Mapping[str, float]) -> None:
        reuse_freed_memory()
        check_augmentations(feature, augment)
        self.framed, self.feature, self.device = framed, feature.to(device), device
        self.augment = {name: augment[name] for name in AUGMENTATIONS if augment.get(name)}
        self.table: ColumnTable | None = None

    @cached_property
    def white_noise(self) -> Tensor:
        return self.feature.spectrum.white_noise(NOISE_BURSTS) if self.feature.spectrum else torch.empty(0)

    def cache_columns(self, mirrored: bool, most_s: float = math.inf) -> None:
        """`mirrored` says whether flips will ask for mirrored columns."""
        if self.feature.spectrum:
            self.table = column_table(self.framed, self.feature.spectrum, self.device, mirrored, most_s)

    def columns(self, windows: Windows) -> tuple[Tensor, Tensor]:
        """The first stage's output and the tracker's bins, flipped, with dead bursts bridged."""
        if self.table:
            columns, bins = self.table[windows]
            return bridge_dead_bursts(columns) if self.table.has_dead_bursts else columns, bins
        samples, bins, flips = (to_device(part, self.device) for part in (*self.framed.gather(windows), windows.flips))
        if windows.flips.any():
            samples, bins = flip_samples(samples, flips), flip_body_bins(bins, flips, self.framed.framing.burst_samples)
        return bridge_dead_bursts(self.feature.columns(samples)), bins

    def images(self, windows: Windows, generator: torch.Generator | None = None, noise_windows: int = 0) -> Tensor:
        """With a `generator`, augmented. The last `noise_windows` are replaced by receiver noise."""
        columns, bins = self.columns(windows)
        columns = self.feature.condition(columns)
        if generator is None or not (self.augment or noise_windows):
            return self.feature.image(columns, bins)
        batch = Batch(columns, bins, self.white_noise, generator)
        for name, strength in self.augment.items():
            batch = AUGMENTATIONS[name](batch, strength)
        if noise_windows:
            level = batch.columns[-noise_windows:].mean((1, 2), keepdim=True)
            batch.columns[-noise_windows:] = batch.draw_noise(noise_windows) + level
        return self.feature.image(batch.columns, batch.body_bins)
