"""The Doppler bin of a body that travels."""

import math

import torch
from torch import Tensor, nn

from udoppler.nn.axis import signed_bins

NARROW_WEIGHT = 0.4  # what a narrow line counts for, beside a wide one
TIE_BREAK = 0.013  # keeps an exact tie from falling differently in different runtimes
STEADY_DISCOUNT = 0.85


def flickering_lift(power: Tensor, floor: Tensor) -> Tensor:
    """How far (window, burst, Doppler) stands over its floor. What is in every burst, like a spur, counts less."""
    return power.mean(1) - floor - STEADY_DISCOUNT * (power.amin(1) - floor).clamp_min(0)


class BodyFinder(nn.Module):
    signed: Tensor
    angle: Tensor

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.turn = 2 * math.pi / bins
        self.register_buffer("signed", torch.tensor(signed_bins(bins)), persistent=False)
        self.register_buffer("angle", (self.signed + TIE_BREAK) * self.turn, persistent=False)

    def forward(self, lift: Tensor, body_bins: Tensor) -> Tensor:
        """(window,) signed: a tracker's circular mean where it has any bin, else the peak of (window, Doppler)."""
        wide = lift
        for _ in range(2):  # a spur is narrower than five bins, and a body with limbs is not
            wide = torch.minimum(wide, torch.minimum(wide.roll(1, 1), wide.roll(-1, 1)))
        smooth = (wide + NARROW_WEIGHT * (lift - wide)) * (1 + TIE_BREAK * (self.signed > 0))
        for _ in range(3):
            smooth = smooth + smooth.roll(1, 1) + smooth.roll(-1, 1)
        known, angles = (body_bins >= 0).float(), body_bins * self.turn
        east, north = ((known * part).sum(1, keepdim=True) for part in (angles.cos(), angles.sin()))
        tracked = east * self.angle.cos() + north * self.angle.sin()
        return self.signed[torch.where(known.sum(1, keepdim=True) > 0, tracked, smooth).argmax(1)]
