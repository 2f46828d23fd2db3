"""What a numeric array means: I/Q, a ready-made spectrogram, or an FMCW cube."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.core.settings import FILE_NAME, Settings, ambiguous
from udoppler.formats.cube import from_cube
from udoppler.formats.named_array import NamedArray, long_axes, unknown_axes
from udoppler.formats.recording import CHUNK_SAMPLES, Recording, iq_radar, pick_channel, slices

MAX_DOPPLER_BINS = 4096
SILENCE_DB = -300.0


def from_array(values: Any, settings: Settings) -> Recording:
    if values.dtype.kind not in "iufc" or not values.shape or 0 in values.shape:
        raise InputError(f"it holds no samples (its array is {values.dtype}, of shape {values.shape}). Save it again.")
    if settings.kind == "fmcw":
        if settings.axes is None:
            raise unknown_axes(values, ["chirp", "sample"], ["frame", "chirp", "rx", "sample"])
        optional = ["frame", "rx", "tx", "iq"]
        return from_cube(NamedArray.of(values, settings.axes, ["chirp", "sample"], optional), settings)
    if settings.kind == "spectrogram" or "doppler" in (settings.axes or ()):
        return _spectrogram(values, settings)
    return _iq(values, settings)


def _evident_iq_axes(values: Any, settings: Settings) -> list[str]:
    sizes = long_axes(values)
    if len(sizes) == 1:
        return ["time"]
    if len(sizes) == 2 and 2 in sizes and values.dtype.kind != "c":
        return ["time", "iq"] if sizes[1] == 2 else ["iq", "time"]
    if settings.kind is None and (values.dtype.kind != "c" or len(sizes) > 2):
        kinds = [f'kind = "{kind}"' for kind in ("spectrogram", "fmcw", "iq")]
        raise ambiguous(f"it has shape {values.shape}, and does not say what it holds", kinds)
    raise unknown_axes(values, ["burst", "pulse"], ["pulse", "burst"], ["time", "channel"], ["channel", "time"])


def _iq(values: Any, settings: Settings) -> Recording:
    axes = settings.axes or _evident_iq_axes(values, settings)
    order = ["burst", "pulse"] if "burst" in axes else ["time"]
    array = NamedArray.of(values, axes, order, ["iq", "channel"])
    notices: list[str] = []
    channel = pick_channel(array.size("channel"), settings, notices)
    radar = iq_radar(settings, directionless=not array.is_complex)
    if "burst" in axes:
        radar = radar.model_copy(
            update={"burst_pulses": array.size("pulse"), "burst_period_s": settings.frame_period_s}
        )
    chunks = (
        array.signal(order, channel=channel, **{order[0]: part}).astype(np.complex64, copy=False).ravel()
        for part in slices(array.size(order[0]), CHUNK_SAMPLES // array.size("pulse"))
    )
    return Recording(radar, chunks, notices=notices)


def _spectrogram(values: Any, settings: Settings) -> Recording:
    settings.require(
        axes='["doppler", "time"]  # or ["time", "doppler"]',
        scale='"db"  # or "linear" for magnitude, or "power"',
        zero_doppler='"centre"  # or "first", as an FFT leaves it',
    )
    array = NamedArray.of(values, settings.axes or (), ["doppler", "time"], [])
    bins, columns = array.size("doppler"), array.size("time")
    if not 16 <= bins <= MAX_DOPPLER_BINS:
        raise InputError(f"it has {bins} Doppler bins, and the limits are 16 and {MAX_DOPPLER_BINS}. Check `axes`.")

    def chunks() -> Iterator[Array]:
        for part in slices(columns, CHUNK_SAMPLES // bins):
            block = array.take(["time", "doppler"], time=part)
            block = (np.abs(block) if array.is_complex else block).astype(np.float64)
            if settings.scale != "db":
                if (block < 0).any():
                    raise InputError(f'it has negative values, so it is not linear. Set scale = "db" in {FILE_NAME}.')
                block = (10 if settings.scale == "power" else 20) * np.log10(np.maximum(block, 1e-300))
            block = np.fft.ifftshift(block, 1) if settings.zero_doppler == "centre" else block
            yield np.maximum(block, SILENCE_DB).astype(np.float32)

    column_rate_hz = settings.column_rate_hz or (settings.duration_s and columns / settings.duration_s)
    radar = Radar(
        kind="spectrogram",
        pulse_rate_hz=settings.pulse_rate_hz,
        carrier_hz=settings.carrier_hz,
        doppler_bins=bins,
        burst_period_s=1 / column_rate_hz if column_rate_hz else None,
    )
    return Recording(radar, chunks())
