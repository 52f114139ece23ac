"""Markdown and subtitles with their prose rewritten. Whatever a model does, the rest comes back byte for byte."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from bytefalcon.formats.documents.lines import parse_subtitles
from bytefalcon.formats.documents.prose import Kind, Passage, layout, skeleton
from bytefalcon.formats.documents.reading import Parser, read_document
from bytefalcon.formats.problems import Problem
from bytefalcon.formats.text_file import TextFile
from bytefalcon.text.alignment import segments, word_diff
from bytefalcon.text.edits import shared_start

MARKUP_KEPT = "a change to code or markup was left out"
# What these mean depends on the rest of the document, so a passage alone cannot show that they are harmless.
STRUCTURAL = re.compile(r"[][|#{}<>`\\\r\n]")
LINE_START = re.compile(r"(\r\n?|\n)[ \t>]*")
A_CUE = "00:00.000 --> 00:01.000\n"


class Fitted(NamedTuple):
    source: str
    whole: bool  # Whether it has all of the prediction's changes.


class Document:
    def __init__(self, file: TextFile, parse: Parser) -> None:
        self.file, self.parse, self.text = file, parse, read_document(file)
        self.layout = list(layout(parse(self.text)))
        self.passages = [each for each in self.layout if isinstance(each, Passage)]
        if parse is parse_subtitles and not self.passages and self.text.strip() and ">" not in self.text:
            raise Problem("it has no cue with times, as in 00:00:01,000 --> 00:00:02,000; rename it to .txt")

    def fit(self, passage: Passage, prediction: str) -> Fitted:
        """The passage with those of the changes that keep to its prose."""
        if prediction == passage.text:
            return Fitted(passage.source, whole=True)
        fitted = _edited(passage, prediction)
        sound = fitted.source.strip() and self._alone(fitted.source) == self._alone(passage.source)
        return fitted if sound else Fitted(passage.source, whole=False)

    def joined(self, sources: Iterable[str], diff: bool) -> str:
        """The document with `sources` in the place of its passages."""
        new = iter(sources)
        parts = [(each, each) if isinstance(each, str) else (each.source, next(new)) for each in self.layout]
        text = "".join(after for _, after in parts)
        if text != self.text and skeleton(self.parse(text)) != skeleton(self.parse(self.text)):
            raise Problem("the rewritten prose would change its markup, so nothing is written; raise --min-confidence")
        return "".join(old if old == new else word_diff(old, new) for old, new in parts) if diff else text

    def _alone(self, source: str) -> str:
        """The skeleton of a passage that stands by itself."""
        return skeleton(self.parse(A_CUE * (self.parse is parse_subtitles) + LINE_START.sub("\n", source)))


def _edited(passage: Passage, prediction: str) -> Fitted:
    # For each character of the passage's text, its source and its kind.
    sources = [each for kind, source in passage.pieces for each in ([source] if kind is Kind.WRAP else source)]
    kinds = [kind for kind, source in passage.pieces for _ in (" " if kind is Kind.WRAP else source)]
    written, whole, done, at = [], True, 0, 0
    for old, new in segments(passage.text, prediction):
        if old != new:
            head = shared_start(old, new)
            tail = shared_start(old[head:][::-1], new[head:][::-1])
            start, end, change = at + head, at + len(old) - tail, new[head : len(new) - tail]
            inside = start == end and kinds[max(start - 1, 0) : start + 1] == [Kind.MARKUP] * 2
            if inside or Kind.MARKUP in kinds[start:end] or STRUCTURAL.search(change + passage.text[start:end]):
                whole = False
            else:
                # A line break takes the place of a new space. With none left for it, its two lines are joined.
                wraps = iter([sources[n] for n in range(start, end) if kinds[n] is Kind.WRAP])
                written += [*sources[done:start], *(next(wraps, " ") if each == " " else each for each in change)]
                done = end
        at += len(old)
    return Fitted("".join(written + sources[done:]), whole)
