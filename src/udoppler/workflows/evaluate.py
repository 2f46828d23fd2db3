"""`evaluate`: scoring a model, or a user's own probabilities, on labelled data."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.console import log
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.files import PathLike, as_path, check_replaceable, replacing
from udoppler.core.text import class_numbers
from udoppler.formats.read import read
from udoppler.runtime.rows import decision_of
from udoppler.scoring.decision import row_means
from udoppler.scoring.summary import Predictions, scored_table
from udoppler.workflows.evaluate_events import score_events
from udoppler.workflows.findings import find_confounds
from udoppler.workflows.model import Data, Model, load

if TYPE_CHECKING:
    from udoppler.training.hardware import Device
    from udoppler.training.loaders import OrderedBatches

Scored = tuple[dict[str, Any], Callable[[], str]]  # the figures, and a way to draw their report


def evaluate(
    model: Model | PathLike | Any,
    data: Data | OrderedBatches,
    report: PathLike | None = None,
    *,
    events: bool = False,
    device: Device = None,
) -> dict[str, Any]:
    """Scores on the rows that the model has not seen. Those that it has are counted apart, under `trained_on`.

    With `events`, what `detect` finds is scored against the data's spans. In place of a model, give your own
    probabilities: one row of them for each row of `data`, or for each window where `data` is an `OrderedBatches`.
    A score that is not defined is None.
    """
    if not isinstance(model, Model | str | Path):
        if report is not None or events:
            raise InputError("That needs a model, not only its scores. Train yours with `train(network=...)`.")
        return _own_predictions(model, data).summary()
    if report is not None:
        check_replaceable(as_path(report))
    model = load(model, device=device)
    dataset, card = model.read(cast("Data", data), "required"), model.card
    labels = dataset.table["label"]
    is_class = class_numbers(labels, card.classes) >= 0
    is_background = ~is_class & (dataset.is_background | (class_numbers(labels, [card.empty_label]) == 0))
    strangers = labels[~is_class & ~is_background].value_counts().to_dict()
    if not (is_class | is_background).any():
        raise InputError(
            f"{dataset.source} holds only {listing(strangers)}, and the model knows {listing(card.classes)}. "
            "Check the labels, or teach it these classes with `train --from`."
        )
    if strangers:
        log.warning("The model never saw these classes, so their rows are not scored: %s.", listing(strangers))
    is_seen = dataset.is_among(model.trained_on)
    if is_seen.any():
        log.warning(
            "The model was trained on %d of these %d rows. They are counted apart.", is_seen.sum(), len(dataset)
        )
    summary, draw = (score_events if events else _score_rows)(model, dataset, is_class, is_background, is_seen)
    summary["unknown_classes"] = strangers
    if report is not None:
        page = draw()
        with replacing(as_path(report)) as draft:
            draft.write_text(page, encoding="utf-8")
    return summary


def _score_rows(model: Model, dataset: Dataset, is_class: Array, is_background: Array, is_seen: Array) -> Scored:
    card, framed = model.card, model.frame(dataset)
    answers, decision, is_scored = model.answer(framed), decision_of(card, for_rows=True), is_class & ~is_seen
    everything = Predictions(
        scored_table(dataset), answers.probabilities, card.classes, False, answers.presence, decision
    )
    unseen, is_present = everything.where(is_scored), answers.presence >= card.presence_threshold
    summary = unseen.summary() if is_scored.any() else {"rows": 0, "auc": None, "balanced_accuracy": None}
    summary |= {
        "trained_on": everything.where(is_class & is_seen).brief() if (is_class & is_seen).any() else {"rows": 0},
        "presence": {
            "targets_found": _share(is_present, is_scored),
            "backgrounds_rejected": _share(~is_present, is_background & ~is_seen),
        },
    }
    if point := card.operating_point:
        is_alarm = answers.numbers == card.classes.index(point.label)
        is_target = class_numbers(dataset.table["label"], [point.label]) == 0
        summary["operating_point"] = {
            "label": point.label,
            "threshold": point.threshold,
            "detection_rate": _share(is_alarm, is_scored & is_target),
            "false_alarm_rate": _share(is_alarm, is_scored & ~is_target),
        }

    def draw() -> str:
        from udoppler.report.page import Subject, render_page

        if not is_scored.any():
            return render_page(card, None)
        rows = framed.only(np.flatnonzero(is_scored))
        risks = [str(finding) for finding in find_confounds(rows.dataset) if finding.kind != "one_site"]
        return render_page(card, Subject(unseen, summary, rows, model.predictor, is_test=True, risks=risks))

    return summary, draw


def _share(hits: Array, among: Array) -> float | None:
    return float(hits[among].mean()) if among.any() else None


def _own_predictions(scores: Any, data: Data | OrderedBatches) -> Predictions:
    if isinstance(data, Dataset | str | Path):
        dataset = read(data, labels="required", one_set=True)
        classes, row = dataset.classes, np.arange(len(dataset))
    else:
        dataset, classes, row = data.dataset, data.classes, data.windows.row  # type: ignore[union-attr]
    values = np.asarray(scores.detach().cpu() if hasattr(scores, "detach") else scores, np.float64)
    if values.size == len(row) and len(classes) == 2:
        values = np.stack([1 - values.ravel(), values.ravel()], 1)
    if values.shape != (len(row), len(classes)):
        raise InputError(
            f"The scores have shape {values.shape}, not ({len(row)}, {len(classes)}) for {listing(classes)}."
        )
    if not ((values >= 0).all() and np.allclose(values.sum(1), 1, atol=0.01)):
        raise InputError("The scores are not probabilities. Apply a softmax, or for one logit a sigmoid.")
    predictions = Predictions(scored_table(dataset), row_means(values, row), classes)
    return predictions.where(predictions.scores.truth >= 0)
