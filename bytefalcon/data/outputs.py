"""The check before a command replaces a whole folder."""

from collections.abc import Collection
from pathlib import Path

from bytefalcon.errors import UserError

FILE_BROWSER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def require_replaceable(folder: Path, ours: Collection[str], what: str) -> None:
    """Refuse a folder that holds anything but the files named `ours` and half-written copies of them."""
    if not folder.exists():
        return
    if not folder.is_dir() or folder.samefile(Path.cwd()):
        raise UserError(f"A {what} needs a folder of its own, and {folder} is not one; name a new folder.")
    for entry in sorted(folder.iterdir()):
        name = entry.name.partition(".tmp")[0].removeprefix(".")
        if entry.is_dir() or not (name in ours or entry.name in FILE_BROWSER_LITTER):
            raise UserError(
                f"{folder} holds {entry.name}, which is no part of a {what} and would be lost; "
                "move it away or name another folder."
            )
