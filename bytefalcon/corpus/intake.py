"""One entry of the inbox into the ledger, whole or not at all, with a report of what became of it."""

import hashlib
import shlex
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from bytefalcon.console import counted
from bytefalcon.corpus.inbox import Arrival, at_rest
from bytefalcon.corpus.ledger import KnownFile, Ledger
from bytefalcon.corpus.revision import Revision
from bytefalcon.corpus.written import Draft, Written
from bytefalcon.files import Report, sha256_file, stamp
from bytefalcon.formats.jsonl import dumps
from bytefalcon.formats.problems import LEFT_OUT, LeftOut, NotExamples, Problem
from bytefalcon.formats.reader import Reader, Unlabelled, open_examples
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.runtime.records import Record

CONTEXT_BYTES = 4096 - 4  # The default context, less the ids that frame a record.
CORRECTIONS = "correction-*.jsonl"  # As the page names its files, which have their task's name before the ending.
LISTED = 20
SAMPLES = 3
MOST_REJECTED_BEFORE_A_GOOD_ROW = 10_000


@dataclass
class FileReport:
    path: str
    status: str = "read"  # Or unchanged, undone, held, waiting, ignored, invalid.
    message: str | None = None
    read_as: str | None = None
    archived: str | None = None  # Where it was moved to.
    rows: int = 0
    added: int = 0
    duplicates: int = 0
    deleted: int = 0
    replaced: int = 0
    cleared: int = 0
    unlabelled: int = 0
    guesses: int = 0  # Of the unlabelled.
    rejected: int = 0
    conflicting: int = 0
    too_long: int = 0
    without_instruction: int = 0
    hidden: int = 0
    struck_out: int = 0
    totals: int = 0
    marked_bad: int = 0
    unpaired: int = 0
    rejections: list[dict[str, Any]] = field(default_factory=list)
    conflicting_lines: list[int] = field(default_factory=list)
    samples: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Intake:
    """What the batches of one sync share."""

    ledger: Ledger
    written: Written
    turn: int
    seed: int
    skip_rows: bool
    told: bool  # Whether this very command was given flags about reading.
    is_alone: bool  # Whether the inbox has one file, so that those flags can be meant for no other.
    accepted: frozenset[Path]  # Files that are taken though they look like an accident.
    afresh: bool  # Whether each is read in any case, and what only its earlier readings had is undone.


