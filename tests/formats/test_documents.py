"""Whole documents: two versions become paragraphs to learn from, and `rewrite` changes only prose."""

import random
import re
from pathlib import Path
from textwrap import fill

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.commands import call, report
from support.inboxes import corpus, drop, refused, sync, tree
from support.rewrites import rewritten

from bytefalcon.errors import UserError
from bytefalcon.formats import limits
from bytefalcon.formats.documents.pairing import pair_up, passages
from bytefalcon.runtime.records import Record

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

MARKDOWN = """\
---

title: the color
---
# the color {#color}

the color of `color` in [a color](color.html "color"), [color], <http://color.org> and www.color.org/color.
the *color* &amp; ![color](color.png), <kbd>color</kbd>, $color$ and {{ color }}.[^color]

> - [x] a color
>   that is a color

| color | `color` |
| --- | --- |

```color
color
```

    color

<div>color</div>

[color]: color.html
[^color]: a color
"""
SUBTITLES = {
    "a.srt": "1\r\n00:00:01,000 --> 00:00:02,500\r\n{\\an8}the <font color=red>color</font>\r\nis color\r\n"
    "2\r\n00:00:03,000 --> 00:00:04,000\r\n- color\r\n- color",
    "a.vtt": "WEBVTT color\n\nNOTE color\n\ncolor\n00:01.000 --> 00:02.000 region:color\n<v color>the color\n",
}


def model(change):
    return lambda prompts: [{"prediction": change(text)} for _, text in prompts]


def paragraphs(count, seed=0):
    draw = random.Random(seed)
    words = ["".join(draw.choices("etaoinshrdlu", k=draw.randint(2, 8))) for _ in range(400)] + ["color"] * 30
    return [" ".join(draw.choices(words, k=draw.randint(12, 30))).capitalize() + "." for _ in range(count)]


def restyled(text):
    return text.replace("color", "colour")


def test_markdown_has_only_its_prose_changed():
    wanted = (
        MARKDOWN.replace("the color", "the colour")
        .replace("a color", "a colour")
        .replace("title: the colour", "title: the color")
    )
    wanted = wanted.replace("*color*", "*colour*").replace("![color]", "![colour]").replace("| color |", "| colour |")
    assert rewritten("a.md", MARKDOWN, model(restyled)).decode() == wanted


@pytest.mark.parametrize("name", SUBTITLES)
def test_subtitles_have_only_their_words_changed(name):
    wanted = re.sub(r"(is |- |red>|the )color", r"\1colour", SUBTITLES[name])
    assert rewritten(name, SUBTITLES[name], model(restyled)).decode() == wanted


def test_a_model_sees_a_wrapped_paragraph_whole_and_the_line_breaks_stay():
    tidy = model(lambda text: text.capitalize().replace("can not", "cannot").replace("u r", "you are") + ".")
    assert (
        rewritten("a.md", "> we\n> know u\n> r late, can\n> not go\n", tidy)
        == b"> We\n> know you\n> are late, cannot go.\n"
    )
    assert rewritten("a.srt", "1\n0:01 --> 0:02\nwe are\nlate\n", tidy) == b"1\n0:01 --> 0:02\nWe are\nlate.\n"


BITS = [
    *"ab é😀1.\n\n\r\t*_`[]()<>|#-\\&$:!~=",
    "\r\n",
    "\n\n",
    "```",
    "---\n",
    "[a]: b\n",
    "&amp;",
    "http://a.b",
    "    ",
]
CUES = [*"ab é\n\n\r<>{}-", "\r\n", "\n\n", "\n7\n", "\n00:00:01,000 --> 00:00:02,000\n", "<i>"]
documents = st.tuples(st.just("a.md"), st.lists(st.sampled_from(BITS), max_size=40).map("".join)) | st.tuples(
    st.just("a.srt"), st.lists(st.sampled_from(CUES), max_size=30).map(lambda bits: "0:01 --> 0:02\n" + "".join(bits))
)


@in_one_folder
@given(documents, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "marked utf-16-be"]))
def test_a_document_with_no_change_is_the_same_bytes(document, encoding):
    name, text = document
    content = ("\ufeff" * encoding.startswith("marked") + text).encode(encoding.split()[-1])
    assert rewritten(name, content, model(str)) == content


def test_a_code_page_is_kept_while_it_can_hold_the_text():
    content = "le café est fermé\r\n".encode("cp1252")
    assert rewritten("a.md", content, model(str)) == content
    longer = rewritten("a.md", content, model(lambda text: text + " ☕"), encoding="cp1252")
    assert longer == "le café est fermé ☕\r\n".encode("utf-8-sig")


