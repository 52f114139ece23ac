"""The examples in a Word document: each paragraph as it was, and as its editor left it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bytefalcon.formats.columns import Layout
from bytefalcon.formats.documents.pairing import pair_up
from bytefalcon.formats.problems import LeftOut, NoOutputs
from bytefalcon.formats.source import Rows, Section
from bytefalcon.formats.word.originals import Original, original_of
from bytefalcon.formats.word.package import Package
from bytefalcon.formats.word.paragraphs import Paragraph, paragraphs

UNIT = "paragraph"


class _Edited(NamedTuple):
    number: int
    text: str
    output: str
    is_pending: bool  # Whether a change of ours still waits for a verdict.
    was_suggested: bool = False  # Whether it had one.


class TrackedChanges:
    def __init__(self, path: Path, originals: Sequence[Path]) -> None:
        package = Package(path)
        self._paragraphs, self._original = paragraphs(package), original_of(package, originals)
        if not self._original and not any(paragraph.is_tracked for paragraph in self._paragraphs):
            raise NoOutputs("it has no tracked changes", "put its two versions in before/ and after/")

    def parts(self) -> Iterator[Section]:
        how = "a Word document, beside what it said before our changes" if self._original else "tracked changes"
        yield Section(how, self._rows(), Layout("text", "output"), UNIT)

    def _rows(self) -> Rows:
        """While changes of ours are pending, what comes after the editor's last verdict may not have been read."""
        edited, unpaired = _paired(self._paragraphs)
        if self._original:
            edited, lost = _since(self._original, edited)
            unpaired += lost
        judged = [own.number for own in edited if not own.is_pending and (own.was_suggested or own.text != own.output)]
        last_read = max(judged, default=0) if any(own.is_pending for own in edited) else len(self._paragraphs)
        for own in edited:
            is_example = not own.is_pending and own.number <= last_read
            yield own.number, {"text": own.text, "output": own.output} if is_example else {"text": own.text}
        yield from [(0, LeftOut("unpaired"))] * unpaired


def _paired(found: Sequence[Paragraph]) -> tuple[list[_Edited], int]:
    """With the number of paragraphs that were added, removed, split or joined. One that was moved is found again."""
    edited, gone, come, reshaped = [], list[Paragraph](), list[Paragraph](), 0
    for group in _groups(found):
        before, after = [own for own in group if own.rejected], [own for own in group if own.accepted]
        if len(before) == len(after) == 1 and before[0] is after[0]:
            edited.append(_Edited(after[0].number, before[0].rejected, after[0].accepted, after[0].has_our_changes))
        elif len(group) == 1:
            gone, come = gone + before, come + after
        else:
            reshaped += len(group)
    moved = pair_up([own.rejected for own in gone], [own.accepted for own in come])
    edited += (_Edited(come[to].number, gone[at].rejected, come[to].accepted, False) for at, to in moved.items())
    return sorted(edited), reshaped + len(gone) + len(come) - 2 * len(moved)


def _groups(found: Sequence[Paragraph]) -> Iterator[list[Paragraph]]:
    """Those with words. Paragraphs are together if one side has them as one, with text before and after the break."""
    group: list[Paragraph] = []
    for paragraph in found:
        if group and not _runs_on(group[-1], paragraph):
            yield [own for own in group if own.has_words]
            group = []
        group.append(paragraph)
    yield [own for own in group if own.has_words]


def _runs_on(one: Paragraph, following: Paragraph) -> bool:
    was_one = one.end_is_inserted and one.rejected and following.rejected
    return bool(was_one or (one.end_is_deleted and one.accepted and following.accepted))


def _since(original: Original, edited: Sequence[_Edited]) -> tuple[list[_Edited], int]:
    """Each with the text that it had at first, and the number that have none."""
    pairs = pair_up(original.texts, [own.text for own in edited])
    if len(original.texts) == len(edited) and all(at == to for at, to in pairs.items()):
        pairs = {at: at for at in range(len(edited))}  # Also those that are too short to be alike.
    changed = set(original.changed)
    found = [edited[to]._replace(text=original.texts[at], was_suggested=at in changed) for at, to in pairs.items()]
    return sorted(found), len(edited) - len(found)
