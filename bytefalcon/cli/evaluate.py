"""`eval`."""

import argparse
from contextlib import suppress
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon import paths
from bytefalcon.cli.command import Command, exit_status_of_gate, number
from bytefalcon.cli.generate import open_rewriter, rewriter_flags
from bytefalcon.cli.scores import caution_lines, score_lines
from bytefalcon.cli.sync import reading, reading_flags
from bytefalcon.console import counted, one_line, warn
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.learners import BASELINE
from bytefalcon.packing.mix import PAIRS
from bytefalcon.runtime.records import Record

if TYPE_CHECKING:
    from bytefalcon.evaluation.held_out import Predictions
    from bytefalcon.evaluation.stored import StoredRecords
    from bytefalcon.learners.base import Model
    from bytefalcon.rewriting.rewriter import Rewriter

WORST = 3


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, metavar="FILE", help="examples to score on (default: the held-out records)")
    add("--plain-text", action="store_true", help="read --data as documents, not pairs")
    add("--split", choices=("validation", "test"), default="validation", help="of the corpus (default: %(default)s)")
    add("--packed", type=Path, default=paths.PACK, metavar="DIR", help="the pack (default: %(default)s)")
    add("--fail-under", type=number(float, 0, 100), metavar="PERCENT", help="exit with 1 if exact match is below this")
    rewriter_flags(parser, memory=False)
    reading_flags(parser)


def _run(args: argparse.Namespace) -> Report:
    """The pairs' scores stand at the top of the report. With no pairs, the first plain text's do."""
    from bytefalcon.evaluation.stored import StoredRecords

    rewriter = open_rewriter(args)
    stored = StoredRecords(args.chosen, args.packed, rewriter)
    held = _from_file(args, rewriter.model) if args.data else _held_out(stored, rewriter.model, args.split)
    source = args.data or stored.path
    if not (held := {name: records for name, records in held.items() if records}):
        remedy = (
            "keep some with `bytefalcon pack --test-ratio 0.05`"
            if args.split == "test"
            else "give a file of some with --data"
        )
        raise UserError(f"{source} has no examples to score on; {remedy}.")
    pairs = held.pop(PAIRS, None)
    if args.fail_under is not None and not pairs:
        raise UserError(f"{source} has only plain text, which has no exact match; leave out --fail-under.")
    texts = {name: _score_text(rewriter.model, records) for name, records in held.items()}
    top = _score_pairs(args, rewriter, stored, pairs) if pairs else next(iter(texts.values()))
    where = {"data": str(source), "split": None if args.data else args.split}
    return {**top, "texts": texts, **where, "model": str(rewriter.folder), "passed": _passes(top, args.fail_under)}


def _passes(scores: Report, least: float | None) -> bool:
    """Rows that the model was trained on cannot lift it over the bar."""
    if least is None:
        return True
    exact_match = min(scores["exact_match"], (scores["unseen"] or scores)["exact_match"])
    if exact_match < least:
        warn(f"Exact match is {exact_match:g}%, and --fail-under asks for {least:g}%.")
    return exact_match >= least


def _score_pairs(
    args: argparse.Namespace, rewriter: "Rewriter", stored: "StoredRecords", records: list[Record]
) -> Report:
    """A model that went on to learn the held-out records is scored on what it predicted for them before."""
    from bytefalcon.evaluation.held_out import Predictions
    from bytefalcon.evaluation.metrics import Scores, count
    from bytefalcon.evaluation.report import evaluate, latency, trust

    own, likelihood = Predictions(rewriter, use_kept=not args.data), rewriter.model.likelihood(records)
    unseen = own.fair(records)
    trained = _note_flattery(len(records) - len(unseen), records)
    if own.kept and args.split == "validation":
        loss = "" if likelihood.loss is None else " Its loss is from after, which flatters it."
        warn(f"This model went on to learn the held-out records, so these scores are from before that.{loss}")
    baseline = _baseline(stored, rewriter.model, records)
    results = own.results(records)
    return {
        **evaluate(records, [result.text for result in results], own.beside(baseline, records) if baseline else None),
        **trust(records, results),
        **likelihood._asdict(),
        "latency_ms": latency(rewriter, records),
        "trained_on": trained,
        "unseen": {"rows": len(unseen), **Scores.of(count(unseen, own.texts(unseen)))._asdict()} if unseen else None,
        "min_confidence": rewriter.threshold(),
    }


def _baseline(stored: "StoredRecords", model: "Model", scored: list[Record]) -> "Predictions | None":
    """A table from the corpus, less any scored text that the model has not learned either."""
    from bytefalcon.corpus.splits import in_memory, input_key
    from bytefalcon.evaluation.held_out import fit

    unseen = set(map(input_key, compress(scored, ~model.seen.trained_on(scored))))
    with suppress(UserError):
        records = chain(stored.pairs("train"), stored.pairs("validation"))
        if known := in_memory(record for record in records if input_key(record) not in unseen):
            return fit(BASELINE, known)
    return None


def _score_text(model: "Model", records: list[Record]) -> Report:
    from bytefalcon.learners.language import ContinuesText

    if not isinstance(model, ContinuesText):
        raise UserError("Only a writer can be scored on plain text; name one with --model.")
    likelihood, milliseconds = model.score_documents([record.text for record in records])
    trained = _note_flattery(int(model.seen.trained_on(records).sum()), records)
    return {"rows": len(records), **likelihood._asdict(), "token_latency_ms": milliseconds, "trained_on": trained}


def _note_flattery(trained: int, records: list[Record]) -> int:
    if trained:
        warn(f"The model was trained on the texts of {trained:,} of these {len(records):,} rows, which flatters it.")
    return trained


def _from_file(args: argparse.Namespace, model: "Model") -> dict[str, list[Record]]:
    from bytefalcon.formats.reader import read_examples

    how = reading(args, args.data, args.chosen.origin)
    if args.plain_text or model.usage.only_continues:
        return {args.data.name: list(read_examples(args.data, how.as_plain_text()))}
    rows = read_examples(args.data, how)
    return {PAIRS: [row._replace(instruction=row.instruction or model.usage.instruction) for row in rows]}


def _held_out(stored: "StoredRecords", model: "Model", split: str) -> dict[str, list[Record]]:
    """Those of a sort that the model was trained on, with all that a cycle on a small corpus held out."""
    from bytefalcon.corpus.splits import record_key

    held = stored.documents(split) if model.usage.knows_text else {}
    if not model.usage.only_continues:
        held[PAIRS] = list(stored.pairs(split))
        if split == "validation" and model.held_out:
            held[PAIRS] += [record for record in stored.pairs("train") if record_key(record) in model.held_out]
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
    lines += [*score_lines(report), *caution_lines(report)]
    if report["trained_on"] and (unseen := report["unseen"]):
        rows = counted(unseen["rows"], "row")
        lines.append(f"On the {rows} that it was not trained on, it is {unseen['exact_match']:.1f}% exact.")
    lines.append("")
    lines += [f"One text takes {report['latency_ms']:.0f} ms; {_likelihood(report)}."]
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
    if report["worst"]:
        lines.append("Worst cases:")
    for case in report["worst"][:WORST]:
        lines += [f"  wanted {one_line(case['expected_diff'])}", f"  got    {one_line(case['diff'])}"]
    return "\n".join([*lines, "Next: bytefalcon rewrite --input FILE --output FILE"])


EVAL = Command(
    "eval",
    "Score a model, beside leaving the text alone and a lookup table.",
    _flags,
    _run,
    _summary,
    status=exit_status_of_gate,
)
