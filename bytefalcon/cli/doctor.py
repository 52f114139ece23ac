"""`doctor`: is this machine fit to train on, and if not, what to do."""

import argparse
from pathlib import Path

from bytefalcon import paths
from bytefalcon.cli.command import Command, positive_float
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.hardware.findings import Finding


def _flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tokenizer",
        type=Path,
        default=paths.TOKENIZER,
        metavar="PATH",
        help="tokenizer folder to check, if it exists (default: %(default)s)",
    )
    parser.add_argument(
        "--timeout",
        type=positive_float,
        default=90.0,
        metavar="SECONDS",
        help="how long each probe may take (default: %(default)g)",
    )
    parser.add_argument(
        "--compile",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="try torch.compile, the slowest probe (default: yes)",
    )


def _run(args: argparse.Namespace) -> Report:
    from bytefalcon.hardware.doctor import examine

    report = examine(args.timeout, args.compile)
    report["findings"].append(_tokenizer(args.tokenizer)._asdict())
    return {**report, "healthy": all(finding["status"] != "failure" for finding in report["findings"])}


def _tokenizer(folder: Path) -> Finding:
    if not folder.exists():
        return Finding("tokenizer", "ok", f"There is none in {folder} yet. Packing makes one.")
    try:
        from bytefalcon.packing.tokenizer import ByteTokenizer

        tokenizer = ByteTokenizer.load(folder)
    except ImportError as error:
        return Finding("tokenizer", "failure", f"A library does not load: {error}.", "reinstall ByteFalcon")
    except UserError as error:
        detail, _, remedy = str(error).rpartition("; ")
        return Finding("tokenizer", "failure", f"{detail}.", remedy.removesuffix("."))
    return Finding("tokenizer", "ok", f"{folder} has {tokenizer.vocab_size:,} ids.")


def _summary(report: Report) -> str:
    lines = []
    for finding in report["findings"]:
        lines.append(f"{finding['status']:<8} {finding['check']:<12} {finding['detail']}")
        if finding["remedy"]:
            lines.append(f"{'':<21} Remedy: {finding['remedy']}.")
    if report["healthy"]:
        return "\n".join([*lines, "Next: bytefalcon cycle --inbox new/"])
    return "\n".join([*lines, "Next: put the first failure right, then bytefalcon doctor"])


DOCTOR = Command(
    "doctor",
    "Check the GPU, its driver and torch, and say what to put right.",
    _flags,
    _run,
    _summary,
    status=lambda report: 0 if report["healthy"] else 1,
    task_help="",
)
