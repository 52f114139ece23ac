"""`serve`."""

import argparse
import os
import shlex
from functools import partial
from pathlib import Path

from bytefalcon.cli.command import Command, number, positive_int, unicode_text
from bytefalcon.cli.generate import open_rewriter, rewriter_flags
from bytefalcon.console import note
from bytefalcon.errors import UserError, require_extra
from bytefalcon.files import Report

KEY_VARIABLE = "BYTEFALCON_API_KEY"


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="anything but loopback needs a key (default: %(default)s)")
    add(
        "--port",
        type=number(int, 0, 65535),
        default=8000,
        metavar="N",
        help="0 takes a free one (default: %(default)s)",
    )
    add("--api-key", type=unicode_text, metavar="KEY", help=f"what clients must send (default: ${KEY_VARIABLE})")
    add(
        "--inbox",
        type=Path,
        default=Path("new"),
        metavar="DIR",
        help="where the page puts files and corrections (default: %(default)s)",
    )
    add(
        "--max-queue", type=positive_int, default=256, metavar="N", help="requests that may wait (default: %(default)s)"
    )
    add(
        "--max-body",
        type=number(int, 1, 4_000_000),
        default=2**20,
        metavar="BYTES",
        help="of one request to /v1 (default: %(default)s)",
    )
    rewriter_flags(parser)


def _run(args: argparse.Namespace) -> Report:
    require_extra("serve", "aiohttp")
    import asyncio

    from bytefalcon.serving.requests import is_loopback

    key = args.api_key or os.environ.get(KEY_VARIABLE) or None
    if key is None and not is_loopback(args.host):
        raise UserError(f"Serving on {args.host} lets others in; set {KEY_VARIABLE} or pass --api-key.")
    from bytefalcon.serving.app import build_app, serve
    from bytefalcon.serving.batcher import Batcher
    from bytefalcon.serving.batchers import Batchers

    open_task = partial(Batcher, load=partial(open_rewriter, args), most_waiting=args.max_queue)
    batcher = open_task(args.chosen, args.model)
    batchers = Batchers(args.workspace, batcher, partial(open_task, path=None))

    def ready(url: str) -> None:
        what = batcher.loaded.folder if batcher.loaded else "a page to teach a model on"
        note(f"Serving {what} at {url}; OpenAI clients use {url}/v1. Ctrl-C stops.")

    asyncio.run(serve(build_app(batchers, args.inbox, key, args.max_body), batchers, args.host, args.port, ready))
    return {"model": batcher.loaded and str(batcher.loaded.folder), "inbox": str(args.inbox)}


SERVE = Command(
    "serve",
    "Serve a model over HTTP, with a page for teaching, trying and correcting it.",
    _flags,
    _run,
    lambda report: f"Next: bytefalcon cycle --inbox {shlex.quote(report['inbox'])}",
    task_help="the task for requests that name none (default: the first)",
)
