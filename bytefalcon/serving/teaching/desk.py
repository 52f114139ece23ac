"""All that the page works on, and what follows each change. The work is done in threads, off the server's loop."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from bytefalcon.cycling.contest import FEWEST_TO_TRY
from bytefalcon.learners import NETWORK_KINDS
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.serving.batchers import Batchers
from bytefalcon.serving.requests import Refused
from bytefalcon.serving.teaching.answers import Answers
from bytefalcon.serving.teaching.files import Files
from bytefalcon.serving.teaching.guessing import Guesser, Guessing
from bytefalcon.serving.teaching.learning import Learning, Lesson
from bytefalcon.serving.teaching.reading import FileReading
from bytefalcon.serving.teaching.sheet import Sheet
from bytefalcon.serving.teaching.tasks import PageTask
from bytefalcon.store import origin_of

OPEN_SHEETS = 2
Result = TypeVar("Result")
Guessers = dict[PageTask, Guesser]


class Desk:
    def __init__(self, batchers: Batchers, inbox: Path) -> None:
        self._batchers, workspace = batchers, batchers.workspace
        self.files, self.answers, self.learning = Files(inbox, workspace.root), Answers(inbox), Learning(workspace.root)
        self.reading = FileReading(self.files, workspace, self.tasks)
        self._guessing, self._sheets = dict[Path, Guessing](), dict[str, Sheet]()
        self._looking, self._writing = asyncio.Lock(), asyncio.Lock()

    def tasks(self) -> list[PageTask]:
        """The one that is served first."""
        served, found = self._batchers.usual, []
        for task in sorted(self._batchers.workspace.tasks(), key=lambda task: task.root != served.task.root):
            if task.root not in self._guessing:
                made_from = origin_of(served.loaded.folder) if served.loaded and task.root == served.task.root else None
                own = PageTask(task, made_from or task.origin, self.files.inbox)
                self._guessing.setdefault(task.root, Guessing(own, self.answers))
            found.append(self._guessing[task.root].task)
            found[-1].task = task  # The first task gets its name with its first column.
        return found

    def task(self, name: str | None) -> PageTask:
        if not (task := next((task for task in self.tasks() if name in (None, task.name)), None)):
            raise Refused(f"There is no task called {name} any more; reload the page.", 404)
        return task

    def sheet(self, name: str) -> Sheet:
        """Only while `looking`."""
        path, sheet = self.files.find(name), self._sheets.pop(name, None)
        self._sheets[name] = sheet if sheet and sheet.is_still(path) else Sheet(path, self.reading.known_columns())
        if len(self._sheets) > OPEN_SHEETS:
            del self._sheets[next(iter(self._sheets))]
        return self._sheets[name]

    async def in_use(self, task: PageTask) -> Rewriter | None:
        batcher = await self._batchers.of(task.name)
        await asyncio.shield(batcher.catch_up())
        return batcher.loaded

    async def looking(self, work: Callable[[Guessers], Result]) -> Result:
        """With each task's guesser as it is now."""
        in_use = {task: await self.in_use(task) for task in self.tasks()}

        def with_guessers() -> Result:
            return work({task: self._guessing[task.task.root].guesser(own) for task, own in in_use.items()})

        return await _alone(self._looking, with_guessers)

    async def writing(self, work: Callable[[], Result], is_file: bool = False) -> Result:
        """Each task whose corpus it changes is then learned again."""

        def noting_changes() -> tuple[Result, dict[PageTask, bool]]:
            before = {task: task.contents for task in self.tasks()}
            result, changed = work(), {}
            for task in self.tasks():
                earlier, now = before.get(task), task.contents
                if not earlier or (earlier.sha256, earlier.files.keys()) != (now.sha256, now.files.keys()):
                    changed[task] = bool(earlier and now.examples < earlier.examples)
            return result, changed

        async def to_its_end() -> Result:
            result, changed = await _alone(self._writing, noting_changes)
            for task, has_lost_examples in changed.items():
                self._learn_again(task, is_file, has_lost_examples)
            return result

        return await asyncio.shield(to_its_end())

    def _learn_again(self, task: PageTask, is_file: bool, has_lost_examples: bool) -> None:
        """A network takes minutes, so a single answer does not start one. An undo must, if one holds that answer."""
        catalog, contents = task.task.store.read(), task.contents
        is_judged = bool(catalog.cycles) and catalog.cycles[-1].data_sha256 == contents.sha256
        if is_judged or (contents.examples < FEWEST_TO_TRY and not catalog.current):
            return
        has_network = bool(catalog.current and catalog.current.kind in NETWORK_KINDS)
        if contents.examples >= FEWEST_TO_TRY and (is_file or (has_network and has_lost_examples)):
            self.learning.ask(Lesson(task, is_quick=False))
        elif has_lost_examples or not has_network:
            self.learning.ask(Lesson(task, is_quick=True))


async def _alone(turn: asyncio.Lock, work: Callable[[], Result]) -> Result:
    """A thread cannot be stopped, so its turn lasts to its end even if the page has closed."""

    async def in_turn() -> Result:
        async with turn:
            return await asyncio.to_thread(work)

    return await asyncio.shield(in_turn())
