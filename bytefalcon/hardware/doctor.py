"""The hardware audit: gather facts, with torch kept in child processes, then draw findings from them."""

import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from bytefalcon.console import progress
from bytefalcon.files import Report
from bytefalcon.hardware.findings import diagnose
from bytefalcon.hardware.system import describe_system, environment

SECONDS_TO_DIE = 5.0
# Each probe, in order, with the key of its answer in the report.
KEYS = {
    "torch": "torch",
    "matmul": "matmul_probe",
    "attention": "sdpa_probe",
    "lstm": "lstm_probe",
    "compile": "compile_probe",
}

# What the report says of a torch that would not start.
NO_TORCH = {
    **dict.fromkeys(("version", "hip", "device_name")),
    **dict.fromkeys(("cuda_available", "bf16_supported", "compile_available"), False),
    "device_count": 0,
}


def examine(timeout: float, try_compile: bool) -> Report:
    facts: Report = {
        "python": platform.python_version(),
        "environment": environment(),
        "system": describe_system(),
        **dict.fromkeys(KEYS.values()),  # None: not run.
    }
    names = [name for name in KEYS if try_compile or name != "compile"]
    with progress("Examining") as update:
        for done, name in enumerate(names):
            update(done / len(names), name)
            facts[KEYS[name]] = run_probe(name, timeout)
            if "error" in facts[KEYS[name]]:  # Each builds on the last, and one time limit is enough to wait.
                break
    facts["torch"] = NO_TORCH | facts["torch"]
    return {**facts, "findings": [finding._asdict() for finding in diagnose(facts)]}


def run_probe(name: str, timeout: float) -> Report:
    """The probe's answer, or an `error` that says how it ended without one."""
    # The child must find this package, installed or not, and never a `bytefalcon.py` in the current folder.
    search_path = filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        answer, log = Path(folder, "answer.json"), Path(folder, "log")
        with log.open("wb") as output:  # Not a pipe, which a hung child would never close.
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "bytefalcon.hardware.probes", name, answer],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(search_path)},
                start_new_session=True,
            )
        try:
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            return {"error": f"no answer in {timeout:g} seconds", "timed_out": True}
        finally:
            _end(child)
        if answer.exists():
            return json.loads(answer.read_bytes())
        last_words = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-1:]
    cause = [f"killed by signal {-status} ({signal.strsignal(-status)})"] if status < 0 else []
    return {"error": ": ".join(cause + last_words) or f"exit status {status}"}


def _end(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is not None:
        return
    if sys.platform == "win32":
        child.kill()
    else:
        os.killpg(child.pid, signal.SIGKILL)  # With the compilers that it started.
    with suppress(subprocess.TimeoutExpired):  # A process stuck inside a driver outlives even this.
        child.wait(SECONDS_TO_DIE)
