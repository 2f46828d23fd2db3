"""Which device to use, and the fast paths that it has."""

import ctypes
import platform
from functools import cache

import numpy as np
import torch
from torch import Tensor

from udoppler.core.arrays import Array

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 1 << 30


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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


@cache
def reuse_freed_memory() -> None:
    """Stop glibc from handing large buffers back to the kernel, which must then zero them again at every step."""
    if platform.libc_ver()[0] == "glibc":
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, KEPT_BYTES)
