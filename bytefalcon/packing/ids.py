"""The control ids. Byte `b` comes after them, as `CONTROL_COUNT + b`."""

CONTROL_NAMES = (
    *("<pad>", "<bos>", "<eos>", "<unk>", "<instruction>", "<text>", "<output>"),
    *("<record>", "<byte_start>", "<byte_end>"),  # Unused, but they hold the classic ids in place.
)
PAD, BOS, EOS, UNK, INSTRUCTION, TEXT, OUTPUT = range(7)
CONTROL_COUNT = len(CONTROL_NAMES)


def framed(instruction: list[int], text: list[int]) -> list[int]:
    """All that a writer reads before it writes the output."""
    return [INSTRUCTION, *instruction, TEXT, *text, OUTPUT]
