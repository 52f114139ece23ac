"""`cycle`, its history, and what is shown of it."""

import json
import random
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from support.commands import call, read_jsonl, refusal, report, write_jsonl
from support.toys import TINY, cycle, fillers, packed, row, sentences, start, weights

from bytefalcon import Rewriter, paths, runs, store
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.cli.evaluate import EVAL
from bytefalcon.cli.runs import STATUS
from bytefalcon.cycling import learning, network_candidate
from bytefalcon.cycling import train as training
from bytefalcon.cycling.options import TrainOptions
from bytefalcon.cycling.sizing import choose_size, fitting_size
from bytefalcon.learners.base import learner
from bytefalcon.packing.sources import open_sources
from bytefalcon.training.schedule import Stage
from bytefalcon.training.settings import Settings
from bytefalcon.workspace import Workspace

CYCLE_WORDS = "cycle", "--inbox", "new", "--additional-steps", 3, *TINY


def shouting(count):
    return [row([*words, "wow"], [*words, "WOW"]) for words in sentences(count, seed=9)]


def test_the_writer_learns_and_prints_the_rewrite_alone(trained):
    result = trained("writer")
    assert (result["promoted"], result["evaluation"]["surely_beats_copy"]) == (True, True)
    assert result["evaluation"]["exact_match"] > 80
    plain = call("generate", "--prompt", "red um cat dug milk")
    assert (plain.out, plain.err) == ("red cat dug milk\n", "")
    for quoted in 'Drop the filler.\n\n"red um cat dug milk"\n\n"', r'Drop the filler.\n\n"red um cat dug milk"\n\n':
        assert call("generate", "--prompt", quoted).out == plain.out


@pytest.mark.slow
def test_a_writer_goes_on_after_a_deletion_with_words_that_it_never_saw():
    rng = random.Random(0)
    words = [["".join(rng.sample("bcdfghjklprstvwz", 3)) for _ in range(3)] for _ in range(800)]
    write_jsonl("new/a.jsonl", [row([first, "um", *rest], [first, *rest]) for first, *rest in words])
    assert cycle("--kind", "writer", "--batch-size", 16, steps=100)["evaluation"]["exact_match"] > 70


@pytest.mark.slow
def test_a_writer_never_cuts_a_text_in_silence(trained):
    trained("writer")
    long = call("generate", "--prompt", "red um cat", "--instruction", "Go on. " * 600)
    assert (long.out, "longer than the model's 4,096 tokens" in long.err) == ("red um cat\n", True)
    words = "generate", "--prompt", "red um cat dug milk", "--max-new-tokens", 3
    cut = call(*words, "--no-safeguards")
    assert (cut.out, "cut short" in cut.err) == ("red\n", True)
    assert call(*words).out == "red um cat dug milk\n"


@pytest.mark.parametrize("kind", ["writer", "editor"])
def test_rewrite_in_batches_equals_one_at_a_time(trained, kind):
    trained(kind)
    rows = [{"id": n, "text": each["text"]} for n, each in enumerate(fillers(20, seed=4))]
    write_jsonl("in.jsonl", rows)
    assert report("rewrite", "--input", "in.jsonl", "--output", "out.jsonl")["rows"] == 20
    rewriter = Rewriter.load()
    assert read_jsonl("out.jsonl") == [{**each, "prediction": rewriter.rewrite(each["text"])} for each in rows]


def test_the_summaries_are_for_people(trained):
    summary = CYCLE.summary(trained("editor"))
    assert all(words in summary for words in ("600 added", "; copying: ", " -> ", "is now in use"))
    assert summary.splitlines()[-1].startswith("Next: bytefalcon generate")
    assert "precision 100.0" in EVAL.summary(report("eval"))
    assert "cycle 1: 100.0% exact (copying 0.0%)" in STATUS.summary(report("status"))


