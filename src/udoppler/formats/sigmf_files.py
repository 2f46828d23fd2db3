"""Where a SigMF recording's files are: side by side, in a collection, or in an archive."""

import json
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

from udoppler.core.errors import InputError

META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
SUFFIXES = (META, DATA, COLLECTION, *ARCHIVES)
MAX_META_BYTES = 1 << 28


@dataclass(frozen=True)
class Stream:
    """One recording's metadata, and its open samples."""

    meta: dict[str, Any]
    data: IO[bytes]
    size_bytes: int


def _json(file: IO[bytes]) -> Any:
    with file:
        return json.loads(file.read(MAX_META_BYTES))


def _beside(name: str) -> str:
    if PurePath(name.replace("\\", "/")).name != name:
        raise InputError(f"it names {name}, which lies in another folder. Put that beside the metadata.")
    return name


def _data_name(meta_name: str, meta: dict[str, Any]) -> str:
    if meta["global"].get("core:metadata_only") and not meta["global"].get("core:dataset"):
        raise InputError("it is metadata only, with no samples. Get its data set, or leave it out.")
    return _beside(meta["global"].get("core:dataset") or meta_name.removesuffix(META) + DATA)


def _stream_names(collection: Any) -> list[str]:
    streams = collection["collection"].get("core:streams")
    if not streams:
        raise InputError("its collection lists no core:streams. Give the recordings themselves.")
    names = (stream["name"] if isinstance(stream, dict) else stream[0] for stream in streams)
    return [_beside(name.removesuffix(META)) + META for name in names]


def sigmf_files(path: Path) -> list[Path]:
    """The files that hold one recording, with metadata before its samples. An archive is one file."""
    if path.name.lower().endswith(ARCHIVES):
        return [path]
    if path.suffix.lower() == COLLECTION:
        metas = map(path.with_name, _stream_names(_json(path.open("rb"))))
        return [path, *(file for meta in metas for file in sigmf_files(meta))]
    meta = path.with_suffix(META)
    return [meta, meta.with_name(_data_name(meta.name, _json(meta.open("rb"))))]


def _members(path: Path) -> tuple[dict[str, int], Callable[[str], Any]]:
    """An archive's files with their sizes, and how to open one. Nothing is unpacked onto the disk."""
    if path.suffix.lower() == ".zip":
        zipped = zipfile.ZipFile(path)
        return {member.filename: member.file_size for member in zipped.infolist()}, zipped.open
    archive = tarfile.open(path)  # noqa: SIM115 - its members are read later
    return {member.name: member.size for member in archive if member.isfile()}, archive.extractfile


def open_streams(path: Path) -> list[Stream]:
    """One for a recording, and one for each member of a collection."""
    if not path.name.lower().endswith(ARCHIVES):
        files = [file for file in sigmf_files(path) if file.suffix.lower() != COLLECTION]
        pairs = zip(files[::2], files[1::2], strict=True)
        return [Stream(_json(meta.open("rb")), data.open("rb"), data.stat().st_size) for meta, data in pairs]
    sizes, opened = _members(path)
    # Archivers on macOS add a `._name` beside each file.
    names = {name: PurePosixPath(name) for name in sizes if not PurePosixPath(name).name.startswith(".")}
    metas = [name for name in names if name.endswith(META)]
    if collections := [name for name in names if name.endswith(COLLECTION)]:
        by_name = {names[name].name: name for name in metas}
        metas = [by_name[name] for name in _stream_names(_json(opened(collections[0])))]
    elif len(metas) > 1:
        raise InputError("it holds several recordings. Unpack it, and give the folder.")
    if not metas:
        raise InputError(f"it is truncated, or holds no {META} file. Copy it again.")
    streams, by_path = [], {member: name for name, member in names.items()}
    for name in metas:
        meta = _json(opened(name))
        data = by_path.get(names[name].with_name(_data_name(names[name].name, meta)))
        if data is None:
            raise InputError(f"it is truncated, or holds no samples for {name}. Copy it again.")
        streams.append(Stream(meta, opened(data), sizes[data]))
    return streams
