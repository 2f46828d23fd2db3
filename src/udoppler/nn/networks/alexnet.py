"""The two AlexNets of the published system."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from udoppler.nn.networks.base import Dropout, Network, Shape, channels_last, output_shape, plane
from udoppler.nn.spectrum import can_branch

POOLED_SIDE, HIDDEN = 6, 4096


def _stage(convolution: nn.Conv2d, pool: bool = True) -> list[nn.Module]:
    # A ReLU after the pool gives the same values as one before it, at a quarter of the cost.
    return [convolution, *([nn.MaxPool2d(3, 2, 1)] if pool else []), nn.ReLU()]


class AdaptivePool(nn.Module):
    """Adaptive average pooling to 6 x 6, and flattening. As a matrix, it exports and folds."""

    matrix: Tensor

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        impulses = torch.eye(height * width).view(-1, height, width)
        pooled = functional.adaptive_avg_pool2d(impulses, POOLED_SIDE)
        self.register_buffer("matrix", pooled.flatten(1), persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        return (maps.flatten(2) @ self.matrix).flatten(1)


class GreyConv2d(nn.Conv2d):
    """A convolution of an image repeated to three channels, done once with the three kernels' sum."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.conv2d(input, self.weight.sum(1, keepdim=True), self.bias, self.stride, self.padding)


def wide_product(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A large layer for few rows. With the weights on the left, a CPU's matrix product streams them only once."""
    return torch.addmm(bias[:, None], weight, rows.T).T


class WideLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return wide_product(input, self.weight, self.bias)


class FrozenLinear(nn.Module):
    """A `WideLinear` that will not change. One row costs only memory traffic, and a ReLU has zeroed half of its
    inputs, so only the weights of the others are read.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight, requires_grad=False), nn.Parameter(bias, requires_grad=False)
        self.by_input: Tensor | None = None

    def forward(self, rows: Tensor) -> Tensor:
        if not can_branch(rows) or len(rows) > 1:
            return wide_product(rows, self.weight, self.bias)
        if self.by_input is None:
            self.by_input = self.weight.T.contiguous()
        active, threads = rows[0].nonzero()[:, 0], torch.get_num_threads()
        starts = torch.arange(threads) * len(active) // threads
        sums = functional.embedding_bag(active, self.by_input, starts, mode="sum", per_sample_weights=rows[0, active])
        return sums.sum(0, keepdim=True) + self.bias


class _AlexNet(Network):
    def __init__(self, shape: Shape, outputs: int, layers: list[nn.Module]) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(*layers)
        channels, height, width = output_shape(self.convolutions, shape)
        self.dense = nn.Sequential(
            AdaptivePool(height, width),
            *(Dropout(0.5), WideLinear(channels * POOLED_SIDE**2, HIDDEN), nn.ReLU()),
            *(Dropout(0.5), WideLinear(HIDDEN, HIDDEN), nn.ReLU()),
            nn.Linear(HIDDEN, outputs),
        )

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.dense(self.convolutions(channels_last(images)))
        return logits

    @torch.no_grad()
    def for_inference(self) -> nn.Module:
        """A map smaller than 6 x 6 is only spread out by the pool, so the pool folds into the layer after it."""
        spread, dense = self.dense.get_buffer("0.matrix"), self.dense.state_dict()
        pool, first = self.dense[0], dense["2.weight"]
        if len(spread) < POOLED_SIDE**2:
            pool, first = nn.Flatten(), (first.view(HIDDEN, -1, POOLED_SIDE**2) @ spread.T).flatten(1)
        hidden = FrozenLinear(first, dense["2.bias"]), FrozenLinear(dense["5.weight"], dense["5.bias"])
        twin = copy.copy(self)
        layers = nn.Sequential(pool, hidden[0], nn.ReLU(), hidden[1], nn.ReLU(), self.dense[-1])
        twin._modules = self._modules | {"dense": layers}
        return twin


class SmallAlexNet(_AlexNet):
    def __init__(self, shape: Shape, outputs: int) -> None:
        sizes = ((plane(shape)[0], 32, 7, 2), (32, 128, 5, 1), (128, 256, 3, 2), (256, 128, 3, 2), (128, 128, 3, 2))
        super().__init__(shape, outputs, [layer for size in sizes for layer in _stage(nn.Conv2d(*size, padding=2))])


class AlexNet(_AlexNet):
    def __init__(self, shape: Shape, outputs: int) -> None:
        channels = plane(shape)[0]
        layers = [
            *_stage(GreyConv2d(3, 64, 11, 4, 2) if channels == 1 else nn.Conv2d(channels, 64, 11, 4, 2)),
            *_stage(nn.Conv2d(64, 192, 5, padding=2)),
            *_stage(nn.Conv2d(192, 384, 3, padding=1), pool=False),
            *_stage(nn.Conv2d(384, 256, 3, padding=1), pool=False),
            *_stage(nn.Conv2d(256, 256, 3, padding=1)),
        ]
        super().__init__(shape, outputs, layers)
