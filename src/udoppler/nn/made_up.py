"""Scenes with no target, made up for any radar: noise of any shape, wind, hum, spurs and steps in gain."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from udoppler.nn.spectrum import BurstSpectrum

MOST_SCENES, FEWEST_SCENES, MOST_PULSES = 384, 48, 1 << 22
NOISE_BURSTS = 4096
HARMONICS = 12


@dataclass(frozen=True)
class MadeUp:
    """Log power in a spectrum's rows, over a noise of power 1."""

    noise: Tensor  # (burst, row)
    hums: Tensor  # (scene, burst, row): the hum alone
    scenes: Tensor  # (scene, burst, row)


class _Draws:
    """Signals (scene, pulse) for windows of `bursts` bursts of `bins` pulses. Shifts are in bins."""

    def __init__(self, scenes: int, bursts: int, bins: int) -> None:
        self.generator = torch.Generator().manual_seed(0)
        self.scenes, self.bursts, self.bins, self.pulses = scenes, bursts, bins, bursts * bins
        self.shift = torch.fft.fftfreq(self.pulses, 1 / bins).abs()
        self.time = torch.linspace(0, 1, self.pulses)

    def between(self, low: float, high: float, each: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self.scenes, each, generator=self.generator)

    def factor_between(self, low: float, high: float) -> Tensor:
        return self.between(math.log(low), math.log(high)).exp()

    def sometimes(self, chance: float, each: int = 1) -> Tensor:
        return (self.between(0, 1, each) < chance).float()

    def shaped_noise(self, density: Tensor) -> Tensor:
        white = torch.randn(self.scenes, self.pulses, dtype=torch.complex64, generator=self.generator)
        noise: Tensor = torch.fft.ifft(white * density.sqrt(), norm="ortho")
        return noise

    def lines(self, shifts: Tensor, amplitudes: Tensor) -> Tensor:
        places = (shifts * self.bursts).round().long() % self.pulses
        phasors = torch.polar(amplitudes * (shifts.abs() < self.bins / 2), self.between(0, 7, shifts.shape[1]))
        spectrum = torch.zeros(self.scenes, self.pulses, dtype=torch.complex64).scatter_add_(1, places, phasors)
        signal: Tensor = torch.fft.ifft(spectrum, norm="forward")
        return signal

    def hum(self) -> Tensor:
        order = torch.arange(1, HARMONICS + 1)
        levels = self.factor_between(2, 300) / self.bins**0.5 * order ** -self.between(0.3, 1.8)
        heard = self.sometimes(0.7, HARMONICS) * self.between(0.4, 1.6, HARMONICS) * (order <= self.between(1, 16))
        heard[:, 0] = 1
        shifts = self.factor_between(1.2, max(self.bins / 12, 2.5)) * order
        return self.lines(shifts, levels * heard).real + 0j  # it reaches I and Q alike, and so goes both ways

    def spurs(self) -> Tensor:
        levels = (self.between(0.5, 4, 2).exp() / self.bins**0.5) * self.sometimes(0.25, 2)
        return self.lines(self.between(-self.bins / 2, self.bins / 2, 2), levels)

    def wind(self) -> Tensor:
        width = self.factor_between(0.2, max(self.bins / 40, 0.5))
        gusts = (self.between(0, 0.8) * (self.between(1, 12) * self.time + self.between(0, 7)).sin()).exp()
        return self.shaped_noise(self.factor_between(2, 2e4) * (-self.shift / width).exp()) * gusts

    def receiver_noise(self) -> Tensor:
        corner = self.factor_between(self.bins / 50, self.bins / 3)
        raised = self.sometimes(0.35) * self.factor_between(1, 300)
        return self.shaped_noise(1 + raised / (1 + (self.shift / corner) ** self.between(1, 6)))

    def gain_step(self) -> Tensor:
        return (self.sometimes(0.25) * self.between(-1.8, 1.8) * (self.time > self.between(0, 1))).exp()


def made_up(spectrum: BurstSpectrum, window_bursts: int) -> MadeUp:
    """The same on every call."""
    scenes = min(max(MOST_PULSES // (window_bursts * spectrum.bins), FEWEST_SCENES), MOST_SCENES)
    draws = _Draws(scenes, window_bursts, spectrum.bins)
    hum = draws.hum()
    scene = draws.receiver_noise() + draws.sometimes(0.6) * draws.wind() + draws.sometimes(0.35) * hum + draws.spurs()

    def columns(signal: Tensor) -> Tensor:
        signal = signal.real * 2**0.5 if spectrum.directionless else signal
        return spectrum.of_made_up(signal.view(scenes, window_bursts, -1).to(spectrum.taper.device))

    return MadeUp(spectrum.white_noise(NOISE_BURSTS), columns(hum), columns(scene * draws.gain_step()))
