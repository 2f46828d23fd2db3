"""The noise floor, the clutter and the receiver's roll-off, estimated from a window's own mean spectrum."""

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


def signed_bins(count: int, device: torch.device | None = None) -> Tensor:
    return (torch.arange(count, device=device) + count // 2) % count - count // 2


def clutter_edge(profile: Tensor) -> int:
    return int(profile.shape[1] * CLUTTER_BAND)


def noise_floor(profile: Tensor) -> Tensor:
    """(window, Doppler) mean log power to (window, 1): the lower quartile, which a target rarely reaches."""
    quartile = profile.topk(profile.shape[1] // 4, largest=False).values[:, -1:]
    return torch.maximum(quartile, profile.amax(1, keepdim=True) - LARGEST_RANGE)


def clutter_floor(profile: Tensor) -> Tensor:
    """(window, Doppler): the noise floor, raised near zero Doppler to the level of the site's clutter.

    Wind moves plants both ways and a target goes one way, so the quieter of bins k and -k is clutter alone.
    """
    floor, count = noise_floor(profile), profile.shape[1]
    in_band = signed_bins(count, profile.device).abs() <= clutter_edge(profile)
    return torch.where(in_band, torch.maximum(torch.minimum(profile, mirror(profile)), floor), floor)


def background(profile: Tensor, from_bin: int) -> Tensor:
    """(window, Doppler): what is the same both ways and falls away from zero, as a receiver's noise and clutter do.

    It is the least of each bin and its nearest neighbours towards zero. Bins inside `from_bin` get that bin's value.
    """
    count, inwards = profile.shape[1], torch.arange(WIDEST_LINE_BINS, device=profile.device)
    bins = signed_bins(count, profile.device).abs().clamp_min(from_bin)[:, None] - inwards
    return torch.minimum(profile, mirror(profile))[:, bins.clamp_min(LOWEST_MOVING_BIN)].amin(2)


def roll_off(profile: Tensor) -> Tensor:
    """(window, Doppler): how far the background has fallen since the edge of the clutter band. Zero if it is flat."""
    edge = clutter_edge(profile)
    level = background(profile, edge) - noise_floor(profile)
    excess = torch.maximum(level[:, :1] - STRONGEST_CLUTTER_TAIL, level[:, edge * 3 // 2, None] - FLAT_WITHIN)
    is_shaped = (excess / FLAT_WITHIN).clamp(0, 1)  # a step could fall differently in different runtimes
    return is_shaped * (level[:, :1] - level)


def scene_floor(profile: Tensor, directionless: bool) -> Tensor:
    """(window, Doppler): the level that an empty scene hardly exceeds, whatever the shape of the receiver's noise."""
    noise, outer = noise_floor(profile), background(profile, clutter_edge(profile))
    # With one channel a target is on both sides of zero, and differs from clutter only as a bump.
    raised = background(profile, LOWEST_MOVING_BIN) if directionless else torch.maximum(clutter_floor(profile), outer)
    excess = (torch.maximum(raised, outer[:, :1] - DEEPEST_FALL) - noise).clamp_min(0)
    return noise + excess + (excess / 2).clamp_max(MOST_MARGIN)
