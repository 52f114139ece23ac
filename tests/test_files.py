"""Writes that land whole, beside other writers and on other platforms."""

import ast
import itertools
import os
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from support.commands import ROOT, report
from support.toys import TINY, fillers, packed

from bytefalcon.files import atomic_file, atomic_folder, write_json

WRITE = "from pathlib import Path; from bytefalcon.files import write_json; write_json(Path({!r}), 1)"


def test_two_writers_of_one_file_leave_each_other_alone(folder):
    with atomic_file(path := folder / "shared.json") as file, ThreadPoolExecutor() as pool:
        subprocess.run([sys.executable, "-c", WRITE.format(str(path))], cwd=ROOT, check=True)
        pool.submit(write_json, path, 2).result()
        file.write(b"3")
    assert [(each.name, each.read_text()) for each in folder.iterdir()] == [("shared.json", "3")]


def test_what_a_killed_writer_left_is_cleared(folder):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        Path(f".a.json.tmp-{ended.pid}").touch()
        Path(f".a.json.tmp-{ended.pid}-7").mkdir()
    write_json(Path("a.json"), 1)
    assert [each.name for each in folder.iterdir()] == ["a.json"]


@pytest.fixture
def refusing(monkeypatch):
    """Renames fail as on Windows, for each target that the given test holds for."""

    def begin(refuses, replace=Path.replace):
        def attempt(source, target):
            if refuses(target):
                raise PermissionError(13, "Access is denied", os.fspath(target))
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", attempt)
        monkeypatch.setattr("bytefalcon.files.RENAME_PAUSES", [0] * 5)

    return begin


def test_a_rename_that_is_refused_for_a_moment_is_tried_again(refusing):
    tries = itertools.count(1)
    refusing(lambda target: next(tries) % 3)
    for value in 1, 2:
        with atomic_folder(Path("model")) as folder:
            write_json(folder / "a.json", value)
    assert (Path("model/a.json").read_text(), next(tries)) == ("2\n", 16)


def test_a_status_that_cannot_be_written_does_not_end_a_run(refusing):
    packed(fillers(20))
    refusing(lambda target: target.name == "STATUS.json")
    assert report("train", *TINY, "--max-steps", 2, "--output", "run")["finished"]
    assert not Path("run/STATUS.json").exists()


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = itertools.chain(project["dependencies"], *project["optional-dependencies"].values())
    declared, owners = {re.match(r"[\w-]+", each)[0] for each in wanted}, packages_distributions()
    nodes = (node for path in (ROOT / "bytefalcon").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes())))
    imports = (
        node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0)
    )
    names = {(getattr(node, "module", "") or each.name).partition(".")[0] for node in imports for each in node.names}
    outside = names - sys.stdlib_module_names - {"bytefalcon"}
    assert {owners[name][0].lower().replace("_", "-") for name in outside} - declared == set() and "torch" in outside
