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

    With `parts`, one that comes before the last has died away, as cars do in a row, is parted from it at the valley.
    That is for motion that is known to be brief: it would also part a walker's strides.
    """

    def __init__(self, depth_db: float, gap_bursts: int, longest_bursts: int, parts: bool = False) -> None:
        self.depth_db, self.gap_bursts, self.longest_bursts = depth_db, gap_bursts, longest_bursts
        self.parts = parts
        self.levels: deque[float] = deque(maxlen=longest_bursts + gap_bursts + 1)  # since the last peak
        self.count = 0
        self.valley_db = 0.0
        self.top_db: float | None = None  # while a peak is open
        self.start = self.end = 0
        self.near_top_at = self.valley_at = 0

    @property
    def open_since(self) -> int | None:
        return None if self.top_db is None else self.start

    def feed(self, loudness_db: Array) -> list[Peak]:
        """The peaks that these bursts close."""
        closed = []
        for level_db in loudness_db.tolist():
            self._note(level_db)
            has_risen = level_db >= self.valley_db + LOUD_DB
            if self.parts and has_risen and self._has_sunk():
                closed.append(self._part_at_valley())
            if self.top_db is not None:
                self._follow(level_db, self.top_db)
            elif has_risen:
                self._raise_top(level_db)
            if self._is_over():
                closed += self.finish()
        return closed

    def finish(self) -> list[Peak]:
        """Close the open peak, if any."""
        if self.top_db is None:
            return []
        peak, self.valley_at = Peak(self.start, self.end, self.top_db), self.count
        self.valley_db, self.top_db = min(list(self.levels)[self.end - self.count - 1 :]), None
        self.levels.clear()
        return [peak]

    def _note(self, level_db: float) -> None:
        self.levels.append(level_db)
        self.count += 1
        if level_db <= self.valley_db:
            self.valley_db, self.valley_at = level_db, self.count

    def _follow(self, level_db: float, top_db: float) -> None:
        """Let the open peak take in this burst, if it is loud enough."""
        if level_db > top_db:
            self._raise_top(level_db)
        elif level_db >= self._edge_db(top_db):
            self.end = self.count
        if top_db - self.depth_db / 2 <= level_db <= top_db and not self._has_sunk():
            self._stay_near_top(level_db)

    def _stay_near_top(self, level_db: float) -> None:
        """The valley that may part this peak from the next lies after here."""
        self.near_top_at, self.valley_at, self.valley_db = self.count, self.count, level_db

    def _is_over(self) -> bool:
        return self.count - self.end >= self.gap_bursts or self.end - self.start >= self.longest_bursts

    def _has_sunk(self) -> bool:
        """Whether the open peak is clearly behind us, both in level and in time."""
        is_long_ago = self.count - self.near_top_at > self.gap_bursts
        return self.top_db is not None and is_long_ago and self.valley_db <= self.top_db - LOUD_DB

    def _part_at_valley(self) -> Peak:
        assert self.top_db is not None
        peak, self.top_db = Peak(self.start, min(self.end, self.valley_at), self.top_db), None
        while len(self.levels) > self.count - self.valley_at:
            self.levels.popleft()
        return peak

    def _edge_db(self, top_db: float) -> float:
        return max(top_db - self.depth_db, top_db / 2)

    def _raise_top(self, top_db: float) -> None:
        """A higher top moves the start: what is now too faint only led up to the peak."""
        self.top_db, self.end, edge_db = top_db, self.count, self._edge_db(top_db)
        self.start = self.count
        self._stay_near_top(top_db)
        for burst, level in zip(range(self.count - 1, -1, -1), reversed(self.levels), strict=False):
            if level >= edge_db:
                self.start = burst
            elif self.start - burst >= self.gap_bursts:
                break
