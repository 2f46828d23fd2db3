"""A network of the user's own."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from udoppler.core.errors import InputError
from udoppler.nn.networks.base import Shape
from udoppler.nn.outputs import Outputs

OWN_NETWORK = "own"

OwnNetwork = nn.Module | Callable[[Shape, int], nn.Module]
OwnNetworks = OwnNetwork | list[OwnNetwork] | tuple[OwnNetwork, ...] | None  # one for all members, or one each


def own_network(own: OwnNetwork | None, images: Tensor, outputs: Outputs) -> nn.Module:
    """A copy of it, or one built for these images, after checking that it takes them."""
    if own is None:
        raise InputError(
            "This model has a network of your own, and a model folder holds no code. In Python, pass it as "
            "`udoppler.load(path, network=...)`. For the command line, export the model to ONNX."
        )
    shape = tuple(images.shape[1:])
    try:
        network = copy.deepcopy(own).cpu() if isinstance(own, nn.Module) else own(shape, outputs.count)
    except TypeError as error:
        raise InputError(
            f"`network` must be a torch module, or build one from (image_shape, outputs): {error}. "
            'For a built-in one, give settings={"network": NAME}.'
        ) from error
    needed = f"It must map (batch, {', '.join(map(str, shape))}) to (batch, {outputs.count}) logits."
    try:
        with torch.no_grad():
            logits = network.eval()(images.contiguous())
    except RuntimeError as error:
        raise InputError(f"Your network does not take this recipe's images ({error}). {needed}") from error
    if not isinstance(logits, Tensor):
        raise InputError(f"Your network gives a {type(logits).__name__}, not one tensor. {needed}")
    if logits.shape[0] != len(images) or logits[0].numel() not in (outputs.count, outputs.class_count):
        raise InputError(f"Your network gives shape {tuple(logits.shape)}. {needed}")
    return network
