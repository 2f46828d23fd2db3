"""One stateful resampler, for files and streams alike."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from udoppler.core.arrays import Array

HALF_WIDTH = 10  # zero crossings each side of the filter's peak, as in scipy.signal.resample_poly
RATE_TOLERANCE = 1e-6


class Resampler:
    """Changes the rate by `ratio` with no delay. The output does not depend on how the input is cut."""

    def __init__(self, ratio: float) -> None:
        for largest_up in (16, 128, 1024):
            inverse = Fraction(1 / ratio).limit_denominator(largest_up)
            if abs(inverse * ratio - 1) < RATE_TOLERANCE:
                break
        self.up, self.down = inverse.denominator, inverse.numerator
        widest = max(self.up, self.down)
        self.delay = -(-HALF_WIDTH * widest // self.down)  # in output samples
        offsets = np.arange(-self.delay * self.down, self.delay * self.down + 1)
        taps = np.sinc(offsets / widest) * np.kaiser(len(offsets), 5.0)
        # Every phase passes DC with the same gain, or a receiver's offset would turn into tones.
        phase = np.arange(len(taps)) % self.up
        self.taps = (taps / np.bincount(phase, taps)[phase]).astype(np.float32)
        self.history = -(-len(taps) // (self.up * self.down)) * self.down
        self.pending = np.empty(0, np.complex64)
        self.pending_start = -self.history  # always a multiple of `down`, which keeps the filter's phase
        self.received = self.emitted = 0

    def feed(self, samples: Array) -> Array:
        """The output samples that are complete now."""
        if self.up == self.down or not len(samples):
            return samples
        # Holding the first value, and later the last, keeps a DC offset from ringing at the ends.
        before = self.pending if self.received else np.full(self.history, samples[0])
        self.pending = np.concatenate([before, samples], dtype=np.complex64)
        self.received += len(samples)
        return self._emit(-(-self.received * self.up // self.down) - self.delay)

    def finish(self) -> Array:
        if not self.received:
            return self.pending
        self.pending = np.pad(self.pending, (0, self.history), mode="edge")
        return self._emit(-(-self.received * self.up // self.down))

    def run(self, chunks: Iterable[Array]) -> Iterator[Array]:
        yield from map(self.feed, chunks)
        yield self.finish()

    def _emit(self, end: int) -> Array:
        if end <= self.emitted:
            return self.pending[:0]
        from scipy.signal import upfirdn

        first = self.emitted + self.delay - self.pending_start * self.up // self.down
        out = np.empty(end - self.emitted, np.complex64)
        # Two real filters take half the arithmetic of one complex one.
        out.real, out.imag = (
            upfirdn(self.taps, part, self.up, self.down)[first : first + len(out)]
            for part in (self.pending.real, self.pending.imag)
        )
        self.emitted = end
        keep_from = (end + self.delay) // self.up * self.down - self.history
        keep_from = max(min(keep_from, self.received // self.down * self.down), self.pending_start)
        self.pending, self.pending_start = self.pending[keep_from - self.pending_start :], keep_from
        return out
