"""Which of a row's columns are the instruction, the text and the output, or hold a conversation."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from bytefalcon.console import some
from bytefalcon.formats.chats import BAD_MARKS, Chat, is_bad_mark
from bytefalcon.formats.jsonl import Row, as_text
from bytefalcon.formats.problems import LeftOut, Problem, column, shown
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.runtime.records import Record, Turn, transcript
from bytefalcon.text.resemblance import similarity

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
ASIDES = {
    *LABELS,
    *("", "no", "nr", "num", "index", "idx", "key", "row", "uuid"),
    *("note", "notes", "comment", "comments", "remark", "remarks"),
}
# By `rewrite`: after an output column's name if it fills several, and with a number if the name is taken.
_ADDED = re.compile(r"(?:(.+) )?(prediction|confidence|diff|review)(?: \d+)?", re.IGNORECASE)
_UNNAMED = re.compile(r"column \d+|Unnamed: \d+")


@dataclass(frozen=True)
class Layout:
    text: str | None = None
    output: str | None = None
    instruction: str | None = None
    chat: str | None = None
    alpaca: bool = False  # Where the text is empty, the instruction is the whole request.
    chosen: Columns | None = None
    joined: tuple[str, ...] = ()  # The columns that make the text, if there are several.
    guessed: bool = False  # Whether the text's column was told by its content, or by being the only one left.
    system: str | None = None  # What stands before the instruction.
    history: str | None = None  # Earlier turns.
    marks: tuple[str, ...] = ()  # Columns that may call the answer bad.

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Those that records are made of."""
        return tuple(filter(None, (self.system, self.instruction, self.text, self.output, self.chat, *self.joined)))

    @property
    def pair(self) -> Columns | None:
        """The text's and the output's, as they would be given."""
        instruction = self.instruction if self.chosen and self.chosen.instruction else None
        return Columns(self.text, self.output, instruction) if self.text else None

    def without_unused(self, row: Row) -> Row:
        used = *self.columns, self.history, *self.marks
        return {name: row[name] for name in used if name in row}

    def among(self, names: Sequence[str]) -> "Layout":
        """With those of the other columns that bear on the task."""
        others = {plain(name): name for name in names if name not in self.columns}
        system, own = others.get("system") or others.get("system_prompt"), self.instruction
        if self.chosen and self.chosen.instruction:
            system = None
        elif plain(self.text or "") in TEXTS and (task := others.get("prefix") or others.get("prompt")):
            # Beside a column of names, a prefix is "Dr".
            system, own = (own, task) if plain(own or "system").startswith("system") else (system, own)
        return replace(
            self,
            instruction=own,
            system=system,
            history=None if self.chat else others.get("history"),
            marks=tuple(name for kind, name in others.items() if kind in BAD_MARKS),
        )

    @property
    def texts(self) -> str:
        """Where the texts are from, in words."""
        names = self.joined or filter(None, [self.chat or self.text or self.instruction])
        return " and ".join(map(column, names)) + (" (the only likely column)" if self.guessed else "")

    def __str__(self) -> str:
        if self.chat:
            return f"conversations in {self.texts}"
        task = " and ".join(map(column, filter(None, (self.system, self.instruction))))
        said = {"instruction": task, "text": self.text and self.texts, "output": self.output and column(self.output)}
        return ", ".join(f"{role} from {name}" for role, name in said.items() if name)

    def is_unlabelled(self, row: Row) -> bool:
        return bool(self.output) and row.get(self.output or "") is None

    def has_text(self, row: Row) -> bool:
        names = self.joined or ([self.text, self.instruction] if self.alpaca else [self.text])
        return any(_optional(row, name).strip() for name in names)

    def examples(self, row: Row, default: str) -> list[tuple[Record, Row] | LeftOut]:
        """The records in `row`, each with its extra keys."""
        if self.marks and any(is_bad_mark(plain(name), row.get(name)) for name in self.marks):
            return [LeftOut("marked_bad")]
        extras = row.copy()
        for name in self.columns:
            extras.pop(name, None)
        if extras:
            extras = _without_reserved_names(extras)
        if self.chat:
            return self._answers(self.chat, row, default, extras)
        assert self.output
        instruction, text = self.prompt(row, default)
        if type(output := row.get(self.output)) is str and not self.history:  # Nearly always, so it is kept quick.
            return [(Record(instruction, text, output), extras)]
        outputs = _references(output, self.output, text)
        found: list[Record | LeftOut] = [Record(instruction, text, output) for output in outputs]
        if self.history and (earlier := Chat.of_history(row.get(self.history))):
            found += earlier.records(instruction)
        return [(row, extras) if isinstance(row, Record) else row for row in found]

    def _answers(self, name: str, row: Row, default: str, extras: Row) -> list[tuple[Record, Row] | LeftOut]:
        chat = Chat(row.get(name), name)
        if not (found := chat.records(self._task(row) or default)):
            raise Problem("the conversation has no assistant turn; add one or remove the row")
        if chat.system:  # It displaces these.
            extras |= _without_reserved_names({key: row.get(key) for key in (self.system, self.instruction) if key})
        kept = [extras] * (len(found) - 1) + [extras if chat.fits_records else extras | {name: row[name]}]
        return [(row, own) if isinstance(row, Record) else row for row, own in zip(found, kept, strict=True)]

    def documents(self, row: Row) -> list[tuple[Record, Row]]:
        """The row's text as plain text. All else that it holds is kept as extra keys."""
        if not self.text:
            raise Problem("there is no column of text; say which with --columns text=NAME")
        extras = _without_reserved_names({name: value for name, value in row.items() if name != self.text})
        return [(Record("", as_text(row.get(self.text), self.text), ""), extras)]

    def prompt(self, row: Row, default: str) -> tuple[str, str]:
        """The instruction and the text."""
        instruction = self._task(row)
        if self.chat:
            return Chat(row.get(self.chat), self.chat).last_prompt(instruction or default)
        if self.joined:
            text = "\t".join(_optional(row, name) for name in self.joined)
        elif self.alpaca and _optional(row, self.instruction) and not _optional(row, self.text):
            instruction, text = _optional(row, self.system), _optional(row, self.instruction)
        else:
            name = self.text or self.instruction or "text"
            text = as_text(row.get(name), name)
        if self.history and (earlier := Chat.of_history(row.get(self.history))):
            return earlier.system or instruction or default, transcript([*earlier.turns, Turn("User", text)])
        return instruction or default, text

    def _task(self, row: Row) -> str:
        own = _optional(row, self.instruction)
        return "\n".join(filter(None, [_optional(row, self.system), own])) if self.system else own


