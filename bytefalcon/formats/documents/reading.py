"""Documents in `before/` and `after/`, as an example for each paragraph."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bytefalcon.formats import limits
from bytefalcon.formats.columns import Layout
from bytefalcon.formats.documents.lines import is_wrapped, parse_plain, parse_subtitles
from bytefalcon.formats.documents.markdown import parse_markdown
from bytefalcon.formats.documents.pairing import pair_up
from bytefalcon.formats.documents.prose import Passage, Piece, layout
from bytefalcon.formats.problems import LeftOut, Problem
from bytefalcon.formats.source import Part, Rows
from bytefalcon.formats.text_file import TextFile

Parser = Callable[[str], Iterator[Piece]]

PARSERS: dict[str, Parser] = {
    **dict.fromkeys([".md", ".markdown"], parse_markdown),
    **dict.fromkeys([".srt", ".vtt"], parse_subtitles),
}
SIDES = "before", "after"


def sides_of(path: Path) -> tuple[Path, Path] | None:
    """If `path` is in one of two folders `before` and `after`, its place in each."""
    for folder in path.parents:
        if folder.name.lower() in SIDES:
            found = {each.name.lower(): each for each in folder.parent.iterdir() if each.name.lower() in SIDES}
            if len(found) == 2 and all(each.is_dir() for each in found.values()):
                return found["before"] / path.relative_to(folder), found["after"] / path.relative_to(folder)
    return None


def read_document(file: TextFile) -> str:
    with file.open() as opened:
        if len(text := opened.read(limits.DOCUMENT_CHARACTERS + 1)) > limits.DOCUMENT_CHARACTERS:
            raise Problem(limits.TOO_LONG)
    return text


class DocumentPair:
    def __init__(self, before: TextFile, after: TextFile, parse: Parser | None) -> None:
        self.before, self.after, self.parse = before, after, parse

    def parts(self) -> Iterator[Part]:
        encodings = " and ".join(dict.fromkeys([self.before.how, self.after.how]))
        yield Part(f"paragraphs paired with the other version, {encodings}", self._rows(), Layout("text", "output"))

    def _rows(self) -> Rows:
        texts = read_document(self.before), read_document(self.after)
        parse = self.parse or partial(parse_plain, wrapped=any(map(is_wrapped, texts)))
        before, after = ([each for each in layout(parse(text)) if isinstance(each, Passage)] for text in texts)
        pairs = pair_up([each.text for each in before], [each.text for each in after])
        for at, passage in enumerate(before):
            paired = at in pairs
            yield (
                passage.line,
                {"text": passage.text, "output": after[pairs[at]].text} if paired else LeftOut("unpaired"),
            )
        yield from [(0, LeftOut("unpaired"))] * (len(after) - len(pairs))
