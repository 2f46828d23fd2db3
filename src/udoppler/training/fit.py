"""Which networks a training makes, and how it shares its budget among them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from udoppler.core.card import Single
from udoppler.data.windows import Catalogue
from udoppler.nn.layers import parameter_count
from udoppler.scoring.decision import pool
from udoppler.training.budget import Budget
from udoppler.training.choice import choose
from udoppler.training.design import design
from udoppler.training.emphasis import bagged, boosted
from udoppler.training.members import Member, refit, refits, train_member, validate
from udoppler.training.predictor import TorchPredictor
from udoppler.training.task import Task
from udoppler.training.validation import HeldOut

MOST_MEMBERS, MOST_PARAMETERS = 6, 1_100_000  # so that an export stays under 5 MB
LONGEST_MEMBER = 3  # times the recipe's passes: more gains nothing
SHORTEST_MEMBER = 0.4  # of the first one's time: a shorter one would only dilute the others
BOOSTING_SHARE = 0.2  # of a member's time, kept for finding its mistakes


@contextmanager
def repeatable(device: torch.device, exactly: bool) -> Iterator[None]:
    """The caller's random numbers are not ours to change. A number of steps must give the same weights again."""
    flags = torch.backends.cudnn
    before = flags.deterministic, flags.benchmark
    flags.deterministic, flags.benchmark = exactly, not exactly
    try:
        with torch.random.fork_rng([] if device.type == "cpu" else [device.index or 0], device_type=device.type):
            yield
    finally:
        flags.deterministic, flags.benchmark = before


def train_members(task: Task) -> list[Member]:
    with repeatable(task.processes.device, exactly=not math.isinf(task.budget.steps)):
        if task.origin:
            singles = [task.origin.design(number, task.recipe) for number in range(len(task.origin.singles))]
            return [
                train_member(task, single, number, task.split.first, _share(task, single, number, len(singles)))
                for number, single in enumerate(singles)
            ]
        return _bagged_or_boosted(task) if task.recipe.members > 1 else _as_many_as_time_allows(task)


def _design(task: Task, image: int = 0) -> Single:
    return design(task.recipe, task.front_end, image, task.dataset.symmetric)


def _full_steps(task: Task, single: Single) -> float:
    """The steps that the recipe's passes take."""
    recipe, framed = task.recipe, task.framed_lessons
    if not recipe.epochs:
        return math.inf
    if not refits(task):
        framed = framed.only(np.flatnonzero(task.lessons_of(task.split.first)))
    windows = len(framed.covering())
    if recipe.sampling == "uniform":
        windows = len(Catalogue(framed, recipe.shifts, single.flips + single.labelled_flips))
    return max(math.ceil(recipe.epochs * windows / (recipe.batch_size * task.processes.count)), recipe.fewest_steps)


def _share(task: Task, single: Single, number: int, members: int) -> Budget:
    steps = _full_steps(task, single) if math.isinf(task.budget.steps) else task.budget.steps / members
    return task.budget.part(1 / (members - number), steps)


def _bagged_or_boosted(task: Task) -> list[Member]:
    recipe, fold, single = task.recipe, task.split.first, _design(task)
    members, emphasis = list[Member](), np.ones(len(task.dataset))
    for number in range(recipe.members):
        budget = _share(task, single, number, recipe.members)
        boosts = recipe.ensemble == "boosting" and number + 1 < recipe.members
        if recipe.ensemble == "bagging":
            emphasis = bagged(task.dataset.table, fold.training, [task.seed, number])
        training_budget = budget.part(1 - BOOSTING_SHARE * boosts, budget.steps)
        members.append(train_member(task, single, number, fold, training_budget, emphasis))
        if boosts:
            # The network from before any refit: a later one would carry held-out rows into the next one's weights.
            predictor = TorchPredictor(members[-1].validated, task.processes.device)
            taught = np.unique(task.lessons.source_row[task.lessons_of(fold) & (task.lesson_classes >= 0)])
            scores = HeldOut(task, taught).score(predictor, budget.deadline)
            rows = np.unique(scores.row)
            emphasis = boosted(emphasis, rows, pool(scores)[0].argmax(1) != task.row_classes[rows], len(task.classes))
    return members


def _as_many_as_time_allows(task: Task) -> list[Member]:
    """Large data gets one network. On small data, spare time tries other images, and then each fold in turn."""
    single, folds = _design(task), task.split.folds or [task.split.first]
    first = train_member(task, single, 0, folds[0], _share(task, single, 0, 1))
    if not (task.recipe.cross_validate and math.isinf(task.budget.steps) and math.isfinite(task.budget.deadline)):
        return [first]
    members = [_best_image(task, first)]
    most = min(MOST_MEMBERS, MOST_PARAMETERS // parameter_count(first.final))
    while (room := _room(task, first)) >= SHORTEST_MEMBER and len(members) < most:
        to_come = int(np.clip(round(room), 1, most - len(members)))
        budget = task.budget.part(1 / to_come, LONGEST_MEMBER * _full_steps(task, single))
        fold = folds[len(members) % len(folds)]
        members.append(train_member(task, members[0].final.single, len(members), fold, budget))
    return members


def _room(task: Task, first: Member) -> float:
    """How many more networks like the first there is time for."""
    return task.processes.agree(task.budget.left_s / first.seconds)


def _best_image(task: Task, first: Member) -> Member:
    """Each other image gets the same steps on the same fold, and must be clearly better to win."""
    trials = [first]
    for image in range(1, len(task.front_end.images)):
        if first.scores and _room(task, first) >= 2:
            budget = task.budget.part(1 / 2, first.trainings[0].steps)
            trials.append(validate(task, _design(task, image), 0, first.fold, budget))
    if len(trials) == 1:
        return first
    place, scores = choose([trial.scores for trial in trials if trial.scores], task.dataset.table, task.row_classes)
    winner = trials[place]
    if place and refits(task):
        winner = refit(task, winner, task.budget.part(1 / 2, first.trainings[-1].steps))
    return replace(winner, scores=scores)
