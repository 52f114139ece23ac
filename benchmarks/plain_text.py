"""A language model on plain text, beside xz and beside a GPT-2 of equal size under transformers' Trainer.

    python benchmarks plain_text DATA [--minutes 5]

The text is the `output` side of DATA/bible_long.
"""

import argparse
import lzma
import math
import sys
import tempfile
from pathlib import Path

from harness import Check, Report, apart, command, print_table, read_rows, verdict, write_rows

CONTEXT, RATE, PILOT_STEPS = 256, 3e-3, 40  # GPT-2's. In minutes, a longer context only slows its learning.


def text_workspace(folder: Path, data: Path) -> Path:
    """Returns the dev file."""
    for name, path in ("train", "new/train.jsonl"), ("dev", "dev.jsonl"):
        write_rows(folder / path, ({"text": row["output"]} for row in read_rows(data / f"bible_long/{name}.jsonl")))
    command(folder, "sync-data", "--inbox", "new", "--plain-text", "bible")
    return folder / "dev.jsonl"


def xz_bits(train: list[str], dev: list[str]) -> float:
    """What `xz -9e` needs for dev, beyond what it needs for train alone."""
    before, after = (
        len(lzma.compress("\n".join(texts).encode(), preset=9 | lzma.PRESET_EXTREME)) for texts in (train, train + dev)
    )
    return 8 * (after - before) / len("".join(dev).encode())


def gpt2_bits(train: list[str], dev: list[str], ours: Report, seconds: float) -> tuple[float, int, float]:
    """Its bits per byte, parameters and seconds. Each dev byte gets at least half a context before it."""
    import torch
    from peers import gpt2, under_trainer

    from bytefalcon.nn.config import ModelConfig
    from bytefalcon.packing.framing import BOS, CONTROL_COUNT, EOS
    from bytefalcon.training.trainable import step_tokens

    def encoded(text: str) -> list[int]:
        return [BOS, *(CONTROL_COUNT + byte for byte in text.encode()), EOS]

    config = ModelConfig(**{key: value for key, value in ours["config"].items() if key != "padded_vocab_size"})
    stream = [token for text in train for token in encoded(text)]
    rows = [
        dict.fromkeys(("input_ids", "labels"), stream[at : at + CONTEXT])
        for at in range(0, len(stream) - CONTEXT, CONTEXT)
    ]
    steps, tokens = PILOT_STEPS, step_tokens(config.hidden_size)
    for _ in "pilot", "run":
        torch.manual_seed(0)
        model = gpt2(config, ours["parameters"]["total"], CONTEXT)
        speed = under_trainer(model, rows, tokens // CONTEXT, RATE, steps, compile=False, bf16=False)
        spent, steps = steps * tokens / speed, round(seconds * speed / tokens)
    nats = 0.0
    with torch.no_grad():
        for ids in (torch.tensor(encoded(text)) for text in dev):
            for start in range(1, len(ids), CONTEXT // 2):
                wanted = ids[start : start + CONTEXT // 2]
                logits = model.cpu().eval()(ids[None, max(0, start - CONTEXT // 2) : start + len(wanted) - 1]).logits[0]
                nats += torch.nn.functional.cross_entropy(logits[-len(wanted) :], wanted, reduction="sum").item()
    return nats / math.log(2) / len("".join(dev).encode()), model.num_parameters(), spent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        dev_file = text_workspace(folder := Path(scratch), args.data)
        command(folder, "pack")
        trained = command(folder, "train", "--size", "1m", "--minutes", args.minutes).report
        ours, shape = (
            command(folder, "eval", "--data", dev_file).report["bits_per_byte"],
            command(folder, "inspect").report,
        )
        train, dev = ([row["text"] for row in read_rows(path)] for path in (folder / "new/train.jsonl", dev_file))
    theirs, parameters, seconds = apart(gpt2_bits, train, dev, shape, 60 * args.minutes)
    rivals = {"xz -9e": xz_bits(train, dev), "GPT-2": theirs}
    table = [
        ("ByteFalcon", shape["parameters"]["total"], round(trained["plan"]["spent"]), f"{ours:.3f}"),
        ("GPT-2", parameters, round(seconds), f"{theirs:.3f}"),
        ("xz -9e", "", "", f"{rivals['xz -9e']:.3f}"),
    ]
    print_table(("model", "parameters", "seconds", "bits per byte"), table)
    return verdict(
        [Check(f"against {name}", f"{ours:.3f}", f"under {bits:.3f}", ours < bits) for name, bits in rivals.items()]
    )


if __name__ == "__main__":
    sys.exit(main())
