"""`ensemble`: several models as one."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from udoppler.core.card import Blend, BlendMethod
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing, unknown
from udoppler.core.files import PathLike
from udoppler.core.text import class_numbers, plain_spelling
from udoppler.formats.read import read
from udoppler.runtime.batch import score_rows
from udoppler.scoring.blending import cross_fitted, fit_weights
from udoppler.scoring.summary import Predictions
from udoppler.workflows.evaluate import held_out_table
from udoppler.workflows.model import Data, Model, load

METHODS: tuple[BlendMethod, ...] = ("mean", "weighted", "logistic")
FEWEST_TRACKS_A_CLASS = 2


def shared_held_out(members: Sequence[Predictions | None]) -> list[Predictions] | None:
    """Each member's predictions for the rows that all of them held out, in one order."""
    present = [member for member in members if member is not None]
    if len(present) < len(members):
        return None
    keys = [pd.Index(member.table["key"]) for member in present]
    shared = reduce(pd.Index.intersection, keys)
    aligned = [member.where(own.get_indexer(shared)) for member, own in zip(present, keys, strict=True)]
    return aligned if _can_fit(aligned[0]) else None


def _can_fit(rows: Predictions) -> bool:
    return bool((rows.table.groupby("label")["track"].nunique() >= FEWEST_TRACKS_A_CLASS).sum() >= 2)


def _check_compatible(members: Sequence[Model], names: Sequence[str]) -> None:
    first = members[0].card
    for card, name in zip((member.card for member in members), names, strict=True):
        if list(map(plain_spelling, card.classes)) != list(map(plain_spelling, first.classes)):
            raise InputError(
                f"{names[0]} has the classes {listing(first.classes)}, and {name} has {listing(card.classes)}. "
                "Members must be trained on the same classes."
            )
        if (card.radar, card.framing) != (first.radar, first.framing):
            raise InputError(
                f"{names[0]} takes {first.framing.describe(first.radar)} of {first.radar}, and {name} takes "
                f"{card.framing.describe(card.radar)} of {card.radar}. Train the members with the same window."
            )


def _predictions_on(members: Sequence[Model], dataset: Dataset, trained_on: np.ndarray) -> list[Predictions]:
    classes = members[0].classes
    fresh = dataset[
        ~np.isin(dataset.layout["content"], trained_on) & (class_numbers(dataset.table["label"], classes) >= 0)
    ]
    rows = Predictions(held_out_table(fresh), np.empty((len(fresh), len(classes))), classes, balanced=True)
    if not _can_fit(rows):
        raise InputError(
            f"{dataset.source} holds too few recordings that no member was trained on. "
            f"Fitting takes {FEWEST_TRACKS_A_CLASS} or more of at least two of the classes {listing(classes)}."
        )
    framed = members[0].frame(fresh)
    return [replace(rows, probabilities=score_rows(member.predictor, framed)[0]) for member in members]


def ensemble(models: Sequence[Model | PathLike], method: str = "mean", fit_on: Data | None = None) -> Model:
    """Combine models. Weights are fitted on the rows that all of them held out, or on `fit_on`."""
    from udoppler.nn.classifier import Committee
    from udoppler.report.page import Subject, render_page
    from udoppler.training.predictor import TorchPredictor

    started = time.monotonic()
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if len(models) < 2:
        raise InputError("An ensemble takes two models or more.")
    members = [load(model) for model in models]
    _check_compatible(members, [f"model {n}" if isinstance(m, Model) else str(m) for n, m in enumerate(models, 1)])
    modules = [member.torch_predictor("a member of an ensemble").module for member in members]
    first, trained_on = members[0].card, reduce(np.union1d, (member.trained_on for member in members))
    sites = {site for member in members for site in member.card.known_sites}
    if fit_on is None:
        predictions = shared_held_out([member.held_out for member in members])
        units = {member.validation["held_out_by"] for member in members if member.validation}
        held_out_by = units.pop() if len(units) == 1 else "recording"
    else:
        dataset, held_out_by = read(fit_on, labels="required", one_set=True), "recording"
        predictions = _predictions_on(members, dataset, trained_on)
        trained_on, sites = np.union1d(trained_on, dataset.layout["content"]), sites | set(dataset.sites)
    if predictions is None and method != "mean":
        raise InputError(
            f"The members share too few held-out predictions to fit {method} weights on. Train them on the same data "
            "with the same `--split`, give labelled recordings that they have not seen with `--fit-on`, or use `mean`."
        )
    weights, bias = (
        fit_weights(method, predictions) if predictions else (np.full(len(members), 1 / len(members)), np.zeros(1))
    )
    blend = Blend(method=method, members=[m.card.blueprint for m in members], weights=list(weights), bias=list(bias))
    held_out = cross_fitted(method, predictions) if predictions else None
    how = {
        "held_out_by": held_out_by,
        "split": "Cross-fitted: each row is blended with weights fitted on other tracks.",
    }
    inherited = {key: first.training[key] for key in ("versions", "risks")}
    inherited["data"] = first.training["data"] | {"sites": sorted(sites)}
    card = first.model_copy(
        update={
            "blueprint": blend,
            "parameters": sum(member.card.parameters for member in members),
            "uses_tracker": any(member.card.uses_tracker for member in members),
            "absence_is_a_class": not blend.learns_presence and first.absence_is_a_class,
            "operating_point": None,
            "validation": held_out and held_out.summary() | how,
            "training": inherited | {"seconds": round(time.monotonic() - started, 1)},
        }
    )
    report = partial(render_page, subject=Subject(held_out, card.validation) if held_out and card.validation else None)
    return Model(card, TorchPredictor(Committee(blend, modules)), trained_on, held_out, report)
