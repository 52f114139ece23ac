"""A quick model goes into use before the networks train."""

from pathlib import Path

import pytest
from support.commands import call, report, write_jsonl
from support.toys import fillers, row, sentences

from bytefalcon import Rewriter
from bytefalcon.cycling import contest
from bytefalcon.cycling.contest import Contest, is_outclassed
from bytefalcon.learners.base import learner


@pytest.fixture(autouse=True)
def only_a_table(monkeypatch):
    monkeypatch.setattr(contest, "QUICK_KINDS", ("lookup",))


def partly_learnable(count, seed=0):
    """A filler goes. In two rows of three the last word does too, which no learner can foresee."""
    return [
        row([["um", "er"][seed], *words], words[:-1] if at % 3 else words)
        for at, words in enumerate(sentences(count, seed))
    ]


def models():
    return sorted(path.name for path in Path("models").glob("cycle-*"))


def test_it_is_announced_and_stays_in_use_after_ctrl_c(monkeypatch, caplog):
    write_jsonl("new/a.jsonl", partly_learnable(40))

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Contest, "race_networks", interrupt)
        result = call("cycle", "--inbox", "new")
    assert result.status == 130
    assert "A first model is in use" in result.err + caplog.text
    assert Rewriter.load().rewrite("um red cat hid old box").startswith("red cat hid old")
    assert [entry["cycle"] for entry in report("status")["cycles"]] == [1]


def test_the_verdict_takes_its_place_so_a_rollback_undoes_the_whole_cycle(monkeypatch):
    monkeypatch.setattr(Contest, "race_networks", lambda *_: None)
    for seed in 0, 1:
        write_jsonl(f"new/{seed}.jsonl", partly_learnable(40, seed))
        result = report("cycle", "--inbox", "new")
        assert (result["cycle"], result["promoted"]) == (seed + 1, True)
    assert result["evaluation"]["previous"]["rows"] and models() == ["cycle-0001", "cycle-0002"]
    assert [entry["files"] for entry in report("status")["cycles"]] == [["new/0.jsonl"], ["new/1.jsonl"]]
    assert report("rollback")["to_cycle"] == 1


@pytest.mark.slow
def test_a_network_that_does_better_takes_over_in_the_same_cycle(caplog, monkeypatch):
    for kind in "transducer", "editor", "writer":
        monkeypatch.setattr(type(learner(kind)), "sizes", (100_000, 10**9))
    write_jsonl("new/a.jsonl", [*fillers(100), *(row([*words, words[-1]], words) for words in sentences(200, seed=1))])
    result = report("cycle", "--inbox", "new", "--additional-steps", 100, "--dtype", "fp32")
    assert "A first model is in use" in caplog.text
    assert (result["choice"]["kind"], result["cycle"], models()) == ("editor", 1, ["cycle-0001"])


@pytest.mark.parametrize(("flags", "trains"), [([], False), (["--minutes", 1], True)])
def test_without_a_budget_no_network_trains_on_few_examples_that_are_mostly_learned(monkeypatch, flags, trains):
    raced = []
    monkeypatch.setattr(Contest, "race_networks", lambda *_: raced.append(True))
    rows = [row(["um", *words], words if at % 4 else words[:-1]) for at, words in enumerate(sentences(200))]
    write_jsonl("new/a.jsonl", rows)
    report("cycle", "--inbox", "new", *flags)
    assert bool(raced) == trains


def test_a_learner_is_outclassed_only_by_one_that_is_right_on_many_more_records():
    assert is_outclassed(set("abcdefg"), set("gh"))
    assert not is_outclassed(set("abc"), set())
    assert not is_outclassed(set("abcde"), set("vw"))


def test_quick_trains_no_network_and_leaves_them_their_turn(monkeypatch):
    races = []
    monkeypatch.setattr(Contest, "race_networks", lambda *_: races.append(1))
    write_jsonl("new/a.jsonl", partly_learnable(60))
    report("sync-data", "--inbox", "new")
    assert (report("cycle", "--task", "main", "--quick")["promoted"], races) == (True, [])
    report("cycle", "--task", "main")
    assert races == [1]
    assert "--quick" in call("cycle", "--task", "main", "--quick", "--kind", "editor").err


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_few_examples_give_rules_and_no_network(monkeypatch, count):
    monkeypatch.setattr(contest, "QUICK_KINDS", ("lookup", "rules"))
    write_jsonl("new/a.jsonl", [{"text": text, "output": text.upper()} for text in ["ab", "cde", "fg h", "ij"][:count]])
    assert report("cycle", "--inbox", "new")["choice"]["kind"] == "rules"
    assert Rewriter.load().rewrite("xyz") == "XYZ"
