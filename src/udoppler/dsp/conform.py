"""Bringing one radar's samples to another's velocity and time axes, or refusing to."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.dsp.resample import Resampler

SAME_WITHIN = 0.01  # a speed or a step rate that is off by this much changes no class
MAX_UPSAMPLING = 1.15  # beyond it, the empty band at the edges would pass for the noise floor


def _ratio(have: float | None, want: float | None) -> float:
    """want / have, or exactly 1 where they agree or either is unknown."""
    return want / have if have and want and not math.isclose(have, want, rel_tol=SAME_WITHIN) else 1.0


def assumptions(have: Radar, want: Radar) -> str | None:
    """What cannot be checked, and so is taken to match."""
    pairs = {"pulse rate": (have.pulse_rate_hz, want.pulse_rate_hz), "carrier": (have.carrier_hz, want.carrier_hz)}
    if have.kind == "spectrogram":
        pairs["column rate"] = have.samples_per_s, want.samples_per_s
    if unchecked := " and ".join(name for name, (ours, theirs) in pairs.items() if bool(ours) != bool(theirs)):
        return f"The {unchecked} of the data and the model cannot be compared, so a match is assumed."
    return None


class Conformer:
    """A stream of `have` samples in, bursts of `burst_samples` as `want` would have recorded them out.

    I/Q is resampled so that a Doppler bin means the same speed. With another carrier a burst then lasts
    another time, so bursts are cut with an overlap or a gap, to keep their spacing.
    """

    def __init__(self, have: Radar, want: Radar, burst_samples: int, source: object) -> None:
        self.have, self.want, self.burst_samples = have, want, burst_samples
        carrier_ratio = _ratio(want.carrier_hz, have.carrier_hz)
        self.rate_ratio = _ratio(have.pulse_rate_hz, want.pulse_rate_hz and want.pulse_rate_hz * carrier_ratio)
        if not (have.pulse_rate_hz and want.pulse_rate_hz):
            self.rate_ratio = carrier_ratio
        self.hop = burst_samples * carrier_ratio
        if want.burst_period_s and have.pulse_rate_hz and have.kind == "iq":
            self.hop = want.burst_period_s * have.pulse_rate_hz * self.rate_ratio
        self.time_ratio = _ratio(have.samples_per_s, want.samples_per_s)
        if have.burst_pulses or have.kind == "spectrogram":
            self.hop = burst_samples
        if cause := self._obstacle():
            raise InputError(f"{source} ({have}) cannot be brought to the axes needed ({want}): {cause}")
        self.resampler = Resampler(self.rate_ratio if have.kind == "iq" else 1)
        self.pending: Array | None = None
        self.pending_start = self.bursts_cut = 0

    def _obstacle(self) -> str | None:
        have, want = self.have, self.want
        if have.kind != want.kind:
            return "one is I/Q and the other a spectrogram. Train a model on data of this kind."
        if want.pulse_rate_hz and not have.pulse_rate_hz:
            return (
                f"its rate is not stated. Add the true one to dataset.toml:\n  pulse_rate_hz = {want.pulse_rate_hz:g}"
            )
        if have.directionless and not want.directionless:
            return "it has one real channel, which cannot tell approaching from receding. Train on such recordings."
        if self.rate_ratio > MAX_UPSAMPLING:
            return "it covers a narrower range of speeds. Record at a higher rate, or train on data from this radar."
        if have.burst_pulses and (self.rate_ratio, self.time_ratio, have.burst_pulses) != (1, 1, self.burst_samples):
            return "it comes in separate bursts, which cannot be resampled. Train on data from this radar."
        return None

    @property
    def samples_ratio(self) -> float:
        """Samples after resampling, for each one before."""
        return self.resampler.up / self.resampler.down if self.have.kind == "iq" else self.time_ratio

    @property
    def changes_nothing(self) -> bool:
        if self.have.kind == "spectrogram":
            return (self.rate_ratio, self.time_ratio, self.have.doppler_bins) == (1, 1, self.want.doppler_bins)
        return (self.rate_ratio, self.hop, self.have.directionless) == (1, self.burst_samples, self.want.directionless)

    def feed(self, samples: Array) -> Array:
        """Whole bursts, end to end. A spectrogram must come in one piece."""
        if self.have.kind == "spectrogram":
            return samples if self.changes_nothing else self._interpolate(samples)
        if self.want.directionless:
            samples = samples.real.astype(np.complex64)
        return self._cut(self.resampler.feed(samples))

    def finish(self) -> Array:
        return self._cut(self.resampler.finish())

    def run(self, chunks: Iterable[Array]) -> Iterator[Array]:
        yield from map(self.feed, chunks)
        if self.have.kind == "iq":
            yield self.finish()

    def _cut(self, samples: Array) -> Array:
        pending = samples if self.pending is None else np.concatenate([self.pending, samples])
        numbers = np.arange(self.bursts_cut, (self.pending_start + len(pending)) // self.hop + 2)
        starts = np.round(numbers * self.hop).astype(np.int64) - self.pending_start
        whole = starts[starts + self.burst_samples <= len(pending)]
        used = min(int(starts[len(whole)]), len(pending))
        self.pending, self.pending_start = pending[used:].copy(), self.pending_start + used
        self.bursts_cut += len(whole)
        return np.ravel(pending[whole[:, None] + np.arange(self.burst_samples)])

    def _interpolate(self, columns: Array) -> Array:
        from scipy.ndimage import map_coordinates

        count = max(round(len(columns) * self.time_ratio), 1)
        times = np.clip((np.arange(count) + 0.5) / self.time_ratio - 0.5, 0, len(columns) - 1)
        bins = np.fft.fftfreq(self.want.doppler_bins or 1) * self.rate_ratio * columns.shape[1]
        return np.asarray(map_coordinates(columns, np.meshgrid(times, bins, indexing="ij"), order=1, mode="grid-wrap"))
