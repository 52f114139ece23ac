"""The edits that recur in a corpus, and how much of it they express."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TypeVar

from bytefalcon.files import Report
from bytefalcon.runtime.records import Record, sample
from bytefalcon.text.edits import DROP, KEEP, MOVE, NO_EDIT, Change, Edit, Piece, split
from bytefalcon.text.moves import align_with_moves

MOST_PHRASES, MOST_CHANGES = 3000, 500
FEWEST_USES = 2
LISTED = 12
LEAST_KEPT, MOST_MOVED, MOST_UNKNOWN = 55, 10, 20  # Percentages of the outputs' words.

Entry = TypeVar("Entry", str, Change)


@dataclass(frozen=True)
class EditSurvey:
    """Its shares are percentages."""

    phrases: tuple[str, ...]  # Those that recur, commonest first.
    changes: tuple[Change, ...]  # The same, other than KEEP and DROP.
    records: int
    expressible: float  # Of the records, by recurring edits alone.
    edits_known: float
    output_kept: float  # Of the outputs' words: in their place in the text,
    output_moved: float  # elsewhere in it,
    output_unknown: float  # or in a phrase that never recurs.
    commonest: list[Report]

    @property
    def beyond_edits(self) -> str | None:
        """Why edits make the outputs poorly, if they do."""
        if self.output_moved > MOST_MOVED:
            return f"{self.output_moved:.0f}% of the outputs' words are moved, which edits cannot do"
        if self.output_kept < LEAST_KEPT:
            return f"only {self.output_kept:.0f}% of the outputs' words stand as they do in the texts"
        if self.output_unknown > MOST_UNKNOWN:
            return f"{self.output_unknown:.0f}% of the outputs' words are in phrases that never recur"
        return None

    @property
    def has_moves(self) -> bool:
        return any(change.how == MOVE for change in self.changes)

    def report(self) -> Report:
        return asdict(self) | {"phrases": len(self.phrases), "changes": len(self.changes)}


def survey_edits(records: Iterable[Record]) -> EditSurvey:
    made: list[list[Edit]] = []
    words: Counter[str] = Counter()
    brought: Counter[str] = Counter()
    for record in sample(records):
        text = split(record.text)
        edits = align_with_moves(text, split(record.output))
        made.append([edit for edit in edits if edit != NO_EDIT])
        _trace_output(text, edits, words, brought)

    uses = Counter(edit for edits in made for edit in edits)
    phrases = _recurring((edit.phrase for edit in uses.elements() if edit.phrase), MOST_PHRASES)
    changes = _recurring((edit.change for edit in uses.elements() if edit.change not in (KEEP, DROP)), MOST_CHANGES)
    known_phrases, known_changes = {"", *phrases}, {KEEP, DROP, *changes}
    known = {edit for edit in uses if edit.phrase in known_phrases and edit.change in known_changes}
    total = words["kept"] + words["moved"] + brought.total()
    return EditSurvey(
        phrases,
        changes,
        records=len(made),
        expressible=_percent(sum(map(known.issuperset, made)), len(made)),
        edits_known=_percent(sum(map(uses.__getitem__, known)), uses.total()),
        output_kept=_percent(words["kept"], total),
        output_moved=_percent(words["moved"], total),
        output_unknown=_percent(sum(brought[phrase] for phrase in brought.keys() - known_phrases), total),
        commonest=[{"edit": str(edit), "count": count} for edit, count in uses.most_common(LISTED)],
    )


def _recurring(entries: Iterable[Entry], most: int) -> tuple[Entry, ...]:
    return tuple(entry for entry, count in Counter(entries).most_common(most) if count >= FEWEST_USES)


def _trace_output(text: list[Piece], edits: list[Edit], words: Counter[str], brought: Counter[str]) -> None:
    """Count the output's words by where they come from: kept in place, moved, or brought by a phrase."""
    dropped = Counter(piece.word.lower() for piece, edit in zip(text, edits, strict=True) if edit.change == DROP)
    words["kept"] += len(text) - 1 - dropped.total()
    for phrase in filter(None, (edit.phrase for edit in edits)):
        added = [piece.word.lower() for piece in split(phrase)[:-1]]
        moved = sum(word.isalnum() and word in dropped for word in added)
        words["moved"] += moved
        brought[phrase] += len(added) - moved


def _percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 1) if whole else 0.0
