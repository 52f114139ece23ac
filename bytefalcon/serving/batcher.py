"""One model for many requests: small ones that wait together are rewritten together, and large ones take turns.

The model has one thread, which serves in order. A large request hands it a slice at a time, so a small one waits for
a slice and not for the whole.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bytefalcon.console import note, warn
from bytefalcon.errors import UserError
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runs import Run, holds_model, identity
from bytefalcon.runtime.changes import Change
from bytefalcon.runtime.results import Reviewed
from bytefalcon.runtime.rewriter import Pairs
from bytefalcon.serving.requests import Refused
from bytefalcon.serving.slices import Slices, size
from bytefalcon.workspace import Task, find_model

NO_MODEL = "There is no model yet; give it some examples on the page."
SMALL_CHARACTERS, BATCH_CHARACTERS = 4000, 50_000
MOST_LARGE = 2  # Requests that take turns. Further ones wait for them.
GATHERING_SECONDS = 0.002
BUSY_SECONDS = 2.0  # For so long after a small request, another is expected.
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
        self._model_thread, self._side_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._turns, self._busy_until, self._is_crowded = asyncio.Semaphore(MOST_LARGE), 0.0, False

    @property
    def rewriter(self) -> Rewriter:
        if not self.loaded:
            raise Refused(NO_MODEL, 503)
        return self.loaded

    async def rewrite(
        self, pairs: Pairs, min_confidence: float | None = None, admitted: bool = False, with_changes: bool = False
    ) -> list[Reviewed]:
        """Raises QueueFull rather than wait for a place, unless the request was `admitted` before."""
        if not self.loaded:
            raise Refused(NO_MODEL, 503)
        if size(pairs) > SMALL_CHARACTERS:
            if self._places.locked() and not admitted:
                raise asyncio.QueueFull
            async with self._places, self._turns:
                return await self._in_turns(pairs, min_confidence, with_changes)
        if not admitted:
            self._busy_until = time.monotonic() + BUSY_SECONDS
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

    async def _in_turns(self, pairs: Pairs, min_confidence: float | None, with_changes: bool) -> list[Reviewed]:
        """By one model, even if another is promoted meanwhile."""
        rewriter = self.rewriter

        def timed(taken: Pairs) -> tuple[list[Reviewed], float]:
            started = time.perf_counter()
            results = rewriter.review_pairs(taken, min_confidence)
            if with_changes:
                _find_changes(results)
            return results, time.perf_counter() - started

        slices = await asyncio.to_thread(Slices, rewriter, pairs, min_confidence)
        while slices.are_left:
            taken = slices.take(is_busy=time.monotonic() < self._busy_until)
            is_uncut = len(taken) == 1 and size(taken) > SMALL_CHARACTERS  # It runs beside the others, not before them.
            thread = self._side_thread if is_uncut else self._model_thread
            slices.note(taken, *await asyncio.wrap_future(thread.submit(timed, taken)))
        return list(slices.results())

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
        """Requests come in crowds or alone, so the next is waited for only if the last batch had several."""
        batch = [await self._queue.get()]
        characters = size(batch[0].pairs)
        while characters < BATCH_CHARACTERS:
            if self._queue.empty():
                await asyncio.sleep(GATHERING_SECONDS if self._is_crowded else 0)
                if self._queue.empty():
                    break
            batch.append(self._queue.get_nowait())
            characters += size(batch[-1].pairs)
        self._is_crowded = len(batch) > 1
        return batch


def _find_changes(results: list[Reviewed]) -> list[list[Change]]:
    """Each result keeps them, so that the thread which answers every client does not have to work them out."""
    return [result.changes for result in results]


def _answer(rewriter: Rewriter, batch: list[Waiting]) -> list[list[Reviewed]]:
    made = {
        bar: iter(rewriter.review_pairs([pair for pairs, asked, _ in batch if asked == bar for pair in pairs], bar))
        for bar in {waiting.min_confidence for waiting in batch}
    }
    return [list(islice(made[asked], len(pairs))) for pairs, asked, _ in batch]
