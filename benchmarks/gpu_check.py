"""Put the whole GPU path to work in at most twenty minutes, with no network and no install.

Runs doctor, the agreement tests, a compiled benchmark, every kind of network with its defaults, fp16, an interrupted
training run and a race with transformers' Trainer, and writes what each reported to one JSON file.
It needs nothing but the standard library, so a broken set-up is reported too.
"""

import argparse
import importlib.util
import json
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness import ROOT, Report

TOTAL_SECONDS = 1200
LOG_LINES = 30
CYCLED, TIMED_LENGTH = ("transducer", "editor", "writer"), 64
FED = 70  # The percent of its benchmark's rate that a cycle should keep.
TARGETS = ("benchmark", "mfu", 40), ("peer", "ratio", 2)


@dataclass(frozen=True)
class Step:
    name: str
    arguments: list[str] | Callable[[dict[str, Report]], list[str]]  # For Python; perhaps from the earlier reports.
    seconds: float
    holds: Callable[[Any], bool] = lambda report: True  # What the report must show, beyond exit status 0.


def plan(cpu: bool) -> list[Step]:
    def bytefalcon(words: str, *more: str) -> list[str]:
        return [str(ROOT / "bytefalcon.py"), *words.split(), *more, "--json"]

    def reached(step: int) -> Callable[[Report], bool]:
        return lambda report: report["state"]["global_step"] == step

    def timed_like_its_cycle(kind: str, reports: dict[str, Report]) -> list[str]:
        """On rows of one length that are made once, with as many tokens in a step."""
        state = reports[kind]["train"]["state"]
        rows = max(1, round(state["tokens_seen"] / state["global_step"] / TIMED_LENGTH))
        shape = f"--context-length {TIMED_LENGTH} --batch-size {rows}"
        return bytefalcon(f"benchmark --model runs/{kind} {shape} --steps {10 if cpu else 100}")

    agreement = ["-m", "pytest", "-q", "-p", "no:cacheprovider", str(ROOT / "tests/training/test_agreement.py")]
    benchmark = "benchmark --compile " + (
        "--size 1m --context-length 256 --steps 5" if cpu else "--size 60m --batch-size 16"
    )
    cycle = f"cycle --minutes {0.25 if cpu else 0.5} --inbox"
    train = "train --size 1m --max-steps 40 --output runs/resumed"
    base = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r}); import bases; bases.save('base', 'llama')"
    steps = [
        Step("doctor", bytefalcon("doctor"), 150, lambda report: cpu or report["torch"]["cuda_available"]),
        Step("agreement", agreement, 300),
        Step("benchmark", bytefalcon(benchmark), 400, lambda report: report["compile_status"].startswith("compiled")),
    ]
    for kind in CYCLED:
        words = bytefalcon(cycle, str(ROOT / "examples/inbox"), "--kind", kind, "--output", f"runs/{kind}")
        steps.append(Step(kind, words, 150, lambda report: report["promoted"] and not report["train"]["recoveries"]))
        steps.append(Step(f"{kind}-benchmark", partial(timed_like_its_cycle, kind), 90))
    others = {
        "classic": "--kind classic" + " --hidden-size 64 --layers 2" * cpu,
        "pretrained": "--kind pretrained --base base",
    }
    others |= {} if cpu else {f"{kind}-fp16": f"--kind {kind} --size 3m --dtype fp16" for kind in CYCLED}
    steps.append(Step("base", ["-c", base], 90))
    for name, flags in others.items():
        words = bytefalcon(f"train {flags} --max-steps 30 --output runs/{name}")
        steps.append(Step(name, words, 120, lambda report: reached(30)(report) and not report["recoveries"]))
    return [
        *steps,
        Step("interrupted", bytefalcon(f"{train} --stop-at 20"), 90, reached(20)),
        Step("resumed", bytefalcon(train), 90, reached(40)),
        Step("peer", [str(ROOT / "benchmarks/training.py"), "--sizes", "1m" if cpu else "60m"], 600),
    ]


def run(step: Step, reports: dict[str, Report], folder: str, environment: dict[str, str], seconds: float) -> Report:
    start = time.monotonic()
    try:
        command = [sys.executable, *(step.arguments(reports) if callable(step.arguments) else step.arguments)]
    except KeyError as missing:
        return {"ok": False, "status": f"it needs {missing}", "seconds": 0, "report": None, "log": []}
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


def missing_packages() -> list[str]:
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    names = [re.split(r"[^\w-]", requirement)[0] for requirement in [*wanted, "pytest", "hypothesis"]]
    return [name for name in names if importlib.util.find_spec(name.replace("-", "_")) is None]


def main() -> int:
    parser, names = argparse.ArgumentParser(description=__doc__), [step.name for step in plan(False)]
    parser.add_argument("--cpu", action="store_true", help="rehearse on the CPU, at a small size")
    parser.add_argument("--output", type=Path, default=Path("gpu-check.json"), help="default: %(default)s")
    parser.add_argument("--only", nargs="+", metavar="STEP", choices=[*names, "cycle"], help=", ".join(names))
    args = parser.parse_args()

    device = "cpu" if args.cpu else "cuda"
    environment = {**os.environ, "BYTEFALCON_TEST_DEVICE": device}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    if args.cpu:
        environment |= {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
    result: Report = {
        "ok": False,
        "device": device,
        "python": platform.python_version(),
        "missing_packages": missing_packages(),
        "steps": {},
    }
    if result["missing_packages"]:
        print(f"Not installed, so a step may fail: {', '.join(result['missing_packages'])}.", flush=True)

    steps = [
        step
        for step in plan(args.cpu)
        if not args.only or step.name in args.only or (step.name in CYCLED and "cycle" in args.only)
    ]
    deadline, reports = time.monotonic() + TOTAL_SECONDS, dict[str, Report]()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for step in steps:
            outcome = run(step, reports, folder, environment, min(step.seconds, deadline - time.monotonic()))
            result["steps"][step.name] = outcome
            reports |= {step.name: outcome["report"]} if outcome["report"] else {}
            result["ok"] = sum(done["ok"] for done in result["steps"].values()) == len(steps)
            args.output.write_text(json.dumps(result, indent=2) + "\n")  # Every time, in case we are cut off.
            print(f"{step.name:<21} {'ok' if outcome['ok'] else 'FAILED':<7} {outcome['seconds']} s", flush=True)
            if step.name == "doctor" and outcome["report"] and not step.holds(outcome["report"]):
                print("Torch sees no GPU; read the findings, or rehearse with `make gpu-check FLAGS=--cpu`.")
                break
    for name, key, target in TARGETS:
        if report := reports.get(name):
            print(f"{name} {key}: {report[key]:.2f}; the aim on a GPU is {target}.")
    for kind in CYCLED:
        if fixed := reports.get(f"{kind}-benchmark"):
            trained, most = reports[kind]["train"], fixed["tokens_per_second"]
            real = trained["state"]["tokens_seen"] / trained["plan"]["spent"]
            beside = f"{real / most:.0%} of its benchmark's {most:,.0f}"
            print(f"{kind}: {real:,.0f} tokens a second in a cycle, {beside}; the aim on a GPU is {FED}%.")
    print(f"Wrote {args.output}.")
    return 0 if result["ok"] else 1


if __name__ == "__main__":
    raise SystemExit(main())
