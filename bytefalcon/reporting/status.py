"""Where a run stands, read from another terminal, with the cycles so far."""

from dataclasses import asdict, replace

from bytefalcon.files import Report, is_locked, read_json, require_version
from bytefalcon.history import Cycle, History
from bytefalcon.registry import Entry, Registry
from bytefalcon.runs import Run
from bytefalcon.training.journal import STATUS, VERSION, read_log

SCORES = (
    *("rows", "exact_match", "chrf", "cer", "copy", "lookup", "beats_copy", "loses_to_lookup"),
    *("previous", "earlier_records", "new_records"),
)


def status(run: Run, named: bool) -> Report:
    """A run that was killed still says "training" in its file. Its lock tells the truth."""
    path, running = run.folder / STATUS, is_locked(run.folder)
    saved = read_json(path) if path.exists() else {"format_version": VERSION, "phase": "not started"}
    require_version(path, saved.pop("format_version", None), VERSION)
    if saved["phase"] in ("starting", "training") and not running:
        saved |= {"phase": "killed", "seconds_left": None}
    registry, home = Registry.read(), _home(run, named)
    current, models = History(home).current, home.models()
    return {
        "run": str(run.folder),
        "running": running,
        **saved,
        "model": str(models[0]) if models else None,
        "current_cycle": current,
        "cycles": [_brief(entry, entry == (home, current)) for entry in registry.cycles_of(run, named)],
        "events": [entry for entry in read_log(run) if "event" in entry],
    }


def current_cycle(run: Run, named: bool) -> Cycle | None:
    history = History(_home(run, named))
    return history.cycles[history.current] if history.current else None


def _home(run: Run, named: bool) -> Run:
    """The run whose model is in use, if its cycles are among those shown."""
    registry = Registry.read()
    shown = {entry.run for entry in registry.cycles_of(run, named)}
    return registry.in_use if registry.in_use in shown else run


def _brief(entry: Entry, in_use: bool) -> Report:
    cycle = History(entry.run).cycles[entry.cycle]
    scores = {key: cycle.evaluation[key] for key in SCORES if key in cycle.evaluation}
    where = {"run": str(entry.run.folder), "kind": cycle.kind or entry.run.kind(), "in_use": in_use}
    return asdict(replace(cycle, evaluation=scores)) | where
