"""Training one network on given rows within a budget."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import swa_utils

from udoppler.core.arrays import Array
from udoppler.core.console import progress
from udoppler.core.errors import InputError
from udoppler.data.sampling import Sampler, row_weights
from udoppler.data.windows import Catalogue
from udoppler.nn.classifier import Classifier
from udoppler.nn.outputs import NO_TARGET
from udoppler.training.budget import Budget, rate_factor
from udoppler.training.checkpoint import Checkpoint
from udoppler.training.images import ImageSource
from udoppler.training.processes import Processes
from udoppler.training.step import Stepper

MADE_UP_SHARE = 1 / 10
MOST_BATCH_VALUES, ALWAYS_ALLOWED_BATCH = 1 << 25, 64  # a network's activations are many times its images
RECENCY = 4  # step n of N weighs as n³ in the average, which so leans on the last third of a run of any length
SETTLING_BATCHES = 12  # for the averaged network's batch statistics
CURVE_POINTS = 10
MOST_PEEKING_SHARE = 0.04  # of the time, for the held-out learning curve
CHECK_LOSS_EVERY = 50  # steps: reading the loss makes a GPU wait
DIVERGED_LOSS = 1e6
INFERENCE_COST = 0.4  # of a training step, window for window


@dataclass(frozen=True)
class Course:
    """What a network is trained on. `classes` and `emphasis` have one value for each row of the source."""

    source: ImageSource
    classes: Array  # `NO_TARGET` for background
    emphasis: Array  # 0 for a row that is left out, and otherwise how often it counts
    seed: tuple[int, ...]
    keeps_statistics: bool = False  # a few recordings would give poor batch statistics
    peek: Callable[[], float] | None = None  # the loss on some held-out windows
    windows_to_score: int = 0  # afterwards: the time for that is kept back


@dataclass
class Progress:
    steps: int = 0
    done: float = 0.0  # from 0 to 1
    is_finished: bool = False
    step_s: float = 0.0  # spent in all steps so far,
    network_s: float = 0.0  # and of that, in the network and its optimizer
    peek_s: float = 0.0
    curve: list[dict[str, float | None]] = field(default_factory=list)


class Batches:
    """Each step's images and answers. They depend on the seed and the step alone, so no random state is stored."""

    def __init__(self, course: Course, classifier: Classifier, processes: Processes) -> None:
        single, recipe = classifier.single, classifier.single.recipe
        self.course, self.outputs, self.processes, self.size = course, classifier.outputs, processes, recipe.batch_size
        if self.size > (most := max(MOST_BATCH_VALUES // math.prod(classifier.image_shape), ALWAYS_ALLOWED_BATCH)):
            raise InputError(
                f"A batch_size of {self.size:,} is past the limit for these images. Set it to {most:,} or less."
            )
        self.rows = np.flatnonzero(course.emphasis)
        catalogue = Catalogue(course.source.framed.only(self.rows), recipe.shifts, single.flips + single.labelled_flips)
        weights = None
        if recipe.sampling == "balanced" or (course.emphasis[self.rows] != 1).any():
            weights = row_weights(catalogue, recipe.sampling == "balanced") * course.emphasis[self.rows]
        self.sampler = Sampler(catalogue, course.seed, weights)
        is_spectrum = classifier.feature.spectrum is not None
        self.made_up_windows = math.ceil(MADE_UP_SHARE * self.size) * (single.presence == "learnt" and is_spectrum)

    def draw(self, step: int, rank: int) -> tuple[Tensor, Tensor]:
        windows = self.sampler.batch(step, self.size * self.processes.count)[rank * self.size :][: self.size]
        windows.row[:] = self.rows[windows.row]
        answers = self.outputs.answers(self.course.classes[windows.row], windows.flips)
        answers[self.size - self.made_up_windows :] = NO_TARGET
        seed_generators(self.processes.device, *self.course.seed, step, rank)
        return self.course.source.augmented(windows, answers, None, self.made_up_windows)


def seed_generators(device: torch.device, *numbers: int) -> None:
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type in ("cuda", "mps"):
        getattr(torch, device.type).manual_seed(seed)


def train_network(
    classifier: Classifier, course: Course, budget: Budget, processes: Processes, checkpoint: Checkpoint, title: str
) -> Progress:
    """Trains `classifier` in place, from its checkpoint if there is one."""
    network, recipe = classifier.network, classifier.single.recipe
    is_taught = np.isin(np.arange(classifier.outputs.class_count), course.classes[course.emphasis > 0])
    stepper, batches = Stepper(classifier, processes, is_taught), Batches(course, classifier, processes)
    weights = [value.detach() for value in network.parameters()]
    average = [value.clone() for value in weights] if recipe.schedule == "average" else []
    tensors = {f"weights/{name}": value for name, value in classifier.state_dict().items()}
    tensors |= stepper.optimizer.state | {f"average/{number}": value for number, value in enumerate(average)}
    state = Progress(**checkpoint.restore(tensors))
    if processes.agree(state.steps) != state.steps:
        raise InputError("The processes see different checkpoints. Set UDOPPLER_CACHE to a folder that all share.")
    if state.is_finished:
        classifier.eval()
        return state

    def check(loss: Tensor) -> float:
        if not float(loss) < DIVERGED_LOSS:
            checkpoint.discard_all()
            raise InputError(
                f"Training diverged by step {state.steps}, so no model was saved. Lower the learning rate, "
                f"as in `--set learning_rate={min(recipe.learning_rate / 10, 1e-3):g}`."
            )
        return float(loss)

    _set_training(classifier, course.keeps_statistics)
    spare_windows = SETTLING_BATCHES * recipe.batch_size * bool(average)
    spare_windows += course.windows_to_score * len(classifier.shown_flips) // processes.count
    losses, usual_step_s, last = list[Tensor](), math.inf, time.monotonic()
    with progress(title, quiet=not processes.is_first) as report:
        while state.done < 1:
            images, answers = batches.draw(state.steps, processes.rank)
            drawn = time.monotonic()
            losses.append(stepper(images, answers, rate_factor(recipe.schedule, state.done)))
            state.steps += 1
            if average:
                swa_utils.get_ema_multi_avg_fn(max(1 - RECENCY / state.steps, 0.0))(average, weights, None)
            now, before = time.monotonic(), state.done
            usual_step_s = min(usual_step_s * 1.05, now - last)
            reserve_s = INFERENCE_COST * usual_step_s * spare_windows / recipe.batch_size
            state.done = processes.agree(budget.advance(before, state.steps, now, now - last, reserve_s))
            state.step_s, state.network_s, last = state.step_s + now - last, state.network_s + now - drawn, now
            if state.steps % CHECK_LOSS_EVERY == 0:
                check(losses[-1])
            if checkpoint.is_due:
                check(losses[-1])
                checkpoint.save(tensors, asdict(state))
            if int(state.done * CURVE_POINTS) > int(before * CURVE_POINTS):
                point = {"step": state.steps, "loss": check(torch.stack(losses).mean())}
                state.curve.append(point | {"held_out_loss": _peek(course, state)})
                losses = []
            report(state.done)
    if average:
        _adopt_average(network, average, _settling_images(classifier, batches, state.steps), course.keeps_statistics)
    check(torch.stack([value.sum() * 0 for value in weights]).sum())
    state.is_finished = True
    checkpoint.save_result(tensors, asdict(state))
    classifier.eval()
    return state


def _set_training(classifier: Classifier, keeps_statistics: bool) -> None:
    classifier.train()
    for module in classifier.modules():
        if keeps_statistics and isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.eval()


def _peek(course: Course, state: Progress) -> float | None:
    if not course.peek or state.peek_s > MOST_PEEKING_SHARE * state.step_s:
        return None
    started = time.monotonic()
    loss = course.peek()
    state.peek_s += time.monotonic() - started
    return loss


def _settling_images(classifier: Classifier, batches: Batches, steps: int) -> Iterator[Tensor]:
    """The same for every process, so that all of them hold the same network."""
    return (classifier.network_input(batches.draw(step, 0)[0]) for step in range(min(SETTLING_BATCHES, steps)))


@torch.no_grad()
def _adopt_average(network: nn.Module, average: list[Tensor], images: Iterator[Tensor], keeps_statistics: bool) -> None:
    for value, mean in zip(network.parameters(), average, strict=True):
        value.copy_(mean)
    if not keeps_statistics:
        swa_utils.update_bn(images, network)
