"""Which runs a cycle goes on with, and whether other kinds get a try."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress

from bytefalcon.corpus.splits import Dataset
from bytefalcon.cycling.options import TrainOptions, matching_run, require_agreement
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import count_copying, exact_match_interval, selection_metric
from bytefalcon.learners import COMBINING_KINDS, NETWORK_KINDS, QUICK_KINDS
from bytefalcon.learners.base import kind_for_pack, learner
from bytefalcon.nn.config import Request
from bytefalcon.runs import Run
from bytefalcon.store import Catalog

GROWTH = 2  # Times the corpus at the last open contest.
FEWEST_NEW = 10  # Held-out records, to tell that the new ones go badly.


@dataclass(frozen=True)
class Lineup:
    continued: dict[str, Run]  # By kind, the runs that networks go on in.
    only: str | None  # The kind, if the flags, the run or the pack leave no choice.
    named: Run | None = None  # By `--output`.
    is_open: bool = False  # Whether every plausible network may compete, and not only the `continued`.

    @classmethod
    def of(cls, options: TrainOptions, passed_over: Collection[str] = ()) -> "Lineup":
        """It refuses flags that clash with the run."""
        request = (
            Request(options.request.kind) if options.request.kind in QUICK_KINDS + COMBINING_KINDS else options.request
        )
        named = Run(options.output) if options.output else None
        runs = [named] if named else _runs_to_continue(options, request, passed_over)
        for run in runs:
            require_agreement(run, request)
        continued = {kind: run for run in runs if (kind := run.kind())}
        if not continued:
            return cls({}, request.named_kind if request.kind else kind_for_pack(options.packed), named)
        kind = next(iter(continued))
        is_settled = request.named_kind or named or learner(kind).reads_stream
        return cls(continued, kind if is_settled else None, named)

    def run_for(self, kind: str) -> Run | None:
        return self.named or self.continued.get(kind)

    def opened_if_due(
        self, catalog: Catalog, in_use: Predictions | None, records: int, data: Dataset, has_new_flags: bool
    ) -> "Lineup":
        """A network in use goes on alone until it is outgrown. So does one that is unfinished, or the user's own."""
        runs, current = set(self.continued.values()), catalog.current
        if self.only or not runs.isdisjoint(catalog.unfinished):
            return self
        if has_new_flags or not runs:
            return replace(self, is_open=True)
        if catalog.by_hand in runs or not current:
            return self
        if current.run not in runs or in_use is None:
            return replace(self, is_open=True)
        last_open = next((cycle for cycle in reversed(catalog.cycles) if cycle.explored), catalog.cycles[0])
        usual = current.evaluation["exact_match"] or 0
        return replace(self, is_open=records >= GROWTH * last_open.records or _new_ones_go_badly(in_use, usual, data))


def _runs_to_continue(options: TrainOptions, request: Request, passed_over: Collection[str]) -> list[Run]:
    """All that a cycle left unfinished, or else the first that agrees with the flags."""
    unfinished = options.task.store.read().unfinished
    kinds = set(NETWORK_KINDS).difference(passed_over)
    runs = [run for run in options.task.runs(*unfinished) if run.kind() in kinds]
    resumed = [run for run in runs if run in unfinished and matching_run(request, [run])]
    return resumed or list(filter(None, [matching_run(request, runs)]))


def _new_ones_go_badly(in_use: Predictions, usual: float, data: Dataset) -> bool:
    """Whether it does worse on the new held-out records than copying, or surely worse than its `usual` exact match."""
    new = in_use.fair(list(compress(data.held_out, ~in_use.model.seen.has_met(data.held_out))))
    if len(new) < FEWEST_NEW:
        return False
    counts = in_use.counts(new)
    return exact_match_interval(counts)[1] < usual or selection_metric(counts) < selection_metric(count_copying(new))
