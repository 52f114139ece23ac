"""A frozen base, and the adapters that are trained on it."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
import torch.nn.functional as F
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.pytorch_utils import Conv1D

from bytefalcon.learners.pretrained.config import PretrainedConfig
from bytefalcon.nn.blocks import Network
from bytefalcon.nn.layers import LossConfig
from bytefalcon.training.batches import IGNORED

SAMPLED = 256  # Values of each weight, for a base's fingerprint.


class Adapted(Network):
    """The base is no submodule, so the optimizer, the checkpoints and the history hold the adapters alone.

    It stays in eval mode. In a few hundred steps its dropout costs time and gains nothing.
    """

    config: PretrainedConfig
    can_shard = False
    base: Any
    merged = False

    def __init__(self, config: PretrainedConfig, base: Any) -> None:
        super().__init__()
        self.config, self.base_parameters = config, base.num_parameters()
        self.table_parameters = self.base_parameters - base.num_parameters(exclude_embeddings=True)
        firsts = (weight.detach().flatten()[:SAMPLED].numpy().tobytes() for weight in base.parameters())
        self.fingerprint = hashlib.sha256(b"".join(sorted(firsts))).hexdigest()

        turned = any(isinstance(module, Conv1D) for module in base.modules())  # As in GPT-2.
        lora = LoraConfig(r=config.rank, lora_alpha=2 * config.rank, target_modules="all-linear", fan_in_fan_out=turned)
        inject_adapter_in_model(lora, base)
        trained = {name.replace(".", "/"): weight for name, weight in base.named_parameters() if weight.requires_grad}
        self.adapters = nn.ParameterDict(trained)
        blocks = nn.ModuleList(module for module in base.modules() if isinstance(module, GradientCheckpointingLayer))
        vars(self).update(base=base.eval(), blocks=blocks)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """What `to` calls. The adapters are the base's own parameters, and move with it."""
        self.base._apply(fn)
        return self

    def losses(self, batch: Mapping[str, Tensor], config: LossConfig | None = None) -> Tensor:
        inputs = {name: tensor for name, tensor in batch.items() if name != "targets"}
        logits, targets = self.base(**inputs, use_cache=False).logits.flatten(0, 1).float(), batch["targets"].flatten()
        loss = F.cross_entropy(logits, targets, ignore_index=IGNORED, reduction="sum")
        nothing = torch.zeros_like(loss)
        return torch.stack([loss, nothing, nothing, nothing if self.training else (logits.argmax(1) == targets).sum()])

    def is_hidden_matrix(self, name: str) -> bool:
        return True

    def merge(self) -> None:
        """Make the base a plain model that holds the adapters' work. There is no training it after that."""
        for name, layer in list(self.base.named_modules()):
            if isinstance(layer, LoraLayer):
                layer.merge()
                self.base.set_submodule(name, layer.get_base_layer())
        vars(self.base).pop("peft_config", None)
        self.merged = True
