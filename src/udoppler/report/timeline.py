"""A stream's spectrogram over its timeline of answers, gathered in bounded memory."""

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Card
from udoppler.report.doppler import DopplerAxes, pooled
from udoppler.report.style import GREY, Picture, plain, series_style
from udoppler.runtime.watch import WindowResult

MAX_COLUMNS = 4096


class Timeline:
    def __init__(self, card: Card, burst_s: float) -> None:
        # The model may not know its own rate, and the stream always does.
        period = {"burst_period_s": burst_s, "burst_pulses": card.framing.burst_samples}
        self.card, self.scale = card, DopplerAxes(card.radar.model_copy(update=period), card.framing.burst_samples)
        self.columns = self.waiting = np.empty((0, len(self.scale.signed_bins)), np.float32)
        self.factor, self.bursts = 1, 0
        self.stretches: list[tuple[str, float, float]] = []

    def add_bursts(self, samples: Array) -> None:
        self.bursts += len(samples)
        waiting = np.concatenate([self.waiting, self.scale.columns_db(samples)])
        whole = len(waiting) - len(waiting) % self.factor
        self.columns, self.waiting = (
            np.concatenate([self.columns, pooled(waiting[:whole], self.factor)]),
            waiting[whole:],
        )
        while len(self.columns) > MAX_COLUMNS:
            odd = self.columns[len(self.columns) // 2 * 2 :]
            self.waiting = np.concatenate([odd.repeat(self.factor, 0), self.waiting])
            self.columns, self.factor = pooled(self.columns[: len(self.columns) - len(odd)], 2), 2 * self.factor

    def add_result(self, window: WindowResult) -> None:
        start_s = window.start_s
        if self.stretches and self.stretches[-1][0] == window.predicted:
            start_s = self.stretches.pop()[1]
        self.stretches.append((window.predicted, start_s, window.end_s))

    def draw(self) -> Picture:
        labels = list(dict.fromkeys([*self.card.classes, self.card.empty_label]))
        figure = Picture((12, 4 + 0.3 * len(labels)), layout="constrained")
        above, below = figure.subplots(2, sharex=True, height_ratios=[4, 0.3 * len(labels)])
        if len(self.columns):
            self.scale.draw(above, self.columns, 0, self.bursts - len(self.waiting))
            self.scale.zoom(above, self.card.front_end.band_share)
        above.set_xlabel("")
        for number, label in enumerate(labels):
            bars = [(start_s, end_s - start_s) for name, start_s, end_s in self.stretches if name == label]
            colour = GREY if label == self.card.empty_label else series_style(number)["color"]
            below.broken_barh(bars, (number - 0.4, 0.8), color=colour)
        below.set_yticks(range(len(labels)), map(plain, labels))
        below.set(xlabel="Time (s)", ylim=(len(labels) - 0.5, -0.5))
        return figure
