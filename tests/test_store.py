"""The store, through the commands, with a learner whose skill the test decides."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import ROOT, call, refusal, report, write_jsonl
from support.scripted import skill_in_use
from support.toys import fillers

from bytefalcon import Rewriter, files
from bytefalcon.store import KEPT_MODELS, Store


def cycles(*flags):
    return [(cycle["cycle"], cycle["in_use"]) for cycle in report("status", *flags)["cycles"]]


def test_a_quick_learner_leaves_one_model_and_no_run_pack_or_tokenizer(folder):
    shutil.copytree(ROOT / "examples/sheet", "new")
    assert report("cycle", "--inbox", "new")["model"] == "models/cycle-0001"
    left = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.parent.name != "new"]
    assert {path.parts[0] for path in left if len(path.parts) > 1} == {"models", ".bytefalcon-work"}
    assert len(left) <= 16 and sum(path.name == "rules.json" for path in left) == 1


def test_only_a_better_model_is_written_and_rollback_goes_both_ways(scripted):
    assert [scripted.cycle(skill)["promoted"] for skill in (40, 20, 40, 80)] == [True, False, False, True]
    assert sorted(path.name for path in Path("models").glob("*/")) == ["cycle-0001", "cycle-0004"]
    assert (cycles(), skill_in_use()) == ([(1, False), (2, False), (3, False), (4, True)], 80)
    assert (report("rollback")["to_cycle"], skill_in_use()) == (1, 40)
    assert "no earlier promoted model" in refusal("rollback")
    assert "one of [1, 4]" in refusal("rollback", "--to", 2)
    assert (report("rollback", "--to", 4)["from_cycle"], skill_in_use()) == (1, 80)


def test_a_model_is_never_written_again(scripted):
    model = Path(scripted.cycle(40)["model"])
    stamps = {path: path.stat().st_mtime_ns for path in model.iterdir()}
    scripted.cycle(80), report("rollback"), scripted.cycle(10), report("report")
    assert {path: path.stat().st_mtime_ns for path in model.iterdir()} == stamps


def test_newer_examples_win_a_tie_and_only_the_latest_models_are_kept(scripted):
    for number in range(KEPT_MODELS + 1):
        write_jsonl(f"new/{number}.jsonl", fillers(1, seed=100 + number))
        assert scripted.cycle(100)["promoted"]
    assert min(Path("models").glob("*/")).name == "cycle-0002"


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--output", "mine")], ids=["plain", "named"])
def test_a_cycle_that_dies_at_any_write_leaves_the_old_model_or_the_new(scripted, monkeypatch, folder, flags):
    scripted.cycle(40, *flags)
    shutil.copytree(folder, pattern := folder.with_name(f"{folder.name}-pattern"))
    move, found = files.move, []
    for doomed in range(100):
        shutil.copytree(pattern, here := folder / str(doomed))
        monkeypatch.chdir(here)
        moves = iter(range(100))

        def die_at_one(source, target, doomed=doomed, moves=moves):
            if next(moves) == doomed:
                raise KeyboardInterrupt
            move(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(files, "move", die_at_one)
            scripted.skill = 80
            if call("cycle", "--inbox", "new", "--kind", "rules", *flags).status == 0:
                break
        found.append(skill_in_use())
        scripted.cycle(80, *flags)
        assert skill_in_use() == 80 and report("rollback")["to_cycle"]
    assert len(found) > 5 and found == sorted(found) and set(found) <= {40, 80}


@pytest.mark.parametrize("damage", ["skill.json", "config.json", "hashes.json", ""])
def test_if_the_model_in_use_is_damaged_the_one_before_is_used(scripted, damage):
    first, second = (Path(scripted.cycle(skill)["model"]) for skill in (40, 80))
    (second / damage).write_bytes(b"?") if damage else shutil.rmtree(second)
    assert "the model of cycle 1 is used" in call("inspect").err
    assert (skill_in_use(), report("status")["current_cycle"]) == (40, 1)
    (first / "skill.json").write_bytes(b"?")
    assert "is damaged" in refusal("inspect")
    assert scripted.cycle(10)["promoted"] and skill_in_use() == 10


@pytest.mark.parametrize("content", [None, "{", "{}", '{"format_version": 1}', '{"cycles": [{"cycle": "x"}]}'])
def test_a_lost_file_is_made_again_from_the_models(scripted, content):
    scripted.cycle(40), scripted.cycle(80), scripted.cycle(20)
    Path("models/store.json").write_text(content) if content else Path("models/store.json").unlink()
    assert (skill_in_use(), report("status")["current_cycle"], call("report").status) == (80, 2, 0)
    assert (scripted.cycle(100)["cycle"], report("rollback")["to_cycle"]) == (3, 2)


def test_a_newer_file_is_refused(scripted):
    scripted.cycle(40)
    Path("models/store.json").write_text('{"format_version": 99}')
    assert "upgrade ByteFalcon" in refusal("generate", "--prompt", "um")


def test_a_named_run_numbers_its_own_cycles_and_takes_over_only_if_it_is_better(scripted):
    in_use = scripted.cycle(60)["model"]
    weaker = scripted.cycle(30, "--output", "mine")
    assert (weaker["cycle"], weaker["promoted"], weaker["model"], weaker["in_use"]) == (1, True, "mine/best", in_use)
    assert (report("rollback")["model"], skill_in_use(), skill_in_use("--model", "mine")) == (in_use, 60, 30)
    better = scripted.cycle(90, "--output", "mine")
    assert (better["cycle"], skill_in_use("--model", better["in_use"])) == (2, 90)
    assert cycles("--run", "mine") == [(1, False), (2, True)]
    report("rollback", "--run", "mine")
    assert (skill_in_use(), skill_in_use("--model", "mine/best")) == (30, 30)
    shutil.rmtree("mine")
    assert scripted.cycle(10, "--output", "mine")["cycle"] == 1


def test_a_working_folder_can_be_moved_and_named_as_the_model(scripted, folder, monkeypatch):
    write_jsonl("new/taught.jsonl", [{"text": "x", "output": "taught"}])
    scripted.cycle(100)
    shutil.copytree(folder, moved := folder.with_name(f"{folder.name}-moved"))
    (folder / "elsewhere").mkdir()
    monkeypatch.chdir(folder / "elsewhere")
    (folder / "rewrite.jsonl").unlink()
    assert Rewriter.load(moved).rewrite(["red um cat", "x"]) == ["red cat", "taught"]
    assert call("generate", "--model", moved, "--prompt", "um owl").out == "owl\n"
    assert report("eval", "--model", moved)["rows"] == 61 and not list(Path().iterdir())
    assert str(folder) not in (moved / "models/store.json").read_text()


ENTER = f"""
import sys; sys.path.insert(0, {str(ROOT)!r})
from pathlib import Path
from bytefalcon.store import Cycle, Store
store = Store.of_task(Path())
for _ in range(40):
    with store.editing() as catalog:
        store.add(catalog, Cycle(0, "", sys.argv[1], False, "", {{}}), None)
"""


def test_two_processes_lose_none_of_each_others_cycles():
    writers = [subprocess.Popen([sys.executable, "-c", ENTER, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert [cycle.cycle for cycle in Store.of_task(Path()).read().cycles] == list(range(1, 81))
    assert json.loads(Path("models/store.json").read_text())["format_version"] == 1
