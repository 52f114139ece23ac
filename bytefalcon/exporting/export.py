"""Writing an export, and checking it against the model that it came from."""

import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from bytefalcon.errors import UserError, require_extra
from bytefalcon.exporting.code import copy_code
from bytefalcon.files import Report, atomic_folder, lock, read_json, write_json
from bytefalcon.learners.base import carried_name
from bytefalcon.packing.framing import EOS, PAD
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.proposals import Pair
from bytefalcon.runtime.records import Record

if TYPE_CHECKING:
    from bytefalcon.learners.networks import ExportedNetwork

VERSION = 1
CONFIG = "config.json"
ONNX_NEEDS = "onnx", "onnxscript", "onnxruntime"
TOLERANCE = 1e-3  # In confidence.

_CHECK = """
import json, sys
sys.modules["bytefalcon"] = None
import rewrite
model = rewrite.load()
rewriter = getattr(model, "rewriter", model)
rewriter.memory = None
print(json.dumps(rewriter.rewrite_pairs(json.load(sys.stdin), 0)))
"""


def export(
    rewriter: Rewriter,
    form: str,
    output: Path,
    trials: list[Pair],
    scores: Report | None,
    examples: Sequence[Record] = (),
) -> Report:
    """Nothing is written unless the export rewrites every one of `trials` as the model does.

    `examples` are what it is to remember.
    """
    model, parts, onnx = rewriter.model, rewriter.model.export(), form == "onnx"
    rewriter.require_pairs()
    if onnx and parts.write_plain:
        raise UserError(f"A {model.kind} model has no ONNX export; use --format transformers, or `cycle --distill`.")
    if onnx and parts.network:
        require_extra(form, *ONNX_NEEDS)
    wrapped = not (onnx or parts.write_plain)  # In a transformers class of ours.
    needed = {"restore": parts.restore} | ({"build": parts.network.build} if parts.network and not onnx else {})
    functions = {role: carried_name(function) for role, function in needed.items()}
    loader = PackageLoader("bytefalcon.exporting", "")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    told = {
        "form": form,
        "model": model,
        "usage": model.usage,
        "parts": parts,
        "functions": functions,
        "scores": scores,
        "examples": len(examples),
    }
    with lock(output):
        _require_replaceable(output)
        with atomic_folder(output) as folder:
            code = copy_code([*needed.values(), *parts.also_needs], folder)
            if wrapped:
                shutil.copyfile(Path(__file__).with_name("modeling.py"), folder / "modeling.py")
            for name in "README.md", "rewrite.py":
                (folder / name).write_text(templates.get_template(f"{name}.jinja").render(told), encoding="utf-8")
            if parts.write_plain:
                parts.write_plain(folder)
                config = read_json(folder / CONFIG)
            else:
                config = (_write_onnx if onnx else _write_transformers)(parts.network, folder)
            facts = {"format_version": VERSION, **model.export_facts(), "examples": list(examples)}
            facts |= {"code": code, "functions": functions}
            files = sorted(path.name for path in folder.iterdir())
            write_json(folder / CONFIG, {**config, "bytefalcon": {**facts, **parts.facts, "files": files}})
            difference = _check(rewriter, folder, trials)
    checked = {"checked": len(trials), "examples": len(examples), "confidence_difference": difference}
    return {"format": form, "kind": model.kind, "model": str(rewriter.folder), "output": str(output), **checked}


def _require_replaceable(output: Path) -> None:
    if not output.exists():
        return
    ours = {"__pycache__"}
    if (output / CONFIG).is_file() and (facts := read_json(output / CONFIG).get("bytefalcon")):
        ours |= {CONFIG, *facts["files"]}
    if not output.is_dir() or {path.name for path in output.iterdir()} - ours:
        raise UserError(f"{output} holds things that are no part of an export; name a new folder with --output.")


def _write_onnx(network: "ExportedNetwork | None", folder: Path) -> Report:
    """One graph, for any batch size and length."""
    if network is None:
        return {}
    import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # About torch's own insides. The result is checked instead.
        program = torch.onnx.export(
            network.traceable(),
            tuple(network.inputs.values()),
            input_names=list(network.inputs),
            output_names=network.outputs,
            dynamic_shapes=tuple({0: "rows", 1: "length"} for _ in network.inputs),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths in them.
    program.save(folder / "model.onnx")
    return {}


def _write_transformers(network: "ExportedNetwork | None", folder: Path) -> Report:
    from safetensors.torch import save

    from bytefalcon.exporting.modeling import placeholder

    weights = (network.module if network else placeholder()).state_dict(prefix="network.")
    content = save({name: weight.contiguous() for name, weight in weights.items()}, {"format": "pt"})
    (folder / "model.safetensors").write_bytes(content)
    classes = {"AutoConfig": "ByteFalconConfig", "AutoModel": "ByteFalconModel"}
    if network and network.tokenizer:
        classes["AutoModelForCausalLM"] = "ByteFalconForCausalLM"
        write_json(folder / "generation_config.json", {"eos_token_id": EOS, "pad_token_id": PAD, "use_cache": False})
        for name, content in network.tokenizer.items():
            (folder / name).write_bytes(content)
    return {"model_type": "bytefalcon", "auto_map": {auto: f"modeling.{name}" for auto, name in classes.items()}}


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
    theirs, ours = json.loads(ran.stdout.splitlines()[-1]), rewriter.decide(trials, rewriter.propose(trials), 0)
    difference = max(abs(confidence - mine.confidence) for (_, confidence), mine in zip(theirs, ours, strict=True))
    if [text for text, _ in theirs] != [mine.text for mine in ours] or difference > TOLERANCE:
        raise UserError("The export does not rewrite as the model does, so it was not kept; try the other --format.")
    return difference