@pytest.mark.slow
@in_one_folder
@given(st.randoms(use_true_random=False))
def test_no_model_can_touch_code_targets_or_times(draw):
    def garbled(text):
        letters = list(text)
        for _ in range(draw.randint(1, 4)):
            at = draw.randint(0, len(letters))
            letters[at : at + draw.choice([0, 1, 5, 99])] = draw.choices([*BITS, "-->"], k=draw.randint(0, 2))
        return "".join(letters)

    kept = r"title: .*|`color`|\(color\.\w+.*?\)|<http.*?>|```color\ncolor|\[color\]: .*"
    assert re.findall(kept, rewritten("a.md", MARKDOWN, model(garbled)).decode()) == re.findall(kept, MARKDOWN)
    before, after = SUBTITLES["a.srt"], rewritten("a.srt", SUBTITLES["a.srt"], model(garbled)).decode()
    assert re.findall(r"\d\r\n.*-->.*", after) == re.findall(r"\d\r\n.*-->.*", before)


def test_what_is_no_document_is_refused(monkeypatch):
    with pytest.raises(UserError, match="no cue with times"):
        rewritten("a.srt", "just words\n")
    monkeypatch.setattr(limits, "DOCUMENT_CHARACTERS", 10)
    with pytest.raises(UserError, match="split it into chapters"):
        rewritten("a.md", "a" * 11)


@given(st.randoms(use_true_random=False))
def test_paragraphs_pair_up_through_insertions_deletions_and_moves(draw):
    pool = paragraphs(60, draw.randint(0, 99))
    before, after = (
        pool[:40],
        [each.upper().replace("E", "É") if draw.random() < 0.3 else restyled(each) for each in pool],
    )
    order = [at for at in range(40) if draw.random() < 0.8]
    start = draw.randint(0, len(order))
    order[start:start] = range(40, 40 + draw.randint(0, 20))
    order.insert(0, order.pop())
    pairs = pair_up(before, [after[at] for at in order])
    assert all(order[j] == i for i, j in pairs.items())
    assert len(pairs) >= sum(at < 40 for at in order) - 2


@pytest.mark.parametrize("ending", ["md", "txt"])
def test_two_folders_give_an_example_for_each_paragraph(ending):
    one, gone, two, half, other, three, added = paragraphs(7)
    drop(f"Before/part/a.{ending}", "\n\n".join(map(fill, [one, gone, two, half, other, three])))
    drop(
        f"After/part/a.{ending}",
        restyled("\r\n\r\n".join([added, one, two, f"{half} {other}", three])).encode("utf-16"),
    )
    drop("Before/alone.md", one)
    drop("After/extra.txt", one)
    extra, pair, alone = sync("--archive", "done")["files"]
    assert corpus() == sorted(("", each, restyled(each)) for each in (one, two, three))
    assert pair["unpaired"] == 5
    assert "no new/After/alone.md to pair" in alone["message"] and "no new/Before/extra.txt" in extra["message"]
    assert set(tree("done")) == {f"{side}/part/a.{ending}" for side in ("Before", "After")}
    assert report("sync-data", "--undo", f"new/After/part/a.{ending}")["removed"] == 3


def test_code_is_not_an_example_and_lines_may_be_paragraphs():
    drop("before/a.md", "a color\n\n```\nthe color\n```\n")
    drop("after/a.md", "a colour\n\n```\nthe color\n```\n")
    drop("before/b.txt", "one color\ntwo colors\n")
    drop("after/b.txt", "one colour\ntwo colours\n")
    drop("after/c.csv", "one side,of a sheet\n")
    assert "no document that can be paired" in sync()["files"][2]["message"]
    assert corpus() == [("", text, restyled(text)) for text in ("a color", "one color", "two colors")]


def test_versions_that_have_nothing_in_common_are_named():
    drop("before/a.md", paragraphs(1)[0])
    drop("after/a.md", "Quite another matter.")
    assert "only 2 with no partner" in call("sync-data", "--inbox", "new").err
    Path("new/after").rename("new/later")
    assert "need both folders" in call("sync-data", "--inbox", "new").err and "no examples" in refused()


def test_as_plain_text_both_versions_are_documents():
    drop("before/a.md", "a color")
    drop("after/a.md", "a colour")
    assert sync("--plain-text", "notes")["added"] == 2


