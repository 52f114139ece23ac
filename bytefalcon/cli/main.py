"""The one argparse program. Heavy imports wait inside the commands, so `--help` starts at once."""

import argparse
import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NoReturn

from bytefalcon.cli.chat import CHAT
from bytefalcon.cli.command import Command, show
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.cli.doctor import DOCTOR
from bytefalcon.cli.evaluate import EVAL
from bytefalcon.cli.export import EXPORT
from bytefalcon.cli.generate import GENERATE
from bytefalcon.cli.models import BENCHMARK, INIT, INSPECT
from bytefalcon.cli.packing import AUDIT_PACKED, PACK, TOKENIZER
from bytefalcon.cli.rewrite import REWRITE
from bytefalcon.cli.runs import REPORT, ROLLBACK, STATUS
from bytefalcon.cli.serve import SERVE
from bytefalcon.cli.settings_file import with_saved_flags
from bytefalcon.cli.sync import SYNC_DATA
from bytefalcon.cli.train import TRAIN
from bytefalcon.console import note
from bytefalcon.errors import UserError

COMMANDS: list[Command] = [
    CYCLE,
    GENERATE,
    REWRITE,
    CHAT,
    EVAL,
    STATUS,
    REPORT,
    ROLLBACK,
    SERVE,
    EXPORT,
    DOCTOR,
    BENCHMARK,
    TOKENIZER,
    SYNC_DATA,
    PACK,
    AUDIT_PACKED,
    INIT,
    TRAIN,
    INSPECT,
]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}; see `{self.prog} --help`.")


def build_parsers() -> tuple[Parser, dict[str, Parser]]:
    """The program's, and each command's by name."""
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
        needed = (f"{each.option_strings[0]} {each.dest.upper()} " for each in subparser._actions if each.required)
        subparser.usage = f"%(prog)s {''.join(needed)}[options]"  # By default it repeats every flag, for a screenful.
    return parser, commands.choices


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_streams()
    atexit.register(gc.freeze)  # Or Python spends up to a second collecting torch's objects on its way out.
    try:
        typed = sys.argv[1:] if argv is None else argv
        if not typed:
            build_parsers()[0].print_help(sys.stderr)
            return 2
        return _run(_parse(typed))
    except UserError as error:
        note(str(error))
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit complains.
        return 141
    except OSError as error:
        remedy = (
            "free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "check the path and its permissions"
        )
        name, reason = error.filename or "a file", error.strerror or error
        note(f"Cannot use {name} ({reason}); {remedy} and run this again.")
        return 2
    except KeyboardInterrupt:
        note("Stopped.")
        return 130


def _parse(typed: Sequence[str]) -> argparse.Namespace:
    parser, commands = build_parsers()
    name = typed[0]
    if name not in commands and not name.startswith("-") and (near := get_close_matches(name, commands, 1)):
        raise UserError(f"There is no command {name!r}; did you mean `bytefalcon {near[0]}`?")
    args, unknown = parser.parse_known_args(with_saved_flags(typed, commands), argparse.Namespace(typed=typed))
    if unknown:
        commands[args.command.name].error(f"unrecognized arguments: {' '.join(unknown)}")
    return args


def _run(args: argparse.Namespace) -> int:
    command: Command = args.command
    report = command.run(args)
    show(command, report, args.json)
    return command.status(report)


def _prepare_streams() -> None:
    """Pipes get UTF-8. A console keeps its code page and escapes what it cannot show."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
