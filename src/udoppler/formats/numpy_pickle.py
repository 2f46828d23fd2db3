"""Pickles of NumPy arrays, read without running anything that they name.

NumPy's own constructors trust a pickle's state, and would build it an array of raw pointers. So the pickle
gets stand-ins that only take notes, and the arrays are made afterwards, from bytes.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code, self.byte_order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = state[1]


class _Array:
    def __init__(self, data: Any, dtype: Any, shape: Any, order: Any = "C", axis_order: Any = None) -> None:
        self.data, self.dtype, self.shape, self.order, self.axis_order = data, dtype, shape, order, axis_order

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, self.shape, self.dtype, is_fortran, self.data = state
        self.order = "F" if is_fortran else "C"

    def numbers(self) -> Array | None:
        dtype = np.dtype(self.dtype.code).newbyteorder(self.dtype.byte_order)
        if not np.issubdtype(dtype, np.number):
            return None
        flat = np.frombuffer(self.data, dtype)
        if self.order == "K":
            return flat.reshape(self.shape).transpose(self.axis_order)
        return flat.reshape(self.shape, order=self.order)


STAND_INS: dict[tuple[str, str], object] = {
    ("numpy", "ndarray"): "ndarray",
    ("numpy", "dtype"): _Dtype,
    **{(f"numpy.{core}.multiarray", "_reconstruct"): _Array for core in ("core", "_core")},
    **{(f"numpy.{core}.numeric", "_frombuffer"): _Array for core in ("core", "_core")},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in STAND_INS:
            raise InputError(
                f"it names {module}.{name}, which is not a NumPy array constructor, so it was refused and "
                "nothing in it was run. Get the file again from its source."
            )
        return STAND_INS[module, name]


def load_arrays(path: Path) -> dict[str, Array]:
    """The numeric arrays of a pickled dict. Anything else in the file is left out."""
    with path.open("rb") as file:
        loaded = _Unpickler(file).load()
    items = loaded.items() if isinstance(loaded, dict) else ()
    arrays = {key: value.numbers() for key, value in items if isinstance(value, _Array)}
    return {key: array for key, array in arrays.items() if array is not None}
