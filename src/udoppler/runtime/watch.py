"""Classifying a live stream: chunks in, one result for each window out."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Card, Predictor
from udoppler.core.console import log
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.data.windows import as_floats
from udoppler.dsp.conform import Conformer, Match, assumptions, require_clock
from udoppler.dsp.dropouts import blank_dropouts, blank_value, without_absurd_values
from udoppler.dsp.motion import Motion, MotionMeter
from udoppler.frontend.outside import BandCheck
from udoppler.runtime.rows import decision_of, labels_of

MOST_DROPOUT_SHARE = 0.25
STILL_DB, STILL_QUANTILE = 5.0, 0.85  # a window is still unless this much of it is less stirred than this
PIECE_VALUES = 1 << 20


@dataclass(frozen=True)
class Sight:
    """What a window showed besides its scores. `motion` is of the bursts that no earlier window held."""

    first_burst: int
    burst_s: float
    motion: Motion
    is_still: bool


@dataclass(frozen=True)
class WindowResult:
    start_s: float
    end_s: float
    predicted: str
    probabilities: dict[str, float]
    presence: float
    sight: Sight | None = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "sight"}


class Watcher:
    """Feed it complex samples, or spectrogram columns in dB, in chunks of any size.

    With `events_only`, the network is spared the windows in which nothing moves. With `in_batches` it scores many
    windows at once, which is faster, but lets rounding depend on how the stream is cut.
    """

    def __init__(
        self,
        predictor: Predictor,
        card: Card,
        radar: Radar,
        source: object = "The stream",
        *,
        events_only: bool = False,
        in_batches: bool = False,
    ) -> None:
        self.predictor, self.card, self.framing, self.radar = predictor, card, card.framing, radar
        match = Match(radar, card.radar, self.framing.burst_samples)
        self.conformer = Conformer(match, source, card.front_end.sharp_filter)
        if notice := assumptions(radar, card.radar):
            log.warning(notice)
        self.burst_s = self.conformer.samples_a_burst / require_clock(radar, source)
        self.meter = MotionMeter(card.radar, self.burst_s, self.framing.window_bursts)
        self.band_check = BandCheck(card.front_end, radar, source)
        self.decide = decision_of(card, for_rows=False)
        self.skips_still = events_only and card.event_rule.needs_motion
        self.batch_windows = self.framing.batch_windows(card.radar) if in_batches else 1
        self.observer: Callable[[Array], None] | None = None  # is shown every burst, once
        # The bursts from number `kept_from` on, whether each is blank, and their motion.
        self.bursts = self.conformer.nothing.reshape(0, self.framing.burst_samples, *card.radar.sample_shape)
        self.is_blank, self.motion = np.empty(0, bool), Motion.joined()
        self.kept_from = self.next_start = self.shown_until = 0

    def feed(self, samples: Array) -> list[WindowResult]:
        """The windows that these samples complete."""
        samples, results = self._checked(np.asarray(samples)), []
        step = max(PIECE_VALUES // math.prod(self.radar.sample_shape), 1)
        for start in range(0, len(samples), step):
            piece = np.array(
                samples[start : start + step], self.bursts.dtype, order="C"
            )  # the caller may reuse its own
            if not self.band_check.has_same_axis:
                self.band_check.feed(piece)
            self._take(self.conformer.feed(without_absurd_values(piece)))
            results += self._whole_windows()
        return results

    def finish(self) -> list[WindowResult]:
        """The last windows. One ends with the stream; a stream shorter than a window lies in the middle of one."""
        self._take(self.conformer.finish())
        self._take_motion(self.meter.finish())
        self.band_check.finish()
        results, end, window = self._whole_windows(), self.kept_from + len(self.bursts), self.framing.window_bursts
        if end > self.shown_until and 8 * end >= window:
            results += self._results([end - window if end >= window else (end - window) // 2])
        return results

    def run(self, chunks: Iterable[Array]) -> Iterator[WindowResult]:
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def _checked(self, samples: Array) -> Array:
        shape = self.radar.sample_shape
        wanted = [size for size in shape if size > 1]
        if not samples.ndim or [size for size in samples.shape[1:] if size > 1] != wanted:
            raise InputError(f"Feed an array of shape ({', '.join(map(str, ['samples', *wanted]))}).")
        if self.radar.kind == "iq" and samples.dtype.kind not in "fc":
            raise InputError("Feed complex or floating-point samples, scaled to ±1 full scale.")
        return samples.reshape(len(samples), *shape)

    def _take(self, bursts: Array) -> None:
        if len(bursts):
            self.is_blank = np.concatenate([self.is_blank, blank_dropouts(bursts)])
            self.bursts = np.concatenate([self.bursts, bursts])
            self._take_motion(self.meter.feed(bursts))
            if self.observer:
                self.observer(bursts)

    def _take_motion(self, motion: Motion) -> None:
        self.motion = Motion.joined(self.motion, motion)
        if self.band_check.has_same_axis:
            self.band_check.feed_motion(motion)

    def _whole_windows(self) -> list[WindowResult]:
        window, hop = self.framing.window_bursts, self.card.event_rule.hop_bursts
        starts = list(range(self.next_start, self.kept_from + len(self.bursts) - window + 1, hop))
        if not starts:
            return []
        results, self.next_start = self._results(starts), starts[-1] + hop
        used, self.kept_from = starts[-1] - self.kept_from, starts[-1]
        self.bursts, self.is_blank, self.motion = self.bursts[used:].copy(), self.is_blank[used:], self.motion[used:]
        return results

    def _results(self, starts: list[int]) -> list[WindowResult]:
        classes, window = self.card.classes, self.framing.window_bursts
        places = np.array(starts)[:, None] + np.arange(window) - self.kept_from
        inside = places.clip(0, len(self.bursts) - 1)
        is_still = np.sort(self.motion.stir_db[inside])[:, int(STILL_QUANTILE * window)] < STILL_DB
        is_still &= np.array(starts) > 0  # the scene is not known yet
        is_scored = (self.is_blank[inside].mean(1) <= MOST_DROPOUT_SHARE) & ~(is_still & self.skips_still)
        probabilities, presence = np.full((len(starts), len(classes)), 1 / len(classes)), np.zeros(len(starts))
        scored = np.flatnonzero(is_scored)
        for first in range(0, len(scored), self.batch_windows):
            batch = scored[first : first + self.batch_windows]
            bursts = self.bursts[inside[batch]]
            bursts[inside[batch] != places[batch]] = blank_value(bursts)
            samples = as_floats(bursts).reshape(len(batch), *self.framing.input_shape(self.card.radar))
            probabilities[batch], presence[batch] = self.predictor(samples, np.full((len(batch), window), -1))
        probabilities, presence = probabilities.round(6), np.maximum(presence.round(6), 1e-6 * is_scored)
        labels, results = labels_of(self.card, self.decide(probabilities, presence)), []
        for number, start in enumerate(starts):
            end = min(start + window, self.kept_from + len(self.bursts))
            fresh, self.shown_until = self.motion[self.shown_until - self.kept_from : end - self.kept_from], end
            result = WindowResult(
                start_s=round(max(start, 0) * self.burst_s, 6),
                end_s=round(end * self.burst_s, 6),
                predicted=labels[number],
                probabilities=dict(zip(classes, probabilities[number].tolist(), strict=True)),
                presence=float(presence[number]),
                sight=Sight(start, self.burst_s, fresh, bool(is_still[number])),
            )
            results.append(result)
        return results
