"""Scoring held-out rows during a run: each row once, shared among the processes, within the time left."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object

from udoppler.core.arrays import Array
from udoppler.core.card import Predictor
from udoppler.data.windows import Framed, Windows
from udoppler.runtime.batch import BATCH_WINDOWS, score_windows


@dataclass(frozen=True)
class HeldOut:
    """Rows to score. `rows` are the numbers that they go by, and `labels` their classes'."""

    framed: Framed
    rows: Array
    labels: Array

    @cached_property
    def windows(self) -> Windows:
        return self.framed.covering()

    def log_loss(self, predictor: Predictor, most_windows: int) -> float:
        """On a sample of the windows, which is the same each time."""
        sample = self.windows[np.random.default_rng(0).permutation(len(self.windows))[:most_windows]]
        probabilities, _ = predictor(*self.framed.gather(sample))
        return float(-np.log(probabilities[np.arange(len(sample)), self.labels[sample.row]] + 1e-9).mean())


@dataclass(frozen=True)
class WindowScores:
    """`probabilities` is (window, class), sorted by each window's `row`."""

    row: Array
    probabilities: Array

    @staticmethod
    def joined(parts: Sequence["WindowScores"]) -> "WindowScores":
        row = np.concatenate([part.row for part in parts])
        order = np.argsort(row, kind="stable")
        return WindowScores(row[order], np.concatenate([part.probabilities for part in parts])[order])


def score_held_out(predictor: Predictor, held_out: HeldOut, accelerator: Accelerator, deadline: float) -> WindowScores:
    """Rows are taken in a fixed random order, so that running out of time leaves a fair sample of them."""
    windows = held_out.windows
    counts = np.bincount(windows.row)
    firsts = np.cumsum(counts) - counts
    rows = np.random.default_rng(0).permutation(len(counts))[accelerator.process_index :: accelerator.num_processes]
    groups = np.split(rows, np.flatnonzero(np.diff((np.cumsum(counts[rows]) - 1) // BATCH_WINDOWS)) + 1)
    parts = []
    for group in filter(len, groups):
        own = windows[np.concatenate([firsts[row] + np.arange(counts[row]) for row in group])]
        parts.append(
            WindowScores(held_out.rows[own.row], score_windows(predictor, held_out.framed, own, quiet=True)[0])
        )
        if time.monotonic() > deadline:
            break
    return WindowScores.joined(gather_object(parts))
