"""Sync, pack, train, judge, promote. Whatever is missing is made on the way."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from bytefalcon.console import counted, note
from bytefalcon.corpus.sync import SyncOptions, sync
from bytefalcon.cycling.choice import Choice, best_kind, choose_size
from bytefalcon.cycling.history import History
from bytefalcon.cycling.judge import Verdict, judge
from bytefalcon.cycling.suspects import suspect_batches
from bytefalcon.data.edits.mining import edits_report
from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock
from bytefalcon.hardware.device import choose_device
from bytefalcon.model.folder import DamagedModel, holds_model
from bytefalcon.model.runs import Run, matching_run
from bytefalcon.model.sizes import DEFAULT_SIZE, size_name
from bytefalcon.packing.build import PackOptions, pack, pack_texts
from bytefalcon.packing.pack import ClassicPack, Pack, open_pack, read_manifest
from bytefalcon.packing.sources import PAIRS, open_sources
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.training.checkpoints import Checkpoint, State, load_checkpoint
from bytefalcon.training.job import Job, prepare
from bytefalcon.training.schedule import CPU_MINUTES, GPU_MINUTES
from bytefalcon.training.train import TrainOptions, require_agreement, run_job, starting_point, with_donor

OUTGROWN = 3  # Times the present size, before a larger one is worth starting over for.
WRITERS_OWN = "mtp_loss_weight", "experts", "mix", "z_loss", "scheduled_sampling"


@dataclass(frozen=True)
class CycleOptions:
    sync: SyncOptions
    train: TrainOptions
    validation_ratio: float | None = None
    context_length: int | None = None  # None: that of the pack already there.
    test_ratio: float | None = None

    @property
    def pack(self) -> PackOptions:
        context = PackOptions.context_length
        with suppress(UserError):
            context = read_manifest(self.train.packed)["fingerprint"]["context_length"]
        folders = self.sync.data, self.train.tokenizer, self.train.packed
        return PackOptions(*folders, self.context_length or context, self.validation_ratio, test_ratio=self.test_ratio)


def cycle(options: CycleOptions) -> Report:
    options = replace(options, train=with_donor(options.train))
    request = options.train.request
    run = Run(options.train.output) if options.train.output else matching_run(request, "trained")
    if run:
        require_agreement(run, request)
    kind = _settled_kind(run, options)
    synced = sync(options.sync)
    note(f"The corpus holds {counted(synced['unique_rows'], 'example')}, {synced['added']:,} of them new.")
    packed = pack(replace(options.pack, format="classic" if kind == "classic" else "records"))
    packed |= edits_report(options.train.packed, options.train.tokenizer)
    if "mix" in options.train.given:
        packed["texts"] = pack_texts(options.pack)
    sources = open_sources(options.train.packed)
    held = sources.packs[PAIRS]
    choice = None
    if run is None or run.config() is None:
        run, options, choice = _choose(run, kind, options, held)
        kind = choice["kind"]
    assert kind is not None

    with lock(run.folder):
        history = History(run)
        history.settle()
        start = _start(starting_point(run, kind, options.train, sources), history)
        if start.model.usage.only_continues and run.trained_models():
            raise UserError(
                f"{run.folder} has seen only plain text; start from it with --from {shlex.quote(str(run.folder))}, "
                "or afresh with --output runs/NAME."
            )
        job = prepare(run, start, sources, options.train.given, cycle=True)
        suspects = suspect_batches(job.model, held, options.sync) if isinstance(held, Pack) else []
        for suspect in suspects:
            note(suspect["message"])
        trained = run_job(job)
        verdict = _conclude(job, history, synced, suspects) if trained["finished"] else None
    return {
        "sync": synced,
        "pack": packed,
        "choice": choice,
        "train": trained,
        "evaluation": verdict and verdict.evaluation,
        "promoted": bool(verdict and verdict.promote),
        "reason": verdict.reason if verdict else "training has not finished",
        "cycle": len(history.cycles) if verdict else None,
        "suspect_batches": suspects,
        "advice": _advice(job, options.train.given) if verdict and not choice else [],
        "model": str(run.trained_models()[0]) if run.trained_models() else None,
    }


def _settled_kind(run: Run | None, options: CycleOptions) -> str | None:
    """None leaves it to the corpus. A folder with a classic pack stays classic unless told otherwise."""
    if run and (config := run.config()):
        return config.kind
    request = options.train.request
    if request.kind is None and request.named_kind is None:
        with suppress(UserError):
            if isinstance(open_pack(options.train.packed), ClassicPack):
                return "classic"
    asked = request.shape | options.train.given
    return request.named_kind or ("writer" if any(map(asked.get, WRITERS_OWN)) else None)


def _choose(
    run: Run | None, kind: str | None, options: CycleOptions, held: Pack | ClassicPack
) -> tuple[Run, CycleOptions, Report]:
    request, tokenizer = options.train.request, ByteTokenizer.load(options.train.tokenizer)
    if kind is None:
        assert isinstance(held, Pack)
        picked = best_kind(held, tokenizer)
    else:
        picked = Choice(kind, "that is what the flags or the pack call for")
    size = request.size or DEFAULT_SIZE
    if picked.kind != "classic" and request.target is None:
        size = _fitting_size(picked.kind, held, options.train.given)
        if "hidden_size" not in request.shape:
            request = replace(request, size=size)
    run = run or Run.named(picked.kind, size)
    note(f"Starting a new {picked.kind} in {run.folder}: {picked.reason}.")
    choice = {**picked._asdict(), "size": request.target and size_name(request.target)}
    return (run, replace(options, train=replace(options.train, request=replace(request, kind=picked.kind))), choice)


def _fitting_size(kind: str, held: Pack | ClassicPack, given: dict[str, Any]) -> int:
    device = choose_device(given.get("device", "auto"))
    minutes = given.get("minutes") or (GPU_MINUTES if device.is_gpu else CPU_MINUTES)
    return choose_size(kind, held.manifest["train_tokens"], device, minutes)


def _start(newest: Checkpoint, history: History) -> Checkpoint:
    """Training that has been judged goes on from the promoted model. Steps keep counting up either way."""
    before = newest.state
    if not history.judged(before.global_step):
        return newest
    counts = before.global_step, before.tokens_seen, None, before.nonfinite_events
    state = State(*counts, before.pack, before.data_step)
    if holds_model(history.run.best):
        with suppress(DamagedModel):  # The judge says so.
            return load_checkpoint(history.run.best)._replace(state=state)
    return newest._replace(state=state)


def _conclude(job: Job, history: History, synced: Report, suspects: list[Report]) -> Verdict:
    verdict = judge(job, strict=bool(suspects))
    entry = {
        "step": job.state.global_step,
        "reason": verdict.reason,
        "data_sha256": synced["sha256"],
        "pack": job.pack.fingerprint,
        "records": synced["unique_rows"],
        "files": [file["path"] for file in synced["files"] if file["added"]],
        "suspect_batches": suspects,
        "evaluation": verdict.evaluation,
    }
    history.add(entry, job.run.final if verdict.promote else None)
    return verdict


def _advice(job: Job, given: dict[str, Any]) -> list[str]:
    """What to type when the corpus has outgrown the run's kind or size."""
    kind, held = job.model.config.kind, job.pack
    if kind == "classic" or not isinstance(held, Pack):
        return []
    if kind == "editor" and (better := best_kind(held, job.model.tokenizer)).kind != kind:
        return [f"This corpus now calls for a writer, as {better.reason}; add `--kind writer` to start one."]
    size = _fitting_size(kind, held, given)
    if size >= OUTGROWN * job.model.parameters()["total"] * 0.9:
        return [f"This corpus can feed a larger model; add `--kind {kind} --size {size_name(size)}` to start one."]
    return []
