"""Which of a file's named arrays is the signal."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, unknown
from udoppler.core.settings import Settings, ambiguous
from udoppler.formats.file_array import Index
from udoppler.formats.recording import pairs_to_complex

MIN_SIGNAL_VALUES = 64  # smaller variables are settings saved beside the signal
TIME = re.compile(
    r"(t|ts|times?|timestamps?|secs?|seconds?|millis|micros|ms|us|elapsed|x-axis)(_(s|sec|ms|us|ns|stamps?|axis|vec))?"
    r"(\W.*)?",
    re.I,
)
PAIRS = [("i", "q"), ("re", "im"), ("real", "imag"), ("real", "imaginary"), ("r", "i"), ("inphase", "quadrature")]


class Pair:
    """I and Q from two real arrays of one shape."""

    def __init__(self, in_phase: Any, quadrature: Any) -> None:
        self.parts, self.shape, self.dtype = (in_phase, quadrature), in_phase.shape, np.dtype(np.complex64)

    def __getitem__(self, index: Index) -> Array:
        return pairs_to_complex(np.stack([part[index] for part in self.parts], -1))


def iq_names(names: Sequence[str]) -> list[str] | None:
    """The two names that differ only in saying I or Q, such as `adc_I` and `adc_Q`, in that order."""
    words = {name: re.findall(r"[^\W_]+", name.lower()) for name in names}
    for in_phase, quadrature in PAIRS:
        partners = {name: [quadrature if word == in_phase else word for word in words[name]] for name in names}
        found = [[one, other] for one in names for other in names if words[one] != partners[one] == words[other]]
        if len(found) == 1:
            return found[0]
    return None


def choose(arrays: Mapping[str, Any], settings: Settings) -> list[str]:
    """The signal's name, or those of its I and its Q. Each of `arrays` has a shape and a dtype."""
    spellings = {name.replace("/", "."): name for name in arrays}
    for key, names in (("columns", settings.columns), ("variable", settings.variable and [settings.variable])):
        wanted = [name.lstrip("/").replace("/", ".") for name in names or ()]
        if 0 < len(wanted) <= 2 and set(wanted) <= set(spellings):
            return [spellings[name] for name in wanted]
        if key == "variable" and settings.stated(key):
            raise unknown("variable", wanted[0], arrays)
    names = [name for name, array in arrays.items() if math.prod(array.shape) >= MIN_SIGNAL_VALUES]
    if not names:
        raise InputError("it has no numeric array long enough to be a recording. Save the samples as a plain variable.")
    names = [name for name in names if not _is_clock(name, arrays[name])] or names
    if len(names) == 1:
        return names
    pair = iq_names(names) if len(names) == 2 else None
    if pair and arrays[pair[0]].shape == arrays[pair[1]].shape and arrays[pair[0]].dtype.kind != "c":
        return pair
    choices = [*(f'variable = "{name}"' for name in names[:20]), f'columns = ["{names[0]}", "{names[1]}"]  # I, then Q']
    raise ambiguous("several of its variables or fields could be the signal", choices)


def _is_clock(name: str, array: Any) -> bool:
    is_vector = max(array.shape, default=0) == math.prod(array.shape) and array.dtype.kind != "c"
    return is_vector and bool(TIME.fullmatch(re.split(r"[./]", name)[-1]))


def joined(parts: Sequence[Any]) -> Any:
    if len(parts) == 2 and (parts[0].shape != parts[1].shape or "c" in (parts[0].dtype.kind, parts[1].dtype.kind)):
        raise InputError("its I and Q are not real arrays of one shape. Correct `columns` in dataset.toml.")
    return Pair(*parts) if len(parts) == 2 else parts[0]


def outermost_if_largest(arrays: Mapping[str, Any], settings: Settings) -> Mapping[str, Any]:
    """Without what MATLAB's structs and cells hold, where that is smaller than a plain variable: mere settings."""
    sizes = {name: math.prod(array.shape) for name, array in arrays.items() if not _is_clock(name, array)}
    plain = {name: array for name, array in arrays.items() if name.isidentifier()}
    is_named = settings.variable or settings.columns
    return plain if sizes and max(sizes, key=lambda name: sizes[name]) in plain and not is_named else arrays
