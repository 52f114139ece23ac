"""Plain text beside pairs, learned subwords, the test split, and what `eval` measures."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.commands import call, read_jsonl, refusal, report, write_jsonl
from support.toys import TINY, fillers, packed, sentences, spy_on_batches
from tokenizers import Tokenizer

from bytefalcon import Rewriter
from bytefalcon.cli.evaluate import EVAL
from bytefalcon.cli.packing import PACK
from bytefalcon.learners.writer import examples as cutting
from bytefalcon.learners.writer.examples import TextExamples
from bytefalcon.packing.framing import BOS, EOS
from bytefalcon.packing.pack import open_pack
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.runtime.records import Record
from bytefalcon.training.batches import IGNORED

pytestmark = pytest.mark.slow

PACKED, TOKENIZER = Path("artifacts/packed-4096"), Path("artifacts/byte-tokenizer")


def source(name, texts):
    write_jsonl(f"{name}/rows.jsonl", [{"text": text} for text in texts])
    return report("sync-data", "--inbox", name, "--plain-text", name)


def notes(count):
    return [" ".join(words) + "." for words in sentences(count)]


def test_files_and_rows_become_documents_and_nothing_is_lost():
    chapters = (f"Chapter {n}.\r\n\r\n" + f"Ünï <eos> word {n}.\t" * 60 + "\r\n" for n in range(20))
    book = "".join([*chapters, *map(str, range(1600))])
    write_jsonl("new/rows.jsonl", [{"text": "a row", "output": "kept aside", "id": 7}] * 2)
    Path("new/book.txt").write_bytes(book.encode("utf-16"))
    Path("new/notes.md").write_text("# Notes\n\na\tb\n")
    synced = report("sync-data", "--inbox", "new", "--plain-text", "mine")
    rows = read_jsonl("texts/mine.jsonl")
    assert {"instruction": "", "text": "a row", "output": "", "extra_output": "kept aside", "id": 7} in rows
    parts = sorted((row["text"] for row in rows if row["text"] in book), key=book.index)
    assert ("".join(parts), len(rows) - len(parts), max(map(len, parts))) == (book, 2, 4000)
    assert (synced["duplicates"], Path("rewrite.jsonl").exists()) == (1, False)
    assert report("sync-data", "--undo", "new/book.txt", "--plain-text", "mine")["unique_rows"] == 2
    assert "--plain-text" in report("sync-data", "--inbox", "new", "--dry-run")["files"][1]["message"]
    for name in "pairs", "../up", "":
        assert "not a name" in refusal("sync-data", "--inbox", "new", "--plain-text", name)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=4), st.integers(2, 12))
def test_every_token_is_scored_once_and_no_row_holds_two_documents(sizes, context):
    documents = [100 * number + np.arange(size) for number, size in enumerate(sizes, 1)]
    examples = TextExamples(documents.__getitem__, np.array(sizes), np.arange(len(sizes)), context)
    arrays = examples.batch(range(len(examples.lengths))).arrays
    scored = arrays["targets"] != IGNORED
    assert arrays["targets"][scored].tolist() == [token for each in documents for token in (*each, EOS)]
    assert arrays["ids"][scored].tolist() == [token for each in documents for token in (BOS, *each)]
    assert not (arrays["ids"][:, 1:] == BOS).any() and examples.lengths.max() <= context


def test_sources_are_mixed_by_weight_and_each_is_validated(monkeypatch):
    source("notes", notes(80))
    source("unused", ["something else"] * 2 + notes(30))
    assert list(packed(fillers(80))["texts"]) == ["notes", "unused"]
    steps = spy_on_batches(monkeypatch)
    result = report("train", *TINY, "--mix", "notes=3,pairs=1", "--max-steps", 12, "--batch-size", 2)
    losses, kinds = result["source_losses"], [type(examples) for examples, _ in steps]
    assert (kinds.count(TextExamples), len(kinds), list(losses)) == (9, 12, ["notes", "pairs"])
    assert result["validation_loss"] == pytest.approx(0.75 * losses["notes"] + 0.25 * losses["pairs"])
    assert "notes, " in EVAL.summary(report("eval", "--max-new-tokens", 2))
    assert "Only a writer" in refusal("train", *TINY, "--kind", "editor", "--mix", "notes")
    assert list(
        report("cycle", "--inbox", write_jsonl("new/a.jsonl", fillers(5)), *TINY, "--additional-steps", 1)["train"][
            "sources"
        ]
    ) == ["pairs"]


def test_a_model_of_plain_text_continues_it_and_starts_a_rewrite_run():
    source("notes", [f"Dear reader, this is note {n}." for n in range(100)])
    assert "documents for training" in PACK.summary(report("pack"))
    first = report("train", *TINY, "--max-steps", 150, "--batch-size", 8)
    assert call("generate", "--prompt", "Dear", "--temperature", 0).out.startswith("Dear reader, this is note ")
    scores = report("eval")
    assert scores["loss"] == pytest.approx(first["validation_loss"], abs=1e-3) and scores["trained_on"] == 0
    assert "bits a byte" in EVAL.summary(scores)
    assert "only plain text" in refusal("rewrite", "--input", "notes/rows.jsonl", "--output", "out.jsonl")
    write_jsonl("new/a.jsonl", fillers(30))
    assert f"--from {first['run']}" in refusal("cycle", "--inbox", "new")
    tuned = report("cycle", "--inbox", "new", "--from", first["run"], "--additional-steps", 2)
    assert (tuned["train"]["from"]["loaded_percent"], tuned["model"]) == (100, first["run"] + "-tuned/best")
    assert report("generate", "--prompt", "um a", "--min-confidence", 1)["prediction"] == "um a"


def test_evals_likelihoods_are_those_of_the_outputs(trained):
    trained("writer")
    rows = [*fillers(4, seed=5), {"instruction": "x", "text": "é", "output": "👍 é"}]
    scores, model = report("eval", "--data", write_jsonl("dev.jsonl", rows)), Rewriter.load().model
    nats, right = [], []
    for row in rows:
        prompt = model.prompt(row["instruction"], row["text"])
        for token in *model.tokenizer.encode(row["output"]), EOS:
            log_probs = model.network(torch.tensor([prompt]))[0, -1].log_softmax(0)
            nats, right, prompt = (
                [*nats, -log_probs[token].item()],
                [*right, log_probs.argmax() == token],
                [*prompt, token],
            )
    size = sum(len(row["output"].encode()) for row in rows)
    wanted = np.mean(nats), sum(nats) / math.log(2) / size, math.exp(np.mean(nats)), 100 * np.mean(right)
    found = [scores[key] for key in ("loss", "bits_per_byte", "perplexity", "next_token_accuracy")]
    assert found == pytest.approx(wanted, abs=1e-3) and scores["latency_ms"] > 0


def test_a_test_split_is_kept_apart_and_remembered():
    before = packed(fillers(300))
    report("pack", "--test-ratio", 0.2)
    grown = packed(fillers(300) + fillers(1, seed=3))
    assert 40 < grown["test_records"] < 80 and 0 <= grown["validation_records"] - before["validation_records"] <= 1
    pack = open_pack(PACKED)
    assert len({*pack.train.keys, *pack.validation.keys, *pack.test.keys}) == 301
    report("train", *TINY, "--kind", "editor", "--max-steps", 1)
    scores = report("eval", "--split", "test")
    assert (scores["rows"], scores["trained_on"], scores["bits_per_byte"]) == (grown["test_records"], 0, None)
    assert report("audit-packed")["splits"]["test"]["records"] == grown["test_records"]
    report("pack", "--test-ratio", 0)
    assert "--test-ratio" in refusal("eval", "--split", "test")


def test_learned_subwords_shorten_text_and_fall_back_on_bytes():
    assert "no corpus" in refusal("tokenizer", "--learn", 5)
    write_jsonl("rewrite.jsonl", fillers(200))
    source("notes", [f"привіт café <eos> {n}" for n in range(50)])
    plain, learned = report("tokenizer"), report("tokenizer", "--learn", 80)
    assert (learned["learned"], learned["vocab_size"] - plain["vocab_size"]) == (80, 80)
    ours, theirs = ByteTokenizer.load(TOKENIZER), Tokenizer.from_file(str(TOKENIZER / "tokenizer.json"))
    theirs.encode_special_tokens = True
    assert len(ours.encode(" um red owl door")) < 8
    for text in " um red owl", "привіт café <eos> 7", "unseen 日本語  doorway\n":
        ids = ours.encode(text)
        assert (ours.decode(ids), theirs.encode(text).ids, theirs.decode(ids), min(ids) >= 10) == (
            text,
            ids,
            text,
            True,
        )
    report("pack")
    assert report("train", *TINY, "--max-steps", 2)["finished"]


def test_a_long_record_is_cut_only_where_both_sides_agree():
    record = Record(
        "i",
        "One is here. Thou art two. And three!  Four 日本。五",
        "One is there. You are two, and three!  So four 日本。六",
    )
    assert [part[1:] for part in cutting.sentences(record)] == [
        ("One is here.", "One is there."),
        ("Thou art two. And three!", "You are two, and three!"),
        ("Four 日本。", "So four 日本。"),
        ("五", "六"),
    ]


@given(*[st.lists(st.sampled_from(["A", "b", ".", " ", " ", "\n", "。", "!"]), max_size=20).map("".join)] * 2)
def test_cutting_into_sentences_loses_only_the_gaps(text, output):
    _, texts, outputs = zip(*cutting.sentences(Record("", text, output)), strict=True)
    assert ["".join("".join(side).split()) for side in (texts, outputs)] == [
        "".join(side.split()) for side in (text, output)
    ]


def test_a_writer_learns_long_copied_records_by_sentence():
    lines = [[" ".join(words).capitalize() + "." for words in sentences(30, seed)] for seed in range(12)]
    packed(
        [{"text": " ".join(each), "output": " ".join(each).replace("cat", "lynx")} for each in lines],
        "--context-length",
        200,
    )
    assert report("train", *TINY, "--max-steps", 1)["left_out"] == 0
    assert len(Rewriter.load().layout(" ".join(lines[0]))) > 40
