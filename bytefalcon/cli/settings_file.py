"""`bytefalcon.toml`: flags written down. They go in front of those typed, so the typed ones win."""

import argparse
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bytefalcon.errors import UserError
from bytefalcon.training.settings import BUDGET

FILE = Path("bytefalcon.toml")
TRAINING = "cycle", "train"  # Keys outside any table are for these.


def with_saved_flags(argv: Sequence[str], parsers: Mapping[str, argparse.ArgumentParser]) -> list[str]:
    if not (argv and argv[0] in parsers and FILE.is_file()) or {"-h", "--help"} & set(argv):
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
    if isinstance(value, list | dict) or isinstance(value, bool) != (action.nargs == 0):
        raise UserError(f"{FILE} must set {key} to {'true or false' if action.nargs == 0 else 'one value'}.")
    if isinstance(value, bool):
        return [flag] if value else [off for off in action.option_strings if off == f"--no-{key}"]
    try:
        parser._get_values(action, [str(value)])
    except argparse.ArgumentError as error:
        raise UserError(f"{FILE} has a bad {key} ({error.message}); correct it.") from None
    return [f"{flag}={value}"]
