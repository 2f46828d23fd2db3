"""ResNet-18 with ImageNet weights: the usual thing to fine-tune. Its layers have timm's and torchvision's names."""

from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from udoppler.core.errors import InputError
from udoppler.core.files import as_path
from udoppler.nn.networks.base import Network, Shape, channels_last, plane

WEIGHTS_FILE = "model.safetensors"
SIDE_PIXELS = 96


class Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)])

    def forward(self, maps: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_()))
        return torch.relu_(change + self.downsample(maps))


class ResNet18(Network):
    """`weights` is a repository on Hugging Face, or a folder. It is opened only when a training starts."""

    def __init__(self, shape: Shape, outputs: int, *, weights: str = "timm/resnet18.a1_in1k") -> None:
        super().__init__()
        self.weights = weights
        self.conv1, self.bn1 = nn.Conv2d(plane(shape)[0], 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        stages = (
            nn.Sequential(Block(max(width // 2, 64), width), Block(width, width)) for width in (64, 128, 256, 512)
        )
        self.layer1, self.layer2, self.layer3, self.layer4 = stages
        self.head = nn.Linear(512, outputs)

    def forward(self, images: Tensor) -> Tensor:
        pictures = channels_last(functional.interpolate(images, (SIDE_PIXELS, SIDE_PIXELS), mode="bilinear"))
        maps = functional.max_pool2d(self.bn1(self.conv1(pictures)).relu_(), 3, 2, 1)
        logits: Tensor = self.head(self.layer4(self.layer3(self.layer2(self.layer1(maps)))).mean((2, 3)))
        return logits

    def load_starting_weights(self) -> None:
        file, own = _weights_file(self.weights), self.state_dict()
        try:
            given = safetensors.torch.load_file(file)
            channels = self.conv1.in_channels  # each gets a share of what a grey picture would
            given["conv1.weight"] = given["conv1.weight"].sum(1, keepdim=True).repeat(1, channels, 1, 1) / channels
            self.load_state_dict({name: own[name] if name.startswith("head") else given[name] for name in own})
        except (OSError, KeyError, RuntimeError, safetensors.SafetensorError) as error:
            raise InputError(
                f"{file} is missing, or is not a ResNet-18 as timm saves it. Check network.weights."
            ) from error


def _weights_file(name: str) -> Path:
    if as_path(name).exists():
        return as_path(name) / WEIGHTS_FILE if as_path(name).is_dir() else as_path(name)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, WEIGHTS_FILE))
    except Exception as error:  # the client's errors, and its transport's, share no other base class
        raise InputError(
            f"'{name}' is no folder, and could not be downloaded from Hugging Face ({type(error).__name__}). "
            f"Set network.weights to a folder that holds {WEIGHTS_FILE}."
        ) from error
