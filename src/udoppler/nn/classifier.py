"""The whole path from samples to probabilities as one module. Prediction and export both run it."""

import copy
import itertools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from udoppler.core.arrays import Array
from udoppler.core.card import Blend, Card, Single
from udoppler.core.errors import InputError
from udoppler.core.radar import Framing, Radar
from udoppler.core.recipe import Recipe
from udoppler.data.windows import FLIP_BITS
from udoppler.nn.features import FEATURES
from udoppler.nn.features.base import Feature
from udoppler.nn.flips import flip_body_bins, flip_samples
from udoppler.nn.networks import NETWORKS
from udoppler.nn.networks.base import Network, Shape
from udoppler.nn.presence import Detector
from udoppler.nn.registry import build
from udoppler.nn.spectrum import dead_bursts
from udoppler.scoring.blending import combine

OWN_NETWORK = "own"

OwnNetwork = nn.Module | Callable[[Shape, int], nn.Module]
OwnNetworks = OwnNetwork | list[OwnNetwork] | tuple[OwnNetwork, ...] | None  # one for all members, or one each


def build_feature(recipe: Recipe, radar: Radar, framing: Framing) -> Feature:
    return build("feature", FEATURES, recipe.feature, radar, framing)


def example_inputs(radar: Radar, framing: Framing, windows: int = 2) -> tuple[Tensor, Tensor]:
    """Seeded noise and unknown bins, in the shapes that a classifier takes."""
    burst = (framing.burst_samples, 2) if radar.kind == "iq" else (radar.doppler_bins or 0,)
    samples = torch.randn(windows, framing.window_bursts, *burst, generator=torch.Generator().manual_seed(0))
    return samples, torch.full((windows, framing.window_bursts), -1)


