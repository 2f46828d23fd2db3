"""What a numeric array means: I/Q, a ready-made spectrogram, or an FMCW cube."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import MAX_DOPPLER_BINS, SILENCE_DB, Radar
from udoppler.core.settings import FILE_NAME, Settings, ambiguous
from udoppler.formats.cube import from_cube
from udoppler.formats.named_array import NamedArray, long_axes, unknown_axes
from udoppler.formats.recording import CHUNK_SAMPLES, Recording, iq_radar, slices

FEWEST_DOPPLER_BINS = 16
SIGNAL_AXES = ["range", "channel"]


def from_array(values: Any, settings: Settings, container: str) -> Recording:
    if values.dtype.kind not in "iufc" or not values.shape or 0 in values.shape:
        raise InputError(f"it holds no samples (its array is {values.dtype}, of shape {values.shape}). Save it again.")
    settings = _without_unfitting_fallbacks(values, settings)
    if settings.kind == "fmcw":
        if settings.axes is None:
            raise unknown_axes(values, ["chirp", "sample"], ["frame", "chirp", "rx", "sample"])
        optional = ["frame", "rx", "tx", "iq"]
        recording = from_cube(NamedArray.of(values, settings.axes, ["chirp", "sample"], optional), settings)
    elif settings.kind == "spectrogram" or "doppler" in (settings.axes or ()):
        recording = _spectrogram(values, settings)
    else:
        recording = _iq(values, settings)
    return replace(recording, source_format=f"{container} {values.dtype.name}")


def _plain_iq_axes(values: Any) -> list[str] | None:
    """The axes of an array that can hardly be anything but one signal."""
    sizes = long_axes(values)
    if len(sizes) == 1:
        return ["time"]
    if len(sizes) == 2 and 2 in sizes and values.dtype.kind != "c":
        return ["time", "iq"] if sizes[1] == 2 else ["iq", "time"]
    return None


def _without_unfitting_fallbacks(values: Any, settings: Settings) -> Settings:
    plain = _plain_iq_axes(values)
    if plain and sorted(settings.axes or ()) not in (["channel", "time"] * (len(plain) - 1), ["range", "time"]):
        return settings.without_fallbacks("kind", "axes")
    if len(settings.axes or ()) not in (len(values.shape), len(long_axes(values))):
        return settings.without_fallbacks("axes", *["kind"] * bool(plain))
    return settings


def _evident_iq_axes(values: Any, settings: Settings) -> list[str]:
    if axes := _plain_iq_axes(values):
        return axes
    if settings.kind is None and (values.dtype.kind != "c" or len(long_axes(values)) > 2):
        kinds = [f'kind = "{kind}"' for kind in ("spectrogram", "fmcw", "iq")]
        raise ambiguous(f"it has shape {values.shape}, and does not say what it holds", kinds)
    if len(long_axes(values)) > 2:
        raise unknown_axes(values, ["time", "range", "channel"], ["time", "channel", "iq"], ["burst", "pulse", "range"])
    raise unknown_axes(
        values, ["burst", "pulse"], ["pulse", "burst"], ["time", "range"], ["time", "channel"], ["channel", "time"]
    )


def _iq(values: Any, settings: Settings) -> Recording:
    axes = settings.axes or _evident_iq_axes(values, settings)
    order = ["burst", "pulse"] if "burst" in axes else ["time"]
    array = NamedArray.of(values, axes, order, ["iq", *SIGNAL_AXES])
    gates, channels = map(array.size, SIGNAL_AXES)
    radar = iq_radar(settings, directionless=not array.is_complex, gates=gates, channels=channels)
    if "burst" in axes:
        radar = radar.model_copy(
            update={"burst_pulses": array.size("pulse"), "burst_period_s": settings.frame_period_s}
        )
    parts = slices(array.size(order[0]), CHUNK_SAMPLES // (array.size("pulse") * gates * channels))
    blocks = (array.signal([*order, *SIGNAL_AXES], **{order[0]: part}) for part in parts)
    return Recording(radar, (block.astype(np.complex64, copy=False).reshape(-1, gates, channels) for block in blocks))


def spectrogram_radar(settings: Settings, bins: int, column_rate_hz: float | None, **axes: int) -> Radar:
    radar = Radar(
        kind="spectrogram",
        pulse_rate_hz=settings.pulse_rate_hz,
        carrier_hz=settings.carrier_hz,
        doppler_bins=bins,
        burst_period_s=1 / column_rate_hz if column_rate_hz else None,
    )
    return radar.model_copy(update=axes)


def _spectrogram(values: Any, settings: Settings) -> Recording:
    settings.require(
        axes='["doppler", "time"]  # in any order, and with "range" or "channel" if it has them',
        scale='"db"  # or "linear" for magnitude, or "power"',
        zero_doppler='"centre"  # or "first", as an FFT leaves it',
    )
    array = NamedArray.of(values, settings.axes or (), ["doppler", "time"], SIGNAL_AXES)
    columns, gates, channels, bins = map(array.size, order := ["time", *SIGNAL_AXES, "doppler"])
    if not FEWEST_DOPPLER_BINS <= bins <= MAX_DOPPLER_BINS:
        raise InputError(
            f"it has {bins} Doppler bins, and the limits are {FEWEST_DOPPLER_BINS} and {MAX_DOPPLER_BINS}. "
            f"Check `axes` in {FILE_NAME}."
        )

    def chunks() -> Iterator[Array]:
        for part in slices(columns, CHUNK_SAMPLES // (gates * channels * bins)):
            block = array.take(order, time=part)
            block = _in_decibels(np.abs(block) if array.is_complex else block, settings.scale)
            yield np.fft.ifftshift(block, -1) if settings.zero_doppler == "centre" else block

    column_rate_hz = settings.column_rate_hz or (settings.duration_s and columns / settings.duration_s)
    radar = spectrogram_radar(settings, bins, column_rate_hz, gates=gates, channels=channels)
    # A longer array has more columns, whereas a longer picture is drawn at the same size.
    return Recording(radar, chunks(), found={"column_rate_hz": column_rate_hz} if column_rate_hz else {})


def _in_decibels(values: Array, scale: str | None) -> Array:
    if scale != "db":
        if (values < 0).any():
            raise InputError(f'it has negative values, so it is not linear. Set scale = "db" in {FILE_NAME}.')
        values = (10 if scale == "power" else 20) * np.log10(np.maximum(values.astype(np.float64), 1e-300))
    return np.asarray(np.maximum(values, SILENCE_DB, dtype=np.float32, casting="unsafe"))
