"""Bringing one radar's samples to another's velocity and time axes, or refusing to."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.dsp.resample import Resampler

SAME_WITHIN = 0.01  # a speed or a step rate that is off by this much changes no class
MAX_UPSAMPLING = 1.15  # beyond it, the empty band at the edges would pass for the noise floor
MAX_DOWNSAMPLING = 100_000
MAX_STRETCH = 100  # of a carrier, or of a spectrogram's time axis
MAX_REPEATED_FRAMES = 1.3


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


def require_clock(radar: Radar, source: object) -> float:
    """Samples a second, which times need."""
    if not radar.samples_per_s:
        line = "frame_period_s = 0.04" if radar.burst_pulses else "pulse_rate_hz = 1000"
        line = "column_rate_hz = 25" if radar.kind == "spectrogram" else line
        raise InputError(f"{source} does not say how long it lasts. Add the true value to dataset.toml:\n  {line}")
    return radar.samples_per_s


@dataclass(frozen=True)
class Match:
    """How samples of `have` map onto those of `want`, which come in bursts of `burst_samples`."""

    have: Radar
    want: Radar
    burst_samples: int

    @property
    def carrier_ratio(self) -> float:
        """How many times larger a speed's Doppler shift is for `have`."""
        return _ratio(self.want.carrier_hz, self.have.carrier_hz)

    @property
    def span_ratio(self) -> float:
        """The speeds that `want` covers, over those that `have` does. I/Q is resampled by this."""
        if self.have.pulse_rate_hz and self.want.pulse_rate_hz:
            return _ratio(self.have.pulse_rate_hz, self.want.pulse_rate_hz * self.carrier_ratio)
        return self.carrier_ratio

    @property
    def time_ratio(self) -> float:
        """Columns or separate bursts of `want`, for each one of `have`."""
        return _ratio(self.have.samples_per_s, self.want.samples_per_s)

    @property
    def is_unbroken_iq(self) -> bool:
        return self.have.kind == "iq" and not self.have.burst_pulses

    @property
    def hop(self) -> float:
        """Resampled pulses from one burst to the next. At another carrier bursts overlap, or leave gaps."""
        if not self.is_unbroken_iq:
            return self.burst_samples
        if self.want.burst_period_s and self.have.pulse_rate_hz:
            return self.want.burst_period_s * self.have.pulse_rate_hz * self.span_ratio
        return self.burst_samples * self.carrier_ratio

    @property
    def changes_nothing(self) -> bool:
        if self.span_ratio != 1:
            return False
        if self.have.kind == "spectrogram":
            return self.time_ratio == 1 and self.have.doppler_bins == self.want.doppler_bins
        keeps_time = self.hop == self.burst_samples if self.is_unbroken_iq else self.time_ratio == 1
        return keeps_time and self.have.directionless == self.want.directionless

    def obstacle(self) -> str | None:
        have, want = self.have, self.want
        if have.kind != want.kind:
            return "one is I/Q and the other a spectrogram. Train a model on data of this kind."
        if (have.gates, have.channels) != (want.gates, want.channels):
            return (
                f"it has {have.gates} × {have.channels} range gates and channels, where {want.gates} × {want.channels} "
                "are needed. Pick the same ones with `range_gates` or `channel` in dataset.toml, or train on such data."
            )
        if want.pulse_rate_hz and not have.pulse_rate_hz:
            return "its rate is not stated. Add the true one to dataset.toml, as in:\n  pulse_rate_hz = 1000"
        if have.directionless and not want.directionless:
            return "it has one real channel, which cannot tell approaching from receding. Train on such recordings."
        if not 1 / MAX_STRETCH <= self.carrier_ratio <= MAX_STRETCH:
            return f"the carriers differ over {MAX_STRETCH} times. Give the carrier in Hz, as in 24e9."
        if self.span_ratio > MAX_UPSAMPLING:
            return "it covers a narrower range of speeds. Record at a higher rate, or train on data from this radar."
        if self.span_ratio < 1 / MAX_DOWNSAMPLING:
            return f"it covers over {MAX_DOWNSAMPLING:,} times the range of speeds. Check its rate and carrier."
        if have.kind == "spectrogram" and self.time_ratio > MAX_STRETCH:
            return f"its columns last over {MAX_STRETCH} times as long. Check its time axis."
        if have.burst_pulses and (self.span_ratio != 1 or have.burst_pulses != self.burst_samples):
            return (
                f"it comes in separate bursts of {have.burst_pulses} pulses, which cannot be resampled or recut. "
                "Train on data from this radar."
            )
        if have.burst_pulses and self.time_ratio > MAX_REPEATED_FRAMES:
            return f"its bursts come {self.time_ratio:.2g} times as far apart. Train on data from this radar."
        return None


