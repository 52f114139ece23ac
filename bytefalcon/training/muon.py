"""Muon: momentum, made orthogonal before it is applied to a matrix.

`torch.optim.Muon` runs one matrix at a time, and in bf16 even where that is a hundred times slower.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.7750, 2.0315)  # The same iteration as torch's.
_ITERATIONS = 5


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float, dtype: torch.dtype) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, wanted: Tensor) -> None:  # type: ignore[override]
        """Where the scalar `wanted` is False nothing changes, and the host does not have to ask."""
        for group in self.param_groups:
            matrices, state = group["params"], self.state[group["params"][0]]
            gradients = torch.stack([matrix.grad for matrix in matrices]).nan_to_num_(0, 0, 0)
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            momentum = state["momentum"].lerp_(gradients, wanted * (1 - MOMENTUM))
            updates = orthogonalize(gradients.lerp_(momentum, MOMENTUM).to(self.dtype)).float()
            rows, columns = matrices[0].shape
            rate = wanted * group["lr"]
            torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"])
            torch._foreach_sub_(matrices, updates.mul_(rate * max(1, rows / columns) ** 0.5).unbind())


def orthogonalize(matrices: Tensor) -> Tensor:
    """[N, R, C] -> the same shape, with every singular value brought close to one."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    a, b, c = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x
