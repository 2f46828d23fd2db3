"""MATLAB's files up to v7. Those of v7.3 are HDF5."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.settings import Settings
from udoppler.formats.arrays import from_array
from udoppler.formats.hdf5 import read_hdf5
from udoppler.formats.recording import Recording, check_fits_in_memory
from udoppler.formats.variables import choose, joined, outermost_if_largest


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """The numeric arrays within structs and cells, named as in MATLAB. Objects are subclasses, and are left out."""
    if type(value) is not np.ndarray:
        return
    if value.dtype.kind in "iufc":
        yield name, value
    elif value.dtype.names or value.dtype.hasobject:
        for number, item in enumerate(value.ravel("F"), 1):
            for field in value.dtype.names or ():
                yield from _leaves(f"{name}({number}).{field}" if value.size > 1 else f"{name}.{field}", item[field])
            yield from _leaves(f"{name}{{{number}}}", item)


def _arrays(path: Path, as_classes: bool) -> dict[str, Array]:
    import scipy.io

    with warnings.catch_warnings(action="ignore"):
        loaded = scipy.io.loadmat(path, mat_dtype=as_classes)
    return dict(leaf for name, value in loaded.items() if not name.startswith("__") for leaf in _leaves(name, value))


def read_mat(path: Path, settings: Settings) -> Recording:
    import scipy.io

    if scipy.io.matlab.matfile_version(path)[0] == 2:
        return read_hdf5(path, settings)
    check_fits_in_memory(path.stat().st_size)
    arrays = _arrays(path, as_classes=False)
    if any(array.dtype.kind in "iu" and array.size > 1 for array in arrays.values()):
        # MATLAB stores whole doubles, and logicals, as small integers. Asking for classes drops imaginary parts.
        classed = _arrays(path, as_classes=True)
        arrays = {name: arrays[name] if arrays[name].dtype.kind == "c" else classed[name] for name in classed}
    names = choose(outermost_if_largest(arrays, settings), settings)
    return from_array(joined([arrays[name] for name in names]), settings, "MATLAB")
