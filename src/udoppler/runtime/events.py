"""From a result for each window to events.

A class that lasts is an event for as long as windows agree on it. A brief one is an event at each peak of
loudness, so that repeats stay apart; the windows around the peak say what it was.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Card
from udoppler.dsp.motion import STIRRING_DB, Motion
from udoppler.dsp.peaks import Peak, PeakFinder
from udoppler.dsp.speed import steadiest_shift
from udoppler.runtime.rows import decision_of
from udoppler.runtime.runs import HOLD_SHARE, Run, RunFinder, Scored
from udoppler.runtime.watch import WindowResult
from udoppler.scoring.decision import NOTHING, WindowScores, pool

LONGEST_PEAK_WINDOWS = 3
KEPT_BURSTS = 2048  # of a longer event, only so many of the last give its peak and speed
CENTRED_WITHIN = 0.15  # of a window


@dataclass(frozen=True)
class Event:
    """`confidence` is the probability that something was there, and was `label`."""

    label: str
    start_s: float
    end_s: float
    confidence: float
    peak_s: float
    speed_m_s: float | None

    def to_dict(self) -> dict[str, object]:
        return {"class": self.label} | {key: value for key, value in vars(self).items() if key != "label"}


class EventTracker:
    """Feed it each window of a `Watcher`, in order."""

    def __init__(self, card: Card) -> None:
        self.card, self.rule, self.window = card, card.event_rule, card.framing.window_bursts
        self.decide = decision_of(card, for_rows=False)
        self.brief = {card.classes.index(name) for name in self.rule.brief_classes}
        self.runs = RunFinder(self.decide, self.window)
        self.longest_peak = LONGEST_PEAK_WINDOWS * self.window
        self.peaks = PeakFinder(self.rule.depth_db, self.rule.gap_bursts, self.longest_peak, parts=True)
        self.recent: deque[Scored] = deque(maxlen=(self.longest_peak + 2 * self.window) // self.rule.hop_bursts + 2)
        kept_bursts = max(KEPT_BURSTS, 2 * self.longest_peak + 2 * self.window)
        self.motions: deque[Motion] = deque(maxlen=kept_bursts // self.rule.hop_bursts)
        self.burst_count, self.burst_s = 0, 0.0
        self.waiting_peaks: list[Peak] = []  # for a window that has them in its middle
        self.waiting_runs: list[Run] = []  # of a brief class: they count only if no peak does
        self.brief_until = -self.window
        self.opened: list[dict[str, object]] = []  # the events that the last window opened
        self.announced_run: Run | None = None
        self.announced_until = 0

    def feed(self, window: WindowResult) -> list[Event]:
        """The events that this window closes."""
        scored, motion = self._read(window)
        self.recent.append(scored)
        self.motions.append(motion)
        self.burst_count += len(motion)
        if self.brief:
            self.waiting_peaks += self.peaks.feed(motion.loudness_db)
        closed_runs = self.runs.feed(scored)
        middle = scored.first + (0.5 + CENTRED_WITHIN) * self.window
        ripe = [peak for peak in self.waiting_peaks if (peak.start + peak.end) / 2 <= middle]
        events = self._settle(ripe, closed_runs)
        self._announce()
        return events

    def finish(self) -> list[Event]:
        """Close the events that are open."""
        self.waiting_peaks += self.peaks.finish()
        return self._settle(self.waiting_peaks, self.runs.finish())

    def _read(self, window: WindowResult) -> tuple[Scored, Motion]:
        probabilities = np.array([window.probabilities[name] for name in self.card.classes])
        if sight := window.sight:
            self.burst_s, first, motion = sight.burst_s, sight.first_burst, sight.motion
        else:
            self.burst_s = (window.end_s - window.start_s) / self.window
            first = round(window.start_s / self.burst_s)
            motion = Motion(*np.zeros((4, first + self.window - self.burst_count)))
        presence = 0.0 if sight and sight.is_still and self.rule.needs_motion else window.presence
        return Scored(first, self._answer(probabilities, presence / HOLD_SHARE), probabilities, presence), motion

    def _answer(self, probabilities: Array, presence: float) -> int:
        if not presence or presence < self.decide.presence_threshold:
            return NOTHING
        answer = int(self.decide(probabilities[None], np.array([presence]))[0])
        return NOTHING if self.card.classes[answer] == self.card.empty_label else answer

    def _announce(self) -> None:
        """A line for the event that has just opened. That of a brief class is a first guess."""
        run, since, latest, self.opened = self.runs.open, self.peaks.open_since, self.recent[-1], []
        if since is not None and latest.answer in self.brief and since >= self.announced_until:
            answer, start, self.announced_until = latest.answer, since, self.burst_count
        elif run and run is not self.announced_run and run.answer not in self.brief:
            answer, start, self.announced_run = run.answer, max(run.first, 0), run
        else:
            return
        self.opened = [
            {"class": self.card.classes[answer], "start_s": self._seconds(start), "end_s": None, "open": True}
        ]

    def _settle(self, peaks: list[Peak], runs: list[Run]) -> list[Event]:
        self.waiting_peaks = self.waiting_peaks[len(peaks) :]
        events = [self._of_peak(peak) for peak in peaks]
        events += [self._of_run(run) for run in runs if run.answer not in self.brief]
        self.waiting_runs += [run for run in runs if run.answer in self.brief]
        if self.waiting_runs and not self.waiting_peaks and self.peaks.open_since is None:
            events += [self._of_run(run) for run in self.waiting_runs if run.first >= self.brief_until]
            self.waiting_runs = []
        return [event for event in events if event]

    def _of_peak(self, peak: Peak) -> Event | None:
        if peak.end - peak.start >= self.longest_peak or peak.top_db < self.rule.quietest_db:
            return None
        firsts = np.array([window.first for window in self.recent])
        slack = max(peak.end - peak.start - self.window, 0) / 2
        away = (np.abs(firsts + self.window / 2 - (peak.start + peak.end) / 2) - slack).clip(0) / self.window
        weights = np.exp(-(((away - away.min()) / CENTRED_WITHIN) ** 2))
        presence = np.array([window.presence for window in self.recent])
        scores = np.array([window.probabilities for window in self.recent])
        probabilities = pool(WindowScores(np.zeros(len(firsts), int), weights, scores, presence))[0][0]
        present = float(np.average(presence, weights=weights))
        answer = self._answer(probabilities, present)
        if answer not in self.brief:
            return None
        self.brief_until = peak.end
        return self._event(answer, peak.start, peak.end, present * probabilities[answer], margin=self.window // 2)

    def _of_run(self, run: Run) -> Event | None:
        answer = self._answer(run.probabilities, max(run.presence, self.decide.presence_threshold))
        start, end = run.extent(self.window)
        start, end = max(start, 0), min(end, self.burst_count)
        first, motion = self._motion(start, end)
        if answer == NOTHING or (answer in self.brief and motion.loudness_db.max(initial=0) < self.rule.quietest_db):
            return None
        # Its first and last windows may hold only a little of it.
        stirring = first + np.flatnonzero(motion.stir_db > STIRRING_DB)
        if self.rule.needs_motion and len(stirring):
            start, end = min(int(stirring[0]), start + self.window), max(int(stirring[-1]) + 1, end - self.window)
        return self._event(answer, start, end, run.presence * run.probabilities[answer])

    def _motion(self, start: int, end: int) -> tuple[int, Motion]:
        """What is still known of those bursts, and the number of the first."""
        parts, first = [], self.burst_count
        for part in reversed(self.motions):
            if first <= start:
                break
            parts.append(part)
            first -= len(part)
        return max(start, first), Motion.joined(*reversed(parts))[max(start - first, 0) : max(end - first, 0)]

    def _event(self, answer: int, start: int, end: int, confidence: float, margin: int = 0) -> Event | None:
        label, confidence = self.card.classes[answer], round(float(confidence), 4)
        if confidence < self.rule.least_confidence.get(label, 0):
            return None
        first, motion = self._motion(start, end)
        peak, speed_m_s = (start + end) / 2, None
        if motion.loudness_db.any():
            peak = first + int(motion.loudness_db.argmax()) + 0.5
        if (span_m_s := self.card.radar.velocity_span_m_s) and motion.stir_db.any():
            first, around = self._motion(start - margin, end + margin)
            shift = steadiest_shift(around, start - first, end - first, self.burst_s)
            speed_m_s = round((abs(shift) if self.card.radar.directionless else shift) * span_m_s / 2, 3)
        return Event(label, self._seconds(start), self._seconds(end), confidence, self._seconds(peak), speed_m_s)

    def _seconds(self, bursts: float) -> float:
        return int(1000 * bursts * self.burst_s + 1e-6) / 1000  # rounded down, so that no event outlasts its recording
