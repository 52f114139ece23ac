"""A learner's part in a cycle. This file has the quick ones, which take no steps, and does not import torch."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bytefalcon.corpus.splits import record_key
from bytefalcon.cycling.choice import Entry
from bytefalcon.cycling.material import Material
from bytefalcon.cycling.thresholds import tune
from bytefalcon.evaluation.held_out import Predictions, fit
from bytefalcon.evaluation.metrics import Scores, count_copying, selection_metric
from bytefalcon.files import Report
from bytefalcon.learners import BASELINE
from bytefalcon.learners.base import HeldOut
from bytefalcon.runs import Run
from bytefalcon.runtime.records import Record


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

    first_misses: int = 0  # Among the held-out records, at that stage.
    is_complete: bool = False

    def fit(self) -> None:
        with self.timed():
            predictions = self.material.fitted(self.kind)
        self.score(predictions, self.material.data.held_out)
        self.first_misses = len(self.misses())

    def entry_beside_networks(self) -> Entry:
        """Of the model that has only the training records, at the threshold that it would be used with."""
        first, records = self.material.fitted(self.kind), self.material.data.held_out
        first.model.usage.min_confidence = self.predictions.model.usage.min_confidence
        return Entry(self.kind, records, first.counts(records))

    def complete(self) -> None:
        """Learn from all. It keeps what it predicted for each record before: by folds, or for the held-out ones."""
        data = self.material.data
        if self.is_complete or not data.refit:
            return
        kept: dict[int, HeldOut] = {}
        with self.timed():
            folds = list(data.folds()) if data.small else []
            parts = [(fit(self.kind, rest), fit(BASELINE, rest), fold) for rest, fold in folds]
            for own, table, records in parts or [(self.predictions, self.material.baseline, data.held_out)]:
                made = map(HeldOut, own.guarded(records), table.unguarded(records))
                kept |= dict(zip(map(record_key, records), made, strict=True))
            model = fit(self.kind, data.records).model
            model.held_out = kept
        self.score(Predictions.of(model), data.records)
        self.is_complete = True

    def write_model(self, folder: Path) -> None:
        self.predictions.model.save(folder)
