"""What the user says about their files, where the files cannot say it themselves."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from bytefalcon.errors import UserError
from bytefalcon.files import read_json, require_version, write_json
from bytefalcon.text.stripping import STRIPPERS

VERSION = 1
NOTHING = "none"


class Columns(NamedTuple):
    text: str
    output: str | None = None
    instruction: str | None = None

    @classmethod
    def parse(cls, flag: str) -> "Columns":
        """`TEXT,OUTPUT`, `INSTRUCTION,TEXT,OUTPUT`, or `role=NAME` pairs in any order. A text may be `A+B`.

        A comma or a line break in a name is escaped with a backslash.
        """
        words = [word.strip().replace(r"\,", ",").replace(r"\n", "\n") for word in re.split(r"(?<!\\),", flag)]
        roles = ["instruction", "text", "output"] if len(words) > 2 else ["text", "output"]
        named = dict(zip(roles, words, strict=False))
        if any(word.partition("=")[0].strip() in cls._fields and "=" in word for word in words):
            named = {role.strip(): name.strip() for role, _, name in (word.partition("=") for word in words)}
        names = set(named.values()) - {""}
        if len(names) != len(words) or "text" not in named or not set(named) <= set(cls._fields):
            raise ValueError(f"{flag!r} does not name different columns as text=NAME,output=NAME")
        return cls(**named)

    def __str__(self) -> str:
        named = (f"{role}={name}" for role, name in self._asdict().items() if name)
        return ",".join(word.replace(",", r"\,").replace("\n", r"\n") for word in named)

    @property
    def numbered(self) -> bool:
        return all(name.replace("+", "").isdecimal() for name in self if name)

    @property
    def can_be_saved(self) -> bool:
        """Not if a name ends in a backslash, say, which the flag cannot spell."""
        try:
            return Columns.parse(str(self)) == self
        except ValueError:
            return False


@dataclass(frozen=True)
class Reading:
    columns: Columns | None = None
    instruction: str | None = None  # For rows that have none of their own.
    encoding: str | None = None  # For files that are not Unicode.
    restore: tuple[str, ...] | None = None  # What to take out of clean documents, to make examples of them.
    remembered: tuple[Columns, ...] = ()  # Earlier `columns`, newest first.
    learned: tuple[Columns, ...] = ()  # Those that the corpus was read from, which tell the sheets of its job.
    only: tuple[Columns, ...] = ()  # One task's, in a file that has those of several.
    originals: tuple[Path, ...] = ()  # The folders that say what Word documents had before we changed them.
    takes_any_pair: bool = False  # Whether a sheet that shows several pairs is read by the first, and not refused.
    takes_any_table: bool = False  # Whether a table is read only to be shown, so that no column need be its text.
    adds_output: bool = False  # Whether the file may still have to get the output column of `only`.
    names_first: bool = False  # Whether columns given by number pass over a file whose header is known.
    needs_output: bool = True
    to_rewrite: bool = False  # Then rows that would be no examples, such as hidden ones, are rows like any other.
    plain: bool = False  # Texts are documents, kept as records with no instruction and no output.

    def as_plain_text(self) -> "Reading":
        return replace(self, needs_output=False, plain=True)

    @property
    def has_flags(self) -> bool:
        return bool(self.columns or self.instruction is not None or self.encoding or self.restore)

    @property
    def choices(self) -> tuple[Columns, ...]:
        return tuple(dict.fromkeys(filter(None, (*self.only, self.columns, *self.remembered))))


def text_encoding(name: str) -> str:
    """Its usual name."""
    try:
        "a".encode(name)  # Some codecs, such as base64, are not for text.
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not a known encoding, such as cp1252") from None


def restored(flag: str) -> tuple[str, ...]:
    """From `--restore`, in one order."""
    names = {name.strip().lower() for name in flag.split(",")}
    if names != {NOTHING} and not names <= STRIPPERS.keys():
        raise ValueError(f"{flag!r} is not one or more of {', '.join(STRIPPERS)}, or else {NOTHING}")
    return tuple(name for name in STRIPPERS if name in names)


def recall(path: Path, given: Reading) -> Reading:
    """`given`, with what earlier syncs were told."""
    saved = read_json(path) if path.exists() else {}
    require_version(path, saved.get("format_version", VERSION), VERSION)
    try:
        columns = [Columns.parse(flag) for flag in saved.get("columns", [])]
        instruction = (saved.get("instruction", "") + "") or None
        restore = restored(",".join(saved.get("restore", [])) or NOTHING)
    except (ValueError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged; delete it and give --columns and --instruction again.") from None
    if given.instruction is not None:
        instruction = given.instruction
    if given.restore is not None:
        restore = given.restore
    return replace(given, instruction=instruction, restore=restore, remembered=_by_name(columns))


def remember(path: Path, reading: Reading) -> None:
    columns = [str(choice) for choice in _by_name(reading.choices)]
    if columns or reading.instruction is not None or reading.restore or path.exists():
        flags = {"columns": columns, "instruction": reading.instruction or "", "restore": reading.restore or []}
        write_json(path, {"format_version": VERSION, **flags})


def with_own_columns(reading: Reading, saved: str) -> Reading:
    """For a file that was read before by the `saved` columns, which it keeps unless others are given."""
    own = (Columns.parse(flag) for flag in saved.splitlines())
    chosen = [columns for columns in own if columns.numbered or columns in reading.remembered]
    return replace(reading, remembered=(*chosen, *reading.remembered))


def _by_name(choices: Iterable[Columns]) -> tuple[Columns, ...]:
    """Numbers mean something in one file only, so the ledger keeps them with that file."""
    return tuple(columns for columns in choices if columns.can_be_saved and not columns.numbered)
