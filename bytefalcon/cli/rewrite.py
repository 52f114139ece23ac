"""`rewrite`."""

import argparse
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from bytefalcon.cli import flags
from bytefalcon.cli.command import Command
from bytefalcon.cli.generate import open_rewriter, rewriter_flags
from bytefalcon.cli.sync import reading, reading_flags
from bytefalcon.console import counted, note, some
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.formats.problems import shown
from bytefalcon.runs import Origin, origin_of

EXPLAINED = 20  # Texts that are looked at again, to say why nothing was changed.


def _file(name: str) -> Path | None:
    return None if name == "-" else Path(name)


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--input",
        type=_file,
        metavar="FILE",
        help="rows in any format of the inbox, Markdown, subtitles or plain lines (default: standard input)",
    )
    add("--output", type=_file, metavar="FILE", help="the same rows with `prediction` added (default: standard output)")
    add("--fill", action="store_true", help="write predictions into the empty cells of the output column instead")
    add(
        "--review",
        action=flags.SWITCH,
        help="add `review`: why a row wants a look (default: with --fill, and for lines)",
    )
    add("--diff", action="store_true", help="add the changes too, as [-removed-] and {+added+}")
    add("--confidence", action="store_true", help="add each rewrite's confidence too")
    add("--no-escape-formulas", action="store_true", help="in CSV, put no ' before a prediction such as =1+1")
    rewriter_flags(parser)
    reading_flags(parser)


def _run(args: argparse.Namespace) -> Report:
    if args.json and not args.output:
        raise UserError("The rows and the JSON report cannot both go to standard output; give --output FILE.")
    rewriter = open_rewriter(args)
    from bytefalcon.rewriting.assignment import Assignment
    from bytefalcon.rewriting.files import add_predictions
    from bytefalcon.text.alignment import word_diff

    first: list[tuple[str | None, str]] = []

    def predict(pairs: list[tuple[str, str]]) -> list[Report]:
        asked = [(instruction or None, text) for instruction, text in pairs]
        first.extend(asked[: EXPLAINED - len(first)])
        results, rows = rewriter.review_pairs(asked), []
        for (_, text), (prediction, confidence, review) in zip(pairs, results, strict=True):
            diff = args.diff and word_diff(text, prediction)
            rows.append({"prediction": prediction, "confidence": round(confidence, 4), "diff": diff, "review": review})
        return rows

    wanted = {
        "confidence": args.confidence,
        "diff": args.diff,
        "review": args.review or (args.fill and args.review is None),
    }
    origin = origin_of(rewriter.folder) or Origin()
    assignment = Assignment(
        predict,
        columns=["prediction", *(name for name in wanted if wanted[name])],
        fill=args.fill,
        escape_formulas=not args.no_escape_formulas,
        repeatable=rewriter.model.is_repeatable,
        tells_reasons=args.review is not False,
        origin=origin,
    )
    tally = add_predictions(args.input, args.output, reading(args, args.input, origin), assignment)
    report = {
        "rows": tally.rows,
        "changed": tally.changed,
        "changes_nothing": rewriter.why_unchanged(first) if first and not tally.changed else None,
        "unit": tally.unit,
        "read_as": tally.read_as,
        "filled": tally.predicted if args.fill else None,
        "left_empty": tally.left_empty,
        "guessed_again": tally.guessed_again,
        "for_review": tally.for_review,
        "review_lines": [doubt.line for doubt in tally.doubts],
        "review_rows": [doubt._asdict() for doubt in tally.doubts],
        "review_column": tally.review_column,
        "sheets_left_out": tally.sheets_left_out,
        "output": args.output and str(args.output),
        "kept": tally.kept,
        "model": str(rewriter.folder),
    }
    if not args.output and (args.fill or tally.for_review):
        note(_counts(report))
    return report


def _counts(report: Report) -> str:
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
    if report["kept"]:
        sentences.append(f"What was in {report['output']} is kept as {report['kept']}.")
    return " ".join(sentences)


def _done(report: Report) -> str:
    output = report["output"]
    if report["filled"] is None:
        where = f" to {output}" if output else ""
        return f"Wrote {counted(report['rows'], report['unit'])}{where}; the model changed {report['changed']:,}."
    where = f" in {output}" if output else ""
    empty = f", and left {report['left_empty']:,} empty" if report["left_empty"] else ""
    return f"Filled {counted(report['filled'], 'cell')}{where}{empty}."


def _doubts(report: Report) -> str:
    by_place = groupby(report["review_rows"], itemgetter("place"))
    places = "; ".join(f"{place} {some(row['line'] for row in rows)}" for place, rows in by_place)
    wanting = f"{report['for_review']:,} {'wants' if report['for_review'] == 1 else 'want'} a look ({places})"
    if report["review_column"]:
        return f"{wanting}; the column {shown(report['review_column'])} says why."
    if report["review_rows"][0]["place"] == "line":
        return f"{wanting}."
    return f"{wanting}; --review says why, beside each."


def _summary(report: Report) -> str:
    return _counts(report) if report["output"] else ""


REWRITE = Command("rewrite", "Rewrite every row of a file.", _flags, _run, _summary, prints_text=True)
