"""Which output a text has been taught, where the corpus has several or has it under a neighbouring prompt."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from bytefalcon.formats import jsonl
from bytefalcon.runtime.records import Record, trimmed

VALUES_AT_ONCE = 900  # Older SQLite takes 999 in a query.

_UNDER = """
SELECT prompt, id, line FROM records WHERE prompt IN ({0})
UNION ALL SELECT alias, id, line FROM aliases JOIN records USING (prompt) WHERE alias IN ({0})
"""
# A file that was read again votes once, with the most uses that any of its readings had.
_STANDING = """
SELECT max(turn), sum(uses), max(batch), max(number) FROM (
    SELECT max(turn) AS turn, max(uses) AS uses, max(batch) AS batch, max(number) AS number FROM origins WHERE id = ?
    GROUP BY (SELECT min(path) FROM files WHERE files.batch = origins.batch)
)
"""


class Stored(NamedTuple):
    identity: bytes
    record: Record


def stored_under(db: sqlite3.Connection, keys: Sequence[bytes]) -> Iterator[tuple[bytes, Stored]]:
    """The records of these prompts, and the corrections that answer for them, each with the key that found it."""
    for start in range(0, len(keys), VALUES_AT_ONCE):
        some = list(map(bytearray, keys[start : start + VALUES_AT_ONCE]))
        places = ", ".join(f"?{number}" for number in range(1, len(some) + 1))
        for key, identity, line in db.execute(_UNDER.format(places), some).fetchall():
            yield key, Stored(identity, jsonl.parse_line(line))


def answers(db: sqlite3.Connection, asked: Sequence[tuple[Sequence[str], str]]) -> list[str | None]:
    """For each text, under any of its instructions: the latest output and, of those that came together, the commonest.

    A text that differs only in the spaces at its end counts if there is no exact one.
    """
    keys = [[jsonl.prompt_key((instruction, text)) for instruction in instructions] for instructions, text in asked]
    found = defaultdict(list)
    for key, stored in stored_under(db, list(set(chain.from_iterable(keys)))):
        found[key].append(stored)
    if not found:
        return [None] * len(asked)

    def standing(stored: Stored) -> list[int]:
        return [count or 0 for count in db.execute(_STANDING, (stored.identity,)).fetchone()]

    def answer(text: str, own_keys: list[bytes]) -> str | None:
        near = [
            stored for key in own_keys for stored in found.get(key, ()) if trimmed(stored.record.text) == trimmed(text)
        ]
        candidates = [stored for stored in near if stored.record.text == text] or near
        if len(candidates) > 1:
            return max(candidates, key=standing).record.output
        return candidates[0].record.output if candidates else None

    return [answer(text, own_keys) for (_, text), own_keys in zip(asked, keys, strict=True)]
