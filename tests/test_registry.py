"""One model in use for a working folder: what may change it, and what may not."""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, call, refusal, report, write_jsonl
from tasks import TINY, cycle, fillers, row, sentences, start, weights

from bytefalcon import Rewriter
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.registry import Registry
from bytefalcon.serving import batcher as batching

WEAK = "--kind", "writer", "--additional-steps", 5, *TINY


def default_model():
    return report("generate", "--prompt", "red um cat")["model"]


def shout():
    write_jsonl("new/second.jsonl", [row([*words, "wow"], [*words, "WOW"]) for words in sentences(150, seed=9)])


@pytest.fixture
def follows(monkeypatch):
    """Runs commands beside a server's batcher, and gives the models that it has loaded since it started."""
    monkeypatch.setattr(batching, "POLL_SECONDS", 0.01)

    def beside(*commands, path=None):
        loaded = []

        async def watch():
            batcher = batching.Batcher(path, lambda folder: loaded.append(str(folder)) or Rewriter.load(folder), 1)
            following = asyncio.create_task(batcher.follow())
            for words in commands:
                await asyncio.to_thread(report, *words)
                await asyncio.sleep(0.3)
            following.cancel()

        asyncio.run(watch())
        return loaded[1:]

    return beside


@pytest.mark.parametrize("flags", [WEAK, ("--size", "100k", "--additional-steps", 1)], ids=["kind", "size"])
def test_a_first_model_of_another_kind_or_size_must_beat_the_one_in_use(trained, flags):
    best = trained("editor")["model"]
    result = report("cycle", "--inbox", "new", *flags)
    assert (result["promoted"], result["model"], default_model()) == (False, best, best)
    assert result["evaluation"]["previous"]["exact_match"] == 100 > result["evaluation"]["exact_match"]
    assert [(each["cycle"], each["in_use"]) for each in report("status")["cycles"]] == [(1, True), (2, False)]
    assert cycle(steps=1)["train"]["final_model"] == best.replace("best", "final")


def test_an_unfinished_cycle_changes_no_default_and_no_server(trained, follows):
    best = trained("editor")["model"]
    assert follows(["cycle", "--inbox", "new", *WEAK, "--save-every", 1, "--stop-at", 3]) == []
    assert default_model() == best
    resumed = report("cycle", "--inbox", "new")["candidates"]
    assert [each["kind"] for each in resumed] == ["lookup", "rules", "writer"]


def test_cycles_and_rollback_run_across_kinds(follows):
    write_jsonl("new/a.jsonl", [row(words, words[1:]) for words in sentences(600)])
    table = report("cycle", "--inbox", "new", "--kind", "lookup")["model"]
    better = "cycle", "--inbox", "new", "--kind", "editor", "--additional-steps", 40, *TINY
    editor, *others = follows(better, ["rollback"], ["rollback", "--to", 2])
    assert (others, default_model()) == ([table, editor], editor)
    assert [(each["cycle"], each["kind"]) for each in report("status")["cycles"]] == [(1, "lookup"), (2, "editor")]
    assert [each["cycle"] for each in report("status", "--run", Path(table).parent)["cycles"]] == [1]
    assert "| 1 | lookup |" in Path(report("report")["markdown"]).read_text()


def test_train_becomes_the_default_and_says_so_but_is_not_promoted(trained, follows):
    best = trained("editor")["model"]
    assert follows(["train", *WEAK, "--stop-at", 2]) == [] and default_model() == best
    told = call("train", *WEAK).err
    assert f"default to {default_model()}." in told and f"keeps to the promoted {best}" in told
    assert default_model() != best and follows(["train", *WEAK]) == []
    assert follows(["rollback"]) == [best] == [default_model()]


def test_train_never_overwrites_a_promoted_model(follows):
    write_jsonl("new/a.jsonl", fillers(600))
    best = Path(cycle("--kind", "editor", steps=2)["model"])
    promoted, longer = weights(best), ["train", "--additional-steps", 20, *TINY]
    assert follows(longer) == follows(longer, path=best.parent) == []
    assert weights(best) == promoted != weights(default_model()) == weights(best.with_name("trained"))
    assert report("rollback")["model"] == default_model() == str(best)
    assert len(list(best.parent.glob("earlier/*/trained"))) == 1

    report("train", "--resume", "none", "--max-steps", 1, *TINY)
    assert weights(default_model()) != promoted == weights(report("rollback")["model"]) == weights(default_model())


