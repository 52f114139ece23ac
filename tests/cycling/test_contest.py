"""Learners compete: the lookup table, trials, and judging on few records."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import ROOT, call, refusal, report, write_jsonl
from support.toys import cycle, fillers, row, sentences, weights

from bytefalcon import Rewriter
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.cli.evaluate import EVAL
from bytefalcon.corpus.splits import Dataset, SplitRule
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.network_candidate import NetworkCandidate
from bytefalcon.evaluation.held_out import fit
from bytefalcon.formats.jsonl import read_corpus
from bytefalcon.learners import BASELINE
from bytefalcon.learners.base import Assessment, Prospect, learner
from bytefalcon.packing.pack import open_pack
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.paths import CORPUS, PACK, TOKENIZER
from bytefalcon.runtime.records import Record


@pytest.fixture(autouse=True)
def small_networks(monkeypatch):
    """So that a cycle with no flags for a size, which would rule the table out, is quick."""
    for kind in "transducer", "editor", "writer":
        monkeypatch.setattr(type(learner(kind)), "sizes", (100_000, 10**9))


@pytest.fixture(autouse=True)
def no_better_quick_learner(monkeypatch):
    """One would solve these tasks, and no network would be tried."""
    for kind in "rules", "loglinear":
        monkeypatch.setattr(type(learner(kind)), "assess", lambda *_: Assessment(Prospect.NONE, ""))


def plain_cycle(*flags, steps=25):
    return report("cycle", "--inbox", "new", "--additional-steps", steps, "--batch-size", 32, "--dtype", "fp32", *flags)


def tried(result):
    return [each["kind"] for each in result["candidates"]]


def beheaded(count, seed=0):
    """The first word goes, whichever it is. No table of words can do that."""
    return [row(words, words[1:]) for words in sentences(count, seed)]


def spelled(count, seed=0):
    """Each word has a replacement of its own, and a few records are wrong."""
    rows = [row(words, [word[::-1] * 2 for word in words]) for words in sentences(count, seed)]
    return [{**each, "output": each["text"]} if at % 20 == 0 else each for at, each in enumerate(rows)]


def test_the_table_takes_each_words_commonest_replacement():
    pairs = [("u r ok", "you are ok"), ("u know", "you know"), ("u turn", "u turn"), ("um so r u", "so r you")]
    table = fit(BASELINE, [*(Record("a", *pair) for pair in pairs), Record("b", "u", "U")]).rewriter
    assert table.rewrite(["um um u r new ", "um", "", "ok\n\nu"]) == ["you r new ", "", "", "ok\n\nyou"]
    assert [table.rewrite("u", name) for name in ("b", "unknown")] == ["U", "you"]
    assert table.rewrite_pairs([(None, "u")]) == [("you", 0.6)]


@given(st.text())
def test_the_table_leaves_unknown_text_byte_for_byte(text):
    table = fit(BASELINE, [Record("", "neverword", "other")]).rewriter
    assert table.rewrite(text) == text


def test_a_quick_learner_that_is_never_wrong_ends_the_cycle_without_torch():
    write_jsonl("new/a.jsonl", fillers(30))
    for words in ["cycle", "--inbox", "new"], ["eval"], ["inspect"], ["generate", "--prompt", "um red zebra", "--json"]:
        command = [sys.executable, "-X", "importtime", ROOT / "bytefalcon.py", *words]
        ran = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "torch" not in {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert json.loads(ran.stdout)["prediction"] == "red zebra"
    (entry,) = report("status")["cycles"]
    assert (entry["kind"], entry["evaluation"]["rows"], entry["evaluation"]["exact_match"]) == ("rules", 30, 100)


@pytest.mark.parametrize(("others", "kinds"), [(2, ["lookup"]), (8, ["lookup", "editor", "writer"])])
def test_a_cheap_learner_ends_the_cycle_only_if_it_misses_few(others, kinds):
    write_jsonl("new/a.jsonl", fillers(20) + beheaded(others, seed=1))
    result = plain_cycle(steps=2)
    assert (tried(result), result["choice"]["kind"]) == (kinds, "lookup")


@pytest.mark.slow
def test_a_network_that_is_clearly_better_wins_and_goes_on_as_if_never_paused():
    write_jsonl("new/a.jsonl", beheaded(600))
    result = plain_cycle()
    assert (tried(result), result["choice"]["kind"]) == (["lookup", "editor", "writer"], "editor")
    assert [each["finished"] for each in result["candidates"]] == [True, True, False]
    assert [path.name for path in Path("runs").glob("*/")] == ["bytefast-100k-editor"]
    assert weights(result["model"]) == weights(plain_cycle("--kind", "editor", "--output", "alone")["model"])
    lines = CYCLE.details(result).splitlines()
    assert [line.split()[0] for line in lines if "exact, chrF" in line] == tried(result)
    assert report("eval", "--model", result["model"])["lookup"] == result["evaluation"]["lookup"]


@pytest.mark.slow
@pytest.mark.parametrize("cut_in", ["_glance", "_move_home", "_score_fully"])
def test_a_selection_that_is_cut_off_ends_as_an_unbroken_one(monkeypatch, cut_in):
    write_jsonl("new/a.jsonl", beheaded(600))
    wanted = weights(plain_cycle(steps=20)["model"])
    shutil.rmtree("runs"), shutil.rmtree("models")
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="Stopped"):
        patch.setattr(NetworkCandidate, cut_in, lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        plain_cycle(steps=20)
    assert weights(plain_cycle(steps=20)["model"]) == wanted
    assert len(list(Path("runs").glob("*/"))) == 1


@pytest.mark.slow
def test_all_learners_share_one_budget(monkeypatch):
    monkeypatch.setattr(Candidate, "timed", contextmanager(lambda self: (yield setattr(self, "seconds", 0.5))))
    write_jsonl("new/a.jsonl", beheaded(600))
    assert len(report("cycle", "--inbox", "new", "--minutes", 0.05, "--dtype", "fp32")["candidates"]) == 3
    plan = json.loads(next(Path("runs").glob("*100k*/training_result.json")).read_text())["plan"]
    assert plan["seconds"] == 3 - 2 * 0.5


@pytest.mark.slow
def test_a_network_that_does_not_beat_the_table_loses_and_is_built_on_later():
    write_jsonl("new/a.jsonl", spelled(600))
    first = plain_cycle(steps=3)
    assert (first["choice"]["kind"], "step" in first["train"], first["promoted"]) == ("lookup", False, True)
    assert not first["evaluation"]["loses_to_lookup"]
    second = plain_cycle(steps=3)
    assert (tried(second), second["promoted"]) == (tried(first), False)
    assert report("cycle", "--inbox", "new", "--kind", "lookup")["reason"].startswith("it is no better")
    (network,) = Path("runs").glob("*100k*/")
    assert report("status", "--run", network)["step"] == 6


@pytest.mark.slow
def test_a_model_that_loses_to_the_table_is_no_success():
    write_jsonl("new/a.jsonl", spelled(600))
    result = cycle("--kind", "editor", steps=3)
    assert (tried(result), result["evaluation"]["loses_to_lookup"]) == (["editor"], True)
    assert "It loses to a table" in CYCLE.summary(result) and "Next: bytefalcon generate" not in CYCLE.summary(result)
    assert "It loses to a table" in EVAL.summary(report("eval"))
    assert all("loses to a" in Path(report("report")[form]).read_text() for form in ("html", "markdown"))
    assert plain_cycle(steps=1)["choice"]["kind"] == report("inspect")["config"]["kind"] == "lookup"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("added", "kinds"),
    [
        (beheaded(100, seed=1), ["lookup", "editor"]),
        (beheaded(700, seed=1), ["lookup", "editor", "writer"]),
        ([row(words, [*words, "ok"]) for words in sentences(300, seed=1)], ["lookup", "editor", "writer"]),
    ],
    ids=["a few more", "doubled", "going badly"],
)
def test_when_other_kinds_are_tried_again(added, kinds):
    write_jsonl("new/a.jsonl", beheaded(600))
    plain_cycle("--kind", "editor")
    write_jsonl("new/b.jsonl", added)
    assert tried(plain_cycle(steps=2)) == kinds


def test_a_table_that_does_nothing_is_not_preferred_for_being_simple():
    write_jsonl("new/a.jsonl", [row([f"a{n}", f"b{n}"], [f"b{n}"]) for n in range(5)])
    result = plain_cycle(steps=10)
    assert (result["candidates"][0]["exact_match"], result["evaluation"]["rows"]) == (0, 2)
    assert result["choice"]["kind"] != "lookup"


def test_a_named_run_holds_whichever_kind_wins():
    write_jsonl("new/a.jsonl", spelled(100))
    assert plain_cycle("--output", "mine", steps=2)["model"] == "mine/best"
    assert report("inspect", "--model", "mine")["config"]["kind"] == "lookup"
    for words in ["train", "--output", "mine"], ["benchmark", "--model", "mine"], ["train", "--from", "mine"]:
        assert "takes no steps" in refusal(*words)


def test_the_corpus_and_the_pack_agree_on_the_split():
    write_jsonl("rewrite.jsonl", [*fillers(600), *(row([], ["x"], f"Say {n}.") for n in range(40))])
    report("pack", "--test-ratio", 0.2)
    data, pack = Dataset.split(lambda: read_corpus(CORPUS), SplitRule(0.1, test_ratio=0.2)), open_pack(PACK)
    sides = [list(pack.records(split, ByteTokenizer.load(TOKENIZER))) for split in ("train", "validation")]
    assert [data.train, data.held_out] == sides


@given(st.lists(st.tuples(st.sampled_from("abcdefghijklmnopqrstuvwxyz"), st.text(max_size=1)), min_size=1, unique=True))
def test_no_text_is_on_both_sides_of_a_split_or_a_fold(pairs):
    records = [Record("", *pair) for pair in pairs]
    data = Dataset.split(lambda: records, SplitRule(0.1))
    folds = list(data.folds())
    for learned, scored in (data.train, data.held_out), *folds:
        assert sorted(learned + scored) == sorted(records)
        assert not {each.text for each in learned} & {each.text for each in scored}
    assert not folds or sorted(each for _, scored in folds for each in scored) == sorted(records)


@pytest.mark.slow
def test_a_small_corpus_is_judged_on_a_larger_share_and_then_learned_whole():
    write_jsonl("new/a.jsonl", rows := beheaded(20))
    first = cycle("--kind", "editor", steps=20)
    scores, model = first["evaluation"], Rewriter.load().model
    assert (scores["rows"], first["train"]["step"], first["train"]["refit_steps"]) == (8, 20, 10)
    assert scores["intervals"]["chrf"][1] - scores["intervals"]["chrf"][0] > 10
    assert model.seen.trained_on([Record(**each) for each in rows]).all()

    again = report("eval")
    assert [again[key] for key in ("rows", "exact_match", "chrf", "lookup", "trained_on")] == [
        *(scores[key] for key in ("rows", "exact_match", "chrf", "lookup")),
        0,
    ]
    assert "from before that" in call("eval").err
    assert report("eval", "--data", "new/a.jsonl")["trained_on"] == 20

    second = cycle("--kind", "editor", "--learning-rate", 1e-30, steps=1)
    assert (
        weights(second["train"]["final_model"]) == weights(f"{first['model']}/before-refit") != weights(first["model"])
    )
    previous = second["evaluation"]["previous"]
    assert (previous["rows"], previous["chrf"], second["promoted"]) == (8, scores["chrf"], False)


@pytest.mark.parametrize("kind", ["lookup", "editor"])
def test_records_that_can_only_be_memorised_score_nothing(kind):
    write_jsonl("new/a.jsonl", [row([f"in{n}"], [f"out{n * 7}"]) for n in range(30)])
    for _ in range(2):
        assert cycle("--kind", kind, steps=10)["evaluation"]["exact_match"] == report("eval")["exact_match"] == 0


def test_a_ratio_that_was_asked_for_is_kept_to():
    write_jsonl("new/a.jsonl", fillers(100))
    for kind in "lookup", "editor":
        result = cycle("--kind", kind, "--validation-ratio", 0.2, "--output", kind, steps=2)
        trained = report("eval", "--data", "new/a.jsonl")["trained_on"]
        assert (result["evaluation"]["rows"], trained) == (100 - trained, report("pack")["train_records"])
