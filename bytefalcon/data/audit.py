"""Is a pack still what was written? Any doubt makes it unhealthy."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bytefalcon.console import counted
from bytefalcon.data.ids import BOS, CONTROL_NAMES, EOS, PAD, UNK
from bytefalcon.data.pack import REPACK, SPLITS, ClassicPack, Pack, between_ends, open_pack, splits_of
from bytefalcon.data.pack_writer import write_splits
from bytefalcon.data.quoted import unquote
from bytefalcon.data.survey import survey
from bytefalcon.data.tokenizer import ByteTokenizer, Ids
from bytefalcon.errors import UserError
from bytefalcon.files import Report, settled, sha256_file

IDS_AT_ONCE = 1 << 22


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
