"""`eval`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon import paths
from bytefalcon.cli.command import Command
from bytefalcon.cli.generate import open_rewriter, rewriter_flags
from bytefalcon.cli.scores import one_line, score_lines
from bytefalcon.cli.sync import reading, reading_flags
from bytefalcon.console import note
from bytefalcon.data.records import Record
from bytefalcon.errors import UserError
from bytefalcon.files import Report

if TYPE_CHECKING:
    from bytefalcon.model.factory import Model

WORST = 3


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, metavar="FILE", help="examples to score on (default: the pack's validation records)")
    add("--packed", type=Path, default=paths.PACK, metavar="DIR", help="the pack (default: %(default)s)")
    rewriter_flags(parser)
    reading_flags(parser)


def _run(args: argparse.Namespace) -> Report:
    rewriter = open_rewriter(args)
    from bytefalcon.evaluation.metrics import Scorer
    from bytefalcon.evaluation.report import decide, evaluate, propose_all

    records = _records(args, rewriter.model)
    trained = int(rewriter.model.seen.trained_on(records).sum())
    if trained:
        note(f"The model was trained on the texts of {trained:,} of these {len(records):,} rows, which flatters it.")
    predictions = decide(rewriter, records, propose_all(rewriter, records))
    return {
        **evaluate(Scorer(records), predictions),
        "trained_on": trained,
        "min_confidence": rewriter.threshold(),
        "data": str(args.data or args.packed),
        "model": str(rewriter.folder),
    }


def _records(args: argparse.Namespace, model: "Model") -> list[Record]:
    from bytefalcon.data.intake.reader import read_examples
    from bytefalcon.data.pack import open_pack

    if args.data:
        rows = read_examples(args.data, reading(args))
        records = [row._replace(instruction=row.instruction or model.usage.instruction) for row in rows]
    else:
        pack = open_pack(args.packed)
        pack.require_tokenizer(model.tokenizer)
        records = list(pack.validation_records(model.tokenizer))
    if not records:
        raise UserError(f"{args.data or args.packed} has no examples to score on; give a file of some with --data.")
    return records


def _summary(report: Report) -> str:
    edits = report["edits"]
    lines = [f"{report['model']} on {report['data']}", "", *score_lines(report), ""]
    precision, recall, f_score = (
        "none" if edits[key] is None else f"{edits[key]:.1f}" for key in ("precision", "recall", "f0.5")
    )
    lines.append(f"Edits: precision {precision}, recall {recall}, F0.5 {f_score}.")
    if report["already_correct"]:
        lines.append(
            f"It damaged {report['damaged']:.1f}% of the {report['already_correct']:,} texts that were already correct."
        )
    if len(report["by_instruction"]) > 1:
        lines += [
            f"  {part['exact_match']:5.1f}% and {part['chrf']:.1f} (copying: {part['copy']['exact_match']:.1f}% and "
            f"{part['copy']['chrf']:.1f}) on {part['rows']:,}: {one_line(instruction)}"
            for instruction, part in report["by_instruction"].items()
        ]
    lines += ["Worst cases:"] * bool(report["worst"])
    for case in report["worst"][:WORST]:
        lines += [f"  wanted {one_line(case['expected_diff'])}", f"  got    {one_line(case['diff'])}"]
    return "\n".join([*lines, "Next: bytefalcon rewrite --input FILE --output FILE"])


EVAL = Command("eval", "Score a model, beside leaving the text alone.", _flags, _run, _summary)
