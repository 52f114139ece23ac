"""Which weights go to which optimizer, at what share of the rate, and how they decay; and our Muon."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from bytefalcon.hardware.device import Device
from bytefalcon.nn.blocks import Network, is_embedding
from bytefalcon.training.distributed import own_part, placed_like, whole
from bytefalcon.training.settings import Settings

MUON_RATE, SGD_RATE = 0.02 / 3e-3, 100.0  # Times `--learning-rate`.

MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.7750, 2.0315)  # The same iteration as torch's.


class Optimizer:
    """Muon takes the blocks' matrices and leaves the rest to AdamW. The other two take everything."""

    def __init__(self, network: Network, settings: Settings, device: Device) -> None:
        self._names: dict[Tensor, str] = {weight: name for name, weight in network.named_parameters()}
        self._settings = settings
        matrices, embeddings, rest = [], [], []
        for weight, name in self._names.items():
            if is_embedding(name):
                embeddings.append(weight)
            elif weight.ndim == 2 and network.is_hidden_matrix(name):
                matrices.append(weight)
            else:
                rest.append(weight)
        share = SGD_RATE if settings.optimizer == "sgd" else 1.0
        groups: list[dict[str, Any]] = [
            {"params": rest, "share": share, "decays": False},
            {"params": embeddings, "share": max(share, network.embedding_rate)},
            *([] if settings.optimizer == "muon" else [{"params": matrices, "share": share}]),
        ]
        self._fused = settings.fused_optimizer and settings.optimizer != "sgd"
        self._plain: torch.optim.Optimizer
        if settings.optimizer == "sgd":
            self._plain, self.backend = torch.optim.SGD(groups, momentum=MOMENTUM), "sgd"
        else:
            betas = settings.beta1, settings.beta2
            self._plain = torch.optim.AdamW(groups, betas=betas, eps=settings.adam_epsilon, fused=self._fused)
            self.backend = "muon + " * (settings.optimizer == "muon") + "fused " * self._fused + "adamw"
        dtype = torch.bfloat16 if device.precision == "bf16" else torch.float32
        self._muon = Muon(matrices, 0.0, 0.0, dtype) if settings.optimizer == "muon" else None
        self._parts = [self._plain, *filter(None, [self._muon])]

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        return [group for part in self._parts for group in part.param_groups]

    def step(self, rate: float, wanted: Tensor, decay_share: float = 1.0) -> None:
        """Where the scalar `wanted` is False, no weight changes."""
        decay, cautious = self._settings.weight_decay * decay_share, self._settings.cautious_decay
        if self.backend == "sgd":
            decay *= MUON_RATE / SGD_RATE * (1 - MOMENTUM)  # Its momentum sums the decay too. This matches Muon's.
        for group in self.param_groups:
            group["lr"] = rate * group.get("share", MUON_RATE)
            group["weight_decay"] = decay if group.get("decays", True) and not cautious else 0.0
        with self._decaying_cautiously(decay) if cautious else nullcontext():
            if self._muon:
                self._muon.step(wanted)
            if self._fused:
                # The way a gradient scaler tells a fused optimizer to skip, which needs no trip to the host.
                vars(self._plain).update(found_inf=(~wanted).float(), grad_scale=None)
            if self._fused or wanted:
                self._plain.step()

    @contextmanager
    @torch.no_grad()
    def _decaying_cautiously(self, decay: float) -> Iterator[None]:
        """A weight decays only where the update also moved it towards zero (Chen et al. 2025)."""
        groups = (group for group in self.param_groups if group.get("decays", True))
        held = [(own_part(w), own_part(w).clone(), group["lr"] * decay) for group in groups for w in group["params"]]
        yield
        for weight, before, share in held:
            weight -= share * before * ((before - weight) * before > 0)

    def state_dict(self) -> dict[str, Tensor]:
        states = (item for part in self._parts for item in part.state.items())
        return {f"{self._names[weight]}:{key}": value for weight, state in states for key, value in state.items()}

    def load_state_dict(self, saved: dict[str, Tensor]) -> None:
        """A weight starts afresh if it had another optimizer, or has grown since."""
        for part in self._parts:
            part.state.clear()
            for weight in (weight for group in part.param_groups for weight in group["params"]):
                prefix = f"{self._names[weight]}:"
                state = {key.removeprefix(prefix): value for key, value in saved.items() if key.startswith(prefix)}
                fits = all(value.shape[-weight.ndim :] in ((), weight.shape) for value in state.values())
                if fits and _STATES[type(part)] in state:
                    beside = {
                        key: placed_like(value, weight) for key, value in state.items() if value.ndim or self._fused
                    }
                    part.state[weight] = state | beside


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal before it is applied to a matrix (Jordan et al. 2024).

    `torch.optim.Muon` runs one matrix at a time, and in bf16 even where that is a hundred times slower.
    """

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


_STATES = {Muon: "momentum", torch.optim.AdamW: "exp_avg", torch.optim.SGD: "momentum_buffer"}


def orthogonalize(matrices: Tensor) -> Tensor:
    """[N, R, C] -> the same shape, with every singular value brought close to one, by five Newton-Schulz iterations."""
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if max(x.shape[1:]) < 2 * min(x.shape[1:]):
        return reduce(iterate, [1] * 5, x)
    # The Gram matrix squares the condition number, so with few digits it must be made anew on the way.
    return iterate(x, 5) if x.dtype == torch.float32 else iterate(iterate(x, 3), 2)


def iterate(x: Tensor, iterations: int) -> Tensor:
    """Each is a factor that depends on the small Gram matrix alone, so a long matrix is read only twice for all."""
    a, b, c = _QUINTIC
    is_tall = x.shape[1] > x.shape[2]
    gram, product = x.mT @ x if is_tall else x @ x.mT, None
    for left in reversed(range(iterations)):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        product = factor if product is None else factor @ product
        if left:
            gram = factor @ gram @ factor
    assert product is not None
    return x @ product.mT if is_tall else product @ x
