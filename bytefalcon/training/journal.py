"""What a run writes down: its log, `loss.csv`, `STATUS.json` and its result. This file does not import torch."""

import csv
import io
import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from bytefalcon.errors import require_extra
from bytefalcon.files import Report, atomic_file, now, write_json
from bytefalcon.runs import Run
from bytefalcon.training.schedule import Plan

VERSION = 1
LOG, LOSSES, STATUS, RESULT = "log.jsonl", "loss.csv", "STATUS.json", "training_result.json"
COLUMNS = ("step", "loss", "grad_norm", "learning_rate", "tokens_per_second", "validation_loss")
SECONDS_BETWEEN_STATUSES = 2.0


@dataclass(frozen=True)
class Progress:
    """Where training stands."""

    step: int
    first_step: int
    last_step: int
    loss: float | None
    validation_loss: float | None
    source_losses: dict[str, float | None]
    tokens_per_second: float


@dataclass(frozen=True)
class Counts:
    global_step: int
    tokens_seen: int
    best_validation_loss: float | None
    nonfinite_events: int


@dataclass(frozen=True)
class TrainResult:
    run: str
    final_checkpoint: str
    final_model: str
    plan: Plan
    progress: Progress
    state: Counts
    finished: bool
    interrupted: bool
    recoveries: int
    left_out: int
    sources: dict[str, float]
    device: str
    devices: int
    dtype: str
    optimizer_backend: str
    compile_status: str

    # The trainer knows no kind of model, so its caller adds these.
    kind: str = ""
    parameters: dict[str, int] = field(default_factory=dict)
    origin: Report | None = None  # What `--from` gave the run.
    refit_steps: int = 0

    def report(self) -> Report:
        facts = asdict(self)
        return {"from": facts.pop("origin"), **facts.pop("progress"), **facts}


def read_log(run: Run) -> list[Report]:
    """A line that a crash cut short is passed over."""
    entries = []
    with suppress(FileNotFoundError), (run.folder / LOG).open("rb") as file:
        for line in file:
            with suppress(ValueError):
                entries.append(json.loads(line))
    return entries


class Journal:
    def __init__(self, run: Run, step: int, tensorboard: bool) -> None:
        self._run, self._status_at = run, 0.0
        self._board = _tensorboard(run) if tensorboard else None
        self.rewind(step)

    def rewind(self, step: int) -> None:
        """Drop the measures of steps that were lost, so that each step has one. Events stay."""
        kept = [entry for entry in read_log(self._run) if entry["step"] <= step or "event" in entry]
        with atomic_file(self._run.folder / LOG) as file:
            file.writelines(map(_line, kept))
        with atomic_file(self._run.folder / LOSSES) as file:
            file.write(",".join(COLUMNS).encode() + b"\r\n")
            file.writelines(_csv_row(entry) for entry in kept if "event" not in entry)

    def measures(self, step: int, **values: Any) -> None:
        entry = self._log(step, values)
        with (self._run.folder / LOSSES).open("ab") as file:
            file.write(_csv_row(entry))
        if self._board:
            for name, value in values.items():
                if name in COLUMNS:
                    self._board.add_scalar(name, value, step)
            self._board.flush()

    def event(self, step: int, event: str, message: str) -> None:
        self._log(step, {"event": event, "message": message})

    def status(self, phase: str, progress: Progress, at_once: bool = True, **more: Any) -> None:
        if at_once or time.monotonic() - self._status_at >= SECONDS_BETWEEN_STATUSES:
            self._status_at, facts = time.monotonic(), asdict(progress) | more
            status = {"format_version": VERSION, "phase": phase, "updated_at": now(), **facts}
            with suppress(OSError):  # It is only for show, and no reason to end a run.
                write_json(self._run.folder / STATUS, status)

    def _log(self, step: int, values: Report) -> Report:
        entry = {"format_version": VERSION, "step": step, "time": now(), **values}
        with (self._run.folder / LOG).open("ab") as file:
            file.write(_line(entry))
            file.flush()
            os.fsync(file.fileno())
        return entry


class Unwritten(Journal):
    """The journal of every rank but 0."""

    def __init__(self) -> None:
        pass

    def _ignore(self, *facts: Any, **named: Any) -> None:
        pass

    rewind = measures = event = status = _ignore


def _line(entry: Report) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _csv_row(entry: Report) -> bytes:
    row = io.StringIO()
    csv.writer(row).writerow(entry.get(column, "") for column in COLUMNS)
    return row.getvalue().encode()


def _tensorboard(run: Run) -> Any:
    require_extra("tensorboard", "tensorboard")
    from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter(str(run.folder / "tensorboard"))
