"""The MAFAT organisers' baseline. On a scalogram, its kernels are three-dimensional."""

import math

import torch
from torch import Tensor, nn

from udoppler.core.errors import InputError
from udoppler.nn.networks.base import Network, Shape, channels_last

L2 = 0.01
SMALLEST_SIDE = 10


class BiasedReLU(nn.Module):
    """A convolution's bias and ReLU. After a max pool they give the same values, at a quarter of the cost."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, maps: Tensor) -> Tensor:
        return (maps + self.bias.view(-1, *[1] * (maps.ndim - 2))).relu_()


class BaseCnn(Network):
    def __init__(self, shape: Shape, outputs: int) -> None:
        super().__init__()
        if min(shape[-2:]) < SMALLEST_SIDE:
            raise InputError(f"base-cnn needs {SMALLEST_SIDE} bursts or more. Raise `--set window_bursts=N`.")
        layers: list[nn.Module] = []
        sides = list(shape[1:])
        for before, after in ((shape[0], 16), (16, 32)):
            if len(sides) == 2:
                layers += [nn.Conv2d(before, after, 3, bias=False), nn.MaxPool2d(2)]
            else:  # eight scales would not survive two unpadded stages, so that axis is padded
                convolution = nn.Conv3d(before, after, 3, padding=(1, 0, 0), bias=False)
                layers += [convolution, nn.MaxPool3d((min(sides[0], 2), 2, 2))]
            layers.append(BiasedReLU(after))
            sides = [max(side // 2, 1) for side in sides[:-2]] + [(side - 2) // 2 for side in sides[-2:]]
        self.convolutions = nn.Sequential(*layers)
        self.dense = nn.Sequential(
            nn.Linear(32 * math.prod(sides), 128), nn.ReLU(), nn.Linear(128, 32), nn.ReLU(), nn.Linear(32, outputs)
        )
        for parameter in self.parameters():
            nn.init.xavier_normal_(parameter) if parameter.ndim > 1 else nn.init.zeros_(parameter)

    def l2_penalties(self) -> dict[nn.Parameter, float]:
        names = ("convolutions.2.bias", "convolutions.5.bias", "dense.0.weight", "dense.2.weight")
        return {self.get_parameter(name): L2 for name in names}

    def forward(self, images: Tensor) -> Tensor:
        maps = self.convolutions(channels_last(images))
        logits: Tensor = self.dense(maps.permute(0, *range(2, maps.ndim), 1).flatten(1))
        return logits
