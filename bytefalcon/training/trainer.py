"""The training loop, for every kind of network."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from typing import NamedTuple

import torch

from bytefalcon.console import Update, clock, progress, silenced, warn
from bytefalcon.errors import UserError
from bytefalcon.files import write_json
from bytefalcon.hardware.system import hot_gpu
from bytefalcon.runs import holds_model
from bytefalcon.training import distributed
from bytefalcon.training.batches import Batch
from bytefalcon.training.checkpoints import Loader, prune, save_checkpoint
from bytefalcon.training.compiler import repays_compiling
from bytefalcon.training.guard import Guard, Pace
from bytefalcon.training.job import Job, JobSpec, prepare
from bytefalcon.training.journal import Counts, Journal, Progress, TrainResult, Unwritten
from bytefalcon.training.prefetch import Prefetcher, usual_workers
from bytefalcon.training.schedule import Stage, rate_factor, stage_at
from bytefalcon.training.stepper import Stepped, Stepper
from bytefalcon.training.trainable import held_out_loss, mixed_loss

SECONDS_BETWEEN_SAVES = 120.0  # At most, whatever `--save-every` says.
GPU_CHECK_EVERY = 25


class StepKey(NamedTuple):
    """All that a step's batches depend on, within one job."""

    step: int
    data_step: int
    stage: Stage
    halvings: int


