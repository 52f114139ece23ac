"""`status`, `report` and `rollback`: looking back over a run."""

import argparse
from pathlib import Path

from bytefalcon.cli.command import Command, positive_int
from bytefalcon.console import clock
from bytefalcon.files import Report
from bytefalcon.registry import find_run, rollback
from bytefalcon.reporting.status import status

LATEST = 8


def _run_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run", type=Path, metavar="DIR", help="one run's folder (default: this folder's cycles, of any kind)"
    )


def _status_summary(report: Report) -> str:
    line = f"{report['run']}: {report['phase']}"
    if report.get("last_step"):
        line += f", at step {report['step']:,} of {report['last_step']:,}"
    if report["phase"] == "training":
        line += f", {clock(report['seconds_left'])} left, {report['tokens_per_second']:,.0f} tokens a second"
    if report.get("loss") is not None:
        line += f", loss {report['loss']:.3f}"
    lines = [line, *(_cycle_line(entry) for entry in report["cycles"][-LATEST:])]
    lines += [f"  {event['message']}" for event in report["events"][-LATEST:]]
    unfinished = report["phase"] in ("stopped", "killed") and not report["running"]
    return "\n".join(
        [*lines, "Next: " + ("the command that trained it, to resume" if unfinished else "bytefalcon report")]
    )


def _cycle_line(entry: Report) -> str:
    scores, copy = entry["evaluation"], entry["evaluation"]["copy"]
    fate = "in use" if entry["in_use"] else "promoted" if entry["promoted"] else "not promoted"
    if not scores["rows"]:
        return f"  cycle {entry['cycle']}: not scored, {entry['kind']}, {fate}"
    exact = f"{scores['exact_match']:.1f}% exact (copying {copy['exact_match']:.1f}%)"
    return f"  cycle {entry['cycle']}: {exact}, chrF {scores['chrf']:.1f} ({copy['chrf']:.1f}), {entry['kind']}, {fate}"


def _report_flags(parser: argparse.ArgumentParser) -> None:
    _run_flag(parser)
    parser.add_argument("--output", type=Path, metavar="DIR", help="where to write (default: the run's folder)")


def _report(args: argparse.Namespace) -> Report:
    from bytefalcon.reporting.report import write_report

    run = find_run(args.run)
    return write_report(run, args.run is not None, args.output or run.folder)


def _rollback_flags(parser: argparse.ArgumentParser) -> None:
    _run_flag(parser)
    parser.add_argument(
        "--to", type=positive_int, metavar="CYCLE", help="(default: the promotion before the present one)"
    )


STATUS = Command(
    "status",
    "Show where a run stands, even while it trains.",
    _run_flag,
    lambda args: status(find_run(args.run, opened=True), named=args.run is not None),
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
    lambda args: rollback(args.run, args.to),
    lambda report: f"{report['model']} is the model of cycle {report['to_cycle']} again.\nNext: bytefalcon eval",
)
