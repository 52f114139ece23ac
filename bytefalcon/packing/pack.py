"""Reading a pack: a corpus as memory-mapped ids, split into training and validation.

Version 3 (`Pack`) keeps each record's three fields apart and unframed, with an index. Version 2
(`ClassicPack`) is the classic script's stream of quoted records.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from bytefalcon.corpus.splits import Seen, SplitRule, input_key, record_key, text_key
from bytefalcon.errors import UserError
from bytefalcon.files import Report, read_json, require_version, settled, sha256_file, write_json
from bytefalcon.packing.framing import EOS, unquote
from bytefalcon.packing.tokenizer import ByteTokenizer, Ids
from bytefalcon.runtime.records import Record
from bytefalcon.text.edits import Change
from bytefalcon.text.mining import EditSurvey, survey_edits

VERSION, CLASSIC_VERSION = 3, 2
MANIFEST = "packed_manifest.json"
EDITS, EDITS_VERSION = "edits.json", 4
SPLITS = ("train", "validation")
TEST = "test"  # A third, in version 3, which training and cycles never read.
FRAMING_TOKENS = 4  # <instruction>, <text>, <output> and <eos>

TOKEN = np.dtype("<u2")
ENTRY = np.dtype([("start", "<i8"), ("key", "<u8"), ("text_key", "<u8"), ("line_key", "<u8"), ("lengths", "<i8", 3)])

REPACK = "make it again with `bytefalcon pack --force`"


def splits_of(version: int) -> tuple[str, ...]:
    return SPLITS if version == CLASSIC_VERSION else (*SPLITS, TEST)


def data_files(version: int) -> list[str]:
    kinds = ("bin",) if version == CLASSIC_VERSION else ("bin", "idx")
    return [f"{split}.{kind}" for split in splits_of(version) for kind in kinds]


class Split:
    """N records, in the order of the corpus."""

    def __init__(self, tokens: Ids, entries: NDArray[np.void]) -> None:
        self.tokens = tokens
        self.entries = entries
        self.starts: NDArray[np.int64] = entries["start"]  # [N] where each record begins in `tokens`
        self.lengths: NDArray[np.int64] = entries["lengths"]  # [N, 3] tokens of instruction, text and output
        self.keys: NDArray[np.uint64] = entries["key"]  # [N] a hash of the record, the same in every pack
        self.text_keys: NDArray[np.uint64] = entries["text_key"]  # [N] `text_key` of the text

    @classmethod
    def of(cls, records: Sequence[Record], tokenizer: ByteTokenizer) -> "Split":
        ids, lengths = tokenizer.encode_many([field.encode() for record in records for field in record])
        entries = np.zeros(len(records), ENTRY)
        entries["lengths"] = lengths.reshape(-1, 3)
        entries["start"] = (lengths.cumsum() - lengths)[::3]
        entries["key"] = np.fromiter(map(record_key, records), np.uint64)
        entries["text_key"] = np.fromiter((text_key(record.text) for record in records), np.uint64)
        return cls(ids, entries)

    @classmethod
    def joined(cls, *splits: "Split") -> "Split":
        entries = np.concatenate([split.entries for split in splits])
        offsets = np.cumsum([0, *(len(split.tokens) for split in splits[:-1])])
        entries["start"] += np.repeat(offsets, list(map(len, splits)))
        return cls(np.concatenate([split.tokens for split in splits]), entries)

    def __len__(self) -> int:
        return len(self.starts)

    def ids(self, i: int) -> tuple[Ids, Ids, Ids]:
        instruction, text, output = self.lengths[i].tolist()
        ids = self.tokens[self.starts[i] :]
        return ids[:instruction], ids[instruction:][:text], ids[instruction + text :][:output]

    def record(self, i: int, tokenizer: ByteTokenizer) -> Record:
        return Record(*map(tokenizer.decode, self.ids(i)))

    def input_keys(self, tokenizer: ByteTokenizer) -> NDArray[np.uint64]:
        """[N] the `input_key` of each record."""
        keys = self.text_keys.copy()
        for index in np.flatnonzero(self.lengths[:, 1] == 0).tolist():
            keys[index] = input_key(self.record(index, tokenizer))
        return keys


class _PackFolder:
    """What both versions have: a manifest, and a file of ids for each split."""

    def __init__(self, folder: Path, manifest: Report) -> None:
        self.folder = folder
        self.manifest = manifest
        recipe = json.dumps(manifest["fingerprint"], sort_keys=True)
        self.fingerprint = hashlib.sha256(recipe.encode()).hexdigest()

    def made_with(self, tokenizer: ByteTokenizer) -> bool:
        if "tokenizer_fingerprint" in self.manifest:
            return bool(self.manifest["tokenizer_fingerprint"] == tokenizer.fingerprint)
        return bool(self.manifest["fingerprint"]["tokenizer_sha256"] == tokenizer.file_sha256)

    def require_tokenizer(self, tokenizer: ByteTokenizer) -> None:
        if not self.made_with(tokenizer):
            raise UserError(
                f"{self.folder} was packed with another tokenizer; "
                "run `bytefalcon pack` with the --tokenizer that the model uses."
            )

    def altered_files(self) -> list[str]:
        """Those that no longer have the hash they were written with. The classic script recorded none."""
        hashes = self.manifest.get("sha256")
        if not isinstance(hashes, dict):
            return []
        names = data_files(self.manifest["fingerprint"]["packing_version"])
        return [name for name in names if sha256_file(self.folder / name) != hashes.get(name)]

    def _tokens(self, split: str) -> Ids:
        return self._map(f"{split}.bin", TOKEN, self.manifest[f"{split}_tokens"])

    def _map(self, name: str, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
        path = self.folder / name
        if not path.is_file():
            raise UserError(f"{path} is missing; {REPACK}.")
        size, expected = path.stat().st_size, count * dtype.itemsize
        if size != expected:
            raise UserError(f"{path} has {size:,} bytes where its manifest says {expected:,}; {REPACK}.")
        # An empty file cannot be mapped, and a plain view is quicker to slice than a `memmap`.
        return np.asarray(np.memmap(path, dtype, mode="r")) if count else np.empty(0, dtype)


class Pack(_PackFolder):
    def __init__(self, folder: Path, manifest: Report) -> None:
        super().__init__(folder, manifest)
        self.instruction: str = manifest["instruction"]  # the commonest
        self.train, self.validation, self.test = (
            Split(self._tokens(split), self._map(f"{split}.idx", ENTRY, manifest[f"{split}_records"]))
            for split in splits_of(VERSION)
        )

    def records(self, split: str, tokenizer: ByteTokenizer) -> Iterator[Record]:
        held: Split = getattr(self, split)
        return (held.record(i, tokenizer) for i in range(len(held)))

    def seen(self, tokenizer: ByteTokenizer) -> Seen:
        """What a model has met once it has trained on this pack."""
        return Seen(self.train.input_keys(tokenizer), np.concatenate([self.train.keys, self.validation.keys]))

    def holding_out(self, boundary: int, trained: Seen, tokenizer: ByteTokenizer) -> "Pack":
        """This pack with its split moved, in memory: validation is the input keys below `boundary`.

        A training record stays one if the model has `trained` on it, as it could not be scored on it anyway.
        """
        keys, view = self.train.input_keys(tokenizer), copy(self)
        held = np.concatenate(
            [
                (keys < boundary) & ~np.isin(keys, trained.trained_texts),
                self.validation.input_keys(tokenizer) < boundary,
            ]
        )
        both = Split.joined(self.train, self.validation)
        view.train, view.validation = Split(both.tokens, both.entries[~held]), Split(both.tokens, both.entries[held])
        return view

    def joined(self, more: Sequence[Record], tokenizer: ByteTokenizer) -> "Pack":
        """This pack, in memory, with more records after its own training ones."""
        view = copy(self)
        view.train = Split.joined(self.train, Split.of(more, tokenizer))
        return view

    def edits(self, tokenizer: ByteTokenizer) -> EditSurvey:
        """Of the training records. It is kept in the pack's folder."""
        path, trained = self.folder / EDITS, hashlib.sha256(self.train.keys.tobytes()).hexdigest()
        with suppress(OSError, UserError, LookupError, TypeError):  # A cache that cannot be read is made again.
            saved = read_json(path)
            if (saved["format_version"], saved["records"]) == (EDITS_VERSION, trained):
                phrases, changes = saved["survey"].pop("phrases"), saved["survey"].pop("changes")
                return EditSurvey(tuple(phrases), tuple(map(Change._make, changes)), **saved["survey"])
        survey = survey_edits(self.records("train", tokenizer))
        with suppress(PermissionError):
            write_json(path, {"format_version": EDITS_VERSION, "records": trained, "survey": asdict(survey)})
        return survey