class Trainer:
    def __init__(self, job: Job) -> None:
        self.job, self.model, self.state, self.settings = job, job.model, job.state, job.settings
        plan, on_gpu = job.state.plan, job.device.is_gpu
        compile = repays_compiling(plan, on_gpu) if job.settings.compile is None else job.settings.compile
        self.stepper = Stepper(job.model.network, job.settings, job.device, compile)
        self.stepper.optimizer.load_state_dict(job.optimizer)
        self.stepper.halvings = job.state.halvings
        if job.state.scaler:
            self.stepper.scaler.load_state_dict(job.state.scaler)
        self.journal = (
            Journal(job.run, job.state.global_step, job.settings.tensorboard)
            if distributed.is_rank_zero()
            else Unwritten()
        )
        self.state.best_validation_loss = distributed.broadcast(self.state.best_validation_loss)
        self.pace = Pace()
        self.adversarial_from = job.settings.adversarial_after * job.sampler.steps_per_epoch
        workers = usual_workers(on_gpu) if job.settings.num_workers is None else job.settings.num_workers
        self.batches = Prefetcher(self.make_batches, workers)
        self.check_every = job.settings.finite_check_every or (GPU_CHECK_EVERY if on_gpu else 1)
        self.unchecked: list[tuple[int, float, torch.Tensor]] = []  # Step, rate and measures.
        self.safe_folder, self.safe_state, self.saved_at = job.origin, replace(job.state), time.monotonic()
        self.validation_loss: float | None = None
        self.source_losses: dict[str, float | None] = {}
        self.interrupted = False

    def run(self) -> None:
        job, state, settings = self.job, self.state, self.settings
        with closing(self.batches), stop_requests() as stop, progress("Training") as show:
            self.journal.status("starting", self.progress())
            if settings.eval_at_start:
                self.validate()
            while not state.finished and not self.paused():
                rate, stepped = self.step()
                self.count(stepped.tokens)
                self.unchecked.append((state.global_step, rate, stepped.measures))
                overdue = self.confer(stop.is_set())

                ending = state.finished or self.paused()
                validating = state.finished or self.due(settings.eval_every)
                saving = ending or overdue or self.due(settings.save_every) or self.due(settings.milestone_every)
                if (validating or saving or self.due(self.check_every)) and not self.check():
                    continue
                if validating:
                    self.validate()
                if saving:
                    self.save()
                self.show(show)
            if state.finished and (state.plan.steps or not distributed.broadcast(holds_model(job.run.final))):
                self.save_final()
            if state.finished and not state.cycle and not distributed.broadcast(job.run.kept_models()):
                self.keep_as_best()  # Nothing is held out, so the only model is the best.

    def step(self) -> tuple[float, Stepped]:
        """One update, and its rate. All that changes from step to step follows from where the run stands."""
        state, settings = self.state, self.settings
        step, done = state.global_step, state.plan.share_done(state.global_step)
        stage = stage_at(settings.stages, done)
        rate = settings.learning_rate * state.rate_scale * stage.rate * rate_factor(step, state.plan, settings)
        asked, decay_share = self.model.loss_config(settings, stage, done), 1 - done if settings.falling_decay else 1.0
        asked = replace(asked, adversarial=step >= self.adversarial_from)
        return rate, self.stepper.step(self.next_batches, rate, (settings.seed, step), asked, decay_share)

    def next_batches(self, halvings: int) -> list[Batch]:
        state, first = self.state, self.state.global_step
        steps = range(first, max(first + 1, min(first + self.batches.depth, state.plan.last_step)))
        stages = (stage_at(self.settings.stages, state.plan.share_done(step)) for step in steps)
        keys = (
            StepKey(step, state.data_step + step - first, stage, halvings)
            for step, stage in zip(steps, stages, strict=True)
        )
        return self.batches.take(list(keys))

    def make_batches(self, key: StepKey) -> list[Batch]:
        """Off the training thread."""
        examples, indices = self.job.sampler.step(key.data_step, key.stage)
        return self.stepper.micro_batches(examples, indices, (self.settings.seed, key.step), key.halvings)

    def paused(self) -> bool:
        step = self.state.global_step
        trial_over = self.state.plan.share_done(step) >= self.job.spec.purpose.until
        return self.interrupted or trial_over or step >= (self.settings.stop_at or torch.inf)

    def due(self, every: int) -> bool:
        return every > 0 and self.state.global_step % every == 0

    def confer(self, stop: bool) -> bool:
        """What rests on a signal or a clock is settled for all ranks together. Returns whether a save is overdue."""
        plan, overdue = self.state.plan, time.monotonic() - self.saved_at > SECONDS_BETWEEN_SAVES
        stops, overdues, plan.last_step = distributed.sum_over_ranks(
            [stop, overdue, plan.last_step if distributed.is_rank_zero() else 0]
        )
        self.interrupted = stops > 0
        return overdues > 0

    def count(self, tokens: int) -> None:
        state = self.state
        state.global_step += 1
        state.data_step += 1
        state.tokens_seen += tokens
        state.plan.spent += self.pace.tick(tokens)
        if self.pace.is_warm:
            state.plan.keep_time(state.global_step, self.pace.seconds_per_step, self.job.spec.purpose.closing_steps)

    def check(self) -> bool:
        """Fetch the latest measures, the one place where the host waits. False if that led to a rollback."""
        unchecked, self.unchecked = self.unchecked, []
        values = torch.stack([measures for *_, measures in unchecked]).tolist()
        for (step, rate, _), (loss, norm, *logged) in zip(unchecked, values, strict=True):
            if fault := self.state.guard.fault(loss, norm, self.stepper.scaler.is_enabled()):
                if self.recover(step, fault):
                    return False
                continue
            low, high = self.model.first_loss_range()
            if step == 1 and self.job.untrained and not low <= loss <= high:
                self.alert(
                    "first loss", f"The first loss is {loss:.2f}, not {low:.1f} to {high:.1f}; run `bytefalcon doctor`."
                )
            if norm < torch.inf and (step % self.settings.log_every == 0 or step in (1, self.state.plan.last_step)):
                speed = round(self.pace.tokens_per_second, 1)
                more = self.model.log_fields(logged)
                self.journal.measures(
                    step, loss=loss, grad_norm=norm, learning_rate=rate, tokens_per_second=speed, **more
                )
        return True

    def recover(self, step: int, fault: str) -> bool:
        """True if it rolled back. A non-finite step never reached the weights, so it can also just be skipped."""
        state, settings = self.state, self.settings
        state.recoveries += 1
        state.nonfinite_events += fault.startswith("non-finite")
        if settings.nan_action == "stop" or state.recoveries > settings.max_nan_recoveries:
            self.journal.event(step, "stop", f"Stopped by a {fault}.")
            raise UserError(
                f"Training stopped at step {step:,} with a {fault}, and {self.safe_folder} is whole; "
                "run it again with a lower --learning-rate, or with --dtype fp32."
            )
        if settings.nan_action == "skip":
            self.alert("skip", f"Step {step:,} had a {fault}; going on.")
            return False
        floor = min(state.rate_scale, settings.min_learning_rate / settings.learning_rate)
        state.rate_scale = max(state.rate_scale * settings.nan_lr_factor, floor)
        self.roll_back()
        self.alert(
            "rollback",
            f"Step {step:,} had a {fault}; going on from step {state.global_step:,}, past that data, at a lower rate.",
        )
        return True

    def roll_back(self) -> None:
        """`data_step` stays where it is, so the batches since the last checkpoint are passed over."""
        safe = self.job.load(self.safe_folder)
        safe.model.adapt(self.job.sources)
        self.stepper.load_weights(safe.model.network.state_dict())
        self.stepper.optimizer.load_state_dict(safe.optimizer)
        self.state.global_step, self.state.tokens_seen = (self.safe_state.global_step, self.safe_state.tokens_seen)
        self.state.guard = Guard()
        self.journal.rewind(self.state.global_step)

    def validate(self) -> None:
        """`train` keeps the model with the lowest loss. A cycle goes by scores, afterwards."""
        job, state = self.job, self.state
        held = job.validation if distributed.is_rank_zero() or self.settings.fsdp else {}  # FSDP needs every rank.
        network, batches = self.model.network, self.settings.eval_batches
        own = {name: held_out_loss(network, examples, job.device, batches).mean for name, examples in held.items()}
        self.source_losses = distributed.broadcast(own)
        loss = self.validation_loss = mixed_loss(self.source_losses, job.sources)
        if loss is None or not loss < torch.inf:
            return
        self.journal.measures(state.global_step, validation_loss=loss, source_losses=self.source_losses)
        if state.best_validation_loss is None or loss < state.best_validation_loss:
            state.best_validation_loss = loss
            if not state.cycle and state.global_step > 0:
                self.keep_as_best()
        if state.lowest_loss is None or loss < state.lowest_loss:
            state.lowest_loss, state.stale_evaluations = loss, 0
            return
        state.stale_evaluations += 1
        if state.stale_evaluations == self.settings.patience and not state.finished:
            state.plan.end_soon(state.global_step)
            self.alert(
                "early stop", f"The validation loss has stopped falling; ending at step {state.plan.last_step:,}."
            )

    def keep_as_best(self) -> None:
        """Beside a promoted model, and never over it."""
        step, weights = self.state.global_step, self.stepper.weights()
        if distributed.is_rank_zero():
            run = self.job.run
            self.model.save_at(step, run.trained if run.verdict().best_is_promoted else run.best, weights)

    def save_final(self) -> None:
        weights = self.stepper.weights()
        if distributed.is_rank_zero():
            self.model.save_at(self.state.global_step, self.job.run.final, weights)

    def save(self) -> None:
        run, state, stepper = self.job.run, self.state, self.stepper
        state.halvings, state.scaler = stepper.halvings, stepper.scaler.state_dict()
        milestone = self.due(self.settings.milestone_every)
        self.safe_folder = save_checkpoint(run, self.model, state, stepper, milestone)
        self.safe_state, self.saved_at = replace(state), time.monotonic()
        if distributed.is_rank_zero():
            prune(run, self.settings.keep_checkpoints, state.global_step)
        if self.job.device.is_gpu and (warning := hot_gpu()):
            self.alert("hot GPU", warning)

    def show(self, update: Update) -> None:
        state, plan = self.state, self.state.plan
        left = (plan.last_step - state.global_step) * self.pace.seconds_per_step
        share = plan.share_done(state.global_step)
        update(share, f"{clock(left)} left, step {state.global_step:,}, loss {state.guard.loss:.3f}")
        self.journal.status("training", self.progress(), at_once=False, seconds_left=round(left))
        if self.pace.has_slowed():
            self.alert(
                "slow", "Training has slowed to under half its pace; look for another busy program, or for heat."
            )

    def progress(self) -> Progress:
        state, speed = self.state, round(self.pace.tokens_per_second, 1)
        steps = state.global_step, state.plan.first_step, state.plan.last_step
        loss = state.guard.loss if state.guard.steps else None
        return Progress(*steps, loss, self.validation_loss, self.source_losses, speed)

    def alert(self, event: str, message: str) -> None:
        warn(message)
        self.journal.event(self.state.global_step, event, message)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """The first signal sets the event. A second does what it would have done."""
    asked = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if on_main_thread}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask(*_: object) -> None:
        asked.set()
        restore()

    for number in usual:
        signal.signal(number, ask)
    try:
        yield asked
    finally:
        restore()


