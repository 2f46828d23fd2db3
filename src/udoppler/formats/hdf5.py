"""HDF5, which includes MATLAB's v7.3."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats import acconeer
from udoppler.formats.arrays import from_array
from udoppler.formats.file_array import Index
from udoppler.formats.recording import Recording
from udoppler.formats.variables import Pair, choose, iq_names, joined, outermost_if_largest

MAX_COMPRESSION = 2000  # twice what deflate can reach
MAX_CELLS = 1000
MATLAB_NUMBERS = ("double", "single", "int", "uint")
UNWRITTEN_SHARE = 0.01
ELSEWHERE = "its samples are stored in other files. Save them in this one."


class _Array:
    """A data set, or one of its fields, as its author saw it: MATLAB writes axes in reverse."""

    def __init__(self, dataset: Any, field: str | None = None) -> None:
        self.dataset, self.values = dataset, dataset.fields(field) if field else dataset
        self.axis_step = -1 if "MATLAB_class" in dataset.attrs else 1
        self.shape, self.dtype = dataset.shape[:: self.axis_step], dataset.dtype[field] if field else dataset.dtype

    def __getitem__(self, index: Index) -> Array:
        block = np.asarray(self.values[index[:: self.axis_step]])
        return block.T if self.axis_step < 0 else block


def _arrays(name: str, item: Any, depth: int = 0) -> Iterator[tuple[str, _Array | Pair]]:
    """The numeric arrays in a data set: itself, its fields, or what the cells of a MATLAB cell array hold."""
    import h5py

    if isinstance(item, h5py.Group) and depth:
        for key in (key for key in item if isinstance(item.get(key, getlink=True), h5py.HardLink) and depth < 4):
            yield from _arrays(f"{name}.{key}", item[key], depth + 1)
    if not isinstance(item, h5py.Dataset) or not item.shape:
        return
    matlab_class = np.asarray(item.attrs.get("MATLAB_class", "double")).astype(str).item()
    if h5py.check_ref_dtype(item.dtype) and item.size <= MAX_CELLS and depth < 4:
        for number, reference in enumerate(filter(None, item[()].ravel()), 1):
            yield from _arrays(f"{name}{{{number}}}", item.file[reference], depth + 1)
    elif matlab_class.startswith(MATLAB_NUMBERS) and item.dtype.kind in "iufc":
        yield name, _Array(item)
    elif fields := [field for field in item.dtype.names or () if item.dtype[field].kind in "iufc"]:
        if pair := iq_names(fields) or (fields == ["f0", "f1"] and fields):
            yield name, Pair(*(_Array(item, field) for field in pair))
        else:
            yield from ((f"{name}.{field}", _Array(item, field)) for field in fields)


def _check_self_contained(file: Any, items: dict[str, Any]) -> None:
    """For a reader that finds its own way through the file, and so would follow a link out of it."""
    import h5py

    links = [
        group.get(key, getlink=True)
        for group in (file, *items.values())
        if isinstance(group, h5py.Group)
        for key in group
    ]
    if any(isinstance(link, h5py.ExternalLink) for link in links):
        raise InputError(ELSEWHERE)
    for name, item in items.items():
        if name.endswith(("data", "frame", "tick", "times")) and isinstance(item, h5py.Dataset) and item.shape:
            _check_written(item)


def _check_written(dataset: Any) -> None:
    if dataset.external or dataset.is_virtual:
        raise InputError(ELSEWHERE)
    chunks = math.prod(-(-size // step) for size, step in zip(dataset.shape, dataset.chunks or (), strict=False))
    is_short = dataset.nbytes > dataset.id.get_storage_size() * (MAX_COMPRESSION if dataset.chunks else 1)
    if is_short or (dataset.chunks and dataset.id.get_num_chunks() < chunks):
        raise InputError(
            f"it is truncated: part or all of {dataset.name} was never written. Cut that to what was, or save it again."
        )


def _ends_unwritten(dataset: Any) -> bool:
    """Space that was set aside in one piece reads as the fill value, which shows only in the samples."""
    axis = int(np.argmax(dataset.shape))
    count = min(
        max(round(dataset.shape[axis] * UNWRITTEN_SHARE), 2), max((1 << 20) * dataset.shape[axis] // dataset.size, 1)
    )
    return bool((dataset[(slice(None),) * axis + (slice(-count, None),)] == dataset.fillvalue).all())


def read_hdf5(path: Path, settings: Settings) -> Recording:
    import h5py

    file, items, arrays = h5py.File(path, "r"), dict[str, Any](), dict[str, Any]()
    file.visititems(lambda name, item: items.update({name: item}))  # follows no link to another file
    is_described = settings.axes and isinstance(items.get((settings.variable or "").lstrip("/")), h5py.Dataset)
    if (vendors_reader := acconeer.reader_for(items)) and not is_described:
        _check_self_contained(file, items)
        return vendors_reader(file, settings)
    for name, item in items.items():
        arrays.update(() if name.startswith("#") else _arrays(name, item))
    is_matlab = path.suffix.lower() == ".mat"
    parts = [arrays[name] for name in choose(outermost_if_largest(arrays, settings) if is_matlab else arrays, settings)]
    datasets = [(part.parts[0] if isinstance(part, Pair) else part).dataset for part in parts]
    for dataset in datasets:
        _check_written(dataset)
    recording = from_array(joined(parts), settings, "MATLAB" if is_matlab else "HDF5")
    if _ends_unwritten(datasets[0]):
        recording.notices.append("Its end holds only the fill value, as if it was never written, and is a dropout.")
    return recording
