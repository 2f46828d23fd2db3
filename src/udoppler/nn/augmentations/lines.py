"""Other receivers: steady lines, as a clock or the mains leave."""

import math

import torch

from udoppler.nn.augmentations.base import Batch

LEVEL, LEVEL_SPREAD = 2.8, 1.4  # nepers of power over the floor: from 6 to 18 dB
LOBE_ROWS = 0.72  # the taper's main lobe falls by 1/e of power over this distance


def spur(batch: Batch, strength: float) -> None:
    """Add a faint line to a share `strength` of the windows."""
    power = batch.power
    _, bursts, planes, rows = power.shape
    centre = rows * batch.uniform(1, 1, 1) / 2
    near = centre.floor().long() + torch.arange(-1, 3, device=power.device)
    level = batch.floor() + LEVEL + LEVEL_SPREAD * batch.uniform(1, 1, 1) - ((near - centre) / LOBE_ROWS) ** 2
    index = (near % rows).expand(-1, bursts, planes, -1)
    before = power.gather(3, index)
    ratio = ((level - before) / 2).clamp_max(20).exp() * (batch.uniform(1, 1, 1).abs() < strength)
    cosine = (math.pi * batch.uniform(bursts, 1, 1)).cos()
    power.scatter_(3, index, before + (1 + ratio * (ratio + 2 * cosine)).clamp_min(1e-4).log())  # they add as phasors


def hum(batch: Batch, strength: float) -> None:
    """Add a comb of lines, up to 50 dB over the noise, to a share `strength` of the windows."""
    count = batch.count(strength)
    first = (len(batch.columns) - count) // 2  # not those that `noise` takes, nor the made-up ones at the end
    chosen = slice(first, first + count)
    power = batch.power[chosen]
    power.copy_(torch.logaddexp(power, batch.some_of(batch.made_up.hums, count)[:, :, None] + batch.floor(chosen)))
