"""`--base` and `--distill`, on tiny bases from `bases.py` and on one real download."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub.constants
import pytest
import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from hypothesis import given
from hypothesis import strategies as st
from support import bases
from support.bases import fillers
from support.commands import call, read_jsonl, refusal, report, write_jsonl
from support.toys import UNFILL, row, sentences, weights

import bytefalcon
from bytefalcon import Rewriter
from bytefalcon.learners.drafts import Drafter
from bytefalcon.learners.pretrained import int8
from bytefalcon.learners.pretrained.bases import SMALLER, Base
from bytefalcon.learners.pretrained.decoding import Decoder, Written
from bytefalcon.learners.pretrained.prompts import Prompter
from bytefalcon.learners.pretrained.spelling import Speller, stretches
from bytefalcon.runtime.records import Record

pytestmark = pytest.mark.slow

CYCLE = "cycle", "--inbox", "new", "--device", "cpu", "--dtype", "fp32"
SPELLER = Speller(bases.tokenizer())


def unrelated(count, *added, seed=0):
    """No cheap learner ends a cycle on these."""
    pairs = zip(sentences(count, seed), sentences(count, seed + 1), strict=True)
    return [row(text, [*output, *added]) for text, output in pairs]


def test_a_base_learns_from_few_examples_and_its_run_holds_only_adapters(trained):
    result, tests = trained("pretrained"), fillers(40, seed=5)
    assert (result["choice"]["kind"], result["promoted"]) == ("pretrained", True)
    made = Rewriter.load().rewrite([each["text"] for each in tests])
    assert sum(text == each["output"] for text, each in zip(made, tests, strict=True)) >= 28
    assert all("lora_" in name for name in weights(result["model"]))
    assert "pretrained model base of" in report("inspect")["description"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("red  cat um sat hill", "red  cat sat hill"),
        ("red { cat um sat", "red { cat sat"),
        ("\tred кіт dog um ran \r\n", "\tred кіт dog ran \r\n"),
        ("red cat\num dug milk", "red cat\ndug milk"),
        ("red </s> cat um sat", "red </s> cat um sat"),
    ],
)
def test_what_the_base_cannot_spell_comes_back(trained, text, wanted):
    trained("pretrained")
    rewriter = Rewriter.load()
    rewriter.safeguards, rewriter.usage.multiline = False, True
    assert rewriter.rewrite(text) == wanted


ODD = st.lists(st.sampled_from([*"a #{\n\té👍ж", "  ", " um ", " red", "</s>", "e\u0301", "\u00a0"]), max_size=12)


@given(ODD.map("".join), st.lists(st.sampled_from([*"a #", " um", " red"]), max_size=8).map("".join))
def test_whatever_a_base_writes_nothing_that_it_cannot_spell_is_lost(text, written):
    def unspelled(some):
        return [each for each in some if each in "{\n\té👍ж\u0301\u00a0"]

    if view := SPELLER.view(text):
        for result in view.shown, written.strip():
            parts = list(stretches(view, result))
            assert view.before + "".join(part.old for part in parts) + view.after == text
            made = view.before + "".join(old if new is None else new for old, new, _ in parts) + view.after
            assert unspelled(made) == unspelled(text) and (made == text or result != view.shown)


def test_a_base_that_cannot_spell_the_corpus_lets_another_learner_win(base):
    write_jsonl("new/a.jsonl", unrelated(30, "кіт"))
    result = report(*CYCLE, "--base", base, "--additional-steps", 2, "--size", "20k")
    assert "pretrained" not in [each["kind"] for each in result["candidates"]]
    assert "does not suit this corpus" in result["advice"][0]
    assert "can spell none" in refusal(*CYCLE, "--kind", "pretrained")


def test_a_base_that_loses_a_short_trial_is_pointed_out(base, monkeypatch):
    monkeypatch.setattr("bytefalcon.cycling.race.overtakes", lambda *contest: True)
    write_jsonl("new/a.jsonl", unrelated(30))
    assert "`--kind pretrained`" in report(*CYCLE, "--base", base, "--additional-steps", 4)["advice"][0]


def test_the_base_is_remembered_until_it_is_forgotten(base):
    write_jsonl("new/a.jsonl", fillers(20))
    Path("bytefalcon.toml").write_text(f"base = {json.dumps(str(base))}")
    report(*CYCLE, "--kind", "lookup")
    Path("bytefalcon.toml").unlink()
    assert report(*CYCLE, "--kind", "pretrained", "--additional-steps", 1)["train"]["kind"] == "pretrained"
    report(*CYCLE, "--kind", "lookup", "--no-base")
    assert "add --base" in refusal(*CYCLE, "--kind", "pretrained", "--output", "other")
    assert "add --base" in refusal(*CYCLE, "--distill")


def test_a_poor_result_on_english_prose_names_the_command_and_imports_no_transformers():
    write_jsonl("new/a.jsonl", unrelated(30, "the", "of"))
    code = "import bytefalcon, sys; r = bytefalcon.cycle('new', kind='lookup'); print(r['advice'], *sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "`--base` downloads" in printed and "transformers" not in printed.split()


@pytest.mark.parametrize("family", ["llama", "t5", "gpt2"])
def test_an_interrupted_run_ends_with_the_same_adapters(family, folder):
    write_jsonl("new/a.jsonl", fillers(30))
    words = *CYCLE, "--base", bases.save(folder / "base", family), "--kind", "pretrained", "--additional-steps", 4
    report(*words, "--output", "whole")
    assert not report(*words, "--output", "parts", "--stop-at", 2)["train"]["finished"]
    report(*words, "--output", "parts")
    assert weights("whole/final") == weights("parts/final") != weights("whole/initial")


def test_a_base_that_has_changed_or_gone_is_named(base, folder):
    write_jsonl("new/a.jsonl", fillers(30))
    own = shutil.copytree(base, folder / "own")
    bytefalcon.cycle("new", base="own", kind="pretrained", additional_steps=1)
    bases.save(own)
    assert "is not the model that" in refusal("generate", "--prompt", "um")
    shutil.rmtree(own)
    assert "holds no pretrained model" in refusal("generate", "--prompt", "um")


def test_what_is_no_base_is_refused_and_its_code_is_never_run(folder):
    write_jsonl("new/a.jsonl", fillers(30))
    words = *CYCLE, "--kind", "pretrained", "--base"
    bases.tokenizer().save_pretrained("bert")
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=200, **shape)).save_pretrained("bert")
    assert "does not write text" in refusal(*words, "bert")
    Path("own").mkdir()
    Path("own/config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    Path("own/own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    assert "needs code of its own" in refusal(*words, "own") and not Path("ran").exists()


def test_gpt_neox_in_bin_loads_and_starts_no_converter(folder, monkeypatch):
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    own = bases.save(folder / "neox", "gpt_neox")
    torch.save(bases.network("gpt_neox").state_dict(), own / "pytorch_model.bin")
    (own / "model.safetensors").unlink()
    assert Base.find(str(own)).network().config.model_type == "gpt_neox"
    assert transformers.utils.import_utils.is_env_variable_true("DISABLE_SAFETENSORS_CONVERSION")


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("model.safetensors", lambda saved: saved[:999], "cannot load"),
        ("model.safetensors", lambda saved: b"version https://git-lfs.github.com/spec/v1\n", "cannot load"),
        ("tokenizer.json", lambda saved: b"{}", "cannot load"),
        ("config.json", lambda saved: saved.replace(b'"d_ff": 64', b'"d_ff": 32'), "cannot load"),
        (
            "config.json",
            lambda saved: b'{"quantization_config": {"quant_method": "gptq", "bits": 4},' + saved[1:],
            "quantised",
        ),
    ],
    ids=["cut", "pointer", "tokenizer", "shape", "quantised"],
)
def test_a_broken_or_quantised_base_gets_one_sentence(base, folder, name, spoil, words):
    write_jsonl("new/a.jsonl", fillers(30))
    path = shutil.copytree(base, folder / "own") / name
    path.write_bytes(spoil(path.read_bytes()))
    assert words in refusal(*CYCLE, "--kind", "pretrained", "--base", "own")


def test_a_gated_base_says_how_to_get_access(monkeypatch):
    def gated(*names, **options):
        raise GatedRepoError("403", response=Mock())

    monkeypatch.setattr(huggingface_hub, "model_info", gated)
    write_jsonl("new/a.jsonl", fillers(30))
    sentence = refusal(*CYCLE, "--kind", "pretrained", "--base", "someone/gated")
    assert "ask for access at https://huggingface.co/someone/gated, then run `hf auth login`" in sentence


def test_with_no_network_it_says_so(folder, monkeypatch):
    write_jsonl("new/a.jsonl", fillers(30))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(folder / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert "the hub cannot be reached" in refusal(*CYCLE, "--kind", "pretrained", "--base", SMALLER)


def test_a_real_base_from_the_hub(folder, monkeypatch):
    try:
        huggingface_hub.model_info(SMALLER, timeout=10)
    except Exception as error:
        pytest.skip(f"the hub cannot be reached ({type(error).__name__})")
    texts = [f"Where is the {noun} um no the {other}?" for noun, other, *_ in sentences(16)]
    write_jsonl("new/a.jsonl", [{"text": text, "output": "Where is" + text.partition(" no")[2]} for text in texts])
    flags = "--kind", "pretrained", "--base", SMALLER, "--additional-steps", 6, "--batch-size", 4
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(folder / "hub"))
    result = call(*CYCLE, *flags, "--validation-ratio", 0.3, "--json")
    assert "77M parameters, about 308 MB; licence: apache-2.0" in result.err, result.err
    assert json.loads(result.out)["evaluation"]["exact_match"] >= 50 and list(folder.glob("hub/*/blobs"))


def test_an_export_is_a_plain_transformers_folder(trained):
    trained("pretrained")
    assert "no ONNX export" in refusal("export", "--format", "onnx")
    report("export", "--format", "transformers", "--output", "out")
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained("out")
    tokenizer = transformers.AutoTokenizer.from_pretrained("out")
    made = network.generate(**tokenizer(f"{UNFILL} red cat um dug milk", return_tensors="pt"), max_new_tokens=20)
    assert tokenizer.decode(made[0], skip_special_tokens=True) == "red cat dug milk"


@pytest.mark.parametrize("family", ["t5", "llama", "gpt2", "gpt_neox"])
@torch.no_grad()
def test_batches_and_drafts_write_what_transformers_generates(family):
    network = bases.network(family).eval()
    prompter = Prompter(bases.tokenizer(), network.config)
    prompts = [prompter.prompt("", " ".join(words[: 1 + at])) for at, words in enumerate(sentences(5))]

    def generated(prompt, limit):
        ids = network.generate(torch.tensor([prompt]), max_new_tokens=limit, suppress_tokens=prompter.unwritten)
        return ids[0, 1 if prompter.two_sided else len(prompt) :].tolist()

    limits = [12, 3, 20, 1, 9]
    plain = list(map(generated, prompts, limits))
    # Drafts that are right, right but for an edit, and wrong.
    sources = [plain[0], plain[1], [*plain[2][:5], 50, 51, *plain[2][8:]], prompts[3], prompts[4]]
    for drafted in False, True:
        drafters = [Drafter(source) if drafted else None for source in sources]
        rows = list(map(Written, prompts, limits, drafters))
        Decoder(network, prompter, 100, 1.0).write(rows)
        assert [each.ids for each in rows] == plain


@pytest.mark.skipif(not int8.is_available(bases.network("t5")), reason="int8 needs an x86 CPU")
def test_int8_is_close_to_a_plain_product_and_is_kept_only_if_the_loss_holds(trained, monkeypatch):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(64, 48), torch.randn(3, 5, 64) * torch.logspace(-2, 2, 5)[:, None]
    error = (int8.Int8Linear(layer)(x) - layer(x)).norm(dim=-1) / layer(x).norm(dim=-1)
    assert 0 < error.max() < 0.03

    trained("pretrained")
    records, kept = [Record(**each) for each in fillers(20)], []
    for largest in int8.LARGEST_WEIGHT, 1:
        monkeypatch.setattr(int8, "LARGEST_WEIGHT", largest)
        (model := Rewriter.load().model).int8 = False
        model.speed_up(records)
        kept.append((model.int8, model.likelihood(records).loss < 0.2))
    assert kept == [(True, True), (False, True)]


def test_a_student_learns_from_the_teacher_whose_outputs_stay_out_of_the_corpus(base):
    words = (
        *CYCLE,
        "--base",
        base,
        "--distill",
        "--kind",
        "editor",
        "--hidden-size",
        32,
        "--layers",
        2,
        "--additional-steps",
        50,
    )
    write_jsonl("new/a.jsonl", fillers(60))
    write_jsonl("new/b.jsonl", [each | {"output": None} for each in fillers(300, seed=1)])
    assert not report(*words, "--stop-at", 10)["train"]["finished"]
    result = report(*words)
    teacher, student = (result["distillation"][role] for role in ("teacher", "student"))
    assert (teacher["kind"], student["kind"], result["promoted"]) == ("pretrained", "editor", True)
    assert teacher["rows"] == student["rows"] == result["evaluation"]["rows"] == 24
    assert len(Rewriter.load().model.seen.trained_texts) == 60 + result["distillation"]["labels"] > 200
    assert len([each for each in read_jsonl("rewrite.jsonl") if each.get("output")]) == 60
    assert student["exact_match"] > 90


def test_with_too_few_unlabelled_texts_it_says_how_many_would_do(base):
    write_jsonl("new/a.jsonl", fillers(30))
    result = call(*CYCLE, "--base", base, "--distill", "--json")
    assert "about 3,000 would do" in json.loads(result.out)["advice"][0]
