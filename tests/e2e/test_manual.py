"""The commands and the Python of the README and the guides, run in order, each page in a folder of its own."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import openpyxl
import pytest
from support.commands import CLASSIC, ROOT, call, report, write_jsonl
from support.prose import clean_lines
from support.sheets import at_rest, half_typed, names, phones, save_csv
from support.toys import fillers, serving
from support.word import edited, save_word

from bytefalcon.cli.main import build_parsers

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALL = "[cycle]\nadditional-steps = 3\n[train]\nmax-steps = 3\n[benchmark]\nsize = '100k'\nsteps = 1\nwarmup = 0\n"
SCALED_DOWN = {
    r"--minutes \d+": "--minutes 0.02",
    r"--size \w+": "--size 100k",
    r"--sweep": "--sweep --context-length 1024",
    r"^bytefalcon doctor": "bytefalcon doctor --no-compile",
    r"--base( [^-\s]\S*)?": "--base ./my-model",  # No test downloads anything.
    r"source .venv/bin/activate && ": "",
}
ONLY_PARSED = "--watch", "--devices"  # One never ends, and the other is slow. Both have tests of their own.
NOT_RUN = "make ", "torchrun "


def save_workbook(path, header, rows):
    book = openpyxl.Workbook()
    for cells in header, *rows:
        book.active.append([cell or None for cell in cells])
    book.save(path)
    at_rest(path)


def save_text(path, lines):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    Path(path).write_text("\n\n".join(lines) + "\n", encoding="utf-8")
    at_rest(path)


def manuscript(folder):
    Path(folder).mkdir(exist_ok=True)
    save_word(f"{folder}/one.docx", [edited(f"The [-color-]{{+colour+}} of {line}.") for line in clean_lines(20)])
    at_rest(f"{folder}/one.docx")
    save_word("draft.docx", [edited("The color of the river.")])


def messages():
    write_jsonl("new/messages.jsonl", fillers(40))


def readme():
    shutil.copytree(ROOT / "examples/sheet", "examples/sheet")
    write_jsonl("examples/inbox/messages.jsonl", fillers(40))
    manuscript("edited")


def sheets():
    save_text("companies.txt", ["Quillon"])
    Path("new").mkdir()
    save_workbook("new/people.xlsx", ("name", "fixed"), half_typed())


def tasks():
    rows = [[*name, *phone] for name, phone in zip(names(12), phones(12), strict=True)]
    save_csv("new/people.csv", rows, ("Name", "Name clean", "Phone", "Phone clean"))
    save_csv("next-month.csv", [row[::2] for row in rows], ("Name", "Phone"))


def documents():
    manuscript("new")
    for side, word in ("before", "color"), ("after", "colour"):
        save_text(f"new/{side}/report.md", [f"The {word} of {line}." for line in clean_lines(5, seed=1)])
    save_text("draft.md", ["The color of the river."])


def clean_text():
    for path, seed in ("new/clean.txt", 0), ("handbook.txt", 1):
        save_text(path, [f"{line.capitalize()}." for line in clean_lines(20, seed)])


def data():
    write_jsonl("new/week3.jsonl", fillers(5))
    save_csv("new/week3.csv", names(5))
    save_csv("bare.csv", [[1, *pair] for pair in names(5, seed=1)], header=None)


def learned_names():
    save_csv("new/people.csv", half_typed())
    save_csv("new/week3.csv", names(6, seed=1))
    save_csv("checked.csv", names(20, seed=2))
    save_csv("next-month.csv", half_typed(typed=0, seed=3))
    report("cycle", "--inbox", "new", "--kind", "rules")


def using():
    messages()
    report("cycle", "--inbox", "new", "--kind", "lookup")
    save_workbook("messages.xlsx", ["text"], [["red um cat"]])
    save_text("notes.txt", ["red um cat"])


def byte_models():
    messages()
    save_text("books/one.txt", [" ".join(clean_lines(40, seed)) for seed in range(12)])


def classic():
    messages()
    shutil.copytree(CLASSIC / "tokenizer", "artifacts/byte-tokenizer")
    shutil.copytree(CLASSIC / "checkpoint", "runs/bytefast-60m/best")


FOLDERS = {
    "README": readme,
    "byte-models": byte_models,
    "classic": classic,
    "clean-text": clean_text,
    "cycles": messages,
    "data": data,
    "documents": documents,
    "hardware": messages,
    "page": messages,
    "pretrained": messages,
    "python": learned_names,
    "sheets": sheets,
    "shipping": learned_names,
    "tasks": tasks,
    "trust": learned_names,
    "using": using,
}


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"))


class Shell:
    """Our own commands run in this process, which saves importing torch for each."""

    def __init__(self, servers):
        self._servers, self._address = servers, ""

    def run(self, line):
        line = line.replace("python bytefalcon.py", "bytefalcon").replace("127.0.0.1:8000", self._address)
        for shown, small in SCALED_DOWN.items():
            line = re.sub(shown, small, line)
        program, *words = shlex.split(line, comments=True)
        if program != "bytefalcon" or words == ["--version"]:
            self._in_a_shell(line)
        elif words == ["serve"]:
            self._address = self._servers.enter_context(serving())
        elif any(flag in words for flag in ONLY_PARSED):
            build_parsers()[0].parse_args(words)
        else:
            result = call(*words)
            assert result.status == 0, f"{line}\n{result.err}"

    def _in_a_shell(self, line):
        python = shlex.quote(sys.executable)
        functions = f'python() {{ {python} "$@"; }}; bytefalcon() {{ python -m bytefalcon "$@"; }}'
        functions += '; curl() { command curl --fail --noproxy "*" "$@"; }'
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        subprocess.run(["bash", "-o", "pipefail", "-c", f"{functions}; {line}"], check=True, env=environment)


def run_python(code, names):
    """An expression with a string in its comment must give that string."""
    exec(code, names)
    for expression, wanted in re.findall(r"(?m)^(\S.*\))  # ('.*')$", code):
        assert eval(expression, names) == ast.literal_eval(wanted)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_what_a_page_shows_runs(page, request):
    Path("bytefalcon.toml").write_text(SMALL)
    FOLDERS[page.stem]()
    if page.stem == "pretrained":
        shutil.copytree(request.getfixturevalue("base"), "my-model")
    with ExitStack() as servers:
        shell, names = Shell(servers), {"__name__": "manual"}  # Dask's recipe then starts nothing; it has its own test.
        for language, code in blocks(page):
            if language == "python":
                run_python(code, names)
                continue
            for line in code.splitlines():
                if not line.startswith(NOT_RUN):
                    shell.run(line)
