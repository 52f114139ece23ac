"""A cycle that the page started. It is a process of its own, so the server goes on answering."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from bytefalcon.console import clock
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.reporting.status import training_status
from bytefalcon.serving.inbox import Inbox
from bytefalcon.workspace import Workspace

SHOWN = "promoted", "reason", "rule", "likely_typos", "new_examples", "changes_nothing", "suspect_batches"
SCORES = "rows", "exact_match", "copy", "beats_copy", "fixed", "broken"


class Learning:
    def __init__(self, when_done: Callable[[], Awaitable[None]]) -> None:
        self._when_done = when_done
        self._task: asyncio.Task[None] | None = None
        self._note, self._outcome = "", dict[str, object]()

    @property
    def running(self) -> bool:
        return bool(self._task and not self._task.done())

    def start(self, inbox: Inbox, minutes: float | None, task: str | None) -> None:
        """With no `task` it learns them all, and reports on the inbox's."""
        if not self.running:
            inbox.folder.mkdir(parents=True, exist_ok=True)
            asked = {"inbox": inbox.folder.absolute(), "minutes": minutes, "task": task}
            if not inbox.is_the_tasks:
                asked |= {"data": inbox.origin.data.absolute(), "work-dir": inbox.origin.work_dir.parent.absolute()}
            flags = [f"--{name}={value}" for name, value in asked.items() if value]
            self._note, self._outcome = "Starting.", {}
            self._task = asyncio.create_task(self._run(flags, inbox))

    async def stop(self) -> None:
        """The cycle saves, and the next one resumes it."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def report(self, workspace: Workspace) -> Report:
        share, detail = None, self._note
        with suppress(UserError, OSError, KeyError):
            opened = (task.store.read().opened for task in workspace.tasks() if self.running)
            for now in map(training_status, filter(None, opened)):
                if now["phase"] == "training":
                    share, detail = now["step"] / now["last_step"], f"Training, with {clock(now['seconds_left'])} left."
        return {
            "running": self.running,
            "share": share,
            "detail": detail,
            "result": None,
            "error": None,
        } | self._outcome

    async def _run(self, flags: list[str], inbox: Inbox) -> None:
        found_in = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "bytefalcon", "cycle", *flags, "--json"),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            cwd=inbox.workspace.root,
            env=os.environ | {"PYTHONPATH": found_in},
        )
        assert process.stdout and process.stderr
        try:
            printed, _ = await asyncio.gather(process.stdout.read(), self._listen(process.stderr))
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.communicate()
            raise
        tasks = [] if await process.wait() else json.loads(printed)["tasks"]
        if not (judged := {task["name"]: task for task in tasks if task["evaluation"]}):
            self._outcome = {"error": self._note}
            return
        await self._when_done()
        report = judged.get(inbox.task.name) or next(iter(judged.values()))
        scores = {key: report["evaluation"].get(key) for key in SCORES}
        self._outcome = {"result": {key: report[key] for key in SHOWN} | scores}

    async def _listen(self, notes: asyncio.StreamReader) -> None:
        async for line in notes:
            self._note = line.decode(errors="replace").strip() or self._note
