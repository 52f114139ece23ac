"""The parts that every kind of model is built from.

Shapes: B rows, T positions, D channels, H heads, Dh channels a head, K taps, S remembered positions.
In every mask, True means "may be seen".
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bytefalcon.model.cache import Cache
from bytefalcon.model.config import ModelConfig

QK_SCALE = 1.5  # Unit-length queries and keys attend too softly to copy a byte from far away.
SHORT_ROW = 512
LARGE_MATRIX = 2**17  # Weights.


@dataclass(frozen=True)
class Context:
    """What the mixers need besides the activations."""

    positions: Tensor  # [B or 1, T]
    cos: Tensor  # [B or 1, T, 1, Dh]
    sin: Tensor  # The same, with its first half negated.
    real: Tensor | None  # [B, T], False on padding. Causal models need none: they never look right.
    cache: Cache | None

    @classmethod
    def of(
        cls, config: ModelConfig, positions: Tensor, real: Tensor | None = None, cache: Cache | None = None
    ) -> "Context":
        channels = torch.arange(0, config.head_size, 2, device=positions.device)
        angles = positions[:, :, None, None] * config.rope_theta ** (-channels / config.head_size)
        cos, sin = angles.cos(), angles.sin()
        return cls(positions, torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1), real, cache)


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.in_features**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        """The CPU multiplies one vector on one thread. Cut into slices, a large matrix is read by several."""
        lone = not torch.compiler.is_compiling() and x.numel() == self.in_features
        if not (lone and x.is_cpu and self.weight.numel() >= LARGE_MATRIX):
            return F.linear(x, self.weight)
        slices = self.weight.unflatten(0, (math.gcd(self.out_features, torch.get_num_threads()), -1))
        return torch.bmm(x.reshape(1, 1, -1).expand(len(slices), 1, -1), slices.mT).view(*x.shape[:-1], -1)


def norm(config: ModelConfig) -> nn.RMSNorm:
    return nn.RMSNorm(config.hidden_size, eps=config.rms_norm_eps)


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


class Projection(Linear):
    """Queries, keys and values from one matrix, with rotary positions."""

    def __init__(self, config: ModelConfig) -> None:
        self.heads, self.size = (config.num_attention_heads, config.num_key_value_heads), config.head_size
        self.eps = None if config.kind == "classic" else config.rms_norm_eps
        super().__init__(config.hidden_size, (self.heads[0] + 2 * self.heads[1]) * self.size)

    def forward(self, x: Tensor, context: Context) -> tuple[Tensor, Tensor, Tensor]:  # type: ignore[override]
        """[B, T, D] -> three of [B, T, H, Dh]."""
        qk, v = super().forward(x).unflatten(-1, (-1, self.size)).split([sum(self.heads), self.heads[1]], dim=2)
        if self.eps is not None:
            qk = F.rms_norm(qk.float(), (self.size,), eps=self.eps) * QK_SCALE
        swapped = torch.cat(qk.chunk(2, dim=-1)[::-1], dim=-1)
        q, k = (qk * context.cos + swapped * context.sin).to(v.dtype).split(self.heads, dim=2)
        return q, k, v


class Attention(nn.Module):
    """Grouped-query attention with rotary positions, over the whole row or within fixed blocks."""

    def __init__(self, config: ModelConfig, layer: int) -> None:
        super().__init__()
        self.window = config.window(layer)
        self.qkv_proj = Projection(config)
        self.out_proj = Linear(config.hidden_size, config.hidden_size)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        q, k, v = self.qkv_proj(x, context)
        if context.cache is not None:
            mixed = self._over_remembered(q, k, v, context.positions, context.cache)
        elif context.real is not None:
            mixed = attend(q, k, v, context.real[:, None, None, :])
        elif torch.compiler.is_exporting():  # One graph must serve every length.
            mixed = attend(q, k, v, self._visible(context.positions, x.shape[1]))
        elif self.window is None or x.shape[1] <= self.window[0] - self.window[1]:
            mixed = attend(q, k, v)
        else:
            mixed = attend_in_blocks(q, k, v, *self.window)
        return self.out_proj(mixed.flatten(2))

    def _over_remembered(self, q: Tensor, k: Tensor, v: Tensor, positions: Tensor, cache: Cache) -> Tensor:
        memory = cache.memory(self, k, cache.capacity, 2, *k.shape[2:])
        memory[torch.arange(len(k), device=k.device)[:, None], positions] = torch.stack([k, v], dim=2)
        keys, values = memory[:, : cache.horizon].unbind(2)
        return attend(q, keys, values, self._visible(positions, cache.horizon))

    def _visible(self, positions: Tensor, length: int) -> Tensor:
        """[B, T] -> [B, 1, T, S]: the plain way to say what causal attention within blocks may see."""
        here, there = positions[:, None, :, None], torch.arange(length, device=positions.device)
        if self.window is None:
            return there <= here
        size, shift = self.window
        return (there <= here) & (there >= here - (here + shift) % size)


def attend(q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None = None) -> Tensor:
    """[B, T, H, Dh] in and out. Causal unless given a mask, [B, 1, T or 1, S]."""
    q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    if q.is_cuda:
        # ROCm's fused kernels have given wrong values and NaN under masks (pytorch#147460, #143242).
        plainly = visible is not None and torch.version.hip is not None
    else:
        # On short rows in bf16, the CPU's fused kernel takes two to four times as long as two matmuls.
        plainly = q.dtype == torch.bfloat16 and q.shape[2] <= SHORT_ROW
    return (attend_plainly if plainly else attend_fused)(q, k, v, visible).transpose(1, 2)


def attend_fused(q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None) -> Tensor:
    """[B, H, T, Dh] in and out."""
    if q.is_cuda:  # The memory-efficient kernel, which is all that some cards have, takes no grouped heads.
        k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], dim=1) for t in (k, v))
    return F.scaled_dot_product_attention(q, k, v, visible, is_causal=visible is None, enable_gqa=not q.is_cuda)


def attend_plainly(q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None) -> Tensor:
    """[B, H, T, Dh] in and out."""
    rows, _, length, size = q.shape
    if visible is None:
        visible = torch.ones(length, length, dtype=torch.bool, device=q.device).tril()
    bias = torch.where(visible, 0.0, -torch.inf).to(q.dtype)
    grouped = (q * size**-0.5).reshape(rows, k.shape[1], -1, size)
    weights = ((grouped @ k.mT).view(*q.shape[:3], -1) + bias).softmax(-1)
    return (weights.view(*grouped.shape[:3], -1) @ v).view(q.shape)


def attend_in_blocks(q: Tensor, k: Tensor, v: Tensor, size: int, shift: int) -> Tensor:
    """Each block becomes a row of its own, so the cost is length times window and no mask is needed."""
    rows, length = q.shape[:2]
    first = (size - shift) % size  # A shift leaves a short block at the start.
    last = first + (length - first) // size * size
    parts = []
    for start, stop, width in (0, first, first), (first, last, size), (last, length, length - last):
        if start < stop:
            blocks = (t[:, start:stop].reshape(-1, width, *t.shape[2:]) for t in (q, k, v))
            parts.append(attend(*blocks).reshape(rows, stop - start, *q.shape[2:]))
    return torch.cat(parts, dim=1)


class FeedForward(nn.Module):
    """SwiGLU. The classic model runs it at a narrower, latent width."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        latent = config.ffn_latent_size
        self.down_in = Linear(config.hidden_size, latent) if latent else nn.Identity()
        self.gate_up = Linear(latent or config.hidden_size, 2 * config.intermediate_size)
        self.down = Linear(config.intermediate_size, latent or config.hidden_size)
        self.up_out = Linear(latent, config.hidden_size) if latent else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        gate, up = self.gate_up(self.down_in(x)).chunk(2, dim=-1)
        return self.up_out(self.down(F.silu(gate) * up))


