"""The SQLite ledger: an index of the corpus, and an account of which file brought which record.

The corpus is the only truth, and the ledger follows it. A record that has an origin but is not in the corpus
was deleted, cleared or corrected by the user, and is not let in again unless a correction brings it.
"""

import hashlib
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from bytefalcon.corpus.ledger_schema import upgrade
from bytefalcon.errors import UserError
from bytefalcon.files import now
from bytefalcon.formats import jsonl
from bytefalcon.runtime.records import Prompt, Record

GONE = "gone"  # In place of a stamp, once a file is archived. The next of that name is another file.
BY_HAND = 0  # The batch of records that were found in the corpus.

STILL_UNLABELLED = "FROM unlabelled WHERE NOT EXISTS (SELECT 1 FROM records WHERE records.prompt = unlabelled.prompt)"
_UNDOING = "(SELECT batch FROM batches WHERE state = 'undoing')"
_ORPHANED = f"NOT EXISTS (SELECT 1 FROM origins WHERE origins.id = {{}}.id AND origins.batch NOT IN {_UNDOING})"
KNOWN = f"NOT {_ORPHANED.format('staged')}"
PRESENT = "EXISTS (SELECT 1 FROM records WHERE (records.place, records.id) = (staged.place, staged.id))"
RIVALLED = "EXISTS (SELECT 1 FROM records WHERE records.prompt = staged.prompt AND records.id != staged.id)"

# Sorted first, so that the big table is filled in one sweep; of equal records, the first one read is kept.
INSERT = "INSERT OR IGNORE INTO records SELECT place, id, prompt, line FROM staged {} ORDER BY place, rowid"

# A record keeps the turn in which its file first said it. One that we only copied from another file has no say.
_NEW_ORIGINS = f"""
INSERT OR IGNORE INTO origins
SELECT id, :batch, iif(copied AND {KNOWN}, 0, count(*)), max(number), coalesce(
    (SELECT turn FROM origins WHERE origins.id = staged.id AND batch = :last), iif(copied AND {KNOWN}, 0, :turn)
) FROM staged {{}} GROUP BY id
"""
_TEMPORARY = (
    "staged (number INTEGER, place BLOB, id BLOB, prompt BLOB, line BLOB, copied INTEGER DEFAULT 0)",
    "staged_texts (number INTEGER, prompt BLOB, instruction TEXT, text TEXT, blank INTEGER)",
    "correcting (id BLOB, prompt BLOB, PRIMARY KEY (id, prompt))",  # Staged records, and each prompt that they answer.
    "outdated (id BLOB PRIMARY KEY, prompt BLOB, cleared INTEGER)",  # Records of the corpus that the file takes back.
    "leaving (id BLOB PRIMARY KEY, line BLOB, was_in_corpus INTEGER)",  # What is being undone.
)
_FIRST_FILE = "SELECT path FROM origins JOIN files USING (batch) WHERE id = ? ORDER BY batch LIMIT 1"


class KnownFile(NamedTuple):
    """A file as it was when a batch was read from it."""

    path: str
    batch: int
    stamp: str
    sha256: str
    state: str  # adding, added, undoing or undone; the -ing states last until the corpus has been replaced.
    flags: str  # Those it was read with, a line each, and then a hash of the first records that they gave.
    rejected: int
    columns: str  # Those that it was read by, as --columns would give them.
    archived: str | None  # Where it was moved to.

    @property
    def was_by_number(self) -> bool:
        return bool(re.match(r"text=\d", self.flags) or re.match(r"text=\d", self.columns))


class Added(NamedTuple):
    added: int
    deleted: int  # Left out, as the user had deleted or corrected them.
    replaced: int  # Records of the corpus that the batch corrects.
    cleared: int  # And those whose cell it has emptied.


def location(work_dir: Path, data: Path) -> Path:
    """One ledger for each corpus, under a name that survives moving the project's folder."""
    mark = hashlib.sha256(os.fsencode(relative(data, work_dir))).hexdigest()[:8]
    return work_dir / f"ledger-{mark}.sqlite"


