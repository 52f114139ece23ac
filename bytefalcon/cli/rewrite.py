"""`rewrite`."""

import argparse
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon.cli import flags
from bytefalcon.cli.command import Command, count, exit_status_of_gate
from bytefalcon.cli.generate import open_rewriter, rewriter_flags
from bytefalcon.cli.sync import given_reading, reading, reading_flags
from bytefalcon.console import counted, note, some, warn
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.formats.problems import shown
from bytefalcon.store import origin_of
from bytefalcon.workspace import find_model

if TYPE_CHECKING:
    from bytefalcon.rewriting.assignment import Tally
    from bytefalcon.rewriting.rewriter import Rewriter
    from bytefalcon.routing.filling import Share

TOTALS = "changed", "filled", "left_empty", "guessed_again", "for_review"  # Over the tasks, at the top of the report.
EXPLAINED = 20  # Texts that are looked at again, to say why nothing was changed.


def _file(name: str) -> Path | None:
    return None if name == "-" else Path(name)


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--input",
        type=_file,
        metavar="FILE",
        help="rows in any format of the inbox, Word, Markdown, subtitles or plain lines (default: standard input)",
    )
    add("--output", type=_file, metavar="FILE", help="the same rows with `prediction` added (default: standard output)")
    add("--fill", action="store_true", help="write predictions into the empty cells of the output column instead")
    add(
        "--review",
        action=flags.SWITCH,
        help="add `review`: why a row wants a look (default: with --fill, and for lines), or list a document's changes",
    )
    add("--diff", action="store_true", help="add the changes too, as [-removed-] and {+added+}")
    add("--confidence", action="store_true", help="add each rewrite's confidence too")
    add("--no-escape-formulas", action="store_true", help="in CSV, put no ' before a prediction such as =1+1")
    add("--max-doubts", type=count, metavar="N", help="write the output, then exit with 1 if more than N want a look")
    rewriter_flags(parser)
    reading_flags(parser)


def _run(args: argparse.Namespace) -> Report:
    if args.json and not args.output:
        raise UserError("The rows and the JSON report cannot both go to standard output; give --output FILE.")
    from bytefalcon.formats.open_files import keeping_files_open
    from bytefalcon.rewriting.files import add_predictions, input_file

    if len(args.workspace.tasks()) == 1:
        find_model(args.model, args.chosen)  # That there is none is said before standard input is waited for.
    with input_file(args.input) as source, keeping_files_open():
        predictors = [_Predictor(args, source, share) for share in _shares(args, source)]
        tallies = add_predictions(source, args.output, [predictor.work for predictor in predictors])
    tasks = [predictor.report(tally) for predictor, tally in zip(predictors, tallies, strict=True)]
    report: Report = tasks[0] | {"kept": tallies[-1].kept, "tasks": tasks}
    for key in TOTALS:
        report[key] = None if tasks[0][key] is None else sum(task[key] for task in tasks)
    if not args.output and (args.fill or report["for_review"]):
        note(_counts(report))
    report["passed"] = args.max_doubts is None or report["for_review"] <= args.max_doubts
    if not report["passed"]:
        warn(f"It has {counted(report['for_review'], 'doubt')}, and --max-doubts allows {args.max_doubts:,}.")
    return report


def _shares(args: argparse.Namespace, source: Path) -> list["Share"]:
    from bytefalcon.routing.filling import Share, shares_to_fill, task_to_rewrite

    named = args.chosen if args.task or args.model else None
    if not args.fill:
        return [Share(named or task_to_rewrite(args.workspace, source, given_reading(args)))]
    shares = shares_to_fill(args.workspace, source, given_reading(args), named)
    if len(shares) > 1:
        for task in (share.task for share in shares if not share.task.model()):
            warn(f"The task {task.name} has no model yet, so its column is left as it is.")
        shares = [share for share in shares if share.task.model()] or shares
    return shares