def test_a_second_cycle_continues_and_scores_old_and_new_apart(trained):
    first = trained("editor")
    write_jsonl("new/second.jsonl", shouting(150))
    second = cycle("--kind", "editor")
    assert (second["train"]["run"], second["promoted"], second["train"]["step"]) == (first["train"]["run"], True, 120)
    earlier, new = (second["evaluation"][f"{name}_records"] for name in ("earlier", "new"))
    assert (earlier["rows"], earlier["exact_match"]) == (first["evaluation"]["rows"], 100)
    assert (new["previous"]["exact_match"], new["exact_match"]) == (0, 100)


def test_a_kept_model_that_harms_the_new_records_is_not_flattered(trained):
    trained("editor")
    write_jsonl("new/second.jsonl", [{**each, "output": each["text"]} for each in fillers(150, seed=5)])
    result = report("cycle", "--inbox", "new", "--kind", "editor", "--additional-steps", 5, "--learning-rate", 1)
    new = result["evaluation"]["new_records"]
    assert (result["promoted"], new["copy"]["exact_match"], new["previous_as_saved"]["exact_match"]) == (False, 100, 0)
    assert "On the new records it does worse (0.0% exact" in CYCLE.summary(result)


@pytest.mark.slow
@pytest.mark.parametrize(("added", "new_repeats", "old_repeats"), [(50, 3, 1), (250, 1, 1), (1200, 1, 3)])
def test_neither_new_nor_old_records_are_drowned(trained, monkeypatch, added, new_repeats, old_repeats):
    trained("editor")
    write_jsonl("new/second.jsonl", shouting(added))
    jobs, run_job = [], training.run_job
    monkeypatch.setattr(training, "run_job", lambda job: jobs.append(job) or run_job(job))
    cycle("--kind", "editor", steps=1)
    (job,) = jobs
    fresh = set(job.model.seen.fresh.tolist())
    steps = (job.sampler.step(step, Stage()) for step in range(job.sampler.steps_per_epoch))
    epoch = Counter(key for examples, indices in steps for key in examples.keys[indices].tolist())
    assert {(key in fresh, repeats) for key, repeats in epoch.items()} == {(True, new_repeats), (False, old_repeats)}


@pytest.mark.slow
def test_a_worse_model_is_not_promoted_nor_built_on(trained):
    first = trained("writer")
    best = first["model"]
    before = weights(best)
    wreck = report("cycle", "--inbox", "new", "--kind", "writer", "--additional-steps", 5, "--learning-rate", 1)
    assert (wreck["promoted"], wreck["model"], weights(best)) == (False, best, before)
    assert "does not beat leaving the text alone" in CYCLE.summary(wreck)
    assert "On the new records" not in CYCLE.summary(wreck)
    idle = report("cycle", "--inbox", "new", "--kind", "writer", "--additional-steps", 1, "--learning-rate", 1e-30)
    assert (idle["train"]["step"], idle["promoted"]) == (first["train"]["step"] + 6, False)
    assert weights(idle["train"]["final_model"]) == before


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["writer", "editor"])
def test_a_shuffled_batch_is_named_and_does_no_harm(trained, kind):
    before = trained(kind)["evaluation"]
    rows = fillers(400, seed=7)
    outputs = random.Random(0).sample([each["output"] for each in rows], len(rows))
    write_jsonl("new/mixed up.jsonl", [{**each, "output": output} for each, output in zip(rows, outputs, strict=True)])
    write_jsonl("new/good.jsonl", fillers(50, seed=8))
    result = report("cycle", "--inbox", "new", "--kind", kind, "--additional-steps", 30, "--archive", "old")
    assert [suspect["path"] for suspect in result["suspect_batches"]] == ["new/mixed up.jsonl"]
    assert "sync-data --undo 'new/mixed up.jsonl'" in CYCLE.summary(result)
    report("sync-data", "--undo", "new/mixed up.jsonl")
    report("sync-data", "--undo", "new/good.jsonl")
    report("pack")
    after = report("eval")
    assert after["rows"] == before["rows"]
    assert after["exact_match"] >= before["exact_match"] and after["chrf"] >= before["chrf"]


def test_texts_that_were_trained_on_are_never_scored(trained):
    first = trained("editor")
    result = cycle("--validation-ratio", 0.4, steps=1)
    assert report("pack")["validation_records"] > 3 * first["evaluation"]["rows"] == 3 * result["evaluation"]["rows"]


