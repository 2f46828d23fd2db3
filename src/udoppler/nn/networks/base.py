"""What a built-in network may say about itself, and layers that several of them use."""

import torch
from torch import Tensor, nn

from udoppler.core.errors import InputError

Shape = tuple[int, ...]


class Network(nn.Module):
    cpu_micro_batch: int | None = None  # this many windows at a time keep its activations in the processor's cache

    def load_starting_weights(self) -> None:
        """For a network that does not start from random ones."""

    def l2_penalties(self) -> dict[nn.Parameter, float]:
        """The factor on each penalised parameter's sum of squares."""
        return {}

    def for_inference(self) -> nn.Module:
        """A module with the same outputs in evaluation mode, made faster where that is possible."""
        return self


def plane(shape: Shape) -> tuple[int, int, int]:
    """(channel, Doppler, time), for a network that takes nothing else."""
    if len(shape) != 3:
        raise InputError("Of the built-in networks only base-cnn takes a scalogram. Set network=base-cnn.")
    return shape[0], shape[1], shape[2]


def channels_last(images: Tensor) -> Tensor:
    """The layout of the fast convolutions. With one channel, only strides written out in full select it."""
    if torch.onnx.is_in_onnx_export():
        return images
    return images.movedim(1, -1).clone(memory_format=torch.contiguous_format).movedim(-1, 1)


def output_shape(layers: nn.Module, shape: Shape) -> Shape:
    with torch.no_grad():
        return tuple(layers(torch.zeros(1, *shape)).shape[1:])


class Dropout(nn.Module):
    """Dropout that draws four masks' worth of bits at once, which is several times as fast on a CPU."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.rate and values.is_cpu):
            return nn.functional.dropout(values, self.rate, self.training)
        bits = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        scale = torch.empty_like(values)
        torch.ge(
            bits[: values.numel()].as_strided(scale.shape, scale.stride()), round((self.rate - 0.5) * 2**16), out=scale
        )
        return values * scale.div_(1 - self.rate)
