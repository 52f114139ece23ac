"""A file's tables, held in memory to be shown."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from pathlib import Path

from bytefalcon.console import silenced
from bytefalcon.formats.columns import Layout, chosen_layout
from bytefalcon.formats.jsonl import Row
from bytefalcon.formats.problems import NotFillable, Problem
from bytefalcon.formats.reader import open_source
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.formats.source import Section
from bytefalcon.runtime.records import cell_text

MOST_ROWS = 200_000  # Of a table. The rest are not shown, and are filled all the same.


@dataclass(eq=False)
class ShownTable:
    title: str
    names: list[str]
    lines: list[int]
    rows: list[Row]
    faults: dict[int, str]  # By a row's position, why it has no cells.

    @property
    def has_header(self) -> bool:
        return not all(map(str.isdecimal, self.names))

    @cached_property
    def searched(self) -> list[str]:
        return ["\n".join(map(cell_text, row.values())).casefold() for row in self.rows]

    def layout_for(self, columns: Columns) -> Layout | None:
        """It need not have the output column yet."""
        return chosen_layout(self.names, columns, Reading(only=(columns,), adds_output=True))

    def column_for_answers(self, text: str, taken: list[str]) -> str:
        """The empty one beside the text's, or else a new one."""
        after = self.names[self.names.index(text) + 1 :] if text in self.names else []
        if after and after[0] not in taken and not any(row.get(after[0]) for row in self.rows):
            return after[0]
        numbered = (f"{text} clean" if number == 1 else f"{text} clean {number}" for number in count(1))
        wanted = numbered if self.has_header else map(str, count(1))
        return next(name for name in wanted if name not in (*self.names, *taken))


def read_tables(path: Path, known: list[Columns], most_rows: int = MOST_ROWS) -> list[ShownTable]:
    """Columns that are `known` tell where its header is."""
    reading = Reading(remembered=tuple(known), takes_any_table=True, needs_output=False, to_rewrite=True)
    try:
        with silenced():
            tables = [_shown(part, most_rows) for part in open_source(path, reading).parts()]
        if not (found := [table for table in tables if table and any(table.rows)]):
            raise Problem("it has no rows; add some")
    except Problem as problem:
        raise problem.refusal(path.name) from None
    return found


def _shown(part: Section, most_rows: int) -> ShownTable | None:
    if not (read := list(islice(part.rows, most_rows))):
        return None
    faults = {at: row for at, (_, row) in enumerate(read) if isinstance(row, Problem)}
    if len(faults) == len(read) and not isinstance(faults[0], NotFillable):
        raise Problem(faults[0].reason, read[0][0])
    rows = [row if isinstance(row, dict) else {} for _, row in read]
    names = list(part.names or dict.fromkeys(name for row in rows for name in row))
    title = part.unit.removesuffix(" row").removeprefix("sheet ")[1:-1] if part.unit.startswith("sheet ") else ""
    return ShownTable(title, names, [line for line, _ in read], rows, {at: own.reason for at, own in faults.items()})
