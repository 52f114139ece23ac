"""Bring the inbox into the corpus.

The ledger and the corpus cannot change in one step, so the order is what makes a kill harmless:

1. The new corpus is written aside.
2. The ledger commits that corpus's hash, with the new batches marked as in progress.
3. The corpus is renamed into place.
4. The ledger marks the batches as done.
5. Files move to the archive.

The next sync hashes the corpus. If it is the one promised in step 2, it does step 4. If not, it takes the
batches back, so that they are read again, and indexes the corpus that is there.
"""

import hashlib
import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

from bytefalcon import paths
from bytefalcon.console import counted, note, printable, progress, some, warn
from bytefalcon.corpus.backups import back_up, back_up_lines, backups_of
from bytefalcon.corpus.inbox import Arrival, move_to_archive, open_for_writing, scan
from bytefalcon.corpus.intake import FileBatch, FileReport, Intake
from bytefalcon.corpus.ledger import Ledger, location, open_ledger
from bytefalcon.corpus.undoing import leave_one_copy, undo_file
from bytefalcon.corpus.word_list import WordList
from bytefalcon.corpus.written import Written
from bytefalcon.errors import UserError
from bytefalcon.files import Report, atomic_file, lock, now, sha256_file, stamp, write_json
from bytefalcon.formats import jsonl
from bytefalcon.formats.reading import Columns, Reading, recall, remember, with_own_columns
from bytefalcon.privacy import as_private_as, narrow

FEWEST_LOST, LOST_SHARE, MANY_LOST = 5, 0.1, 100  # Rows that a corpus may lose at once without a backup.


@dataclass(frozen=True)
class SyncOptions:
    inbox: Path | None = None
    data: Path = paths.CORPUS
    archive: Path | None = None
    work_dir: Path = paths.LEDGERS
    audit: Path | None = None
    seed: int = 42
    recursive: bool = False
    backup: bool = False
    skip_invalid_files: bool = False
    skip_invalid_rows: bool = False
    dry_run: bool = False
    undo: Path | None = None
    words: Path | None = None  # A list of right values. It is no file of examples, and with it none are needed.
    accept: tuple[Path, ...] = ()
    afresh: bool = False  # Whether files are read though unchanged or undone, in place of their earlier readings.
    may_be_empty: bool = False  # Whether a corpus is begun though there is no example for it yet.
    reading: Reading = field(default_factory=Reading)
    # If given, the only files of the inbox to read, each with the only columns to read it by, if any.
    routes: Mapping[Path, tuple[Columns, ...]] | None = None
    kept: frozenset[Path] = frozenset()  # Files that stay out of the archive, as another task still needs them.

    def placed(self, place: Callable[[Path], Path]) -> "SyncOptions":
        """With a task's own places for the usual ones."""
        audit = place(self.audit) if self.audit else None
        return replace(self, data=place(self.data), work_dir=place(self.work_dir), audit=audit)


