"""Blocks of time, for data in which no whole recording can be held out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.data.windows import ranges

BLOCKS = 5
PIECE_S, MOST_PIECES = 12.0, 40  # a longer row is cut, so that it can lie in several blocks
GAP_S = 2.0


def in_pieces(dataset: Dataset) -> Dataset:
    """The same samples, with each long row cut into shorter ones."""
    rate, grain = dataset.radar.samples_per_s, dataset.radar.burst_pulses or 1
    if not rate:
        return dataset
    length, before = (dataset.layout[name].to_numpy() for name in ("length", "before"))
    counts = np.clip(length // (PIECE_S * rate), 1, MOST_PIECES).astype(int)
    row, place = ranges(counts)
    starts, ends = (before[row] + length[row] // grain * (place + step) // counts[row] * grain for step in (0, 1))
    pieces = dataset.parts(row, starts, ends)
    times = {name: pd.Series((at / rate).round(3)).astype("str") for name, at in (("start", starts), ("end", ends))}
    return replace(pieces, table=pieces.table.assign(**times)) if len(row) > len(dataset) else dataset


def block_names(dataset: Dataset) -> pd.Series:
    """The rows of each class in each track, in order of time, are shared among the blocks."""
    groups = dataset.layout["offset"].groupby([dataset.table["track"], dataset.table["label"]])
    block = (groups.rank(method="first") - 1) * BLOCKS // groups.transform("size")
    return "block " + (block + 1).astype(int).astype("str")


def clear_of(dataset: Dataset, held_out: Array) -> Array:
    """The rows that lie at least a gap away from each held-out row of their recording, or of a copy of it."""
    starts = dataset.layout["before"].to_numpy()
    ends, is_clear = starts + dataset.layout["length"].to_numpy(), ~held_out
    gap = GAP_S * (dataset.radar.samples_per_s or 0) or np.median(ends - starts)
    for rows in dataset.layout.groupby("content").indices.values():
        held = rows[held_out[rows]]
        begun = np.searchsorted(np.sort(starts[held]), ends[rows] + gap)
        over = np.searchsorted(np.sort(ends[held]), starts[rows] - gap, "right")
        is_clear[rows[begun > over]] = False
    return np.asarray(is_clear)
