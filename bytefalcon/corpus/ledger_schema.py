"""The ledger's tables. A new ledger is made as version 1 was, and takes the same steps as an old one."""

import sqlite3
from pathlib import Path

from bytefalcon.files import require_version
from bytefalcon.formats import jsonl

VERSION = 4

TO_VERSION_1 = """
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
# From here on, the key of a prompt leaves out the spaces that end its text.
TO_VERSION_4 = """
BEGIN;
ALTER TABLE origins ADD COLUMN turn INTEGER DEFAULT 0;
ALTER TABLE batches ADD COLUMN columns TEXT DEFAULT '';
ALTER TABLE files ADD COLUMN archived TEXT;
ALTER TABLE withdrawn RENAME TO withdrawn_3;
CREATE TABLE withdrawn (id BLOB PRIMARY KEY, keys BLOB, undone INTEGER) WITHOUT ROWID;
INSERT INTO withdrawn SELECT id, keys, 0 FROM withdrawn_3;
DROP TABLE withdrawn_3;
CREATE TABLE aliases (alias BLOB, prompt BLOB, batch INTEGER, PRIMARY KEY (alias, prompt, batch)) WITHOUT ROWID;
UPDATE records SET prompt = key_of_line(line) WHERE prompt != key_of_line(line);
UPDATE replaced SET prompt = key_of_line(line);
UPDATE OR REPLACE origins SET id = (SELECT key_of(instruction, text) FROM unlabelled WHERE prompt = id)
    WHERE id IN (SELECT prompt FROM unlabelled WHERE prompt != key_of(instruction, text));
UPDATE OR REPLACE unlabelled SET prompt = key_of(instruction, text) WHERE prompt != key_of(instruction, text);
UPDATE batches SET columns = substr(flags, 1, instr(flags, char(10)) - 1)
    WHERE substr(flags, 1, instr(flags, char(10))) GLOB 'text=[0-9]*';
PRAGMA user_version = 4;
COMMIT;
"""


def upgrade(db: sqlite3.Connection, path: Path) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    require_version(path, version, VERSION)
    db.create_function("key_of", 2, lambda instruction, text: jsonl.prompt_key((instruction, text)))
    db.create_function("key_of_line", 1, lambda line: jsonl.prompt_key(jsonl.parse_line(line)[:2]))
    for step in (TO_VERSION_1, TO_VERSION_2, TO_VERSION_3, TO_VERSION_4)[version:]:
        db.executescript(step)
