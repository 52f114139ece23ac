"""What the content of columns shows: which is the text and which the output, and whether their names are true."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean

from bytefalcon.formats.columns import ASIDES, OUTPUTS, Layout, added_as, chosen_layout, is_aside, plain
from bytefalcon.formats.jsonl import Row
from bytefalcon.formats.problems import Problem, shown
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.text.resemblance import CLEAR_FIT, fit, kinship, similarity

CLEAR_KINSHIP, BETTER = 0.15, 3  # A rival must reach this, and this many times the named column's.
# Under these names an output need not resemble its text, and a passage beside them may well resemble both.
PLAIN_SPOKEN = {"text", "input", "output", "prompt", "completion", "question", "query", "answer", "response"}
SENDERS = {"user": "assistant", "source": "target"}  # With no such partner, these may say who or where.
MESSAGES = {"message", "msg", "body", "content", "utterance", "tweet", "post"}
VERDICT = re.compile(r"yes|no|y|n|true|false", re.IGNORECASE)

# A word in the name of an output, as in "Clean phone".
TIDY = {*OUTPUTS, "clean", "cleaned", "tidy", "normalized", "normalised", "standard", "standardized", "formatted"}
FEWEST_PAIRS, MOST_PAIRS, MOST_COLUMNS = 3, 40, 60
ENOUGH_TO_DENY = 10  # Pairs, to say that two columns have nothing to do with each other.
NO_FIT = 0.62
CLOSER = 0.15  # By this much similarity, a column explains an output better than the next.


def evident_layout(names: Sequence[str], rows: Sequence[Row], reading: Reading) -> Layout | None:
    """That of the one pair of columns which the rows show."""
    found = evident_pairs(names, rows)
    is_clear = len(found) == 1 or (found and reading.takes_any_pair)
    layout = chosen_layout(names, found[0], Reading()) if is_clear else None
    return replace(layout, guessed=True) if layout else None


def evident_pairs(names: Sequence[str], rows: Sequence[Row]) -> list[Columns]:
    """Each output column that another column explains. An output is named like one, or is only partly filled."""
    likely = [name for name in names if not is_aside(name, names)][:MOST_COLUMNS]
    filled = {name: {at for at, row in enumerate(rows) if _is_filled(row, name)} for name in likely}
    named = [name for name in likely if TIDY.intersection(plain(name).split("_"))]
    typed = set().union(*(filled[name] for name in named))

    def was_typed(name: str) -> bool:
        """Beside named outputs, a column with gaps is one too only if it is filled in much the same rows."""
        return not named or 2 * len(filled[name] & typed) > len(filled[name] | typed)

    found = []
    for output in likely:
        texts = [name for name in likely if name not in named]
        if output not in named:
            texts = [name for name in texts if was_typed(output) and len(filled[name]) > len(filled[output])]
            texts = [name for name in texts if not named or len(filled[name]) >= 2 * len(filled[output])]
        if text := _explaining(output, texts, rows):
            found.append(Columns(text, output))
    return found


def _namesake(output: str, names: Sequence[str]) -> str | None:
    """`Phone`, for `Phone clean`."""
    words = [word for word in plain(output).split("_") if word not in TIDY]
    return next((name for name in names if plain(name).split("_") == words), None)


def are_unrelated(text: str, output: str, rows: Sequence[Row]) -> bool:
    """Whether nothing ties them: neither a likeness, nor outputs that repeat as labels do."""
    texts, outputs = _pairs(text, output, rows)
    varied = len(outputs) >= ENOUGH_TO_DENY and len(set(outputs)) > 0.9 * len(outputs)
    return varied and fit(texts, outputs) < NO_FIT


def _explaining(output: str, names: Sequence[str], rows: Sequence[Row]) -> str | None:
    """The column that the output is made from, if it is made from no other as well. Its name may tell."""
    rows = list(islice((row for row in rows if _is_filled(row, output)), MOST_PAIRS))

    def likeness(*columns: str) -> float:
        texts = (" ".join(str(row.get(name, "")) for name in columns) for row in rows)
        return fmean(map(similarity, texts, _values(output, rows)))

    def fits(name: str) -> bool:
        texts, outputs = _pairs(name, output, rows)
        return len(texts) >= FEWEST_PAIRS and fit(texts, outputs) >= CLEAR_FIT

    namesake, fitting = _namesake(output, names), list(filter(fits, names))
    if not fitting or len(rows) < FEWEST_PAIRS:
        return namesake
    best = max(fitting, key=likeness)
    alone = likeness(best)
    rivalled = best != namesake and any(likeness(name) > alone - CLOSER for name in fitting if name != best)
    helped = any(max(likeness(name, best), likeness(best, name)) > alone for name in names if name != best)
    return None if rivalled or helped else best


def _pairs(text: str, output: str, rows: Sequence[Row]) -> tuple[list[str], list[str]]:
    both = list(islice((row for row in rows if _is_filled(row, output) and _is_filled(row, text)), MOST_PAIRS))
    return _values(text, both), _values(output, both)


def vetted(layout: Layout, rows: Sequence[Row], needs_output: bool) -> Layout:
    """`layout`, if the first rows agree with it: `user` may hold people, and `correct` yes and no.

    What the user has chosen is never doubted.
    """
    text, output = layout.text, layout.output
    if not text or (layout.chosen and not layout.guessed) or (text, output) == ("text", "output"):
        return layout
    names = dict.fromkeys(name for row in rows for name in row)
    spare = [name for name in names if name not in layout.columns and not added_as(name, names)]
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

    def closeness(column: str) -> float:
        both = [row for row in rows if _is_filled(row, column)]
        return kinship(_values(column, both), _values(partner, both)) if 2 * len(both) > len(rows) else 0

    best = max(spare, key=closeness, default=None) if closeness(name) < CLEAR_KINSHIP else None
    return best if best and closeness(best) >= max(CLEAR_KINSHIP, BETTER * closeness(name)) else None


def _prose(name: str, spare: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """The columns of sentences, if `name` holds a word or two."""

    def words(column: str) -> float:
        return fmean([len(value.split()) for value in _values(column, rows)] or [0])

    def varies(column: str) -> bool:
        return 2 * len(set(_values(column, rows))) > len(rows)

    likely = [column for column in spare if plain(column) not in ASIDES - {"comment"} and varies(column)]
    return [column for column in likely if words(column) > words(name) + 1] if 0 < words(name) <= 2 else []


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
