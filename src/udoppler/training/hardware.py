"""Which device to use, and the fast paths that it has."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, unknown

Device = str | torch.device | None


def choose_device(name: Device = None) -> torch.device:
    """By default CUDA where there is a device, and otherwise the CPU."""
    is_there: dict[str, Callable[[], bool]] = {
        "cpu": lambda: True,
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
    }
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, colon, number = str(name).strip().lower().partition(":")
    if kind not in is_there or (colon and not number.isdecimal()):
        raise unknown("device", str(name), is_there)
    if not is_there[kind]() or (kind == "cuda" and int(number or 0) >= torch.cuda.device_count()):
        raise InputError(f"torch finds no device '{name}' here. Use cpu, or install a build of torch that has it.")
    return torch.device(kind + colon + number)


def has_bf16(device: torch.device) -> bool:
    """Whether bfloat16 is native. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def empty_table(shape: tuple[int, int], device: torch.device) -> Tensor:
    """NumPy asks the kernel for huge pages, in which random rows are quicker to find."""
    return torch.from_numpy(np.empty(shape, np.float32)) if device.type == "cpu" else torch.empty(shape, device=device)


def to_device(values: Array, device: torch.device) -> Tensor:
    """From pinned memory the copy is queued, so the next batch is gathered while the GPU is still busy."""
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
