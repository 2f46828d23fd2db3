"""Power over the window's own noise and clutter. docs/method.md says why."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from udoppler.core.front_end import Framing
from udoppler.core.radar import Radar
from udoppler.nn.axis import pooling
from udoppler.nn.body import BodyFinder, flickering_lift
from udoppler.nn.features.base import Feature
from udoppler.nn.flips import take_rows
from udoppler.nn.floors import both_ways_floor, clutter_floor, floor_beside_notch, noise_floor, roll_off
from udoppler.nn.spectrum import BurstSpectrum

DEEPEST_BELOW_FLOOR = 8.0  # nepers
SURE_CONTRAST = 3.0  # nepers: nearer the noise, a share of the power says less and less of the target


class Contrast(Feature):
    """docs/recipes.md describes the options. An image is (channel, row, burst).

    With `rows`, the whole Doppler axis is pooled onto that many rows a side. Without, `bins` of it are cropped.
    """

    columns: BurstSpectrum
    offsets: Tensor
    position: Tensor
    pooling: Tensor | None

    def __init__(
        self,
        radar: Radar,
        framing: Framing,
        *,
        rows: Annotated[int, Field(ge=8, le=1024)] | None = None,
        band_share: Annotated[float, Field(gt=0, le=1)] = 1.0,
        bins: Annotated[int, Field(ge=8, le=4096)] | None = None,
        follow_body: bool | None = None,
        approach: bool | None = None,
        level: Annotated[float, Field(allow_inf_nan=False)] | None = None,
        fold: bool | None = None,
        flatten: bool | None = None,
        remove_clutter: bool = True,
        position: bool = True,
    ) -> None:
        super().__init__()
        # Around a body, rows can be pooled only once the body is found.
        spectrum = self.columns = BurstSpectrum(radar, framing, None if follow_body else rows, band_share)
        self.is_pooled, self.powers, self.count = rows is not None, spectrum.power_planes, spectrum.rows
        self.follow_body, self.approach, self.level = follow_body, approach, level
        self.flatten, self.remove_clutter, self.shows_position = flatten, remove_clutter, position
        self.ignores_direction = bool(follow_body and approach)
        self.body_finder, self.share_names = BodyFinder(spectrum.bins), spectrum.planes.share_names

        height = self.count if rows else bins or self.count
        offsets, weights, self.sides = torch.arange(height) - height // 2, None, 1
        centres = offsets.float()
        if follow_body and rows:
            pooled_weights, pooled_centres = map(torch.tensor, pooling(self.count, rows, band_share))
            centres, upwards = pooled_centres.sort()
            weights, height = pooled_weights[offsets][:, upwards], 2 * rows
        elif fold and not follow_body:
            speeds = torch.arange((height + self.is_pooled) // 2)
            self.sides = 1 if radar.directionless and rows else 2
            offsets, centres = torch.cat([speeds, -speeds][: self.sides]), 2.0 * speeds - height // 2
        self.position_scale = 2 / height
        self.register_buffer("offsets", offsets, persistent=False)
        self.register_buffer("position", centres, persistent=False)
        self.register_buffer("pooling", weights, persistent=False)

    @property
    def plane_names(self) -> list[str]:
        """Of an image's channels, before they are folded, and but for the position."""
        maps = [f"map {number + 1}: " for number in range(self.powers)] if self.powers > 1 else [""]
        level = "over the noise" if self.level is None else "absolute"
        kinds = ["over the clutter"] if self.follow_body else ["over each row's mean", level]
        return [f"{name}power, {kind}" for kind in kinds for name in maps] + self.share_names

    @property
    def row_bins(self) -> Tensor:
        """The Doppler bin of each row, side after side."""
        return self.position if self.follow_body else self.columns.centres[self.offsets % self.count]

    def condition(self, columns: Tensor) -> Tensor:
        if not self.flatten:
            return columns
        power = columns[:, :, : self.powers]
        return torch.cat([power + roll_off(power.mean(1, keepdim=True)), columns[:, :, self.powers :]], 2)

    def image(self, columns: Tensor, body_bins: Tensor) -> Tensor:
        if self.follow_body:
            channels, position = self._around_body(columns, body_bins)
        else:
            channels, position = self._around_zero(columns), self.position
        if self.shows_position:
            channels = torch.cat([channels, (self.position_scale * position).expand_as(channels[:, :, :1])], 2)
        return channels.permute(0, 2, 3, 1)

    def _with_shares(self, channels: list[Tensor], crop: Tensor, contrast: Tensor) -> Tensor:
        if self.powers < crop.shape[2]:
            sureness = (contrast.mean(2, keepdim=True) / SURE_CONTRAST).clamp_max(1)
            channels = [*channels, crop[:, :, self.powers :] * sureness]
        return torch.cat(channels, 2) if len(channels) > 1 else channels[0]

    def _around_body(self, columns: Tensor, body_bins: Tensor) -> tuple[Tensor, Tensor]:
        """Power over the clutter as (window, burst, channel, row), and each row's Doppler bin."""
        profile = columns[:, :, : self.powers].mean(1, keepdim=True)
        floor = both_ways_floor(profile) if self.is_pooled else clutter_floor(profile)
        lift = flickering_lift(columns[:, :, 0], floor[:, 0, 0]) if self.is_pooled else (profile - floor)[:, 0, 0]
        body = self.body_finder(lift, body_bins)[:, None, None, None]
        direction = torch.where(body < 0, -1 if self.approach else 1, 1)
        bins = (body + direction * self.offsets) % self.count
        floor = floor.gather(3, bins.expand(-1, 1, self.powers, -1)) if self.remove_clutter else noise_floor(profile)
        crop = columns.gather(3, bins.expand(-1, columns.shape[1], columns.shape[2], -1))
        contrast = functional.softplus(crop[:, :, : self.powers] - floor)
        channels = self._with_shares([contrast - 1], crop, contrast)
        return channels if self.pooling is None else channels @ self.pooling, direction * body + self.position

    def _around_zero(self, columns: Tensor) -> Tensor:
        """Each row over its own mean, and its level. Folded, each side of zero has channels of its own."""
        profile = columns[:, :, : self.powers].mean(1, keepdim=True)
        floor = floor_beside_notch(profile) if self.is_pooled else noise_floor(profile)
        crop = take_rows(columns, self.offsets % self.count)
        power = torch.maximum(crop[:, :, : self.powers], floor - DEEPEST_BELOW_FLOOR)
        change, contrast = (functional.softplus(power - base) for base in (power.mean(1, keepdim=True), floor))
        level = contrast - 1 if self.level is None else power - self.level
        channels = self._with_shares([change - 1, level / 2], crop, contrast)
        return channels.reshape(-1, int(channels.shape[1]), self.sides * int(channels.shape[2]), len(self.position))
