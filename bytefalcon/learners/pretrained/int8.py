"""Matrix products in 8 bits on an x86 CPU, with a scale for each row of either side (Dettmers et al. 2022).

A token's scale is its own, so no text in a batch sets the precision of another. Exports carry this file.
"""

import platform
from typing import Any

import torch
from torch import Tensor, nn

LARGEST_WEIGHT = 63  # Without VNNI, two products of a byte and a weight are added in 16 bits.
ZERO = 128


def is_available(network: Any) -> bool:
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return x86 and network.device.type == "cpu" and "onednn" in torch.backends.quantized.supported_engines


def quantize(network: nn.Module) -> dict[str, nn.Module]:
    """Returns the layers that it replaced, by name."""
    layers = {name: module for name, module in network.named_modules() if type(module) is nn.Linear}
    for name, layer in layers.items():
        network.set_submodule(name, Int8Linear(layer))
    return dict(layers)


class Int8Linear(nn.Module):
    weight = None  # T5 asks for its type.

    @torch.no_grad()
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.scales, self.bias = _largest(layer.weight)[:, 0] / LARGEST_WEIGHT, layer.bias
        self.zeros = torch.zeros(layer.out_features, dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack((layer.weight / self.scales[:, None]).round_().char(), None)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        scales = _largest(rows).div_(ZERO - 1)
        rounded = (rows / scales).add_(ZERO + 0.5).byte()
        products = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scales)
        return (products if self.bias is None else products.add_(self.bias)).view(*x.shape[:-1], -1)


def _largest(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_(min=1e-12)
