"""An array that lies in a user's file. It is read, never mapped: a mapped file that shrinks kills the process."""

import math
import tempfile
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.formats.recording import shrank, slices

IN_MEMORY_BYTES = 64 << 20

Index = tuple[int | slice, ...]


def read_exactly(path: Path, offset: int, dtype: DTypeLike, count: int) -> Array:
    values = np.fromfile(path, dtype, count, offset=offset)
    if len(values) < count:
        raise shrank()
    return values


class FileArray:
    """In C order. Slices of the first axis are read on their own; any other needs a private copy of it all."""

    def __init__(self, path: Path, offset: int, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
        self.path, self.offset, self.dtype, self.shape = path, offset, np.dtype(dtype), shape
        if offset + math.prod(shape) * self.dtype.itemsize > path.stat().st_size:
            raise InputError("it is truncated: its header claims more than it holds. Save it again.")

    def __getitem__(self, index: Index) -> Array:
        if not isinstance(index[0], slice) or index[0] == slice(None):
            return np.asarray(self._copy[index])
        start, stop, _ = index[0].indices(self.shape[0])
        row = math.prod(self.shape[1:])
        return self._read(slice(start * row, stop * row)).reshape(-1, *self.shape[1:])[:, *index[1:]]

    def _read(self, part: slice) -> Array:
        offset = self.offset + part.start * self.dtype.itemsize
        return read_exactly(self.path, offset, self.dtype, part.stop - part.start)

    @cached_property
    def _copy(self) -> Array:
        count = math.prod(self.shape)
        if count * self.dtype.itemsize <= IN_MEMORY_BYTES:
            return self._read(slice(0, count)).reshape(self.shape)
        with tempfile.TemporaryFile() as file:
            file.writelines(self._read(part).data for part in slices(count))
            file.flush()
            return np.memmap(file, self.dtype, "r", shape=self.shape)


class Transposed:
    """The array of a file in Fortran order."""

    def __init__(self, stored: FileArray) -> None:
        self.stored, self.dtype, self.shape = stored, stored.dtype, stored.shape[::-1]

    def __getitem__(self, index: Index) -> Array:
        return self.stored[index[::-1]].T
