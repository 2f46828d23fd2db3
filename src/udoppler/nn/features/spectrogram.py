"""The published spectrogram: log magnitude, the tracker's bin painted in, standardised."""

import math

import torch
from torch import Tensor

from udoppler.core.front_end import Framing
from udoppler.core.radar import Radar
from udoppler.nn.features.base import Feature
from udoppler.nn.spectrum import BurstSpectrum, can_branch

SMALLEST_DEVIATION = 1e-2  # below it lies the rounding of a constant image


def standardise(images: Tensor) -> Tensor:
    """Each window to mean 0 and deviation 1. In place, which takes half the time of a layer norm."""
    flat = images.flatten(1)
    flat = flat.sub_(flat.mean(1, keepdim=True))
    unit = math.sqrt(int(flat.shape[1]))
    length = torch.linalg.vector_norm(flat, dim=1, keepdim=True).clamp_min_(SMALLEST_DEVIATION * unit)
    return flat.mul_(unit / length).view_as(images)


class Spectrogram(Feature):
    def __init__(self, radar: Radar, framing: Framing) -> None:
        super().__init__()
        self.columns = BurstSpectrum(radar, framing, published=True)

    def image(self, columns: Tensor, body_bins: Tensor) -> Tensor:
        powers = self.columns.power_planes
        power, bins = columns[:, :, :powers], int(columns.shape[3])
        # Bin b of 128 is painted on row b of 126. That is up to two rows off, and is what was published.
        peak, body = power.flatten(1).amax(1)[:, None, None, None], body_bins[..., None, None]
        if can_branch(columns):
            row = body.clamp(0, bins - 1)
            power.scatter_reduce_(3, row, peak.where(row == body, -math.inf), "amax")
        else:
            power = torch.where(torch.arange(bins, device=body.device) == body, peak, power)
        planes = standardise(power)
        if powers < columns.shape[2]:
            planes = torch.cat([planes, columns[:, :, powers:]], 2)
        return planes.permute(0, 2, 3, 1)
