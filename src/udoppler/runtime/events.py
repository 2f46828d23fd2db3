"""From a result for each window to events, smoothed with hysteresis."""

from dataclasses import dataclass

from udoppler.core.card import Card

WINDOWS_TO_OPEN = 2
WINDOWS_TO_CLOSE = 2
HOLD_SHARE = 0.7  # an open event survives down to this share of the thresholds that opened it


@dataclass(frozen=True)
class WindowResult:
    start_s: float
    end_s: float
    predicted: str
    probabilities: dict[str, float]
    presence: float


@dataclass(frozen=True)
class Event:
    """`confidence` is the mean probability of `label` over the event's windows."""

    label: str
    start_s: float
    end_s: float
    confidence: float


@dataclass
class _Run:
    label: str
    start_s: float
    end_s: float = 0.0
    windows: int = 0
    probability_sum: float = 0.0

    def extend(self, window: WindowResult) -> None:
        self.end_s, self.windows = window.end_s, self.windows + 1
        self.probability_sum += window.probabilities[self.label]


class EventTracker:
    """An event opens when two windows in a row agree, and closes when two in a row no longer support it."""

    def __init__(self, card: Card) -> None:
        self.card = card
        self.open: _Run | None = None
        self.rival: _Run | None = None
        self.misses = 0

    def feed(self, window: WindowResult) -> list[Event]:
        """The event that this window closes, if any."""
        if self.open and self._supports(window, self.open.label):
            self.open.extend(window)
            self.rival, self.misses = None, 0
            return []
        self.misses += 1
        closed = self.finish() if self.misses >= WINDOWS_TO_CLOSE else []
        if window.predicted == self.card.empty_label:
            self.rival = None
            return closed
        if not self.rival or self.rival.label != window.predicted:
            self.rival = _Run(window.predicted, window.start_s)
        self.rival.extend(window)
        if not self.open and self.rival.windows >= WINDOWS_TO_OPEN:
            self.open, self.rival, self.misses = self.rival, None, 0
        return closed

    def finish(self) -> list[Event]:
        """Close the open event, if any."""
        run, self.open = self.open, None
        return [Event(run.label, run.start_s, run.end_s, round(run.probability_sum / run.windows, 6))] if run else []

    def _supports(self, window: WindowResult, label: str) -> bool:
        if window.predicted == label:
            return True
        point = self.card.operating_point
        if window.presence < HOLD_SHARE * self.card.presence_threshold or (point and window.predicted == point.label):
            return False
        to_beat = point.threshold if point and point.label == label else max(window.probabilities.values())
        return window.probabilities[label] >= HOLD_SHARE * to_beat
