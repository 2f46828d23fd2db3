"""Flips, as the radar would have recorded them. `flips` holds each window's bits, or one number for all."""

from collections.abc import Callable

import torch
from torch import Tensor

from udoppler.data.windows import DOPPLER_FLIP, TIME_FLIP


def take_rows(columns: Tensor, rows: Tensor) -> Tensor:
    """`columns[..., rows]`, by way of a matrix, on which torch does it six times as fast."""
    taken = columns.reshape(-1, int(columns.shape[-1])).index_select(1, rows)
    return taken.reshape(-1, *map(int, columns.shape[1:-1]), len(rows))


def mirror(columns: Tensor) -> Tensor:
    """Bin k to bin -k. Zero Doppler stays put, so this is one bin off a plain reversal."""
    count = int(columns.shape[-1])
    return take_rows(columns, -torch.arange(count, device=columns.device) % count)


def mirror_body_bins(body_bins: Tensor, bins: int) -> Tensor:
    """The same for a tracker's bins. Unknown ones stay -1."""
    return torch.where(body_bins < 0, body_bins, (bins - body_bins) % bins)


def _flipped(values: Tensor, flips: Tensor | int, *changes: Callable[[Tensor], Tensor]) -> Tensor:
    for bit, change in zip((DOPPLER_FLIP, TIME_FLIP), changes, strict=True):
        if isinstance(flips, Tensor):
            values = torch.where((flips & bit > 0).view(-1, *[1] * (values.ndim - 1)), change(values), values)
        elif flips & bit:
            values = change(values)
    return values


def _backwards(values: Tensor, axis: int = 1) -> Tensor:
    last = int(values.shape[axis]) - 1  # a look-up, because ONNX Runtime reverses slowly
    return values.index_select(axis, torch.arange(last, -1, -1, device=values.device))


def flip_columns(columns: Tensor, flips: Tensor | int) -> Tensor:
    """(window, burst, ..., Doppler)."""
    return _flipped(columns, flips, mirror, _backwards)


def flip_pulses(bursts: Tensor, flips: Tensor | int) -> Tensor:
    """(window, burst, pulse, ..., 2)."""

    def conjugate(pairs: Tensor) -> Tensor:
        return torch.stack([pairs[..., 0], -pairs[..., 1]], -1)

    # Playing it backwards also mirrors Doppler, which the conjugate undoes.
    return _flipped(bursts, flips, conjugate, lambda pairs: conjugate(_backwards(_backwards(pairs), 2)))


def flip_body_bins(body_bins: Tensor, flips: Tensor | int, bins: int) -> Tensor:
    """(window, burst)."""
    return _flipped(body_bins, flips, lambda own: mirror_body_bins(own, bins), _backwards)
