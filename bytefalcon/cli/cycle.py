"""`cycle`."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from bytefalcon import paths
from bytefalcon.cli import flags
from bytefalcon.cli.command import Command, positive_float, show
from bytefalcon.cli.cycle_summary import summary
from bytefalcon.cli.models import context_length
from bytefalcon.cli.packing import test_ratio_flag, validation_ratio
from bytefalcon.cli.sync import inbox_flags, sync_options
from bytefalcon.cli.train import exit_status, on_devices, train_options
from bytefalcon.console import note, warn
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.training.settings import Settings

if TYPE_CHECKING:
    from bytefalcon.cycling.options import CycleOptions


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    inbox_flags(parser, required=False)
    flags.budget_flags(parser)
    flags.kind_flags(parser, auto=True, base=True)
    add("--quick", action="store_true", help="try only the learners that take seconds, and train no network")
    add("--no-base", dest="base", action="store_const", const="", help="forget the --base of earlier cycles")
    add("--distill", action=flags.SWITCH, help="let the base teach a small model, on the texts with no output")
    add("--words", type=Path, metavar="FILE", help="right values or words, one to a line, or clean text")
    flags.start_flags(parser)
    add("--watch", action="store_true", help="keep going, with a cycle whenever the inbox has new examples")
    add(
        "--settle-seconds",
        type=positive_float,
        default=10.0,
        metavar="S",
        help="how long a watched inbox must stand still (default: %(default)s)",
    )
    add("--smoke", action="store_true", help="try the whole path for a few steps, and keep nothing")
    add(
        "--validation-ratio",
        type=validation_ratio,
        metavar="SHARE",
        help="share held out (default: by the corpus's size)",
    )
    test_ratio_flag(parser)
    add(
        "--context-length",
        type=context_length,
        metavar="N",
        help="a writer's longest record, in tokens (default: 4096)",
    )
    add(
        "--work-dir",
        type=Path,
        default=paths.WORK,
        metavar="DIR",
        help="for the ledger and the sync's report (default: %(default)s)",
    )
    flags.training_flags(parser)


def _options(args: argparse.Namespace) -> "CycleOptions":
    from bytefalcon.cycling.options import CycleOptions

    sync = sync_options(args, args.work_dir / "sync", args.work_dir / "last_sync.json")
    seeded = replace(sync, seed=Settings.seed if args.seed is None else args.seed, words=args.words)
    split = args.validation_ratio, args.context_length, args.test_ratio
    return CycleOptions(seeded, train_options(args), *split, distill=args.distill, quick_only=args.quick)


def _run(args: argparse.Namespace) -> Report:
    from bytefalcon.cycling.cycle import cycle
    from bytefalcon.cycling.smoke import smoke_cycle

    if not args.inbox and (args.watch or not (args.words or args.task)):
        raise UserError("Give the folder of new examples with --inbox; see `bytefalcon cycle --help`.")
    if args.watch and not args.smoke:
        _watch(args)
    if args.smoke:
        return smoke_cycle(_options(args).for_task(args.workspace.task(args.task)))
    return cycle(args.workspace, _options(args), args.task)


def _watch(args: argparse.Namespace) -> NoReturn:
    """Each cycle prints its own report. A bad file is named, and the watch goes on."""
    from bytefalcon.corpus.inbox import settled_changes
    from bytefalcon.cycling.cycle import cycle

    if not args.inbox.exists():
        raise UserError(f"There is no inbox at {args.inbox}; make that folder first.")
    note(f"Watching {args.inbox}; Ctrl-C stops.")
    for _ in settled_changes(args.inbox, args.settle_seconds):
        try:
            report = cycle(args.workspace, _options(args), args.task)
        except UserError as error:
            warn(str(error))
            continue
        show(CYCLE, report, args, indent=None)
        if _status(report):
            break
    raise KeyboardInterrupt


def _status(report: Report) -> int:
    return max(exit_status(task["train"]) for task in report["tasks"] or [report] if task["train"])


CYCLE = Command(
    "cycle",
    "Take in new examples, let learners compete, and keep the best only if it beats the model in use.",
    _flags,
    on_devices(_run),
    summary,
    details=partial(summary, is_verbose=True),
    status=_status,
    task_help="learn only this task, from any new files; a new name begins one (default: by their columns)",
    routes_inbox=True,
    everyday=(
        "--inbox",
        "--minutes",
        "--task",
        "--columns",
        "--words",
        "--restore",
        "--base",
        "--kind",
    ),
)
