"""The first stage of a feature: from one burst to one column of log power, zero Doppler first."""

import math

import torch
from torch import Tensor, nn

from udoppler.core.radar import Framing, Radar

SMALLEST_POWER = 1e-30
DEAD_BELOW = math.log(SMALLEST_POWER) + 1
GLITCH_DEVIATIONS = 12.0
NEPERS_PER_DB = math.log(10) / 10


def can_branch(tensor: Tensor) -> bool:
    """Whether looking at a value to skip work is free: not in an exported graph, nor on a GPU."""
    return tensor.is_cpu and not torch.compiler.is_exporting()


def suppress_glitches(iq: Tensor) -> Tensor:
    """Replace samples that lie far outside the rest of their burst. A clean burst is left exactly as it is."""
    parts = iq.transpose(-1, -2).contiguous()  # (..., 2, pulse)

    def distance(centre: Tensor) -> Tensor:
        away = (parts - centre).abs()
        return away[..., :1, :] + away[..., 1:, :]

    rough = distance(parts.mean(-1, keepdim=True))
    inliers = (rough <= 2 * rough.mean(-1, keepdim=True)).to(iq.dtype)
    inliers = inliers / inliers.sum(-1, keepdim=True)
    centre = (parts * inliers).sum(-1, keepdim=True)
    away = distance(centre)
    is_glitch = away > GLITCH_DEVIATIONS * (away * inliers).sum(-1, keepdim=True)
    if can_branch(iq) and not is_glitch.any():
        return iq
    return torch.where(is_glitch, centre, parts).transpose(-1, -2)


def dead_bursts(columns: Tensor) -> Tensor:
    """(window, burst, 1): true where the receiver gave nothing."""
    return columns.flatten(2)[..., 1:4].amax(-1, keepdim=True) < DEAD_BELOW


def bridge_dead_bursts(columns: Tensor) -> Tensor:
    """Fill dead bursts with the window's mean column, so that they set neither its scale nor its floor."""
    dead = dead_bursts(columns)
    if can_branch(columns) and not dead.any():
        return columns
    flat, alive = columns.flatten(2), (~dead).to(columns.dtype)
    mean = (flat * alive).sum(1, keepdim=True) / alive.sum(1, keepdim=True).clamp_min(1)
    return torch.where(dead, mean, flat).view_as(columns)


def real_matrix(transform: Tensor) -> Tensor:
    """A complex (pulse, out) matrix, as a real one from interleaved I and Q to all real parts, then all imaginary."""
    from_i_and_q = torch.stack([transform, 1j * transform], 1).flatten(0, 1)
    return torch.cat([from_i_and_q.real, from_i_and_q.imag], 1).float()


def log_power(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.addcmul(real * real, imaginary, imaginary).clamp_min_(SMALLEST_POWER).log_()


def organisers_taper(pulses: int) -> Tensor:
    """A symmetric Hann window without its two zero ends."""
    return torch.hann_window(pulses, periodic=False, dtype=torch.float64)[1:-1]


class BurstSpectrum(nn.Module):
    """(..., pulse, 2) to (..., Doppler). Ready-made spectrogram columns only change their unit.

    As `published`, a burst keeps its DC offset and gets the organisers' taper, which drops two bins.
    """

    taper: Tensor
    matrix: Tensor | None

    def __init__(self, radar: Radar, framing: Framing, published: bool = False) -> None:
        super().__init__()
        pulses, self.is_iq, self.published = framing.burst_samples, radar.kind == "iq", published
        sine = torch.sin(math.pi * torch.arange(1, pulses + 1) / (pulses + 1))
        taper = organisers_taper(pulses) if published else sine / sine.norm()
        self.register_buffer("taper", taper.float(), persistent=False)
        self.register_buffer("matrix", None, persistent=False)
        self.bins = len(taper) if self.is_iq else radar.doppler_bins or 0

    def prepare_export(self) -> None:
        """Switch to a matrix product, because ONNX Runtime's DFT operator is very slow."""
        if self.is_iq:
            self.matrix = real_matrix(self._dft(torch.eye(self.bins, dtype=torch.complex128)))

    def _dft(self, pulses: Tensor) -> Tensor:
        spectrum: Tensor = torch.fft.fft(pulses * self.taper)
        return spectrum

    def forward(self, samples: Tensor) -> Tensor:
        if not self.is_iq:
            return samples * NEPERS_PER_DB
        iq = suppress_glitches(samples)
        if self.published:
            iq = iq[..., 1:-1, :]
        else:
            iq = iq - iq[..., :1, :]  # so that a constant burst becomes exactly zero
            iq = iq - iq.mean(-2, keepdim=True)
        if self.matrix is not None:
            return log_power(*(iq.flatten(-2) @ self.matrix).chunk(2, -1))
        spectrum = self._dft(torch.view_as_complex(iq.contiguous()))
        return log_power(spectrum.real, spectrum.imag)

    def white_noise(self, bursts: int) -> Tensor:
        """Columns of simulated receiver noise with mean power 1: the same ones on every call."""
        noise = torch.randn(bursts, self.bins, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
        spectrum = (
            self._dft(noise.to(self.taper.device)) / self.taper.norm() if self.is_iq else noise.to(self.taper.device)
        )
        return log_power(spectrum.real, spectrum.imag)
