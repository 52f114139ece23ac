"""The files that the page has been given: where each is kept, and taking it back.

A file that a task reads is in the inbox. Any other, such as a sheet with no column picked yet or a document to rewrite,
waits elsewhere, as it would stop a cycle.
"""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from bytefalcon import paths
from bytefalcon.corpus.inbox import is_litter
from bytefalcon.corpus.intake import CORRECTIONS
from bytefalcon.errors import UserError
from bytefalcon.files import Report, stamp
from bytefalcon.formats.reader import UNKNOWN, is_known
from bytefalcon.serving.requests import Refused
from bytefalcon.serving.teaching.prose import is_document
from bytefalcon.serving.teaching.tasks import PageTask

LONGEST_NAME = 200  # Bytes. A copy that is kept has a time before its name.


class Files:
    def __init__(self, inbox: Path, root: Path) -> None:
        self.inbox, self.waiting = inbox, root / paths.WORK / "waiting"
        self._replaced = root / paths.WORK / "replaced"

    def all(self) -> dict[str, Path]:
        found = (path for folder in (self.waiting, self.inbox) for path in folder.glob("[!.]*"))
        own = (path for path in found if not path.match(CORRECTIONS) and not is_litter(path))
        return dict(sorted((path.name, path) for path in own if path.is_file() and is_known(path)))

    def find(self, name: str) -> Path:
        if not (path := self.all().get(name)):
            raise Refused(f"{name} is no longer here; add it again.", 404)
        return path

    def described(self, tasks: Sequence[PageTask]) -> list[Report]:
        listed = []
        for name, path in self.all().items():
            readers = readers_of(path, tasks)
            is_read = any(task.contents.files[name].stamp == stamp(path) for task in readers)
            listed.append(
                {
                    "name": name,
                    "is_document": is_document(path),
                    "is_unread": path.parent == self.inbox and not is_read,
                    "stamp": stamp(path),
                    "readings": [_reading(task, path) for task in readers],
                }
            )
        return listed

    def check_name(self, name: str, tasks: Sequence[PageTask]) -> None:
        path = self.inbox / name
        is_plain = Path(name).name == name and "\\" not in name and not any(letter < " " for letter in name)
        if not (name and is_plain) or name.startswith(".") or is_litter(path) or len(name.encode()) > LONGEST_NAME:
            raise UserError(f"A file cannot be called {name!r} here; rename it.")
        if path.match(CORRECTIONS) or any(path.resolve() == task.origin.data.resolve() for task in tasks):
            raise UserError(f"The name {name} has a meaning of its own here; rename the file.")
        if not is_known(path):
            raise UserError(f"{name}: {UNKNOWN}.")

    def free_name(self, name: str) -> str:
        (stem, dot, ending), taken = name.partition("."), self.all()
        return next(own for own in (f"{stem} ({number}){dot}{ending}" for number in count(2)) if own not in taken)

    def move(self, path: Path, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        return path if path.parent == folder else Path(shutil.move(path, folder / path.name))

    def set_aside(self, path: Path) -> Path:
        """It may be the user's only copy, so it is never deleted."""
        self._replaced.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(path, self._replaced / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{path.name}"))


def readers_of(path: Path, tasks: Sequence[PageTask]) -> list[PageTask]:
    return [task for task in tasks if path.parent == task.inbox and path.name in task.contents.files]


def _reading(task: PageTask, path: Path) -> Report:
    columns = [{"text": own.text, "output": own.output} for own in task.columns_of(path)]
    return {"task": task.name, "columns": columns[0] if columns else None}
