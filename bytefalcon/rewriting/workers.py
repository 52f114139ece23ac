"""Running one function on a stream of chunks in other processes, in order and in bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, TypeVar

MOST_WORKERS = 4  # The process that reads and writes the file keeps no more of them busy.
CHUNKS_AHEAD = 2  # For each worker.

Kept = TypeVar("Kept")
Given = TypeVar("Given")
Made = TypeVar("Made")

_function: Callable[[Any], Any]  # In a worker. It is sent once, and not with every chunk.


def usable_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MOST_WORKERS)


def in_workers(
    function: Callable[[Given], Made], chunks: Iterable[tuple[Kept, Given]], workers: int
) -> Iterator[tuple[Kept, Made]]:
    """The first part of each chunk stays in this process, and comes back beside what was made of the second."""
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (function,))
    pending = deque[tuple[Kept, Future[Made]]]()
    try:
        for kept, given in chunks:
            pending.append((kept, pool.submit(_call, given)))
            if len(pending) > CHUNKS_AHEAD * workers:
                oldest, future = pending.popleft()
                yield oldest, future.result()
        yield from ((kept, future.result()) for kept, future in pending)
    finally:
        pool.shutdown(cancel_futures=True)


def _start(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(given: Any) -> Any:
    return _function(given)
