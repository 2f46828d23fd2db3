"""The whole path from samples to probabilities as one module. Prediction and export both run it."""

import copy
import itertools
import math
from collections.abc import Hashable

import torch
from torch import Tensor, nn

from udoppler.core.card import Blend, Single, learns_presence
from udoppler.core.front_end import FrontEnd, ImageOptions
from udoppler.data.windows import FLIP_BITS
from udoppler.nn.features import FEATURES
from udoppler.nn.features.base import Feature
from udoppler.nn.flips import flip_body_bins
from udoppler.nn.networks import NETWORKS
from udoppler.nn.networks.base import Network
from udoppler.nn.outputs import Outputs
from udoppler.nn.own import OWN_NETWORK, OwnNetwork, OwnNetworks, own_network
from udoppler.nn.presence import Detector
from udoppler.nn.registry import build
from udoppler.nn.spectrum import blank_bursts, bridge_blank_bursts
from udoppler.scoring.blending import combine

SharedImages = dict[Hashable, tuple[Tensor, Tensor]]


def build_feature(front_end: FrontEnd, image: ImageOptions) -> Feature:
    return build("feature", FEATURES, image, front_end.radar, front_end.framing)


def burst_shape(front_end: FrontEnd) -> tuple[int, ...]:
    """A window as a feature takes it: (burst, sample, gate, channel, 2 or Doppler)."""
    radar, framing = front_end.radar, front_end.framing
    return framing.window_bursts, framing.burst_samples, *radar.sample_shape, *[2] * (radar.kind == "iq")


def example_inputs(front_end: FrontEnd, windows: int = 2) -> tuple[Tensor, Tensor]:
    """Seeded noise and unknown bins, in the shapes that a classifier takes."""
    shape = front_end.framing.input_shape(front_end.radar)
    samples = torch.randn(windows, *shape, generator=torch.Generator().manual_seed(0))
    return samples, torch.full((windows, front_end.framing.window_bursts), -1)


class Classifier(nn.Module):
    """A feature and a network. A window is shown to the network under each flip, and the logits are averaged."""

    def __init__(self, single: Single, front_end: FrontEnd, class_count: int, own: OwnNetwork | None = None) -> None:
        super().__init__()
        self.single, self.burst_shape = single, burst_shape(front_end)
        self.outputs = Outputs.of(single, class_count)
        self.feature = build_feature(front_end, front_end.images[single.image])
        self.detector = None
        if single.presence != "learnt":
            self.detector = Detector(front_end.radar, front_end.framing, lenient=single.presence == "lenient test")
        flips = single.labelled_flips or (single.flips if single.recipe.average_flips else ())
        self.shown_flips = (0, *(FLIP_BITS[flip] for flip in flips))
        self.images_key = repr(front_end.images[single.image]), self.shown_flips
        images = self.images(*example_inputs(front_end))[0][:2]
        self.image_shape = tuple(images.shape[1:])
        if single.recipe.network.get("name") == OWN_NETWORK:
            self.network = own_network(own, images, self.outputs)
        else:
            self.network = build("network", NETWORKS, single.recipe.network, self.image_shape, self.outputs.count)
            layout = torch.channels_last if images.ndim == 4 else torch.channels_last_3d
            self.network.to(memory_format=layout)

    def network_input(self, images: Tensor) -> Tensor:
        """Built-in networks choose their own layout. A user's may rely on the usual one."""
        return images if isinstance(self.network, Network) else images.contiguous()

    def images(self, samples: Tensor, body_bins: Tensor) -> tuple[Tensor, Tensor]:
        """The windows' images under one flip after another, and for each window 0 if it is all blank, else 1."""
        feature, bursts = self.feature, samples.reshape(-1, *self.burst_shape)
        plain, planes = feature.columns(bursts), feature.columns.power_planes
        is_live = (~blank_bursts(plain, planes)).float().amax((1, 2, 3))
        plain = bridge_blank_bursts(plain, planes)
        flipped = [feature.flipped_columns(bursts, flip, plain) for flip in self.shown_flips[1:]]
        if not feature.spectrum:
            flipped = [bridge_blank_bursts(columns, planes) for columns in flipped]
        bins = [flip_body_bins(body_bins, flip, self.burst_shape[1]) for flip in self.shown_flips]
        return feature(torch.cat([plain, *flipped]) if flipped else plain, torch.cat(bins)), is_live

    def forward(self, samples: Tensor, body_bins: Tensor, shared: SharedImages | None = None) -> tuple[Tensor, Tensor]:
        shared = {} if shared is None else shared
        if self.images_key not in shared:
            shared[self.images_key] = self.images(samples, body_bins)
        images, is_live = shared[self.images_key]
        outputs = self.network(self.network_input(images)).float()
        by_flip = outputs.reshape(len(self.shown_flips), -1, math.prod(map(int, outputs.shape[1:]))).unbind(0)
        logits = [self.outputs.class_logits(own, flip) for own, flip in zip(by_flip, self.shown_flips, strict=True)]
        if self.detector:
            presence = self.detector(samples.reshape(-1, *self.burst_shape))
        else:
            presence = torch.stack([self.outputs.presence_logit(own) for own in by_flip]).mean(0)
        return (torch.stack(logits).mean(0) / self.single.temperature).softmax(1), presence.sigmoid() * is_live


class Committee(nn.Module):
    """Members' probabilities, blended. Presence is the mean of the members that learnt it, else the first's test."""

    weights: Tensor
    bias: Tensor

    def __init__(self, blend: Blend, members: list[nn.Module]) -> None:
        super().__init__()
        self.method, self.members = blend.method, nn.ModuleList(members)
        self.register_buffer("weights", torch.tensor(blend.weights), persistent=False)
        self.register_buffer("bias", torch.tensor(blend.bias or [0.0]), persistent=False)
        self.presence_from = [number for number, member in enumerate(blend.members) if learns_presence(member)] or [0]

    def forward(self, samples: Tensor, body_bins: Tensor, shared: SharedImages | None = None) -> tuple[Tensor, Tensor]:
        shared = {} if shared is None else shared
        probabilities, presence = zip(*(member(samples, body_bins, shared) for member in self.members), strict=True)
        blended = combine(self.method, torch.stack(probabilities), self.weights, self.bias, torch)
        return blended, torch.stack([presence[number] for number in self.presence_from]).mean(0)


def build_module(blueprint: Single | Blend, front_end: FrontEnd, class_count: int, own: OwnNetworks) -> nn.Module:
    networks = iter(own) if isinstance(own, list | tuple) else itertools.repeat(own)

    def built(part: Single | Blend) -> nn.Module:
        if isinstance(part, Blend):
            return Committee(part, [built(member) for member in part.members])
        is_own = part.recipe.network.get("name") == OWN_NETWORK
        return Classifier(part, front_end, class_count, next(networks, None) if is_own else None)

    return built(blueprint)


def classifiers_of(module: nn.Module) -> list[Classifier]:
    return [part for part in module.modules() if isinstance(part, Classifier)]


def for_inference(module: nn.Module) -> nn.Module:
    """A twin for prediction, with each network in its fastest form. It shares the weights that stay the same."""
    shared = {id(parameter): parameter for parameter in module.parameters()}
    twin = copy.deepcopy(module, shared).eval()
    for part in classifiers_of(twin):
        if isinstance(part.network, Network):
            part.network = part.network.for_inference()
    return twin.eval()
