"""The SQLite ledger: an index of the corpus, and an account of which file brought which record.

The corpus is the only truth, and the ledger follows it. A record that has an origin but is not in the corpus
was deleted by the user or corrected, and is not let in again unless a correction brings it.
"""

import hashlib
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from bytefalcon.corpus import jsonl
from bytefalcon.corpus.records import Prompt, Record
from bytefalcon.errors import UserError
from bytefalcon.files import now, require_version

VERSION = 3
GONE = "gone"  # In place of a stamp, once a file is archived. The next of that name is another file.
BY_HAND = 0  # The batch of records that were found in the corpus.

SCHEMA = """
PRAGMA page_size = 16384;
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE records (place BLOB, id BLOB, prompt BLOB, line BLOB, PRIMARY KEY (place, id)) WITHOUT ROWID;
CREATE INDEX records_by_prompt ON records (prompt);
CREATE TABLE origins (id BLOB, batch INTEGER, PRIMARY KEY (id, batch)) WITHOUT ROWID;
CREATE TABLE batches (batch INTEGER PRIMARY KEY, state TEXT, flags TEXT, rejected INTEGER, read_at TEXT);
CREATE TABLE files (path TEXT, batch INTEGER, stamp TEXT, sha256 TEXT, PRIMARY KEY (path, batch));
PRAGMA user_version = 1;
COMMIT;
"""
TO_VERSION_2 = """
BEGIN;
CREATE TABLE unlabelled (prompt BLOB UNIQUE, instruction TEXT, text TEXT);
PRAGMA user_version = 2;
COMMIT;
"""
TO_VERSION_3 = """
BEGIN;
ALTER TABLE origins ADD COLUMN uses INTEGER DEFAULT 1;
ALTER TABLE origins ADD COLUMN number INTEGER DEFAULT 0;
CREATE TABLE replaced (place BLOB, id BLOB, prompt BLOB, line BLOB, batch INTEGER, PRIMARY KEY (prompt, id));
CREATE TABLE withdrawn (id BLOB PRIMARY KEY, prompt BLOB, keys BLOB) WITHOUT ROWID;
UPDATE files SET stamp = 'gone' WHERE batch < (SELECT max(batch) FROM files AS later WHERE later.path = files.path);
PRAGMA user_version = 3;
COMMIT;
"""
STILL_UNLABELLED = "FROM unlabelled WHERE NOT EXISTS (SELECT 1 FROM records WHERE records.prompt = unlabelled.prompt)"
KNOWN = "EXISTS (SELECT 1 FROM origins WHERE origins.id = staged.id)"
PRESENT = "EXISTS (SELECT 1 FROM records WHERE (records.place, records.id) = (staged.place, staged.id))"
RIVALLED = "EXISTS (SELECT 1 FROM records WHERE records.prompt = staged.prompt AND records.id != staged.id)"

# Sorted first, so that the big table is filled in one sweep; of equal records, the first one read is kept.
INSERT = "INSERT OR IGNORE INTO records SELECT place, id, prompt, line FROM staged {} ORDER BY place, rowid"

# A file that was read again votes once, with the most uses that any of its readings had.
_VOTES = """
SELECT sum(uses), max(batch), max(number) FROM (
    SELECT max(uses) AS uses, max(batch) AS batch, max(number) AS number FROM origins WHERE id = ?
    GROUP BY (SELECT min(path) FROM files WHERE files.batch = origins.batch)
)
"""
_OF_THE_LAST_READING = "EXISTS (SELECT 1 FROM origins WHERE origins.id = {}.id AND origins.batch = :last)"
_CHANGED_IN_THE_FILE = f"""
NOT {_OF_THE_LAST_READING.format("staged")} AND prompt IN (
    SELECT prompt FROM (SELECT id, prompt FROM records UNION ALL SELECT id, prompt FROM replaced) AS old
    WHERE {_OF_THE_LAST_READING.format("old")} AND id NOT IN (SELECT id FROM staged)
)
"""
_UNDOING = "(SELECT batch FROM batches WHERE state = 'undoing')"
_ORPHANED = f"NOT EXISTS (SELECT 1 FROM origins WHERE origins.id = {{}}.id AND origins.batch NOT IN {_UNDOING})"
_FIRST_FILE = "SELECT path FROM origins JOIN files USING (batch) WHERE id = ? ORDER BY batch LIMIT 1"


