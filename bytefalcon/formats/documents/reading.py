"""Documents in `before/` and `after/`, as an example for each paragraph."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bytefalcon.formats import limits
from bytefalcon.formats.columns import Layout
from bytefalcon.formats.documents.lines import is_wrapped, parse_cues, parse_plain, parse_subtitles
from bytefalcon.formats.documents.markdown import parse_markdown, parse_mdx
from bytefalcon.formats.documents.pairing import pair_up
from bytefalcon.formats.documents.prose import Passage, Piece, layout
from bytefalcon.formats.problems import LeftOut, Problem
from bytefalcon.formats.source import Rows, Section
from bytefalcon.formats.text_file import TextFile

Parser = Callable[[str], Iterator[Piece]]

PARSERS: dict[str, Parser] = {
    **dict.fromkeys([".md", ".markdown"], parse_markdown),
    ".mdx": parse_mdx,
    **dict.fromkeys([".srt", ".vtt"], parse_subtitles),
}
WORD = ".docx"
SIDES = "before", "after"


def sides_of(path: Path) -> tuple[Path, Path] | None:
    """If `path` is in one of two folders `before` and `after`, its place in each."""
    for folder in path.parents:
        if folder.name.lower() in SIDES:
            found = {side.name.lower(): side for side in folder.parent.iterdir() if side.name.lower() in SIDES}
            if len(found) == 2 and all(side.is_dir() for side in found.values()):
                return found["before"] / path.relative_to(folder), found["after"] / path.relative_to(folder)
    return None


def read_document(file: TextFile) -> str:
    with file.open() as opened:
        if len(text := opened.read(limits.DOCUMENT_CHARACTERS + 1)) > limits.DOCUMENT_CHARACTERS:
            raise Problem(limits.TOO_LONG)
    return text


class Prose(NamedTuple):
    """A document that is only to be read."""

    how: str
    unit: str  # What its passages are numbered by.
    passages: list[Passage]


def read_prose(paths: Sequence[Path], extension: str, encoding: str | None) -> list[Prose]:
    """Several versions of one document are laid out alike: all as wrapped or none, and each cue by itself."""
    if extension == WORD:
        from bytefalcon.formats.word.document import WordDocument

        return [Prose(own.how, own.place, own.passages) for own in map(WordDocument, paths)]
    files = [TextFile(path, encoding) for path in paths]
    texts = list(map(read_document, files))
    parse = PARSERS.get(extension) or partial(parse_plain, wrapped=any(map(is_wrapped, texts)))
    if parse is parse_subtitles and len(paths) > 1:
        parse = parse_cues
    found = ([part for part in layout(parse(text)) if isinstance(part, Passage)] for text in texts)
    return [Prose(file.how, "line", passages) for file, passages in zip(files, found, strict=True)]


class DocumentPair:
    def __init__(self, before: Prose, after: Prose) -> None:
        self.before, self.after = before, after

    def parts(self) -> Iterator[Section]:
        how = " and ".join(dict.fromkeys([self.before.how, self.after.how]))
        yield Section(
            f"paragraphs paired with the other version, {how}", self._rows(), Layout("text", "output"), self.before.unit
        )

    def _rows(self) -> Rows:
        before, after = self.before.passages, self.after.passages
        pairs = pair_up([passage.text for passage in before], [passage.text for passage in after])
        for at, passage in enumerate(before):
            row = {"text": passage.text, "output": after[pairs[at]].text} if at in pairs else LeftOut("unpaired")
            yield passage.line, row
        yield from [(0, LeftOut("unpaired"))] * (len(after) - len(pairs))
