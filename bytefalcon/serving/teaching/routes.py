"""The routes behind the page. They read examples, write or train, so only the server's own page may call them."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from aiohttp import web

from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.reporting.report import report_page
from bytefalcon.runtime.changes import Change
from bytefalcon.runtime.records import Record
from bytefalcon.serving.batchers import Batchers
from bytefalcon.serving.requests import Body, Handler, Refused, body_chunks, is_from_our_page, read_body
from bytefalcon.serving.teaching.desk import Desk, Guessers
from bytefalcon.serving.teaching.filling import passes_for, write_sheet
from bytefalcon.serving.teaching.learning import Lesson
from bytefalcon.serving.teaching.links import PRIVATE, Links
from bytefalcon.serving.teaching.prose import reviewed_document, reviewed_text, write_document
from bytefalcon.serving.teaching.reading import Question, Replies, Verdict
from bytefalcon.serving.teaching.sheet import Position, Window
from bytefalcon.serving.teaching.standing import standing
from bytefalcon.serving.teaching.wording import for_the_page

MOST_BYTES = 128 << 20  # Of a request. A file is streamed, and has no limit.
MOST_MINUTES, LISTED_ANSWERS = 24 * 60, 100
SAMPLES = {"names": "examples/sheet/names.csv", "messages": "examples/inbox/messages.jsonl"}


class Named(Body):
    name: str


class TextBody(Body):
    text: str = ""
    instruction: str = ""


class AnswerBody(TextBody):
    output: str = ""
    was: str | None = None  # What the page had as taught for the text. If that has changed, the answer is stale.


class SkipBody(TextBody):
    name: str = ""
    table: Position | None = None
    again: bool = False  # Whether to bring back all that were skipped.


class PickBody(Named):
    texts: Annotated[list[str], msgspec.Meta(min_length=1)]
    table: Position | None = None
    output: str = ""
    instead: bool = False


class SampleBody(Body):
    which: Literal["names", "messages"]


class DecidedBody(Named):
    passages: list[tuple[str, list[Change]]]


class LearnBody(Body):
    minutes: Annotated[float, msgspec.Meta(ge=0.01, le=MOST_MINUTES)] | None = None


class Teaching:
    def __init__(self, batchers: Batchers, inbox: Path) -> None:
        self._desk, self._links = Desk(batchers, inbox), Links()

    def routes(self) -> list[web.RouteDef]:
        handlers = (
            *(self.state, self.learn, self.stop),
            *(self.upload, self.sample, self.read, self.pick, self.forget, self.remove),
            *(self.rows, self.skip, self.fill),
            *(self.text, self.document, self.decide),
            *(self.answer, self.unanswer, self.answers, self.undo),
        )
        return [
            *(web.post(f"/page/{handler.__name__}", self._for_our_page(handler)) for handler in handlers),
            web.get("/link/{secret}/file/{id}", self._links.download),
            web.get("/link/{secret}/report/{task}", self._report),
        ]

    async def close(self) -> None:
        await self._desk.learning.stop()
        self._links.scratch.cleanup()

    async def state(self, request: web.Request) -> Report:
        desk = self._desk
        lessons = {task: desk.learning.lesson_for(task) for task in desk.tasks()}

        def described(guessers: Guessers) -> Report:
            tasks = []
            for task, guesser in guessers.items():
                facts = standing(task, guesser, lessons.get(task))
                warnings = [*facts["warnings"], *filter(None, [desk.learning.errors.get(task.name)])]
                links = {"report": self._links.to_report(task.name), "revision": guesser.revision}
                tasks.append(facts | links | {"warnings": list(map(self._plain, warnings))})
            return {"tasks": tasks, "files": desk.files.described(list(guessers))}

        return await desk.looking(described)

    async def learn(self, request: web.Request) -> Report:
        body = await read_body(request, LearnBody)
        self._desk.learning.ask(Lesson(self._desk.task(body.task), is_quick=False, minutes=body.minutes))
        return {}

    async def stop(self, request: web.Request) -> Report:
        await asyncio.shield(self._desk.learning.stop())
        return {}

    async def upload(self, request: web.Request) -> Report:
        try:
            replies = msgspec.convert(dict(request.query), Replies, strict=False)
        except msgspec.ValidationError as error:
            raise Refused(f"{error}.") from None
        self._desk.files.check_name(replies.name, self._desk.tasks())
        path = self._links.new_file(replies.name)
        try:
            with path.open("wb") as file:
                async for chunk in body_chunks(request):
                    file.write(chunk)
        except BaseException:
            shutil.rmtree(path.parent)
            raise
        return await self._verdict(lambda: self._add(path, replies))

    async def sample(self, request: web.Request) -> Report:
        which, package = (await read_body(request, SampleBody)).which, Path(__file__).parents[2]
        source = next(path for folder in (package, package.parent) if (path := folder / SAMPLES[which]).exists())
        shutil.copyfile(source, path := self._links.new_file(source.name))
        return await self._verdict(lambda: self._add(path, Replies(name=path.name, clash="add", task=which)))

    async def read(self, request: web.Request) -> Report:
        replies = await read_body(request, Replies)
        return await self._verdict(lambda: self._desk.reading.read(replies.name, replies))

    async def pick(self, request: web.Request) -> Report:
        body, desk = await read_body(request, PickBody), self._desk
        table = await desk.looking(lambda guessers: desk.sheet(body.name).table(body.table, guessers))
        path, output = desk.files.find(body.name), body.output.strip()
        return await self._verdict(lambda: desk.reading.pick(path, table, body.texts, output, body.instead))

    async def forget(self, request: web.Request) -> Report:
        body, desk = await read_body(request, Named), self._desk
        await desk.writing(lambda: desk.reading.forget(desk.files.find(body.name), body.task), is_file=True)
        return {}

    async def remove(self, request: web.Request) -> Report:
        name, desk = (await read_body(request, Named)).name, self._desk

        def remove() -> None:
            desk.reading.forget(desk.files.find(name))
            desk.files.set_aside(desk.files.find(name))

        await desk.writing(remove, is_file=True)
        return {}

    async def rows(self, request: web.Request) -> Report:
        window = await read_body(request, Window)
        return await self._desk.looking(lambda guessers: self._desk.sheet(window.name).view(window, guessers))

    async def skip(self, request: web.Request) -> Report:
        body = await read_body(request, SkipBody)

        def skip(guessers: Guessers) -> None:
            sheet = self._desk.sheet(body.name)
            for column in sheet.columns(sheet.table(body.table, guessers), guessers):
                if body.again:
                    column.skipped.clear()
                elif column.task.name == body.task:
                    column.skipped.add((body.instruction, body.text))

        await self._desk.looking(skip)
        return {}

    async def fill(self, request: web.Request) -> Report:
        name, desk = (await read_body(request, Named)).name, self._desk
        passes = await desk.looking(lambda guessers: passes_for(desk.sheet(name), guessers))
        target = self._links.new_file(_with_suffix(name, "filled"))
        counts = await desk.writing(lambda: write_sheet(desk.files.find(name), target, passes))
        return counts | {"link": self._links.to_download(target)}

    async def text(self, request: web.Request) -> Report:
        body = await read_body(request, TextBody)
        task = self._desk.task(body.task)
        guesser = await self._desk.looking(lambda guessers: guessers[task])
        return {"passages": [await asyncio.to_thread(reviewed_text, body.text, body.instruction, guesser)]}

    async def document(self, request: web.Request) -> Report:
        body = await read_body(request, Named)
        task, path = self._desk.task(body.task), self._desk.files.find(body.name)
        guesser = await self._desk.looking(lambda guessers: guessers[task])
        return {"passages": await asyncio.to_thread(reviewed_document, path, guesser)}

    async def decide(self, request: web.Request) -> Report:
        body = await read_body(request, DecidedBody)
        origin, source = self._desk.task(body.task).origin, self._desk.files.find(body.name)
        target = self._links.new_file(_with_suffix(body.name, "edited"))
        await self._desk.writing(lambda: write_document(source, target, body.passages, origin))
        return {"link": self._links.to_download(target)}

    async def answer(self, request: web.Request) -> Report:
        body = await read_body(request, AnswerBody)
        return await self._unless_stale(body, is_undo=False)

    async def unanswer(self, request: web.Request) -> Report:
        body = await read_body(request, AnswerBody)
        return await self._unless_stale(body, is_undo=True)

    async def answers(self, request: web.Request) -> Report:
        words, desk = (await read_body(request, TextBody)).text, self._desk
        found = await asyncio.to_thread(lambda: desk.answers.matching(desk.tasks(), words))
        listed = [{"name": own.name, "task": own.task.name, **own.record._asdict()} for own in found[:LISTED_ANSWERS]]
        return {"answers": listed, "total": len(found)}

    async def undo(self, request: web.Request) -> Report:
        body, answers = await read_body(request, Named), self._desk.answers

        def undo() -> None:
            for answer in [answer for answer in answers.of(self._desk.task(body.task)) if answer.name == body.name]:
                answers.undo(answer)

        await self._desk.writing(undo)
        return {}

    async def _unless_stale(self, body: AnswerBody, is_undo: bool) -> Report:
        """Another tab, or a sheet that came back, may have answered the text since the page last heard of it."""
        task, answers = self._desk.task(body.task), self._desk.answers
        in_use = await self._desk.in_use(task)
        record = Record(body.instruction or (in_use.usage.instruction if in_use else ""), body.text, body.output)

        def write() -> Report:
            taught = task.taught(body.instruction, body.text, usual=record.instruction)
            if taught != body.was and (is_undo or taught != body.output):
                return {"is_stale": True, "taught": taught}
            earlier = answers.to_text(task, body.text)
            if is_undo:
                for answer in reversed(earlier):
                    answers.undo(answer)
            elif not (taught == body.output and earlier and earlier[-1].record == record):
                answers.save(task, record)
            return {"is_stale": False, "taught": task.taught(body.instruction, body.text, usual=record.instruction)}

        return await self._desk.writing(write)

    async def _report(self, request: web.Request) -> web.Response:
        self._links.admit(request)
        page = await asyncio.to_thread(report_page, self._desk.task(request.match_info["task"]).task)
        return web.Response(text=page, content_type="text/html", headers=PRIVATE)

    def _add(self, upload: Path, replies: Replies) -> Verdict:
        try:
            return self._desk.reading.add(upload, replies)
        finally:
            shutil.rmtree(upload.parent)

    async def _verdict(self, work: Callable[[], Verdict]) -> Report:
        try:
            verdict = await self._desk.writing(work, is_file=True)
        except Question as question:
            return {"name": None, "message": self._plain(str(question)), "choices": question.choices}
        return {"name": verdict.name, "message": verdict.message, "choices": {}}

    def _plain(self, message: str) -> str:
        return for_the_page(message, [self._desk.files.waiting, self._desk.files.inbox])

    def _for_our_page(self, handler: Callable[[web.Request], Awaitable[Report]]) -> Handler:
        async def checked(request: web.Request) -> web.StreamResponse:
            if not is_from_our_page(request):
                raise Refused("Only this server's own page can do that.", 403)
            try:
                return web.json_response(await handler(request.clone(client_max_size=MOST_BYTES)))
            except UserError as error:
                raise Refused(self._plain(str(error))) from None
            except OSError as error:
                raise Refused(
                    f"A file could not be read or written ({error.strerror}), so that was not done."
                ) from None

        return checked


def _with_suffix(name: str, word: str) -> str:
    """Once, however often the file comes back."""
    ending = "".join(Path(name).suffixes[-2:] if name.lower().endswith(".gz") else Path(name).suffixes[-1:])
    return f"{name.removesuffix(ending).removesuffix(f'-{word}')}-{word}{ending}"
