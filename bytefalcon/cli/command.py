"""What a command is, and the checks that flag values share."""

import argparse
import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from bytefalcon.console import CONTROL, note, printable
from bytefalcon.files import Report

Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class Command:
    name: str
    help: str
    flags: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace], Report]
    summary: Callable[[Report], str]  # For a person: a few lines that end with the next thing to type.
    details: Callable[[Report], str] | None = None  # In its place, for `--verbose`.
    prints_text: bool = False  # `run` writes its own stdout unless given --json; the summary goes to stderr.
    status: Callable[[Report], int] = lambda report: 0
    everyday: tuple[str, ...] = ()  # If any, `--help` shows only these flags.
    task_help: str = "which of the folder's tasks (default: the first)"  # Empty for a command with no `--task`.
    routes_inbox: bool = False  # Whether it works on every task, and may begin new ones.


def show(command: Command, report: Report, args: argparse.Namespace, indent: int | None = 2) -> None:
    describe = command.details if command.details and args.verbose else command.summary
    if args.json or not (command.prints_text or sys.stdout.isatty()):
        text = json.dumps(report, indent=indent, ensure_ascii=False)  # It escapes only the controls of ASCII.
        print(CONTROL.sub(lambda found: found[0] if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text))
    elif summary := describe(report):
        if command.prints_text:
            note(summary)
        else:
            print(printable(summary, keep="\n\t"))
    sys.stdout.flush()


def exit_status_of_gate(report: Report) -> int:
    """For a command with a bar that a pipeline can set."""
    return 0 if report["passed"] else 1


def checked(parse: Callable[[str], object]) -> Callable[[str], str]:
    """An argparse type for text that is kept as it was typed, if `parse` has no ValueError for it."""

    def check(text: str) -> str:
        try:
            parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return text

    return check


def unicode_text(flag: str) -> str:
    """An argparse type. Python passes on bytes that are not UTF-8 as lone surrogates."""
    try:
        return flag.encode().decode()
    except UnicodeEncodeError:
        raise argparse.ArgumentTypeError("it is not valid Unicode") from None


def number(kind: type[Number], low: float, high: float = math.inf, ends: str = "[]") -> Callable[[str], Number]:
    """An argparse type for numbers in an interval; a round bracket in `ends` leaves that end out."""

    def parse(text: str) -> Number:
        try:
            value = kind(text)
        except ValueError:
            pass
        else:
            above = value > low if ends[0] == "(" else value >= low
            below = value < high if ends[1] == ")" else value <= high
            if above and below and abs(value) != math.inf:
                return value
        wanted = f"{'above' if ends[0] == '(' else 'at least'} {low}"
        if high != math.inf:
            wanted += f" and {'below' if ends[1] == ')' else 'at most'} {high}"
        noun = "whole number" if kind is int else "number"
        raise argparse.ArgumentTypeError(f"{text!r} is not a {noun} that is {wanted}")

    return parse


positive_int = number(int, 1)
count = number(int, 0)
positive_float = number(float, 0, ends="(]")
share = number(float, 0, 1)
