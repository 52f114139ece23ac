"""The prose of formats that go line by line: subtitles (SubRip and WebVTT) and plain text.

The libraries for subtitles do not say where a cue's text stands, and they renumber and respace what they write.
"""

import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import pairwise

from bytefalcon.formats.documents.prose import Kind, Piece

TIMES = re.compile(r".*-->|\s*\d+:[\d:.,]+\s*-+\s*>")
LEAD = re.compile(r"\s*((?:<[^<>]*>)*(?:[-–—•*]|>>|\d{1,3}[.)] )\s*)?")  # Its group opens an item, or another speaker.
WIDEST_WRAPPED = 120


def parse_subtitles(text: str) -> Iterator[Piece]:
    """A cue's text runs from its times to a blank line or, where that was left out, to the next cue's number."""

    def marked() -> Iterator[tuple[str, bool]]:
        in_cue = False
        for line, following in pairwise([*StringIO(text, newline=""), ""]):
            is_times, is_number = TIMES.match(line), line.strip().isdecimal() and TIMES.match(following)
            in_cue = bool(is_times or (in_cue and line.strip() and not is_number))
            yield line, in_cue and not is_times

    return _pieces(marked(), wrapped=True)


def parse_plain(text: str, wrapped: bool) -> Iterator[Piece]:
    return _pieces(((line, not line.isspace()) for line in StringIO(text, newline="")), wrapped)


def is_wrapped(text: str) -> bool:
    """Whether blank lines part its paragraphs, and not line ends."""
    lines = list(StringIO(text.strip(), newline=""))
    return any(map(str.isspace, lines)) and 10 * sum(len(line) > WIDEST_WRAPPED for line in lines) < len(lines)


def _pieces(lines: Iterable[tuple[str, bool]], wrapped: bool) -> Iterator[Piece]:
    """`lines` come with whether they are prose."""
    space, goes_on = "", False
    for line, is_prose in lines:
        if not is_prose:
            yield Piece(Kind.GAP, space + line)
            space, goes_on = "", False
            continue
        lead = LEAD.match(line)
        assert lead
        words = line[lead.end() :].rstrip()
        yield Piece(Kind.WRAP if goes_on and not lead[1] else Kind.GAP, space + lead[0])
        yield Piece(Kind.PROSE, words)
        space, goes_on = line[lead.end() + len(words) :], wrapped
    yield Piece(Kind.GAP, space)
