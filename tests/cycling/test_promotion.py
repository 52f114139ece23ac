"""One model in use for a working folder: what may change it, and what may not."""

import asyncio
import json
from pathlib import Path

import pytest
from support.commands import call, refusal, report, write_jsonl
from support.toys import TINY, cycle, fillers, row, sentences, start, weights

from bytefalcon import Rewriter
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.serving import batcher as batching
from bytefalcon.workspace import Workspace

WEAK = "--kind", "writer", "--additional-steps", 5, *TINY


def default_model():
    return report("generate", "--prompt", "red um cat")["model"]


def shout():
    write_jsonl("new/second.jsonl", [row([*words, "wow"], [*words, "WOW"]) for words in sentences(150, seed=9)])


@pytest.fixture
def follows():
    """Runs commands beside a server's batcher, and gives the models that it has loaded since it started."""

    def beside(*commands, path=None):
        loaded = []

        async def watch():
            batcher = batching.Batcher(
                Workspace(Path()).task(), path, lambda folder: loaded.append(str(folder)) or Rewriter.load(folder), 1
            )
            for words in commands:
                await asyncio.to_thread(report, *words)
                await batcher.catch_up()

        asyncio.run(watch())
        return loaded[1:]

    return beside


@pytest.mark.slow
@pytest.mark.parametrize("flags", [WEAK, ("--size", "100k", "--additional-steps", 1)], ids=["kind", "size"])
def test_a_first_model_of_another_kind_or_size_must_beat_the_one_in_use(trained, flags):
    first = trained("editor")
    best, result = first["model"], report("cycle", "--inbox", "new", *flags)
    assert (result["promoted"], result["model"], default_model()) == (False, best, best)
    assert result["evaluation"]["previous"]["exact_match"] == 100 > result["evaluation"]["exact_match"]
    assert [(each["cycle"], each["in_use"]) for each in report("status")["cycles"]] == [(1, True), (2, False)]
    assert cycle(steps=1)["train"]["final_model"] == first["train"]["final_model"]


@pytest.mark.slow
def test_an_unfinished_cycle_changes_no_default_and_no_server(trained, follows):
    best = trained("editor")["model"]
    assert follows(["cycle", "--inbox", "new", *WEAK, "--save-every", 1, "--stop-at", 3]) == []
    assert default_model() == best
    resumed = report("cycle", "--inbox", "new")["candidates"]
    assert [each["kind"] for each in resumed] == ["rules", "writer"]


@pytest.mark.slow
def test_cycles_and_rollback_run_across_kinds(follows):
    write_jsonl("new/a.jsonl", [row(words, words[1:]) for words in sentences(600)])
    table = report("cycle", "--inbox", "new", "--kind", "lookup")["model"]
    better = "cycle", "--inbox", "new", "--kind", "editor", "--additional-steps", 40, *TINY
    editor, *others = follows(better, ["rollback"], ["rollback", "--to", 2])
    assert (others, default_model()) == ([table, editor], editor)
    assert [(each["cycle"], each["kind"]) for each in report("status")["cycles"]] == [(1, "lookup"), (2, "editor")]
    assert [each["cycle"] for each in report("status", "--run", "runs/bytefast-3m-editor")["cycles"]] == [2]
    assert "| 1 | lookup |" in Path(report("report")["markdown"]).read_text()


def test_train_becomes_the_default_and_says_so_but_is_not_promoted(trained, follows):
    best = trained("editor")["model"]
    assert follows(["train", *WEAK, "--stop-at", 2]) == [] and default_model() == best
    told = call("train", *WEAK).err
    assert f"default to {default_model()}." in told and f"keeps to the promoted {best}" in told
    assert default_model() != best and follows(["train", *WEAK]) == []
    assert follows(["rollback"]) == [] and default_model() == best


