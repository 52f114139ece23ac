"""Choosing a kind and a size for someone who has no wish to."""

import math
from typing import NamedTuple

from bytefalcon.corpus.records import are_conversations, sample
from bytefalcon.data.edits.mining import beyond_edits, mine
from bytefalcon.files import Report
from bytefalcon.hardware.device import Device, matmul_peak
from bytefalcon.packing.pack import Pack
from bytefalcon.packing.tokenizer import ByteTokenizer

SIZES = {
    "writer": (1_000_000, 3_000_000, 10_000_000, 20_000_000, 60_000_000, 100_000_000),
    "editor": (3_000_000, 10_000_000, 20_000_000, 60_000_000),
}
TOKENS_PER_PARAMETER, USUAL_MFU = 20, 0.2
CORPUS_TOKENS_PER_PARAMETER = 1.0


class Choice(NamedTuple):
    kind: str
    reason: str


def choose_kind(edits: Report) -> Choice:
    if reason := beyond_edits(edits):
        return Choice("writer", reason)
    return Choice(
        "editor", f"{edits['output_kept']:.0f}% of the outputs' words stand in the texts, so edits can make the rest"
    )


def best_kind(pack: Pack, tokenizer: ByteTokenizer) -> Choice:
    if are_conversations(list(sample(pack.records("train", tokenizer)))):
        return Choice("writer", "the corpus holds conversations")
    return choose_kind(mine(pack, tokenizer).report)


def choose_size(kind: str, corpus_tokens: int, device: Device, minutes: float) -> int:
    """The largest that the corpus can feed and that the device can train well in the time."""
    smallest, *larger = SIZES[kind]
    fed = [size for size in larger if size * CORPUS_TOKENS_PER_PARAMETER <= corpus_tokens]
    if not fed:
        return smallest
    trainable = math.sqrt(matmul_peak(device) * USUAL_MFU * 60 * minutes / (6 * TOKENS_PER_PARAMETER))
    return max([smallest, *(size for size in fed if size <= trainable)])