def sync(options: SyncOptions) -> Report:
    _check_paths(options)
    with (
        nullcontext() if options.dry_run else lock(options.data),
        ExitStack() as private,
        open_ledger(location(options.work_dir, options.data), scratch=options.dry_run) as ledger,
    ):
        entries = entries_of(options)
        private.enter_context(as_private_as([options.data]))
        found = _stamp(options.data)
        base_rows, reindexed = _follow_corpus(ledger, options)
        reading = recall(memory(options.work_dir, options.data), options.reading)
        reading = replace(reading, originals=(options.work_dir / paths.ORIGINALS, *reading.originals))
        batches = _take(ledger, entries, reading, options)
        removed, restored = undo_file(ledger, options.undo) if options.undo else (0, 0)
        removed += sum(batch.removed for batch in batches)
        restored += sum(batch.restored for batch in batches)
        added, replaced, cleared = (
            sum(getattr(batch.report, key) for batch in batches) for key in ("added", "replaced", "cleared")
        )
        taken_out = removed + replaced + cleared
        ledger.record(rows=(ledger["rows"] or 0) + added + restored - taken_out)
        begins_empty = not found and (options.may_be_empty or _list(options))
        if not (found or added or begins_empty or options.undo or options.dry_run or options.skip_invalid_files):
            unlabelled = any(batch.report.unlabelled for batch in batches)
            remedy = "fill in the outputs of some rows" if unlabelled else "put a JSONL, CSV or .xlsx file there"
            raise UserError(f"There are no examples in {options.inbox}; {remedy}.")

        backup, only_copy, archived = None, None, []
        if not options.dry_run:
            read = [batch for batch in batches if batch.report.status == "read"]
            private.enter_context(as_private_as(path for batch in read for path in batch.paths))
            narrow([location(options.work_dir, options.data)])
            _remember_columns(read, reading, options)
            only_copy = leave_one_copy(ledger, options.data, options.undo)
            if found and options.backup:
                backup = back_up(options.data)
            if added or taken_out or restored or reindexed or begins_empty:
                _replace_corpus(ledger, options, found)
            narrow([options.data])
            ledger.conclude(landed=True)
            ledger.commit()
            for batch in read:
                if batch.as_found:
                    Written(options.work_dir, options.data).save(batch.as_found, batch.paths[0])
            if options.undo or removed:
                ledger.wipe_free_pages()
            archived = _archive(ledger, batches, options)
            ledger.commit()

        taken = [batch.report for batch in batches if batch.report.status == "read"]
        invalid = [batch.report for batch in batches if batch.report.status == "invalid"]
        new_rows = sum(file.rows for file in taken)
        deleted = sum(file.deleted for file in taken)
        report = {
            "base_rows_seen": base_rows,
            "new_rows_seen": new_rows,
            "unique_rows": ledger["rows"],
            "duplicates": base_rows + new_rows - ledger["rows"] + restored - taken_out - deleted,
            "added": added,
            "removed": removed,
            "replaced": replaced,
            "cleared": cleared,
            "restored": restored,
            "unlabelled": ledger.count_unlabelled(),
            "invalid_files": [{"path": file.path, "error": file.message} for file in invalid],
            "batch_files": [str(path) for entry in entries if not entry.ignored for path in entry.paths],
            "files": [batch.as_report(samples=options.dry_run) for batch in batches],
            "inbox": options.inbox and str(options.inbox),
            "data": str(options.data),
            "sha256": ledger["sha256"],
            "plain_text": reading.plain,
            "seed": options.seed,
            "instruction": reading.instruction,
            "backup": backup and str(backup),
            "only_copy": only_copy and str(only_copy),
            "archived": [str(path) for path in archived],
            "undone": options.undo and str(options.undo),
            "dry_run": options.dry_run,
            "completed_at": now(),
        }
        if options.audit and not options.dry_run:
            write_json(options.audit, report)
        return report


def memory(work_dir: Path, data: Path) -> Path:
    """Where --columns and --instruction are remembered. Not in the ledger, which may be deleted."""
    ledger = location(work_dir, data)
    return ledger.with_name(ledger.stem.replace("ledger", "flags") + ".json")


def _check_paths(options: SyncOptions) -> None:
    data = options.data.resolve()
    if data.is_dir():
        raise UserError(f"{options.data} is a folder; give --data a file, and --inbox the folder of examples.")
    if options.audit and options.audit.resolve() == data:
        raise UserError(f"The report would overwrite the corpus {options.data}; give --audit another file.")
    if options.inbox and options.inbox.resolve() == data:
        raise UserError(f"{options.data} is the corpus itself; give --inbox a folder of new examples.")
    if options.archive and options.archive.exists() and not options.archive.is_dir():
        raise UserError(f"{options.archive} is not a folder; give --archive a folder.")
    if options.inbox and options.archive:
        inbox = options.inbox if options.inbox.is_dir() else options.inbox.parent
        if options.archive.resolve() == inbox.resolve():
            raise UserError(f"The archive {options.archive} is the inbox; give --archive another folder.")


def entries_of(options: SyncOptions, more_of_ours: Sequence[Path] = ()) -> list[Arrival]:
    _check_paths(options)
    if not options.inbox:
        return []
    data = options.data
    ours = [data, options.work_dir, options.archive, options.audit, data.with_name(paths.SYNC_REPORT.name)]
    ours += [_list(options), *backups_of(data), *more_of_ours]
    entries = scan(options.inbox, options.recursive, [path for path in ours if path], options.reading.plain)
    return [entry for entry in entries if options.routes is None or entry.paths[0] in options.routes]


def _list(options: SyncOptions) -> Path | None:
    kept = None if options.words else WordList.kept_in(options.work_dir)
    return kept.source if kept else options.words


