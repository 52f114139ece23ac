"""Attention, and the kernel that suits each device. Shapes and masks are as in `layers.py`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import ModelConfig
from .fused import rms_norm
from .layers import Cache, Context, Linear

QK_SCALE = 1.5  # Unit-length queries and keys attend too softly to copy a byte from far away.
SHORT_ROW = 512


class Projection(Linear):
    """Queries, keys and values from one matrix, with rotary positions."""

    def __init__(self, config: ModelConfig) -> None:
        self.heads, self.size = (config.num_attention_heads, config.num_key_value_heads), config.head_size
        self.eps = config.rms_norm_eps if config.qk_norm else None
        super().__init__(config.hidden_size, (self.heads[0] + 2 * self.heads[1]) * self.size)

    def forward(self, x: Tensor, context: Context) -> tuple[Tensor, Tensor, Tensor]:  # type: ignore[override]
        """[B, T, D] -> three of [B, T, H, Dh]."""
        qk, v = super().forward(x).unflatten(-1, (-1, self.size)).split([sum(self.heads), self.heads[1]], dim=2)
        if self.eps is not None:
            qk = rms_norm(qk.float(), qk.new_full((self.size,), QK_SCALE, dtype=torch.float32), self.eps)
        swapped = torch.cat(qk.chunk(2, dim=-1)[::-1], dim=-1)
        q, k = torch.addcmul(qk * context.cos, swapped, context.sin).to(v.dtype).split(self.heads, dim=2)
        return q, k, v


class Attention(nn.Module):
    """Grouped-query attention (Ainslie et al. 2023) with rotary positions (Su et al. 2021), perhaps within blocks."""

    def __init__(self, config: ModelConfig, layer: int) -> None:
        super().__init__()
        self.window = config.window(layer)
        self.qkv_proj = Projection(config)
        self.out_proj = Linear(config.hidden_size, config.hidden_size)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        q, k, v = self.qkv_proj(x, context)
        window = self.window
        if window and context.window:
            window = context.window, (context.window // 2 if window[1] else 0)
        if context.cache is not None:
            mixed = self._over_remembered(q, k, v, context.positions, context.cache)
        elif context.real is not None:
            mixed = attend(q, k, v, context.real[:, None, None, :])
        elif torch.compiler.is_exporting():  # One graph must serve every length.
            mixed = attend(q, k, v, self._visible(context.positions, x.shape[1]))
        elif window is None or x.shape[1] <= window[0] - window[1]:
            mixed = attend(q, k, v)
        else:
            mixed = attend_in_blocks(q, k, v, *window)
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
    if not q.is_cpu:
        # ROCm's fused kernels have given wrong values and NaN under masks (pytorch#147460, #143242).
        plainly = visible is not None and torch.version.hip is not None
    else:
        # On short rows in bf16, the CPU's fused kernel takes two to four times as long as two matmuls.
        plainly = q.dtype == torch.bfloat16 and q.shape[2] <= SHORT_ROW
    return (attend_plainly if plainly else attend_fused)(q, k, v, visible).transpose(1, 2)


def attend_fused(q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None) -> Tensor:
    """[B, H, T, Dh] in and out."""
    if not q.is_cpu:  # The memory-efficient kernel, which is all that some cards have, takes no grouped heads.
        k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], dim=1) for t in (k, v))
    return F.scaled_dot_product_attention(q, k, v, visible, is_causal=visible is None, enable_gqa=q.is_cpu)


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
