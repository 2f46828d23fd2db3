"""A Doppler axis with few rows: fine where the motion is, and coarse beyond. It leaves no bin out."""

import math

import numpy as np

from udoppler.core.arrays import Array

OUTER_SHARE = 1 / 8  # of the rows, for what lies beyond the band
NEARLY_ALL = 0.9


def signed_bins(count: int) -> Array:
    """0, 1, ..., -2, -1: the order of an FFT."""
    return (np.arange(count) + count // 2) % count - count // 2


def _edges(bins_a_side: int, rows_a_side: int, band_share: float) -> Array:
    """The borders between rows, in bins from the outer edge of bin 0's other half."""
    if bins_a_side <= rows_a_side:
        return np.arange(bins_a_side + 1.0)
    outer = 0 if band_share > NEARLY_ALL else math.ceil(OUTER_SHARE * rows_a_side)
    inner = rows_a_side - outer
    band_bins = min(max(band_share * bins_a_side, inner), bins_a_side - outer) if outer else bins_a_side
    # The first row is one bin wide, and each is wider than the last by the same factor.
    factors = np.linspace(1, 3, 2001)[:, None]
    widths = factors ** np.arange(inner)
    edges = np.r_[0, np.cumsum(widths[np.abs(widths.sum(1) - band_bins).argmin()])]
    return np.concatenate([edges * band_bins / edges[-1], np.geomspace(band_bins, bins_a_side, outer + 1)[1:]])


def pooling(bins: int, rows_a_side: int, band_share: float) -> tuple[Array, Array]:
    """The (bin, row) weights that average bins into rows, and each row's centre in signed bins.

    Both axes are in the order of an FFT. The rows are alike both ways, with one at zero, so their number is odd.
    """
    distance = np.arange(bins // 2 + 1)
    edges = _edges(len(distance), rows_a_side, band_share)
    overlap = (np.minimum(edges[1:, None], distance + 1) - np.maximum(edges[:-1, None], distance)).clip(0)
    one_side = overlap / overlap.sum(1, keepdims=True)
    rows = signed_bins(2 * len(one_side) - 1)
    weights = np.zeros((bins, len(rows)), np.float32)
    for place, row in enumerate(rows):
        weights[distance * (-1 if row < 0 else 1), place] = one_side[abs(row)]
    weights[:, 0] = (weights[:, 0] + weights[-np.arange(bins), 0]) / 2
    return weights, (np.sign(rows) * (one_side @ distance)[np.abs(rows)]).astype(np.float32)
