"""How fast training is going, and whether that is cause for alarm."""

import time
from collections import deque

SETTLING_STEPS = 2  # The first ones allocate, choose kernels and perhaps compile.
RECENT_SECONDS = 45.0
SLOWED = 0.5


class Pace:
    def __init__(self) -> None:
        self._steps = self._tokens = 0
        self._marks = deque([(time.monotonic(), 0, 0)])
        self._best = 0.0

    def tick(self, tokens: int) -> float:
        """Count a step. Returns the seconds since the one before, with any saving and validating between."""
        at, before = time.monotonic(), self._marks[-1][0]
        self._steps, self._tokens = self._steps + 1, self._tokens + tokens
        self._marks.append((at, self._steps, self._tokens))
        while len(self._marks) > 2 and (self._marks[0][1] < SETTLING_STEPS or at - self._marks[1][0] > RECENT_SECONDS):
            self._marks.popleft()
        return at - before

    @property
    def settled(self) -> bool:
        return self._steps > SETTLING_STEPS

    @property
    def seconds_per_step(self) -> float:
        seconds, steps, _ = self._recent()
        return seconds / max(steps, 1)

    @property
    def tokens_per_second(self) -> float:
        seconds, _, tokens = self._recent()
        return tokens / seconds

    def has_slowed(self) -> bool:
        """True once for each fall to under half of the best pace so far."""
        if self._recent()[0] < RECENT_SECONDS:
            return False
        slowed = self.tokens_per_second < SLOWED * self._best
        self._best = self.tokens_per_second if slowed else max(self._best, self.tokens_per_second)
        return slowed

    def _recent(self) -> tuple[float, int, int]:
        first, last = self._marks[0], self._marks[-1]
        return max(last[0] - first[0], 1e-9), last[1] - first[1], last[2] - first[2]
