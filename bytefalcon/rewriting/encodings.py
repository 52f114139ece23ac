"""The encoding that a rewritten text file gets."""

import codecs
import gzip
import sys
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from bytefalcon.console import for_stdout
from bytefalcon.formats.problems import Problem, shown
from bytefalcon.formats.text_file import TextFile


def write_like(
    like: TextFile, texts: Iterable[str], target: Path | None, file: BinaryIO | None, whole: str | None
) -> None:
    """Rows are written as they come, so only a document's `whole` text is known beforehand."""
    if not (file and target):
        sys.stdout.writelines(map(for_stdout, texts))
        return
    if like.is_guessed and target.exists() and target.samefile(like.path):
        texts, encoding = (_fitting(text, like.encoding) for text in texts), like.encoding
    else:
        encoding = _encoding(like, whole)
    _write(texts, encoding, like.big_endian, file, packed=target.suffix.lower() == ".gz")


def write_as_utf8(texts: Iterable[str], file: BinaryIO | None, whole: str | None) -> None:
    """For a copy that only the next pass reads."""
    assert file
    _write(texts, "utf-8-sig", big_endian=False, file=file, packed=False)


def _fitting(text: str, encoding: str) -> str:
    """In the code page that it was read in, a text has its old bytes again, even if that page was a wrong guess."""
    try:
        text.encode(encoding)
    except UnicodeEncodeError as error:
        letter = shown(text[error.start])
        raise Problem(f"it seems to be in {encoding}, which has no {letter}; give another --output") from None
    return text


def _encoding(like: TextFile, whole: str | None) -> str:
    """A code page is kept only if all of the text is known to fit. Otherwise a mark tells that it is UTF-8."""
    if whole is not None:
        with suppress(UnicodeEncodeError):
            whole.encode(like.encoding)
            return like.encoding
    return like.encoding if like.encoding.startswith("utf") else "utf-8-sig"


def _write(texts: Iterable[str], encoding: str, big_endian: bool, file: BinaryIO, packed: bool) -> None:
    if big_endian:  # Python's own mark is in this machine's order.
        texts, encoding = chain(["\ufeff"], texts), f"{encoding}-be"
    with gzip.GzipFile("", "wb", fileobj=file, mtime=0) if packed else nullcontext(file) as sink:
        sink.writelines(codecs.iterencode(texts, encoding, "backslashreplace"))
