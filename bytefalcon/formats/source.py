"""What every format offers: its rows, and itself again with columns added."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import BinaryIO, NamedTuple, Protocol, runtime_checkable

from bytefalcon.formats.columns import Layout
from bytefalcon.formats.jsonl import Row
from bytefalcon.formats.problems import Problem
from bytefalcon.formats.text_file import TextFile

# A Problem in place of a row spoils that row alone. One that is raised ends the file.
Rows = Iterable[tuple[int, Row | Problem]]


@dataclass(frozen=True)
class Section:
    """Rows that were read one way: a whole file, or one sheet of a workbook."""

    how: str
    rows: Rows
    layout: Layout | None = None  # Where a header fixes it. Otherwise each row's keys decide.
    unit: str = "line"
    names: Sequence[str] | None = None  # A table's columns. JSON has none, and all its keys are kept with a record.


class Sureness(Enum):
    """Of a row's output, for formats that can show it."""

    TYPED = auto()  # It is the user's, or there is none to give.
    GUESS = auto()
    DOUBT = auto()


class Addition(NamedTuple):
    """What to write in one row, by column. It may have no value for an added column, and one for its own output."""

    cells: Row
    sureness: Sureness = Sureness.TYPED
    column: str | None = None  # The one that has the prediction.


@dataclass(frozen=True)
class Answers:
    """An addition for each row, in the order of reading."""

    added: dict[str, str]  # The name that each column to add has in this file, by what it holds.
    values: Generator[Addition, None, None]
    # To be told how the latest row's prediction will read, where the format does not keep it letter for letter.
    respelt: Callable[[str], None] = lambda spelling: None
    escape_formulas: bool = True  # In CSV, where a cell has no type.

    @property
    def names(self) -> list[str]:
        return list(self.added.values())


class Readable(Protocol):
    def parts(self) -> Iterator[Section]: ...


class TextSource(Readable, Protocol):
    file: TextFile

    def with_answers(self, answers: Answers) -> Iterator[str]: ...


@runtime_checkable
class BinarySource(Readable, Protocol):
    def save_with_answers(self, answers: Answers, file: BinaryIO) -> None: ...


Source = TextSource | BinarySource
