"""Copies of rows of the corpus, kept beside it as `DATA.before-sync-TIME`."""

import shutil
import time
from collections.abc import Iterable, Set
from itertools import count
from pathlib import Path

from bytefalcon.errors import UserError
from bytefalcon.files import atomic_file
from bytefalcon.formats import jsonl


def backups_of(data: Path) -> list[Path]:
    return [path for path in data.parent.glob("*.before-sync-*") if path.name.startswith(f"{data.name}.before-sync-")]


def back_up(data: Path) -> Path:
    backup = _free_name(data)
    with data.open("rb") as file, atomic_file(backup) as copy:
        shutil.copymode(data, copy.name)
        shutil.copyfileobj(file, copy)
    return backup


def back_up_lines(data: Path, lines: Iterable[bytes]) -> Path:
    with atomic_file(backup := _free_name(data)) as file:
        file.writelines(lines)
    return backup


def take_out_of(backup: Path, undone: Set[bytes]) -> None:
    """Remove the records with these ids."""

    def stays(line: bytes) -> bool:
        try:
            return jsonl.identity(jsonl.parse_line(line)) not in undone
        except UserError:
            return True

    with backup.open("rb") as file:
        if all(map(stays, file)):
            return
    with atomic_file(backup) as copy, backup.open("rb") as file:
        copy.writelines(filter(stays, file))


def _free_name(data: Path) -> Path:
    names = (data.with_name(f"{data.name}.before-sync-{second}") for second in count(int(time.time())))
    return next(name for name in names if not name.exists())
