"""A clean document as examples. Each paragraph is an output, and its text lacks what `--restore` names."""

from collections.abc import Iterator
from functools import partial

import regex

from bytefalcon.formats.columns import Layout
from bytefalcon.formats.documents.lines import is_wrapped, parse_plain
from bytefalcon.formats.documents.prose import Kind, Passage, layout
from bytefalcon.formats.documents.reading import Parser, read_document
from bytefalcon.formats.source import Part, Rows
from bytefalcon.formats.text_file import TextFile
from bytefalcon.runtime.chunks import Chunker
from bytefalcon.text.stripping import stripped

CHUNKER = Chunker(usual=1000, longest=2000)  # A longer paragraph is cut between sentences.


class CleanDocument:
    def __init__(self, file: TextFile, parse: Parser | None, restored: tuple[str, ...]) -> None:
        self.file, self.parse, self.restored = file, parse, restored

    def parts(self) -> Iterator[Part]:
        how = f"clean text, to restore its {' and '.join(self.restored)}, {self.file.how}"
        yield Part(how, self._rows(), Layout("text", "output"))

    def _rows(self) -> Rows:
        text = read_document(self.file)
        parse = self.parse or partial(parse_plain, wrapped=is_wrapped(text))
        for passage in layout(parse(text)):
            if isinstance(passage, Passage):
                for before, after in self._pairs(passage):
                    yield passage.line, {"text": before, "output": after}

    def _pairs(self, passage: Passage) -> Iterator[tuple[str, str]]:
        """Markup and addresses stay as they are."""
        markup = {source for kind, source in passage.pieces if kind is Kind.MARKUP}
        kept = regex.compile(r"(\L<markup>)", markup=markup) if markup else None
        for clean in CHUNKER.layout(passage.text, any_length=False)[::2]:
            parts = kept.split(clean) if kept else [clean]
            text = "".join(part if at % 2 else stripped(part, self.restored) for at, part in enumerate(parts))
            if text.strip():
                yield text.strip(), clean
