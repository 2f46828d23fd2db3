"""Any number of gates and channels, as a few planes: first of power, then of shares of that power.

A target counts the same at any range, since gates are combined by power. The shares keep what that loses: where
in range the power lies, how spread it is, and the phases between receivers.
"""

import torch
from torch import Tensor, nn

from udoppler.core.radar import Radar

MOST_MAPS = 8  # more channels of a spectrogram are combined, as receivers are


class Planes(nn.Module):
    gate_moments: Tensor
    channel_moments: Tensor

    def __init__(self, radar: Radar) -> None:
        super().__init__()
        self.gates, channels = radar.gates, radar.channels
        self.powers = channels if radar.kind == "spectrogram" and channels <= MOST_MAPS else 1
        self.merges_channels = channels > self.powers
        self.lags = sorted({1, 2, channels // 2} & set(range(1, channels))) if radar.kind == "iq" else []
        self.share_names = [
            *["range: centre", "range: spread", "range: strongest gate's share"] * (self.gates > 1),
            *["channels: centre", "channels: outer share"] * self.merges_channels,
            *(f"phase {lag} receivers apart: {part}" for lag in self.lags for part in ("cosine", "sine")),
        ]
        self.shares = len(self.share_names)
        self.range_plane = self.powers if self.gates > 1 else None
        for name, count in (("gate_moments", self.gates), ("channel_moments", channels)):
            place = torch.linspace(-1, 1, count)
            self.register_buffer(name, torch.stack([place, place**2]) / count, persistent=False)

    def sums(self, power: Tensor, parts: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """(..., gate, channel, Doppler) to (..., plane, Doppler), in units of power, so that bins can be averaged.

        `parts` are the real and imaginary parts of I/Q's spectrum.
        """
        if not self.shares:
            return power.flatten(-3, -2)
        by_channel = power.mean(-3)
        planes = [by_channel.mean(-2, keepdim=True) if self.merges_channels else by_channel]
        if self.gates > 1:
            by_gate = power.mean(-2)
            planes += [self.gate_moments @ by_gate, by_gate.amax(-2, keepdim=True) / self.gates]
        if self.merges_channels:
            planes.append(self.channel_moments @ by_channel)
        for lag in self.lags if parts else ():
            assert parts
            (real, imaginary), (real_on, imaginary_on) = ([p[..., cut, :] for p in parts] for cut in _pairs(lag))
            crosses = real * real_on + imaginary * imaginary_on, real * imaginary_on - imaginary * real_on
            planes += [cross.mean((-3, -2))[..., None, :] for cross in crosses]
        return torch.cat(planes, -2)

    def forward(self, sums: Tensor, smallest_power: float) -> Tensor:
        """Log power, and then the shares, each about -1 to 1."""
        power = sums[..., : self.powers, :].clamp_min(smallest_power)
        if not self.shares:
            return power.log_()
        shares = list((sums[..., self.powers :, :] / power.mean(-2, keepdim=True)).unbind(-2))
        if self.gates > 1:
            centre, square, strongest = shares[:3]
            shares[:3] = 2 * centre, 3 * (square - centre**2 + 1e-4).clamp_min(1e-5).sqrt() - 1, 2 * strongest - 1
        return torch.cat([power.log_(), torch.stack(shares, -2)], -2)


def _pairs(lag: int) -> tuple[slice, slice]:
    return slice(None, -lag), slice(lag, None)
