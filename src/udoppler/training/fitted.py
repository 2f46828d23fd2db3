"""From finished runs to one calibrated module, with its held-out predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import nn

from udoppler.core.arrays import Array
from udoppler.core.card import Blend, Card, Single
from udoppler.core.console import log
from udoppler.data.groups import balanced_weights
from udoppler.nn.classifier import Committee
from udoppler.nn.layers import parameter_count
from udoppler.scoring.blending import combine
from udoppler.scoring.calibration import fit_temperature, row_means, tempered
from udoppler.training.loop import Run
from udoppler.training.validation import WindowScores


@dataclass(frozen=True)
class Fitted:
    """`scored` is the module as it was when the first fold's `held_out_rows` got their `probabilities`."""

    card: Card
    module: nn.Module
    scored: nn.Module
    trained_on: Array  # content hashes
    held_out_rows: Array
    probabilities: Array
    folds: int


def _calibrated(run: Run, folds: list[WindowScores], table: pd.DataFrame, labels: Array) -> dict[int, Array]:
    """Sets the run's temperature, and returns the probabilities of each row that was scored."""
    if not run.scores:
        return {}
    scores = WindowScores.joined([run.scores, *folds])
    rows = np.unique(scores.row)
    if run.job.recipe.calibrate:
        weights = balanced_weights(table.iloc[rows])
        run.classifier.temperature = fit_temperature(scores.probabilities, scores.row, labels[rows], weights)
    probabilities = row_means(tempered(scores.probabilities, run.classifier.temperature), scores.row)
    return dict(zip(rows, probabilities, strict=True))


def assemble(runs: list[Run], folds: list[WindowScores], table: pd.DataFrame, labels: Array, card: Card) -> Fitted:
    """`folds` are the further folds' scores. `table` and the class numbers `labels` have the rows that they go by."""
    job, scores = runs[0].job, [_calibrated(run, folds, table, labels) for run in runs]
    rows = np.array(sorted(set.intersection(*map(set, scores))), np.int64)
    if job.held_out and len(rows) < len(job.held_out.rows):
        log.warning("There was time to score only %d of %d held-out rows.", len(rows), len(job.held_out.rows))
    stacked = np.array([[own[row] for row in rows] for own in scores]).reshape(len(runs), -1, len(card.classes))
    singles = [Single(recipe=job.recipe, temperature=run.classifier.temperature) for run in runs]
    blend = Blend(method="mean", members=list(singles), weights=[1 / len(runs)] * len(runs))

    def joined(part: Callable[[Run], nn.Module]) -> nn.Module:
        return Committee(blend, [part(run) for run in runs]) if len(runs) > 1 else part(runs[0])

    module, steps, pool = joined(lambda run: run.classifier), sum(run.state.step for run in runs), job.source.framed
    facts = {
        "steps": steps,
        "windows_seen": steps * job.recipe.batch_size * job.accelerator.num_processes,
        "windows_in_a_pass": len(pool.covering()),
        "step_s": round(sum(run.state.step_s for run in runs), 2),
        "network_s": round(sum(run.state.network_s for run in runs), 2),
        "refitted": bool(runs[0].scored_weights),
        "curves": [run.state.curve for run in runs],
    }
    update = {"blueprint": blend if len(runs) > 1 else singles[0], "parameters": parameter_count(module)}
    return Fitted(
        card=card.model_copy(update=update | {"training": facts}),
        module=module,
        scored=joined(Run.scored_classifier),
        trained_on=pool.dataset.layout["content"].to_numpy(),
        held_out_rows=rows,
        probabilities=combine("mean", stacked, np.array(blend.weights), 0),
        folds=1 + len(folds),
    )
