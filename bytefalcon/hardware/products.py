"""`F.linear`, by whichever route is quickest for a product of its size on this CPU. Exports carry this file.

In fp32 torch multiplies with MKL, which on an AMD processor has half the rate of oneDNN. Its convolutions go to oneDNN.
"""

import math
from collections.abc import Callable
from functools import cache
from timeit import timeit
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import Function

LARGE_MATRIX = 2**17  # Weights.
LARGE_PRODUCT = 2**24  # Multiplications. A smaller one is over before oneDNN has planned for its shape.
CLEARLY_QUICKER, TRIALS = 1.5, 4


def linear(x: Tensor, weight: Tensor) -> Tensor:
    if torch.compiler.is_compiling() or not x.is_cpu:
        return F.linear(x, weight)
    rows = x.numel() // x.shape[-1]
    if rows == 1 and weight.numel() >= LARGE_MATRIX:
        return by_slices(x, weight)
    is_fp32 = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if is_fp32 and rows * weight.numel() >= LARGE_PRODUCT and is_convolution_quicker():
        return ByConvolution.apply(x, weight)
    return F.linear(x, weight)


def by_slices(x: Tensor, weight: Tensor) -> Tensor:
    """One vector is multiplied on one thread. Cut into slices, a large matrix is read by several."""
    slices = weight.unflatten(0, (math.gcd(len(weight), torch.get_num_threads()), -1))
    return torch.bmm(x.reshape(1, 1, -1).expand(len(slices), 1, -1), slices.mT).view(*x.shape[:-1], -1)


def by_convolution(x: Tensor, weight: Tensor) -> Tensor:
    """The rows are the pixels of an image of one line, with its channels last, so nothing is copied.

    A stride down that one line changes nothing, but without it a single thread would be sent back to MKL.
    """
    image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[..., None, None], stride=(2, 1)).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class ByConvolution(Function):
    """A convolution's own gradients are slower than MKL's, so they too are taken as products."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return by_convolution(x, weight)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = context.saved_tensors
        slopes, inputs = (rows.reshape(-1, rows.shape[-1]).T.contiguous() for rows in (slope, x))
        return by_convolution(slope, weight.T.contiguous()), by_convolution(slopes, inputs)


@cache
def is_convolution_quicker() -> bool:
    """It takes a few hundredths of a second. Only a clear lead counts, so a machine decides the same way each time."""
    x, weight = torch.ones(1024, 384), torch.ones(512, 384)

    def seconds(route: Callable[[Tensor, Tensor], Tensor]) -> float:
        return timeit(lambda: route(x, weight), number=1)

    plain, convolved = zip(*((seconds(F.linear), seconds(by_convolution)) for _ in range(TRIALS)), strict=True)
    return min(plain) > CLEARLY_QUICKER * min(convolved)
