"""A seconds-long trial of the whole path, in a scratch folder that is then deleted."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bytefalcon.corpus.sync import memory, sync
from bytefalcon.corpus.written import Written
from bytefalcon.cycling.cycle import CycleOptions, cycle
from bytefalcon.cycling.options import TrainOptions, matching_run, request_for
from bytefalcon.files import Report
from bytefalcon.learners import NETWORK_KINDS
from bytefalcon.registry import Registry
from bytefalcon.runs import Run
from bytefalcon.training.settings import BUDGET, Settings

STEPS, RECORDS = 5, 200


def smoke_train(options: TrainOptions) -> Report:
    from bytefalcon.cycling.train import train  # A cycle may need no torch, and this always does.

    resume = options.resume if options.resume in ("auto", "none") else str(Path(options.resume).resolve())
    trial = replace(_trial(options), packed=options.packed.resolve(), resume=resume)
    with _scratch(options.tokenizer) as tokenizer:
        return {**train(replace(trial, tokenizer=tokenizer)), "smoke": True}


def smoke_cycle(options: CycleOptions) -> Report:
    """All of the inbox is read, since a bad file is what a trial is most likely to find."""
    real, trial = options.sync, _trial(options.train)
    trial = replace(trial, settings=trial.settings.without("mix"))  # The scratch folder holds the pairs alone.
    inbox, data, flags = (
        real.inbox and real.inbox.resolve(),
        real.data.resolve(),
        memory(real.work_dir, real.data).resolve(),
    )
    written = Written(real.work_dir, real.data).path.resolve()
    scratch = replace(real, data=Path("corpus.jsonl"), work_dir=Path("work"), archive=None, audit=None, backup=False)
    with _scratch(options.train.tokenizer) as tokenizer:
        copies = scratch.data, memory(scratch.work_dir, scratch.data), Written(scratch.work_dir, scratch.data).path
        for source, copy in zip((data, flags, written), copies, strict=True):
            if source.exists():
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(source, copy)
        synced = sync(replace(scratch, inbox=inbox))
        with scratch.data.open("rb") as file:
            Path("sample.jsonl").write_bytes(b"".join(islice(file, RECORDS)))
        sample = replace(scratch, inbox=None, data=Path("sample.jsonl"))
        trial = replace(trial, tokenizer=tokenizer, packed=Path("pack"))
        report = cycle(replace(options, sync=sample, train=trial, networks_only=True))
    return {**report, "sync": synced, "promoted": False, "model": None, "in_use": None, "smoke": True}


def _trial(options: TrainOptions) -> TrainOptions:
    """A new network of the shape that the real command would train."""
    request, source = options.request, options.init_from
    runs = [] if source else Registry.read().runs()
    run = Run(options.output) if options.output else matching_run(request, runs)
    if run and (header := run.header()) and header.kind in NETWORK_KINDS:
        request = request_for(header)
    settings = Settings.of(additional_steps=STEPS, eval_batches=1).over(options.settings.without(*BUDGET, "stop_at"))
    return replace(options, output=None, request=request, settings=settings, init_from=source and source.resolve())


@contextmanager
def _scratch(tokenizer: Path) -> Iterator[Path]:
    tokenizer = tokenizer.resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield tokenizer if tokenizer.exists() else Path("tokenizer")
