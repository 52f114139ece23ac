"""Examples from clean text, with `--restore`."""

from pathlib import Path

import pytest
from support.commands import call, read_jsonl, refusal, report, write_jsonl
from support.prose import clean_lines

import bytefalcon
from bytefalcon.text.stripping import stripped


def save(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def corpus():
    return sorted((row["text"], row["output"]) for row in read_jsonl("rewrite.jsonl"))


@pytest.mark.parametrize(
    ("restored", "clean", "text"),
    [
        ("accents", "Łódź, Đà Nẵng, ıslak, cafe\u0301", "Lodz, Da Nang, islak, cafe"),
        ("accents", "أَحْمَد שָׁלוֹם", "أحمد שלום"),
        ("accents", "йогурт ёж हिन्दी がぎ", "йогурт еж हिन्दी がぎ"),
        ("case", "İzmir ΟΔΟΣ Straße", "izmir οδος straße"),
        ("punctuation", "“Well,” she said—and left; ¿qué?", "Well she said and left qué"),
        ("punctuation", "It’s 3.5% (-4), well-known: 1,000 at 10:30!", "It’s 3.5% -4 well-known 1,000 at 10:30"),
        ("punctuation", "你好，世界。", "你好世界"),
    ],
)
def test_only_what_is_named_is_taken_out(restored, clean, text):
    assert stripped(clean, [restored]) == text


def test_each_paragraph_is_an_example_and_markup_stays_as_it_is():
    save("new/a.md", "# Été\n\nSee [Zoë](https://a.org/Zoë), then\nrun `Go()`.\n\n```\nSkip, Me.\n```\n")
    write_jsonl("new/real.jsonl", [{"text": "teh end", "output": "The end."}])
    report("sync-data", "--inbox", "new", "--restore", "punctuation, case,accents")
    assert corpus() == [
        ("ete", "Été"),
        ("see [zoe](https://a.org/Zoë) then run `Go()`", "See [Zoë](https://a.org/Zoë), then run `Go()`."),
        ("teh end", "The end."),
    ]


def test_the_flag_is_named_by_the_refusal_remembered_changed_and_forgotten(caplog):
    save("new/a.txt", "Où est Zoë?\n")
    assert "--restore" in call("sync-data", "--inbox", "new").err + caplog.text
    assert "accents, case, punctuation" in refusal("sync-data", "--inbox", "new", "--restore", "commas")
    report("sync-data", "--inbox", "new", "--restore", "accents")
    save("new/b.txt", "Déjà là.\n")
    report("sync-data", "--inbox", "new")
    assert [text for text, _ in corpus()] == ["Deja la.", "Ou est Zoe?"]
    report("sync-data", "--inbox", "new", "--restore", "case")
    assert [text for text, _ in corpus()] == ["déjà là.", "où est zoë?"]
    save("new/c.txt", "Très bien.\n")
    assert report("sync-data", "--inbox", "new", "--restore", "none")["added"] == 0
    assert report("sync-data", "--inbox", "new")["added"] == 0


def test_a_cycle_on_clean_text_alone_restores_new_text():
    save("new/a.txt", "\n".join(f"{line.capitalize()}." for line in clean_lines(60)))
    assert bytefalcon.cycle("new", restore="case,punctuation")["promoted"]
    assert bytefalcon.Rewriter.load().rewrite("the old harbour needed the crane") == "The old harbour needed the crane."
