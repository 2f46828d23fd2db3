"""A time-Doppler picture, with axes in m/s and seconds where the radar is known."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from udoppler.core.arrays import Array
from udoppler.core.radar import Radar
from udoppler.dsp.motion import burst_power, is_one_sided, lower_quartile
from udoppler.report.style import POWER_COLOURS, VERMILION

FLOOR_BELOW_MEDIAN_DB = 8.686  # one neper of magnitude, as in the published plots
MAX_COLUMNS, PIECE_VALUES = 2048, 1 << 20


def pooled(columns: Array, factor: int) -> Array:
    """The maximum over each `factor` columns."""
    return np.asarray(np.fmax.reduceat(columns, np.arange(0, len(columns), factor)))


def drawn_columns(bursts: Array, transform: Callable[[Array], Array]) -> Array:
    """Every burst's column, pooled as it is made where there are more than a picture is wide."""
    factor = -(-len(bursts) // MAX_COLUMNS)
    step = factor * max(PIECE_VALUES // (factor * bursts[0].size), 1)
    return np.concatenate([pooled(transform(bursts[at : at + step]), factor) for at in range(0, len(bursts), step)])


@dataclass(frozen=True)
class DopplerAxes:
    radar: Radar
    burst_samples: int

    @cached_property
    def bins(self) -> int:
        return self.radar.doppler_bins or self.burst_samples

    @property
    def time_unit(self) -> tuple[float, str]:
        rate = self.radar.samples_per_s
        return (self.burst_samples / rate, "Time (s)") if rate else (1, "Time (bursts)")

    @property
    def doppler_unit(self) -> tuple[float, str]:
        if span := self.radar.velocity_span_m_s:
            return span / self.bins, "Speed (m/s)" if self.radar.directionless else "Approach speed (m/s)"
        rate_hz = self.radar.pulse_rate_hz
        return (rate_hz / self.bins, "Doppler (Hz)") if rate_hz else (1, "Doppler (bins)")

    @property
    def signed_bins(self) -> Array:
        """Of a picture's rows, from the bottom."""
        return np.arange(self.bins // 2 + 1) if is_one_sided(self.radar) else np.arange(self.bins) - self.bins // 2

    def as_bursts(self, samples: Array) -> Array:
        """(sample, *sample_shape) to (burst, sample, *sample_shape)."""
        count = len(samples) // self.burst_samples
        return samples[: count * self.burst_samples].reshape(count, self.burst_samples, *samples.shape[1:])

    def columns_db(self, bursts: Array) -> Array:
        """(burst, row), with NaN where there is no power at all."""
        power = burst_power(bursts, self.radar)[:, self.signed_bins]
        return np.asarray(10 * np.log10(np.where(power > 0, power, np.nan)))

    def snr_db(self, bursts: Array) -> float:
        """The strongest moving shift, on average, over the noise."""
        profile = burst_power(bursts, self.radar).mean(0) + 1e-30
        return float(10 * np.log10(profile[2:-1].max() / lower_quartile(profile)[0]))

    def extent(self, first: float, end: float) -> tuple[float, float, float, float]:
        """Of those bursts."""
        low, high = (self.signed_bins[[0, -1]] + [-0.5, 0.5]) * self.doppler_unit[0]
        return first * self.time_unit[0], end * self.time_unit[0], low, high

    def draw(self, axes: Axes, columns_db: Array, first: float, end: float, colours: str = POWER_COLOURS) -> AxesImage:
        finite = columns_db[np.isfinite(columns_db)]
        low, high = (np.median(finite) - FLOOR_BELOW_MEDIAN_DB, finite.max()) if len(finite) else (0, 1)
        axes.set(xlabel=self.time_unit[1], ylabel=self.doppler_unit[1], facecolor="0.6")
        extent = self.extent(first, end)
        return axes.imshow(columns_db.T, colours, aspect="auto", origin="lower", extent=extent, vmin=low, vmax=high)

    def zoom(self, axes: Axes, band_share: float) -> None:
        reach = (math.ceil(band_share * self.bins / 2) + 0.5) * self.doppler_unit[0]
        low, high = self.extent(0, 1)[2:]
        axes.set_ylim(max(-reach, low), min(reach, high))

    def mark_tracker(self, axes: Axes, body_bins: Array, first: int = 0, heights: Array | None = None) -> None:
        """`heights` places each Doppler bin, on axes that do not show speed."""
        if heights is None:
            heights = np.fft.fftfreq(self.bins, 1 / self.bins) * self.doppler_unit[0]
        if len(known := np.flatnonzero(body_bins >= 0)):
            points = (first + known + 0.5) * self.time_unit[0], heights[body_bins[known] % len(heights)]
            axes.plot(*points, ".", color=VERMILION, ms=3 if len(body_bins) < 400 else 1, label="tracker")