@contextmanager
def open_ledger(path: Path, scratch: bool = False) -> Iterator["Ledger"]:
    """With `scratch`, work on a temporary copy. Whatever is not committed is dropped."""
    try:
        if not scratch:
            path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect("" if scratch else path, check_same_thread=False)) as db:
            if scratch and path.exists():
                with closing(sqlite3.connect(path)) as original:
                    original.backup(db)
            yield Ledger(db, path)
    except sqlite3.DatabaseError as error:
        damaged = error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"))
        remedy = "delete it, and it is rebuilt from the corpus"
        if not damaged:
            remedy = "check for another sync, and for free space there and in the temporary folder"
        raise UserError(f"Cannot use the ledger {path} ({error}); {remedy}.") from error


class Ledger:
    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self.db, self.folder = db, path.parent
        upgrade(db, path)
        db.create_function("learned_keys", 1, _learned_keys)
        db.create_function("hint_key", 2, _hint_key)
        db.execute("PRAGMA cache_size = -100000")  # In KiB. A sort takes as much again.
        db.execute("PRAGMA temp.page_size = 65536")
        for table in _TEMPORARY:
            db.execute(f"CREATE TEMP TABLE {table}")

    def __getitem__(self, name: str) -> Any:
        return self._one("SELECT (SELECT value FROM facts WHERE name = ?)", name)

    def record(self, **facts: Any) -> None:
        self.db.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())

    def commit(self) -> None:
        self.db.commit()

    def lines(self) -> Iterator[list[bytes]]:
        """The corpus as it should be, some lines at a time."""
        cursor = self.db.execute("SELECT line FROM records ORDER BY place, id")
        while rows := cursor.fetchmany(32):
            yield [line for (line,) in rows]

    def stage(self, examples: Iterable[tuple[int, Record, bytes]], seed: int) -> int:
        """Hold one file's records aside, so that it goes in whole or not at all."""
        for table in "staged", "staged_texts", "correcting", "outdated":
            self.db.execute(f"DELETE FROM {table}")

        def rows() -> Iterator[tuple[Any, ...]]:
            for number, record, line in examples:
                place, identity, prompt = jsonl.keys(record, seed)
                # sqlite3 binds a bytearray at once, but looks for an adapter each time it meets bytes.
                yield number, bytearray(place), bytearray(identity), bytearray(prompt), bytearray(line)

        return self.db.executemany("INSERT INTO staged VALUES (?, ?, ?, ?, ?, 0)", rows()).rowcount

    def stage_text(self, number: int, prompt: Prompt, blank: bool = True) -> None:
        """A text with a `blank` cell or a guess of ours beside it. Its hash stands in `origins` as a record's does."""
        values = number, bytearray(jsonl.prompt_key(prompt)), *prompt, blank
        self.db.execute("INSERT INTO staged_texts VALUES (?, ?, ?, ?, ?)", values)

    def next_turn(self) -> int:
        """Of two answers to a text, that of the later turn wins. Each sync is a turn, and each correction a later."""
        self.record(turn=(self["turn"] or 0) + 1)
        return self["turn"]

    def unlabelled(self) -> Iterator[Prompt]:
        """The texts that came with no output, and have been given none since."""
        return map(Prompt._make, self.db.execute(f"SELECT instruction, text {STILL_UNLABELLED} ORDER BY prompt"))

    def column(self, most: int, longest: int) -> dict[Prompt, int]:
        """Short texts that came with no output, the commonest first, and the most rows that one file had of each."""
        rows = "max(1, (SELECT max(uses) FROM origins WHERE id = prompt)) AS rows"
        query = f"SELECT instruction, text, {rows} FROM unlabelled WHERE length(text) <= ? ORDER BY rows DESC, prompt"
        return {Prompt(*row[:2]): row[2] for row in self.db.execute(f"{query} LIMIT ?", (longest, most))}

    def count_unlabelled(self) -> int:
        return self._one(f"SELECT count(*) {STILL_UNLABELLED}")

    def prompts(self) -> list[Prompt]:
        lines = self.db.execute("SELECT line FROM records ORDER BY place, id")
        return list(dict.fromkeys(jsonl.parse_line(line).prompt for (line,) in lines))

    def withdrawn(self, only_undone: bool = False) -> list[int]:
        """The keys, as a model's `Seen` has them, of what was undone, deleted or cleared, and has not come back."""
        if not self._one("SELECT count(*) FROM withdrawn"):
            return []
        back = "SELECT id FROM records WHERE id IN (SELECT id FROM withdrawn)"
        back += " UNION ALL SELECT prompt FROM unlabelled WHERE prompt IN (SELECT id FROM withdrawn)"
        query = f"SELECT keys FROM withdrawn WHERE id NOT IN ({back}) AND undone >= ?"
        gone = _unpacked(self.db.execute(query, (only_undone,)))
        if gone and self._one("SELECT count(*) FROM withdrawn WHERE length(keys) > 8"):  # Passages can be shared.
            gone -= _unpacked(self.db.execute("SELECT learned_keys(line) FROM records"))
        return sorted(gone)

    def withdraw_unstaged(self) -> int:
        """Note the records that the staged ones lack, and count them."""
        return self._withdraw("records", f"id NOT IN (SELECT id FROM staged) AND NOT {_ORPHANED.format('records')}")

    def adopt_staged(self) -> int:
        """Make the staged records the whole corpus, and count them."""
        self.db.execute("DELETE FROM records")
        rows = self.db.execute(INSERT.format("")).rowcount
        self._note_origins(BY_HAND, None, self.next_turn(), f"WHERE NOT {KNOWN}")
        return rows

    def add_staged(self, batch: int, last: int | None, turn: int) -> Added:
        """Add the staged records as `batch`, in the place of the `outdated`. `last` is the file's reading before."""
        replaced, cleared = self._take_out_outdated(batch)
        welcome = f"(NOT {KNOWN} OR id IN (SELECT id FROM correcting))"
        deleted = self._one(f"SELECT count(*) FROM staged WHERE NOT {welcome} AND NOT {PRESENT}")
        added = self.db.execute(INSERT.format(f"WHERE {welcome}")).rowcount
        if self._one("SELECT count(*) FROM correcting"):
            self._note_origins(batch, None, self.next_turn(), "WHERE id IN (SELECT id FROM correcting)")
            aliases = "SELECT correcting.prompt, staged.prompt, ? FROM staged JOIN correcting USING (id)"
            self.db.execute(f"REPLACE INTO aliases {aliases} WHERE correcting.prompt != staged.prompt", (batch,))
        self._note_origins(batch, last, turn)
        self.db.execute("INSERT OR IGNORE INTO unlabelled SELECT prompt, instruction, text FROM staged_texts")
        texts = "SELECT prompt, ?, sum(blank) FROM staged_texts GROUP BY prompt"
        self.db.execute(f"INSERT OR IGNORE INTO origins (id, batch, uses) {texts}", (batch,))
        return Added(added, deleted, replaced, cleared)

    def new_batch(
        self, files: Iterable[tuple[Path, str, str]], flags: str = "", rejected: int = 0, columns: str = ""
    ) -> int:
        """`files` are paths, each with its stamp and its hash."""
        values = flags, rejected, now(), columns
        batch = self.db.execute("INSERT INTO batches VALUES (NULL, 'adding', ?, ?, ?, ?)", values).lastrowid
        assert batch is not None
        rows = [(self.name(path), batch, stamp, sha256) for path, stamp, sha256 in files]
        self.db.executemany("INSERT INTO files VALUES (?, ?, ?, ?, NULL)", rows)
        return batch

    def bar(self, files: Sequence[tuple[Path, str, str]]) -> None:
        """Undo files that have not been read as they are now, so that they never are."""
        self.db.execute("UPDATE batches SET state = 'undone' WHERE batch = ?", (self.new_batch(files),))

    def staged_conflicts(self) -> Iterator[int]:
        """The lines of staged records whose instruction and text have another output in the corpus."""
        return (number for (number,) in self.db.execute(f"SELECT number FROM staged WHERE {RIVALLED} AND {PRESENT}"))

    def undo(self, batches: Iterable[int]) -> tuple[int, int]:
        """Take out the records that only these batches brought, and put back those that they replaced. Count both."""
        self.db.executemany("UPDATE batches SET state = 'undoing' WHERE batch = ?", ((batch,) for batch in batches))
        theirs = f"id IN (SELECT id FROM origins WHERE batch IN {_UNDOING})"
        for table in "replaced", "records":
            only_theirs = f"{theirs} AND {_ORPHANED.format(table)}"
            self._withdraw(table, only_theirs, undone=True)
            rows = f"SELECT id, line, ? FROM {table} WHERE {only_theirs}"
            self.db.execute(f"REPLACE INTO leaving {rows}", (table == "records",))
        texts = "SELECT prompt AS id, instruction, text FROM unlabelled"
        orphans = f"FROM ({texts}) AS texts WHERE {theirs} AND {_ORPHANED.format('texts')}"
        self.db.execute(f"REPLACE INTO withdrawn SELECT id, hint_key(instruction, text), 1 {orphans}")
        self.record(undone_at=now())
        removed = self.db.execute(f"DELETE FROM records WHERE {theirs} AND {_ORPHANED.format('records')}").rowcount
        # What a later correction of the same text would have replaced too stays out, and now waits on that one.
        latest = "SELECT max(batch) FROM replaced AS others WHERE others.prompt = replaced.prompt"
        self.db.execute(f"UPDATE replaced SET batch = ({latest}) WHERE batch IN {_UNDOING}")
        back = f"FROM replaced WHERE batch IN {_UNDOING} AND NOT {_ORPHANED.format('replaced')}"
        return removed, self.db.execute(f"INSERT OR IGNORE INTO records SELECT place, id, prompt, line {back}").rowcount

    def leaving(self) -> set[bytes]:
        """The ids of the records that this sync has undone, and not brought back."""
        return {
            identity for (identity,) in self.db.execute(f"SELECT id FROM leaving WHERE {_ORPHANED.format('leaving')}")
        }

    def only_copies(self, on_disk: Collection[int]) -> list[bytes]:
        """The lines of those that were in the corpus, and came in none of the batches that are still `on_disk`."""
        elsewhere = f"SELECT id FROM origins WHERE batch IN ({', '.join(map(str, on_disk))})"
        gone = f"was_in_corpus AND {_ORPHANED.format('leaving')}"
        return [
            line for (line,) in self.db.execute(f"SELECT line FROM leaving WHERE {gone} AND id NOT IN ({elsewhere})")
        ]

    def wipe_free_pages(self) -> None:
        """SQLite leaves deleted rows readable in the file until it is rebuilt."""
        self.db.execute("VACUUM")

    def conclude(self, landed: bool) -> None:
        """Finish the batches in progress if their corpus landed, and take them back if it did not."""
        gone, kept = ("undoing", "adding") if landed else ("adding", "undoing")
        for (batch,) in self.db.execute("SELECT batch FROM batches WHERE state = ?", (gone,)).fetchall():
            self.db.execute("DELETE FROM origins WHERE batch = ?", (batch,))
            self.db.execute("DELETE FROM aliases WHERE batch = ?", (batch,))
            self.db.execute(f"DELETE FROM replaced WHERE batch = ? OR {_ORPHANED.format('replaced')}", (batch,))
            self.db.execute("DELETE FROM unlabelled WHERE NOT EXISTS (SELECT 1 FROM origins WHERE id = prompt)")
            if not landed:
                self.db.execute("DELETE FROM files WHERE batch = ?", (batch,))
        self.db.execute("DELETE FROM batches WHERE state = 'adding' AND NOT ?", (landed,))
        self.db.execute("UPDATE batches SET state = 'added' WHERE state = ?", (kept,))
        self.db.execute("UPDATE batches SET state = 'undone' WHERE state = 'undoing'")

    def clear(self) -> None:
        """For a new corpus. What was withdrawn stays so, and so does a file that was undone unread."""
        for table in "records", "origins", "unlabelled", "replaced", "aliases":
            self.db.execute(f"DELETE FROM {table}")
        self.db.execute("DELETE FROM facts WHERE name != 'undone_at'")
        self.db.execute("DELETE FROM batches WHERE flags != ''")
        self.db.execute("DELETE FROM files WHERE batch NOT IN (SELECT batch FROM batches)")

    def history(self, path: Path | None = None) -> list[KnownFile]:
        """Each time that `path`, or any file, was read; newest first."""
        where, values = ("WHERE path = ?", [self.name(path)]) if path else ("", [])
        query = f"SELECT {', '.join(KnownFile._fields)} FROM files JOIN batches USING (batch) {where}"
        return [KnownFile(*row) for row in self.db.execute(f"{query} ORDER BY batch DESC", values)]

    def last_added(self, path: Path) -> KnownFile | None:
        """The reading that the file is an edit of, unless that file was archived and this is another."""
        seen = next((seen for seen in self.history(path) if seen.state == "added"), None)
        return seen if seen and seen.stamp != GONE else None

    def life(self, reading: KnownFile) -> list[int]:
        """The batches of every reading of that file, and of no other that has had its name."""
        same = [seen for seen in self.history() if seen.path == reading.path]
        ends = [seen.batch for seen in same if seen.stamp == GONE]
        start = max((end for end in ends if end < reading.batch), default=0)
        stop = min((end for end in ends if end >= reading.batch), default=same[0].batch)
        return [seen.batch for seen in same if start < seen.batch <= stop and seen.state == "added"]

    def restamp(self, seen: KnownFile, stamp: str) -> None:
        self.db.execute("UPDATE files SET stamp = ? WHERE (path, batch) = (?, ?)", (stamp, seen.path, seen.batch))

    def note_archived(self, path: Path, target: Path) -> None:
        for seen in self.history(path)[:1]:
            values = GONE, self.name(target), seen.path, seen.batch
            self.db.execute("UPDATE files SET stamp = ?, archived = ? WHERE (path, batch) = (?, ?)", values)

    def name(self, path: Path) -> str:
        return relative(path.parent, self.folder) + "/" + path.name

    def _take_out_outdated(self, batch: int) -> tuple[int, int]:
        """Count the corrected and the cleared. Undoing the batch puts both back, and models unlearn the cleared."""
        listed = "prompt IN (SELECT prompt FROM outdated) AND id IN (SELECT id FROM outdated {})"
        cleared = self._withdraw("records", listed.format("WHERE cleared"))
        self.db.execute(f"REPLACE INTO replaced SELECT *, ? FROM records WHERE {listed.format('')}", (batch,))
        return self.db.execute(f"DELETE FROM records WHERE {listed.format('')}").rowcount - cleared, cleared

    def _note_origins(self, batch: int, last: int | None, turn: int, where: str = "") -> None:
        self.db.execute(_NEW_ORIGINS.format(where), {"batch": batch, "last": last, "turn": turn})

    def _withdraw(self, table: str, where: str, undone: bool = False) -> int:
        rows = f"SELECT id, learned_keys(line), ? FROM {table} WHERE {where}"
        return self.db.execute(f"REPLACE INTO withdrawn {rows}", (undone,)).rowcount

    def _one(self, query: str, *values: Any) -> Any:
        return self.db.execute(query, values).fetchone()[0]


