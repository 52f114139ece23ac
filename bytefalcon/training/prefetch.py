"""Making the coming steps' batches while this one runs.

A batch is a function of its key, so one that was made for a step that never comes is only dropped, and a checkpoint
needs nothing from here.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from bytefalcon.errors import UserError
from bytefalcon.hardware.system import usable_cores
from bytefalcon.training.batches import Batch
from bytefalcon.training.distributed import world_size

MOST_WORKERS, SPARED_CORES = 12, 2

Key = TypeVar("Key", bound=Hashable)

_inherited: Callable[[Any], list[Batch]]  # In a worker process.


def usual_workers(on_gpu: bool) -> int:
    """A CPU has no core to spare. A GPU outruns one thread, which would also hold the GIL against its launches."""
    return min(MOST_WORKERS, usable_cores() // world_size() - SPARED_CORES) if on_gpu else 0


class Prefetcher(Generic[Key]):
    """With no workers it uses one thread. So it does off Linux, as workers are forked to inherit the examples."""

    def __init__(self, make: Callable[[Key], list[Batch]], workers: int) -> None:
        self._make, self._workers = make, max(workers, 0) if sys.platform == "linux" else 0
        self._pool: Executor | None = None
        self._begun: dict[Key, Future[list[Batch]]] = {}
        self.depth = 3 + 2 * self._workers

    def take(self, keys: Sequence[Key]) -> list[Batch]:
        """Those of the first key. The other keys are expected next."""
        if self._pool is None:
            self._begun[keys[0]] = first = Future[list[Batch]]()
            first.set_result(self._make(keys[0]))  # What this caches, no worker has to work out for itself.
            self._pool = self._open()
        for stale in self._begun.keys() - keys:
            self._begun.pop(stale).cancel()
        try:
            for key in keys:
                if key not in self._begun:
                    self._begun[key] = self._pool.submit(_make_inherited if self._workers else self._make, key)
            return self._begun.pop(keys[0]).result()
        except BrokenExecutor:
            raise UserError("A process that made batches was killed; run this again with --num-workers 0.") from None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _open(self) -> Executor:
        if not self._workers:
            return ThreadPoolExecutor(1, "batches")
        return ProcessPoolExecutor(self._workers, multiprocessing.get_context("fork"), _begin_worker, (self._make,))


def _begin_worker(make: Callable[[Any], list[Batch]]) -> None:
    """It leaves signals to the trainer, and ends with it: it has inherited the trainer's locks."""
    global _inherited
    _inherited = make
    os.setpgid(0, 0)  # Out of reach of what is sent to the trainer's whole group.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _make_inherited(key: Hashable) -> list[Batch]:
    return _inherited(key)
