"""The one argparse program. Heavy imports wait inside the commands, so `--help` starts at once."""

import argparse
import errno
import io
import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from bytefalcon.cli.command import Command
from bytefalcon.cli.doctor import DOCTOR
from bytefalcon.cli.packing import AUDIT_PACKED, PACK, TOKENIZER
from bytefalcon.cli.sync import SYNC_DATA
from bytefalcon.console import note
from bytefalcon.errors import UserError

COMMANDS: list[Command] = [TOKENIZER, SYNC_DATA, PACK, AUDIT_PACKED, DOCTOR]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}; see `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="bytefalcon",
        description="Turn before-and-after examples into a small private model that makes the same change "
        "to new text. Start with `bytefalcon cycle --inbox new/`.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        subparser = commands.add_parser(command.name, help=command.help, description=command.help)
        command.flags(subparser)
        subparser.add_argument("--json", action="store_true", help="print the report as JSON")
        subparser.set_defaults(command=command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_streams()
    try:
        return _run(build_parser().parse_args(argv))
    except UserError as error:
        note(str(error))
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit complains.
        return 141
    except OSError as error:
        remedy = (
            "free some space"
            if error.errno in (errno.ENOSPC, errno.EDQUOT)
            else "check the path and its permissions"
        )
        note(
            f"Cannot use {error.filename or 'a file'} ({error.strerror or error}); {remedy} and run this again."
        )
        return 2
    except KeyboardInterrupt:
        note("Stopped.")
        return 130


def _run(args: argparse.Namespace) -> int:
    command: Command = args.command
    report = command.run(args)
    if args.json or not (command.prints_text or sys.stdout.isatty()):
        print(json.dumps(report, indent=2, ensure_ascii=False))
    elif summary := command.summary(report):
        print(summary, file=sys.stderr if command.prints_text else sys.stdout)
    sys.stdout.flush()
    return command.status(report)


def _prepare_streams() -> None:
    """Pipes get UTF-8. A console keeps its code page and escapes what it cannot show."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
