"""A causal model's examples: framed records, their sentences, augmented ones, documents, or rows of a stream."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from random import Random

import numpy as np

from bytefalcon.learners.writer.prompts import IMPLIED
from bytefalcon.packing.framing import BOS, EOS, framed, quote, quoted_prompt
from bytefalcon.packing.pack import FRAMING_TOKENS, Split
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.runtime.records import Record
from bytefalcon.text.alignment import sentences
from bytefalcon.text.augmentation import AUGMENTED_SHARE, ErrorInjector, by_instruction
from bytefalcon.text.edits import join, split
from bytefalcon.training.batches import IGNORED, Batch, bucketed, padded_length, stack

REMEMBERED = 5000  # Records.

TRIES = 3
SPELLED_OUT = 8  # One record in this many keeps an implied instruction, so that a prompt which spells it still works.


def prompt_ids(
    tokenizer: ByteTokenizer, instruction: str, text: str, quoted: bool, implied: str | None = None
) -> list[int]:
    """All that a model reads before it writes the output."""
    if quoted:
        return tokenizer.encode(quoted_prompt(instruction, text))
    return framed([IMPLIED] if instruction == implied else tokenizer.encode(instruction), tokenizer.encode(text))


def framed_row(tokenizer: ByteTokenizer, record: Record, implied: str | None) -> tuple[np.ndarray, int]:
    """A writer's ids for a record, and where its output starts."""
    prompt = prompt_ids(tokenizer, record.instruction, record.text, False, implied)
    return np.array([*prompt, *tokenizer.encode(record.output), EOS]), len(prompt)


class FramedExamples:
    """The records that fit the context. The loss is on the output; in the quoted form, on every token."""

    def __init__(
        self, split: Split, tokenizer: ByteTokenizer, context: int, quoted: bool, implied: str | None = None
    ) -> None:
        self._split, self._tokenizer, self._quoted, self._implied = split, tokenizer, quoted, implied
        self._short = _instructed(split, tokenizer, implied) & (split.keys % SPELLED_OUT > 0)
        framing = len(quote(Record("i", "", ""))) if quoted else FRAMING_TOKENS
        lengths = split.lengths.sum(axis=1) + framing - self._short * (split.lengths[:, 0] - 1)
        self._records = np.flatnonzero(lengths <= context)
        self.lengths, self.keys = bucketed(lengths[self._records]), split.keys[self._records]
        self.left_out = len(split) - len(self._records)

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        return next_token_batch(list(map(self._frame, self._records[list(indices)])), padded_length(self, indices))

    def record(self, index: int) -> Record:
        return self._split.record(self._records[index], self._tokenizer)

    def row(self, index: int, record: Record) -> tuple[np.ndarray, int]:
        """For a record that stands in for this example."""
        return framed_row(self._tokenizer, record, self._implied if self._short[self._records[index]] else None)

    def _frame(self, record: int) -> tuple[np.ndarray, int]:
        if self._quoted:
            return np.array([*self._tokenizer.encode(quote(self._split.record(record, self._tokenizer))), EOS]), 1
        instruction, text, output = (ids.tolist() for ids in self._split.ids(record))
        prompt = framed([IMPLIED] if self._short[record] else instruction, text)
        return np.array([*prompt, *output, EOS]), len(prompt)


def _instructed(split: Split, tokenizer: ByteTokenizer, instruction: str | None) -> np.ndarray:
    """[N], True for the records that have this instruction."""
    ids = tokenizer.encode(instruction or "")
    same = (split.lengths[:, 0] == len(ids)) & (instruction is not None)
    for at, token in enumerate(ids):
        same[same] = split.tokens[split.starts[same] + at] == token
    return same


