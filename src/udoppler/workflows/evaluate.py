"""`evaluate`: scoring a model, or a user's own probabilities, on labelled data."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.card import Card, Predictor
from udoppler.core.console import log
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.files import PathLike, as_path, check_file_is_ours, replacing
from udoppler.core.text import class_numbers
from udoppler.data.windows import Framed
from udoppler.formats.read import read
from udoppler.runtime.batch import decide_rows, score_rows
from udoppler.scoring.calibration import row_means
from udoppler.scoring.summary import Predictions
from udoppler.workflows.findings import find_confounds
from udoppler.workflows.model import Data, Model, load

if TYPE_CHECKING:
    from udoppler.training.loaders import OrderedBatches

KEPT_COLUMNS = ("label", "track", "site", "subject", "sensor", "day", "snr")
REPORT_MARK = b'name="generator" content="udoppler'


def held_out_table(dataset: Dataset) -> pd.DataFrame:
    """What scoring needs of each row, with a `key` by which two models can tell that they scored the same one."""
    table = dataset.table[dataset.table.columns.intersection(KEPT_COLUMNS)]
    key = dataset.layout["content"].astype("str") + "@" + dataset.table.get("start", "") + "/" + table["label"]
    return table.assign(key=key + "#" + key.groupby(key).cumcount().astype("str"))


def report_on_held_out(
    held_out: Predictions | None, rows: Dataset, scored: Predictor, in_first_fold: Array, card: Card
) -> str:
    from udoppler.report.page import Subject, render_page

    if held_out is None or card.validation is None:
        return render_page(card, None)
    return render_page(card, Subject(held_out, card.validation, Framed(rows, card.framing), scored, in_first_fold))


def evaluate(
    model: Model | PathLike | Any, data: Data | OrderedBatches, report: PathLike | None = None
) -> dict[str, Any]:
    """Scores on the rows that the model has not seen. Those that it has are counted apart, under `trained_on`.

    In place of a model, give your own probabilities: one row of them for each row of `data`, or for each
    window where `data` is an `OrderedBatches`. A score that is not defined is None.
    """
    if not isinstance(model, Model | str | Path):
        if report is not None:
            raise InputError("A report needs a model, not only its scores. Train yours with `train(network=...)`.")
        return _own_predictions(model, data).summary()
    if report is not None:
        check_file_is_ours(as_path(report), REPORT_MARK)
    model = load(model)
    dataset, card = read(cast("Data", data), labels="required", one_set=True), model.card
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
    framed = model.frame(dataset)
    probabilities, presence = score_rows(model.predictor, framed)
    is_seen = np.isin(dataset.layout["content"], model.trained_on)
    if is_seen.any():
        log.warning(
            "The model was trained on %d of these %d rows. They are counted apart.", is_seen.sum(), len(dataset)
        )
    everything, is_scored = Predictions(held_out_table(dataset), probabilities, card.classes), is_class & ~is_seen
    unseen, is_present = everything.where(is_scored), presence >= card.presence_threshold
    summary = unseen.summary() if is_scored.any() else {"rows": 0, "auc": None, "balanced_accuracy": None}
    summary |= {
        "trained_on": everything.where(is_class & is_seen).brief() if (is_class & is_seen).any() else {"rows": 0},
        "unknown_classes": strangers,
        "presence": {
            "targets_found": _share(is_present, is_scored),
            "backgrounds_rejected": _share(~is_present, is_background & ~is_seen),
        },
    }
    if point := card.operating_point:
        alarm = decide_rows(card, probabilities, presence) == point.label
        is_target = class_numbers(labels, [point.label]) == 0
        summary["operating_point"] = {
            "label": point.label,
            "threshold": point.threshold,
            "detection_rate": _share(alarm, is_scored & is_target),
            "false_alarm_rate": _share(alarm, is_scored & ~is_target),
        }
    if report is not None:
        from udoppler.report.page import Subject, render_page

        subject = None
        if is_scored.any():
            rows = Framed(framed.dataset[is_scored], card.framing)
            risks = [str(finding) for finding in find_confounds(rows.dataset) if finding.kind != "one_site"]
            subject = Subject(unseen, summary, rows, model.predictor, is_test=True, risks=risks)
        with replacing(as_path(report)) as draft:
            draft.write_text(render_page(card, subject), encoding="utf-8")
    return summary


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
    predictions = Predictions(held_out_table(dataset), row_means(values, row), classes)
    return predictions.where(predictions.scores.truth >= 0)