def _stamp(data: Path) -> str | None:
    return stamp(data) if data.exists() else None


def _follow_corpus(ledger: Ledger, options: SyncOptions) -> tuple[int, bool]:
    """Make the ledger agree with the corpus. Returns the corpus's rows, and whether it was indexed anew."""
    data, found = options.data, _stamp(options.data)
    if not found:
        if ledger["stamp"]:
            warn(f"{data} is gone, so a new corpus is started from the inbox.")
            _note_losses(ledger, options)
        ledger.clear()
        return 0, False
    # Step 2 clears the stamp, so an equal one means that nothing was in progress.
    sha256 = ledger["sha256"] if found == ledger["stamp"] else sha256_file(data)
    as_written = sha256 == ledger["sha256"]
    ledger.conclude(landed=as_written)
    ledger.record(stamp=found, sha256=sha256)
    if as_written and ledger["seed"] == options.seed:
        return ledger["rows"], False
    rows = ledger.stage(jsonl.read_examples(data), options.seed)
    _note_losses(ledger, options)
    ledger.record(rows=ledger.adopt_staged())
    return rows, True


def _note_losses(ledger: Ledger, options: SyncOptions) -> None:
    """The ledger is about to follow the corpus, and is the last place that has the rows which that has lost."""
    lost = ledger.withdraw_unstaged()
    if lost >= min(MANY_LOST, max(FEWEST_LOST, LOST_SHARE * (ledger["rows"] or 0))) and not options.dry_run:
        with as_private_as([location(options.work_dir, options.data)]):
            backup = back_up_lines(options.data, chain.from_iterable(ledger.lines()))
        remedy = "if you did not mean that, copy that file over it"
        warn(f"{options.data} has lost {counted(lost, 'row')}. As it was, it is in {backup}; {remedy}.")


@contextmanager
def current_ledger(work_dir: Path, data: Path) -> Iterator[Ledger]:
    """For reading. If the corpus has changed since the last sync, a scratch copy is brought up to date."""
    path = location(work_dir, data)
    if path.exists() and os.access(path, os.W_OK):
        with open_ledger(path) as ledger:
            if ledger["stamp"] == _stamp(data):
                yield ledger
                return
    with open_ledger(path, scratch=True) as ledger:
        _follow_corpus(ledger, SyncOptions(data=data, work_dir=work_dir, seed=last_seed(ledger), dry_run=True))
        yield ledger


def reading_for(path: Path | None, given: Reading, work_dir: Path, data: Path) -> Reading:
    """For a command that reads one file: the remembered columns and that file's own, but no instruction."""
    reading = replace(recall(memory(work_dir, data), given), instruction=given.instruction)
    if not (path and location(work_dir, data).exists()):
        return reading
    with suppress(UserError), open_ledger(location(work_dir, data)) as ledger:
        history = [seen for seen in ledger.history() if seen.state == "added"]
        learned = dict.fromkeys(Columns.parse(flag) for seen in reversed(history) for flag in seen.columns.splitlines())
        own = next((seen.columns for seen in history if Path(seen.path).name == path.name), "")
        return with_own_columns(replace(reading, learned=tuple(learned)), own)
    return reading


def last_seed(ledger: Ledger) -> int:
    """The one that keeps the corpus in its order."""
    return SyncOptions.seed if ledger["seed"] is None else ledger["seed"]


def _take(ledger: Ledger, entries: list[Arrival], reading: Reading, options: SyncOptions) -> list[FileBatch]:
    routes, readings = options.routes or {}, zip(entries, _readings(ledger, entries, reading), strict=True)
    batches = [FileBatch(entry, replace(own, only=routes.get(entry.paths[0], ()))) for entry, own in readings]
    intake = Intake(
        ledger,
        Written(options.work_dir, options.data),
        turn=ledger.next_turn() if batches else 0,
        seed=options.seed,
        skip_rows=options.skip_invalid_rows,
        told=options.reading.has_flags,
        is_alone=sum(not entry.ignored for entry in entries) == 1,
        accepted=frozenset(path.resolve() for path in options.accept),
        afresh=options.afresh,
    )
    with progress("Reading") as update:
        for done, batch in enumerate(sorted(batches, key=lambda entry: entry.corrects)):
            share = done / len(batches)
            batch.take(intake, partial(update, share))
            file = batch.report
            if file.status == "invalid" and not (options.skip_invalid_files or options.dry_run):
                raise UserError(_refusal(file))
    complaints = defaultdict(list)
    for file in (batch.report for batch in batches if batch.report.message):
        complaints[str(file.message).removeprefix(printable(file.path))].append(file.path)
    for complaint, names in complaints.items():
        warn(some(names) + complaint)
    if correcting := [batch.report for batch in batches if batch.report.replaced]:
        outputs = counted(sum(file.replaced for file in correcting), "earlier output")
        note(f"{some([file.path for file in correcting])} corrected {outputs} in the corpus.")
    read = [batch for batch in batches if batch.report.status == "read"]
    fitted = [*reading.remembered, *(columns for batch in batches for columns in batch.reader.chosen)]
    if read and reading.columns not in fitted and not _was_given_before(ledger, reading):
        with read[0].reader.refusing(read[0].report.path):
            read[0].reader.require_columns_used()
    return batches