class _Predictor:
    """One task's model, asked for what the flags want."""

    def __init__(self, args: argparse.Namespace, source: Path, share: "Share") -> None:
        from bytefalcon.formats.documents.reading import PARSERS, WORD
        from bytefalcon.formats.reader import suffix
        from bytefalcon.rewriting.assignment import Assignment
        from bytefalcon.rewriting.files import Pass

        self._args, self._task = args, share.task
        self._rewriter = open_rewriter(args, find_model(args.model, share.task))
        self._predict = _Predict(self._rewriter, args.diff, with_changes=suffix(source) in (*PARSERS, WORD))
        wants_review = args.fill if args.review is None else args.review
        wanted = {"confidence": args.confidence, "diff": args.diff, "review": wants_review}
        assignment = Assignment(
            self._predict,
            columns=["prediction", *(name for name in wanted if wanted[name])],
            origin=origin_of(self._rewriter.folder) or share.task.origin,
            fill=args.fill,
            escape_formulas=not args.no_escape_formulas,
            repeatable=self._rewriter.model.is_repeatable,
            worker_seconds=self._rewriter.model.worker_seconds,
            tells_reasons=args.review is not False,
            prefix=share.prefix,
        )
        self.work = Pass(share.read_by(reading(args, source, assignment.origin)), assignment)

    def report(self, tally: "Tally") -> Report:
        args, is_idle = self._args, self._predict.first and not tally.changed
        return {
            "name": self._task.name,
            "rows": tally.rows,
            "changed": tally.changed,
            "changes_nothing": self._rewriter.why_unchanged(self._predict.first) if is_idle else None,
            "unit": tally.unit,
            "read_as": tally.read_as,
            "filled": tally.predicted if args.fill else None,
            "left_empty": tally.left_empty,
            "guessed_again": tally.guessed_again,
            "for_review": tally.for_review,
            "review_lines": [doubt.line for doubt in tally.doubts],
            "review_rows": [doubt._asdict() for doubt in tally.doubts],
            "changes": tally.changes,
            "review_column": tally.review_column,
            "sheets_left_out": tally.sheets_left_out,
            "output": str(args.output) if args.output else None,
            "model": str(self._rewriter.folder),
        }


@dataclass
class _Predict:
    rewriter: "Rewriter"
    with_diff: bool
    with_changes: bool
    first: list[tuple[str | None, str]] = field(default_factory=list)  # To say why, if nothing changes.

    def __call__(self, pairs: list[tuple[str, str]]) -> list[Report]:
        from bytefalcon.text.alignment import word_diff

        asked = [(instruction or None, text) for instruction, text in pairs]
        self.first.extend(asked[: EXPLAINED - len(self.first)])
        rows = []
        for (_, text), result in zip(pairs, self.rewriter.review_pairs(asked), strict=True):
            row = {"prediction": result.text, "confidence": round(result.confidence, 4), "review": result.review}
            row["diff"] = word_diff(text, result.text) if self.with_diff else None
            rows.append(row | {"changes": result.changes} if self.with_changes else row)
        return rows


def _counts(report: Report) -> str:
    tasks = report["tasks"]
    lines = [_task_counts(task) if len(tasks) == 1 else f"{task['name']}: {_task_counts(task)}" for task in tasks]
    if report["kept"]:
        lines.append(f"What was in {report['output']} is kept as {report['kept']}.")
    return "\n".join(lines)


def _task_counts(report: Report) -> str:
    sentences = [_done(report)]
    if report["guessed_again"]:
        sentences.append(f"Changed {report['guessed_again']:,} of the earlier guesses.")
    if report["changes_nothing"]:
        sentences.append(f"Nothing was changed: {report['changes_nothing']}.")
    if report["for_review"]:
        sentences.append(_doubts(report))
    elif report["rows"] if report["filled"] is None else report["filled"]:
        sentences.append("None wants a look.")
    if report["sheets_left_out"]:
        sentences.append(f"Sheets left as they were: {some(map(shown, report['sheets_left_out']))}.")
    return " ".join(sentences)


def _done(report: Report) -> str:
    output = report["output"]
    if report["filled"] is None:
        where = f" to {output}" if output else ""
        made = sum(change["made"] for change in report["changes"] or ())
        places = f", in {counted(made, 'place')}" if made else ""
        return (
            f"Wrote {counted(report['rows'], report['unit'])}{where}; the model changed {report['changed']:,}{places}."
        )
    where = f" in {output}" if output else ""
    empty = f", and left {report['left_empty']:,} empty" if report["left_empty"] else ""
    return f"Filled {counted(report['filled'], 'cell')}{where}{empty}."


def _doubts(report: Report) -> str:
    by_place = groupby(report["review_rows"], itemgetter("place"))
    places = "; ".join(f"{place} {some(row['line'] for row in rows)}" for place, rows in by_place)
    wanting = f"{report['for_review']:,} {'wants' if report['for_review'] == 1 else 'want'} a look ({places})"
    if report["review_column"]:
        return f"{wanting}; the column {shown(report['review_column'])} says why."
    if report["review_rows"][0]["place"] == "line" or report["changes"] is not None:
        return f"{wanting}."
    return f"{wanting}; --review says why, beside each."


def _summary(report: Report) -> str:
    return _counts(report) if report["output"] else ""


REWRITE = Command(
    "rewrite",
    "Rewrite every row of a file.",
    _flags,
    _run,
    _summary,
    prints_text=True,
    status=exit_status_of_gate,
    task_help="use only this task (default: those whose columns the file has, or else the first)",
)
