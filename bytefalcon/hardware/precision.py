"""Which number formats a piece of hardware is quick in. Plain facts in, so that it runs without torch."""

import re

PRECISIONS = ("bf16", "fp16", "fp32")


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
