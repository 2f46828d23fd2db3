"""Writing outputs so that a crash leaves the old one whole, and nobody else's file is replaced."""

import os
import shutil
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from udoppler.core.errors import InputError

PathLike = str | os.PathLike[str]

DRAFT_PREFIX = ".udoppler-"
ABANDONED_AFTER_S = 24 * 3600  # a younger draft may be another process's, still being written


def as_path(name: PathLike) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path's own fails on a name such as ~backup


def check_file_is_ours(path: Path, mark: bytes) -> None:
    """Refuse to replace a file unless it starts like the ones we write there: with `mark` near its top."""
    _check_parent(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name for the output.")
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if mark not in file.read(512):
                raise InputError(f"{path} already holds something else. Choose another name, or remove it.")


def check_folder_is_ours(path: Path, mark: str, others: Collection[str]) -> None:
    """Refuse to replace a folder unless it is empty, or has the file `mark` and nothing but `others`."""
    _check_parent(path)
    if not path.exists():
        return
    entries = path.iterdir() if path.is_dir() else [path]
    names = {entry.name for entry in entries if not entry.name.startswith((".DS_Store", DRAFT_PREFIX))}
    if names and (not path.is_dir() or mark not in names or names - {mark, *others}):
        raise InputError(f"{path} already holds something else. Choose another name, or remove it.")
    if path.samefile(Path.cwd()) or os.path.ismount(path):
        raise InputError(f"{path} cannot be replaced while it is in use. Name a folder inside it.")


def _check_parent(path: Path) -> None:
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"{path} cannot be written, because {parent} is not a writable folder. Choose another place.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path, for a file or a folder, that takes the place of `path` once it is complete."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    stem = DRAFT_PREFIX + xxhash.xxh32_hexdigest(os.fsencode(path.name))
    workspace = path.with_name(f"{stem}-{uuid.uuid4().hex[:12]}")
    draft, old = workspace / path.name, workspace / f"{path.name}.old"
    try:
        workspace.mkdir()
        yield draft
        for file in [draft, *draft.rglob("*")]:
            if file.is_file():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
        if path.is_dir():
            path.rename(old)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}. Is the disk full?") from error
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(workspace, ignore_errors=True)
    for killed in path.parent.glob(f"{stem}-*"):
        with suppress(OSError):
            if time.time() - killed.stat().st_mtime > ABANDONED_AFTER_S:
                shutil.rmtree(killed)
