"""Exports, run by their own example with this package out of reach."""

import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
from support.commands import CLASSIC, refusal, report
from support.toys import fillers

from bytefalcon import Rewriter
from bytefalcon.exporting import export

PACKAGE = Path(export.__file__).parents[1]
TEXTS = [each["text"] for each in fillers(12, seed=3)] + ["um <eos> café", "red cat um sat. " * 30]


def run_without(packages, folder, code):
    barred = f"import sys; sys.modules.update(dict.fromkeys({packages})); "
    words = [sys.executable, "-X", "utf8", "-c", barred + code]
    ran = subprocess.run(words, input="\n".join(TEXTS), capture_output=True, encoding="utf-8", cwd=folder)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.splitlines()


@pytest.mark.parametrize(
    ("form", "kind"),
    [
        ("onnx", "lookup"),
        pytest.param("transformers", "lookup", marks=pytest.mark.slow),
        ("onnx", "rules"),
        pytest.param("transformers", "rules", marks=pytest.mark.slow),
        ("onnx", "transducer"),
        pytest.param("transformers", "transducer", marks=pytest.mark.slow),
        ("onnx", "editor"),
        pytest.param("transformers", "editor", marks=pytest.mark.slow),
        pytest.param("transformers", "pretrained", marks=pytest.mark.slow),
        pytest.param("onnx", "writer", marks=pytest.mark.slow),
        pytest.param("transformers", "writer", marks=pytest.mark.slow),
    ],
)
def test_an_export_rewrites_as_we_do(trained, kind, form, monkeypatch, folder):
    monkeypatch.setenv("HF_MODULES_CACHE", str(folder / "modules"))
    scores = trained(kind)["evaluation"]
    assert report("export", "--format", form, "--output", "out")["checked"] == 33
    code, wanted = "import runpy; runpy.run_path('rewrite.py', run_name='__main__')", Rewriter.load().rewrite(TEXTS)
    if (kind, form) == ("writer", "transformers"):
        code += """
import torch, transformers as t
model = t.AutoModelForCausalLM.from_pretrained('.', trust_remote_code=True)
words = t.AutoTokenizer.from_pretrained('.', trust_remote_code=True)
ids = [4, *words.encode('Drop the filler.'), 5, *words.encode('red um cat dug milk'), 6]
given = {name: torch.tensor([[1] * len(ids)]) for name in words('a')} | {'input_ids': torch.tensor([ids])}
made = model.generate(**given, max_new_tokens=40, use_cache=True)
print(words.decode(made[0, len(ids):], skip_special_tokens=True))"""
        wanted.append("red cat dug milk")
    elif (kind, form) == ("editor", "transformers"):
        code += """
import transformers as t
t.AutoModel.from_pretrained('.', trust_remote_code=True).save_pretrained('../again')
print(t.AutoModel.from_pretrained('../again', trust_remote_code=True).rewrite('red um cat'))"""
        wanted.append("red cat")
    assert run_without(["bytefalcon"] + ["torch"] * (form == "onnx"), "out", code) == wanted
    assert f"| this model | {scores['exact_match']}% |" in Path("out/README.md").read_text()
    carried = list(Path("out/model_code").rglob("*.py"))
    assert {path.name for path in (PACKAGE / "runtime").glob("*.py")} <= {path.name for path in carried}
    assert all(path.read_bytes() == PACKAGE.joinpath(*path.parts[2:]).read_bytes() for path in carried)
    assert not any(str(Path(export.__file__).parent.parent).encode() in p.read_bytes() for p in Path("out").glob("*.*"))


@pytest.mark.slow
def test_an_export_that_disagrees_is_not_kept(trained, monkeypatch):
    trained("editor")
    save = safetensors.torch.save
    monkeypatch.setattr(
        safetensors.torch, "save", lambda weights, facts: save({k: v / 2 for k, v in weights.items()}, facts)
    )
    assert "does not rewrite as the model does" in refusal("export", "--format", "transformers", "--output", "out")
    assert not Path("out").exists()


def test_refusals(trained):
    best = trained("editor")["model"]
    for folder in "new", best, ".":
        assert "no part of an export" in refusal("export", "--format", "onnx", "--output", folder)
    assert "writer or an editor" in refusal("export", "--format", "onnx", "--model", CLASSIC / "checkpoint")
