"""Writing an export, and checking it against the model that it came from."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from safetensors.torch import save

from bytefalcon.errors import UserError, require_extra
from bytefalcon.exporting.bundle import bundle, flat_name
from bytefalcon.exporting.graph import write_graph
from bytefalcon.files import Report, atomic_folder, lock, read_json, write_json
from bytefalcon.inference.chunks import Pair
from bytefalcon.inference.rewriter import Rewriter
from bytefalcon.model.editor import Editor
from bytefalcon.model.factory import Model
from bytefalcon.packing.ids import EOS, PAD
from bytefalcon.packing.tokenizer_files import DEFINITION, render

VERSION = 1
CARD, EXAMPLE, CONFIG = "README.md", "rewrite.py", "config.json"
NEEDS = {"onnx": ("onnx", "onnxscript", "onnxruntime"), "transformers": ("transformers",)}
TOLERANCE = 1e-3  # In confidence.

_CHECK = """
import json, sys, rewrite
model = rewrite.load()
print(json.dumps(getattr(model, "rewriter", model).rewrite_pairs(json.load(sys.stdin), 0)))
"""


def export(rewriter: Rewriter, form: str, output: Path, trials: list[Pair], scores: Report | None) -> Report:
    """Nothing is written unless the export rewrites every one of `trials` as the model does."""
    model = rewriter.model
    if model.config.kind == "classic":
        raise UserError("Only a writer or an editor can be exported; train one with `bytefalcon cycle --kind auto`.")
    rewriter.require_pairs()
    require_extra(form, *NEEDS[form])
    with lock(output):
        _require_replaceable(output)
        with atomic_folder(output) as folder:
            # Rendered anew, because a classic tokenizer's files treat its atoms as control tokens.
            tokenizer = render(model.tokenizer.atoms, model.config.max_position_embeddings)
            config = (_write_onnx if form == "onnx" else _write_transformers)(model, folder, tokenizer)
            _write_texts(model, form, folder, scores)
            files = sorted(path.name for path in folder.iterdir())
            write_json(folder / CONFIG, {**config, "bytefalcon": {**_facts(model, tokenizer), "files": files}})
            difference = _check(rewriter, folder, trials)
    checked = {"checked": len(trials), "confidence_difference": difference}
    return {"format": form, "kind": model.config.kind, "model": str(rewriter.folder), "output": str(output), **checked}


def _require_replaceable(output: Path) -> None:
    if not output.exists():
        return
    ours = {"__pycache__"}
    if (output / CONFIG).is_file() and (facts := read_json(output / CONFIG).get("bytefalcon")):
        ours |= {CONFIG, *facts["files"]}
    if not output.is_dir() or {path.name for path in output.iterdir()} - ours:
        raise UserError(f"{output} holds things that are no part of an export; name a new folder with --output.")


def _facts(model: Model, tokenizer: dict[str, bytes]) -> Report:
    edits = {"edits": model.network.vocabulary.to_json()} if isinstance(model.network, Editor) else {}
    definition = json.dumps(json.loads(tokenizer[DEFINITION]))
    return {
        "format_version": VERSION,
        "shape": asdict(model.config),
        "usage": asdict(model.usage),
        **edits,
        "tokenizer": definition,
    }


def _write_onnx(model: Model, folder: Path, tokenizer: dict[str, bytes]) -> Report:
    write_graph(model.network, folder / "model.onnx")
    (folder / "runtime").mkdir()
    bundle("exporting.standalone", folder / "runtime")
    return {}


def _write_transformers(model: Model, folder: Path, tokenizer: dict[str, bytes]) -> Report:
    weights = {f"network.{name}": weight.contiguous() for name, weight in model.network.state_dict().items()}
    (folder / "model.safetensors").write_bytes(save(weights, {"format": "pt"}))
    bundle("exporting.pretrained", folder)
    classes = {"AutoConfig": "ByteFalconConfig", "AutoModel": "ByteFalconModel"}
    if model.config.causal:
        classes["AutoModelForCausalLM"] = "ByteFalconForCausalLM"
        write_json(folder / "generation_config.json", {"eos_token_id": EOS, "pad_token_id": PAD, "use_cache": False})
        for name, content in tokenizer.items():
            (folder / name).write_bytes(content)
    module = flat_name("exporting.pretrained")
    return {"model_type": "bytefalcon", "auto_map": {auto: f"{module}.{name}" for auto, name in classes.items()}}


def _write_texts(model: Model, form: str, folder: Path, scores: Report | None) -> None:
    loader = PackageLoader("bytefalcon.exporting", "")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    facts = {
        "form": form,
        "config": model.config,
        "usage": model.usage,
        "parameters": model.parameters(),
        "scores": scores,
    }
    for name in CARD, EXAMPLE:
        (folder / name).write_text(templates.get_template(f"{name}.jinja").render(facts), encoding="utf-8")


def _check(rewriter: Rewriter, folder: Path, trials: list[Pair]) -> float:
    """The export's own example does the rewriting, in another process. Returns the largest gap in confidence."""
    with tempfile.TemporaryDirectory() as modules:
        ran = subprocess.run(
            [sys.executable, "-B", "-c", _CHECK],
            input=json.dumps(trials),
            capture_output=True,
            text=True,
            errors="replace",
            cwd=folder,
            env={**os.environ, "HF_MODULES_CACHE": modules},
            check=False,
        )
    if ran.returncode:
        last_words = ran.stderr.strip().rpartition("\n")[2]
        raise UserError(
            f"The export does not run ({last_words}), so it was not kept; update its packages and try again."
        )
    theirs, ours = json.loads(ran.stdout.splitlines()[-1]), [proposal.at(0) for proposal in rewriter.propose(trials)]
    difference = max(abs(confidence - mine.confidence) for (_, confidence), mine in zip(theirs, ours, strict=True))
    if [text for text, _ in theirs] != [mine.text for mine in ours] or difference > TOLERANCE:
        raise UserError("The export does not rewrite as the model does, so it was not kept; try the other --format.")
    return difference
