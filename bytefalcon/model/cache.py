"""What a causal model remembers between calls, so that each new token costs only itself."""

import torch
from torch import Tensor, nn


class Cache:
    """Each row has its own position. Rows are padded on the right, where padding reaches nothing real."""

    def __init__(self, rows: int, capacity: int, device: torch.device) -> None:
        self.capacity = capacity
        self.start = torch.zeros(rows, dtype=torch.long, device=device)  # [B] tokens before this call
        self.count = torch.zeros_like(self.start)  # [B] real tokens in this call
        self.horizon = 0  # No row reaches past this position.
        self._memory: dict[nn.Module, Tensor] = {}

    def advance(self, width: int, count: Tensor) -> Tensor:
        """Begin a call of `width` tokens, `count` [B] of them real. Returns their positions, [B, T]."""
        self.start = self.start + self.count
        self.count = count
        self.horizon += width
        assert self.horizon <= self.capacity
        return self.start[:, None] + torch.arange(width, device=count.device)

    def memory(self, owner: nn.Module, like: Tensor, *shape: int) -> Tensor:
        """The [B, *shape] tensor that `owner` writes in place. It is allocated once, as zeros."""
        if owner not in self._memory:
            self._memory[owner] = like.new_zeros(len(self.start), *shape)
        return self._memory[owner]

    def keep(self, rows: Tensor) -> None:
        """Forget every row but these."""
        self.start, self.count = self.start[rows], self.count[rows]
        self._memory = {owner: memory[rows] for owner, memory in self._memory.items()}
