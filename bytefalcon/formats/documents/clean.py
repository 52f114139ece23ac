"""A clean document as examples. Each paragraph is an output, and its text lacks what `--restore` names."""

from collections.abc import Iterator

import regex

from bytefalcon.formats.columns import Layout
from bytefalcon.formats.documents.prose import Kind, Passage
from bytefalcon.formats.documents.reading import Prose
from bytefalcon.formats.source import Section
from bytefalcon.runtime.chunks import Chunker
from bytefalcon.text.stripping import stripped

CHUNKER = Chunker(usual=1000, longest=2000)  # A longer paragraph is cut between sentences.


class CleanDocument:
    def __init__(self, prose: Prose, restored: tuple[str, ...]) -> None:
        self.prose, self.restored = prose, restored

    def parts(self) -> Iterator[Section]:
        how = f"clean text, to restore its {' and '.join(self.restored)}, {self.prose.how}"
        pairs = ((passage.line, *pair) for passage in self.prose.passages for pair in self._pairs(passage))
        rows = ((line, {"text": text, "output": output}) for line, text, output in pairs)
        yield Section(how, rows, Layout("text", "output"), self.prose.unit)

    def _pairs(self, passage: Passage) -> Iterator[tuple[str, str]]:
        """Markup and addresses stay as they are."""
        markup = {source for kind, source in passage.pieces if kind is Kind.MARKUP}
        kept = regex.compile(r"(\L<markup>)", markup=markup) if markup else None
        for clean in CHUNKER.layout(passage.text, any_length=False)[::2]:
            parts = kept.split(clean) if kept else [clean]
            text = "".join(part if at % 2 else stripped(part, self.restored) for at, part in enumerate(parts))
            if text.strip():
                yield text.strip(), clean
