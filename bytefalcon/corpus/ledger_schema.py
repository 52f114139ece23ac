"""The ledger's tables."""

import sqlite3
from pathlib import Path

from bytefalcon.files import require_version
from bytefalcon.migrations import upgrade_ledger

VERSION = 4

SCHEMA = f"""
PRAGMA page_size = 16384;
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE records (place BLOB, id BLOB, prompt BLOB, line BLOB, PRIMARY KEY (place, id)) WITHOUT ROWID;
CREATE INDEX records_by_prompt ON records (prompt);
CREATE TABLE origins (
    id BLOB, batch INTEGER, uses INTEGER DEFAULT 1, number INTEGER DEFAULT 0, turn INTEGER DEFAULT 0,
    PRIMARY KEY (id, batch)
) WITHOUT ROWID;
CREATE TABLE batches (
    batch INTEGER PRIMARY KEY, state TEXT, flags TEXT, rejected INTEGER, read_at TEXT, columns TEXT DEFAULT ''
);
CREATE TABLE files (path TEXT, batch INTEGER, stamp TEXT, sha256 TEXT, archived TEXT, PRIMARY KEY (path, batch));
CREATE TABLE unlabelled (prompt BLOB UNIQUE, instruction TEXT, text TEXT);
CREATE TABLE replaced (place BLOB, id BLOB, prompt BLOB, line BLOB, batch INTEGER, PRIMARY KEY (prompt, id));
CREATE TABLE withdrawn (id BLOB PRIMARY KEY, keys BLOB, undone INTEGER) WITHOUT ROWID;
CREATE TABLE aliases (alias BLOB, prompt BLOB, batch INTEGER, PRIMARY KEY (alias, prompt, batch)) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""


def upgrade(db: sqlite3.Connection, path: Path) -> None:
    """Give an empty database its tables, or an older ledger the present ones."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    require_version(path, version, VERSION)
    if version:
        upgrade_ledger(db, version)
    else:
        db.executescript(SCHEMA)
