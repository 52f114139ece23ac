"""Several gloo processes on loopback, against one."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from support.commands import ROOT, call, read_jsonl, refusal, report, write_jsonl
from support.toys import RECIPES, TINY, fillers, packed, start

from bytefalcon.learners.base import load_model

pytestmark = pytest.mark.slow

# Rows of uneven length, in two micro-batches; an epoch's last step has one row, so one process gets none.
ROWS = [{**row, "text": row["text"] + " um" * (at % 9)} for at, row in enumerate(fillers(19))]
WORDS = "train", "--batch-size", 3, "--gradient-accumulation", 2, "--max-steps", 8, "--log-every", 1, *TINY


@pytest.fixture(autouse=True)
def corpus(folder):
    packed(ROWS, "--validation-ratio", 0)


def launched(*words):
    process = start(*words, "--devices", 2)
    out, err = process.communicate(timeout=200)
    assert (process.returncode, "Traceback" in err) == (0, False), err
    return json.loads(out)


def assert_alike(one, other):
    ours, theirs = (load_model(Path(run, "final")).network.state_dict() for run in (one, other))
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=2e-3)
    ours, theirs = ([entry.get("loss", 0) for entry in read_jsonl(f"{run}/log.jsonl")] for run in (one, other))
    assert ours == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize(
    ("how", "flags"),
    [
        ("--no-fsdp", [*RECIPES, "--optimizer=sgd"]),
        ("--fsdp", [*RECIPES, "--no-cautious-decay"]),  # It turns on the sign of an update, which rounding can flip.
        ("--fsdp", ["--kind=editor"]),
    ],
    ids=["sgd", "muon", "editor"],
)
def test_two_processes_match_one_and_either_resumes_the_other(how, flags):
    words = *WORDS, *flags, "--scheduled-sampling=0"  # Its draws depend on how a step is split.
    one = report(*words, "--output", "one")
    report(*words, "--output", "two", "--stop-at", 1)
    halfway = launched(*words, "--output", "two", how, "--stop-at", 6)
    shards = list(Path(halfway["final_checkpoint"]).glob("optimizer/*.safetensors"))
    assert (halfway["devices"], len(shards)) == (2, 2 * (how == "--fsdp"))
    assert report(*words, "--output", "two")["state"] == one["state"]
    assert_alike("one", "two")
    for shard in shards[:1]:
        shard.write_bytes(shard.read_bytes()[:-1] + b"?")
        assert "damaged" in refusal(*words, "--resume", halfway["final_checkpoint"], "--output", "three")


def torchrun(*flags, words, program=ROOT / "bytefalcon.py"):
    command = [sys.executable, "-m", "torch.distributed.run", *flags, "--", program, *words]
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_cycle_on_two_nodes():
    write_jsonl("new/a.jsonl", fillers(200))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = "cycle", "--inbox", "new", "--minutes", 0.05, "--validation-ratio", 0.2, "--fsdp", *TINY
    where = "--nnodes=2", "--nproc-per-node=1", "--master-addr=127.0.0.1", f"--master-port={port}"
    nodes = [torchrun(*where, f"--node-rank={rank}", words=words) for rank in range(2)]
    (first, errors), (second, _) = (node.communicate(timeout=200) for node in nodes)
    assert ([node.returncode for node in nodes], second) == ([0, 0], ""), errors
    assert (json.loads(first)["promoted"], json.loads(first)["train"]["devices"]) == (True, 2)
    assert len(report("status")["cycles"]) == 1


SPOILED = f"""
import os, sys
sys.path.insert(0, {str(ROOT)!r})
from bytefalcon.cli.main import main
from bytefalcon.learners.writer.network import Writer
losses, calls = Writer.losses, iter(range(10**6))
Writer.losses = lambda *inputs: losses(*inputs) * (float("nan") if (os.environ["RANK"], next(calls)) == ("1", 4) else 1)
sys.exit(main())
"""


def test_a_nan_on_one_process_rolls_all_back():
    Path("spoiled.py").write_text(SPOILED)
    words = *WORDS, "--output", "run", "--save-every", 2, "--fsdp", "--scheduled-sampling", 0.5
    out, err = torchrun("--standalone", "--nproc-per-node=2", words=words, program="spoiled.py").communicate(
        timeout=200
    )
    assert (json.loads(out)["step"], json.loads(out)["recoveries"], err.count("had a non-finite loss")) == (8, 1, 1)


def ranks(launcher):
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"PPid:\t{launcher.pid}\n" in (process / "status").read_text():
                found[b"\0RANK=1\0" in b"\0" + (process / "environ").read_bytes()] = int(process.name)
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("killed", [True, False])
def test_a_killed_process_or_ctrl_c_ends_the_job_and_it_resumes(killed):
    words = *WORDS, "--output", "run", "--max-steps", 10**5, "--save-every", 5
    classic = "--kind=classic", "--mtp-loss-weight=0", "--scheduled-sampling=1"  # That leaves a weight unused.
    words += ("--kind=editor",) if killed else classic
    launcher = start(*words, "--devices", 2)
    while not list(Path("run/checkpoints").glob("step-*")):
        assert launcher.poll() is None
        time.sleep(0.1)
    workers = ranks(launcher)
    os.kill(*((workers[1], signal.SIGKILL) if killed else (launcher.pid, signal.SIGINT)))
    out, err = launcher.communicate(timeout=60)
    assert (launcher.returncode, "Traceback" in err) == (2 if killed else 130, False), err
    assert "same command again" in err if killed else json.loads(out)["interrupted"]
    assert not any(Path(f"/proc/{pid}").exists() for pid in workers.values())
    assert "Resuming at step" in call(*words, "--stop-at", 1).err


def test_a_mistake_is_one_sentence():
    process = start("cycle", "--inbox", "missing", "--devices", 2)
    out, err = process.communicate(timeout=100)
    assert (process.returncode, out, "missing" in err, "Traceback" in err) == (2, "", True, False)
    assert "one device" in refusal("cycle", "--inbox", "new", "--watch", "--devices", 2)
