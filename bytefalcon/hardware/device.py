"""Where a model runs, in what precision, and how fast that device can multiply."""

import ctypes
import os
import platform
import sys
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch import device as TorchDevice
from torch import dtype as TorchDtype

from bytefalcon.console import warn
from bytefalcon.errors import UserError
from bytefalcon.hardware.products import linear
from bytefalcon.hardware.system import GIB, cpu_name, cuda_precisions, rocm_precisions

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.

SECONDS = 1.0
SHORTEST_TIMING = 0.01  # Long enough for launch and clock overheads not to count.


@dataclass(frozen=True)
class Device:
    torch: TorchDevice
    precision: str
    name: str
    is_rocm: bool = False
    fast_bf16: bool = False
    pin_memory: bool = True

    @property
    def dtype(self) -> TorchDtype:
        return DTYPES[self.precision]

    @property
    def is_gpu(self) -> bool:
        return self.torch.type != "cpu"

    @property
    def is_emulating(self) -> bool:
        """Whether this is a CPU that was asked for a 16-bit precision for which it has no instructions."""
        is_native = self.precision == "fp32" or (self.precision == "bf16" and self.fast_bf16)
        return not (self.is_gpu or is_native)

    def autocast(self) -> AbstractContextManager[Any]:
        enabled = self.precision != "fp32"
        return torch.autocast(self.torch.type, self.dtype if enabled else None, enabled=enabled)

    def synchronize(self) -> None:
        if self.is_gpu:
            torch.cuda.synchronize(self.torch)

    def peak_gib(self) -> float:
        """The most memory held so far: by tensors on a GPU, by the whole process on the CPU."""
        return (torch.cuda.max_memory_allocated(self.torch) if self.is_gpu else _peak_resident_bytes()) / GIB

    def put(self, values: Tensor | NDArray[Any]) -> Tensor:
        """From pinned memory, the copy to a GPU overlaps the work that is already queued there."""
        if isinstance(values, np.ndarray):
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        if self.is_gpu and self.pin_memory and values.is_cpu:
            return values.pin_memory().to(self.torch, non_blocking=True)
        return values.to(self.torch)


def choose_device(name: str = "auto", dtype: str | None = None) -> Device:
    """The GPU if there is one, in the best precision it is quick in, unless the arguments say otherwise."""
    if name not in ("auto", "cpu", "cuda"):
        raise UserError(f"There is no device called {name}; choose auto, cpu or cuda (which covers ROCm).")
    if dtype is not None and dtype not in DTYPES:
        raise UserError(f"There is no precision called {dtype}; choose bf16, fp16 or fp32.")
    on_gpu = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not on_gpu:
        raise UserError("Torch sees no GPU; run `bytefalcon doctor` to learn why, or pass --device cpu.")

    is_rocm = on_gpu and torch.version.hip is not None
    if on_gpu:
        place = torch.device("cuda", torch.cuda.current_device())
        card = torch.cuda.get_device_properties(place)
        label = card.name
        # cuDNN's attention plans each new shape for up to 400 ms (pytorch#191576, from 2.11), and rewriting meets many.
        torch.backends.cuda.enable_cudnn_sdp(False)
        fast = rocm_precisions(card.gcnArchName) if is_rocm else cuda_precisions((card.major, card.minor))
    else:
        place, label = torch.device("cpu"), cpu_name()
        fast = ("bf16", "fp32") if cpu_has_fast_bf16() else ("fp32",)
        # oneDNN keeps a kernel and its buffers for each shape it meets, and our batches rarely repeat one. At the
        # default 1,024 a small model's training grew past 1.7 GB; at these sizes it is as fast and stays flat.
        os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    if dtype is not None and dtype not in fast:
        warn(f"{label} has no fast {dtype}, so this may be very slow; leave out --dtype to use {fast[0]}.")
    return Device(place, dtype or fast[0], label, is_rocm, fast_bf16="bf16" in fast)


def cpu_has_fast_bf16() -> bool:
    """The instructions must exist and oneDNN must be free to use them: emulated bf16 is very slow."""
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    limit = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "ALL").upper()
    allowed = limit in ("ALL", "DEFAULT") or any(part in limit for part in ("BF16", "FP16", "AMX", "AVX10"))
    in_use = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    return bool(native and allowed and in_use and torch.backends.cpu.get_cpu_capability() == "AVX512")


def _peak_resident_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def keep_freed_memory() -> None:
    """By default glibc gives each large tensor back to the kernel, and the next one faults its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**25)  # The most that it takes.
        mallopt(M_TRIM_THRESHOLD, 2**30)


def matmul_peak(device: Device) -> float:
    """FLOP/s in the device's dtype, by its best route, over square products of growing size, in about a second."""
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
    a, b = torch.randn(2, size, size, generator=generator, device=device.torch, dtype=device.dtype)

    def seconds_each(repeats: int) -> float:
        device.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            linear(a, b)
        device.synchronize()
        return (time.perf_counter() - start) / repeats

    seconds_each(1)  # The first call picks a kernel.
    deadline = time.perf_counter() + budget
    best = seconds_each(1)
    while time.perf_counter() < deadline:
        best = min(best, seconds_each(max(1, round(SHORTEST_TIMING / best))))
    return best
