"""Running `train` or `cycle` as one of torchrun's processes, or starting them for `--devices`."""

import argparse
import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bytefalcon.errors import UserError
from bytefalcon.files import Report

INTERRUPTED = 130


Work = Callable[[argparse.Namespace], Report]


def on_devices(work: Work) -> Work:
    return partial(_as_one_of_a_team, work)


def _as_one_of_a_team(work: Work, args: argparse.Namespace) -> Report:
    """Only the process that does `work` returns."""
    launched = "LOCAL_RANK" in os.environ
    if (int(os.environ.get("WORLD_SIZE", 1)) if launched else args.devices) == 1:
        return work(args)
    if getattr(args, "watch", False):
        raise UserError("--watch runs on one device; leave it out, and start each cycle from a timer.")
    if not launched:
        raise SystemExit(_launch(args))
    from bytefalcon.training import team
    from bytefalcon.training.follow import follow

    with team.joined(args.device or "auto"):
        if team.leads():
            return work(args)
        follow()
    raise SystemExit(0)


def _launch(args: argparse.Namespace) -> int:
    import torch
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    from bytefalcon.training.team import require_gpus

    if args.device != "cpu" and torch.cuda.is_available():
        require_gpus(args.devices)
    os.environ["OMP_NUM_THREADS"] = str(max(1, torch.get_num_threads() // args.devices))
    home = str(Path(__file__).parents[2])  # A clone need not be installed.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [home, os.environ.get("PYTHONPATH")]))
    logging.disable(logging.ERROR)  # A process that fails says why itself.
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
