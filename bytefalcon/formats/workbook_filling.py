"""Answers into one sheet, in cells like those that the user typed, and new columns beside the table."""

from collections import Counter
from itertools import count

from bytefalcon.formats.open_workbook import OpenWorkbook
from bytefalcon.formats.source import Addition, Answers, Sureness
from bytefalcon.formats.tables import MARK, Table
from bytefalcon.formats.workbook_cells import Editor
from bytefalcon.formats.workbook_numbers import format_of, formatted, value_of
from bytefalcon.formats.worksheets import Lines

TEXT, GENERAL = "@", "General"


class Filling:
    def __init__(self, book: OpenWorkbook, editor: Editor, title: str, table: Table, answers: Answers) -> None:
        self._sheet, self._styles, self._epoch = editor.sheet(title), editor.styles, book.epoch
        self._table, self._answers = table, answers
        self._output = table.names.index(table.layout.output) + 1 if table.layout.output in table.names else None
        taken, answered = self._survey(book.lines(title))
        for span in book.merged(title):
            if span.max_row >= table.header:
                taken.update(range(span.min_col, span.max_col + 1))
        self._typed_format = self._format_of_examples(answered)
        self._added = self._add_columns([name for name in answers.names if name not in table.names], taken)

    def write(self, number: int, names: list[str], addition: Addition) -> None:
        """`names` are those of this row's cells."""
        for name, value in addition.cells.items():
            column = self._added.get(name) or names.index(name) + 1
            if value == "" and self._sheet.cell(number, column) is None:
                continue
            style = self._sheet.style(number, column)
            if name == addition.column:
                value, code = self._as_typed(value, style, is_output=column == self._output)
                style = self._styles.like(style, code, addition.sureness)
            elif name == self._answers.added.get("review"):
                value = self._table.spelt(value, is_reason=True)
            self._sheet.put(number, column, value, style)
        if addition.column in names and addition.column not in addition.cells:
            column = names.index(addition.column) + 1
            style = self._sheet.style(number, column)
            if (tinted := self._styles.like(style, None, addition.sureness)) != style:
                self._sheet.restyle(number, column, tinted)

    def _as_typed(self, text: str, style: int, is_output: bool) -> tuple[str | float, str | None]:
        """The value, and the format to give it. With no example to follow, it is as if typed into this cell."""
        code = self._typed_format
        if code is None and is_output:
            own = self._styles.number_format(style)
            code = format_of(text) if own == GENERAL else own
        if code is None or code == TEXT or (value := value_of(text, code, self._epoch)) is None:
            return text, None
        self._answers.respelt(formatted(value, code, self._epoch))
        return value, code

    def _survey(self, lines: Lines) -> tuple[set[int], list[int]]:
        """The columns that hold anything from the header down, and the rows below it that have an output.

        With no header, our earlier marks take no column, so the new ones replace them.
        """
        header, used, taken, answered = self._table.header, set[int](), set[int](), []
        for number, cells in lines:
            used.update(holding := cells.holding())
            if not header:
                holding = [at for at in holding if at in cells.unseen or not cells[at].startswith(MARK)]
            if number >= header:
                taken.update(holding)
            if self._output and number > header and self._output - 1 in holding:
                answered.append(number)
        self._sheet.width = 1 + max(used, default=0)
        return {at + 1 for at in taken}, answered

    def _format_of_examples(self, answered: list[int]) -> str | None:
        """The commonest among the outputs of those rows. Text counts as a format."""
        formats = Counter[str]()
        for number in answered:
            cell = self._sheet.cell(number, self._output or 0)
            code = self._styles.number_format(int(cell.get("s", 0)))
            formats[code if cell.get("t", "n") in ("n", "d") else TEXT] += 1
        numeric = Counter({code: cells for code, cells in formats.items() if code != TEXT})
        if numeric.total() > formats[TEXT]:
            return numeric.most_common(1)[0][0]
        return TEXT if formats else None

    def _add_columns(self, new: list[str], taken: set[int]) -> dict[str, int]:
        """In the first columns to the right that are free all the way down. A style alone does not take a column."""
        sheet, header, names = self._sheet, self._table.header, self._table.names
        own = self._output or next(n for n, name in enumerate(names, 1) if name in self._table.layout.columns)
        start = (sheet.right_edge(header, own) or len(names)) + 1
        free = (column for column in count(start) if column not in taken and not sheet.is_in_a_table(column, header))
        added = {name: next(free) for name in new}
        for name, column in added.items() if header else ():
            sheet.put(header, column, name, self._styles.like(sheet.style(header, own), None, Sureness.TYPED))
            sheet.take_in(header, own, column, name)
        return added
