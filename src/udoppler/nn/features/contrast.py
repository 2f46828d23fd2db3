"""Power over the window's own noise and clutter, cropped to where the target is. docs/method.md says why."""

import math
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from udoppler.core.radar import Framing, Radar
from udoppler.nn.features.base import Feature, Sample
from udoppler.nn.floors import clutter_floor, noise_floor, roll_off, signed_bins
from udoppler.nn.spectrum import NEPERS_PER_DB, BurstSpectrum

TRAVELS_BEYOND = 0.04  # of the Doppler axis: a body that is usually farther from zero is on its way somewhere
CROP_LEVEL = 0.05  # of the target's peak: where the crop ends
LIMB_MARGIN = 1.75  # limbs are faint beside a travelling body, and reach this much farther
FEWEST_BINS = 24
HARMLESS_FALL_DB = 12.0  # of the noise, for targets that stay
STOP_BAND_DB = 30.0  # so far down a receiver's low-pass, only leakage is left
NARROW_WEIGHT = 0.4  # what a narrow line counts for in finding the body, beside a wide one
TIE_BREAK = 0.013  # keeps an exact tie from falling differently in different runtimes


class Contrast(Feature):
    """`follow_body`: centre on the body and divide out the clutter. Otherwise zero Doppler stays in the middle.
    `approach`: mirror a receding body. `bins`: the height of the crop.
    `fold`: without `follow_body`, lay receding speeds over approaching ones, as channels of their own.
    `flatten`: undo the receiver's low-pass, so that the noise beyond the clutter has one level.
    `level`: the log power that absolute level is measured from; without it, the window's noise floor.
    """

    signed: Tensor
    angle: Tensor

    def __init__(
        self,
        radar: Radar,
        framing: Framing,
        *,
        follow_body: bool | None = None,
        approach: bool | None = None,
        bins: Annotated[int, Field(ge=8, le=4096)] | None = None,
        level: float | None = None,
        fold: bool | None = None,
        flatten: bool | None = None,
        remove_clutter: bool = True,
        position: bool = True,
    ) -> None:
        super().__init__()
        spectrum = self.columns = BurstSpectrum(radar, framing)
        self.count, self.is_iq, self.directionless = spectrum.bins, spectrum.is_iq, radar.directionless
        self.follow_body, self.approach, self.bins, self.level = follow_body, approach, bins, level
        self.fold, self.flatten, self.remove_clutter, self.position = fold, flatten, remove_clutter, position
        self.ignores_direction = bool(follow_body and approach)
        self.register_buffer("signed", signed_bins(self.count), persistent=False)
        self.register_buffer("angle", (self.signed + TIE_BREAK) * (2 * math.pi / self.count), persistent=False)

    def measure(self, sample: Sample, symmetric: bool) -> dict[str, Any]:
        columns, body_bins = sample()
        profile = columns.mean(1)
        fall = roll_off(profile)
        usual_fall_db = fall.median(0).values / NEPERS_PER_DB
        # Noise, spurs and static echoes vary alike from burst to burst in every bin. A target varies more.
        unrest = self._by_distance(columns.var(1))
        unrest[usual_fall_db[: len(unrest)] > STOP_BAND_DB] = 0
        if self.directionless:  # the two end bins of a real signal's spectrum are real, and so vary more
            unrest[0] = unrest[-1] = 0
        tracked = self._body_bin(profile - clutter_floor(profile), body_bins)
        usual_distance = tracked.abs().median() if (body_bins >= 0).any() else unrest.argmax()
        # With one channel a body is on both sides of zero, where it cannot be told from clutter.
        travels = bool(usual_distance > TRAVELS_BEYOND * self.count) and not self.directionless
        follow = travels if self.follow_body is None else self.follow_body
        # A slope in the noise hides a weak body, and the next receiver may have one where this has none.
        needs_flattening = follow or bool(usual_fall_db.quantile(0.75) > HARMLESS_FALL_DB)
        flatten = needs_flattening if self.flatten is None else self.flatten
        profile = profile + fall if flatten else profile
        signal, margin = (self._lift_about_body(profile, body_bins), LIMB_MARGIN) if follow else (unrest, 1)
        bins = self._crop_bins(signal, margin)
        # Where nothing travels, loudness is evidence. Ready-made spectrograms are often scaled file by file.
        level = float(noise_floor(profile).median()) if self.is_iq and not follow else None
        chosen = {"follow_body": follow, "approach": symmetric and follow, "bins": bins, "level": level}
        chosen |= {"fold": not follow, "flatten": flatten}
        return {key: value for key, value in chosen.items() if getattr(self, key) is None}

    def _lift_about_body(self, profile: Tensor, body_bins: Tensor) -> Tensor:
        lift = profile - clutter_floor(profile)
        body = self._body_bin(lift, body_bins)
        return self._by_distance(lift.gather(1, (self.signed + body[:, None]) % self.count))

    def _crop_bins(self, signal: Tensor, margin: float) -> int:
        """The height that holds a target, from its mean `signal` at each distance from the middle."""
        peak = int(signal.argmax())
        reach = peak + int((signal[peak:] > CROP_LEVEL * signal[peak]).cumprod(0).sum())
        return min(max(8 * math.ceil(reach * margin / 4), FEWEST_BINS), self.count)

    def _by_distance(self, values: Tensor) -> Tensor:
        """The mean of (window, Doppler) at each distance from bin 0, above its usual level."""
        distance, mean = self.signed.abs(), values.mean(0)
        return torch.bincount(distance, mean - mean.quantile(0.4)) / torch.bincount(distance)

    def _body_bin(self, lift: Tensor, body_bins: Tensor) -> Tensor:
        """(window,) signed: the tracker's circular mean where it has any bin, else the peak of `lift`."""
        wide = lift
        for _ in range(2):  # a spur is narrower than five bins, and a body with limbs is not
            wide = torch.minimum(wide, torch.minimum(wide.roll(1, 1), wide.roll(-1, 1)))
        smooth = torch.lerp(wide, lift, NARROW_WEIGHT) * (1 + TIE_BREAK * (self.signed > 0))
        for _ in range(3):
            smooth = smooth + smooth.roll(1, 1) + smooth.roll(-1, 1)
        known, angles = (body_bins >= 0).float(), body_bins * (2 * math.pi / self.count)
        east, north = ((known * part).sum(1, keepdim=True) for part in (angles.cos(), angles.sin()))
        tracked = east * self.angle.cos() + north * self.angle.sin()
        return self.signed[torch.where(known.sum(1, keepdim=True) > 0, tracked, smooth).argmax(1)]

    def condition(self, columns: Tensor) -> Tensor:
        return columns + roll_off(columns.mean(1))[:, None] if self.flatten else columns

    def image(self, columns: Tensor, body_bins: Tensor) -> Tensor:
        height = self.bins or self.count
        offsets = torch.arange(height, device=columns.device)[None] - height // 2
        if self.follow_body:
            channels, position = self._around_body(columns, body_bins, offsets)
        elif self.fold:
            speeds = torch.arange(height // 2, device=columns.device)[None]
            both_ways = self._around_zero(columns, torch.cat([speeds, -speeds], 1))
            channels = [half for channel in both_ways for half in channel.chunk(2, 2)]
            position = 2 * speeds - height // 2
        else:
            channels, position = self._around_zero(columns, offsets), offsets
        if self.position:
            channels.append((2 * position / height)[:, None].expand_as(channels[0]))
        return torch.stack(channels, -1).permute(0, 3, 2, 1)

    def _around_body(self, columns: Tensor, body_bins: Tensor, offsets: Tensor) -> tuple[list[Tensor], Tensor]:
        """Power over the clutter as (window, burst, offset), and each offset's Doppler bin."""
        profile = columns.mean(1)
        floor = clutter_floor(profile)
        body = self._body_bin(profile - floor, body_bins)[:, None]
        direction = torch.where(body < 0, -1 if self.approach else 1, 1)
        rows = (body + direction * offsets) % self.count
        floor = floor.gather(1, rows) if self.remove_clutter else noise_floor(profile)
        crop = columns.gather(2, rows[:, None].expand(-1, columns.shape[1], -1))
        return [functional.softplus(crop - floor[:, None]) - 1], direction * body + offsets

    def _around_zero(self, columns: Tensor, offsets: Tensor) -> list[Tensor]:
        """Each bin over its own mean, and its level, as (window, burst, offset)."""
        floor = noise_floor(columns.mean(1))[:, None]
        crop = torch.maximum(columns[:, :, offsets[0] % self.count], floor - 8)
        level = functional.softplus(crop - floor) - 1 if self.level is None else crop - self.level
        return [functional.softplus(crop - crop.mean(1, keepdim=True)) - 1, level / 2]
