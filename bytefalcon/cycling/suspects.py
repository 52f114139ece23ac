"""Noticing a batch whose outputs do not belong to its texts, as when one column of a sheet was sorted."""

import os
import shlex
from collections.abc import Sequence

import numpy as np

from bytefalcon.corpus.ledger import by_file
from bytefalcon.corpus.records import Record
from bytefalcon.corpus.sync import SyncOptions
from bytefalcon.files import Report
from bytefalcon.model.factory import Model
from bytefalcon.packing.pack import Pack

SAMPLE, FEWEST_ROWS, MOST_CHARACTERS = 2000, 10, 2000
CLEAR_KINSHIP, SUSPECT_SHARE = 0.1, 0.25


def suspect_batches(model: Model, pack: Pack, sync: SyncOptions) -> list[Report]:
    """Only where the earlier records set a standard: in some tasks no output resembles its text."""
    is_fresh = np.isin(pack.train.keys, model.seen.fresh)
    fresh, earlier = (
        [pack.train.record(int(index), model.tokenizer) for index in np.flatnonzero(side)[:SAMPLE]]
        for side in (is_fresh, ~is_fresh)
    )
    if min(len(fresh), len(earlier)) < FEWEST_ROWS or (usual := kinship(earlier)) < CLEAR_KINSHIP:
        return []
    return [
        {"path": os.path.relpath(path), "message": _message(os.path.relpath(path), path == sync.data.resolve())}
        for path, records in by_file(fresh, sync.work_dir, sync.data).items()
        if len(records) >= FEWEST_ROWS and kinship(records) < SUSPECT_SHARE * usual
    ]


def kinship(records: Sequence[Record]) -> float:
    """How much more a text resembles its own output than another row's."""
    texts, outputs = [_trigrams(r.text) for r in records], [_trigrams(r.output) for r in records]
    own, other = (np.mean(list(map(_overlap, texts, side))) for side in (outputs, outputs[1:] + outputs[:1]))
    return float(own - other)


def _trigrams(text: str) -> set[str]:
    start = text[:MOST_CHARACTERS].lower()
    return {start[at : at + 3] for at in range(len(start))}


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)


def _message(name: str, by_hand: bool) -> str:
    remedy = (
        "check the rows added to it"
        if by_hand
        else f"take it out with `bytefalcon sync-data --undo {shlex.quote(name)}`"
    )
    return f"The new outputs in {name} resemble their own texts no more than others; if they are mixed up, {remedy}."
