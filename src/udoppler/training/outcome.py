"""From trained members to one calibrated module, its card, and its held-out predictions."""

import time
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from torch import nn

from udoppler.core.arrays import Array
from udoppler.core.card import Blend, Card, CurvePoint, DataFacts, Single, Training
from udoppler.core.console import log
from udoppler.core.front_end import FrontEnd
from udoppler.core.version import VERSION
from udoppler.data.groups import balanced_weights
from udoppler.frontend.survey import Survey
from udoppler.nn.classifier import Committee
from udoppler.nn.layers import parameter_count
from udoppler.scoring.calibration import fit_presence_threshold, fit_temperature, tempered
from udoppler.scoring.decision import Decision, WindowScores, pool, row_means
from udoppler.scoring.events import HeldOutEvents
from udoppler.scoring.summary import Predictions, scored_table
from udoppler.scoring.validation import validation_facts
from udoppler.training.events import first_rule, tuned_rule, watch_held_out
from udoppler.training.members import Member
from udoppler.training.predictor import TorchPredictor
from udoppler.training.task import Task
from udoppler.training.validation import HeldOut

CHECKED_ROWS = 256


@dataclass(frozen=True)
class Outcome:
    """`explainer` gave the predictions of the held-out rows that are `in_first_fold`."""

    card: Card
    module: nn.Module
    trained_on: Array  # content hashes
    held_out: Predictions | None
    held_out_events: HeldOutEvents | None
    held_out_rows: Array
    in_first_fold: Array
    explainer: nn.Module


def conclude(
    task: Task, members: list[Member], seen: Survey, risks: list[str], started: float, deadline: float
) -> Outcome:
    """`deadline` bounds the search of held-out recordings for events."""
    old = task.origin.card if task.origin else None
    pooling = old.row_pooling if old else "by presence"
    front_end = _front_end(task, members)
    temperature = _temperature(task, members)
    for member in members:
        for classifier in (member.validated, member.final):
            image = front_end.images.index(task.front_end.images[classifier.single.image])
            classifier.single = classifier.single.model_copy(update={"temperature": temperature, "image": image})
    singles: list[Single | Blend] = [member.final.single for member in members]
    blend = Blend(method="mean", members=singles, weights=[1 / len(members)] * len(members))
    module = Committee(blend, [member.final for member in members]) if len(members) > 1 else members[0].final

    rows, probabilities, presence = _pooled([m.scores for m in members if m.scores], temperature, pooling)
    threshold = old.presence_threshold if old else _presence_threshold(task, module, rows, presence)
    is_class = task.row_classes[rows] >= 0
    rows, held_out = rows[is_class], None
    if len(rows):
        decision = Decision(task.classes, 0 if pooling == "mean, never empty" else threshold)
        table = scored_table(task.dataset[rows]).assign(group=task.split.groups.to_numpy()[rows])
        held_out = Predictions(table, probabilities[is_class], task.classes, True, presence[is_class], decision)
        if (wanted := (task.split.first.held_out & (task.row_classes >= 0)).sum()) > len(rows):
            log.warning("There was time to score only %d of %d held-out rows.", len(rows), wanted)
    in_first_fold, known_sites = task.split.first.held_out[rows], old.training.data.sites if old else []
    folds = len({id(member.fold) for member in members})

    keeps_rule = old and task.origin and task.origin.keeps_classes
    card = Card(
        classes=task.classes,
        front_end=front_end,
        blueprint=blend if len(members) > 1 else singles[0],
        uses_tracker=task.dataset.store.body_bins is not None,
        background=task.dataset.background if task.dataset.is_background.any() else (old.background if old else None),
        presence_threshold=threshold,
        row_pooling=pooling,
        event_rule=old.event_rule if old and keeps_rule else first_rule(front_end, task.lessons.brief_classes, seen),
        parameters=parameter_count(module),
        validation=validation_facts(held_out, task.split, rows, folds, known_sites) if held_out else None,
        training=_training(task, members, known_sites, risks, started),
    )
    held_out_events = None
    if watched := watch_held_out(task, members, card, deadline):
        card = card.model_copy(update={"event_rule": tuned_rule(card, watched)})
        held_out_events = watched.kept(card)
    is_taught = task.lessons_of(task.split.first) | card.training.refitted
    for member in members:
        is_taught |= task.lessons_of(member.fold)
    trained_on = task.lessons.rows.layout["content"].to_numpy()[is_taught]
    return Outcome(card, module, trained_on, held_out, held_out_events, rows, in_first_fold, members[0].validated)


