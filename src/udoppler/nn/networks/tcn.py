"""The temporal convolutional network of the published system: causal and dilated along time only."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from udoppler.core.errors import InputError
from udoppler.nn.networks.base import Dropout, Network, Shape, channels_last, plane

DROPOUT = 0.2
WEIGHT_DEVIATION = 0.01

Width = Annotated[int, Field(ge=1, le=1024)]


class CausalConv2d(nn.Module):
    """A weight-normed convolution whose output at time t sees inputs up to t."""

    def __init__(self, before: int, after: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.kernel, self.dilation = kernel, dilation
        self.direction = nn.Parameter(WEIGHT_DEVIATION * torch.randn(after, before, kernel, kernel))
        self.gain = nn.Parameter(self._norm().detach())
        self.bias = nn.Parameter(torch.empty(after).uniform_(-1, 1) / (before * kernel**2) ** 0.5)

    def _norm(self) -> Tensor:
        return self.direction.square().sum((1, 2, 3), keepdim=True).sqrt()

    def _taps(self, bursts: int) -> int:
        """How many taps reach real input within that many bursts. The others see only padding."""
        return min(self.kernel, (bursts - 1) // self.dilation + 1)

    def _span(self, maps: Tensor, weight: Tensor, start: int, end: int) -> Tensor:
        taps = self._taps(end)
        first = start - (taps - 1) * self.dilation
        padded = functional.pad(maps[..., max(first, 0) : end], (max(-first, 0), 0))
        return functional.conv2d(padded, weight[..., -taps:], self.bias, 1, (self.kernel // 2, 0), (1, self.dilation))

    def forward(self, maps: Tensor) -> Tensor:
        weight, bursts = self.direction * (self.gain / self._norm()), int(maps.shape[-1])
        half = bursts // 2
        if self._taps(half) + 2 > self._taps(bursts):
            return self._span(maps, weight, 0, bursts)
        return torch.cat([self._span(maps, weight, 0, half), self._span(maps, weight, half, bursts)], -1)


class CausalBlock(nn.Module):
    def __init__(self, before: int, after: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            *(CausalConv2d(before, after, kernel, dilation), nn.ReLU(inplace=True), Dropout(DROPOUT)),
            *(CausalConv2d(after, after, kernel, dilation), nn.ReLU(inplace=True), Dropout(DROPOUT)),
        )
        self.skip = nn.Conv2d(before, after, 1) if before != after else nn.Identity()
        if isinstance(self.skip, nn.Conv2d):
            nn.init.normal_(self.skip.weight, std=WEIGHT_DEVIATION)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu_(self.main(maps) + self.skip(maps))


class Tcn(Network):
    cpu_micro_batch = 4

    def __init__(
        self,
        shape: Shape,
        outputs: int,
        *,
        widths: Annotated[tuple[Width, ...], Field(min_length=1, max_length=12)] = (16, 32, 32, 64),
        kernel: Annotated[int, Field(ge=3, le=15)] = 5,
    ) -> None:
        super().__init__()
        if kernel % 2 == 0:
            raise InputError("The TCN's kernel must be odd, so that Doppler stays centred. Try 3 or 5.")
        channels, height, bursts = plane(shape)
        pairs = zip((channels, *widths), widths, strict=False)
        self.blocks = nn.Sequential(*(CausalBlock(*pair, kernel, 2**depth) for depth, pair in enumerate(pairs)))
        self.head = nn.Sequential(
            nn.Conv2d(widths[-1], 1, 1), Dropout(DROPOUT), nn.Flatten(), nn.Linear(height * bursts, outputs)
        )
        self.receptive_field_bursts = 1 + 2 * (kernel - 1) * (2 ** len(widths) - 1)

    def extra_repr(self) -> str:
        return f"receptive field {self.receptive_field_bursts} bursts"

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.blocks(channels_last(images)))
        return logits
