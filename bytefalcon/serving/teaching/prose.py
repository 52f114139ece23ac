"""Pasted text or a document, with each change in its place, and the document again with those that were accepted."""

from collections.abc import Sequence
from pathlib import Path

from bytefalcon.console import silenced
from bytefalcon.files import Report
from bytefalcon.formats.documents.reading import PARSERS, WORD
from bytefalcon.formats.plain_text import Lines
from bytefalcon.formats.problems import Problem
from bytefalcon.formats.reader import PROSE, suffix
from bytefalcon.formats.reading import Reading
from bytefalcon.formats.text_file import TextFile
from bytefalcon.rewriting.assignment import Assignment
from bytefalcon.rewriting.files import Pass, add_predictions, open_document
from bytefalcon.runs import Origin
from bytefalcon.runtime.changes import Change, applied, taught_changes
from bytefalcon.runtime.proposals import HELD_BACK, UNSURE, Pair
from bytefalcon.serving.requests import Refused
from bytefalcon.serving.teaching.guessing import Guesser


def is_document(path: Path) -> bool:
    return suffix(path) in (*PROSE, *PARSERS, WORD)


def reviewed_text(text: str, instruction: str, guesser: Guesser) -> Report:
    (result,), (taught,) = guesser.review([(instruction, text)]), guesser.taught([(instruction, text)])
    changes = result.changes if taught is None else taught_changes(text, taught)
    review = "" if changes or result.review in (UNSURE, HELD_BACK) else result.review
    return {"text": text, "changes": [change._asdict() for change in changes], "review": review, "taught": taught}


def reviewed_document(path: Path, guesser: Guesser | None) -> list[Report]:
    """Its passages. With no `guesser` it is only read, and refused if it cannot be."""
    try:
        with silenced():
            document = open_document(path, encoding=None)
            texts = [passage.text for passage in document.passages] if document else _lines(path)
    except Problem as problem:
        raise problem.refusal(path.name) from None
    if not guesser:
        return []
    pairs = [("", text) for text in texts]
    changes = [result.changes for result in guesser.review(pairs)]
    if document:
        changes = list(map(document.fit, document.passages, changes))
    found = zip(texts, changes, guesser.taught(pairs), strict=True)
    return [
        {"text": text, "changes": [change._asdict() for change in own], "review": "", "taught": taught}
        for text, own, taught in found
    ]


def write_document(source: Path, target: Path, decided: Sequence[tuple[str, list[Change]]], origin: Origin) -> None:
    """`decided` has each passage's text and its changes, in order."""
    remaining = iter(decided)

    def as_decided(pairs: list[Pair]) -> list[Report]:
        rows = []
        for _, text in pairs:
            seen, changes = next(remaining, (None, list[Change]()))
            if seen != text:
                raise Refused(f"{source.name} has changed since it was shown; open it again.", 409)
            rows.append({"prediction": applied(text, changes), "review": "", "changes": changes})
        return rows

    assignment = Assignment(as_decided, ["prediction"], origin, repeatable=False, tells_reasons=False)
    add_predictions(source, target, [Pass(Reading(), assignment)])


def _lines(path: Path) -> list[str]:
    rows = (row for part in Lines(TextFile(path, None)).parts() for _, row in part.rows)
    return [row["text"] for row in rows if isinstance(row, dict)]
