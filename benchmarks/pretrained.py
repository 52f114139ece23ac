"""How fast a fine-tuned encoder-decoder rewrites, beside transformers' `generate` and CTranslate2 on the same weights.

    python benchmarks/suite.py DATA --only disflqa-100 --minutes 5 --flags=--base --keep RUNS
    python benchmarks/pretrained.py DATA/disflqa/dev.jsonl RUNS/disflqa-100

It needs `pip install ctranslate2`. The peers get the export, and batches of like length.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import ctranslate2
import torch
import transformers
from fine_tuning import BATCH_TOKENS, generate
from harness import Check, command, print_table, verdict
from suite import records, scored

from bytefalcon import Rewriter
from bytefalcon.runtime.proposals import Pair

SINGLE_ROWS = 20

Rewrite = Callable[[list[Pair]], list[str]]


def engines(folder: Path, scratch: Path) -> dict[str, Rewrite]:
    command(folder, "export", "--format", "transformers", "--output", plain := scratch / "plain")
    with chdir(folder):
        ours = replace(Rewriter.load(device="cpu"), memory=None)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(plain)
    tokenizer = transformers.AutoTokenizer.from_pretrained(plain)
    converted = ctranslate2.converters.TransformersConverter(str(plain)).convert(str(scratch / "int8"), None, "int8")
    translator = ctranslate2.Translator(converted, compute_type="int8", intra_threads=torch.get_num_threads())

    def translate(pairs: list[Pair]) -> list[str]:
        prompts = [tokenizer.convert_ids_to_tokens(tokenizer.encode(" ".join(pair))) for pair in pairs]
        made = translator.translate_batch(prompts, max_batch_size=BATCH_TOKENS, batch_type="tokens", beam_size=1)
        return [tokenizer.convert_tokens_to_string(each.hypotheses[0]) for each in made]

    return {
        "ByteFalcon": lambda pairs: [each.text for each in ours.rewrite_pairs(pairs)],
        "generate": lambda pairs: generate(network, tokenizer, pairs),
        "CTranslate2, int8": translate,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dev", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=300)
    args = parser.parse_args()
    dev, rows, speeds = records(args.dev)[: args.rows], [], {}
    pairs = [each[:2] for each in dev]
    with tempfile.TemporaryDirectory() as scratch:
        for name, rewrite in engines(args.folder, Path(scratch)).items():
            rewrite(pairs[:1])
            start = time.perf_counter()
            outputs, middle = rewrite(pairs), time.perf_counter()
            for pair in pairs[:SINGLE_ROWS]:
                rewrite([pair])
            speeds[name] = len(pairs) / (middle - start), SINGLE_ROWS / (time.perf_counter() - middle)
            rows.append((name, *scored(dev, outputs), *(f"{speed:.1f}" for speed in speeds[name])))
    print_table(("engine", "exact match", "chrF", "CER", "texts a second", "one at a time"), rows)
    ratios = zip(("in batches", "one at a time"), speeds["ByteFalcon"], speeds["generate"], strict=True)
    return verdict([Check(f"{how}, to generate", f"{a / b:.1f}x", "3x", a >= 3 * b) for how, a, b in ratios])


if __name__ == "__main__":
    sys.exit(main())
