"""What every format offers: its rows, and itself again with columns added."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Protocol, runtime_checkable

from bytefalcon.corpus.columns import Layout
from bytefalcon.corpus.jsonl import Row
from bytefalcon.corpus.problems import Problem
from bytefalcon.corpus.readers.text import TextFile

# A Problem in place of a row spoils that row alone. One that is raised ends the file.
Rows = Iterable[tuple[int, Row | Problem]]


@dataclass(frozen=True)
class Part:
    """Rows that were read one way: a whole file, or one sheet of a workbook."""

    how: str
    rows: Rows
    layout: Layout | None = None  # Where a header fixes it. Otherwise each row's keys decide.
    unit: str = "line"


@dataclass(frozen=True)
class Answers:
    """The columns to add, and the values for each row in the order of reading.

    A row may have no value for some of them, and one for its own output column.
    """

    names: list[str]
    values: Iterator[Row]
    escape_formulas: bool = True  # In CSV, where a cell has no type.


class Readable(Protocol):
    def parts(self) -> Iterator[Part]: ...


class TextSource(Readable, Protocol):
    file: TextFile

    def with_answers(self, answers: Answers) -> Iterator[str]: ...


@runtime_checkable
class BinarySource(Readable, Protocol):
    def save_with_answers(self, answers: Answers, file: BinaryIO) -> None: ...


Source = TextSource | BinarySource
