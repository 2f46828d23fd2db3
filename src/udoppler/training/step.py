"""One optimisation step, on any device and any number of processes."""

from contextlib import nullcontext

import torch
from accelerate import Accelerator
from torch import Tensor
from torch.nn import functional

from udoppler.core.recipe import Recipe
from udoppler.nn.classifier import Classifier
from udoppler.nn.networks.base import Network
from udoppler.training.hardware import has_bf16, reuse_freed_memory
from udoppler.training.optimizers import build_optimizers

PRESENCE_WEIGHT = 0.5
ABSENT_WEIGHT = 2.0  # windows with no target are few, and a false alarm is costly


class Stepper:
    """`known` marks the classes that the data holds: the others are not trained away when a model is adapted."""

    def __init__(
        self, classifier: Classifier, recipe: Recipe, accelerator: Accelerator, known: Tensor | None = None
    ) -> None:
        reuse_freed_memory()
        device, network = accelerator.device, classifier.network
        self.classifier, self.recipe, self.accelerator = classifier.to(device), recipe, accelerator
        self.known = None if known is None or known.all() else known.to(device)
        self.optimizers = build_optimizers(network, recipe)
        self.network = accelerator.prepare_model(network)
        self.forward = self.network
        # A user's network may hold an operation that bfloat16 lacks, or that needs more than its three digits.
        allows_bf16 = recipe.precision == "bf16" or (recipe.precision == "auto" and isinstance(network, Network))
        self.use_bf16 = allows_bf16 and has_bf16(device)
        self.micro_batch = network.cpu_micro_batch if isinstance(network, Network) and device.type == "cpu" else None
        if isinstance(network, Network) and network.is_launch_bound and recipe.capture_graph and device.type == "cuda":
            self.forward = torch.compile(self.network, backend="cudagraphs", dynamic=False)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The sum over windows. Label -1 is no target: it teaches absence, and an even vote among the classes."""
        logits, presence = self.classifier.split(outputs)
        is_target = labels >= 0
        targets = functional.one_hot(labels.clamp_min(0), logits.shape[1]) * is_target[:, None]
        if self.known is not None:
            logits, targets = logits[:, self.known], targets[:, self.known]
        doubt = torch.where(is_target, self.recipe.label_smoothing, 1.0)[:, None]
        loss = functional.cross_entropy(logits, targets * (1 - doubt) + doubt / logits.shape[1], reduction="sum")
        if self.recipe.learn_presence:
            weight = PRESENCE_WEIGHT * torch.where(is_target, 1.0, ABSENT_WEIGHT)
            loss = loss + functional.binary_cross_entropy_with_logits(
                presence, is_target.float(), weight, reduction="sum"
            )
        return loss

    def __call__(self, images: Tensor, labels: Tensor, rate_factor: float = 1.0) -> Tensor:
        """Returns the mean loss."""
        size, total = self.micro_batch or len(images), images.new_zeros(())
        for start in range(0, len(images), size):
            is_last = start + size >= len(images)
            with nullcontext() if is_last else self.accelerator.no_sync(self.network):
                with torch.autocast(images.device.type, torch.bfloat16) if self.use_bf16 else nullcontext():
                    outputs = self.forward(self.classifier.network_input(images[start : start + size]))
                loss = self.loss(outputs, labels[start : start + size]) / len(images)
                self.accelerator.backward(loss)
            total += loss.detach()
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * rate_factor
            optimizer.step()
            optimizer.zero_grad()
        return total