def test_a_cycle_must_beat_what_train_left():
    write_jsonl("rewrite.jsonl", fillers(600))
    report("pack")
    best = report("train", "--kind", "editor", "--max-steps", 20, *TINY)["run"] + "/best"
    write_jsonl("new/a.jsonl", fillers(1, seed=3))
    assert (report("cycle", "--inbox", "new", *WEAK)["promoted"], default_model()) == (False, best)


def test_a_named_run_keeps_its_own_best_and_takes_over_only_if_it_is_better(trained, follows):
    best = trained("editor")["model"]
    assert follows(["cycle", "--inbox", "new", *WEAK, "--output", "runs/mine"]) == []
    result = report("cycle", "--inbox", "new", *WEAK, "--output", "runs/other")
    assert (result["cycle"], result["promoted"], result["model"], result["in_use"]) == (1, True, default_model(), best)
    assert f"It does not beat {best}" in CYCLE.summary(result)
    assert report("rollback")["model"] == best
    shout()
    better = "cycle", "--inbox", "new", "--kind", "lookup", "--output", "elsewhere"
    assert follows(better) == ["elsewhere/best"]


@pytest.mark.parametrize("damage", ["model.safetensors", "config.json", "hashes.json", ""])
def test_a_damaged_model_in_use_is_restored_from_the_history(trained, damage):
    best = Path(trained("editor")["model"])
    before = weights(best)
    (best / damage).write_bytes(b"?") if damage else shutil.rmtree(best)
    result = call("generate", "--prompt", "red um cat sat")
    assert (result.out, "cycle 1 is restored" in result.err, weights(best)) == ("red cat sat\n", True, before)


def test_if_its_copy_is_damaged_too_the_one_before_is_used(trained):
    best = Path(trained("editor")["model"])
    first = weights(best)
    shout()
    assert cycle("--kind", "editor", steps=30)["promoted"]
    for folder in best, best.with_name("history") / "cycle-0002":
        (folder / "model.safetensors").write_bytes(b"?")
    assert "cycle 1 is restored" in call("inspect").err
    assert (weights(best), report("status")["current_cycle"]) == (first, 1)
    for folder in best, best.with_name("history") / "cycle-0001":
        (folder / "model.safetensors").write_bytes(b"?")
    assert "is damaged" in refusal("inspect")
    assert cycle(steps=1)["promoted"] and weights(default_model())


@pytest.mark.parametrize("content", [None, "{", "{}", '{"format_version": 1}'])
def test_a_lost_registry_is_made_again_from_the_histories(trained, content):
    best = trained("editor")["model"]
    report("cycle", "--inbox", "new", *WEAK)
    Path("runs/registry.json").write_text(content) if content else Path("runs/registry.json").unlink()
    assert (default_model(), report("status", "--run", Path(best).parent)["current_cycle"]) == (best, 1)


def test_a_newer_registry_is_refused(trained):
    trained("editor")
    Path("runs/registry.json").write_text('{"format_version": 99}')
    assert "upgrade ByteFalcon" in refusal("generate", "--prompt", "um")


ENTER = f"""
import sys; sys.path.insert(0, {str(ROOT)!r})
from pathlib import Path
from bytefalcon.registry import Entry, Registry, Run
for number in range(100):
    with Registry.editing() as registry:
        registry.cycles.append(Entry(Run(Path(sys.argv[1])), number))
"""


def test_two_processes_lose_none_of_each_others_entries():
    writers = [subprocess.Popen([sys.executable, "-c", ENTER, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(set(Registry.read().cycles)) == 200


def test_two_cycles_at_once_both_end_and_the_better_is_in_use():
    write_jsonl("new/a.jsonl", fillers(600))
    report("sync-data", "--inbox", "new")
    report("pack")
    editor = "--kind", "editor", "--additional-steps", 15, *TINY
    cycles = [start("cycle", "--inbox", "new", "--save-every", 2, *flags) for flags in (WEAK, editor)]
    weak, strong = (json.loads(each.communicate()[0]) for each in cycles)
    assert ({weak["cycle"], strong["cycle"]}, strong["promoted"]) == ({1, 2}, True)
    assert default_model() == strong["train"]["run"] + "/best"
