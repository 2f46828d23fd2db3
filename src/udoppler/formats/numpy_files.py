"""NumPy's .npy and .npz."""

import math
import threading
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats import acconeer
from udoppler.formats.arrays import from_array
from udoppler.formats.file_array import FileArray, Transposed
from udoppler.formats.recording import Recording, check_fits_in_memory
from udoppler.formats.variables import choose, joined

# NumPy parses a header with `ast`, which in CPython 3.11 fails at random when two threads use it.
_PARSING = threading.Lock()


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]


def _header(file: IO[bytes]) -> _Header:
    version = np.lib.format.read_magic(file)
    read = np.lib.format.read_array_header_1_0 if version[0] == 1 else np.lib.format.read_array_header_2_0
    with _PARSING:
        return _Header(*read(file))


def open_npy(path: Path) -> FileArray | Transposed:
    with path.open("rb") as file:
        header = _header(file)
        if header.dtype.hasobject:
            raise InputError("it holds Python objects, which are never loaded. Save the samples as a numeric array.")
        stored = FileArray(path, file.tell(), header.dtype, header.shape[:: -1 if header.is_fortran else 1])
    return Transposed(stored) if header.is_fortran else stored


def read_npy(path: Path, settings: Settings) -> Recording:
    return from_array(open_npy(path), settings, "NumPy")


def read_npz(path: Path, settings: Settings) -> Recording:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for member in (member for member in archive.infolist() if member.filename.endswith(".npy")):
            with archive.open(member) as file:
                header = headers[member.filename.removesuffix(".npy")] = _header(file)
            if not header.dtype.hasobject and math.prod(header.shape) * header.dtype.itemsize > member.file_size:
                raise InputError(f"it is truncated: {member.filename} claims more than it holds. Save it again.")
    is_vendors = acconeer.reader_for(headers) and not (settings.axes and settings.variable in headers)
    numeric = {name: header for name, header in headers.items() if header.dtype.kind in "iufc"}
    names = list(headers) if is_vendors else choose(numeric, settings)
    check_fits_in_memory(sum(math.prod(headers[name].shape) * headers[name].dtype.itemsize for name in names))
    with _PARSING, np.load(path, allow_pickle=False) as file:
        arrays = {name: file[name] for name in names}
    if is_vendors:
        return acconeer.read_a111(arrays, settings)
    return from_array(joined(list(arrays.values())), settings, "NumPy")
