"""The pairs of a text column and an output column that a file has, from a look at its first rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bytefalcon.console import silenced
from bytefalcon.formats.columns import Layout, chosen_layout
from bytefalcon.formats.evidence import evident_pairs
from bytefalcon.formats.jsonl import Row
from bytefalcon.formats.problems import Problem
from bytefalcon.formats.reader import Reader, open_examples
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.formats.source import Section
from bytefalcon.formats.tables import EVIDENCE_ROWS
from bytefalcon.runtime.records import Record

MOST_EXAMPLES = 60


@dataclass(frozen=True, eq=False)
class ColumnPair:
    columns: Columns | None  # None for conversations.
    examples: list[Record]  # The first few.
    sheet: int = 0  # The pairs of one sheet are all different tasks.
    is_alone: bool = True  # In its sheet.
    is_in_a_table: bool = True


class Survey(NamedTuple):
    pairs: list[ColumnPair]
    names: list[str]  # Of all the file's columns.


def survey(path: Path, reading: Reading) -> Survey:
    """Nothing, for a file that cannot be read. Whoever reads it in full will say why."""
    pairs, names = list[ColumnPair](), list[str]()
    reading = replace(reading, takes_any_pair=True)
    try:
        with silenced():
            for sheet, part in enumerate(open_examples(path, reading).parts()):
                reader = Reader(reading)
                rows = [row for _, row, _ in islice(reader.rows(_OnePart(part)), EVIDENCE_ROWS)]
                names += reader.names
                layouts, is_table = _layouts(reader, rows), part.names is not None
                for layout in layouts:
                    examples = list(islice(_examples(layout, rows), MOST_EXAMPLES))
                    pairs.append(ColumnPair(layout.pair, examples, sheet, len(layouts) == 1, is_table))
    except (Problem, OSError):
        return Survey([], [])
    return Survey(pairs, names)


def are_alike(one: Columns, other: Columns) -> bool:
    """Whatever their case."""
    return str(one._replace(instruction=None)).casefold() == str(other._replace(instruction=None)).casefold()


class _OnePart(NamedTuple):
    part: Section

    def parts(self) -> Iterator[Section]:
        yield self.part


def _layouts(reader: Reader, rows: list[Row]) -> list[Layout]:
    """The one that a reader takes, those that tasks have had, and those that the rows show. No output is in two."""
    if not reader.layouts:
        return []
    first, names, reading = reader.layouts[0], list(reader.names), reader.reading
    if not first.pair or not reading.needs_output or (reading.columns and reading.columns == first.chosen):
        return [first]
    # Under the usual names, another column made from the same text is only a by-product.
    evident = [pair for pair in evident_pairs(names, rows) if first.chosen or pair.text not in first.columns]
    layouts = {first.output: first}
    for columns in *reading.remembered, *evident:
        layout = chosen_layout(names, columns, reading)
        if layout and not columns.numbered and layout.output not in first.columns:
            layouts.setdefault(layout.output, layout)
    return sorted(layouts.values(), key=lambda layout: names.index(layout.output) if layout.output in names else 0)


def _examples(layout: Layout, rows: list[Row]) -> Iterator[Record]:
    for row in rows:
        try:
            found = layout.examples(row, "") if layout.output and not layout.is_unlabelled(row) else []
        except Problem:
            continue
        yield from (example[0] for example in found if isinstance(example, tuple))
