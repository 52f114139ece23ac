"""Conversations as records: one for each answer, with all that was said before it as the text."""

from typing import Any

from bytefalcon.data.conversations import Turn, transcript
from bytefalcon.data.intake import limits
from bytefalcon.data.intake.problems import Problem, shown
from bytefalcon.data.intake.values import as_text, loads
from bytefalcon.data.records import Record

ROLES = {
    **dict.fromkeys(["system", "developer"], "System"),
    **dict.fromkeys(["user", "human", "prompter"], "User"),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "model", "bot"], "Assistant"),
    **dict.fromkeys(["tool", "function", "function_call", "observation"], "Tool"),
}


class Chat:
    def __init__(self, messages: Any, name: str) -> None:
        if type(messages) is str and messages.lstrip().startswith("["):  # JSON in a cell of a table.
            messages = loads(messages)
        if not isinstance(messages, list) or not messages:
            raise Problem(f"{shown(name)} is not a list of turns; correct it or remove the row")
        turns = [_turn(message) for message in messages]
        start = next((index for index, turn in enumerate(turns) if turn.role != "System"), len(turns))
        self.system = "\n".join(turn.content for turn in turns[:start])
        self.turns = turns[start:]
        self.answered = bool(self.turns) and self.turns[-1].role == "Assistant"
        # Whether the records hold all of it, with no last question and no names or weights left over.
        self.fits_records = self.answered and all(len(message) == 2 for message in messages)

    def records(self, instruction: str) -> list[Record]:
        records, size = [], 0
        for index, turn in enumerate(self.turns):
            if turn.role == "Assistant":
                records.append(Record(self.system or instruction, transcript(self.turns[:index]), turn.content))
                size += sum(map(len, records[-1]))
                if size > limits.CONVERSATION_BYTES:
                    raise Problem(limits.TOO_TALKATIVE)
        if not records:
            raise Problem("the conversation has no assistant turn; add one or remove the row")
        return records

    def last_prompt(self, instruction: str) -> tuple[str, str]:
        return self.system or instruction, transcript(self.turns[:-1] if self.answered else self.turns)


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
