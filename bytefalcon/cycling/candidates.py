"""A learner's part in a cycle. This file has the quick ones, which take no steps, and does not import torch."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from pathlib import Path

from bytefalcon.corpus.splits import Seen, record_key
from bytefalcon.cycling.choice import Entry
from bytefalcon.cycling.material import Material
from bytefalcon.cycling.thresholds import tune
from bytefalcon.evaluation.doubts import refine_doubts
from bytefalcon.evaluation.held_out import Predictions, fit
from bytefalcon.evaluation.metrics import Scores, count, count_copying, selection_metric
from bytefalcon.evaluation.word_weights import weigh_words
from bytefalcon.files import Report
from bytefalcon.learners.base import Combiner, HeldOut, Model, learner
from bytefalcon.runs import Run
from bytefalcon.runtime.proposals import UNSURE, Proposal
from bytefalcon.runtime.records import Record

MOST_TRIED, CLEARLY_FEWER = 500, 0.02  # Rows of the column, and a share of them.
OFTEN = 0.25  # A share of the records.


@dataclass(kw_only=True, eq=False)
class Candidate(ABC):
    kind: str
    reason: str  # Why it was tried, or why it won.
    material: Material
    size: str | None = None
    seconds: float = 0.0  # Of learning and scoring.
    predictions: Predictions = field(init=False, repr=False)
    records: list[Record] = field(default_factory=list, repr=False)  # Those that it was last scored on.

    def score(self, predictions: Predictions, records: list[Record]) -> None:
        """Tune and calibrate it on those of the records that are fair to it."""
        self.predictions, self.records = predictions, predictions.fair(records)
        with self.timed():
            if self.records and not predictions.kept:
                weigh_words(predictions.model, [(predictions, self.records)])
            tune(predictions, self.records)

    def entry(self) -> Entry:
        return Entry(self.kind, self.records, self.predictions.counts(self.records))

    def beats_copying(self) -> bool:
        if not self.records:
            return False
        return selection_metric(self.predictions.counts(self.records)) > selection_metric(count_copying(self.records))

    def misses(self) -> list[Record]:
        made = self.predictions.texts(self.records)
        return [record for record, text in zip(self.records, made, strict=True) if text != record.output]

    def unforeseen_misses(self) -> list[Record]:
        """Those for which it gave no reason of its own to doubt the result."""
        misses = self.misses()
        made = self.predictions.guarded(misses)
        return [record for record, proposal in zip(misses, made, strict=True) if proposal.doubt in ("", UNSURE)]

    def report(self) -> Report:
        scores = Scores.of(self.predictions.counts(self.records)).report() if self.records else {}
        facts = {"rows": len(self.records), "seconds": round(self.seconds, 1), "finished": self.is_finished}
        return {"kind": self.kind, **dict.fromkeys(Scores._fields), **scores, **facts}

    @property
    def is_finished(self) -> bool:
        return True

    @property
    def trained_in(self) -> Run | None:
        return None

    def training_report(self) -> Report:
        return {"kind": self.kind, "seconds": round(self.seconds, 1), "finished": True, "interrupted": False}

    def advice(self) -> list[str]:
        return []

    @abstractmethod
    def complete(self) -> None:
        """As the winner, be scored on all the records that can be."""

    @abstractmethod
    def write_model(self, folder: Path) -> None:
        """The one that goes into use."""

    def close(self, fell_behind: bool) -> None:  # noqa: B027
        """After the verdict, keep only what a later cycle needs."""

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds += time.monotonic() - start


@dataclass(kw_only=True, eq=False)
class QuickCandidate(Candidate):
    """It first learns from what a network would, so that the two can be compared on equal terms."""

    first_missed: frozenset[Record] = frozenset()  # Among the held-out records, at that stage.
    is_complete: bool = False

    @property
    def first_misses(self) -> int:
        return len(self.first_missed)

    def fit(self) -> None:
        with self.timed():
            predictions = self.material.fitted(self.kind)
        self.score(predictions, self.material.data.held_out)
        self.first_missed = frozenset(self.misses())

    def entry(self) -> Entry:
        return replace(super().entry(), is_scored_early=self._is_still_learning())

    def _is_still_learning(self) -> bool:
        """Whether it is where its curve is steep, so that a model of fewer records understates it."""
        is_gradual = self.material.data.small and learner(self.kind).learns_gradually
        return is_gradual and len(self.misses()) > OFTEN * len(self.records)

    def answers_more_rows(self) -> bool:
        """Whether it leaves clearly fewer of the column's rows to review than the candidates that it is made of."""
        return False

    def share_marked(self) -> float:
        rows = [Record(*prompt, "") for prompt in islice(self.material.hints.texts, MOST_TRIED)]
        return sum(bool(result.review) for result in self.predictions.results(rows)) / max(len(rows), 1)

    def entry_beside_networks(self) -> Entry:
        """Of the model that has only the training records, at the threshold that it would be used with."""
        first, records = self.material.fitted(self.kind), self.material.data.held_out
        first.model.usage.min_confidence = self.predictions.model.usage.min_confidence
        return Entry(self.kind, records, first.counts(records), is_scored_early=self._is_still_learning())

    def complete(self) -> None:
        """Learn from all. It keeps what it predicted for each record before: by folds, or for the held-out ones."""
        data = self.material.data
        if self.is_complete or not (data.refit and data.train):
            return
        with self.timed():
            trials = self.material.by_fold(self.kind) or [(self.predictions, data.held_out)]
            final = fit(self.kind, data.records, hints=data.hints)
            weigh_words(final.model, trials)
            refine_doubts(final, trials, data.hints.texts)
            made = {r: proposal for own, part in trials for r, proposal in zip(part, own.guarded(part), strict=True)}
        self._score_on_kept(final.model, made)

    def _score_on_kept(self, model: Model, made: dict[Record, Proposal]) -> None:
        beside = self.material.held_out_baseline
        model.held_out = {record_key(record): HeldOut(proposal, beside[record]) for record, proposal in made.items()}
        self.score(Predictions.of(model), self.material.data.records)
        self.is_complete = True

    def write_model(self, folder: Path) -> None:
        self.predictions.model.save(folder)


@dataclass(kw_only=True, eq=False)
class CombinedCandidate(QuickCandidate):
    """It is made of what its members predicted for records that they had not learned, so nothing is fitted again."""

    members: Sequence[QuickCandidate]

    def fit(self) -> None:
        for member in self.members:
            member.complete()
        with self.timed():
            model, made = self._combined([member.predictions for member in self.members], self.members[0].records)
        self._score_on_kept(model, made)
        self.first_missed = max((member.first_missed for member in self.members), key=len)

    def answers_more_rows(self) -> bool:
        strongest = min(self.members, key=lambda member: len(member.misses()))
        return self.share_marked() + CLEARLY_FEWER < strongest.share_marked()

    def entry_beside_networks(self) -> Entry:
        records = self.material.data.held_out
        made = self._combined([self.material.fitted(member.kind) for member in self.members], records)[1]
        return Entry(self.kind, records, count(records, [made[record].at(0).text for record in records]))

    def _combined(self, members: list[Predictions], records: list[Record]) -> tuple[Model, dict[Record, Proposal]]:
        combiner = learner(self.kind)
        assert isinstance(combiner, Combiner)
        held_out = [dict(zip(records, member.guarded(records), strict=True)) for member in members]
        model, made = combiner.combine([replace(member.model, held_out={}) for member in members], held_out)
        model.seen = reduce(Seen.after, (member.model.seen for member in members))
        model.usage = replace(members[0].model.usage, longest_text=0, thresholds={})
        return model, made
