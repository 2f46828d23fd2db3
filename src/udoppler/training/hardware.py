"""Which device to use, and the fast paths that it has."""

import ctypes
import platform
from functools import cache

import torch

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 1 << 30
CPU_COLUMN_BYTES = 1 << 30


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether bfloat16 is native. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def column_budget_bytes(device: torch.device) -> int:
    """How much of the device's memory cached columns may take."""
    return torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else CPU_COLUMN_BYTES


@cache
def reuse_freed_memory() -> None:
    """Stop glibc from handing large buffers back to the kernel, which must then zero them again at every step."""
    if platform.libc_ver()[0] == "glibc":
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, KEPT_BYTES)
