"""Muon for the blocks' matrices and AdamW for the rest. The classic model has AdamW alone."""

from typing import Any

import torch
from torch import Tensor

from bytefalcon.hardware.device import Device
from bytefalcon.model.factory import Network, is_embedding
from bytefalcon.training.muon import Muon
from bytefalcon.training.settings import Settings
from bytefalcon.training.sharding import placed_like

MUON_RATE, EMBEDDING_RATE = 0.02 / 3e-3, 15.0  # Times `--learning-rate`.


class Optimizer:
    def __init__(self, network: Network, settings: Settings, device: Device) -> None:
        self._names: dict[Tensor, str] = {weight: name for name, weight in network.named_parameters()}
        self._fused, classic = settings.fused_optimizer, network.config.kind == "classic"
        matrices, embeddings, rest = [], [], []
        for weight, name in self._names.items():
            if is_embedding(name):
                embeddings.append(weight)
            elif weight.ndim == 2 and (classic or (name.startswith("blocks.") and not name.endswith("taps"))):
                matrices.append(weight)
            else:
                rest.append(weight)
        groups = [
            {"params": rest, "share": 1.0, "weight_decay": 0.0},
            {"params": embeddings + matrices, "share": 1.0}
            if classic
            else {"params": embeddings, "share": EMBEDDING_RATE},
        ]
        self._adamw = torch.optim.AdamW(
            groups,
            betas=(settings.beta1, settings.beta2),
            eps=settings.adam_epsilon,
            weight_decay=settings.weight_decay,
            fused=self._fused,
        )
        dtype = torch.bfloat16 if device.precision == "bf16" else torch.float32
        self._muon = None if classic else Muon(matrices, 0.0, settings.weight_decay, dtype)
        self._parts = [self._adamw, *filter(None, [self._muon])]
        self.backend = ("" if classic else "muon + ") + ("fused adamw" if self._fused else "adamw")

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        return [group for part in self._parts for group in part.param_groups]

    def step(self, rate: float, wanted: Tensor) -> None:
        """Where the scalar `wanted` is False, no weight changes."""
        for group in self.param_groups:
            group["lr"] = rate * group.get("share", MUON_RATE)
        if self._muon:
            self._muon.step(wanted)
        if self._fused:
            # The way a gradient scaler tells a fused optimizer to skip, which needs no trip to the host.
            vars(self._adamw).update(found_inf=(~wanted).float(), grad_scale=None)
        if self._fused or wanted:
            self._adamw.step()

    def state_dict(self) -> dict[str, Tensor]:
        states = (item for part in self._parts for item in part.state.items())
        return {f"{self._names[weight]}:{key}": value for weight, state in states for key, value in state.items()}

    def load_state_dict(self, saved: dict[str, Tensor]) -> None:
        """A weight that has grown since, as an editor's heads do, starts afresh."""
        for part in self._parts:
            part.state.clear()
            for weight in (weight for group in part.param_groups for weight in group["params"]):
                prefix = f"{self._names[weight]}:"
                state = {key.removeprefix(prefix): value for key, value in saved.items() if key.startswith(prefix)}
                if state and all(value.shape[-weight.ndim :] in ((), weight.shape) for value in state.values()):
                    beside = {
                        key: placed_like(value, weight) for key, value in state.items() if value.ndim or self._fused
                    }
                    part.state[weight] = state | beside
