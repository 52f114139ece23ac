"""The groups of flags that describe a model and its training.

A flag that is not given stays None, so that a kind's defaults, or an unfinished run's settings, can fill it.
"""

import argparse
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

from bytefalcon import paths
from bytefalcon.cli.command import checked, count, number, positive_float, positive_int, share
from bytefalcon.learners import KINDS, NETWORK_KINDS, PRETRAINED_KINDS
from bytefalcon.nn.config import ANY_BASE, LARGEST, SMALLEST, ModelConfig, Request, base_name, parse_size
from bytefalcon.packing.mix import parse_mix
from bytefalcon.training.schedule import EXAMPLE, parse_stages
from bytefalcon.training.settings import Settings

SWITCH = argparse.BooleanOptionalAction
COMPILE_MODES = "default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"

below_one = number(float, 0, 1, ends="[)")
not_negative = number(float, 0)
seed = number(int, 0, 2**63 - 1)

_SHAPE = {
    "--hidden-size": ("hidden_size", "width of the model"),
    "--layers": ("num_hidden_layers", "number of blocks"),
    "--heads": ("num_attention_heads", "attention heads"),
    "--kv-heads": ("num_key_value_heads", "key and value heads"),
    "--attention-every": ("attention_every", "every Nth block has attention, the others a convolution"),
    "--window-size": ("window_size", "reach of local attention; what an editor reads, or a transducer learns, at once"),
    "--conv-kernel-size": ("conv_kernel_size", "taps of each convolution"),
    "--mtp-heads": ("mtp_heads", "writer only: later tokens to predict, each at half the weight of the last"),
    "--experts": ("experts", "writer only: make each feed-forward a mixture of this many"),
    "--experts-per-token": ("experts_per_token", "that the router picks (default: 2)"),
    "--embedding-size": ("embedding_size", "classic only: width of the embedding"),
    "--ffn-latent-size": ("ffn_latent_size", "classic only: width of the feed-forward's latent"),
    "--memory-size": ("memory_size", "classic only: width of the memory mixer"),
    "--memory-heads": ("memory_heads", "classic only: heads of the memory mixer"),
    "--attention-residual-group-size": ("attention_residual_group_size", "classic only: blocks to an anchor"),
}


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def device_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), help="cuda covers ROCm (default: a GPU if there is one)"
    )


def tokenizer_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tokenizer", type=Path, default=paths.TOKENIZER, metavar="DIR", help="the tokenizer (default: %(default)s)"
    )


def model_flag(parser: argparse.ArgumentParser, default: str = "the model in use") -> None:
    parser.add_argument(
        "--model", type=Path, metavar="DIR", help=f"a model's folder, a run's, or a working folder (default: {default})"
    )


def kind_flags(parser: argparse.ArgumentParser, auto: bool = False, base: bool = False) -> None:
    networks = [kind for kind in NETWORK_KINDS if base or kind not in PRETRAINED_KINDS]
    kinds, usual = (["auto", *KINDS], "whichever scores best") if auto else (networks, "a 60m writer")
    if base:
        base_flag(parser)
    parser.add_argument("--kind", choices=kinds, help=f"the kind of model (default: {usual})")
    parser.add_argument("--size", type=_size, help="a network's parameters, such as 1m or 60m")


def base_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--base",
        nargs="?",
        const=ANY_BASE,
        type=base_name,
        metavar="NAME",
        help="fine-tune a pretrained model: a folder, or a download from the Hugging Face hub (default: a flan-t5)",
    )


def shape_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("shape of a new model", "By default these follow from --size.").add_argument
    add("--target-parameters", type=number(int, SMALLEST, LARGEST), metavar="N", help="--size, as a number")
    for flag, (name, what) in _SHAPE.items():
        add(flag, dest=name, type=number(int, 1, 2**16), metavar="N", help=what)
    add("--mtp-loss-weight", type=not_negative, metavar="X", help="weight of the loss on the token two ahead")
    add("--gate-temperature", type=positive_float, metavar="X", help="divides the router's logits (default: 1)")


