"""Who may ask, and reading what they ask. Errors have the shape that OpenAI's clients expect."""

import asyncio
import hmac
import ipaddress
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated, TypeVar
from urllib.parse import urlsplit

import msgspec
from aiohttp import web
from aiohttp.typedefs import Middleware

from bytefalcon.console import warn
from bytefalcon.errors import UserError
from bytefalcon.files import Report

MOST_TEXTS = 1024
IDLE_SECONDS = 75.0  # Longer than the minute for which clients and proxies keep a connection, so that they close first.
PUBLIC = re.compile(r"/|/health|/static/.*|/link/.*")  # A link carries a secret of its own.

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Refused(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_from_our_page(request: web.Request) -> bool:
    return request.headers.get("Origin") in (f"http://{request.host}", f"https://{request.host}")


def gate(key: str | None) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            _admit(request, key)
            return await handler(request)
        except Exception as error:
            status, body = failure(error)
            return web.json_response(body, status=status, headers={"Retry-After": "1"} if status == 429 else None)

    return check


def _admit(request: web.Request, key: str | None) -> None:
    """Any web page can make a browser call localhost, directly or by pointing its own name there."""
    if "Origin" in request.headers and not is_from_our_page(request):
        raise Refused("Other web pages may not call this server.", 403)
    if key is None:
        try:
            name = urlsplit(f"//{request.host}").hostname
        except ValueError:
            name = None
        if not is_loopback(name):
            raise Refused("Without a key, this server answers only to localhost.", 403)
    elif not PUBLIC.fullmatch(request.path):
        given = request.headers.get("Authorization", "")
        if not hmac.compare_digest(given.encode(errors="replace"), f"Bearer {key}".encode()):
            raise Refused("The key is wrong or missing; send it as `Authorization: Bearer KEY`.", 401)


def failure(error: Exception) -> tuple[int, Report]:
    """The status and the body. What a model's own failure says goes to the log, as it may quote another's text."""
    match error:
        case Refused():
            status, message = error.status, str(error)
        case UserError() | ConnectionError():
            status, message = 400, str(error)
        case asyncio.QueueFull():
            status, message = 429, "Too many requests are waiting; try again in a moment."
        case web.HTTPError():
            status, message = error.status, error.text or error.reason
        case _:
            warn(f"A request failed with {type(error).__name__}: {error}")
            status, message = 500, "The server failed on this request; its log says why."
    usual = "server_error" if status >= 500 else "invalid_request_error"
    kind = {401: "authentication_error", 429: "rate_limit_error"}.get(status, usual)
    return status, {"error": {"message": message, "type": kind, "param": None, "code": None}}


class Body(msgspec.Struct, kw_only=True):
    """What every request may say. Fields that a route does not know are passed over."""

    task: str | None = None


Texts = str | Annotated[list[str], msgspec.Meta(max_length=MOST_TEXTS)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Asked = TypeVar("Asked", bound=msgspec.Struct)


async def read_body(request: web.Request, form: type[Asked]) -> Asked:
    try:
        return msgspec.json.decode(await _whole_body(request), type=form)
    except msgspec.ValidationError as error:
        raise Refused(f"{str(error).replace('`$.', '`')}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Refused("The body must be a JSON object, in UTF-8, with only Unicode text in it.") from None


async def body_chunks(request: web.Request) -> AsyncIterator[bytes]:
    """A body may take any time, so long as it keeps coming."""
    while not request.content.at_eof():
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                chunk = await request.content.readany()
        except TimeoutError:
            raise Refused("The rest of the request did not come; send it again.", 408) from None
        yield chunk


async def _whole_body(request: web.Request) -> bytearray:
    body = bytearray()
    async for chunk in body_chunks(request):
        body += chunk
        if len(body) > request.client_max_size:
            raise Refused("That is more than this server takes at once; send less, or raise --max-body.", 413)
    return body


def listed(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts
