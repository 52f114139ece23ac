"""A causal model's examples: whole records with their framing, documents, or rows of a classic stream."""

from collections.abc import Callable, Sequence

import numpy as np

from bytefalcon.corpus.records import Record
from bytefalcon.data.batches import IGNORED, Batch, stack
from bytefalcon.packing.ids import BOS, EOS, framed
from bytefalcon.packing.pack import FRAMING_TOKENS, Split
from bytefalcon.packing.quoted import quote, quoted_prompt
from bytefalcon.packing.tokenizer import ByteTokenizer


def prompt_ids(tokenizer: ByteTokenizer, instruction: str, text: str, quoted: bool) -> list[int]:
    """All that a model reads before it writes the output."""
    if quoted:
        return tokenizer.encode(quoted_prompt(instruction, text))
    return framed(tokenizer.encode(instruction), tokenizer.encode(text))


def framed_row(tokenizer: ByteTokenizer, record: Record) -> tuple[np.ndarray, int]:
    """A writer's ids for a record, and where its output starts."""
    prompt = prompt_ids(tokenizer, record.instruction, record.text, quoted=False)
    return np.array([*prompt, *tokenizer.encode(record.output), EOS]), len(prompt)


class FramedExamples:
    """The records that fit the context. The loss is on the output; in the quoted form, on every token."""

    def __init__(self, split: Split, tokenizer: ByteTokenizer, context: int, quoted: bool) -> None:
        self._split, self._tokenizer, self._quoted = split, tokenizer, quoted
        framing = len(quote(Record("i", "", ""))) if quoted else FRAMING_TOKENS
        lengths = split.lengths.sum(axis=1) + framing
        self._records = np.flatnonzero(lengths <= context)
        self.lengths, self.keys = lengths[self._records], split.keys[self._records]
        self.left_out = len(split) - len(self._records)

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        return next_token_batch([self._frame(record) for record in self._records[list(indices)]])

    def record(self, index: int) -> Record:
        return self._split.record(self._records[index], self._tokenizer)

    def _frame(self, record: int) -> tuple[np.ndarray, int]:
        if self._quoted:
            return np.array([*self._tokenizer.encode(quote(self._split.record(record, self._tokenizer))), EOS]), 1
        instruction, text, output = (ids.tolist() for ids in self._split.ids(record))
        prompt = framed(instruction, text)
        return np.array([*prompt, *output, EOS]), len(prompt)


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
        self.lengths, self.keys = stops - self._starts + 1, keys[self._whose]

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        return next_token_batch([(self._row(index), 1) for index in indices])

    def _row(self, index: int) -> np.ndarray:
        start, length = self._starts[index], self.lengths[index]
        ids = self._document(self._whose[index])[max(start - 1, 0) : start + length - 1].tolist()
        return np.array([*[BOS] * int(start == 0), *ids, EOS][:length])


class StreamExamples:
    """The classic stream, cut into rows with no regard for records. A short last row is used too."""

    left_out = 0

    def __init__(self, stream: np.ndarray, context: int) -> None:
        self._stream, self._context = stream, context
        self.lengths = np.minimum(context, len(stream) - np.arange(0, len(stream) - 1, context))
        self.keys = np.zeros(len(self.lengths), np.uint64)

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        return next_token_batch([(self._stream[row * self._context :][: self._context], 1) for row in indices])


def next_token_batch(rows: list[tuple[np.ndarray, int]]) -> Batch:
    """Each row is its ids, and the position of the first that is scored."""
    targets = stack([ids[1:] for ids, _ in rows], IGNORED)
    targets[np.arange(1, targets.shape[1] + 1) < [[first] for _, first in rows]] = IGNORED
    scored = targets != IGNORED
    arrays = {"ids": stack([ids[:-1] for ids, _ in rows]), "targets": targets, "scored": np.flatnonzero(scored)}
    return Batch(arrays, (int(scored.sum()), int(scored.sum()) - len(rows)), sum(len(ids) for ids, _ in rows))