def start_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--from",
        dest="init_from",
        type=Path,
        metavar="DIR",
        help="start a new run from this model's weights, where they fit",
    )
    add(
        "--mix",
        type=checked(parse_mix),
        metavar="NAME=X,…",
        help="sources of plain text, and pairs, with their shares of the steps",
    )


def budget_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--minutes", type=positive_float, metavar="M", help="learn for this long; a small corpus may end sooner")
    add("--additional-steps", type=positive_int, metavar="N", help="train for this many more steps")


def step_flags(parser: argparse.ArgumentParser, several: bool = False) -> None:
    """What one training step depends on."""
    group = parser.add_argument_group("hardware")
    device_flag(group)
    add = group.add_argument
    if several:
        add("--devices", type=positive_int, default=1, metavar="N", help="train on this many at once (default: 1)")
        add("--fsdp", action=SWITCH, help="on several devices, give each a slice of the model and not a copy")
        add(
            "--num-workers",
            type=int,
            metavar="N",
            help="processes that make batches; 0 is a thread (default: on a GPU, by the cores)",
        )
    add("--activation-checkpointing", action=SWITCH, help="use less memory, and about a third more time")
    add("--dtype", choices=("bf16", "fp16", "fp32"), help="(default: the fastest that the device does well)")
    add("--compile", action=SWITCH, help="use torch.compile (default: on a GPU, if the run is long enough)")
    add("--compile-mode", choices=COMPILE_MODES, help="torch.compile's mode")
    add("--compile-fullgraph", action=SWITCH, help="allow no graph breaks")
    add(
        "--compile-timeout",
        type=positive_float,
        metavar="SECONDS",
        help=_told("then go on in eager mode", "compile_timeout"),
    )

    add = parser.add_argument_group("optimizer", "A classic model keeps the classic defaults.").add_argument
    add("--batch-size", type=positive_int, metavar="ROWS", help="rows in a micro-batch (default: by their length)")
    add(
        "--optimizer",
        choices=("muon", "adamw", "sgd"),
        help="muon leaves all but the matrices to adamw (default: muon)",
    )
    add(
        "--learning-rate",
        type=positive_float,
        metavar="X",
        help=_told("AdamW's; the others' follow it", "learning_rate"),
    )
    add("--beta1", type=below_one, metavar="X", help=_told("for AdamW", "beta1"))
    add("--beta2", type=below_one, metavar="X", help=_told("for AdamW", "beta2"))
    add("--adam-epsilon", type=positive_float, metavar="X", help=_told("for AdamW", "adam_epsilon"))
    add("--weight-decay", type=not_negative, metavar="X", help="on matrices and embeddings (default: by kind)")
    add("--cautious-decay", action=SWITCH, help="decay a weight only where its update also shrinks it")
    add("--fused-optimizer", action=SWITCH, help="use the fused AdamW kernel (default: yes)")