class FileBatch:
    def __init__(self, entry: Arrival, reading: Reading) -> None:
        self.paths, self.ignored, self.busy = entry
        self.reader = Reader(reading)
        self.report = FileReport(str(self.paths[0]))
        self.stamps: list[str] = []
        self.removed = self.restored = 0  # Of its earlier reading, if this one replaces that.
        self.as_found: Draft | None = None  # If it is a file that we wrote, or an edit of one.
        self._reads_again = False
        self.corrects = self.paths[0].match(CORRECTIONS)
        restore = f"{','.join(reading.restore)}\n" if reading.restore else ""
        self.flags = f"{reading.columns or ''}\n{reading.instruction or ''}\n{restore}{reading.encoding or ''}"

    def may_be_archived(self, busy: set[Path]) -> bool:
        """Only a file that the corpus has all of, and that has not changed since."""
        whole = self.report.status in ("read", "unchanged") and not self.report.rejected
        return whole and at_rest(self.paths, self.stamps) and busy.isdisjoint(path.resolve() for path in self.paths)

    def as_report(self, samples: bool) -> Report:
        return {key: value for key, value in asdict(self.report).items() if samples or key != "samples"}

    def take(self, intake: Intake, update: Callable[[str], None]) -> None:
        if self.ignored:
            return self._leave("ignored", Problem(self.ignored))
        problem = None
        try:
            self.stamps = [stamp(path) for path in self.paths]
            if not intake.afresh and self._was_read(intake):
                return None
            hashes = [sha256_file(path) for path in self.paths]
            self.report.rows = intake.ledger.stage(self._examples(intake.ledger, update), intake.seed)
        except Problem as error:
            problem = error
        except OSError as error:
            problem = Problem(f"it cannot be read ({error.strerror}); check its permissions")
        self.report.read_as = self.reader.how or None
        if self.busy or (self.stamps and not at_rest(self.paths, self.stamps)):
            return self._leave("waiting", Problem("it is still being written; sync again when it is whole"))
        if problem:
            return self._leave("ignored" if isinstance(problem, NotExamples) else "invalid", problem)
        if self.report.rejected and not (intake.skip_rows and (self.report.rows or self.report.unlabelled)):
            self.report.status = "invalid"
        elif not (self.report.rows or self.report.unlabelled):
            counts = vars(self.report)
            but = "".join(f", only {counts[key]:,} {words}" for key, words in LEFT_OUT.items() if counts[key])
            self._leave("ignored", Problem(f"it has no examples{but}; add some or remove it"))
        else:
            self._add(intake, hashes)
        return None

    def _add(self, intake: Intake, hashes: list[str]) -> None:
        ledger, report, path = intake.ledger, self.report, self.paths[0]
        last = ledger.last_added(path)
        if last and (self._reads_again or self._passes_over(last.columns)):
            self.removed, self.restored = ledger.undo(ledger.life(last))
            last = None
        revision = Revision(ledger, last.batch if last else None)
        if self.corrects:
            revision.take_all_as_corrections()
        elif not self.reader.reading.plain:
            authors = intake.written.authorship(path, revision.answers(), list(self.reader.names))
            if authors.guessed or authors.corrected:
                self.as_found = Draft.of_file(revision.answers(), authors)
            revision.work_out(authors)
            if (doubt := revision.doubt()) and path.resolve() not in intake.accepted:
                remedy = (
                    f"Nothing was taken from it; mend it or, if it is right, give --accept {shlex.quote(str(path))}"
                )
                return self._leave("held", Problem(f"{doubt} {remedy}"))
        report.guesses = revision.guesses
        report.rows -= revision.guesses
        report.unlabelled += revision.guesses

        files = zip(self.paths, self.stamps, hashes, strict=True)
        flags, columns = f"{self.flags}\n{_opening(report.samples)}", "\n".join(map(str, self.reader.pairs))
        batch = ledger.new_batch(files, flags, report.rejected, columns)
        added = ledger.add_staged(batch, last.batch if last else None, intake.turn)
        report.added, report.deleted, report.replaced, report.cleared = added
        if intake.afresh and last:
            self.removed, self.restored = ledger.undo(ledger.life(last))
        report.duplicates = report.rows - report.added - report.deleted
        for line in ledger.staged_conflicts():
            report.conflicting += 1
            if report.conflicting <= LISTED:
                report.conflicting_lines.append(line)
        return None

    def _passes_over(self, saved: str) -> bool:
        """Whether the file still has the columns that it was read by before, and is now read by others."""
        earlier = [Columns.parse(flag) for flag in saved.splitlines()]
        still_there = all({columns.text, columns.output} <= self.reader.names.keys() for columns in earlier)
        return bool(earlier) and still_there and set(earlier).isdisjoint(self.reader.pairs)

    def _was_read(self, intake: Intake) -> bool:
        found = [_last_reading(intake.ledger, *file) for file in zip(self.paths, self.stamps, strict=True)]
        if not (seen := found[0]) or any(other is None or other.batch != seen.batch for other in found):
            return False
        other = self._other_reading(seen) if intake.told else None
        if seen.state == "undone":
            if not other:
                self._leave("undone", Problem("it was undone; change or rename it to have it read again"))
            return not other
        if other and _puts_right(other, seen, intake.is_alone):
            self._reads_again = True
            return False
        self.report.status, self.report.rejected = "unchanged", seen.rejected
        if other:
            self._leave("unchanged", Problem("it was read with other flags; --undo it to read it with these"))
        return True

    def _other_reading(self, seen: KnownFile) -> Reader | None:
        """None unless this command's flags change what the file gives, as those meant for another file do not."""
        flags, _, opening = seen.flags.rpartition("\n")
        if flags == self.flags or not seen.flags:  # It has none if it was undone unread.
            return None
        reader = Reader(self.reader.reading)
        try:
            examples = reader.examples(open_examples(self.paths[0], reader.reading))
            good = (example[1]._asdict() for example in examples if not isinstance(example, Problem | Unlabelled))
            same_rows = _opening(list(islice(good, SAMPLES))) == opening
        except Problem:
            return None
        same_columns = not seen.columns or all(str(columns) in seen.columns.splitlines() for columns in reader.pairs)
        return None if same_rows and same_columns else reader

    def _examples(self, ledger: Ledger, update: Callable[[str], None]) -> Iterator[tuple[int, Record, bytes]]:
        report, rows = self.report, 0
        for example in self.reader.examples(open_examples(self.paths[0], self.reader.reading)):
            if isinstance(example, LeftOut):
                vars(report)[example.reason] += 1
                continue
            if isinstance(example, Problem):
                self._reject(example)
                if not rows and report.rejected >= MOST_REJECTED_BEFORE_A_GOOD_ROW:
                    return
                continue
            if isinstance(example, Unlabelled):
                ledger.stage_text(*example)
                report.unlabelled += 1
                continue
            _, record, line = example
            if len(line) > CONTEXT_BYTES and not self.reader.reading.plain:
                report.too_long += len("".join(record).encode()) > CONTEXT_BYTES
            if not record.instruction:
                report.without_instruction += 1
            if rows < SAMPLES:
                report.samples.append(record._asdict())
            rows += 1
            if rows % 10_000 == 0:
                update(f"{report.path}: {counted(rows, 'row')}")
            yield example

    def _reject(self, problem: Problem) -> None:
        self.report.rejected += 1
        self.report.message = self.report.message or problem.sentence(self.report.path, self.reader.unit)
        if self.report.rejected <= LISTED:
            self.report.rejections.append({"line": problem.line, "reason": problem.reason})

    def _leave(self, status: str, problem: Problem) -> None:
        self.report.status = status
        self.report.message = problem.sentence(self.report.path, self.reader.unit)


def _puts_right(other: Reader, seen: KnownFile, is_alone: bool) -> bool:
    """Whether it has other columns, encoding or things to restore. Another instruction is for new files."""
    columns, *between, encoding, _ = seen.flags.split("\n")
    given, earlier = other.reading, seen.columns.splitlines() or [columns]
    if given.columns in other.chosen and not set(map(str, other.pairs)) <= set(earlier):
        return True
    if given.restore and ",".join(given.restore) not in between:
        return True
    return is_alone and given.encoding not in (None, encoding)


def _opening(samples: list[dict[str, str]]) -> str:
    return hashlib.sha256(dumps(samples).encode()).hexdigest()[:16]


def _last_reading(ledger: Ledger, path: Path, current: str) -> KnownFile | None:
    """When the file was last read or undone with the content it has now. Going back to an older one is a change."""
    history = ledger.history(path)
    if not history or history[0].stamp == current:
        return history[0] if history else None
    sha256 = sha256_file(path)
    readings = (seen for seen in history if seen.batch == history[0].batch or seen.state == "undone")
    seen = next((seen for seen in readings if seen.sha256 == sha256), None)
    if seen:
        ledger.restamp(seen, current)
    return seen
