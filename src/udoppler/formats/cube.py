"""FMCW data cubes: choosing one antenna pair and the range gates."""

from collections.abc import Iterator

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import LIGHT_SPEED_M_S, Radar
from udoppler.core.settings import FILE_NAME, Settings, ambiguous
from udoppler.dsp.fmcw import RangeProfile, gated, range_profile
from udoppler.formats.named_array import NamedArray
from udoppler.formats.recording import CHUNK_SAMPLES, Recording, iq_radar, pick_channel, slices, swapped


def from_cube(cube: NamedArray, settings: Settings) -> Recording:
    notices: list[str] = []
    receiver = pick_channel(cube.size("rx"), settings, notices)
    turns = 1 if "tx" in cube.names else settings.transmitters  # a tx axis has separated them already
    outer = "frame" if "frame" in cube.names else "chirp"
    if outer == "frame" and cube.size("chirp") % turns:
        raise InputError(f"its {cube.size('chirp')} chirps a frame do not divide among {turns} transmitters.")
    chirps_per_frame = cube.size("chirp") // turns if outer == "frame" else settings.chirps_per_frame
    step = max(CHUNK_SAMPLES // cube.size("sample") // (cube.size("chirp") if outer == "frame" else 1), 1) * turns

    def blocks() -> Iterator[Array]:
        for part in slices(cube.size(outer), step):
            block = cube.signal(["frame", "chirp", "sample"], rx=receiver, **{outer: part})
            chirps = block.reshape(-1, cube.size("sample"))[::turns]
            yield swapped(chirps) if settings.swap_iq and cube.is_complex else chirps

    profile = range_profile(blocks)
    if not np.isfinite(profile.moving_power).all():
        raise InputError("it holds NaN or infinite samples. Remove or replace them.")
    gates = _gates(profile, settings, cube.is_complex)
    return Recording(
        _radar(settings, chirps_per_frame), gated(blocks, profile, gates), notices=notices, swap_applied=True
    )


def _gates(profile: RangeProfile, settings: Settings, is_complex: bool) -> Array:
    count, limits = len(profile.static), settings.range_gates
    if settings.range_m:
        settings.require(bandwidth_hz="400e6  # swept while the chirp is sampled")
        near, far = (round(2 * (settings.bandwidth_hz or 0) * metres / LIGHT_SPEED_M_S) for metres in settings.range_m)
        limits = near, far
    if limits:
        if not 0 <= limits[0] <= limits[1] < count:
            raise InputError(
                f"it has range bins 0 to {count - 1}, but {FILE_NAME} asks for {limits[0]} to {limits[1]}."
            )
        return np.arange(limits[0], limits[1] + 1)
    if is_complex and settings.swap_iq is None and profile.moving_power.argmax() > count // 2:
        raise ambiguous(
            "what moves is at a negative beat frequency, which leaves the sign of Doppler in doubt",
            ["swap_iq = true  # Q comes first", "swap_iq = false  # the target is in the far half of the range"],
        )
    return profile.occupied_gates()


def _radar(settings: Settings, chirps_per_frame: int | None) -> Radar:
    radar, period_s = iq_radar(settings), settings.frame_period_s
    if period_s and not chirps_per_frame:
        settings.require(chirps_per_frame="128  # for each transmitter")
    if chirps_per_frame and period_s and radar.pulse_rate_hz:
        gap_chirps = period_s * radar.pulse_rate_hz - chirps_per_frame
        if gap_chirps < -0.5:
            raise InputError(f"{chirps_per_frame} chirps at pulse_rate_hz outlast frame_period_s. Correct {FILE_NAME}.")
        if gap_chirps < 0.5:
            return radar
    return radar.model_copy(update={"burst_pulses": chirps_per_frame, "burst_period_s": period_s})
