"""`torch.compile`, with a way back to eager mode."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import nn

from bytefalcon.console import note
from bytefalcon.training.settings import Settings

# CUDA graphs reuse their output buffers, which corrupts gradients that are being accumulated.
WITHOUT_GRAPHS = {"reduce-overhead": "default", "max-autotune": "max-autotune-no-cudagraphs"}

Result = TypeVar("Result")


class CompileTimeout(BaseException):
    """Not an `Exception`, so that none of the compiler's own handlers swallows it."""


class Compiler:
    """Compiles block by block: alike blocks share one graph, and the state dict keeps its names."""

    def __init__(self, blocks: nn.ModuleList, settings: Settings, enabled: bool) -> None:
        self._blocks, self._settings, self._enabled = blocks, settings, enabled
        self._compiled: dict[str, list[Callable[..., Any]]] = {}
        self.status = "not yet compiled" if enabled else "eager"

    def run(self, work: Callable[[], Result], accumulating: bool) -> Result:
        """`work` must be safe to start again. Compiling happens at calls, and any new shape may repeat it."""
        if self._enabled:
            asked = self._settings.compile_mode
            mode = WITHOUT_GRAPHS.get(asked, asked) if accumulating else asked
            try:
                with self._in_place(mode), _time_limit(self._settings.compile_timeout):
                    result = work()
            except torch.OutOfMemoryError:
                raise
            except (
                Exception,
                CompileTimeout,
            ) as error:  # If compiling was not the cause, eager mode raises it too.
                reason = "timed out" if isinstance(error, CompileTimeout) else f"failed ({type(error).__name__})"
                self._enabled, self.status = False, f"eager: compiling {reason}"
                note(f"Compiling {reason}, so training goes on without it; `bytefalcon doctor` may say why.")
            else:
                self.status = f"compiled: {mode}"
                return result
        return work()

    @contextmanager
    def _in_place(self, mode: str) -> Iterator[None]:
        """Only training steps run compiled. Validation would compile every graph again, without gradients."""
        if mode not in self._compiled:
            note("Compiling the model; this can take a minute or two.")
            # `mode` alone: torch refuses it together with `options`.
            fullgraph = self._settings.compile_fullgraph
            self._compiled[mode] = [torch.compile(b.forward, mode=mode, fullgraph=fullgraph) for b in self._blocks]
        if mode in WITHOUT_GRAPHS:
            torch.compiler.cudagraph_mark_step_begin()
        for block, forward in zip(self._blocks, self._compiled[mode], strict=True):
            block.forward = forward
        try:
            yield
        finally:
            for block in self._blocks:
                del block.forward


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
