"""The server: its routes, its page, and its start and stop."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from aiohttp import web

from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.runtime.results import Reviewed
from bytefalcon.serving.batchers import Batchers
from bytefalcon.serving.openai import OpenAIRoutes
from bytefalcon.serving.requests import IDLE_SECONDS, Body, Handler, Share, Texts, gate, listed, read_body
from bytefalcon.serving.responses import respond
from bytefalcon.serving.teaching.routes import Teaching
from bytefalcon.text.alignment import segments

PAGE = Path(__file__).with_name("page")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


class RewriteBody(Body):
    text: Texts
    instruction: str | None = None
    min_confidence: Share | None = None
    diff: bool | None = None


def build_app(batchers: Batchers, inbox: Path, key: str | None, most_bytes: int) -> web.Application:
    async def rewrite(request: web.Request) -> web.Response:
        body = await read_body(request, RewriteBody)
        batcher, texts = await batchers.of(body.task), listed(body.text)
        pairs = [(body.instruction, text) for text in texts]
        made = await batcher.rewrite(pairs, body.min_confidence, with_changes=True)
        results = [_result(text, result, bool(body.diff)) for text, result in zip(texts, made, strict=True)]
        return web.json_response({"results": results} if isinstance(body.text, list) else results[0])

    async def health(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok", "has_model": bool(batchers.usual.loaded)})

    app, openai = web.Application(middlewares=[gate(key)], client_max_size=most_bytes), OpenAIRoutes(batchers)
    teaching = Teaching(batchers, inbox)
    app.on_shutdown.append(lambda _: teaching.close())
    app.add_routes(
        [
            web.get("/", _asset(PAGE / "index.html")),
            *(web.get(f"/static/{path.name}", _asset(path)) for path in PAGE.iterdir() if path.suffix in TYPES),
            web.get("/health", health),
            *teaching.routes(),
            web.post("/v1/rewrite", rewrite),
            web.post("/v1/chat/completions", openai.chat),
            web.post("/v1/completions", openai.completions),
            web.post("/v1/responses", partial(respond, batchers)),
            web.get("/v1/models", openai.models),
            web.get("/v1/models/{name}", openai.models),
        ]
    )
    return app


async def serve(app: web.Application, batchers: Batchers, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM. Requests in hand are answered first."""
    runner = web.AppRunner(
        app, access_log=None, shutdown_timeout=10, keepalive_timeout=IDLE_SECONDS, handler_cancellation=True
    )
    stop = asyncio.Event()
    await runner.setup()
    with batchers.running():
        try:
            await _listen(runner, host, port)
            with suppress(NotImplementedError):  # On Windows, Ctrl-C cancels this task instead.
                for number in signal.SIGINT, signal.SIGTERM:
                    asyncio.get_running_loop().add_signal_handler(number, stop.set)
            ready(f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}")
            await stop.wait()
        finally:
            await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        raise UserError(f"Cannot listen on {host}:{port} ({error.strerror}); try another --port or --host.") from None


def _result(text: str, rewrite: Reviewed, with_diff: bool) -> Report:
    result: Report = {"prediction": rewrite.text, "confidence": round(rewrite.confidence, 4), "review": rewrite.review}
    result["changes"] = [change._asdict() | {"confidence": round(change.confidence, 4)} for change in rewrite.changes]
    return result | ({"diff": segments(text, rewrite.text)} if with_diff else {})


def _asset(path: Path) -> Handler:
    text, headers = path.read_text(encoding="utf-8"), {"Content-Security-Policy": POLICY, "Cache-Control": "no-cache"}

    async def send(request: web.Request) -> web.Response:
        return web.Response(text=text, content_type=TYPES[path.suffix], headers=headers)

    return send
