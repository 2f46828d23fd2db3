"""What a 24 GHz radar receives at a site: a body's echo, wind-blown clutter and noise."""

from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.radar import LIGHT_SPEED_M_S
from udoppler.simulation.bodies import BODIES

PULSE_RATE_HZ = 1600
CARRIER_HZ = 24e9
WAVELENGTH_M = LIGHT_SPEED_M_S / CARRIER_HZ
BACKGROUND = "empty"
SNR_DB = {"high": (0.0, 14.0), "low": (-9.0, 0.0)}


@dataclass(frozen=True)
class Site:
    clutter_db: float  # total clutter power over the noise
    clutter_speed_m_s: float  # the spectrum of wind-blown plants falls exponentially, by 1/e over this speed
    noise_level: float  # of full scale
    dc_offset: complex

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Site:
        offset = complex(*rng.normal(0, 0.01, 2))
        return cls(rng.uniform(0, 18), rng.uniform(0.02, 0.11), 10 ** rng.uniform(-3, -2.4), offset)


def noise(count: int, rng: np.random.Generator) -> Array:
    return rng.normal(0, 0.5**0.5, 2 * count).view(np.complex128)


def echo(label: str, time_s: Array, rng: np.random.Generator) -> Array:
    """A body of unit power, walking towards or away from the radar on a gently curving path."""
    motion = BODIES[label](time_s, rng)
    aspect = rng.uniform(-1, 1) + np.pi * rng.integers(2) + rng.normal(0, 0.02) * time_s
    approach_m = np.cumsum(motion.speed_m_s * np.cos(aspect), axis=1) / PULSE_RATE_HZ
    amplitude = motion.amplitude * rng.lognormal(0, 0.3, len(motion.amplitude))
    phase = 4 * np.pi * approach_m / WAVELENGTH_M + rng.uniform(0, 2 * np.pi, (len(amplitude), 1))
    return np.asarray((amplitude[:, None] * np.exp(1j * phase)).sum(0) / np.linalg.norm(amplitude))


def clutter(site: Site, time_s: Array, rng: np.random.Generator) -> Array:
    speed_m_s = np.fft.fftfreq(len(time_s), 1 / PULSE_RATE_HZ) * WAVELENGTH_M / 2
    density = np.exp(-np.abs(speed_m_s) / (site.clutter_speed_m_s * rng.uniform(0.8, 1.25)))
    steady = np.fft.ifft(noise(len(time_s), rng) * np.sqrt(density / density.mean()), norm="ortho")
    gusts = np.exp(0.3 * np.sin(time_s * rng.uniform(0.5, 3) + rng.uniform(0, 7)))
    return np.asarray(steady * gusts * 10 ** ((site.clutter_db + rng.normal(0, 3)) / 20))


def record(label: str, site: Site, seconds: float, snr_db: float, rng: np.random.Generator) -> Array:
    """Complex samples within full scale. `snr_db` is for each pulse, before the gain of a burst's FFT."""
    time_s = np.arange(round(seconds * PULSE_RATE_HZ)) / PULSE_RATE_HZ
    signal = clutter(site, time_s, rng) + noise(len(time_s), rng)
    if label != BACKGROUND:
        signal += echo(label, time_s, rng) * 10 ** (snr_db / 20)
    return np.asarray(signal * site.noise_level + site.dc_offset, np.complex64)
