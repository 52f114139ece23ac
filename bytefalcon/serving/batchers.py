"""The models of a working folder's tasks, each loaded when it is first asked for."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bytefalcon.errors import UserError
from bytefalcon.serving.batcher import Batcher
from bytefalcon.serving.requests import Refused
from bytefalcon.workspace import Task, Workspace


class Batchers:
    """One for each task that has been asked for. `usual` serves the requests that name none."""

    def __init__(self, workspace: Workspace, usual: Batcher, open_task: Callable[[Task], Batcher]) -> None:
        self.workspace, self.usual, self._open_task = workspace, usual, open_task
        self._by_root, self._opening = {usual.task.root: usual}, asyncio.Lock()
        self._running: list[asyncio.Task[None]] = []

    async def of(self, name: str | None) -> Batcher:
        if name is None:
            return self.usual
        try:
            task = self.workspace.task(name)
        except UserError as error:
            raise Refused(str(error).replace("--task", "`task`"), 404) from None
        if task.root not in self._by_root:
            async with self._opening:
                if task.root not in self._by_root:
                    self._by_root[task.root] = batcher = await asyncio.to_thread(self._open_task, task)
                    self._start(batcher)
        return self._by_root[task.root]

    async def catch_up(self) -> None:
        for batcher in list(self._by_root.values()):
            await batcher.catch_up()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._start(self.usual)
        try:
            yield
        finally:
            for running in self._running:
                running.cancel()

    def _start(self, batcher: Batcher) -> None:
        self._running += [asyncio.create_task(batcher.work()), asyncio.create_task(batcher.follow())]
