"""`rewrite`."""

import argparse
from pathlib import Path

from bytefalcon.cli.command import Command
from bytefalcon.cli.generate import open_rewriter, rewriter_flags
from bytefalcon.cli.sync import reading, reading_flags
from bytefalcon.console import counted
from bytefalcon.errors import UserError
from bytefalcon.files import Report


def _file(name: str) -> Path | None:
    return None if name == "-" else Path(name)


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--input",
        type=_file,
        metavar="FILE",
        help="rows in any format of the inbox, or plain lines (default: standard input)",
    )
    add("--output", type=_file, metavar="FILE", help="the same rows with `prediction` added (default: standard output)")
    add("--diff", action="store_true", help="add the changes too, as [-removed-] and {+added+}")
    add("--confidence", action="store_true", help="add each rewrite's confidence too")
    rewriter_flags(parser)
    reading_flags(parser)


def _run(args: argparse.Namespace) -> Report:
    if args.json and not args.output:
        raise UserError("The rows and the JSON report cannot both go to standard output; give --output FILE.")
    rewriter = open_rewriter(args)
    from bytefalcon.corpus.alignment import word_diff
    from bytefalcon.rewriting.files import add_predictions

    changed = 0

    def predict(pairs: list[tuple[str, str]]) -> list[Report]:
        nonlocal changed
        results = rewriter.rewrite_pairs([(instruction or None, text) for instruction, text in pairs])
        rows: list[Report] = [{"prediction": result.text} for result in results]
        for row, (_, text), result in zip(rows, pairs, results, strict=True):
            changed += result.text != text
            if args.confidence:
                row["confidence"] = round(result.confidence, 4)
            if args.diff:
                row["diff"] = word_diff(text, result.text)
        return rows

    rows = add_predictions(args.input, args.output, reading(args), predict)
    return {"rows": rows, "changed": changed, "output": args.output and str(args.output), "model": str(rewriter.folder)}


def _summary(report: Report) -> str:
    if not report["output"]:
        return ""
    return f"Wrote {counted(report['rows'], 'row')} to {report['output']}; the model changed {report['changed']:,}."


REWRITE = Command("rewrite", "Rewrite every row of a file.", _flags, _run, _summary, prints_text=True)
