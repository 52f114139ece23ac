"""The one reader behind every command: a file of any format, as examples."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bytefalcon.corpus import limits
from bytefalcon.corpus.columns import Layout, find_layout, unclear
from bytefalcon.corpus.jsonl import format_line
from bytefalcon.corpus.problems import Problem, missing
from bytefalcon.corpus.readers.formats import open_examples
from bytefalcon.corpus.readers.source import Readable
from bytefalcon.corpus.reading import Columns, Reading
from bytefalcon.corpus.records import Record
from bytefalcon.corpus.values import Row
from bytefalcon.errors import UserError

MOST_KEY_SETS = 1024


class Reader:
    """Reads one file, and keeps account of how."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.unit = "line"
        self._ways: list[tuple[str, dict[Layout, None]]] = []

    @property
    def how(self) -> str:
        ways = [": ".join(filter(None, [how, " or ".join(map(str, used))])) for how, used in self._ways]
        return "; ".join(ways)

    @property
    def chosen(self) -> set[Columns]:
        return {layout.chosen for _, used in self._ways for layout in used if layout.chosen}

    def examples(self, source: Readable) -> Iterator[tuple[int, Record, bytes] | Problem]:
        """Each record with its line number and its line of the corpus, or what is wrong with its row."""
        instruction = self.reading.instruction or ""
        for number, row, layout in self.rows(source):
            try:
                if isinstance(layout, Problem):
                    raise layout
                found = layout.documents(row) if self.reading.plain else layout.examples(row, instruction)
                yield from [(number, record, format_line(record, extras)) for record, extras in found]
            except Problem as problem:
                yield Problem(problem.reason, number)

    def rows(self, source: Readable) -> Iterator[tuple[int, Row, Layout | Problem]]:
        for part in source.parts():
            self.unit = part.unit
            used: dict[Layout, None] = {part.layout: None} if part.layout else {}
            self._ways.append((part.how, used))
            known: dict[tuple[str, ...], Layout] = {}
            start = 0
            for number, row in part.rows:
                start = start if used else number
                if isinstance(row, Problem):
                    yield number, {}, row
                elif layout := part.layout or known.get(keys := tuple(row)):
                    yield number, row, layout
                else:
                    found = self._layout(keys, next(iter(used), None), start)
                    if isinstance(found, Layout) and len(known) < MOST_KEY_SETS:
                        known[keys], used[found] = found, None
                    yield number, row, found

    def _layout(self, keys: tuple[str, ...], first: Layout | None, start: int) -> Layout | Problem:
        """`first` is the layout of the first row that had one, on line `start`."""
        if len(keys) > limits.COLUMNS:
            return Problem(limits.TOO_WIDE)
        layout = find_layout(keys, self.reading)
        if first and (layout is None or not (layout.text or layout.chat)):
            return first  # Then the row is told what it lacks, and is not taken for another layout.
        if first and layout and not (first.text or first.chat) and layout.text and not layout.alpaca:
            raise missing(layout.text, start)  # It only looked like an Alpaca row with no input.
        return layout or unclear(keys, self.reading)

    def require_columns_used(self) -> None:
        """A misspelt --columns must not fall back on the usual names in silence."""
        if self.reading.columns and self._ways and self.reading.columns not in self.chosen:
            raise Problem(f"--columns {self.reading.columns} does not match it ({self.how}); check the names")

    @contextmanager
    def refusing(self, name: object) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            raise problem.refusal(name, self.unit) from None


def read_examples(path: Path, reading: Reading) -> Iterator[Record]:
    """Every example in a file, in order. The first bad row stops it."""
    require_file(path)
    reader = Reader(reading)
    with reader.refusing(path):
        for example in reader.examples(open_examples(path, reading)):
            if isinstance(example, Problem):
                raise example
            yield example[1]
        reader.require_columns_used()


def require_file(path: Path) -> None:
    if not path.is_file():
        found = "is not a regular file" if path.exists() else "does not exist"
        raise UserError(f"{path} {found}; give the path of a file.")
