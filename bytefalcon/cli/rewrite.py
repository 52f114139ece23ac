"""`rewrite`."""

import argparse
from contextlib import suppress
from pathlib import Path

from bytefalcon import paths
from bytefalcon.cli.command import Command
from bytefalcon.cli.generate import open_rewriter, rewriter_flags
from bytefalcon.cli.sync import reading, reading_flags
from bytefalcon.console import counted, note, some
from bytefalcon.errors import UserError
from bytefalcon.files import Report, read_json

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
    add("--review", action="store_true", help="add `review` too: why a row wants a look, or nothing")
    add("--diff", action="store_true", help="add the changes too, as [-removed-] and {+added+}")
    add("--confidence", action="store_true", help="add each rewrite's confidence too")
    add("--no-escape-formulas", action="store_true", help="in CSV, put no ' before a prediction such as =1+1")
    rewriter_flags(parser)
    reading_flags(parser)


def _run(args: argparse.Namespace) -> Report:
    if args.json and not args.output:
        raise UserError("The rows and the JSON report cannot both go to standard output; give --output FILE.")
    rewriter = open_rewriter(args)
    from bytefalcon.corpus.alignment import word_diff
    from bytefalcon.rewriting.files import Task, add_predictions

    first: list[tuple[str | None, str]] = []

    def predict(pairs: list[tuple[str, str]]) -> list[Report]:
        asked = [(instruction or None, text) for instruction, text in pairs]
        first.extend(asked[: EXPLAINED - len(first)])
        results, rows = rewriter.review_pairs(asked), []
        for (_, text), (prediction, confidence, review) in zip(pairs, results, strict=True):
            diff = args.diff and word_diff(text, prediction)
            rows.append({"prediction": prediction, "confidence": round(confidence, 4), "diff": diff, "review": review})
        return rows

    columns = ["prediction", *(name for name in ("confidence", "diff", "review") if getattr(args, name))]
    task = Task(predict, columns, args.fill, not args.no_escape_formulas, not rewriter.sampling.temperature)
    tally = add_predictions(args.input, args.output, reading(args), task)
    report = {
        "rows": tally.rows,
        "changed": tally.changed,
        "changes_nothing": rewriter.why_unchanged(first) if first and not tally.changed else None,
        "unit": tally.unit,
        "read_as": tally.read_as,
        "filled": tally.predicted if args.fill else None,
        "for_review": tally.for_review,
        "review_lines": tally.first_for_review,
        "output": args.output and str(args.output),
        "model": str(rewriter.folder),
    }
    if not args.output and (args.fill or tally.for_review):
        note(_counts(report))
    if args.fill and args.output and tally.predicted and _in_inbox(args.output):
        note(f"{args.output} is in the inbox, so a cycle would learn from these guesses; check them or move it first.")
    return report


def _in_inbox(path: Path) -> bool:
    with suppress(OSError, UserError, TypeError):
        return path.resolve().is_relative_to(Path(read_json(paths.WORK / "last_sync.json")["inbox"]).resolve())
    return False


def _counts(report: Report) -> str:
    where = f" {'in' if report['filled'] is not None else 'to'} {report['output']}" * bool(report["output"])
    if report["filled"] is None:
        done = f"Wrote {counted(report['rows'], report['unit'])}{where}; the model changed {report['changed']:,}."
    else:
        done = f"Filled {counted(report['filled'], 'cell')}{where}."
    done += f" Nothing was changed: {report['changes_nothing']}." * bool(report["changes_nothing"])
    if not (wanting := report["for_review"]):
        return done + " None wants a look." * bool(report["rows"] if report["filled"] is None else report["filled"])
    lines = some(report["review_lines"])
    verb = "wants" if wanting == 1 else "want"
    place, beside = ("row", ", beside each") if report["unit"] == "row" else ("line", "")
    return f"{done} {wanting:,} {verb} a look ({place} {lines}); --review says why{beside}."


def _summary(report: Report) -> str:
    return _counts(report) if report["output"] else ""


REWRITE = Command("rewrite", "Rewrite every row of a file.", _flags, _run, _summary, prints_text=True)
