"""The small parts that the blocks are made of, and what is passed along beside the activations.

Shapes: B rows, T positions, D channels, H heads, Dh channels a head, K taps, S remembered positions, E experts.
In every mask, True means "may be seen".
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..hardware.products import linear
from .config import ModelConfig
from .fused import rms_norm, swiglu


class Cache:
    """What a causal network remembers between calls, so that each new token costs only itself.

    Each row has its own position. What a call reads beyond what is then accepted, be it padding or a wrong draft,
    lies to the right of all that is real, and is written over before anything can see it.
    """

    def __init__(self, rows: int, capacity: int, device: torch.device) -> None:
        self.capacity, self.horizon = capacity, 0  # No row reaches past the horizon in this call.
        self.memories: dict[nn.Module, Tensor] = {}  # Each is [B, ...].
        self.start = torch.zeros(rows, dtype=torch.long, device=device)  # [B] tokens before this call
        self.accepted = torch.zeros_like(self.start)  # [B] how many of them the last call added

    def positions(self, width: int) -> Tensor:
        """Begin a call of `width` tokens. Returns their positions, [B, T]."""
        self.horizon = int(self.start.max()) + width
        assert self.horizon <= self.capacity
        return self.start[:, None] + torch.arange(width, device=self.start.device)

    def accept(self, counts: list[int]) -> None:
        """End a call: of what each row read, this much stands."""
        self.accepted = torch.tensor(counts, device=self.start.device)
        self.start = self.start + self.accepted

    def memory(self, owner: nn.Module, like: Tensor, *shape: int) -> Tensor:
        """The tensor that `owner` keeps. It is allocated once, as [B, *shape] zeros."""
        if owner not in self.memories:
            self.memories[owner] = like.new_zeros(len(self.start), *shape)
        return self.memories[owner]

    def keep(self, rows: list[int]) -> None:
        """Forget every row but these."""
        self.start, self.accepted = self.start[rows], self.accepted[rows]
        self.memories = {owner: memory[rows] for owner, memory in self.memories.items()}


@dataclass(frozen=True)
class LossConfig:
    """What one training step asks of a network. A kind with more to ask has a subclass."""

    auxiliary_weight: float | None = None  # Of the second loss, on later tokens. None: the network's own.
    adversarial: bool = field(default=True, kw_only=True)  # Whether it is perturbed, if the settings ask for that.


@dataclass(frozen=True)
class Context:
    """What the mixers need besides the activations."""

    positions: Tensor  # [B or 1, T]
    cos: Tensor  # [B or 1, T, 1, Dh]
    sin: Tensor  # The same, with its first half negated.
    real: Tensor | None  # [B, T], False on padding. Causal models need none: they never look right.
    cache: Cache | None
    window: int = 0  # In place of the model's own.
    # What feed-forwards record for the loss. FSDP2 would hand a block a copy of a list, and lose the additions.
    records: deque[Any] = field(default_factory=deque)

    @classmethod
    def of(
        cls,
        config: ModelConfig,
        positions: Tensor,
        real: Tensor | None = None,
        cache: Cache | None = None,
        window: int = 0,
    ) -> "Context":
        channels = torch.arange(0, config.head_size, 2, device=positions.device)
        angles = positions[:, :, None, None] * config.rope_theta ** (-channels / config.head_size)
        cos, sin = angles.cos(), angles.sin()
        return cls(positions, torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1), real, cache, window)


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.in_features**-0.5)

    def grow(self, outputs: int) -> None:
        """To this many outputs. The old ones keep their weights, and the new ones start at zero."""
        self.weight = nn.Parameter(F.pad(self.weight.detach(), (0, 0, 0, outputs - self.out_features)))
        self.out_features = outputs

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight)


class Constant:
    """An array that is sent to each device once: on ROCm, every copy from unpinned memory makes the host wait.

    It is no buffer, because transformers builds an exported model empty, and fills in only what was saved.
    """

    def __init__(self, values: np.ndarray) -> None:
        self._values, self._sent = values, dict[torch.device, Tensor]()

    def beside(self, tensor: Tensor) -> Tensor:
        if tensor.is_cpu:
            return torch.from_numpy(self._values)
        if tensor.device not in self._sent:
            with torch.inference_mode(False):  # Or no later step could take gradients through it.
                self._sent[tensor.device] = torch.from_numpy(self._values).to(tensor.device)
        return self._sent[tensor.device]


class RMSNorm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.weight, self.eps or 0.0)


def norm(config: ModelConfig) -> RMSNorm:
    return RMSNorm(config.hidden_size, eps=config.rms_norm_eps)


class FeedForward(nn.Module):
    """SwiGLU (Shazeer 2020). The classic model runs it at a narrower, latent width."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        latent = config.ffn_latent_size
        self.down_in = Linear(config.hidden_size, latent) if latent else nn.Identity()
        self.gate_up = Linear(latent or config.hidden_size, 2 * config.intermediate_size)
        self.down = Linear(config.intermediate_size, latent or config.hidden_size)
        self.up_out = Linear(latent, config.hidden_size) if latent else nn.Identity()

    def forward(self, x: Tensor, context: Context | None = None) -> Tensor:
        return self.up_out(self.down(swiglu(self.gate_up(self.down_in(x)))))


class Dropout(nn.Dropout):
    """Draws eight choices from each random number: on the CPU, drawing is most of what dropout costs."""

    def forward(self, x: Tensor) -> Tensor:
        return x * self._mask(x) if self._is_ours(x) else super().forward(x)

    def added(self, h: Tensor, x: Tensor) -> Tensor:
        """`h + self(x)`."""
        return torch.addcmul(h, x, self._mask(x)) if self._is_ours(x) else h + super().forward(x)

    def _is_ours(self, x: Tensor) -> bool:
        return x.is_cpu and self.training and self.p > 0

    def _mask(self, x: Tensor) -> Tensor:
        """In NumPy, as torch is slow to compare bytes."""
        draws = torch.randint(-(2**63), 2**63 - 1, (x.numel() // 8 + 1,)).numpy().view(np.uint8)[: x.numel()]
        dropped = round(self.p * 256)
        return torch.from_numpy((draws >= dropped) * np.float32(256 / (256 - dropped))).view(x.shape).to(x.dtype)


class SummedRows(nn.Embedding):
    """An `EmbeddingBag` for tracing: in ONNX, that would become a loop over the positions."""

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows).sum(1)
