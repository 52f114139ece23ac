"""What `rewrite` is asked to do to a file, and the count of what it did."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

from bytefalcon.console import Update
from bytefalcon.formats.jsonl import Row
from bytefalcon.runs import Origin
from bytefalcon.runtime.proposals import Pair

Predict = Callable[[list[Pair]], list[Row]]  # For each, a `prediction`, and perhaps a `review` and a `confidence`.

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
    tells_reasons: bool = True  # Whether they are printed, for lines and documents, which have no column for them.
    prefix: str = ""  # Of the names of the columns that are added, where several tasks add some.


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
    done, known, size = 0, dict[Pair, Row](), 0
    while chunk := list(islice(rows, CHUNK_ROWS)):
        update(done / total, f"{done:,} of {total:,}")
        done, prompts = done + len(chunk), [row.prompt for row in chunk if row.prompt]
        if size > REMEMBERED_BYTES:
            known, size = {}, 0
        if assignment.repeatable:
            new = [prompt for prompt in dict.fromkeys(prompts) if prompt not in known]
            known |= zip(new, assignment.predict(new), strict=True)
            size += sum(ROW_BYTES + 2 * len(text) for _, text in new)
        answers = map(known.__getitem__, prompts) if assignment.repeatable else iter(assignment.predict(prompts))
        yield from ((row, next(answers) if row.prompt else {}) for row in chunk)
