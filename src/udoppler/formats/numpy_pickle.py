"""Pickles of NumPy arrays, read without running anything that they name."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError


def _empty_array(*_: object) -> Array:
    return np.empty(0)  # the pickle then sets its shape, type and contents


def _from_buffer(buffer: Any, dtype: Any, shape: Any, order: Any, axis_order: Any = None) -> Array:
    array = np.frombuffer(buffer, dtype)
    if order == "K" and axis_order is not None:
        return array.reshape(shape).transpose(axis_order)
    return array.reshape(shape, order=order)


# The class itself is never handed out: called directly, it can build an array of raw pointers.
ALLOWED: dict[tuple[str, str], object] = {
    ("numpy", "ndarray"): "ndarray",
    ("numpy", "dtype"): np.dtype,
    **{(f"numpy.{core}.multiarray", "_reconstruct"): _empty_array for core in ("core", "_core")},
    **{(f"numpy.{core}.numeric", "_frombuffer"): _from_buffer for core in ("core", "_core")},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in ALLOWED:
            raise InputError(
                f"it names {module}.{name}, which is not a NumPy array constructor, so it was refused and "
                "nothing in it was run. Get the file again from its source."
            )
        return ALLOWED[module, name]


def load_arrays(path: Path) -> Any:
    with path.open("rb") as file:
        return _Unpickler(file).load()
