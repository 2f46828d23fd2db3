"""A time-Doppler picture, with axes in m/s and seconds where the radar is known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from udoppler.core.arrays import Array
from udoppler.core.radar import Framing, Radar
from udoppler.nn.floors import scene_floor, signed_bins
from udoppler.nn.spectrum import NEPERS_PER_DB, BurstSpectrum, bridge_dead_bursts
from udoppler.report.style import POWER_COLOURS, VERMILION

FLOOR_BELOW_MEDIAN_DB = 8.686  # one neper of magnitude, as in the published plots


def pooled(columns: Array, factor: int) -> Array:
    """The maximum over each `factor` columns."""
    return np.asarray(np.fmax.reduceat(columns, np.arange(0, len(columns), factor)))


@dataclass(frozen=True)
class DopplerAxes:
    radar: Radar
    framing: Framing

    @cached_property
    def spectrum(self) -> BurstSpectrum:
        return BurstSpectrum(self.radar, self.framing)

    @property
    def time_unit(self) -> tuple[float, str]:
        burst_s = self.framing.burst_s(self.radar)
        return (burst_s, "Time (s)") if burst_s else (1, "Time (bursts)")

    @property
    def doppler_unit(self) -> tuple[float, str]:
        if span := self.radar.velocity_span_m_s:
            return span / self.spectrum.bins, "Speed (m/s)" if self.radar.directionless else "Approach speed (m/s)"
        rate_hz = self.radar.pulse_rate_hz
        return (rate_hz / self.spectrum.bins, "Doppler (Hz)") if rate_hz else (1, "Doppler (bins)")

    def columns_db(self, samples: Array) -> Array:
        """(..., Doppler), with zero Doppler first."""
        return np.asarray(self.spectrum(torch.tensor(samples)).numpy() / NEPERS_PER_DB)

    def snr_db(self, windows: Array) -> Array:
        """For each window: its strongest Doppler bin, on average, over the noise and clutter there."""
        profile = bridge_dead_bursts(self.spectrum(torch.tensor(windows))).mean(1)
        lift = profile - scene_floor(profile, self.radar.directionless)
        return np.asarray(lift.amax(1).numpy() / NEPERS_PER_DB)

    def extent(self, bursts: float) -> tuple[float, float, float, float]:
        bins, per_bin = self.spectrum.bins, self.doppler_unit[0]
        return 0, bursts * self.time_unit[0], (-(bins // 2) - 0.5) * per_bin, ((bins + 1) // 2 - 0.5) * per_bin

    def draw(
        self, axes: Axes, columns_db: Array, bursts: float | None = None, colours: str = POWER_COLOURS
    ) -> AxesImage:
        image = np.fft.fftshift(columns_db, 1).T
        finite = image[np.isfinite(image)]
        low, high = (np.median(finite) - FLOOR_BELOW_MEDIAN_DB, finite.max()) if len(finite) else (0, 1)
        axes.set(xlabel=self.time_unit[1], ylabel=self.doppler_unit[1])
        extent = self.extent(bursts or len(columns_db))
        return axes.imshow(image, colours, aspect="auto", origin="lower", extent=extent, vmin=low, vmax=high)

    def mark_tracker(self, axes: Axes, body_bins: Array, heights: Array | None = None) -> None:
        """`heights` places each Doppler bin, on axes that do not show speed."""
        if heights is None:
            heights = signed_bins(self.spectrum.bins).numpy() * self.doppler_unit[0]
        if len(known := np.flatnonzero(body_bins >= 0)):
            points = (known + 0.5) * self.time_unit[0], heights[body_bins[known] % len(heights)]
            axes.plot(*points, ".", color=VERMILION, ms=3 if len(body_bins) < 400 else 1, label="Doppler burst")
