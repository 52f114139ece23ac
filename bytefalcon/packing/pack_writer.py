"""From corpus lines to a pack's data files, a chunk at a time, copying what an earlier pack already holds."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bytefalcon.console import counted, progress
from bytefalcon.corpus.splits import short_hash
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.formats.documents.pairing import LONG_RECORD, passages
from bytefalcon.formats.jsonl import format_line, parse_line, read_corpus
from bytefalcon.formats.limits import RECORD_BYTES
from bytefalcon.packing.framing import EOS, quote
from bytefalcon.packing.pack import CLASSIC_VERSION, ENTRY, FRAMING_TOKENS, TOKEN, VERSION, Pack, data_files, splits_of
from bytefalcon.packing.tokenizer import SEPARATOR, ByteTokenizer, Ids

CHUNK_BYTES = 1 << 19  # Small enough for a chunk's arrays to stay in the processor's cache.
INSTRUCTION_SAMPLE = 20_000

Keys = NDArray[np.uint64]
Entries = NDArray[np.void]


class Chunk(NamedTuple):
    """N records, encoded."""

    ids: Ids
    sizes: NDArray[np.int64]  # [N] ids of each record
    lots: Keys  # [N] evenly spread hashes; a low one makes its record validation
    entries: Entries | None  # [N] of the index, with their starts still to be filled in


class PreviousPack:
    """An earlier pack, looked up by corpus line. Parsing is most of the work, and most lines are old."""

    def __init__(self, pack: Pack) -> None:
        self.pack = pack
        keys = np.concatenate([getattr(pack, name).entries["line_key"] for name in splits_of(VERSION)])
        self.order = keys.argsort()
        self.sorted_keys = keys[self.order]

    def take(self, line_keys: Keys) -> Iterator[tuple[NDArray[np.bool_], Entries, Ids]]:
        """For each split: which of the lines it holds, and their entries and ids."""
        places = self.sorted_keys.searchsorted(line_keys).clip(max=len(self.order) - 1)
        known, rows = self.sorted_keys[places] == line_keys, self.order[places]
        for name in splits_of(VERSION):
            index = getattr(self.pack, name).entries
            held = known & (rows >= 0) & (rows < len(index))
            entries = index[rows[held]]
            if len(entries):
                yield held, entries, _read_ids(self.pack.folder / f"{name}.bin", entries)
            rows = rows - len(index)


def _read_ids(path: Path, entries: Entries) -> Ids:
    """One read for each run of neighbours. Through the map, the whole file would end up resident."""
    starts = entries["start"]
    ends = starts + entries["lengths"].sum(axis=1)
    gap = starts[1:] != ends[:-1]
    runs = np.stack([starts[np.r_[True, gap]], ends[np.r_[gap, True]]], axis=1) * TOKEN.itemsize
    pieces = []
    with path.open("rb") as file:
        for start, end in runs.tolist():
            file.seek(start)
            pieces.append(file.read(end - start))
    return np.frombuffer(b"".join(pieces), TOKEN)


def count_records(corpus: Path, recipe: Report) -> int:
    with _naming_the_line(corpus):
        return sum(map(len, _line_chunks(corpus, recipe)))


def write_splits(
    folder: Path,
    corpus: Path,
    tokenizer: ByteTokenizer,
    recipe: Report,
    expected: int,
    previous: PreviousPack | None = None,
) -> Report:
    """Write the ids, and for version 3 the index, of each split. Returns the manifest's counts."""
    classic = recipe["packing_version"] == CLASSIC_VERSION
    longest = recipe["context_length"] - (0 if classic else FRAMING_TOKENS)
    splits = splits_of(recipe["packing_version"])
    low, high = (np.uint64(int(recipe.get(f"{name}_ratio", 0) * 2**64)) for name in ("validation", "test"))
    counts = {f"{split}_{unit}": 0 for unit in ("records", "tokens") for split in splits} | {"too_long": 0}
    instructions: Counter[str] = Counter()
    stride = expected // INSTRUCTION_SAMPLE + 1

    with ExitStack() as stack, progress("Packing") as update, _naming_the_line(corpus):
        names = data_files(recipe["packing_version"])
        files = {name: stack.enter_context((folder / name).open("wb")) for name in names}
        for lines in _line_chunks(corpus, recipe):
            chunk = _encode_quoted(lines, tokenizer) if classic else _encode_fields(lines, tokenizer, previous)
            validation, test = chunk.lots < low, ~chunk.lots < high  # From either end, so neither moves the other.
            for split, taken in zip(splits, (~(validation | test), validation, test), strict=False):
                sizes = chunk.sizes[taken]
                files[f"{split}.bin"].write(chunk.ids[taken.repeat(chunk.sizes)].astype(TOKEN).tobytes())
                if chunk.entries is not None:
                    entries = chunk.entries[taken]
                    entries["start"] = counts[f"{split}_tokens"] + sizes.cumsum() - sizes
                    files[f"{split}.idx"].write(entries.tobytes())
                counts[f"{split}_records"] += len(sizes)
                counts[f"{split}_tokens"] += int(sizes.sum())
            counts["too_long"] += int((chunk.sizes > longest).sum())
            instructions.update(parse_line(line).instruction for line in lines[::stride])
            done = sum(counts[f"{split}_records"] for split in splits)
            update(done / max(expected, done), counted(done, "record"))
    return {**counts, "instruction": max(instructions, key=instructions.__getitem__, default="")}


