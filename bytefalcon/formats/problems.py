"""What is wrong with a user's file, found in one place and given its file and line in another."""

from collections.abc import Iterator
from contextlib import contextmanager

from bytefalcon.console import printable
from bytefalcon.errors import UserError


class Problem(Exception):
    """A clause that says what is wrong and, after a semicolon, what to do."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line

    def sentence(self, file: object, unit: str = "line") -> str:
        place = file if self.line is None else f"{file}, {unit} {self.line}"
        return printable(f"{place}: {self.reason}.")

    def refusal(self, file: object, unit: str = "line") -> UserError:
        return UserError(self.sentence(file, unit))


class NotExamples(Problem):
    """The file is something else, such as notes, and need not stop a sync."""


class NoOutputs(NotExamples):
    """It is a document, which may be clean text."""

    def __init__(self, fault: str, remedy: str) -> None:
        super().__init__(f"{fault}; {remedy}, or learn from it as clean text with --restore, --words or --plain-text")


class LeftOut(Problem):
    """Something that is no example, and no fault either. Its reason is the key that a report counts it under."""


class NotFillable(Problem):
    """A row that `rewrite` leaves as it is, and names. Its reason says why."""


LEFT_OUT = {
    "hidden": "hidden",
    "struck_out": "struck out",
    "totals": "of totals",
    "marked_bad": "marked as bad",
    "unpaired": "with no partner in the other document",
}


@contextmanager
def library_errors(reason: str, but: type[Exception] = Problem) -> Iterator[None]:
    """On a damaged file, the libraries for binary formats raise exceptions of every kind."""
    try:
        yield
    except (Problem, but):
        raise
    except Exception as error:
        raise Problem(reason) from error


def missing(name: str, line: int | None = None) -> Problem:
    return Problem(f"{column(name)} is missing; fill it in or remove the row", line)


def column(name: str) -> str:
    return f"column {name}" if name.isdecimal() else shown(name)


def shown(value: object, width: int = 40) -> str:
    """A user's value, quoted and cut to fit inside a sentence."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 1] + "…")
