"""Put the whole GPU path to work, the most valuable part first, with no network and no install.

Each part takes under eight minutes, needs no other, and prints its figures as they come. All that the commands
reported goes to one JSON file. This script needs only the standard library, so a broken set-up is reported too.
"""

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness import ROOT, Report

PART_SECONDS = 470
LOG_LINES = 30
NETWORKS, TIMED_LENGTH = ("transducer", "editor", "writer"), 64
INBOX = str(ROOT / "examples/inbox")

Reports = dict[str, Report]  # Of the steps so far, by their names.


@dataclass(frozen=True)
class Step:
    name: str
    arguments: list[str] | Callable[[Reports], list[str]]  # For Python.
    seconds: float
    holds: Callable[[Any], bool] = lambda report: True  # What the report must show, beyond exit status 0.
    figure: Callable[[Any, Reports], str] = lambda report, earlier: ""
    needs: str = ""  # An earlier step of its part.


def bytefalcon(words: str, *more: str) -> list[str]:
    return [str(ROOT / "bytefalcon.py"), *words.split(), *more, "--json"]


def cycles(cpu: bool) -> Iterator[Step]:
    """Each network with its defaults, and then beside its own benchmark."""

    def like_its_cycle(kind: str, reports: Reports) -> list[str]:
        """On rows of one length that are made once, with as many tokens in a step."""
        state = reports[kind]["train"]["state"]
        rows = max(1, round(state["tokens_seen"] / state["global_step"] / TIMED_LENGTH))
        shape = f"--context-length {TIMED_LENGTH} --batch-size {rows}"
        return bytefalcon(f"benchmark --model runs/{kind} {shape} --steps {10 if cpu else 100}")

    def share_kept(kind: str, report: Report, earlier: Reports) -> str:
        most = report["tokens_per_second"]
        return f"the cycle had {_speed(earlier[kind]) / most:.0%} of its {most:,.0f} tokens a second; the aim is 70%"

    for kind in NETWORKS:
        words = f"cycle --minutes {0.15 if cpu else 0.5} --kind {kind} --output runs/{kind} --inbox"
        yield Step(kind, bytefalcon(words, INBOX), 120, _cycled, _cycle_figure)
    for kind in NETWORKS:
        yield Step(f"{kind}-benchmark", partial(like_its_cycle, kind), 60, figure=partial(share_kept, kind), needs=kind)


def speed(cpu: bool) -> Iterator[Step]:
    """Nothing is compiled."""

    def beside_trainer(report: Report, earlier: Reports) -> str:
        return f"{report['ratio']:.2f} times the rate of transformers' Trainer; the aim is 2"

    yield Step("benchmark", bytefalcon(f"benchmark --no-compile {_timed_shape(cpu)}"), 120, figure=_benchmark_figure)
    peer = [str(ROOT / "benchmarks/training.py"), "--eager", "--sizes", "1m" if cpu else "60m"]
    yield Step("peer", peer, 340, figure=beside_trainer)


def base(cpu: bool) -> Iterator[Step]:
    """Tiny bases of both families, as there may be no network."""
    families = "t5", "llama"
    saving = f"from support import bases; [bases.save(family, family) for family in {families}]"
    yield Step("bases", ["-c", f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r}); {saving}"], 90)
    for family in families:
        words = f"cycle --kind pretrained --base {family} --additional-steps 20 --output runs/{family} --inbox few"
        yield Step(family, bytefalcon(words), 120, _cycled, _cycle_figure, needs="bases")
        words = f"generate --model runs/{family} --no-memory --prompt"
        yield Step(f"{family}-generate", bytefalcon(words, "um can you call"), 60, needs=family)


def fp16(cpu: bool) -> Iterator[Step]:
    """A CPU emulates it, so there the networks are tiny."""
    yield from _packing()
    shape = "--hidden-size 32 --layers 2 --batch-size 2 --max-steps 3" if cpu else "--size 3m --max-steps 30"
    for kind in NETWORKS:
        words = bytefalcon(f"train --kind {kind} {shape} --dtype fp16 --eval-batches 1 --output runs/{kind}")
        yield Step(f"{kind}-fp16", words, 120, _trained, _loss_figure, needs="pack")


def resume(cpu: bool) -> Iterator[Step]:
    yield from _packing()
    train = "train --size 1m --max-steps 40 --output runs/resumed"
    yield Step("interrupted", bytefalcon(f"{train} --stop-at 20"), 90, lambda got: got["step"] == 20, needs="pack")
    yield Step("resumed", bytefalcon(train), 90, lambda got: got["step"] == 40, _loss_figure, needs="interrupted")
    shape = "--hidden-size 64 --layers 2 --max-steps 5" if cpu else "--max-steps 30"
    words = bytefalcon(f"train --kind classic {shape} --output runs/classic")
    yield Step("classic", words, 180, _trained, _loss_figure, needs="pack")


def agreement(cpu: bool) -> Iterator[Step]:
    yield Step("doctor", bytefalcon("doctor --no-compile"), 150)
    yield Step("agreement", [*_AGREEMENT, "-k", "not compiled"], 300)


def compiling(cpu: bool) -> Iterator[Step]:
    words = bytefalcon(f"benchmark --compile {_timed_shape(cpu)}")
    yield Step("compiled", words, 330, lambda got: got["compile_status"].startswith("compiled"), _benchmark_figure)
    yield Step("compiled-agreement", [*_AGREEMENT, "-k", "compiled"], 200)


