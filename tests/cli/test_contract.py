"""Every flag and report key of the classic script, and what each flag does."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support.commands import CLASSIC, ROOT, call, read_jsonl, refusal, report, write_jsonl
from support.toys import TINY, fillers, packed, weights

from bytefalcon.cli.main import build_parsers
from bytefalcon.hardware.device import Device

ADAM = "--learning-rate --beta1 --beta2 --adam-epsilon --weight-decay --fused-optimizer --no-fused-optimizer"
COMPILE = "--compile --no-compile --compile-mode --compile-fullgraph --no-compile-fullgraph"
ARCH = """--target-parameters --hidden-size --layers --heads --kv-heads --attention-every --window-size
    --conv-kernel-size --mtp-loss-weight --embedding-size --ffn-latent-size --memory-size --memory-heads
    --attention-residual-group-size"""
FLAGS = {
    "tokenizer": "--inventory --output --context-length",
    "sync-data": "--data --inbox --archive --work-dir --seed --recursive --skip-invalid-files --backup --audit",
    "pack": "--data --tokenizer --output --context-length --validation-ratio --force",
    "audit-packed": "--tokenizer --packed",
    "init": f"--tokenizer --output --context-length {ARCH}",
    "train": f"""--tokenizer --packed --output --resume --seed --dtype --batch-size --gradient-accumulation {ADAM}
        --max-grad-norm --max-steps --epochs --warmup-steps --warmup-ratio --minimum-lr-ratio --lr-decay-steps
        --log-every --eval-every --eval-batches --save-every --keep-checkpoints --eval-at-start
        --no-eval-at-start --nan-action --nan-lr-factor --min-learning-rate --max-nan-recoveries
        --finite-check-every --num-workers --pin-memory --no-pin-memory --persistent-workers
        --no-persistent-workers --prefetch-factor {COMPILE} {ARCH}""",
    "cycle": f"""--additional-steps --data --inbox --archive --work-dir --tokenizer --packed --output --seed
        --recursive --backup --validation-ratio --batch-size --gradient-accumulation --learning-rate
        --lr-decay-steps --log-every --eval-every --eval-batches --save-every --keep-checkpoints --num-workers
        {COMPILE} {ARCH}""",
    "doctor": "--tokenizer",
    "inspect": "--tokenizer --model",
    "benchmark": f"--model --tokenizer --context-length --batch-size --warmup --steps --dtype {ADAM} {COMPILE} {ARCH}",
    "generate": """--model --prompt --max-new-tokens --temperature --top-p --top-k --repetition-penalty
        --allow-control-tokens --show-top-tokens""",
}
SHAPE = {
    "--hidden-size": ("hidden_size", 48),
    "--layers": ("num_hidden_layers", 3),
    "--heads": ("num_attention_heads", 6),
    "--kv-heads": ("num_key_value_heads", 3),
    "--attention-every": ("attention_every", 3),
    "--window-size": ("window_size", 20),
    "--conv-kernel-size": ("conv_kernel_size", 5),
    "--mtp-loss-weight": ("mtp_loss_weight", 0.3),
    "--embedding-size": ("embedding_size", 24),
    "--ffn-latent-size": ("ffn_latent_size", 12),
    "--memory-size": ("memory_size", 10),
    "--memory-heads": ("memory_heads", 5),
    "--attention-residual-group-size": ("attention_residual_group_size", 2),
}
SHAPE_FLAGS = [word for flag, (_, value) in SHAPE.items() for word in (flag, value)] + ["--target-parameters", 150_000]
SHAPE_CONFIG = dict(SHAPE.values())


def train(*flags, run="run"):
    return report("train", "--output", run, *TINY, *flags)


def log(name, run="run"):
    return {entry["step"]: entry[name] for entry in read_jsonl(f"{run}/log.jsonl") if name in entry}


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_known(command):
    assert set(FLAGS[command].split()) <= build_parsers()[1][command]._option_string_actions.keys()


@pytest.mark.parametrize("words", [["--help"], ["cycle", "--help"], ["sync-data", "--inbox", "new"], ["pack"]])
def test_light_commands_start_without_torch(words):
    write_jsonl("new/a.jsonl", fillers(3))
    write_jsonl("rewrite.jsonl", fillers(30))
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / "bytefalcon.py", *words], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert (ran.returncode, "argparse" in imported, "torch" in imported) == (0, True, False)


def test_init_flags_and_keys():
    made = report("init", "--tokenizer", CLASSIC / "tokenizer", "--output", "m", "--context-length", 99, *SHAPE_FLAGS)
    assert (SHAPE_CONFIG | {"kind": "classic", "vocab_size": 271, "max_position_embeddings": 99}).items() <= made[
        "config"
    ].items()
    counts = made["parameters"]
    assert counts["total"] == counts["trainable"] == counts["embedding"] + counts["non_embedding"]
    assert (counts["embedding"], made["parameters_millions"]) == (320 * 24, pytest.approx(0.15, abs=0.005))
    assert json.loads(Path("m/initialization_report.json").read_text()) == made
    assert "10% off the target" in refusal("init", *SHAPE_FLAGS, "--target-parameters", 10**7)
    seen = report("inspect", "--model", "m", "--tokenizer", CLASSIC / "tokenizer")
    assert (seen["config"], seen["tokenizer_matches"]) == (made["config"], True)
    report("tokenizer")
    assert not report("inspect", "--model", "m")["tokenizer_matches"]


def test_train_keys_and_folders():
    packed(fillers(60), "--tokenizer", "t", "--output", "p")
    loader = "--num-workers", 2, "--persistent-workers", "--prefetch-factor", 4, "--pin-memory"
    result = report(
        "train", "--tokenizer", "t", "--packed", "p", "--output", "r", "--max-steps", 2, *loader, *SHAPE_FLAGS
    )
    assert result["state"].keys() == {"global_step", "tokens_seen", "best_validation_loss", "nonfinite_events"}
    assert (result["final_checkpoint"], result["final_model"]) == ("r/checkpoints/step-00000002", "r/final")
    assert (result["compile_status"], result["parameters"]["embedding"]) == ("eager", 384 * 24)
    assert json.loads(Path("r/training_result.json").read_text()) == result
    assert SHAPE_CONFIG.items() <= report("inspect", "--model", "r")["config"].items()


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        ["--seed", 1],
        ["--dtype", "bf16"],
        ["--dtype", "fp16"],
        ["--learning-rate", 0.001],
        ["--beta1", 0.5],
        ["--beta2", 0.5],
        ["--adam-epsilon", 0.1],
        ["--weight-decay", 1],
        ["--max-grad-norm", 0.0001],
    ],
)
def test_a_flag_changes_what_is_learned(flags):
    packed(fillers(30))
    for run, extra in ("a", []), ("b", []), ("c", flags):
        train("--max-steps", 3, "--batch-size", 2, *extra, run=run)
    assert weights("a/final") == weights("b/final") != weights("c/final")


def test_batch_size_accumulation_and_epochs():
    packed([{"instruction": "", "text": f"{n:02}", "output": "x"} for n in range(24)], "--validation-ratio", 0)
    state = train("--batch-size", 2, "--gradient-accumulation", 3, "--max-steps", 2)["state"]
    assert state["tokens_seen"] == 2 * 6 * 7
    state = train("--batch-size", 2, "--gradient-accumulation", 3, "--max-steps", 0, "--epochs", 2)["state"]
    assert (state["global_step"], state["tokens_seen"]) == (8, 2 * 24 * 7)


@pytest.mark.parametrize(
    ("flags", "shares"),
    [
        (["--warmup-steps", 4, "--minimum-lr-ratio", 1], [0.25, 0.5, 0.75, 1, 1]),
        (["--warmup-steps", -1, "--warmup-ratio", 0.4, "--minimum-lr-ratio", 1], [0.5, 1, 1, 1, 1]),
        (["--warmup-steps", 0], [1, 1, 1, 2 / 3, 1 / 3]),
        (["--warmup-steps", 0, "--lr-decay-steps", 2, "--minimum-lr-ratio", 0.2], [1, 0.6, 0.2, 0.2, 0.2]),
    ],
)
def test_schedule_flags(flags, shares):
    packed(fillers(30))
    train("--max-steps", 5, "--log-every", 1, "--learning-rate", 0.01, *flags)
    assert list(log("learning_rate").values()) == pytest.approx([0.01 * share for share in shares])


@pytest.mark.slow
def test_logging_validation_and_saving_flags():
    packed(fillers(1000), "--validation-ratio", 0.4)
    every = "--log-every", 4, "--eval-every", 3, "--save-every", 2, "--keep-checkpoints", 2, "--batch-size", 2
    train("--max-steps", 9, "--eval-at-start", "--eval-batches", 1, *every)
    assert (list(log("loss")), list(log("validation_loss"))) == ([1, 4, 8, 9], [0, 3, 6, 9])
    assert log("validation_loss")[0] == pytest.approx(math.log(report("inspect")["config"]["vocab_size"]), 0.01)
    assert sorted(path.name for path in Path("run/checkpoints").iterdir()) == ["step-00000008", "step-00000009"]
    train("--max-steps", 9, "--no-eval-at-start", "--eval-batches", 4, *every, run="more")
    assert list(log("validation_loss", "more")) == [3, 6, 9]
    assert log("validation_loss", "more")[9] != log("validation_loss")[9]


def test_pin_memory_and_fused_flags(monkeypatch):
    packed(fillers(30))
    pinned, put = set(), Device.put
    monkeypatch.setattr(Device, "put", lambda self, values: pinned.add(self.pin_memory) or put(self, values))
    result = train("--max-steps", 1, "--no-pin-memory", "--no-persistent-workers", "--no-fused-optimizer")
    assert (pinned, result["optimizer_backend"]) == ({False}, "muon + adamw")
    assert train("--max-steps", 2, "--fused-optimizer")["optimizer_backend"] == "muon + fused adamw"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "asked"),
    [
        (["--no-compile"], None),
        (["--compile", "--compile-fullgraph"], {"mode": "default", "fullgraph": True}),
        (["--compile", "--compile-mode", "reduce-overhead"], {"mode": "reduce-overhead", "fullgraph": False}),
        (
            ["--compile", "--compile-mode", "max-autotune", "--no-compile-fullgraph", "--gradient-accumulation", 2],
            {"mode": "max-autotune-no-cudagraphs", "fullgraph": False},
        ),
    ],
)
def test_compile_flags(monkeypatch, flags, asked):
    packed(fillers(30))
    calls = []
    monkeypatch.setattr(torch, "compile", lambda forward, **options: calls.append(options) or forward)
    status = train("--max-steps", 1, *flags)["compile_status"]
    assert (calls[:1], status) == (
        ([{**asked, "dynamic": True}], f"compiled: {asked['mode']}") if asked else ([], "eager")
    )


def test_cycle_flags():
    write_jsonl("in/deep/a.jsonl", fillers(40))
    write_jsonl("c.jsonl", fillers(10, seed=1))
    folders = "--data c.jsonl --inbox in --archive old --work-dir w --tokenizer t --packed p --output r"
    numbers = """--additional-steps 4 --seed 7 --validation-ratio 0.1 --batch-size 1 --gradient-accumulation 2
        --learning-rate 0.01 --lr-decay-steps 9 --log-every 2 --eval-every 3 --eval-batches 1 --save-every 1
        --keep-checkpoints 2 --num-workers 0"""
    result = report(
        "cycle", *folders.split(), *numbers.split(), "--recursive", "--backup", "--no-compile", *SHAPE_FLAGS
    )
    assert result.keys() >= {"sync", "pack", "train", "evaluation", "promoted", "model"}
    assert json.loads(Path("w/last_sync.json").read_text()) == result["sync"]
    assert (result["sync"]["seed"], result["sync"]["unique_rows"], result["model"]) == (7, 50, "r/best")
    assert all(Path(path).exists() for path in (result["sync"]["backup"], "old/deep/a.jsonl", "t", "p/train.bin"))
    assert result["pack"]["fingerprint"]["validation_ratio"] == 0.1
    used = json.loads(Path("r/settings.json").read_text())
    assert [used[key] for key in ("seed", "batch_size", "gradient_accumulation", "lr_decay_steps")] == [7, 1, 2, 9]
    assert (log("learning_rate", "r")[1], list(log("loss", "r")), list(log("validation_loss", "r"))) == (
        0.01,
        [1, 2, 4],
        [3, 4],
    )
    assert len(list(Path("r/checkpoints").iterdir())) == 2
    assert SHAPE_CONFIG.items() <= report("inspect")["config"].items()


@pytest.mark.slow
@pytest.mark.parametrize("model", [["--size", "100k"], ["--kind", "editor", "--size", "100k"], SHAPE_FLAGS])
def test_benchmark_flags_and_keys(model):
    flags = "--context-length 24 --batch-size 3 --warmup 1 --steps 2 --dtype fp32 --no-fused-optimizer --device cpu"
    result = report("benchmark", "--tokenizer", CLASSIC / "tokenizer", *flags.split(), *model)
    assert [result[key] for key in ("steps", "batch_size", "context_length", "compile_status")] == [2, 3, 24, "eager"]
    assert result["tokens_per_second"] * result["seconds"] == pytest.approx(2 * 3 * 24, rel=0.05)
    wanted = 100 * result["flops_per_token"] * result["tokens_per_second"] / result["peak_flops"]
    assert result["mfu"] == pytest.approx(wanted, abs=0.01)
    assert min(result["loss"], result["peak_gib"], result["parameters"]["total"]) > 0
    assert result["config"].get("vocab_size") == (None if "editor" in model else 271)
    assert "fused" not in result["optimizer_backend"]


@pytest.mark.parametrize("peaks", [(1e9, 4e9), (4e9, 1e9)])
def test_a_slow_moment_does_not_lower_the_peak(monkeypatch, peaks):
    measured = iter(peaks)
    monkeypatch.setattr("bytefalcon.training.benchmark.matmul_peak", lambda device: next(measured))
    assert report("benchmark", "--size", "100k", "--context-length", 24, "--steps", 1)["peak_flops"] == 4e9


def test_benchmark_sweeps_a_saved_model():
    flags = "--context-length", 512, "--steps", 1, "--warmup", 0, "--dtype", "fp32"
    result = report("benchmark", "--model", CLASSIC / "checkpoint", "--sweep", *flags)
    assert [trial["batch_size"] for trial in result["sweep"]][:3] == [1, 2, 4]
    assert result["tokens_per_second"] == max(trial["tokens_per_second"] for trial in result["sweep"])
    assert result["config"]["hidden_size"] == 32


def test_generate_flags():
    words = "generate", "--model", CLASSIC / "checkpoint", "--prompt", "Fix the", "--seed", 1

    def ids(*flags):
        return report(*words, "--max-new-tokens", 30, "--repetition-penalty", 1, *flags)["ids"]

    greedy = ids("--temperature", 0)
    assert len(greedy) == 30
    assert ids() == ids() != greedy
    assert ids("--top-k", 1) == ids("--top-p", 1e-6) == greedy
    assert len(set(ids("--temperature", 0, "--repetition-penalty", 100))) == 30 > len(set(greedy))
    flat = "--temperature", 1000, "--top-k", 0, "--top-p", 1, "--max-new-tokens", 200
    assert min(ids(*flat)) >= 10 > min(ids(*flat, "--allow-control-tokens"))
    shown = call(*words, "--max-new-tokens", 2, "--temperature", 0, "--show-top-tokens", 3).err.splitlines()
    assert [len(line.split("  ")) for line in shown[:2]] == [3, 3]
    assert shown[0].startswith(f"{greedy[0]}=")
