"""The server: its routes, its page, and its start and stop."""

import asyncio
import json
import signal
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from aiohttp import web

from bytefalcon.corpus.alignment import segments
from bytefalcon.corpus.records import Record
from bytefalcon.errors import UserError
from bytefalcon.files import Report, atomic_file
from bytefalcon.learners.proposals import Reviewed
from bytefalcon.serving.batcher import Batcher
from bytefalcon.serving.openai import OpenAIRoutes
from bytefalcon.serving.requests import (
    Handler,
    Refused,
    gate,
    is_from_our_page,
    one_text,
    optional_number,
    optional_text,
    read_body,
    texts,
)

POLICY = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def build_app(batcher: Batcher, inbox: Path, key: str | None, most_bytes: int) -> web.Application:
    async def rewrite(request: web.Request) -> web.Response:
        body = await read_body(request)
        instruction, asked = optional_text(body, "instruction"), texts(body, "text")
        made = await batcher.rewrite(
            [(instruction, text) for text in asked], optional_number(body, "min_confidence", 0, 1)
        )
        results = [_result(text, each, body.get("diff") is True) for text, each in zip(asked, made, strict=True)]
        return web.json_response({"results": results} if isinstance(body["text"], list) else results[0])

    async def save(request: web.Request) -> web.Response:
        if not is_from_our_page(request):
            raise Refused("Only this server's own page can save an example.", 403)
        body = await read_body(request)
        instruction = optional_text(body, "instruction") or batcher.rewriter.model.usage.instruction
        record = Record(instruction, *(one_text(body.get(name), name) for name in ("text", "output")))
        return web.json_response({"saved": str(await asyncio.to_thread(_save, record, inbox))})

    app, openai = web.Application(middlewares=[gate(key)], client_max_size=most_bytes), OpenAIRoutes(batcher)
    app.add_routes(
        [
            web.get("/", _asset("page.html", "text/html")),
            web.get("/page.js", _asset("page.js", "text/javascript")),
            web.post("/save", save),
            web.post("/v1/rewrite", rewrite),
            web.post("/v1/chat/completions", openai.chat),
            web.post("/v1/completions", openai.completions),
            web.get("/v1/models", openai.models),
            web.get("/v1/models/{name}", openai.models),
        ]
    )
    return app


async def serve(app: web.Application, batcher: Batcher, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM. Requests in hand are answered first."""
    runner, stop = web.AppRunner(app, access_log=None, shutdown_timeout=10), asyncio.Event()
    await runner.setup()
    tasks = [asyncio.create_task(batcher.work()), asyncio.create_task(batcher.follow())]
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise UserError(
                f"Cannot listen on {host}:{port} ({error.strerror}); try another --port or --host."
            ) from None
        with suppress(NotImplementedError):  # On Windows, Ctrl-C cancels this task instead.
            for number in signal.SIGINT, signal.SIGTERM:
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        ready(f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}")
        await stop.wait()
    finally:
        await runner.cleanup()
        for task in tasks:
            task.cancel()


def _result(text: str, rewrite: Reviewed, with_diff: bool) -> Report:
    result: Report = {"prediction": rewrite.text, "confidence": round(rewrite.confidence, 4), "review": rewrite.review}
    return result | ({"diff": segments(text, rewrite.text)} if with_diff else {})


def _save(record: Record, inbox: Path) -> Path:
    """A file for each pair, so that a cycle reading the inbox never meets one that is still growing."""
    path = inbox / f"correction-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:6]}.jsonl"
    try:
        with atomic_file(path) as file:
            file.write(json.dumps(record._asdict(), ensure_ascii=False).encode() + b"\n")
    except OSError as error:
        raise Refused(f"Cannot write to {inbox} ({error.strerror}); the example was not saved.", 507) from None
    return path


def _asset(name: str, content_type: str) -> Handler:
    text = files("bytefalcon.serving").joinpath(name).read_text(encoding="utf-8")

    async def send(request: web.Request) -> web.Response:
        return web.Response(text=text, content_type=content_type, headers={"Content-Security-Policy": POLICY})

    return send
