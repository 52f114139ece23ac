"""Where a run stands, read from another terminal."""

from bytefalcon.cycling.history import History
from bytefalcon.files import Report, is_locked, read_json, require_version
from bytefalcon.model.runs import Run
from bytefalcon.training.journal import STATUS, VERSION, read_log

SCORES = "rows", "exact_match", "chrf", "copy", "beats_copy", "previous", "earlier_records", "new_records"


def status(run: Run) -> Report:
    """A run that was killed still says "training" in its file. Its lock tells the truth."""
    path, running = run.folder / STATUS, is_locked(run.folder)
    saved = read_json(path) if path.exists() else {"format_version": VERSION, "phase": "not started"}
    require_version(path, saved.pop("format_version", None), VERSION)
    if saved["phase"] in ("starting", "training") and not running:
        saved |= {"phase": "killed", "seconds_left": None}
    history, models = History(run), run.trained_models()
    return {
        "run": str(run.folder),
        "running": running,
        **saved,
        "model": str(models[0]) if models else None,
        "current_cycle": history.current,
        "cycles": [_brief(entry) for entry in history.cycles],
        "events": [entry for entry in read_log(run) if "event" in entry],
    }


def _brief(entry: Report) -> Report:
    return {**entry, "evaluation": {key: entry["evaluation"][key] for key in SCORES if key in entry["evaluation"]}}