class ClassicPack(_PackFolder):
    def __init__(self, folder: Path, manifest: Report) -> None:
        super().__init__(folder, manifest)
        self.train, self.validation = map(self._tokens, SPLITS)

    def records(self, split: str, tokenizer: ByteTokenizer) -> Iterator[Record]:
        """Those that can be read back. The classic script cut a record in two at a literal `<eos>`."""
        forms = map(tokenizer.decode, between_ends(getattr(self, split)))
        return filter(None, map(unquote, forms))

    def seen(self, tokenizer: ByteTokenizer) -> Seen:
        return Seen.of(self.records("train", tokenizer), self.records("validation", tokenizer))


def between_ends(stream: Ids, window: int = 1 << 22) -> Iterator[Ids]:
    """The ids before each `<eos>` of a classic stream."""
    start = 0
    for offset in range(0, len(stream), window):
        for end in (offset + np.flatnonzero(stream[offset : offset + window] == EOS)).tolist():
            yield stream[start:end]
            start = end + 1


@dataclass
class _Recipe:
    packing_version: int
    data_sha256: str
    tokenizer_sha256: str
    context_length: int
    validation_ratio: float


@dataclass
class _ClassicManifest:
    """All that the readers of a manifest rely on."""

    fingerprint: _Recipe
    data: str
    train_records: int
    train_tokens: int
    validation_records: int
    validation_tokens: int


