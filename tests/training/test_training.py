"""`init` and `train`: where they start, what they keep, and how they come through faults."""

import errno
import json
import re
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.commands import call, read_jsonl, refusal, report
from support.toys import TINY, UNFILL, build_network, configure, fillers, packed, start, weights

from bytefalcon import Rewriter
from bytefalcon.files import lock
from bytefalcon.hardware.system import hot_gpu
from bytefalcon.learners.writer.examples import FramedExamples
from bytefalcon.learners.writer.network import Writer
from bytefalcon.learners.writer.prompts import PromptConfig
from bytefalcon.nn.config import parse_size
from bytefalcon.packing.framing import EOS, INSTRUCTION, OUTPUT, TEXT
from bytefalcon.packing.pack import open_pack
from bytefalcon.packing.sources import open_sources
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.training import checkpoints, guard
from bytefalcon.training.batches import IGNORED, Order, bucketed
from bytefalcon.training.schedule import Plan

pytestmark = pytest.mark.slow

WORDS = "train", "--output", "run", "--batch-size", 4, *TINY


@pytest.fixture(autouse=True)
def corpus(folder):
    packed(fillers(40))


def train(*flags):
    return report(*WORDS, *flags)


def steps_saved():
    return sorted(int(path.name[5:]) for path in Path("run/checkpoints").glob("step-????????"))


def events():
    return [entry["event"] for entry in read_jsonl("run/log.jsonl") if "event" in entry]


def spoil_steps(monkeypatch, spoil, calls):
    """Pass the losses of these training calls, counted from one, through `spoil`."""
    losses, made = Writer.losses, []

    def spoiled(self, *given):
        made.extend([None] * self.training)
        return spoil(losses(self, *given)) if self.training and len(made) in calls else losses(self, *given)

    monkeypatch.setattr(Writer, "losses", spoiled)


@pytest.mark.parametrize("kind", ["writer", "editor", "transducer"])
@pytest.mark.parametrize("size", ["50k", "100k", "200k", "500k", "1m", "3m", "5m", "20m", "60m", "100m", "1b"])
def test_sizes_are_met_within_a_tenth(kind, size):
    config = configure(kind, 384, parse_size(size), {})
    with torch.device("meta"):
        total = sum(weight.numel() for name, weight in build_network(config).named_parameters() if "_head" not in name)
    assert total == config.parameters() == pytest.approx(parse_size(size), rel=0.1)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=200), st.sampled_from([None, 1, 7]))
def test_each_epoch_holds_every_example_once(lengths, rows):
    order = Order(np.array(lengths), 0, 256, rows)
    epoch = order.steps_per_epoch
    second = [order[step] for step in range(epoch, 2 * epoch)]
    assert sorted(index for batch in second for index in batch) == list(range(len(lengths)))
    assert Order(np.array(lengths), 0, 256, rows)[2 * epoch - 1] == second[-1]


def test_batches_need_little_padding():
    lengths = np.random.default_rng(0).lognormal(5, 0.4, 5000).astype(int)
    order = Order(padded := bucketed(lengths), 0, 2048)
    assert sum(len(order[s]) * padded[order[s]].max() for s in range(order.steps_per_epoch)) < 1.08 * lengths.sum()


def test_the_loss_is_on_the_output_and_user_text_stays_text():
    packed([{"instruction": "i", "text": "<eos>", "output": "ab"}], "--validation-ratio", 0)
    tokenizer = ByteTokenizer.load(Path("artifacts/byte-tokenizer"))
    batch = FramedExamples(open_pack(Path("artifacts/packed-4096")).train, tokenizer, 4096, False).batch([0])
    i, eos, ab = ([10 + byte for byte in text] for text in (b"i", b"<eos>", b"ab"))
    assert batch.arrays["ids"].tolist() == [[INSTRUCTION, *i, TEXT, *eos, OUTPUT, *ab]]
    assert batch.arrays["targets"].tolist() == [[IGNORED] * 8 + [*ab, EOS]]


def test_an_instruction_that_every_record_shares_costs_a_writer_one_token(trained):
    trained("writer")
    rewriter, text = Rewriter.load(), "red um cat dug milk"
    model, sources = rewriter.model, open_sources(Path("artifacts/packed-4096"))
    assert len(model.prompt(UNFILL, text)) == len(text) + 4 < len(model.prompt("Another.", text))
    examples = model.examples(sources, "pairs", "train")
    for seed in None, (0, 0):
        opening = examples.batch(range(len(examples.lengths)), seed).arrays["ids"][:, 2]
        assert 0.8 < (opening == TEXT).mean() < 0.95
    assert 0.97 < examples.batch(range(len(examples.lengths))).tokens / examples.lengths.sum() <= 1
    implied = rewriter.rewrite(text)
    model.prompts = PromptConfig()
    assert implied == rewriter.rewrite(text) == "red cat dug milk"


def test_a_short_text_does_not_get_the_room_of_the_longest_output():
    assert PromptConfig(growth=2).limit(24, 20, 4000) < 150 < 4000 < PromptConfig().limit(24, 20, 4000)


def test_train_starts_from_what_init_wrote():
    made = report("init", "--size", "100k", "--seed", 5)
    result = report("train", "--max-steps", 1, "--learning-rate", 1e-30, "--device", "cpu")
    assert (result["run"], result["parameters"]) == ("runs/bytefast-100k", made["parameters"])
    name = "token_embedding.weight"
    assert weights(result["final_model"])[name] == weights(made["output"])[name]


def test_nothing_overwrites_a_trained_model_unless_asked():
    train("--max-steps", 3)
    trained = weights("run/final")
    assert "trained model" in refusal("init", "--size", "100k", "--output", "run/final")
    assert "something else" in refusal("init", "--size", "100k", "--output", "run", "--force")
    assert train("--max-steps", 1, "--resume", "none")["state"]["global_step"] == 1
    (shelf,) = Path("run/earlier").iterdir()
    assert weights(shelf / "final") == weights(shelf / "best") == trained != weights("run/final")
    assert report("init", "--size", "100k", "--output", "run/final", "--force")["output"] == "run/final"


def test_resume_from_a_path_sets_later_checkpoints_aside():
    train("--max-steps", 6, "--save-every", 2)
    unbroken = weights("run/final")
    train("--resume", "run/checkpoints/step-00000002", "--stop-at", 3)
    assert (steps_saved(), len(list(Path("run/earlier").glob("*/checkpoints/*")))) == ([2, 3], 2)
    assert weights(train()["final_model"]) == unbroken


@pytest.mark.parametrize(
    "flags", [["--kind", "writer"], ["--kind", "editor"], ["--dtype", "fp16"], ["--no-fused-optimizer"]]
)
def test_resumed_equals_unbroken_across_epochs(flags):
    whole = train("--epochs", 3, *flags, "--output", "whole")
    assert not train("--epochs", 3, *flags, "--stop-at", 4)["finished"]
    report("train", "--output", "run", "--stop-at", 13, "--device", "cpu")  # The plan remembers its settings.
    assert train(*flags)["state"] == whole["state"]
    assert weights("run/final") == weights("whole/final")
    ours, unbroken = ([entry.get("loss") for entry in read_jsonl(f"{run}/log.jsonl")] for run in ("run", "whole"))
    assert ours == unbroken


def test_a_resume_takes_a_new_learning_rate():
    flat = "--max-steps", 4, "--warmup-steps", 0, "--minimum-lr-ratio", 1, "--log-every", 1
    train(*flat, "--learning-rate", 0.01, "--stop-at", 2)
    train(*flat, "--learning-rate", 0.002)
    rates = [line.split(",")[3] for line in Path("run/loss.csv").read_text().splitlines()[1:5]]
    assert rates == ["0.01", "0.01", "0.002", "0.002"]


def test_new_data_does_not_let_a_worse_model_become_best():
    train("--max-steps", 30)
    best = weights("run/best")
    packed(fillers(80))
    train("--additional-steps", 3, "--learning-rate", 1)
    assert weights("run/best") == best != weights("run/final")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(number):
    process = start(*WORDS, "--max-steps", 10**6)
    while call("status", "--run", "run").status or report("status", "--run", "run")["phase"] != "training":
        assert process.poll() is None
        time.sleep(0.1)
    live = report("status")
    process.send_signal(number)
    result = json.loads(process.communicate()[0])
    assert (live["running"], live["seconds_left"] > 0) == (True, True)
    assert (process.returncode, result["interrupted"], steps_saved()[-1]) == (130, True, result["step"])
    assert report("status")["phase"] == "stopped"


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.safetensors", "training_state.json", "config.json"])
@pytest.mark.parametrize("damage", ["flip", "truncate", "delete"])
def test_a_damaged_checkpoint_is_passed_over(name, damage):
    train("--max-steps", 6, "--output", "whole")
    train("--max-steps", 6, "--save-every", 2, "--stop-at", 4)
    path = Path("run/checkpoints/step-00000004", name)
    content = path.read_bytes()
    path.write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:] if damage == "flip" else content[:50])
    if damage == "delete":
        path.unlink()
    assert f"Passing over {path.parent}: {name}" in call(*WORDS).err
    assert weights("run/final") == weights("whole/final")


