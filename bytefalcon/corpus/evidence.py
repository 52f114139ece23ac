"""Whether the content of columns bears out their names. `user` may hold people, and `correct` yes and no."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from bytefalcon.corpus.columns import ADDED, ASIDES, Layout, plain
from bytefalcon.corpus.jsonl import Row
from bytefalcon.corpus.problems import Problem, shown
from bytefalcon.corpus.reading import Columns
from bytefalcon.corpus.resemblance import kinship

CLEAR_KINSHIP, BETTER = 0.15, 3  # A rival must reach this, and this many times the named column's.
# Under these names an output need not resemble its text, and a passage beside them may well resemble both.
PLAIN_SPOKEN = {"text", "input", "output", "prompt", "completion", "question", "query", "answer", "response"}
SENDERS = {"user": "assistant", "source": "target"}  # With no such partner, these may say who or where.
MESSAGES = {"message", "msg", "body", "content", "utterance", "tweet", "post"}
VERDICT = re.compile(r"yes|no|y|n|true|false", re.IGNORECASE)


def vetted(layout: Layout, rows: Sequence[Row], needs_output: bool) -> Layout:
    """`layout`, if the first rows agree with it. What the user has chosen is never doubted."""
    text, output = layout.text, layout.output
    if not text or (layout.chosen and not layout.guessed) or (text, output) == ("text", "output"):
        return layout
    names = dict.fromkeys(name for row in rows for name in row)
    spare = [name for name in names if name not in layout.columns and plain(name) not in ADDED]
    if needs_output and output:
        if rival := _rival(text, output, spare, rows):
            raise _question(f"{shown(output)} resembles {shown(rival)} more than {shown(text)}", rival, output)
        if rival := _rival(output, text, spare, rows):
            raise _question(f"{shown(text)} resembles {shown(rival)} more than {shown(output)}", text, rival)
        if plain(output) not in PLAIN_SPOKEN and _all(VERDICT, output, rows) and not _all(VERDICT, text, rows):
            raise _question(f"{shown(output)} holds only yes and no, which may be marks and not outputs", text, output)
    if plain(text) in SENDERS and plain(output or "") != SENDERS[plain(text)] and (prose := _prose(text, spare, rows)):
        if not needs_output and len(prose) == 1 and plain(prose[0]) in MESSAGES:
            return replace(layout, text=prose[0])
        raise _question(f"{shown(text)} looks like names, and {shown(prose[0])} like the text", prose[0], output)
    return layout


def _rival(name: str, partner: str, spare: Sequence[str], rows: Sequence[Row]) -> str | None:
    """A column that fits `partner`, where `name` does not."""
    if plain(name) in PLAIN_SPOKEN and not (_all(VERDICT, name, rows) or _counts_rows(name, rows)):
        return None
    rows = [row for row in rows if _is_filled(row, name) and _is_filled(row, partner)]

    def fit(column: str) -> float:
        both = [row for row in rows if _is_filled(row, column)]
        return kinship(_values(column, both), _values(partner, both)) if 2 * len(both) > len(rows) else 0

    best = max(spare, key=fit, default=None) if fit(name) < CLEAR_KINSHIP else None
    return best if best and fit(best) >= max(CLEAR_KINSHIP, BETTER * fit(name)) else None


def _prose(name: str, spare: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """The columns of sentences, if `name` holds a word or two."""

    def words(column: str) -> float:
        return fmean([len(value.split()) for value in _values(column, rows)] or [0])

    def varies(column: str) -> bool:
        return 2 * len(set(_values(column, rows))) > len(rows)

    likely = [each for each in spare if plain(each) not in ASIDES - {"comment"} and varies(each)]
    return [each for each in likely if words(each) > words(name) + 1] if 0 < words(name) <= 2 else []


def _counts_rows(name: str, rows: Sequence[Row]) -> bool:
    values = _values(name, rows)
    return len(values) > 1 and values in ([str(n + start) for n in range(len(values))] for start in (0, 1))


def _all(pattern: re.Pattern[str], name: str, rows: Sequence[Row]) -> bool:
    values = _values(name, rows)
    return len(values) > 1 and all(pattern.fullmatch(value.strip()) for value in values)


def _values(name: str, rows: Sequence[Row]) -> list[str]:
    return [str(row[name]) for row in rows if _is_filled(row, name)]


def _is_filled(row: Row, name: str) -> bool:
    return isinstance(row.get(name), str | int) and row[name] != ""


def _question(doubt: str, text: str, output: str | None) -> Problem:
    flag = shlex.quote(str(Columns(text, output)))
    return Problem(f"{doubt}; say which columns are meant, as in --columns {flag}")
