"""A running average of a network's weights, which generalises better than any one step's."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

RECENCY = 4  # step n of N weighs as n³, so the average leans on the last third of a run of any length


class WeightAverage:
    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.weights = {name: parameter.detach().clone() for name, parameter in network.named_parameters()}

    @torch.no_grad()
    def update(self, steps: int) -> None:
        for name, parameter in self.network.named_parameters():
            self.weights[name].lerp_(parameter, min(RECENCY / steps, 1.0))

    @torch.no_grad()
    def apply(self, batches: Iterable[Tensor]) -> None:
        """Put the average into the network, and let its batch statistics settle on `batches`."""
        for name, parameter in self.network.named_parameters():
            parameter.copy_(self.weights[name])
        norms = [module for module in batch_norms(self.network) if module.training]
        if not norms:
            return
        momenta = [norm.momentum for norm in norms]
        for count, images in enumerate(batches, 1):
            for norm in norms:
                norm.momentum = 1 / count
            self.network(images)
        for norm, momentum in zip(norms, momenta, strict=True):
            norm.momentum = momentum


def batch_norms(network: nn.Module) -> list[nn.modules.batchnorm._BatchNorm]:
    return [module for module in network.modules() if isinstance(module, nn.modules.batchnorm._BatchNorm)]