def test_rollback_restores_an_earlier_model(trained):
    best = trained("editor")["train"]["run"] + "/best"
    first = weights(best)
    assert "no earlier promoted model" in refusal("rollback")
    write_jsonl("new/second.jsonl", shouting(150))
    second = cycle("--kind", "editor")
    assert report("rollback")["to_cycle"] == 1
    assert weights(best) == first
    assert "one of [1, 2]" in refusal("rollback", "--to", 3)
    report("rollback", "--to", 2)
    assert weights(best) == weights(second["train"]["final_model"]) != first
    assert [entry["data_sha256"] for entry in report("status")["cycles"]][1] == second["sync"]["sha256"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "where", [(learning, "judge"), (store, "write_json"), (runs, "link_model"), (network_candidate, "drop_checkpoints")]
)
def test_a_cycle_cut_off_near_its_end_is_finished_by_the_next(monkeypatch, where):
    write_jsonl("new/a.jsonl", fillers(60))
    wanted = weights(cycle("--output", "whole", "--validation-ratio", 0.1, steps=6)["model"])
    real = getattr(*where)

    def die(*arguments, **options):
        if Path("run/final").exists():
            raise KeyboardInterrupt
        return real(*arguments, **options)

    assert cycle("--output", "run", "--stop-at", 3, steps=6)["evaluation"] is None
    with monkeypatch.context() as patch:
        patch.setattr(*where, die)
        assert call("cycle", "--inbox", "new", "--output", "run").status == 130
    assert call("generate", "--prompt", "um cat").status == 0
    cycle("--output", "run", "--learning-rate", 1e-30, steps=6)
    assert weights("run/best") == wanted


def test_a_model_caught_between_two_renames_is_still_found(trained):
    best = Path(trained("editor")["train"]["run"], "best")
    best.rename(best.with_name(".best.previous"))
    shutil.rmtree(best.with_name("final"))
    assert Rewriter.load(best.parent).rewrite("red um cat sat") == "red cat sat"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["writer", "editor"])
@pytest.mark.parametrize("count", [1, 2, 10])
def test_a_few_records_give_a_result(kind, count):
    write_jsonl("new/a.jsonl", fillers(count))
    for _ in range(2):
        result = cycle("--kind", kind, steps=3)
    assert (result["sync"]["unique_rows"], result["train"]["step"]) == (count, 6)
    assert not result["evaluation"].get("surely_beats_copy")
    assert "Next: " in CYCLE.summary(result)
    assert Path(report("report")["html"]).exists()


def test_a_time_budget_ends_by_itself():
    write_jsonl("new/a.jsonl", fillers(600))
    plan = report("cycle", "--inbox", "new", "--minutes", 0.01, "--kind", "editor", *TINY)["train"]["plan"]
    assert plan["seconds"] == 0.6
    assert 0 < plan["last_step"] < plan["most_step"]


def test_mistakes_get_one_sentence_and_lose_nothing():
    Path("new").mkdir()
    assert "no examples in new" in refusal(*CYCLE_WORDS)
    for command in ["generate", "--prompt", "x"], ["eval"], ["rewrite", "--input", "x"], ["status"], ["report"]:
        assert "bytefalcon cycle" in refusal(*command)
    assert "no model in nowhere" in refusal("generate", "--prompt", "x", "--model", "nowhere")
    broken = write_jsonl("new/a.jsonl", fillers(3))
    broken.write_bytes(content := broken.read_bytes() + b'{"text": \n')
    assert "a.jsonl, line 4" in refusal(*CYCLE_WORDS, "--archive", "old")
    assert broken.read_bytes() == content


def test_records_longer_than_the_context_are_counted_and_kept():
    long = row(["long"] * 2000, ["long"] * 1999)
    write_jsonl("new/a.jsonl", [long])
    assert "--kind editor" in refusal(*CYCLE_WORDS, "--kind", "writer", "--validation-ratio", 0)
    write_jsonl("new/b.jsonl", fillers(20))
    assert report(*CYCLE_WORDS)["train"]["left_out"] == 1
    assert long in read_jsonl("rewrite.jsonl")