def follow(load: Loader) -> None:
    """All that a rank other than 0 does: its share of each job, until it is sent None."""
    spec: JobSpec | None
    while spec := distributed.broadcast(None, before_training=True):
        if not spec.start.exists():
            raise UserError(f"This machine cannot see {spec.start}; mount the working folder at one path on all.")
        with silenced():  # Rank 0 says it all.
            start = load(spec.start)._replace(state=spec.state)
            sources = replace(spec.open_sources(), distilled=spec.distilled)
            Trainer(prepare(spec.run, start, sources, spec.given, spec.purpose, load)).run()


def run_job(job: Job) -> TrainResult:
    distributed.broadcast(job.spec, before_training=True)
    run, state, trainer = job.run, job.state, Trainer(job)
    used = {name: value for name, value in asdict(job.settings).items() if name != "given"}
    write_json(run.folder / "settings.json", {"format_version": 1, **used, "dtype": job.device.precision})
    try:
        trainer.run()
    finally:
        trainer.journal.status("finished" if state.finished else "stopped", trainer.progress())
    return TrainResult(
        run=str(run.folder),
        final_checkpoint=str(trainer.safe_folder),
        final_model=str(run.final if state.finished else trainer.safe_folder),
        plan=state.plan,
        progress=trainer.progress(),
        state=Counts(state.global_step, state.tokens_seen, state.best_validation_loss, state.nonfinite_events),
        finished=state.finished,
        interrupted=trainer.interrupted and not state.finished,
        recoveries=state.recoveries,
        left_out=job.sampler.left_out,
        sources=job.sources.weights,
        device=job.device.name,
        devices=distributed.world_size(),
        dtype=job.device.precision,
        optimizer_backend=trainer.stepper.optimizer.backend,
        compile_status=trainer.stepper.compiler.status,
    )