@dataclass
class _Manifest(_ClassicManifest):
    test_records: int
    test_tokens: int
    instruction: str
    sha256: dict[str, Any]
    tokenizer_fingerprint: str


def read_manifest(folder: Path) -> Report:
    """Its version may be one we do not know."""
    path = settled(folder) / MANIFEST
    if not path.is_file():
        raise UserError(f"There is no pack in {folder}; make one with `bytefalcon pack`.")
    try:
        manifest = read_json(path)
        if (version := manifest["fingerprint"]["packing_version"]) <= VERSION:
            msgspec.convert(manifest, {CLASSIC_VERSION: _ClassicManifest, VERSION: _Manifest}[version])
    except (UserError, LookupError, TypeError, msgspec.ValidationError):
        raise UserError(f"{path} is damaged; {REPACK}.") from None
    return manifest


def split_rule(manifest: Report) -> SplitRule:
    """The classic script does not say whether its ratio was chosen, so it is taken to be."""
    recipe, is_chosen = manifest["fingerprint"], manifest.get("validation_ratio_chosen", True)
    return SplitRule(recipe["validation_ratio"], is_chosen, recipe.get("test_ratio", 0.0), "by_passage" in recipe)


def open_pack(folder: Path) -> Pack | ClassicPack:
    manifest = read_manifest(folder)
    version = manifest["fingerprint"]["packing_version"]
    require_version(folder / MANIFEST, version, VERSION)
    return (Pack if version == VERSION else ClassicPack)(settled(folder), manifest)
