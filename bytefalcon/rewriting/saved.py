"""A model's folder that needs no working folder: it also holds the taught outputs, and the score."""

from pathlib import Path
from typing import NamedTuple, Self

from bytefalcon.errors import UserError
from bytefalcon.files import FILE_BROWSER_LITTER, read_json, require_version, settled, write_json
from bytefalcon.learners.base import Model
from bytefalcon.rewriting.score import Score
from bytefalcon.runs import HASHES
from bytefalcon.runtime.records import Record

FILE, VERSION = "taught.json", 1


class Saved(NamedTuple):
    examples: list[Record]
    score: Score | None

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None for the folder of a cycle's model, whose taught outputs are in its corpus."""
        if not (path := settled(folder) / FILE).is_file():
            return None
        require_version(path, (saved := read_json(path)).get("format_version"), VERSION)
        return cls([Record(*example) for example in saved["examples"]], saved["score"] and Score(**saved["score"]))

    def write(self, model: Model, folder: Path) -> None:
        _require_replaceable(folder)
        saved = {"format_version": VERSION, "score": self.score and self.score._asdict(), "examples": self.examples}
        model.save(folder, lambda aside: write_json(aside / FILE, saved, indent=None))


def _require_replaceable(folder: Path) -> None:
    """Only what an earlier save wrote may go."""
    if not folder.exists():
        return
    if not folder.is_dir() or folder.samefile(Path.cwd()):
        raise UserError(f"A model needs a folder of its own, and {folder} is not one; name a new folder.")
    ours = {HASHES, *read_json(folder / HASHES)} if (folder / FILE).is_file() and (folder / HASHES).is_file() else set()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        if (name := path.relative_to(folder).as_posix()) not in ours and path.name not in FILE_BROWSER_LITTER:
            raise UserError(f"{folder} holds {name}, which would be lost; move it away or name another folder.")
