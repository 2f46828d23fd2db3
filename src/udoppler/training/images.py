"""From window references to a batch of images, on the training device."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, unknown
from udoppler.data.windows import Framed, Windows, as_floats
from udoppler.nn.augmentations import AUGMENTATIONS, Batch
from udoppler.nn.features.base import Feature
from udoppler.nn.flips import flip_body_bins
from udoppler.nn.floors import floor_beside_notch
from udoppler.nn.made_up import MadeUp, made_up
from udoppler.nn.spectrum import bridge_blank_bursts
from udoppler.training.columns import ColumnTable, column_table
from udoppler.training.hardware import to_device

TRAVELLING_SCALE_SHARE = 0.5  # a class travels at its usual speed, whereas people gesture as briskly as they like


class ImageSource:
    """Gathers, flips, augments and transforms whole batches."""

    def __init__(self, framed: Framed, feature: Feature, device: torch.device, augment: Mapping[str, float]) -> None:
        for name, strength in augment.items():
            if name not in AUGMENTATIONS:
                raise unknown("augmentation", name, AUGMENTATIONS)
            if strength and feature.spectrum is None:
                raise InputError(f"augment.{name} works on Doppler columns, which this feature lacks. Set it to 0.")
        self.framed, self.feature, self.device = framed, feature.to(device), device
        self.augment = {name: augment[name] for name in AUGMENTATIONS if augment.get(name)}
        if feature.follow_body and "doppler_scale" in self.augment:
            self.augment["doppler_scale"] *= TRAVELLING_SCALE_SHARE
        self.table: ColumnTable | None = None

    @cached_property
    def made_up(self) -> MadeUp:
        assert self.feature.spectrum
        return made_up(self.feature.spectrum, self.framed.framing.window_bursts)

    def cache_columns(self, mirrored: bool, most_s: float = math.inf) -> None:
        """`mirrored` says whether flips will ask for mirrored columns."""
        if self.feature.spectrum:
            self.table = column_table(self.framed, self.feature.spectrum, self.device, mirrored, most_s)

    def columns(self, windows: Windows, answers: Array) -> tuple[Tensor, Tensor, Tensor]:
        """The first stage's output with blank bursts bridged, the tracker's bins, and `answers`, on the device."""
        planes = self.feature.columns.power_planes
        if self.table:
            sent = to_device(np.column_stack([self.table.places(windows), answers]), self.device)  # in one copy
            columns, bins = self.table[sent[:, :-1]]
            return bridge_blank_bursts(columns, planes) if self.table.has_blank_bursts else columns, bins, sent[:, -1]
        at = windows.row[:, None], self.framed.burst_numbers(windows)
        sent = to_device(np.column_stack([self.framed.body_bins_at(*at), windows.flips, answers]), self.device)
        flips = sent[:, -2] if windows.flips.any() else 0
        columns = self.feature.flipped_columns(to_device(as_floats(self.framed.bursts_at(*at)), self.device), flips)
        bins = flip_body_bins(sent[:, :-2], flips, self.framed.framing.burst_samples)
        return bridge_blank_bursts(columns, planes), bins, sent[:, -1]

    def plain(self, windows: Windows, answers: Array) -> tuple[Tensor, Tensor]:
        columns, bins, sent_answers = self.columns(windows, answers)
        return self.feature(columns, bins), sent_answers

    def augmented(
        self, windows: Windows, answers: Array, generator: torch.Generator | None, made_up_windows: int = 0
    ) -> tuple[Tensor, Tensor]:
        """The last `made_up_windows` are replaced by scenes with no target."""
        spectrum = self.feature.spectrum
        if not (spectrum and (self.augment or made_up_windows)):
            return self.plain(windows, answers)

        def augment(columns: Tensor, body_bins: Tensor) -> tuple[Tensor, Tensor]:
            batch = Batch(columns, body_bins, spectrum, self.made_up, generator)
            for name, strength in self.augment.items():
                AUGMENTATIONS[name](batch, strength)
            return batch.columns, batch.body_bins

        columns, bins, sent_answers = self.columns(windows, answers)
        if made_up_windows:
            _empty_last(Batch(columns, bins, spectrum, self.made_up, generator), made_up_windows)
        return self.feature(columns, bins, augment), sent_answers


def _empty_last(batch: Batch, count: int) -> None:
    """A made-up scene takes the level of the window that it replaces, and is as grainy."""
    power = batch.power[-count:]
    scenes = batch.some_of(batch.made_up.scenes, count)[:, :, None]
    grain = power.diff(dim=1).abs().mean(1, keepdim=True).quantile(0.25, 3, keepdim=True)
    profile, made_up_grain = scenes.mean(1, keepdim=True), batch.made_up.noise[:256].diff(dim=0).abs().mean(0).min()
    level = floor_beside_notch(power.mean(1, keepdim=True)) - floor_beside_notch(profile)
    is_single_look = batch.spectrum.is_iq and not batch.spectrum.planes.shares
    power.copy_(level + (scenes if is_single_look else profile + (scenes - profile) * grain / made_up_grain))
