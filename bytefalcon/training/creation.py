"""Making a new model, as `init` does and as `train` does when there is none."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock, read_json, settled, write_json
from bytefalcon.model.factory import Model, build_network
from bytefalcon.model.folder import holds_model
from bytefalcon.model.runs import Run
from bytefalcon.model.saving import save_model
from bytefalcon.model.sizes import DEFAULT_SIZE, Request, configure, sized_parameters
from bytefalcon.packing.pack import ClassicPack, Pack
from bytefalcon.packing.tokenizer import ByteTokenizer, build_tokenizer
from bytefalcon.packing.tokenizer_files import DEFINITION

REPORT = "initialization_report.json"
TOLERANCE = 0.1


def usual_kind(pack: Pack | ClassicPack | None) -> str:
    return "classic" if isinstance(pack, ClassicPack) else "writer"


def new_model(kind: str, request: Request, tokenizer_folder: Path, context_length: int, seed: int) -> Model:
    if not (settled(tokenizer_folder) / DEFINITION).exists():
        build_tokenizer(None, tokenizer_folder, context_length)
    tokenizer = ByteTokenizer.load(tokenizer_folder)
    shape = {"max_position_embeddings": context_length, **request.shape}
    return Model(build_network(configure(kind, tokenizer.vocab_size, request.target, shape), seed=seed), tokenizer)


def require_on_target(model: Model, request: Request) -> None:
    target = request.target or (DEFAULT_SIZE if model.config.kind == "classic" else None)
    total = sized_parameters(model.config)
    if target and abs(total - target) > TOLERANCE * target:
        raise UserError(
            f"That shape has {total:,} parameters, more than 10% off the target of {target:,}; "
            "change --target-parameters or the shape flags."
        )


def save_initial(model: Model, output: Path, force: bool = False, origin: Report | None = None) -> Report:
    """Only an untrained model is written over without `force`, and never a folder that holds no model."""
    report = describe(model) | {"output": str(output), "from": origin}
    with lock(output):
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            if not holds_model(output):
                raise UserError(f"{output} already holds something else; name a new folder with --output.")
            if not force and not (output / REPORT).exists():
                raise UserError(f"{output} holds a trained model; name a new folder with --output, or pass --force.")
        save_model(model, output, lambda folder: write_json(folder / REPORT, report))
    return report


def started_from(run: Run) -> Report | None:
    """What `--from` gave this run."""
    with suppress(OSError, UserError):
        return read_json(run.initial / REPORT).get("from")
    return None


def describe(model: Model) -> Report:
    parameters = model.parameters()
    return {
        "parameters": parameters,
        "parameters_millions": round(parameters["total"] / 1e6, 3),
        "config": asdict(model.config) | {"padded_vocab_size": model.config.padded_vocab_size},
    }
