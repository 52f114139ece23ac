"""The network of the classic script, from the shared blocks plus its memory mixer and depth gates."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bytefalcon.learners.writer.causal import CausalNetwork, at
from bytefalcon.nn.attention import attend
from bytefalcon.nn.blocks import Block
from bytefalcon.nn.config import ModelConfig
from bytefalcon.nn.layers import Cache, Context, Linear, norm

DEVIATION = 0.02
_INTO_THE_STREAM = ("out_proj.weight", "memory_mixer.up.weight", "up_out.weight")


class MemoryMixer(nn.Module):
    """Attention over the last position of each window. Every window hears the result of the one before."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.window, self.heads = config.window_size, config.memory_heads
        self.down = Linear(config.hidden_size, config.memory_size)
        self.qkv = Linear(config.memory_size, 3 * config.memory_size)
        self.out = Linear(config.memory_size, config.memory_size)
        self.up = Linear(config.memory_size, config.hidden_size)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        if context.cache is None:
            ends = torch.arange(0, x.shape[1], self.window, device=x.device) + self.window - 1
            summaries = x[:, ends.clamp(max=x.shape[1] - 1)]  # An unfinished window's result is never heard.
        else:
            summaries = self._remembered(x, context.cache)
        q, k, v = self.qkv(self.down(summaries)).unflatten(-1, (3, self.heads, -1)).unbind(2)
        heard = F.pad(self.up(self.out(attend(q, k, v).flatten(2))), (0, 0, 1, 0))
        return heard.take_along_dim(context.positions[..., None] // self.window, dim=1)

    def _remembered(self, x: Tensor, cache: Cache) -> Tensor:
        """[B, T, D] -> [B, windows, D], after noting the windows that end in this call."""
        windows = math.ceil(cache.horizon / self.window)
        memory = cache.memory(self, x, math.ceil(cache.capacity / self.window), x.shape[-1])[:, :windows]
        ends = torch.arange(1, windows + 1, device=x.device) * self.window - 1 - cache.start[:, None]
        ending = (ends >= 0) & (ends < x.shape[1])
        latest = x.take_along_dim(ends.clamp(0, x.shape[1] - 1)[..., None], dim=1)
        return memory.copy_(torch.where(ending[..., None], latest, memory))


class ClassicBlock(Block):
    def __init__(self, config: ModelConfig, layer: int) -> None:
        super().__init__(config, layer)
        self.depth_residual_gate = nn.Parameter(torch.zeros(1))  # Not a scalar: FSDP2 refuses those.
        self.remembers = layer in config.attention_layers
        if self.remembers:
            self.memory_norm, self.memory_mixer = norm(config), MemoryMixer(config)

    def forward(self, h: Tensor, context: Context, anchor: Tensor) -> Tensor:  # type: ignore[override]
        h = h + self.mixer(self.mixer_norm(h + self.depth_residual_gate.tanh() * anchor), context)
        if self.remembers:
            h = h + self.memory_mixer(self.memory_norm(h), context)
        return h + self.feed_forward(self.ffn_norm(h))


class Classic(CausalNetwork):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, self.embedding_rate, self.has_idle_weights = config, 1.0, not config.mtp_loss_weight
        self.token_embedding = nn.Embedding(config.padded_vocab_size, config.embedding_size)
        self.embedding_projection = Linear(config.embedding_size, config.hidden_size)
        self.blocks = nn.ModuleList(ClassicBlock(config, layer) for layer in range(config.num_hidden_layers))
        self.final_norm = norm(config)
        self.output_projection = Linear(config.hidden_size, config.embedding_size)
        self.mtp_projection = Linear(config.hidden_size, config.embedding_size)
        for name, weight in self.named_parameters():
            if weight.ndim > 1:
                depth = math.sqrt(2 * config.num_hidden_layers) if name.endswith(_INTO_THE_STREAM) else 1
                nn.init.normal_(weight, std=DEVIATION / depth)

    def is_hidden_matrix(self, name: str) -> bool:
        return True

    def share_of_tokens(self, name: str) -> float:
        return float("memory_mixer" not in name)

    def predict(self, ids: Tensor, context: Context, places: Tensor | None, ahead: int = 0) -> list[Tensor]:
        anchor = h = self.embedding_projection(self.token_embedding(ids)).float()
        for layer, block in enumerate(self.blocks):
            if layer % self.config.attention_residual_group_size == 0:
                anchor = h
            h = block(h, context, anchor)
        h, projections = self.final_norm(at(places, h)), (self.output_projection, self.mtp_projection)[: 1 + ahead]
        return [
            F.linear(project(h), self.token_embedding.weight)[..., : self.config.vocab_size] for project in projections
        ]