def training_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("folders")
    tokenizer_flag(group)
    add = group.add_argument
    add("--packed", type=Path, default=paths.PACK, metavar="DIR", help="the pack (default: %(default)s)")
    add("--output", type=Path, metavar="DIR", help="the run (default: the last one that fits the flags)")
    step_flags(parser, several=True)

    add = parser.add_argument_group("schedule").add_argument
    add("--seed", type=seed, metavar="N", help=_told("for weights, order and noise", "seed"))
    add("--gradient-accumulation", type=positive_int, metavar="N", help="micro-batches in a step")
    add("--max-grad-norm", type=not_negative, metavar="X", help=_told("clip to this; 0 never clips", "max_grad_norm"))
    add("--schedule", choices=("wsd", "cosine", "linear"), help="of the rate; wsd holds it, then falls (default: wsd)")
    add("--warmup-steps", type=number(int, -1), metavar="N", help="(default: 20; -1 goes by --warmup-ratio)")
    add("--warmup-ratio", type=share, metavar="X", help="warm up for this share of the planned steps")
    add("--minimum-lr-ratio", type=share, metavar="X", help="the share of the rate that the decay ends at")
    add("--lr-decay-steps", type=positive_int, metavar="N", help="follow a cosine that ends at this step")
    add("--stop-at", type=positive_int, metavar="STEP", help="save and stop here; the same command resumes")
    add("--patience", type=count, metavar="N", help="wind down after N validations without a new low")

    add = parser.add_argument_group("recipes", "docs/reference/training.md has what each was worth.").add_argument
    add("--stages", type=checked(parse_stages), help=f"change batch, context, window or mtp on the way: '{EXAMPLE}'")
    add("--falling-decay", action=SWITCH, help="let the weight decay fall to zero over the run")
    add("--z-loss", type=not_negative, metavar="X", help="weight of a loss that keeps the logits small")
    add("--scheduled-sampling", type=share, metavar="X", help="the share of its own tokens that it reads by the end")
    add(
        "--adversarial",
        type=share,
        metavar="X",
        help="an editor learns from embeddings pushed this far the worst way (default: 0.03, after seven passes)",
    )
    add("--balance-loss", type=not_negative, metavar="X", help=_told("weight of uneven use of experts", "balance_loss"))
    add("--router-z-loss", type=not_negative, metavar="X", help=_told("a z-loss for the router", "router_z_loss"))

    add = parser.add_argument_group("logs and checkpoints").add_argument
    add("--log-every", type=positive_int, metavar="N", help=_told("steps between log entries", "log_every"))
    add("--eval-every", type=count, metavar="N", help=_told("steps between validation losses", "eval_every"))
    add("--eval-batches", type=positive_int, metavar="N", help=_told("of 4,096 tokens each", "eval_batches"))
    add("--eval-at-start", action=SWITCH, help="take a validation loss before the first step")
    add("--save-every", type=count, metavar="N", help=_told("steps between checkpoints", "save_every"))
    add("--keep-checkpoints", type=count, metavar="N", help=_told("0 keeps all", "keep_checkpoints"))
    add("--milestone-every", type=count, metavar="N", help="steps between checkpoints that are never pruned")
    add("--tensorboard", action=SWITCH, help="log to RUN/tensorboard too")

    add = parser.add_argument_group("guard", "For a non-finite step, or a sustained spike.").add_argument
    add("--nan-action", choices=("rollback", "skip", "stop"), help=_told("what to do", "nan_action"))
    add(
        "--nan-lr-factor",
        type=number(float, 0, 1, "(]"),
        metavar="X",
        help=_told("the rate's fall at a rollback", "nan_lr_factor"),
    )
    add("--min-learning-rate", type=not_negative, metavar="X", help=_told("rollbacks go no lower", "min_learning_rate"))
    add("--max-nan-recoveries", type=count, metavar="N", help=_told("then stop", "max_nan_recoveries"))
    add(
        "--finite-check-every",
        type=positive_int,
        metavar="N",
        help="steps between checks (default: 25 on a GPU, else 1)",
    )
    shape_flags(parser)

    # The classic script's other loader knobs.
    parser.add_argument("--pin-memory", action=SWITCH, help=argparse.SUPPRESS)
    parser.add_argument("--persistent-workers", action=SWITCH, help=argparse.SUPPRESS)
    parser.add_argument("--prefetch-factor", type=int, help=argparse.SUPPRESS)


def _told(what: str, name: str) -> str:
    return f"{what} (default: {getattr(Settings, name)})"


def given_settings(args: argparse.Namespace) -> Settings:
    return Settings.of(**_given(args, [field.name for field in fields(Settings)]))


def request(args: argparse.Namespace) -> Request:
    shape = _given(args, [field.name for field in fields(ModelConfig) if field.name != "kind"])
    return Request(args.kind, args.size, args.target_parameters, shape, getattr(args, "base", None))


def _given(args: argparse.Namespace, names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in names and value is not None}
