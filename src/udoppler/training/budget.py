"""How far along a training is, by steps or by the wall clock, and the learning rate that goes with it."""

import math
import time
from dataclasses import dataclass

WARM_UP_SHARE, DECAY_SHARE = 0.05, 0.6
AVERAGING_RATE_FACTOR = 0.6
MOST_RESERVED_SHARE = 0.4


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever comes first. Times are those of `time.monotonic`."""

    steps: float = math.inf
    started: float = 0.0
    deadline: float = math.inf

    @property
    def left_s(self) -> float:
        return self.deadline - time.monotonic()

    def advance(self, progress: float, step: int, now: float, step_s: float, reserve_s: float) -> float:
        """Progress, from 0 to 1, after a step. What is left of it is spread over the time that is left."""
        by_steps = step / self.steps
        if math.isinf(self.deadline):
            return min(by_steps, 1.0)
        left_s = self.deadline - now - min(reserve_s, MOST_RESERVED_SHARE * (self.deadline - self.started))
        if left_s < step_s:
            return 1.0
        return min(max(by_steps, progress + (1 - progress) * step_s / (step_s + left_s)), 1.0)

    def part(self, time_share: float, steps: float) -> Budget:
        """That share of the time that is left from now, and at most so many steps, but one at least."""
        now = time.monotonic()
        return Budget(steps if math.isinf(steps) else max(int(steps), 1), now, now + time_share * (self.deadline - now))


def rate_factor(schedule: str, progress: float) -> float:
    """A short warm-up, a hold and a straight fall: to zero, or only part of the way where weights are averaged."""
    if schedule == "constant":
        return 1.0
    fallen = max((1 - progress) / DECAY_SHARE, AVERAGING_RATE_FACTOR if schedule == "average" else 0.0)
    return min(0.02 + progress / WARM_UP_SHARE, 1.0, fallen)
