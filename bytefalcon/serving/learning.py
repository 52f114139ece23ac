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
from bytefalcon.registry import find_run
from bytefalcon.reporting.status import status
from bytefalcon.serving.inbox import Inbox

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

    def start(self, inbox: Inbox, minutes: float | None) -> None:
        if not self.running:
            inbox.folder.mkdir(parents=True, exist_ok=True)
            places = {"inbox": inbox.folder, "data": inbox.origin.data, "work-dir": inbox.origin.work_dir.parent}
            flags = [f"--{name}={value}" for name, value in (places | {"minutes": minutes}).items() if value]
            self._note, self._outcome = "Starting.", {}
            self._task = asyncio.create_task(self._run(flags))

    async def stop(self) -> None:
        """The cycle saves, and the next one resumes it."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def report(self) -> Report:
        share, detail = None, self._note
        with suppress(UserError, OSError, KeyError):
            if self.running and (now := status(find_run(None, opened=True), named=False))["phase"] == "training":
                share, detail = now["step"] / now["last_step"], f"Training, with {clock(now['seconds_left'])} left."
        return {
            "running": self.running,
            "share": share,
            "detail": detail,
            "result": None,
            "error": None,
        } | self._outcome

    async def _run(self, flags: list[str]) -> None:
        found_in = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "bytefalcon", "cycle", *flags, "--json"),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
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
        if await process.wait() or not (report := json.loads(printed))["evaluation"]:
            self._outcome = {"error": self._note}
            return
        await self._when_done()
        scores = {key: report["evaluation"].get(key) for key in SCORES}
        self._outcome = {"result": {key: report[key] for key in SHOWN} | scores}

    async def _listen(self, notes: asyncio.StreamReader) -> None:
        async for line in notes:
            self._note = line.decode(errors="replace").strip() or self._note
