"""Who may ask, and reading what they ask. Errors have the shape that OpenAI's clients expect."""

import asyncio
import hmac
import ipaddress
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Middleware

from bytefalcon.files import Report

MOST_TEXTS = 1024
PUBLIC = "/", "/page.js"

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
        except Refused as refusal:
            return _error(refusal.status, str(refusal))
        except asyncio.QueueFull:
            return _error(429, "Too many requests are waiting; try again in a moment.", {"Retry-After": "1"})
        except web.HTTPError as error:
            return _error(error.status, error.text or error.reason)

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
    elif request.path not in PUBLIC:
        given = request.headers.get("Authorization", "")
        if not hmac.compare_digest(given.encode(errors="replace"), f"Bearer {key}".encode()):
            raise Refused("The key is wrong or missing; send it as `Authorization: Bearer KEY`.", 401)


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> web.Response:
    kind = {401: "authentication_error", 429: "rate_limit_error"}.get(status, "invalid_request_error")
    error = {"message": message, "type": kind, "param": None, "code": None}
    return web.json_response({"error": error}, status=status, headers=headers)


async def read_body(request: web.Request) -> Report:
    try:
        body = await request.json()
    except (ValueError, LookupError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Refused("The body must be a JSON object, in UTF-8.")
    return body


def one_text(value: Any, name: str) -> str:
    try:
        return value.encode().decode()
    except (AttributeError, UnicodeEncodeError):
        raise Refused(f"`{name}` must be a string of Unicode text.") from None


def optional_text(body: Report, name: str) -> str | None:
    return None if body.get(name) is None else one_text(body[name], name)


def texts(body: Report, name: str) -> list[str]:
    """One string, or a list of them."""
    values = body[name] if isinstance(body.get(name), list) else [body.get(name)]
    if len(values) > MOST_TEXTS:
        raise Refused(f"`{name}` may hold up to {MOST_TEXTS:,} texts; send the rest in another request.")
    return [one_text(value, name) for value in values]


def optional_number(body: Report, name: str, low: float, high: float) -> float | None:
    value = body.get(name)
    if value is not None and (type(value) not in (int, float) or not low <= value <= high):
        raise Refused(f"`{name}` must be a number from {low} to {high}.")
    return value