class Classifier(nn.Module):
    """A feature and a network. Two classes take one logit, and learnt presence takes one more.

    With labelled flips, the plain window and each flip of it have a block of class logits of their own.
    """

    def __init__(self, blueprint: Single, card: Card, own: OwnNetwork | None = None) -> None:
        super().__init__()
        recipe, self.temperature = blueprint.recipe, blueprint.temperature
        self.class_count, self.pulses = len(card.classes), card.framing.burst_samples
        self.feature = build_feature(recipe, card.radar, card.framing)
        self.detector = None if recipe.learn_presence else Detector(card.radar, card.framing, card.absence_is_a_class)
        flips = recipe.labelled_flips or (recipe.flips if recipe.average_flips else ())
        self.views = [0, *(FLIP_BITS[flip] for flip in flips)]
        self.blocks = 1 + len(recipe.labelled_flips)
        samples, body_bins = example_inputs(card.radar, card.framing)
        images = self.feature(self.feature.columns(samples), body_bins)
        self.image_shape = tuple(images.shape[1:])
        answers = self.blocks * self.class_count
        outputs = (1 if answers == 2 else answers) + recipe.learn_presence
        if recipe.network.get("name") == OWN_NETWORK:
            self.network = self._own_network(own, images, outputs)
        else:
            self.network = build("network", NETWORKS, recipe.network, self.image_shape, outputs)
            layout = torch.channels_last if images.ndim == 4 else torch.channels_last_3d
            self.network.to(memory_format=layout)  # type: ignore[call-overload]

    def _own_network(self, own: OwnNetwork | None, images: Tensor, outputs: int) -> nn.Module:
        if own is None:
            raise InputError(
                "This model has a network of your own, and a model folder holds no code. In Python, pass it as "
                "`udoppler.load(path, network=...)`. For the command line, export the model to ONNX."
            )
        try:
            network = copy.deepcopy(own).cpu() if isinstance(own, nn.Module) else own(self.image_shape, outputs)
        except TypeError as error:
            raise InputError(
                f"`network` must be a torch module, or build one from (image_shape, outputs): {error}. "
                'For a built-in one, give settings={"network": NAME}.'
            ) from error
        needed = f"It must map (batch, {', '.join(map(str, self.image_shape))}) to (batch, {outputs}) logits."
        try:
            with torch.no_grad():
                logits = network.eval()(images.contiguous())
        except RuntimeError as error:
            raise InputError(f"Your network does not take this recipe's images ({error}). {needed}") from error
        if not isinstance(logits, Tensor):
            raise InputError(f"Your network gives a {type(logits).__name__}, not one tensor. {needed}")
        if logits.shape[0] != len(images) or logits[0].numel() not in (outputs, self.class_count):
            raise InputError(f"Your network gives shape {tuple(logits.shape)}. {needed}")
        return network

    def network_input(self, images: Tensor) -> Tensor:
        """Built-in networks choose their own layout. A user's may rely on the usual one."""
        return images if isinstance(self.network, Network) else images.contiguous()

    def split(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """A network's outputs as one logit for each block and class, and the last, which may be that of presence."""
        outputs = outputs.reshape(outputs.shape[0], -1).float()
        logits = outputs[:, :-1] if self.detector is None else outputs
        return torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits, outputs[:, -1]

    def forward(self, samples: Tensor, body_bins: Tensor) -> tuple[Tensor, Tensor]:
        columns = self.feature.columns(samples)
        is_live = (~dead_bursts(columns)).float().amax((1, 2))
        images = [self._flipped_image(samples, columns, body_bins, bits) for bits in self.views[1:]]
        images.insert(0, self.feature(columns, body_bins))  # last, because it may overwrite the columns
        logits, presence = self.split(self.network(self.network_input(torch.cat(images))))
        views = len(self.views)
        by_view = logits.view(views, -1, self.blocks, self.class_count)
        logits = torch.stack([by_view[view, :, view % self.blocks] for view in range(views)]).mean(0)
        presence = presence.view(views, -1).mean(0) if self.detector is None else self.detector(samples)
        return (logits / self.temperature).softmax(1), presence.sigmoid() * is_live

    def _flipped_image(self, samples: Tensor, columns: Tensor, body_bins: Tensor, bits: int) -> Tensor:
        flips = torch.full((1,), bits, device=samples.device)
        if self.feature.spectrum:
            flipped = flip_samples(columns, flips)
        else:
            flipped = self.feature.columns(flip_samples(samples, flips))
        image: Tensor = self.feature(flipped, flip_body_bins(body_bins, flips, self.pulses))
        return image

    def answers(self, labels: Array, flips: Array) -> Array:
        """The logit that should win for each class number and flip. -1, for no target, stays."""
        block = (flips[:, None] == self.views[: self.blocks]).argmax(1)
        return np.where(labels < 0, labels, labels + self.class_count * block)


class Committee(nn.Module):
    """Members' probabilities, blended. Presence is the mean of the members that learnt it, else the first's test."""

    weights: Tensor
    bias: Tensor

    def __init__(self, blueprint: Blend, members: list[nn.Module]) -> None:
        super().__init__()
        self.method, self.members = blueprint.method, nn.ModuleList(members)
        self.register_buffer("weights", torch.tensor(blueprint.weights), persistent=False)
        self.register_buffer("bias", torch.tensor(blueprint.bias or [0.0]), persistent=False)
        learnt = [number for number, member in enumerate(blueprint.members) if member.learns_presence]
        self.presence_from = learnt or [0]

    def forward(self, samples: Tensor, body_bins: Tensor) -> tuple[Tensor, Tensor]:
        probabilities, presence = zip(*(member(samples, body_bins) for member in self.members), strict=True)
        blended = combine(self.method, torch.stack(probabilities), self.weights, self.bias, torch)
        return blended, torch.stack([presence[number] for number in self.presence_from]).mean(0)


def build_module(blueprint: Single | Blend, card: Card, own: OwnNetworks = None) -> nn.Module:
    networks = iter(own) if isinstance(own, list | tuple) else itertools.repeat(own)

    def built(part: Single | Blend) -> nn.Module:
        if isinstance(part, Blend):
            return Committee(part, [built(member) for member in part.members])
        return Classifier(part, card, next(networks, None) if part.recipe.network["name"] == OWN_NETWORK else None)

    return built(blueprint)


def for_inference(module: nn.Module) -> nn.Module:
    """A twin for prediction, with each network in its fastest form. It shares the weights that stay the same."""
    shared = {id(parameter): parameter for parameter in module.parameters()}
    twin = copy.deepcopy(module, shared).eval()
    for part in [part for part in twin.modules() if isinstance(part, Classifier)]:
        if isinstance(part.network, Network):
            part.network = part.network.for_inference()
    return twin.eval()
