"""Which of a row's columns are the instruction, the text and the output, or hold a conversation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bytefalcon.corpus import limits
from bytefalcon.corpus.jsonl import Row, as_text, loads
from bytefalcon.corpus.problems import Problem, column, shown
from bytefalcon.corpus.reading import Columns, Reading
from bytefalcon.corpus.records import Record, Turn, transcript

ROLES = {
    **dict.fromkeys(["system", "developer"], "System"),
    **dict.fromkeys(["user", "human", "prompter"], "User"),
    **dict.fromkeys(["assistant", "gpt", "chatgpt", "model", "bot"], "Assistant"),
    **dict.fromkeys(["tool", "function", "function_call", "observation"], "Tool"),
}

TEXTS = {
    *("text", "input", "prompt", "source", "src", "before", "original", "question", "query", "sentence"),
    *("incorrect", "wrong", "old", "raw", "draft", "user"),
}
OUTPUTS = {
    *("output", "completion", "response", "target", "tgt", "trg", "after", "corrected", "correction"),
    *("answer", "correct", "new", "rewrite", "rewritten", "revised", "edited", "fixed", "assistant"),
}
INSTRUCTIONS = ("instruction", "instructions", "system", "system_prompt", "prompt")  # Best first.
CHATS = {"messages", "conversations", "conversation"}
KNOWN = TEXTS | OUTPUTS | CHATS | set(INSTRUCTIONS)

# Columns that cannot be a text under some name that we do not know.
LABELS = {"id", "category", "source", "status", "system", "history"}
# The last word of a name that is unlikely to be the text's.
ASIDES = {*LABELS, "", "no", "nr", "num", "index", "idx", "key", "row", "uuid", "note", "notes", "comment", "comments"}
ADDED = {"prediction", "confidence", "diff", "review"}  # By `rewrite`.
_UNNAMED = re.compile(r"column \d+|Unnamed: \d+")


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


@dataclass(frozen=True)
class Layout:
    text: str | None = None
    output: str | None = None
    instruction: str | None = None
    chat: str | None = None
    alpaca: bool = False  # Where the text is empty, the instruction is the whole request.
    chosen: Columns | None = None
    joined: tuple[str, ...] = ()  # The columns that make the text, if there are several.
    guessed: bool = False  # Whether the text's column was taken for being the only one left.

    def __str__(self) -> str:
        if self.chat:
            return f"conversations in {shown(self.chat)}"
        roles = {"instruction": self.instruction, "text": self.text, "output": self.output}
        said = {role: column(name) for role, name in roles.items() if name}
        if self.joined:
            said["text"] = " and ".join(map(column, self.joined))
        if self.guessed:
            said["text"] += " (the only likely column)"
        return ", ".join(f"{role} from {name}" for role, name in said.items())

    def is_unlabelled(self, row: Row) -> bool:
        return bool(self.output) and row.get(self.output or "") is None

    def has_text(self, row: Row) -> bool:
        names = self.joined or [self.text, *[self.instruction] * self.alpaca]
        return any(_optional(row, name).strip() for name in names)

    def examples(self, row: Row, default: str) -> list[tuple[Record, Row]]:
        """The records in `row`, each with its extra keys."""
        extras = row.copy()
        for name in self.instruction, self.text, self.output, self.chat, *self.joined:
            if name:
                extras.pop(name, None)
        if extras:
            extras = _without_reserved_names(extras)
        if not self.chat:
            assert self.output
            instruction, text = self.prompt(row, default)
            return [(Record(instruction, text, as_text(row.get(self.output), self.output)), extras)]
        chat = Chat(row.get(self.chat), self.chat)
        *earlier, last = chat.records(_optional(row, self.instruction) or default)
        if chat.system and self.instruction:
            extras |= _without_reserved_names({self.instruction: row.get(self.instruction)})
        rest = {} if chat.fits_records else {self.chat: row[self.chat]}
        return [*((record, extras) for record in earlier), (last, extras | rest)]

    def documents(self, row: Row) -> list[tuple[Record, Row]]:
        """The row's text as plain text. All else that it holds is kept as extra keys."""
        if not self.text:
            raise Problem("there is no column of text; say which with --columns text=NAME")
        extras = _without_reserved_names({name: value for name, value in row.items() if name != self.text})
        return [(Record("", as_text(row.get(self.text), self.text), ""), extras)]

    def prompt(self, row: Row, default: str) -> tuple[str, str]:
        """The instruction and the text."""
        instruction = _optional(row, self.instruction)
        if self.chat:
            return Chat(row.get(self.chat), self.chat).last_prompt(instruction or default)
        if self.joined:
            return instruction or default, "\t".join(_optional(row, name) for name in self.joined)
        if self.alpaca and instruction and not _optional(row, self.text):
            return default, instruction
        name = self.text or self.instruction or "text"
        return instruction or default, as_text(row.get(name), name)


