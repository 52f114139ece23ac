"""A file written again with a prediction for each row or passage, in the format that it came in."""

import codecs
import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bytefalcon.console import Update, for_stdout, progress, warn
from bytefalcon.corpus.authorship import Author, answer_key
from bytefalcon.corpus.inbox import stamp
from bytefalcon.corpus.written import Draft, Written
from bytefalcon.errors import UserError
from bytefalcon.files import atomic_file, sha256_file
from bytefalcon.formats.documents.reading import PARSERS
from bytefalcon.formats.documents.writing import MARKUP_KEPT, Document
from bytefalcon.formats.plain_text import Lines
from bytefalcon.formats.problems import Problem, shown
from bytefalcon.formats.reader import Reader, Reading, open_source, require_file, suffix
from bytefalcon.formats.source import BinarySource, Source
from bytefalcon.formats.text_file import TextFile
from bytefalcon.privacy import as_private_as
from bytefalcon.rewriting.assignment import Assignment, Doubt, Tally, predicted
from bytefalcon.rewriting.rows import RowAnswers
from bytefalcon.rewriting.targets import check_target, keep_replaced
from bytefalcon.runtime.proposals import Pair


class Asked(NamedTuple):
    prompt: Pair


def add_predictions(source: Path | None, target: Path | None, reading: Reading, assignment: Assignment) -> Tally:
    """Write `source` to `target` with the predictions. None is standard input or output."""
    reading = replace(reading, needs_output=assignment.fill, to_rewrite=True)
    if source:
        require_file(source)
        with as_private_as([source]):
            return _Rewriting(source, target, reading, assignment).run(str(source))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "stdin")  # Telling the encoding and the format takes more than one pass.
        if hasattr(sys.stdin, "buffer"):
            with copy.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        else:
            copy.write_bytes(sys.stdin.read().encode())
        return _Rewriting(copy, target, reading, assignment).run("Standard input")


class _Rewriting:
    def __init__(self, path: Path, target: Path | None, reading: Reading, assignment: Assignment) -> None:
        self.path, self.target, self.assignment = path, target, assignment
        self.reader, self.tally = Reader(reading), Tally()
        self.written, self.draft = Written(assignment.origin.work_dir, assignment.origin.data), Draft(assignment.fill)

    def run(self, name: str) -> Tally:
        before, reading, target = stamp(self.path), self.reader.reading, self.target
        # A bar would get in the way of rows that are printed to the same terminal.
        quiet = target is None and sys.stdout.isatty()
        with self.reader.refusing(name), progress("Rewriting", quiet=quiet) as update:
            parse = PARSERS.get(suffix(self.path))
            source = (
                Document(TextFile(self.path, reading.encoding), parse) if parse else open_source(self.path, reading)
            )
            check_target(source, self.path, target, self.assignment.origin)
            if self.assignment.fill and isinstance(source, Lines | Document):
                raise Problem("it has no column of outputs to fill; leave out --fill")
            if target is None:
                try:
                    self._write(source, None, update)
                finally:  # A reader that stopped early still has the first rows.
                    self._remember(None)
                return self.tally
            with atomic_file(target) as file:
                self._write(source, file, update)
                file.flush()
                self._remember(sha256_file(Path(file.name)))
                kept = keep_replaced(target, Path(file.name), self.written)
                self.tally.kept = str(kept) if kept else None
                if stamp(self.path) != before:
                    raise Problem("it changed while it was being rewritten; run this again")
        return self.tally

    def _write(self, source: Source | Document, file: BinaryIO | None, update: Update) -> None:
        if isinstance(source, Document):
            whole = self._rewritten(source, update)
            self._write_text([whole], source.file, file, whole)
            return
        rows = RowAnswers(source, self.path, self.reader, self.assignment, self.written, self.draft)
        answers = rows.answers(self.tally, update)
        with closing(answers.values):
            if not isinstance(source, BinarySource):
                self._write_text(source.with_answers(answers), source.file, file, None)
            elif file:
                source.save_with_answers(answers, file)

    def _write_text(self, texts: Iterable[str], like: TextFile, file: BinaryIO | None, whole: str | None) -> None:
        """Rows are written as they come, so only a document's `whole` text is known beforehand."""
        if not (file and self.target):
            sys.stdout.writelines(map(for_stdout, texts))
            return
        packed = self.target.suffix.lower() == ".gz"
        if like.is_guessed and self.target.exists() and self.target.samefile(self.path):
            texts, encoding = (_fitting(text, like.encoding) for text in texts), like.encoding
        else:
            encoding = _encoding(like, whole)
        _write(texts, encoding, like.big_endian, file, packed)

    def _rewritten(self, document: Document, update: Update) -> str:
        reading, tally, assignment = self.reader.reading, self.tally, self.assignment
        if reading.columns:
            raise Problem("a document has no columns; leave out --columns")
        tally.read_as, tally.unit, tally.rows = f"a document, {document.file.how}", "passage", len(document.passages)
        asked = (Asked((reading.instruction or "", passage.text)) for passage in document.passages)
        sources = []
        for passage, (_, answer) in zip(
            document.passages, predicted(asked, assignment, tally.rows, update), strict=True
        ):
            source, whole = document.fit(passage, answer["prediction"])
            sources.append(source)
            self.draft.note_output(answer_key(passage.text, answer["prediction"]), Author.GUESSED)
            tally.predicted += 1
            tally.changed += source != passage.source
            if review := answer.get("review") or ("" if whole else MARKUP_KEPT):
                tally.doubt(Doubt("line", passage.line, review))
                if assignment.tells_reasons:
                    warn(f"Line {passage.line}: {review}")
        return document.joined(sources, diff="diff" in assignment.columns)

    def _remember(self, digest: str | None) -> None:
        """Before the file lands, so that no guess is ever out unrecorded. A model may be used where nothing can be."""
        if digest is None and not self.assignment.origin.data.exists():
            return
        try:
            self.written.save(self.draft, self.target, digest)
        except (UserError, OSError) as error:
            if self.assignment.fill and os.access(self.assignment.origin.data, os.W_OK):
                raise
            warn(f"These predictions will not be known again if they come back as examples. {error}")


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
