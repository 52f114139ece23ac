"""Where a task or a run stands, read from another terminal, with the cycles so far."""

from bytefalcon.errors import UserError
from bytefalcon.files import Report, is_locked, read_json, require_version
from bytefalcon.runs import Run
from bytefalcon.store import Cycle, cycle_of
from bytefalcon.training.journal import STATUS, VERSION, read_log
from bytefalcon.workspace import Task, Workspace

SCORES = (
    *("rows", "exact_match", "chrf", "cer", "copy", "lookup", "beats_copy", "loses_to_lookup"),
    *("intervals", "previous", "earlier_records", "new_records"),
)
FACTS = "cycle", "at", "kind", "promoted", "reason", "records", "data_sha256", "files", "suspect_batches", "candidates"


def status(task: Task, named: Run | None, run: Run | None) -> Report:
    """The cycles are the task's, or those of a `named` run. `run` is the one whose training is shown, if any."""
    cycles, current, model = line_of(task, named)
    if not (cycles or run):
        raise UserError(f"There is no cycle in {task.root}; start one with `bytefalcon cycle --inbox DIR`.")
    return {
        **(training_status(run) if run else {"run": None, "running": False, "phase": "finished", "events": []}),
        "model": model,
        "current_cycle": current.cycle if current else None,
        "cycles": [_brief(cycle, in_use=cycle is current) for cycle in cycles],
    }


def training_status(run: Run) -> Report:
    """A run that was killed still says "training" in its file. Its lock tells the truth."""
    path, running = run.folder / STATUS, is_locked(run.home.folder)
    saved: Report = {"format_version": VERSION, "phase": "finished" if run.models() else "not started"}
    if path.exists():
        saved = read_json(path)
    require_version(path, saved.pop("format_version", None), VERSION)
    if saved["phase"] in ("starting", "training") and not running:
        saved |= {"phase": "killed", "seconds_left": None}
    events = [entry for entry in read_log(run) if "event" in entry]
    return {"run": str(run.folder), "running": running, **saved, "events": events}


def line_of(task: Task, named: Run | None) -> tuple[list[Cycle], Cycle | None, str | None]:
    """The cycles to show, the one whose model is used, and that model's folder."""
    catalog = task.store.read()
    run = named or catalog.by_hand
    if run and (named or task.cycles_in(run)):
        cycles, model = task.cycles_in(run), next(iter(run.models()), None)
        return cycles, cycle_of(run.best, cycles), str(model) if model else None
    model, in_use = task.model(), catalog.sound_model()
    current = next((cycle for cycle in catalog.cycles if in_use and cycle.model == in_use), None)
    return catalog.cycles, current, str(model) if model else None


def task_overview(workspace: Workspace) -> list[Report]:
    """A few facts of each task."""
    overview = []
    for task in workspace.tasks():
        _, current, model = line_of(task, None)
        facts = _brief(current, in_use=True) if current else {"cycle": None, "kind": None, "evaluation": None}
        overview.append(
            {"name": task.name, "model": model, **{key: facts[key] for key in ("cycle", "kind", "evaluation")}}
        )
    return overview


def _brief(cycle: Cycle, in_use: bool) -> Report:
    scores = {key: cycle.evaluation[key] for key in SCORES if key in cycle.evaluation}
    facts = {name: getattr(cycle, name) for name in FACTS}
    return facts | {"evaluation": scores, "run": str(cycle.run.folder) if cycle.run else None, "in_use": in_use}
