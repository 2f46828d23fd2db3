"""The allocator, tuned for training."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 1 << 30


def reuse_freed_memory() -> None:
    """Stop glibc from handing large buffers back to the kernel, which must then zero them again at every step.

    That holds for the whole process, so only the command asks for it.
    """
    if platform.libc_ver()[0] == "glibc":
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, KEPT_BYTES)