@lru_cache(4096)
def plain(name: str) -> str:
    """A column's name without its case, spacing and ornament: `Source Text:` is `source`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if len(words) == 2 and words[1] in ("text", "sentence", "version"):
        return words[0]
    return "_".join(words)


def added_as(name: str, among: Container[str]) -> str | None:
    """Which of the columns that `rewrite` adds this is named like. `Peer review` is one only beside `Peer`."""
    found = _match_added(name)
    return found[2].lower() if found and (found[1] is None or found[1] in among) else None


_match_added = lru_cache(4096)(_ADDED.fullmatch)


def is_aside(name: str, among: Container[str]) -> bool:
    """Whether the name says that the column is neither a text nor an output."""
    return plain(name).rpartition("_")[2] in ASIDES or bool(added_as(name, among) or _UNNAMED.fullmatch(name))


def find_layout(names: Sequence[str], reading: Reading) -> Layout | None:
    for columns in reading.choices:
        if layout := chosen_layout(names, columns, reading):
            return layout
    layout = _usual_layout(names, reading.needs_output)
    return layout and layout.among(names)


def chosen_layout(names: Sequence[str], columns: Columns, reading: Reading) -> Layout | None:
    def find(wanted: str | None) -> str | None:
        alike = [name for name in names if wanted and name.strip().casefold() == wanted.casefold()]
        return wanted if wanted in alike else alike[0] if len(alike) == 1 else None

    text, output, instruction = map(find, columns)
    several = [] if text else [find(name.strip()) for name in columns.text.split("+")]
    joined = tuple(filter(None, several)) if all(several) and output not in several else ()
    text = text or "+".join(joined)
    if reading.adds_output and columns in reading.only:
        output = output or columns.output
    if not text or text == output or (reading.needs_output and not output):
        return None
    if columns.instruction and not instruction:
        return None
    instruction = instruction or _instruction([name for name in names if name not in (text, output, *joined)])
    return Layout(text, output, instruction, chosen=columns, joined=joined).among(names)


def guessed_layout(names: Sequence[str]) -> Layout | None:
    """Beside one output, the only column that could be its text, as in `id`, `phone`, `fixed`."""
    outputs = [name for name in names if plain(name) in OUTPUTS]
    instruction = _instruction(names)
    left = [name for name in names if name not in (*outputs, instruction) and not is_aside(name, names)]
    if len(outputs) != 1 or len(left) != 1:
        return None
    return Layout(left[0], outputs[0], instruction, chosen=Columns(left[0], outputs[0]), guessed=True).among(names)


def unlabelled_layout(names: Sequence[str], reading: Reading) -> Layout | None:
    """For JSON rows that all lack an output. Any key that could be one under another name rules it out."""
    layout = find_layout(names, replace(reading, needs_output=False))
    if layout and layout.text and set(names) <= {*layout.columns, *LABELS}:
        return replace(layout, output=(layout.chosen and layout.chosen.output) or "output")
    return None


def unclear(names: Sequence[str], reading: Reading, line: int | None = None) -> Problem:
    found = some((shown(name, 30) for name in names), 12) or "no columns"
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
    if asks and set(names) <= {instruction, output, *among({*LABELS, *BAD_MARKS})}:
        return Layout(None, output, instruction, alpaca=True)
    return None


def _instruction(names: Sequence[str]) -> str | None:
    return next((name for kind in INSTRUCTIONS for name in names if plain(name) == kind), None)


def _references(value: Any, name: str, text: str) -> list[str]:
    """A list is several right outputs, unless it is the words of one."""
    if isinstance(value, list) and value and all(type(item) is str for item in value):
        in_words = len(text.split()) > 1 and not any(" " in item for item in value)
        if not (
            in_words and similarity(text, " ".join(value)) > max(0.6, *(similarity(text, output) for output in value))
        ):
            return value
    return [as_text(value, name)]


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
