"""The prose of formats that go line by line: subtitles (SubRip and WebVTT) and plain text.

The libraries for subtitles do not say where a cue's text stands, and they renumber and respace what they write.
"""

import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import groupby, pairwise

import regex

from bytefalcon.formats.documents.prose import Kind, Piece

TIMES = re.compile(r".*-->|\s*\d+:[\d:.,]+\s*-+\s*>")
LEAD = re.compile(r"\s*((?:<[^<>]*>)*(?:[-–—•*]|>>|\d{1,3}[.)] )\s*)?")  # Its group opens an item, or another speaker.
BLOCK = re.compile(r"(NOTE|STYLE|REGION)\b")
SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…♪][^\p{L}\p{N}]*+(?:</\w++>)*+$")
GOES_ON = regex.compile(r"(?:<[ibu]>)?(?:\p{Ll}|I\b)")
WIDEST_WRAPPED, MOST_CUES = 120, 6


def parse_subtitles(text: str) -> Iterator[Piece]:
    """A sentence that runs over several cues is one passage."""
    return _bridged(list(parse_cues(text)))


def parse_cues(text: str) -> Iterator[Piece]:
    """A cue's text runs from its times to the next cue's number or name, or to a block that is no cue."""

    def marked() -> Iterator[tuple[str, bool]]:
        in_cue, after_blank, is_webvtt = False, False, text.startswith("WEBVTT")
        for line, following in pairwise([*StringIO(text, newline=""), ""]):
            is_times, is_label = TIMES.match(line), TIMES.match(following) and (after_blank or line.strip().isdecimal())
            in_cue = bool(
                is_times or (in_cue and not is_label and not (is_webvtt and after_blank and BLOCK.match(line)))
            )
            after_blank = not line.strip()
            yield line, in_cue and not is_times and not after_blank

    return _pieces(marked(), wrapped=True)


def escaped_for_webvtt(prose: str) -> str:
    return prose.replace("&", "&amp;")


def _bridged(pieces: list[Piece]) -> Iterator[Piece]:
    """A cue goes on in the next if it has no full stop, the next begins in lower case, and a full stop soon comes."""
    runs = [(kind, "".join(own.source for own in run)) for kind, run in groupby(pieces, lambda piece: piece.kind)]
    open_gaps: list[int] = []
    for at, (kind, source) in enumerate(runs):
        is_last_line = kind is Kind.PROSE and runs[at + 1][0] is Kind.GAP
        if is_last_line and SENTENCE_END.search(source):
            for number in open_gaps if len(open_gaps) < MOST_CUES else []:
                runs[number] = Kind.BRIDGE, runs[number][1]
            open_gaps = []
        elif is_last_line:
            gap, following = runs[at + 1][1], runs[at + 2][1] if at + 2 < len(runs) else ""
            goes_on = "-->" in gap and gap.rstrip(" \t")[-1] in "\r\n" and GOES_ON.match(following)  # No new speaker.
            open_gaps = [*open_gaps, at + 1] if goes_on else []
    return map(Piece._make, runs)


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
