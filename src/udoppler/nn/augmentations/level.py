"""Other ranges and receivers: louder, quieter, noisier, nearer or farther."""

import torch
from torch import Tensor

from udoppler.nn.augmentations.base import Batch
from udoppler.nn.floors import distance_from_zero

MOST_ADDED_NOISE = 2.3  # nepers of power over the floor: 10 dB
NOISE_REACH = 0.6  # nepers: up to here it is the noise, which does not fade
MOST_FADED = 4.0  # nepers: a floor in a filter's stop band lies far under everything, and all of that must not swing
FADING_KNOTS = (3, 9)  # over time, over speed


def gain(batch: Batch, strength: float) -> None:
    batch.power.add_(strength * batch.uniform(1, 1, 1))


def _tents(positions: Tensor, knots: int) -> Tensor:
    """(position, knot) weights that interpolate linearly over positions from 0 to 1."""
    return (1 - (positions[:, None] * (knots - 1) - torch.arange(knots, device=positions.device)).abs()).clamp_min(0)


def fading(batch: Batch, strength: float) -> None:
    """Limbs that echo more or less: what stands above the floor is scaled, smoothly over time and speed."""
    power = batch.power
    windows, bursts, _, rows = power.shape
    knots = torch.randn(windows, *FADING_KNOTS, generator=batch.generator, device=power.device)
    over_time = _tents(torch.linspace(0, 1, bursts, device=power.device), FADING_KNOTS[0])
    over_speed = _tents(2 * distance_from_zero(power) / rows, FADING_KNOTS[1])
    change = over_time @ ((strength * knots).expm1() @ over_speed.T)
    power.addcmul_((power - (batch.floor() + NOISE_REACH)).clamp_(0, MOST_FADED), change[:, :, None])


def noise(batch: Batch, strength: float) -> None:
    """Raise the noise floor in a share `strength` of the windows."""
    chosen = slice(batch.count(strength))
    power = batch.power[chosen]
    level = batch.floor(chosen) + MOST_ADDED_NOISE * batch.uniform(1, 1, 1)[chosen]
    power.copy_(torch.logaddexp(power, batch.some_of(batch.made_up.noise, *power.shape[:3]) + level))


def range_shift(batch: Batch, strength: float) -> None:
    """Move the target to another range in a share `strength` of the windows, where the radar has gates."""
    if (plane := batch.spectrum.planes.range_plane) is not None:
        batch.columns[:, :, plane] += 2 * batch.uniform(1, 1) * (batch.uniform(1, 1).abs() < strength)
