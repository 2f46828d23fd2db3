"""The folder for what can be made again: converted recordings and checkpoints."""

import os
import shutil
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import BaseFileLock, FileLock

from udoppler.core.errors import InputError

STORES, CHECKPOINTS = "udoppler-stores", "udoppler-checkpoints"  # its subfolders
SOURCE = "source"  # in a store's folder: the path that it was made from. Its time is that of the last use
LIMIT_VARIABLE, DEFAULT_LIMIT_GB = "UDOPPLER_CACHE_GB", 20.0


def cache_folder() -> Path:
    name = os.environ.get("UDOPPLER_CACHE") or platformdirs.user_cache_dir("udoppler")
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path's own fails on a name such as ~backup


def cache_limit_bytes() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return 1e9 * float(text)
    raise InputError(f"{LIMIT_VARIABLE} is '{text}'. Set it to a number of gigabytes, such as 50.")


@contextmanager
def writing_cache() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The cache in {cache_folder()} could not be written: {error.strerror or error}. "
            "Free some space, or set UDOPPLER_CACHE to another folder."
        ) from error


def _size_bytes(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):  # another process may be removing it
            total += file.stat().st_size if file.is_file() else 0
    return total


def cache_size_bytes() -> int:
    return sum(_size_bytes(cache_folder() / name) for name in (STORES, CHECKPOINTS))


def clear_cache() -> None:
    """Remove only what udoppler put there: UDOPPLER_CACHE may name a folder that holds other things."""
    for name in (STORES, CHECKPOINTS):
        shutil.rmtree(cache_folder() / name, ignore_errors=True)


def store_lock(store: Path) -> BaseFileLock:
    """Held while a store is changed, leased or removed."""
    return FileLock(store.with_suffix(".lock"))


class Lease:
    """Keeps a store from being removed for as long as this object, and its process, live."""

    def __init__(self, store: Path, source: Path) -> None:
        (store / SOURCE).write_bytes(os.fsencode(source))
        lock = FileLock(store.with_suffix(f".{uuid.uuid4().hex}.lease"), thread_local=False)
        lock.acquire()
        weakref.finalize(self, _end_lease, lock, os.getpid())


def _end_lease(lock: BaseFileLock, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def _removed_if_unused(store: Path) -> bool:
    with suppress(OSError), store_lock(store).acquire(blocking=False):  # a lock that is held raises an OSError
        for lease in store.parent.glob(f"{store.name}.*.lease"):
            FileLock(lease).acquire(blocking=False).lock.release()
            lease.unlink(missing_ok=True)
        shutil.rmtree(store)
        return True
    return False


def tidy_cache() -> None:
    """Forget data that is gone, and then the least recently used, until the converted recordings fit the limit."""
    limit_bytes, kept = cache_limit_bytes(), []
    for store in filter(Path.is_dir, (cache_folder() / STORES).glob("*")):
        try:
            source, used_at = Path(os.fsdecode((store / SOURCE).read_bytes())), (store / SOURCE).stat().st_mtime
            is_gone = not source.exists()
        except OSError:
            is_gone, used_at = True, 0
        if not (is_gone and _removed_if_unused(store)):
            kept.append((used_at, _size_bytes(store), store))
    total_bytes = sum(size for _, size, _ in kept)
    for _, size, store in sorted(kept):
        if total_bytes > limit_bytes and _removed_if_unused(store):
            total_bytes -= size
