"""Each export, in a new environment that holds only what its model card asks for, against our own rewrites.

python benchmarks suite DATA --only disflqa --keep RUNS
python benchmarks suite DATA --only disflqa --flags=--kind=writer --keep RUNS/writer
python benchmarks exports DATA RUNS
"""

import argparse
import subprocess
import sys
import tempfile
import venv
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

from harness import Check, command, read_rows, verdict

from bytefalcon import Rewriter

ROWS = 200
PACKAGES = {
    "onnx": ["onnxruntime", "numpy", "regex", "rapidfuzz", "tokenizers"],
    "transformers": ["torch", "transformers", "rapidfuzz"],
}


def environment(folder: Path, packages: list[str]) -> Path:
    venv.create(folder, with_pip=True)
    pinned = [f"{name}=={version(name).partition('+')[0]}" for name in packages]
    subprocess.run([folder / "bin/pip", "install", "--quiet", *pinned], check=True)
    return folder / "bin/python"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    args = parser.parse_args()
    texts, checks = [row["text"] for row in read_rows(args.data / "disflqa/dev.jsonl") if "\n" not in row["text"]], []
    with tempfile.TemporaryDirectory() as scratch:
        for form, packages in PACKAGES.items():
            python = environment(Path(scratch, form), packages)
            for name in "writer/disflqa", "disflqa":
                output = Path(scratch, f"{form}-{name.split('/')[0]}")
                kind = command(args.runs / name, "export", "--format", form, "--output", output).report["kind"]
                printed = subprocess.check_output([python, "-E", "rewrite.py", *texts[:ROWS]], cwd=output, text=True)
                with chdir(args.runs / name):
                    ours = Rewriter.load(device="cpu").rewrite(texts[:ROWS])
                same = sum(map(str.__eq__, ours, printed.split("\n")))
                measure = f"{form}, {kind}: the same rewrites"
                checks.append(Check(measure, f"{same} of {ROWS}", "all", same == ROWS, is_promise=True))
    return verdict(checks)


if __name__ == "__main__":
    sys.exit(main())
