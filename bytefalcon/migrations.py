"""Opening what earlier releases stored. Each function gives the present form of one older format.

Only a ledger is changed in place. The rest is read as it stands, so a folder that cannot be written still opens.
The classic script's formats are a feature and no migration: see `learners/classic/` and `packing/pack.py`.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bytefalcon import paths
from bytefalcon.errors import UserError
from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.formats import jsonl
from bytefalcon.words.bigrams import BigramModel
from bytefalcon.words.frequencies import REAL, Frequencies
from bytefalcon.words.model import Weights, WordModel

REGISTRY_VERSION, HISTORY_VERSION = 1, 2
HISTORY = Path("history/history.json")  # In a run.

LEDGER_TO_2 = """
BEGIN;
CREATE TABLE unlabelled (prompt BLOB UNIQUE, instruction TEXT, text TEXT);
PRAGMA user_version = 2;
COMMIT;
"""
LEDGER_TO_3 = """
BEGIN;
ALTER TABLE origins ADD COLUMN uses INTEGER DEFAULT 1;
ALTER TABLE origins ADD COLUMN number INTEGER DEFAULT 0;
CREATE TABLE replaced (place BLOB, id BLOB, prompt BLOB, line BLOB, batch INTEGER, PRIMARY KEY (prompt, id));
CREATE TABLE withdrawn (id BLOB PRIMARY KEY, prompt BLOB, keys BLOB) WITHOUT ROWID;
UPDATE files SET stamp = 'gone' WHERE batch < (SELECT max(batch) FROM files AS later WHERE later.path = files.path);
PRAGMA user_version = 3;
COMMIT;
"""
# From here on, the key of a prompt leaves out the spaces that end its text.
LEDGER_TO_4 = """
BEGIN;
ALTER TABLE origins ADD COLUMN turn INTEGER DEFAULT 0;
ALTER TABLE batches ADD COLUMN columns TEXT DEFAULT '';
ALTER TABLE files ADD COLUMN archived TEXT;
ALTER TABLE withdrawn RENAME TO withdrawn_3;
CREATE TABLE withdrawn (id BLOB PRIMARY KEY, keys BLOB, undone INTEGER) WITHOUT ROWID;
INSERT INTO withdrawn SELECT id, keys, 0 FROM withdrawn_3;
DROP TABLE withdrawn_3;
CREATE TABLE aliases (alias BLOB, prompt BLOB, batch INTEGER, PRIMARY KEY (alias, prompt, batch)) WITHOUT ROWID;
UPDATE records SET prompt = key_of_line(line) WHERE prompt != key_of_line(line);
UPDATE replaced SET prompt = key_of_line(line);
UPDATE OR REPLACE origins SET id = (SELECT key_of(instruction, text) FROM unlabelled WHERE prompt = id)
    WHERE id IN (SELECT prompt FROM unlabelled WHERE prompt != key_of(instruction, text));
UPDATE OR REPLACE unlabelled SET prompt = key_of(instruction, text) WHERE prompt != key_of(instruction, text);
UPDATE batches SET columns = substr(flags, 1, instr(flags, char(10)) - 1)
    WHERE substr(flags, 1, instr(flags, char(10))) GLOB 'text=[0-9]*';
PRAGMA user_version = 4;
COMMIT;
"""


def upgrade_ledger(db: sqlite3.Connection, version: int) -> None:
    db.create_function("key_of", 2, lambda instruction, text: jsonl.prompt_key((instruction, text)))
    db.create_function("key_of_line", 1, lambda line: jsonl.prompt_key(jsonl.parse_line(line).prompt))
    for step in (LEDGER_TO_2, LEDGER_TO_3, LEDGER_TO_4)[version - 1 :]:
        db.executescript(step)


def held_out_rows(saved: Report) -> list[list[Any]]:
    """Those of a model's `held_out.json`. Version 1 has no reasons for review."""
    return [[*row, ""] for row in saved["records"]] if saved["format_version"] == 1 else saved["records"]


def words_of_transducer(saved: Report) -> WordModel | None:
    """From its `actions.json`. Version 1 has hashes of the outputs' words, and charged two nats for any other word."""
    if saved["format_version"] > 1:
        return None
    keys = np.array(saved["priors"]["words"], np.uint32)
    return WordModel(Frequencies.of([(keys, np.full(len(keys), REAL))]), weights=Weights(unknown=-2.0))


def words_of_editor(saved: Report) -> WordModel | None:
    """From its `edits.json`. Version 1 has no number, and has the bigrams, which counted for a quarter."""
    if "format_version" in saved:
        return None
    return WordModel(bigrams=BigramModel.from_json(saved["fluency"]), weights=Weights(context=0.25))


def rule_programs(saved: Report) -> Report:
    """Those of a model's `rules.json`. In version 1, replacing words also trimmed the text."""

    def upgraded(data: Any) -> Any:
        if isinstance(data, dict):
            return {name: upgraded(value) for name, value in data.items()}
        if not isinstance(data, list):
            return data
        items = []
        for item in data:
            items.append(upgraded(item))
            if isinstance(item, dict) and item["is"] == "Replace":
                items.append({"is": "Style", "name": "trimmed"})
        return items

    return upgraded(saved["programs"]) if saved["format_version"] == 1 else saved["programs"]


