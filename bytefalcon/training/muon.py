"""Muon: momentum, made orthogonal before it is applied to a matrix.

`torch.optim.Muon` runs one matrix at a time, and in bf16 even where that is a hundred times slower.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from bytefalcon.training.distributed import own_part, placed_like, whole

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
            gradients = torch.stack([matrix.grad for matrix in matrices])
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            momentum = own_part(state["momentum"]).lerp_(
                own_part(gradients).nan_to_num_(0, 0, 0), wanted * (1 - MOMENTUM)
            )
            own_part(gradients).lerp_(momentum, MOMENTUM)
            updates = own_part(placed_like(orthogonalize(whole(gradients.to(self.dtype))), matrices[0])).float()
            rows, columns = matrices[0].shape
            rate, weights = wanted * group["lr"], list(map(own_part, matrices))
            torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
            torch._foreach_sub_(weights, updates.mul_(rate * max(1, rows / columns) ** 0.5).unbind())


def orthogonalize(matrices: Tensor) -> Tensor:
    """[N, R, C] -> the same shape, with every singular value brought close to one."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    # Working on the Gram matrix squares the condition number, which only fp32 has the digits for.
    oblong = x.shape[2] >= 2 * x.shape[1] and x.dtype == torch.float32
    x = iterate_on_gram(x) if oblong else iterate(x)
    return x.mT if tall else x


def iterate(x: Tensor) -> Tensor:
    """Newton-Schulz, on [N, R, C] with R <= C and no singular value above one."""
    a, b, c = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def iterate_on_gram(x: Tensor) -> Tensor:
    """The same result. Each iteration is a factor that depends on x xᵀ alone, so x is needed only twice."""
    a, b, c = _QUINTIC
    gram, product = x @ x.mT, None
    for left in reversed(range(_ITERATIONS)):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        product = factor if product is None else factor @ product
        if left:
            gram = factor @ gram @ factor
    assert product is not None
    return product @ x
