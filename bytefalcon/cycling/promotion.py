"""Whether a cycle's winner takes the place of the model in use, and writing that down."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bytefalcon.console import warn
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.choice import Decision, Entry, choose
from bytefalcon.cycling.options import TrainOptions
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import Scores, count_copying
from bytefalcon.evaluation.report import summarize
from bytefalcon.files import Report
from bytefalcon.learners import NETWORK_KINDS
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runs import DamagedModel, Run, identity, is_same_model, link_model
from bytefalcon.runtime.records import Record
from bytefalcon.store import Cycle, Store


class Judgement(NamedTuple):
    promote: bool
    reason: str
    fell_behind: bool = False  # Whether it scored lower, and is not to be built on.
    comparison: Report | None = None  # What the evaluation gains.


class Incumbents:
    """The models that a winner must beat. Each is loaded once, unless another cycle replaces it meanwhile.

    One that holds records which were taken out is not among them, however well it scores; nor is a kind `passed_over`.
    """

    def __init__(self, options: TrainOptions, passed_over: Collection[str] = ()) -> None:
        self._options, self._passed_over = options, passed_over
        self._loaded: dict[object, Predictions | None] = {}
        self._before: dict[Path | None, list[Predictions]] = {}

    def look_past(self, first: Path | None, rivals: list[Predictions]) -> None:
        """While this cycle's own `first` model is in use, the models to beat are those that it replaced."""
        self._before[first] = rivals

    def to_beat(self) -> list[Predictions]:
        """What commands use now, and what is promoted. A run that `--output` names has only its own."""
        if self._options.output:
            return self._open(Run(self._options.output).kept_models())
        by_hand = self._options.task.store.read().by_hand
        return (self._open(by_hand.kept_models()[:1]) if by_hand else []) + self.in_use()

    def in_use(self) -> list[Predictions]:
        try:
            folder = self._options.task.store.read().sound_model()
        except DamagedModel as error:
            warn(f"The model in use cannot be compared, as {error.path} is damaged or missing.")
            return []
        return self._before[folder] if folder in self._before else self._open([folder] if folder else [])

    def _open(self, folders: list[Path]) -> list[Predictions]:
        found = []
        for folder in folders:
            key = folder.resolve(), identity(folder)
            if key not in self._loaded and not self._options.withdrawn.are_in(folder):
                self._loaded[key] = open_rival(folder, self._options.settings.device)
            if (rival := self._loaded.get(key)) and rival.model.kind not in self._passed_over:
                found.append(rival)
        return found


def open_rival(folder: Path, device: str) -> Predictions | None:
    """None if it cannot be scored."""
    try:
        rewriter = Rewriter.of_folder(folder, device)
    except DamagedModel as error:
        warn(f"{folder} cannot be compared, as {error.path} is damaged or missing.")
        return None
    return None if rewriter.usage.only_continues else Predictions(rewriter)


def judge(winner: Candidate, rivals: list[Predictions], trusts_new_records: bool) -> Judgement:
    """It must beat every rival, each as that was saved."""
    found = [_against(winner, rival, trusts_new_records) for rival in rivals] or [Judgement(True, "it is the first")]
    return next((judgement for judgement in found if not judgement.promote), found[0])


def record(cycle: Cycle, winner: Candidate, options: TrainOptions, takes_over: bool) -> Cycle:
    """A run that `--output` names has a store of its own, and its model enters the task's only if it `takes_over`."""
    store = options.task.store
    with store.editing() as catalog:
        if options.output:
            cycle = _record_in_named_run(cycle, winner, Run(options.output))
            if cycle.model and takes_over:
                store.add(catalog, cycle, partial(link_model, cycle.model))
            catalog.by_hand = cycle.run
        else:
            cycle = store.add(catalog, cycle, winner.write_model)
            if cycle.run and cycle.run == catalog.by_hand and not cycle.run.kept_models():
                catalog.by_hand = None  # All that it holds has now been judged, and has lost.
        catalog.opened, catalog.unfinished = cycle.run, []
    current = catalog.current
    if current and current.model and current.run and not options.output:
        _show_in_run(current.run, current.model)
    return cycle


def _record_in_named_run(cycle: Cycle, winner: Candidate, run: Run) -> Cycle:
    if run.kind() not in (None, winner.kind):  # A network that lost was trained where --output says.
        run.set_aside([entry for entry in run.folder.iterdir() if entry.name != "earlier"])
    store = Store.of_run(run)
    with store.editing() as catalog:
        cycle = store.add(catalog, cycle, winner.write_model)
    if cycle.model:
        run.show_as_best(cycle.model)
    return cycle


def _show_in_run(run: Run, model: Path) -> None:
    """Also for an earlier cycle that was cut off just after its promotion."""
    if run.header() and not (is_same_model(run.best, model) and run.verdict().best_is_promoted):
        run.show_as_best(model)


def _against(winner: Candidate, rival: Predictions, trusts_new_records: bool) -> Judgement:
    ours, theirs, records = winner.predictions.model, rival.model, rival.fair(winner.records)
    is_network = theirs.kind in NETWORK_KINDS
    is_scored_early = is_network and bool(theirs.held_out)
    holder = Entry(theirs.kind, records, rival.counts(records), is_network, is_scored_early=is_scored_early)
    is_newer = trusts_new_records and bool(np.setdiff1d(ours.seen.records, theirs.seen.records).size)
    challenger = replace(winner.entry(), has_newer_records=is_newer)
    decision = choose([holder, challenger])
    promote = decision.winner is challenger
    fell_behind = not promote and bool(decision.lead and decision.lead > 0)
    comparison = _comparison(winner.predictions, rival, records) if records else None
    return Judgement(promote, _reason(decision, promote, is_newer), fell_behind, comparison)


def _reason(decision: Decision, promote: bool, is_newer: bool) -> str:
    if decision.lead is None:
        return "it has learned from newer examples" if promote else "no held-out record can show that it is better"
    if not promote:
        return "it scores lower than the model in use" if decision.lead > 0 else "it is no better than the model in use"
    if decision.lead > 0:
        return "it scores higher than the model it replaces"
    gain = "has learned from newer examples" if is_newer else "was scored before it had learned from all"
    if not (is_newer or decision.winner.is_scored_early):
        gain = "is simpler"
    return f"it scores about as well as the model it replaces, and {gain}"


def _comparison(ours: Predictions, theirs: Predictions, records: list[Record]) -> Report:
    new, old, copy = ours.counts(records), theirs.counts(records), count_copying(records)
    moves, known = new[:, 1] - old[:, 1], theirs.model.seen.has_met(records)
    comparison: Report = {"previous": {**Scores.of(old).report(), "kind": theirs.model.kind, "rows": len(records)}}
    comparison |= {"fixed": int((moves > 0).sum()), "broken": int((moves < 0).sum())}
    for name, rows in ("earlier_records", known), ("new_records", ~known):
        if rows.any():
            before = Scores.of(old[rows]).report()
            comparison[name] = summarize(new[rows], copy[rows]) | {"previous": before, "previous_as_saved": before}
    return comparison
