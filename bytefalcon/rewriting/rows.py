"""What to write in each row of a table. The file is looked through once, and then answered as it is written."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

from bytefalcon.console import Update, note, warn
from bytefalcon.corpus import accidents
from bytefalcon.corpus.authorship import BLANK, Answer, Author, Authorship, answer_key
from bytefalcon.corpus.revision import cleared_answers
from bytefalcon.corpus.spool import Spool
from bytefalcon.corpus.sync import current_ledger
from bytefalcon.corpus.written import Draft, Written
from bytefalcon.errors import UserError
from bytefalcon.files import stamp
from bytefalcon.formats.columns import Layout, added_as
from bytefalcon.formats.json_files import JsonFile
from bytefalcon.formats.jsonl import Row, dumps, utf8
from bytefalcon.formats.plain_text import Lines
from bytefalcon.formats.problems import NotFillable, Problem
from bytefalcon.formats.reader import Reader
from bytefalcon.formats.source import Addition, Answers, Source, Sureness
from bytefalcon.rewriting.assignment import Assignment, Doubt, Tally, predicted
from bytefalcon.runtime.proposals import Pair
from bytefalcon.runtime.records import cell_text, trimmed

CLEARED = "you cleared this answer; a cycle will forget it"
LIKELY = 0.5


def is_no_answer(text: str, prediction: str, confidence: float, review: str) -> bool:
    """A model that gives up returns the text, which must not pass for a clean value."""
    return prediction == text and bool(review) and confidence < LIKELY


class TableRow(NamedTuple):
    place: str
    line: int
    cells: Row
    asked: Pair | None = None  # Its instruction and text, if it has a text.
    output: str | None = None
    output_column: str | None = None
    author: Author = Author.TYPED  # Of its output.
    prompt: Pair | None = None  # `asked`, if it is to be predicted.
    obstacle: str = ""  # Why it cannot be.
    is_answered: bool = False  # Whether its prediction is the user's own answer.


class RowAnswers:
    def __init__(
        self, source: Source, path: Path, reader: Reader, assignment: Assignment, written: Written, draft: Draft
    ) -> None:
        self._source, self._path, self._reader, self._assignment = source, path, reader, assignment
        self._written, self._draft = written, draft
        self._authors, self._cleared = Authorship(), set[tuple[str, str | None]]()
        self._spelling: str | None = None

    def answers(self, tally: Tally, update: Update) -> Answers:
        """Every row is checked before the first is predicted."""
        reader, keys, look_alikes = self._reader, Spool(2), defaultdict[str, set[str]](set)
        for row in self._rows(reader):
            tally.rows += 1
            if row.asked and row.output_column:
                keys.append(answer_key(row.asked[1], row.output))
            for name, cell in row.cells.items():
                if cell not in (None, "") and added_as(name, reader.names):
                    look_alikes[name].add(cell_text(cell))
        reader.require_columns_used()
        self._find_authors(keys)
        if self._assignment.fill:
            self._cleared = self._cleared_since_synced()

        roles = [role for role in self._assignment.columns if role != "prediction" or not self._assignment.fill]
        added = {role: self._column_for(self._assignment.prefix + role, look_alikes) for role in roles}
        lacking = {"output": reader.reading.only[0].output or ""} if reader.reading.adds_output else {}
        tally.read_as, tally.sheets_left_out = reader.how, list(getattr(self._source, "left_out", ()))
        if not isinstance(self._source, Lines):
            tally.review_column = added.get("review")
            if reader.texts:
                note(f"Taking the texts from {reader.texts}.")
            for name in added.values():
                self._draft.note_column(name, beside=[*reader.names, *lacking.values(), *added.values()])
        return Answers(
            lacking | added, self._additions(added, tally, update), self._respell, self._assignment.escape_formulas
        )

    def _find_authors(self, keys: Spool) -> None:
        """The empty rows are many, and matter only if some output may be ours or a correction of ours."""

        def answers() -> Iterator[Answer]:
            return ((text, output) for text, output in keys)

        names, labelled = list(self._reader.names), (answer for answer in answers() if answer[1] != BLANK)
        at_most = self._written.authorship(self._path, labelled, names)
        if at_most.guessed or at_most.corrected:
            self._authors = self._written.authorship(self._path, answers(), names)
        if self._assignment.fill and self._authors.guessed:
            with suppress(UserError):  # Saving the output's own record says why.
                self._written.save(Draft.of_file(answers(), self._authors), self._path)

    def _column_for(self, role: str, look_alikes: dict[str, set[str]]) -> str:
        """The first of `review`, `review 2` and so on that the file lacks, or has from us."""
        names = {name.casefold(): (left, name) for left, name in pairwise(["", *self._reader.names])}
        for wanted in (role if number == 1 else f"{role} {number}" for number in count(1)):
            if wanted.casefold() not in names:
                break
            left, name = names[wanted.casefold()]
            if name == wanted and self._written.is_our_column(name, left, look_alikes[name]):
                break
        return wanted

    def _cleared_since_synced(self) -> set[tuple[str, str | None]]:
        """Until the next sync, the corpus still has an answer whose cell the user has emptied."""
        origin = self._assignment.origin
        if origin.data.exists():
            with suppress(UserError), current_ledger(origin.work_dir, origin.data) as ledger:
                if (last := ledger.last_added(self._path)) and last.stamp != stamp(self._path):
                    rows = self._rows(Reader(self._reader.reading))
                    now = [accidents.Row(row.line, row.asked[1], row.output) for row in rows if row.asked]
                    return cleared_answers(ledger, last.batch, now)
        return set()

    def _additions(self, added: dict[str, str], tally: Tally, update: Update) -> Generator[Addition, None, None]:
        rows = self._rows(Reader(self._reader.reading))
        for row, answer in predicted(rows, self._assignment, tally.rows, update):
            prediction, review = self._offered(row, answer)
            self._count(row, prediction, review, tally)
            column = row.output_column if self._assignment.fill else added["prediction"]
            # A row that has no prediction loses its old marks.
            cells = {name: answer.get(role, "") for role, name in added.items() if role in answer or name in row.cells}
            if review and "review" in added:
                cells[added["review"]] = review
            if prediction is not None and column:
                cells[column] = prediction
            is_guess = row.prompt and not row.is_answered
            sureness = Sureness.DOUBT if review else Sureness.GUESS if is_guess else Sureness.TYPED
            self._spelling = prediction
            for name in added.values():
                if name != column:
                    self._note_mark(name, cells.get(name, ""))
            try:
                yield Addition(cells, Sureness.TYPED if row.obstacle else sureness, column)
            finally:  # By now the format has written the row, and has said if it respelt the prediction.
                if self._assignment.fill:
                    self._note_filled(row, prediction)
                else:
                    self._note_predicted(row, prediction, added["prediction"])

    def _offered(self, row: TableRow, answer: Row) -> tuple[str | None, str]:
        """The prediction, unless it is no answer to put in the user's column, and the reason to look at the row."""
        if not row.prompt:
            return None, row.obstacle
        text, prediction, review = row.prompt[1], answer["prediction"], answer.get("review", "")
        if self._assignment.fill and (trimmed(text), prediction) in self._cleared:
            return None, CLEARED
        gave_up = is_no_answer(text, prediction, answer.get("confidence", 0), review)
        return (None if self._assignment.fill and gave_up else prediction), review

    def _count(self, row: TableRow, prediction: str | None, review: str, tally: Tally) -> None:
        was_filled = self._assignment.fill and row.output is not None
        if prediction is None:
            if review and not was_filled:
                tally.left_empty += 1
        elif was_filled:
            tally.guessed_again += prediction != row.output
        else:
            tally.predicted += 1
        if row.prompt and prediction is not None:
            tally.changed += prediction != row.prompt[1]
        if review:
            is_line = isinstance(self._source, Lines)
            place = "row" if row.place == "line" and not is_line else row.place
            tally.doubt(Doubt(place, row.line, review))
            if is_line and self._assignment.tells_reasons:
                warn(f"Line {row.line}: {review}")

    def _respell(self, spelling: str) -> None:
        self._spelling = spelling

    def _note_mark(self, column: str, value: str | float) -> None:
        if value != "" and not isinstance(self._source, Lines):
            self._draft.note_mark(column, value)

    def _note_filled(self, row: TableRow, prediction: str | None) -> None:
        """What the row's output column now has."""
        if row.asked and prediction is None:
            self._draft.note_output(answer_key(row.asked[1], row.output), row.author)
        elif row.asked:
            author = Author.TYPED if row.is_answered else Author.GUESSED
            self._draft.note_output(answer_key(row.asked[1], self._spelling), author)

    def _note_predicted(self, row: TableRow, prediction: str | None, column: str) -> None:
        """The prediction, which may be moved into the output column later, and any output that the row has."""
        if not row.asked or self._spelling is None:
            return
        text = row.asked[1]
        if row.output is not None:
            self._draft.note_output(answer_key(text, row.output), row.author)
        others = [
            value for name, value in row.cells.items() if not added_as(name, row.cells) and name != row.output_column
        ]
        # A column of outputs that we were not told of may have the same, and the text's own column does not count.
        is_theirs = others.count(prediction) > (1 if prediction == text else 0)
        self._draft.note_output(answer_key(text, self._spelling), Author.TYPED if is_theirs else Author.GUESSED)
        self._note_mark(column, self._spelling)

    def _rows(self, reader: Reader) -> Iterator[TableRow]:
        for number, cells, layout in reader.rows(self._source):
            if isinstance(layout, NotFillable):
                yield TableRow(reader.unit, number, cells, obstacle=layout.reason)
                continue
            try:
                if isinstance(layout, Problem):
                    raise layout
                yield self._row(reader.unit, number, cells, layout)
            except Problem as problem:
                raise Problem(problem.reason, number) from None

    def _row(self, place: str, number: int, cells: Row, layout: Layout) -> TableRow:
        if self._assignment.fill and not layout.output:
            raise Problem("a conversation has no output to fill; leave out --fill")
        if isinstance(self._source, JsonFile):
            dumps(cells)  # What cannot be written is better found now.
        if self._assignment.fill and not layout.has_text(cells):
            return TableRow(place, number, cells)
        asked = layout.prompt(cells, self._reader.reading.instruction or "")
        utf8("".join(asked))
        output, author = cells.get(layout.output or ""), Author.TYPED
        if output is not None:
            author = self._authors.of(answer_key(asked[1], output := cell_text(output)))
        # A guess of ours that still stands is as an empty cell, and gets what the model would say now.
        is_open = not self._assignment.fill or output is None or author is Author.GUESSED
        is_answered = trimmed(asked[1]) in self._assignment.answered
        prompt = asked if is_open or is_answered else None
        return TableRow(place, number, cells, asked, output, layout.output, author, prompt, is_answered=is_answered)
