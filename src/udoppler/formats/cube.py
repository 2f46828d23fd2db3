"""FMCW data cubes: separating transmitters, and choosing channels and range gates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xxhash

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.core.settings import FILE_NAME, Settings, ambiguous
from udoppler.dsp import fmcw
from udoppler.formats.named_array import NamedArray
from udoppler.formats.narrow import check_signals, chosen_channels, chosen_gates
from udoppler.formats.recording import CHUNK_SAMPLES, Recording, Summary, iq_radar, slices, swapped

MAX_VIRTUAL_CHANNELS = 16  # past it, only the first transmitter is read
CHIP_RECEIVERS = 4  # more than one chip has are usually virtual ones
STANDS_OUT = 4.0  # in power, over the median range bin


@dataclass(frozen=True)
class _Chirps:
    """A cube as blocks of (chirp, channel, sample). Channels count through each transmitter's receivers in turn."""

    cube: NamedArray
    turns: int  # transmitters that take turns along the chirp axis
    whole_chirps: int  # each block but the last holds a multiple of this

    @property
    def channels(self) -> int:
        return self.turns * self.cube.size("tx") * self.cube.size("rx")

    def __iter__(self) -> Iterator[Array]:
        cube, outer = self.cube, "frame" if "frame" in self.cube.names else "chirp"
        each = cube.size("chirp") if outer == "frame" else 1
        unit = math.lcm(self.whole_chirps * self.turns, each)  # in the cube's own chirps
        step = max(CHUNK_SAMPLES * self.turns // (unit * self.channels * cube.size("sample")), 1) * unit // each
        for part in slices(cube.size(outer), step):
            block = cube.signal(["frame", "chirp", "tx", "rx", "sample"], **{outer: part})
            chirps = block.reshape(-1, self.channels // self.turns, cube.size("sample"))
            if unfinished := -len(chirps) % self.turns:
                chirps = np.pad(chirps, [(0, unfinished), (0, 0), (0, 0)])
            yield chirps.reshape(-1, self.channels, cube.size("sample"))


def from_cube(cube: NamedArray, settings: Settings) -> Recording:
    if cube.size("sample") < 2:
        raise InputError(f"its chirps have one sample each, so they hold no range. Check `axes` in {FILE_NAME}.")
    turns, notices = _turns(cube, settings), []
    frame_chirps = cube.size("chirp") // turns if "frame" in cube.names else settings.chirps_per_frame
    radar = _radar(settings, frame_chirps)
    zone_chirps = radar.burst_pulses or fmcw.ZONE_CHIRPS
    chirps, digest = _Chirps(cube, turns, zone_chirps), xxhash.xxh3_64()
    channels = chosen_channels(chirps.channels, settings)
    if channels.stop > max(channels.start + 1, cube.size("rx")) and (
        settings.sum_gates or chirps.channels > MAX_VIRTUAL_CHANNELS
    ):
        channels = slice(0, cube.size("rx"))
        notices.append(f"Reading the first transmitter only: {channels.stop} of {chirps.channels} channels.")
    bins = cube.size("sample") if cube.is_complex else cube.size("sample") // 2 + 1
    limits = chosen_gates(bins, settings)
    gates = np.arange(bins)[limits or slice(None)]
    sizes = {"gates": 1 if settings.sum_gates else min(len(gates), fmcw.MAX_ZONES)}
    sizes["channels"] = channels.stop - channels.start
    check_signals(**sizes)

    def blocks(is_hashed: bool = False) -> Iterator[Array]:
        for block in chirps:
            if is_hashed:
                digest.update(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)
            yield swapped(block[:, channels]) if settings.swap_iq and cube.is_complex else block[:, channels]

    with np.errstate(all="ignore"):
        profile = fmcw.range_profile(blocks(is_hashed=True))
    if not np.isfinite(profile.moving_power).all():
        raise InputError("it holds NaN or infinite samples. Remove or replace them.")
    power = fmcw.without_offset_drift(profile.moving_power.sum(0), cube.is_complex)
    if cube.is_complex and settings.swap_iq is None:
        _check_sign(power, limits)
    if settings.sum_gates:
        gates = gates if limits else fmcw.occupied_gates(power)
        chunks = (fmcw.summed(block, profile, gates) for block in blocks())
    else:
        chunks = (fmcw.zoned(block, profile, gates, zone_chirps) for block in blocks())
    radar = radar.model_copy(update=sizes | {"gates_add_up": sizes["gates"] > 1})
    return Recording(radar, chunks, notices=notices, summary=Summary(digest.intdigest()), is_narrowed=True)


def _turns(cube: NamedArray, settings: Settings) -> int:
    """How many transmitters take turns along the chirp axis: 1 where the cube has them apart already."""
    transmitters, receivers = settings.transmitters or 1, cube.size("rx")
    if transmitters == 1 or "tx" in cube.names:
        return 1
    if "frame" in cube.names and settings.chirps_per_frame == cube.size("chirp"):
        return 1
    if settings.receivers and receivers == settings.receivers * transmitters:
        return 1
    if "frame" in cube.names and cube.size("chirp") % transmitters:
        raise InputError(
            f"its {cube.size('chirp')} chirps a frame do not divide among {transmitters} transmitters. "
            f"Correct `transmitters` in {FILE_NAME}."
        )
    is_settled = settings.receivers or settings.sum_gates or ("frame" in cube.names and settings.chirps_per_frame)
    if receivers > CHIP_RECEIVERS and receivers % transmitters == 0 and not is_settled:
        raise ambiguous(
            f"its {receivers} receivers may be virtual ones, with its {transmitters} transmitters apart already",
            [f"receivers = {receivers // transmitters}  # they are", f"receivers = {receivers}  # they take turns"],
        )
    return transmitters


def _check_sign(power: Array, limits: slice | None) -> None:
    """With Q first, a target shows in the mirror image of its range bin."""
    if limits:
        is_mirrored = np.roll(power[::-1], 1)[limits].max() > 10 * power[limits].max()
    else:
        is_mirrored = power.argmax() > len(power) // 2
    if is_mirrored and power.max() > STANDS_OUT * np.median(power):
        raise ambiguous(
            "what moves is at a negative beat frequency, which leaves the sign of Doppler in doubt",
            ["swap_iq = true  # Q comes first", "swap_iq = false  # the target is in the far half of the range"],
        )


def _radar(settings: Settings, frame_chirps: int | None) -> Radar:
    radar, period_s = iq_radar(settings), settings.frame_period_s
    if period_s and not frame_chirps:
        settings.require(chirps_per_frame="128  # for each transmitter")
    if frame_chirps and period_s and radar.pulse_rate_hz:
        gap_chirps = period_s * radar.pulse_rate_hz - frame_chirps
        if gap_chirps < -0.5:
            raise InputError(
                f"its {frame_chirps} chirps a frame at pulse_rate_hz outlast frame_period_s. Correct those, or "
                f"`transmitters`, in {FILE_NAME}."
            )
        if gap_chirps < 0.5:
            return radar
    return radar.model_copy(update={"burst_pulses": frame_chirps, "burst_period_s": period_s})
