"""`cycle`."""

import argparse
import math
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from bytefalcon import paths
from bytefalcon.cli import flags
from bytefalcon.cli.command import Command, positive_float, show
from bytefalcon.cli.models import context_length
from bytefalcon.cli.packing import test_ratio_flag, validation_ratio
from bytefalcon.cli.scores import (
    candidate_lines,
    change_lines,
    distillation_lines,
    harm_lines,
    review_lines,
    rule_lines,
    score_lines,
    task_line,
    withdrawn_lines,
)
from bytefalcon.cli.sync import describe_files, inbox_flags, sync_options
from bytefalcon.cli.train import exit_status, on_devices, train_options, training_line, unfinished_line
from bytefalcon.console import note, warn
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.learners import BASELINE
from bytefalcon.runs import is_same_model
from bytefalcon.training.settings import Settings

if TYPE_CHECKING:
    from bytefalcon.cycling.options import CycleOptions

SAMPLES = 3
POOR = 30  # Exact match.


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
        show(CYCLE, report, args.json, indent=None)
        if _status(report):
            break
    raise KeyboardInterrupt


def _status(report: Report) -> int:
    return max(exit_status(task["train"]) for task in report["tasks"] or [report] if task["train"])


def _summary(report: Report) -> str:
    if len(report["tasks"]) < 2:
        return _summary_of_one(report)
    lines = [line for task in report["tasks"] for line in describe_files(task["sync"], task["name"], only_news=True)]
    lines += [file["message"] for file in report["unassigned"]]
    for task in report["tasks"]:
        warnings = [*(suspect["message"] for suspect in task["suspect_batches"]), *withdrawn_lines(task)]
        lines += ["", task_line(task), *(f"  {line}" for line in [*rule_lines(task), *task["advice"], *warnings])]
    stopped = any(task["train"] and not task["train"]["finished"] for task in report["tasks"])
    files = [file for task in report["tasks"] for file in task["sync"]["files"]]
    step = "the same command again, to resume" if stopped else f"bytefalcon {_use(files)}"
    return "\n".join([*lines, "", f"Next: {step}"])


def _summary_of_one(report: Report) -> str:
    lines, evaluation = describe_files(report["sync"]), report["evaluation"]
    if report.get("smoke"):
        return "\n".join(
            [*lines, "The trial ran to its end, and nothing was kept.", "Next: the same command without --smoke"]
        )
    if not report["train"]["finished"]:
        meanwhile = [f"{report['model']} is in use."] if report["model"] else []
        return "\n".join([*meanwhile, unfinished_line(report["train"])])
    lines += [training_line(report["train"]), "", *candidate_lines(report), *score_lines(evaluation), ""]
    if report["distillation"]:
        lines += [*distillation_lines(report["distillation"]), ""]
    if report["rule"]:
        lines += [*rule_lines(report), ""]
    for sample in evaluation.get("samples", [])[:SAMPLES]:
        lines += change_lines(sample["text"], sample["prediction"])
    if lines[-1]:
        lines.append("")
    lines += [*(suspect["message"] for suspect in report["suspect_batches"]), *report["advice"]]
    if report["promoted"]:
        lines.append(f"{report['model']} is now in use: {report['reason']}.")
        if report["in_use"] and not is_same_model(Path(report["in_use"]), Path(report["model"])):
            lines.append(
                f"It does not beat {report['in_use']}, which a running server keeps and `rollback` returns to."
            )
    else:
        lines.append(f"Not promoted: {report['reason']}. {report['model']} stays in use.")
        lines += [] if report["suspect_batches"] else harm_lines(evaluation)
    lines += [*review_lines(report), *withdrawn_lines(report)]
    return "\n".join([*lines, f"Next: {_next_step(report)}"])


def _next_step(report: Report) -> str:
    """After a poor result, the same cycle again would only repeat it."""
    evaluation, plan, inbox = report["evaluation"], report["train"].get("plan"), report["sync"]["inbox"] or "new"
    again = f"bytefalcon cycle --inbox {shlex.quote(inbox)}"
    if evaluation.get("loses_to_lookup") and len(report["candidates"]) == 1 and report["choice"]["kind"] != BASELINE:
        return f"{again} --kind lookup"
    has_only_a_list = not report["sync"]["unique_rows"]
    if has_only_a_list or (evaluation.get("beats_copy") and evaluation["exact_match"] >= POOR):
        return f"bytefalcon {_use(report['sync']['files'])}"
    if report["base_would_help"]:
        return f"{again} --base"
    if plan and plan["seconds"] and plan["last_step"] < plan["most_step"]:  # The clock ended it, and not the corpus.
        return f"{again} --minutes {max(10, math.ceil(4 * plan['spent'] / 60))}"
    if evaluation.get("beats_copy"):
        return f"bytefalcon {_use(report['sync']['files'])}"
    return f"add more examples to {inbox}, then {again}"


def _use(files: list[Report]) -> str:
    if not (half_filled := [Path(file["path"]) for file in files if file["unlabelled"]]):
        return 'generate --prompt "your text"'
    sheet = half_filled[0]
    return shlex.join(["rewrite", "--input", str(sheet), "--output", f"filled-{sheet.name}", "--fill"])


CYCLE = Command(
    "cycle",
    "Take in new examples, let learners compete, and keep the best only if it beats the model in use.",
    _flags,
    on_devices(_run),
    _summary,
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
