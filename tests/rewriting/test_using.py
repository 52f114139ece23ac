"""Documents, streams, consoles and the Python API."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import CLASSIC, call, read_jsonl, report, write_jsonl
from support.toys import fillers, start

import bytefalcon
from bytefalcon import Rewriter
from bytefalcon.learners.decoding import Decoding
from bytefalcon.learners.writer import language_model
from bytefalcon.learners.writer.drafts import Continuation
from bytefalcon.runtime.chunks import Chunker

documents = st.text() | st.lists(
    st.sampled_from(["Ab", "c", ". ", "。", "!”", " ", "\n", "\r\n", "\t", "e\u0301"])
).map("".join)


@given(documents, st.booleans(), st.integers(1, 12), st.booleans())
def test_a_layout_loses_nothing_and_hides_only_white_space(text, multiline, longest, any_length):
    layout = Chunker(multiline, longest // 2, longest).layout(text, any_length)
    assert ("".join(layout), "".join(layout[1::2]).strip(), len(layout) % 2) == (text, "", 1)


@pytest.mark.parametrize(
    ("text", "chunker", "passages"),
    [
        ("One. Two.\nThree.", Chunker(True, 10, 20), ["One. Two.\nThree."]),
        ("One. Two.\n  Three.", Chunker(False, 10, 20), ["One. Two.", "Three."]),
        ("One. Two. Three, e.g. four. Five.", Chunker(True, 10, 20), ["One. Two.", "Three, e.g. four.", "Five."]),
        ("A\nb.\n\nC\nd.", Chunker(True, 4, 5), ["A\nb.", "C\nd."]),
        ("今日は晴れ。明日は雨。", Chunker(True, 5, 6), ["今日は晴れ。", "明日は雨。"]),
        ("aa bb cc dd ee", Chunker(True, 5, 5), ["aa bb", "cc dd", "ee"]),
        ("abcdefg", Chunker(True, 3, 3), ["abc", "def", "g"]),
    ],
)
def test_where_a_document_is_cut(text, chunker, passages):
    assert [part for part in chunker.layout(text, any_length=False)[::2] if part] == passages


def test_a_writer_takes_a_document_line_by_line(trained):
    trained("writer")
    rewriter, lines = Rewriter.load(), [each["text"] for each in fillers(300, seed=2)]
    layout = "\t{}\r\n\r\n" * len(lines)
    assert len(layout.format(*lines)) > rewriter.model.config.max_position_embeddings
    drafted = rewriter.rewrite(layout.format(*lines))
    rewriter.model.decoding = Decoding(drafts=False)
    assert drafted == layout.format(*rewriter.rewrite(lines)) != layout.format(*lines)


def test_a_stream_never_splits_a_character(monkeypatch):
    def write(network, prompts, limits, sampling, watch):
        ids = [10 + byte for byte in "é日👍".encode()]
        for token in ids:
            watch(None, token)
        return [Continuation(9, ids=ids, ended=True)]

    monkeypatch.setattr(language_model, "continue_prompts", write)
    pieces = []
    model = Rewriter.load(CLASSIC / "checkpoint").model
    model.decoding = Decoding(emit=pieces.append)
    model.continue_text("a")
    assert list(filter(None, pieces)) == ["a", "é", "日", "👍", "\n"]


@pytest.mark.slow
def test_a_legacy_code_page_does_not_crash_the_output(trained):
    trained("editor")
    legacy = {**os.environ, "PYTHONIOENCODING": "cp437"}
    process = start("generate", "--prompt", "red um cat 日本", env=legacy, encoding="utf-8")
    assert process.communicate() == ("red cat 日本\n", 'This wants a look: no example\'s output has "日".\n')


def test_rewrite_prints_plain_lines(trained):
    trained("editor")
    Path("lines.txt").write_text("red um cat sat\n\nold dog ran\n")
    assert call("rewrite", "--input", "lines.txt").out == "red cat sat\n\nold dog ran\n"
    assert call("rewrite", "--input", "lines.txt", "--diff").out == "red [-um-] cat sat\n\nold dog ran\n"


def test_cycle_as_a_function():
    write_jsonl("in/a.jsonl", [{"x": each["text"], "y": each["output"]} for each in fillers(200)])
    result = bytefalcon.cycle("in", additional_steps=30, size="100k", columns="x,y", instruction="Tidy.")
    assert (result["promoted"], result["train"]["run"]) == (True, "runs/bytefast-100k-editor")
    assert Rewriter.load(result["model"]).rewrite("red um cat sat") == "red cat sat"
    for mistake in {"size": "big"}, {"minutes": 0}, {"kind": "poet"}:
        with pytest.raises(bytefalcon.UserError):
            bytefalcon.cycle("in", **mistake)


def test_a_text_that_comes_again_is_rewritten_once(monkeypatch):
    write_jsonl("new/a.jsonl", fillers(60))
    report("cycle", "--inbox", "new", "--kind", "lookup")
    rows, asked, propose = fillers(3, seed=8) * 400, [], bytefalcon.Rewriter.propose
    monkeypatch.setattr(bytefalcon.Rewriter, "propose", lambda self, pairs: asked.extend(pairs) or propose(self, pairs))
    write_jsonl("in.jsonl", [{"text": each["text"]} for each in rows])
    report("rewrite", "--input", "in.jsonl", "--output", "out.jsonl")
    made = bytefalcon.Rewriter.load().rewrite([each["text"] for each in rows])
    assert made == [each["prediction"] for each in read_jsonl("out.jsonl")] == [each["output"] for each in rows]
    assert len(asked) == 2 * 3
