"""New files whose outputs belong to other rows' texts, as when one column of a sheet was sorted."""

import os
import shlex
from collections.abc import Sequence
from itertools import compress
from statistics import median

from bytefalcon.console import warn
from bytefalcon.corpus.ledger import by_file
from bytefalcon.corpus.splits import Seen
from bytefalcon.corpus.sync import SyncOptions
from bytefalcon.files import Report
from bytefalcon.runtime.records import Record
from bytefalcon.text.resemblance import CHANCE_FIT, CLEAR_FIT, best_similarities, fit, similarity

SAMPLE, COMPARED, FEWEST_ROWS = 2000, 200, 10
SOUGHT = 20  # Outputs whose own text is looked for.
AS_ALIKE = 0.85  # Of the usual similarity.


def suspect_batches(records: Sequence[Record], seen: Seen, sync: SyncOptions) -> list[Report]:
    """The earlier records must set a standard, and the texts that the outputs do belong to must be found.

    A file of another job may have outputs that resemble no text at all, and is sound.
    """
    met = seen.has_met(records)
    fresh, earlier = list(compress(records, ~met)), list(compress(records, met))[:COMPARED]
    if min(len(fresh), len(earlier)) < FEWEST_ROWS or _fit(earlier) < CLEAR_FIT:
        return []
    usual = median(similarity(record.text, record.output) for record in earlier)

    def is_mixed_up(batch: Sequence[Record]) -> bool:
        if len(batch) < FEWEST_ROWS or _fit(batch) >= CHANCE_FIT:
            return False
        outputs, texts = [record.output for record in batch[:SOUGHT]], [record.text for record in fresh]
        return median(best_similarities(outputs, texts)) >= AS_ALIKE * usual

    suspects = [
        {"path": os.path.relpath(path), "message": _message(os.path.relpath(path), path == sync.data.resolve())}
        for path, batch in by_file(fresh[:SAMPLE], sync.work_dir, sync.data).items()
        if is_mixed_up(batch)
    ]
    for suspect in suspects:
        warn(suspect["message"])
    return suspects


def _fit(records: Sequence[Record]) -> float:
    return fit([record.text for record in records[:COMPARED]], [record.output for record in records[:COMPARED]])


def _message(name: str, by_hand: bool) -> str:
    undo = f"take it out with `bytefalcon sync-data --undo {shlex.quote(name)}`"
    remedy = "check the rows added to it" if by_hand else undo
    return f"The new outputs in {name} resemble other rows' texts more than their own; if they are mixed up, {remedy}."
