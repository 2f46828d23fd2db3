"""A whole run: from tracks, a split and a recipe to a trained module and its held-out predictions."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np
import torch
from accelerate import Accelerator

from udoppler.core.arrays import Array
from udoppler.core.card import Card, Single
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.radar import Framing
from udoppler.core.recipe import Recipe
from udoppler.core.text import class_numbers
from udoppler.data.sampling import Sampler, row_weights
from udoppler.data.splits import Split, further_folds
from udoppler.data.windows import Catalogue, Framed
from udoppler.nn.classifier import Classifier, OwnNetwork, build_feature
from udoppler.training.adapt import Origin
from udoppler.training.budget import Budget, agree
from udoppler.training.checkpoint import Checkpoints
from udoppler.training.fitted import Fitted, assemble
from udoppler.training.images import ImageSource
from udoppler.training.job import Draws, Job
from udoppler.training.loop import Run
from udoppler.training.members import bagged, boosted
from udoppler.training.resolve import absence_is_a_class, resolve, usable_rows
from udoppler.training.validation import HeldOut, WindowScores

NOISE_WINDOW_SHARE = 1 / 32
FOLD_MARGIN = 1.15  # a fold is started only if this much more than its expected time is left
MOST_CACHING_SHARE = 0.2  # of the time: a shorter run would not use most of the columns
BOOSTING_SHARE = 0.2  # of a member's time, kept for finding its mistakes


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    split: Split
    recipe: Recipe
    framing: Framing
    budget: Budget
    seed: int
    own: OwnNetwork | None = None
    origin: Origin | None = None
    checkpoints: Checkpoints | None = None


def accelerator() -> Accelerator:
    return Accelerator(cpu=not torch.cuda.is_available())


def fit(plan: Plan, accelerator: Accelerator) -> Fitted:
    with torch.random.fork_rng([]):  # the caller's random numbers are not ours to change
        return _Fit(plan, accelerator).run()


class _Fit:
    def __init__(self, plan: Plan, accelerator: Accelerator) -> None:
        self.plan, dataset, split, framing = plan, plan.dataset, plan.split, plan.framing
        usable = usable_rows(dataset, plan.recipe)
        if missing := set(dataset.classes) - set(dataset.table["label"][usable & split.training].unique()):
            raise InputError(f"The rows that this recipe trains on hold no {listing(missing)}. Set auxiliary=true.")
        Framed(dataset[usable | split.validation], framing)  # refuses every short recording at once
        training = Framed(dataset[usable & split.training], framing)
        self.recipe = recipe = plan.recipe if plan.origin else resolve(plan.recipe, training)
        self.card = self._card(training)
        usable, self.flips = usable_rows(dataset, recipe), recipe.flips + recipe.labelled_flips
        held_out_rows = np.flatnonzero(split.validation & ~dataset.is_background)
        self.refits = recipe.refit and len(held_out_rows) > 0
        self.rows = np.flatnonzero(usable if self.refits else usable & split.training)
        self.pool = Framed(dataset[self.rows], framing)
        self.first_classifier = self._classifier(0)  # a network that does not fit is refused before any long work
        if plan.checkpoints:  # a user's network is code, which the recipe does not describe
            network = self.first_classifier.network
            plan.checkpoints.also_require("network", repr([network, *(p.shape for p in network.parameters())]))

        feature = build_feature(recipe, dataset.radar, framing)
        source = ImageSource(self.pool, feature, accelerator.device, recipe.augment)
        left_s = plan.budget.deadline - time.monotonic()
        source.cache_columns(bool(set(self.flips) - {"time"}), most_s=MOST_CACHING_SHARE * left_s)
        teaches_noise = plan.recipe.learn_presence and feature.spectrum and not self.card.absence_is_a_class
        self.labels = class_numbers(dataset.table["label"], self.card.classes)
        self.job = Job(
            recipe=recipe,
            source=source,
            labels=self.labels[self.rows],
            held_out=self._held_out(held_out_rows),
            noise_windows=round(NOISE_WINDOW_SHARE * recipe.batch_size) if teaches_noise else 0,
            pull_back=plan.origin.pull_back(dataset) if plan.origin else None,
            accelerator=accelerator,
            checkpoints=plan.checkpoints,
        )

    def _held_out(self, rows: Array) -> HeldOut | None:
        if not len(rows):
            return None
        return HeldOut(Framed(self.plan.dataset[rows], self.plan.framing), rows, self.labels[rows])

    def _card(self, training: Framed) -> Card:
        dataset, origin = self.plan.dataset, self.plan.origin
        inherited = origin.card.background if origin else None
        keeps_classes = origin and origin.keeps_classes(dataset.classes)
        return Card(
            classes=origin.card.classes if origin and keeps_classes else dataset.classes,
            radar=origin.card.radar if origin else dataset.radar,
            framing=self.plan.framing,
            uses_tracker=dataset.store.body_bins is not None,
            background=dataset.background if dataset.is_background.any() else inherited,
            absence_is_a_class=not self.recipe.learn_presence and absence_is_a_class(training),
            blueprint=Single(recipe=self.recipe),
        )

    def _classifier(self, member: int) -> Classifier:
        torch.default_generator.manual_seed(self.plan.seed * self.recipe.members + member)
        classifier = Classifier(Single(recipe=self.recipe), self.card, self.plan.own)
        if self.plan.origin:
            self.plan.origin.initialise(classifier, self.card.classes)
        if classifier.detector:
            classifier.detector.measure_noise()
        return classifier

    def _draws(self, in_stage: Array, emphasis: Array | None, member: int) -> Draws:
        rows, recipe = np.flatnonzero(in_stage), self.recipe
        catalogue = Catalogue(Framed(self.pool.dataset[rows], self.plan.framing), recipe.shifts, self.flips)
        weights = None
        if recipe.sampling == "balanced" or emphasis is not None:
            weights = row_weights(catalogue, recipe.sampling == "balanced")
            weights *= 1 if emphasis is None else emphasis[rows]
        return Draws(Sampler(catalogue, [self.plan.seed, member], weights), rows)

    def _budget(self, member: int, epoch_windows: int) -> Budget:
        recipe, budget = self.recipe, self.plan.budget
        share = budget.part(time.monotonic(), recipe.members - member, recipe.members)
        if recipe.ensemble == "boosting" and member + 1 < recipe.members:
            share = replace(share, deadline=share.started + (1 - BOOSTING_SHARE) * (share.deadline - share.started))
        if recipe.epochs and math.isinf(budget.steps):
            batch_windows = recipe.batch_size * self.job.accelerator.num_processes
            share = replace(
                share, steps=max(math.ceil(recipe.epochs * epoch_windows / batch_windows), recipe.fewest_steps)
            )
        return share

    def run(self) -> Fitted:
        recipe, runs, emphasis = self.recipe, list[Run](), None
        in_training = self.plan.split.training[self.rows]
        for member in range(recipe.members):
            if recipe.members > 1 and recipe.ensemble == "bagging":
                emphasis = bagged(self.pool.dataset, in_training, [self.plan.seed, member])
            training = self._draws(in_training, emphasis, member)
            everything = self._draws(np.ones_like(in_training), emphasis, member) if self.refits else None
            is_uniform = recipe.sampling == "uniform"
            epoch_windows = len((everything or training).sampler.catalogue if is_uniform else self.pool.covering())
            run = Run(self.job, self._classifier(member) if member else self.first_classifier, member, self.plan.seed)
            budget = self._budget(member, epoch_windows)
            run.train(budget, training, everything)
            runs.append(run)
            if recipe.ensemble == "boosting" and member + 1 < recipe.members:
                deadline = budget.started + (budget.deadline - budget.started) / (1 - BOOSTING_SHARE)
                emphasis = boosted(run, in_training, emphasis, deadline)
        # A starting model may have seen the rows of a further fold.
        cross_validates = recipe.cross_validate and self.refits and recipe.members == 1 and not self.plan.origin
        folds = self._cross_validate(runs[0]) if cross_validates else []
        return assemble(runs, folds, self.plan.dataset.table, self.labels, self.card)

    def _cross_validate(self, first: Run) -> list[WindowScores]:
        """While time lasts, train a fresh network for each further fold, as long as the first one was, and score it."""
        plan, parts = self.plan, list[WindowScores]()
        budget = replace(plan.budget, steps=first.state.scored_step)
        needed_s = FOLD_MARGIN * first.state.step_s * first.state.scored_step / first.state.step
        if not math.isinf(plan.budget.steps) or not self._has_time(needed_s):
            return []
        for number, fold in enumerate(further_folds(plan.dataset, plan.split), 1):
            rows = np.flatnonzero(fold.validation & ~plan.dataset.is_background)
            job = replace(self.job, held_out=self._held_out(rows))
            if not (job.held_out and self._has_time(needed_s + first.scoring_s(len(job.held_out.windows)))):
                break
            run = Run(job, self._classifier(number), number, plan.seed)
            run.train(budget, self._draws(fold.training[self.rows], None, number), None, f"Fold {number + 1}")
            parts += filter(None, [run.scores])
        return parts

    def _has_time(self, seconds: float) -> bool:
        return bool(agree(self.job.accelerator, time.monotonic() + seconds < self.plan.budget.deadline))
