"""Keeping a pack up to date with its corpus: when to rebuild it, in which format, and with which split."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from bytefalcon import paths
from bytefalcon.console import counted
from bytefalcon.corpus.splits import FIRST_RULE, SplitRule
from bytefalcon.errors import UserError
from bytefalcon.files import (
    Report,
    atomic_folder,
    lock,
    now,
    require_replaceable,
    require_version,
    settled,
    sha256_file,
    write_json,
)
from bytefalcon.packing.mix import is_source_name
from bytefalcon.packing.pack import (
    CLASSIC_VERSION,
    EDITS,
    MANIFEST,
    SPLITS,
    VERSION,
    ClassicPack,
    Pack,
    data_files,
    open_pack,
    read_manifest,
    split_rule,
)
from bytefalcon.packing.pack_writer import PreviousPack, count_records, write_splits
from bytefalcon.packing.sources import text_packs
from bytefalcon.packing.tokenizer import ByteTokenizer, build_tokenizer
from bytefalcon.packing.tokenizer_files import DEFINITION
from bytefalcon.workspace import Task

VERSIONS = {"records": VERSION, "classic": CLASSIC_VERSION}
LAYOUTS = {VERSION: "instruction, text, output", CLASSIC_VERSION: r'instruction\n\n"text"\n\n"output"<eos>'}
PACK_FILES = (MANIFEST, EDITS, *data_files(VERSION))


@dataclass(frozen=True)
class PackOptions:
    data: Path
    tokenizer: Path
    output: Path
    context_length: int = 4096
    validation_ratio: float | None = None  # None: as chosen for the pack already there, else by size.
    format: Literal["records", "classic"] | None = None  # None: that of the pack already there, else records.
    force: bool = False
    test_ratio: float | None = None  # None: that of the pack already there, else none.
    split: SplitRule = FIRST_RULE  # The one that cycles have gone by. It holds where there is no pack yet.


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
        earlier = _earlier_rule(options, previous, version)
        chosen = earlier.validation_ratio if earlier.is_chosen else None
        recipe = {
            "data_sha256": sha256_file(options.data),
            "tokenizer_sha256": tokenizer.file_sha256,
            "context_length": options.context_length,
            "validation_ratio": chosen if options.validation_ratio is None else options.validation_ratio,
            "format": LAYOUTS[version],
            "packing_version": version,
        }
        if version == VERSION:
            recipe["test_ratio"] = earlier.test_ratio if options.test_ratio is None else options.test_ratio
            # A model that learned whole records from an older pack would be flattered by a score on their passages.
            if earlier.by_passage:
                recipe["by_passage"] = True
        elif options.test_ratio:
            raise UserError("A classic pack has no test split; add --format records, or leave out --test-ratio.")
        sound = None if options.force else _sound_pack(options.output, tokenizer)
        if sound and _follows(sound.manifest, recipe):
            return {**_remember_choice(options, sound.manifest), **places, "rebuilt": False}
        _require_ours(options)
        with atomic_folder(options.output) as folder:
            manifest = _write(folder, options, tokenizer, recipe, earlier, sound)
            del sound  # Windows will not move a folder whose files are mapped.
    return {**manifest, **places, "rebuilt": True}


def pack_texts(options: PackOptions, texts: Path) -> Report:
    """The same for each source of plain text. The reports are by name."""
    own, folder = replace(options, format="records", split=FIRST_RULE), text_packs(options.output)
    return {path.stem: pack(replace(own, data=path, output=folder / path.stem)) for path in text_corpora(texts)}


def remembered_rule(task: Task) -> SplitRule:
    saved = task.store.read().split
    return SplitRule(**saved) if saved else FIRST_RULE


def pack_after_cycles(task: Task, options: PackOptions) -> None:
    """For a command that reads the usual pack. The cycles so far may have had no need of one."""
    is_missing = options.output == task.place(paths.PACK) and not options.output.exists()
    if is_missing and options.data.exists() and task.store.read().cycles:
        pack(replace(options, split=remembered_rule(task)))


def text_corpora(texts: Path) -> list[Path]:
    return sorted(path for path in texts.glob("*.jsonl") if is_source_name(path.stem))


def _previous_manifest(output: Path) -> Report | None:
    try:
        manifest = read_manifest(output)
    except UserError:
        return None
    require_version(output / MANIFEST, _version(manifest), VERSION)
    return manifest


def _version(manifest: Report | None) -> int:
    return manifest["fingerprint"]["packing_version"] if manifest else VERSION


def _earlier_rule(options: PackOptions, previous: Report | None, version: int) -> SplitRule:
    """The two formats hold out other records, so only a ratio that we know was chosen outlasts a change of format."""
    if previous is None:
        return options.split
    rule = split_rule(previous)
    if _version(previous) == version or previous.get("validation_ratio_chosen"):
        return rule
    return replace(rule, validation_ratio=FIRST_RULE.validation_ratio, is_chosen=False)


def _remember_choice(options: PackOptions, manifest: Report) -> Report:
    """A ratio that was the default and is now asked for by name must not fall as the corpus grows."""
    if options.validation_ratio is not None and manifest.get("validation_ratio_chosen") is False:
        manifest = {**manifest, "validation_ratio_chosen": True}
        write_json(settled(options.output) / MANIFEST, manifest)
    return manifest


def _sound_pack(output: Path, tokenizer: ByteTokenizer) -> Pack | ClassicPack | None:
    """The pack already there, if it is undamaged and its ids mean what this tokenizer's do."""
    try:
        held = open_pack(output)
    except UserError:
        return None
    return held if held.made_with(tokenizer) and not held.altered_files() else None


