"""A file of plain text, as documents."""

from collections.abc import Iterator

from bytefalcon.data.intake.layouts import Layout
from bytefalcon.data.intake.source import Part, Rows
from bytefalcon.data.intake.text import TextFile

# A longer file is cut, so that some of one book can be held out, and so that it fits the usual context.
MOST_CHARACTERS = 4000


class Documents:
    def __init__(self, file: TextFile) -> None:
        self.file = file

    def parts(self) -> Iterator[Part]:
        yield Part(f"plain text, {self.file.how}", self._rows(), Layout("text"))

    def _rows(self) -> Rows:
        """Joined, the texts are the file. Each has the number of the line that it begins on."""
        line, held = 1, ""
        with self.file.open() as file:
            while held := held + file.read(MOST_CHARACTERS + 1 - len(held)):
                cut = len(held) if len(held) <= MOST_CHARACTERS else _best_cut(held[:MOST_CHARACTERS])
                text, held = held[:cut], held[cut:]
                if text.strip():
                    yield line, {"text": text}
                line += text.count("\n")


def _best_cut(text: str) -> int:
    for gap in "\n\n", "\r\n\r\n", "\n", ". ", " ":
        if (found := text.rfind(gap, len(text) // 4)) >= 0:
            return found + len(gap)
    return len(text)
