"""The editor, through the real commands."""

import json
from pathlib import Path

import pytest
from support.commands import call, refusal, report, write_jsonl
from support.toys import UNFILL, cycle, fillers, row, sentences

from bytefalcon import Rewriter
from bytefalcon.learners.editor.vocabulary import Vocabulary
from bytefalcon.runtime.proposals import Part, Proposal

ONLY = "--kind", "editor", "--validation-ratio", 0.1  # No trials, and no fit on all.


def test_it_learns_to_edit_new_text(trained):
    result = trained("editor")
    assert (result["evaluation"]["exact_match"], result["evaluation"]["copy"]["exact_match"]) == (100, 0)
    assert call("generate", "--prompt", "um red zebra sat down").out == "red zebra sat down\n"
    assert call("generate", "--prompt", "red cat um sat", "--diff").out == "red cat [-um-] sat\n"
    assert "leave out --raw" in refusal("generate", "--prompt", "red", "--raw")


@pytest.mark.slow
def test_what_is_not_edited_comes_back_byte_for_byte():
    marks = ["<i>", "</i>", "3.5", "中文", "👍", "ok\num"]
    marked = [" ".join([*words, mark, *words, "um ok"]) for words, mark in zip(sentences(120), marks * 20, strict=True)]
    write_jsonl("new/a.jsonl", fillers(200) + [row([text], [text.replace("um ", "")]) for text in marked])
    cycle(*ONLY, steps=100)
    text = "red um cat  sat\r\n\r\n\tum old <b>dog</b> 2.0 e\u0301 👩‍👩‍👧 um ran \n日本語 <eos> um fox\n"
    assert Rewriter.load().rewrite([text, "", " \n"]) == [text.replace("um ", ""), "", " \n"]


def test_a_long_text_keeps_its_tail(trained):
    trained("editor")
    rows = fillers(400, seed=5)
    text, wanted = (" ".join(each[key] for each in rows) for key in ("text", "output"))
    got = Rewriter.load().rewrite(text)
    assert got.replace("um ", "") == wanted
    assert got.count("um ") < 40


@pytest.mark.slow
def test_long_records_are_trained_on_whole():
    write_jsonl("new/a.jsonl", [row([*words * 9, "um"], words * 9) for words in sentences(80)])
    result = cycle(*ONLY, "--window-size", 16, "--context-length", 64)
    assert (result["train"]["kind"], result["train"]["left_out"]) == ("editor", 0)
    assert result["evaluation"]["exact_match"] == 100


@pytest.mark.slow
def test_a_script_without_spaces():
    signs = dict(
        zip(
            sorted({word for words in sentences(50) for word in words}),
            "天地人山川日月星風雨火水木金土花鳥魚犬猫",
            strict=True,
        )
    )
    texts = ["".join(map(signs.get, words)) for words in sentences(300)]
    write_jsonl("new/a.jsonl", [row([text], [text.replace("犬", "狗")]) for text in texts])
    assert cycle("--kind", "editor")["train"]["kind"] == "editor"
    assert Rewriter.load().rewrite("山犬川月") == "山狗川月"


@pytest.mark.slow
def test_two_instructions_edit_the_same_texts_differently():
    rows = fillers(300)
    loud = [{**each, "instruction": "Shout it.", "output": each["text"].replace("um ", "UM ")} for each in rows]
    write_jsonl("new/a.jsonl", rows + loud)
    scores = cycle(*ONLY, steps=100)["evaluation"]["by_instruction"]
    assert [scores[name]["exact_match"] for name in (UNFILL, "Shout it.")] == [100, 100]
    rewriter = Rewriter.load()
    assert [rewriter.rewrite("owl um sat on hill", name) for name in (UNFILL, "Shout it.")] == [
        "owl sat on hill",
        "owl UM sat on hill",
    ]


@pytest.mark.slow
def test_new_examples_extend_the_edits_and_keep_the_old():
    def replacing(old, new, seed):
        rows = [row([*words[:2], old, *words[2:]], [*words[:2], new, *words[2:]]) for words in sentences(200, seed)]
        write_jsonl(f"new/{old}.jsonl", rows)
        result = cycle(*ONLY)
        return Vocabulary.from_json(json.loads(Path(result["model"], "edits.json").read_text())).phrases

    assert replacing("u", "you", 0) == (" you",)
    assert replacing("b4", "before", 1) == (" you", " before")
    assert Rewriter.load().rewrite(["red cat u sat", "red cat b4 sat"]) == ["red cat you sat", "red cat before sat"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "kind", "reason"),
    [
        (lambda words: words[1:], "editor", "edits can make the rest"),
        (lambda words: words[::-1], "writer", "moved"),
        (lambda words: ["There", "are", str(len(words))], "writer", "only 0%"),
        (lambda words: [*words, "".join(words), "".join(words[::-1])], "writer", "never recur"),
    ],
)
def test_auto_picks_the_kind_and_says_why(output, kind, reason):
    write_jsonl("new/a.jsonl", [row(words, output(words)) for words in sentences(60)])
    result = cycle(steps=1)
    assert (result["choice"]["kind"], result["train"]["kind"]) == (kind, kind)
    assert reason in result["choice"]["reason"]


@pytest.mark.slow
def test_a_corpus_that_outgrows_its_kind_or_size(trained):
    trained("editor")
    write_jsonl("new/reversed.jsonl", [row(words, words[::-1]) for words in sentences(900, seed=3)])
    assert "--kind editor --size 3m" in cycle("--kind", "editor", steps=1)["advice"][0]
    assert "writer" in [each["kind"] for each in cycle(steps=1)["candidates"]]


def test_a_model_that_learned_only_to_keep_is_no_success():
    write_jsonl("new/a.jsonl", [row(words, [*words, f"x{n}"]) for n, words in enumerate(sentences(200))])
    scores = cycle("--kind", "editor", steps=20)["evaluation"]
    assert (scores["beats_copy"], scores["chrf"], scores["edits"]["made"]) == (False, scores["copy"]["chrf"], 0)


@pytest.mark.parametrize("kind", ["editor", "writer"])
def test_min_confidence_overrides_the_tuned_threshold(trained, kind):
    tuned = trained(kind)["evaluation"]["min_confidence"]
    assert report("inspect")["min_confidence"] == tuned < 1
    text = fillers(1)[0]["text"]
    sure = report("generate", "--prompt", text)
    assert sure["prediction"] != text and tuned < sure["confidence"] <= 1
    assert report("generate", "--prompt", text, "--min-confidence", 1)["prediction"] == text


def test_each_change_stands_or_falls_alone():
    proposal = Proposal([Part("a", "A", 0.9), Part(" b", " b", 0.2), Part(" c", "", 0.4)])
    assert [proposal.at(threshold) for threshold in (0, 0.5, 0.95)] == [("A b", 0.4), ("A b c", 0.9), ("a b c", 0.9)]
