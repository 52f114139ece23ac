"""Three operations with their gradients written out, for eager training.

A small model's step is mostly passes over its activations, and autograd's own gradients for these take two to three
times as many. Each has its plain form beside it, which is what inference, the compiler and exports get.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import Function


def is_wanted(x: Tensor) -> bool:
    return x.requires_grad and not torch.compiler.is_compiling()


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """Over the last dimension. A GPU has a kernel of its own for it."""
    if is_wanted(x) and x.is_cpu and x.dtype == weight.dtype:
        return _RMSNorm.apply(x, weight, eps)
    return F.rms_norm(x, weight.shape, weight, eps)


def swiglu(both: Tensor) -> Tensor:
    """[..., 2 F] -> [..., F]: the first half gates the second."""
    if is_wanted(both):
        return _SwiGLU.apply(both)
    gate, up = both.chunk(2, dim=-1)
    return F.silu(gate) * up


def convolve(padded: Tensor, taps: Tensor) -> Tensor:
    """[B, K - 1 + T, D] and [K, D] -> [B, T, D]. On the CPU, shifted multiply-adds beat a depthwise conv1d."""
    if is_wanted(padded):
        return _Convolve.apply(padded, taps)
    length = padded.shape[1] - len(taps) + 1
    mixed = padded[:, :length] * taps[0]
    for tap in range(1, len(taps)):
        mixed = torch.addcmul(mixed, padded[:, tap : tap + length], taps[tap])
    return mixed


class _RMSNorm(Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        scale = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_().div_(len(weight)).add_(eps).rsqrt_()
        context.save_for_backward(x, weight, scale)
        return (x * scale).mul_(weight)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, Tensor, None]:
        """LayerNorm's kernel at a mean of zero, without the term that stands for taking the mean."""
        x, weight, scale = context.saved_tensors
        slope, wanted = slope.contiguous(), [True, context.needs_input_grad[1], False]
        of_x, of_weight, _ = torch.ops.aten.native_layer_norm_backward(
            slope, x, weight.shape, torch.zeros_like(scale), scale, weight, None, wanted
        )
        return of_x.add_((slope @ weight)[..., None] * scale, alpha=1 / len(weight)), of_weight, None


class _SwiGLU(Function):
    @staticmethod
    def forward(context: Any, both: Tensor) -> Tensor:
        gate, up = both.chunk(2, dim=-1)
        context.save_for_backward(both, opened := F.silu(gate))
        return opened * up

    @staticmethod
    def backward(context: Any, slope: Tensor) -> Tensor:
        both, opened = context.saved_tensors
        (gate, up), (of_gate, of_up) = both.chunk(2, dim=-1), (of_both := torch.empty_like(both)).chunk(2, dim=-1)
        torch.mul(slope, opened, out=of_up)
        torch.ops.aten.silu_backward(torch.mul(slope, up, out=of_gate), gate, grad_input=of_gate)
        return of_both


class _Convolve(Function):
    @staticmethod
    def forward(context: Any, padded: Tensor, taps: Tensor) -> Tensor:
        context.save_for_backward(padded, taps)
        first, *later = _shifted(padded, len(taps))
        mixed = first * taps[0]
        for values, tap in zip(later, taps[1:], strict=True):
            mixed.addcmul_(values, tap)
        return mixed

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, Tensor]:
        padded, taps = context.saved_tensors
        of_padded = torch.zeros_like(padded)
        for values, tap in zip(_shifted(of_padded, len(taps)), taps, strict=True):
            values.addcmul_(slope, tap)
        return of_padded, torch.stack([(slope * values).sum((0, 1)) for values in _shifted(padded, len(taps))])


def _shifted(padded: Tensor, taps: int) -> list[Tensor]:
    return [padded[:, tap : tap + padded.shape[1] - taps + 1] for tap in range(taps)]
