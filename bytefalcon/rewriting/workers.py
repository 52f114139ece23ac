"""Running one function on a stream of chunks in other processes, in order and in bounded memory."""

import gc
import math
import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from multiprocessing.reduction import ForkingPickler
from typing import Any, TypeVar

import psutil

from bytefalcon.errors import UserError
from bytefalcon.hardware.system import usable_cores, usable_memory

CHUNKS_AHEAD = 2  # For each worker.
STARTS_REPAID = 1.5  # A worker is started only for work that takes this many times as long as its start.

Kept = TypeVar("Kept")
Given = TypeVar("Given")
Made = TypeVar("Made")

_function: Callable[[Any], Any]  # In a worker. It is sent once, and not with every chunk.


def useful_workers(seconds_of_work: float, seconds_to_start: float, seconds_to_feed: float) -> int:
    """No more than this process can feed. Each has a core, and is taken to need as much memory as this one."""
    with_work = int(seconds_of_work / seconds_to_start / STARTS_REPAID)
    if with_work < 2 or (cores := usable_cores()) < 2:
        return 0
    fed = math.ceil(seconds_of_work / max(seconds_to_feed, 1e-6))
    return min(with_work, cores, fed, usable_memory() // psutil.Process().memory_info().rss)


def in_workers(
    function: Callable[[Given], Made], chunks: Iterable[tuple[Kept, Given]], workers: int
) -> Iterator[tuple[Kept, Made]]:
    """The first part of each chunk stays in this process, and comes back beside what was made of the second."""
    # As bytes, or each worker would keep the next from starting until it had imported all that the function needs.
    pickled = bytes(ForkingPickler.dumps(function))
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (pickled, gc.get_threshold()))
    pending = deque[tuple[Kept, Future[Made]]]()
    try:
        for kept, given in chunks:
            pending.append((kept, pool.submit(_call, given)))
            if len(pending) > CHUNKS_AHEAD * workers:
                oldest, future = pending.popleft()
                yield oldest, future.result()
        yield from ((kept, future.result()) for kept, future in pending)
    except BrokenExecutor:
        raise UserError("A process that was rewriting ended early; free some memory, and run this again.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(pickled: bytes, collecting: tuple[int, int, int]) -> None:
    global _function
    gc.set_threshold(*collecting)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    _function = pickle.loads(pickled)


def _end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(given: Any) -> Any:
    return _function(given)
