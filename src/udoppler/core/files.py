"""Writing outputs so that a crash leaves the old one whole, and nobody else's file is replaced."""

import csv
import os
import shutil
import time
import uuid
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from udoppler.core.cache_folder import CHECKPOINTS, STORES, cache_folder
from udoppler.core.errors import InputError

PathLike = str | os.PathLike[str]

DRAFT_PREFIX = ".udoppler-"
ABANDONED_AFTER_S = 24 * 3600  # a younger draft may be another process's, still being written
LEDGER = "udoppler-outputs"  # in the cache folder: a hash of the name, and one of the content, of each file written
RELEASE_MARKS = {".png": b"Software\0udoppler", ".onnx": b"\x12\x08udoppler"}


def as_path(name: PathLike) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path's own fails on a name such as ~backup


def check_replaceable(out: Path, inputs: Iterable[PathLike] = (), is_folder: bool = False) -> None:
    """Refuse an output, be it a file or a folder, that would replace an input or anything that we did not write.

    What `replacing` wrote stays replaceable for as long as it is not edited.
    """
    _check_parent(out)
    if not out.exists():
        return
    if out.is_dir() != is_folder:
        raise InputError(f"{out} is a {'file' if is_folder else 'folder'}. Give another name for the output.")
    for given in (path for path in map(as_path, inputs) if path.exists()):
        if given.samefile(out) or given.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{out} is, or holds, the input {given}. Choose another name for the output.")
    if out.is_dir():
        _check_not_in_use(out)
    elif not out.is_file():
        raise InputError(f"{out} is no ordinary file. Give a file name for the output.")
    ledger = cache_folder() / LEDGER
    written = set(ledger.read_text("ascii", "replace").split()) if ledger.is_file() else set()
    for file in _files_in(out):
        if file.stat().st_size and _content_hash(file) not in written:
            if _name_hash(file.resolve()) in written:
                raise InputError(f"{file} has been edited since udoppler wrote it. Choose another name, or remove it.")
            if file != out or not _is_unedited_release_output(file):
                raise InputError(f"{out} already holds something else. Choose another name, or remove it.")


def _files_in(path: Path) -> list[Path]:
    files = (file for file in [path, *path.rglob("*")] if file.is_file())
    return [file for file in files if file.name != ".DS_Store" and DRAFT_PREFIX not in str(file.relative_to(path))]


def _name_hash(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(os.fsencode(path))


def _content_hash(file: Path) -> str:
    digest = xxhash.xxh3_128()
    with file.open("rb") as handle:
        while block := handle.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _is_unedited_release_output(file: Path) -> bool:
    """Release 0.1 kept no ledger, so its outputs are told by their form. An edited report cannot be."""
    with suppress(OSError, ValueError, csv.Error, zipfile.BadZipFile):
        if file.suffix.lower() == ".zip":
            with zipfile.ZipFile(file) as archive:
                return archive.namelist() == ["submission.csv"]
        with file.open("rb") as handle:
            start = handle.read(512)
        if start.startswith(b"path,predicted,p_"):
            return _are_bare_predictions(file.read_bytes().decode())
        return file.suffix.lower() in RELEASE_MARKS and RELEASE_MARKS[file.suffix.lower()] in start
    return False


def _are_bare_predictions(text: str) -> bool:
    """With no column added, and no answer corrected."""
    header, *rows = csv.reader(text.splitlines())
    classes = [name.removeprefix("p_") for name in header if name.startswith("p_")]
    if header[2 + len(classes) :] not in ([], ["presence"]) or any(len(row) != len(header) for row in rows):
        return False
    likeliest = (max(zip(map(float, row[2:]), classes, strict=False))[1] for row in rows)
    return all(row[1] in (name, "empty") for row, name in zip(rows, likeliest, strict=True))


def _record(draft: Path, path: Path) -> None:
    """Without a ledger an output is only harder to replace, so a cache that cannot be written is no fault."""
    if not any(path.is_relative_to(cache_folder().resolve() / name) for name in (STORES, CHECKPOINTS)):
        lines = [f"{_name_hash(path / file.relative_to(draft))} {_content_hash(file)}\n" for file in _files_in(draft)]
        with suppress(OSError):
            cache_folder().mkdir(parents=True, exist_ok=True)
            with (cache_folder() / LEDGER).open("a", encoding="ascii") as ledger:
                ledger.write("".join(lines))


def check_folder_is_ours(path: Path, mark: str, others: Collection[str]) -> None:
    """Refuse to replace a folder unless it is empty, or has the file `mark` and nothing but `others`."""
    _check_parent(path)
    if not path.exists():
        return
    entries = path.iterdir() if path.is_dir() else [path]
    names = {entry.name for entry in entries if not entry.name.startswith((".DS_Store", DRAFT_PREFIX))}
    if names and (not path.is_dir() or mark not in names or names - {mark, *others}):
        raise InputError(f"{path} already holds something else. Choose another name, or remove it.")
    _check_not_in_use(path)


def _check_not_in_use(path: Path) -> None:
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
        _record(draft, path)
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
