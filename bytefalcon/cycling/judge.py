"""Whether a newly trained model is better than the one in use, on records that neither has trained on."""

from collections.abc import Callable
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bytefalcon.console import note
from bytefalcon.corpus.records import Record
from bytefalcon.evaluation.metrics import Scorer, scores, selection_metric
from bytefalcon.evaluation.report import decide, evaluate, propose_all, summarize, tune_thresholds
from bytefalcon.files import Report
from bytefalcon.inference.proposals import Proposal
from bytefalcon.inference.rewriter import Rewriter
from bytefalcon.model.folder import DamagedModel, holds_model
from bytefalcon.model.saving import save_model
from bytefalcon.packing.sources import PAIRS
from bytefalcon.training.job import Job, loss_of

MOST_ROWS, MOST_ROWS_WHEN_SLOW = 2000, 100
SLOW_ON_A_CPU = 10_000_000  # Parameters outside the embeddings.
MOST_FORGOTTEN = 3.0  # Points of either score, on earlier records, that a gain on new ones may cost.


class Verdict(NamedTuple):
    promote: bool
    reason: str
    evaluation: Report


def judge(job: Job, strict: bool) -> Verdict:
    """Tunes the threshold of `final/` and compares it with `best/`. If `strict`, nothing may be forgotten."""
    candidate, incumbent = Rewriter.load(job.run.final, job.settings.device), _incumbent(job)
    records = _held_out(job, [rewriter for rewriter in (candidate, incumbent) if rewriter])
    if not records:
        unscored = {"rows": 0, "exact_match": None, "chrf": None, "copy": {"exact_match": None, "chrf": None}}
        return Verdict(*(_by_loss(job) if incumbent else (True, "it is the first")), unscored)

    scorer = Scorer(records)
    predictions = _tune(candidate, scorer, propose_all(candidate, records))
    save_model(candidate.model, job.run.final)
    evaluation = {**evaluate(scorer, predictions), "min_confidence": candidate.threshold()}
    if incumbent is None:
        return Verdict(True, "it is the first", evaluation)

    proposals = propose_all(incumbent, records)
    as_saved = scorer.counts(decide(incumbent, records, proposals))
    # The old model's threshold is tuned on these records too, or tuning alone would favour the new one.
    new, old = scorer.counts(predictions), scorer.counts(_tune(incumbent, scorer, proposals))
    known = incumbent.model.seen.has_met(records)
    evaluation["previous"] = scores(old)
    for name, rows in ("earlier_records", known), ("new_records", ~known):
        if rows.any():
            before = {"previous": scores(old[rows]), "previous_as_saved": scores(as_saved[rows])}
            evaluation[name] = summarize(scorer, new, rows) | before
    return Verdict(*compare(new, old, known, strict, lambda: _by_loss(job)), evaluation)


def compare(
    new: np.ndarray, old: np.ndarray, known: np.ndarray, strict: bool, break_tie: Callable[[], tuple[bool, str]]
) -> tuple[bool, str]:
    if selection_metric(new) < selection_metric(old):
        return False, "it scores lower than the model in use"
    if known.any() and not known.all():
        before, after = scores(old[known]), scores(new[known])
        if max(before[name] - after[name] for name in before) > (0 if strict else MOST_FORGOTTEN):
            return False, "it scores lower on the earlier records than the model in use"
    return (
        (True, "it scores higher than the model it replaces")
        if selection_metric(new) > selection_metric(old)
        else break_tie()
    )


def _incumbent(job: Job) -> Rewriter | None:
    if not holds_model(job.run.best):
        return None
    try:
        return Rewriter.load(job.run.best, job.settings.device)
    except DamagedModel as error:
        note(f"The model in use cannot be compared, as {error.path} is damaged or missing.")
        job.run.set_aside([job.run.best])
        return None


def _held_out(job: Job, rewriters: list[Rewriter]) -> list[Record]:
    """A changed ratio, or the classic split, can hold out a text that a model has trained on."""
    slow = not job.device.is_gpu and job.model.parameters()["non_embedding"] > SLOW_ON_A_CPU
    records = list(islice(job.pack.validation_records(job.model.tokenizer), MOST_ROWS_WHEN_SLOW if slow else MOST_ROWS))
    trained = np.any([rewriter.model.seen.trained_on(records) for rewriter in rewriters], axis=0)
    return list(compress(records, ~trained))


def _tune(rewriter: Rewriter, scorer: Scorer, proposals: list[Proposal]) -> list[str]:
    """Sets its thresholds, and returns its predictions with them."""
    usage = rewriter.model.usage
    usage.min_confidence, usage.thresholds = tune_thresholds(scorer, proposals)
    return decide(rewriter, scorer.records, proposals)


def _by_loss(job: Job) -> tuple[bool, str]:
    """For two models that scores cannot tell apart. With nothing held out, only the training loss is left."""
    split = "validation" if len(job.validation[PAIRS].lengths) else "train"

    def loss(folder: Path) -> float:
        found = loss_of(folder, job.sources, job.settings, job.device, split)
        return np.inf if found is None else found

    lower = loss(job.run.final) < loss(job.run.best)
    return (
        lower,
        f"scores cannot tell it from the last one, and its {split} loss is {'lower' if lower else 'no lower'}",
    )