class Conformer:
    """A stream of `have` samples in; out come whole bursts, end to end, as `want` would have recorded them."""

    def __init__(self, match: Match, source: object, sharp_filter: bool = True) -> None:
        if cause := match.obstacle():
            raise InputError(f"{source} ({match.have}) cannot be brought to the axes needed: {cause}")
        self.match = match
        self.resampler = Resampler(match.span_ratio if match.is_unbroken_iq else 1, sharp_filter)
        self.retimer = _Retimer(match.time_ratio, blends=match.have.kind == "spectrogram")
        dtype = np.complex64 if match.want.kind == "iq" else np.float32
        self.nothing = np.empty((0, *match.want.sample_shape), dtype)
        self.frames = _Cutter(match.burst_samples, match.burst_samples, self.nothing)
        self.bursts = _Cutter(match.burst_samples, match.hop, self.nothing)

    @property
    def samples_a_burst(self) -> float:
        """Samples of `have` from one burst that comes out to the next."""
        if self.match.is_unbroken_iq:
            return self.match.hop * self.resampler.down / self.resampler.up
        return self.match.burst_samples / self.match.time_ratio

    def feed(self, samples: Array) -> Array:
        """(sample, *sample_shape) to (burst, sample, *sample_shape)."""
        match = self.match
        if match.have.kind == "spectrogram":
            return self.bursts.feed(self.retimer.feed(self._on_doppler_axis(samples)))
        if match.want.directionless and not match.have.directionless:
            samples = samples.real.astype(np.complex64)
        if match.is_unbroken_iq:
            return self.bursts.feed(self.resampler.feed(samples))
        return self.retimer.feed(self.frames.feed(samples))

    def finish(self) -> Array:
        rest = self.resampler.finish() if self.match.is_unbroken_iq else self.retimer.finish()
        return self.bursts.feed(rest.astype(self.nothing.dtype).reshape(-1, *self.nothing.shape[1:]))

    def run(self, chunks: Iterable[Array]) -> Iterator[Array]:
        yield from map(self.feed, chunks)
        yield self.finish()

    def _on_doppler_axis(self, columns: Array) -> Array:
        have_bins, want_bins = columns.shape[-1], self.nothing.shape[-1]
        if have_bins == want_bins and self.match.span_ratio == 1:
            return columns
        below, share = np.divmod(np.fft.fftfreq(want_bins) * self.match.span_ratio * have_bins, 1)
        lower, upper = (columns.take(below.astype(int) + step, -1, mode="wrap") for step in (0, 1))
        return np.asarray(lower + (upper - lower) * share, np.float32)


class _Cutter:
    """Cuts a stream into bursts of `length` that start `hop` apart."""

    def __init__(self, length: int, hop: float, nothing: Array) -> None:
        self.length, self.hop = length, hop
        self.pending, self.pending_start, self.bursts_cut = nothing, 0, 0

    def feed(self, samples: Array) -> Array:
        pending = np.concatenate([self.pending, samples])
        numbers = np.arange(self.bursts_cut, (self.pending_start + len(pending)) // self.hop + 2)
        starts = np.round(numbers * self.hop).astype(np.int64) - self.pending_start
        count = int(np.count_nonzero(starts + self.length <= len(pending)))
        used = min(int(starts[count]), len(pending))
        self.pending, self.pending_start = pending[used:].copy(), self.pending_start + used
        self.bursts_cut += count
        if self.hop == self.length:
            return pending[:used].reshape(count, self.length, *pending.shape[1:])
        return np.asarray(pending[starts[:count, None] + np.arange(self.length)])


class _Retimer:
    """Makes `ratio` items of each one, by interpolating between them or by taking the nearest."""

    def __init__(self, ratio: float, blends: bool) -> None:
        self.ratio, self.blends = ratio, blends
        self.last = np.empty(0, np.float32)
        self.received = self.emitted = 0

    def feed(self, items: Array) -> Array:
        if self.ratio == 1 or not len(items):
            return items
        known = np.concatenate([self.last if self.received else items[:1], items])
        first, self.received, self.last = self.received - 1, self.received + len(items), items[-1:].copy()
        numbers = np.arange(self.emitted, math.floor((self.received - 0.5) * self.ratio + 0.5))
        self.emitted += len(numbers)
        at = ((numbers + 0.5) / self.ratio - 0.5).clip(0, self.received - 1)
        if not self.blends:
            return np.asarray(known[at.round().astype(int) - first])
        lower, upper = (known[rounded(at).astype(int) - first] for rounded in (np.floor, np.ceil))
        return np.asarray(lower + (upper - lower) * (at % 1).reshape(-1, 1, 1, 1), np.float32)

    def finish(self) -> Array:
        """The last item is held until the time that it covers is over."""
        return self.last.repeat(max(round(self.received * self.ratio) - self.emitted, 0), 0)
