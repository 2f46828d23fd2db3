"""The noise floor and the clutter, estimated from a window's own mean spectrum."""

import math

import torch
from torch import Tensor

from udoppler.nn.flips import mirror

LARGEST_RANGE = 90 * math.log(10) / 10  # 90 dB: below that lies rounding, which differs between runtimes
CLUTTER_BAND = 1 / 8  # of the Doppler axis, each side of zero


def signed_bins(count: int, device: torch.device | None = None) -> Tensor:
    return (torch.arange(count, device=device) + count // 2) % count - count // 2


def noise_floor(profile: Tensor) -> Tensor:
    """(window, Doppler) mean log power to (window, 1): the lower quartile, which a target rarely reaches."""
    quartile = profile.topk(profile.shape[1] // 4, largest=False).values[:, -1:]
    return torch.maximum(quartile, profile.amax(1, keepdim=True) - LARGEST_RANGE)


def clutter_floor(profile: Tensor) -> Tensor:
    """(window, Doppler): the noise floor, raised near zero Doppler to the level of the site's clutter.

    Wind moves plants both ways and a target goes one way, so the quieter of bins k and -k is clutter alone.
    """
    floor, count = noise_floor(profile), profile.shape[1]
    in_band = signed_bins(count, profile.device).abs() <= count * CLUTTER_BAND
    return torch.where(in_band, torch.maximum(torch.minimum(profile, mirror(profile)), floor), floor)
