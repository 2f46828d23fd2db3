"""One member of a model: trained without a fold's held-out rows, scored on them, and then trained on all."""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Single
from udoppler.data.splits import Fold
from udoppler.nn.classifier import Classifier
from udoppler.scoring.decision import WindowScores
from udoppler.training.budget import Budget
from udoppler.training.checkpoint import Checkpoint
from udoppler.training.loop import Course, Progress, train_network
from udoppler.training.predictor import TorchPredictor
from udoppler.training.task import Task
from udoppler.training.validation import HeldOut

BEFORE_REFIT_SHARE = 0.5


@dataclass(frozen=True)
class Member:
    """`validated` is the network as it was when it gave `scores`. `final` is the same one, unless it was refitted."""

    number: int
    fold: Fold
    validated: Classifier
    final: Classifier
    scores: WindowScores | None
    trainings: tuple[Progress, ...]

    @property
    def seconds(self) -> float:
        return sum(training.step_s for training in self.trainings)

    @property
    def steps(self) -> int:
        return sum(training.steps for training in self.trainings)


def refits(task: Task) -> bool:
    return task.recipe.refit and bool(task.split.folds)


def train_member(
    task: Task, single: Single, number: int, fold: Fold, budget: Budget, emphasis: Array | None = None
) -> Member:
    """`emphasis` has a value for each row."""
    if not refits(task):
        return validate(task, single, number, fold, budget, emphasis)
    first_part = budget.part(BEFORE_REFIT_SHARE, BEFORE_REFIT_SHARE * budget.steps)
    member = validate(task, single, number, fold, first_part, emphasis)
    steps_left = budget.steps if math.isinf(budget.steps) else budget.steps - member.steps
    return refit(task, member, budget.part(1, steps_left), emphasis) if steps_left > 0 else member


def validate(
    task: Task, single: Single, number: int, fold: Fold, budget: Budget, emphasis: Array | None = None
) -> Member:
    classifier, device = task.new_classifier(single, number), task.processes.device
    course, held_out = _course(task, single, fold.training, emphasis, (task.seed, number, 0)), None
    if fold.held_out.any():
        scored = held_out = HeldOut(task, np.flatnonzero(fold.held_out))
        course = replace(course, windows_to_score=len(held_out.windows))
        if number == 0:
            course = replace(course, peek=lambda: scored.log_loss(TorchPredictor(classifier, device)))
    if task.own is not None:  # it is code, which the recipe does not describe
        shapes = [value.shape for value in classifier.parameters()]
        task.checkpoints.identity.setdefault("network", repr([classifier.network, *shapes]))
    name = f"{number}" + (f"-image{single.image}" if single.image and not task.origin else "")
    is_last = not (refits(task) or task.recipe.members > 1 or task.recipe.cross_validate or task.origin)
    checkpoint = Checkpoint(task.checkpoints, name, is_last)
    training = train_network(classifier, course, budget, task.processes, checkpoint, f"Network {number + 1}")
    pulled = _pulled_back(task, classifier, number)
    scores = held_out.score(TorchPredictor(pulled, device), task.budget.deadline) if held_out else None
    return Member(number, fold, pulled, classifier if refits(task) else pulled, scores, (training,))


def refit(task: Task, member: Member, budget: Budget, emphasis: Array | None = None) -> Member:
    classifier, single, number = copy.deepcopy(member.final), member.final.single, member.number
    course = _course(task, single, np.ones(len(task.dataset), bool), emphasis, (task.seed, number, 1))
    checkpoint = Checkpoint(task.checkpoints, f"{number}-image{single.image}-refit")
    training = train_network(classifier, course, budget, task.processes, checkpoint, f"Network {number + 1}, all rows")
    return replace(member, final=_pulled_back(task, classifier, number), trainings=(*member.trainings, training))


def _course(task: Task, single: Single, rows: Array, emphasis: Array | None, seed: tuple[int, ...]) -> Course:
    row_emphasis = rows * (1.0 if emphasis is None else emphasis)
    keeps_statistics = task.origin is not None
    return Course(
        task.source(single), task.lesson_classes, row_emphasis[task.lessons.source_row], seed, keeps_statistics
    )


def _pulled_back(task: Task, classifier: Classifier, number: int) -> Classifier:
    if not task.origin:
        return classifier
    classifier = copy.deepcopy(classifier)
    task.origin.pull_back(classifier, number)
    return classifier
