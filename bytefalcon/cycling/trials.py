"""A network's entry in a cycle: its size and run, a short trial, the rest of its training, and a last fit on all."""

import math
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from statistics import median_high

from bytefalcon.console import note, silenced
from bytefalcon.corpus.splits import Dataset, record_key
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.options import TrainOptions
from bytefalcon.cycling.sizing import fitting_size
from bytefalcon.cycling.train import finish_job, network_of, open_job, starting_point
from bytefalcon.errors import UserError
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import selection_metric
from bytefalcon.files import lock, move
from bytefalcon.history import History
from bytefalcon.learners.base import HeldOut, NetworkLearner
from bytefalcon.learners.decoding import Decoding
from bytefalcon.learners.language import WritesTokens
from bytefalcon.learners.networks import load_checkpoint
from bytefalcon.nn.config import DEFAULT_SIZE, Request, size_name
from bytefalcon.packing.sources import Sources
from bytefalcon.registry import Registry
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runs import BEFORE_REFIT, DamagedModel, Run, before_refit, copy_model, holds_model
from bytefalcon.runtime.records import sample, size
from bytefalcon.training.checkpoints import Checkpoint
from bytefalcon.training.job import Purpose
from bytefalcon.training.settings import BUDGET, Settings

TRIAL_SHARE = 0.12  # Of a network's plan.
REFIT_SHARE = 1 / 3  # Of the time, and of all the steps.
GLANCE_ROWS, GLANCE_CHARACTERS = 200, 20_000
WHEN_SLOW_ROWS, WHEN_SLOW_CHARACTERS = 100, 60_000
OUTGROWN = 3  # Times the present size, before a larger one is worth starting over for.


