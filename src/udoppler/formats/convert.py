"""The one path from any adapter to the store: hash, narrow, check, condition, write."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import xxhash

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.core.settings import Settings
from udoppler.formats.condition import conditioned
from udoppler.formats.narrow import narrowed
from udoppler.formats.real import real_if_so
from udoppler.formats.recording import Adapter, Recording, Summary, reading, shrank

LARGEST_VALUE = {"iq": 1e15, "spectrogram": 340.0}  # power must stay finite in float32

Job = tuple[Path, Settings]


@dataclass(frozen=True)
class Entry:
    """Where one converted recording lies in the cache, and what its `Recording` said."""

    shard: str
    offset_bytes: int
    length: int
    radar: Radar
    summary: Summary
    source_format: str
    annotations: list[tuple[int, int, str]]
    notices: list[str]
    found: dict[str, Any]
    extras: dict[str, bytes] = field(default_factory=dict)


def _guarded(chunks: Iterable[Array], path: Path, size_bytes: int) -> Iterator[Array]:
    with reading():
        yield from (chunk for chunk in chunks if len(chunk))
        if path.is_file() and path.stat().st_size < size_bytes:
            raise shrank()


def _hashed(recording: Recording, key: str) -> Iterator[Array]:
    digest = xxhash.xxh3_64()
    for chunk in map(np.ascontiguousarray, recording.chunks):
        digest.update(chunk.reshape(-1).view(np.uint8).data)
        yield chunk
    if getattr(recording.summary, key) is None:
        setattr(recording.summary, key, digest.intdigest())


def _checked(recording: Recording) -> Iterator[Array]:
    """The chunks, refusing values that no radar gives, and counting clipped samples."""
    radar, count, clipped, is_blank = recording.radar, 0, 0, True
    largest = LARGEST_VALUE[radar.kind]
    for chunk in recording.chunks:
        values = np.ascontiguousarray(chunk.real if radar.directionless else chunk).view(np.float32)
        values = values.reshape(len(chunk), -1)
        low, high = values.min(), values.max()
        if not (low > -largest and high < largest):
            at = count + np.argmin((np.abs(values) < largest).all(1))
            raise InputError(f"it holds NaN, infinite or absurd values, first at sample {at}. Replace them.")
        if low < high and radar.kind == "iq":
            clipped += int(np.count_nonzero(values == low) + np.count_nonzero(values == high)) - 2
        count, is_blank = count + len(chunk), is_blank and low == high
        yield chunk
    if is_blank:
        raise InputError("it holds no signal: it is empty, or every sample is the same. Leave it out.")
    recording.summary.clipped_share = float(clipped / (count * radar.gates * radar.channels))


def prepared(path: Path, adapter: Adapter, settings: Settings) -> Recording:
    """A file's recording, with its chunks as the store holds them."""

    def as_stored() -> Recording:
        with reading():
            size_bytes = path.stat().st_size if path.is_file() else 0
            recording = adapter(path, settings)
        return replace(recording, chunks=_guarded(recording.chunks, path, size_bytes))

    recording = as_stored()
    rate = f", {recording.radar.pulse_rate_hz:g} Hz" if recording.radar.pulse_rate_hz else ""
    recording = replace(recording, chunks=_hashed(recording, "content"), source_format=recording.source_format + rate)
    recording = real_if_so(narrowed(recording, settings), settings, lambda: narrowed(as_stored(), settings).chunks)
    recording = conditioned(replace(recording, chunks=_checked(recording)), settings)
    return replace(recording, chunks=(chunk for chunk in _hashed(recording, "converted") if len(chunk)))


def shard_name(stem: str, radar: Radar) -> str:
    return f"{stem}-{radar.gates}-{radar.channels}.{radar.doppler_bins or 0}"


def map_shard(shard: Path, lease: object) -> Array:
    """`lease` lives for as long as any view of the samples does."""
    _, gates, channels = shard.stem.split("-")
    bins = int(shard.suffix[1:])
    values = np.memmap(shard, np.float32 if bins else np.complex64, "r")
    values.lease = lease  # type: ignore[attr-defined]
    return values.reshape(-1, int(gates), int(channels), *([bins] if bins else []))


def _write(recording: Recording, file: IO[bytes], shard: str) -> Entry:
    offset, length = file.tell(), 0
    for chunk in recording.chunks:
        file.write(chunk.data)
        length += len(chunk)
    facts = recording.summary, recording.source_format, recording.annotations, recording.notices, recording.found
    return Entry(shard, offset, length, recording.radar, *facts, recording.extras)


def convert(jobs: Sequence[Job], adapter: Adapter, shard_stem: Path) -> Iterator[Entry | str]:
    """Append recordings to one shard for each sample shape. A bad file gives its fault in place of an entry."""
    for path, settings in jobs:
        try:
            recording = prepared(path, adapter, settings)
            name = shard_name(shard_stem.name, recording.radar)
            with shard_stem.with_name(name).open("ab") as shard:
                entry = _write(recording, shard, name)
            yield entry
        except InputError as error:
            yield str(error)
