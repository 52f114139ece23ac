"""A learner's entry in a cycle. This file has those that take no steps, and does not import torch."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bytefalcon.corpus.splits import Dataset, record_key
from bytefalcon.evaluation.held_out import BASELINE, Predictions, fit
from bytefalcon.evaluation.metrics import Scores
from bytefalcon.files import Report, write_json
from bytefalcon.learners.base import HeldOut
from bytefalcon.runs import Run
from bytefalcon.runtime.records import Record
from bytefalcon.training.journal import RESULT, Journal, TrainResult
from bytefalcon.training.schedule import Plan


@dataclass(kw_only=True, eq=False)
class Candidate(ABC):
    kind: str
    run: Run
    reason: str  # Why it was tried, or why it won.
    size: str | None = None
    seconds: float = 0.0  # Of learning and scoring.

    def __post_init__(self) -> None:
        self.predictions: Predictions
        self.result: TrainResult
        self.records: list[Record] = []  # Those that it was last scored on.

    def score(self, predictions: Predictions, records: list[Record]) -> None:
        """Tune and calibrate it on those of the records that are fair to it."""
        self.predictions, self.records = predictions, predictions.fair(records)
        with self.timed():
            predictions.tune(self.records)

    @abstractmethod
    def conclude(self) -> None:
        """As the winner, leave in `run.final` the model that is to be judged."""

    def to_promote(self, baseline: Predictions) -> Path | None:
        """The folder that is then promoted. None if the user interrupted its making."""
        return self.run.final

    def advice(self) -> list[str]:
        return []

    def report(self) -> Report:
        return self.report_on(self.records)

    def report_on(self, records: list[Record]) -> Report:
        scores = Scores.of(self.predictions.counts(records)).report() if records else {}
        facts = {"rows": len(records), "seconds": round(self.seconds, 1), "finished": self.result.finished}
        return {"kind": self.kind, **dict.fromkeys(Scores._fields), **scores, **facts}

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds += time.monotonic() - start


@dataclass(kw_only=True, eq=False)
class DirectCandidate(Candidate):
    data: Dataset

    def fit(self, fitted: Callable[[str], Predictions]) -> None:
        """`fitted` gives a kind's model of the training side. Networks learn from the same, so the terms are equal."""
        self._fitted, self._whole = fitted, not self.data.refit
        with self.timed():
            own = fitted(self.kind)
        self.score(own, self.data.held_out)
        self.result = self._result()
        self._as_compared = super().report()

    def report(self) -> Report:
        return self._as_compared

    def fit_on_all(self) -> None:
        """It keeps what it predicted for each record before: by folds in a small corpus, else for the held-out ones."""
        if self._whole:
            return
        data, self._whole = self.data, True
        kept: dict[int, HeldOut] = {}
        with self.timed():
            parts = (
                [(fit(self.kind, rest), fit(BASELINE, rest), fold) for rest, fold in data.folds()] if data.small else []
            )
            for own, table, records in parts or [(self.predictions, self._fitted(BASELINE), data.held_out)]:
                made = map(HeldOut, own.guarded(records), table.unguarded(records))
                kept |= dict(zip(map(record_key, records), made, strict=True))
            model = fit(self.kind, data.records).model
            model.held_out = kept
        self.score(Predictions.of(model), data.records)

    def conclude(self) -> None:
        self.fit_on_all()
        if self.run.kind() not in (None, self.kind):  # A network that lost was trained where --output says.
            self.run.set_aside([entry for entry in self.run.folder.iterdir() if entry.name != "earlier"])
        self.predictions.model.save(self.run.final)
        self.result = self._result()
        write_json(self.run.folder / RESULT, self.result.report())
        Journal(self.run, 0, tensorboard=False).status("finished", self.result.progress)

    def _result(self) -> TrainResult:
        final, parameters = str(self.run.final), {"total": 0}
        return TrainResult(str(self.run.folder), final, final, Plan(0, 0, 0, spent=self.seconds), self.kind, parameters)
