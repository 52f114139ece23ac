"""Conversations, as OpenAI, ShareGPT and Alpaca's `history` write them, and the marks that call an answer bad."""

import re
from contextlib import suppress
from typing import Any

from bytefalcon.formats import limits
from bytefalcon.formats.jsonl import as_text, loads
from bytefalcon.formats.problems import LeftOut, Problem, shown
from bytefalcon.runtime.records import Record, Turn, transcript

ROLES = {
    **dict.fromkeys(["system", "developer"], "System"),
    **dict.fromkeys(["user", "human", "prompter"], "User"),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "model", "bot"], "Assistant"),
    **dict.fromkeys(["tool", "function", "function_call", "observation"], "Tool"),
}
# By a column's name, the values that call its row's answer bad. A `label` of 0 is usually a class.
BAD_MARKS = {
    "weight": re.compile(r"0(\.0*)?"),
    **dict.fromkeys(["label", "kto_tag"], re.compile("false")),
    **dict.fromkeys(["accepted", "approved"], re.compile("false|no|0")),
    **dict.fromkeys(["feedback", "rating", "vote", "thumbs"], re.compile("bad|👎|(thumbs?.?)?down")),
}


def is_bad_mark(name: str, value: Any) -> bool:
    return bool(BAD_MARKS[name].fullmatch(str(value).strip().lower()))


class Chat:
    def __init__(self, messages: Any, name: str) -> None:
        if not isinstance(messages := _parsed(messages), list) or not messages:
            raise Problem(f"{shown(name)} is not a list of turns; correct it or remove the row")
        turns = [_turn(message) for message in messages]
        start = next((index for index, turn in enumerate(turns) if turn.role != "System"), len(turns))
        self.system = "\n".join(turn.content for turn in turns[:start])
        self.turns = turns[start:]
        self.bad = {
            index for index, message in enumerate(messages[start:]) if is_bad_mark("weight", message.get("weight"))
        }
        self.answered = bool(self.turns) and self.turns[-1].role == "Assistant"
        # Whether the records hold all of it, with no last question and no names or weights left over.
        self.fits_records = self.answered and all(len(message) == 2 for message in messages)

    @classmethod
    def of_history(cls, history: Any) -> "Chat | None":
        """From turns, or from pairs of question and answer. A column of that name may hold anything else."""
        with suppress(Problem):
            if isinstance(history := _parsed(history), list) and all(map(_is_exchange, history)):
                turns = (turn for pair in history for turn in zip(("user", "assistant"), pair, strict=True))
                history = [{"role": role, "content": content} for role, content in turns]
            return cls(history, "history")
        return None

    def records(self, instruction: str) -> list[Record | LeftOut]:
        """One for each answer. A bad one is still part of what was said before the next."""
        found: list[Record | LeftOut] = []
        size = 0
        for index, turn in enumerate(self.turns):
            if turn.role == "Assistant":
                record = Record(self.system or instruction, transcript(self.turns[:index]), turn.content)
                found.append(LeftOut("marked_bad") if index in self.bad else record)
                size += sum(map(len, record))
                if size > limits.CONVERSATION_BYTES:
                    raise Problem(limits.TOO_TALKATIVE)
        return found

    def last_prompt(self, instruction: str) -> tuple[str, str]:
        return self.system or instruction, transcript(self.turns[:-1] if self.answered else self.turns)


def _parsed(value: Any) -> Any:
    """A cell of a table holds its list as JSON."""
    return loads(value) if type(value) is str and value.lstrip().startswith("[") else value


def _is_exchange(pair: Any) -> bool:
    return isinstance(pair, list) and len(pair) == 2


def _turn(message: Any) -> Turn:
    if not isinstance(message, dict):
        raise Problem("a turn is not an object with a role and content; correct it or remove the row")
    fields = {key.lower(): value for key, value in message.items()}
    speaker = as_text(fields.get("role", fields.get("from")), "role")
    if (role := ROLES.get(speaker.strip().lower())) is None:
        raise Problem(f"a turn has the unknown role {shown(speaker)}; make it system, user or assistant")
    content = fields.get("content", fields.get("value"))
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        content = "".join(as_text(part["text"], "text") for part in content)
    return Turn(role, as_text(content, "content"))
