"""`python benchmarks NAME ...` runs one of the benchmarks, and `python benchmarks` lists them."""

import ast
import runpy
import sys
from pathlib import Path

GROUPS = {
    "How well it learns": ("suite", "columns", "trust", "plain_text", "recipes"),
    "How fast it is": ("training", "rewriting", "large_files", "intake", "serving", "page"),
    "What it promises": (
        "gpu_check",
        "training_kills",
        "intake_kills",
        "fuzz_readers",
        "documents",
        "exports",
        "mutations",
    ),
}


def purpose(name: str) -> str:
    """The first line of its docstring, read without importing what it needs."""
    source = Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")
    return (ast.get_docstring(ast.parse(source)) or "").splitlines()[0]


def usage() -> str:
    lines = ["usage: python benchmarks NAME [--help] ...", "", "A benchmark exits with 1 only if it finds a fault."]
    for title, names in GROUPS.items():
        lines += ["", f"{title}:", *(f"  {name:<16}{purpose(name)}" for name in names)]
    return "\n".join(lines)


if __name__ == "__main__":
    name = sys.argv.pop(1) if len(sys.argv) > 1 else "--help"
    if name in ("-h", "--help"):
        print(usage())
    elif any(name in names for names in GROUPS.values()):
        sys.path.insert(1, str(Path(__file__).resolve().parent.parent))
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        sys.exit(f"There is no benchmark called {name}; `python benchmarks` lists them.")
