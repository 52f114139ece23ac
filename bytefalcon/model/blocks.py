"""The block that every kind of model is a stack of. Shapes and masks are as in `layers.py`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bytefalcon.model.attention import Attention
from bytefalcon.model.cache import Cache
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.experts import Experts
from bytefalcon.model.layers import Context, Dropout, FeedForward, Linear, norm


class Convolution(nn.Module):
    """A gated depthwise convolution. In a model that reads both ways, half of the channels look ahead."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.causal = config.causal
        self.in_proj = Linear(config.hidden_size, 2 * config.hidden_size)
        size = config.conv_kernel_size
        self.taps = nn.Parameter(torch.randn(size, config.hidden_size) / size**0.5)  # [K, D], earliest first
        self.out_proj = Linear(config.hidden_size, config.hidden_size)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        value, gate = self.in_proj(x).chunk(2, dim=-1)
        taps, reach = self.taps.to(value.dtype), len(self.taps) - 1
        if context.real is not None:
            value = value * context.real[..., None]
        if context.cache is not None:
            padded = self._after_remembered(value, context.cache)
        elif self.causal:
            padded = F.pad(value, (0, 0, reach, 0))
        else:
            back, ahead = value.chunk(2, dim=-1)
            padded = torch.cat([F.pad(back, (0, 0, reach, 0)), F.pad(ahead, (0, 0, 0, reach))], dim=-1)
        # Shifted multiply-adds: on the CPU they beat a depthwise conv1d, and they fuse when compiled.
        length = x.shape[1]
        mixed = padded[:, :length] * taps[0]
        for tap in range(1, reach + 1):
            mixed = torch.addcmul(mixed, padded[:, tap : tap + length], taps[tap])
        return self.out_proj(F.silu(mixed) * gate.sigmoid())

    def _after_remembered(self, value: Tensor, cache: Cache) -> Tensor:
        """[B, T, D] -> [B, K - 1 + T, D], beginning with each row's last accepted values."""
        reach = len(self.taps) - 1
        latest = cache.accepted[:, None] + torch.arange(reach, device=value.device)
        past = cache.memory(self, value, reach, value.shape[-1]).take_along_dim(latest[..., None], dim=1)
        cache.memories[self] = torch.cat([past, value], dim=1)
        return cache.memories[self]


class Block(nn.Module):
    def __init__(self, config: ModelConfig, layer: int) -> None:
        super().__init__()
        self.mixer_norm = norm(config)
        self.mixer = Attention(config, layer) if layer in config.attention_layers else Convolution(config)
        self.ffn_norm = norm(config)
        self.feed_forward = Experts(config) if config.experts else FeedForward(config)
        self.dropout, self.routed = Dropout(config.dropout), bool(config.experts)
        # Both branches start at zero, so a new model of any depth starts as the identity.
        nn.init.zeros_(self.mixer.out_proj.weight)
        for part in self.feed_forward.modules():
            if isinstance(part, FeedForward):
                nn.init.zeros_(part.down.weight)

    def forward(self, h: Tensor, context: Context, wanted: Tensor | None = None) -> Tensor:
        """[B, T, D] in and out. Given `wanted` [N], places among the B * T, only those come out, as [1, N, D]."""
        h = h + self.dropout(self.mixer(self.mixer_norm(h), context))
        if wanted is not None:
            h = h.flatten(0, 1).index_select(0, wanted)[None]
        x = self.ffn_norm(h)
        return h + self.dropout(self.feed_forward(x, context.routes) if self.routed else self.feed_forward(x))
