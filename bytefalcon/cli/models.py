"""`init`, `inspect` and `benchmark`: making a model, and measuring one."""

import argparse
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon import paths
from bytefalcon.cli import flags
from bytefalcon.cli.command import Command, count, number, positive_int
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.model.runs import Run, find_model
from bytefalcon.model.sizes import DEFAULT_SIZE

if TYPE_CHECKING:
    from bytefalcon.model.factory import Model

context_length = number(int, 4, 2**20)


def _init_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.kind_flags(parser)
    flags.tokenizer_flag(parser)
    add("--output", type=Path, metavar="DIR", help="folder to write (default: runs/bytefast-SIZE/initial)")
    add(
        "--context-length",
        type=context_length,
        default=4096,
        metavar="N",
        help="longest record, in tokens (default: %(default)s)",
    )
    add("--seed", type=flags.seed, default=42, metavar="N", help="for the weights (default: %(default)s)")
    add("--force", action="store_true", help="write over a trained model")
    flags.shape_flags(parser)


def _init(args: argparse.Namespace) -> Report:
    from bytefalcon.packing.pack import open_pack
    from bytefalcon.training.creation import new_model, require_on_target, save_initial, usual_kind

    request, pack = flags.request(args), None
    with suppress(UserError):
        pack = open_pack(paths.PACK)
    kind = request.named_kind or usual_kind(pack)
    model = new_model(kind, request, args.tokenizer, args.context_length, args.seed)
    require_on_target(model, request)
    output = args.output or Run.named(kind, request.size or DEFAULT_SIZE).initial
    report = save_initial(model, output, args.force)
    if output == Run(output.parent).initial:
        Run(output.parent).remember("opened")
    return report


def _shape_line(report: Report) -> str:
    config = report["config"]
    shape = f"{config['num_hidden_layers']} blocks of width {config['hidden_size']}"
    return f"{config['kind']} model of {report['parameters']['total']:,} parameters, in {shape}"


def _init_summary(report: Report) -> str:
    output = Path(report["output"])
    start = "" if output == Run(output.parent).initial else f" --resume {shlex.quote(str(output))}"
    return f"Wrote a new {_shape_line(report)}, to {output}.\nNext: bytefalcon train{start}"


def _inspect_flags(parser: argparse.ArgumentParser) -> None:
    flags.model_flag(parser, "the run trained last, if there is one")
    flags.tokenizer_flag(parser)


def _inspect(args: argparse.Namespace) -> Report:
    from bytefalcon.model.runs import known_runs
    from bytefalcon.model.saving import load_model
    from bytefalcon.packing.tokenizer import ByteTokenizer
    from bytefalcon.training.creation import describe

    def facts(tokenizer: ByteTokenizer) -> Report:
        return {"vocab_size": tokenizer.vocab_size, "atoms": len(tokenizer.atoms), "fingerprint": tokenizer.fingerprint}

    if args.model is None and not known_runs("trained"):
        return {"model": None, "tokenizer": facts(ByteTokenizer.load(args.tokenizer))}
    folder = find_model(args.model)
    model = load_model(folder)
    named = args.tokenizer != paths.TOKENIZER or args.tokenizer.exists()
    tokenizer = ByteTokenizer.load(args.tokenizer) if named else model.tokenizer
    return {
        "model": str(folder),
        **describe(model),
        **vars(model.usage),
        "min_confidence": model.usage.threshold(),
        "tokenizer": facts(tokenizer),
        "tokenizer_matches": tokenizer.fingerprint == model.tokenizer.fingerprint,
    }


def _inspect_summary(report: Report) -> str:
    lines = [f"The tokenizer has {report['tokenizer']['vocab_size']:,} ids."]
    if not report["model"]:
        return f"{lines[0]} There is no model yet.\nNext: bytefalcon cycle --inbox new/"
    lines += [] if report["tokenizer_matches"] else ["It is not the one that this model uses."]
    lines += [f"{report['model']}: {_shape_line(report)}, at step {report['step']:,}."]
    lines += [f"Instruction: {report['instruction']!r}; it changes text above confidence {report['min_confidence']}."]
    return "\n".join([*lines, 'Next: bytefalcon generate --prompt "..."'])


def _benchmark_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.kind_flags(parser)
    flags.model_flag(parser, "a new one")
    flags.tokenizer_flag(parser)
    add("--context-length", type=context_length, metavar="N", help="tokens in a row (default: 4096 on a GPU, else 512)")
    add("--warmup", type=count, default=3, metavar="N", help="untimed steps (default: %(default)s)")
    add("--steps", type=positive_int, metavar="N", help="timed steps (default: 100, or as many as fit in 20 s)")
    add("--sweep", action="store_true", help="find the fastest batch size that fits")
    flags.step_flags(parser)
    flags.shape_flags(parser)


def _benchmark(args: argparse.Namespace) -> Report:
    from bytefalcon.hardware.device import choose_device
    from bytefalcon.training.benchmark import benchmark
    from bytefalcon.training.settings import Settings

    context = args.context_length or (4096 if choose_device(args.device or "auto").is_gpu else 512)
    model = _model_to_time(args, context)
    settings = Settings.for_kind(model.config.kind, {"batch_size": 2, **flags.given_settings(args)})
    return benchmark(model, settings, context, args.warmup, args.steps, args.sweep)


def _model_to_time(args: argparse.Namespace, context: int) -> "Model":
    from bytefalcon.model.saving import load_model
    from bytefalcon.training.creation import new_model

    if args.model:
        return load_model(find_model(args.model))
    request = flags.request(args)
    return new_model(request.named_kind or "writer", request, args.tokenizer, context, seed=0)


def _benchmark_summary(report: Report) -> str:
    lines = [f"Timed a {_shape_line(report)}, on {report['device']} in {report['dtype']} ({report['compile_status']})."]
    lines += [
        f"  {trial['batch_size']:>4} rows: {trial['tokens_per_second']:,.0f} tokens a second"
        for trial in report.get("sweep", [])
    ]
    batches = f"batches of {report['batch_size']} x {report['context_length']:,}"
    lines.append(f"{report['tokens_per_second']:,.0f} tokens a second in {batches}, using {report['peak_gib']} GiB.")
    lines.append(f"That is {report['mfu']}% of the {report['peak_flops'] / 1e12:.2f} TFLOP/s measured for a matmul.")
    return "\n".join([*lines, "Next: bytefalcon cycle --inbox new/"])


INIT = Command("init", "Make a new, untrained model.", _init_flags, _init, _init_summary)
INSPECT = Command("inspect", "Describe a model and the tokenizer.", _inspect_flags, _inspect, _inspect_summary)
BENCHMARK = Command(
    "benchmark", "Measure training speed and memory on this device.", _benchmark_flags, _benchmark, _benchmark_summary
)
