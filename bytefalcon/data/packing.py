"""Writing a pack, a chunk of records at a time, so that memory stays flat whatever the corpus's size."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bytefalcon import paths
from bytefalcon.console import counted, progress
from bytefalcon.data.intake.corpus import read_corpus
from bytefalcon.data.outputs import require_replaceable
from bytefalcon.data.pack import (
    CLASSIC_VERSION,
    ENTRY,
    FRAMING_TOKENS,
    MANIFEST,
    SPLITS,
    TOKEN,
    VERSION,
    data_files,
    open_pack,
    read_manifest,
    short_hash,
)
from bytefalcon.data.quoted import quote
from bytefalcon.data.records import Record
from bytefalcon.data.tokenizer import EOS, SEPARATOR, ByteTokenizer, Ids, build_tokenizer
from bytefalcon.data.tokenizer_files import DEFINITION
from bytefalcon.errors import UserError
from bytefalcon.files import (
    Report,
    atomic_folder,
    lock,
    now,
    require_version,
    settled,
    sha256_file,
    write_json,
)

VERSIONS = {"records": VERSION, "classic": CLASSIC_VERSION}
LAYOUTS = {VERSION: "instruction, text, output", CLASSIC_VERSION: r'instruction\n\n"text"\n\n"output"<eos>'}
PACK_FILES = (MANIFEST, "edits.json", *data_files(VERSION))

CHUNK_CHARACTERS = 1 << 18  # Small enough for a chunk's arrays to stay in the processor's cache.
INSTRUCTIONS_TALLIED = 1000


@dataclass(frozen=True)
class PackOptions:
    data: Path = paths.CORPUS
    tokenizer: Path = paths.TOKENIZER
    output: Path = paths.PACK
    context_length: int = 4096
    validation_ratio: float | None = None  # None: as chosen for the pack already there, else by size.
    format: Literal["records", "classic"] | None = None  # None: that of the pack already there, else records.
    force: bool = False


class Chunk(NamedTuple):
    """N records, encoded."""

    ids: Ids
    sizes: NDArray[np.int64]  # [N] ids of each record
    lots: NDArray[np.uint64]  # [N] evenly spread hashes; a low one makes its record validation
    entries: NDArray[np.void] | None  # [N] of the index, with their starts still to be filled in


def pack(options: PackOptions) -> Report:
    """Bring the pack up to date with the corpus. The report is its manifest, and whether it was `rebuilt`."""
    if not options.data.is_file():
        raise UserError(f"There is no corpus at {options.data}; make one with `bytefalcon sync-data`.")
    places = {"data": str(options.data), "tokenizer": str(options.tokenizer), "output": str(options.output)}
    with lock(options.output):
        previous = _previous_manifest(options.output)
        if not (settled(options.tokenizer) / DEFINITION).exists():
            build_tokenizer(None, options.tokenizer, options.context_length)
        tokenizer = ByteTokenizer.load(options.tokenizer)
        version = VERSIONS[options.format] if options.format else _version(previous)
        recipe = {
            "data_sha256": sha256_file(options.data),
            "tokenizer_sha256": tokenizer.file_sha256,
            "context_length": options.context_length,
            "validation_ratio": _chosen_ratio(options, previous, version),
            "format": LAYOUTS[version],
            "packing_version": version,
        }
        if previous and not options.force and _is_current(options.output, recipe, tokenizer):
            return {**_remember_choice(options, previous), **places, "rebuilt": False}
        require_replaceable(options.output, PACK_FILES, "pack")
        manifest = _rebuild(options, recipe, tokenizer, previous)
    return {**manifest, **places, "rebuilt": True}


def default_ratio(records: int) -> float:
    """A tenth, then about 500 records, then 0.5%. It only falls, so growth moves records into training."""
    return min(0.1, max(500 / records, 0.005))


def _previous_manifest(output: Path) -> Report | None:
    try:
        manifest = read_manifest(output)
    except UserError:
        return None
    require_version(output / MANIFEST, _version(manifest), VERSION)
    return manifest


def _version(manifest: Report | None) -> int:
    return manifest["fingerprint"]["packing_version"] if manifest else VERSION


def _chosen_ratio(options: PackOptions, previous: Report | None, version: int) -> float | None:
    if options.validation_ratio is not None or previous is None:
        return options.validation_ratio
    # The classic script does not say whether its ratio was chosen. It holds while the pack stays classic.
    chosen = previous.get("validation_ratio_chosen", version == CLASSIC_VERSION)
    return previous["fingerprint"]["validation_ratio"] if chosen else None


def _remember_choice(options: PackOptions, manifest: Report) -> Report:
    """A ratio that was the default and is now asked for by name must not fall as the corpus grows."""
    if options.validation_ratio is not None and manifest.get("validation_ratio_chosen") is False:
        manifest = {**manifest, "validation_ratio_chosen": True}
        write_json(settled(options.output) / MANIFEST, manifest)
    return manifest


def _is_current(output: Path, recipe: Report, tokenizer: ByteTokenizer) -> bool:
    try:
        held = open_pack(output)
    except UserError:
        return False
    # A tokenizer is compared by what its ids mean, and the same corpus gives the same default ratio.
    wanted = {key: value for key, value in recipe.items() if value is not None and key != "tokenizer_sha256"}
    same_recipe = wanted.items() <= held.manifest["fingerprint"].items()
    return same_recipe and held.made_with(tokenizer) and not held.altered_files()


def _rebuild(
    options: PackOptions, recipe: Report, tokenizer: ByteTokenizer, previous: Report | None
) -> Report:
    with options.data.open("rb") as file:
        lines = sum(not line.isspace() for line in file)
    ratio = recipe["validation_ratio"]
    if ratio is None:
        # Were the share to rise when rows are deleted, records already trained on would become validation.
        same_split = previous and _version(previous) == recipe["packing_version"]
        ceiling = previous["fingerprint"]["validation_ratio"] if previous and same_split else 1.0
        ratio = min(default_ratio(max(lines, 1)), ceiling)
    fingerprint = {**recipe, "validation_ratio": ratio}

    with atomic_folder(options.output) as folder:
        counts = write_splits(folder, options.data, tokenizer, fingerprint, lines)
        _require_training_records(options.data, counts)
        manifest = {
            "fingerprint": fingerprint,
            "data": str(options.data),
            "tokenizer": str(options.tokenizer),
            "dtype": "uint16",
            **counts,
            **{f"{split}_blocks": counts[f"{split}_tokens"] // options.context_length for split in SPLITS},
            "control_token_counts": {split: {} for split in SPLITS},  # Text never encodes to a control id.
            "created_at": now(),
            "validation_ratio_chosen": recipe["validation_ratio"] is not None,
            "tokenizer_fingerprint": tokenizer.fingerprint,
            "sha256": {path.name: sha256_file(path) for path in sorted(folder.iterdir())},
        }
        write_json(folder / MANIFEST, manifest)
    return manifest


def _require_training_records(data: Path, counts: Report) -> None:
    if counts["train_records"]:
        return
    if not counts["validation_records"]:
        raise UserError(f"{data} holds no records; add some with `bytefalcon sync-data`.")
    raise UserError(
        f"Validation takes all of {data} ({counted(counts['validation_records'], 'record')}), which leaves "
        "nothing to train on; add examples with other texts, or pass --validation-ratio 0."
    )


def write_splits(folder: Path, data: Path, tokenizer: ByteTokenizer, recipe: Report, expected: int) -> Report:
    """Write the ids, and for version 3 the index, of both splits. Returns the manifest's counts."""
    classic = recipe["packing_version"] == CLASSIC_VERSION
    encode, framing = (_encode_quoted, 0) if classic else (_encode_fields, FRAMING_TOKENS)
    threshold = np.uint64(int(recipe["validation_ratio"] * 2**64))
    counts = {f"{split}_{unit}": 0 for unit in ("records", "tokens") for split in SPLITS} | {"too_long": 0}
    instructions: Counter[str] = Counter()

    with ExitStack() as stack, progress("Packing") as update:
        names = data_files(recipe["packing_version"])
        files = {name: stack.enter_context((folder / name).open("wb")) for name in names}
        for records in _chunks(read_corpus(data)):
            chunk = encode(records, tokenizer)
            held_out = chunk.lots < threshold
            for split, taken in zip(SPLITS, (~held_out, held_out), strict=True):
                sizes = chunk.sizes[taken]
                files[f"{split}.bin"].write(chunk.ids[taken.repeat(chunk.sizes)].astype(TOKEN).tobytes())
                if chunk.entries is not None:
                    index = chunk.entries[taken]
                    index["start"] = counts[f"{split}_tokens"] + sizes.cumsum() - sizes
                    files[f"{split}.idx"].write(index.tobytes())
                counts[f"{split}_records"] += len(sizes)
                counts[f"{split}_tokens"] += int(sizes.sum())
            counts["too_long"] += int((chunk.sizes + framing > recipe["context_length"]).sum())
            instructions.update([record.instruction for record in records])
            if len(instructions) > 2 * INSTRUCTIONS_TALLIED:  # Every record may have its own.
                instructions = Counter(dict(instructions.most_common(INSTRUCTIONS_TALLIED)))
            done = counts["train_records"] + counts["validation_records"]
            update(done / max(expected, done), counted(done, "record"))
    return {**counts, "instruction": max(instructions, key=instructions.__getitem__, default="")}


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += len(record[0]) + len(record[1]) + len(record[2]) + FRAMING_TOKENS
        if size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _encode_fields(records: list[Record], tokenizer: ByteTokenizer) -> Chunk:
    fields = list(map(str.encode, chain.from_iterable(records)))
    instructions, texts, outputs = fields[0::3], fields[1::3], fields[2::3]
    ids, lengths = tokenizer.encode_many(fields)
    index = np.zeros(len(records), ENTRY)
    index["lengths"] = lengths.reshape(-1, 3)
    index["key"] = _keys(map(SEPARATOR.join, zip(instructions, texts, outputs, strict=True)))
    index["text_key"] = _keys(texts)
    # With no text the instruction is the whole input. By text alone, all such records would take one side.
    lots, no_text = index["text_key"].copy(), np.flatnonzero(lengths[1::3] == 0)
    lots[no_text] = _keys(instructions[i] for i in no_text)
    return Chunk(ids, index["lengths"].sum(axis=1), lots, index)


def _encode_quoted(records: list[Record], tokenizer: ByteTokenizer) -> Chunk:
    ids, lengths = tokenizer.encode_many([quote(record).encode() for record in records])
    digests = b"".join(hashlib.sha256("\x1f".join(record).encode()).digest()[:8] for record in records)
    return Chunk(np.insert(ids, lengths.cumsum(), EOS), lengths + 1, np.frombuffer(digests, ">u8"), None)


def _keys(values: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(map(short_hash, values)), "<u8")
