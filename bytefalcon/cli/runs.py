"""`status`, `report` and `rollback`: looking back over a task or a run."""

import argparse
from pathlib import Path

from bytefalcon.cli.command import Command, positive_int
from bytefalcon.cli.scores import brief_score
from bytefalcon.console import clock
from bytefalcon.cycling.rollback import rollback
from bytefalcon.files import Report
from bytefalcon.reporting.status import status, task_overview
from bytefalcon.runs import Run

LATEST = 8


def _run_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run", type=Path, metavar="DIR", help="one run's folder (default: this folder's cycles, of any kind)"
    )


def _named_run(args: argparse.Namespace) -> Run | None:
    return args.chosen.find_run(args.run) if args.run else None


def _status(args: argparse.Namespace) -> Report:
    """Without `--run`, the training that is shown is the latest, unless a quick learner has won since."""
    task, named = args.chosen, _named_run(args)
    catalog = task.store.read()
    latest = task.runs(catalog.opened)[:1] if catalog.opened or not catalog.cycles else []
    return status(task, named, named or next(iter(latest), None)) | {"tasks": task_overview(args.workspace)}


def _status_summary(report: Report) -> str:
    lines = [_task_line(task) for task in report["tasks"]] if len(report["tasks"]) > 1 else []
    lines.append(_run_line(report) if report["run"] else f"{report['model']} is in use")
    lines += [_cycle_line(entry) for entry in report["cycles"][-LATEST:]]
    lines += [f"  {event['message']}" for event in report["events"][-LATEST:]]
    unfinished = report["phase"] in ("stopped", "killed") and not report["running"]
    step = "the command that trained it, to resume" if unfinished else "bytefalcon report"
    return "\n".join([*lines, f"Next: {step}"])


def _task_line(task: Report) -> str:
    if not task["evaluation"]:
        return f"Task {task['name']}: {task['model'] or 'no model yet'}"
    return f"Task {task['name']}: {task['kind']} of cycle {task['cycle']}, {brief_score(task['evaluation'])}"


def _run_line(report: Report) -> str:
    line = f"{report['run']}: {report['phase']}"
    if report.get("last_step"):
        line += f", at step {report['step']:,} of {report['last_step']:,}"
    if report["phase"] == "training":
        line += f", {clock(report['seconds_left'])} left, {report['tokens_per_second']:,.0f} tokens a second"
    if report.get("loss") is not None:
        line += f", loss {report['loss']:.3f}"
    return line


def _cycle_line(entry: Report) -> str:
    scores, copy = entry["evaluation"], entry["evaluation"]["copy"]
    fate = "in use" if entry["in_use"] else "promoted" if entry["promoted"] else "not promoted"
    if not scores["rows"]:
        return f"  cycle {entry['cycle']}: not scored, {entry['kind']}, {fate}"
    exact = f"{scores['exact_match']:.1f}% exact (copying {copy['exact_match']:.1f}%)"
    return f"  cycle {entry['cycle']}: {exact}, chrF {scores['chrf']:.1f} ({copy['chrf']:.1f}), {entry['kind']}, {fate}"


def _report_flags(parser: argparse.ArgumentParser) -> None:
    _run_flag(parser)
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="where to write (default: the run's folder, or models/)"
    )


def _report(args: argparse.Namespace) -> Report:
    from bytefalcon.reporting.report import write_report

    return write_report(args.chosen, _named_run(args), args.output)


def _rollback_flags(parser: argparse.ArgumentParser) -> None:
    _run_flag(parser)
    parser.add_argument(
        "--to", type=positive_int, metavar="CYCLE", help="(default: the promotion before the present one)"
    )


STATUS = Command(
    "status",
    "Show each task's model and cycles, and where training stands.",
    _run_flag,
    _status,
    _status_summary,
)
REPORT = Command(
    "report",
    "Write a run's curves, scores and samples as HTML, Markdown and JSON.",
    _report_flags,
    _report,
    lambda report: f"Wrote {report['markdown']} and {report['json']}.\nNext: open {report['html']} in a browser",
)
ROLLBACK = Command(
    "rollback",
    "Put an earlier promoted model back in use.",
    _rollback_flags,
    lambda args: rollback(args.chosen, args.run, args.to),
    lambda report: f"{report['model']} is the model of cycle {report['to_cycle']} again.\nNext: bytefalcon eval",
)
