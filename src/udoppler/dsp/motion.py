"""How far what moves stands over its scene, burst by burst. It needs no model, and no torch."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.radar import SILENCE_DB, Radar

USUAL_BURST_S = 0.08  # where the rate is unknown
SHORT_S, LONG_S = 0.08, 0.6  # power is averaged over these: the first keeps time, and the second finds weak targets
SCENE_S, SCENE_QUANTILE = 120.0, 0.2
BLOCKS_AN_UPDATE = 16
PIECE_VALUES = 1 << 18
WIDEST_LINE_BINS = 5
SKIRT_BINS, SKIRT_SHARE = 33, 3e-3  # a strong line leaks over so many bins, with less than this share of its power
DYNAMIC_RANGE = 1e-9  # below this share of a burst's strongest bin lies only leakage
REACHED_DB = 9.0
NOISE_AMPLITUDE = 2.2  # over the lower quartile: noise seldom passes it
MOST_GUST = 4.0  # in power
STIRRING_DB = 6.0  # the stir of an empty scene seldom passes this,
LOUD_DB = 14.0  # nor its loudness this


@dataclass(frozen=True)
class Motion:
    """One value for each burst. Levels are in dB over the scene, and 0 for a dropout."""

    loudness_db: Array  # of the amplitudes at all Doppler shifts together, just now
    stir_db: Array  # of the strongest shift, over the last `LONG_S`
    body_share: Array  # the strongest shift that stands out just now, signed, as a share of the highest one
    reach_share: Array  # the highest shift at which anything clearly moves

    def __len__(self) -> int:
        return len(self.loudness_db)

    def __getitem__(self, index: Any) -> Motion:
        return Motion(*(values[index] for values in vars(self).values()))

    @staticmethod
    def joined(*parts: Motion) -> Motion:
        if not parts:
            return Motion(*np.empty((4, 0), np.float32))
        return Motion(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def burst_power(bursts: Array, radar: Radar) -> Array:
    """(burst, sample, *sample_shape) to power (burst, Doppler), zero Doppler first, over all gates and channels.

    One real channel has the same power both ways, so only one side is given.
    """
    if radar.kind == "spectrogram":
        power = np.exp(bursts * np.float32(np.log(10) / 10)) * (bursts > SILENCE_DB)
        return np.asarray(power.mean((1, 2, 3)))
    pulses = np.moveaxis(bursts.real if radar.directionless else bursts, 1, -1)
    pulses = pulses - pulses[..., :1]  # so that a constant burst is exactly zero
    taper = np.hanning(pulses.shape[-1] + 2)[1:-1].astype(np.float32)
    tapered = (pulses - pulses.mean(-1, keepdims=True)) * (taper / np.sqrt(np.mean(taper**2)))
    transform = np.fft.rfft if radar.directionless else np.fft.fft
    spectrum = transform(tapered, norm="ortho")  # with the usual norm, NumPy takes four times as long
    return np.asarray((spectrum.real**2 + spectrum.imag**2).mean((1, 2)))


def is_one_sided(radar: Radar) -> bool:
    return radar.directionless and radar.kind == "iq"


def doppler_shares(radar: Radar, bins: int) -> Array:
    """The shift of each bin of `burst_power`, as a share of the highest."""
    return np.linspace(0, 1, bins) if is_one_sided(radar) else 2 * np.fft.fftfreq(bins)


def lower_quartile(values: Array) -> Array:
    """Over the last axis, which is kept."""
    place = values.shape[-1] // 4
    return np.sort(values, axis=-1)[..., place : place + 1]


@cache
def _neighbours(bins: int, count: int, one_sided: bool) -> Array:
    """(neighbour, bin): the `count` bins about each."""
    padded = np.pad(np.arange(bins), count // 2, "reflect" if one_sided else "wrap")
    return np.asarray(padded[np.arange(count)[:, None] + np.arange(bins)])


def _trailing_mean(values: Array, count: int, length: int) -> Array:
    """For each of the last `length` rows, the mean of it and the rows before it. The sums' order is fixed."""
    first = len(values) - length
    total = values[first:].copy()
    for back in range(1, count):
        total += values[first - back : len(values) - back]
    return total / np.float32(count)


