"""Presence for a network that has no output for it, such as a published one: a detection test against the floor."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from udoppler.core.front_end import Framing
from udoppler.core.radar import Radar
from udoppler.nn.floors import LOWEST_MOVING_BIN, clutter_floor, scene_floor
from udoppler.nn.spectrum import BurstSpectrum, bridge_blank_bursts

NOISE_WINDOWS = 128
THRESHOLD_DEVIATIONS = 5.5  # the maximum is Gumbel-distributed, so noise passes about once in 2,000 windows
CELL = (4, 3)  # bursts, bins


class Detector(nn.Module):
    """The strongest short and long patch of power over the clutter, measured against what white noise reaches.

    A `lenient` test is for targets that hardly stand out of their scene. It takes shaped noise for a target too.
    """

    noise_mean: Tensor
    noise_deviation: Tensor

    def __init__(self, radar: Radar, framing: Framing, lenient: bool = False) -> None:
        super().__init__()
        self.spectrum, self.window_bursts = BurstSpectrum(radar, framing), framing.window_bursts
        self.directionless, self.lenient = radar.directionless, lenient and not radar.directionless
        self.register_buffer("noise_mean", torch.zeros(2))
        self.register_buffer("noise_deviation", torch.ones(2))

    def measure_noise(self) -> None:
        noise = self.spectrum.white_noise(NOISE_WINDOWS * self.window_bursts)
        self.noise_deviation, self.noise_mean = torch.std_mean(self._peaks(noise.unflatten(0, (NOISE_WINDOWS, -1))), 0)

    def _peaks(self, columns: Tensor) -> Tensor:
        profile = columns.mean(1)
        floor = clutter_floor(profile) if self.lenient else scene_floor(profile, self.directionless)
        power = (columns - floor[:, None]).clamp_max(30).exp()
        if self.directionless:
            power = power[..., LOWEST_MOVING_BIN : self.spectrum.bins // 2]
        short = functional.avg_pool2d(power[:, None], CELL, stride=(2, 1))[:, 0]
        return torch.stack([short.amax((1, 2)), short.mean(1).amax(1)], 1).clamp_min(1e-6).log()

    def forward(self, bursts: Tensor) -> Tensor:
        """The logit of presence, (window,)."""
        peaks = self._peaks(bridge_blank_bursts(self.spectrum(bursts), self.spectrum.power_planes)[:, :, 0])
        return ((peaks - self.noise_mean) / self.noise_deviation).amax(1) - THRESHOLD_DEVIATIONS