def _readings(ledger: Ledger, entries: list[Arrival], reading: Reading) -> list[Reading]:
    """How to read each entry. Columns given by number are for the new files or, with none, the one they can mean."""
    last = {entry: ledger.last_added(entry.paths[0]) for entry in entries if not entry.ignored}
    meant = list(last)
    if numbered := reading.columns and reading.columns.numbered:
        meant = [entry for entry, seen in last.items() if not seen]
        if not meant and len(last) == 1:
            meant = list(last)
        elif not meant and last and not _was_given_before(ledger, reading):
            meant = [entry for entry, seen in last.items() if seen and seen.was_by_number]
            if len(meant) != 1:
                example = shlex.quote(str(next(iter(last)).paths[0]))
                raise UserError(f"--columns {reading.columns} could mean any file; name one, as in --inbox {example}.")

    def reading_of(entry: Arrival) -> Reading:
        own = reading if not numbered or entry in meant else replace(reading, columns=None)
        seen = last.get(entry)
        return with_own_columns(own, seen.columns) if seen else replace(own, names_first=True)

    return list(map(reading_of, entries))


def _was_given_before(ledger: Ledger, reading: Reading) -> bool:
    """A script may give the same numbers each week, whether or not a file needs them."""
    numbered = reading.columns and reading.columns.numbered
    return bool(numbered) and any(seen.flags.startswith(f"{reading.columns}\n") for seen in ledger.history())


def _remember_columns(read: list[FileBatch], reading: Reading, options: SyncOptions) -> None:
    """Those that were given or worked out, so that a sheet with no outputs yet is read the same way."""
    layouts = (layout for batch in read for layout in batch.reader.layouts if layout.chosen)
    found = [layout.pair for layout in layouts if layout.pair and layout.pair.output]
    remember(memory(options.work_dir, options.data), replace(reading, remembered=(*found, *reading.remembered)))


def _refusal(file: FileReport) -> str:
    assert file.message
    if not (file.rejected and file.rows):
        return file.message
    bad = counted(file.rejected, "bad row")
    return f"{file.message[:-1]}, or leave out the file's {bad} with --skip-invalid-rows."


def _replace_corpus(ledger: Ledger, options: SyncOptions, found: str | None) -> None:
    digest = hashlib.sha256()
    with atomic_file(options.data) as file:
        for lines in ledger.lines():
            chunk = b"".join(lines)
            digest.update(chunk)
            file.write(chunk)
        ledger.record(sha256=digest.hexdigest(), seed=options.seed, stamp=None)
        ledger.commit()
        file.flush()
        os.fsync(file.fileno())  # Now, so that no slow step lies between the check below and the rename.
        if _stamp(options.data) != found:
            raise UserError(f"{options.data} was edited during the sync and is left as it is; run this again.")
    ledger.record(stamp=stamp(options.data))


def _archive(ledger: Ledger, batches: list[FileBatch], options: SyncOptions) -> list[Path]:
    if not (options.archive and options.inbox):
        return []
    busy, archived = open_for_writing(), []
    for batch in batches:
        if batch.may_be_archived(busy) and batch.paths[0] not in options.kept:
            targets = move_to_archive(batch.paths, options.inbox, options.archive)
            batch.report.archived = str(targets[0])
            for path, target in zip(batch.paths, targets, strict=True):
                if not path.exists():
                    ledger.note_archived(path, target)
            archived += targets
    return archived
