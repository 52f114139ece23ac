"""A writer's examples where long records are mostly copied: each sentence beside its own rewrite.

Rows are then short and quick, and the place to go on copying from after an edit is never in doubt.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from bytefalcon.corpus.alignment import align
from bytefalcon.corpus.edits import NO_EDIT, SENTENCE_END, split
from bytefalcon.corpus.records import Record
from bytefalcon.data.batches import Batch
from bytefalcon.data.framing import framed_row, next_token_batch
from bytefalcon.packing.tokenizer import ByteTokenizer

REMEMBERED = 5000  # Records.


def sentences(record: Record) -> list[Record]:
    """A record is cut where the mark that ends a sentence, and the gap after it, stand in the output too."""
    gaps = {found.start(): found[1] for found in SENTENCE_END.finditer(record.text)}
    pieces = split(record.text)
    parts, text_start, output_start = [], 0, 0
    read, written, last = -1, -1, NO_EDIT  # `split` puts a space first.
    for piece, edit in zip(pieces, align(pieces, split(record.output)), strict=True):
        gap = gaps.get(read)
        if gap is not None and last == NO_EDIT and piece.word and record.output.startswith(gap, written):
            parts.append(record._replace(text=record.text[text_start:read], output=record.output[output_start:written]))
            text_start, output_start = read + len(gap), written + len(gap)
        read, written, last = read + len(piece.space + piece.word), written + len(edit.apply(piece)), edit
    return [*parts, record._replace(text=record.text[text_start:], output=record.output[output_start:])]


class SentenceExamples:
    def __init__(
        self, record: Callable[[int], Record], keys: np.ndarray, tokenizer: ByteTokenizer, context: int
    ) -> None:
        self._tokenizer = tokenizer
        self._sentences = lru_cache(REMEMBERED)(lambda index: sentences(record(index)))
        every = (
            (index, part, len(framed_row(tokenizer, sentence)[0]))
            for index in range(len(keys))
            for part, sentence in enumerate(self._sentences(index))
        )
        found: np.ndarray = np.fromiter(every, np.dtype((np.int64, 3)))
        fits = found[:, 2] <= context
        self._parts, self.left_out = found[fits, :2], len(np.unique(found[~fits, 0]))
        self.lengths, self.keys = found[fits, 2], keys[self._parts[:, 0]]

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        return next_token_batch([framed_row(self._tokenizer, self.record(index)) for index in indices])

    def record(self, index: int) -> Record:
        whose, part = self._parts[index].tolist()
        return self._sentences(whose)[part]
