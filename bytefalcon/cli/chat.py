"""`chat`."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress

from bytefalcon.cli.command import Command, unicode_text
from bytefalcon.cli.generate import open_rewriter, rewriter_flags, sampling_flags, sampling_given
from bytefalcon.console import note, printable
from bytefalcon.corpus.records import Turn
from bytefalcon.errors import UserError
from bytefalcon.files import Report

RESET = "/reset"


def _flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--instruction", type=unicode_text, metavar="TEXT", help="the system message (default: the corpus's commonest)"
    )
    rewriter_flags(parser)
    sampling_flags(parser)


def _run(args: argparse.Namespace) -> Report:
    rewriter = open_rewriter(args)
    from bytefalcon.inference.conversation import answer

    rewriter.require_pairs()
    rewriter.sampling = sampling_given(args, raw=False)
    if not rewriter.model.usage.converses:
        note("This model was not trained on conversations, so it takes each message alone.")

    def emit(text: str) -> None:
        if not args.json:
            print(printable(text, keep="\n\t") if sys.stdout.isatty() else text, end="", flush=True)

    turns: list[Turn] = []
    forgotten = 0
    for message in _messages():
        if message.strip() == RESET:
            forgotten = len(turns)
        elif message.strip():
            turns.append(Turn("User", message))
            turns.append(Turn("Assistant", answer(rewriter, args.instruction, turns[forgotten:], emit)))
            emit("\n")
    return {
        "messages": [{"role": role.lower(), "content": text} for role, text in turns],
        "model": str(rewriter.folder),
    }


def _messages() -> Iterator[str]:
    """One to a line."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        try:
            yield from (line.rstrip("\r\n") for line in sys.stdin)
        except UnicodeDecodeError:
            raise UserError(f"Standard input is not {sys.stdin.encoding}; convert it first.") from None
        return
    with suppress(ImportError):
        import readline  # noqa: F401  Importing it gives `input` line editing.
    note(f"{RESET} forgets what has been said, and Ctrl-D ends.")
    with suppress(EOFError):
        while True:
            yield input("> ")
    note("")


CHAT = Command("chat", "Talk with a model, a line at a time.", _flags, _run, lambda report: "", prints_text=True)
