"""Files that hold arrays: NumPy, MATLAB and HDF5."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, unknown
from udoppler.core.settings import Settings, ambiguous
from udoppler.formats.acconeer import is_a121, read_a121
from udoppler.formats.arrays import from_array
from udoppler.formats.file_array import FileArray, Transposed
from udoppler.formats.recording import Recording, check_fits_in_memory, pairs_to_complex

MIN_SIGNAL_VALUES = 64  # smaller variables are settings saved beside the signal
MAX_COMPRESSION = 2000  # twice what deflate can reach
NOT_NUMERIC = {"char", "cell", "struct", "logical", "sparse", "object", "function"}


def _choose_variable(sizes: Mapping[str, int], settings: Settings) -> str:
    if (wanted := (settings.variable or "").lstrip("/")) in sizes:
        return wanted
    if settings.stated("variable"):
        raise unknown("variable", wanted, sizes)
    names = [name for name, size in sizes.items() if size >= MIN_SIGNAL_VALUES]
    if not names:
        raise InputError("it has no numeric array long enough to be a recording. Save the samples as a plain variable.")
    if len(names) > 1:
        raise ambiguous("several of its variables could be the signal", [f'variable = "{name}"' for name in names])
    return names[0]


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    version = np.lib.format.read_magic(file)
    return (np.lib.format.read_array_header_1_0 if version[0] == 1 else np.lib.format.read_array_header_2_0)(file)


def open_npy(path: Path) -> FileArray | Transposed:
    with path.open("rb") as file:
        shape, is_fortran, dtype = _npy_header(file)
        if dtype.hasobject:
            raise InputError("it holds Python objects, which are never loaded. Save the samples as a numeric array.")
        stored = FileArray(path, file.tell(), dtype, shape[::-1] if is_fortran else shape)
    return Transposed(stored) if is_fortran else stored


def read_npy(path: Path, settings: Settings) -> Recording:
    return from_array(open_npy(path), settings, "NumPy")


def read_npz(path: Path, settings: Settings) -> Recording:
    with zipfile.ZipFile(path) as archive:
        sizes = {}
        for member in archive.infolist():
            with archive.open(member) as file:
                shape, _, dtype = _npy_header(file)
            if dtype.kind in "iufc":
                if math.prod(shape) * dtype.itemsize > member.file_size:
                    raise InputError(f"it is truncated: {member.filename} claims more than it holds. Save it again.")
                sizes[member.filename.removesuffix(".npy")] = math.prod(shape)
        member = archive.getinfo(f"{_choose_variable(sizes, settings)}.npy")
        check_fits_in_memory(member.file_size)
        with archive.open(member) as file:
            return from_array(np.lib.format.read_array(file, allow_pickle=False), settings, "NumPy")


def read_mat(path: Path, settings: Settings) -> Recording:
    import scipy.io

    if scipy.io.matlab.matfile_version(path)[0] == 2:  # v7.3
        return read_hdf5(path, settings)
    sizes = {name: math.prod(shape) for name, shape, kind in scipy.io.whosmat(path) if kind not in NOT_NUMERIC}
    name = _choose_variable(sizes, settings)
    check_fits_in_memory(8 * sizes[name])
    return from_array(scipy.io.loadmat(path, variable_names=[name])[name], settings, "MATLAB")


class _Hdf5Array:
    """A data set as its author saw it. MATLAB writes axes in reverse, and complex numbers as records."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.axis_step = -1 if "MATLAB_class" in dataset.attrs else 1
        self.shape = dataset.shape[:: self.axis_step]
        names = dataset.dtype.names or ()
        self.fields = sorted(names, key=lambda name: name.lower().startswith(("im", "q"))) if len(names) == 2 else []
        self.dtype = np.dtype(np.complex64) if self.fields else dataset.dtype

    def __getitem__(self, index: tuple[int | slice, ...]) -> Array:
        block = np.asarray(self.dataset[index[:: self.axis_step]])
        if self.fields:
            block = pairs_to_complex(np.stack([block[name] for name in self.fields], -1))
        return block.T if self.axis_step < 0 else block


def read_hdf5(path: Path, settings: Settings) -> Recording:
    import h5py

    file, sizes = h5py.File(path, "r"), {}
    if is_a121(file) and not isinstance(file.get(settings.variable or "/"), h5py.Dataset):
        return read_a121(file, settings)

    def note(name: str, item: Any) -> None:
        is_text = item.attrs.get("MATLAB_class") in (b"char", b"logical")
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "iufcV" and not is_text and not name.startswith("#"):
            sizes[name] = item.size or 0

    file.visititems(note)  # follows no link to another file
    dataset = file[_choose_variable(sizes, settings)]
    if dataset.external or dataset.is_virtual:
        raise InputError("its samples are stored in other files. Save them in this one.")
    if dataset.nbytes > dataset.id.get_storage_size() * (MAX_COMPRESSION if dataset.compression else 1):
        raise InputError(f"it is truncated: {dataset.name} claims more than it holds. Save it again.")
    return from_array(_Hdf5Array(dataset), settings, "HDF5")
