"""A file written again with a prediction for each row or passage, in the format that it came in."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bytefalcon import paths
from bytefalcon.console import progress, warn
from bytefalcon.corpus.authorship import Author, answer_key
from bytefalcon.corpus.written import Draft, Written
from bytefalcon.errors import UserError
from bytefalcon.files import atomic_file, sha256_file, stamp
from bytefalcon.formats.documents.reading import PARSERS, WORD
from bytefalcon.formats.documents.writing import Document
from bytefalcon.formats.open_files import close_files, keeping_files_open
from bytefalcon.formats.plain_text import Lines
from bytefalcon.formats.problems import Problem
from bytefalcon.formats.reader import Reader, Reading, open_source, require_file, suffix
from bytefalcon.formats.source import BinarySource
from bytefalcon.formats.text_file import TextFile
from bytefalcon.formats.word.document import WordDocument
from bytefalcon.formats.word.originals import Original
from bytefalcon.privacy import as_private_as
from bytefalcon.rewriting.assignment import Assignment, Tally
from bytefalcon.rewriting.documents import changes_to
from bytefalcon.rewriting.encodings import write_as_utf8, write_like
from bytefalcon.rewriting.rows import RowAnswers
from bytefalcon.rewriting.targets import check_target, keep_replaced
from bytefalcon.runtime.changes import Change, applied

STANDARD_INPUT = "standard input"  # The name of its copy.


class Pass(NamedTuple):
    """One task's work on a file."""

    reading: Reading
    assignment: Assignment


@contextmanager
def input_file(source: Path | None) -> Iterator[Path]:
    """None is standard input. Telling its encoding and its format takes more than one reading, so it is copied."""
    if source:
        require_file(source)
        yield source
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, STANDARD_INPUT)
        if hasattr(sys.stdin, "buffer"):
            with copy.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        else:
            copy.write_bytes(sys.stdin.read().encode())
        yield copy


def add_predictions(source: Path, target: Path | None, passes: Sequence[Pass]) -> list[Tally]:
    """Write `source` to `target`, or to standard output, with the predictions.

    Each pass reads what the one before it wrote, and only the last one's file lands.
    """
    with as_private_as([source]), tempfile.TemporaryDirectory() as scratch, keeping_files_open():
        before, current = stamp(source), source
        *earlier, last = rewritings = [_Rewriting(source, target, *own) for own in passes]
        for number, rewriting in enumerate(earlier):
            with (following := Path(scratch, f"{number}{suffix(source)}")).open("wb") as copy:
                rewriting.write(current, copy, write_as_utf8)
            current = following

        def write_as_source(texts: Iterable[str], file: BinaryIO | None, whole: str | None) -> None:
            write_like(rewritings[0].text_file, texts, target, file, whole)

        if target is None:
            try:
                last.write(current, None, write_as_source)
            finally:  # A reader that stopped early still has the first rows.
                for rewriting in rewritings:
                    rewriting.remember(None)
        else:
            with atomic_file(target) as file:
                last.write(current, file, write_as_source)
                file.flush()
                close_files()
                digest = sha256_file(Path(file.name))
                for rewriting in rewritings:
                    rewriting.remember(digest)
                kept = keep_replaced(target, Path(file.name), [rewriting.written for rewriting in rewritings])
                last.tally.kept = str(kept) if kept else None
                if stamp(source) != before:
                    raise Problem("it changed while it was being rewritten; run this again").refusal(source, "line")
    return [rewriting.tally for rewriting in rewritings]


WriteText = Callable[[Iterable[str], BinaryIO | None, str | None], None]  # The last is a document's whole text.


def open_document(path: Path, encoding: str | None) -> Document | WordDocument | None:
    """None for a file of rows or of plain lines."""
    if suffix(path) == WORD:
        return WordDocument(path)
    parse = PARSERS.get(suffix(path))
    return Document(TextFile(path, encoding), parse) if parse else None


class _Rewriting:
    def __init__(self, path: Path, target: Path | None, reading: Reading, assignment: Assignment) -> None:
        """`path` is the user's own file, whichever copy of it this pass reads."""
        self.path, self.target, self.assignment = path, target, assignment
        self.reader, self.tally = Reader(replace(reading, needs_output=assignment.fill, to_rewrite=True)), Tally()
        self.written, self.draft = Written(assignment.origin.work_dir, assignment.origin.data), Draft(assignment.fill)
        self.text_file: TextFile  # Of a source that is text, once it has been opened.
        self._originals = assignment.origin.work_dir / paths.ORIGINALS
        self._original: tuple[str, Original] | None = None  # Of a Word document, with its name.

    def write(self, copy: Path, file: BinaryIO | None, write_text: WriteText) -> None:
        reading, name = self.reader.reading, "Standard input" if self.path.name == STANDARD_INPUT else self.path
        # A bar would get in the way of rows that are printed to the same terminal.
        quiet = self.target is None and sys.stdout.isatty()
        with self.reader.refusing(name), progress("Rewriting", quiet=quiet) as update:
            source = open_document(copy, reading.encoding) or open_source(copy, reading)
            check_target(source, self.path, self.target, self.assignment.origin)
            if self.assignment.fill and isinstance(source, Lines | Document | WordDocument):
                raise Problem("it has no column of outputs to fill; leave out --fill")
            if isinstance(source, Document | WordDocument):
                if reading.columns:
                    raise Problem("a document has no columns; leave out --columns")
                changes = changes_to(source, reading.instruction or "", self.assignment, self.tally, update)
                self._write_document(source, changes, file, write_text)
                return
            rows = RowAnswers(source, self.path, self.reader, self.assignment, self.written, self.draft)
            answers = rows.answers(self.tally, update)
            with closing(answers.values):
                if not isinstance(source, BinarySource):
                    self.text_file = source.file
                    write_text(source.with_answers(answers), file, None)
                elif file:
                    source.save_with_answers(answers, file)

    def _write_document(
        self, document: Document | WordDocument, changes: list[list[Change]], file: BinaryIO | None, write: WriteText
    ) -> None:
        """A tracked change is no guess that could come back unseen: it is pending, or an editor has judged it."""
        if isinstance(document, WordDocument):
            assert file
            self._original = document.track(changes, self._originals)
            document.save(file)
            return
        for passage, own in zip(document.passages, changes, strict=True):
            self.draft.note_output(answer_key(passage.text, applied(passage.text, own)), Author.GUESSED)
        self.text_file, whole = document.file, document.joined(changes, diff="diff" in self.assignment.columns)
        write([whole], file, whole)

    def remember(self, digest: str | None) -> None:
        """Before the file lands, so that no guess is ever out unrecorded. A model may be used where nothing can be."""
        if digest is None and not self.assignment.origin.data.exists():
            return
        try:
            self.written.save(self.draft, self.target, digest)
            if self._original:
                name, original = self._original
                original.save(self._originals, name)
        except (UserError, OSError) as error:
            if self.assignment.fill and os.access(self.assignment.origin.data, os.W_OK):
                raise
            warn(f"These predictions will not be known again if they come back as examples. {error}")
