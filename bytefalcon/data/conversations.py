"""A conversation as the text of a record. Training, `chat` and the server all frame it here."""

from collections.abc import Sequence
from typing import NamedTuple

from bytefalcon.data.records import Record

LATER_TURNS = 0.1  # The share of records that must answer one, for a corpus to count as conversations.


class Turn(NamedTuple):
    role: str  # System, User, Assistant or Tool.
    content: str


def transcript(turns: Sequence[Turn]) -> str:
    """A lone question stands as it is. Otherwise a turn's later lines are indented, so none can pass for a new turn."""
    if len(turns) == 1 and turns[0].role == "User":
        return turns[0].content
    return "\n".join(f"{role}: " + content.replace("\n", "\n ") for role, content in turns)


def are_conversations(records: Sequence[Record]) -> bool:
    later = (r.text.startswith(("User: ", "Assistant: ")) and "\nUser: " in r.text for r in records)
    return sum(later) > LATER_TURNS * len(records)
