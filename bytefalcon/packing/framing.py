"""A record as one sequence: between control ids, or in the classic script's quotes.

Byte `b` comes after the control ids, as `CONTROL_COUNT + b`.
"""

from ..runtime.records import Record

CONTROL_NAMES = (
    *("<pad>", "<bos>", "<eos>", "<unk>", "<instruction>", "<text>", "<output>"),
    *("<record>", "<byte_start>", "<byte_end>"),  # Unused, but they hold the classic ids in place.
)
PAD, BOS, EOS, UNK, INSTRUCTION, TEXT, OUTPUT = range(7)
CONTROL_COUNT = len(CONTROL_NAMES)

BETWEEN = '"\n\n"'


def framed(instruction: list[int], text: list[int]) -> list[int]:
    """All that a writer reads before it writes the output."""
    return [INSTRUCTION, *instruction, TEXT, *text, OUTPUT]


def quoted_prompt(instruction: str, text: str) -> str:
    """All that comes before the output's first character."""
    instruction = instruction.strip()
    return f'{instruction}\n\n"{text}{BETWEEN}' if instruction else f'"{text}{BETWEEN}'


def quote(record: Record) -> str:
    return f'{quoted_prompt(record.instruction, record.text)}{record.output}"'


def unquote(form: str) -> Record | None:
    """The record behind a quoted form, or None if it is not one.

    Nothing is escaped, so fields that hold quoted paragraphs make the form ambiguous. A rewrite tends to keep
    its paragraphs: the middle break is taken as the one between text and output.
    """
    instruction, _, rest = ("", "", form[1:]) if form.startswith('"') else form.partition('\n\n"')
    parts = rest[:-1].split(BETWEEN)
    if len(parts) < 2 or not rest.endswith('"'):
        return None
    middle = len(parts) // 2
    return Record(instruction, BETWEEN.join(parts[:middle]), BETWEEN.join(parts[middle:]))


def unquote_prompt(prompt: str) -> tuple[str, str] | None:
    """The instruction and text of a prompt in the quoted form, with or without the output's opening quote."""
    typed = prompt if "\n" in prompt else prompt.replace("\\n", "\n")  # As a shell leaves it.
    for ending in BETWEEN, BETWEEN[:-1]:
        if typed.endswith(ending) and (record := unquote(typed.removesuffix(ending) + BETWEEN + '"')):
            return record.instruction, record.text
    return None
