"""The cycles that the page starts, one at a time. Each is a process of its own, so the server goes on answering."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bytefalcon.serving.teaching.tasks import PageTask

PAUSE_SECONDS = 1.5  # In the typing, before a quick cycle begins.
REFUSED, INTERRUPTED = 2, 130  # Exit statuses.


class Lesson(NamedTuple):
    task: PageTask
    is_quick: bool  # If so, nobody asked for it: it follows an answer, and gives way to the next.
    minutes: float | None = None  # By default, what `bytefalcon.toml` or the corpus calls for.


class Learning:
    def __init__(self, root: Path) -> None:
        self._root, self._waiting = root, dict[str, Lesson]()
        self._worker: asyncio.Task[None] | None = None
        self._running: tuple[Lesson, asyncio.Task[None]] | None = None
        self.errors: dict[str, str] = {}  # By task, why its last cycle failed.

    def lesson_for(self, task: PageTask) -> Lesson | None:
        """The one that is running or waiting."""
        if self._running and self._running[0].task is task:
            return self._running[0]
        return self._waiting.get(task.name)

    def ask(self, lesson: Lesson) -> None:
        name = lesson.task.name
        if name not in self._waiting or not lesson.is_quick:
            self._waiting[name] = lesson
        if self._running and self._running[0].is_quick and self._running[0].task is lesson.task:
            self._running[1].cancel()
        self.errors.pop(name, None)
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())

    async def stop(self) -> None:
        """A network saves, and the next cycle resumes it."""
        self._waiting.clear()
        if self._running:
            self._running[1].cancel()
            await asyncio.wait([self._running[1]])

    async def _work(self) -> None:
        while self._waiting:
            lesson = self._waiting.pop(next(iter(self._waiting)))
            self._running = lesson, (running := asyncio.create_task(self._run(lesson)))
            await asyncio.wait([running])
            self._running = None

    async def _run(self, lesson: Lesson) -> None:
        if lesson.is_quick:
            await asyncio.sleep(PAUSE_SECONDS)
        found_in = os.pathsep.join(filter(None, [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")]))
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "bytefalcon", "cycle", *_flags(lesson), "--json", "--quiet"),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            cwd=self._root,
            env=os.environ | {"PYTHONPATH": found_in},
        )
        ending = asyncio.create_task(process.communicate())
        try:
            await asyncio.wait([ending])
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            while not ending.done():  # It may be told to stop twice.
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([ending])
        said = ending.result()[1].decode(errors="replace")
        if process.returncode == REFUSED and not lesson.is_quick:
            self.errors[lesson.task.name] = said.strip().rpartition("\n")[2]
        elif process.returncode not in (0, REFUSED, INTERRUPTED):
            print(said, file=sys.stderr, flush=True)
            self.errors[lesson.task.name] = "Learning failed; the window that runs the server says why."


def _flags(lesson: Lesson) -> list[str]:
    task, flags = lesson.task, [f"--task={lesson.task.name}"]
    if lesson.is_quick:
        flags.append("--quick")
    if lesson.minutes:
        flags.append(f"--minutes={lesson.minutes}")
    if not task.has_own_corpus:
        flags += f"--data={task.origin.data.absolute()}", f"--work-dir={task.origin.work_dir.parent.absolute()}"
    return flags
