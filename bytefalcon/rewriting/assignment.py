"""What `rewrite` is asked to do to a file, and the count of what it did."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, NamedTuple, Protocol, TypeVar

from bytefalcon.console import Update
from bytefalcon.formats.jsonl import Row
from bytefalcon.rewriting.workers import in_workers, useful_workers
from bytefalcon.runs import Origin
from bytefalcon.runtime.proposals import Pair

Predict = Callable[
    [list[Pair]], list[Row]
]  # For each, a `prediction`, and perhaps a `review`, a `confidence` and its `changes`.

CHUNK_ROWS = 512
REMEMBERED_BYTES, ROW_BYTES = 20_000_000, 500  # Of predictions, for the texts that come again.
LISTED = 20


class Assignment(NamedTuple):
    predict: Predict
    columns: list[str]  # Those that are written.
    origin: Origin  # The corpus that the file may come back to.
    fill: bool = False  # Whether predictions go into the empty cells of the output column.
    escape_formulas: bool = True
    repeatable: bool = True  # Whether a text always gets the same prediction.
    worker_seconds: float | None = None  # To start another process with `predict`, if it may be sent to one.
    tells_reasons: bool = True  # Whether they are printed, for lines and documents, which have no column for them.
    prefix: str = ""  # Of the names of the columns that are added, where several tasks add some.
    answered: frozenset[str] = frozenset()  # Trimmed texts whose predictions are the user's own, and replace any other.


class Doubt(NamedTuple):
    place: str  # Such as "row", or "sheet 'May' row".
    line: int
    reason: str


@dataclass
class Tally:
    read_as: str = ""
    unit: str = "row"
    rows: int = 0
    predicted: int = 0  # In filling, the empty cells that got an answer.
    changed: int = 0
    guessed_again: int = 0  # Cells in which an earlier guess of ours gave way to another.
    left_empty: int = 0
    for_review: int = 0
    doubts: list[Doubt] = field(default_factory=list)  # The first few.
    changes: list[Row] | None = None  # Those of a document.
    review_column: str | None = None
    sheets_left_out: list[str] = field(default_factory=list)
    kept: str | None = None  # Where the file that was replaced is now.

    def doubt(self, doubt: Doubt) -> None:
        self.for_review += 1
        if self.for_review <= LISTED:
            self.doubts.append(doubt)


class Asking(Protocol):
    @property
    def prompt(self) -> Pair | None: ...


Asked = TypeVar("Asked", bound=Asking)


def predicted(rows: Iterator[Asked], assignment: Assignment, total: int, update: Update) -> Iterator[tuple[Asked, Row]]:
    """Each row with its prediction, which is empty if it has no prompt."""
    remembered = _Remembered(assignment.repeatable)
    chunks = map(remembered.ask, iter(lambda: list(islice(rows, CHUNK_ROWS)), []))
    done = 0
    for (chunk, answers, new), made in _answered(chunks, assignment, total):
        update(done / total, f"{done:,} of {total:,}")
        done += len(chunk)
        if assignment.repeatable:
            answers |= remembered.note(new, made)
            yield from ((row, answers[row.prompt] if row.prompt else {}) for row in chunk)
        else:
            in_turn = iter(made)
            yield from ((row, next(in_turn) if row.prompt else {}) for row in chunk)


class Chunk(NamedTuple, Generic[Asked]):
    rows: list[Asked]
    known: dict[Pair, Row]  # The predictions that they have already,
    new: list[Pair]  # and the prompts that still need one.


def _answered(
    chunks: Iterator[Chunk[Asked]], assignment: Assignment, total: int
) -> Iterator[tuple[Chunk[Asked], list[Row]]]:
    """Chunks are predicted here, until their pace shows that the rest would repay starting other processes."""
    left = total
    for chunk in chunks:
        started = time.perf_counter()
        made = assignment.predict(chunk.new)
        predicted_at, left = time.perf_counter(), left - len(chunk.rows)
        yield chunk, made
        if assignment.worker_seconds:
            to_come = left / len(chunk.rows)
            work, writing = to_come * (predicted_at - started), to_come * (time.perf_counter() - predicted_at)
            if workers := useful_workers(work, assignment.worker_seconds, writing):
                yield from in_workers(assignment.predict, ((chunk, chunk.new) for chunk in chunks), workers)


class _Remembered:
    """The predictions for texts that may come again."""

    def __init__(self, is_kept: bool) -> None:
        self._is_kept, self._known, self._size = is_kept, dict[Pair, Row](), 0

    def ask(self, rows: list[Asked]) -> Chunk[Asked]:
        prompts = [row.prompt for row in rows if row.prompt]
        if not self._is_kept:
            return Chunk(rows, {}, prompts)
        known = {prompt: self._known[prompt] for prompt in prompts if prompt in self._known}
        return Chunk(rows, known, [prompt for prompt in dict.fromkeys(prompts) if prompt not in known])

    def note(self, prompts: list[Pair], made: list[Row]) -> dict[Pair, Row]:
        if self._size > REMEMBERED_BYTES:
            self._known, self._size = {}, 0
        self._known |= (new := dict(zip(prompts, made, strict=True)))
        self._size += sum(ROW_BYTES + 2 * len(text) for _, text in prompts)
        return new
