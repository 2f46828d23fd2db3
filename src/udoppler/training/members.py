"""Bagging and boosting, each as an emphasis on the rows that the next member is drawn from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.data.windows import Framed
from udoppler.scoring.calibration import row_means
from udoppler.training.loop import Run
from udoppler.training.predictor import TorchPredictor
from udoppler.training.validation import HeldOut, score_held_out

MOST_EMPHASIS = 8.0  # AdaBoost's own factor is unbounded, and would chase a few wrong labels


def bagged(dataset: Dataset, in_training: Array, seed: Sequence[int]) -> Array:
    """How often each row's track comes up when each class's tracks are drawn again, with replacement."""
    rng, emphasis = np.random.default_rng(list(seed)), np.empty(len(dataset))
    for rows in dataset.table.groupby([dataset.table["label"], in_training]).indices.values():
        track = pd.factorize(dataset.table["track"].iloc[rows])[0]
        count = track.max() + 1
        emphasis[rows] = np.bincount(rng.integers(count, size=count), minlength=count)[track]
    return emphasis


def boosted(run: Run, in_training: Array, emphasis: Array | None, deadline: float) -> Array:
    """More weight on the training rows that a member got wrong, by the rule of multi-class AdaBoost."""
    job, rows = run.job, np.flatnonzero(in_training & (run.job.labels >= 0))
    framed = Framed(job.source.framed.dataset[rows], job.source.framed.framing)
    # The network from before any refit: a later one would carry held-out rows into the next member's weights.
    predictor = TorchPredictor(run.scored_classifier(), job.accelerator.device)
    scores = score_held_out(predictor, HeldOut(framed, rows, job.labels[rows]), job.accelerator, deadline)
    rows = np.unique(scores.row)
    is_wrong = row_means(scores.probabilities, scores.row).argmax(1) != job.labels[rows]
    emphasis = np.ones(len(in_training)) if emphasis is None else emphasis.copy()
    error = np.average(is_wrong, weights=emphasis[rows])
    factor = (1 - error) / max(error, 1e-9) * (run.classifier.class_count - 1)
    emphasis[rows[is_wrong]] *= np.clip(factor, 1, MOST_EMPHASIS)
    return emphasis
