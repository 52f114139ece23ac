"""A file in the grid: a page of its rows, with the cells of each task that reads it."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from bytefalcon.corpus.written import Written
from bytefalcon.files import Report, stamp
from bytefalcon.formats.columns import added_as
from bytefalcon.formats.reading import Columns
from bytefalcon.runtime.records import cell_text, trimmed
from bytefalcon.serving.teaching.column import Cell, Column
from bytefalcon.serving.teaching.guessing import Guesser
from bytefalcon.serving.teaching.tables import MOST_ROWS, ShownTable, read_tables
from bytefalcon.serving.teaching.tasks import PageTask
from bytefalcon.text.alignment import segments

PAGE_ROWS = 50
CHECKING_SECONDS = 0.15  # Of one request. The page asks again until all rows are checked.

Position = Annotated[int, msgspec.Meta(ge=0)]


class Window(msgspec.Struct, kw_only=True):
    """Which rows the page wants."""

    name: str
    table: Position | None = None  # By default the first that a task reads.
    start: Position = 0
    only_doubts: bool = False
    find: str = ""
    keep: list[Position] = []  # Rows that the user is at, which must not leave from under their hands.


class Sheet:
    def __init__(self, path: Path, known: list[Columns]) -> None:
        self.path, self._stamp, self.tables = path, stamp(path), read_tables(path, known)
        self._columns: dict[tuple[ShownTable, str, Columns], Column] = {}

    def is_still(self, path: Path) -> bool:
        return path == self.path and stamp(path) == self._stamp

    def columns(self, table: ShownTable, guessers: Mapping[PageTask, Guesser]) -> list[Column]:
        found = []
        for task, guesser in guessers.items():
            fitting = ((own, layout) for own in task.columns_of(self.path) if (layout := table.layout_for(own)))
            if first := next(fitting, None):
                if (key := (table, task.name, first[0])) not in self._columns:
                    self._columns[key] = Column(task, first[1], table, self.path, guesser)
                self._columns[key].follow(guesser)
                found.append(self._columns[key])
        return found

    def table(self, number: int | None, guessers: Mapping[PageTask, Guesser]) -> ShownTable:
        if number is not None and number < len(self.tables):
            return self.tables[number]
        return next((table for table in self.tables if self.columns(table, guessers)), self.tables[0])

    def view(self, window: Window, guessers: Mapping[PageTask, Guesser]) -> Report:
        table = self.table(window.table, guessers)
        columns, rows = self.columns(table, guessers), len(table.rows)
        deadline = time.monotonic() + CHECKING_SECONDS
        while time.monotonic() < deadline and (behind := [column for column in columns if column.checked < rows]):
            min(behind, key=lambda column: column.checked).check_more()

        doubts = {at for column in columns for at in column.doubts(skipped=False)}
        listed: Sequence[int] = sorted(doubts) if window.only_doubts else range(rows)
        if words := window.find.casefold():
            listed = [at for at in listed if words in table.searched[at]]
        start = min(window.start, max(len(listed) - 1, 0) // PAGE_ROWS * PAGE_ROWS)
        shown = sorted({*listed[start : start + PAGE_ROWS], *(at for at in window.keep if at < rows)})
        cells = [column.cells(shown) for column in columns]
        names = self._names_to_show(table, columns)
        return {
            "tables": [own.title for own in self.tables],
            "table": self.tables.index(table),
            "names": names,
            "has_header": table.has_header,
            "columns": list(map(_heading, columns)),
            "rows": [
                {
                    "at": at,
                    "line": table.lines[at],
                    "values": [cell_text(table.rows[at].get(name, "")) for name in names],
                    "fault": table.faults.get(at),
                    "cells": [_described(column, at, own[place]) for column, own in zip(columns, cells, strict=True)],
                }
                for place, at in enumerate(shown)
            ],
            "start": start,
            "page_rows": PAGE_ROWS,
            "listed": len(listed),
            "total": rows,
            "is_cut": rows == MOST_ROWS,
            "checked": min((column.checked for column in columns), default=rows),
            "doubts": len(doubts),
            "skipped": len({at for column in columns for at in column.doubts(skipped=True)}),
        }

    def _names_to_show(self, table: ShownTable, columns: list[Column]) -> list[str]:
        """Not the columns of answers, nor our marks from an earlier filling."""
        records = [Written(column.task.origin.work_dir, column.task.origin.data) for column in columns]

        def is_ours(left: str, name: str) -> bool:
            is_review = added_as(name, table.names) == "review"
            return is_review and any(written.is_our_column(name, left, values=()) for written in records)

        outputs, neighbours = (
            {column.layout.output for column in columns},
            zip(["", *table.names], table.names, strict=False),
        )
        return [name for left, name in neighbours if name not in outputs and not is_ours(left, name)]


def _heading(column: Column) -> Report:
    layout = column.layout
    return {"task": column.task.name, "texts": layout.joined or [layout.text], "output": layout.output}


def _described(column: Column, at: int, cell: Cell | None) -> Report | None:
    if not (cell and (prompt := column.prompts[at])):
        return None
    instruction, text = prompt
    return cell._asdict() | {
        "instruction": instruction,
        "text": text,
        "diff": segments(text, cell.value) if cell.value else [],
        "is_answered": trimmed(text) in column.guesser.answered,
        "is_skipped": prompt in column.skipped,
    }
