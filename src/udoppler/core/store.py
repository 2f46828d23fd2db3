"""Samples, flat and unconditioned, in one address space over several memory-mapped parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from udoppler.core.arrays import Array


class Store:
    """Parts are (sample, *radar.sample_shape).

    `body_bins`, where there is a tracker, has its estimate for each burst of the whole store.
    """

    def __init__(self, parts: Sequence[Array], body_bins: Array | None = None) -> None:
        self.parts = list(parts)
        self.body_bins = body_bins
        self.part_starts = np.cumsum([0, *map(len, self.parts)])

    def read(self, start: int, length: int) -> Array:
        """A view of one stretch of samples."""
        part = int(np.searchsorted(self.part_starts, start, side="right")) - 1
        start -= self.part_starts[part]
        return np.asarray(self.parts[part][start : start + length])

    def gather(self, starts: Array, length: int) -> Array:
        """Copy `length` samples from each of `starts`: (*starts.shape, length, *sample_shape)."""
        part_of = np.searchsorted(self.part_starts, starts, side="right") - 1
        shape = (length, *self.parts[0].shape[1:])

        def stretches(part: int, own_starts: Array) -> Array:
            return np.asarray(sliding_window_view(self.parts[part], shape)[own_starts - self.part_starts[part], ...])

        numbers = np.unique(part_of).tolist()
        if len(numbers) == 1:
            return stretches(numbers[0], starts).reshape(*starts.shape, *shape)
        out = np.empty((*starts.shape, *shape), self.parts[0].dtype)
        for part in numbers:
            here = part_of == part
            out[here] = stretches(part, starts[here]).reshape(-1, *shape)
        return out

    def __reduce__(self) -> tuple[Any, ...]:
        # Data-loader workers map the same files again, and so share the pages.
        parts = [(p.filename, p.dtype, p.shape) if isinstance(p, np.memmap) and p.filename else p for p in self.parts]
        return _reopen, (parts, self.body_bins)


def _reopen(parts: list[Any], body_bins: Array | None) -> Store:
    return Store([np.memmap(p[0], p[1], "r", shape=p[2]) if isinstance(p, tuple) else p for p in parts], body_bins)
