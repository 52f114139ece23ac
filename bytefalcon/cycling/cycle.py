"""Sync, pack, select, judge, promote. Whatever is missing is made on the way."""

import os
import shlex
import shutil
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from pathlib import Path

from bytefalcon.console import counted, note, warn
from bytefalcon.corpus.ledger import files_read
from bytefalcon.corpus.splits import MOST_HELD_OUT, Dataset, Seen, in_memory, read_learned
from bytefalcon.corpus.sync import SyncOptions, current_ledger, sync
from bytefalcon.cycling.base_flags import BaseFlags
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.distillation import FEWEST_TEXTS, MOST_TEXTS, Distillation, shortage
from bytefalcon.cycling.erasing import erase_undone
from bytefalcon.cycling.options import TrainOptions, matching_run, require_agreement
from bytefalcon.cycling.promotion import judge, open_rival
from bytefalcon.cycling.review import NOTHING, review
from bytefalcon.cycling.selection import Selection
from bytefalcon.cycling.suspects import suspect_batches
from bytefalcon.cycling.unlearning import Withdrawn
from bytefalcon.errors import UserError
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import Scores, count_copying, exact_match_interval, selection_metric
from bytefalcon.evaluation.report import evaluate, trust
from bytefalcon.files import Report, now
from bytefalcon.history import Cycle, History
from bytefalcon.learners import DIRECT_KINDS, PRETRAINED_KINDS
from bytefalcon.learners.base import kind_for_pack, learner
from bytefalcon.nn.config import Request
from bytefalcon.packing.build import PackOptions, edits_report, pack, pack_texts
from bytefalcon.packing.pack import ClassicPack, Pack, read_manifest
from bytefalcon.packing.sources import PAIRS, open_sources
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.privacy import as_private_as
from bytefalcon.registry import Registry, promoting, record, settle
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runs import Origin, Run, identity
from bytefalcon.runtime.records import Record

FEWEST_NEW = 10  # Held-out records, to tell that the new ones go badly.
GOOD_ENOUGH, MANY_RECORDS = 80, 20_000  # Exact match and training records, below which a base is suggested.


@dataclass(frozen=True)
class CycleOptions:
    sync: SyncOptions
    train: TrainOptions
    validation_ratio: float | None = None
    context_length: int | None = None  # None: that of the pack already there.
    test_ratio: float | None = None
    networks_only: bool = False  # Unless a kind is named.
    distill: bool | None = None  # None: as in the last cycle.

    @property
    def pack(self) -> PackOptions:
        context = PackOptions.context_length
        with suppress(UserError):
            context = read_manifest(self.train.packed)["fingerprint"]["context_length"]
        folders = self.sync.data, self.train.tokenizer, self.train.packed
        return PackOptions(*folders, self.context_length or context, self.validation_ratio, test_ratio=self.test_ratio)


def cycle(options: CycleOptions) -> Report:
    settle()
    remembered = BaseFlags.recall(options.sync.work_dir)
    flags = BaseFlags(options.train.request.base, options.distill).over(remembered)
    train = replace(options.train, request=replace(options.train.request, base=flags.base)).resolved()
    if options.distill and train.request.kind in PRETRAINED_KINDS:
        raise UserError("--distill puts a small model in use; leave out --kind, or name a small kind.")
    _run_and_kind(train)  # Flags that clash are refused before anything is read.

    synced = sync(options.sync)
    if not synced["unique_rows"]:  # No model can take the place of those that hold what was undone.
        erase_undone(options.sync, spare_in_use=False)
    with as_private_as([options.sync.data]):
        return _learn(options, train, flags, remembered, synced)


