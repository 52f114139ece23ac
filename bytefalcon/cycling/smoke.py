"""A seconds-long trial of the whole path, in a scratch folder that is then deleted."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bytefalcon.corpus.sync import memory, sync
from bytefalcon.cycling.cycle import CycleOptions, cycle
from bytefalcon.files import Report
from bytefalcon.model.runs import Run, matching_run
from bytefalcon.model.sizes import Request
from bytefalcon.training.settings import BUDGET
from bytefalcon.training.train import TrainOptions, train

STEPS, RECORDS = 5, 200


def smoke_train(options: TrainOptions) -> Report:
    resume = options.resume if options.resume in ("auto", "none") else str(Path(options.resume).resolve())
    trial = replace(_trial(options), packed=options.packed.resolve(), resume=resume)
    with _scratch(options.tokenizer) as tokenizer:
        return {**train(replace(trial, tokenizer=tokenizer)), "smoke": True}


def smoke_cycle(options: CycleOptions) -> Report:
    """All of the inbox is read, since a bad file is what a trial is most likely to find."""
    real, trial = options.sync, _trial(options.train)
    trial.given.pop("mix", None)  # The scratch folder holds the pairs alone.
    inbox, data, flags = (
        real.inbox and real.inbox.resolve(),
        real.data.resolve(),
        memory(real.work_dir, real.data).resolve(),
    )
    scratch = replace(real, data=Path("corpus.jsonl"), work_dir=Path("work"), archive=None, audit=None, backup=False)
    with _scratch(options.train.tokenizer) as tokenizer:
        for source, copy in (data, scratch.data), (flags, memory(scratch.work_dir, scratch.data)):
            if source.exists():
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(source, copy)
        synced = sync(replace(scratch, inbox=inbox))
        with scratch.data.open("rb") as file:
            Path("sample.jsonl").write_bytes(b"".join(islice(file, RECORDS)))
        sample = replace(scratch, inbox=None, data=Path("sample.jsonl"))
        report = cycle(replace(options, sync=sample, train=replace(trial, tokenizer=tokenizer, packed=Path("pack"))))
    return {**report, "sync": synced, "promoted": False, "model": None, "smoke": True}


def _trial(options: TrainOptions) -> TrainOptions:
    """A new model of the shape that the real command would train."""
    request = options.request
    run = Run(options.output) if options.output else None if options.donor else matching_run(request, "trained")
    if run and (config := run.config()):
        request = Request(config.kind, shape=config.shape)
    given = {name: value for name, value in options.given.items() if name not in (*BUDGET, "stop_at")}
    given |= {"additional_steps": STEPS, "eval_batches": 1}
    return replace(options, output=None, request=request, given=given, donor=options.donor and options.donor.resolve())


@contextmanager
def _scratch(tokenizer: Path) -> Iterator[Path]:
    tokenizer = tokenizer.resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield tokenizer if tokenizer.exists() else Path("tokenizer")
