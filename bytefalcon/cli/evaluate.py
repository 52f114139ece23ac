"""`eval`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon import paths
from bytefalcon.cli.command import Command
from bytefalcon.cli.generate import open_rewriter, rewriter_flags
from bytefalcon.cli.scores import one_line, score_lines
from bytefalcon.cli.sync import reading, reading_flags
from bytefalcon.console import counted, note
from bytefalcon.corpus.records import Record
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.packing.mix import PAIRS

if TYPE_CHECKING:
    from bytefalcon.inference.rewriter import Rewriter
    from bytefalcon.model.factory import Model

WORST = 3


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, metavar="FILE", help="examples to score on (default: the pack's validation records)")
    add("--plain-text", action="store_true", help="read --data as documents, not pairs")
    add("--split", choices=("validation", "test"), default="validation", help="of the pack (default: %(default)s)")
    add("--packed", type=Path, default=paths.PACK, metavar="DIR", help="the pack (default: %(default)s)")
    rewriter_flags(parser)
    reading_flags(parser)


def _run(args: argparse.Namespace) -> Report:
    """The pairs' scores stand at the top of the report. With no pairs, the first plain text's do."""
    rewriter = open_rewriter(args)
    held = _from_file(args, rewriter.model) if args.data else _from_packs(args, rewriter.model)
    if not (held := {name: records for name, records in held.items() if records}):
        remedy = (
            "keep some with `bytefalcon pack --test-ratio 0.05`"
            if args.split == "test"
            else "give a file of some with --data"
        )
        raise UserError(f"{args.data or args.packed} has no examples to score on; {remedy}.")
    pairs = held.pop(PAIRS, None)
    texts = {name: _score_text(rewriter.model, records) for name, records in held.items()}
    top = _score_pairs(rewriter, pairs) if pairs else next(iter(texts.values()))
    where = {"data": str(args.data or args.packed), "split": None if args.data else args.split}
    return {**top, "texts": texts, **where, "model": str(rewriter.folder)}


def _score_pairs(rewriter: "Rewriter", records: list[Record]) -> Report:
    from bytefalcon.evaluation.likelihood import of_outputs
    from bytefalcon.evaluation.metrics import Scorer
    from bytefalcon.evaluation.report import decide, evaluate, latency, propose_all

    trained = _trained_on(rewriter.model, records)
    return {
        **evaluate(Scorer(records), decide(rewriter, records, propose_all(rewriter, records))),
        **of_outputs(rewriter.model, records),
        "latency_ms": latency(rewriter, records),
        "trained_on": trained,
        "min_confidence": rewriter.threshold(),
    }


def _score_text(model: "Model", records: list[Record]) -> Report:
    from bytefalcon.evaluation.likelihood import latency_of_a_token, of_documents

    measures = of_documents(model, [record.text for record in records])
    timed = {"token_latency_ms": latency_of_a_token(model)}
    return {"rows": len(records), **measures, **timed, "trained_on": _trained_on(model, records)}


def _trained_on(model: "Model", records: list[Record]) -> int:
    if trained := int(model.seen.trained_on(records).sum()):
        note(f"The model was trained on the texts of {trained:,} of these {len(records):,} rows, which flatters it.")
    return trained


def _from_file(args: argparse.Namespace, model: "Model") -> dict[str, list[Record]]:
    from bytefalcon.corpus.reader import read_examples

    if args.plain_text or model.usage.only_continues:
        return {args.data.name: list(read_examples(args.data, reading(args).as_plain_text()))}
    rows = read_examples(args.data, reading(args))
    return {PAIRS: [row._replace(instruction=row.instruction or model.usage.instruction) for row in rows]}


def _from_packs(args: argparse.Namespace, model: "Model") -> dict[str, list[Record]]:
    """Those of a sort that the model was trained on."""
    from bytefalcon.packing.sources import open_sources

    held = {}
    for name, pack in open_sources(args.packed).packs.items():
        wanted = not model.usage.only_continues if name == PAIRS else model.usage.knows_text
        if wanted and hasattr(pack, args.split):
            pack.require_tokenizer(model.tokenizer)
            held[name] = list(pack.records(args.split, model.tokenizer))
    return held


def _likelihood(scores: Report) -> str:
    if scores["bits_per_byte"] is None:
        return "no loss" if scores["loss"] is None else f"loss {scores['loss']:.3f}"
    return (
        f"loss {scores['loss']:.3f}, {scores['bits_per_byte']:.3f} bits a byte, perplexity {scores['perplexity']:.2f}, "
        f"next token {scores['next_token_accuracy']:.1f}% right"
    )


def _summary(report: Report) -> str:
    lines = [f"{report['model']} on {report['data']}", ""]
    lines += [
        f"{name}, {counted(text['rows'], 'document')}: {_likelihood(text)}." for name, text in report["texts"].items()
    ]
    if "edits" not in report:
        lines.append(f"It writes a token in {report['token_latency_ms']:.1f} ms.")
        return "\n".join([*lines, 'Next: bytefalcon generate --prompt "the start of a text"'])
    edits = report["edits"]
    lines += [*score_lines(report), "", f"One text takes {report['latency_ms']:.0f} ms; {_likelihood(report)}."]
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
