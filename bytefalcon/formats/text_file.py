"""A text file as people save one: perhaps gzipped, in any encoding, with any line ends."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import chardet

from bytefalcon.console import warn
from bytefalcon.formats import limits
from bytefalcon.formats.open_files import open_bytes
from bytefalcon.formats.problems import Problem, shown

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# Not the DOS pages: offered cp850, chardet 7.8 takes short Windows files with é or € for it.
CODE_PAGES = ["cp874", "cp932", "gb18030", "cp949", "big5", *(f"cp{page}" for page in range(1250, 1258)), "mac-roman"]
WORD_BEYOND_ASCII = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")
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
        with open_bytes(path) as file:
            self.gzipped = file.read(2) == b"\x1f\x8b"
        head = next(self._chunks(), b"")
        if kind := next((kind for magic, kind in NOT_TEXT.items() if head.startswith(magic)), None):
            raise Problem(f"this is {kind}, whatever its name says; save it as CSV or JSONL")
        self.big_endian = head.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
        beyond_ascii: Iterator[bytes] = dropwhile(bytes.isascii, self._chunks())
        sample = b"".join(islice(beyond_ascii, 3)) or head
        found = chardet.detect(sample, include_encodings=UNICODE + CODE_PAGES, compat_names=False)["encoding"]
        found = "utf-8" if found in (None, "ascii") else found
        self.encoding: str = found if found in UNICODE else code_page or found
        self.how = self.encoding.replace("utf", "UTF").replace("-sig", " with BOM") + (", gzip" if self.gzipped else "")
        self.is_guessed = not (found.startswith("utf") or code_page)
        self._check()
        if self.is_guessed:
            self._show_word()

    @contextmanager
    def open(self, newline: str = "") -> Iterator[TextIO]:
        with self._bytes() as file, io.TextIOWrapper(file, self.encoding, newline=newline) as text:
            yield text

    def lines(self, newline: str = "") -> Iterator[str]:
        """Lines with their ends. Only CR and LF end one, or only `newline`: U+2028 and its kind are text."""
        with self.open(newline) as file:
            for number, line in enumerate(iter(partial(file.readline, limits.RECORD_BYTES + 1), ""), 1):
                if len(line) > limits.RECORD_BYTES:
                    raise Problem(limits.TOO_LARGE, number)
                # Joining files leaves marks in the middle, and DOS tools leave Ctrl-Z at the end.
                if line != "\x1a":
                    yield line.lstrip("\ufeff")

    def _check(self) -> None:
        decoder, line = codecs.getincrementaldecoder(self.encoding)(), 1
        try:
            for chunk in self._chunks():
                line += decoder.decode(chunk).count("\n")
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            line += error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
            raise Problem(f"this is not {self.how} like the rest; retype it and save as UTF-8", line) from None

    def _show_word(self) -> None:
        """A code page is a guess, which the user can check at a glance. No page is right for files that were joined."""
        with self._bytes() as file:
            lines = enumerate(iter(partial(file.readline, limits.RECORD_BYTES), b""), 1)
            beyond = dict(islice(((number, line) for number, line in lines if not line.isascii()), 1000))
        own = [number for number, line in beyond.items() if "\ufffd" in line.decode(errors="replace")]
        if 0 < len(own) < len(beyond):
            raise Problem("this is not UTF-8, though other lines are; retype it, or give --encoding", own[0])
        if own and (word := WORD_BEYOND_ASCII.search(beyond[own[0]].decode(self.encoding, "replace"))):
            warn(f"{self.path} reads as {self.encoding}, as in {shown(word[0])}; if that is wrong, give --encoding.")

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        with open_bytes(self.path) as file:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if self.gzipped else file

    def _chunks(self) -> Iterator[bytes]:
        room = limits.unpacked_bytes(self.path.stat().st_size)
        try:
            with self._bytes() as file:
                while chunk := file.read(1 << 16):
                    room -= len(chunk)
                    if room < 0:
                        raise Problem(limits.TOO_PACKED)
                    yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise Problem("the gzip data is cut short or damaged; copy the file again") from None