@dataclass(kw_only=True, eq=False)
class NetworkCandidate(Candidate):
    """A new network is tried in a hidden folder, and moves to its `home` only if it leads."""

    learner: NetworkLearner
    home: Run
    data: Dataset
    sources: Sources
    options: TrainOptions
    tried: bool = False

    @classmethod
    def open(
        cls,
        learner: NetworkLearner,
        run: Run | None,
        reason: str,
        data: Dataset,
        sources: Sources,
        options: TrainOptions,
    ) -> "NetworkCandidate":
        """In `run`, or else in the one that its kind and size name."""
        request, parameters = replace(options.request, kind=learner.kind), options.request.size or DEFAULT_SIZE
        if not (run and run.header()):
            request = learner.settled(request, options.settings)
        if not (run and run.header()) and request.target is None and len(learner.sizes) > 1:
            parameters = fitting_size(learner, sources, options)
            request = request if "hidden_size" in request.shape else replace(request, size=parameters)
        home = run or _free_or_ours(learner.run(parameters), request)
        named = size_name(request.target) if request.target else None
        own = {"data": data, "sources": sources, "options": replace(options, request=request)}
        return cls(kind=learner.kind, run=home, reason=reason, size=named, learner=learner, home=home, **own)  # type: ignore[arg-type]

    def try_out(self, lost_seconds: float) -> None:
        """Train for the start of its plan. Should it lead, it goes on as if it had never paused."""
        if self.home.header() is None:
            self.run = Run(self.home.folder.with_name(f".{self.home.folder.name}.trial-{self.kind}"))
            if (header := self.run.header()) and not self.options.request.fits(header.shape):
                self.drop()
        note(f"Trying the {self.kind}.")
        with lock(self.run.folder):
            self._train(TRIAL_SHARE, lost_seconds)
        self.tried = True

    def finish(self, lost_seconds: float) -> None:
        """`lost_seconds` of the budget have gone to other learners."""
        if self.run != self.home:
            self.home.folder.mkdir(exist_ok=True)
            for entry in sorted(self.run.folder.iterdir(), key=lambda entry: entry != self.run.initial):
                move(entry, self.home.folder / entry.name)
            self.drop()
        if self.run != self.home or self.home.header() is None:
            note(f"Starting a new {self.kind} in {self.home.folder}: {self.reason}.")
        self.run = self.home
        self._train(1.0, lost_seconds)

    def drop(self) -> None:
        """For one that lost. A trial's folder goes; a run stays, for a later cycle to build on."""
        if self.run != self.home:
            shutil.rmtree(self.run.folder, ignore_errors=True)
        elif hasattr(self, "result"):
            History(self.run).mark_judged(self.result.progress.step)

    def glance(self) -> None:
        """Score it on a few of the shorter records. A writer that has lost its way would take minutes over them all."""
        middle = median_high(map(size, self.data.held_out))
        shorter = (each for each in self.data.held_out if size(each) <= middle or self.data.small)
        records = list(sample(shorter, GLANCE_ROWS, GLANCE_CHARACTERS))
        rewriter = self._rewriter(Path(self.result.final_model))
        if isinstance(rewriter.model, WritesTokens):
            rewriter.model.decoding = Decoding(max_new_tokens=2 + max(len(each.output.encode()) for each in records))
        with silenced():  # That the limit was reached is no news to the user.
            self.score(Predictions(rewriter), records)

    def score_fully(self) -> None:
        rewriter = self._rewriter(self.run.final)
        with self.timed():
            rewriter.model.speed_up(self.data.held_out)
        few = list(sample(self.data.held_out, WHEN_SLOW_ROWS, WHEN_SLOW_CHARACTERS))
        self.score(Predictions(rewriter), few if rewriter.model.is_slow else self.data.held_out)

    def conclude(self) -> None:
        self.predictions.model.save(self.run.final)

    def to_promote(self, baseline: Predictions) -> Path | None:
        """A small corpus cannot spare its held-out records, so training goes on with them included.

        The result keeps the judged model's predictions, and the model itself, which the next cycle starts from.
        """
        if not (self.data.small and self.records):
            return self.run.final
        refit, plan = Run(self.run.refit), self.result.plan
        shutil.rmtree(refit.folder, ignore_errors=True)
        steps = Settings.of(additional_steps=math.ceil(plan.steps * REFIT_SHARE / (1 - REFIT_SHARE)))
        settings = steps.over(self.options.settings.over(self._chosen).without(*BUDGET, "stop_at"))
        options, purpose = replace(self.options, settings=settings), Purpose(cycle=True, boundary=0)
        note("Training on the held-out records too.")
        with self.timed():
            start = load_checkpoint(self.run.final)
            result = finish_job(open_job(refit, start, self.sources, options, purpose, quiet=True))
        if not result.finished:
            self.result = replace(self.result, finished=False, interrupted=True)
            return None
        after = Predictions(self._rewriter(refit.final))
        if selection_metric(after.counts(self.records)) < selection_metric(self.predictions.counts(self.records)):
            note("That made it worse on those very records, so the model from before is the one kept.")
            return self.run.final
        made = map(HeldOut, self.predictions.guarded(self.records), self.predictions.beside(baseline, self.records))
        after.model.held_out = dict(zip(map(record_key, self.records), made, strict=True))
        after.model.save(refit.final, lambda folder: copy_model(self.run.final, folder / BEFORE_REFIT))
        self.result = replace(self.result, refit_steps=result.plan.steps)
        return refit.final

    def advice(self) -> list[str]:
        """What to type when the corpus has outgrown the run's size."""
        if not self.result.progress.first_step or len(self.learner.sizes) < 2:
            return []
        fitting = fitting_size(self.learner, self.sources, self.options)
        if fitting >= OUTGROWN * self.result.parameters["total"] * 0.9:
            flags = f"--kind {self.kind} --size {size_name(fitting)}"
            return [f"This corpus can feed a larger model; add `{flags}` to start one."]
        return []

    def _train(self, until: float, lost_seconds: float) -> None:
        with self.timed():
            purpose, start = Purpose(True, self.data.boundary, until), self._start()
            job = open_job(self.run, start, self.sources, self.options, purpose, quiet=self.tried)
            plan, self._chosen = job.state.plan, Settings.of(**job.state.chosen)
            if job.state is not start.state:
                plan.give_up(lost_seconds + (plan.seconds or 0) * REFIT_SHARE * self.data.small)
            elif self.tried:
                plan.give_up(lost_seconds)
            with Registry.editing() as registry:
                registry.opened, registry.unjudged = self.run, self.run if until == 1 else None
            self.result = finish_job(job)

    def _start(self) -> Checkpoint:
        """Training that has been judged goes on from the run's best model. Steps keep counting up either way."""
        run, history = self.run, History(self.run)
        history.settle()
        newest = starting_point(run, self.kind, self.options, self.sources)
        if network_of(newest).usage.only_continues and run.models():
            remedy = f"start from it with --from {shlex.quote(str(run.folder))}, or afresh with --output runs/NAME"
            raise UserError(f"{run.folder} has seen only plain text; {remedy}.")
        judged, withdrawn = history.judged_step == newest.state.global_step, self.options.withdrawn
        if not judged and not withdrawn.are_in(newest.folder):
            return newest
        state = newest.state.restarted()
        with suppress(DamagedModel):
            history.repair()
            if holds_model(run.best):
                newest = load_checkpoint(before_refit(run.best))
        if withdrawn.are_in(newest.folder):
            if not (earlier := withdrawn.last_without(run)):
                remedy = "start afresh with --output runs/NAME"
                raise UserError(f"{run.folder} began from a model that holds examples that were taken out; {remedy}.")
            newest = load_checkpoint(earlier)
        return newest._replace(state=state)

    def _rewriter(self, folder: Path) -> Rewriter:
        with self.timed():
            return Rewriter.load(folder, self.options.settings.device)


def _free_or_ours(named: Run, request: Request) -> Run:
    """A cycle goes on in a run that an earlier one left, and never takes over another's."""
    for number in count(1):
        run = Run(named.folder.with_name(named.folder.name + f"-{number}" * (number > 1)))
        if (header := run.header()) is None:
            break
        ours = History(run).judged_step is not None or run == Registry.read().unjudged
        if ours and header.kind == request.kind and request.fits(header.shape):
            break
    return run
