"""The classic script's model and working folder, against the files that it wrote."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.commands import CLASSIC, call, refusal, report, write_jsonl
from support.toys import configure, fillers, weights

from bytefalcon.hardware.device import choose_device
from bytefalcon.learners.base import load_model
from bytefalcon.learners.writer.decoding import continue_prompts
from bytefalcon.learners.writer.examples import StreamExamples
from bytefalcon.training.settings import Settings
from bytefalcon.training.stepper import Losses, Stepper

EXPECTED = json.loads((CLASSIC / "expected.json").read_text(encoding="utf-8"))
IDS = [int(word) for word in EXPECTED["input_ids"].split()]
GREEDY_IDS = [int(word) for word in EXPECTED["greedy_40_after_first_20_ids"].split()]
RUN = Path("runs/bytefast-60m")
CPU = ["--device", "cpu", "--dtype", "fp32"]


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.fixture
def model():
    return load_model(CLASSIC / "checkpoint")


@pytest.fixture
def classic_folder():
    shutil.copy(CLASSIC / "sync/after.jsonl", "rewrite.jsonl")
    shutil.copytree(CLASSIC / "tokenizer", "artifacts/byte-tokenizer")
    shutil.copytree(CLASSIC / "packed", "artifacts/packed-4096")
    for name in "checkpoints/step-00000007", "best", "final":
        shutil.copytree(CLASSIC / "checkpoint", RUN / name)
        if name != "final":
            state = {"global_step": 7, "tokens_seen": 7000, "best_validation_loss": float("inf")}
            (RUN / name / "training_state.json").write_text(json.dumps(state))
            (RUN / name / "training_state.pt").write_bytes(pickle.dumps(Trap()))
    yield
    assert not Path("unpickled").exists()


@torch.no_grad()
def test_logits(model):
    logits = model.network(torch.tensor([IDS]))[0].numpy()
    np.testing.assert_allclose(logits, np.load(CLASSIC / "logits.npy").reshape(logits.shape), atol=1e-4, rtol=0)


def test_losses(model):
    examples, device = StreamExamples(np.array(IDS), 4096), choose_device("cpu", "fp32")
    batch = examples.batch([0])
    main, two_ahead = (Losses(model.network, device)(batch)[:2] / torch.tensor(batch.scored)).tolist()
    total, _ = Stepper(model.network, Settings(), device, compile=False).gradients(lambda _: [batch], (0, 0))
    wanted = EXPECTED["main_loss"], EXPECTED["mtp_loss"], EXPECTED["loss"]
    assert (main, two_ahead, total.item()) == pytest.approx(wanted, abs=1e-4)


@torch.no_grad()
def test_greedy_ids_cached_and_recomputed(model):
    assert continue_prompts(model.network, [IDS[:20]], [40])[0].ids == GREEDY_IDS
    logits = model.network(torch.tensor([IDS[:20] + GREEDY_IDS]))[0, 19:-1]
    assert (logits[:, 10:].argmax(-1) + 10).tolist() == GREEDY_IDS


def test_generate_continues_the_prompt(model):
    prompt = model.tokenizer.decode(IDS[:20])
    flags = "--model", CLASSIC / "checkpoint", "--prompt", prompt, "--max-new-tokens", 40
    result = call("generate", *flags, "--temperature", 0, "--repetition-penalty", 1)
    assert result.out == prompt + model.tokenizer.decode(GREEDY_IDS) + "\n"
    assert "Stopped after 40 tokens" in result.err


@pytest.mark.slow
def test_default_size():
    made = report("init", "--kind", "classic", "--tokenizer", CLASSIC / "tokenizer")
    wanted = EXPECTED["default_flags"]
    assert made["parameters"]["total"] == wanted["parameters"] == configure("classic", 271, None, {}).parameters()
    assert made["config"]["intermediate_size"] == wanted["intermediate_size"]


def test_train_adopts_a_classic_folder(classic_folder):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    first = call("train", "--max-steps", 9, "--keep-checkpoints", 1, *CPU)
    second = call("train", "--max-steps", 10, "--keep-checkpoints", 1, *CPU)
    assert ("optimizer state" in first.err, "optimizer state" in second.err) == (True, False)
    state = json.loads(second.out)["state"]
    assert (state["global_step"], state["tokens_seen"]) == (10, 7000 + 3 * 5187)

    old, new = (load_model(folder).network.token_embedding.weight for folder in (CLASSIC / "checkpoint", RUN / "final"))
    assert 0 < (old - new).abs().max() < 1e-3
    for path, content in before.items():
        moved = path.is_relative_to(RUN / "best") or path.is_relative_to(RUN / "final")
        assert (RUN / "classic" / path.relative_to(RUN) if moved else path).read_bytes() == content


@pytest.mark.slow
def test_cycle_adopts_a_classic_folder(classic_folder):
    write_jsonl("new/more.jsonl", fillers(20))
    result = report("cycle", "--inbox", "new", "--additional-steps", 3, "--learning-rate", 0.003, *CPU)
    assert (result["train"]["kind"], result["train"]["state"]["global_step"]) == ("classic", 10)
    assert result["pack"]["fingerprint"]["packing_version"] == 2
    assert result["pack"]["fingerprint"]["validation_ratio"] == 0.1
    assert (result["sync"]["unique_rows"], result["promoted"]) == (97, True)
    assert weights(RUN / "classic/best") == weights(CLASSIC / "checkpoint")


def test_a_classic_model_trains_on_our_pack_in_its_own_framing():
    write_jsonl("rewrite.jsonl", [{"instruction": "Go.", "text": "a", "output": "b"}])
    report("pack", "--validation-ratio", 0)
    shape = "--hidden-size", 32, "--layers", 2, "--attention-every", 2, "--memory-size", 16, "--embedding-size", 16
    result = report("train", *shape, "--max-steps", 1, *CPU)
    assert (result["kind"], result["state"]["tokens_seen"]) == ("classic", len('Go.\n\n"a"\n\n"b"') + 1)


def test_a_compiled_checkpoint_loads():
    shutil.copytree(CLASSIC / "checkpoint", "compiled")
    saved = torch.load("compiled/model.pt", weights_only=True)
    torch.save({f"_orig_mod.{name}": value for name, value in saved.items()}, "compiled/model.pt")
    assert weights("compiled") == weights(CLASSIC / "checkpoint")


def test_weights_that_hold_code_are_refused_and_not_run():
    shutil.copytree(CLASSIC / "checkpoint", "bad")
    torch.save({"weight": Trap()}, "bad/model.pt")
    assert "more than plain weights" in refusal("inspect", "--model", "bad")
    assert not Path("unpickled").exists()


def test_a_flipped_bit_in_classic_weights_is_noticed():
    shutil.copytree(CLASSIC / "checkpoint", "bad")
    content = bytearray(Path("bad/model.pt").read_bytes())
    content[content.index(weights("bad")["token_embedding.weight"]) + 100] ^= 1
    Path("bad/model.pt").write_bytes(content)
    assert "model.pt is damaged" in refusal("inspect", "--model", "bad")
