"""Which windows make up each step's batch. A batch depends on the seed and the step alone."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from udoppler.core.arrays import Array
from udoppler.data.groups import balanced_weights
from udoppler.data.windows import Catalogue, Windows

BACKGROUND_SHARE = 0.12


def row_weights(catalogue: Catalogue, balanced: bool) -> Array:
    """Each row's chance of being drawn."""
    dataset, counts = catalogue.framed.dataset, catalogue.counts.astype(float)
    if not balanced:
        return np.asarray(counts / counts.sum())
    # A long track counts for more than a short one, but only as the root of its length.
    bursts = np.maximum(catalogue.framed.bursts, catalogue.period).astype(float)
    track_bursts = dataset.table.assign(bursts=bursts).groupby(["track", "label"])["bursts"].transform("sum")
    weights = balanced_weights(dataset.table, bursts / np.sqrt(track_bursts.to_numpy())) / max(len(dataset.classes), 1)
    weights = np.where(dataset.is_background, weights * len(dataset.classes) * BACKGROUND_SHARE, weights)
    return np.asarray(weights / weights.sum())


class Sampler:
    """Shuffled passes over the catalogue, or with `weights` independent draws of rows."""

    def __init__(self, catalogue: Catalogue, seed: Sequence[int], weights: Array | None = None) -> None:
        self.catalogue, self.seed = catalogue, tuple(seed)
        self.cumulative = None if weights is None else np.cumsum(weights / weights.sum())
        self._shuffled = lru_cache(maxsize=2)(self._shuffle)

    def _shuffle(self, epoch: int) -> Array:
        return np.random.default_rng([*self.seed, epoch]).permutation(len(self.catalogue))

    def batch(self, step: int, size: int) -> Windows:
        catalogue = self.catalogue
        if self.cumulative is None:
            epochs, places = np.divmod(step * size + np.arange(size), len(catalogue))
            passes = [self._shuffled(int(epoch))[places[epochs == epoch]] for epoch in range(epochs[0], epochs[-1] + 1)]
            return catalogue[np.concatenate(passes)]
        rng = np.random.default_rng([*self.seed, step])
        rows = np.searchsorted(self.cumulative, rng.random(size) * self.cumulative[-1], "right")
        return catalogue[catalogue.starts[rows] + rng.integers(catalogue.counts[rows])]