class Dropout(nn.Dropout):
    """Draws eight choices from each random number: on the CPU, drawing is most of what dropout costs."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda or not (self.training and self.p):
            return super().forward(x)
        draws = torch.randint(-(2**63), 2**63 - 1, (x.numel() // 8 + 1,)).view(torch.uint8)[: x.numel()]
        dropped = round(self.p * 256)
        return x * (draws.view(x.shape) >= dropped).to(x.dtype).mul_(256 / (256 - dropped))


class Block(nn.Module):
    def __init__(self, config: ModelConfig, layer: int) -> None:
        super().__init__()
        self.mixer_norm = norm(config)
        self.mixer = Attention(config, layer) if config.is_attention(layer) else Convolution(config)
        self.ffn_norm = norm(config)
        self.feed_forward = FeedForward(config)
        self.dropout = Dropout(config.dropout)
        # Both branches start at zero, so a new model of any depth starts as the identity.
        nn.init.zeros_(self.mixer.out_proj.weight)
        nn.init.zeros_(self.feed_forward.down.weight)

    def forward(self, h: Tensor, context: Context, wanted: Tensor | None = None) -> Tensor:
        """[B, T, D] in and out. Given `wanted` [N], places among the B * T, only those come out, as [1, N, D]."""
        h = h + self.dropout(self.mixer(self.mixer_norm(h), context))
        if wanted is not None:
            h = h.flatten(0, 1).index_select(0, wanted)[None]
        return h + self.dropout(self.feed_forward(self.ffn_norm(h)))
