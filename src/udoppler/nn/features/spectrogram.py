"""The MAFAT organisers' spectrogram: log magnitude, the tracker's bin painted in, standardised."""

import math

import torch
from torch import Tensor

from udoppler.core.radar import Framing, Radar
from udoppler.nn.features.base import Feature
from udoppler.nn.spectrum import BurstSpectrum

SMALLEST_DEVIATION = 1e-2  # below it lies the rounding of a constant image


def standardise(images: Tensor) -> Tensor:
    """Each window to mean 0 and deviation 1. In place, which takes half the time of a layer norm."""
    flat = images.flatten(1)
    flat = flat.sub_(flat.mean(1, keepdim=True))
    unit = math.sqrt(flat.shape[1])
    length = torch.linalg.vector_norm(flat, dim=1, keepdim=True).clamp_min_(SMALLEST_DEVIATION * unit)
    return flat.mul_(unit / length).view_as(images)


class Spectrogram(Feature):
    def __init__(self, radar: Radar, framing: Framing) -> None:
        super().__init__()
        self.columns = BurstSpectrum(radar, framing, published=True)

    def image(self, columns: Tensor, body_bins: Tensor) -> Tensor:
        # Bin b of 128 is painted on row b of 126. That is up to two rows off, and is what was published.
        row = body_bins.clamp(0, columns.shape[2] - 1)[..., None]
        peak = columns.flatten(1).amax(1)[:, None, None]
        columns.scatter_reduce_(2, row, peak.where(row == body_bins[..., None], -math.inf), "amax")
        return standardise(columns).transpose(1, 2)[:, None]
