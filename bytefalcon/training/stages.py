"""Stretches of a run that train differently, as `--stages` lists them. This file does not import torch."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from bytefalcon.errors import UserError
from bytefalcon.model.config import ModelConfig

EXAMPLE = "0:batch=0.5,context=256;0.6:batch=2"
_LIMITS = {"batch": (float, 1 / 64, 64), "context": (int, 4, 2**20), "window": (int, 2, 2**20), "mtp": (float, 0, 100)}


@dataclass(frozen=True)
class Stage:
    """What a stage does not name is as in a run with none."""

    start: float = 0.0  # A share of the run.
    batch: float = 1.0  # Times the usual step.
    context: int = 0
    window: int = 0
    mtp: float | None = None

    @property
    def rate(self) -> float:
        """A batch four times as large has half the noise, and bears twice the rate."""
        return math.sqrt(self.batch)


@cache
def parse_stages(text: str | None) -> tuple[Stage, ...]:
    try:
        stages = [_stage(*part.split(":")) for part in text.split(";")] if text else []
    except (ValueError, TypeError, KeyError):
        limits = ", ".join(f"{name} from {low:g} to {high:,}" for name, (_, low, high) in _LIMITS.items())
        raise ValueError(f"{text!r} is not like {EXAMPLE!r}, with starts below 1 and {limits}") from None
    if any(one.start >= other.start for one, other in pairwise(stages)):
        raise ValueError(f"the stages of {text!r} do not start one after another")
    return tuple(stages if stages and stages[0].start == 0 else [Stage(), *stages])


def stage_at(text: str | None, share_done: float) -> Stage:
    return [stage for stage in parse_stages(text) if stage.start <= share_done][-1]


def require_fit(text: str | None, config: ModelConfig) -> None:
    stages = parse_stages(text)
    if not config.causal and any(stage != Stage(stage.start, stage.batch) for stage in stages):
        raise UserError("An editor's stages can change only its batch; leave the rest out of --stages.")
    if not config.heads_ahead and any(stage.mtp for stage in stages):
        raise UserError("This model has no head for later tokens; start one with --mtp-loss-weight to use mtp.")
    if stages[-1].window:
        raise UserError("The last stage must train the window that the model keeps; give that as --window-size.")


def _stage(start: str, changes: str) -> Stage:
    values = {}
    for change in filter(str.strip, changes.split(",")):
        name, value = map(str.strip, change.split("="))
        kind, low, high = _LIMITS[name]
        values[name] = kind(value)
        if not low <= values[name] <= high:
            raise ValueError
    if not 0 <= float(start) < 1:
        raise ValueError
    return Stage(float(start), **values)
