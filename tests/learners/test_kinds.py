"""A kind is one folder: the rest of the program works with one that it has never heard of, and names none."""

import ast
import json
import random
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from support.commands import ROOT, write_jsonl
from support.toys import fillers, row, serving, until

from bytefalcon.learners import KINDS

PACKAGE = ROOT / "bytefalcon"


def test_a_new_kind_is_one_file_and_one_line(folder):
    code = shutil.copytree(PACKAGE, folder / "code/bytefalcon")
    program = shutil.copy(ROOT / "bytefalcon.py", code.parent)
    shutil.copy(ROOT / "special_tokens.json", code.parent)
    shutil.copy(ROOT / "tests/support/toy_kind.py", code / "learners/mirror.py")
    table = code / "learners/__init__.py"
    table.write_text(table.read_text().replace('    "lookup",\n', '    "lookup",\n    "mirror",\n'))

    def run(words):
        return json.loads(subprocess.check_output([sys.executable, program, *words.split(), "--json"]))

    def served(address):
        body = json.dumps({"text": "red um cat"}).encode()
        with urllib.request.urlopen(f"http://{address}/v1/rewrite", body) as reply:
            return json.load(reply)["prediction"]

    write_jsonl("new/a.jsonl", fillers(40))
    assert run("cycle --inbox new")["choice"]["kind"] == "rules"
    with serving(program=program) as address:
        write_jsonl("rewrite.jsonl", [])
        words = ["".join(random.Random(n).sample("abcdefghij", 4 + n % 5)) for n in range(60)]
        write_jsonl("new/b.jsonl", [row([word], [word[::-1]]) for word in words])
        result = run("cycle --inbox new")
        assert [each["kind"] for each in result["candidates"]][-1] == "mirror"
        assert (result["choice"]["kind"], result["promoted"], result["cycle"]) == ("mirror", True, 2)
        until(lambda: served(address) == "der mu tac")
        assert (run("eval")["exact_match"], run("inspect")["description"]) == (100, "mirror of words")
        assert run("rollback")["to_cycle"] == 1
        until(lambda: served(address) == "red cat")


def kinds_named(node):
    parts = getattr(node, "elts", None) or getattr(node, "keys", None) or [node]
    return sum(isinstance(part, ast.Constant) and part.value in KINDS for part in parts)


def kind_checks(sources):
    """The places that import from a kind's folder, compare with a kind's name, or keep a table by kind."""
    trees = {name: ast.parse(source) for name, source in sources.items()}
    constants = (node for tree in trees.values() for node in tree.body if isinstance(node, ast.Assign))
    aliases = {getattr(node.targets[0], "id", "") for node in constants if kinds_named(node.value)}
    for name, node in ((name, node) for name, tree in trees.items() for node in ast.walk(tree)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [f"{getattr(node, 'module', '')}.{alias.name}." for alias in node.names]
            found = any(f"learners.{kind}." in module for module in modules for kind in KINDS)
        elif isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            found = any(kinds_named(side) or getattr(side, "id", None) in aliases for side in sides)
        else:
            found = kinds_named(node.value) if isinstance(node, ast.MatchValue) else kinds_named(node) > 1
        if found:
            yield f"{name}:{node.lineno}"


def test_nothing_outside_the_learners_asks_which_kind_it_holds():
    outside = [path for path in PACKAGE.rglob("*.py") if "learners" not in path.relative_to(PACKAGE).parts]
    found = list(kind_checks({path: path.read_text(encoding="utf-8") for path in outside}))
    assert found == [] and len(outside) > 50
    for template in PACKAGE.rglob("*.jinja"):
        assert not [kind for kind in KINDS if f'== "{kind}"' in Path(template).read_text(encoding="utf-8")]


@pytest.mark.parametrize(
    "source",
    [
        'x = model.kind == "editor"',
        'x = kind not in ("writer", "classic")',
        'USUAL = "writer"\nx = kind != USUAL',
        'x = {"editor": 1, "writer": 2}[kind]',
        'match kind:\n case "lookup": pass',
        "from bytefalcon.learners.editor.network import Editor",
        "from bytefalcon.learners import writer",
        "import bytefalcon.learners.classic",
    ],
)
def test_that_check_notices(source):
    assert list(kind_checks({"example": source}))
