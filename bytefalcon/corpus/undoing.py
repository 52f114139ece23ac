"""Taking a file's examples out of the ledger again, and out of our backups."""

from pathlib import Path

from bytefalcon.console import warn
from bytefalcon.corpus.backups import back_up_lines, backups_of, take_out_of
from bytefalcon.corpus.ledger import GONE, KnownFile, Ledger
from bytefalcon.errors import UserError
from bytefalcon.files import sha256_file, stamp
from bytefalcon.formats.reader import files_of


def undo_file(ledger: Ledger, path: Path) -> tuple[int, int]:
    """All that was ever read from `path`, which may since have been edited, archived or deleted, or not be read yet."""
    batches = [seen for seen in ledger.history() if seen.state == "added"]
    sha256 = sha256_file(path) if path.is_file() else None
    matches = (
        [seen for seen in batches if seen.path == ledger.name(path)]
        or [seen for seen in batches if seen.sha256 == sha256]
        or [seen for seen in batches if Path(seen.path).name == str(path)]
    )
    unread = sha256 and not any(seen.sha256 == sha256 for seen in ledger.history(path) + matches)
    if unread and matches and matches[0].stamp == GONE:
        matches = []
    if not matches and not unread:
        raise UserError(f"The ledger has no batch from {path} to undo; give the path that it had in the inbox.")
    if len({seen.path for seen in matches}) > 1:
        raise UserError(f"Several files match {path}; give the path that it had in the inbox.")
    if unread:
        ledger.bar([(file, stamp(file), sha256_file(file)) for file in files_of(path)])
        warn(f"{path} had not been read as it is now, and will not be.")
    return ledger.undo(ledger.life(matches[0]) if matches else [])


def leave_one_copy(ledger: Ledger, data: Path, undone_file: Path | None) -> Path | None:
    """Of what is being undone. That is the user's own file, and a copy of ours only for the rows that it has lost."""
    if not (undone := ledger.leaving()):
        return None
    earlier = backups_of(data)
    on_disk = [
        seen.batch for seen in ledger.history() if seen.state == "undoing" and _is_on_disk(seen, ledger, undone_file)
    ]
    copy = back_up_lines(data, lines) if (lines := ledger.only_copies(on_disk)) else None
    for backup in earlier:
        take_out_of(backup, undone)
    return copy


def _is_on_disk(seen: KnownFile, ledger: Ledger, undone_file: Path | None) -> bool:
    places = undone_file, *(ledger.folder / name for name in (seen.path, seen.archived) if name)
    return any(path and path.is_file() and sha256_file(path) == seen.sha256 for path in places)
