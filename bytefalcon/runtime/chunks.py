"""Cutting a document into passages like those that a model was trained on, and keeping its layout."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import regex

from .boundaries import CHARACTER, PARAGRAPH_END, SENTENCE_END
from .proposals import InferenceConfig, Pair, Part, Proposal, Propose

_LINE_BREAK = regex.compile(r"((?<!\s)[^\S\r\n]*+[\r\n]\s*+|\A\s++(?=.*[\r\n]))")  # Or the first line's indent.
_WORD_END = regex.compile(r"(\s++)")
_CHARACTER_END = regex.compile(rf"{CHARACTER}\K()")

# From the best place to cut to the worst. Each pattern's one group is the gap, which no model sees.
Cuts = Sequence[re.Pattern[str] | regex.Pattern[str]]


@dataclass(frozen=True)
class Chunker:
    """What the texts of a corpus were like. Lengths are in characters; zero means not known."""

    multiline: bool = True
    usual: int = 0
    longest: int = 0

    @classmethod
    def of(cls, usage: InferenceConfig) -> "Chunker":
        """A conversation is read whole."""
        return cls() if usage.converses else cls(usage.multiline, usage.usual_text, usage.longest_text)

    def layout(self, text: str, any_length: bool) -> list[str]:
        """Passages, with the gaps between them at the odd positions. Joined, they are the text.

        A model that never saw a line break does not get to drop one. A text up to twice the longest known is
        cut only between sentences; beyond that between words too, unless the model reads `any_length`.
        """
        if "\n" not in text and "\r" not in text and (not self.longest or len(text) <= self.longest):
            return [text]
        lines = [text] if self.multiline else _LINE_BREAK.split(text)
        cuts = PARAGRAPH_END, _LINE_BREAK, SENTENCE_END, _WORD_END, _CHARACTER_END
        return self._each(lines, cuts[:3] if any_length else cuts)

    def _each(self, layout: list[str], cuts: Cuts) -> list[str]:
        return list(chain.from_iterable([part] if at % 2 else self._cut(part, cuts) for at, part in enumerate(layout)))

    def _cut(self, text: str, cuts: Cuts) -> list[str]:
        if not (cuts and self.longest) or len(text) <= self.longest * (2 if cuts[0] is _WORD_END else 1):
            return [text]
        return self._each(list(self._gathered(cuts[0].split(text))), cuts[1:])

    def _gathered(self, layout: list[str]) -> Iterator[str]:
        """The same layout, with neighbours rejoined up to the usual length."""
        passage = layout[0]
        for gap, following in zip(layout[1::2], layout[2::2], strict=True):
            if following and len(passage) + len(gap) + len(following) <= self.usual:
                passage += gap + following
            else:
                yield from (passage, gap)
                passage = following
        yield passage


def is_passage(layout: list[str], at: int) -> bool:
    return len(layout) == 1 or (at % 2 == 0 and bool(layout[at].strip()))


def by_passage(pairs: Sequence[Pair], layout: Callable[[str], list[str]], propose: Propose) -> list[Proposal]:
    """One proposal for each text, from one call of `propose` on the passages of all."""
    layouts = [layout(text) for _, text in pairs]

    passages = [
        (instruction, part)
        for (instruction, _), parts in zip(pairs, layouts, strict=True)
        for at, part in enumerate(parts)
        if is_passage(parts, at)
    ]
    made = iter(propose(passages))

    def joined(parts: list[str]) -> Proposal:
        return Proposal.joined(
            [
                next(made) if is_passage(parts, at) else Proposal([Part(part, part, 1.0)])
                for at, part in enumerate(parts)
            ]
        )

    return [next(made) if len(parts) == 1 else joined(parts) for parts in layouts]
