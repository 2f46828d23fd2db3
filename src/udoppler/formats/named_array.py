"""An array on disk whose axes have names, read a piece at a time."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, listing
from udoppler.core.settings import FILE_NAME, ambiguous
from udoppler.formats.recording import full_scale, pairs_to_complex


@dataclass(frozen=True)
class NamedArray:
    """`values` has a shape and takes slices. `names` has "" for an axis of length one that has no name."""

    values: Any
    names: Sequence[str]

    @classmethod
    def of(cls, values: Any, axes: Sequence[str], needed: Collection[str], optional: Collection[str]) -> NamedArray:
        if len(set(axes)) != len(axes) or not set(needed) <= set(axes) <= {*needed, *optional}:
            also = f", and may name {listing(optional)}" if optional else ""
            raise InputError(f"`axes` in {FILE_NAME} must name {listing(needed)} once each{also}.")
        if len(axes) == len(values.shape):
            return cls(values, axes)
        if len(axes) != len(long_axes(values)):
            raise InputError(f"it has shape {values.shape}, but {FILE_NAME} names {len(axes)} axes. Correct `axes`.")
        remaining = iter(axes)
        return cls(values, [next(remaining) if size != 1 else "" for size in values.shape])

    def size(self, name: str) -> int:
        return int(self.values.shape[self.names.index(name)]) if name in self.names else 1

    @property
    def is_complex(self) -> bool:
        return "iq" in self.names or self.values.dtype.kind == "c"

    def take(self, order: Sequence[str], **where: int | slice) -> Array:
        """The axes in `order` (length one if absent). Any other axis is fixed at the index given, or at 0."""
        index = tuple(where.get(name, slice(None) if name in order else 0) for name in self.names)
        kept = [name for name in self.names if name in order]
        block = np.asarray(self.values[index]).transpose([kept.index(name) for name in order if name in kept])
        return np.expand_dims(block, [place for place, name in enumerate(order) if name not in kept])

    @np.errstate(over="ignore")
    def signal(self, order: Sequence[str], **where: int | slice) -> Array:
        """As `take`, at full scale, with an `iq` axis turned into complex numbers."""
        if "iq" in self.names:
            if self.size("iq") != 2 or self.values.dtype.kind == "c":
                raise InputError(f"its `iq` axis does not hold two real numbers. Correct `axes` in {FILE_NAME}.")
            return pairs_to_complex(self.take([*order, "iq"], **where))
        block = self.take(order, **where)
        return block.astype(np.complex64) if self.is_complex else full_scale(block)


def long_axes(values: Any) -> list[int]:
    return [size for size in values.shape if size != 1]


def unknown_axes(values: Any, *choices: Sequence[str]) -> InputError:
    lines = [f"axes = {json.dumps(list(choice))}" for choice in choices]
    return ambiguous(f"it has shape {values.shape}, and the order of its axes is not stated", lines)
