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


def suppress_glitches(i: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
    """Replace samples that lie far outside the rest of their burst. A clean burst is left exactly as it is."""

    def mean(values: Tensor) -> Tensor:
        return values.mean(-1, keepdim=True)

    rough = (i - mean(i)).abs() + (q - mean(q)).abs()
    inliers = (rough <= 2 * mean(rough)).to(i.dtype)
    share = mean(inliers)
    i_centre, q_centre = (mean(part * inliers) / share for part in (i, q))
    away = (i - i_centre).abs() + (q - q_centre).abs()
    is_glitch = away > GLITCH_DEVIATIONS * mean(away * inliers) / share
    if can_branch(i) and not is_glitch.any():
        return i, q
    glitches = is_glitch.to(i.dtype)  # a product is far cheaper than a selection in ONNX Runtime
    kept = 1 - glitches  # subtracting a huge glitch instead would leave its rounding error behind
    return i * kept + glitches * i_centre, q * kept + glitches * q_centre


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


def log_power(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.addcmul(real * real, imaginary, imaginary).clamp_min_(SMALLEST_POWER).log_()


def organisers_taper(pulses: int) -> Tensor:
    """A symmetric Hann window without its two zero ends."""
    return torch.hann_window(pulses, periodic=False, dtype=torch.float64)[1:-1]


class BurstTransform(nn.Module):
    """The log power of a linear transform of each burst: (..., pulse, 2) to (..., outputs)."""

    matrix: Tensor | None

    def __init__(self, pulses: int, removes_offset: bool) -> None:
        super().__init__()
        self.pulses, self.removes_offset = pulses, removes_offset
        self.register_buffer("matrix", None, persistent=False)

    def linear(self, bursts: Tensor) -> Tensor:
        """Complex (..., pulse) to complex (..., outputs)."""
        raise NotImplementedError

    def prepare_export(self) -> None:
        """Switch to one real matrix product, because ONNX Runtime's DFT operator is very slow."""
        of_i = self.linear(torch.eye(self.pulses, dtype=torch.complex128)).flatten(1)
        of_i_and_q = torch.cat([of_i, 1j * of_i])
        self.matrix = torch.stack([of_i_and_q.real, of_i_and_q.imag]).float()

    def forward(self, samples: Tensor) -> Tensor:
        i, q = suppress_glitches(*(part.contiguous() for part in samples.unbind(-1)))
        if self.removes_offset:  # so that a constant burst is exactly zero, and a large offset costs no precision
            i, q = i - i[..., :1], q - q[..., :1]
        if self.matrix is not None:
            both = torch.cat([i, q], -1)
            return log_power(both @ self.matrix[0], both @ self.matrix[1])
        result = self.linear(torch.complex(i, q))
        return log_power(result.real, result.imag)


class BurstSpectrum(BurstTransform):
    """(..., pulse, 2) to (..., Doppler). Ready-made spectrogram columns only change their unit.

    As `published`, a burst keeps its DC offset and gets the organisers' taper, which drops two bins.
    """

    taper: Tensor

    def __init__(self, radar: Radar, framing: Framing, published: bool = False) -> None:
        pulses, self.is_iq = framing.burst_samples, radar.kind == "iq"
        super().__init__(pulses, removes_offset=not published)
        sine = torch.sin(math.pi * torch.arange(1, pulses + 1) / (pulses + 1))
        taper = organisers_taper(pulses) if published else sine / sine.norm()
        self.register_buffer("taper", taper.float(), persistent=False)
        self.bins = len(taper) if self.is_iq else radar.doppler_bins or 0

    def linear(self, bursts: Tensor) -> Tensor:
        return self._dft(bursts - bursts.mean(-1, keepdim=True) if self.removes_offset else bursts[..., 1:-1])

    def _dft(self, pulses: Tensor) -> Tensor:
        spectrum: Tensor = torch.fft.fft(pulses * self.taper)
        return spectrum

    def prepare_export(self) -> None:
        if self.is_iq:
            super().prepare_export()

    def forward(self, samples: Tensor) -> Tensor:
        return super().forward(samples) if self.is_iq else samples * NEPERS_PER_DB

    def white_noise(self, bursts: int) -> Tensor:
        """Columns of simulated receiver noise with mean power 1: the same ones on every call."""
        noise = torch.randn(bursts, self.bins, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
        spectrum = (
            self._dft(noise.to(self.taper.device)) / self.taper.norm() if self.is_iq else noise.to(self.taper.device)
        )
        return log_power(spectrum.real, spectrum.imag)