def test_leftovers_are_not_checkpoints_and_milestones_are_never_pruned():
    train("--max-steps", 2)
    for name in "step-00009999.tmp-123", ".step-00009999.tmp-123":
        shutil.copytree("run/checkpoints/step-00000002", f"run/checkpoints/{name}")
    train("--max-steps", 9, "--save-every", 1, "--keep-checkpoints", 2, "--milestone-every", 3)
    assert (steps_saved(), Path("run/checkpoints/.step-00009999.tmp-123").exists()) == ([3, 6, 7, 8, 9], False)


def test_a_full_disk_leaves_the_last_checkpoint_whole(monkeypatch):
    train("--max-steps", 6, "--stop-at", 2)

    def full(path, tensors):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "write_tensors", full)
        assert "free some space" in refusal(*WORDS)
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["step-00000002"]
    assert train()["step"] == 6


def test_a_second_command_on_one_run_is_refused():
    with lock(Path("run")):
        process = start(*WORDS)
        assert "Another command is writing run" in process.communicate()[1]
    assert process.returncode == 2


@pytest.mark.parametrize(("floor", "rate"), [(0, 0.001), (0.005, 0.005)])
@pytest.mark.parametrize("check_every", [1, 4])
def test_a_nan_rolls_back_skips_the_data_and_lowers_the_rate(monkeypatch, floor, rate, check_every):
    spoil_steps(monkeypatch, lambda losses: losses * torch.nan, {6})
    flat = "--learning-rate", 0.01, "--minimum-lr-ratio", 1, "--save-every", 4, "--finite-check-every", check_every
    result = train("--max-steps", 9, "--nan-lr-factor", 0.1, "--min-learning-rate", floor, *flat)
    state = json.loads(Path(result["final_checkpoint"], "training_state.json").read_text())
    assert (events(), result["state"]["nonfinite_events"]) == (["rollback"], 1)
    assert state["data_step"] == 9 + (2 if check_every == 1 else 4)
    assert [e["learning_rate"] for e in read_jsonl("run/log.jsonl") if "loss" in e][-1] == pytest.approx(rate)
    assert np.isfinite(result["state"]["best_validation_loss"])


def test_a_nan_can_be_skipped(monkeypatch):
    spoil_steps(monkeypatch, lambda losses: losses * torch.inf, {2, 3})
    result = train("--max-steps", 5, "--nan-action", "skip")
    assert (events(), np.isfinite(result["state"]["best_validation_loss"])) == (["skip", "skip"], True)


@pytest.mark.parametrize(("flags", "seen"), [(["--nan-action", "stop"], 0), (["--max-nan-recoveries", 2], 2)])
def test_nans_stop_a_run_in_the_end(monkeypatch, flags, seen):
    spoil_steps(monkeypatch, lambda losses: losses * torch.nan, range(3, 99))
    assert "step-00000002 is whole" in refusal(*WORDS, "--max-steps", 5, "--save-every", 2, *flags)
    assert (events(), steps_saved()) == (["rollback"] * seen + ["stop"], [2])


@pytest.mark.parametrize(("calls", "seen"), [({40}, []), (range(40, 48), ["rollback"])])
@pytest.mark.parametrize(
    "spike", [lambda losses: losses + 1000, lambda losses: 1e4 * (losses - losses.detach()) + losses]
)
def test_only_a_sustained_spike_rolls_back(monkeypatch, spike, calls, seen):
    spoil_steps(monkeypatch, spike, calls)
    assert (train("--max-steps", 50, "--save-every", 35)["step"], events()) == (50, seen)


def test_an_fp16_overflow_is_not_divergence(monkeypatch):
    spoil_steps(monkeypatch, lambda losses: 1e9 * (losses - losses.detach()) + losses, {2})
    result = train("--max-steps", 4, "--dtype", "fp16", "--nan-action", "stop")
    state = json.loads(Path(result["final_checkpoint"], "training_state.json").read_text())
    assert (result["state"]["nonfinite_events"], state["scaler"]["scale"] < 2**16) == (0, True)


