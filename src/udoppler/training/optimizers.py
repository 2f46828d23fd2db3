"""The optimizers that recipes can name."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from udoppler.core.recipe import Recipe
from udoppler.nn.networks.base import Network

MUON_RATE_FACTOR = 5.0  # an orthogonal update is far smaller, value for value, than Adam's
MUON_MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def orthogonalised(matrix: Tensor, iterations: int = 4) -> Tensor:
    """The matrix with its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T, iterations).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(iterations):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised. torch's own takes no convolution kernels, and works in bfloat16 on any CPU."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in (kernel for kernel in group["params"] if kernel.grad is not None):
                if not self.state[kernel]:
                    self.state[kernel]["momentum"] = torch.zeros_like(kernel)
                momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - MUON_MOMENTUM)
                ahead = kernel.grad.lerp(momentum, MUON_MOMENTUM).movedim(1, -1)
                update = orthogonalised(ahead.flatten(1)).reshape(ahead.shape).movedim(-1, 1)
                kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def build_optimizers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Each parameter group remembers its full rate as `peak_lr`."""
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    # The first layer reads raw values and the dense ones give logits; Muon is for the kernels between.
    kernels = [p for p in parameters[1:] if p.ndim > 2 and p[0].numel() > 1] if recipe.optimizer == "muon" else []
    penalties = network.l2_penalties() if isinstance(network, Network) else {}
    plain = [p for p in parameters if p not in penalties and p not in set(kernels)]
    # A penalty of c·w² in the loss is a coupled decay of 2c, which the fused step adds at no cost.
    groups: list[dict[str, Any]] = [
        {"params": plain, "weight_decay": recipe.weight_decay, "decoupled_weight_decay": True},
        *({"params": [p], "weight_decay": 2 * factor} for p, factor in penalties.items() if p not in set(kernels)),
    ]
    optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(groups, recipe.learning_rate, fused=True)]
    if kernels:
        optimizers.append(Muon(kernels, MUON_RATE_FACTOR * recipe.learning_rate, recipe.weight_decay))
    for group in (group for optimizer in optimizers for group in optimizer.param_groups):
        group["peak_lr"] = group["lr"]
    return optimizers
