"""Flips, as the radar would have recorded them. `flips` holds each window's bits."""

import torch
from torch import Tensor

from udoppler.data.windows import DOPPLER_FLIP, TIME_FLIP


def mirror(columns: Tensor) -> Tensor:
    """Bin k to bin -k. Zero Doppler stays put, so this is one bin off a plain reversal."""
    return torch.cat([columns[..., :1], columns[..., 1:].flip(-1)], -1)


def mirror_body_bins(body_bins: Tensor, pulses: int) -> Tensor:
    """The same for the tracker's bins. Unknown ones stay -1."""
    return torch.where(body_bins < 0, body_bins, (pulses - body_bins) % pulses)


def _where(flips: Tensor, bit: int, flipped: Tensor, plain: Tensor) -> Tensor:
    return torch.where(((flips // bit) % 2 == 1).view(-1, *[1] * (plain.ndim - 1)), flipped, plain)


def flip_samples(samples: Tensor, flips: Tensor) -> Tensor:
    """I/Q (window, burst, pulse, 2), or columns (window, burst, Doppler)."""
    if samples.ndim == 3:
        samples = _where(flips, DOPPLER_FLIP, mirror(samples), samples)
        return _where(flips, TIME_FLIP, samples.flip(1), samples)
    conjugate = samples.new_tensor([1, -1])
    samples = _where(flips, DOPPLER_FLIP, samples * conjugate, samples)
    # Playing it backwards also mirrors Doppler, which the conjugate undoes.
    return _where(flips, TIME_FLIP, samples.flip(1, 2) * conjugate, samples)


def flip_body_bins(body_bins: Tensor, flips: Tensor, pulses: int) -> Tensor:
    """The tracker's (window, burst) bins."""
    body_bins = _where(flips, DOPPLER_FLIP, mirror_body_bins(body_bins, pulses), body_bins)
    return _where(flips, TIME_FLIP, body_bins.flip(1), body_bins)
