"""Other bodies: faster or slower, stepping more or less often, starting earlier or later."""

import torch
from torch import Tensor

from udoppler.nn.augmentations.base import Batch

SCALED_SHARE = 0.6


def retime(batch: Batch, rate: Tensor | float, delay: Tensor | float) -> None:
    """Play each window at `rate` about its middle, `delay` bursts later, wrapping round at the ends.

    A reflection would play part of it backwards, and sitting down backwards is standing up.
    """
    windows, bursts = batch.body_bins.shape
    last, device = bursts - 1, batch.columns.device
    at = ((torch.arange(bursts, device=device) - last / 2) * rate + last / 2 - delay).round().long()
    at %= bursts  # the nearest burst: a blend of two would have less noise
    places = at + bursts * torch.arange(windows, device=device)[:, None]
    batch.columns = batch.columns.flatten(0, 1).index_select(0, places.flatten()).view_as(batch.columns)
    batch.body_bins = batch.body_bins.gather(1, at)


def scale_doppler(batch: Batch, factor: Tensor) -> None:
    """Multiply every speed by `factor`, (window, 1)."""
    columns, centres, bins = batch.columns, batch.spectrum.centres, batch.spectrum.bins
    rows = len(centres)
    outwards = centres[: (rows + 1) // 2]
    source = centres.abs() / factor
    inner = (torch.searchsorted(outwards, source, right=True) - 1).clamp_max(len(outwards) - 2)
    share = ((source - outwards[inner]) / (outwards[inner + 1] - outwards[inner])).clamp_max(1)
    side = torch.where(centres < 0, -1, 1)
    near, far = (columns.gather(3, (side * (inner + step) % rows)[:, None, None].expand_as(columns)) for step in (0, 1))
    batch.columns = near.lerp_(far, share[:, None, None])
    moved = (((batch.body_bins + bins // 2) % bins - bins // 2) * factor).round().long() % bins
    batch.body_bins = moved.where(batch.body_bins >= 0, -1)


def time_stretch(batch: Batch, strength: float) -> None:
    retime(batch, (strength * batch.uniform(1)).exp(), 0)


def time_shift(batch: Batch, strength: float) -> None:
    retime(batch, 1, strength * batch.columns.shape[1] * batch.uniform(1))


def doppler_scale(batch: Batch, strength: float) -> None:
    """Some windows keep their speeds, so that classes that differ only in speed can still be told apart."""
    is_scaled = batch.uniform(1).abs() < SCALED_SHARE
    scale_doppler(batch, (strength * batch.uniform(1) * is_scaled).exp())
