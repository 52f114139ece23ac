"""`train`."""

import argparse
from typing import TYPE_CHECKING

from bytefalcon.cli import flags
from bytefalcon.cli.command import Command, count, positive_float
from bytefalcon.cli.devices import INTERRUPTED, on_devices
from bytefalcon.console import clock
from bytefalcon.files import Report

if TYPE_CHECKING:
    from bytefalcon.training.train import TrainOptions


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.kind_flags(parser)
    flags.budget_flags(parser)
    add("--max-steps", type=count, metavar="STEP", help="train up to this step; 0 goes by --epochs")
    add("--epochs", type=positive_float, metavar="X", help="train up to this many passes over the pack (default: 1)")
    flags.start_flags(parser)
    add("--resume", default="auto", help="auto (the default), none to start again, or a model's folder")
    add("--smoke", action="store_true", help="try the whole path for a few steps, and keep nothing")
    flags.training_flags(parser)


def train_options(args: argparse.Namespace) -> "TrainOptions":
    from bytefalcon.training.train import TrainOptions

    resume = getattr(args, "resume", "auto")
    return TrainOptions(
        args.tokenizer, args.packed, args.output, resume, flags.request(args), flags.given_settings(args), args.donor
    )


def _run(args: argparse.Namespace) -> Report:
    from bytefalcon.cycling.smoke import smoke_train
    from bytefalcon.training.train import train

    return (smoke_train if args.smoke else train)(train_options(args))


def training_line(report: Report) -> str:
    plan = report["plan"]
    what = f"the {report['kind']} in {report['run']} ({report['parameters']['total'] / 1e6:.1f}M parameters)"
    done = f"{report['step'] - plan['first_step']:,} steps in {clock(plan['spent'])}"
    several = f"{report['devices']} x " * (report["devices"] > 1)
    return f"Trained {what}: {done} on {several}{report['device']}, in {report['dtype']}."


def unfinished_line(report: Report) -> str:
    return f"Saved at step {report['step']:,} of {report['last_step']:,}.\nNext: the same command again, to resume"


def _summary(report: Report) -> str:
    if report.get("smoke"):
        return "The trial ran to its end, and nothing was kept.\nNext: the same command without --smoke"
    if not report["finished"]:
        return unfinished_line(report)
    loss = report["state"]["best_validation_loss"]
    judged = "No validation loss was taken." if loss is None else f"Lowest validation loss: {loss:.4f}."
    if len(losses := report["source_losses"]) > 1:
        each = (f"{name} {'none held out' if loss is None else f'{loss:.4f}'}" for name, loss in losses.items())
        judged += f" At the end: {', '.join(each)}."
    return f"{training_line(report)}\n{judged}\nNext: bytefalcon eval"


def exit_status(report: Report) -> int:
    return INTERRUPTED if report["interrupted"] else 0


TRAIN = Command(
    "train", "Train on the pack, resuming by itself.", _flags, on_devices(_run), _summary, status=exit_status
)
