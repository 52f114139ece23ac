"""Which records a model has met, as hashes, so that it is never scored on what it learned from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bytefalcon.corpus.records import Record
from bytefalcon.packing.pack import SPLITS, ClassicPack, Pack, short_hash, text_key
from bytefalcon.packing.tokenizer import SEPARATOR, ByteTokenizer, utf8


def _keys(values: Iterable[int] = ()) -> np.ndarray:
    return np.fromiter(values, np.uint64)


@dataclass(frozen=True)
class Seen:
    trained_texts: np.ndarray = field(default_factory=_keys)
    records: np.ndarray = field(default_factory=_keys)  # On either side of the split.
    fresh: np.ndarray = field(default_factory=_keys)  # Those of them that the latest pack brought.

    def after(self, pack: Pack | ClassicPack, tokenizer: ByteTokenizer) -> "Seen":
        if isinstance(pack, Pack):
            texts, records = (pack.train.text_keys.copy(), np.concatenate([pack.train.keys, pack.validation.keys]))
            for index in np.flatnonzero(pack.train.lengths[:, 1] == 0).tolist():
                texts[index] = _input_key(pack.train.record(index, tokenizer))
        else:
            texts = _keys(map(_input_key, pack.records("train", tokenizer)))
            records = _keys(record_key(record) for split in SPLITS for record in pack.records(split, tokenizer))
        fresh = np.setdiff1d(records, self.records)
        return Seen(np.union1d(self.trained_texts, texts), np.union1d(self.records, records), fresh)

    def trained_on(self, records: Sequence[Record]) -> np.ndarray:
        """[N], True where the record's text was in training, with whatever output."""
        return np.isin(_keys(map(_input_key, records)), self.trained_texts)

    def has_met(self, records: Sequence[Record]) -> np.ndarray:
        return np.isin(_keys(map(record_key, records)), self.records)

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Seen":
        with np.load(path) as saved:
            return cls(**saved)


def record_key(record: Record) -> int:
    """The key that a pack's index holds for this record."""
    return int.from_bytes(short_hash(SEPARATOR.join(map(utf8, record))), "little")


def _input_key(record: Record) -> int:
    return text_key(record.text or record.instruction)
