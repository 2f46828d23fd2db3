"""Other receivers: a faint, steady line at some Doppler shift, as mains hum or a clock leaves."""

import math
from dataclasses import replace

import torch

from udoppler.nn.augmentations.base import Batch
from udoppler.nn.floors import noise_floor

LEVEL, LEVEL_SPREAD = 2.8, 1.4  # nepers of power over the floor: from 6 to 18 dB
LOBE_BINS = 0.72  # the taper's main lobe falls by 1/e of power over this distance


def spur(batch: Batch, strength: float) -> Batch:
    """Add a line to a share `strength` of the windows."""
    columns = batch.columns
    windows, bursts, bins = columns.shape
    centre = bins * batch.uniform() / 2
    near = centre.floor().long() + torch.arange(-1, 3, device=columns.device)
    level = noise_floor(columns.mean(1)) + LEVEL + LEVEL_SPREAD * batch.uniform() - ((near - centre) / LOBE_BINS) ** 2
    index = (near % bins)[:, None].expand(-1, bursts, -1)
    before = columns.gather(2, index)
    ratio = ((level[:, None] - before) / 2).clamp_max(20).exp() * (batch.uniform().abs() < strength)[..., None]
    phase = math.pi * torch.rand(windows, bursts, 1, generator=batch.generator).to(columns.device)
    after = before + (1 + ratio * (ratio + 2 * phase.cos())).clamp_min(1e-4).log()  # the two add as phasors
    return replace(batch, columns=columns.scatter(2, index, after))
