"""A writer's examples where edits express the corpus: most texts give way to made-up ones with the same output."""

from collections.abc import Sequence
from functools import cached_property
from random import Random

import numpy as np

from bytefalcon.corpus.augmentation import AUGMENTED_SHARE, ErrorInjector, by_instruction
from bytefalcon.corpus.edits import join, split
from bytefalcon.data.batches import Batch
from bytefalcon.data.framing import FramedExamples, framed_row, next_token_batch
from bytefalcon.data.sentences import SentenceExamples
from bytefalcon.packing.tokenizer import ByteTokenizer

TRIES = 3


class AugmentedExamples:
    """No row is longer than the real one that it stands for, so every batch and context still fits."""

    def __init__(self, real: FramedExamples | SentenceExamples, tokenizer: ByteTokenizer) -> None:
        self._real, self._tokenizer = real, tokenizer
        self.lengths, self.keys, self.left_out = real.lengths, real.keys, real.left_out

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        if noise_seed is None:
            return self._real.batch(indices)
        return next_token_batch([self._row(index, Random(f"{noise_seed} {index}")) for index in indices])

    def _row(self, index: int, rng: Random) -> tuple[np.ndarray, int]:
        record = self._real.record(index)
        if rng.random() < AUGMENTED_SHARE and (injector := self._injectors.get(record.instruction)):
            wanted, longest = split(record.output), len(split(record.text))
            for text in filter(None, (injector.corrupt(wanted, longest, rng) for _ in range(TRIES))):
                row = framed_row(self._tokenizer, record._replace(text=join(list(map("".join, text)))))
                if len(row[0]) <= self.lengths[index]:
                    return row
        return framed_row(self._tokenizer, record)

    @cached_property
    def _injectors(self) -> dict[str, ErrorInjector]:
        return by_instruction(map(self._real.record, range(len(self.lengths))))