PARTS = {part.__name__: part for part in (cycles, speed, base, fp16, resume, agreement, compiling)}
_AGREEMENT = ["-m", "pytest", "-q", "-p", "no:cacheprovider", str(ROOT / "tests/training/test_agreement.py")]


def _packing() -> Iterator[Step]:
    yield Step("sync", bytefalcon("sync-data --inbox", INBOX), 30)
    yield Step("pack", bytefalcon("pack"), 30, needs="sync")


def _timed_shape(cpu: bool) -> str:
    return "--size 1m --context-length 256 --steps 5" if cpu else "--size 60m --batch-size 16"


def _trained(report: Report) -> bool:
    return report["finished"] and not report["recoveries"]


def _cycled(report: Report) -> bool:
    return report["promoted"] and _trained(report["train"])


def _speed(cycle: Report) -> float:
    return cycle["train"]["state"]["tokens_seen"] / cycle["train"]["plan"]["spent"]


def _cycle_figure(report: Report, earlier: Reports) -> str:
    steps, device, exact = report["train"]["step"], report["train"]["device"], report["evaluation"]["exact_match"]
    return f"{exact:.1f}% exact after {steps:,} steps, at {_speed(report):,.0f} tokens a second on {device}"


def _loss_figure(report: Report, earlier: Reports) -> str:
    return f"a loss of {report['loss']:.3f} at step {report['step']}, in {report['dtype']}"


def _benchmark_figure(report: Report, earlier: Reports) -> str:
    return "{tokens_per_second:,.0f} tokens a second in {dtype}, an MFU of {mfu:.0f}%; the aim is 40%".format(**report)


def chosen(steps: list[Step], names: set[str]) -> list[Step]:
    """With the steps that those need."""
    for step in reversed(steps):
        names = names | {step.needs} if step.name in names else names
    return [step for step in steps if step.name in names]


def run(step: Step, reports: Reports, folder: str, environment: dict[str, str], seconds: float) -> Report:
    if step.needs and step.needs not in reports:
        return {"ok": False, "status": f"it needs {step.needs}", "seconds": 0, "report": None, "log": []}
    start = time.monotonic()
    command = [sys.executable, *(step.arguments(reports) if callable(step.arguments) else step.arguments)]
    # Files and a process group, so that neither a hung child nor its compilers can keep us waiting.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=err, process_group=0)
        try:
            status = child.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
        out.seek(0)
        err.seek(0)
        printed, log = out.read().decode(errors="replace"), err.read().decode(errors="replace")
    try:
        report = json.loads(printed)
    except ValueError:
        report, log = None, printed + log
    return {
        "ok": status == 0 and bool(step.holds(report)),
        "status": "timed out" if status is None else status,
        "seconds": round(time.monotonic() - start, 1),
        "report": report,
        "log": log.splitlines()[-LOG_LINES:],
    }


def run_part(steps: list[Step], environment: dict[str, str]) -> Iterator[tuple[Step, Report]]:
    deadline, reports = time.monotonic() + PART_SECONDS, Reports()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "few").mkdir()
        lines = Path(INBOX, "messages.jsonl").read_bytes().splitlines(keepends=True)
        Path(folder, "few/messages.jsonl").write_bytes(b"".join(lines[:60]))
        for step in steps:
            outcome = run(step, reports, folder, environment, min(step.seconds, deadline - time.monotonic()))
            if outcome["ok"]:
                reports[step.name] = outcome["report"]
                outcome["figure"] = step.figure(outcome["report"], reports)
            yield step, outcome


def has_gpu() -> bool:
    code = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    try:
        return subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*PARTS, *(step.name for part in PARTS.values() for step in part(False))]
    parser.add_argument("--cpu", action="store_true", help="rehearse on the CPU, at a small size")
    parser.add_argument("--output", type=Path, default=Path("gpu-check.json"), help="default: %(default)s")
    parser.add_argument("--only", nargs="+", metavar="NAME", choices=names, help=f"{', '.join(PARTS)}, or their steps")
    args = parser.parse_args()
    if not (args.cpu or has_gpu()):
        print("Torch sees no GPU; run `bytefalcon doctor`, or rehearse with `make gpu-check FLAGS=--cpu`.")
        return 1

    device = "cpu" if args.cpu else "cuda"
    environment = {**os.environ, "BYTEFALCON_TEST_DEVICE": device}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    if args.cpu:
        environment |= {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
    result: Report = {"ok": False, "device": device, "python": platform.python_version(), "steps": {}}
    failures = 0
    for name, part in PARTS.items():
        steps = list(part(args.cpu))
        if args.only and name not in args.only:
            steps = chosen(steps, set(args.only))
        for step, outcome in run_part(steps, environment):
            result["steps"][step.name], failures = outcome, failures + (not outcome["ok"])
            args.output.write_text(json.dumps(result, indent=2) + "\n")  # Every time, in case we are cut off.
            said = (
                outcome["figure"] if outcome["ok"] else f"FAILED ({outcome['status']}) {''.join(outcome['log'][-1:])}"
            )
            print(f"{name:<10} {step.name:<21} {outcome['seconds']:>5} s  {said or 'ok'}", flush=True)
    args.output.write_text(json.dumps(result | {"ok": not failures}, indent=2) + "\n")
    print(f"Wrote {args.output}.")
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