def plain(name: str) -> str:
    """A column's name without its case, spacing and ornament: `Source Text:` is `source`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if len(words) == 2 and words[1] in ("text", "sentence", "version"):
        return words[0]
    return "_".join(words)


def find_layout(names: Sequence[str], reading: Reading) -> Layout | None:
    for columns in reading.choices:
        if layout := chosen_layout(names, columns, reading):
            return layout
    return _usual_layout(names, reading.needs_output)


def chosen_layout(names: Sequence[str], columns: Columns, reading: Reading) -> Layout | None:
    def find(wanted: str | None) -> str | None:
        alike = [name for name in names if wanted and name.strip().casefold() == wanted.casefold()]
        return wanted if wanted in alike else alike[0] if len(alike) == 1 else None

    text, output, instruction = map(find, columns)
    several = [] if text else [find(name.strip()) for name in columns.text.split("+")]
    joined = tuple(filter(None, several)) if all(several) and output not in several else ()
    text = text or "+".join(joined)
    if not text or text == output or (reading.needs_output and not output):
        return None
    if columns.instruction and not instruction:
        return None
    instruction = instruction or _instruction([name for name in names if name not in (text, output, *joined)])
    return Layout(text, output, instruction, chosen=columns, joined=joined)


def guessed_layout(names: Sequence[str]) -> Layout | None:
    """Beside one output, the only column that could be its text, as in `id`, `phone`, `fixed`."""
    outputs = [name for name in names if plain(name) in OUTPUTS]
    instruction = _instruction(names)
    others = [name for name in names if name not in (*outputs, instruction) and plain(name) not in ADDED]
    left = [name for name in others if plain(name).rpartition("_")[2] not in ASIDES and not _UNNAMED.fullmatch(name)]
    if len(outputs) != 1 or len(left) != 1:
        return None
    return Layout(left[0], outputs[0], instruction, chosen=Columns(left[0], outputs[0]), guessed=True)


def unlabelled_layout(names: Sequence[str], reading: Reading) -> Layout | None:
    """For JSON rows that all lack an output. Any key that could be one under another name rules it out."""
    layout = find_layout(names, replace(reading, needs_output=False))
    if layout and layout.text and all(name in (layout.text, layout.instruction) or name in LABELS for name in names):
        return replace(layout, output=(layout.chosen and layout.chosen.output) or "output")
    return None


def unclear(names: Sequence[str], reading: Reading, line: int | None = None) -> Problem:
    found = ", ".join(shown(name, 30) for name in names[:12]) + ", …" * (len(names) > 12) or "no columns"
    if reading.columns and (reading.columns.output or not reading.needs_output):
        return Problem(f"--columns {reading.columns} does not match {found}; name columns that it has", line)
    if not reading.needs_output:
        return Problem(f"cannot tell which of {found} is the text; say so with --columns text=NAME", line)
    if len(names) < 2:
        return Problem(f"there is only {found}, and an example needs a text and an output; add them", line)
    return Problem(
        f"cannot tell the text and the output among {found}; say which with --columns text=NAME,output=NAME", line
    )


def _usual_layout(names: Sequence[str], needs_output: bool) -> Layout | None:
    def among(kinds: set[str]) -> list[str]:
        return [name for name in names if plain(name) in kinds]

    texts, outputs, chats = among(TEXTS), among(OUTPUTS), among(CHATS)
    if len(chats) == 1 and not (texts and outputs):
        return Layout(chat=chats[0], instruction=_instruction([n for n in names if n not in texts]))
    if among({"text"}) and (among({"output"}) or not needs_output) and not among({"input"}):
        texts, outputs = among({"text"}), among({"output"})
    # Beside another text, `prompt` is the instruction, and `source` with no `target` is where it came from.
    if not among({"target"}) and (len(texts) > 1 or among({"instruction"})):
        texts = [name for name in texts if plain(name) != "source"]
    if len(texts) > 1:
        texts = [name for name in texts if plain(name) != "prompt"]
    instruction = _instruction([name for name in names if name not in texts])
    asks = instruction is not None and plain(instruction) == "instruction"
    if asks and not texts:
        texts = among({"context"})
    if len(texts) > 1 or (needs_output and len(outputs) != 1):
        return None
    output = outputs[0] if len(outputs) == 1 else None
    if texts:
        return Layout(texts[0], output, instruction, alpaca=asks and plain(texts[0]) in ("input", "context"))
    if asks and set(names) <= {instruction, output, *among(LABELS)}:
        return Layout(None, output, instruction, alpaca=True)
    return None


def _instruction(names: Sequence[str]) -> str | None:
    return next((name for kind in INSTRUCTIONS for name in names if plain(name) == kind), None)


def _optional(row: Row, name: str | None) -> str:
    return "" if name is None or row.get(name) is None else as_text(row[name], name)


def _without_reserved_names(extras: Row) -> Row:
    for reserved in Record._fields:
        if reserved in extras:
            name = reserved
            while name in extras:
                name = f"extra_{name}"
            extras[name] = extras.pop(reserved)
    return extras