@pytest.mark.slow
def test_train_never_overwrites_a_promoted_model(follows):
    write_jsonl("new/a.jsonl", fillers(600))
    first = cycle("--kind", "editor", steps=2)
    best = Path(first["train"]["run"], "best")
    promoted, longer = weights(best), ["train", "--additional-steps", 20, *TINY]
    assert follows(longer) == follows(longer, path=best.parent) == []
    assert weights(best) == promoted != weights(default_model()) == weights(best.with_name("trained"))
    assert report("rollback")["model"] == default_model() == first["model"]
    assert len(list(best.parent.glob("earlier/*/trained"))) == 1

    report("train", "--resume", "none", "--max-steps", 1, *TINY)
    assert weights(default_model()) != promoted == weights(report("rollback")["model"]) == weights(default_model())


@pytest.mark.slow
def test_a_cycle_must_beat_what_train_left():
    write_jsonl("rewrite.jsonl", fillers(600))
    report("pack")
    best = report("train", "--kind", "editor", "--max-steps", 20, *TINY)["run"] + "/best"
    write_jsonl("new/a.jsonl", fillers(1, seed=3))
    assert (report("cycle", "--inbox", "new", *WEAK)["promoted"], default_model()) == (False, best)


@pytest.mark.slow
def test_a_named_run_keeps_its_own_best_and_takes_over_only_if_it_is_better(trained, follows):
    best = trained("editor")["model"]
    assert follows(["cycle", "--inbox", "new", *WEAK, "--output", "runs/mine"]) == []
    result = report("cycle", "--inbox", "new", *WEAK, "--output", "runs/other")
    assert (result["cycle"], result["promoted"], result["model"], result["in_use"]) == (1, True, default_model(), best)
    assert f"It does not beat {best}" in CYCLE.summary(result)
    assert report("rollback")["model"] == best
    shout()
    better = "cycle", "--inbox", "new", "--kind", "lookup", "--output", "elsewhere"
    assert follows(better) == ["models/cycle-0002"]


@pytest.mark.slow
def test_a_cycle_goes_on_though_its_networks_weights_are_damaged(trained):
    first = trained("editor")
    for folder in first["model"], first["train"]["final_model"], f"{first['train']['run']}/best":
        Path(folder, "model.safetensors").write_bytes(b"?")
    assert "is damaged" in refusal("inspect")
    assert cycle(steps=1)["promoted"] and weights(default_model())


def test_a_half_trained_or_untrained_model_is_never_in_use():
    write_jsonl("new/a.jsonl", fillers(60))
    assert report("cycle", "--inbox", "new", *WEAK, "--save-every", 1, "--stop-at", 3)["model"] is None
    report("init", "--size", "100k")
    assert "There is no model" in refusal("generate", "--prompt", "um cat")


@pytest.mark.slow
def test_a_finished_cycle_keeps_its_weights_once_beside_the_first():
    write_jsonl("new/a.jsonl", fillers(600))
    result = cycle("--kind", "editor", "--save-every", 1, steps=4)
    run = Path(result["train"]["run"])
    assert len({path.stat().st_ino for path in Path().rglob("*.safetensors")}) == 2
    assert weights(run / "best") == weights(run / "final") == weights(result["model"])
    assert not Path("artifacts").exists() and Path(result["train"]["final_checkpoint"]).exists()
    cycle("--save-every", 1, "--keep-checkpoints", 2, steps=4)
    assert sorted(path.name for path in run.glob("checkpoints/*")) == ["step-00000007", "step-00000008"]


@pytest.mark.slow
def test_two_cycles_at_once_both_end_and_the_better_is_in_use():
    write_jsonl("new/a.jsonl", fillers(600))
    report("sync-data", "--inbox", "new")
    report("pack")
    editor = "--kind", "editor", "--additional-steps", 15, *TINY
    cycles = [start("cycle", "--inbox", "new", "--save-every", 2, *flags) for flags in (WEAK, editor)]
    weak, strong = (json.loads(each.communicate()[0]) for each in cycles)
    assert ({weak["cycle"], strong["cycle"]}, strong["promoted"]) == ({1, 2}, True)
    assert default_model() == f"models/cycle-000{strong['cycle']}"
