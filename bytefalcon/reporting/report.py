"""A task's or a run's report, as JSON, Markdown and one HTML page that needs nothing else."""

import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from bytefalcon.console import printable
from bytefalcon.files import Report, atomic_file, now, write_json
from bytefalcon.reporting import charts
from bytefalcon.reporting.charts import Chart, Line, Point, Tick, chart, smoothed
from bytefalcon.reporting.status import line_of, status
from bytefalcon.rewriting.score import whole_percent
from bytefalcon.runs import Run
from bytefalcon.text.alignment import segments
from bytefalcon.training.journal import COLUMNS, read_log
from bytefalcon.workspace import Task

VERSION = 1
TERMS = {
    "Held out": "examples that the model had not learned from when it was scored.",
    "Exact match": "the share of results that are right to the last character.",
    "chrF": "how much of each result's spelling is right, from 0 to 100. It gives credit for a near miss.",
    "Character errors": "the characters to change to make the results right, for each 100.",
    "Edits, F0.5": "joins precision, the share of its changes that are right, and recall, of those that were wanted.",
    "Copying": "the score for leaving every text as it is.",
    "Lookup table": "the score for giving each word its commonest replacement.",
    "Cycle": "one round of learning. Several kinds of model are tried, and the best is scored.",
    "Corpus": "all the examples that there were.",
    "Loss": "how far a network's results are from the examples while it trains. It should fall.",
    "Promoted": "it beat the model before it, and went into use.",
}


def write_report(task: Task, named: Run | None, folder: Path | None) -> Report:
    """The curves are those of the model that commands use, if it was trained. By default it goes beside them."""
    facts = _gather(task, named)
    folder = folder or Path(facts["run"] or task.store.folder)
    write_json(folder / "report.json", facts)
    for ending in "md", "html":
        with atomic_file(folder / f"report.{ending}") as file:
            file.write(_render(ending, facts).encode())
    files = {"html": "report.html", "markdown": "report.md", "json": "report.json"}
    return {"run": facts["run"], **{kind: str(folder / name) for kind, name in files.items()}}


def report_page(task: Task) -> str:
    return _render("html", _gather(task, None))


def _gather(task: Task, named: Run | None) -> Report:
    catalog, (_, current, _) = task.store.read(), line_of(task, named)
    run = named or catalog.by_hand or (current.run if current else next(iter(task.runs()), None))
    run = run if run and run.header() else None
    log = read_log(run) if run else []
    return {
        "format_version": VERSION,
        "created_at": now(),
        "title": str(run.folder) if run else f"The task {task.name}",
        "kind": run.kind() if run else current and current.kind,
        **status(task, named, run),
        "evaluation": current and current.evaluation,
        "curves": {name: [(entry["step"], entry[name]) for entry in log if name in entry] for name in COLUMNS[1:]},
    }


def _render(ending: str, facts: Report) -> str:
    templates = Environment(
        loader=PackageLoader("bytefalcon.reporting", ""),
        autoescape=ending == "html",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"plain": _plain, "score": lambda value: "none" if value is None else f"{value:.1f}"}
    text = templates.get_template(f"report.{ending}.jinja").render(
        **facts,
        verdict=_verdict(facts["evaluation"]),
        terms=TERMS,
        charts=list(filter(None, _charts(facts))),
        frame=charts,
        segments=segments,
    )
    return printable(text, keep="\n\t")


def _verdict(scores: Report | None) -> str:
    if not (scores and scores["rows"]):
        return "No cycle has scored this model on held-out records."
    right, copying = whole_percent(scores["exact_match"]), whole_percent(scores["copy"]["exact_match"])
    found = f"The model in use got {right} of {scores['rows']:,} held-out examples exactly right"
    if not scores["beats_copy"]:
        return f"{found}, and does not beat leaving the text alone."
    doubt = "" if scores.get("surely_beats_copy") else " On so few, its lead could be chance."
    return f"{found}, where leaving the text alone gets {copying}.{doubt}"


def _plain(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    escaped = re.sub(r"([\\`*_\[\]|~#!$])", r"\\\1", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _charts(facts: Report) -> list[Chart | None]:
    curves, scored = facts["curves"], [entry for entry in facts["cycles"] if entry["evaluation"]["rows"]]
    events = [Tick(event["step"], event["message"]) for event in facts["events"]]

    def by_cycle(score: str) -> list[Line]:
        ours: list[Point] = [(entry["cycle"], entry["evaluation"][score]) for entry in scored]
        copy: list[Point] = [(entry["cycle"], entry["evaluation"]["copy"][score]) for entry in scored]
        tables = [(entry["cycle"], entry["evaluation"].get("lookup")) for entry in scored]
        lookup: list[Point] = [(number, table[score]) for number, table in tables if table]
        return [
            Line("model", "main dots", ours),
            Line("lookup", "second dots", lookup),
            Line("copying", "baseline dots", copy),
        ]

    in_use = [Tick(entry["cycle"], "in use") for entry in scored if entry["in_use"]]
    losses = [
        Line("raw", "faint", curves["loss"]),
        Line("smoothed", "main", smoothed(curves["loss"])),
        Line("validation", "second dots", curves["validation_loss"]),
    ]
    return [
        chart("Exact match by cycle, %", by_cycle("exact_match"), in_use),
        chart("chrF by cycle", by_cycle("chrf"), in_use),
        chart("Loss by step", losses, events, log=True),
        chart("Learning rate by step", [Line("rate", "main", curves["learning_rate"])], events),
        chart("Tokens a second by step", [Line("speed", "main", curves["tokens_per_second"])], events),
        chart("Gradient norm by step", [Line("norm", "main", curves["grad_norm"])], events, log=True),
    ]
