"""Runs of windows that give the same answer, smoothed with hysteresis."""

from dataclasses import dataclass, field

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import CLEAR_PRESENCE
from udoppler.scoring.decision import NOTHING, PRESENCE_POWER, Decision

HOLD_SHARE = 0.7  # a window counts towards a run down to this share of the thresholds
LEAST_EVIDENCE = 2.5  # presence in thresholds, summed every half window: a faint target must last to open a run
LONGEST_WAIT_WINDOWS = 2  # under a lowered threshold: faint windows that go on so long are a target, and no noise


@dataclass(frozen=True)
class Scored:
    """One window, in bursts from the stream's start."""

    first: int
    answer: int
    probabilities: Array
    presence: float


@dataclass
class Run:
    answer: int
    first: int  # where its first window starts,
    last: int  # and its last
    clear: tuple[int, int] | None = None  # the same, of the windows that need no lowered threshold
    windows: int = 0
    presence_sum: float = 0.0
    weight_sum: float = 0.0
    probability_sum: Array = field(default_factory=lambda: np.zeros(1))

    def extend(self, window: Scored) -> None:
        weight = window.presence**PRESENCE_POWER + 1e-12
        self.last, self.windows = window.first, self.windows + 1
        self.presence_sum, self.weight_sum = self.presence_sum + window.presence, self.weight_sum + weight
        self.probability_sum = self.probability_sum + weight * window.probabilities
        if window.presence >= HOLD_SHARE * CLEAR_PRESENCE:
            self.clear = (self.clear[0] if self.clear else window.first, window.first)

    def extent(self, window_bursts: int) -> tuple[int, int]:
        """Its start and end. Beside clear windows, a few faint ones are noise; many are a target that fades."""
        first, last = self.first, self.last
        if self.clear:
            most_noise = LONGEST_WAIT_WINDOWS * window_bursts
            first = self.clear[0] if self.clear[0] - first <= most_noise else first
            last = self.clear[1] if last - self.clear[1] <= most_noise else last
        return first, last + window_bursts

    @property
    def probabilities(self) -> Array:
        return self.probability_sum / self.weight_sum

    @property
    def presence(self) -> float:
        return self.presence_sum / self.windows


class RunFinder:
    """A run opens when windows agree over half a window's length, and closes after a whole one without support.

    Another class takes over only once it has lasted as long as the open run, or `PATIENCE` windows' lengths.
    """

    PATIENCE = 2

    def __init__(self, decision: Decision, window_bursts: int) -> None:
        self.decision, self.window_bursts = decision, window_bursts
        self.open: Run | None = None
        self.rival: Run | None = None
        self.first_window: int | None = None
        self.last_present = 0

    def feed(self, window: Scored) -> list[Run]:
        """The run that this window closes, if any."""
        self.first_window = window.first if self.first_window is None else self.first_window
        if self.open and self._supports(window, self.open.answer):
            self.open.extend(window)
            self.rival, self.last_present = None, window.first
            return []
        if window.answer == NOTHING:
            self.rival = None
        else:
            if not self.rival or self.rival.answer != window.answer:
                self.rival = Run(window.answer, window.first, window.first)
            self.rival.extend(window)
            self.last_present = window.first
        closed = []
        if self.open and self._is_over(self.open, window.first):
            closed, self.open = [self.open], None
        if not self.open and self.rival and self._has_lasted(self.rival):
            self.open, self.rival = self.rival, None
        return closed

    def finish(self) -> list[Run]:
        """Close what is open. A stream that was too short for a run still gives its answer."""
        runs, rival = [self.open] if self.open else [], self.rival
        self.open = self.rival = None
        is_whole_stream = (
            rival and rival.first == self.first_window and rival.presence >= self.decision.presence_threshold
        )
        return [*runs, rival] if rival and (self._has_lasted(rival) or is_whole_stream) else runs

    def _has_lasted(self, run: Run) -> bool:
        lasted = run.last - run.first
        evidence = run.presence * (1 + 2 * lasted / self.window_bursts)
        threshold = self.decision.presence_threshold
        if lasted < LONGEST_WAIT_WINDOWS * self.window_bursts:
            threshold = max(threshold, CLEAR_PRESENCE)
        return evidence >= LEAST_EVIDENCE * threshold and lasted >= self.window_bursts // 2

    def _is_over(self, run: Run, now: int) -> bool:
        patience = np.clip(run.last - run.first, self.window_bursts - 1, self.PATIENCE * self.window_bursts)
        return bool(now - self.last_present >= self.window_bursts - 1 or now - run.last >= patience)

    def _supports(self, window: Scored, answer: int) -> bool:
        if window.answer == answer:
            return True
        point, classes = self.decision.operating_point, self.decision.classes
        alarm = classes.index(point.label) if point else None
        if window.presence < HOLD_SHARE * self.decision.presence_threshold or window.answer == alarm:
            return False
        to_beat = point.threshold if point and answer == alarm else window.probabilities.max()
        return bool(window.presence > 0 and window.probabilities[answer] >= HOLD_SHARE * to_beat)
