"""Mining a pack for its edits, and measuring how much of it they express. The result is kept in the pack."""

import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bytefalcon.corpus.alignment import align
from bytefalcon.corpus.edits import DROP, NO_EDIT, Edit, Piece, split
from bytefalcon.corpus.records import Record, sample
from bytefalcon.data.edits.fluency import BigramModel
from bytefalcon.data.edits.vocabulary import Vocabulary
from bytefalcon.errors import UserError
from bytefalcon.files import Report, read_json, write_json
from bytefalcon.packing.pack import Pack, open_pack
from bytefalcon.packing.tokenizer import ByteTokenizer

FILE, VERSION = "edits.json", 1
COMMONEST = 12
LEAST_KEPT, MOST_MOVED, MOST_UNKNOWN = 55, 10, 20  # Percentages of the outputs' words.


@dataclass(frozen=True)
class Mined:
    vocabulary: Vocabulary
    report: Report  # Its shares are percentages.


def mine(pack: Pack, tokenizer: ByteTokenizer) -> Mined:
    path = pack.folder / FILE
    with suppress(OSError, UserError, LookupError, TypeError):  # A cache that cannot be read is made again.
        saved = read_json(path)
        if (saved["format_version"], saved["pack"]) == (VERSION, pack.fingerprint):
            return Mined(Vocabulary.from_json(saved["vocabulary"]), saved["report"])
    mined = mine_records(pack.records("train", tokenizer))
    stamp = {"format_version": VERSION, "pack": pack.fingerprint}
    with suppress(PermissionError):
        write_json(path, {**stamp, "report": mined.report, "vocabulary": mined.vocabulary.to_json()})
    return mined


def edits_report(folder: Path, tokenizer: Path) -> Report:
    """What a pack's report gains from mining. A classic pack gains nothing, as no editor trains on one."""
    pack = open_pack(folder)
    return {"edits": mine(pack, ByteTokenizer.load(tokenizer)).report} if isinstance(pack, Pack) else {}


def mine_records(records: Iterable[Record]) -> Mined:
    made: list[list[Edit]] = []
    outputs: list[list[str]] = []
    words: Counter[str] = Counter()
    brought: Counter[str] = Counter()
    for record in sample(records):
        text, output = split(record.text), split(record.output)
        edits = align(text, output)
        made.append([edit for edit in edits if edit != NO_EDIT])
        outputs.append([sys.intern(piece.word) for piece in output])
        _trace_output(text, edits, words, brought)
    uses = Counter(edit for edits in made for edit in edits)
    vocabulary = Vocabulary.commonest(uses.elements(), BigramModel.of(outputs))
    words["unknown"] = sum(count for phrase, count in brought.items() if phrase not in vocabulary.phrase_labels)
    total = words["kept"] + words["moved"] + brought.total()
    report = {
        "records": len(made),
        "expressible": _percent(sum(all(edit in vocabulary for edit in edits) for edits in made), len(made)),
        "edits_known": _percent(sum(count for edit, count in uses.items() if edit in vocabulary), uses.total()),
        **{f"output_{fate}": _percent(words[fate], total) for fate in ("kept", "moved", "unknown")},
        "phrases": len(vocabulary.phrases),
        "changes": len(vocabulary.changes),
        "commonest": [{"edit": str(edit), "count": count} for edit, count in uses.most_common(COMMONEST)],
    }
    return Mined(vocabulary, report)


def beyond_edits(report: Report) -> str | None:
    """Why edits cannot make a corpus's outputs, if they cannot."""
    kept, moved, unknown = (report[f"output_{fate}"] for fate in ("kept", "moved", "unknown"))
    if moved > MOST_MOVED:
        return f"{moved:.0f}% of the outputs' words are moved, which edits cannot do"
    if kept < LEAST_KEPT:
        return f"only {kept:.0f}% of the outputs' words stand as they do in the texts"
    if unknown > MOST_UNKNOWN:
        return f"{unknown:.0f}% of the outputs' words are in phrases that never recur"
    return None


def _trace_output(text: list[Piece], edits: list[Edit], words: Counter[str], brought: Counter[str]) -> None:
    """Count the output's words by where they come from: kept in place, moved, or brought by a phrase."""
    dropped = Counter(piece.word.lower() for piece, edit in zip(text, edits, strict=True) if edit.change == DROP)
    words["kept"] += len(text) - 1 - dropped.total()
    for phrase in filter(None, (edit.phrase for edit in edits)):
        added = [piece.word.lower() for piece in split(phrase)[:-1]]
        moved = sum(word.isalnum() and word in dropped for word in added)
        words["moved"] += moved
        brought[phrase] += len(added) - moved


def _percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 1) if whole else 0.0
