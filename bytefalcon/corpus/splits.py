"""Which records are held out, and which a model has met. Both go by hashes, so they last as the corpus grows."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import median

import numpy as np

from bytefalcon.corpus.hints import NO_HINTS, Hints
from bytefalcon.formats.documents.pairing import passages
from bytefalcon.formats.jsonl import read_corpus
from bytefalcon.runtime.records import Record, are_conversations, sample, size
from bytefalcon.text.mining import EditSurvey, survey_edits

SEPARATOR = b"\xff"  # UTF-8 never holds this byte, so it can part any two texts.
KEYS = 2**64
MOST_HELD_OUT = 2000  # Records that a cycle scores.
MOST_RECORDS, MOST_CHARACTERS = 100_000, 10_000_000  # Of the training side that are held in memory.
SMALL_CORPUS = 500  # Records. Below this a tenth is too few to judge by,
SMALL_SHARE, SMALL_HELD_OUT = 0.4, 50  # so this share is held out, up to this many.
FOLDS = 10
SHORT = 300  # Characters of a text and its output, above which a corpus is taken for prose.


def short_hash(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=8).digest()


def text_key(text: str) -> int:
    return int.from_bytes(short_hash(text.encode()), "little")


def input_key(record: Record) -> int:
    """What decides a record's side. With no text, the instruction is the whole input."""
    return text_key(record.text or record.instruction)


def record_key(record: Record) -> int:
    return int.from_bytes(short_hash(SEPARATOR.join(map(str.encode, record))), "little")


def fold_of(record: Record) -> int:
    return input_key(record) % FOLDS


def default_ratio(records: int) -> float:
    """A tenth, then about 500 records, then 0.5%. It only falls, so growth moves records into training."""
    return min(0.1, max(500 / max(records, 1), 0.005))


@dataclass(frozen=True)
class SplitRule:
    """How a corpus is divided. Validation takes the lowest input keys, and the test split the highest."""

    validation_ratio: float
    is_chosen: bool = False  # By the user. It is then kept to, and no model goes on to learn what is held out.
    test_ratio: float = 0.0
    by_passage: bool = True

    def revised(self, records: int, validation_ratio: float | None, test_ratio: float | None) -> "SplitRule":
        """For a corpus of this many, with the ratios that were given.

        By default the share held out never rises, or records that were trained on would become validation.
        """
        rule = self if test_ratio is None else replace(self, test_ratio=test_ratio)
        if validation_ratio is not None:
            return replace(rule, validation_ratio=validation_ratio, is_chosen=True)
        if self.is_chosen:
            return rule
        return replace(rule, validation_ratio=min(default_ratio(records), self.validation_ratio))

    @property
    def bounds(self) -> tuple[int, int]:
        """Training has the input keys from the first, and below the second."""
        return int(self.validation_ratio * KEYS), KEYS - int(self.test_ratio * KEYS)

    def side(self, record: Record) -> str:
        (low, high), key = self.bounds, input_key(record)
        return "validation" if key < low else "train" if key < high else "test"


FIRST_RULE = SplitRule(default_ratio(0))


def read_learned(corpus: Path, by_passage: bool) -> Iterator[Record]:
    """The corpus as it is learned from and held out. Twelve documents are too few to score, and their passages not."""
    records = read_corpus(corpus)
    return chain.from_iterable(map(passages, records)) if by_passage else records


def in_memory(records: Iterable[Record]) -> list[Record]:
    """As many as a learner that takes no steps is given."""
    return list(sample(records, MOST_RECORDS, MOST_CHARACTERS))


@dataclass(frozen=True)
class Dataset:
    """A corpus as a cycle's learners see it. Each side is in the corpus's hashed order, so its start is a sample."""

    train: list[Record]
    held_out: list[Record]
    refit: bool = False  # Whether the model that is kept may go on to learn from the held-out records.
    boundary: int | None = None  # In a small corpus, the input keys below this one are held out.
    hints: Hints = NO_HINTS

    @classmethod
    def split(cls, read: Callable[[], Iterable[Record]], rule: SplitRule) -> "Dataset":
        (low, high), fixed = rule.bounds, rule.is_chosen
        train = in_memory(record for record in read() if low <= input_key(record) < high)
        held_out = list(islice((record for record in read() if input_key(record) < low), MOST_HELD_OUT))
        whole = held_out + train
        if fixed or not whole or len(whole) >= SMALL_CORPUS or sum(map(size, train)) >= MOST_CHARACTERS:
            return cls(train, held_out, refit=not fixed)
        keys = sorted(map(input_key, whole))
        boundary = max(low, keys[min(int(SMALL_SHARE * len(keys)), SMALL_HELD_OUT)])
        below, above = (
            [record for record in whole if (input_key(record) < boundary) == side] for side in (True, False)
        )
        return cls(above, below, refit=True, boundary=boundary)

    @property
    def small(self) -> bool:
        return self.boundary is not None

    @property
    def records(self) -> list[Record]:
        return self.held_out + self.train

    @cached_property
    def has_short_texts(self) -> bool:
        return not self.train or (median(map(size, self.train)) <= SHORT and not are_conversations(self.train))

    @cached_property
    def edits(self) -> EditSurvey:
        return survey_edits(self.train)

    def folds(self, count: int = FOLDS) -> Iterator[tuple[list[Record], list[Record]]]:
        """What to learn from and what to score, so that every record is scored once. A record keeps its fold."""
        placed = [(fold_of(record) % count, record) for record in self.records]
        used = sorted({fold for fold, _ in placed})
        for scored in used if len(used) > 1 else []:
            yield (
                [record for fold, record in placed if fold != scored],
                [record for fold, record in placed if fold == scored],
            )


def _keys(values: Iterable[int] = ()) -> np.ndarray:
    return np.fromiter(values, np.uint64)


@dataclass(frozen=True)
class Seen:
    """The records that a model has met, so that it is never scored on what it learned from."""

    trained_texts: np.ndarray = field(default_factory=_keys)  # Input keys.
    records: np.ndarray = field(default_factory=_keys)  # Record keys, from either side of the split.
    fresh: np.ndarray = field(default_factory=_keys)  # Those of them that the latest training brought.

    @classmethod
    def of(cls, train: Iterable[Record], held_out: Iterable[Record] = ()) -> "Seen":
        both = np.fromiter(((input_key(record), record_key(record)) for record in train), np.dtype((np.uint64, 2)))
        return cls(both[:, 0], np.concatenate([both[:, 1], _keys(map(record_key, held_out))]))

    def after(self, more: "Seen") -> "Seen":
        texts, records = np.union1d(self.trained_texts, more.trained_texts), np.union1d(self.records, more.records)
        return Seen(texts, records, np.setdiff1d(more.records, self.records))

    def trained_on(self, records: Sequence[Record]) -> np.ndarray:
        """[N], True where the record's text was in training, with whatever output, or most of its passages were."""
        trained = np.isin(_keys(map(input_key, records)), self.trained_texts)
        for at, parts in enumerate(map(passages, records)):
            if len(parts) > 1:
                trained[at] |= np.isin(_keys(map(input_key, parts)), self.trained_texts).mean() > 0.5
        return trained

    def has_met(self, records: Sequence[Record]) -> np.ndarray:
        return np.isin(_keys(map(record_key, records)), self.records)

    def holds(self, keys: Iterable[int]) -> bool:
        """Whether it has met any of the records with these keys."""
        return bool(np.isin(_keys(keys), self.records).any())

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Seen":
        with np.load(path) as saved:
            return cls(**saved)
