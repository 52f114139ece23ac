"""Break each of the core behaviours on purpose, in a copy of the project, and see that a test fails.

python benchmarks mutations
"""

import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from harness import ROOT, Check, verdict


class Mutation(NamedTuple):
    behaviour: str
    file: str
    sound: str
    broken: str
    tests: str  # Those that ought to notice, as pytest takes them.


MUTATIONS = (
    Mutation(
        "the causal mask",
        "nn/attention.py",
        "return there <= here",
        "return there <= here + 1",
        "training/test_agreement.py -k cached",
    ),
    Mutation(
        "padding is unseen",
        "nn/blocks.py",
        "value * context.real[..., None]",
        "value",
        "training/test_agreement.py -k neighbours",
    ),
    Mutation(
        "no loss on the prompt",
        "learners/writer/examples.py",
        "[[first] for",
        "[[1] for",
        "training/test_recipes.py -k later_tokens",
    ),
    Mutation(
        "dedupe",
        "formats/jsonl.py",
        ".digest()[:16], prompt_key(",
        ".digest()[:0] + __import__('os').urandom(16), prompt_key(",
        "corpus/test_sync.py",
    ),
    Mutation(
        "one text, one side of the split",
        "packing/pack_writer.py",
        'entries["text_key"].copy()',
        'entries["key"].copy()',
        "packing/test_pack.py",
    ),
    Mutation(
        "promotion",
        "cycling/promotion.py",
        "promote = decision.winner is challenger",
        "promote = True",
        "test_store.py",
    ),
    Mutation(
        "a model's hashes",
        "runs.py",
        " or sha256_file(folder / name) != digest",
        "",
        "training/test_training.py -k damaged",
    ),
    Mutation(
        "a pack's hashes",
        "packing/pack.py",
        "if sha256_file(self.folder / name) != hashes.get(name)",
        "if False",
        "packing/test_audit.py -k damage",
    ),
    Mutation(
        "exact resume",
        "training/trainer.py",
        "self.stepper.optimizer.load_state_dict(job.optimizer)",
        "pass",
        "training/test_recipes.py -k resume",
    ),
    Mutation(
        "never worse than copying",
        "cycling/thresholds.py",
        "if Scores.of(counts).shortfall(copying) <= 0",
        "",
        "cycling/test_thresholds.py",
    ),
    Mutation(
        "one model in use",
        "cycling/promotion.py",
        "else []) + self.in_use()",
        "else [])",
        "cycling/test_promotion.py -k another_kind",
    ),
    Mutation(
        "train spares a promoted model",
        "training/trainer.py",
        "run.trained if run.verdict().best_is_promoted else run.best",
        "run.best",
        "cycling/test_promotion.py -k overwrites",
    ),
    Mutation(
        "kept predictions are from before the fit on all",
        "cycling/material.py",
        "fit(kind, rest, fold,",
        "fit(kind, rest + fold, fold,",
        "cycling/test_contest.py -k memorised",
    ),
    Mutation("stored writers", "learners/writer/ngrams.py", "7 + back", "8 + back", "e2e/test_promises.py -k models"),
)


def tried(mutation: Mutation) -> Check:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(ROOT, f"{scratch}/copy", ignore=shutil.ignore_patterns(".*", "runs", "demo")))
        path = copy / "bytefalcon" / mutation.file
        source = path.read_text(encoding="utf-8")
        assert source.count(mutation.sound) == 1, f"{mutation.file} has changed; update this mutation."
        path.write_text(source.replace(mutation.sound, mutation.broken), encoding="utf-8")
        words = [sys.executable, "-m", "pytest", "-xq", "--tb=no", *f"tests/{mutation.tests}".split()]
        printed = subprocess.run(words, cwd=copy, capture_output=True, text=True, check=False).stdout
    failed = [line.split()[1] for line in printed.splitlines() if line.startswith("FAILED")]
    return Check(
        mutation.behaviour, failed[0] if failed else "nothing failed", "a failure", bool(failed), is_promise=True
    )


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        sys.exit(verdict(list(pool.map(tried, MUTATIONS))))
