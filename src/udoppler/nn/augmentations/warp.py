"""Other bodies: faster or slower, stepping more or less often, starting earlier or later."""

from dataclasses import replace

import torch
from torch import Tensor

from udoppler.nn.augmentations.base import Batch
from udoppler.nn.floors import signed_bins


def retimed(batch: Batch, rate: Tensor | float, delay: Tensor | float) -> Batch:
    """Play each window at `rate` about its middle, `delay` bursts later, wrapping round at the ends.

    A reflection would play part of it backwards, and sitting down backwards is standing up.
    """
    windows, bursts, _ = batch.columns.shape
    last, device = bursts - 1, batch.columns.device
    at = ((torch.arange(bursts, device=device) - last / 2) * rate + last / 2 - delay).round().long()
    at %= bursts  # the nearest burst: a blend of two would have less noise
    rows = at + bursts * torch.arange(windows, device=device)[:, None]
    columns = torch.nn.functional.embedding(rows, batch.columns.flatten(0, 1))
    return replace(batch, columns=columns, body_bins=batch.body_bins.gather(1, at))


def doppler_scaled(batch: Batch, factor: Tensor) -> Batch:
    """Multiply every speed by `factor`, (window, 1)."""
    columns, bins = batch.columns, batch.body_bins
    count = columns.shape[2]
    signed = signed_bins(count, columns.device)
    source = signed / factor
    below, above = (
        columns.gather(2, ((source.floor().long() + step) % count)[:, None].expand_as(columns)) for step in (0, 1)
    )
    moved = (signed[bins % count] * factor).round().long() % count
    return replace(batch, columns=below.lerp_(above, (source % 1)[:, None]), body_bins=moved.where(bins >= 0, -1))


def time_stretch(batch: Batch, strength: float) -> Batch:
    return retimed(batch, (strength * batch.uniform()).exp(), 0)


def time_shift(batch: Batch, strength: float) -> Batch:
    return retimed(batch, 1, strength * batch.columns.shape[1] * batch.uniform())


def doppler_scale(batch: Batch, strength: float) -> Batch:
    return doppler_scaled(batch, (strength * batch.uniform()).exp())
