"""An editor's examples: records cut into windows, and the noise that keeps it from learning them by heart."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from random import Random

import numpy as np

from bytefalcon.learners.editor.features import SPELLING, Labels, Window, labelled_batch, labels
from bytefalcon.learners.editor.vocabulary import Vocabulary
from bytefalcon.runtime.records import Record
from bytefalcon.text.augmentation import AUGMENTED_SHARE, ErrorInjector, by_instruction
from bytefalcon.text.edits import Edit, Piece, split
from bytefalcon.text.moves import align_with_moves
from bytefalcon.training.batches import Batch, bucketed, padded_length

HIDDEN_WORDS, HIDDEN_PARTS = 0.1, 0.15  # The shares of words, and of single hashes, that training hides.
REMEMBERED, SURVEYED = 20_000, 500
STRAY = 0.25  # Where fewer outputs than this gain space at an end, that is a stray, which could only be memorised.


class EditExamples:
    """Records of any length, in equal windows of at most `size` pieces. None is left out."""

    left_out = 0

    def __init__(self, record: Callable[[int], Record], keys: np.ndarray, vocabulary: Vocabulary, size: int) -> None:
        self._count, self._vocabulary, self._size = len(keys), vocabulary, size
        first = list(map(record, range(min(len(keys), SURVEYED))))
        stray = sum(record != _trimmed(record) for record in first) < STRAY * len(first)
        self._record = (lambda index: _trimmed(record(index))) if stray else record
        spans = (span for index in range(len(keys)) for span in self._cut(index))
        self._spans: np.ndarray = np.fromiter(spans, np.dtype((np.int32, 4)))
        self.lengths, self.keys = bucketed(self._spans[:, 3]), keys[self._spans[:, 0]]
        self._aligned = lru_cache(maxsize=256)(self._align)
        self._output = lru_cache(maxsize=REMEMBERED)(self._split_output)
        self._real = lru_cache(maxsize=REMEMBERED)(self._label)

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        """An example's noise depends on itself alone, so a step is the same however it is split."""
        length = padded_length(self, indices)
        if noise_seed is None:
            return labelled_batch(list(map(self._real, indices)), length)
        rngs = [Random(f"{noise_seed} {index}") for index in indices]
        batch = labelled_batch(list(map(self._varied, indices, rngs)), length)
        features, real = batch.arrays["features"], batch.arrays["real"]
        drawn = b"".join(map(Random.randbytes, rngs, (real.sum(1) * (1 + SPELLING)).tolist()))
        draws = np.frombuffer(drawn, np.uint8).reshape(-1, 1 + SPELLING) / 256
        features[real, :SPELLING] *= (draws[:, :1] >= HIDDEN_WORDS) & (draws[:, 1:] >= HIDDEN_PARTS)
        return batch

    def _cut(self, index: int) -> list[tuple[int, int, int, int]]:
        """Record, first piece, end, and length with the instruction, for each window of a record."""
        record = self._record(index)
        total, extra = len(split(record.text)), Window(record.instruction, ()).start
        parts = -(-total // self._size)
        ends = [(total * part // parts, total * (part + 1) // parts) for part in range(parts)]
        return [(index, start, stop, extra + stop - start) for start, stop in ends]

    def _align(self, index: int) -> tuple[str, list[Piece], list[Edit]]:
        record = self._record(index)
        pieces = split(record.text)
        return record.instruction, pieces, align_with_moves(pieces, split(record.output))

    def _split_output(self, index: int) -> tuple[str, tuple[Piece, ...]]:
        instruction, _, output = self._record(index)
        return instruction, tuple(split(output))

    def _label(self, example: int) -> tuple[Window, Labels]:
        index, start, stop, _ = self._spans[example].tolist()
        instruction, pieces, edits = self._aligned(index)
        return Window(instruction, self._vocabulary.read(pieces[start:stop])), labels(
            edits[start:stop], self._vocabulary
        )

    def _varied(self, example: int, rng: Random) -> tuple[Window, Labels]:
        return (rng.random() < AUGMENTED_SHARE and self._augmented(example, rng)) or self._real(example)

    def _augmented(self, example: int, rng: Random) -> tuple[Window, Labels] | None:
        """Another text for this record's output, no longer than its bucket. Only for one-window records."""
        index, start, stop, length = self._spans[example].tolist()
        if start or index in self._spans[example + 1 : example + 2, 0]:
            return None
        instruction, wanted = self._output(index)
        if instruction not in self._injectors:
            return None
        if (
            text := self._injectors[instruction].corrupt(wanted, stop + int(self.lengths[example]) - length, rng)
        ) is None:
            return None
        return Window(instruction, self._vocabulary.read(text)), labels(
            align_with_moves(text, wanted), self._vocabulary
        )

    @cached_property
    def _injectors(self) -> dict[str, ErrorInjector]:
        return by_instruction(map(self._record, range(self._count)), self._size)


def _trimmed(record: Record) -> Record:
    """Without white space at an end of the output where the text has none."""
    output = record.output if record.text[:1].isspace() else record.output.lstrip()
    return record._replace(output=output if record.text[-1:].isspace() else output.rstrip())
