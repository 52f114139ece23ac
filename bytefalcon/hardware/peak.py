"""How fast this device really multiplies matrices: the yardstick for MFU."""

import time

import torch

from bytefalcon.hardware.device import Device

SECONDS = 1.0
SHORTEST_TIMING = 0.01  # Long enough for launch and clock overheads not to count.


def matmul_peak(device: Device) -> float:
    """FLOP/s in the device's dtype: the best over square products of growing size, in about a second."""
    sizes = (1024, 2048, 4096, 8192) if device.is_gpu else (128, 256, 512, 1024, 2048)
    share = SECONDS / len(sizes)
    best = 0.0
    for size in sizes:
        work = 2 * size**3
        if best and work / best > share:
            break
        best = max(best, work / _best_seconds(device, size, share))
    return best


def _best_seconds(device: Device, size: int, budget: float) -> float:
    # Random values, because zeros draw less power and let a GPU clock higher than training does.
    generator = torch.Generator(device.torch).manual_seed(0)
    a, b, out = torch.randn(3, size, size, generator=generator, device=device.torch, dtype=device.dtype)

    def seconds_each(repeats: int) -> float:
        device.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            torch.mm(a, b.T, out=out)  # The layout of a linear layer.
        device.synchronize()
        return (time.perf_counter() - start) / repeats

    seconds_each(1)  # The first call picks a kernel.
    deadline = time.perf_counter() + budget
    best = seconds_each(1)
    while time.perf_counter() < deadline:
        best = min(best, seconds_each(max(1, round(SHORTEST_TIMING / best))))
    return best
