"""A document as passages of prose and the gaps between them. Joined, their sources are the document."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

# Not prose in any format: addresses, tags, entities, fields and attributes in braces, citation keys, the names
# of emoji, the escapes of subtitles, and the fences of admonitions.
NOT_PROSE = re.compile(
    r"((?<![\w+.-])(?:[\w+.-]++(?:://|@)|www\.)\S*[\w/=]|</?\w[^<>]*+>|&#?\w++;"
    r"|\{\{[^{}]*+\}\}|\{ ?[%\\:.#/][^{}]*+\}|(?<!\w)@\w[\w:-]*+|(?<![\w:]):[a-z][\w+-]*+:(?![\w:])|\\[Nnh]"
    r"|^(?::::|!!!).*)"
)


class Kind(Enum):
    PROSE = auto()
    MARKUP = auto()  # A model sees it, and may not change it.
    WRAP = auto()  # A line break inside a paragraph, which a model sees as a space.
    BRIDGE = auto()  # What stands between two cues of one sentence. A model sees a space, and it always stays.
    GAP = auto()  # No model sees it, and it ends a passage.


BREAKS = Kind.WRAP, Kind.BRIDGE


class Piece(NamedTuple):
    kind: Kind
    source: str


@dataclass(frozen=True)
class Passage:
    line: int
    pieces: list[Piece]

    @property
    def source(self) -> str:
        return "".join(source for _, source in self.pieces)

    @cached_property
    def text(self) -> str:
        return "".join(" " if kind in BREAKS else source for kind, source in self.pieces)

    @cached_property
    def sources(self) -> list[str]:
        """For each character of the text, as are the kinds."""
        return [own for kind, source in self.pieces for own in ([source] if kind in BREAKS else source)]

    @cached_property
    def kinds(self) -> list[Kind]:
        return [kind for kind, source in self.pieces for _ in (" " if kind in BREAKS else source)]

    def line_of(self, at: int) -> int:
        """Of a place in the text."""
        return self.line + "".join(self.sources[:at]).count("\n")


def layout(pieces: Iterable[Piece]) -> Iterator[Passage | str]:
    """What has no word of prose is a gap too."""
    line = 1
    for _, run in groupby(joined(pieces), lambda piece: piece.kind is Kind.GAP):
        passage = Passage(line, list(run))
        has_words = any(kind is Kind.PROSE and any(map(str.isalnum, source)) for kind, source in passage.pieces)
        yield passage if has_words else passage.source
        line += passage.source.count("\n")


def skeleton(pieces: Iterable[Piece]) -> str:
    """All that rewriting must leave as it is."""
    return "".join(source for kind, source in joined(pieces) if kind in (Kind.MARKUP, Kind.BRIDGE, Kind.GAP))


def joined(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """A parser may hand prose over in bits, and an address shows only in the whole."""
    for kind, run in groupby((piece for piece in pieces if piece.source), lambda piece: piece.kind):
        source = "".join(piece.source for piece in run)
        parts = NOT_PROSE.split(source) if kind is Kind.PROSE else [source]
        yield from (Piece(Kind.MARKUP if at % 2 else kind, part) for at, part in enumerate(parts) if part)
