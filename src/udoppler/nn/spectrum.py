"""The first stage of a feature: from one burst to one column of (plane, Doppler), zero Doppler first."""

import math

import torch
from torch import Tensor, nn

from udoppler.core.front_end import Framing
from udoppler.core.radar import Radar
from udoppler.nn.axis import pooling, signed_bins
from udoppler.nn.planes import Planes

SMALLEST_POWER = 1e-30
BLANK_BELOW = math.log(SMALLEST_POWER) + 1
GLITCH_DEVIATIONS = 12.0
NEPERS_PER_DB = math.log(10) / 10


def can_branch(tensor: Tensor) -> bool:
    """Whether looking at a value to skip work is free: not in an exported graph, nor on a GPU."""
    return tensor.is_cpu and not torch.onnx.is_in_onnx_export()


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


def mended_pulses(bursts: Tensor) -> tuple[Tensor, Tensor]:
    """(..., pulse, gate, channel, 2) to I and Q, each (..., gate, channel, pulse)."""
    i, q = (part.transpose(-3, -2).transpose(-2, -1).contiguous() for part in bursts.unbind(-1))
    return suppress_glitches(i, q)


def blank_bursts(columns: Tensor, power_planes: int) -> Tensor:
    """(window, burst, 1, 1): true where the receiver gave nothing at any Doppler shift."""
    return columns[:, :, :power_planes].amax((2, 3), keepdim=True) < BLANK_BELOW


def bridge_blank_bursts(columns: Tensor, power_planes: int) -> Tensor:
    """Fill blank bursts with the window's mean column, so that they set neither its scale nor its floor."""
    is_blank = blank_bursts(columns, power_planes)
    if can_branch(columns) and not is_blank.any():
        return columns
    is_live = (~is_blank).to(columns.dtype)
    mean = (columns * is_live).sum(1, keepdim=True) / is_live.sum(1, keepdim=True).clamp_min(1)
    return torch.where(is_blank, mean, columns)


def published_taper(pulses: int) -> Tensor:
    """A symmetric Hann window without its two zero ends."""
    return torch.hann_window(pulses, periodic=False, dtype=torch.float64)[1:-1]


class BurstTransform(nn.Module):
    """(..., sample, gate, channel, 2 or Doppler) to (..., plane, row). The first `power_planes` are log power."""

    power_planes = 1
    as_matrix = False

    def prepare_export(self) -> None:
        """Switch to real matrix products, because ONNX Runtime's DFT operator is very slow."""
        self.as_matrix = True


class BurstSpectrum(BurstTransform):
    """With `rows` a side, bins are pooled onto a coarser axis. `centres` has each row's shift in signed bins.

    As `published`, a burst keeps its DC offset and gets the published taper, which drops two bins.
    """

    taper: Tensor
    centres: Tensor
    steps: Tensor
    pooling: Tensor | None

    def __init__(
        self, radar: Radar, framing: Framing, rows: int | None = None, band_share: float = 1, published: bool = False
    ) -> None:
        super().__init__()
        self.is_iq, self.directionless, self.published = radar.kind == "iq", radar.directionless, published
        self.planes, self.burst_samples = Planes(radar), framing.burst_samples
        self.power_planes = self.planes.powers
        pulses = framing.burst_samples if self.is_iq else radar.doppler_bins or 0
        sine = torch.sin(math.pi * torch.arange(1, pulses + 1) / (pulses + 1))
        taper = published_taper(pulses) if published and self.is_iq else sine / sine.norm()
        self.bins = len(taper)
        weights, centres = pooling(self.bins, rows, band_share) if rows else (None, signed_bins(self.bins))
        self.rows = len(centres)
        self.register_buffer("taper", taper.float(), persistent=False)
        self.register_buffer("centres", torch.tensor(centres).float(), persistent=False)
        self.register_buffer("pooling", None if weights is None else torch.tensor(weights), persistent=False)

    def forward(self, bursts: Tensor) -> Tensor:
        if self.is_iq:
            real, imaginary = self._spectrum(*mended_pulses(bursts))
            sums = self.planes.sums(torch.addcmul(real * real, imaginary, imaginary), (real, imaginary))
        elif self.pooling is None and self.burst_samples == 1 and not self.planes.shares:
            return bursts.flatten(-4, -2) * NEPERS_PER_DB
        else:
            sums = self.planes.sums((bursts * NEPERS_PER_DB).exp_().mean(-4))
        columns: Tensor = self.planes(self._pooled(sums), SMALLEST_POWER)
        return columns

    def prepare_export(self) -> None:
        super().prepare_export()
        self.register_buffer("steps", torch.arange(self.bins).float())  # stored, so that the tracer cannot fold it

    def _pooled(self, power: Tensor) -> Tensor:
        return power if self.pooling is None else power @ self.pooling

    def _spectrum(self, i: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
        if self.published:
            i, q = i[..., 1:-1], q[..., 1:-1]
        else:  # first so that a constant burst is exactly zero, and a large offset costs no precision
            i, q = i - i[..., :1], q - q[..., :1]
            i, q = i - i.mean(-1, keepdim=True), q - q.mean(-1, keepdim=True)
        if not self.as_matrix:
            spectrum = torch.fft.fft(torch.complex(i * self.taper, q * self.taper))
            return spectrum.real, spectrum.imag
        products = self.steps[:, None] * self.steps  # worked out when the graph is loaded, and so not in its file
        angle = (products - self.bins * (products / self.bins).floor()) * (2 * math.pi / self.bins)
        cosine, sine = self.taper[:, None] * angle.cos(), self.taper[:, None] * angle.sin()
        if self.directionless:
            return i @ cosine, i @ -sine
        both = torch.cat([i, q], -1)
        return both @ torch.cat([cosine, sine]), both @ torch.cat([-sine, cosine])

    def of_made_up(self, pulses: Tensor, has_offset: bool = False) -> Tensor:
        """Log power (..., row) of simulated bursts (..., `bins`), scaled so that noise keeps its power."""
        pulses = pulses if has_offset else pulses - pulses.mean(-1, keepdim=True)
        spectrum = torch.fft.fft(pulses * self.taper / self.taper.norm())
        return self._pooled(spectrum.real**2 + spectrum.imag**2).clamp_min_(SMALLEST_POWER).log_()

    def white_noise(self, bursts: int) -> Tensor:
        """(burst, row) of simulated receiver noise with mean power 1: the same on every call."""
        noise = torch.randn(bursts, self.bins, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
        return self.of_made_up(noise.to(self.taper.device), has_offset=True)
