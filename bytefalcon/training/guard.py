"""Telling a run that has gone wrong from one that is only noisy."""

import math
from dataclasses import dataclass

from bytefalcon.model.config import ModelConfig

SETTLING_STEPS = 30
SUSTAINED_STEPS = 8
LOSS_SPIKE, LOSS_SPIKE_NATS = 3.0, 0.5  # Both this many times and this much above the usual.
GRADIENT_SPIKE = 20.0
SMOOTHING = 0.05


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


def first_loss_range(config: ModelConfig) -> tuple[float, float]:
    """A new model guesses evenly. Far from that, the device or the data is broken."""
    if config.kind == "editor":
        return 1.0, 20.0  # Among six states; then, if every piece has them, among phrases and changes.
    even = math.log(config.vocab_size)
    return even - 1, (even + 1) * (1 + config.mtp_loss_weight)