def catalog_of_task(root: Path) -> Report:
    """What a store would say of a folder that has `runs/registry.json`, `runs/last.json`, or only runs."""
    registry = _registry(root) or _registry_from_runs(root)
    histories = {run: _history(root / run) for run, _ in registry["cycles"]}
    cycles = [
        _cycle(root, run, cycle)
        for run, number in registry["cycles"]
        for cycle in histories[run]["cycles"]
        if cycle["cycle"] == number
    ]
    in_use = registry["in_use"] and _current_model(root, registry["in_use"])
    finished = (run for run in _runs(root) if (root / run / "final").is_dir() or (root / run / "best").is_dir())
    by_hand = registry["manual"] or (None if in_use else next(finished, None))
    unfinished = [registry["unjudged"]] if registry["unjudged"] else []
    return {
        "cycles": cycles,
        "in_use": in_use,
        "by_hand": by_hand,
        "opened": registry["opened"],
        "unfinished": unfinished,
    }


def catalog_of_run(folder: Path) -> Report:
    """What a run's own store would say, from its `history.json`."""
    cycles = [_cycle(folder, ".", cycle) for cycle in _history(folder)["cycles"]]
    return {"cycles": cycles, "in_use": _current_model(folder, ".")}


def verdict_of_run(folder: Path) -> Report:
    """What a run's `verdict.json` would say. Training always went on from `best/`."""
    history = _history(folder)
    last_step = max((cycle["step"] for cycle in history["cycles"]), default=None)
    promoted = history.get("current") is not None
    return {"step": history.get("judged_step", last_step), "best_is_promoted": promoted, "go_on_from_best": True}


def forget_samples(folder: Path, before: str) -> None:
    """Take the texts of the cycles before that time out of each `history.json` in a run."""
    for path in folder.rglob(HISTORY.as_posix()):
        history = read_json(path)
        for cycle in history["cycles"]:
            if cycle["at"] <= before and "samples" in cycle["evaluation"]:
                cycle["evaluation"].update(samples=[], worst=[], by_instruction={})
        write_json(path, history)


def _history(folder: Path) -> Report:
    if not (path := folder / HISTORY).is_file():
        return {"cycles": []}
    history = read_json(path)
    require_version(path, history.get("format_version"), HISTORY_VERSION)
    return history


def _cycle(home: Path, run: str, saved: Report) -> Report:
    """History 1 does not say which kind a cycle's model is."""
    model = _model(run, saved["cycle"]) if saved["promoted"] else None
    return saved | {"run": run, "model": model, "kind": saved.get("kind") or _kind(home / run)}


def _model(run: str, number: int) -> str:
    return Path(run, HISTORY.parent, f"cycle-{number:04d}").as_posix()


def _current_model(home: Path, run: str) -> str | None:
    current = _history(home / run).get("current")
    return _model(run, current) if current else None


def _kind(folder: Path) -> str | None:
    for config in folder.glob("*/config.json"):
        with suppress(UserError):
            return read_json(config).get("kind", "classic")
    return None


def _registry(root: Path) -> Report | None:
    """None if it is missing or damaged. A cycle that was `pending` counts if its history has it."""
    path = root / paths.RUNS / "registry.json"
    try:
        saved = read_json(path)
    except (OSError, UserError):
        return None
    require_version(path, saved.get("format_version", REGISTRY_VERSION), REGISTRY_VERSION)
    if not {"in_use", "manual", "opened", "unjudged", "cycles", "pending"} <= saved.keys():
        return None
    for run, number in saved["pending"]:
        for cycle in (cycle for cycle in _history(root / run)["cycles"] if cycle["cycle"] == number):
            saved["cycles"].append([run, number])
            saved["unjudged"] = None
            if cycle["took_over"]:
                saved["in_use"], saved["manual"] = run, None
            if cycle["manual"]:
                saved["manual"] = run
    return saved


def _registry_from_runs(root: Path) -> Report:
    """Before there was a registry, commands used the run that `last.json` names as trained."""
    last: Report = {}
    with suppress(OSError, UserError):
        last = read_json(root / paths.RUNS / "last.json")
    trained, promoted_at = last.get("trained"), dict[str, str]()
    for run in filter(None, [trained, *_runs(root)]):
        history = _history(root / run)
        for cycle in history["cycles"]:
            if cycle["cycle"] == history["current"]:
                promoted_at[run] = cycle["at"]
    in_use = trained if trained in promoted_at else max(promoted_at, key=promoted_at.__getitem__, default=None)
    cycles = [[in_use, cycle["cycle"]] for cycle in _history(root / in_use)["cycles"]] if in_use else []
    manual = None if trained == in_use else trained
    return {"in_use": in_use, "manual": manual, "opened": last.get("opened"), "unjudged": None, "cycles": cycles}


def _runs(root: Path) -> list[str]:
    """The newest first."""
    folders = sorted((root / paths.RUNS).glob("[!.]*/"), key=lambda folder: -folder.stat().st_mtime)
    return [(paths.RUNS / folder.name).as_posix() for folder in folders]
