"""The user's list of right values. A task keeps a copy, and follows the file for as long as that is there."""

from pathlib import Path
from typing import NamedTuple

from bytefalcon.errors import UserError
from bytefalcon.files import read_json, require_version, write_json
from bytefalcon.formats.reader import Reader, require_file
from bytefalcon.formats.reading import Reading
from bytefalcon.formats.text_file import TextFile
from bytefalcon.privacy import as_private_as

FILE, VERSION = "words.json", 1
MOST_WORDS = 1_000_000


class WordList(NamedTuple):
    source: Path
    encoding: str | None
    words: tuple[str, ...]

    @classmethod
    def read(cls, source: Path, encoding: str | None) -> "WordList":
        """One value to a line."""
        require_file(source)
        with Reader(Reading()).refusing(source):
            words = tuple(dict.fromkeys(filter(None, map(str.strip, TextFile(source, encoding).lines()))))
        if len(words) > MOST_WORDS:
            raise UserError(f"{source} has more than {MOST_WORDS:,} values; give a shorter list.")
        return cls(source, encoding, words)

    @classmethod
    def kept_in(cls, work_dir: Path) -> "WordList | None":
        if not (path := work_dir / FILE).is_file():
            return None
        require_version(path, (saved := read_json(path)).get("format_version"), VERSION)
        return cls(Path(saved["source"]), saved["encoding"], tuple(saved["words"]))

    def keep_in(self, work_dir: Path) -> None:
        saved = {"format_version": VERSION, "source": str(self.source), "encoding": self.encoding, "words": self.words}
        with as_private_as([self.source]):
            write_json(work_dir / FILE, saved, indent=None)


def current_words(work_dir: Path) -> tuple[str, ...]:
    if not (kept := WordList.kept_in(work_dir)):
        return ()
    if kept.source.is_file() and (now := WordList.read(kept.source, kept.encoding)) != kept:
        now.keep_in(work_dir)
        return now.words
    return kept.words
