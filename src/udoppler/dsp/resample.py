"""One stateful resampler, for files and streams alike."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache

import numpy as np

from udoppler.core.arrays import Array

RATE_TOLERANCE = 1e-6
FLAT_SHARE = 0.85  # of the slower rate's band, which the sharp filter leaves untouched
# Zero crossings each side of the peak, cut-off as a share of the band, and Kaiser's beta.
SHARP = 32, 0.94, 8.9  # 90 dB down from 1.03 of the band
GENTLE = 10, 1.0, 5.0  # as in scipy.signal.resample_poly: 54 dB down from 1.16
ROW_OUTPUTS = 8
TILE_INPUTS = 1 << 14


@lru_cache(maxsize=8)
def _taps(up: int, down: int, sharp: bool) -> Array:
    """A low-pass that reaches a whole number of output samples to each side."""
    half_width, cut_off, beta = SHARP if sharp else GENTLE
    widest = max(up, down)
    reach = -(-half_width * widest // down) * down
    offsets = np.arange(-reach, reach + 1)
    taps = np.sinc(offsets * cut_off / widest) * np.kaiser(len(offsets), beta)
    # Every phase passes DC with the same gain, or a receiver's offset would turn into tones.
    phase = np.arange(len(taps)) % up
    return np.asarray(taps / np.bincount(phase, taps)[phase], np.float32)


class Resampler:
    """Changes the rate along axis 0 by `ratio`, with no delay. The output does not depend on how the input is cut.

    `sharp=False` is the filter that format version 1 models learnt with.
    """

    def __init__(self, ratio: float, sharp: bool = True) -> None:
        for largest_up in (16, 128, 1024):
            inverse = Fraction(1 / ratio).limit_denominator(largest_up)
            if abs(inverse * ratio - 1) < RATE_TOLERANCE:
                break
        self.up, self.down = inverse.denominator, inverse.numerator
        taps = _taps(self.up, self.down, sharp)
        self.delay = len(taps) // 2 // self.down  # in output samples
        self.filter = (_MatrixFilter if sharp else _PolyphaseFilter)(taps, self.up, self.down)
        self.lead = -(-len(taps) // (self.up * self.down)) * self.down  # inputs that fill the filter
        self.last = np.empty(0, np.complex64)  # the latest sample
        self.spoilt = np.empty(0, np.int64)  # the outputs nearest to inputs that were not finite
        self.received = self.emitted = 0

    def feed(self, samples: Array) -> Array:
        """The output samples that are complete now."""
        if self.up == self.down or not len(samples):
            self.last = self.last if self.received else samples[:0]
            return samples
        parts = np.ascontiguousarray(samples, np.complex64).reshape(len(samples), -1).view(np.float32)
        if not np.isfinite(parts).all():
            places = self.received + np.flatnonzero(~np.isfinite(parts).all(1))
            self.spoilt = np.union1d(self.spoilt, places * self.up // self.down)
            parts = np.nan_to_num(parts, posinf=0, neginf=0)
        if not self.received:  # holding the first value, and later the last, keeps a DC offset from ringing
            self.filter.push(parts[:1].repeat(self.lead, 0))
        self.filter.push(parts)
        self.last = parts[-1:].copy().view(np.complex64).reshape(1, *samples.shape[1:])
        self.received += len(samples)
        return self._emit(-(-self.received * self.up // self.down) - self.delay)

    def finish(self) -> Array:
        if not self.received:
            return self.last
        self.filter.push(self.last.reshape(1, -1).view(np.float32).repeat(self.lead, 0))
        return self._emit(-(-self.received * self.up // self.down))

    def run(self, chunks: Iterable[Array]) -> Iterator[Array]:
        yield from map(self.feed, chunks)
        yield self.finish()

    def _emit(self, end: int) -> Array:
        if end <= self.emitted:
            return self.last[:0]
        skipped = self.delay + self.lead * self.up // self.down
        out = np.ascontiguousarray(self.filter.outputs(self.emitted + skipped, end + skipped)).view(np.complex64)
        if len(self.spoilt):
            places = np.arange(self.emitted, end)
            before, through = (np.searchsorted(self.spoilt, places + reach) for reach in (1 - self.delay, self.delay))
            out[through > before] = np.nan
            self.spoilt = self.spoilt[self.spoilt > end - self.delay]
        self.emitted = end
        return out.reshape(len(out), *self.last.shape[1:])


class _PolyphaseFilter:
    """SciPy's `upfirdn` over a stream of (sample, part), where parts are the real and imaginary ones."""

    def __init__(self, taps: Array, up: int, down: int) -> None:
        self.taps, self.up, self.down = taps, up, down
        self.pending: list[Array] = []
        self.start = 0  # of the pending inputs: always a multiple of `down`, which keeps the filter's phase

    def push(self, parts: Array) -> None:
        self.pending.append(parts.T.copy())

    def outputs(self, first: int, end: int) -> Array:
        from scipy.signal import upfirdn

        pending, origin = np.concatenate(self.pending, 1), self.start * self.up // self.down
        out = upfirdn(self.taps, pending, self.up, self.down)[:, first - origin : end - origin]
        keep_from = max((end * self.down - len(self.taps)) // (self.up * self.down) * self.down, self.start)
        self.pending, self.start = [pending[:, keep_from - self.start :]], keep_from
        return np.asarray(out.T)


class _MatrixFilter:
    """The same convolution as matrix products: each row of inputs adds its share to several rows of outputs.

    Products have one shape and lie on a fixed grid, so that their rounding does not depend on the cuts.
    """

    def __init__(self, taps: Array, up: int, down: int) -> None:
        periods = max(min(ROW_OUTPUTS // up, TILE_INPUTS // 64 // down), 1)
        self.row_inputs, self.row_outputs = periods * down, periods * up
        self.rows_reached = (len(taps) + up * (self.row_inputs - 1) - 1) // (down * self.row_outputs) + 1
        lags = down * np.arange(self.rows_reached * self.row_outputs) - up * np.arange(self.row_inputs)[:, None]
        self.matrix = np.where((lags >= 0) & (lags < len(taps)), taps[lags % len(taps)], 0)
        self.tile_rows = max(TILE_INPUTS // max(self.row_inputs, self.matrix.shape[1]), 8)
        self.tile = self.sums = np.empty((0, 0), np.float32)  # inputs, and the outputs that they add to, by part
        self.filled = self.done_start = 0
        self.done: list[Array] = []

    def push(self, parts: Array) -> None:
        if not self.tile.size:
            self.tile = np.zeros((parts.shape[1], self.tile_rows * self.row_inputs), np.float32)
            self.sums = np.zeros((parts.shape[1], self.row_outputs, self.tile_rows + self.rows_reached), np.float32)
        while len(parts):
            taken, parts = parts[: self.tile.shape[1] - self.filled], parts[self.tile.shape[1] - self.filled :]
            self.tile[:, self.filled : self.filled + len(taken)] = taken.T
            self.filled += len(taken)
            if self.filled == self.tile.shape[1]:
                sums = self._with_tile()
                self.done.append(self._in_order(sums))
                self.sums[..., : self.rows_reached], self.filled = sums[..., self.tile_rows :], 0

    def outputs(self, first: int, end: int) -> Array:
        # What is left of the previous tile's inputs meets only zeros of the matrix in the outputs that are due.
        known = np.concatenate([*self.done, self._in_order(self._with_tile())])
        out, whole = known[first - self.done_start : end - self.done_start], sum(map(len, self.done))
        used = min(end - self.done_start, whole)
        self.done, self.done_start = [known[used:whole].copy()], self.done_start + used
        return out

    def _with_tile(self) -> Array:
        """(part, output within a row, row)."""
        rows = self.tile.reshape(-1, self.tile_rows, self.row_inputs)
        shares = (self.matrix.T @ rows.swapaxes(1, 2)).reshape(len(rows), self.rows_reached, self.row_outputs, -1)
        sums = self.sums.copy()
        for ahead in range(self.rows_reached):
            sums[..., ahead : ahead + self.tile_rows] += shares[:, ahead]
        return sums

    def _in_order(self, sums: Array) -> Array:
        return sums[..., : self.tile_rows].T.reshape(-1, len(sums))
