"""The folder for what can be made again: converted recordings and checkpoints."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from udoppler.core.errors import InputError
from udoppler.core.files import as_path

STORES, CHECKPOINTS = "udoppler-stores", "udoppler-checkpoints"  # its subfolders


def cache_folder() -> Path:
    return as_path(os.environ.get("UDOPPLER_CACHE") or platformdirs.user_cache_dir("udoppler"))


@contextmanager
def writing_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The cache in {cache_folder()} could not be written: {error.strerror or error}. "
            "Free some space, or set UDOPPLER_CACHE to another folder."
        ) from error


def cache_size_bytes() -> int:
    files = (file for name in (STORES, CHECKPOINTS) for file in (cache_folder() / name).rglob("*"))
    return sum(file.stat().st_size for file in files if file.is_file())


def clear_cache() -> None:
    """Remove only what udoppler put there: UDOPPLER_CACHE may name a folder that holds other things."""
    for name in (STORES, CHECKPOINTS):
        shutil.rmtree(cache_folder() / name, ignore_errors=True)
