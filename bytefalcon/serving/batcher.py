"""One model for many requests: those that wait together are rewritten together."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bytefalcon.console import note
from bytefalcon.errors import UserError
from bytefalcon.inference.proposals import Rewrite
from bytefalcon.inference.rewriter import Rewriter
from bytefalcon.model.runs import find_model
from bytefalcon.model.saving import identity

BATCH_CHARACTERS = 50_000
GATHERING_SECONDS = 0.002
POLL_SECONDS = 1.0

Pairs = Sequence[tuple[str | None, str]]


class Waiting(NamedTuple):
    pairs: Pairs
    min_confidence: float | None
    answer: asyncio.Future[list[Rewrite]]


class Batcher:
    def __init__(self, path: Path | None, load: Callable[[], Rewriter], most_waiting: int) -> None:
        self._path, self._load = path, load
        self._stamp = self._current_stamp()
        self.rewriter = load()
        self.rewriter.require_pairs()
        self._queue: asyncio.Queue[Waiting] = asyncio.Queue(most_waiting)

    async def rewrite(self, pairs: Pairs, min_confidence: float | None = None, admitted: bool = False) -> list[Rewrite]:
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
        """A newly promoted model is loaded beside the old one, which answers until then."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if (stamp := await asyncio.to_thread(self._current_stamp)) != self._stamp:
                    self._stamp = stamp
                    self.rewriter = await asyncio.to_thread(self._load)
                    note(f"Now serving {self.rewriter.folder}, at step {self.rewriter.model.usage.step:,}.")
            except (UserError, OSError) as error:
                note(f"Still serving the model from before. {error}")

    def _current_stamp(self) -> tuple[int, int] | None:
        with suppress(UserError):
            return identity(find_model(self._path))
        return None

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


def _answer(rewriter: Rewriter, batch: list[Waiting]) -> list[list[Rewrite]]:
    proposals = iter(rewriter.propose([pair for waiting in batch for pair in waiting.pairs]))
    return [
        [next(proposals).at(rewriter.threshold(instruction) if asked is None else asked) for instruction, _ in pairs]
        for pairs, asked, _ in batch
    ]
