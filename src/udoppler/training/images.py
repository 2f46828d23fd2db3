"""From window references to a batch of images, on the training device."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, unknown
from udoppler.data.windows import DOPPLER_FLIP, TIME_FLIP, Framed, Windows, ranges
from udoppler.nn.augmentations import AUGMENTATIONS, Batch
from udoppler.nn.features.base import Feature
from udoppler.nn.flips import flip_bins, flip_samples, mirror
from udoppler.nn.spectrum import bridge_dead_bursts, dead_bursts
from udoppler.training.hardware import column_budget_bytes, reuse_freed_memory

BLOCK_VALUES = 1 << 17  # a block of this many values stays in the processor's cache between steps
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
        self.table: Tensor | None = None
        self.has_dead_bursts = True  # until every column has been seen
        self.first_column = np.zeros(len(framed.bursts), np.int64)
        self.column_count = int(framed.bursts.sum())

    @cached_property
    def white_noise(self) -> Tensor:
        return self.feature.spectrum.white_noise(NOISE_BURSTS) if self.feature.spectrum else torch.empty(0)

    def _tensor(self, values: Array) -> Tensor:
        tensor = torch.from_numpy(values)
        # From pinned memory the copy is queued, so the next batch is gathered while the GPU is still busy.
        return (
            tensor.pin_memory().to(self.device, non_blocking=True)
            if self.device.type == "cuda"
            else tensor.to(self.device)
        )

    def cache_columns(self, mirrored: bool) -> None:
        """Compute each burst's column once, if they all fit, with a mirrored copy if flips will ask for one."""
        spectrum, framed, copies = self.feature.spectrum, self.framed, 1 + mirrored
        if spectrum is None or 4 * copies * self.column_count * spectrum.bins > column_budget_bytes(self.device):
            return
        bursts = framed.bursts[framed.order]
        self.first_column[framed.order] = np.cumsum(bursts) - bursts
        owner, numbers = ranges(bursts)
        table = torch.empty(copies, self.column_count, spectrum.bins, device=self.device)
        step = max(BLOCK_VALUES // spectrum.bins, 1) * (1 if self.device.type == "cpu" else 64)
        for start in range(0, self.column_count, step):
            part = slice(start, start + step)
            table[0, part] = spectrum(self._tensor(framed.samples_at(framed.order[owner[part]], numbers[part])))
            if mirrored:
                table[1, part] = mirror(table[0, part])
        self.table, self.has_dead_bursts = table.flatten(0, 1), bool(dead_bursts(table[:1]).any())

    def columns(self, windows: Windows) -> tuple[Tensor, Tensor]:
        """The first stage's output and the tracker's bins, flipped."""
        rows, numbers = windows.row[:, None], self.framed.burst_numbers(windows)
        flips, bins = self._tensor(windows.flips), self._tensor(self.framed.doppler_bins_at(rows, numbers))
        bins = flip_bins(bins, flips, self.framed.framing.burst_samples)
        if self.table is None:
            samples = self._tensor(self.framed.samples_at(rows, numbers))
            return self.feature.columns(flip_samples(samples, flips) if windows.flips.any() else samples), bins
        bits = windows.flips[:, None]
        numbers = np.where(bits & TIME_FLIP, numbers[:, ::-1], numbers)
        index = self.first_column[rows] + numbers + (bits & DOPPLER_FLIP) * self.column_count
        return torch.nn.functional.embedding(self._tensor(index), self.table), bins

    def images(self, windows: Windows, generator: torch.Generator | None = None, noise_windows: int = 0) -> Tensor:
        """With a `generator`, augmented. The last `noise_windows` are replaced by receiver noise."""
        columns, bins = self.columns(windows)
        columns = bridge_dead_bursts(columns) if self.has_dead_bursts else columns
        if generator is None or not (self.augment or noise_windows):
            return self.feature.image(columns, bins)
        batch = Batch(columns, bins, self.white_noise, generator)
        for name, strength in self.augment.items():
            batch = AUGMENTATIONS[name](batch, strength)
        if noise_windows:
            level = batch.columns[-noise_windows:].mean((1, 2), keepdim=True)
            batch.columns[-noise_windows:] = batch.draw_noise(noise_windows) + level
        return self.feature.image(batch.columns, batch.doppler_bins)
