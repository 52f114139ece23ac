"""How blocks run in a training step: compiled, with a way back to eager mode, and perhaps recomputed."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from bytefalcon.console import note, warn
from bytefalcon.nn.attention import Projection
from bytefalcon.nn.blocks import Convolution
from bytefalcon.nn.layers import FeedForward
from bytefalcon.training.schedule import Plan
from bytefalcon.training.settings import Settings

# The attention kernel stays outside: it is fused already, and its windows would need a graph for each length.
# So do the norms, which are one kernel too.
COMPILED = Convolution, Projection, FeedForward
# CUDA graphs reuse their output buffers, which corrupts gradients that are being accumulated.
WITHOUT_GRAPHS = {"reduce-overhead": "default", "max-autotune": "max-autotune-no-cudagraphs"}

Result = TypeVar("Result")
Forwards = dict[nn.Module, Callable[..., Any]]


def repays_compiling(plan: Plan, on_gpu: bool) -> bool:
    """It takes a minute or more. On a CPU the result is as often slower as quicker."""
    return on_gpu and plan.steps >= 5000 and (plan.seconds or math.inf) >= 600


class CompileTimeout(BaseException):
    """Not an `Exception`, so that none of the compiler's own handlers swallows it."""


class Compiler:
    """A few graphs serve every block and every length, and the state dict keeps its names."""

    def __init__(self, blocks: nn.ModuleList, settings: Settings, enabled: bool) -> None:
        self._blocks, self._settings, self._enabled = blocks, settings, enabled
        recomputed = list(blocks) if settings.activation_checkpointing else []
        self._eager: Forwards = {block: partial(checkpoint, block.forward, use_reentrant=False) for block in recomputed}
        self._compiled: dict[str, Forwards] = {}
        self.status = "not yet compiled" if enabled else "eager"

    def run(self, work: Callable[[], Result], accumulating: bool) -> Result:
        """`work` must be safe to start again. Compiling happens at calls, and a new shape may repeat it."""
        if self._enabled:
            asked = self._settings.compile_mode
            mode = WITHOUT_GRAPHS.get(asked, asked) if accumulating else asked
            try:
                with _in_place(self._eager | self._forwards(mode)), _time_limit(self._settings.compile_timeout):
                    result = work()
            except torch.OutOfMemoryError:
                raise
            except (Exception, CompileTimeout) as error:  # If compiling was not the cause, eager raises it too.
                reason = "timed out" if isinstance(error, CompileTimeout) else f"failed ({type(error).__name__})"
                self._enabled, self.status = False, f"eager: compiling {reason}"
                warn(f"Compiling {reason}, so training goes on without it; `bytefalcon doctor` may say why.")
            else:
                self.status = f"compiled: {mode}"
                return result
        with _in_place(self._eager):
            return work()

    def _forwards(self, mode: str) -> Forwards:
        if mode not in self._compiled:
            note("Compiling the model; the first time, this can take a minute.")
            # `mode` alone: torch refuses it together with `options`.
            compiled = partial(torch.compile, mode=mode, fullgraph=self._settings.compile_fullgraph, dynamic=True)
            parts = (part for part in self._blocks.modules() if isinstance(part, COMPILED))
            self._compiled[mode] = {
                part: _by_position(compiled(part.forward)) if isinstance(part, FeedForward) else compiled(part.forward)
                for part in parts
            }
        if mode in WITHOUT_GRAPHS:
            torch.compiler.cudagraph_mark_step_begin()
        return self._compiled[mode]


def _by_position(forward: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    """Or the one long row of the blocks that skip the prompt would get a graph of its own.

    It is given a copy, because the compiler also guards on the shape that a view was taken from.
    """
    return lambda x, context=None: forward(x.flatten(0, -2).clone()).view(x.shape)


@contextmanager
def _in_place(forwards: Forwards) -> Iterator[None]:
    """Only for training steps. Validation would compile every graph again, without gradients."""
    for module, forward in forwards.items():
        module.forward = forward
    try:
        yield
    finally:
        for module in forwards:
            del module.forward


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Where there are alarms: not on Windows, nor off the main thread."""
    if not hasattr(signal, "SIGALRM") or threading.current_thread() is not threading.main_thread():
        yield
        return

    def ring(*_: object) -> None:
        raise CompileTimeout

    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
