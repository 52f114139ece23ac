"""A text file as people save one: perhaps gzipped, in any encoding, with any line ends.

A wrong guess at the encoding would corrupt the corpus, so doubt is a refusal.
"""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from bytefalcon.console import note
from bytefalcon.corpus import limits
from bytefalcon.corpus.problems import Problem, shown

MARKS = {  # UTF-32 first: its little-endian mark begins with UTF-16's.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
CODE_PAGES = [f"cp{page}" for page in (874, 932, 936, 949, 950, 1250, 1251, 1253, 1254, 1255, 1256, 1257)]
SAMPLE_BYTES = 1 << 16

# What other code pages turn into when read as Western: rare letters, or marks and capitals inside a word.
NOT_WESTERN = re.compile(
    r"[ýþðšžÝÞÐŠŽŸƒˆ˜¤¦¨¬¯¸\ufffd]|[À-ÿ]{4}|[a-zß-ÿ][À-Þ]"
    r"|[^\W\d][¡-¬®-³µ-¿×÷‚„†‡‰‹›][^\W\d]|[^\W\d][¹³¾¿¥£]|[¹³¼¾][a-z]"
)
HUNGARIAN = re.compile("[õû]"), re.compile("[öü]"), re.compile("[áí]")
WORD_BEYOND_ASCII = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")

NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "an old Office file",
    b"PAR1\x15": "Parquet",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
    b"version https://git-lfs": "a Git LFS pointer",
}


def unicode_form(head: bytes) -> str:
    """The form of Unicode that a file starting with `head` is in, if it is in any."""
    for mark, encoding in MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) // 50, 8 * min(even, odd), 1):  # The high bytes of ASCII in UTF-16.
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def first_undecodable_line(chunks: Iterable[bytes], encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for chunk in chunks:
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].count(b"\n")
    except UnicodeError:
        return line
    return None


def guess_code_page(chunks: Iterable[bytes], line: int) -> tuple[str, str]:
    """The Windows code page of text that is not UTF-8, and a word of it for the user to check."""
    sample = b""
    for chunk in chunks:
        sample += b"\n".join(row for row in chunk.splitlines() if not row.isascii()) + b"\n"
        if len(sample) > SAMPLE_BYTES:
            sample = sample[: max(sample.rfind(b" ", 0, SAMPLE_BYTES), SAMPLE_BYTES // 2)]
            break
    if b"\0" in sample:
        raise Problem("this is not text; save it again as UTF-8", line)
    if _partly_utf8(sample):
        raise Problem("this is not UTF-8, though other parts seem to be; retype it, or give --encoding", line)
    page = "cp1252" if _western(sample.decode("cp1252", "replace")) else _clear_winner(sample)
    word = WORD_BEYOND_ASCII.search(sample.decode(page, "replace")) if page else None
    if not page or not word:
        raise Problem(
            "this is not UTF-8 and its code page is unclear; save it as UTF-8, or name the code page, "
            "as in --encoding cp1250",
            line,
        )
    return page, shown(word[0])


def _partly_utf8(sample: bytes) -> bool:
    text = sample.decode("utf-8", "replace")
    bad = text.count("\ufffd")
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    whole_lines = any(row and "\ufffd" not in row for row in text.split("\n"))
    return good >= bad or whole_lines


def _western(text: str) -> bool:
    """Statistics cannot tell Western pages apart on a few accents, and cp1252 is by far the commonest."""
    return not NOT_WESTERN.search(text) and not all(letters.search(text) for letters in HUNGARIAN)


def _clear_winner(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    matches = list(from_bytes(sample, cp_isolation=CODE_PAGES, enable_fallback=False))
    if not matches or len(sample) - len(sample.decode("ascii", "ignore")) < 40:
        return None
    best = matches[0]
    rivals = [m for m in matches[1:] if m.chaos < best.chaos + 0.02 and m.coherence > best.coherence - 0.1]
    latin = best.encoding in ("cp1250", "cp1254", "cp1257")  # These differ in a few letters only.
    return None if rivals or latin or best.chaos > 0.1 else best.encoding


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
        self.encoding = unicode_form(head)
        self.how = self.encoding.upper().replace("-SIG", " with BOM")
        line = first_undecodable_line(self._chunks(), self.encoding)
        if line and self.encoding == "utf-8":
            self.encoding = self.how = code_page or self._guess(line)
            line = first_undecodable_line(self._chunks(), self.encoding)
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
        page, word = guess_code_page(self._chunks(), line)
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
