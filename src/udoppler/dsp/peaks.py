"""Peaks of loudness: where something brief happened."""

from collections import deque
from dataclasses import dataclass

from udoppler.core.arrays import Array
from udoppler.dsp.motion import LOUD_DB


@dataclass(frozen=True)
class Peak:
    """In bursts from the stream's start. `end` is one past the last."""

    start: int
    end: int
    top_db: float


class PeakFinder:
    """A peak opens when loudness rises clearly out of a valley. It holds the bursts within `depth_db` of its top,
    and closes after `gap_bursts` below that. One that outlasts `longest_bursts` is closed there.
    """

    def __init__(self, depth_db: float, gap_bursts: int, longest_bursts: int) -> None:
        self.depth_db, self.gap_bursts, self.longest_bursts = depth_db, gap_bursts, longest_bursts
        self.levels: deque[float] = deque(maxlen=longest_bursts + gap_bursts + 1)  # since the last peak
        self.count = 0
        self.valley_db = 0.0
        self.top_db: float | None = None  # while a peak is open
        self.start = self.end = 0

    @property
    def open_since(self) -> int | None:
        return None if self.top_db is None else self.start

    def feed(self, loudness_db: Array) -> list[Peak]:
        """The peaks that these bursts close."""
        closed = []
        for level in loudness_db.tolist():
            self.levels.append(level)
            self.count += 1
            if self.top_db is None:
                self.valley_db = min(self.valley_db, level)
                if level >= self.valley_db + LOUD_DB:
                    self._raise_top(level)
            elif level > self.top_db:
                self._raise_top(level)
            elif level >= self._edge_db(self.top_db):
                self.end = self.count
            if self.count - self.end >= self.gap_bursts or self.end - self.start >= self.longest_bursts:
                closed += self.finish()
        return closed

    def finish(self) -> list[Peak]:
        """Close the open peak, if any."""
        if self.top_db is None:
            return []
        peak = Peak(self.start, self.end, self.top_db)
        self.valley_db, self.top_db = min(list(self.levels)[self.end - self.count - 1 :]), None
        self.levels.clear()
        return [peak]

    def _edge_db(self, top_db: float) -> float:
        return max(top_db - self.depth_db, top_db / 2)

    def _raise_top(self, top_db: float) -> None:
        """A higher top moves the start: what is now too faint only led up to the peak."""
        self.top_db, self.end, edge_db = top_db, self.count, self._edge_db(top_db)
        self.start = self.count
        for burst, level in zip(range(self.count - 1, -1, -1), reversed(self.levels), strict=False):
            if level >= edge_db:
                self.start = burst
            elif self.start - burst >= self.gap_bursts:
                break
