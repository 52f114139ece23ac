"""Experiments on torch and the device. A broken GPU stack can hang or abort, so each runs as a child process:

python -m bytefalcon.hardware.probes NAME ANSWER_FILE
"""

import sys
import time
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from bytefalcon.files import Report, write_json
from bytefalcon.hardware.device import Device, choose_device, matmul_peak
from bytefalcon.hardware.system import GIB, gfx_target

# Errors relative to the reference's largest value. Rounding stays well below; a wrong kernel is near 1.
TOLERANCES = {"bf16": 3e-2, "fp16": 5e-3, "tf32": 5e-3, "fp32": 2e-3}
KERNELS = {"Flash": "flash", "Efficient": "efficient", "Cudnn": "cudnn"}


def probe_torch() -> Report:
    """The build, and the device as it describes itself. No kernel of ours runs yet."""
    with warnings.catch_warnings(record=True) as caught:  # Why there is no GPU is told only as a warning.
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
        device = choose_device()
    facts = {
        "version": str(torch.__version__),
        "hip": torch.version.hip,
        "cuda": torch.version.cuda,
        "cuda_available": available,
        "device_count": torch.cuda.device_count() if available else 0,
        "device_name": device.name if available else None,
        "bf16_supported": device.fast_bf16,
        "precision": device.precision,
        "compile_available": hasattr(torch, "compile"),
        "threads": torch.get_num_threads(),
        "warnings": [" ".join(str(warning.message).split()) for warning in caught],
    }
    if not available:
        return facts
    card = torch.cuda.get_device_properties(device.torch)
    return facts | {
        "target": gfx_target(card.gcnArchName) if device.is_rocm else f"sm_{card.major}{card.minor}",
        "built_for": torch.cuda.get_arch_list(),
        "memory_gib": round(card.total_memory / GIB, 1),
    }


def probe_matmul() -> Report:
    device = choose_device()
    a, b = _random(2, 256, 256)
    product = a.to(device.torch, device.dtype) @ b.to(device.torch, device.dtype)
    report = _agreement([product], [a @ b], device.precision)
    precisions = dict.fromkeys((device.precision, "fp32"))
    report["tflops"] = {name: round(matmul_peak(choose_device(dtype=name)) / 1e12, 3) for name in precisions}
    if device.is_gpu:
        torch.cuda.empty_cache()
        report["free_gib"] = round(torch.cuda.mem_get_info()[0] / GIB, 1)
    return report


def probe_attention() -> Report:
    """Which kernel torch picks, plainly causal and under a mask, and whether it gives the right answer."""
    device, length = choose_device(), 200  # Not a multiple of a tile: kernels go wrong at ragged edges.
    causal = torch.ones(length, length, dtype=torch.bool).tril()  # True: the query may see the key.
    report = _attention(device, causal, is_causal=True)
    return report | {"masked": _attention(device, causal.triu(-63), is_causal=False)}


def _attention(device: Device, visible: Tensor, is_causal: bool) -> Report:
    *inputs, upstream = _random(4, 2, 4, len(visible), 64)  # each [B, H, T, Dh]

    q, k, v = leaves = [t.clone().requires_grad_() for t in inputs]
    scores = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(~visible, -torch.inf)
    expected = scores.softmax(-1) @ v
    wanted = [expected, *torch.autograd.grad(expected, leaves, upstream)]

    q, k, v = leaves = [t.to(device.torch, device.dtype).requires_grad_() for t in inputs]
    mask = None if is_causal else visible.to(device.torch)
    output = F.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal)
    # The backward node is named after the kernel that really ran.
    kernel = next((name for part, name in KERNELS.items() if part in type(output.grad_fn).__name__), "math")
    found = [output, *torch.autograd.grad(output, leaves, upstream.to(output))]
    return {"kernel": kernel, **_agreement(found, wanted, device.precision)}


def probe_lstm() -> Report:
    """As the transducer trains it: on ROCm without MIOpen. That has been wrong only above about 100 rows."""
    device = choose_device()
    torch.backends.cudnn.enabled = not device.is_rocm
    torch.manual_seed(0)
    lstm, (x, upstream) = torch.nn.LSTM(64, 64, batch_first=True), _random(2, 512, 24, 64)

    def output_and_gradients(place: torch.device) -> list[Tensor]:
        output = lstm.to(place)(x.to(place))[0]
        return [output, *torch.autograd.grad(output, list(lstm.parameters()), upstream.to(place))]

    wanted = output_and_gradients(torch.device("cpu"))
    kernel = "cuDNN's" if device.is_gpu and not device.is_rocm else "torch's own"
    agreement = _agreement(output_and_gradients(device.torch), wanted, "tf32")
    return {"kernel": kernel, "rows": len(x), **agreement, "precision": "fp32"}


def probe_compile() -> Report:
    def gated(x: Tensor) -> Tensor:
        return F.silu(x) * x.sigmoid()

    x = _random(64, 64)
    start = time.perf_counter()
    found = torch.compile(gated)(x.to(choose_device().torch))  # Errors come at this call, not before.
    return {"seconds": round(time.perf_counter() - start, 1), **_agreement([found], [gated(x)], "fp32")}


def _random(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _agreement(found: list[Tensor], wanted: list[Tensor], precision: str) -> Report:
    """Compare with fp32 on the CPU. A NaN has no error to report, and does not agree."""
    errors = [(f.float().cpu() - w).abs().max() / w.abs().max() for f, w in zip(found, wanted, strict=True)]
    error = torch.stack(errors).max().detach()
    return {
        "precision": precision,
        "relative_error": error.item() if error.isfinite() else None,
        "agrees": bool(error <= TOLERANCES[precision]),
    }


PROBES = {
    "torch": probe_torch,
    "matmul": probe_matmul,
    "attention": probe_attention,
    "lstm": probe_lstm,
    "compile": probe_compile,
}

if __name__ == "__main__":
    name, answer = sys.argv[1:]
    try:
        write_json(Path(answer), PROBES[name]())
    except Exception as error:  # Whatever it is, the parent reports it. Its first line says the most.
        write_json(Path(answer), {"error": f"{type(error).__name__}: {error}".strip().splitlines()[0]})
