"""Telling a run that has diverged or slowed from one that is only noisy."""

import math
import time
from collections import deque
from dataclasses import dataclass

SETTLING_STEPS = 30
SUSTAINED_STEPS = 8
LOSS_SPIKE, LOSS_SPIKE_NATS = 3.0, 0.5  # Both this many times and this much above the usual.
GRADIENT_SPIKE = 20.0
SMOOTHING = 0.05

UNTIMED_STEPS = 2  # The first ones allocate, choose kernels and perhaps compile.
RECENT_SECONDS = 45.0
SLOWED = 0.5


@dataclass
class Guard:
    """Running means of the healthy steps. They are saved with a checkpoint."""

    steps: int = 0
    loss: float = 0.0
    norm: float = 0.0
    spiking: int = 0

    def fault(self, loss: float, norm: float, scaled: bool) -> str | None:
        """Take one step's measures, and name what is wrong, if anything is."""
        if not math.isfinite(loss):
            return "non-finite loss"
        if not math.isfinite(norm):
            return None if scaled else "non-finite gradient"  # An fp16 scaler overflows on purpose, and skips.
        high_loss = loss > max(LOSS_SPIKE * self.loss, self.loss + LOSS_SPIKE_NATS)
        if self.steps >= SETTLING_STEPS and (high_loss or norm > GRADIENT_SPIKE * max(self.norm, 0.1)):
            self.spiking += 1
            if self.spiking < SUSTAINED_STEPS:
                return None
            self.spiking = 0
            return "loss spike" if high_loss else "gradient spike"
        self.steps, self.spiking = self.steps + 1, 0
        weight = max(SMOOTHING, 1 / self.steps)
        self.loss += weight * (loss - self.loss)
        self.norm += weight * (norm - self.norm)
        return None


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
        while len(self._marks) > 2 and (self._marks[0][1] < UNTIMED_STEPS or at - self._marks[1][0] > RECENT_SECONDS):
            self._marks.popleft()
        return at - before

    @property
    def is_warm(self) -> bool:
        return self._steps > UNTIMED_STEPS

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
