"""The routes behind the page. They read examples, write or train, so only the server's own page may call them."""

import asyncio
import json
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from aiohttp import web

from bytefalcon.cycling.review import POOL_CHARACTERS, POOL_ROWS, worth_labelling
from bytefalcon.files import Report
from bytefalcon.formats.jsonl import read_corpus
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.rewriting.assignment import Assignment
from bytefalcon.rewriting.files import Pass, add_predictions
from bytefalcon.routing.filling import Share, shares_to_fill
from bytefalcon.runs import Run
from bytefalcon.runtime.proposals import Pair
from bytefalcon.runtime.records import Record, sample
from bytefalcon.serving.batcher import Batcher
from bytefalcon.serving.batchers import Batchers
from bytefalcon.serving.inbox import Inbox
from bytefalcon.serving.learning import Learning
from bytefalcon.serving.requests import Body, Handler, Refused, is_from_our_page, read_body
from bytefalcon.store import cycle_of, origin_of

MOST_MINUTES = 24 * 60
Result = TypeVar("Result")


class SaveBody(Body):
    text: str
    output: str
    instruction: str | None = None
    as_given: bool = False  # Whether an empty instruction is meant, and not the usual one.


class NameBody(Body):
    name: str


class LearnBody(Body):
    minutes: Annotated[float, msgspec.Meta(ge=0.01, le=MOST_MINUTES)] | None = None


class Teaching:
    def __init__(self, batchers: Batchers, folder: Path) -> None:
        self._batchers, self._folder, self._writing = batchers, folder, asyncio.Lock()
        self.learning = Learning(batchers.catch_up)

    def routes(self) -> list[web.RouteDef]:
        handlers = self.state, self.save, self.undo, self.review, self.learn, self.upload, self.download
        return [web.post(f"/{handler.__name__}", _for_our_page(handler)) for handler in handlers]

    async def state(self, request: web.Request) -> Report:
        return await asyncio.to_thread(self._state, await self._asked_for(request))

    async def save(self, request: web.Request) -> Report:
        body = await read_body(request, SaveBody)
        batcher, instruction = await self._batchers.of(body.task), body.instruction
        if instruction is None or not (instruction or body.as_given):
            instruction = batcher.loaded.usage.instruction if batcher.loaded else ""
        record = Record(instruction, body.text, body.output)
        return await self._write(lambda: self._inbox(batcher).save(record))

    async def undo(self, request: web.Request) -> Report:
        body = await read_body(request, NameBody)
        inbox = self._inbox(await self._batchers.of(body.task))
        await self._write(lambda: inbox.undo(body.name))
        return {"undone": body.name}

    async def review(self, request: web.Request) -> Report:
        inbox = self._inbox(batcher := await self._asked_for(request))
        prompts, waiting = await asyncio.to_thread(inbox.unlabelled, POOL_ROWS)
        if not (pool := list(sample((Record(*prompt, "") for prompt in prompts), POOL_ROWS, POOL_CHARACTERS))):
            return {"rows": [], "unlabelled": 0}
        results = await batcher.rewrite([(record.instruction or None, record.text) for record in pool])
        rows = await asyncio.to_thread(worth_labelling, pool, results, read_corpus(inbox.origin.data))
        return {"rows": rows, "unlabelled": waiting}

    async def learn(self, request: web.Request) -> Report:
        body = await read_body(request, LearnBody)
        self.learning.start(self._inbox(await self._batchers.of(body.task)), body.minutes, body.task)
        return {"running": True}

    async def upload(self, request: web.Request) -> Report:
        name, columns, content = request.query.get("name", ""), request.query.get("columns"), await request.read()
        try:
            reading = Reading(Columns.parse(columns) if columns else None)
        except ValueError as error:
            raise Refused(f"The columns cannot be used: {error}.") from None
        inbox = self._inbox(self._batchers.usual)
        return await self._write(lambda: inbox.add(name or ".", content, reading, request.query.get("task")))

    async def download(self, request: web.Request) -> web.Response:
        body = await read_body(request, NameBody)
        inbox = self._inbox(await self._batchers.of(body.task))
        if not (source := next((path for path in inbox.files() if path.name == body.name), None)):
            raise Refused("That file is no longer in the inbox; add it again.", 404)
        named = inbox.task if body.task or not inbox.is_the_tasks else None
        shares = await asyncio.to_thread(shares_to_fill, inbox.workspace, source, Reading(), named)
        passes = [self._pass(await self._batchers.of(share.task.name), share, source) for share in shares]

        def filled() -> web.Response:
            with tempfile.TemporaryDirectory() as scratch:
                tallies = add_predictions(source, target := Path(scratch, source.name), passes)
                counts = {key: sum(getattr(tally, key) for tally in tallies) for key in ("predicted", "for_review")}
                return web.Response(body=target.read_bytes(), headers={"X-Counts": json.dumps(counts)})

        return await asyncio.to_thread(filled)

    def _pass(self, batcher: Batcher, share: Share, source: Path) -> Pass:
        loop, inbox = asyncio.get_running_loop(), self._inbox(batcher)

        def predict(pairs: list[Pair]) -> list[Report]:
            asked = batcher.rewrite([(instruction or None, text) for instruction, text in pairs], admitted=True)
            results = asyncio.run_coroutine_threadsafe(asked, loop).result()
            return [{"prediction": text, "confidence": sure, "review": review} for text, sure, review in results]

        assignment = Assignment(predict, ["prediction", "review"], inbox.origin, fill=True, prefix=share.prefix)
        return Pass(share.read_by(inbox.reading(source)), assignment)

    async def _asked_for(self, request: web.Request) -> Batcher:
        """For a route that needs no body."""
        body = await read_body(request, Body) if request.can_read_body else Body()
        return await self._batchers.of(body.task)

    def _inbox(self, batcher: Batcher) -> Inbox:
        origin = origin_of(batcher.loaded.folder) if batcher.loaded else None
        return Inbox(self._folder, self._batchers.workspace, batcher.task, origin or batcher.task.origin)

    def _state(self, batcher: Batcher) -> Report:
        inbox, model = self._inbox(batcher), None
        if loaded := batcher.loaded:
            cycles = [*inbox.task.store.read().cycles, *inbox.task.cycles_in(Run(loaded.folder.parent))]
            cycle = cycle_of(loaded.folder, cycles)
            scores = {key: cycle and cycle.evaluation[key] for key in ("exact_match", "rows")}
            model = {"kind": loaded.model.kind, "cycle": cycle and cycle.cycle, **scores}
        return {
            "model": model,
            "files": [path.name for path in inbox.files()],
            "saved": [{"name": path.name, **record._asdict()} for path, record in inbox.corrections().items()],
            "learning": self.learning.report(inbox.workspace),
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
