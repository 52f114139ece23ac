"""The routes behind the page. They read examples, write or train, so only the server's own page may call them."""

import asyncio
import json
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from aiohttp import web

from bytefalcon.cycling.review import POOL_CHARACTERS, POOL_ROWS, worth_labelling
from bytefalcon.files import Report
from bytefalcon.formats.jsonl import read_corpus
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.history import History
from bytefalcon.rewriting.assignment import Assignment
from bytefalcon.rewriting.files import add_predictions
from bytefalcon.runs import Origin, Run, origin_of
from bytefalcon.runtime.proposals import Pair
from bytefalcon.runtime.records import Record, sample
from bytefalcon.serving.batcher import Batcher
from bytefalcon.serving.inbox import Inbox
from bytefalcon.serving.learning import Learning
from bytefalcon.serving.requests import (
    Handler,
    Refused,
    is_from_our_page,
    one_text,
    optional_number,
    optional_text,
    read_body,
)

MOST_MINUTES = 24 * 60
Result = TypeVar("Result")


class Teaching:
    def __init__(self, batcher: Batcher, folder: Path) -> None:
        self._batcher, self._folder, self._writing = batcher, folder, asyncio.Lock()
        self.learning = Learning(batcher.catch_up)

    @property
    def inbox(self) -> Inbox:
        loaded = self._batcher.loaded
        return Inbox(self._folder, (loaded and origin_of(loaded.folder)) or Origin())

    def routes(self) -> list[web.RouteDef]:
        handlers = self.state, self.save, self.undo, self.review, self.learn, self.upload, self.download
        return [web.post(f"/{handler.__name__}", _for_our_page(handler)) for handler in handlers]

    async def state(self, request: web.Request) -> Report:
        return await asyncio.to_thread(self._state)

    async def save(self, request: web.Request) -> Report:
        body, loaded = await read_body(request), self._batcher.loaded
        instruction = optional_text(body, "instruction")
        if instruction is None or not (instruction or body.get("as_given")):
            instruction = loaded.usage.instruction if loaded else ""
        record = Record(instruction, *(one_text(body.get(name), name) for name in ("text", "output")))
        return await self._write(lambda: self.inbox.save(record))

    async def undo(self, request: web.Request) -> Report:
        name = one_text((await read_body(request)).get("name"), "name")
        await self._write(lambda: self.inbox.undo(name))
        return {"undone": name}

    async def review(self, request: web.Request) -> Report:
        inbox = self.inbox
        prompts, waiting = await asyncio.to_thread(inbox.unlabelled, POOL_ROWS)
        if not (pool := list(sample((Record(*each, "") for each in prompts), POOL_ROWS, POOL_CHARACTERS))):
            return {"rows": [], "unlabelled": 0}
        results = await self._batcher.rewrite([(each.instruction or None, each.text) for each in pool])
        rows = await asyncio.to_thread(worth_labelling, pool, results, read_corpus(inbox.origin.data))
        return {"rows": rows, "unlabelled": waiting}

    async def learn(self, request: web.Request) -> Report:
        self.learning.start(self.inbox, optional_number(await read_body(request), "minutes", 0.01, MOST_MINUTES))
        return {"running": True}

    async def upload(self, request: web.Request) -> Report:
        name, columns, content = request.query.get("name", ""), request.query.get("columns"), await request.read()
        try:
            reading = Reading(Columns.parse(columns) if columns else None)
        except ValueError as error:
            raise Refused(f"The columns cannot be used: {error}.") from None
        return await self._write(lambda: self.inbox.add(name or ".", content, reading))

    async def download(self, request: web.Request) -> web.Response:
        name, inbox, loop = (await read_body(request)).get("name"), self.inbox, asyncio.get_running_loop()
        if not (source := next((path for path in inbox.files() if path.name == name), None)):
            raise Refused("That file is no longer in the inbox; add it again.", 404)

        def predict(pairs: list[Pair]) -> list[Report]:
            asked = self._batcher.rewrite([(instruction or None, text) for instruction, text in pairs], admitted=True)
            results = asyncio.run_coroutine_threadsafe(asked, loop).result()
            return [{"prediction": each.text, "review": each.review, "confidence": each.confidence} for each in results]

        def filled() -> web.Response:
            with tempfile.TemporaryDirectory() as scratch:
                target = Path(scratch, source.name)
                assignment = Assignment(predict, ["prediction", "review"], fill=True, origin=inbox.origin)
                tally = asdict(add_predictions(source, target, inbox.reading(source), assignment))
                counts = json.dumps({key: tally[key] for key in ("predicted", "for_review")})
                return web.Response(body=target.read_bytes(), headers={"X-Counts": counts})

        return await asyncio.to_thread(filled)

    def _state(self) -> Report:
        inbox, model = self.inbox, None
        if loaded := self._batcher.loaded:
            history = History(run := Run(loaded.folder.parent))
            cycle = history.cycles[history.current] if history.current and loaded.folder == run.best else None
            scores = {key: cycle and cycle.evaluation[key] for key in ("exact_match", "rows")}
            model = {"kind": loaded.model.kind, "cycle": cycle and cycle.cycle, **scores}
        return {
            "model": model,
            "files": [path.name for path in inbox.files()],
            "saved": [{"name": path.name, **record._asdict()} for path, record in inbox.corrections().items()],
            "learning": self.learning.report(),
        }

    async def _write(self, work: Callable[[], Result]) -> Result:
        """One at a time, and to its end even if the page has closed."""

        async def alone() -> Result:
            async with self._writing:
                return await asyncio.to_thread(work)

        return await asyncio.shield(alone())


def _for_our_page(handler: Callable[[web.Request], Awaitable[Report | web.Response]]) -> Handler:
    async def checked(request: web.Request) -> web.StreamResponse:
        if not is_from_our_page(request):
            raise Refused("Only this server's own page can do that.", 403)
        reply = await handler(request)
        return reply if isinstance(reply, web.Response) else web.json_response(reply)

    return checked
