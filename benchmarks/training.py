"""Training, beside a Llama of equal size under transformers' Trainer and beside the classic recipe.

    python benchmarks training DATA [--sizes 1m 20m] [--minutes 5]

All three get the records of DATA/disflqa, the same threads, and the precision that this device is best at.
Only real tokens count. Each trial is a process of its own. It takes about 25 minutes on two cores.
Without DATA it only times us and the Trainer, on the example inbox, and prints JSON for `make gpu-check`.
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
import torch
from harness import EXAMPLES, Check, Report, apart, command, print_table, read_rows, verdict, write_rows
from peers import UNTIMED_STEPS, Row, llama, under_trainer

from bytefalcon import Rewriter, paths
from bytefalcon.hardware.device import cpu_has_fast_bf16
from bytefalcon.learners.writer.config import WriterConfig
from bytefalcon.learners.writer.examples import prompt_ids
from bytefalcon.nn.config import parse_size
from bytefalcon.packing.framing import EOS
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.training.batches import IGNORED, by_length, stack
from bytefalcon.training.trainable import step_tokens

ON_GPU = torch.cuda.is_available()
TIMED_STEPS = {"1m": 50, "20m": 20, "60m": 10}  # On a CPU.
GPU_STEPS = 100
RATES, PILOT_SHARE = (1e-3, 3e-3, 1e-2), 0.1
# The classic model at 1m, with a far better rate and batch than its defaults, which learn nothing in minutes.
CLASSIC = "--kind classic --learning-rate 3e-3 --batch-size 1 --gradient-accumulation 1 --minimum-lr-ratio 0"
CLASSIC_SHAPES = {
    "1m": "--hidden-size 128 --layers 4 --heads 4 --attention-every 2 --embedding-size 64 --ffn-latent-size 64 "
    "--memory-size 32",
    "20m": "--layers 8",
    "60m": "",
}


def framed(rows: list[Report], quoted: bool = False) -> list[Row]:
    tokenizer, made = ByteTokenizer.load(paths.TOKENIZER), []
    for row in rows:
        prompt = prompt_ids(tokenizer, row["instruction"], row["text"], quoted)
        output = [*tokenizer.encode(row["output"] + ('"' if quoted else "")), EOS]
        made.append({"input_ids": prompt + output, "labels": [IGNORED] * len(prompt) + output})
    return made


@torch.no_grad()
def bits_per_byte(logits: Callable[[torch.Tensor], torch.Tensor], dev: list[Report], quoted: bool = False) -> float:
    """Of the dev outputs, with what ends them, given their prompts. On the CPU, in fp32."""
    rows, nats = framed(dev, quoted), 0.0
    for group in by_length([len(row["input_ids"]) for row in rows], 4096):
        ids = torch.from_numpy(stack([rows[at]["input_ids"] for at in group]))
        labels = torch.from_numpy(stack([rows[at]["labels"] for at in group], IGNORED))
        nats += torch.nn.functional.cross_entropy(logits(ids)[:, :-1].mT, labels[:, 1:], reduction="sum").item()
    return nats / math.log(2) / sum(len(row["output"].encode()) for row in dev)


def peer(size: str, rate: float, steps: int, compile: bool, dev: list[Report]) -> tuple[float, float, float | None]:
    """Its real tokens a second, its seconds for a step, and its bits per byte. A step holds as many tokens as ours."""
    rows = framed(read_rows(Path("rewrite.jsonl")))
    shape = WriterConfig.sized("writer", ByteTokenizer.load(paths.TOKENIZER).vocab_size, parse_size(size), {})
    length = np.mean([len(row["input_ids"]) for row in rows])
    torch.manual_seed(0)
    model, batch = llama(shape, shape.parameters()), round(step_tokens(shape.hidden_size) / length)
    bf16 = torch.cuda.is_bf16_supported() if ON_GPU else cpu_has_fast_bf16()
    speed = under_trainer(model, rows, batch, rate, steps, compile, bf16)
    model.cpu().eval()
    return speed, batch * length / speed, bits_per_byte(lambda ids: model(ids).logits, dev) if dev else None


def train(size: str, classic: bool, flags: str) -> Report:
    model = f"{CLASSIC} {CLASSIC_SHAPES[size]} --packed classic" if classic else "--kind writer"
    words = f"train --size {size} {model} {flags} --eval-every 0 --eval-batches 1 --output {tempfile.mkdtemp(dir='.')}"
    return command(Path(), *words.split()).report


def speeds(size: str, classic: bool, only_eager: bool) -> dict[str, float]:
    steps = UNTIMED_STEPS + (GPU_STEPS if ON_GPU else TIMED_STEPS[size])
    modes, found = {"eager": False} if only_eager else {"eager": False, "compiled": True}, {}
    for mode, on in modes.items():  # In turns, as the machine's speed drifts.
        found[f"Trainer, {mode}"] = apart(peer, size, 1e-3, steps, on, [])[0]
        flags = f"--max-steps {steps} --{'' if on else 'no-'}compile"
        found[f"ByteFalcon, {mode}"] = train(size, False, flags)["tokens_per_second"]
    if classic:
        found["classic, eager"] = train(size, True, f"--max-steps {steps // 2 + 1}")["tokens_per_second"]
        print_table((f"at {size}", "real tokens a second"), [(name, f"{speed:,.0f}") for name, speed in found.items()])
    return found


def best(found: dict[str, float], who: str) -> float:
    return max(speed for name, speed in found.items() if name.startswith(who))


def learning(dev: list[Report], minutes: float, compile: bool, classic_speed: float) -> Iterator[Check]:
    """The peer's time leaves out its start and its compiling. Ours is all of the training loop."""

    def score(report: Report) -> float:
        model = Rewriter.load(report["final_model"], "cpu").model
        return bits_per_byte(model.network, dev, quoted=report["kind"] == "classic")

    _, step_seconds, _ = apart(peer, "1m", 1e-3, UNTIMED_STEPS + TIMED_STEPS["1m"], compile, [])
    steps = round(60 * minutes / step_seconds)
    pilots = {rate: apart(peer, "1m", rate, round(steps * PILOT_SHARE), compile, dev)[2] for rate in RATES}
    print("Pilots of the peer's rate:", ", ".join(f"{rate:g} gave {bits:.2f}" for rate, bits in pilots.items()), "\n")
    _, step_seconds, theirs = apart(peer, "1m", min(pilots, key=pilots.__getitem__), steps, compile, dev)
    classic_steps = round(60 * minutes * classic_speed / 4096)
    classic = train("1m", True, f"--max-steps {classic_steps} --lr-decay-steps {classic_steps}")
    rivals = ("Trainer", theirs, steps * step_seconds, 5), ("classic", score(classic), classic["plan"]["spent"], 10)
    for name, bits, seconds, times in rivals:
        ours = train("1m", False, f"--minutes {seconds / 60 / times}")
        value = f"{(reached := score(ours)):.3f} in {ours['plan']['spent']:.0f} s"
        target = f"{bits:.3f}, its own in {seconds:.0f} s"
        yield Check(f"bits per byte in 1/{times} of {name}'s time", value, target, reached <= bits)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--sizes", nargs="+", choices=TIMED_STEPS, default=["1m", "20m"])
    parser.add_argument("--minutes", type=float, default=5, help="that each rival trains for at 1m; 0 skips that")
    parser.add_argument("--eager", action="store_true", help="compile neither side")
    args = parser.parse_args()
    folder, checks = args.data and args.data.resolve() / "disflqa", []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_rows(Path("rewrite.jsonl"), read_rows(folder / "train.jsonl" if folder else EXAMPLES))
        command(Path(), "pack", "--validation-ratio", 0)
        command(Path(), "pack", "--validation-ratio", 0, "--format", "classic", "--output", "classic")
        found = {size: speeds(size, bool(folder), args.eager) for size in args.sizes}
        ratios = {size: best(rates, "ByteFalcon") / best(rates, "Trainer") for size, rates in found.items()}
        if not folder:
            print(json.dumps({"tokens_per_second": found, "ratio": min(ratios.values())}))
            return 0
        for size, ratio in ratios.items():
            checks.append(Check(f"tokens a second at {size}, to Trainer's", f"{ratio:.2f}x", "1.5x", ratio >= 1.5))
        if args.minutes and (small := found.get("1m")):
            compile = small.get("Trainer, compiled", 0) > small["Trainer, eager"]
            checks += learning(read_rows(folder / "dev.jsonl"), args.minutes, compile, best(small, "classic"))
    return verdict(checks)


if __name__ == "__main__":
    sys.exit(main())
