"""`tokenizer`, `pack` and `audit-packed`: from a corpus to ids that training can map."""

import argparse
import shlex
from dataclasses import fields
from pathlib import Path

from bytefalcon import paths
from bytefalcon.cli.command import Command, number, positive_int
from bytefalcon.console import counted
from bytefalcon.files import Report

validation_ratio = number(float, 0, 0.5, ends="[)")


def _path_flag(parser: argparse.ArgumentParser, flag: str, default: Path, what: str) -> None:
    parser.add_argument(flag, type=Path, default=default, metavar="PATH", help=f"{what} (default: {default})")


def _context_flag(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--context-length", type=positive_int, default=4096, metavar="N", help=f"{what} (default: %(default)s)"
    )


def test_ratio_flag(parser: argparse.ArgumentParser) -> None:
    what = "share kept from training and validation, for `eval --split test`; remembered (default: 0)"
    parser.add_argument("--test-ratio", type=validation_ratio, metavar="SHARE", help=what)


def _tokenizer_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--inventory",
        type=Path,
        metavar="PATH",
        help="strings that get one id each (default: special_tokens.json in this folder, else ours)",
    )
    what = "add up to N subwords, learned from the corpus and any plain text"
    parser.add_argument("--learn", type=number(int, 0, 65_000), default=0, metavar="N", help=what)
    _path_flag(parser, "--data", paths.CORPUS, "the corpus to learn from")
    _path_flag(parser, "--output", paths.TOKENIZER, "folder to write")
    _context_flag(parser, "longest input, as told to transformers")


def _tokenizer(args: argparse.Namespace) -> Report:
    from bytefalcon.packing.build import text_corpora
    from bytefalcon.packing.tokenizer import build_tokenizer, learn_subwords

    corpora = text_corpora(args.chosen.place(paths.TEXTS))
    if args.data.exists() or args.data != args.chosen.origin.data:
        corpora.insert(0, args.data)
    subwords = learn_subwords(corpora, args.learn) if args.learn else []
    return build_tokenizer(args.inventory, args.output, args.context_length, subwords, args.learn)


def _tokenizer_summary(report: Report) -> str:
    learned = f", {report['learned']:,} of them learned," if report["learned"] else ""
    lines = [f"Wrote a tokenizer of {report['vocab_size']:,} ids{learned} to {report['output']}."]
    if report["left_as_bytes"]:
        lines.append(f"These cannot have an id of their own and stay bytes: {' '.join(report['left_as_bytes'])}")
    return "\n".join(
        [*lines, f"Next: bytefalcon pack{_unless_default('--tokenizer', report['output'], paths.TOKENIZER)}"]
    )


def _pack_flags(parser: argparse.ArgumentParser) -> None:
    _path_flag(parser, "--data", paths.CORPUS, "the corpus")
    _path_flag(parser, "--tokenizer", paths.TOKENIZER, "tokenizer folder, made if it is missing")
    _path_flag(parser, "--output", paths.PACK, "folder to write")
    _context_flag(parser, "records of more tokens are counted as too long")
    parser.add_argument(
        "--validation-ratio",
        type=validation_ratio,
        metavar="SHARE",
        help="share held out, remembered once given (default: 10%%, falling to 0.5%% as the corpus grows)",
    )
    test_ratio_flag(parser)
    parser.add_argument(
        "--format",
        choices=("records", "classic"),
        help="classic writes the classic script's stream (default: that of the pack there, else records)",
    )
    parser.add_argument("--force", action="store_true", help="pack even if nothing has changed")


def _pack(args: argparse.Namespace) -> Report:
    from bytefalcon.packing.build import PackOptions, edits_report, pack, pack_texts, remembered_rule

    given = {field.name: getattr(args, field.name) for field in fields(PackOptions) if field.name != "split"}
    options = PackOptions(**given, split=remembered_rule(args.chosen))
    texts = pack_texts(options, args.chosen.place(paths.TEXTS))
    if texts and args.data == args.chosen.origin.data and not args.data.exists():
        return {"texts": texts, "output": str(args.output), "tokenizer": str(args.tokenizer)}
    return {**pack(options), **edits_report(args.output, args.tokenizer), "texts": texts}


