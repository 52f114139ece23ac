"""Is a pack still what was written, and does it hold long records, leaks across the split or contradictions?"""

import tempfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process, utils

from bytefalcon.console import counted
from bytefalcon.errors import UserError
from bytefalcon.files import Report, settled, sha256_file
from bytefalcon.packing.framing import BOS, CONTROL_NAMES, EOS, PAD, UNK, unquote
from bytefalcon.packing.pack import (
    FRAMING_TOKENS,
    REPACK,
    SPLITS,
    ClassicPack,
    Pack,
    between_ends,
    open_pack,
    splits_of,
)
from bytefalcon.packing.pack_writer import write_splits
from bytefalcon.packing.tokenizer import ByteTokenizer, Ids
from bytefalcon.runtime.records import Record

IDS_AT_ONCE = 1 << 22

EXAMPLES = 3
EXAMPLE_CHARACTERS = 200
NEAR_PERCENT = 90

# Each validation text that is checked meets every training text, so a large pack gets a sample.
COMPARISON_BUDGET = 5_000_000_000  # validation texts times training tokens
SMALLEST_SAMPLE = 50
TEXTS_AT_ONCE = 2048


def audit(folder: Path, tokenizer: ByteTokenizer) -> Report:
    if not settled(folder).is_dir():
        raise UserError(f"There is no pack in {folder}; make one with `bytefalcon pack`.")
    report: Report = {
        "packed": str(folder),
        "vocab_size": tokenizer.vocab_size,
        "control_ids": {name: index for index, name in enumerate(CONTROL_NAMES)},
        "splits": {},
        "dangerous_reserved_tokens": {},
    }
    try:
        pack = open_pack(folder)
        pack.require_tokenizer(tokenizer)
    except UserError as error:
        return {**report, "problems": [str(error)], "healthy": False}

    version = pack.manifest["fingerprint"]["packing_version"]
    names = [name for name in splits_of(version) if name in SPLITS or pack.manifest[f"{name}_records"]]
    splits = {split: _count_ids(_stream(pack, split), tokenizer) for split in names}
    dangerous = {
        name: sum(split["control_token_counts"].get(name, 0) for split in splits.values())
        for name in (CONTROL_NAMES[PAD], CONTROL_NAMES[BOS], CONTROL_NAMES[UNK])
    }
    report |= {
        "packing_version": version,
        "splits": {name: {"records": pack.manifest[f"{name}_records"], **splits[name]} for name in names},
        "dangerous_reserved_tokens": {name: count for name, count in dangerous.items() if count},
    }
    faults = [f"{name} has changed since it was written" for name in pack.altered_files()]
    faults += [fault for split in names for fault in _id_faults(pack, split, splits[split])]
    if isinstance(pack, ClassicPack) and not faults and "sha256" not in pack.manifest:
        faults += _unhashed_faults(pack, tokenizer)
    if faults:
        return {**report, "problems": [f"In {folder}, {f}; {REPACK}." for f in faults], "healthy": False}
    return {**report, **survey(pack, tokenizer), "problems": [], "healthy": True}


def _stream(pack: Pack | ClassicPack, split: str) -> Ids:
    return getattr(pack, split).tokens if isinstance(pack, Pack) else getattr(pack, split)


def _count_ids(stream: Ids, tokenizer: ByteTokenizer) -> Report:
    counts = np.zeros(2**16, np.int64)
    for start in range(0, len(stream), IDS_AT_ONCE):
        counts += np.bincount(stream[start : start + IDS_AT_ONCE], minlength=len(counts))
    return {
        "tokens": len(stream),
        "control_token_counts": {name: int(counts[i]) for i, name in enumerate(CONTROL_NAMES) if counts[i]},
        "invalid_token_ids": int(counts[tokenizer.vocab_size :].sum()),
    }


def _id_faults(pack: Pack | ClassicPack, split: str, found: Report) -> Iterator[str]:
    if found["invalid_token_ids"]:
        yield f"{split}.bin holds {counted(found['invalid_token_ids'], 'id')} outside the vocabulary"
    controls = dict(found["control_token_counts"])
    if isinstance(pack, ClassicPack):
        ends, records = controls.pop(CONTROL_NAMES[EOS], 0), pack.manifest[f"{split}_records"]
        if ends != records:
            yield f"{split}.bin holds {ends:,} <eos> for {counted(records, 'record')}"
        elif found["tokens"] and _stream(pack, split)[-1] != EOS:
            yield f"{split}.bin ends inside a record"
    if controls:
        yield f"{split}.bin holds {', '.join(controls)} inside records"


