"""`train`: open a run, find where to start, run the loop, and report."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from bytefalcon import paths
from bytefalcon.console import note
from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock, write_json
from bytefalcon.model.folder import holds_model, is_classic_folder, read_config
from bytefalcon.model.runs import Run, copy_model, find_model, matching_run
from bytefalcon.model.sizes import DEFAULT_SIZE, Request
from bytefalcon.packing.sources import Sources, open_sources
from bytefalcon.training import distributed
from bytefalcon.training.checkpoints import Checkpoint, load_checkpoint, newest_checkpoint
from bytefalcon.training.creation import new_model, save_initial, started_from, usual_kind
from bytefalcon.training.grafting import warm_start
from bytefalcon.training.job import Job, prepare
from bytefalcon.training.journal import LOG, LOSSES
from bytefalcon.training.settings import Settings
from bytefalcon.training.trainer import Trainer

RESULT, SETTINGS = "training_result.json", "settings.json"
RESHAPING = {"hidden_size", "num_hidden_layers", "attention_every"}  # The rest of a shape follows from these.


@dataclass(frozen=True)
class TrainOptions:
    tokenizer: Path = paths.TOKENIZER
    packed: Path = paths.PACK
    output: Path | None = None  # The run's folder.
    resume: str = "auto"  # Or "none", or a path.
    request: Request = field(default_factory=Request)
    given: dict[str, Any] = field(default_factory=dict)  # By the names of `Settings`.
    donor: Path | None = None  # The model that a new run takes its first weights from.


def train(options: TrainOptions) -> Report:
    options = with_donor(options)
    sources, request = open_sources(options.packed), options.request
    other = None if options.resume in ("auto", "none") else load_checkpoint(find_model(Path(options.resume)))
    kind = other.model.config.kind if other else request.named_kind or usual_kind(sources.pairs)
    run = Run(options.output) if options.output else matching_run(request, "opened")
    run = run or Run.named(kind, request.size or DEFAULT_SIZE)
    with lock(run.folder):
        if options.resume != "auto":
            _make_way(run, other)
        require_agreement(run, request)
        start = other or starting_point(run, kind, options, sources)
        return run_job(prepare(run, start, sources, options.given, cycle=False))


def with_donor(options: TrainOptions) -> TrainOptions:
    """With `--from`, the new run is by default of the donor's kind and shape, and named after the donor's."""
    if options.donor is None:
        return options
    if options.resume not in ("auto", "none"):
        raise UserError("--from starts a new run and --resume goes on with one; give one of them.")
    donor, request = find_model(options.donor), options.request
    config = read_config(donor)
    kind = request.named_kind or config.kind
    same = kind == config.kind and not request.target and not request.shape.keys() & RESHAPING
    request = replace(request, kind=kind, shape={**config.shape, **request.shape} if same else request.shape)
    home = next(
        (folder for folder in donor.resolve().parents if folder.parent == paths.RUNS.resolve()), donor.resolve()
    )
    return replace(options, donor=donor, request=request, output=options.output or paths.RUNS / f"{home.name}-tuned")


def starting_point(run: Run, kind: str, options: TrainOptions, sources: Sources) -> Checkpoint:
    """The newest checkpoint, or else what `init` wrote, or else a new model of this kind."""
    if run.config() is None:
        seed = options.given.get("seed", Settings.seed)
        model = new_model(kind, options.request, options.tokenizer, sources.context_length, seed)
        for pack in sources.packs.values():
            pack.require_tokenizer(model.tokenizer)
        save_initial(model, run.initial, origin=warm_start(model, options.donor) if options.donor else None)
    elif options.donor:
        note(f"{run.folder} has begun already and goes on as it is; to start again --from there, name a new --output.")
    return newest_checkpoint(run) or load_checkpoint(run.initial)


def require_agreement(run: Run, request: Request) -> None:
    """The classic script ignored shape flags on a resume, and its users' scripts always pass them."""
    if (config := run.config()) is None:
        return
    if request.named_kind not in (None, config.kind):
        raise UserError(f"{run.folder} holds a model of kind {config.kind}; name a new run with --output.")
    if differing := [name for name, value in request.shape.items() if getattr(config, name) != value]:
        note(f"{run.folder} keeps its own {', '.join(differing)}; for another shape, name a new run with --output.")


def _make_way(run: Run, start: Checkpoint | None) -> None:
    """Starting anywhere but at the newest checkpoint overwrites nothing: what came later is set aside."""
    checkpoints = run.checkpoints()
    if start and start.folder.resolve().is_relative_to(run.folder.resolve()):
        later = [folder for step, folder in checkpoints.items() if step > start.state.global_step]
        run.set_aside([*later, run.final] if later and start.folder.resolve() != run.final.resolve() else later)
    elif run.trained_models():
        names = "initial", "best", "final", "checkpoints", "history", LOG, LOSSES, RESULT
        run.set_aside(run.folder / name for name in names)


def run_job(job: Job) -> Report:
    distributed.broadcast(job.spec, before_training=True)
    run, state, trainer = job.run, job.state, Trainer(job)
    if state.finished and not state.cycle:
        note(f"{run.folder} is already at step {state.global_step:,}; raise --max-steps or --epochs to train further.")
    elif is_classic_folder(job.origin):
        note(f"Going on from the classic {job.origin}. Its optimizer state is a pickle, so that starts afresh.")
    run.keep_classic_models()
    run.remember("opened")
    write_json(run.folder / SETTINGS, {"format_version": 1, **asdict(job.settings), "dtype": job.device.precision})
    try:
        trainer.run()
    finally:
        trainer.journal.status("finished" if state.finished else "stopped", **trainer.facts())
    if state.finished and not state.cycle and not holds_model(run.best):
        copy_model(run.final, run.best)  # Nothing is held out, so the only model is the best.
    counts = "global_step", "tokens_seen", "best_validation_loss", "nonfinite_events"
    report = {
        "run": str(run.folder),
        "kind": job.model.config.kind,
        "state": {name: getattr(state, name) for name in counts},
        "plan": asdict(state.plan),
        "finished": state.finished,
        "interrupted": trainer.interrupted and not state.finished,
        **trainer.facts(),
        "recoveries": state.recoveries,
        "left_out": job.sampler.left_out,
        "sources": job.sources.weights,
        "from": started_from(run),
        "parameters": job.model.parameters(),
        "device": job.device.name,
        "devices": distributed.world_size(),
        "dtype": job.device.precision,
        "optimizer_backend": trainer.stepper.optimizer.backend,
        "compile_status": trainer.stepper.compiler.status,
        "final_checkpoint": str(trainer.safe_folder),
        "final_model": str(run.final if state.finished else trainer.safe_folder),
    }
    write_json(run.folder / RESULT, report)
    return report
