"""A long scene: targets come and go, amid wind, hum, spurs and steps in the receiver's gain."""

from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.simulation.bodies import BODIES
from udoppler.simulation.scene import PULSE_RATE_HZ, SNR_DB, Site, clutter, echo, noise

PASS_S, PAUSE_S = (5.0, 14.0), (8.0, 30.0)
FADE_S = 0.5
GAIN_STEP_EVERY_S, LARGEST_GAIN_STEP_DB = 60.0, 6.0


@dataclass(frozen=True)
class Pass:
    label: str
    start_s: float
    end_s: float
    snr: str


@dataclass(frozen=True)
class Receiver:
    """Amplitudes are over the noise of one pulse."""

    mains_hz: float
    hum_amplitude: float
    spur_hz: float
    spur_amplitude: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Receiver:
        hum, spur = (rng.random(2) < 0.6) * 10 ** (rng.uniform([-15, -18], [12, 0]) / 20)
        return cls(rng.choice([50.0, 60.0]), hum, rng.uniform(-0.45, 0.45) * PULSE_RATE_HZ, spur)

    def lines(self, time_s: Array, rng: np.random.Generator) -> Array:
        phase = 2 * np.pi * self.mains_hz * time_s
        hum = sum(np.cos(order * phase + rng.uniform(0, 7)) / order for order in (1, 2, 3, 5, 7))
        spur = np.exp(2j * np.pi * self.spur_hz * time_s)
        return np.asarray(self.hum_amplitude * (1 + 0.8j) * hum + self.spur_amplitude * spur)


def _gain(time_s: Array, rng: np.random.Generator) -> Array:
    steps_s = np.sort(rng.uniform(0, time_s[-1], rng.poisson(time_s[-1] / GAIN_STEP_EVERY_S)))
    gains_db = rng.uniform(-LARGEST_GAIN_STEP_DB, LARGEST_GAIN_STEP_DB, len(steps_s) + 1)
    return np.asarray((10 ** (gains_db / 20))[np.searchsorted(steps_s, time_s)])


def scene(
    site: Site, receiver: Receiver, seconds: float, has_targets: bool, rng: np.random.Generator
) -> tuple[Array, list[Pass]]:
    """Complex samples within full scale, and the passes in them."""
    time_s = np.arange(round(seconds * PULSE_RATE_HZ)) / PULSE_RATE_HZ
    signal, passes = clutter(site, time_s, rng) + noise(len(time_s), rng) + receiver.lines(time_s, rng), list[Pass]()
    start_s = round(rng.uniform(*PAUSE_S) / 2, 2)
    while has_targets and (end_s := round(start_s + rng.uniform(*PASS_S), 2)) < seconds:
        label, snr = str(rng.choice(list(BODIES))), str(rng.choice(list(SNR_DB)))
        own = slice(round(start_s * PULSE_RATE_HZ), round(end_s * PULSE_RATE_HZ))
        since_s = time_s[own] - start_s
        fade = (np.minimum(since_s, since_s[::-1]) / FADE_S).clip(0, 1)
        signal[own] += fade * echo(label, since_s, rng) * 10 ** (rng.uniform(*SNR_DB[snr]) / 20)
        passes.append(Pass(label, start_s, end_s, snr))
        start_s = round(end_s + rng.uniform(*PAUSE_S), 2)
    return np.asarray(signal * _gain(time_s, rng) * site.noise_level + site.dc_offset, np.complex64), passes
