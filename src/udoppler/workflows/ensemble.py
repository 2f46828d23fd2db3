"""`ensemble`: several models as one."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from udoppler.core.card import Blend, BlendMethod, Card, Single, Training, learns_presence
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing, unknown
from udoppler.core.files import PathLike
from udoppler.core.text import among, class_numbers, plain_spelling
from udoppler.runtime.rows import decision_of
from udoppler.scoring.blending import cross_fitted, fit_weights
from udoppler.scoring.summary import Predictions, scored_table
from udoppler.scoring.validation import validation_summary
from udoppler.workflows.model import Data, Model, load

if TYPE_CHECKING:
    from udoppler.training.hardware import Device

METHODS: tuple[BlendMethod, ...] = ("mean", "weighted", "logistic")
FEWEST_TRACKS_A_CLASS = 2
OF_OLDER_MODELS = ("centres_short_rows", "blanks_dropouts", "gates_add_up")  # a blend follows its first member in these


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
        ours, theirs = (
            own.radar.model_dump() | own.framing.model_dump() | {"swap_iq": bool(own.front_end.reading.swap_iq)}
            for own in (first, card)
        )
        if differing := [key for key in ours if ours[key] != theirs[key] and key not in OF_OLDER_MODELS]:
            key = differing[0]
            raise InputError(
                f"{names[0]} has {key} = {ours[key]}, and {name} has {theirs[key]}. Train the members on the same "
                "data, with the same window."
            )


def _predictions_on(members: Sequence[Model], dataset: Dataset, trained_on: np.ndarray) -> list[Predictions]:
    classes = members[0].classes
    fresh = dataset[~dataset.is_among(trained_on) & (class_numbers(dataset.table["label"], classes) >= 0)]
    rows = Predictions(scored_table(fresh), np.empty((len(fresh), len(classes))), classes, balanced=True)
    if not _can_fit(rows):
        raise InputError(
            f"{dataset.source} holds too few recordings that no member was trained on. "
            f"Fitting takes {FEWEST_TRACKS_A_CLASS} or more of at least two of the classes {listing(classes)}."
        )
    framed = members[0].frame(fresh)
    answers = [member.answer(framed) for member in members]
    return [replace(rows, probabilities=own.probabilities, presence=own.presence) for own in answers]


def _renumbered(part: Single | Blend, first_image: int) -> Single | Blend:
    if isinstance(part, Single):
        return part.model_copy(update={"image": first_image + part.image})
    return part.model_copy(update={"members": [_renumbered(member, first_image) for member in part.members]})


def _blended_card(cards: list[Card], blend: Blend, training: Training) -> Card:
    """Presence, and so the rule for rows and events, comes from the members that learnt it, or else the first."""
    leader = next((card for card in cards if learns_presence(card.blueprint)), cards[0])
    images = tuple(image for card in cards for image in card.front_end.images)
    return Card(
        classes=cards[0].classes,
        front_end=cards[0].front_end.model_copy(update={"images": images}),
        blueprint=blend,
        uses_tracker=any(card.uses_tracker for card in cards),
        background=leader.background,
        presence_threshold=leader.presence_threshold,
        row_pooling=leader.row_pooling,
        event_rule=leader.event_rule.model_copy(
            update={
                "least_confidence": {},
                "brief_classes": tuple(among(cards[0].classes, leader.event_rule.brief_classes)),
            }
        ),
        parameters=sum(card.parameters for card in cards),
        training=training,
    )


def ensemble(
    models: Sequence[Model | PathLike], method: str = "mean", fit_on: Data | None = None, device: Device = None
) -> Model:
    """Combine models. Weights are fitted on the rows that all of them held out, or on `fit_on`."""
    from udoppler.nn.classifier import Committee
    from udoppler.report.page import Subject, render_page
    from udoppler.training.predictor import TorchPredictor

    started = time.monotonic()
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if len(models) < 2:
        raise InputError("An ensemble takes two models or more.")
    members = [load(model, device=device) for model in models]
    _check_compatible(members, [f"model {n}" if isinstance(m, Model) else str(m) for n, m in enumerate(models, 1)])
    modules = [member.torch_predictor("a member of an ensemble").module for member in members]
    cards, trained_on = [member.card for member in members], reduce(np.union1d, (m.trained_on for m in members))
    sites = {site for card in cards for site in card.training.data.sites}
    if fit_on is None:
        predictions = shared_held_out([member.held_out for member in members])
        kinds = {member.validation["held_out_by"] for member in members if member.validation}
        held_out_by = kinds.pop() if len(kinds) == 1 else "recording"
    else:
        dataset, held_out_by = members[0].read(fit_on, "required"), "recording"
        predictions = _predictions_on(members, dataset, trained_on)
        trained_on, sites = np.union1d(trained_on, dataset.layout["content"]), sites | set(dataset.sites)
    if predictions is None and method != "mean":
        raise InputError(
            f"The members share too few held-out predictions to fit {method} weights on. Train them on the same data "
            "with the same split, give labelled recordings that they have not seen with `--fit-on`, or use `mean`."
        )
    even = np.full(len(members), 1 / len(members)), np.zeros(1)
    weights, bias = fit_weights(method, predictions) if predictions else even
    first_images = np.cumsum([0, *(len(card.front_end.images) for card in cards)]).tolist()
    parts = [_renumbered(card.blueprint, first) for card, first in zip(cards, first_images, strict=False)]
    blend, inherited = Blend(method=method, members=parts, weights=list(weights), bias=list(bias)), cards[0].training
    data = inherited.data.model_copy(update={"sites": sorted(sites)})
    seconds = round(time.monotonic() - started, 1)
    training = Training(data=data, versions=inherited.versions, risks=inherited.risks, seconds=seconds)
    card, committee, held_out, subject = _blended_card(cards, blend, training), Committee(blend, modules), None, None
    if predictions:
        presences = [own.presence for n in committee.presence_from if (own := predictions[n]).presence is not None]
        presence = np.mean(presences, 0) if presences else None
        held_out = replace(cross_fitted(method, predictions), presence=presence, decision=decision_of(card, True))
        how = "Cross-fitted: each row is blended with weights fitted on other tracks."
        subject = Subject(held_out, validation_summary(held_out, held_out_by, how))
        card = card.model_copy(update={"validation": subject.summary})
    predictor = TorchPredictor(committee, device)
    return Model(card, predictor, trained_on, held_out, render_report=partial(render_page, subject=subject))
