"""Noticing strong motion at speeds that a model never learnt from."""

import math

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.console import log
from udoppler.core.dataset import Dataset
from udoppler.core.front_end import FrontEnd
from udoppler.core.radar import Radar
from udoppler.dsp.conform import Match
from udoppler.dsp.dropouts import without_absurd_values
from udoppler.dsp.motion import Motion, MotionMeter

STRONG_DB, FEWEST_BURSTS = 12.0, 4
NEARLY_ALL = 0.9
WARM_UP_BURSTS = 32
FREE_VALUES, LATER_SHARE = 1 << 22, 1 / 16  # after so many values, only this share is looked at
MOST_ROWS, MOST_VALUES = 200, 1 << 25


class BandCheck:
    """Is shown a recording's samples as they were read, and gives one notice at most.

    Where it `has_same_axis` as the model, motion that is measured anyway can go to `feed_motion` instead.
    """

    def __init__(self, front_end: FrontEnd, radar: Radar, name: object) -> None:
        self.radar, self.name, self.burst = radar, name, radar.natural_burst
        span_ratio = Match(radar, front_end.radar, 1).span_ratio
        self.limit, self.has_same_axis = front_end.band_share * span_ratio, span_ratio == 1
        self.is_needed, self.has_noticed = self.limit < NEARLY_ALL, False
        self.meter = MotionMeter(radar, radar.samples_per_s and self.burst / radar.samples_per_s, WARM_UP_BURSTS)
        self.pending: list[Array] = []
        self.unjudged = Motion.joined()
        self.shown = self.looked_at = 0

    def feed(self, samples: Array) -> None:
        if not self.is_needed or self.has_noticed:
            return
        self.shown += samples.size
        if self.looked_at > FREE_VALUES + LATER_SHARE * self.shown:
            self.pending = []
            return
        self.pending.append(samples)
        self.looked_at += samples.size
        if sum(map(len, self.pending)) >= WARM_UP_BURSTS * self.burst:
            self._look()

    def feed_motion(self, motion: Motion) -> None:
        if self.is_needed and not self.has_noticed:
            self.unjudged = Motion.joined(self.unjudged, motion)
            if len(self.unjudged) >= WARM_UP_BURSTS:
                self._judge(self.unjudged)
                self.unjudged = Motion.joined()

    def finish(self) -> None:
        if self.is_needed and not self.has_noticed:
            self._look()
            self._judge(Motion.joined(self.unjudged, self.meter.finish()))

    def _look(self) -> None:
        if count := sum(map(len, self.pending)) // self.burst:
            samples = without_absurd_values(np.concatenate(self.pending))
            self.pending = [samples[count * self.burst :]]
            self._judge(self.meter.feed(samples[: count * self.burst].reshape(count, self.burst, *samples.shape[1:])))

    def _judge(self, motion: Motion) -> None:
        shifts = np.abs(motion.body_share[(motion.stir_db > STRONG_DB) & (motion.loudness_db > STRONG_DB)])
        if (shifts > self.limit).sum() >= FEWEST_BURSTS and not self.has_noticed:
            self.has_noticed = True
            log.warning(
                "%s has strong motion at about %s, outside the model's band, which ends at %s. The answers there "
                "may be wrong: train with recordings of such speeds.",
                self.name,
                self.radar.speed_in_words(float(np.median(shifts[shifts > self.limit]))),
                self.radar.speed_in_words(self.limit),
            )


def check_band(dataset: Dataset, front_end: FrontEnd) -> None:
    """On a sample of the rows."""
    values = 0
    for row in np.sort(np.random.default_rng(0).permutation(len(dataset))[:MOST_ROWS]):
        check, samples = BandCheck(front_end, dataset.radar, dataset.name(row)), dataset.signals(row)
        step = math.ceil(FREE_VALUES / 4 / samples[0].size)
        for start in range(0, len(samples), step):
            check.feed(samples[start : start + step])
        check.finish()
        values += check.looked_at
        if check.has_noticed or not check.is_needed or values > MOST_VALUES:
            return
