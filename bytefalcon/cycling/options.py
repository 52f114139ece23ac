"""What `train` and `cycle` are asked for, and which run and kinds that means. This file does not import torch."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from bytefalcon import paths
from bytefalcon.console import warn
from bytefalcon.corpus.sync import SyncOptions
from bytefalcon.cycling.withdrawn import Withdrawn
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.learners import NETWORK_KINDS, PRETRAINED_KINDS
from bytefalcon.learners.base import Learner, NetworkLearner, learner
from bytefalcon.nn.config import Request
from bytefalcon.runs import Header, Run, read_header
from bytefalcon.training.settings import Settings
from bytefalcon.workspace import Task, find_model

RESHAPING = {"hidden_size", "num_hidden_layers", "attention_every"}  # The rest of a shape follows from these.


@dataclass(frozen=True)
class TrainOptions:
    task: Task
    tokenizer: Path
    packed: Path
    output: Path | None = None  # The run's folder.
    resume: str = "auto"  # Or "none", or a path.
    request: Request = field(default_factory=Request)
    settings: Settings = field(default_factory=Settings)
    init_from: Path | None = None  # The model that a new run takes its first weights from.
    withdrawn: Withdrawn = field(default_factory=Withdrawn)  # What a cycle's starting point must not hold.

    @property
    def asked(self) -> list[str]:
        """The names of the flags that turn something on."""
        return self.request.shape_asked + [name for name, value in self.settings.flags.items() if value]

    def allows(self, maker: Learner) -> bool:
        if maker.kind in PRETRAINED_KINDS and not self.request.base:
            return False
        return not maker.refusal(self.asked) and (maker.reads_plain_text or self.settings.mix is None)

    def resolved(self) -> "TrainOptions":
        """With the kind, shape and run that its other flags imply."""
        options = replace(self, request=with_implied_kind(self.request))
        return options._like(find_model(self.init_from, self.task)) if self.init_from else options

    def _like(self, source: Path) -> "TrainOptions":
        """With `--from`, the new run is by default of that model's kind and shape, and named after its run."""
        if self.resume not in ("auto", "none"):
            raise UserError("--from starts a new run and --resume goes on with one; give one of them.")
        header, request = read_header(source), self.request
        kind = network_learner(request.named_kind or header.kind).kind
        if kind == header.kind and not request.target and not request.shape.keys() & RESHAPING:
            request = replace(request, shape=request_for(header).shape | request.shape)
        runs = self.task.place(paths.RUNS).resolve()
        homes = (folder for folder in source.resolve().parents if folder.parent == runs)
        output = self.output or self.task.run(f"{next(homes, source.resolve()).name}-tuned").folder
        return replace(self, init_from=source, request=replace(request, kind=kind), output=output)


@dataclass(frozen=True)
class CycleOptions:
    sync: SyncOptions
    train: TrainOptions
    validation_ratio: float | None = None
    context_length: int | None = None  # None: that of the pack already there.
    test_ratio: float | None = None
    networks_only: bool = False  # Unless a kind is named.
    distill: bool | None = None  # None: as in the last cycle.
    quick_only: bool = False

    def for_task(self, task: Task) -> "CycleOptions":
        """With that task's own places for the usual ones."""
        tokenizer, packed = task.place(self.train.tokenizer), task.place(self.train.packed)
        train = replace(self.train, task=task, tokenizer=tokenizer, packed=packed)
        return replace(self, sync=self.sync.placed(task.place), train=train)


class Paused(Exception):
    """Training stopped before its end, by a signal or by `--stop-at`. The same command resumes it."""

    def __init__(self, training: Report) -> None:
        super().__init__()
        self.training = training


def with_implied_kind(request: Request) -> Request:
    """A flag that only one kind takes names that kind."""
    takers = [kind for kind in NETWORK_KINDS if not learner(kind).refusal(request.shape_asked)]
    return replace(request, kind=request.named_kind or (takers[0] if len(takers) == 1 else request.kind))


def request_for(header: Header) -> Request:
    """For another model of the same kind and shape. Its tokenizer gives the vocabulary."""
    return Request(header.kind, shape={name: value for name, value in header.shape.items() if name != "vocab_size"})


def network_learner(kind: str) -> NetworkLearner:
    if not isinstance(found := learner(kind), NetworkLearner):
        raise UserError(f"A {kind} model takes no steps; use `bytefalcon cycle` for it, or name another run or kind.")
    return found


def matching_run(request: Request, runs: list[Run]) -> Run | None:
    """The first that agrees with all that the user asked for. A trial's folder is hidden, and is no match."""
    for run in runs:
        if (header := run.header()) and request.named_kind in (None, header.kind) and request.fits(header.shape):
            kind = learner(header.kind)
            sized = request.size is None or (
                isinstance(kind, NetworkLearner) and run.folder.name == kind.run_name(request.size)
            )
            if sized and not run.folder.name.startswith("."):
                return run
    return None


def require_agreement(run: Run, request: Request) -> None:
    """The classic script ignored shape flags on a resume, and its users' scripts always pass them."""
    if (header := run.header()) is None:
        return
    if request.named_kind not in (None, header.kind):
        raise UserError(f"{run.folder} holds a model of kind {header.kind}; name a new run with --output.")
    if not replace(request, shape={}).fits(header.shape):
        raise UserError(f"{run.folder} stands on {header.shape['base']}; name a new run with --output.")
    if differing := [name for name, value in request.shape.items() if header.shape.get(name, value) != value]:
        warn(f"{run.folder} keeps its own {', '.join(differing)}; for another shape, name a new run with --output.")
