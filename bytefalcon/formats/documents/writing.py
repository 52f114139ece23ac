"""Markdown and subtitles with their prose rewritten. Whatever a model does, the rest comes back byte for byte."""

import re
from collections.abc import Sequence

from bytefalcon.formats.documents.anchors import with_links_following
from bytefalcon.formats.documents.lines import escaped_for_webvtt, parse_subtitles
from bytefalcon.formats.documents.prose import Kind, Passage, layout, skeleton
from bytefalcon.formats.documents.reading import Parser, read_document
from bytefalcon.formats.problems import Problem
from bytefalcon.formats.text_file import TextFile
from bytefalcon.runtime.changes import Change
from bytefalcon.runtime.differences import words_in
from bytefalcon.text.alignment import word_diff

MARKUP_KEPT = "a change to code or markup was left out"
# What these mean depends on the rest of the document, so a passage alone cannot show that they are harmless.
STRUCTURAL = re.compile(r"[][|#{}<>`\\\r\n]")
LINE_START = re.compile(r"(\r\n?|\n)[ \t>]*")
A_CUE = "00:00.000 --> 00:01.000\n"


class Document:
    place = "line"

    def __init__(self, file: TextFile, parse: Parser) -> None:
        self.file, self.parse, self.text = file, parse, read_document(file)
        self.layout = list(layout(parse(self.text)))
        self.passages = [part for part in self.layout if isinstance(part, Passage)]
        self._has_cues = parse is parse_subtitles
        if self._has_cues and not self.passages and self.text.strip() and ">" not in self.text:
            raise Problem("it has no cue with times, as in 00:00:01,000 --> 00:00:02,000; rename it to .txt")

    @property
    def how(self) -> str:
        return f"a document, {self.file.how}"

    def fit(self, passage: Passage, changes: Sequence[Change]) -> list[Change]:
        """The same changes, with those held back that would not leave its markup as it is."""
        fitted = kept_to_prose(passage, changes, STRUCTURAL)
        if (source := _edited(passage, fitted)) == passage.source:
            return fitted
        is_sound = source.strip() and self._alone(source) == self._alone(passage.source)
        return fitted if is_sound else list(map(_left_out, fitted))

    def joined(self, changes: Sequence[Sequence[Change]], diff: bool) -> str:
        """The document with those of each passage made."""
        text = self._with(changes)
        if text != self.text and skeleton(self.parse(text)) != skeleton(self.parse(self.text)):
            raise Problem("the rewritten prose would change its markup, so nothing is written; raise --min-confidence")
        if self._has_cues and self.text.startswith("WEBVTT"):
            changes = [[change._replace(new=escaped_for_webvtt(change.new)) for change in own] for own in changes]
        if diff:
            return self._with(changes, shown=True)
        return self._with(changes) if self._has_cues else with_links_following(self.text, text)

    def _with(self, changes: Sequence[Sequence[Change]], shown: bool = False) -> str:
        made = map(_edited, self.passages, changes)
        parts = ((part, part) if isinstance(part, str) else (part.source, next(made)) for part in self.layout)
        return "".join(word_diff(old, new) if shown and old != new else new for old, new in parts)

    def _alone(self, source: str) -> str:
        """The skeleton of a passage that stands by itself."""
        return skeleton(self.parse(A_CUE + source if self._has_cues else LINE_START.sub("\n", source)))


def kept_to_prose(passage: Passage, changes: Sequence[Change], forbidden: re.Pattern[str]) -> list[Change]:
    """A change that touches markup, or has a `forbidden` character, is held back. So is the other half of its move."""
    kinds = passage.kinds if changes else []

    def fits(change: Change) -> bool:
        around = kinds[max(change.start - 1, 0) : change.start + 1]
        is_inside = not change.old and around == [Kind.MARKUP] * 2
        return not (
            is_inside or Kind.MARKUP in kinds[change.start : change.end] or forbidden.search(change.old + change.new)
        )

    unfit = [change for change in changes if change.made and not fits(change)]
    taken = {word for change in unfit for word in words_in(change.old)}
    given = {word for change in unfit for word in words_in(change.new)}

    def is_other_half(change: Change) -> bool:
        old, new = set(words_in(change.old)), set(words_in(change.new))
        return bool((old - new) & (given - taken) or (new - old) & (taken - given))

    return [_left_out(change) if change in unfit or is_other_half(change) else change for change in changes]


def _left_out(change: Change) -> Change:
    return change._replace(review=MARKUP_KEPT, made=False) if change.made else change


def _edited(passage: Passage, changes: Sequence[Change]) -> str:
    """A line break takes the place of a new space. With none left for it, two lines are joined, but never two cues."""
    if not (made := [change for change in changes if change.made]):
        return passage.source
    sources, kinds, written, done = passage.sources, passage.kinds, [], 0
    for change in made:
        breaks = [at for at in range(change.start, change.end) if kinds[at] in (Kind.WRAP, Kind.BRIDGE)]
        breaks.sort(key=lambda at: kinds[at] is not Kind.BRIDGE)
        written += sources[done : change.start]
        written += (sources[breaks.pop(0)] if letter == " " and breaks else letter for letter in change.new)
        done = change.end
        for at in (at for at in breaks if kinds[at] is Kind.BRIDGE):
            if written[-1:] == [" "]:
                written.pop()
            elif sources[done : done + 1] == [" "]:
                done += 1
            written.append(sources[at])
    return "".join(written + sources[done:])
