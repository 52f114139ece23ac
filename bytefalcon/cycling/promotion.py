"""Whether a cycle's winner is better than the model in use."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bytefalcon.console import warn
from bytefalcon.corpus.splits import Dataset
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.selection import is_simpler
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import Scores, clearly_better, count_copying, selection_metric
from bytefalcon.evaluation.report import summarize
from bytefalcon.files import Report
from bytefalcon.learners.base import Model
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runs import DamagedModel
from bytefalcon.runtime.records import Record, sample

MOST_FORGOTTEN = 3.0  # Points of either score, on earlier records, that a gain on new ones may cost.
LOSS_ROWS, LOSS_CHARACTERS = 500, 50_000


class Verdict(NamedTuple):
    promote: bool
    reason: str
    comparison: Report | None = None  # What the evaluation gains.


def open_rival(folder: Path, device: str) -> Predictions | None:
    """None if it cannot be scored."""
    try:
        rewriter = Rewriter.load(folder, device)
    except DamagedModel as error:
        warn(f"{folder} cannot be compared, as {error.path} is damaged or missing.")
        return None
    return None if rewriter.usage.only_continues else Predictions(rewriter)


def judge(winner: Candidate, rivals: Sequence[Predictions], data: Dataset, strict: bool) -> Verdict:
    """It must beat every rival. If `strict`, it may forget nothing."""
    verdicts = [_against(winner, rival, data, strict) for rival in rivals] or [Verdict(True, "it is the first")]
    return next((verdict for verdict in verdicts if not verdict.promote), verdicts[0])


def _against(winner: Candidate, rival: Predictions, data: Dataset, strict: bool) -> Verdict:
    ours, theirs, records = winner.predictions.model, rival.model, rival.fair(winner.records)
    if not records:
        if ours.kind != theirs.kind:
            return Verdict(False, f"no held-out record can show that it is better than the {theirs.kind} in use")
        return _break_tie(ours, theirs, data.train, "train")

    as_saved, new, copy = rival.counts(records), winner.predictions.counts(records), count_copying(records)
    rival.tune(records)  # Or tuning alone would favour the new model.
    old, known = rival.counts(records), theirs.seen.has_met(records)
    comparison: Report = {"previous": {**Scores.of(old).report(), "kind": theirs.kind, "rows": len(records)}}
    moves = new[:, 1] - as_saved[:, 1]
    comparison |= {"fixed": int((moves > 0).sum()), "broken": int((moves < 0).sum())}
    for name, rows in ("earlier_records", known), ("new_records", ~known):
        if rows.any():
            before = {
                "previous": Scores.of(old[rows]).report(),
                "previous_as_saved": Scores.of(as_saved[rows]).report(),
            }
            comparison[name] = summarize(new[rows], copy[rows]) | before

    def level() -> Verdict:
        unseen = not theirs.seen.trained_on(records).any()
        return _break_tie(ours, theirs, records if unseen else [], "validation")

    return compare(new, old, copy, known, strict, (ours.kind, theirs.kind), level)._replace(comparison=comparison)


def compare(
    new: np.ndarray,
    old: np.ndarray,
    copy: np.ndarray,
    known: np.ndarray,
    strict: bool,
    kinds: tuple[str, str],
    break_tie: Callable[[], Verdict],
) -> Verdict:
    """`known` [N] is True for the records that the old model had met. `kinds` are the new one's and the old one's."""
    gain = selection_metric(new) - selection_metric(old)
    if gain < 0:
        return Verdict(False, "it scores lower than the model in use")
    allowed = 0 if strict else MOST_FORGOTTEN
    if known.any() and not known.all() and Scores.of(new[known]).shortfall(Scores.of(old[known])) > allowed:
        return Verdict(False, "it scores lower on the earlier records than the model in use")
    if is_simpler(*kinds[::-1]) and clearly_better(old, copy) and not clearly_better(new, old):
        return Verdict(False, f"it is not ahead of the simpler {kinds[1]} in use by more than chance")
    if gain > 0:
        return Verdict(True, "it scores higher than the model it replaces")
    return (
        Verdict(True, "it scores as well as the model it replaces, and is simpler")
        if is_simpler(*kinds)
        else break_tie()
    )


def _break_tie(ours: Model, theirs: Model, records: Sequence[Record], side: str) -> Verdict:
    """For two models of one kind: by their loss on `records` if they have one, else by what they have learned from."""
    level, records = "scores cannot tell it from the last one", list(sample(records, LOSS_ROWS, LOSS_CHARACTERS))
    new, old = (model.likelihood(records).loss if records else None for model in (ours, theirs))
    if new is not None and old is not None:
        return Verdict(new < old, f"{level}, and its {side} loss is {'lower' if new < old else 'no lower'}")
    changed = not np.array_equal(ours.seen.records, theirs.seen.records)
    return Verdict(changed, f"{level}, and it learned from {'newer' if changed else 'the same'} examples")