def test_a_wrong_first_loss_is_reported(monkeypatch):
    spoil_steps(monkeypatch, lambda losses: losses * 3, {1})
    assert re.search(r"The first loss is 1[78]\.\d\d, not 4.9 to 6.9", call(*WORDS, "--max-steps", 1).err)


def test_out_of_memory_halves_the_micro_batch_and_keeps_the_step(monkeypatch):
    wanted = train("--max-steps", 3, "--output", "roomy")
    losses = Writer.losses

    def cramped(self, batch, loss_config):
        if self.training and len(batch["ids"]) > room:
            raise torch.OutOfMemoryError
        return losses(self, batch, loss_config)

    monkeypatch.setattr(Writer, "losses", cramped)
    room = 1
    result = train("--max-steps", 3)
    assert result["state"] == pytest.approx(wanted["state"], rel=1e-4)
    room = 0
    assert "no room for even one record" in refusal(*WORDS, "--max-steps", 4)


@pytest.mark.parametrize(("fault", "status"), [(lambda: 1 / 0, "failed"), (lambda: time.sleep(60), "timed out")])
def test_compiling_falls_back_to_eager(monkeypatch, fault, status):
    train("--max-steps", 2, "--output", "eager")
    monkeypatch.setattr(torch, "compile", lambda forward, **options: lambda *inputs: fault())
    assert status in train("--max-steps", 2, "--compile", "--compile-timeout", 0.5)["compile_status"]
    assert weights("run/final") == weights("eager/final")


def test_patience_ends_a_run_whose_validation_has_turned():
    result = train("--max-steps", 2000, "--eval-every", 10, "--patience", 2)
    assert (result["finished"], events(), result["step"] < 500) == (True, ["early stop"], True)


def test_a_timed_plan_moves_only_when_it_has_drifted():
    plan = Plan(0, 5000, 5000, seconds=100, spent=10)
    ends = [plan.keep_time(100, seconds_per_step) or plan.last_step for seconds_per_step in (0.1, 0.101, 0.2, 0.001)]
    assert ends == [1000, 1000, 550, 5000]
    ends = [plan.keep_time(100, 0.1, closing_steps) or plan.last_step for closing_steps in (200, 900)]
    assert ends == [800, 500]


def test_a_fall_in_pace_is_noticed_once(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(guard.time, "monotonic", lambda: clock[0])
    meter, alarms = guard.Pace(), []
    for seconds in [1] * 100 + [3] * 100:
        clock[0] += seconds
        meter.tick(10)
        alarms += [clock[0]] * meter.has_slowed()
    assert len(alarms) == 1 and 100 < alarms[0] < 150


@pytest.mark.parametrize(
    ("reading", "warning"), [("61000", None), ("95000", "A GPU is at 95 °C; check its fans and airflow.")]
)
def test_a_hot_gpu(folder, monkeypatch, reading, warning):
    monkeypatch.setenv("PATH", "")
    sensor = folder / "sys/class/drm/card0/device/hwmon/hwmon3/temp1_input"
    sensor.parent.mkdir(parents=True)
    sensor.write_text(reading)
    assert hot_gpu(folder) == warning


def test_smoke_keeps_nothing(folder):
    before = sorted(folder.rglob("*"))
    assert train("--smoke", "--epochs", 100)["step"] == 5
    assert sorted(folder.rglob("*")) == before


def test_settings_come_from_a_file_and_flags_win():
    Path("bytefalcon.toml").write_text(
        'minutes = 5\nbeta1 = 0.8\ninbox = "new"\n[train]\nbeta2 = 0.9\nfused-optimizer = false\n'
    )
    train("--max-steps", 1, "--beta2", 0.99)
    used = json.loads(Path("run/settings.json").read_text())
    assert [used[key] for key in ("minutes", "beta1", "beta2", "fused_optimizer")] == [None, 0.8, 0.99, False]


@pytest.mark.parametrize(
    "line", ["minuts = 5", "minutes = -1", "minutes = true", "minutes =", "[trian]", 'dtype = "fp8"']
)
def test_a_bad_settings_file_is_named(line):
    Path("bytefalcon.toml").write_text(line)
    assert refusal(*WORDS).startswith("bytefalcon.toml ")
