"""Scoring held-out rows during a run: each row once, shared among the processes, within the time left."""

import time
from dataclasses import dataclass

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object

from udoppler.core.arrays import Array
from udoppler.core.card import Predictor
from udoppler.data.windows import Framed
from udoppler.runtime.batch import BATCH_WINDOWS, score_windows


@dataclass(frozen=True)
class WindowScores:
    """`probabilities` is (window, class), sorted by each window's `row`."""

    row: Array
    probabilities: Array


def score_held_out(predictor: Predictor, framed: Framed, accelerator: Accelerator, deadline: float) -> WindowScores:
    """Rows are taken in a fixed random order, so that running out of time leaves a fair sample of them."""
    windows = framed.covering()
    counts = np.bincount(windows.row)
    firsts = np.cumsum(counts) - counts
    rows = np.random.default_rng(0).permutation(len(counts))[accelerator.process_index :: accelerator.num_processes]
    groups = np.split(rows, np.flatnonzero(np.diff((np.cumsum(counts[rows]) - 1) // BATCH_WINDOWS)) + 1)
    parts = []
    for group in filter(len, groups):
        own = windows[np.concatenate([firsts[row] + np.arange(counts[row]) for row in group])]
        parts.append((own.row, score_windows(predictor, framed, own, quiet=True)[0]))
        if time.monotonic() > deadline:
            break
    row, probabilities = (np.concatenate(column) for column in zip(*gather_object(parts), strict=True))
    order = np.argsort(row, kind="stable")
    return WindowScores(row[order], probabilities[order])
