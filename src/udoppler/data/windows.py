"""Windows as references: a row, a shift and flips, turned into samples only when they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.dataset import PLACE_COLUMNS, Dataset
from udoppler.core.errors import InputError, listing
from udoppler.core.front_end import Framing
from udoppler.core.recipe import Flip
from udoppler.dsp.dropouts import blank_dropouts, blank_value

DOPPLER_FLIP, TIME_FLIP = 1, 2
FLIP_BITS: dict[Flip, int] = {"doppler": DOPPLER_FLIP, "time": TIME_FLIP, "both": DOPPLER_FLIP | TIME_FLIP}
SWAY_SHARE = 1 / 8  # of a window: how far from the middle a short row may lie in training


@dataclass(frozen=True)
class Windows:
    """Window i starts `shift[i]` bursts into row `row[i]`, and is then flipped by the bits of `flips[i]`."""

    row: Array
    shift: Array
    flips: Array

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, index: Any) -> Windows:
        return Windows(self.row[index], self.shift[index], self.flips[index])

    @staticmethod
    def plain(row: Array, shift: Array) -> Windows:
        return Windows(row, shift, np.zeros(len(row), np.int64))


def ranges(counts: Array) -> tuple[Array, Array]:
    """For counts (2, 3): the owners (0, 0, 1, 1, 1) and the places (0, 1, 0, 1, 2)."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def as_floats(samples: Array) -> Array:
    """Complex samples with a last axis of I and Q. Others stay as they are."""
    return samples[..., None].view(np.float32) if samples.dtype.kind == "c" else samples


class Framed:
    """A data set cut into bursts, which are numbered from each row's start.

    A window may slide into the next row only if that row is in the set. A row that is shorter than a window lies
    in its middle, amid the rest of its recording, and beyond that amid blank bursts.
    """

    def __init__(self, dataset: Dataset, framing: Framing) -> None:
        self.dataset, self.framing = dataset, framing
        self.offset, length, before, after = (dataset.layout[name].to_numpy() for name in PLACE_COLUMNS)
        burst, window, run = framing.burst_samples, framing.window_bursts, dataset.layout["run"].to_numpy()
        self.bursts = length // burst
        self.order = np.lexsort((self.offset, run))
        earlier, later = self.order[:-1], self.order[1:]
        joins = (run[earlier] == run[later]) & (self.offset[earlier] + length[earlier] == self.offset[later])
        self.next_row = np.full(len(dataset), -1)
        self.next_row[earlier[joins]] = later[joins]
        reach = self.bursts + np.where(self.next_row >= 0, self.bursts[self.next_row], 0)

        self.first_burst, self.end_burst = -(before // burst), np.maximum((length + after) // burst, reach)
        is_centred = (self.bursts < window) & framing.centres_short_rows
        self.home_shift = np.where(is_centred, (self.bursts - window) // 2, 0)
        self.sway = np.where(is_centred, np.minimum(int(SWAY_SHARE * window), window - self.bursts), 0)
        self.last_shift = np.where(is_centred, self.home_shift, np.clip(reach - window, 0, self.bursts - 1))
        self._refuse_short_rows()

    def _refuse_short_rows(self) -> None:
        parts, name, bursts = 2, "half", self.bursts
        if self.framing.centres_short_rows:
            parts, name, bursts = 8, "an eighth of", self.end_burst - self.first_burst
        if len(short := np.flatnonzero(parts * bursts < self.framing.window_bursts)):
            raise InputError(
                f"{listing(map(self.dataset.name, short), 5)}: shorter than {name} a window, which is "
                f"{self.framing.describe(self.dataset.radar)}. Leave {'it' if len(short) == 1 else 'them'} out, "
                "or train a model with a smaller `window_bursts`."
            )

    def only(self, rows: Array) -> Framed:
        """Those rows alone: no window of theirs slides into another row."""
        return Framed(self.dataset[rows], self.framing)

    def covering(self) -> Windows:
        """The fewest windows that cover each row. The last one of a long row ends where the row does."""
        window = self.framing.window_bursts
        row, place = ranges(np.maximum(-(-self.bursts // window), 1))
        shift = np.minimum(place * window, np.maximum(self.bursts[row] - window, 0))
        return Windows.plain(row, shift + self.home_shift[row])

    def burst_numbers(self, windows: Windows) -> Array:
        """(window, burst)."""
        window = self.framing.window_bursts
        numbers = windows.shift[:, None] + np.arange(window)
        own = self.bursts[windows.row, None]
        if self.framing.centres_short_rows or not (own < window).any():
            return numbers
        return np.where((own < window) & (numbers >= own), 2 * own - 1 - numbers, numbers)

    def bursts_at(self, rows: Array, numbers: Array) -> Array:
        """(..., sample, *sample_shape) for the bursts `numbers` of `rows`."""
        burst, inside = self.framing.burst_samples, self._inside(rows, numbers)
        bursts = self.dataset.store.gather(self.offset[rows] + inside * burst, burst)
        bursts[inside != numbers] = blank_value(bursts)
        if self.framing.blanks_dropouts and bursts.dtype.kind == "c":
            blank_dropouts(bursts.reshape(-1, *bursts.shape[numbers.ndim :]))
        return bursts

    def body_bins_at(self, rows: Array, numbers: Array) -> Array:
        bins = self.dataset.store.body_bins
        if bins is None:
            return np.full(numbers.shape, -1)
        return np.asarray(bins[self.offset[rows] // self.framing.burst_samples + self._inside(rows, numbers)], np.int64)

    def _inside(self, rows: Array, numbers: Array) -> Array:
        return np.asarray(np.clip(numbers, self.first_burst[rows], self.end_burst[rows] - 1))

    def gather(self, windows: Windows) -> tuple[Array, Array]:
        """What a predictor takes, before any flip."""
        at, shape = (windows.row[:, None], self.burst_numbers(windows)), self.framing.input_shape(self.dataset.radar)
        return as_floats(self.bursts_at(*at)).reshape(len(windows), *shape), self.body_bins_at(*at)


class Catalogue:
    """Every (row, shift, flips) that a recipe allows, numbered without being stored."""

    def __init__(self, framed: Framed, shifts: Literal["all"] | Sequence[int], flips: Sequence[Flip]) -> None:
        self.framed, self.period = framed, framed.framing.window_bursts
        self.shifts = np.arange(self.period) if isinstance(shifts, str) else np.unique([0, *shifts])
        if self.shifts[-1] >= self.period:
            raise InputError(f"A shift of {self.shifts[-1]} is not within a window. Use 1 to {self.period - 1}.")
        self.flips = np.array([0, *(FLIP_BITS[flip] for flip in flips)])
        sway = framed.sway * isinstance(shifts, str)
        self.first_shift = framed.home_shift - sway
        periods, rest = np.divmod(framed.last_shift + sway - self.first_shift, self.period)
        self.counts = (periods * len(self.shifts) + np.searchsorted(self.shifts, rest, "right")) * len(self.flips)
        self.starts = np.cumsum(self.counts) - self.counts

    def __len__(self) -> int:
        return int(self.starts[-1] + self.counts[-1])

    def __getitem__(self, numbers: Array) -> Windows:
        row = np.searchsorted(self.starts, numbers, "right") - 1
        place, flip = np.divmod(numbers - self.starts[row], len(self.flips))
        periods, shift = np.divmod(place, len(self.shifts))
        return Windows(row, self.first_shift[row] + periods * self.period + self.shifts[shift], self.flips[flip])
