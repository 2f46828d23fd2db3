"""A continuous wavelet transform along each burst's pulses."""

from typing import Annotated

import numpy as np
import torch
from numpy.polynomial import Polynomial
from pydantic import Field
from torch import Tensor

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, unknown
from udoppler.core.front_end import Framing
from udoppler.core.radar import Radar
from udoppler.nn.axis import signed_bins
from udoppler.nn.features.base import Feature
from udoppler.nn.features.spectrogram import standardise
from udoppler.nn.spectrum import SMALLEST_POWER, BurstTransform, mended_pulses, published_taper

WAVELETS = (*(f"cgau{order}" for order in range(1, 9)), "morl", "mexh")
WAVELET_POINTS = 1 << 12  # PyWavelets' sampling, so that the two agree
MAX_MATRIX_VALUES = 1 << 26


def mother_wavelet(name: str) -> tuple[Array, Array]:
    """Times and values."""
    if name not in WAVELETS:
        raise unknown("wavelet", name, WAVELETS)
    reach = 5 if name.startswith("cgau") else 8
    time = np.linspace(-reach, reach, WAVELET_POINTS)
    if name == "morl":
        return time, np.exp(-(time**2) / 2) * np.cos(5 * time)
    if name == "mexh":
        values = (1 - time**2) * np.exp(-(time**2) / 2)
    else:  # a derivative of exp(-it - t²)
        factor = Polynomial([1])
        for _ in range(int(name[-1])):
            factor = factor.deriv() + factor * Polynomial([-1j, -2])
        values = factor(time) * np.exp(-1j * time - time**2)
    return time, values / np.sqrt(np.trapezoid(np.abs(values) ** 2, time))


def wavelet_filters(name: str, scales: tuple[float, ...], pulses: int) -> Array:
    """(scale, frequency): each scale's filter, from differencing the wavelet's integral as PyWavelets does."""
    time, values = mother_wavelet(name)
    step, span = time[1] - time[0], time[-1] - time[0]
    integral = np.conj(np.cumsum(values) * step)
    reach = min(int(max(scales) * span / 2) + 2, pulses)
    lags = np.arange(-reach, reach + 1)
    kernels = np.zeros((len(scales), -(-(pulses + reach + 1) // 32) * 32), complex)  # long enough not to wrap
    for kernel, scale in zip(kernels, scales, strict=True):
        at = (np.arange(scale * span + 1) / (scale * step)).astype(int)
        taps = -np.sqrt(scale) * np.diff(integral[at[at < len(integral)]][::-1], prepend=0, append=0)
        place = lags + (len(taps) - 3) // 2 + 1
        kernel[lags] = np.where((place >= 0) & (place < len(taps)), taps.take(place, mode="clip"), 0)
    return np.fft.fft(kernels)


class BurstWavelets(BurstTransform):
    """Each burst to log power (..., scale, position), over all its gates and channels."""

    taper: Tensor
    filters: Tensor
    matrix: Tensor

    def __init__(self, wavelet: str, scales: tuple[float, ...], pulses: int) -> None:
        super().__init__()
        self.power_planes, self.pulses = len(scales), pulses
        filters = torch.from_numpy(wavelet_filters(wavelet, scales, pulses - 2)).to(torch.complex64)
        self.register_buffer("taper", published_taper(pulses).float(), persistent=False)
        self.register_buffer("filters", torch.view_as_real(filters / filters.shape[1]), persistent=False)

    def _filtered(self, pulses: Tensor) -> Tensor:
        filters = torch.view_as_complex(self.filters)
        spectrum = torch.fft.fft(pulses[..., None, 1:-1] * self.taper, filters.shape[1])
        filtered: Tensor = torch.fft.ifft(spectrum * filters, norm="forward")
        return filtered[..., : len(self.taper)]

    def prepare_export(self) -> None:
        super().prepare_export()
        of_i = self._filtered(torch.eye(self.pulses, dtype=torch.complex128)).flatten(1)
        of_i_and_q = torch.cat([of_i, 1j * of_i])
        self.register_buffer("matrix", torch.stack([of_i_and_q.real, of_i_and_q.imag]).float(), persistent=False)

    def forward(self, bursts: Tensor) -> Tensor:
        i, q = (part.flatten(-3, -2) for part in mended_pulses(bursts))
        if self.as_matrix:
            both, shape = torch.cat([i, q], -1), (*i.shape[:-1], self.power_planes, self.pulses - 2)
            real, imaginary = ((both @ part).reshape(shape) for part in self.matrix)
        else:
            real, imaginary = torch.view_as_real(self._filtered(torch.complex(i, q))).unbind(-1)
        power = torch.addcmul(real * real, imaginary, imaginary)
        power = power.squeeze(-3) if power.shape[-3] == 1 else power.mean(-3)
        return power.clamp_min_(SMALLEST_POWER).log_()


class Scalogram(Feature):
    """(window, 1, scale, position, time), floored at the median less one, and standardised."""

    nearest_scale: Tensor

    def __init__(
        self,
        radar: Radar,
        framing: Framing,
        *,
        wavelet: str = "cgau1",
        scales: Annotated[tuple[Annotated[float, Field(ge=1, le=512)], ...], Field(min_length=1)] = (*range(1, 9),),
    ) -> None:
        super().__init__()
        pulses = framing.burst_samples
        if radar.kind != "iq":
            raise InputError("A scalogram needs I/Q samples, and this data holds only magnitudes. Use another recipe.")
        if 4 * pulses**2 * len(scales) > MAX_MATRIX_VALUES:
            raise InputError("That scalogram is too large. Use fewer scales, or a smaller `--set burst_pulses=N`.")
        self.columns, self.scales = BurstWavelets(wavelet, scales, pulses), scales
        time, values = mother_wavelet(wavelet)
        frequencies = np.fft.fftfreq(16 * len(time), time[1] - time[0])
        centre = abs(frequencies[np.abs(np.fft.fft(values, len(frequencies))).argmax()])
        gap = torch.tensor(signed_bins(pulses)).abs()[:, None] / pulses - centre / torch.tensor(scales)
        self.register_buffer("nearest_scale", gap.abs().argmin(1), persistent=False)

    def image(self, columns: Tensor, body_bins: Tensor) -> Tensor:
        # The median of every 61st value is as good a floor, and spares sorting them all.
        sample = columns.flatten(1)[:, ::61]
        median = sample.topk((int(sample.shape[1]) + 1) // 2, largest=False, sorted=False).values.amax(1)
        floor = median[:, None, None] - 2  # log power is twice log magnitude
        scale = self.nearest_scale[body_bins % len(self.nearest_scale)].where(body_bins >= 0, -1)
        is_marked = scale[..., None] == torch.arange(len(self.scales), device=scale.device)
        level = torch.where(is_marked, columns.flatten(1).amax(1)[:, None, None], floor)
        return standardise(torch.maximum(columns, level[..., None])).permute(0, 2, 3, 1)[:, None]
