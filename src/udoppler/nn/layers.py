"""A network's layers, with shapes and parameter counts."""

from typing import Any

import torch
from torch import nn


def parameter_count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _is_layer(module: nn.Module) -> bool:
    return isinstance(module, nn.MultiheadAttention) or not list(module.children())


def describe_layers(network: nn.Module, image_shape: tuple[int, ...]) -> str:
    rows = [("input", "", " x ".join(map(str, image_shape)), "")]
    names = {module: name for name, module in network.named_modules() if _is_layer(module)}

    def note(module: nn.Module, _: Any, output: Any) -> None:
        while not isinstance(output, torch.Tensor):  # recurrent and attention layers give their state too
            output = output[0]
        shape, count = " x ".join(map(str, output.shape[1:])), parameter_count(module)
        rows.append((names[module], type(module).__name__, shape, f"{count:,}" if count else ""))

    hooks = [module.register_forward_hook(note) for module in names]
    try:
        with torch.no_grad():
            network.eval()(next(network.parameters()).new_zeros(1, *image_shape))
    finally:
        for hook in hooks:
            hook.remove()
    rows.append(("total", network.extra_repr(), "", f"{parameter_count(network):,}"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        f"{a:{widths[0]}}  {b:{widths[1]}}  {c:{widths[2]}}  {d:>{widths[3]}}".rstrip() for a, b, c, d in rows
    )
