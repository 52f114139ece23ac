"""A network's part in a cycle: its size and run, a short trial, the rest of its training, and a last fit on all."""

import math
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from statistics import median_high

from bytefalcon.console import note, silenced, warn
from bytefalcon.corpus.splits import record_key
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.choice import Entry
from bytefalcon.cycling.material import Material
from bytefalcon.cycling.options import Paused, TrainOptions
from bytefalcon.cycling.race import REFIT_SHARE, TRIAL_SHARE
from bytefalcon.cycling.resuming import place_to_go_on_from
from bytefalcon.cycling.sizing import fitting_size
from bytefalcon.cycling.train import finish_job, open_job
from bytefalcon.errors import DeviceFault, UserError
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import count as count_results
from bytefalcon.evaluation.metrics import selection_metric
from bytefalcon.files import Report, lock, move, read_json, write_json
from bytefalcon.learners import PRETRAINED_KINDS
from bytefalcon.learners.base import HeldOut, NetworkLearner
from bytefalcon.learners.decoding import Decoding
from bytefalcon.learners.language import WritesTokens
from bytefalcon.learners.networks import load_checkpoint
from bytefalcon.nn.config import DEFAULT_SIZE, Request, size_name
from bytefalcon.packing.sources import Sources
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runs import BEFORE_REFIT, Run, link_model
from bytefalcon.runtime.records import sample, size
from bytefalcon.training import distributed
from bytefalcon.training.checkpoints import State, drop_checkpoints
from bytefalcon.training.job import Job, Purpose
from bytefalcon.training.journal import TrainResult
from bytefalcon.training.settings import BUDGET, Settings
from bytefalcon.workspace import Task

GLANCE = 200, 20_000  # Records and characters, for a trial's score,
WHEN_SLOW = 100, 60_000  # and for the last score of a slow model.
# Loading a base, merging its adapters and trying it in int8 take as long as so many steps, and so many characters
# are scored in the time of one.
CLOSING_STEPS, CHARACTERS_A_STEP = 30, 2000
OUTGROWN = 3  # Times the present size, before a larger one is worth starting over for.
HALFWAY, HALFWAY_VERSION = "halfway.json", 1  # A trial's first score, in case the cycle is cut short after it.


