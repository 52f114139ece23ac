"""What a cycle leaves on record, and the report that it returns."""

import os
from dataclasses import dataclass
from pathlib import Path

from bytefalcon.corpus.ledger import files_read
from bytefalcon.corpus.splits import Dataset, Seen
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.contest import Contest
from bytefalcon.cycling.distillation import Distillation
from bytefalcon.cycling.material import Material
from bytefalcon.cycling.options import CycleOptions
from bytefalcon.cycling.promotion import Judgement, open_rival
from bytefalcon.cycling.review import NOTHING, review
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import Scores
from bytefalcon.evaluation.report import evaluate, trust
from bytefalcon.files import Report, now
from bytefalcon.learners import PRETRAINED_KINDS
from bytefalcon.learners.base import learner
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runs import Origin, Run, read_header
from bytefalcon.store import Cycle
from bytefalcon.workspace import Task

GOOD_ENOUGH, MANY_RECORDS = 80, 20_000  # Exact match and training records, below which a base is suggested.
INVITATION = "On English prose a pretrained model would probably do better. `--base` downloads one, of up to 1 GB."


def describe_cycle(
    winner: Candidate, judgement: Judgement, contest: Contest, synced: Report, suspects: list[Report]
) -> Cycle:
    """The store gives it its number."""
    own, records, options = winner.predictions, winner.records, contest.material.options
    results, lookup = own.results(records), own.beside(contest.material.baseline, records) if records else None
    evaluation = evaluate(records, [result.text for result in results], lookup) | trust(records, results)
    return Cycle(
        cycle=0,
        at=now(),
        kind=winner.kind,
        promoted=judgement.promote,
        reason=judgement.reason,
        evaluation=evaluation | {"min_confidence": own.rewriter.threshold()} | (judgement.comparison or {}),
        records=synced["unique_rows"],
        data_sha256=synced["sha256"],
        files=_new_files(options, synced),
        suspect_batches=suspects,
        candidates=[candidate.report() for candidate in contest.candidates],
        explored=contest.lineup.is_open and not options.quick_only,
        run=contest.lineup.named or winner.trained_in,
        origin=Origin(options.sync.data, options.sync.work_dir),
    )


def unlearned_report(task: Task, synced: Report, reason: str) -> Report:
    """Every key of a cycle's report, for one that came to no verdict."""
    model, in_use = task.model(), task.store.read().in_use
    return {
        "sync": synced,
        "pack": None,
        "candidates": [],
        "choice": None,
        "train": None,
        "evaluation": None,
        "promoted": False,
        "reason": reason,
        "cycle": None,
        "suspect_batches": [],
        "rule": [],
        "likely_typos": [],
        "advice": [],
        "base_would_help": False,
        "distillation": None,
        **NOTHING,
        "held_by": [],
        "held_in_use": False,
        "unlearning": None,
        "model": str(model) if model else None,
        "in_use": str(in_use) if in_use else None,
    }


def paused_report(material: Material, synced: Report, training: Report, suspects: list[Report]) -> Report:
    train = material.options.train
    return unlearned_report(train.task, synced, "training has not finished") | {
        "pack": material.pack_report,
        "train": training,
        "suspect_batches": suspects,
        **train.withdrawn.report(train.task),
    }


@dataclass(frozen=True)
class Outcome:
    cycle: Cycle
    winner: Candidate
    contest: Contest
    distillation: Distillation
    previous: Predictions | None  # The model that commands used before.
    outgoing: Predictions | None  # The same, if it had to go for holding records that were taken out.

    def report(self, synced: Report) -> Report:
        cycle, winner, material = self.cycle, self.winner, self.contest.material
        train = material.options.train
        report = unlearned_report(train.task, synced, cycle.reason)
        model = Path(report["model"]) if report["model"] else None
        has_a_base = train.request.base or (model and read_header(model).kind in PRETRAINED_KINDS)
        invites_base = not has_a_base and _base_would_help(cycle.evaluation, material.data)
        advice = [*self.distillation.advice(), *self.contest.advice(), *winner.advice()]
        return report | {
            "pack": material.pack_report,
            "candidates": cycle.candidates,
            "choice": {"kind": winner.kind, "reason": winner.reason, "size": winner.size},
            "train": winner.training_report(),
            "evaluation": cycle.evaluation,
            "promoted": cycle.promoted,
            "cycle": cycle.cycle,
            "suspect_batches": cycle.suspect_batches,
            **winner.predictions.model.insight(),
            "advice": [*advice, INVITATION] if invites_base else advice,
            "base_would_help": invites_base,
            "distillation": self.distillation.report(winner),
            **(self._review(model) if model else NOTHING),
            **train.withdrawn.report(train.task),
            "unlearning": self._cost_of_unlearning(model) if model else None,
        }

    def _review(self, model: Path) -> Report:
        material = self.contest.material
        rewriter = Rewriter.of_folder(model, material.options.train.settings.device)
        if rewriter.usage.converses:
            return NOTHING
        before = self.previous.model.seen if self.previous else Seen()
        return review(rewriter, before, material.data, self.distillation.unlabelled)

    def _cost_of_unlearning(self, model: Path) -> Report | None:
        """The outgoing model and its successor, on the records that are fair to both."""
        if not self.outgoing:
            return None
        device = self.contest.material.options.train.settings.device
        after = self.winner.predictions if self.cycle.promoted else open_rival(model, device)
        if not after or not (fair := self.outgoing.fair(after.fair(self.winner.records))):
            return None
        sides = {"before": self.outgoing, "after": after}
        return {"rows": len(fair), **{name: Scores.of(side.counts(fair)).report() for name, side in sides.items()}}


def _base_would_help(evaluation: Report, data: Dataset) -> bool:
    poor = (evaluation["exact_match"] or 0) < GOOD_ENOUGH and len(data.train) < MANY_RECORDS
    return poor and any(learner(kind).is_worth_asking_for(data) for kind in PRETRAINED_KINDS)


def _new_files(options: CycleOptions, synced: Report) -> list[str]:
    """Since the last verdict. A cycle that was interrupted, or `sync-data`, may have been the one to read them."""
    task, output = options.train.task, options.train.output
    earlier = task.cycles_in(Run(output)) if output else task.store.read().cycles
    since = max((cycle.at for cycle in earlier), default="")
    as_typed = {Path(file["path"]).resolve(): file["path"] for file in synced["files"]}
    found = files_read(since, options.sync.work_dir, options.sync.data)
    return list(dict.fromkeys(as_typed.get(path) or os.path.relpath(path) for path in found))
