"""A seconds-long trial of the whole path, in a scratch folder that is then deleted."""

import shutil
import tempfile
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bytefalcon import paths
from bytefalcon.corpus.sync import SyncOptions, memory
from bytefalcon.corpus.written import Written
from bytefalcon.cycling.cycle import cycle
from bytefalcon.cycling.options import CycleOptions, TrainOptions, matching_run, request_for
from bytefalcon.files import Report
from bytefalcon.learners import NETWORK_KINDS
from bytefalcon.packing.build import PackOptions, pack_after_cycles
from bytefalcon.routing.intake import sync_tasks
from bytefalcon.runs import Run
from bytefalcon.training.settings import BUDGET, Settings
from bytefalcon.workspace import Task, Workspace

STEPS, RECORDS = 5, 200


def smoke_train(options: TrainOptions) -> Report:
    from bytefalcon.cycling.train import train  # A cycle may need no torch, and this always does.

    pack_after_cycles(options.task, PackOptions(options.task.origin.data, options.tokenizer, options.packed))
    with tempfile.TemporaryDirectory() as scratch:
        trial = _trial(options, Workspace(Path(scratch)).task())
        return {**train(replace(trial, packed=options.packed)), "smoke": True}


def smoke_cycle(options: CycleOptions) -> Report:
    """All of the inbox is read, since a bad file is what a trial is most likely to find."""
    with tempfile.TemporaryDirectory() as folder:
        scratch, real = Workspace(Path(folder)), options.sync
        task = scratch.task()
        usual = replace(real, data=paths.CORPUS, work_dir=paths.LEDGERS, archive=None, audit=None, backup=False)
        for source, copy in zip(_state(real), _state(usual.placed(task.place)), strict=True):
            if source.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
        synced = sync_tasks(scratch, usual, None).tasks[0].report

        sample = Path(folder, "sample.jsonl")
        with task.origin.data.open("rb") as file:
            sample.write_bytes(b"".join(islice(file, RECORDS)))
        trial = _trial(options.train, task)
        trial = replace(trial, settings=trial.settings.without("mix"))  # The scratch folder holds the pairs alone.
        small = replace(
            options, sync=replace(usual, inbox=None, data=sample, words=None), train=trial, networks_only=True
        )
        report = cycle(scratch, small)
    return {**report, "sync": synced, "promoted": False, "model": None, "in_use": None, "tasks": [], "smoke": True}


def _state(options: SyncOptions) -> list[Path]:
    """The files that decide how an inbox is read."""
    return [options.data, memory(options.work_dir, options.data), Written(options.work_dir, options.data).path]


def _trial(options: TrainOptions, scratch: Task) -> TrainOptions:
    """A new network of the shape that the real command would train."""
    request, runs = options.request, [] if options.init_from else options.task.runs()
    run = Run(options.output) if options.output else matching_run(request, runs)
    if run and (header := run.header()) and header.kind in NETWORK_KINDS:
        request = request_for(header)
    settings = Settings.of(additional_steps=STEPS, eval_batches=1).over(options.settings.without(*BUDGET, "stop_at"))
    tokenizer = options.tokenizer.resolve() if options.tokenizer.exists() else scratch.place(paths.TOKENIZER)
    placed = replace(options, task=scratch, tokenizer=tokenizer, packed=scratch.place(paths.PACK), output=None)
    return replace(placed, request=request, settings=settings)
