"""Making a network and training it in a run: `init` and `train`, and the parts of them that a cycle uses."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bytefalcon.console import counted, note, warn
from bytefalcon.cycling.options import TrainOptions, matching_run, network_learner, require_agreement
from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock, read_json, settled, write_json
from bytefalcon.learners import NETWORK_KINDS, PRETRAINED_KINDS
from bytefalcon.learners.base import kind_for_pack
from bytefalcon.learners.networks import NetworkModel, load_checkpoint, load_network
from bytefalcon.nn.config import DEFAULT_SIZE, Request
from bytefalcon.packing.build import PackOptions, pack_after_cycles
from bytefalcon.packing.sources import Sources, open_sources
from bytefalcon.packing.tokenizer import ByteTokenizer, build_tokenizer
from bytefalcon.packing.tokenizer_files import DEFINITION
from bytefalcon.runs import VERDICT, Run, holds_model, is_foreign
from bytefalcon.training.checkpoints import Checkpoint, newest_checkpoint
from bytefalcon.training.job import Job, Purpose, prepare
from bytefalcon.training.journal import LOG, LOSSES, RESULT, TrainResult
from bytefalcon.training.trainer import run_job
from bytefalcon.workspace import Task, find_model

USUAL_KIND = "writer"
INITIAL_REPORT = "initialization_report.json"
TOLERANCE = 0.1  # Of a size that was asked for.


def train(options: TrainOptions) -> Report:
    if options.request.base and not options.request.kind:
        options = replace(options, request=replace(options.request, kind=PRETRAINED_KINDS[0]))
    options = options.resolved()
    task, request = options.task, options.request
    pack_after_cycles(task, PackOptions(task.origin.data, options.tokenizer, options.packed))
    sources = open_sources(options.packed)
    other = None if options.resume in ("auto", "none") else load_checkpoint(find_model(Path(options.resume), task))
    kind = network_of(other).kind if other else request.named_kind or kind_for_pack(options.packed) or USUAL_KIND
    runs = [run for run in task.runs(task.store.read().opened) if run.kind() in NETWORK_KINDS]
    run = Run(options.output) if options.output else matching_run(request, runs)
    run = run or task.run(network_learner(kind).run_name(request.size or DEFAULT_SIZE))
    with lock(run.folder):
        if options.resume != "auto":
            _make_way(task, run, other)
        require_agreement(run, request)
        if not network_learner(kind if other else run.kind() or kind).pack_format:
            sources = sources.unpacked(options.tokenizer)
        job = open_job(run, other or starting_point(run, kind, options, sources), sources, options, Purpose())
        if job.state.finished:
            step = job.state.global_step
            note(f"{run.folder} is already at step {step:,}; raise --max-steps or --epochs to train further.")
        with task.store.editing() as catalog:
            catalog.opened = run
        result = finish_job(job)
        if result.finished:
            _make_default(task, run)
    return result.report()


def new_model(kind: str, request: Request, tokenizer_folder: Path, context_length: int, seed: int) -> NetworkModel:
    maker = network_learner(kind)
    if refusal := maker.refusal(request.shape_asked):
        raise refusal
    if not maker.pack_format:
        return maker.model_class().create(maker.configure(request, 0, context_length), seed)
    if not (settled(tokenizer_folder) / DEFINITION).exists():
        build_tokenizer(None, tokenizer_folder, context_length)
    tokenizer = ByteTokenizer.load(tokenizer_folder)
    config = maker.configure(request, tokenizer.vocab_size, context_length)
    return maker.model_class().create(config, seed, tokenizer=tokenizer)


def require_on_target(model: NetworkModel, request: Request) -> None:
    target, total = request.target or network_learner(model.kind).usual_target, model.config.sized_parameters()
    if target and abs(total - target) > TOLERANCE * target:
        raise UserError(
            f"That shape has {total:,} parameters, more than 10% off the target of {target:,}; "
            "change --target-parameters or the shape flags."
        )


def save_initial(model: NetworkModel, output: Path, force: bool = False, origin: Report | None = None) -> Report:
    """Only an untrained model is written over without `force`, and never a folder that holds no model."""
    report = model.report() | {"output": str(output), "from": origin}
    with lock(output):
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            if not holds_model(output):
                raise UserError(f"{output} already holds something else; name a new folder with --output.")
            if not force and not (output / INITIAL_REPORT).exists():
                raise UserError(f"{output} holds a trained model; name a new folder with --output, or pass --force.")
        model.save(output, lambda folder: write_json(folder / INITIAL_REPORT, report))
    return report


def starting_point(run: Run, kind: str, options: TrainOptions, sources: Sources) -> Checkpoint:
    """The newest checkpoint, or else what `init` wrote, or else a new model of this kind."""
    if run.header() is None:
        request = network_learner(kind).completed(options.request, options.settings)
        model = new_model(kind, request, options.tokenizer, sources.context_length, options.settings.seed)
        for pack in sources.packs.values():
            pack.require_tokenizer(ByteTokenizer.load(options.tokenizer))
        source = options.init_from
        save_initial(model, run.initial, origin=model.warm_start(load_network(source), source) if source else None)
    elif options.init_from:
        note(f"{run.folder} has begun already and goes on as it is; to start again --from there, name a new --output.")
    return newest_checkpoint(run, load_checkpoint) or load_checkpoint(run.initial)


def open_job(
    run: Run, start: Checkpoint, sources: Sources, options: TrainOptions, purpose: Purpose, quiet: bool = False
) -> Job:
    if refusal := network_learner(network_of(start).kind).refusal(replace(options, request=Request()).asked):
        raise refusal
    job = prepare(run, start, sources, options.settings, purpose, load_checkpoint)
    if job.state is start.state and not quiet:
        note(f"Resuming at step {job.state.global_step:,} of {job.state.plan.last_step:,}.")
    if job.sampler.left_out and not quiet:
        reason, remedy = job.model.unlearnable
        warn(f"Left out of training, as {reason}: {counted(job.sampler.left_out, 'record')}; {remedy}.")
    if is_foreign(job.origin) and not job.state.finished:
        note(f"Going on from the classic {job.origin}. Its optimizer state is a pickle, so that starts afresh.")
    return job


def finish_job(job: Job) -> TrainResult:
    job.run.keep_foreign_models()
    model, origin = network_of(job), None
    with suppress(OSError, UserError):
        origin = read_json(job.run.initial / INITIAL_REPORT).get("from")
    result = replace(run_job(job), kind=model.kind, parameters=model.parameters()._asdict(), origin=origin)
    write_json(job.run.folder / RESULT, result.report())
    return result


def network_of(holder: Checkpoint | Job) -> NetworkModel:
    """The trainer holds it as a mere `Trainable`."""
    assert isinstance(holder.model, NetworkModel)
    return holder.model


def _make_default(task: Task, run: Run) -> None:
    with task.store.editing() as catalog:
        catalog.by_hand, catalog.unfinished = run, []
    message = f"Commands now default to {run.models()[0]}."
    if catalog.in_use:
        message += f" A running server keeps to the promoted {catalog.in_use}, and `bytefalcon rollback` returns to it."
    note(message)


def _make_way(task: Task, run: Run, start: Checkpoint | None) -> None:
    """Starting anywhere but at the newest checkpoint overwrites nothing: what came later is set aside."""
    checkpoints = run.checkpoints()
    if start and start.folder.resolve().is_relative_to(run.folder.resolve()):
        later = [folder for step, folder in checkpoints.items() if step > start.state.global_step]
        run.set_aside([*later, run.final] if later and start.folder.resolve() != run.final.resolve() else later)
    elif run.models():
        names = "initial", "best", "trained", "final", "checkpoints", "history", VERDICT, LOG, LOSSES, RESULT
        with task.store.editing() as catalog:
            catalog.follow(run, to=run.set_aside(run.folder / name for name in names))
