"""From facts about a machine to what its owner should do. Nothing here touches the machine."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from bytefalcon.files import Report
from bytefalcon.hardware.system import gfx_target

FUSED_ATTENTION_FLAG = "TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL"
HIDING_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
PLATFORMS = {"AMD": "ROCm", "NVIDIA": "CUDA"}
KERNEL_DRIVERS = {"AMD": "amdgpu", "NVIDIA": "nvidia"}
OLDEST_TORCH = (2, 11)
OLDEST_NVIDIA_DRIVER = {"11": 450, "12": 525, "13": 580}  # by CUDA's major version
SIBLING_TARGETS = {"gfx103": ("gfx1030", "10.3.0"), "gfx110": ("gfx1100", "11.0.0")}

LOW_MEMORY_GIB = 4.0
LOW_DISK_GIB, NO_DISK_GIB = 5.0, 0.5

REINSTALL = "reinstall torch as https://pytorch.org/get-started/locally/ describes"
UPDATE_OR_CPU = "update the GPU's driver and torch; until then, pass --device cpu"


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failure"]
    detail: str
    remedy: str | None = None


def diagnose(facts: Report) -> list[Finding]:
    system, torch, variables = facts["system"], facts["torch"], facts["environment"]
    findings = [_torch(torch)]
    if "error" not in torch:
        findings.append(_gpu(system, torch, variables))
    findings += _access(system, torch)
    if torch["cuda_available"]:
        findings.append(_amd_target(torch, variables) if torch["hip"] else _nvidia_target(torch))
    if matmul := facts["matmul_probe"]:
        findings.append(_failed("precision", "A matrix product", matmul) or _precision(matmul, torch))
    if attention := facts["sdpa_probe"]:
        failure = _failed("attention", "Attention", attention)
        findings += [failure] if failure else [_attention(attention, torch, variables), _masks(attention, torch)]
    if facts["lstm_probe"]:
        findings.append(_lstm(facts["lstm_probe"]))
    if facts["compile_probe"]:
        findings.append(_compile(facts["compile_probe"], torch))
    return [*findings, *_settings(variables, torch), *_memory(system, torch, matmul or {}), _disk(system)]


def _build(torch: Report) -> str:
    return "ROCm" if torch["hip"] else "CUDA" if torch.get("cuda") else "CPU"


def _torch(torch: Report) -> Finding:
    if torch.get("timed_out"):
        remedy = "a GPU driver may be stuck, so restart the machine; on a slow disk, raise --timeout"
        return Finding("torch", "failure", f"Torch hangs as it starts: {torch['error']}.", remedy)
    if "error" in torch:
        return Finding("torch", "failure", f"Torch does not start: {torch['error']}.", REINSTALL)
    build = f"{_build(torch)} {torch['hip'] or torch['cuda'] or ''}".strip()
    detail = f"Torch {torch['version']}, built for {build}."
    if tuple(map(int, re.findall(r"\d+", torch["version"])[:2])) < OLDEST_TORCH:
        return Finding("torch", "warning", detail, "upgrade torch to {}.{} or later".format(*OLDEST_TORCH))
    return Finding("torch", "ok", detail)


def _gpu(system: Report, torch: Report, variables: dict[str, str]) -> Finding:
    if torch["cuda_available"]:
        others = f" (the first of {torch['device_count']})" if torch["device_count"] > 1 else ""
        return Finding("gpu", "ok", f"{torch['device_name']}{others}.")
    vendors = sorted({card["vendor"] for card in system["cards"]})
    if not vendors:
        detail = f"No AMD or NVIDIA GPU was found. Models run on the CPU, {system['cpu']}."
        return Finding("gpu", "ok", detail)
    if _build(torch) not in (PLATFORMS[vendor] for vendor in vendors):
        vendor = vendors[-1]  # Beside an NVIDIA card, an AMD one is most likely the processor's own.
        detail = f"There is an {vendor} GPU, but this torch is built for {_build(torch)} and cannot use it."
        return Finding("gpu", "failure", detail, f"{REINSTALL} for {PLATFORMS[vendor]}")
    detail = " ".join(["There is a GPU that this torch is built for, but torch sees none.", *torch["warnings"]])
    if hiding := [name for name in HIDING_VARIABLES if name in variables]:
        return Finding("gpu", "warning", detail, f"unset {' and '.join(hiding)}, unless the CPU is meant")
    return Finding("gpu", "failure", detail, "put right the driver or the permissions, or update the driver")


def _access(system: Report, torch: Report) -> Iterator[Finding]:
    """The driver and the device files of the card that torch uses, or of every card if it uses none."""
    vendors = {card["vendor"] for card in system["cards"]}
    if usable := {vendor for vendor in vendors if PLATFORMS[vendor] == _build(torch)}:
        vendors = usable
    for vendor in sorted(vendors):
        yield _driver(vendor, system, torch)
        yield _permissions(vendor, system["device_files"], torch["cuda_available"])


def _driver(vendor: str, system: Report, torch: Report) -> Finding:
    wanted = KERNEL_DRIVERS[vendor]
    bound = {card["driver"] or "no driver" for card in system["cards"] if card["vendor"] == vendor}
    if wanted not in bound and not torch["cuda_available"]:
        detail = f"The {vendor} GPU is run by {', '.join(sorted(bound))}, not by {wanted}."
        return Finding("driver", "failure", detail, f"install {vendor}'s {wanted} driver and restart")
    version, cuda = system[f"{wanted}_driver"], torch.get("cuda")
    if vendor == "NVIDIA" and version and cuda and not torch["cuda_available"]:
        oldest = OLDEST_NVIDIA_DRIVER.get(cuda.partition(".")[0], 0)
        if int(version.partition(".")[0]) < oldest:
            remedy = f"update the driver to {oldest} or later, or install a torch built for an older CUDA"
            return Finding("driver", "failure", f"Driver {version} is too old for CUDA {cuda}.", remedy)
    return Finding("driver", "ok", f"{wanted} {version}." if version else f"{wanted}, from the kernel.")


def _permissions(vendor: str, files: dict[str, bool], working: bool) -> Finding:
    needed = ("/dev/kfd", "/dev/dri/renderD") if vendor == "AMD" else ("/dev/nvidia",)
    for prefix in () if working else needed:
        found = {path: allowed for path, allowed in files.items() if path.startswith(prefix)}
        if not found:
            flags = "--device /dev/kfd --device /dev/dri" if vendor == "AMD" else "--gpus all"
            remedy = f"load the driver; in a container, start it with {flags}"
            return Finding("permissions", "failure", f"There is no {prefix}*.", remedy)
        if not any(found.values()):
            remedy = "run `sudo usermod -aG render,video $USER`, then log in again"
            return Finding("permissions", "failure", f"This user may not open {', '.join(found)}.", remedy)
    return Finding("permissions", "ok", f"This user may open the {vendor} device files.")


def _amd_target(torch: Report, variables: dict[str, str]) -> Finding:
    target, built_for = torch["target"], [gfx_target(name) for name in torch["built_for"]]
    if target in built_for or not built_for:
        override = variables.get("HSA_OVERRIDE_GFX_VERSION")
        return Finding("target", "ok", f"{target}, as HSA_OVERRIDE_GFX_VERSION says." if override else f"{target}.")
    remedy = f"install a torch that is built for {target}"
    sibling, version = SIBLING_TARGETS.get(target[:-1], ("", ""))
    if sibling in built_for:
        remedy = f"set HSA_OVERRIDE_GFX_VERSION={version} to use the kernels for {sibling}, or {remedy}"
    detail = f"This torch has no kernels for {target}, only for {', '.join(built_for)}."
    return Finding("target", "failure", detail, remedy)


def _nvidia_target(torch: Report) -> Finding:
    target = torch["target"]
    ours = int(target.removeprefix("sm_"))
    built_for = [(kind, int(n)) for kind, n in re.findall(r"(sm|compute)_(\d+)", " ".join(torch["built_for"]))]
    # Machine code serves later cards of its generation. PTX (`compute_`) serves all later cards.
    if not built_for or any(n <= ours and (kind == "compute" or n // 10 == ours // 10) for kind, n in built_for):
        return Finding("target", "ok", f"{target}.")
    detail = f"This torch has no kernels for {target}, only for {', '.join(torch['built_for'])}."
    age = "an older" if ours < min(n for _, n in built_for) else "a newer"
    return Finding("target", "failure", detail, f"install a torch that is built for {age} CUDA")


def _failed(check: str, what: str, probe: Report, remedy: str = UPDATE_OR_CPU) -> Finding | None:
    if "error" in probe:
        verb = "hangs" if probe.get("timed_out") else "fails"
        return Finding(check, "failure", f"{what} {verb}: {probe['error'].rstrip('.')}.", remedy)
    if not probe["agrees"]:
        wrong = "NaN" if probe["relative_error"] is None else f"values {probe['relative_error']:.1%} off"
        return Finding(check, "failure", f"{what} in {probe['precision']} gives {wrong}.", remedy)
    return None


def _precision(matmul: Report, torch: Report) -> Finding:
    chosen, speeds = matmul["precision"], matmul["tflops"]
    measured = ", ".join(f"{speed:g} TFLOP/s in {name}" for name, speed in speeds.items())
    if speeds[chosen] < 0.8 * speeds["fp32"]:
        return Finding("precision", "warning", f"{chosen} is slow here: {measured}.", "pass --dtype fp32")
    native = "bf16 is native" if torch["bf16_supported"] else "There is no native bf16"
    return Finding("precision", "ok", f"{native}, so training uses {chosen}: {measured}.")


def _attention(probe: Report, torch: Report, variables: dict[str, str]) -> Finding:
    if probe["kernel"] != "math" or not torch["cuda_available"]:
        return Finding("attention", "ok", f"The {probe['kernel']} kernel runs and agrees with fp32 on the CPU.")
    detail = "Only the math kernel runs. It is right, but slow and hungry for memory on long records."
    # Which targets count as experimental changes by release, so the flag is offered on all that may be.
    if re.fullmatch(r"gfx(1[1-9]\w\w|950)", torch["target"]) and variables.get(FUSED_ATTENTION_FLAG) != "1":
        return Finding("attention", "warning", detail, f"set {FUSED_ATTENTION_FLAG}=1 and run this again")
    remedy = f"this torch has no fused kernel for {torch['target']}, so lower --batch-size if memory runs out"
    return Finding("attention", "warning", detail, remedy)


def _masks(attention: Report, torch: Report) -> Finding:
    probe = attention["masked"]
    failure = _failed("masks", f"Under a mask, the {probe['kernel']} kernel", probe)
    if failure is None:
        return Finding("masks", "ok", f"Under a mask, the {probe['kernel']} kernel runs and agrees too.")
    if torch["hip"] and probe["kernel"] != "math":
        remedy = "ByteFalcon gives ROCm's fused kernels no masks, but update torch for other programs' sake"
        return failure._replace(status="warning", remedy=remedy)
    return failure


def _lstm(probe: Report) -> Finding:
    remedy = "update the GPU's driver and torch; until then, train a transducer with --device cpu"
    if failure := _failed("lstm", "The transducer's LSTM", probe, remedy):
        return failure
    return Finding("lstm", "ok", f"On {probe['rows']} rows, {probe['kernel']} LSTM agrees with the CPU's.")


def _compile(probe: Report, torch: Report) -> Finding:
    failure = _failed("compile", "Compiled code", probe, "train with --no-compile")
    if failure is None:
        return Finding("compile", "ok", f"torch.compile works ({probe['seconds']:g} s for a small function).")
    if "error" not in probe:
        return failure
    tools = "a C compiler and the Triton that came with torch" if torch["cuda_available"] else "a C++ compiler"
    remedy = "raise --timeout" if probe.get("timed_out") else f"install Python's headers and {tools}"
    return failure._replace(status="warning", remedy=f"{remedy}; training works uncompiled, only more slowly")


def _settings(variables: dict[str, str], torch: Report) -> Iterator[Finding]:
    for name, value in variables.items():
        if torch["hip"] and name.endswith("ALLOC_CONF") and "expandable_segments:true" in value.lower():
            detail = f"{name} asks for expandable segments, which have hung or crashed on ROCm."
            yield Finding("settings", "warning", detail, f"unset {name}")  # pytorch#187343, #192259


def _memory(system: Report, torch: Report, matmul: Report) -> Iterator[Finding]:
    holder, facts = ("GPU", torch) if torch["cuda_available"] else ("machine", system)
    total, free = facts["memory_gib"], matmul.get("free_gib")
    if total is None:
        return
    detail = f"The {holder} has {total:g} GiB" + ("." if free is None else f", of which {free:g} are free.")
    if (total if free is None else free) < LOW_MEMORY_GIB:
        yield Finding("memory", "warning", detail, "close other programs, or choose a smaller --size")
    else:
        yield Finding("memory", "ok", detail)


def _disk(system: Report) -> Finding:
    if not system["folder_writable"]:
        return Finding("disk", "failure", "This folder cannot be written.", "work in a folder of your own")
    free = system["disk_free_gib"]
    detail = f"{free:g} GiB are free for this folder."
    if free >= LOW_DISK_GIB:
        return Finding("disk", "ok", detail)
    remedy = "free some space, or train with a lower --keep-checkpoints"
    return Finding("disk", "failure" if free < NO_DISK_GIB else "warning", detail, remedy)
