"""Other ranges and receivers: louder, quieter, noisier."""

from dataclasses import replace

import torch
from torch import Tensor

from udoppler.nn.augmentations.base import Batch
from udoppler.nn.floors import noise_floor, signed_bins

MOST_ADDED_NOISE = 2.3  # nepers of power over the floor: 10 dB
NOISE_REACH = 0.6  # nepers: up to here it is the noise, which does not fade
FADING_KNOTS = (3, 9)  # over time, over speed


def gain(batch: Batch, strength: float) -> Batch:
    return replace(batch, columns=batch.columns + strength * batch.uniform()[..., None])


def _tents(positions: Tensor, knots: int) -> Tensor:
    """(position, knot) weights that interpolate linearly over positions from 0 to 1."""
    return (1 - (positions[:, None] * (knots - 1) - torch.arange(knots, device=positions.device)).abs()).clamp_min(0)


def fading(batch: Batch, strength: float) -> Batch:
    """Limbs that echo more or less: what stands above the floor is scaled, smoothly over time and speed."""
    columns = batch.columns
    windows, bursts, bins = columns.shape
    knots = torch.randn(windows, *FADING_KNOTS, generator=batch.generator).to(columns.device)
    over_time = _tents(torch.linspace(0, 1, bursts, device=columns.device), FADING_KNOTS[0])
    over_speed = _tents(2 * signed_bins(bins, columns.device).abs() / bins, FADING_KNOTS[1])
    change = over_time @ ((strength * knots).expm1() @ over_speed.T)
    above = (columns - (noise_floor(columns.mean(1))[..., None] + NOISE_REACH)).clamp_min_(0)
    return replace(batch, columns=torch.addcmul(columns, above, change))


def noise(batch: Batch, strength: float) -> Batch:
    """Raise the noise floor in a share `strength` of the windows."""
    count = round(min(strength, 1) * len(batch.columns))  # the windows come in random order
    chosen = batch.columns[:count]
    level = noise_floor(chosen.mean(1)) + MOST_ADDED_NOISE * batch.uniform()[:count]
    noisy = torch.logaddexp(chosen, batch.draw_noise(count) + level[..., None])
    return replace(batch, columns=torch.cat([noisy, batch.columns[count:]]))
