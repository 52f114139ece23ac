"""The SQLite ledger: an index of the corpus, and an account of which file brought which record.

The corpus is the only truth, and the ledger follows it. A record that has an origin but is not in the corpus
was deleted by the user, and is not let in again.
"""

import hashlib
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from bytefalcon.corpus import jsonl
from bytefalcon.corpus.records import Prompt, Record
from bytefalcon.errors import UserError
from bytefalcon.files import now, require_version

VERSION = 2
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
STILL_UNLABELLED = "FROM unlabelled WHERE NOT EXISTS (SELECT 1 FROM records WHERE records.prompt = unlabelled.prompt)"
KNOWN = "EXISTS (SELECT 1 FROM origins WHERE origins.id = staged.id)"
PRESENT = "EXISTS (SELECT 1 FROM records WHERE (records.place, records.id) = (staged.place, staged.id))"
RIVALLED = "EXISTS (SELECT 1 FROM records WHERE records.prompt = staged.prompt AND records.id != staged.id)"

# Sorted first, so that the big table is filled in one sweep; of equal records, the first one read is kept.
INSERT = "INSERT OR IGNORE INTO records SELECT place, id, prompt, line FROM staged {} ORDER BY place, rowid"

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
        with closing(sqlite3.connect("" if scratch else path)) as db:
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

    def adopt_staged(self) -> int:
        """Make the staged records the whole corpus, and count them."""
        self.db.execute("DELETE FROM records")
        rows = self.db.execute(INSERT.format("")).rowcount
        self.db.execute(f"INSERT OR IGNORE INTO origins SELECT id, {BY_HAND} FROM staged WHERE NOT {KNOWN} ORDER BY id")
        return rows

    def add_staged(self, files: Iterable[tuple[Path, str, str]], flags: str, rejected: int) -> tuple[int, int]:
        """Add the staged records as a batch. Returns how many were new, and how many the user had deleted."""
        deleted = self._one(f"SELECT count(*) FROM staged WHERE {KNOWN} AND NOT {PRESENT}")
        added = self.db.execute(INSERT.format(f"WHERE NOT {KNOWN}")).rowcount
        values = flags, rejected, now()
        batch = self.db.execute("INSERT INTO batches VALUES (NULL, 'adding', ?, ?, ?)", values).lastrowid
        self.db.execute("INSERT OR IGNORE INTO origins SELECT id, ? FROM staged ORDER BY id", (batch,))
        self.db.execute("INSERT OR IGNORE INTO unlabelled SELECT * FROM staged_texts")
        self.db.execute("INSERT OR IGNORE INTO origins SELECT prompt, ? FROM staged_texts ORDER BY prompt", (batch,))
        rows = [(self.name(path), batch, stamp, sha256) for path, stamp, sha256 in files]
        self.db.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", rows)
        return added, deleted

    def staged_conflicts(self) -> Iterator[int]:
        """The lines of staged records whose instruction and text have another output in the corpus."""
        return (number for (number,) in self.db.execute(f"SELECT number FROM staged WHERE {RIVALLED} AND {PRESENT}"))

    def undo(self, batch: int) -> int:
        """Take out the records that only this batch brought, and count them."""
        self.db.execute("UPDATE batches SET state = 'undoing' WHERE batch = ?", (batch,))
        alone = "SELECT id FROM origins GROUP BY id HAVING count(*) = 1 AND min(batch) = ?"
        return self.db.execute(f"DELETE FROM records WHERE id IN ({alone})", (batch,)).rowcount

    def settle(self, landed: bool) -> None:
        """Finish the batches in progress if their corpus landed, and take them back if it did not."""
        gone, kept = ("undoing", "adding") if landed else ("adding", "undoing")
        for (batch,) in self.db.execute("SELECT batch FROM batches WHERE state = ?", (gone,)).fetchall():
            self.db.execute("DELETE FROM origins WHERE batch = ?", (batch,))
            self.db.execute("DELETE FROM unlabelled WHERE NOT EXISTS (SELECT 1 FROM origins WHERE id = prompt)")
            if not landed:
                self.db.execute("DELETE FROM files WHERE batch = ?", (batch,))
        self.db.execute("DELETE FROM batches WHERE state = 'adding' AND NOT ?", (landed,))
        self.db.execute("UPDATE batches SET state = 'added' WHERE state = ?", (kept,))
        self.db.execute("UPDATE batches SET state = 'undone' WHERE state = 'undoing'")

    def clear(self) -> None:
        for table in "facts", "records", "origins", "batches", "files", "unlabelled":
            self.db.execute(f"DELETE FROM {table}")

    def history(self, path: Path | None = None) -> list[Seen]:
        """Each time that `path`, or any file, was read; newest first."""
        where, values = ("WHERE path = ?", [self.name(path)]) if path else ("", [])
        query = f"SELECT {', '.join(Seen._fields)} FROM files JOIN batches USING (batch) {where}"
        return [Seen(*row) for row in self.db.execute(f"{query} ORDER BY batch DESC", values)]

    def restamp(self, seen: Seen, stamp: str) -> None:
        self.db.execute("UPDATE files SET stamp = ? WHERE (path, batch) = (?, ?)", (stamp, seen.path, seen.batch))

    def name(self, path: Path) -> str:
        return _relative(path.parent, self.folder) + "/" + path.name

    def _one(self, query: str, *values: Any) -> Any:
        return self.db.execute(query, values).fetchone()[0]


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
