"""Scoring held-out rows during a run: each row once, shared among the processes, within the time left."""

import time
from collections.abc import Iterator

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Predictor
from udoppler.data.windows import Framed
from udoppler.runtime.rows import score_windows, windows_to_score
from udoppler.scoring.decision import WindowScores
from udoppler.training.task import Task

PEEKED_WINDOWS = 64
GROUP_WINDOWS = 128


class HeldOut:
    """Some rows of a task, to be scored as `predict` would."""

    def __init__(self, task: Task, rows: Array) -> None:
        self.task, self.rows = task, rows
        self.framed = Framed(task.dataset[rows], task.front_end.framing)
        self.windows, self.weights = windows_to_score(self.framed, bool(task.lessons.brief_classes))

    def log_loss(self, predictor: Predictor) -> float:
        """On a sample of the windows that show a target, which is the same each time."""
        classes = self.task.row_classes[self.rows[self.windows.row]]
        order = np.lexsort((np.random.default_rng(0).random(len(classes)), -self.weights, classes < 0))
        sample = order[: min(PEEKED_WINDOWS, (classes >= 0).sum())]
        probabilities, _ = score_windows(predictor, self.framed, self.windows[sample], quiet=True)
        return float(-np.log(probabilities[np.arange(len(sample)), classes[sample]] + 1e-9).mean())

    def score(self, predictor: Predictor, deadline: float) -> WindowScores:
        parts = []
        for places in self._groups():
            windows = self.windows[places]
            scores = score_windows(predictor, self.framed, windows, quiet=True)
            parts.append(WindowScores(self.rows[windows.row], self.weights[places], *scores))
            if time.monotonic() > deadline:
                break
        return WindowScores.joined(self.task.processes.gather(parts))

    def _groups(self) -> Iterator[Array]:
        """This process's windows, a few rows at a time. Each class comes in turn, in case time runs out."""
        counts, processes = np.bincount(self.windows.row), self.task.processes
        firsts, rows = np.cumsum(counts) - counts, np.random.default_rng(0).permutation(len(counts))
        turn = self.framed.dataset.table.iloc[rows].groupby("label").cumcount()
        rows = rows[np.argsort(turn.to_numpy(), kind="stable")]
        rows = rows[processes.rank :: processes.count]
        for group in np.split(rows, np.flatnonzero(np.diff((np.cumsum(counts[rows]) - 1) // GROUP_WINDOWS)) + 1):
            if len(group):
                yield np.concatenate([firsts[row] + np.arange(counts[row]) for row in group])
