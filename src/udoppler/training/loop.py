"""Training one network: on the training side of the split, then scored, then on all the data."""

import copy
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

import numpy as np
import torch
from torch import Tensor

from udoppler.core.console import progress
from udoppler.core.errors import InputError
from udoppler.nn.classifier import Classifier
from udoppler.training.adapt import Tether
from udoppler.training.averaging import WeightAverage
from udoppler.training.budget import Budget, agree, rate_factor
from udoppler.training.checkpoint import Checkpoints, flat_copies, optimizer_tensors, restore_optimizers, section
from udoppler.training.hardware import to_device
from udoppler.training.job import Draws, Job
from udoppler.training.predictor import TorchPredictor
from udoppler.training.step import Stepper
from udoppler.training.validation import WindowScores, score_held_out

BEFORE_REFIT_SHARE = 0.5
SETTLING_BATCHES = 12
CURVE_POINTS = 20
CURVE_WINDOWS = 128
MOST_CURVE_SHARE = 0.08  # of the time, for scoring the points of the held-out curve
CHECK_LOSS_EVERY = 10  # steps: reading the loss makes a GPU wait
DIVERGED_LOSS = 1e6
INFERENCE_COST = 0.5  # of a training step, window for window


@dataclass
class State:
    step: int = 0
    progress: float = 0.0
    stage: int = 0  # 0 on the training side of the split, 1 on all the data
    stage_steps: int = 0
    scored_step: int = 0
    step_s: float = 0.0  # spent in all steps so far,
    network_s: float = 0.0  # and of that, in the network and its optimizer
    curve: list[dict[str, float | None]] = field(default_factory=list)


