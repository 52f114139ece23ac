"""How long training lasts, the learning rate along it, and the stages that `--stages` divides it into."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from bytefalcon.training.settings import Settings

WARMUP_STEPS = 20
DECAY_SHARE = 0.6
DRIFT = 0.02  # Of the time allowed.
FEWEST_STEPS = 200
CPU_MINUTES, GPU_MINUTES = 10.0, 30.0

EXAMPLE = "0:batch=0.5,context=256;0.6:batch=2"
_LIMITS = {"batch": (float, 1 / 64, 64), "context": (int, 4, 2**20), "window": (int, 2, 2**20), "mtp": (float, 0, 100)}


class Passes(NamedTuple):
    """More passes over the corpus teach nothing new, so a small one ends early whatever the time allowed."""

    usual: int = 40
    most: int = 120  # When the user gave the time.
    fewest_steps: int = FEWEST_STEPS


@dataclass
class Plan:
    """One command's training. It is saved with each checkpoint, so a resume follows the same curve."""

    first_step: int
    last_step: int
    most_step: int  # Timing never moves `last_step` past this.
    seconds: float | None = None  # The time allowed, if time is what limits it.
    spent: float = 0.0

    @property
    def steps(self) -> int:
        return self.last_step - self.first_step

    def share_done(self, step: int) -> float:
        return (step - self.first_step) / max(self.steps, 1)

    def keep_time(self, step: int, seconds_per_step: float, closing_steps: int = 0) -> None:
        """Move the end if, at this pace, it would miss the time allowed by more than a little.

        What follows training takes as long as `closing_steps`, and may have up to half of the time.
        """
        if self.seconds is None:
            return
        closing = min(closing_steps * seconds_per_step, self.seconds / 2)
        affordable = step + max(0, round((self.seconds - closing - self.spent) / seconds_per_step))
        if abs(affordable - self.last_step) * seconds_per_step > DRIFT * self.seconds:
            self.last_step = min(affordable, self.most_step)

    def give_up(self, seconds: float) -> None:
        """Leave some of the time allowed, but never more than half of it, to other work."""
        if self.seconds is not None:
            self.seconds = max(self.seconds - seconds, self.seconds / 2)

    def end_soon(self, step: int) -> None:
        """Leave just enough steps to bring the rate down."""
        self.last_step = self.most_step = min(self.last_step, step + max(1, (step - self.first_step) // 10))


def make_plan(
    settings: Settings, step: int, epochs_done: float, steps_per_epoch: int, cycle: bool, on_gpu: bool, passes: Passes
) -> Plan:
    """With no budget, `train` finishes one epoch, as it always has, and `cycle` follows the corpus."""
    seconds = None if settings.minutes is None else 60 * settings.minutes
    if settings.additional_steps is not None:
        steps = settings.additional_steps
    elif settings.max_steps:
        steps = settings.max_steps - step
    elif settings.epochs is not None or not (cycle or seconds):
        steps = math.ceil(round(((settings.epochs or 1) - epochs_done) * steps_per_epoch, 6))
    else:
        steps = max(passes.fewest_steps, steps_per_epoch * (passes.most if seconds else passes.usual))
        seconds = seconds or 60 * (GPU_MINUTES if on_gpu else CPU_MINUTES)
    last = step + max(steps, 0)
    return Plan(step, last, last, seconds)


def rate_factor(step: int, plan: Plan, settings: Settings) -> float:
    """The share of the full rate for the update that follows `step` finished ones."""
    warmup, floor = _warmup_steps(plan, settings), settings.minimum_lr_ratio
    rising = min(1.0, (step - plan.first_step + 1) / max(warmup, 1))
    if settings.schedule == "cosine":
        first, last = (0, settings.lr_decay_steps) if settings.lr_decay_steps else (plan.first_step, plan.last_step)
        done = (step - first - warmup) / max(last - first - warmup, 1)
        falling = (1 + math.cos(math.pi * min(max(done, 0.0), 1.0))) / 2
    else:
        decaying = DECAY_SHARE * plan.steps if settings.schedule == "wsd" else max(plan.steps - warmup, 1)
        falling = min(1.0, (plan.last_step - step) / decaying)
    return rising * (floor + (1 - floor) * falling)


def _warmup_steps(plan: Plan, settings: Settings) -> int:
    """Measured against this plan, so that a short cycle does not spend itself warming up."""
    if settings.warmup_steps >= 0:
        return settings.warmup_steps
    if settings.warmup_ratio is not None:
        return round(settings.warmup_ratio * plan.steps)
    return min(WARMUP_STEPS, plan.steps // 4)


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