def test_a_long_record_is_cut_into_passages_that_keep_all_of_it():
    old = paragraphs(40)
    new = [*map(restyled, old[:10] + old[11:20]), "A new line.", *map(restyled, old[20:])]
    parts = passages(Record("I", "\n\n".join(old) + "\n", "\n\n".join(new) + "\n"))
    assert len(parts) == 39 and parts[9] == ("I", f"{old[9]}\n\n{old[10]}", new[9])
    assert ["\n\n".join(part[side] for part in parts) for side in (1, 2)] == [
        "\n\n".join(each) + "\n" for each in (old, new)
    ]
    summary = Record("", "\n\n".join(old), f"{old[0]}\n\n{old[9]}")
    assert passages(summary) == [summary]


def test_a_cycle_scores_long_records_by_passage_and_restyles_a_draft():
    documents = ["\n\n".join(paragraphs(250)[start : start + 25]) for start in range(0, 75, 25)]
    drop("a.jsonl", [{"text": text, "output": restyled(text)} for text in documents])
    result = report("cycle", "--inbox", "new", "--kind", "lookup")
    assert (result["sync"]["unique_rows"], result["evaluation"]["rows"], result["evaluation"]["exact_match"]) == (
        3,
        75,
        100,
    )
    assert sum(report("pack")[f"{split}_records"] for split in ("train", "validation")) == 75
    assert report("eval", "--data", "new/a.jsonl")["trained_on"] == 3

    Path("draft.md").write_text("The color is `a color`.\n\nA color\n")
    done = report("rewrite", "--input", "draft.md", "--output", "draft.md")
    assert Path("draft.md").read_text() == "The colour is `a color`.\n\nA colour\n"
    assert (done["rows"], done["changed"], done["unit"]) == (2, 2, "passage")


def changed(name, content, change=lambda text: text.replace("color", "colour")):
    return rewritten(name, content, lambda prompts: [{"prediction": change(text)} for _, text in prompts]).decode()


def test_links_to_a_changed_heading_follow_it():
    page = "[a](#my-color) [b](#my-color-1) [c][r] `](#my-color)` [d](x.md#my-color) [e](#own)\n\n[r]: #my-color\n\n"
    titles = "# My color\n\n## My color\n\n## A color {#own}\n"
    expected = (
        "[a](#my-colour) [b](#my-colour-1) [c][r] `](#my-color)` [d](x.md#my-color) [e](#own)\n\n[r]: #my-colour\n\n"
    )
    assert changed("a.md", page + titles) == expected + titles.replace("color", "colour")


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("a.md", '[TOC]\n\n??? note "color"\n    a PROSE\n\n=== "color"\n\n    b PROSE\n\n--8<-- "color.md"\n'),
        ("a.md", "!!! tip\n    a PROSE :color: {: .color }\n\n*[color]: a color\n\n> [!NOTE]\n> PROSE [@color]\n"),
        ("a.mdx", "import color from 'x'\nexport const a = {\n  color: 1\n}\n\n# PROSE {props.color}\n\n{color}\n"),
        ("a.mdx", "<Box\n  color={{a: 1}}\n>\nthe PROSE\n</Box>\n\n```js\ncolor\n```\n"),
    ],
)
def test_the_markup_of_extensions_stays(name, page):
    assert changed(name, page.replace("PROSE", "color")) == page.replace("PROSE", "colour")


def cues(*texts):
    return "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n\n" for n, text in enumerate(texts, 1))


def sentence(text):
    return text.replace("um ", "").rstrip(".") + "."


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["I think we should", "um send it", "today.", "Fine"], ["I think we should", "send it", "today.", "Fine."]),
        (["bring it", "call me"], ["bring it.", "call me."]),
        (["Look at", "- me."], ["Look at.", "- me."]),
        (["\nafter a blank", "One\n\nTwo"], ["\nafter a blank.", "One.\n\nTwo."]),
    ],
)
def test_a_sentence_is_read_across_cues_and_no_text_of_a_cue_is_skipped(before, after):
    assert changed("a.srt", cues(*before), sentence) == cues(*after)


def test_subtitle_escapes_stay_and_an_ampersand_is_escaped_in_webvtt():
    page = "WEBVTT\n\n00:01.000 --> 00:02.000\n \nup and down\\Nout &lt;\n\nNOTE this and that\n"
    assert changed("a.vtt", page, lambda text: text.replace("and", "&").replace("Nout", "nout")) == page.replace(
        "up and", "up &amp;"
    )
