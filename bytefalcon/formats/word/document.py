"""A Word document to be rewritten. Rejecting all our changes gives it back as it was."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from bytefalcon.formats.documents.prose import Passage
from bytefalcon.formats.documents.writing import kept_to_prose
from bytefalcon.formats.word.originals import Original, name_original, original_of
from bytefalcon.formats.word.package import Package
from bytefalcon.formats.word.paragraphs import paragraphs
from bytefalcon.formats.word.tracking import NOT_IN_A_RUN, Tracker
from bytefalcon.runtime.changes import Change


class WordDocument:
    how, place = "a Word document", "paragraph"

    def __init__(self, path: Path) -> None:
        self._package = Package(path)
        self._all = [paragraph for paragraph in paragraphs(self._package) if paragraph.has_words]
        self._standing = [paragraph for paragraph in self._all if paragraph.accepted]
        self.passages = [paragraph.passage() for paragraph in self._standing]

    def fit(self, passage: Passage, changes: Sequence[Change]) -> list[Change]:
        return kept_to_prose(passage, changes, NOT_IN_A_RUN)

    def track(self, changes: Sequence[Sequence[Change]], originals: Path) -> tuple[str, Original] | None:
        """One list for each passage. Returns the record to keep among the `originals`, with its name, if it needs one.

        A document that still has changes of ours keeps the record that it has.
        """
        tracker = Tracker(self._package, list(dict.fromkeys(paragraph.part for paragraph in self._all)))
        changed = set()
        for paragraph, own in zip(self._standing, changes, strict=True):
            if own:
                tracker.track(paragraph, own)
            if any(change.made for change in own):
                changed.add(paragraph.number)
        is_pending = any(paragraph.has_our_changes for paragraph in self._all)
        if not changed or (is_pending and original_of(self._package, [originals])):
            return None
        had_text = [paragraph for paragraph in self._all if paragraph.rejected]
        places = [at for at, paragraph in enumerate(had_text) if paragraph.number in changed]
        return name_original(self._package), Original([paragraph.rejected for paragraph in had_text], places)

    def save(self, file: BinaryIO) -> None:
        self._package.save(file)
