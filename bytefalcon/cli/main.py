"""The one argparse program. Heavy imports wait inside the commands, so `--help` starts at once."""

import argparse
import atexit
import errno
import gc
import io
import logging
import os
import sys
import tomllib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

from bytefalcon import __version__, paths
from bytefalcon.cli.command import Command, show, unicode_text
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.cli.doctor import DOCTOR
from bytefalcon.cli.evaluate import EVAL
from bytefalcon.cli.export import EXPORT
from bytefalcon.cli.generate import CHAT, GENERATE
from bytefalcon.cli.models import BENCHMARK, INIT, INSPECT
from bytefalcon.cli.packing import AUDIT_PACKED, PACK, TOKENIZER
from bytefalcon.cli.rewrite import REWRITE
from bytefalcon.cli.runs import REPORT, ROLLBACK, STATUS
from bytefalcon.cli.serve import SERVE
from bytefalcon.cli.sync import SYNC_DATA
from bytefalcon.cli.train import TRAIN
from bytefalcon.console import log, logging_to_stderr, warn
from bytefalcon.errors import UserError
from bytefalcon.privacy import as_private_as
from bytefalcon.training.settings import BUDGET
from bytefalcon.workspace import locate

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

FILE = Path("bytefalcon.toml")
COLLECT_EVERY = 50_000  # Allocations. At Python's 700, walking torch's objects takes a third of a batch's time.
PLACES = "data", "tokenizer", "packed", "output"  # The flags whose default is in a task's folder.
TRAINING = "cycle", "train"  # Keys outside any table are for these.


class Parser(argparse.ArgumentParser):
    everyday: Sequence[str] = ()

    def format_help(self) -> str:
        if not self.everyday:
            return super().format_help()
        short = argparse.ArgumentParser(self.prog, self.usage, self.description, add_help=False)
        for flag in *self.everyday, "--help-all":
            short._add_action(_actions(self)[flag])
        return short.format_help()

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}; see `{self.prog} --help`.")


class HelpAll(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *parsed: object, **named: object) -> NoReturn:
        print(argparse.ArgumentParser.format_help(parser), end="")
        parser.exit()


def build_parsers() -> tuple[Parser, dict[str, Parser]]:
    """The program's, and each command's by name."""
    parser = Parser(
        prog="bytefalcon",
        description="Turn before-and-after examples into a small private model that makes the same change "
        "to new text. Start with `bytefalcon cycle --inbox new/`.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        subparser = commands.add_parser(command.name, help=command.help, description=command.help)
        command.flags(subparser)
        if command.task_help:
            subparser.add_argument("--task", type=unicode_text, metavar="NAME", help=command.task_help)
        subparser.add_argument("--json", action="store_true", help="print the report as JSON")
        subparser.add_argument("--quiet", action="store_true", help="show no notes or progress, only warnings")
        if command.details:
            subparser.add_argument("--verbose", action="store_true", help="show every candidate and score")
        if command.everyday:
            subparser.everyday = command.everyday
            subparser.add_argument("--help-all", action=HelpAll, nargs=0, help="show every flag")
        subparser.set_defaults(command=command)
        needed = (
            f"{action.option_strings[0]} {action.dest.upper()} " for action in subparser._actions if action.required
        )
        subparser.usage = f"%(prog)s {''.join(needed)}[options]"  # By default it repeats every flag, for a screenful.
    return parser, commands.choices


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_streams()
    gc.set_threshold(COLLECT_EVERY)
    atexit.register(gc.freeze)  # Or Python spends up to a second collecting torch's objects on its way out.
    with logging_to_stderr():
        return _exit_status(sys.argv[1:] if argv is None else argv)


def _exit_status(typed: Sequence[str]) -> int:
    try:
        if not typed:
            build_parsers()[0].print_help(sys.stderr)
            return 2
        return _run(_parse(typed))
    except UserError as error:
        warn(str(error))
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit complains.
        return 141
    except OSError as error:
        remedy = (
            "free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "check the path and its permissions"
        )
        name, reason = error.filename or "a file", error.strerror or error
        warn(f"Cannot use {name} ({reason}); {remedy} and run this again.")
        return 2
    except KeyboardInterrupt:
        warn("Stopped.")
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
    if args.quiet:
        log.setLevel(logging.WARNING)
    _enter_task(args)
    corpus = args.chosen.place(getattr(args, "data", None) or paths.CORPUS)
    with as_private_as([] if command.prints_text else [corpus]):  # A rewritten file follows its own input.
        report = command.run(args)
    show(command, report, args)
    return command.status(report)


def _enter_task(args: argparse.Namespace) -> None:
    """The one place that reads the current folder. It gives `args` a `workspace` and the `chosen` task.

    The usual places become that task's, unless the command deals the inbox out among the tasks itself.
    """
    command: Command = args.command
    name = None if command.routes_inbox else getattr(args, "task", None)
    args.workspace, args.chosen, args.model = locate(Path(), getattr(args, "model", None), name)
    for flag, value in vars(args).items():
        if flag in PLACES and isinstance(value, Path) and not command.routes_inbox:
            setattr(args, flag, args.chosen.place(value))


def _prepare_streams() -> None:
    """Pipes get UTF-8. A console keeps its code page and escapes what it cannot show."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def with_saved_flags(argv: Sequence[str], parsers: Mapping[str, argparse.ArgumentParser]) -> list[str]:
    """The flags in `bytefalcon.toml` go in front of those typed, so the typed ones win."""
    if not (argv and argv[0] in parsers and FILE.is_file()) or {"-h", "--help", "--help-all"} & set(argv):
        return list(argv)
    command, saved = argv[0], _read()
    tables = {name: value for name, value in saved.items() if isinstance(value, dict)}
    if unknown := tables.keys() - parsers.keys():
        raise UserError(f"{FILE} has a table [{min(unknown)}], which is no command; rename or remove it.")
    shared = {_flag(key): value for key, value in saved.items() if key not in tables and command in TRAINING}
    others = {flag for name in TRAINING for flag in _actions(parsers[name])} - _actions(parsers[command]).keys()
    wanted = {flag: value for flag, value in shared.items() if flag not in others}
    wanted |= {_flag(key): value for key, value in tables.get(command, {}).items()}
    budget = set(map(_flag, BUDGET))
    if budget & {word.partition("=")[0] for word in argv}:  # A typed budget replaces a saved one of any sort.
        wanted = {flag: value for flag, value in wanted.items() if flag not in budget}
    words = (word for flag, value in wanted.items() for word in _words(parsers[command], flag, value))
    return [command, *words, *argv[1:]]


def _read() -> dict[str, Any]:
    try:
        return tomllib.loads(FILE.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{FILE} is not valid TOML in UTF-8 ({error}); correct it.") from None


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _actions(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    return parser._option_string_actions


def _words(parser: argparse.ArgumentParser, flag: str, value: Any) -> list[str]:
    action, key = _actions(parser).get(flag), flag.removeprefix("--")
    if action is None:
        raise UserError(f"{FILE} sets {key}, which `{parser.prog}` does not have; see its --help.")
    if isinstance(value, list | dict) or (action.nargs != "?" and isinstance(value, bool) != (action.nargs == 0)):
        raise UserError(f"{FILE} must set {key} to {'true or false' if action.nargs == 0 else 'one value'}.")
    if isinstance(value, bool):
        return [flag] if value else [off for off in _actions(parser) if off == f"--no-{key}"]
    try:
        parser._get_values(action, [str(value)])
    except argparse.ArgumentError as error:
        raise UserError(f"{FILE} has a bad {key} ({error.message}); correct it.") from None
    return [f"{flag}={value}"]
