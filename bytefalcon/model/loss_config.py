"""What one training step asks of a network, beyond predicting its targets. This file does not import torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LossConfig:
    ahead: float | None = None  # The weight of the loss on later tokens. None: the model's own.
    z_loss: float = 0.0
    balance_loss: float = 0.0
    router_z_loss: float = 0.0
    scheduled_sampling: float = 0.0  # The share of the output that it reads as it would have written it.
    window: int = 0  # In place of the model's own.
    weight_decay: float = 1.0  # Times the setting.


PLAIN = LossConfig()
