"""What `rewrite` has written, kept as hashes so that a guess is known again when it comes back.

It is apart from the ledger, which may be deleted and rebuilt: this cannot be rebuilt.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256
from itertools import islice, pairwise
from pathlib import Path

from bytefalcon import privacy
from bytefalcon.corpus.authorship import Answer, Author, Authorship, Writing, authorship, signed_hash
from bytefalcon.corpus.ledger import location, relative
from bytefalcon.corpus.spool import Spool
from bytefalcon.corpus.taught import VALUES_AT_ONCE
from bytefalcon.errors import UserError
from bytefalcon.files import now, require_version
from bytefalcon.formats.columns import added_as
from bytefalcon.runtime.records import cell_text

VERSION = 1
MOST_CELLS = 20_000_000  # Beyond this, the oldest writings are forgotten.
WAIT_SECONDS = 60  # For another `rewrite`.

SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS writings (
    writing INTEGER PRIMARY KEY AUTOINCREMENT, content BLOB UNIQUE, at TEXT, size INTEGER, filled
);
CREATE TABLE IF NOT EXISTS cells (text, writing, output, author, PRIMARY KEY (text, writing, output)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS copies (place, writing, PRIMARY KEY (place, writing)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS marks (key INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS files (sha256 TEXT PRIMARY KEY) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""
_TOO_OLD = """
SELECT writing FROM (SELECT writing, sum(size) OVER (ORDER BY at DESC) - size AS newer FROM writings) WHERE newer > ?
"""


class Draft:
    """A writing, until it is saved."""

    def __init__(self, filled: bool) -> None:
        self.filled, self.at = filled, now()
        self.cells = Spool(3)  # Text, output and author.
        self.marks: set[int] = set()

    @classmethod
    def of_file(cls, answers: Iterable[Answer], authors: Authorship) -> "Draft":
        """A filled file as we found it. It may come again, and must not then pass for an edit of a later one."""
        draft = cls(filled=True)
        for answer in answers:
            draft.note_output(answer, authors.of(answer))
        return draft

    def note_output(self, answer: Answer, author: Author) -> None:
        self.cells.append((*answer, author))

    def note_mark(self, column: str, value: str | float) -> None:
        """A cell of a column that we add. A spreadsheet reads 1.0 back as 1."""
        self.marks.update(_mark_key("cell", column, spelling) for spelling in {str(value), cell_text(value)})

    def note_column(self, column: str, beside: Iterable[str]) -> None:
        self.marks.update(_mark_key("header", column, name) for name in beside)


class Written:
    def __init__(self, work_dir: Path, data: Path) -> None:
        ledger = location(work_dir, data)
        self.path = ledger.with_name(ledger.name.replace("ledger", "written"))

    def authorship(self, path: Path, rows: Iterable[Answer], names: Sequence[str]) -> Authorship:
        """Of a file, given its rows and columns. Only the texts that we have written about are held in memory."""
        if not self.path.exists():
            return Authorship()
        reviews = ((left, name) for left, name in pairwise(names) if added_as(name, names) == "review")
        has_our_marks = any(self.is_our_column(name, left, values=()) for left, name in reviews)
        outputs, remaining = dict[int, set[int]](), iter(rows)
        with self._open() as db:
            db.execute("BEGIN")  # One view of both tables.
            was_here = "writing IN (SELECT writing FROM copies WHERE place = ?)"
            query = f"SELECT writing, at, size, filled, {was_here} FROM writings"
            writings = {number: Writing(*facts) for number, *facts in db.execute(query, (self._place(path),))}
            while some := list(islice(remaining, VALUES_AT_ONCE)):
                texts = [text for text, _ in some if text not in outputs]
                query = f"SELECT * FROM cells WHERE text IN ({', '.join('?' * len(texts))})"
                for text, number, output, author in db.execute(query, texts):
                    writings[number].cells.setdefault(text, {})[output] = Author(author)
                    outputs.setdefault(text, set())
                for text, output in some:
                    if text in outputs:
                        outputs[text].add(output)
        return authorship(outputs, [writing for writing in writings.values() if writing.cells], has_our_marks)

    def is_our_column(self, column: str, left: str, values: Iterable[str]) -> bool:
        """Whether we have added it beside the column on its `left`, and it holds nothing that we never put there."""
        if not self.path.exists():
            return False
        keys = {_mark_key("header", column, left), *(_mark_key("cell", column, value) for value in values)}
        with self._open() as db:
            return all(db.execute("SELECT 1 FROM marks WHERE key = ?", (key,)).fetchone() for key in keys)

    def is_our_file(self, digest: str) -> bool:
        if not self.path.exists():
            return False
        with self._open() as db:
            return bool(db.execute("SELECT 1 FROM files WHERE sha256 = ?", (digest,)).fetchone())

    def save(self, draft: Draft, target: Path | None, digest: str | None = None) -> None:
        """`target` is None for standard output. With its `digest`, the file counts as our own untouched output."""
        with self._open() as db, db:
            privacy.narrow([self.path])
            db.executemany("INSERT OR IGNORE INTO marks VALUES (?)", ((key,) for key in sorted(draft.marks)))
            if digest:
                db.execute("INSERT OR IGNORE INTO files VALUES (?)", (digest,))
            if draft.cells:
                number = _add_writing(db, draft)
                if target and draft.filled:
                    db.execute("REPLACE INTO copies VALUES (?, ?)", (self._place(target), number))

    def _place(self, path: Path) -> int:
        return signed_hash(relative(path, self.path.parent))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=WAIT_SECONDS)) as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                require_version(self.path, version, VERSION)
                if not version:
                    db.executescript(SCHEMA)
                yield db
        except sqlite3.DatabaseError as error:
            remedy = "restore it, or delete it and keep the files that were filled out of the inbox"
            if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                remedy = "check its permissions and the free space there"
            raise UserError(f"Cannot use the record of our guesses, {self.path} ({error}); {remedy}.") from error


def _add_writing(db: sqlite3.Connection, draft: Draft) -> int:
    """Returns its number. Writing the same again only changes its time."""
    digest = sha256(bytes([draft.filled]))
    for block in draft.cells.blocks():
        digest.update(block)
    content = digest.digest()
    if db.execute("UPDATE writings SET at = ? WHERE content = ?", (draft.at, content)).rowcount:
        return db.execute("SELECT writing FROM writings WHERE content = ?", (content,)).fetchone()[0]
    db.execute("CREATE TEMP TABLE drafted (text, output, author)")
    db.executemany("INSERT INTO drafted VALUES (?, ?, ?)", draft.cells)
    facts = "SELECT NULL, ?, ?, count(DISTINCT text), ? FROM drafted"
    number = db.execute(f"INSERT INTO writings {facts}", (content, draft.at, draft.filled)).lastrowid
    # Where the user typed in one row what we guessed in another, it is theirs.
    db.execute("INSERT INTO cells SELECT text, ?, output, min(author) FROM drafted GROUP BY text, output", (number,))
    if old := db.execute(_TOO_OLD, (MOST_CELLS,)).fetchall():
        db.executemany("DELETE FROM writings WHERE writing = ?", old)
        db.execute("DELETE FROM cells WHERE writing NOT IN (SELECT writing FROM writings)")
    assert number is not None
    return number


def _mark_key(sort: str, column: str, value: str) -> int:
    return signed_hash(f"{sort}\n{column}\n{value}")
