"""The changes that a model makes to a document, and telling the user of them."""

from collections.abc import Sequence
from typing import NamedTuple

from bytefalcon.console import Update, note, one_line, warn
from bytefalcon.formats.documents.writing import Document
from bytefalcon.formats.word.document import WordDocument
from bytefalcon.rewriting.assignment import Assignment, Doubt, Tally, predicted
from bytefalcon.runtime.changes import Change
from bytefalcon.runtime.proposals import HELD_BACK, UNSURE, Pair


class Asked(NamedTuple):
    prompt: Pair


def changes_to(
    document: Document | WordDocument, instruction: str, assignment: Assignment, tally: Tally, update: Update
) -> list[list[Change]]:
    """One list for each passage."""
    tally.read_as, tally.unit, tally.rows, tally.changes = document.how, "passage", len(document.passages), []
    asked = (Asked((instruction, passage.text)) for passage in document.passages)
    found = []
    for passage, (_, answer) in zip(document.passages, predicted(asked, assignment, tally.rows, update), strict=True):
        found.append(changes := document.fit(passage, answer["changes"]))
        tally.predicted += 1
        tally.changed += any(change.made for change in changes)
        for change in changes:
            line = passage.line_of(change.start) if isinstance(document, Document) else passage.line
            facts = change._asdict() | {"confidence": round(change.confidence, 4)}
            tally.changes.append({"place": document.place, "line": line, **facts})
            if assignment.tells_reasons and (change.review or "review" in assignment.columns):
                (warn if change.review else note)(f"{document.place.capitalize()} {line}: {_described(change)}")
        if reason := next(
            (change.review for change in changes if change.review), _of_the_whole(answer["review"], changes)
        ):
            tally.doubt(Doubt(document.place, passage.line, reason))
            if assignment.tells_reasons and not any(change.review for change in changes):
                warn(f"{document.place.capitalize()} {passage.line}: {reason}")
    return found


def _of_the_whole(review: str, changes: Sequence[Change]) -> str:
    """That a passage is unsure points at nothing. A reason for leaving it alone does."""
    return "" if changes or review in (UNSURE, HELD_BACK) else review


def _described(change: Change) -> str:
    old, new = (f'"{one_line(side.strip() or side)}"' for side in (change.old, change.new))
    what = f"{old} to {new}" if change.old and change.new else f"add {new}" if change.new else f"drop {old}"
    facts = f"{change.confidence:.0%} sure" if change.made else "not made"
    return f"{what} ({facts}){': ' if change.review else ''}{change.review}"
