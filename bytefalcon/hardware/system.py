"""What the operating system says about the machine, read without torch. Cards are seen on Linux only."""

import math
import os
import platform
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from bytefalcon.files import Report

GIB = 2**30

VENDORS = {"0x1002": "AMD", "0x10de": "NVIDIA"}
GPU_CLASSES = ("0x03", "0x12")  # PCI display controllers, and accelerators such as the MI300.
DEVICE_FILES = ("kfd", "dri/renderD*", "nvidiactl", "nvidia[0-9]*", "dxg")

# By name, not by prefix: people paste this report in public.
VARIABLES = (
    *("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
    *("HSA_OVERRIDE_GFX_VERSION", "TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL", "USE_ROCM_CK_GEMM"),
    *("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF"),
    *("OMP_NUM_THREADS", "ONEDNN_MAX_CPU_ISA", "ATEN_CPU_CAPABILITY"),
)

HOT_CELSIUS = 90

PRECISIONS = ("bf16", "fp16", "fp32")


def describe_system(root: Path = Path("/")) -> Report:
    memory = _find(r"MemTotal:\s*(\d+) kB", root / "proc/meminfo")
    return {
        "platform": platform.platform(),
        "cpu": cpu_name(root),
        "memory_gib": round(int(memory) * 1024 / GIB, 1) if memory else None,
        "disk_free_gib": round(shutil.disk_usage(Path.cwd()).free / GIB, 1),
        "folder_writable": os.access(Path.cwd(), os.W_OK),
        "cards": _cards(root),
        "nvidia_driver": _find(r"NVRM.*?\s(\d+\.\d+[.\d]*)\s", root / "proc/driver/nvidia/version"),
        "amdgpu_driver": _find(r"(\S+)", root / "sys/module/amdgpu/version"),
        "rocm": _find(r"(\S+)", root / "opt/rocm/.info/version"),
        "device_files": {  # True: this user may read and write it.
            f"/{path.relative_to(root).as_posix()}": os.access(path, os.R_OK | os.W_OK)
            for pattern in DEVICE_FILES
            for path in sorted((root / "dev").glob(pattern))
        },
    }


def environment() -> dict[str, str]:
    return {name: os.environ[name] for name in VARIABLES if name in os.environ}


def cpu_name(root: Path = Path("/")) -> str:
    return _find(r"model name\s*:\s*(.+)", root / "proc/cpuinfo") or platform.processor() or platform.machine()


def usable_cores(root: Path = Path("/")) -> int:
    """`os.cpu_count` heeds neither this process's affinity nor its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if quota := re.fullmatch(r"(\d+) (\d+)", _read(root / "sys/fs/cgroup/cpu.max")):
        return min(cores, math.ceil(int(quota[1]) / int(quota[2])))
    return cores


def usable_memory(root: Path = Path("/")) -> int:
    """The bytes that are free, within a container's limit."""
    free, limit = psutil.virtual_memory().available, _read(root / "sys/fs/cgroup/memory.max")
    held = _find(r"\banon (\d+)", root / "sys/fs/cgroup/memory.stat") or 0
    return min(free, int(limit) - int(held)) if limit.isdigit() else free


def _cards(root: Path) -> list[Report]:
    """GPUs on the PCI bus, which shows them whatever the driver or the build of torch."""
    return [
        {
            "vendor": vendor,
            "address": slot.name,
            "driver": (slot / "driver").resolve().name if (slot / "driver").exists() else None,
        }
        for slot in sorted(root.glob("sys/bus/pci/devices/*"))
        if (vendor := VENDORS.get(_read(slot / "vendor"))) and _read(slot / "class").startswith(GPU_CLASSES)
    ]


def _find(pattern: str, path: Path) -> str | None:
    match = re.search(pattern, _read(path))
    return match[1] if match else None


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def hot_gpu(root: Path = Path("/")) -> str | None:
    """A warning, or None if every card is cool enough or will not say."""
    hottest = max([*_amd(root), *_nvidia()], default=0)
    return f"A GPU is at {hottest} °C; check its fans and airflow." if hottest >= HOT_CELSIUS else None


def _amd(root: Path) -> list[int]:
    """The edge sensor, in thousandths of a degree. Torch's own readings need a package that is rarely there."""
    degrees = []
    for sensor in root.glob("sys/class/drm/card*/device/hwmon/hwmon*/temp1_input"):
        with suppress(OSError, ValueError):
            degrees.append(int(sensor.read_text()) // 1000)
    return degrees


def _nvidia() -> list[int]:
    if tool := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.SubprocessError):
            query = [tool, "--query-gpu=temperature.gpu", "--format=csv,noheader,nounits"]
            answer = subprocess.run(query, capture_output=True, text=True, timeout=5, check=True).stdout
            return [int(word) for word in answer.split() if word.isdigit()]
    return []


def gfx_target(architecture: str) -> str:
    """`gfx90a:sramecc+:xnack-` is a gfx90a."""
    return architecture.partition(":")[0]


def rocm_precisions(architecture: str) -> tuple[str, ...]:
    """Best first. `torch.cuda.is_bf16_supported()` says yes to every AMD card, so the target decides."""
    target = gfx_target(architecture)
    # CDNA has matrix instructions for bf16 from gfx908 on, and RDNA from its third generation, gfx11.
    if re.fullmatch(r"gfx(908|90a|9[45]\w|1[1-9]\w\w)", target):
        return PRECISIONS
    return ("fp32",) if re.fullmatch(r"gfx[6-8]\w\w", target) else ("fp16", "fp32")


def cuda_precisions(capability: tuple[int, int]) -> tuple[str, ...]:
    """Best first. Tensor cores took fp16 with Volta (7.0) and bf16 with Ampere (8.0)."""
    if capability >= (8, 0):
        return PRECISIONS
    return ("fp16", "fp32") if capability >= (7, 0) else ("fp32",)