@contextmanager
def _naming_the_line(corpus: Path) -> Iterator[None]:
    """Chunks carry no line numbers. On a bad line, the ordinary reader finds it again and says where."""
    try:
        yield
    except UserError:
        deque(read_corpus(corpus), maxlen=0)
        raise


def _line_chunks(corpus: Path, recipe: Report) -> Iterator[list[bytes]]:
    with corpus.open("rb") as file:
        # A line past the limit is cut, still too long, and so refused without ever being held whole.
        while block := file.read(CHUNK_BYTES) + file.readline(RECORD_BYTES + 8):
            if lines := [line for line in block.split(b"\n") if line and not line.isspace()]:
                cut = recipe.get("by_passage") and max(map(len, lines)) >= LONG_RECORD
                yield list(chain.from_iterable(map(_passage_lines, lines))) if cut else lines


def _passage_lines(line: bytes) -> list[bytes]:
    parts = passages(parse_line(line)) if len(line) >= LONG_RECORD else []
    return [format_line(part, {}).rstrip() for part in parts] if len(parts) > 1 else [line]


def _encode_fields(lines: list[bytes], tokenizer: ByteTokenizer, previous: PreviousPack | None) -> Chunk:
    line_keys = _keys(lines)
    parts = list(previous.take(line_keys)) if previous else []
    new = np.ones(len(lines), bool)
    for held, _, _ in parts:
        new &= ~held
    if new.any():
        parts.append((new, *_encode_new(compress(lines, new), tokenizer)))

    entries = np.zeros(len(lines), ENTRY)
    for held, their_entries, _ in parts:
        entries[held] = their_entries
    entries["line_key"] = line_keys
    sizes = entries["lengths"].sum(axis=1)
    ids = np.empty(sizes.sum(), np.uint16)
    for held, _, their_ids in parts:
        ids[held.repeat(sizes)] = their_ids

    # With no text the instruction is the whole input. By text alone, all such records would take one side.
    lots, no_text = entries["text_key"].copy(), np.flatnonzero(entries["lengths"][:, 1] == 0)
    lots[no_text] = _keys(parse_line(lines[i]).instruction.encode() for i in no_text)
    return Chunk(ids, sizes, lots, entries)


def _encode_new(lines: Iterable[bytes], tokenizer: ByteTokenizer) -> tuple[Entries, Ids]:
    fields = list(map(str.encode, chain.from_iterable(map(parse_line, lines))))
    instructions, texts, outputs = fields[0::3], fields[1::3], fields[2::3]
    ids, lengths = tokenizer.encode_many(fields)
    entries = np.zeros(len(texts), ENTRY)
    entries["lengths"] = lengths.reshape(-1, 3)
    entries["key"] = _keys(map(SEPARATOR.join, zip(instructions, texts, outputs, strict=True)))
    entries["text_key"] = _keys(texts)
    return entries, ids


def _encode_quoted(lines: list[bytes], tokenizer: ByteTokenizer) -> Chunk:
    records = list(map(parse_line, lines))
    ids, lengths = tokenizer.encode_many([quote(record).encode() for record in records])
    digests = b"".join(hashlib.sha256("\x1f".join(record).encode()).digest()[:8] for record in records)
    return Chunk(np.insert(ids, lengths.cumsum(), EOS), lengths + 1, np.frombuffer(digests, ">u8"), None)


def _keys(values: Iterable[bytes]) -> Keys:
    return np.frombuffer(b"".join(map(short_hash, values)), "<u8")
