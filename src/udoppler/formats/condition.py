"""What files and streams alike go through after their adapter: the sign of Doppler, its zero, and the rate."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import LIGHT_SPEED_M_S, Radar
from udoppler.core.settings import FILE_NAME, Settings
from udoppler.dsp.resample import Resampler
from udoppler.formats.recording import Recording, swapped

SOUND_SPEED_M_S = 340.0  # nothing that these radars watch is faster
SHORTEST_WAVELENGTH_M = LIGHT_SPEED_M_S / 81e9  # so that an unknown carrier loses nothing
USUAL_WAVELENGTH_M = 0.0125  # 24 GHz, as sound-card radars have, for `max_speed_m_s` with an unknown carrier
MAX_DECIMATION = 100_000
SPECTRUM_SAMPLES = 1 << 16
LINE_OVER_REST = 10.0


def conditioned(recording: Recording, settings: Settings) -> Recording:
    radar = recording.radar
    if radar.burst_pulses and radar.pulse_rate_hz and not (radar.burst_period_s or radar.segment_bursts):
        recording.notices.append(
            "The time from one frame to the next is not stated, so times and spans are counted as if the frames "
            f"had no gaps. Add `frame_period_s` to {FILE_NAME}."
        )
    return _decimated(_retuned(_unswapped(recording, settings), settings), settings)


def _unswapped(recording: Recording, settings: Settings) -> Recording:
    if not settings.swap_iq or recording.radar.directionless:
        return recording
    if not settings.stated("swap_iq") and "swap_iq" not in recording.found:
        recording.notices.append(
            f"Swapping I and Q, as in the remembered reading. `swap_iq = false` in {FILE_NAME} stops that."
        )
    if recording.is_narrowed:
        return recording
    if recording.radar.kind == "iq":
        return replace(recording, chunks=map(swapped, recording.chunks))
    return replace(recording, chunks=(np.roll(chunk[..., ::-1], 1, axis=-1) for chunk in recording.chunks))


def _retuned(recording: Recording, settings: Settings) -> Recording:
    """With the carrier at zero Doppler, where the receiver was tuned beside it."""
    radar, off_hz = recording.radar, recording.tuned_off_hz
    if settings.stated("tuned_hz"):
        settings.require(carrier_hz="2.4e9")
    if settings.tuned_hz and settings.carrier_hz and radar.kind == "iq" and "tuned_hz" not in recording.found:
        off_hz = settings.carrier_hz - settings.tuned_hz
    if not off_hz:
        return recording
    if radar.directionless or radar.burst_pulses or abs(off_hz) >= (radar.pulse_rate_hz or 0) / 2:
        if not settings.stated("tuned_hz"):
            return recording
        raise InputError(
            f"its carrier lies {off_hz:+.6g} Hz from where the receiver was tuned, and only unbroken I/Q at over "
            f"twice that rate can be shifted so far. Correct `carrier_hz` or `tuned_hz` in {FILE_NAME}."
        )
    recording.notices.append(f"The receiver was tuned {-off_hz:+g} Hz from the carrier, which is shifted to zero.")
    return replace(recording, chunks=_shifted(recording.chunks, -off_hz / (radar.pulse_rate_hz or 1)))


def _shifted(chunks: Iterable[Array], turns_a_sample: float) -> Iterator[Array]:
    start = 0
    for chunk in chunks:
        turns = np.arange(start, start + len(chunk)) * turns_a_sample % 1
        yield (chunk * np.exp(2j * np.pi * turns)[:, None, None]).astype(np.complex64)
        start += len(chunk)


def _factor(radar: Radar, settings: Settings, rate_hz: float) -> tuple[int, str]:
    """The whole factor to decimate by, and what that keeps. A rate that is near enough already is kept."""
    is_its_rate = math.isclose(settings.pulse_rate_hz or 0, rate_hz, rel_tol=0.01)
    if settings.decimation and (settings.stated("decimation") or is_its_rate):
        return settings.decimation, "as `decimation` says"
    wavelength_m = radar.wavelength_m or (USUAL_WAVELENGTH_M if settings.max_speed_m_s else SHORTEST_WAVELENGTH_M)
    speed_m_s = settings.max_speed_m_s or SOUND_SPEED_M_S
    assumed = "" if radar.carrier_hz else f" at {LIGHT_SPEED_M_S / wavelength_m / 1e9:.0f} GHz"
    return int(
        rate_hz // max(4 * speed_m_s / wavelength_m, rate_hz / MAX_DECIMATION / 2)
    ), f"which keeps speeds of ±{speed_m_s:g} m/s{assumed}"


def _decimated(recording: Recording, settings: Settings) -> Recording:
    radar, rate_hz = recording.radar, recording.radar.pulse_rate_hz
    if radar.kind != "iq" or radar.burst_pulses or not rate_hz:
        if settings.stated("max_speed_m_s") or (settings.stated("decimation") or 1) > 1:
            recording.notices.append("Only unbroken I/Q of a known rate is decimated, so the whole band is read.")
        return recording
    factor, reason = _factor(radar, settings, rate_hz)
    if factor > MAX_DECIMATION:
        raise InputError(f"its rate is over {MAX_DECIMATION:,} times its Doppler band. Check the rate and the carrier.")
    if settings.stated("decimation"):
        recording.found["pulse_rate_hz"] = rate_hz
    if factor < 2:
        return recording
    recording.notices.append(
        f"Decimating {rate_hz:g} Hz by {factor}, {reason}. "
        f"`carrier_hz`, `max_speed_m_s` and `decimation` in {FILE_NAME} change that."
    )
    resampler = Resampler(1 / factor, sharp=not settings.sum_gates)
    return replace(
        recording,
        radar=radar.model_copy(update={"pulse_rate_hz": rate_hz / factor}),
        chunks=resampler.run(_noting_a_lost_line(recording, rate_hz, factor)),
        annotations=[(start // factor, end // factor, label) for start, end, label in recording.annotations],
    )


def _noting_a_lost_line(recording: Recording, rate_hz: float, factor: int) -> Iterator[Array]:
    """The chunks, with a notice if a line beyond the band dominates the first, as a carrier that is off tune does."""
    for number, chunk in enumerate(recording.chunks):
        samples = chunk[:SPECTRUM_SAMPLES, 0, 0]
        if number == 0 and len(samples) > factor and not recording.radar.directionless:
            level = np.abs(np.fft.fft((samples - samples.mean()) * np.hanning(len(samples))))
            hz = np.fft.fftfreq(len(samples), 1 / rate_hz)
            if level.max() > LINE_OVER_REST * level[np.abs(hz) < rate_hz / factor / 2].max():
                recording.notices.append(
                    f"The strongest line, near {float(f'{hz[level.argmax()]:.2g}'):+g} Hz, lies outside the band that "
                    f"is kept. If the receiver was tuned beside the carrier, state both `carrier_hz` and `tuned_hz` "
                    f"in {FILE_NAME}; if that line is the target, set `decimation = 1`."
                )
        yield chunk