def _unhashed_faults(pack: ClassicPack, tokenizer: ByteTokenizer) -> Iterator[str]:
    """The classic script kept no hashes. Compare with the corpus if it is unchanged, else check the form."""
    corpus, recipe = Path(pack.manifest["data"]), pack.manifest["fingerprint"]
    if corpus.is_file() and sha256_file(corpus) == recipe["data_sha256"]:
        with tempfile.TemporaryDirectory() as fresh:
            write_splits(Path(fresh), corpus, tokenizer, recipe, pack.manifest["train_records"])
            for name in (f"{split}.bin" for split in SPLITS):
                if sha256_file(pack.folder / name) != sha256_file(Path(fresh, name)):
                    yield f"{name} is not what {corpus} packs to"
        return
    for split in SPLITS:
        records = between_ends(_stream(pack, split))
        if broken := sum(not _is_quoted_text(tokenizer.to_bytes(ids)) for ids in records):
            yield f"{split}.bin holds {counted(broken, 'record')} that cannot be read"


def _is_quoted_text(form: bytes) -> bool:
    try:
        return unquote(form.decode()) is not None
    except UnicodeDecodeError:
        return False


def survey(pack: Pack | ClassicPack, tokenizer: ByteTokenizer) -> Report:
    return {
        "lengths": _lengths(pack),
        "near_duplicates": _near_duplicates(pack, tokenizer),
        "conflicts": _conflicts(pack, tokenizer),
    }


def _lengths(pack: Pack | ClassicPack) -> Report:
    """In tokens. A record's length includes its framing."""
    if isinstance(pack, Pack):
        lengths = np.concatenate([pack.train.lengths, pack.validation.lengths])
        fields = dict(zip(Record._fields, lengths.T, strict=True))
        whole = lengths.sum(axis=1) + FRAMING_TOKENS
    else:
        records = chain(between_ends(pack.train), between_ends(pack.validation))
        fields, whole = {}, np.fromiter(map(len, records), np.int64) + 1
    context = pack.manifest["fingerprint"]["context_length"]
    return {
        **{name: _spread(values) for name, values in {"record": whole, **fields}.items()},
        "context_length": context,
        "too_long": int((whole > context).sum()),
    }


def _spread(values: NDArray[np.int64]) -> Report:
    marks = np.percentile(values if len(values) else [0], [0, 50, 95, 100], method="nearest")
    return dict(zip(("min", "median", "p95", "max"), marks.tolist(), strict=True))


def _near_duplicates(pack: Pack | ClassicPack, tokenizer: ByteTokenizer) -> Report:
    """Validation texts that are nearly a training text, case and punctuation apart. They flatter a model."""
    sample = max(SMALLEST_SAMPLE, COMPARISON_BUDGET // max(pack.manifest["train_tokens"], 1))
    held_out = [_input(record) for record in islice(pack.records("validation", tokenizer), sample)]
    training = map(_input, pack.records("train", tokenizer))
    twins: dict[int, str] = {}
    while (waiting := [i for i in range(len(held_out)) if i not in twins]) and (
        texts := list(islice(training, TEXTS_AT_ONCE))
    ):
        scores = process.cdist(  # [waiting, texts], zero below the cutoff
            [held_out[i] for i in waiting],
            texts,
            scorer=fuzz.ratio,
            processor=_plain,
            score_cutoff=NEAR_PERCENT,
            dtype=np.uint8,
        )
        twins |= {i: texts[row.argmax()] for i, row in zip(waiting, scores, strict=True) if row.any()}
    examples = [
        {"validation": held_out[i][:EXAMPLE_CHARACTERS], "train": twin[:EXAMPLE_CHARACTERS]}
        for i, twin in islice(twins.items(), EXAMPLES)
    ]
    return {"checked": len(held_out), "count": len(twins), "examples": examples}


def _input(record: Record) -> str:
    return record.text or record.instruction


def _plain(text: str) -> str:
    """Lower-case words, or the text itself where it has none."""
    return " ".join(utils.default_process(text).split()) or text


def _conflicts(pack: Pack | ClassicPack, tokenizer: ByteTokenizer) -> Report:
    """Inputs (an instruction and a text) that have more than one output."""

    def records() -> Iterator[Record]:
        return chain.from_iterable(pack.records(split, tokenizer) for split in SPLITS)

    hashes = np.fromiter(((hash(own.prompt), hash(own.output)) for own in records()), np.dtype((np.int64, 2)))
    inputs, outputs = hashes[np.argsort(hashes[:, 0])].T
    contested = np.unique(inputs[1:][(inputs[1:] == inputs[:-1]) & (outputs[1:] != outputs[:-1])])

    # The first in the pack's order, since Python's hashes order differently in every process.
    shown = list(dict.fromkeys(hashes[np.isin(hashes[:, 0], contested), 0].tolist()))[:EXAMPLES]
    examples: dict[tuple[str, str], list[str]] = {}
    for record in records() if shown else ():
        if hash(record.prompt) in shown:
            examples.setdefault(record.prompt, []).append(record.output[:EXAMPLE_CHARACTERS])
    return {
        "count": len(contested),
        "examples": [
            {"instruction": instruction, "text": text[:EXAMPLE_CHARACTERS], "outputs": found[:EXAMPLES]}
            for (instruction, text), found in examples.items()
        ],
    }