def _learn(
    options: CycleOptions, train: TrainOptions, flags: BaseFlags, remembered: BaseFlags, synced: Report
) -> Report:
    train = replace(train, withdrawn=Withdrawn.of(options.sync))
    outgoing = _outgoing(train)
    if train.withdrawn.keys:
        train.withdrawn.go_back(train.output)
    with current_ledger(options.sync.work_dir, options.sync.data) as ledger:
        unlabelled = list(islice(ledger.unlabelled(), MOST_TEXTS))
    distilling = flags.distill and len(unlabelled) >= FEWEST_TEXTS and train.request.kind not in PRETRAINED_KINDS
    passed_over = PRETRAINED_KINDS if distilling else ()
    run, only = _run_and_kind(train, passed_over)
    note(f"The corpus holds {counted(synced['unique_rows'], 'example')}, {synced['added']:,} of them new.")
    packed = pack(replace(options.pack, format=learner(only).pack_format if only else "records"))
    packed |= edits_report(train.packed, train.tokenizer)
    if train.settings.mix:
        packed["texts"] = pack_texts(options.pack)
    sources = open_sources(train.packed)
    data = _dataset(sources.packs[PAIRS], options)

    rivals = Rivals(train, passed_over)
    previous = next(iter(rivals.of(run)), None)
    suspects = suspect_batches(data.records, previous.model.seen, options.sync) if previous else []
    for suspect in suspects:
        warn(suspect["message"])

    with ExitStack() as locks:
        anew = flags != remembered and not (run and run == Registry.read().unjudged)
        exploring = not only and (anew or _time_to_explore(run, previous, data, synced["unique_rows"]))
        contest = train, data, sources, locks, run, only, exploring, options.networks_only
        selection = Distillation(*contest, unlabelled=unlabelled) if distilling else Selection(*contest)
        winner = selection.select()
        facts = {
            "data_sha256": synced["sha256"],
            "pack": sources.packs[PAIRS].fingerprint,
            "records": synced["unique_rows"],
            "files": _new_files(winner.run, options, synced),
            "suspect_batches": suspects,
        }
        Origin(options.sync.data, options.sync.work_dir).save(winner.run.folder)
        judged = _conclude(winner, selection, rivals, facts) if winner.result.finished else None
        distilled = selection.report(winner) if judged and isinstance(selection, Distillation) else None
    if judged:
        erase_undone(options.sync)
    if judged and flags != remembered:
        flags.remember(options.sync.work_dir)
    advice = [*selection.objections, *(shortage(len(unlabelled)) if flags.distill else [])]
    invited = bool(judged and not flags.base and _base_would_help(judged.evaluation, data))
    if judged:
        advice += selection.advice(winner) + winner.advice() + [_invitation(options.sync.inbox)] * invited

    registry = Registry.read()
    model = winner.run.models()[0] if train.output and winner.run.models() else registry.default_model()
    reviewed, cost = NOTHING, None
    if judged and model and outgoing:
        if judged.promoted:
            cost = _cost_of_unlearning(outgoing, winner.predictions, winner.records)
        elif earlier := open_rival(model, train.settings.device):
            cost = _cost_of_unlearning(outgoing, earlier, earlier.fair(winner.records))
    if judged and model and not (rewriter := Rewriter.load(model, train.settings.device)).usage.converses:
        reviewed = review(rewriter, previous.model.seen if previous else Seen(), data, unlabelled)
    return {
        "sync": synced,
        "pack": packed,
        "candidates": judged.candidates if judged else [],
        "choice": {"kind": winner.kind, "reason": winner.reason, "size": winner.size},
        "train": winner.result.report(),
        "evaluation": judged and judged.evaluation,
        "promoted": bool(judged and judged.promoted),
        "reason": judged.reason if judged else "training has not finished",
        "cycle": judged and judged.cycle,
        "suspect_batches": suspects,
        **(winner.predictions.model.insight() if judged else {"rule": [], "likely_typos": []}),
        "advice": advice,
        "base_would_help": invited,
        "distillation": distilled,
        **reviewed,
        **train.withdrawn.report(),
        "unlearning": cost,
        "model": model and str(model),
        "in_use": registry.in_use and str(registry.in_use.best),
    }


class Rivals:
    """The models that a winner must beat. Each is loaded once, unless another cycle replaces it meanwhile.

    One that holds records which were taken out is no rival, however well it scores; nor is a kind `passed_over`.
    """

    def __init__(self, options: TrainOptions, passed_over: Collection[str] = ()) -> None:
        self._options, self._passed_over = options, passed_over
        self._loaded: dict[object, Predictions | None] = {}

    def of(self, run: Run | None) -> list[Predictions]:
        """What commands use now, what is promoted, and what `train` left in the winner's own run.

        A run that `--output` names has only its own.
        """
        own = run.kept_models() if run else []
        if self._options.output:
            return self._open(own)
        manual, promoted = Registry.read().manual, run and History(run).current and run.best
        default = self._open(manual.kept_models()[:1]) if manual else []
        return list(dict.fromkeys(default + self.in_use() + self._open([each for each in own if each != promoted])))

    def in_use(self) -> list[Predictions]:
        run = Registry.read().in_use
        return self._open([run.best]) if run and History(run).current else []

    def _open(self, folders: list[Path]) -> list[Predictions]:
        folders = [each for each in folders if not (self._passed_over and Run(each.parent).kind() in self._passed_over)]
        folders = [folder for folder in folders if not self._options.withdrawn.are_in(folder)]
        keys = [(folder.resolve(), identity(folder)) for folder in folders]
        for folder, key in zip(folders, keys, strict=True):
            if key not in self._loaded:
                self._loaded[key] = open_rival(folder, self._options.settings.device)
        return list(filter(None, map(self._loaded.get, keys)))


def _run_and_kind(options: TrainOptions, passed_over: Collection[str] = ()) -> tuple[Run | None, str | None]:
    """The run to go on with, if any, and the kind if the flags, that run or the pack leave no choice."""
    request, registry = options.request, Registry.read()
    if request.kind in DIRECT_KINDS:
        request = Request(request.kind)  # It has no size or shape.
    runs = [each for each in registry.runs(registry.unjudged) if each.kind() not in passed_over]
    run = Run(options.output) if options.output else matching_run(request, runs)
    if run:
        require_agreement(run, request)
    if kind := run.kind() if run else None:
        return run, kind if request.named_kind or options.output or learner(kind).pack_format != "records" else None
    return run, request.named_kind if request.kind else kind_for_pack(options.packed)


