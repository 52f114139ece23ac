"""One task's cycle, from its synced corpus to a verdict."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice

from bytefalcon import paths
from bytefalcon.console import counted, note
from bytefalcon.corpus import hints
from bytefalcon.corpus.hints import Hints
from bytefalcon.corpus.sync import current_ledger
from bytefalcon.corpus.word_list import current_words
from bytefalcon.cycling.base_flags import BaseFlags
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.contest import Contest
from bytefalcon.cycling.distillation import MOST_TEXTS, Distillation
from bytefalcon.cycling.erasing import erase_undone
from bytefalcon.cycling.first_model import put_first_model_in_use
from bytefalcon.cycling.lineup import Lineup
from bytefalcon.cycling.material import Material
from bytefalcon.cycling.options import CycleOptions, Paused
from bytefalcon.cycling.outcome import Outcome, describe_cycle, paused_report
from bytefalcon.cycling.promotion import Incumbents, judge, record
from bytefalcon.cycling.suspects import suspect_batches
from bytefalcon.cycling.unlearning import go_back
from bytefalcon.cycling.withdrawn import Withdrawn
from bytefalcon.errors import UserError
from bytefalcon.files import Report, is_locked, lock
from bytefalcon.learners import NETWORK_KINDS, PRETRAINED_KINDS
from bytefalcon.runs import Origin, Run
from bytefalcon.runtime.records import Prompt
from bytefalcon.store import Cycle
from bytefalcon.workspace import Task


def learn(options: CycleOptions, synced: Report) -> Report:
    options, flags = _with_what_is_remembered(options)
    task, unlabelled = options.train.task, _unlabelled(options)
    outgoing = go_back(options.train)
    note(f"The corpus holds {counted(synced['unique_rows'], 'example')}, {synced['added']:,} of them new.")

    distillation = Distillation(options.train, unlabelled, is_asked_for=bool(flags.distill))
    lineup = Lineup.of(options.train, distillation.passed_over)
    material = Material.gather(
        options, synced["sha256"], lineup.only, hints_of(Origin(options.sync.data, options.sync.work_dir))
    )
    incumbents = Incumbents(options.train, distillation.passed_over)
    previous = next(iter(incumbents.to_beat()), None)
    suspects = suspect_batches(material.data.records, previous.model.seen, options.sync) if previous else []
    has_new_flags = flags != BaseFlags.recall(options.sync.work_dir)
    lineup = lineup.opened_if_due(task.store.read(), previous, synced["unique_rows"], material.data, has_new_flags)

    with ExitStack() as locks:
        contest = Contest(material, lineup, locks)
        try:
            contest.fit_quick_learners()
            first = None
            if contest.needs_networks():
                first = put_first_model_in_use(contest, incumbents, synced, suspects)
                material.distilled = distillation.records(material, locks) or contest.made_examples()
                contest.race_networks(distillation.student_options)
            winner = contest.winner()
            if first and not judge(winner, incumbents.to_beat(), trusts_new_records=not suspects).promote:
                winner = first
                winner.complete()
            cycle = _conclude(winner, contest, incumbents, synced, suspects)
        except Paused as pause:
            return paused_report(material, synced, pause.training, suspects)
        distillation.close()

    erase_undone(task, options.sync)
    if has_new_flags:
        flags.remember(options.sync.work_dir)
    return Outcome(cycle, winner, contest, distillation, previous, outgoing).report(synced)


def check_flags(options: CycleOptions) -> None:
    """Those that clash are refused before anything is read."""
    train = _with_remembered_flags(options)[0].train
    if options.distill and train.request.kind in PRETRAINED_KINDS:
        raise UserError("--distill puts a small model in use; leave out --kind, or name a small kind.")
    if Lineup.of(train).only in NETWORK_KINDS and options.quick_only:
        raise UserError("--quick trains no network, and the other flags call for one; leave it out.")


def _conclude(
    winner: Candidate, contest: Contest, incumbents: Incumbents, synced: Report, suspects: list[Report]
) -> Cycle:
    """Judge the winner, write the verdict down, and clear away what no later cycle needs."""
    options, named = contest.material.options, contest.lineup.named
    if named:
        contest.locks.enter_context(lock(named.folder))
    with options.train.task.store.locked():
        judgement = judge(winner, incumbents.to_beat(), trusts_new_records=not suspects)
        takes_over = bool(named and judgement.promote and judge(winner, incumbents.in_use(), not suspects).promote)
        cycle = describe_cycle(winner, judgement, contest, synced, suspects)
        cycle = record(cycle, winner, options.train, takes_over)
    if cycle.run:
        Origin(options.sync.data, options.sync.work_dir).save(cycle.run.folder)
    for candidate in contest.candidates:
        candidate.close(fell_behind=judgement.fell_behind if candidate is winner else True)
    _drop_abandoned_trials(options.train.task)
    return cycle


def _drop_abandoned_trials(task: Task) -> None:
    """Those that lost in a cycle which was then cut short."""
    for folder in task.place(paths.RUNS).glob(".*.trial-*/"):
        if not is_locked(Run(folder).home.folder):
            shutil.rmtree(folder, ignore_errors=True)


def _with_remembered_flags(options: CycleOptions) -> tuple[CycleOptions, BaseFlags]:
    flags = BaseFlags(options.train.request.base, options.distill).over(BaseFlags.recall(options.sync.work_dir))
    train = replace(options.train, request=replace(options.train.request, base=flags.base)).resolved()
    return replace(options, train=train), flags


def _with_what_is_remembered(options: CycleOptions) -> tuple[CycleOptions, BaseFlags]:
    """The flags of earlier cycles, and the records that were taken out."""
    options, flags = _with_remembered_flags(options)
    return replace(options, train=replace(options.train, withdrawn=Withdrawn.of(options.sync))), flags


def hints_of(origin: Origin) -> Hints:
    with current_ledger(origin.work_dir, origin.data) as ledger:
        return Hints(ledger.column(hints.MOST_TEXTS, hints.LONGEST_TEXT), current_words(origin.work_dir))


def _unlabelled(options: CycleOptions) -> list[Prompt]:
    with current_ledger(options.sync.work_dir, options.sync.data) as ledger:
        return list(islice(ledger.unlabelled(), MOST_TEXTS))
