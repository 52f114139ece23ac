"""One task's column of a table: what each cell shows, and which rows are in doubt."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from bytefalcon.corpus.authorship import Author, answer_key
from bytefalcon.corpus.written import Written
from bytefalcon.formats.columns import Layout
from bytefalcon.formats.jsonl import Row
from bytefalcon.formats.problems import Problem
from bytefalcon.rewriting.rows import is_no_answer
from bytefalcon.runtime.proposals import Pair
from bytefalcon.runtime.records import cell_text, trimmed
from bytefalcon.serving.teaching.guessing import Guesser
from bytefalcon.serving.teaching.tables import ShownTable
from bytefalcon.serving.teaching.tasks import PageTask

CHUNK = 250  # Rows.


class State(StrEnum):
    TYPED = "typed"
    GUESS = "guess"
    DOUBT = "doubt"
    EMPTY = "empty"  # There is nothing to guess with.


class Cell(NamedTuple):
    value: str
    state: State
    reason: str = ""
    taught: str | None = None  # What the corpus has for its text.


class Column:
    def __init__(self, task: PageTask, layout: Layout, table: ShownTable, path: Path, guesser: Guesser) -> None:
        self.task, self.layout = task, layout
        self.prompts = [_prompt(layout, row) for row in table.rows]
        self.skipped, self.checked = set[Pair](), 0
        self._typed = self._typed_in_the_file(table, path)
        self._begin(guesser)

    def follow(self, guesser: Guesser) -> None:
        if guesser is not self.guesser:
            self._begin(guesser)

    def cells(self, positions: Sequence[int]) -> list[Cell | None]:
        """None for a row with no text."""
        prompts = [self.prompts[at] for at in positions]
        if new := [prompt for prompt in dict.fromkeys(prompts) if prompt and prompt not in self._cells]:
            self._cells.update(zip(new, self._guessed(new), strict=True))
        return [prompt and self._cell(at, prompt) for at, prompt in zip(positions, prompts, strict=True)]

    def check_more(self) -> None:
        """Look for doubts in the next rows."""
        positions = range(self.checked, min(self.checked + CHUNK, len(self.prompts)))
        cells = zip(positions, self.cells(positions), strict=True)
        self._doubts += (at for at, cell in cells if cell and cell.state is State.DOUBT)
        self.checked = positions.stop

    def doubts(self, skipped: bool) -> list[int]:
        """Among the rows that are checked."""
        return [at for at in self._doubts if (self.prompts[at] in self.skipped) == skipped]

    def _begin(self, guesser: Guesser) -> None:
        self.guesser, self._cells, self._doubts = guesser, dict[Pair, Cell](), list[int]()
        self.checked = 0 if guesser.rewriter else len(self.prompts)

    def _cell(self, at: int, prompt: Pair) -> Cell:
        cell = self._cells[prompt]
        if at in self._typed and trimmed(prompt[1]) not in self.guesser.answered:
            return Cell(self._typed[at], State.TYPED, taught=cell.taught)
        return cell

    def _guessed(self, prompts: list[Pair]) -> list[Cell]:
        cells = []
        found = zip(prompts, self.guesser.taught(prompts), self.guesser.review(prompts), strict=True)
        for (_, text), taught, (value, confidence, reason) in found:
            if taught is not None:
                cells.append(Cell(taught, State.TYPED, taught=taught))
            elif not self.guesser.rewriter:
                cells.append(Cell("", State.EMPTY))
            else:
                shown = "" if is_no_answer(text, value, confidence, reason) else value
                cells.append(Cell(shown, State.DOUBT if reason else State.GUESS, reason))
        return cells

    def _typed_in_the_file(self, table: ShownTable, path: Path) -> dict[int, str]:
        """By position. A sheet that has come back also has guesses of ours, which are made anew."""
        cells = (row.get(self.layout.output or "") for row in table.rows)
        outputs = [None if cell is None or not str(cell).strip() else cell_text(cell) for cell in cells]
        if not any(outputs):
            return {}
        keys = {at: answer_key(prompt[1], outputs[at]) for at, prompt in enumerate(self.prompts) if prompt}
        authors = Written(self.task.origin.work_dir, self.task.origin.data).authorship(path, keys.values(), table.names)
        return {at: own for at, key in keys.items() if (own := outputs[at]) and authors.of(key) is not Author.GUESSED}


def _prompt(layout: Layout, row: Row) -> Pair | None:
    try:
        return layout.prompt(row, "") if layout.has_text(row) else None
    except Problem:
        return None
