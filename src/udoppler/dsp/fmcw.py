"""From FMCW chirps to slow-time signals: range FFT, static clutter removal, and range gates.

Chirps are (chirp, channel, sample), and their range bins (chirp, channel, bin). A chirp of zeros was lost.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array

GATE_BELOW_PEAK_DB = 15.0
GATE_ABOVE_NOISE_DB = 3.0
MAX_ZONES = 32
ZONE_CHIRPS = 64  # for which a zone keeps its gate, where there are no frames


@dataclass(frozen=True)
class RangeProfile:
    """For each channel and range bin: the static echo, and the power of what moves."""

    static: Array
    moving_power: Array


def range_fft(chirps: Array) -> Array:
    """Real samples give only the bins of positive range."""
    from scipy import fft

    count = chirps.shape[-1]
    # With phase referred to the middle of the chirp, a target's neighbouring bins add up and do not cancel.
    centred = fft.ifftshift(chirps * np.hanning(count + 1)[:-1].astype(np.float32), axes=-1)
    return np.asarray((fft.fft if np.iscomplexobj(chirps) else fft.rfft)(centred, norm="forward"))


def range_profile(blocks: Iterable[Array]) -> RangeProfile:
    sums, count = np.zeros((2, 1, 1), np.complex128), 0
    for chirps in blocks:
        bins = range_fft(chirps)
        power = np.square(bins.real, dtype=np.float64) + np.square(bins.imag, dtype=np.float64)
        sums = sums + np.stack([bins.sum(0, np.complex128), power.sum(0)])
        count += int(np.count_nonzero(chirps.any((1, 2))))
    static, power = sums / max(count, 1)
    return RangeProfile(static, power.real - np.abs(static) ** 2)


def _offset_bins(is_complex: bool) -> tuple[list[int], Array]:
    """Where a converter's offset lands under the taper, and with what share of its value at zero range."""
    bins = [0, 1, -1] if is_complex else [0, 1]
    return bins, np.array([1, 0.5, 0.5][: len(bins)], np.float32)


def without_offset_drift(power: Array, is_complex: bool) -> Array:
    """`power` by range bin, with zero range levelled if it holds only an offset and a target lies elsewhere."""
    near, _ = _offset_bins(is_complex)
    if len(power) <= len(near):
        return power
    levelled = power.copy()
    levelled[near] = noise = np.median(power)
    is_offset = power[0] > 3 * power[near[1:]].max()  # an offset alone gives four times
    return levelled if is_offset and levelled.max() > noise * 10 ** (GATE_ABOVE_NOISE_DB / 10) else power


def occupied_gates(power: Array) -> Array:
    """The bins that hold the target. Where nothing stands out, the strongest one."""
    level = max(power.max() / 10 ** (GATE_BELOW_PEAK_DB / 10), np.median(power) * 10 ** (GATE_ABOVE_NOISE_DB / 10))
    gates = np.flatnonzero(power >= min(level, power.max()))
    return np.arange(gates[0], gates[-1] + 1)


def summed(chirps: Array, profile: RangeProfile, gates: Array) -> Array:
    """(chirp, 1, channel): the sum over `gates` of what moves."""
    channels = zip(range_fft(chirps).swapaxes(0, 1), profile.static, strict=True)
    sums = [bins[:, gates].sum(1) - static[gates].sum() for bins, static in channels]
    return _as_doppler(np.stack(sums, 1)[:, None], chirps)


def zoned(chirps: Array, profile: RangeProfile, gates: Array, frame_chirps: int) -> Array:
    """(chirp, zone, channel). In each frame, a zone of `gates` is the one of them where most moves."""
    zone_count = min(len(gates), MAX_ZONES)
    edges = np.arange(zone_count + 1) * len(gates) // zone_count
    members = gates[np.minimum(edges[:-1, None] + np.arange(np.diff(edges).max()), edges[1:, None] - 1)]
    moving = range_fft(chirps) - profile.static.astype(np.complex64)
    moving[~chirps.any((1, 2))] = 0
    near, shares = _offset_bins(np.iscomplexobj(chirps))
    frames = []
    for frame in np.split(moving, range(frame_chirps, len(moving), frame_chirps)):
        frame[..., near] -= frame[..., :1].mean(0) * shares  # the offset's drift
        strongest = members[np.arange(zone_count), frame.var(0).sum(0)[members].argmax(1)]
        frames.append(frame[..., strongest].swapaxes(1, 2))
    return _as_doppler(np.concatenate(frames), chirps)


def _as_doppler(beats: Array, chirps: Array) -> Array:
    beats[~chirps.any((1, 2))] = 0
    # A beat signal's phase grows with range, so the conjugate makes approaching positive.
    return beats.conj().astype(np.complex64, copy=False)
