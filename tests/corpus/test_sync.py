"""`sync-data`: the classic contract, the report, and the ledger."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import CLASSIC, ROOT, call, refusal, report
from support.inboxes import SYNC, corpus, drop, refused, rows, sync, texts, tree

from bytefalcon.cli.sync import SYNC_DATA

CORPUS = Path("rewrite.jsonl")


def delete_by_hand(text):
    lines = CORPUS.read_text().splitlines(keepends=True)
    CORPUS.write_text("".join(line for line in lines if json.loads(line)["text"] != text))


def ledger():
    return next(Path(".bytefalcon-work/sync").glob("*.sqlite"))


def test_the_classic_sync_is_reproduced_byte_for_byte():
    shutil.copyfile(CLASSIC / "sync/before.jsonl", CORPUS)
    result = report("sync-data", "--inbox", CLASSIC / "sync/inbox", "--backup")
    expected = json.loads((CLASSIC / "expected.json").read_text())["sync"]
    assert CORPUS.read_bytes() == (CLASSIC / "sync/after.jsonl").read_bytes()
    assert {key: result[key] for key in expected} == expected
    assert {"invalid_files", "batch_files", "data", "archived", "completed_at"} <= set(result)
    assert result["backup"].startswith("rewrite.jsonl.before-sync-")
    assert Path(result["backup"]).read_bytes() == (CLASSIC / "sync/before.jsonl").read_bytes()
    assert json.loads(Path("rewrite.sync.json").read_text()) == result


def test_a_sync_does_not_import_torch():
    drop("a.csv", "text,output\na,A\n")
    words = [sys.executable, "-X", "importtime", ROOT / "bytefalcon.py", *SYNC]
    assert " torch\n" not in subprocess.run(words, capture_output=True, text=True, check=True).stderr


def test_another_seed_reorders_the_same_rows():
    drop("a.jsonl", rows(*"abcdefgh"))
    first, second = sync()["sha256"], sync("--seed", 7)["sha256"]
    assert first != second == sync("--seed", 7, "--data", "other.jsonl")["sha256"]
    assert sync()["sha256"] == first


def test_values_keep_their_spelling_and_extra_keys_are_kept():
    drop("a.jsonl", '{"id":1e3,"output":false,"text":0,"source":{"x":[1.50,null]}}\n{"text":1.50,"output":""}')
    sync()
    assert sorted(CORPUS.read_text().splitlines()) == [
        '{"instruction":"","text":"0","output":"false","id":1e3,"source":{"x":[1.50,null]}}',
        '{"instruction":"","text":"1.50","output":""}',
    ]


def test_records_that_share_a_classic_digest_are_both_kept():
    drop("a.jsonl", [{"text": "a\x1fb", "output": "c"}, {"text": "a", "output": "b\x1fc"}])
    assert sync()["unique_rows"] == 2
    assert corpus() == [("", "a", "b\x1fc"), ("", "a\x1fb", "c")]


def test_each_file_is_reported():
    drop("a.jsonl", rows("a", "b"))
    odd = [{"text": "b", "output": "Bee"}, {"instruction": "Long.", "text": "x" * 5000, "output": "x"}]
    drop("b.JSONL", rows("a", "c", "c") + odd)
    drop("notes.pdf", "?")
    drop("notes.txt", "Ask Ada for more.\n")
    drop("more/c.jsonl", rows("d"))
    result = sync()
    files = {Path(file["path"]).name: file for file in result["files"]}
    counts = dict.fromkeys(["rows", "added", "duplicates", "conflicting_lines", "too_long"])
    assert [files["b.JSONL"][key] for key in counts] == [5, 3, 2, [4], 1]
    assert [files[name]["status"] for name in ("notes.pdf", "notes.txt", "more")] == ["ignored"] * 3
    summary = SYNC_DATA.summary(result)
    assert "3 added, 2 duplicate, 1 with another output for the same text (line 4), 1 too long" in summary
    assert "4 with no instruction" in summary and "notes.pdf (ignored)" in summary
    assert summary.endswith("Next: bytefalcon cycle --inbox new")
    assert sync("--recursive")["added"] == 1


def test_a_bad_file_stops_the_sync_or_is_left_out_whole():
    drop("a.jsonl", rows("a"))
    bad = drop("b.jsonl", [*rows("b"), {"output": "c"}, *rows("d")])
    assert refused("--archive", "done").startswith("new/b.jsonl, line 2: 'text' is missing")
    assert not CORPUS.exists() and not Path("done").exists()
    result = sync("--skip-invalid-files", "--archive", "done")
    assert [file["path"] for file in result["invalid_files"]] == [str(bad)]
    assert (texts(), result["new_rows_seen"], result["archived"]) == (["a"], 1, ["done/a.jsonl"])


def test_good_rows_can_be_taken_and_their_file_then_stays_in_the_inbox():
    drop("a.csv", "text,output\na,A\n,B\nc,C\n")
    (file,) = sync("--skip-invalid-rows", "--archive", "done")["files"]
    assert file["rejections"] == [{"line": 3, "reason": "'text' is missing; fill it in or remove the row"}]
    assert (texts(), sync("--archive", "done")["archived"]) == (["a", "c"], [])
    drop("a.csv", "text,output\na,A\nb,B\nc,C\n")
    assert (sync("--archive", "done")["archived"], texts()) == (["done/a.csv"], ["a", "b", "c"])


def test_one_complaint_is_made_once():
    drop("a.csv", "text,output\na,A\n" + ",B\n" * 30)
    for name in "bc":
        drop(f"{name}.pdf", "?")
    result = call(*SYNC, "--skip-invalid-rows")
    assert SYNC_DATA.summary(json.loads(result.out)).count("is missing") == 1
    assert "new/b.pdf, new/c.pdf: its format is not known" in result.err


@pytest.mark.parametrize("synced_before", [False, True])
def test_a_dry_run_shows_rows_and_writes_nothing(synced_before):
    drop("a.jsonl", rows("a"))
    if synced_before:
        sync()
    drop("b.csv", "x,y\nb,B\n,C\n")
    before = tree()
    result = sync("--dry-run", "--columns", "x,y", "--archive", "done", "--backup", "--skip-invalid-rows")
    assert tree() == before
    assert result["files"][1]["samples"] == [{"instruction": "", "text": "b", "output": "B"}]
    assert result["unique_rows"] == 2
    assert "'b' -> 'B'" in SYNC_DATA.summary(result)


def test_an_unchanged_file_is_not_read_and_the_corpus_is_not_written():
    drop("a.jsonl", rows("a"))
    first, written = sync(), CORPUS.stat().st_mtime_ns
    drop("a.jsonl", rows("a"))
    again = sync()
    assert (again["files"][0]["status"], again["new_rows_seen"]) == ("unchanged", 0)
    assert (again["sha256"], CORPUS.stat().st_mtime_ns) == (first["sha256"], written)


def test_a_deleted_row_stays_deleted_until_it_is_put_back():
    drop("a.jsonl", rows("a", "b"))
    sync()
    delete_by_hand("b")
    assert (sync()["unique_rows"], texts()) == (1, ["a"])
    drop("a.jsonl", rows("a", "b", "c"))
    result = sync()
    assert (result["files"][0]["deleted"], result["duplicates"], texts()) == (1, 1, ["a", "c"])
    CORPUS.write_text(CORPUS.read_text() + '{"text": "b", "output": "B"}')
    sync()
    assert texts() == ["a", "b", "c"]


def test_edits_by_hand_are_kept_and_a_broken_one_is_named():
    drop("a.jsonl", rows("a"))
    sync()
    CORPUS.write_bytes(b'\xef\xbb\xbf\r\n{"note": 1.0, "output": "Ay", "text": "a"}\r\n\r\n')
    sync()
    assert CORPUS.read_bytes() == b'{"instruction":"","text":"a","output":"Ay","note":1.0}\n'
    CORPUS.write_bytes(broken := CORPUS.read_bytes() + b'{"text": "b", "outp')
    assert refused("--skip-invalid-files").startswith("rewrite.jsonl, line 2: this is not valid JSON")
    assert CORPUS.read_bytes() == broken


def test_the_ledger_or_the_corpus_can_be_deleted():
    drop("a.jsonl", rows("a"))
    sync("--archive", "done")
    shutil.rmtree(".bytefalcon-work")
    drop("b.jsonl", rows("a", "b"))
    assert (sync()["added"], texts()) == (1, ["a", "b"])
    CORPUS.unlink()
    assert (sync()["added"], texts()) == (2, ["a", "b"])


def test_a_damaged_or_newer_ledger_is_named():
    drop("a.jsonl", rows("a"))
    sync()
    with closing(sqlite3.connect(ledger())) as db:
        db.execute("PRAGMA user_version = 99")
    assert "upgrade ByteFalcon" in refused()
    ledger().write_bytes(b"not a database" * 100)
    assert "delete it, and it is rebuilt" in refused()


def test_undo_takes_out_only_what_the_file_alone_brought():
    CORPUS.write_text('{"text": "mine", "output": "MINE"}\n')
    drop("a.jsonl", rows("mine", "shared", "bad"))
    drop("b.jsonl", rows("shared", "good"))
    sync()
    result = report("sync-data", "--undo", "new/a.jsonl")
    assert (result["removed"], result["duplicates"], texts()) == (1, 0, ["good", "mine", "shared"])
    assert result["backup"] is result["only_copy"] is None
    assert (sync()["files"][0]["status"], texts()) == ("undone", ["good", "mine", "shared"])
    assert "no batch from new/a.jsonl" in refusal("sync-data", "--undo", "new/a.jsonl")
    drop("a.jsonl", rows("bad", "mended"))
    assert sync()["added"] == 2


@pytest.mark.parametrize("name", ["new/a.jsonl", "done/a-2.jsonl", "a.jsonl"])
def test_undo_finds_the_last_archived_file_of_a_name(name):
    for text in "first", "second":
        drop("a.jsonl", rows(text))
        sync("--archive", "done")
    report("sync-data", "--undo", name)
    assert texts() == ["first"]


def test_wrong_columns_are_put_right_by_giving_the_right_ones():
    drop("a.csv", "x,y\na,A\n")
    sync("--columns", "y,x")
    assert sync("--columns", "x,y")["removed"] == 1
    assert corpus() == [("", "a", "A")]


def test_flags_for_another_file_do_not_bring_an_undone_one_back():
    drop("a.jsonl", rows("bad"))
    sync()
    report("sync-data", "--undo", "new/a.jsonl")
    drop("b.csv", "x,y\ngood,GOOD\n")
    sync("--columns", "x,y")
    assert texts() == ["good"]


def test_columns_and_instruction_are_remembered_for_their_corpus():
    drop("a.csv", "x,y\na,A\n")
    sync("--columns", "output=Y,text=X", "--instruction", "Shout.")
    drop("b.jsonl", [{"x": "b", "y": "B"}, {"instruction": "Mine.", "text": "c", "output": "C"}])
    sync()
    assert corpus() == [("Mine.", "c", "C"), ("Shout.", "a", "A"), ("Shout.", "b", "B")]
    assert "--columns" in refused("--data", "other.jsonl")
    sync("--instruction", "")
    drop("c.jsonl", rows("d"))
    sync()
    assert corpus()[0] == ("", "d", "D")


def test_misspelt_columns_do_not_fall_back_on_the_usual_names():
    drop("a.csv", "source,target\na,A\n")
    assert "--columns text=taget,output=source does not match" in refused("--columns", "taget,source")
    assert not CORPUS.exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "There are no examples in new"),
        (["--inbox", "nowhere"], "There is no inbox at nowhere"),
        (["--archive", "new"], "is the inbox"),
        (["--data", "new"], "is a folder"),
        (["--audit", "rewrite.jsonl"], "would overwrite the corpus"),
        (["--columns", "a,a"], "different columns"),
        (["--encoding", "base64"], "not a known encoding"),
    ],
)
def test_mistakes_get_one_sentence(flags, words):
    Path("new").mkdir()
    assert words in refused(*flags)