@dataclass(kw_only=True, eq=False)
class NetworkCandidate(Candidate):
    """A new network is tried in a hidden folder, and moves to its `home` only if it is to be finished."""

    learner: NetworkLearner
    home: Run
    run: Run
    sources: Sources
    options: TrainOptions
    is_resumed: bool  # Whether an earlier command began to finish it.
    trial_gain: float = 0.0  # In points, over the second half of its trial.
    result: TrainResult = field(init=False, repr=False)
    _state: State | None = None  # Where its training stands, once this cycle has done some.
    _to_promote: Path | None = None

    @classmethod
    def open(
        cls,
        learner: NetworkLearner,
        run: Run | None,
        reason: str,
        material: Material,
        options: TrainOptions,
        locks: ExitStack,
    ) -> "NetworkCandidate":
        """In `run`, or else in the one that its kind and size name."""
        sources, request = material.sources_for(learner), replace(options.request, kind=learner.kind)
        parameters = request.size or DEFAULT_SIZE
        if not (run and run.header()):
            request = learner.completed(request, options.settings)
            if request.target is None and len(learner.sizes) > 1:
                with device_faults(learner.kind):
                    parameters = fitting_size(learner, sources, options)
                request = request if "hidden_size" in request.shape else replace(request, size=parameters)
        home = run or _free_or_ours(options.task, learner.run_name(parameters), request)
        locks.enter_context(lock(home.folder))
        return cls(
            kind=learner.kind,
            reason=reason,
            material=material,
            size=size_name(request.target) if request.target else None,
            learner=learner,
            home=home,
            run=home,
            sources=sources,
            options=replace(options, request=request),
            is_resumed=home in options.task.store.read().unfinished and home.kind() == learner.kind,
        )

    @property
    def is_finished(self) -> bool:
        return self._state is not None and self._state.finished and self.run == self.home

    @property
    def trained_in(self) -> Run:
        return self.run

    @property
    def is_pretrained(self) -> bool:
        return self.kind in PRETRAINED_KINDS

    @property
    def closing_seconds(self) -> float:
        """That it will still need to be scored, now that it has trained."""
        return self._closing_steps() * self.result.plan.spent / max(self.result.plan.steps, 1)

    def training_report(self) -> Report:
        return self.result.report()

    def entry(self) -> Entry:
        return replace(super().entry(), is_network=True, is_scored_early=self.material.data.small)

    def try_out(self, lost_seconds: float, wants_curve: bool) -> None:
        """Train for the start of its plan. Should it lead, it goes on as if it had never paused."""
        if self.home.header() is None:
            self.run = self.home.trial(self.kind)
            if (header := self.run.header()) and not self.options.request.fits(header.shape):
                shutil.rmtree(self.run.folder)
        note(f"Trying the {self.kind}.")
        halfway = self._halfway_score(lost_seconds) if wants_curve else None
        self._train(self._job(TRIAL_SHARE, lost_seconds))
        self._glance()
        if halfway is not None:
            self.trial_gain = self._untuned_score() - halfway

    def finish(self, lost_seconds: float) -> None:
        """`lost_seconds` of the budget have gone to other learners."""
        self._move_home()
        job = self._job(1.0, lost_seconds if self._state is None else 0.0)
        if self._state is not None:
            job.state.plan.give_up(lost_seconds)
        self._train(job)

    def finish_in(self, seconds: float) -> None:
        """For a runner-up, which has only what the leader left."""
        note(f"The {self.kind} gets the time that is left.")
        self._move_home()
        job = self._job(1.0, 0.0)
        job.state.plan.seconds = job.state.plan.spent + seconds
        self._train(job)

    def score_at_last(self, is_alone: bool) -> None:
        """A writer that has lost its way would take minutes over all the records, only to lose."""
        is_glanced_at = not (is_alone or self.material.data.small or self.is_pretrained)
        if is_glanced_at:
            self._glance()
        if not is_glanced_at or self.beats_copying():
            self._score_fully()
        self._keep_final()

    def complete(self) -> None:
        if self.predictions.model.usage.threshold() == 1 and len(self.records) < len(self.material.data.held_out):
            self._score_fully()
            self._keep_final()

    def write_model(self, folder: Path) -> None:
        try:
            with device_faults(self.kind):
                self._to_promote = self._to_promote or self._refitted()
        except DeviceFault as fault:
            warn(f"It has not learned the held-out records. {fault}")
            self._to_promote = self.run.final
        link_model(self._to_promote, folder)

    def close(self, fell_behind: bool) -> None:
        """A trial's folder goes. A run keeps its weights for a later cycle to build on, without the checkpoints."""
        if self.run != self.home:
            shutil.rmtree(self.run.folder, ignore_errors=True)
        elif self._state:
            self.run.revise_verdict(step=self._state.global_step, go_on_from_best=fell_behind)
            shutil.rmtree(self.run.refit, ignore_errors=True)
            (self.run.folder / HALFWAY).unlink(missing_ok=True)
            keeps_checkpoints = "keep_checkpoints" in self._state.chosen or self.learner.reads_stream
            if self.is_finished and not keeps_checkpoints:
                drop_checkpoints(self.run)
                self.result = replace(self.result, final_checkpoint=str(self.run.final))

    def advice(self) -> list[str]:
        """What to type when the corpus has outgrown the run's size."""
        if not self.result.progress.first_step or len(self.learner.sizes) < 2:
            return []
        fitting = fitting_size(self.learner, self.sources, self.options)
        if fitting >= OUTGROWN * self.result.parameters["total"] * 0.9:
            flags = f"--kind {self.kind} --size {size_name(fitting)}"
            return [f"This corpus can feed a larger model; add `{flags}` to start one."]
        return []

    @contextmanager
    def timed(self) -> Iterator[None]:
        with super().timed(), device_faults(self.kind):
            yield

    def _job(self, until: float, lost_seconds: float) -> Job:
        """Only a new plan gives up the `lost_seconds`. One that is resumed has done so already."""
        with self.timed():
            start = place_to_go_on_from(self.run, self.kind, self.options, self.sources, self.material.pack_fingerprint)
            purpose = Purpose(
                cycle=True, boundary=self.material.data.boundary, until=until, closing_steps=self._closing_steps()
            )
            job = open_job(self.run, start, self.sources, self.options, purpose, quiet=self._state is not None)
        if job.state is not start.state:
            plan = job.state.plan
            for_refit = (plan.seconds or 0) * REFIT_SHARE if self.material.data.small else 0
            plan.give_up(lost_seconds + for_refit)
        return job

    def _closing_steps(self) -> int:
        """Where a last fit follows, which is half as long as the training, two steps fewer save the time of three."""
        if not self.is_pretrained:
            return 0
        data = self.material.data
        steps = CLOSING_STEPS + sum(map(size, sample(data.held_out, *WHEN_SLOW))) / CHARACTERS_A_STEP
        return round(steps * (1 - REFIT_SHARE) if data.small else steps)

    def _train(self, job: Job) -> None:
        is_trial = job.spec.purpose.until < 1
        with self.options.task.store.editing() as catalog:
            catalog.opened = self.run
            if not is_trial and self.run not in catalog.unfinished:
                catalog.unfinished.append(self.run)
        with self.timed():
            self.result, self._state = finish_job(job), job.state
        if self.result.interrupted or not (is_trial or self.result.finished):
            raise Paused(self.result.report())

    def _move_home(self) -> None:
        if self.run != self.home or self.home.header() is None:
            note(f"Starting a new {self.kind} in {self.home.folder}: {self.reason}.")
        if self.run != self.home:
            self.home.folder.mkdir(exist_ok=True)
            for entry in sorted(self.run.folder.iterdir(), key=lambda entry: entry != self.run.initial):
                move(entry, self.home.folder / entry.name)
            shutil.rmtree(self.run.folder)
        self.run = self.home

    def _halfway_score(self, lost_seconds: float) -> float:
        job, path = self._job(TRIAL_SHARE / 2, lost_seconds), self.run.folder / HALFWAY
        plan = {"format_version": HALFWAY_VERSION, "data": job.state.pack, "first_step": job.state.plan.first_step}
        with suppress(OSError, UserError):
            if plan.items() <= (saved := read_json(path)).items():
                return saved["score"]
        self._train(job)
        self._glance()
        write_json(path, plan | {"score": self._untuned_score()})
        return self._untuned_score()

    def _untuned_score(self) -> float:
        """With no threshold. A young model's best threshold is to change nothing, which shows no progress."""
        if not self.records:
            return 0.0
        return selection_metric(count_results(self.records, self.predictions.unguarded(self.records)))

    def _glance(self) -> None:
        """Score it on a few of the shorter records."""
        data = self.material.data
        middle = median_high(map(size, data.held_out))
        takes_all = data.small and data.has_short_texts  # A young writer would take minutes over a long one.
        records = list(sample((record for record in data.held_out if size(record) <= middle or takes_all), *GLANCE))
        rewriter = self._rewriter(Path(self.result.final_model))
        if isinstance(rewriter.model, WritesTokens):
            longest = max(len(record.output.encode()) for record in records)
            rewriter.model.decoding = Decoding(max_new_tokens=longest + 2)
        with silenced():  # That the limit was reached is no news to the user.
            self.score(Predictions(rewriter), records)

    def _score_fully(self) -> None:
        rewriter, held_out = self._rewriter(self.run.final), self.material.data.held_out
        with self.timed():
            rewriter.model.speed_up(held_out)
        self.score(Predictions(rewriter), list(sample(held_out, *WHEN_SLOW)) if rewriter.model.is_slow else held_out)

    def _keep_final(self) -> None:
        """With its thresholds, and with where training stands, so that no checkpoint is needed to go on."""
        assert self._state
        self.predictions.model.save(self.run.final, self._state.save)

    def _refitted(self) -> Path:
        """A small corpus cannot spare its held-out records, so training goes on with them included.

        The result keeps the judged model's predictions, and the model itself, which the next cycle starts from.
        """
        if not (self.material.data.small and self.records and self._state):
            return self.run.final
        refit = Run(self.run.refit)
        shutil.rmtree(refit.folder, ignore_errors=True)
        steps = Settings.of(additional_steps=math.ceil(self.result.plan.steps * REFIT_SHARE / (1 - REFIT_SHARE)))
        settings = steps.over(Settings.of(**self._state.chosen).over(self.options.settings).without(*BUDGET, "stop_at"))
        options, purpose = replace(self.options, settings=settings), Purpose(cycle=True, boundary=0)
        note("Training on the held-out records too.")
        start = load_checkpoint(self.run.final)._replace(state=State(self._state.global_step))
        result = finish_job(open_job(refit, start, self.sources, options, purpose, quiet=True))
        if not result.finished:
            raise Paused(replace(self.result, finished=False, interrupted=True).report())
        after = Predictions(self._rewriter(refit.final))
        if selection_metric(after.counts(self.records)) < selection_metric(self.predictions.counts(self.records)):
            note("That made it worse on those very records, so the model from before is the one kept.")
            return self.run.final
        beside = self.predictions.beside(self.material.baseline, self.records)
        made = map(HeldOut, self.predictions.guarded(self.records), beside)
        after.model.held_out = dict(zip(map(record_key, self.records), made, strict=True))
        after.model.save(refit.final, lambda folder: link_model(self.run.final, folder / BEFORE_REFIT))
        self.result = replace(self.result, refit_steps=result.plan.steps)
        return refit.final

    def _rewriter(self, folder: Path) -> Rewriter:
        with self.timed():
            return Rewriter.of_folder(folder, self.options.settings.device)


@contextmanager
def device_faults(kind: str) -> Iterator[None]:
    """Torch reports them all as a RuntimeError. Among several processes, one means that the others are lost too."""
    try:
        yield
    except RuntimeError as error:
        if distributed.world_size() > 1:
            raise
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        remedy = "run `bytefalcon doctor`, or pass --device cpu"
        raise DeviceFault(f"The {kind} fails on this device ({cause}); {remedy}.") from error


def _free_or_ours(task: Task, name: str, request: Request) -> Run:
    """A cycle goes on in a run that an earlier one left, and never takes over another's."""
    for number in count(1):
        run = task.run(name if number == 1 else f"{name}-{number}")
        if (header := run.header()) is None:
            break
        is_ours = run.verdict().step is not None or run in task.store.read().unfinished
        if is_ours and header.kind == request.kind and request.fits(header.shape):
            break
    return run
