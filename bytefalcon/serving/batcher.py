"""One model for many requests: small ones that wait together are rewritten together, and large ones take turns.

The model has one thread, which serves in order. A large request hands it a slice at a time, so a small one waits for
a slice and not for the whole.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bytefalcon.console import note, warn
from bytefalcon.errors import UserError
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runs import Run, holds_model, identity
from bytefalcon.runtime.proposals import Pair, Proposal
from bytefalcon.runtime.results import Reviewed
from bytefalcon.runtime.rewriter import Pairs
from bytefalcon.serving.requests import Refused
from bytefalcon.workspace import Task, find_model

SLICE_CHARACTERS, SMALL_CHARACTERS, BATCH_CHARACTERS = 600, 4000, 50_000
MOST_LARGE = 2  # Requests that take turns. Further ones wait for them.
GATHERING_SECONDS = 0.002
POLL_SECONDS = 1.0


class Waiting(NamedTuple):
    pairs: Pairs
    min_confidence: float | None
    answer: asyncio.Future[list[Reviewed]]


class Batcher:
    def __init__(self, task: Task, path: Path | None, load: Callable[[Path], Rewriter], most_waiting: int) -> None:
        self.task, self._path, self._load = task, path, load
        self._promoted = self._look()
        self.loaded = load(find_model(path, task)) if path or task.model() else None  # None until a first cycle.
        if self.loaded:
            self.loaded.require_pairs()
        self._queue: asyncio.Queue[Waiting] = asyncio.Queue(most_waiting)
        self._places, self._looking = asyncio.Semaphore(most_waiting), asyncio.Lock()
        self._model_thread, self._large_threads = ThreadPoolExecutor(1), ThreadPoolExecutor(MOST_LARGE)

    @property
    def rewriter(self) -> Rewriter:
        if not self.loaded:
            raise Refused("There is no model yet; give it some examples on the page.", 503)
        return self.loaded

    async def rewrite(
        self, pairs: Pairs, min_confidence: float | None = None, admitted: bool = False
    ) -> list[Reviewed]:
        """Raises QueueFull rather than wait for a place, unless the request was `admitted` before."""
        rewriter = self.rewriter
        if _size(pairs) > SMALL_CHARACTERS:
            if self._places.locked() and not admitted:
                raise asyncio.QueueFull
            async with self._places:
                return await self._in_turns(rewriter, pairs, min_confidence)
        waiting = Waiting(pairs, min_confidence, asyncio.get_running_loop().create_future())
        if admitted:
            await self._queue.put(waiting)
        else:
            self._queue.put_nowait(waiting)
        return await waiting.answer

    async def work(self) -> None:
        while True:
            batch = [waiting for waiting in await self._gather() if not waiting.answer.cancelled()]
            try:
                answers = await asyncio.wrap_future(self._model_thread.submit(_answer, self.rewriter, batch))
            except Exception as error:  # These requests fail, and the server goes on.
                for waiting in batch:
                    with suppress(asyncio.InvalidStateError):
                        waiting.answer.set_exception(error)
                continue
            for waiting, answer in zip(batch, answers, strict=True):
                with suppress(asyncio.InvalidStateError):  # Its client has gone.
                    waiting.answer.set_result(answer)

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.catch_up()

    async def catch_up(self) -> None:
        """Only a promotion or a rollback changes the model. The old one answers until the new one is loaded."""
        async with self._looking:
            try:
                promoted = await asyncio.to_thread(self._look)
                if self._promoted and not (promoted or self._path):  # It was erased, with the examples that it held.
                    self._promoted = self.loaded = None
                elif promoted and promoted != self._promoted:
                    self._promoted = promoted
                    self.loaded = await asyncio.to_thread(self._load, promoted[0])
                    note(f"Now serving {self.rewriter.folder}: {self.rewriter.model.describe()}.")
            except (UserError, OSError) as error:
                warn(f"Still serving the model from before. {error}")

    async def _in_turns(self, rewriter: Rewriter, pairs: Pairs, min_confidence: float | None) -> list[Reviewed]:
        gone, own = threading.Event(), rewriter.model.propose

        def propose(pairs: list[Pair]) -> list[Proposal]:
            made = []
            for some in _slices(pairs):
                if gone.is_set():
                    raise CancelledError
                uncut = _size(some) > SMALL_CHARACTERS  # One passage. It runs beside the others, not before them.
                made += own(some) if uncut else self._model_thread.submit(own, some).result()
            return made

        vars(model := copy(rewriter.model))["propose"] = propose
        try:
            work = replace(rewriter, model=model).review_pairs
            return await asyncio.wrap_future(self._large_threads.submit(work, pairs, min_confidence))
        finally:
            gone.set()

    def _look(self) -> tuple[Path, tuple[int, int]] | None:
        """What is promoted in the task or in the run that was named, or else a model's folder that is in no run."""
        if not (folder := self._path):
            folder = self.task.store.read().in_use
        elif (run := Run(folder.parent if folder == Run(folder.parent).best else folder)).verdict().best_is_promoted:
            folder = run.best
        elif not holds_model(folder) or holds_model(Run(folder.parent).initial):
            return None
        return (folder, stamp) if folder and (stamp := identity(folder)) else None

    async def _gather(self) -> list[Waiting]:
        batch = [await self._queue.get()]
        size = _size(batch[0].pairs)
        while size < BATCH_CHARACTERS:
            if self._queue.empty():
                await asyncio.sleep(GATHERING_SECONDS)
                if self._queue.empty():
                    break
            batch.append(self._queue.get_nowait())
            size += _size(batch[-1].pairs)
        return batch


def _size(pairs: Pairs) -> int:
    return sum(len(text) + 1 for _, text in pairs)


def _slices(pairs: list[Pair]) -> Iterator[list[Pair]]:
    start = size = 0
    for at, (_, text) in enumerate(pairs):
        if size and size + len(text) > SLICE_CHARACTERS:
            yield pairs[start:at]
            start, size = at, 0
        size += len(text) + 1
    yield pairs[start:]


def _answer(rewriter: Rewriter, batch: list[Waiting]) -> list[list[Reviewed]]:
    made = {
        bar: iter(rewriter.review_pairs([pair for pairs, asked, _ in batch if asked == bar for pair in pairs], bar))
        for bar in {waiting.min_confidence for waiting in batch}
    }
    return [list(islice(made[asked], len(pairs))) for pairs, asked, _ in batch]
