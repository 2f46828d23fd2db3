"""One optimisation step, on any device and any number of processes."""

from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from udoppler.core.arrays import Array
from udoppler.nn.classifier import Classifier
from udoppler.nn.networks.base import Network
from udoppler.training.hardware import has_bf16
from udoppler.training.optimizer import Optimizer
from udoppler.training.processes import Processes

CLASS_WEIGHT = 2.0  # of the class under any flip: flips that look alike would otherwise hold up learning
PRESENCE_WEIGHT = 0.5
ABSENT_WEIGHT = 2.0  # windows with no target are few, and a false alarm is costly


class Stepper:
    """`is_taught` marks the classes that the data holds: the others are not trained away when a model is adapted."""

    def __init__(self, classifier: Classifier, processes: Processes, is_taught: Array | None = None) -> None:
        device, network, recipe = processes.device, classifier.network, classifier.single.recipe
        self.classifier, self.smoothing, self.outputs = (
            classifier.to(device),
            recipe.label_smoothing,
            classifier.outputs,
        )
        self.taught = None
        if is_taught is not None and not is_taught.all():
            answers = np.flatnonzero(np.tile(is_taught, len(self.outputs.labelled_flips)))
            self.taught = torch.tensor(answers, device=device)
        # A user's network may hold an operation that bfloat16 lacks, or that needs more than its three digits.
        allows_bf16 = recipe.precision == "bf16" or (recipe.precision == "auto" and isinstance(network, Network))
        self.use_bf16 = allows_bf16 and has_bf16(device)
        self.optimizer = Optimizer(network, recipe, torch.bfloat16 if self.use_bf16 else torch.float32)
        self.network = processes.sharing_gradients(network)
        self.micro_batch = network.cpu_micro_batch if isinstance(network, Network) and device.type == "cpu" else None

    def loss(self, outputs: Tensor, answers: Tensor) -> Tensor:
        """The sum over windows. One with no target teaches absence, and an even vote among the answers."""
        outputs = outputs.reshape(len(answers), -1).float()
        logits, is_target = self.outputs.answer_logits(outputs), answers >= 0
        targets = answers[:, None] == torch.arange(logits.shape[1], device=answers.device)
        if self.taught is not None:
            logits, targets = logits[:, self.taught], targets[:, self.taught]
        doubt = torch.where(is_target, self.smoothing, 1.0)[:, None]
        targets = targets * (1 - doubt) + doubt / logits.shape[1]
        loss = functional.cross_entropy(logits, targets, reduction="sum")
        if (flips := len(self.outputs.labelled_flips)) > 1:
            class_logits = logits.unflatten(1, (flips, -1)).logsumexp(1)
            class_targets = targets.unflatten(1, (flips, -1)).sum(1)
            loss = loss + CLASS_WEIGHT * functional.cross_entropy(class_logits, class_targets, reduction="sum")
        if not self.outputs.has_presence:
            return loss
        weight, presence = torch.where(is_target, 1.0, ABSENT_WEIGHT), self.outputs.presence_logit(outputs)
        missed = functional.binary_cross_entropy_with_logits(presence, is_target.float(), weight, reduction="sum")
        return loss + PRESENCE_WEIGHT * missed

    def backward(self, images: Tensor, answers: Tensor) -> Tensor:
        """Leaves the gradients of the mean loss, and returns it."""
        size, total, network = self.micro_batch or len(images), images.new_zeros(()), self.network
        for start in range(0, len(images), size):
            is_last = start + size >= len(images)
            waits = isinstance(network, nn.parallel.DistributedDataParallel) and not is_last
            with network.no_sync() if waits else nullcontext():  # type: ignore[operator]
                with torch.autocast(images.device.type, torch.bfloat16) if self.use_bf16 else nullcontext():
                    outputs = network(self.classifier.network_input(images[start : start + size]))
                loss = self.loss(outputs, answers[start : start + size]) / len(images)
                loss.backward()
            total += loss.detach()
        return total

    def __call__(self, images: Tensor, answers: Tensor, rate_factor: float = 1.0) -> Tensor:
        loss = self.backward(images, answers)
        self.optimizer.step(rate_factor)
        return loss
