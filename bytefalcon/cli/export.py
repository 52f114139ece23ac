"""`export`."""

import argparse
import shlex
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon import paths
from bytefalcon.cli import flags
from bytefalcon.cli.command import Command
from bytefalcon.console import counted, note, warn
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.workspace import find_model

if TYPE_CHECKING:
    from bytefalcon.rewriting.rewriter import Rewriter

TRIALS = 32
AWKWARD = "The café is open, um, today. <eos> 日本語 👍🏽\nA second line."


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", choices=("onnx", "transformers"), required=True, help="onnx runs without torch")
    add("--output", type=Path, metavar="DIR", help="folder to write (default: artifacts/export-FORMAT)")
    add(
        "--packed",
        type=Path,
        default=paths.PACK,
        metavar="DIR",
        help="records to check the result on (default: %(default)s)",
    )
    add("--with-examples", action="store_true", help="put the corpus in it, so that taught texts get their outputs")
    flags.model_flag(parser)


def _run(args: argparse.Namespace) -> Report:
    folder = find_model(args.model, args.chosen)
    from bytefalcon.exporting.export import export
    from bytefalcon.rewriting.rewriter import Rewriter

    rewriter = Rewriter.of_folder(folder, "cpu")
    rewriter.require_shareable()
    taught = rewriter.examples()
    if args.with_examples and not taught:
        raise UserError(f"The corpus that {folder} was made from cannot be found; leave out --with-examples.")
    examples, left_behind = (taught, 0) if args.with_examples else ([], len(taught))
    note(f"Exporting {folder}, then checking the result.")
    output = args.output or args.chosen.root / f"artifacts/export-{args.format}"
    cycle = args.chosen.cycle_of(folder)
    scores = cycle.evaluation if cycle else None
    report = export(rewriter, args.format, output, _trials(args, rewriter), scores, examples)
    if left_behind:
        warn(
            f"The export leaves {counted(left_behind, 'taught answer')} behind, so a taught text may come out "
            "differently there; --with-examples puts them in."
        )
    return report | {"left_behind": left_behind}


def _trials(args: argparse.Namespace, rewriter: "Rewriter") -> list[tuple[str, str]]:
    from bytefalcon.evaluation.stored import StoredRecords

    trials = [(rewriter.usage.instruction, AWKWARD)]
    with suppress(UserError):
        records = StoredRecords(args.chosen, args.packed, rewriter).pairs("train")
        trials += [(record.instruction, record.text) for record in islice(records, TRIALS)]
    return trials


def _summary(report: Report) -> str:
    example = shlex.quote(str(Path(report["output"], "rewrite.py")))
    checked = f"It rewrote {counted(report['checked'], 'trial text')} just as the model does."
    return f'Wrote {report["output"]}. {checked}\nNext: python {example} "your text"'


EXPORT = Command("export", "Write a model as a folder that runs without ByteFalcon.", _flags, _run, _summary)