def test_a_run_keeps_its_kind(trained):
    run = trained("editor")["train"]["run"]
    assert "kind editor" in refusal(*CYCLE_WORDS, "--kind", "writer", "--output", run)
    assert report(*CYCLE_WORDS, "--kind", "writer")["train"]["run"] == "runs/bytefast-1m"
    assert report("inspect", "--model", "runs/bytefast-1m")["config"]["kind"] == "writer"


def test_size_follows_the_corpus_and_the_time():
    def chosen(tokens, flops):
        return choose_size(learner("writer").sizes, tokens, lambda size: flops / (6 * size)) // 10**6

    assert [chosen(10**6, 1e18), chosen(10**9, 1e18), chosen(10**9, 2e15), chosen(2 * 10**7, 1e18)] == [1, 60, 3, 20]


@pytest.mark.parametrize(("minutes", "size"), [(1e-4, 10_000), (600, 20_000)])
def test_a_larger_size_is_timed_on_real_steps(monkeypatch, minutes, size):
    monkeypatch.setattr(type(learner("writer")), "sizes", (10_000, 20_000))
    packed(fillers(500))
    options = TrainOptions(Workspace(Path()).task(), paths.TOKENIZER, paths.PACK, settings=Settings.of(minutes=minutes))
    assert fitting_size(learner("writer"), open_sources(options.packed), options) == size


def test_smoke_reads_the_inbox_and_keeps_nothing(folder):
    write_jsonl("new/a.jsonl", fillers(300))
    result = cycle("--smoke", "--archive", "old")
    assert (result["sync"]["added"], result["train"]["step"], result["promoted"]) == (300, 5, False)
    assert [path.name for path in folder.rglob("*")] == ["new", "a.jsonl"]


@pytest.mark.slow
def test_watch_runs_whenever_the_inbox_has_settled():
    write_jsonl("new/a.jsonl", fillers(30))
    process = start(*CYCLE_WORDS, "--watch", "--settle-seconds", 0.2, "--archive", "old")
    try:
        first = json.loads(process.stdout.readline())
        Path("new/bad.jsonl").write_text("{")
        next(line for line in process.stderr if "bad.jsonl" in line)
        write_jsonl("new/bad.jsonl", fillers(5, seed=1))
        second = json.loads(process.stdout.readline())
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert [(each["cycle"], each["sync"]["added"]) for each in (first, second)] == [(1, 30), (2, 5)]


def test_the_report_shows_users_text_as_text():
    hostile = "<script>alert(1)</script> | [x](y)"
    write_jsonl(
        "new/<img src=x>.jsonl",
        [{**each, "instruction": hostile, "text": f"{each['text']} {hostile}"} for each in fillers(80)],
    )
    scores = cycle("--eval-every", 5, steps=20)["evaluation"]
    page, markdown, data = (Path(report("report")[kind]).read_text() for kind in ("html", "markdown", "json"))
    assert all("<script" not in text and "<img" not in text and "&lt;script&gt;" in text for text in (page, markdown))
    assert r"\| \[x\](y)" in markdown
    assert (page.count("<svg"), "http" in page.replace("http-equiv", "")) == (6, False)
    facts = json.loads(data)
    assert (facts["evaluation"], [step for step, _ in facts["curves"]["loss"]]) == (scores, [1, 10, 20])


def test_a_cycle_names_the_files_that_came_since_the_last_verdict():
    write_jsonl("new/a.jsonl", fillers(60))
    cycle("--kind", "lookup")
    write_jsonl("new/b.jsonl", fillers(60) + shouting(30))
    write_jsonl("new/c.jsonl", fillers(60))
    assert cycle("--kind", "editor", "--stop-at", 1, steps=3)["cycle"] is None
    cycle("--kind", "editor", steps=3)
    assert [each["files"] for each in report("status")["cycles"]] == [["new/a.jsonl"], ["new/b.jsonl"]]
