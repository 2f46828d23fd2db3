"""The noise floor, the clutter and the receiver's roll-off, from a window's own mean log power (..., Doppler)."""

import torch
from torch import Tensor

from udoppler.nn.flips import mirror
from udoppler.nn.spectrum import NEPERS_PER_DB

LARGEST_RANGE = 90 * NEPERS_PER_DB  # 90 dB: below that lies rounding, which differs between runtimes
CLUTTER_BAND = 1 / 8  # of the Doppler axis, each side of zero
WIDEST_LINE_BINS = 8
LOWEST_MOVING_BIN = 2  # removing a burst's offset dents the bins below it
DEEPEST_FALL = 10 * NEPERS_PER_DB  # further down a low-pass, leakage from strong bins would pass for a target
MOST_MARGIN = 0.2  # nepers: a floor that rests on one or two bins is less sure than the quartile of them all
# Wide clutter may still be this far over the floor at its band's edge, but is gone half as far out again.
STRONGEST_CLUTTER_TAIL, FLAT_WITHIN = 15 * NEPERS_PER_DB, 3 * NEPERS_PER_DB


def distance_from_zero(profile: Tensor) -> Tensor:
    count = int(profile.shape[-1])
    places = torch.arange(count, device=profile.device)
    return torch.minimum(places, count - places)


def clutter_edge(profile: Tensor) -> int:
    return int(int(profile.shape[-1]) * CLUTTER_BAND)


def noise_floor(profile: Tensor) -> Tensor:
    """(..., 1): the lower quartile, which a target rarely reaches."""
    quartile = profile.topk(max(int(profile.shape[-1]) // 4, 1), largest=False).values[..., -1:]
    return torch.maximum(quartile, profile.amax(-1, keepdim=True) - LARGEST_RANGE)


def floor_beside_notch(profile: Tensor) -> Tensor:
    """The noise floor, but no lower than the quietest outer row, so that a notch at zero Doppler is no floor."""
    count = int(profile.shape[-1])
    outer = profile[..., count // 4 : count - count // 4]
    return torch.maximum(noise_floor(profile), outer.amin(-1, keepdim=True))


def both_ways_floor(profile: Tensor) -> Tensor:
    """The noise floor, raised to the quieter of bins k and -k.

    Wind, hum and a receiver's noise are alike both ways. A target that travels goes one way.
    """
    return torch.maximum(torch.minimum(profile, mirror(profile)), noise_floor(profile))


def clutter_floor(profile: Tensor) -> Tensor:
    """The same, near zero Doppler only."""
    in_band = distance_from_zero(profile) <= clutter_edge(profile)
    return torch.where(in_band, both_ways_floor(profile), noise_floor(profile))


def falling_floor(profile: Tensor, from_bin: int) -> Tensor:
    """What is the same both ways and falls away from zero, as a receiver's noise and clutter do.

    It is the least of each bin and its nearest neighbours towards zero. Bins inside `from_bin` get that bin's value.
    """
    inwards = torch.arange(WIDEST_LINE_BINS, device=profile.device)
    bins = distance_from_zero(profile).clamp_min(from_bin)[:, None] - inwards
    return torch.minimum(profile, mirror(profile))[..., bins.clamp_min(LOWEST_MOVING_BIN)].amin(-1)


def roll_off(profile: Tensor) -> Tensor:
    """How far the falling floor has fallen since the edge of the clutter band. Zero if it is flat."""
    edge = clutter_edge(profile)
    level = falling_floor(profile, edge) - noise_floor(profile)
    excess = torch.maximum(level[..., :1] - STRONGEST_CLUTTER_TAIL, level[..., edge * 3 // 2, None] - FLAT_WITHIN)
    is_shaped = (excess / FLAT_WITHIN).clamp(0, 1)  # a step could fall differently in different runtimes
    return is_shaped * (level[..., :1] - level)


def scene_floor(profile: Tensor, directionless: bool) -> Tensor:
    """The level that an empty scene hardly exceeds, whatever the shape of the receiver's noise."""
    noise, outer = noise_floor(profile), falling_floor(profile, clutter_edge(profile))
    if directionless:  # a target is on both sides of zero, and differs from clutter only as a bump
        raised = falling_floor(profile, LOWEST_MOVING_BIN)
    else:
        raised = torch.maximum(clutter_floor(profile), outer)
    excess = (torch.maximum(raised, outer[..., :1] - DEEPEST_FALL) - noise).clamp_min(0)
    return noise + excess + (excess / 2).clamp_max(MOST_MARGIN)
