"""One model for many requests: those that wait together are rewritten together."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bytefalcon.console import note
from bytefalcon.errors import UserError
from bytefalcon.learners.proposals import Reviewed
from bytefalcon.registry import promoted_model
from bytefalcon.rewriting.rewriter import Pairs, Rewriter
from bytefalcon.runs import identity

BATCH_CHARACTERS = 50_000
GATHERING_SECONDS = 0.002
POLL_SECONDS = 1.0


class Waiting(NamedTuple):
    pairs: Pairs
    min_confidence: float | None
    answer: asyncio.Future[list[Reviewed]]


class Batcher:
    def __init__(self, path: Path | None, load: Callable[[Path | None], Rewriter], most_waiting: int) -> None:
        self._path, self._load = path, load
        self._promoted = self._look()
        self.rewriter = load(path)
        self.rewriter.require_pairs()
        self._queue: asyncio.Queue[Waiting] = asyncio.Queue(most_waiting)

    async def rewrite(
        self, pairs: Pairs, min_confidence: float | None = None, admitted: bool = False
    ) -> list[Reviewed]:
        """Raises QueueFull rather than wait for a place, unless the request was `admitted` before."""
        waiting = Waiting(pairs, min_confidence, asyncio.get_running_loop().create_future())
        if admitted:
            await self._queue.put(waiting)
        else:
            self._queue.put_nowait(waiting)
        return await waiting.answer

    async def work(self) -> None:
        while True:
            batch = await self._gather()
            try:
                answers = await asyncio.to_thread(_answer, self.rewriter, batch)
            except Exception as error:  # These requests fail, and the server goes on.
                for waiting in batch:
                    with suppress(asyncio.InvalidStateError):
                        waiting.answer.set_exception(error)
                continue
            for waiting, answer in zip(batch, answers, strict=True):
                with suppress(asyncio.InvalidStateError):  # Its client has gone.
                    waiting.answer.set_result(answer)

    async def follow(self) -> None:
        """Only a promotion or a rollback changes the model. The old one answers until the new one is loaded."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if (promoted := await asyncio.to_thread(self._look)) and promoted != self._promoted:
                    self._promoted = promoted
                    self.rewriter = await asyncio.to_thread(self._load, promoted[0])
                    note(f"Now serving {self.rewriter.folder}: {self.rewriter.model.describe()}.")
            except (UserError, OSError) as error:
                note(f"Still serving the model from before. {error}")

    def _look(self) -> tuple[Path, tuple[int, int]] | None:
        folder = promoted_model(self._path)
        return (folder, stamp) if folder and (stamp := identity(folder)) else None

    async def _gather(self) -> list[Waiting]:
        batch = [await self._queue.get()]
        size = _size(batch[0])
        while size < BATCH_CHARACTERS:
            if self._queue.empty():
                await asyncio.sleep(GATHERING_SECONDS)
                if self._queue.empty():
                    break
            batch.append(self._queue.get_nowait())
            size += _size(batch[-1])
        return batch


def _size(waiting: Waiting) -> int:
    return sum(len(text) + 1 for _, text in waiting.pairs)


def _answer(rewriter: Rewriter, batch: list[Waiting]) -> list[list[Reviewed]]:
    made = {
        bar: iter(rewriter.review_pairs([pair for pairs, asked, _ in batch if asked == bar for pair in pairs], bar))
        for bar in {waiting.min_confidence for waiting in batch}
    }
    return [list(islice(made[asked], len(pairs))) for pairs, asked, _ in batch]