def _learned_keys(line: bytes) -> bytes:
    """Those of a record and of its passages, eight bytes each."""
    from bytefalcon.corpus.splits import record_key  # Most syncs need no NumPy.
    from bytefalcon.formats.documents.pairing import passages

    record = jsonl.parse_line(line)
    return b"".join(record_key(passage).to_bytes(8) for passage in dict.fromkeys([record, *passages(record)]))


def _hint_key(instruction: str, text: str) -> bytes:
    """As `Hints.as_records` gives it to a model."""
    from bytefalcon.corpus.splits import record_key

    return record_key(Record(instruction, text, "")).to_bytes(8)


def _unpacked(rows: Iterable[tuple[bytes]]) -> set[int]:
    return {int.from_bytes(keys[at : at + 8]) for (keys,) in rows for at in range(0, len(keys), 8)}


def relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # On another Windows drive.
        return path.resolve().as_posix()


def by_file(records: Iterable[Record], work_dir: Path, data: Path) -> dict[Path, list[Record]]:
    """Records that were put in the corpus by hand are listed under the corpus."""
    found = defaultdict(list)
    with open_ledger(location(work_dir, data)) as ledger:
        for record in records:
            row = ledger.db.execute(_FIRST_FILE, (jsonl.identity(record),)).fetchone()
            found[(ledger.folder / row[0] if row else data).resolve()].append(record)
    return found


def files_read(since: str, work_dir: Path, data: Path) -> list[Path]:
    """Those that brought something new after that time. Of a pair, the first."""
    first = "SELECT path FROM files WHERE files.batch = batches.batch ORDER BY rowid"
    brought = "batch IN (SELECT min(batch) FROM origins GROUP BY id)"
    with open_ledger(location(work_dir, data)) as ledger:
        rows = ledger.db.execute(f"SELECT ({first}) FROM batches WHERE read_at > ? AND {brought}", (since,))
        return [(ledger.folder / path).resolve() for (path,) in rows]