def _front_end(task: Task, members: list[Member]) -> FrontEnd:
    """With only the images that were kept."""
    front_end, kept = task.front_end, list(dict.fromkeys(member.final.single.image for member in members))
    reasons = front_end.reasons
    if kept[0] and not task.origin:
        reasons = reasons | {"image": "it scored clearly better on held-out rows"}
    return front_end.model_copy(update={"images": tuple(front_end.images[n] for n in kept), "reasons": reasons})


def _temperature(task: Task, members: list[Member]) -> float:
    """One for all members, since each has scored only a part of the rows."""
    parts = [member.scores.where(task.row_classes[member.scores.row] >= 0) for member in members if member.scores]
    if not (task.recipe.calibrate and parts and any(len(part.row) for part in parts)):
        return 1.0
    scores = WindowScores.joined(parts)
    rows = np.unique(scores.row)
    return fit_temperature(scores, task.row_classes[rows], balanced_weights(task.dataset.table.iloc[rows]))


def _pooled(parts: list[WindowScores], temperature: float, pooling: str) -> tuple[Array, Array, Array]:
    """The rows that were scored, with their probabilities and presence: the mean where several members held one out."""
    if not parts:
        return np.empty(0, int), np.empty((0, 0)), np.empty(0)
    tempered_parts = [replace(part, probabilities=tempered(part.probabilities, temperature)) for part in parts]
    row = np.concatenate([np.unique(part.row) for part in parts])
    values = np.concatenate([np.column_stack(pool(part, pooling)) for part in tempered_parts])
    order = np.argsort(row, kind="stable")
    means = row_means(values[order], row[order])
    return np.unique(row), means[:, :-1], means[:, -1]


def _presence_threshold(task: Task, module: nn.Module, rows: Array, presence: Array) -> float:
    if not len(rows):  # nothing was held out, so rows that it trained on must do
        rows = np.sort(np.random.default_rng(0).permutation(len(task.dataset))[:CHECKED_ROWS])
        scores = HeldOut(task, rows).score(TorchPredictor(module, task.processes.device), task.budget.deadline)
        rows, presence = np.unique(scores.row), pool(scores)[1]
    is_named_empty = task.dataset.table["label"].iloc[rows].str.casefold().to_numpy() == "empty"
    is_background = task.row_classes[rows] < 0
    return fit_presence_threshold(presence[~is_background & ~is_named_empty], presence[is_background])


def _training(task: Task, members: list[Member], known_sites: list[str], risks: list[str], started: float) -> Training:
    dataset, trainings = task.dataset, [training for member in members for training in member.trainings]
    steps = sum(training.steps for training in trainings)
    return Training(
        data=DataFacts(
            name=Path(dataset.source).name,
            rows=len(dataset),
            fingerprint=dataset.fingerprint,
            sites=sorted({*dataset.sites, *known_sites}),
        ),
        versions={"udoppler": VERSION} | {name: version(name) for name in ("torch", "numpy")},
        seed=task.seed,
        seconds=round(time.monotonic() - started, 1),
        steps=steps,
        windows_seen=steps * task.recipe.batch_size * task.processes.count,
        windows_in_a_pass=len(task.framed_lessons.covering()),
        step_s=round(sum(training.step_s for training in trainings), 2),
        network_s=round(sum(training.network_s for training in trainings), 2),
        refitted=len(members[0].trainings) > 1,
        first_learning_rate=task.origin.first_learning_rate if task.origin else task.recipe.learning_rate,
        curves=[[CurvePoint.model_validate(point) for point in training.curve] for training in trainings],
        risks=risks,
    )
