"""Telling git to leave out what a task's folder holds of the user's examples."""

from pathlib import Path

from bytefalcon import paths
from bytefalcon.console import warn
from bytefalcon.privacy import as_private_as

HEADING = "# ByteFalcon's files, which hold your examples. To commit one, delete its line and keep this one."
PATTERNS = (
    f"/{paths.CORPUS}*",
    f"/{paths.SYNC_REPORT}",
    f"/{paths.TEXTS}/*.jsonl*",
    f"/{paths.WORK}/",
    f"/{paths.MODELS}/cycle-*/",
    f"/{paths.MODELS}/store.json",
    f"/{paths.MODELS}/report.*",
    f"/{paths.RUNS}/*/",
    "/artifacts/byte-tokenizer/",
    "/artifacts/packed-*/",
    "/artifacts/export-*/",
    f"/{paths.TASKS}/tasks.json",
    ".*.lock",
)


def tell_git(root: Path) -> None:
    """The folder may be the user's own project, so the patterns name only our files, and theirs stay."""
    path = root / ".gitignore"
    try:
        before = path.read_bytes() if path.exists() else b""
        if HEADING.encode() not in before:
            with as_private_as([root / paths.CORPUS]), path.open("a", encoding="utf-8") as file:
                file.write("\n" if before else "")
                file.writelines(f"{line}\n" for line in (HEADING, *PATTERNS))
    except OSError as error:
        warn(f"Cannot write {path} ({error.strerror}), so git may commit your examples; ignore {paths.CORPUS} by hand.")
