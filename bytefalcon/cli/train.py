"""`train`, and running it or `cycle` in several processes for `--devices` or under torchrun."""

import argparse
import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon.cli import flags
from bytefalcon.cli.command import Command, count, positive_float
from bytefalcon.console import clock
from bytefalcon.errors import UserError
from bytefalcon.files import Report

if TYPE_CHECKING:
    from bytefalcon.cycling.options import TrainOptions


INTERRUPTED = 130


Work = Callable[[argparse.Namespace], Report]


def _flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.kind_flags(parser, base=True)
    flags.budget_flags(parser)
    add("--max-steps", type=count, metavar="STEP", help="train up to this step; 0 goes by --epochs")
    add("--epochs", type=positive_float, metavar="X", help="train up to this many passes over the pack (default: 1)")
    flags.start_flags(parser)
    add("--resume", default="auto", help="auto (the default), none to start again, or a model's folder")
    add("--smoke", action="store_true", help="try the whole path for a few steps, and keep nothing")
    flags.training_flags(parser)


def train_options(args: argparse.Namespace) -> "TrainOptions":
    from bytefalcon.cycling.options import TrainOptions

    resume = getattr(args, "resume", "auto")
    return TrainOptions(
        args.chosen,
        args.tokenizer,
        args.packed,
        args.output,
        resume,
        flags.request(args),
        flags.given_settings(args),
        args.init_from,
    )


def _run(args: argparse.Namespace) -> Report:
    from bytefalcon.cycling.smoke import smoke_train
    from bytefalcon.cycling.train import train

    return (smoke_train if args.smoke else train)(train_options(args))


def training_line(report: Report) -> str:
    if not (plan := report.get("plan")):
        return f"Fitted the {report['kind']} in {report['seconds']:.1f} s."
    what = f"the {report['kind']} in {report['run']} ({report['parameters']['total'] / 1e6:.1f}M parameters)"
    done = f"{report['step'] - plan['first_step']:,} steps in {clock(plan['spent'])}"
    if report["refit_steps"]:
        done += f", then {report['refit_steps']:,} on all records,"
    several = f"{report['devices']} x " if report["devices"] > 1 else ""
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
        sources = (f"{name} {'none held out' if loss is None else f'{loss:.4f}'}" for name, loss in losses.items())
        judged += f" At the end: {', '.join(sources)}."
    return f"{training_line(report)}\n{judged}\nNext: bytefalcon eval"


def exit_status(report: Report) -> int:
    return INTERRUPTED if report["interrupted"] else 0


def on_devices(work: Work) -> Work:
    return partial(_in_process_group, work)


def _in_process_group(work: Work, args: argparse.Namespace) -> Report:
    """Only the process that does `work` returns."""
    launched = "LOCAL_RANK" in os.environ
    if (int(os.environ.get("WORLD_SIZE", 1)) if launched else args.devices) == 1:
        return work(args)
    if getattr(args, "watch", False):
        raise UserError("--watch runs on one device; leave it out, and start each cycle from a timer.")
    if not launched:
        raise SystemExit(_launch(args))
    from bytefalcon.learners.networks import load_checkpoint
    from bytefalcon.training import distributed
    from bytefalcon.training.trainer import follow

    with distributed.process_group(args.device or "auto"):
        if distributed.is_rank_zero():
            report = work(args)
            distributed.broadcast(None, before_training=True)  # There are no more jobs.
            return report
        follow(load_checkpoint)
    raise SystemExit(0)


def _launch(args: argparse.Namespace) -> int:
    import torch
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    from bytefalcon.training.distributed import require_gpus

    if args.device != "cpu" and torch.cuda.is_available():
        require_gpus(args.devices)
    os.environ["OMP_NUM_THREADS"] = str(max(1, torch.get_num_threads() // args.devices))
    home = str(Path(__file__).parents[2])  # A clone need not be installed.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [home, os.environ.get("PYTHONPATH")]))
    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)  # A process that fails says why itself.
    own = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={args.devices}", "--module"]
    try:
        run.run(run.parse_args([*own, "--", "bytefalcon", *args.typed]))
    except SignalException:
        return INTERRUPTED
    except ChildFailedError as error:
        if (status := error.get_first_failure()[1].exitcode) > 0:
            return status
        raise UserError("A process of this job was killed; run the same command again to resume.") from None
    return 0


TRAIN = Command(
    "train", "Train on the pack, resuming by itself.", _flags, on_devices(_run), _summary, status=exit_status
)
