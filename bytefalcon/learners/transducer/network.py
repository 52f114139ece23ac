"""The transducer's network: a deep two-way LSTM, and a decoder that picks an action from the state at its pointer.

The decoder has no state of its own. It looks up its last actions and what they wrote, so all of a text's actions are
trained at once, and two hypotheses with the same recent past can be merged.

Shapes: B rows, T characters, D channels of an LSTM, F channels of the decoder.
"""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...nn.blocks import Network, is_embedding
from ...nn.layers import Dropout, Linear, LossConfig
from .actions import Actions
from .config import LABEL_SMOOTHING, TransducerConfig
from .features import FEATURES


class TwoWayLSTM(nn.Module):
    """Each direction meets a row's padding last, so nothing is packed, and the host need not know the lengths."""

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.ahead, self.back = (nn.LSTM(inputs, width, batch_first=True) for _ in range(2))

    def forward(self, x: Tensor, mirror: Tensor) -> Tensor:
        """[B, T, any] -> [B, T, 2 D]. `mirror` [B * T] is the order that reverses each row's characters."""

        def mirrored(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view(values.shape)

        x = self.dropout(x)
        return torch.cat([read(self.ahead, x), mirrored(read(self.back, mirrored(x)))], dim=-1)


def read(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """[B, T, any] -> [B, T, D]. On a GPU, `nn.LSTM` is the vendor's library, which only training on CUDA can trust.

    MIOpen's has been wrong above about 100 rows (pytorch#177834), and has raised (pytorch#189618). cuDNN's rounds
    fp32 to TF32, and under autocast it takes fp16 for bf16, where no scaler keeps its gradients from vanishing.
    """
    if x.is_cpu:
        return lstm(x)[0]
    if torch.version.hip or not lstm.training:
        return read_cell_by_cell(lstm, x)
    with torch.autocast("cuda", enabled=False):
        return lstm(x.float())[0]


def read_cell_by_cell(lstm: nn.LSTM, x: Tensor) -> Tensor:
    state, outputs = (x.new_zeros(len(x), lstm.hidden_size),) * 2, []
    for column in x.unbind(1):
        state = torch.lstm_cell(column, state, *lstm.parameters())
        outputs.append(state[0])
    return torch.stack(outputs, dim=1)


class Transducer(Network):
    embedding_rate = 10.0
    can_be_emulated = False  # With AVX2 alone, oneDNN has no LSTM in bf16.

    def __init__(self, config: TransducerConfig, actions: Actions) -> None:
        super().__init__()
        self.config, self.actions = config, actions
        width, embedding, inner = config.hidden_size, config.embedding_size, config.intermediate_size
        self.feature_embedding = nn.EmbeddingBag(config.feature_rows, embedding, mode="sum")
        inputs = [embedding, *[2 * width] * (config.num_hidden_layers - 1)]
        self.blocks = nn.ModuleList(TwoWayLSTM(size, width, config.dropout) for size in inputs)
        self.dropout = Dropout(config.dropout)
        self.state_proj = Linear(2 * width + embedding, 2 * inner)
        self.history_embedding = nn.EmbeddingBag(config.history_rows, 2 * inner, mode="sum")
        self.action_head = Linear(inner, len(actions))
        nn.init.normal_(self.feature_embedding.weight, std=FEATURES**-0.5)
        nn.init.normal_(self.history_embedding.weight, std=0.1)
        nn.init.zeros_(self.action_head.weight)

    def learn_actions(self, actions: Actions) -> None:
        """`actions` extends the present ones, which keep their weights."""
        self.actions = actions
        self.action_head.grow(len(actions))

    def losses(self, batch: Mapping[str, Tensor], config: LossConfig | None = None) -> Tensor:
        """The summed loss of the actions, then zeros."""
        states = self._states(batch["features"], batch["mirror"]).flatten(0, 1).index_select(0, batch["places"])
        past = self.history_embedding(batch["history"] % self.history_embedding.num_embeddings)
        value, gate = (states + past.to(states.dtype)).chunk(2, dim=-1)
        logits, smoothing = self.action_head(value * gate.relu()).float(), LABEL_SMOOTHING * self.training
        return F.pad(
            F.cross_entropy(logits, batch["targets"], reduction="sum", label_smoothing=smoothing)[None], (0, 3)
        )

    def forward(self, features: Tensor, mirror: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """All that the beam search needs: the states [B, T, 2 F], and the decoder's table and head."""
        return self._states(features, mirror), self.history_embedding.weight.detach(), self.action_head.weight.detach()

    def is_hidden_matrix(self, name: str) -> bool:
        return name.startswith(("blocks.", "state_proj."))

    def flops_per_token(self, context: int) -> int:
        return 6 * sum(weight.numel() for name, weight in self.named_parameters() if not is_embedding(name))

    def _states(self, features: Tensor, mirror: Tensor) -> Tensor:
        """[B, T, FEATURES] and [B, T] -> [B, T, 2 F]."""
        rows, length, _ = features.shape
        h = own = self.feature_embedding(features.flatten(0, 1) % self.config.feature_rows).view(rows, length, -1)
        mirror = (mirror + length * torch.arange(rows, device=h.device)[:, None]).flatten()
        for block in self.blocks:
            h = block(h, mirror)
        # Through the LSTMs alone, a network with few examples loses sight of which character it is changing.
        return self.state_proj(self.dropout(torch.cat([h, own.to(h.dtype)], dim=-1)))


def build_exported(facts: dict[str, Any]) -> Transducer:
    return Transducer(TransducerConfig(**facts["shape"]), Actions.from_json(facts["actions"]))
