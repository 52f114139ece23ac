"""What a causal model remembers between calls, so that each new token costs only itself."""

import torch
from torch import Tensor, nn


class Cache:
    """Each row has its own position. What a call reads beyond what is then accepted, be it padding or a
    wrong draft, lies to the right of all that is real, and is written over before anything can see it."""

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
