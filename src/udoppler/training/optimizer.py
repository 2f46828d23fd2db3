"""Adam, and where the recipe asks for it Muon for the inner convolutions."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from udoppler.core.recipe import Recipe
from udoppler.nn.networks.base import Network

MUON_RATE_FACTOR = 5.0  # an orthogonal update is far smaller, value for value, than Adam's
MUON_MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def orthogonalised(matrix: Tensor, dtype: torch.dtype = torch.float32, iterations: int = 4) -> Tensor:
    """The matrix with its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T, dtype, iterations).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = (matrix / (matrix.norm() + 1e-7)).to(dtype)
    for _ in range(iterations):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Optimizer:
    """torch's Muon takes no convolution kernels, and its optimizer classes take a second to import their compiler.

    `state` is all that a checkpoint needs. Each tensor has its parameter's layout, as the fused step requires.
    """

    def __init__(self, network: nn.Module, recipe: Recipe, muon_dtype: torch.dtype = torch.float32) -> None:
        self.recipe, self.muon_dtype = recipe, muon_dtype
        self.parameters = {name: value for name, value in network.named_parameters() if value.requires_grad}
        penalties = network.l2_penalties() if isinstance(network, Network) else {}
        self.kernels: list[str] = []
        self.by_penalty: dict[float, list[str]] = {}
        self.state: dict[str, Tensor] = {}
        for number, (name, value) in enumerate(self.parameters.items()):
            self.state[f"mean/{name}"] = torch.zeros_like(value)
            # The first layer reads raw values and the dense ones give logits; Muon is for the kernels between.
            if recipe.optimizer == "muon" and number and value.ndim > 2 and value[0].numel() > 1:
                self.kernels.append(name)
            else:
                self.by_penalty.setdefault(penalties.get(value, 0.0), []).append(name)
                self.state[f"square/{name}"] = torch.zeros_like(value)
                self.state[f"steps/{name}"] = torch.zeros((), device=value.device)

    @torch.no_grad()
    def step(self, rate_factor: float) -> None:
        """Applies the gradients, and clears them."""
        rate = self.recipe.learning_rate * rate_factor
        gradients = {name: value.grad for name, value in self.parameters.items() if value.grad is not None}
        for penalty, names in self.by_penalty.items():
            self._adam({name: gradients[name] for name in names if name in gradients}, rate, penalty)
        for name in gradients.keys() & self.kernels:
            self._muon(name, gradients[name], MUON_RATE_FACTOR * rate)
        for value in self.parameters.values():
            value.grad = None

    def _adam(self, gradients: dict[str, Tensor], rate: float, penalty: float) -> None:
        means, squares, steps = ([self.state[f"{kind}/{n}"] for n in gradients] for kind in ("mean", "square", "steps"))
        values: list[Tensor] = [self.parameters[name] for name in gradients]
        # A penalty of c·w² in the loss is a coupled decay of 2c, which the fused step adds at no cost.
        adam(
            *(values, list(gradients.values()), means, squares, [], steps),
            fused=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.999, eps=1e-8,
            lr=rate, weight_decay=2 * penalty or self.recipe.weight_decay, decoupled_weight_decay=not penalty,
        )  # fmt: skip

    def _muon(self, name: str, gradient: Tensor, rate: float) -> None:
        momentum = self.state[f"mean/{name}"].lerp_(gradient, 1 - MUON_MOMENTUM)
        ahead = gradient.lerp(momentum, MUON_MOMENTUM).movedim(1, -1)
        update = orthogonalised(ahead.flatten(1), self.muon_dtype).reshape(ahead.shape).movedim(-1, 1)
        self.parameters[name].mul_(1 - rate * self.recipe.weight_decay).sub_(update, alpha=rate)