class Run:
    def __init__(self, job: Job, classifier: Classifier, member: int, seed: int) -> None:
        self.job, self.classifier, self.member, self.seed = job, classifier, member, seed
        known = torch.from_numpy(np.isin(np.arange(classifier.class_count), job.labels)).repeat(classifier.blocks)
        self.stepper = Stepper(classifier, job.recipe, job.accelerator, known)
        self.state = State()
        self.tether = None if job.pull_back is None else Tether(classifier.network, job.pull_back)
        self.average = WeightAverage(classifier.network) if job.recipe.schedule == "average" else None
        self.scores: WindowScores | None = None
        self.scored_weights: dict[str, Tensor] = {}  # the network as it was scored, before any refit
        self.usual_step_s = math.inf

    def train(self, budget: Budget, training: Draws, everything: Draws | None, title: str = "Training") -> None:
        """With `everything`, the second part of the budget goes on with all the data."""
        job, checkpoints = self.job, self.job.checkpoints
        self._resume()
        boundary = BEFORE_REFIT_SHARE if everything else 1.0
        with progress(title, quiet=not job.accelerator.is_main_process) as self.report:
            if self.state.stage == 0:
                self._stage(budget, training, 0.0, boundary)
            if job.held_out and not self.scores:
                self.scores = score_held_out(self._predictor(), job.held_out, job.accelerator, budget.deadline)
                self.scored_weights = flat_copies(self.classifier.state_dict()) if everything else {}
                self.state.scored_step = self.state.step
            if everything and self.state.stage == 1:
                self._stage(budget, everything, boundary, 1.0)
        self._check(sum(parameter.detach().sum() * 0 for parameter in self.classifier.parameters()))
        if checkpoints and checkpoints.writes and (job.recipe.members > 1 or job.recipe.cross_validate):
            self._save(checkpoints)
        self.classifier.eval()

    def scored_classifier(self) -> Classifier:
        if not self.scored_weights:
            return self.classifier
        twin = copy.deepcopy(self.classifier)
        twin.load_state_dict(self.scored_weights)
        return twin

    def _predictor(self) -> TorchPredictor:
        return TorchPredictor(self.classifier, self.job.accelerator.device)

    def _stage(self, budget: Budget, draws: Draws, start: float, end: float) -> None:
        job, state, losses = self.job, self.state, []
        self.classifier.train()
        if self.tether:
            self.tether.fix_statistics()
        last = time.monotonic()
        while state.progress < end:
            within = (state.progress - start) / (end - start)
            losses.append(self._step(draws, rate_factor(job.recipe.schedule, within)))
            state.step, state.stage_steps = state.step + 1, state.stage_steps + 1
            if self.average:
                self.average.update(state.stage_steps)
            now, before = time.monotonic(), state.progress
            self.usual_step_s = min(self.usual_step_s * 1.05, now - last)
            advanced = budget.advance(before, state.step, now, now - last, self._reserve_s())
            state.progress = agree(job.accelerator, advanced)
            state.step_s, last = state.step_s + now - last, now
            if state.step % CHECK_LOSS_EVERY == 0:
                self._check(losses[-1])
            if int(state.progress * CURVE_POINTS) > int(before * CURVE_POINTS):
                self._note_curve(torch.stack(losses).mean())
                losses = []
            if job.checkpoints and job.checkpoints.is_due:
                self._check(torch.stack(losses).mean() if losses else 0.0)
                self._save(job.checkpoints)
            self.report(state.progress)
        if self.average and state.stage_steps:
            self.average.apply(self._settling_batches(draws))
        if self.tether:
            self.tether.pull()
        state.stage, state.stage_steps = state.stage + 1, 0

    def _settling_batches(self, draws: Draws) -> Iterator[Tensor]:
        """The same for every process, so that all of them hold the same network."""
        generator = torch.Generator().manual_seed(self.seed)
        for step in range(min(SETTLING_BATCHES, self.state.stage_steps)):
            images = self.job.source.images(draws.batch(step, self.job.recipe.batch_size), generator)
            yield self.classifier.network_input(images)

    def _step(self, draws: Draws, rate: float) -> Tensor:
        job, accelerator = self.job, self.job.accelerator
        rank, size = accelerator.process_index, job.recipe.batch_size
        windows = draws.batch(self.state.step, size * accelerator.num_processes)[rank * size : (rank + 1) * size]
        # Seeding each step leaves no random state for a checkpoint to keep.
        seed = int(np.random.SeedSequence([self.seed, self.member, self.state.step, rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if accelerator.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        labels = self.classifier.answers(job.labels[windows.row], windows.flips)
        labels[size - job.noise_windows :] = -1
        images = job.source.images(windows, torch.default_generator, job.noise_windows)
        started = time.monotonic()
        loss = self.stepper(images, to_device(labels, accelerator.device), rate)
        self.state.network_s += time.monotonic() - started
        return loss

    def scoring_s(self, windows: int) -> float:
        return INFERENCE_COST * len(self.classifier.views) * windows * self.usual_step_s / self.job.recipe.batch_size

    def _reserve_s(self) -> float:
        """The time still needed for what is not training."""
        windows = SETTLING_BATCHES * self.job.recipe.batch_size if self.average else 0
        if self.job.held_out and not self.scores:
            windows += len(self.job.held_out.windows) // self.job.accelerator.num_processes
        return self.scoring_s(windows)

    def _check(self, loss: Tensor | float) -> None:
        if not float(loss) < DIVERGED_LOSS:
            if self.job.checkpoints:
                self.job.checkpoints.discard()
            raise InputError(
                f"Training diverged by step {self.state.step}, so no model was saved. Lower the learning rate, "
                f"as in `--set learning_rate={min(self.job.recipe.learning_rate / 10, 1e-3):g}`."
            )

    def _note_curve(self, loss: Tensor) -> None:
        """A point of the learning curves. A sample of held-out windows is scored only where that is cheap."""
        self._check(loss)
        state, held_out, held_out_loss = self.state, self.job.held_out, None
        whole_run_s = self.usual_step_s * state.step / state.progress
        is_cheap = self.scoring_s(CURVE_WINDOWS) * CURVE_POINTS < MOST_CURVE_SHARE * whole_run_s
        if held_out and not self.scores and is_cheap:
            held_out_loss = held_out.log_loss(self._predictor(), CURVE_WINDOWS)
        state.curve.append({"step": state.step, "loss": float(loss), "held_out_loss": held_out_loss})

    def _save(self, checkpoints: Checkpoints) -> None:
        sections = {
            "weights/": self.classifier.state_dict(),
            "optimizers/": optimizer_tensors(self.stepper.optimizers),
            "average/": self.average.weights if self.average else {},
            "scored/": self.scored_weights,
            "scores/": {k: torch.from_numpy(v) for k, v in asdict(self.scores).items()} if self.scores else {},
        }
        tensors = {prefix + key: value for prefix, part in sections.items() for key, value in part.items()}
        checkpoints.save(self.member, tensors, asdict(self.state))

    def _resume(self) -> None:
        found = self.job.checkpoints.load(self.member) if self.job.checkpoints else None
        if found:
            tensors, self.state = found[0], State(**found[1])
            self.classifier.load_state_dict(section(tensors, "weights/"))
            restore_optimizers(self.stepper.optimizers, section(tensors, "optimizers/"))
            for name, value in (self.average.weights if self.average else {}).items():
                value.copy_(tensors[f"average/{name}"])
            self.scored_weights, scores = section(tensors, "scored/"), section(tensors, "scores/")
            self.scores = WindowScores(**{key: value.numpy() for key, value in scores.items()}) if scores else None
        if agree(self.job.accelerator, self.state.step) != self.state.step:
            raise InputError("The processes see different checkpoints. Set UDOPPLER_CACHE to a folder that all share.")