def _follows(manifest: Report, recipe: Report) -> bool:
    # The tokenizer was compared by what its ids mean, and the same corpus gives the same default ratio.
    wanted = {key: value for key, value in recipe.items() if value is not None and key != "tokenizer_sha256"}
    return wanted.items() <= manifest["fingerprint"].items()


def _require_ours(options: PackOptions) -> None:
    require_replaceable(options.output, PACK_FILES, "pack")
    ids, *marks = (options.output / name for name in ("train.bin", "train.idx", MANIFEST))
    if ids.exists() and not options.force and not any(mark.exists() for mark in marks):
        raise UserError(f"{ids} has no manifest, so it may be another program's; name another folder, or pass --force.")


def _write(
    folder: Path,
    options: PackOptions,
    tokenizer: ByteTokenizer,
    recipe: Report,
    earlier: SplitRule,
    sound: Pack | ClassicPack | None,
) -> Report:
    records, version = count_records(options.data, recipe), recipe["packing_version"]
    chosen = recipe["validation_ratio"] is not None
    if not chosen:
        recipe = {**recipe, "validation_ratio": earlier.revised(records, None, None).validation_ratio}
    reusable = PreviousPack(sound) if isinstance(sound, Pack) else None
    counts = write_splits(folder, options.data, tokenizer, recipe, records, reusable)
    _require_training_records(options.data, counts)
    manifest = {
        "fingerprint": recipe,
        "data": str(options.data),
        "tokenizer": str(options.tokenizer),
        "dtype": "uint16",
        **counts,
        **{f"{split}_blocks": counts[f"{split}_tokens"] // options.context_length for split in SPLITS},
        "control_token_counts": {split: {} for split in SPLITS},  # Text never encodes to a control id.
        "created_at": now(),
        "validation_ratio_chosen": chosen,
        "tokenizer_fingerprint": tokenizer.fingerprint,
        "sha256": {name: sha256_file(folder / name) for name in data_files(version)},
    }
    write_json(folder / MANIFEST, manifest)
    return manifest


def _require_training_records(data: Path, counts: Report) -> None:
    if counts["train_records"]:
        return
    if not (held_out := counts["validation_records"] + counts.get("test_records", 0)):
        raise UserError(f"{data} holds no records; add some with `bytefalcon sync-data`.")
    raise UserError(
        f"Validation takes all of {data} ({counted(held_out, 'record')}), which leaves "
        "nothing to train on; add examples with other texts, or pass --validation-ratio 0."
    )


def edits_report(folder: Path, tokenizer: Path) -> Report:
    """What a pack's report gains from mining. A classic pack gains nothing, as no edits are learned from one."""
    pack = open_pack(folder)
    return {"edits": pack.edits(ByteTokenizer.load(tokenizer)).report()} if isinstance(pack, Pack) else {}
