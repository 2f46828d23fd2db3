"""The cache: each source's recordings, converted once into shards that are memory-mapped.

The index is written last and names each shard's size and time, so a killed build or a damaged shard is
never taken for a good one.
"""

import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock
from pydantic import ConfigDict, Field

from udoppler.core.arrays import Array
from udoppler.core.cache_folder import STORES, cache_folder, writing_cache
from udoppler.core.console import progress
from udoppler.core.errors import InputError
from udoppler.core.files import replacing
from udoppler.core.radar import Record
from udoppler.core.settings import Settings
from udoppler.core.version import VERSION
from udoppler.formats.convert import Entry, convert, reading
from udoppler.formats.registry import Adapter, files_of

SHARD_FILES = 2000
SHARD_BYTES = 256 << 20
MAX_FILE_BYTES = 1 << 40


class _Index(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    settings: str = ""
    shards: dict[str, str] = Field(default={})
    entries: dict[str, Entry] = Field(default={})


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _load_index(folder: Path, settings_key: str) -> dict[str, Entry]:
    """The entries that can still be trusted."""
    path = folder / "index"
    checksum, _, text = (path.read_bytes() if path.is_file() else b"").partition(b"\n")
    index = _Index.model_validate_json(text) if checksum == xxhash.xxh3_64_hexdigest(text).encode() else _Index()
    whole = {file.name for file in folder.iterdir() if index.shards.get(file.name) == _stamp(file)}
    return {key: e for key, e in index.entries.items() if e.shard in whole and index.settings == settings_key}


def _save_index(folder: Path, settings_key: str, entries: dict[str, Entry]) -> None:
    shards = {entry.shard for entry in entries.values()}
    for name in shards:
        with (folder / name).open("rb+") as shard:
            os.fsync(shard.fileno())
    index = _Index(settings=settings_key, shards={name: _stamp(folder / name) for name in shards}, entries=entries)
    text = index.model_dump_json(exclude_defaults=True).encode()
    with replacing(folder / "index") as draft:
        draft.write_bytes(xxhash.xxh3_64_hexdigest(text).encode() + b"\n" + text)


def _sweep(folder: Path, entries: dict[str, Entry]) -> None:
    """Remove shards that nothing refers to, such as those of a killed build."""
    keep = {"index", *(entry.shard for entry in entries.values())}
    for stale in (path for path in folder.iterdir() if path.name not in keep):
        shutil.rmtree(stale) if stale.is_dir() else stale.unlink()


def _convert_all(sizes: dict[Path, int], adapter: Adapter, settings: Settings, folder: Path) -> Iterator[Entry | str]:
    batches: list[list[Path]] = [[]]
    batch_bytes = 0
    for path, size in sizes.items():
        if len(batches[-1]) == SHARD_FILES or batch_bytes > SHARD_BYTES:
            batches, batch_bytes = [*batches, []], 0
        batches[-1].append(path)
        batch_bytes += size
    jobs = [(batch, adapter, settings, folder / uuid.uuid4().hex) for batch in batches]
    results: Any = (convert(*job) for job in jobs)
    if len(jobs) > 1:
        from joblib import Parallel, delayed

        results = Parallel(n_jobs=-1, return_as="generator")(delayed(convert)(*job) for job in jobs)
    with progress("Reading") as report:
        for done, result in enumerate(results, 1):
            report(done / len(jobs))
            yield from result


def _identify(path: Path) -> tuple[str, int]:
    """A key that changes when the recording does, and its size in bytes."""
    with reading():
        stamps = [_stamp(file) for file in files_of(path)]
    size = sum(int(stamp.partition(":")[0]) for stamp in stamps)
    if size > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES >> 40} TiB. Cut it into shorter recordings.")
    return "|".join([str(path), *stamps]), size


def cached(
    source: Path, paths: Sequence[Path], adapter: Adapter, settings: Settings
) -> tuple[dict[Path, Entry | str], dict[str, Array]]:
    """Each recording's entry or its fault, and the mapped shards. Converts only what is new or has changed."""
    found: dict[Path, Entry | str] = {}
    keys, sizes = {}, {}
    for path in dict.fromkeys(paths):
        try:
            keys[path], sizes[path] = _identify(path)
        except InputError as error:
            found[path] = str(error)
    folder = cache_folder() / STORES / xxhash.xxh3_64_hexdigest(os.fsencode(source.resolve()))
    settings_key = VERSION + settings.model_dump_json(exclude={"symmetric", "background"})
    with writing_cache():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            known = _load_index(folder, settings_key)
            entries = {key: known[key] for key in keys.values() if key in known}
            if new := {path: sizes[path] for path, key in keys.items() if key not in known}:
                _sweep(folder, entries)
                try:
                    for path, result in zip(new, _convert_all(new, adapter, settings, folder), strict=True):
                        if isinstance(result, str):
                            found[path] = result
                        else:
                            entries[keys[path]] = result
                    _save_index(folder, settings_key, entries)
                finally:
                    _sweep(folder, _load_index(folder, settings_key) if found or len(entries) < len(keys) else entries)
            shards = {name: _map(folder / name) for name in dict.fromkeys(e.shard for e in entries.values())}
    return found | {path: entries[key] for path, key in keys.items() if key in entries}, shards


def _map(shard: Path) -> Array:
    bins = int(shard.suffix[1:])
    return (
        np.memmap(shard, np.float32, "r").reshape(-1, 1, 1, bins)
        if bins
        else np.memmap(shard, np.complex64, "r").reshape(-1, 1, 1)
    )
