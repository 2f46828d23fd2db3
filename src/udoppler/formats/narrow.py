"""Keeping the channels and range gates that the settings ask for: by default, all."""

from dataclasses import replace

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import LIGHT_SPEED_M_S, MAX_SIGNALS
from udoppler.core.settings import FILE_NAME, Settings
from udoppler.formats.recording import Recording


def chosen_channels(count: int, settings: Settings) -> slice:
    if settings.channel is None or (count == 1 and settings.stated("channel") is None):
        return slice(0, count)
    if settings.channel >= count:
        raise InputError(
            f"it has channels 0 to {count - 1}, but {_asker(settings, 'channel')} asks for channel "
            f"{settings.channel}. Set `channel` in {FILE_NAME} to one that it has."
        )
    return slice(settings.channel, settings.channel + 1)


def chosen_gates(count: int, settings: Settings, ranges_m: Array | None = None) -> slice | None:
    """None where no range is asked for."""
    key = "range_m" if settings.range_m else "range_gates"
    if getattr(settings, key) is None or (count == 1 and settings.stated(key) is None):
        return None
    first, last = settings.range_gates or (0, 0)
    if settings.range_m and ranges_m is not None:
        inside = np.flatnonzero((ranges_m >= settings.range_m[0]) & (ranges_m <= settings.range_m[1]))
        if not len(inside):
            raise InputError(
                f"its gates lie from {ranges_m.min():.3g} to {ranges_m.max():.3g} m, and none of them within "
                f"`range_m`. Correct that in {FILE_NAME}."
            )
        first, last = int(inside[0]), int(inside[-1])
    elif settings.range_m:
        settings.require(bandwidth_hz="400e6  # swept while the chirp is sampled")
        first, last = (round(2 * (settings.bandwidth_hz or 0) * m / LIGHT_SPEED_M_S) for m in settings.range_m)
    if not 0 <= first <= last < count:
        raise InputError(
            f"it has range gates 0 to {count - 1}, but {_asker(settings, key)} asks for {first} to {last}. "
            f"Correct `{key}` in {FILE_NAME}."
        )
    return slice(int(first), int(last) + 1)


def _asker(settings: Settings, key: str) -> str:
    return FILE_NAME if settings.stated(key) is not None else "the remembered reading"


def check_signals(gates: int, channels: int) -> None:
    if gates * channels > MAX_SIGNALS:
        raise InputError(
            f"it has {gates} range gates and {channels} channels, and the limit for their product is {MAX_SIGNALS}. "
            f"Check `axes` in {FILE_NAME}, or narrow them with `range_gates` or `channel`."
        )


def narrowed(recording: Recording, settings: Settings) -> Recording:
    radar = recording.radar
    if recording.is_narrowed:
        return recording
    channels = chosen_channels(radar.channels, settings)
    gates = (radar.gates > 1 and chosen_gates(radar.gates, settings, recording.gate_ranges_m)) or slice(0, radar.gates)
    sizes = {"gates": 1 if settings.sum_gates else gates.stop - gates.start, "channels": channels.stop - channels.start}
    check_signals(**sizes)

    def narrow(chunk: Array) -> Array:
        chunk = chunk[:, gates, channels]
        if chunk.shape[1] == sizes["gates"]:
            return chunk
        if radar.kind == "iq":
            return np.asarray(chunk.sum(1, keepdims=True))
        per_db = np.float32(np.log(10) / 10)
        return np.asarray(np.logaddexp.reduce(chunk * per_db, 1, keepdims=True) / per_db)

    return replace(recording, radar=radar.model_copy(update=sizes), chunks=map(narrow, recording.chunks))
