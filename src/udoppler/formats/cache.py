"""The cache: each source's recordings, converted once into shards that are memory-mapped.

The index is written last and names each shard's size and time, so a killed build or a damaged shard is
never taken for a good one.
"""

import math
import os
import shutil
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import xxhash
from pydantic import ConfigDict, Field

from udoppler.core.arrays import Array
from udoppler.core.cache_folder import SOURCE, STORES, Lease, cache_folder, store_lock, tidy_cache, writing_cache
from udoppler.core.console import progress
from udoppler.core.errors import InputError
from udoppler.core.files import replacing
from udoppler.core.radar import Record
from udoppler.core.settings import ABOUT_LABELS, Settings
from udoppler.core.version import VERSION
from udoppler.formats.convert import Entry, Job, convert, map_shard
from udoppler.formats.recording import Adapter, reading
from udoppler.formats.registry import files_of

SHARD_FILES = 2000
SHARD_BYTES = 256 << 20
MAX_FILE_BYTES = 1 << 40
THREADS_REPAY_BYTES = 32 << 10  # smaller files spend their time in Python, which threads do not share
MAX_THREADS = 16
LAYOUT = f"{VERSION}/2"


class _Index(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    shards: dict[str, str] = Field(default={})
    entries: dict[str, Entry] = Field(default={})


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _checksum(text: bytes) -> bytes:
    return f"{LAYOUT}:{xxhash.xxh3_64_hexdigest(text)}".encode()


def _load_index(folder: Path) -> dict[str, Entry]:
    """The entries that can still be trusted."""
    path = folder / "index"
    checksum, _, text = (path.read_bytes() if path.is_file() else b"").partition(b"\n")
    index = _Index.model_validate_json(text) if checksum == _checksum(text) else _Index()
    whole = {file.name for file in folder.iterdir() if index.shards.get(file.name) == _stamp(file)}
    return {key: e for key, e in index.entries.items() if e.shard in whole}


def _save_index(folder: Path, entries: dict[str, Entry]) -> None:
    shards = {entry.shard for entry in entries.values()}
    for name in shards:
        with (folder / name).open("rb+") as shard:
            os.fsync(shard.fileno())
    index = _Index(shards={name: _stamp(folder / name) for name in shards}, entries=entries)
    text = index.model_dump_json(exclude_defaults=True).encode()
    with replacing(folder / "index") as draft:
        draft.write_bytes(_checksum(text) + b"\n" + text)


def _sweep(folder: Path, entries: dict[str, Entry]) -> None:
    """Remove shards that nothing refers to, such as those of a killed build."""
    keep = {"index", SOURCE, *(entry.shard for entry in entries.values())}
    for stale in (path for path in folder.iterdir() if path.name not in keep):
        shutil.rmtree(stale) if stale.is_dir() else stale.unlink()


def _convert_batch(jobs: Sequence[Job], adapter: Adapter, folder: Path) -> list[Entry | str]:
    return list(convert(jobs, adapter, folder / uuid.uuid4().hex))


def _batches(sized: Sequence[tuple[Job, int]], most_bytes: float) -> list[list[Job]]:
    """Each gets shards of its own, so they can be written at once and still keep the order of the jobs."""
    batches: list[list[Job]] = [[]]
    batch_bytes = 0
    for job, size in sized:
        if len(batches[-1]) == SHARD_FILES or batch_bytes > most_bytes:
            batches, batch_bytes = [*batches, []], 0
        batches[-1].append(job)
        batch_bytes += size
    return batches


def _convert_all(sized: Sequence[tuple[Job, int]], adapter: Adapter, folder: Path) -> Iterator[Entry | str]:
    """Much data repays the start of more processes, and a little is shared among threads."""
    all_bytes = sum(size for _, size in sized)
    if len(batches := _batches(sized, SHARD_BYTES)) > 1:
        from joblib import Parallel, delayed

        tasks = (delayed(_convert_batch)(batch, adapter, folder) for batch in batches)
        yield from chain.from_iterable(Parallel(n_jobs=-1, return_as="generator")(tasks))
    elif len(sized) > 1 and all_bytes > THREADS_REPAY_BYTES * len(sized):
        threads = min(os.cpu_count() or 1, MAX_THREADS)
        batches = _batches(sized, all_bytes / threads)
        with ThreadPoolExecutor(threads) as pool:
            yield from chain.from_iterable(pool.map(lambda batch: _convert_batch(batch, adapter, folder), batches))
    else:
        yield from convert(batches[0], adapter, folder / uuid.uuid4().hex)


def _with_progress(results: Iterator[Entry | str], count: int) -> Iterator[Entry | str]:
    with progress("Reading") as report:
        for done, result in enumerate(results, 1):
            report(done / count)
            yield result


def _identify(path: Path, settings: Settings) -> tuple[str, int]:
    """A key that changes when the recording does, and its size in bytes."""
    with reading():
        stamps = [_stamp(file) for file in files_of(path, settings)]
    size = sum(int(stamp.partition(":")[0]) for stamp in stamps)
    if size > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES >> 40} TiB. Cut it into shorter recordings.")
    return "|".join([str(path), *stamps]), size


