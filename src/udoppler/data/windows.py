"""Windows as references: a row, a shift and flips, turned into samples only when they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.radar import Framing
from udoppler.core.recipe import Flip

DOPPLER_FLIP, TIME_FLIP = 1, 2
FLIP_BITS: dict[Flip, int] = {"doppler": DOPPLER_FLIP, "time": TIME_FLIP, "both": DOPPLER_FLIP | TIME_FLIP}


@dataclass(frozen=True)
class Windows:
    """Window i starts `shift[i]` bursts into row `row[i]`, and is then flipped by the bits of `flips[i]`."""

    row: Array
    shift: Array
    flips: Array

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, index: Any) -> "Windows":
        return Windows(self.row[index], self.shift[index], self.flips[index])


def ranges(counts: Array) -> tuple[Array, Array]:
    """For counts (2, 3): the owners (0, 0, 1, 1, 1) and the places (0, 1, 0, 1, 2)."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


class Framed:
    """A track set cut into bursts. A window may slide into the next row only if that row is in the set."""

    def __init__(self, dataset: Dataset, framing: Framing) -> None:
        self.dataset, self.framing = dataset, framing
        self.offset, length, run = (dataset.layout[name].to_numpy() for name in ("offset", "length", "run"))
        self.bursts = length // framing.burst_samples
        window = framing.window_bursts
        if len(short := np.flatnonzero(2 * self.bursts < window)):
            raise InputError(
                f"{listing(map(dataset.name, short), 5)}: shorter than half a window, which is "
                f"{framing.describe(dataset.radar)}. Leave {'it' if len(short) == 1 else 'them'} out, "
                "or train with a smaller `--set window_bursts=N`."
            )
        self.order = np.lexsort((self.offset, run))
        before, after = self.order[:-1], self.order[1:]
        joins = (run[before] == run[after]) & (self.offset[before] + length[before] == self.offset[after])
        self.next_row = np.full(len(dataset), -1)
        self.next_row[before[joins]] = after[joins]
        self.reach = self.bursts + np.where(self.next_row >= 0, self.bursts[self.next_row], 0)
        self.last_shift = np.clip(self.reach - window, 0, self.bursts - 1)

    def covering(self) -> Windows:
        """The fewest windows that cover each row without leaving it. The last one ends where the row does."""
        window = self.framing.window_bursts
        row, place = ranges(-(-self.bursts // window))
        shift = np.minimum(place * window, np.maximum(self.bursts[row] - window, 0))
        return Windows(row, shift, np.zeros(len(row), np.int64))

    def burst_numbers(self, windows: Windows) -> Array:
        """(window, burst), counted from each row's start. A short row is continued by its reflection."""
        window = self.framing.window_bursts
        numbers = windows.shift[:, None] + np.arange(window)
        own = self.bursts[windows.row, None]
        if not (own < window).any():
            return numbers
        return np.where((own < window) & (numbers >= own), 2 * own - 1 - numbers, numbers)

    def samples_at(self, rows: Array, numbers: Array) -> Array:
        """float32 (..., pulse, 2) or (..., Doppler) for the bursts `numbers` of `rows`."""
        burst = self.framing.burst_samples
        block = self.dataset.store.gather(self.offset[rows] + numbers * burst, burst)
        block = block.reshape(*numbers.shape, *block.shape[numbers.ndim + 2 :])
        return block.view(np.float32).reshape(*block.shape, 2) if block.dtype.kind == "c" else block[..., 0]

    def body_bins_at(self, rows: Array, numbers: Array) -> Array:
        bins = self.dataset.store.body_bins
        if bins is None:
            return np.full(numbers.shape, -1)
        return np.asarray(bins[self.offset[rows] // self.framing.burst_samples + numbers], np.int64)

    def gather(self, windows: Windows) -> tuple[Array, Array]:
        """Samples and the tracker's bins, before any flip."""
        at = windows.row[:, None], self.burst_numbers(windows)
        return self.samples_at(*at), self.body_bins_at(*at)


class Catalogue:
    """Every (row, shift, flips) that a recipe allows, numbered without being stored."""

    def __init__(self, framed: Framed, shifts: Literal["all"] | Sequence[int], flips: Sequence[Flip]) -> None:
        self.framed, self.period = framed, framed.framing.window_bursts
        self.shifts = np.arange(self.period) if isinstance(shifts, str) else np.unique([0, *shifts])
        if self.shifts[-1] >= self.period:
            raise InputError(f"A shift of {self.shifts[-1]} is not within a window. Use 1 to {self.period - 1}.")
        self.flips = np.array([0, *(FLIP_BITS[flip] for flip in flips)])
        periods, rest = np.divmod(framed.last_shift, self.period)
        self.counts = (periods * len(self.shifts) + np.searchsorted(self.shifts, rest, "right")) * len(self.flips)
        self.starts = np.cumsum(self.counts) - self.counts

    def __len__(self) -> int:
        return int(self.starts[-1] + self.counts[-1])

    def __getitem__(self, numbers: Array) -> Windows:
        row = np.searchsorted(self.starts, numbers, "right") - 1
        place, flip = np.divmod(numbers - self.starts[row], len(self.flips))
        periods, shift = np.divmod(place, len(self.shifts))
        return Windows(row, periods * self.period + self.shifts[shift], self.flips[flip])