def _outgoing(options: TrainOptions) -> Predictions | None:
    """The model that commands use, if it holds records that were taken out and so has to go."""
    if not options.withdrawn.keys:
        return None
    folder = next(iter(Run(options.output).models()), None) if options.output else Registry.read().default_model()
    return open_rival(folder, options.settings.device) if folder and options.withdrawn.are_in(folder) else None


def _cost_of_unlearning(before: Predictions, after: Predictions, records: list[Record]) -> Report | None:
    """The two on those of `records` that are fair to the model `before`, as all must be to the one `after`."""
    if not (fair := before.fair(records)):
        return None
    sides = {"before": before, "after": after}
    return {"rows": len(fair), **{name: Scores.of(side.counts(fair)).report() for name, side in sides.items()}}


def _base_would_help(evaluation: Report, data: Dataset) -> bool:
    poor = (evaluation["exact_match"] or 0) < GOOD_ENOUGH and len(data.train) < MANY_RECORDS
    return poor and any(learner(kind).is_worth_asking_for(data) for kind in PRETRAINED_KINDS)


def _invitation(inbox: Path | None) -> str:
    command = shlex.join(["bytefalcon", "cycle", "--inbox", str(inbox), "--base"])
    return f"On English prose a pretrained model would probably do better. `{command}` downloads one, of up to 1 GB."


def _dataset(held: Pack | ClassicPack, options: CycleOptions) -> Dataset:
    """Split as the pack is. A classic pack has a split of its own, which only the pack can tell."""
    recipe = held.manifest["fingerprint"]
    if isinstance(held, Pack):
        ratios = recipe["validation_ratio"], recipe["test_ratio"]
        read = partial(read_learned, options.sync.data, recipe.get("by_passage", False))
        return Dataset.split(read, *ratios, held.manifest["validation_ratio_chosen"])
    tokenizer = ByteTokenizer.load(options.train.tokenizer)
    train, validation = (held.records(split, tokenizer) for split in ("train", "validation"))
    return Dataset(in_memory(train), list(islice(validation, MOST_HELD_OUT)))


def _new_files(run: Run, options: CycleOptions, synced: Report) -> list[str]:
    """Since the last verdict. A cycle that was interrupted, or `sync-data`, may have been the one to read them."""
    earlier = Registry.read().cycles_of(run, named=bool(options.train.output))
    since = max((History(each).cycles[number].at for each, number in earlier), default="")
    as_typed = {Path(file["path"]).resolve(): file["path"] for file in synced["files"]}
    found = files_read(since, options.sync.work_dir, options.sync.data)
    return list(dict.fromkeys(as_typed.get(path) or os.path.relpath(path) for path in found))


def _time_to_explore(run: Run | None, previous: Predictions | None, data: Dataset, records: int) -> bool:
    """A network in use goes on alone, until the corpus has doubled or the new records go badly."""
    registry = Registry.read()
    if run is None or run.kind() in (None, *DIRECT_KINDS):
        return True
    history = History(run)
    if run != registry.in_use or run in (registry.manual, registry.unjudged) or not (previous and history.current):
        return False
    cycles = [History(each).cycles[number] for each, number in registry.cycles_of(run, named=False)]
    if records >= 2 * [cycles[0], *(each for each in cycles if each.explored)][-1].records:
        return True
    new = previous.fair(list(compress(data.held_out, ~previous.model.seen.has_met(data.held_out))))
    if len(new) < FEWEST_NEW:
        return False
    counts, usual = previous.counts(new), history.cycles[history.current].evaluation["exact_match"] or 0
    return exact_match_interval(counts)[1] < usual or selection_metric(counts) < selection_metric(count_copying(new))


def _conclude(winner: Candidate, selection: Selection, rivals: Rivals, facts: Report) -> Cycle | None:
    """Judge the winner, and record the verdict. None if the user interrupted that."""
    own, records, data, manual = winner.predictions, winner.records, selection.data, bool(selection.options.output)
    results, lookup = own.results(records), own.beside(selection.baseline, records) if records else None
    evaluation = evaluate(records, [each.text for each in results], lookup) | trust(records, results)
    with promoting():
        strict, beaten = bool(facts["suspect_batches"]), rivals.of(winner.run)
        verdict = judge(winner, beaten, data, strict)
        others = [rival for rival in rivals.in_use() if rival not in beaten]
        took_over = verdict.promote and judge(winner, others, data, strict).promote
        folder = winner.to_promote(selection.baseline) if verdict.promote else None
        if not winner.result.finished:
            return None
        entry = Cycle(
            cycle=Registry.read().next_cycle(winner.run, manual),
            at=now(),
            promoted=verdict.promote,
            step=winner.result.progress.step,
            reason=verdict.reason,
            evaluation=evaluation | {"min_confidence": own.rewriter.threshold()} | (verdict.comparison or {}),
            kind=winner.kind,
            candidates=[each.report() for each in selection.candidates],
            explored=selection.exploring,
            manual=manual,
            took_over=took_over,
            **facts,
        )
        record(winner.run, entry, folder)
    shutil.rmtree(winner.run.refit, ignore_errors=True)
    return entry
