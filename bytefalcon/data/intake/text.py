"""A text file as people save one: perhaps gzipped, in any encoding, with any line ends."""

import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from bytefalcon.console import note
from bytefalcon.data.intake import charsets, limits
from bytefalcon.data.intake.problems import Problem

NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "an old Office file",
    b"PAR1\x15": "Parquet",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
    b"version https://git-lfs": "a Git LFS pointer",
}


class TextFile:
    """Checks every byte once when made, so that reading it afterwards cannot fail half way."""

    def __init__(self, path: Path, code_page: str | None = None) -> None:
        self.path = path
        with path.open("rb") as file:
            self.gzipped = file.read(2) == b"\x1f\x8b"
        head = next(self._chunks(), b"")[:4096]
        for magic, kind in NOT_TEXT.items():
            if head.startswith(magic):
                raise Problem(f"this is {kind}, whatever its name says; save it as CSV or JSONL")
        self.encoding = charsets.unicode_form(head)
        self.how = self.encoding.upper().replace("-SIG", " with BOM")
        line = charsets.first_undecodable_line(self._chunks(), self.encoding)
        if line and self.encoding == "utf-8":
            self.encoding = self.how = code_page or self._guess(line)
            line = charsets.first_undecodable_line(self._chunks(), self.encoding)
        if line:
            raise Problem(f"this is not {self.how} like the rest; retype it and save as UTF-8", line)
        self.how += ", gzip" * self.gzipped

    def open(self) -> TextIO:
        return io.TextIOWrapper(self._bytes(), self.encoding, newline="")

    def lines(self) -> Iterator[str]:
        """Lines with their ends. Only CR and LF end one: U+2028 and its kind are text."""
        with self.open() as file:
            for number, line in enumerate(iter(partial(file.readline, limits.RECORD_BYTES + 1), ""), 1):
                if len(line) > limits.RECORD_BYTES:
                    raise Problem(limits.TOO_LARGE, number)
                # Joining files leaves marks in the middle, and DOS tools leave Ctrl-Z at the end.
                if line != "\x1a":
                    yield line.lstrip("\ufeff")

    def _guess(self, line: int) -> str:
        page, word = charsets.guess_code_page(self._chunks(), line)
        note(f"{self.path} is not UTF-8 and reads as {page}, as in {word}; if that is wrong, give --encoding.")
        return page

    def _bytes(self) -> BinaryIO:
        return cast(BinaryIO, gzip.open(self.path)) if self.gzipped else self.path.open("rb")

    def _chunks(self) -> Iterator[bytes]:
        room = limits.unpacked_bytes(self.path.stat().st_size)
        try:
            with self._bytes() as file:
                while chunk := file.read(1 << 20):
                    room -= len(chunk)
                    if room < 0:
                        raise Problem(limits.TOO_PACKED)
                    yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise Problem("the gzip data is cut short or damaged; copy the file again") from None
