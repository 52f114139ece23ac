"""Which weights go to which optimizer, at what share of the rate, and how they decay."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from bytefalcon.hardware.device import Device
from bytefalcon.model.factory import Network, is_embedding
from bytefalcon.training.distributed import own_part, placed_like
from bytefalcon.training.muon import MOMENTUM, Muon
from bytefalcon.training.settings import Settings

MUON_RATE, EMBEDDING_RATE, SGD_RATE = 0.02 / 3e-3, 15.0, 100.0  # Times `--learning-rate`.
_STATES = {Muon: "momentum", torch.optim.AdamW: "exp_avg", torch.optim.SGD: "momentum_buffer"}


class Optimizer:
    """Muon takes the blocks' matrices and leaves the rest to AdamW. The other two take everything."""

    def __init__(self, network: Network, settings: Settings, device: Device) -> None:
        self._names: dict[Tensor, str] = {weight: name for name, weight in network.named_parameters()}
        self._settings, classic = settings, network.config.kind == "classic"
        matrices, embeddings, rest = [], [], []
        for weight, name in self._names.items():
            in_block = name.startswith("blocks.") and not name.endswith(("taps", "router.weight"))
            if is_embedding(name):
                embeddings.append(weight)
            elif weight.ndim == 2 and (classic or in_block):
                matrices.append(weight)
            else:
                rest.append(weight)
        share = SGD_RATE if settings.optimizer == "sgd" else 1.0
        groups: list[dict[str, Any]] = [
            {"params": rest, "share": share, "decays": False},
            {"params": embeddings, "share": share if classic else max(share, EMBEDDING_RATE)},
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
        """A weight decays only where the update also moved it towards zero."""
        groups = (group for group in self.param_groups if group.get("decays", True))
        held = [(own_part(w), own_part(w).clone(), group["lr"] * decay) for group in groups for w in group["params"]]
        yield
        for weight, before, share in held:
            weight -= share * before * ((before - weight) * before > 0)

    def state_dict(self) -> dict[str, Tensor]:
        states = (item for part in self._parts for item in part.state.items())
        return {f"{self._names[weight]}:{key}": value for weight, state in states for key, value in state.items()}

    def load_state_dict(self, saved: dict[str, Tensor]) -> None:
        """A weight starts afresh if it had another optimizer, or has grown since, as an editor's heads do."""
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