class TextExamples:
    """Documents as `<bos>…<eos>`, each in rows of its own. A long one is cut evenly, and every token is scored once."""

    left_out = 0

    def __init__(
        self, document: Callable[[int], np.ndarray], sizes: np.ndarray, keys: np.ndarray, context: int
    ) -> None:
        targets = sizes + 1
        parts = -(-targets // (context - 1))
        self._document, self._whose = document, np.arange(len(sizes)).repeat(parts)
        part = np.arange(len(self._whose)) - (parts.cumsum() - parts)[self._whose]
        self._starts, stops = (targets[self._whose] * edge // parts[self._whose] for edge in (part, part + 1))
        self._sizes = stops - self._starts + 1
        self.lengths, self.keys = bucketed(self._sizes), keys[self._whose]

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        return next_token_batch([(self._row(index), 1) for index in indices], padded_length(self, indices))

    def _row(self, index: int) -> np.ndarray:
        start, length = self._starts[index], self._sizes[index]
        ids = self._document(self._whose[index])[max(start - 1, 0) : start + length - 1].tolist()
        opening = [] if start else [BOS]
        return np.array([*opening, *ids, EOS][:length])


class StreamExamples:
    """The classic stream, cut into rows with no regard for records. A short last row is used too."""

    left_out = 0

    def __init__(self, stream: np.ndarray, context: int) -> None:
        self._stream, self._context = stream, context
        self.lengths = np.minimum(context, len(stream) - np.arange(0, len(stream) - 1, context))
        self.keys = np.zeros(len(self.lengths), np.uint64)

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        return next_token_batch([(self._stream[row * self._context :][: self._context], 1) for row in indices])


class RowExamples:
    """Rows that are already made, as `next_token_batch` takes them."""

    left_out = 0

    def __init__(self, rows: list[tuple[np.ndarray, int]]) -> None:
        self._rows = rows
        self.lengths, self.keys = np.array([len(ids) for ids, _ in rows], int), np.zeros(len(rows), np.uint64)

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        return next_token_batch([self._rows[index] for index in indices])


def next_token_batch(rows: list[tuple[np.ndarray, int]], length: int = 1) -> Batch:
    """Each row is its ids, and the position of the first that is scored. It is padded to `length` ids."""
    targets = stack([ids[1:] for ids, _ in rows], IGNORED, length - 1)
    targets[np.arange(1, targets.shape[1] + 1) < [[first] for _, first in rows]] = IGNORED
    scored = targets != IGNORED
    read = stack([ids[:-1] for ids, _ in rows], length=length - 1)
    arrays = {"ids": read, "targets": targets, "scored": np.flatnonzero(scored)}
    return Batch(arrays, (int(scored.sum()), int(scored.sum()) - len(rows)), sum(len(ids) for ids, _ in rows))


class SentenceExamples:
    """For long records that are mostly copied: each sentence beside its own rewrite.

    Rows are then short and quick, and the place to go on copying from after an edit is never in doubt.
    """

    def __init__(
        self,
        record: Callable[[int], Record],
        keys: np.ndarray,
        tokenizer: ByteTokenizer,
        context: int,
        implied: str | None,
    ) -> None:
        self._tokenizer, self._record_keys, self._implied = tokenizer, keys, implied
        self._sentences = lru_cache(REMEMBERED)(lambda index: sentences(record(index)))
        every = (
            (index, part, len(self._row(index, sentence)[0]))
            for index in range(len(keys))
            for part, sentence in enumerate(self._sentences(index))
        )
        found: np.ndarray = np.fromiter(every, np.dtype((np.int64, 3)))
        fits = found[:, 2] <= context
        self._parts, self.left_out = found[fits, :2], len(np.unique(found[~fits, 0]))
        self.lengths, self.keys = bucketed(found[fits, 2]), keys[self._parts[:, 0]]

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        return next_token_batch(
            [self.row(index, self.record(index)) for index in indices], padded_length(self, indices)
        )

    def record(self, index: int) -> Record:
        whose, part = self._parts[index].tolist()
        return self._sentences(whose)[part]

    def row(self, index: int, record: Record) -> tuple[np.ndarray, int]:
        return self._row(self._parts[index, 0], record)

    def _row(self, whose: int, record: Record) -> tuple[np.ndarray, int]:
        return framed_row(self._tokenizer, record, self._implied if self._record_keys[whose] % SPELLED_OUT else None)


class AugmentedExamples:
    """Where edits express the corpus: most texts give way to ones with injected errors, and the same output.

    No row outgrows the bucket of the real one that it stands for, so every batch and context still fits.
    """

    def __init__(self, real: FramedExamples | SentenceExamples) -> None:
        self._real = real
        self.lengths, self.keys, self.left_out = real.lengths, real.keys, real.left_out

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        if noise_seed is None:
            return self._real.batch(indices)
        rows = [self._row(index, Random(f"{noise_seed} {index}")) for index in indices]
        return next_token_batch(rows, padded_length(self, indices))

    def _row(self, index: int, rng: Random) -> tuple[np.ndarray, int]:
        record = self._real.record(index)
        if rng.random() < AUGMENTED_SHARE and (injector := self._injectors.get(record.instruction)):
            wanted, longest = split(record.output), len(split(record.text))
            for text in filter(None, (injector.corrupt(wanted, longest, rng) for _ in range(TRIES))):
                row = self._real.row(index, record._replace(text=join(list(map("".join, text)))))
                if len(row[0]) <= self.lengths[index]:
                    return row
        return self._real.row(index, record)

    @cached_property
    def _injectors(self) -> dict[str, ErrorInjector]:
        return by_instruction(map(self._real.record, range(len(self.lengths))))
