"""Writes that land whole, beside other writers."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conftest import ROOT

from bytefalcon.files import atomic_file, write_json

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
