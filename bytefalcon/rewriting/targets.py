"""Where `rewrite` may write, and keeping the file that was there."""

import filecmp
import os
import shutil
import stat
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from bytefalcon import paths
from bytefalcon.corpus.inbox import KEPT
from bytefalcon.corpus.written import Written
from bytefalcon.errors import UserError
from bytefalcon.files import sha256_file
from bytefalcon.formats.delimited import Delimited
from bytefalcon.formats.documents.reading import PARSERS, WORD
from bytefalcon.formats.documents.writing import Document
from bytefalcon.formats.json_files import LINES, JsonFile
from bytefalcon.formats.reader import KINDS, suffix
from bytefalcon.formats.source import BinarySource, Source
from bytefalcon.formats.word.document import WordDocument
from bytefalcon.runs import HASHES, ORIGIN, Origin
from bytefalcon.store import FILE as STORE
from bytefalcon.workspace import FILE as TASKS

NEVER_WRITTEN = {
    *(".doc", ".docx", ".odt", ".rtf", ".pdf", ".pages", ".epub", ".ppt", ".pptx", ".html", ".htm", ".xml"),
    *(".xls", ".xlsm", ".xlsb", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".sqlite", ".db", ".yaml", ".yml", ".toml"),
}


def check_target(source: Source | Document | WordDocument, path: Path, target: Path | None, origin: Origin) -> None:
    if target is None:
        if isinstance(source, BinarySource | WordDocument):
            what = KINDS.get(suffix(path), WordDocument.how)
            raise UserError(f"{path} is {what}, which cannot be printed; give --output FILE{path.suffix}.")
    elif target.exists() and not target.is_file():
        raise UserError(f"{target} is not a regular file; give --output a file's name, or leave it out to print.")
    elif ours := _our_own(target.resolve(), origin):
        raise UserError(f"{target} is {ours}; give another --output.")
    elif target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & stat.S_IWUSR):
        raise UserError(f"{target} is read-only; give another --output, or make it writable.")
    elif not _name_fits(source, path, target):
        ending = suffix(path) if suffix(path) in (*KINDS, *PARSERS, WORD) else ".txt"
        raise UserError(
            f"The result has the format of {path}, and {target.name} says another; end --output with {ending}."
        )


def keep_replaced(target: Path, new: Path, records: Sequence[Written]) -> Path | None:
    """Copy `target` beside itself, unless it is empty, is the same as the `new` file, or is as we wrote it."""
    if not target.exists() or not target.stat().st_size or filecmp.cmp(target, new, shallow=False):
        return None
    digest = sha256_file(target)
    if any(written.is_our_file(digest) for written in records):
        return None
    stem, dot, extensions = target.name.partition(".")
    stamps = (time.strftime("%Y%m%d-%H%M%S", time.localtime(second)) for second in count(int(time.time())))
    names = (target.with_name(f"{stem}{KEPT}{stamp}{dot}{extensions}") for stamp in stamps)
    kept = next(name for name in names if not name.exists())
    kept.touch(stat.S_IMODE(target.stat().st_mode), exist_ok=False)
    shutil.copy2(target, kept)
    return kept


def _our_own(target: Path, origin: Origin) -> str | None:
    """In whichever task's folder it lies."""
    roots = [folder for folder in target.parents if (folder / paths.WORK).is_dir()]
    if target == origin.data.resolve() or any(target == root / paths.CORPUS for root in roots):
        return "your corpus"
    state = paths.RUNS, paths.WORK, paths.TOKENIZER, paths.PACK, paths.SYNC_REPORT, paths.MODELS / STORE, TASKS
    places = [origin.work_dir.resolve(), *(root / name for root in roots for name in state)]
    is_state = any(map(target.is_relative_to, places))
    is_plain_corpus = (
        target.suffix == ".jsonl" and target.exists() and target.parent in [r / paths.TEXTS for r in roots]
    )
    in_a_model_or_run = any((target.parent / name).is_file() for name in (HASHES, ORIGIN))
    return "among ByteFalcon's own files" if is_state or is_plain_corpus or in_a_model_or_run else None


def _name_fits(source: Source | Document | WordDocument, path: Path, target: Path) -> bool:
    """The input's own extension promises no more than it did, and one that we do not know promises nothing."""
    wanted = suffix(target)
    if isinstance(source, BinarySource | WordDocument):
        return target.suffix.lower() == suffix(path) or not target.suffix
    if wanted == suffix(path) or wanted not in (*KINDS, *PARSERS, *NEVER_WRITTEN):
        return True
    if isinstance(source, Delimited):
        return wanted in ((".tsv", ".tab") if source.dialect.separator == "\t" else (".csv",))
    if isinstance(source, JsonFile):
        return wanted in ((".jsonl", ".ndjson") if source.shape == LINES else (".json",))
    if isinstance(source, Document):
        return PARSERS.get(wanted) is source.parse and ".vtt" not in (wanted, suffix(path))
    return wanted == ".md"