class Seen(NamedTuple):
    """A file as it was when a batch was read from it."""

    path: str
    batch: int
    stamp: str
    sha256: str
    state: str  # adding, added, undoing or undone; the -ing states last until the corpus has been replaced.
    flags: str  # Those it was read with, a line each, and then a hash of the first records that they gave.
    rejected: int


class Added(NamedTuple):
    added: int
    deleted: int  # Left out, as the user had deleted or corrected them.
    replaced: int  # Records of the corpus that the batch corrects.


def location(work_dir: Path, data: Path) -> Path:
    """One ledger for each corpus, under a name that survives moving the project's folder."""
    mark = hashlib.sha256(os.fsencode(_relative(data, work_dir))).hexdigest()[:8]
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
        version = self._one("PRAGMA user_version")
        require_version(path, version, VERSION)
        if not version:
            db.executescript(SCHEMA)
        if version < 2:
            db.executescript(TO_VERSION_2)
        if version < 3:
            db.executescript(TO_VERSION_3)
        db.create_function("learned_keys", 1, _learned_keys)
        db.execute("PRAGMA cache_size = -100000")  # In KiB. A sort takes as much again.
        db.execute("PRAGMA temp.page_size = 65536")
        db.execute("CREATE TEMP TABLE staged (number INTEGER, place BLOB, id BLOB, prompt BLOB, line BLOB)")
        db.execute("CREATE TEMP TABLE staged_texts (prompt BLOB, instruction TEXT, text TEXT)")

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
        self.db.execute("DELETE FROM staged")
        self.db.execute("DELETE FROM staged_texts")

        def rows() -> Iterator[tuple[Any, ...]]:
            for number, record, line in examples:
                place, identity, prompt = jsonl.keys(record, seed)
                # sqlite3 binds a bytearray at once, but looks for an adapter each time it meets bytes.
                yield number, bytearray(place), bytearray(identity), bytearray(prompt), bytearray(line)

        return self.db.executemany("INSERT INTO staged VALUES (?, ?, ?, ?, ?)", rows()).rowcount

    def stage_text(self, prompt: Prompt) -> None:
        """An unlabelled text of the file that is being staged. Its hash stands in `origins` as a record's does."""
        self.db.execute("INSERT INTO staged_texts VALUES (?, ?, ?)", (bytearray(jsonl.prompt_key(prompt)), *prompt))

    def unlabelled(self) -> Iterator[Prompt]:
        """The texts that came with no output, and have been given none since."""
        return map(Prompt._make, self.db.execute(f"SELECT instruction, text {STILL_UNLABELLED} ORDER BY prompt"))

    def count_unlabelled(self) -> int:
        return self._one(f"SELECT count(*) {STILL_UNLABELLED}")

    def prompts(self) -> list[Prompt]:
        lines = self.db.execute("SELECT line FROM records ORDER BY place, id")
        return list(dict.fromkeys(Prompt(*jsonl.parse_line(line)[:2]) for (line,) in lines))

    def answers(self, asked: Sequence[Sequence[tuple[str, str]]]) -> list[str | None]:
        """For each group of prompts, the commonest of their outputs in the corpus, then the newest."""
        keys = [list(map(jsonl.prompt_key, prompts)) for prompts in asked]
        wanted, found = list(set(chain.from_iterable(keys))), defaultdict(list)
        for start in range(0, len(wanted), 900):
            some = list(map(bytearray, wanted[start : start + 900]))
            query = f"SELECT prompt, id, line FROM records WHERE prompt IN ({', '.join('?' * len(some))})"
            for key, identity, line in self.db.execute(query, some):
                found[key].append((identity, jsonl.parse_line(line)))

        def votes(row: tuple[bytes, Record]) -> list[int]:
            return [each or 0 for each in self.db.execute(_VOTES, row[:1]).fetchone()]

        answers: list[str | None] = [None] * len(asked)
        for at, own in enumerate(keys if found else []):
            if rows := [row for key in own for row in found.get(key, ()) if row[1][:2] in asked[at]]:
                answers[at] = (max(rows, key=votes) if rows[1:] else rows[0])[1].output
        return answers

    def withdrawn(self) -> list[int]:
        """The keys, as a model's `Seen` has them, of what was undone or deleted and is not in the corpus now."""
        back = "SELECT 1 FROM records WHERE (records.prompt, records.id) = (withdrawn.prompt, withdrawn.id)"
        gone = _unpacked(self.db.execute(f"SELECT keys FROM withdrawn WHERE NOT EXISTS ({back})"))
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
        self._note_origins(BY_HAND, f"WHERE NOT {KNOWN}")
        return rows

    def add_staged(self, files: Sequence[tuple[Path, str, str]], flags: str, rejected: int, corrections: bool) -> Added:
        """Add the staged records as a batch. They are all `corrections`, or else those whose output has changed."""
        last = next((seen.batch for seen in self.history(files[0][0]) if seen.state == "added"), None)
        batch = self._new_batch("adding", files, flags, rejected)
        self.db.execute("DROP TABLE IF EXISTS correcting")
        which = "1" if corrections else _CHANGED_IN_THE_FILE if last else "0"
        self.db.execute(f"CREATE TEMP TABLE correcting AS SELECT id, prompt FROM staged WHERE {which}", {"last": last})
        outdated = "FROM records WHERE prompt IN (SELECT prompt FROM correcting) AND id NOT IN (SELECT id FROM staged)"
        self.db.execute(f"REPLACE INTO replaced SELECT *, ? {outdated}", (batch,))
        replaced = self.db.execute(f"DELETE {outdated}").rowcount

        welcome = f"(NOT {KNOWN} OR id IN (SELECT id FROM correcting))"
        deleted = self._one(f"SELECT count(*) FROM staged WHERE NOT {welcome} AND NOT {PRESENT}")
        added = self.db.execute(INSERT.format(f"WHERE {welcome}")).rowcount
        self._note_origins(batch, "")
        self.db.execute("INSERT OR IGNORE INTO unlabelled SELECT * FROM staged_texts")
        self.db.execute(
            "INSERT OR IGNORE INTO origins (id, batch) SELECT prompt, ? FROM staged_texts ORDER BY prompt", (batch,)
        )
        return Added(added, deleted, replaced)

    def bar(self, files: Sequence[tuple[Path, str, str]]) -> None:
        """Undo files that have not been read as they are now, so that they never are."""
        self._new_batch("undone", files, "", 0)

    def staged_conflicts(self) -> Iterator[int]:
        """The lines of staged records whose instruction and text have another output in the corpus."""
        return (number for (number,) in self.db.execute(f"SELECT number FROM staged WHERE {RIVALLED} AND {PRESENT}"))

    def undo(self, batches: Iterable[int]) -> tuple[int, int]:
        """Take out the records that only these batches brought, and put back those that they replaced. Count both."""
        self.db.executemany("UPDATE batches SET state = 'undoing' WHERE batch = ?", ((each,) for each in batches))
        theirs = f"id IN (SELECT id FROM origins WHERE batch IN {_UNDOING})"
        for table in "replaced", "records":
            self._withdraw(table, f"{theirs} AND {_ORPHANED.format(table)}")
        removed = self.db.execute(f"DELETE FROM records WHERE {theirs} AND {_ORPHANED.format('records')}").rowcount
        # What a later correction of the same text would have replaced too stays out, and now waits on that one.
        latest = "SELECT max(batch) FROM replaced AS others WHERE others.prompt = replaced.prompt"
        self.db.execute(f"UPDATE replaced SET batch = ({latest}) WHERE batch IN {_UNDOING}")
        back = f"FROM replaced WHERE batch IN {_UNDOING} AND NOT {_ORPHANED.format('replaced')}"
        return removed, self.db.execute(f"INSERT OR IGNORE INTO records SELECT place, id, prompt, line {back}").rowcount

    def settle(self, landed: bool) -> None:
        """Finish the batches in progress if their corpus landed, and take them back if it did not."""
        gone, kept = ("undoing", "adding") if landed else ("adding", "undoing")
        for (batch,) in self.db.execute("SELECT batch FROM batches WHERE state = ?", (gone,)).fetchall():
            self.db.execute("DELETE FROM origins WHERE batch = ?", (batch,))
            self.db.execute(f"DELETE FROM replaced WHERE batch = ? OR {_ORPHANED.format('replaced')}", (batch,))
            self.db.execute("DELETE FROM unlabelled WHERE NOT EXISTS (SELECT 1 FROM origins WHERE id = prompt)")
            if not landed:
                self.db.execute("DELETE FROM files WHERE batch = ?", (batch,))
        self.db.execute("DELETE FROM batches WHERE state = 'adding' AND NOT ?", (landed,))
        self.db.execute("UPDATE batches SET state = 'added' WHERE state = ?", (kept,))
        self.db.execute("UPDATE batches SET state = 'undone' WHERE state = 'undoing'")

    def clear(self) -> None:
        """For a new corpus. What was withdrawn stays so, and so does a file that was undone unread."""
        for table in "facts", "records", "origins", "unlabelled", "replaced":
            self.db.execute(f"DELETE FROM {table}")
        self.db.execute("DELETE FROM batches WHERE flags != ''")
        self.db.execute("DELETE FROM files WHERE batch NOT IN (SELECT batch FROM batches)")

    def history(self, path: Path | None = None) -> list[Seen]:
        """Each time that `path`, or any file, was read; newest first."""
        where, values = ("WHERE path = ?", [self.name(path)]) if path else ("", [])
        query = f"SELECT {', '.join(Seen._fields)} FROM files JOIN batches USING (batch) {where}"
        return [Seen(*row) for row in self.db.execute(f"{query} ORDER BY batch DESC", values)]

    def life(self, reading: Seen) -> list[int]:
        """The batches of every reading of that file, and of no other that has had its name."""
        same = [seen for seen in self.history() if seen.path == reading.path]
        ends = [seen.batch for seen in same if seen.stamp == GONE]
        start = max((end for end in ends if end < reading.batch), default=0)
        stop = min((end for end in ends if end >= reading.batch), default=same[0].batch)
        return [seen.batch for seen in same if start < seen.batch <= stop and seen.state == "added"]

    def restamp(self, seen: Seen, stamp: str) -> None:
        self.db.execute("UPDATE files SET stamp = ? WHERE (path, batch) = (?, ?)", (stamp, seen.path, seen.batch))

    def name(self, path: Path) -> str:
        return _relative(path.parent, self.folder) + "/" + path.name

    def _new_batch(self, state: str, files: Iterable[tuple[Path, str, str]], flags: str, rejected: int) -> int:
        values = state, flags, rejected, now()
        batch = self.db.execute("INSERT INTO batches VALUES (NULL, ?, ?, ?, ?)", values).lastrowid
        assert batch is not None
        rows = [(self.name(path), batch, stamp, sha256) for path, stamp, sha256 in files]
        self.db.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", rows)
        return batch

    def _note_origins(self, batch: int, where: str) -> None:
        counted = f"SELECT id, ?, count(*), max(number) FROM staged {where} GROUP BY id"
        self.db.execute(f"INSERT OR IGNORE INTO origins {counted}", (batch,))

    def _withdraw(self, table: str, where: str) -> int:
        rows = f"SELECT id, prompt, learned_keys(line) FROM {table} WHERE {where}"
        return self.db.execute(f"REPLACE INTO withdrawn {rows}").rowcount

    def _one(self, query: str, *values: Any) -> Any:
        return self.db.execute(query, values).fetchone()[0]


def _learned_keys(line: bytes) -> bytes:
    """Those of a record and of its passages, eight bytes each."""
    from bytefalcon.corpus.documents.pairing import passages
    from bytefalcon.corpus.splits import record_key  # Most syncs need no NumPy.

    record = jsonl.parse_line(line)
    return b"".join(record_key(each).to_bytes(8) for each in dict.fromkeys([record, *passages(record)]))


def _unpacked(rows: Iterable[tuple[bytes]]) -> set[int]:
    return {int.from_bytes(keys[at : at + 8]) for (keys,) in rows for at in range(0, len(keys), 8)}


def _relative(path: Path, folder: Path) -> str:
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
