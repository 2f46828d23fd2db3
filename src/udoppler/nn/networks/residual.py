"""The default network: a few 2-D residual stages, then dilated convolutions along time."""

import copy
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from udoppler.nn.networks.base import Network, Shape, channels_last, output_shape, plane

STEM_BURSTS, STEM_BINS = 32, 16  # the stem strides any image down to about this, so the cost barely depends on it


class Unit(nn.Sequential):
    """Convolution, batch norm and ReLU, with a skip connection wherever the shape allows one."""

    def __init__(
        self, before: int, after: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1), dilation: int = 1
    ) -> None:
        padding = (kernel[0] // 2 * dilation, kernel[1] // 2)
        convolution = nn.Conv2d(before, after, kernel, stride, padding, (dilation, 1), bias=False)
        super().__init__(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))
        self.skips = before == after and stride == (1, 1)

    def forward(self, input: Tensor) -> Tensor:
        convolution, norm, activation = self
        output: Tensor = activation(norm(convolution(input)))
        return output + input if self.skips else output


class Residual(Network):
    def __init__(
        self,
        shape: Shape,
        outputs: int,
        *,
        width: Annotated[int, Field(ge=4, le=256)] = 16,
        middle_units: Annotated[int, Field(ge=0, le=8)] = 0,
    ) -> None:
        super().__init__()
        channels, bins, bursts = plane(shape)
        shrink = max(round(bursts / STEM_BURSTS), 1)
        stride = shrink if shrink <= 2 else round(shrink / 2), max(round(bins / STEM_BINS), 1)
        self.image = nn.Sequential(
            Unit(channels, width, (2 * stride[0] + 1, max(2 * stride[1] - 1, 5)), stride),
            Unit(width, 2 * width, (3, 3), (1 if shrink <= 2 else 2, 2)),
            *(Unit(2 * width, 2 * width, (3, 3)) for _ in range(middle_units)),
            Unit(2 * width, 3 * width, (3, 3), (2, 2)),
            Unit(3 * width, 3 * width, (3, 3)),
        )
        rows = output_shape(self.image.eval(), (channels, bursts, bins))[2]
        self.image.train()
        self.time = nn.Sequential(
            Unit(3 * width * rows, 6 * width, (1, 1)),
            *(Unit(6 * width, 6 * width, (3, 1), dilation=step) for step in (1, 2)),
        )
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(6 * width, outputs))

    def forward(self, images: Tensor) -> Tensor:
        maps = self.image(channels_last(images.transpose(2, 3)))
        # Doppler rows become channels, so that the rest knows at which speed each thing happened.
        moments = self.time(maps.permute(0, 2, 3, 1).flatten(2)[:, :, None].permute(0, 3, 1, 2))
        logits: Tensor = self.head((moments.mean((2, 3)) + moments.amax((2, 3))) / 2)
        return logits

    @torch.no_grad()
    def for_inference(self) -> nn.Module:
        fused = copy.deepcopy(self).eval()
        for unit in [module for module in fused.modules() if isinstance(module, Unit)]:
            convolution, norm, _ = unit
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                unit[0], unit[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
        return fused
