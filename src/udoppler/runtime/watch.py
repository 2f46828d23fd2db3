"""Classifying a live stream: chunks in, one result for each window out."""

from collections.abc import Callable

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Card, Predictor
from udoppler.core.console import log
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.dsp.conform import Conformer, assumptions
from udoppler.runtime.batch import decide
from udoppler.runtime.events import WindowResult

LARGEST_SAMPLE = 1e15
DROPOUT_SHARE = 0.25  # of a burst: so many equal samples in a row come from no receiver


class Watcher:
    """Feed it complex samples, or spectrogram columns in dB, in chunks of any size.

    Windows overlap by half. One that holds a dropout (NaN, or a run of equal values) for more than a
    quarter of its length is empty. Shorter dropouts are bridged with the bursts beside them.
    """

    def __init__(self, predictor: Predictor, card: Card, radar: Radar, source: object = "The stream") -> None:
        self.predictor, self.card, self.framing = predictor, card, card.framing
        self.conformer = Conformer(radar, card.radar, self.framing.burst_samples, source)
        if notice := assumptions(radar, card.radar):
            log.warning(notice)
        self.step_bursts = self.framing.window_bursts // 2
        rate = radar.samples_per_s
        if not rate:
            raise InputError(f"{source} does not state its rate, so its windows have no times. Give --rate.")
        self.burst_s = self.conformer.hop / (rate * self.conformer.samples_ratio)
        self.bursts: Array | None = None
        self.first_burst = 0
        self.observer: Callable[[Array], None] | None = None  # is shown every burst, once
        # Dropouts are found before resampling, which would blur them, and pass through it as NaN.
        self.block = max(round(DROPOUT_SHARE * self.framing.burst_samples / self.conformer.rate_ratio), 8)
        self.unchecked = np.empty(0, np.complex64)

    def feed(self, samples: Array) -> list[WindowResult]:
        """The windows that these samples complete."""
        samples = np.asarray(samples)
        if self.card.radar.kind == "spectrogram":
            return self._classify(self.conformer.feed(samples.astype(np.float32)))
        if samples.ndim != 1 or samples.dtype.kind not in "fc":
            raise InputError("Feed a one-dimensional array of complex samples, scaled to ±1 full scale.")
        pending = np.concatenate([self.unchecked, samples], dtype=np.complex64)
        whole = len(pending) - len(pending) % self.block
        blocks, self.unchecked = pending[:whole].reshape(-1, self.block), pending[whole:].copy()
        blocks[(blocks == blocks[:, :1]).all(1) | ~(np.abs(blocks) < LARGEST_SAMPLE).all(1)] = np.nan
        return self._classify(self.conformer.feed(blocks.ravel()))

    def finish(self) -> list[WindowResult]:
        """The windows that were waiting for samples which will now never come."""
        if self.card.radar.kind == "spectrogram":
            return []
        return self._classify(np.concatenate([self.conformer.feed(self.unchecked), self.conformer.finish()]))

    def _classify(self, samples: Array) -> list[WindowResult]:
        if self.card.radar.kind == "iq":
            samples = samples.view(np.float32).reshape(-1, self.framing.burst_samples, 2)
        if self.observer and len(samples):
            self.observer(samples)
        bursts = samples if self.bursts is None else np.concatenate([self.bursts, samples])
        results = []
        # One window at a time, so that not even rounding depends on how the stream was cut.
        while len(bursts) >= self.framing.window_bursts:
            results.append(self._result(bursts[: self.framing.window_bursts]))
            bursts, self.first_burst = bursts[self.step_bursts :], self.first_burst + self.step_bursts
        self.bursts = bursts.copy()
        return results

    def _result(self, window: Array) -> WindowResult:
        classes, count = self.card.classes, len(window)
        good = np.flatnonzero(np.isfinite(window).reshape(count, -1).all(1))
        if len(good) < (1 - DROPOUT_SHARE) * count:
            probabilities, presence = np.full((1, len(classes)), 1 / len(classes)), np.zeros(1)
        else:
            bridged = window[good[np.searchsorted(good, np.arange(count)).clip(max=len(good) - 1)]]
            probabilities, presence = self.predictor(bridged[None], np.full((1, count), -1))
        return WindowResult(
            start_s=round(self.first_burst * self.burst_s, 6),
            end_s=round((self.first_burst + count) * self.burst_s, 6),
            predicted=decide(self.card, probabilities, presence)[0],
            probabilities={name: round(float(p), 6) for name, p in zip(classes, probabilities[0], strict=True)},
            presence=round(float(presence[0]), 6),
        )