class MotionMeter:
    """Bursts in, `Motion` out. The result does not depend on how the bursts are cut into chunks.

    The scene is each bin's quiet level over the last two minutes, so hum, spurs and shaped noise are part of it.
    Each burst is measured against its own noise, so a step in gain is no motion. The first `warm_up_bursts`
    are held back, until there is a scene to measure them against.
    """

    def __init__(self, radar: Radar, burst_s: float | None, warm_up_bursts: int) -> None:
        burst_s = burst_s or USUAL_BURST_S
        self.radar = radar
        self.short = int(np.clip(round(SHORT_S / burst_s), 2, 6))
        self.block = self.short * int(np.clip(round(LONG_S / burst_s / self.short), 2, 6))
        self.scene_blocks = int(np.clip(SCENE_S / (self.block * burst_s), 32, 256))
        self.warm_up_bursts = warm_up_bursts
        self.held: list[Array] = []
        self.unblocked: list[Array] = []
        self.profiles = np.empty((0, 0), np.float32)  # (block, Doppler)
        self.until_update = 0
        self.scene: Array | None = None
        self.recent: Array | None = None

    def feed(self, bursts: Array) -> Motion:
        """`bursts` is (burst, sample, *sample_shape)."""
        power = np.nan_to_num(burst_power(bursts, self.radar), nan=0, posinf=0)
        power = np.maximum(power, DYNAMIC_RANGE * power.max(1, keepdims=True))
        if self.scene is not None:
            return self._measure(power, self._over_scene(power))
        self.held.append(power)
        return self.finish() if sum(map(len, self.held)) >= self.warm_up_bursts else Motion.joined()

    def finish(self) -> Motion:
        """What was held back."""
        if not sum(map(len, self.held)):
            return Motion.joined()
        power = np.concatenate(self.held)
        first, rest = np.split(power, [self.warm_up_bursts])
        self.held, self.unblocked, self.scene = [], [first], np.ones(first.shape[1], np.float32)
        self._update_scene()
        return self._measure(power, np.concatenate([first / self.scene, self._over_scene(rest)]))

    def _over_scene(self, power: Array) -> Array:
        ratios = [power[:0]]
        while len(power):
            part, power = power[: self.until_update], power[self.until_update :]
            ratios.append(part / self.scene)
            self.unblocked.append(part)
            self.until_update -= len(part)
            if not self.until_update:
                self._update_scene()
        return np.concatenate(ratios)

    def _update_scene(self) -> None:
        power = np.concatenate(self.unblocked)
        power = power[power[:, 0] > 0]
        size = max(min(self.block, len(power) // 4), 1)  # a short clip still has some blocks without its event
        blocks = power[: len(power) // size * size].reshape(-1, size, power.shape[1]).mean(1)
        known = self.profiles.reshape(-1, power.shape[1])
        self.profiles = np.concatenate([known, blocks / lower_quartile(blocks)])[-self.scene_blocks :]
        self.unblocked = []
        self.until_update = self.block * int(np.clip(len(self.profiles) // 4, 1, BLOCKS_AN_UPDATE))
        if len(self.profiles):
            ranked = np.sort(self.profiles, axis=0)
            quiet, usual = (ranked[int(share * len(ranked))] for share in (SCENE_QUANTILE, 0.5))
            # Wind comes in gusts, and moves plants both ways.
            gust = np.minimum(usual / quiet, self._mirrored(usual / quiet)) ** 2
            self.scene = self._steadied(quiet * np.minimum(gust, MOST_GUST))

    def _mirrored(self, profile: Array) -> Array:
        return profile if is_one_sided(self.radar) else profile[-np.arange(len(profile))]

    def _steadied(self, scene: Array) -> Array:
        """Without the dips that so few blocks leave by chance, and without a target that has stayed all along."""
        line, skirt = (_neighbours(len(scene), n, is_one_sided(self.radar)) for n in (WIDEST_LINE_BINS, SKIRT_BINS))
        scene = np.maximum(scene, np.sort(scene[line], axis=0)[WIDEST_LINE_BINS // 2])
        # A scene is narrow lines over humps that are alike both ways. A hump on one side is a target.
        humps = scene[line].min(0)[line].max(0)
        is_skirt = humps < SKIRT_SHARE * scene[skirt].max(0)
        return np.asarray(scene * np.where(is_skirt, 1, np.minimum(1, 2 * self._mirrored(humps) / humps)))

    def _measure(self, power: Array, ratio: Array) -> Motion:
        """`ratio` is `power` over the scene."""
        count, bins = ratio.shape
        if not count:
            return Motion.joined()
        is_dropout = ratio[:, 0] == 0
        padded = np.concatenate([ratio[:, -1:], ratio, ratio[:, :1]], 1)
        if is_one_sided(self.radar):
            padded[:, 0], padded[:, -1] = ratio[:, 1], ratio[:, -2]
        cells = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
        cells[is_dropout] = 1
        cells /= lower_quartile(cells)
        before = np.ones((self.block - 1, bins), np.float32) if self.recent is None else self.recent
        cells = np.concatenate([before, cells])
        self.recent = cells[count:].copy()
        short, long = (_trailing_mean(cells, length, count) for length in (self.short, self.block))
        shares = doppler_shares(self.radar, bins).astype(np.float32)
        long_floor = lower_quartile(long)
        is_reached = long > long_floor * np.float32(10 ** (REACHED_DB / 10))

        # Amplitudes are summed, so a body that fills many bins outweighs the thin line of a far one.
        amplitudes = np.sqrt(short / lower_quartile(short))
        amplitude = (amplitudes - NOISE_AMPLITUDE).clip(0).sum(1)
        # Limbs may stand out of the scene more than the body does, but they are weaker.
        stands_out = amplitudes**2 >= amplitudes.max(1, keepdims=True)

        def decibels(power: Array) -> Array:
            return np.asarray(np.where(is_dropout, 0, 10 * np.log10(power)).round(2), np.float32)

        return Motion(
            loudness_db=decibels((1 + amplitude) ** 2),
            stir_db=decibels(long.max(1) / long_floor[:, 0]),
            body_share=shares[(power * amplitudes * stands_out).argmax(1)],
            reach_share=(is_reached * np.abs(shares)).max(1),
        )


def measure_bursts(chunks: Iterable[Array], radar: Radar, burst_s: float | None) -> Motion:
    """Of one whole recording. With no need to hurry, even its start is measured against a well-known scene."""
    meter = MotionMeter(radar, burst_s, warm_up_bursts=round(SCENE_S / 2 / (burst_s or USUAL_BURST_S)))
    return Motion.joined(*(meter.feed(bursts) for bursts in chunks if len(bursts)), meter.finish())


def measure_motion(samples: Array, radar: Radar, burst_samples: int) -> Motion:
    """The same for (sample, *sample_shape), a piece at a time."""
    count = len(samples) // burst_samples
    bursts = samples[: count * burst_samples].reshape(count, burst_samples, *samples.shape[1:])
    step = max(PIECE_VALUES // (burst_samples * math.prod(radar.sample_shape)), 1)
    pieces = (bursts[start : start + step] for start in range(0, count, step))
    return measure_bursts(pieces, radar, radar.samples_per_s and burst_samples / radar.samples_per_s)