def _packed_line(report: Report, noun: str) -> str:
    held = f"{counted(report['train_records'], noun)} for training and {report['validation_records']:,} for validation"
    if report.get("test_records"):
        held += f", with {report['test_records']:,} kept for a test,"
    output = report["output"]
    return f"Packed {held} into {output}." if report["rebuilt"] else f"{output} is up to date, with {held.rstrip(',')}."


def _pack_summary(report: Report) -> str:
    lines = [_packed_line(text, "document") for text in report["texts"].values()]
    lines += [_packed_line(report, "record")] if "train_records" in report else []
    if report.get("too_long"):
        context = report["fingerprint"]["context_length"]
        lines.append(f"Longer than the context of {context:,} tokens: {counted(report['too_long'], 'record')}.")
    if edits := report.get("edits"):
        commonest = "; ".join(f"{edit['edit']} ({edit['count']:,})" for edit in edits["commonest"][:5])
        lines.append(f"Known edits express {edits['expressible']}% of the records. Commonest: {commonest or 'none'}.")
    if report.get("validation_records") == 0:
        lines.append("With nothing held out, a model cannot be judged; add more examples.")
    return "\n".join([*lines, _next_train(report["output"], report["tokenizer"])])


def _audit_flags(parser: argparse.ArgumentParser) -> None:
    _path_flag(parser, "--tokenizer", paths.TOKENIZER, "tokenizer folder")
    _path_flag(parser, "--packed", paths.PACK, "pack folder")


def _audit(args: argparse.Namespace) -> Report:
    from bytefalcon.packing.audit import audit
    from bytefalcon.packing.build import PackOptions, pack_after_cycles
    from bytefalcon.packing.tokenizer import ByteTokenizer

    pack_after_cycles(args.chosen, PackOptions(args.chosen.origin.data, args.tokenizer, args.packed))
    return {"tokenizer": str(args.tokenizer), **audit(args.packed, ByteTokenizer.load(args.tokenizer))}


def _audit_summary(report: Report) -> str:
    if not report["healthy"]:
        return "\n".join(report["problems"])
    lengths, near, conflicts = report["lengths"], report["near_duplicates"], report["conflicts"]
    return "\n".join(
        [
            f"{report['packed']} is healthy.",
            f"Tokens a record: median {lengths['record']['median']:,}, most {lengths['record']['max']:,}; "
            f"{lengths['too_long']:,} over the context of {lengths['context_length']:,}.",
            f"Validation texts close to a training text: {near['count']:,} of {near['checked']:,} checked.",
            *(f"  {pair['validation']!r} and {pair['train']!r}" for pair in near["examples"][:1]),
            f"Texts with more than one output: {conflicts['count']:,}.",
            *(f"  {case['text']!r} gives {case['outputs']}" for case in conflicts["examples"][:1]),
            _next_train(report["packed"], report["tokenizer"]),
        ]
    )


def _next_train(packed: str, tokenizer: str) -> str:
    flags = _unless_default("--packed", packed, paths.PACK) + _unless_default("--tokenizer", tokenizer, paths.TOKENIZER)
    return f"Next: bytefalcon train{flags}"


def _unless_default(flag: str, path: str, default: Path) -> str:
    return "" if Path(path).resolve() == default.resolve() else f" {flag} {shlex.quote(path)}"


TOKENIZER = Command("tokenizer", "Build the byte tokenizer.", _tokenizer_flags, _tokenizer, _tokenizer_summary)
PACK = Command("pack", "Encode the corpus and split it for training.", _pack_flags, _pack, _pack_summary)
AUDIT_PACKED = Command(
    "audit-packed",
    "Check a pack for damage, and report its lengths, near-duplicates and conflicts.",
    _audit_flags,
    _audit,
    _audit_summary,
    status=lambda report: 0 if report["healthy"] else 1,
)
