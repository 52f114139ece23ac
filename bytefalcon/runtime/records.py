"""One example, as every stage after the inbox sees it, and a conversation as the text of one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from zlib import crc32

LATER_TURNS = 0.1  # The share of records that must answer one, for a corpus to count as conversations.


class Record(NamedTuple):
    instruction: str
    text: str
    output: str

    @property
    def prompt(self) -> "Prompt":
        return Prompt(self.instruction, self.text)


class Prompt(NamedTuple):
    """A text that has no output yet."""

    instruction: str
    text: str


class Turn(NamedTuple):
    role: str  # System, User, Assistant or Tool.
    content: str


def is_missing(cell: Any) -> bool:
    """None, NaN, and the NA and NaT of pandas."""
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # NA is neither true nor false.
        return True


def cell_text(cell: Any) -> str:
    """A column of whole numbers turns into floats in pandas once a cell is empty."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def trimmed(text: str) -> str:
    """Without the spaces at its end, which nobody sees. Texts that differ only in those are taught together."""
    return text.rstrip(" \t\xa0")


def stable_hash(*words: str) -> int:
    """The same in every process, unlike Python's own. Saved models hold these, so it may never change."""
    return crc32(" ".join(words).encode("utf-8", "surrogatepass"))


def transcript(turns: Sequence[Turn]) -> str:
    """A lone question stands as it is. Otherwise a turn's later lines are indented, so none can pass for a new turn."""
    if len(turns) == 1 and turns[0].role == "User":
        return turns[0].content
    return "\n".join(f"{role}: " + content.replace("\n", "\n ") for role, content in turns)


def are_conversations(records: Sequence[Record]) -> bool:
    later = (r.text.startswith(("User: ", "Assistant: ")) and "\nUser: " in r.text for r in records)
    return sum(later) > LATER_TURNS * len(records)


def size(record: Record) -> int:
    return len(record.text) + len(record.output)


def sample(records: Iterable[Record], most: int = 15_000, most_characters: int = 5_000_000) -> Iterator[Record]:
    """The corpus is in hashed order, so its first records are a fair sample, which costs the same at any size."""
    characters = 0
    for count, record in enumerate(records, 1):
        yield record
        characters += size(record)
        if count >= most or characters >= most_characters:
            return
