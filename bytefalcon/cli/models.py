"""`init`, `inspect` and `benchmark`: making a model, and measuring one."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon import paths
from bytefalcon.cli import flags
from bytefalcon.cli.command import Command, count, number, positive_int
from bytefalcon.cli.scores import rule_lines, typo_lines
from bytefalcon.files import Report
from bytefalcon.nn.config import DEFAULT_SIZE
from bytefalcon.runs import Run
from bytefalcon.workspace import find_model

if TYPE_CHECKING:
    from bytefalcon.learners.networks import NetworkModel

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
    from bytefalcon.cycling.options import network_learner, with_implied_kind
    from bytefalcon.cycling.train import USUAL_KIND, new_model, require_on_target, save_initial
    from bytefalcon.learners.base import kind_for_pack

    request, task = with_implied_kind(flags.request(args)), args.chosen
    kind = request.named_kind or kind_for_pack(task.place(paths.PACK)) or USUAL_KIND
    model = new_model(kind, request, args.tokenizer, args.context_length, args.seed)
    require_on_target(model, request)
    output = args.output or task.run(network_learner(kind).run_name(request.size or DEFAULT_SIZE)).initial
    report = save_initial(model, output, args.force)
    if output == Run(output.parent).initial:
        with task.store.editing() as catalog:
            catalog.opened = Run(output.parent)
    return report


def _init_summary(report: Report) -> str:
    output = Path(report["output"])
    start = "" if output == Run(output.parent).initial else f" --resume {shlex.quote(str(output))}"
    return f"Wrote a new {report['description']}, to {output}.\nNext: bytefalcon train{start}"


def _inspect_flags(parser: argparse.ArgumentParser) -> None:
    flags.model_flag(parser, "the model in use, if there is one")
    flags.tokenizer_flag(parser)


def _inspect(args: argparse.Namespace) -> Report:
    """With no model in use, it describes the latest run's, trained or not."""
    from bytefalcon.learners.base import load_model
    from bytefalcon.learners.language import ContinuesText
    from bytefalcon.packing.tokenizer import ByteTokenizer

    def facts(tokenizer: ByteTokenizer) -> Report:
        return {"vocab_size": tokenizer.vocab_size, "atoms": len(tokenizer.atoms), "fingerprint": tokenizer.fingerprint}

    task = args.chosen
    if not (path := args.model or task.model() or next((run.folder for run in task.runs()), None)):
        return {"model": None, "tokenizer": facts(ByteTokenizer.load(args.tokenizer))}
    model = load_model(folder := find_model(path, task))
    report = {"model": str(folder), **model.report(), **vars(model.usage), "min_confidence": model.usage.threshold()}
    if not isinstance(model, ContinuesText):
        return report
    is_named = args.tokenizer != task.place(paths.TOKENIZER) or args.tokenizer.exists()
    tokenizer = facts(ByteTokenizer.load(args.tokenizer) if is_named else model.tokenizer)
    return report | {"tokenizer": tokenizer, "tokenizer_matches": tokenizer == facts(model.tokenizer)}


def _inspect_summary(report: Report) -> str:
    lines = [f"The tokenizer has {report['tokenizer']['vocab_size']:,} ids."] if "tokenizer" in report else []
    if not report["model"]:
        return f"{lines[0]} There is no model yet.\nNext: bytefalcon cycle --inbox new/"
    if not report.get("tokenizer_matches", True):
        lines.append("It is not the one that this model uses.")
    step = f", at step {report['step']:,}" if report["step"] else ""
    lines.append(f"{report['model']}: {report['description']}{step}.")
    if report["instruction"]:
        lines.append(f"Its usual instruction is {report['instruction']!r}.")
    lines.append(f"It changes text above confidence {report['min_confidence']}.")
    return "\n".join([*lines, *rule_lines(report), *typo_lines(report), 'Next: bytefalcon generate --prompt "..."'])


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
    settings = flags.given_settings(args).over(Settings.of(batch_size=2)).with_defaults(model.defaults)
    return benchmark(model, settings, context, args.warmup, args.steps, args.sweep) | model.report()


def _model_to_time(args: argparse.Namespace, context: int) -> "NetworkModel":
    from bytefalcon.cycling.options import with_implied_kind
    from bytefalcon.cycling.train import USUAL_KIND, new_model
    from bytefalcon.learners.networks import load_network

    if args.model:
        return load_network(find_model(args.model, args.chosen))
    request = with_implied_kind(flags.request(args))
    return new_model(request.named_kind or USUAL_KIND, request, args.tokenizer, context, seed=0)


def _benchmark_summary(report: Report) -> str:
    lines = [
        f"Timed a {report['description']}, on {report['device']} in {report['dtype']} ({report['compile_status']})."
    ]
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