def _settings_key(settings: Settings) -> str:
    values = sorted((key, value) for key, value in settings.given.items() if key not in ABOUT_LABELS)
    return xxhash.xxh3_64_hexdigest(repr([values, sorted(settings.fallbacks)]).encode())


def cached(source: Path, jobs: Sequence[Job], adapter: Adapter) -> tuple[list[Entry | str], dict[str, Array]]:
    """Each job's entry or its fault, and the mapped shards. Converts only what is new or has changed."""
    distinct = {(path, id(settings)): (path, settings) for path, settings in jobs}
    settings_keys = {number: _settings_key(each) for number, each in {id(s): s for _, s in jobs}.items()}
    keys, wanted, faults = {}, {}, {}
    for job_id, (path, settings) in distinct.items():
        try:
            key, size = _identify(path, settings)
            keys[job_id] = key + settings_keys[id(settings)]
            wanted[keys[job_id]] = (path, settings), size
        except InputError as error:
            keys[job_id] = str(path)
            faults[str(path)] = str(error)
    # Each model's way of reading a source has its own folder, so that taking turns converts nothing again.
    identity = os.fsencode(source.resolve()) + repr(jobs[0][1].fallbacks if jobs else {}).encode()
    store = cache_folder() / STORES / xxhash.xxh3_64_hexdigest(identity)
    with writing_cache():
        store.parent.mkdir(parents=True, exist_ok=True)
        with store_lock(store):
            store.mkdir(exist_ok=True)
            lease, known = Lease(store, source.resolve()), _load_index(store)
            results = _updated(store, known, wanted, adapter)
            names = dict.fromkeys(result.shard for result in results.values() if isinstance(result, Entry))
            shards = {name: map_shard(store / name, lease) for name in names}
        if known.keys() != wanted.keys():
            tidy_cache()
    results |= faults
    return [results[keys[path, id(settings)]] for path, settings in jobs], shards


def _updated(
    store: Path, known: dict[str, Entry], wanted: dict[str, tuple[Job, int]], adapter: Adapter
) -> dict[str, Entry | str]:
    """Convert what is missing, and forget what is no longer wanted."""
    if known.keys() == wanted.keys():
        return dict(known)
    entries = _without_wasteful_shards(store, {key: known[key] for key in wanted if key in known})
    new = {key: job for key, job in wanted.items() if key not in entries}
    _sweep(store, entries)
    try:
        converted = _with_progress(_convert_all(list(new.values()), adapter, store), len(new))
        results = dict(zip(new, converted, strict=True))
        _save_index(store, saved := entries | {key: each for key, each in results.items() if isinstance(each, Entry)})
        entries = saved
    finally:
        _sweep(store, entries)
    return entries | results


def _without_wasteful_shards(store: Path, entries: dict[str, Entry]) -> dict[str, Entry]:
    """A shard that holds mostly forgotten recordings is made again from the rest."""
    used_bytes = Counter[str]()
    for entry in entries.values():
        used_bytes[entry.shard] += (
            entry.length * math.prod(entry.radar.sample_shape) * (4 if entry.radar.doppler_bins else 8)
        )
    kept = {shard for shard, size in used_bytes.items() if 2 * size > (store / shard).stat().st_size}
    return {key: entry for key, entry in entries.items() if entry.shard in kept}
