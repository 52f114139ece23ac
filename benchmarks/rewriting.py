"""How fast trained models rewrite, beside their plain twins and their peers.

    python benchmarks suite DATA --only disflqa --keep RUNS
    python benchmarks suite DATA --only disflqa --flags=--kind=writer --keep RUNS/writer
    python benchmarks rewriting DATA RUNS

It downloads google/flan-t5-small. Everything is in fp32.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from harness import Check, Report, command, read_rows, verdict
from peers import llama
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from bytefalcon import Rewriter
from bytefalcon.learners.classic import ClassicConfig
from bytefalcon.learners.classic.network import Classic
from bytefalcon.learners.decoding import Decoding
from bytefalcon.learners.writer.decoding import continue_prompts
from bytefalcon.learners.writer.examples import prompt_ids

SINGLE_ROWS, BATCH, PEER_BATCHES = 200, 50, 4
CLASSIC_CONTEXT, CLASSIC_TOKENS = 200, 32


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The shortest time, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def faster(what: str, count: int, ours: float, theirs: float, times: float) -> Check:
    value = f"{theirs / ours:.1f}x ({count / ours:,.1f} against {count / theirs:,.1f} a second)"
    return Check(what, value, f"{times}x", theirs / ours >= times)


def drafts(writer: Rewriter, rows: list[Report]) -> Iterator[Check]:
    texts, writer = [row["text"] for row in rows[:SINGLE_ROWS]], replace(writer, min_confidence=0)
    ours, drafted = timed(lambda: list(map(writer.rewrite, texts)), 2)
    without = replace(writer, model=replace(writer.model, decoding=Decoding(drafts=False)))
    plain, undrafted = timed(lambda: list(map(without.rewrite, texts)))
    yield faster("writer, one text at a time, against no drafts", len(texts), ours, plain, 3)
    same = sum(map(str.__eq__, drafted, undrafted))
    yield Check("the same output", f"{same} of {len(texts)}", "all", same == len(texts), is_promise=True)

    model = writer.model
    peer = llama(model.config, model.parameters().total).eval()

    def generate(text: str, output: str) -> None:
        ids = torch.tensor([prompt_ids(model.tokenizer, model.usage.instruction, text, quoted=False)])
        count = len(model.tokenizer.encode(output)) + 1
        peer.generate(ids, attention_mask=torch.ones_like(ids), min_new_tokens=count, max_new_tokens=count)

    theirs, _ = timed(lambda: list(map(generate, texts, drafted)))
    yield faster("the same, against a Llama's cached generate", len(texts), ours, theirs, 5)


@torch.inference_mode()
def classic_cache(vocabulary: int) -> Check:
    network = Classic(ClassicConfig.sized("classic", vocabulary, None, {})).eval()
    prompt = torch.randint(10, 266, (CLASSIC_CONTEXT,), generator=torch.Generator().manual_seed(0)).tolist()
    ours, (written,) = timed(lambda: continue_prompts(network, [prompt], [CLASSIC_TOKENS]), 2)
    rows = [torch.tensor([prompt + written.ids[:done]]) for done in range(len(written.ids) + written.ended)]
    plain, _ = timed(lambda: [network(row)[0, -1].argmax() for row in rows], 2)
    return faster("classic 60m, tokens with its cache against recomputing", len(rows), ours, plain, 8)


def editor_rate(editor: Rewriter, rows: list[Report]) -> Check:
    """The peer is not fine-tuned, so it is made to write as much as the right answers hold."""
    batches = [rows[at : at + BATCH] for at in range(0, BATCH * PEER_BATCHES, BATCH)]
    ours, _ = timed(lambda: [editor.rewrite([row["text"] for row in batch]) for batch in batches])
    name = "google/flan-t5-small"
    tokenizer, peer = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)

    def generate(batch: list[Report]) -> None:
        inputs = tokenizer([f"{row['instruction']} {row['text']}" for row in batch], padding=True, return_tensors="pt")
        count = max(len(tokenizer.encode(row["output"])) for row in batch)
        peer.generate(**inputs, min_new_tokens=count, max_new_tokens=count)

    theirs, _ = timed(lambda: list(map(generate, batches)))
    return faster(f"editor, in batches of {BATCH}, against flan-t5-small", BATCH * PEER_BATCHES, ours, theirs, 25)


def document_growth(rewriter: Rewriter, rows: list[Report]) -> Check:
    page = "\n\n".join(" ".join(row["text"] for row in rows[at : at + 5]) for at in range(0, 100, 5)) + "\n\n"
    short, long = (timed(lambda pages=pages: rewriter.rewrite(page * pages), 3)[0] for pages in (1, 10))
    what = f"{rewriter.model.config.kind}, time for a document ten times longer"
    return Check(what, f"{long / short:.1f}x", "at most 12x", long / short <= 12)


def start_up(folder: Path, kind: str, text: str) -> Check:
    torch_alone, _ = timed(lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True), 5)
    ours, _ = timed(lambda: command(folder, "generate", "--prompt", text), 5)
    extra = ours - torch_alone
    return Check(f"{kind}, `generate` beyond `import torch`", f"{extra:+.2f} s", "at most 0.7 s", extra <= 0.7)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    args = parser.parse_args()
    rows, rewriters = read_rows(args.data / "disflqa/dev.jsonl"), {}
    folders = {"writer": args.runs / "writer/disflqa", "editor": args.runs / "disflqa"}
    for kind, folder in folders.items():
        with chdir(folder):
            rewriters[kind] = Rewriter.load(device="cpu")
    return verdict(
        [
            *drafts(rewriters["writer"], rows),
            classic_cache(rewriters["writer"].model.config.vocab_size),
            editor_rate(rewriters["editor"], rows),
            *(document_growth(rewriter, rows) for rewriter in rewriters.values()),
            *(start_up(folder, kind, rows[0]["text"]) for kind, folder in folders.items()),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
