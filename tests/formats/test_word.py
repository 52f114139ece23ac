"""Word documents: tracked changes as examples, and ours as tracked changes."""

import zipfile
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.commands import read_jsonl, refusal, report, write_jsonl
from support.toys import WORDS
from support.word import comments, content, edited, paragraph, run, save_word, settle, texts, tracked

from bytefalcon.formats import limits
from bytefalcon.formats.word.document import WordDocument
from bytefalcon.runtime.changes import Change, applied, taught_changes

FIELD = "".join(
    f'<w:r><w:fldChar w:fldCharType="{step}"/></w:r>{between}'
    for step, between in [
        ("begin", "<w:r><w:instrText> REF color </w:instrText></w:r>"),
        ("separate", run("color")),
        ("end", ""),
    ]
)
DRAFT = ["the color of the cat", "a plain road", "my color box", "one color lamp", "a last plain door"]


def corpus():
    return sorted((row["text"], row["output"]) for row in read_jsonl("rewrite.jsonl"))


def synced(path="new"):
    return report("sync-data", "--inbox", path)["files"][0]


@pytest.fixture
def learned():
    rows = [f"{one} color {other}" for one, other in zip(WORDS, WORDS[::-1], strict=True)]
    write_jsonl("first.jsonl", [{"text": text, "output": text.replace("color", "colour")} for text in rows + WORDS])
    report("cycle", "--inbox", "first.jsonl", "--kind", "lookup")
    return corpus()


@pytest.fixture
def sent(learned):
    save_word("draft.docx", [paragraph(run(text)) for text in DRAFT])
    report("rewrite", "--input", "draft.docx", "--output", "out.docx")
    Path("new").mkdir()
    return lambda: sorted(set(corpus()) - set(learned))


def test_rejected_is_the_text_and_accepted_the_output_in_the_body_tables_and_notes():
    moved = "This whole paragraph goes to the end."
    body = [
        edited("The [-color-]{+colour+} is red{+.+}"),
        paragraph(tracked("moveFrom", moved), end="moveFrom"),
        paragraph(run("Left "), run("alone.", "<w:b/>"), run(" unseen", "<w:vanish/>")),
        f"<w:tbl><w:tr><w:tc>{edited('a [-gray-]{+grey+} cell')}</w:tc></w:tr></w:tbl>",
        paragraph(
            run("On "), tracked("moveFrom", "May "), run("5 "), tracked("moveTo", "May ", "Another"), run("we met")
        ),
        paragraph(run("Two "), f'<w:ins w:author="One">{tracked("del", "bad ", "Another")}</w:ins>', run("authors")),
        paragraph(tracked("ins", "Quite new words here."), end="ins"),
        paragraph(run("One half,"), end="ins"),
        paragraph(run("and the other.")),
        paragraph(tracked("moveTo", moved), end="moveTo"),
    ]
    save_word("new/a.docx", body, footnotes=f'<w:footnote w:id="2">{edited(" See [-p-]{+page+} 4")}</w:footnote>')
    assert synced()["unpaired"] == 3
    assert corpus() == [
        ("Left alone.", "Left alone."),
        ("On May 5 we met", "On 5 May we met"),
        ("See p 4", "See page 4"),
        ("The color is red", "The colour is red."),
        (moved, moved),
        ("Two authors", "Two authors"),
        ("a gray cell", "a grey cell"),
    ]


def test_two_versions_are_paired_and_a_clean_one_can_be_restored():
    Path("new").mkdir()
    save_word("new/before/a.docx", [paragraph(run("The color is red"))])
    save_word("new/after/a.docx", [paragraph(run("The colour is red"))])
    save_word("new/clean.docx", [paragraph(run("Déjà vu"))])
    files = report("sync-data", "--inbox", "new")["files"]
    assert "no tracked changes" in next(file["message"] for file in files if file["status"] == "ignored")
    report("sync-data", "--inbox", "new", "--restore", "accents")
    assert corpus() == [("Deja vu", "Déjà vu"), ("The color is red", "The colour is red")]


def test_a_rewrite_tracks_whole_words_and_leaves_fields_code_and_earlier_changes(learned):
    link = f'<w:hyperlink w:anchor="x">{run("a color link")}</w:hyperlink>'
    body = [
        paragraph(run("the col"), run("or box", "<w:i/>")),
        paragraph(run("see "), FIELD, run(" and "), link),
        paragraph(run("my color "), tracked("ins", "new color"), tracked("del", "old")),
        paragraph(run("type "), run("color", '<w:rStyle w:val="V"/>'), run(" here")),
    ]
    save_word("draft.docx", body, styles='<w:style w:styleId="V"><w:name w:val="Verbatim Char"/></w:style>')
    result = report("rewrite", "--input", "draft.docx", "--output", "out.docx")
    assert texts("out.docx") == [
        "the colour box",
        "see color and a colour link",
        "my colour new color",
        "type color here",
    ]
    assert [(change["line"], change["old"], change["made"]) for change in result["changes"]][:2] == [
        (1, "color", True),
        (2, "color", False),
    ]
    assert 'A change to code or markup was left out: "color" would have become "colour".' in comments("out.docx")
    settle("out.docx", "rejected.docx", lambda _: False)
    assert content("rejected.docx") == content("draft.docx")
    report("rewrite", "--input", "out.docx", "--output", "again.docx")
    assert texts("again.docx") == texts("out.docx")


def test_what_the_editor_accepted_and_what_they_rejected_are_both_examples(sent):
    settle("out.docx", "new/back.docx", lambda text: "box" not in text)
    synced()
    assert sent() == sorted((text, text if "box" in text else text.replace("color", "colour")) for text in DRAFT)
    assert b"color of" not in zipfile.ZipFile("new/back.docx").read("docProps/custom.xml")


def test_pending_changes_and_what_follows_the_last_verdict_are_no_examples(sent):
    settle("out.docx", "new/back.docx", lambda text: True if "box" in text else None)
    assert synced()["unlabelled"] == 3
    assert sent() == [("a plain road", "a plain road"), ("my color box", "my colour box")]


def test_a_document_that_nobody_has_judged_teaches_nothing(sent):
    Path("out.docx").rename("new/back.docx")
    Path("draft.docx").rename("new/draft.docx")
    report("sync-data", "--inbox", "new")
    assert sent() == []


def test_bad_files_get_one_sentence(learned, monkeypatch):
    Path("bad.docx").write_bytes(b"\xd0\xcf\x11\xe0 with a password")
    assert "has a password" in refusal("rewrite", "--input", "bad.docx", "--output", "out.docx")
    save_word("big.docx", [paragraph(run("color " * 100_000))])
    assert "cannot be printed" in refusal("rewrite", "--input", "big.docx")
    assert "end --output with .docx" in refusal("rewrite", "--input", "big.docx", "--output", "out.txt")
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    assert "split it into chapters" in refusal("rewrite", "--input", "big.docx", "--output", "out.docx")
    assert not Path("out.docx").exists()


TEXT = st.lists(st.sampled_from(["color", "a", "été", "日本", " ", " ", ",", "&", "👍🏽"]), max_size=10).map("".join)
LOOKS = "", "<w:b/>", '<w:i/><w:rPrChange w:id="7" w:author="An editor"><w:rPr/></w:rPrChange>'
WRAPPED = "{}", "{}", '<w:hyperlink w:anchor="x">{}</w:hyperlink>', '<w:bookmarkStart w:id="9" w:name="b"/>{}'


def test_the_comment_on_a_change_in_a_note_is_at_its_reference():
    body = [paragraph(run("Text"), '<w:r><w:endnoteReference w:id="2"/></w:r>')]
    save_word("a.docx", body, endnotes=f'<w:endnote w:id="2">{paragraph(run("a color"))}</w:endnote>')
    document, doubted = WordDocument(Path("a.docx")), Change(2, 7, "color", "colour", 0.6, "unsure")
    document.track([[], [doubted]], Path("originals"))
    with Path("b.docx").open("wb") as file:
        document.save(file)
    with zipfile.ZipFile("b.docx") as archive:
        assert [b"commentReference" in archive.read(f"word/{part}.xml") for part in ("document", "endnotes")] == [1, 0]
    assert comments("b.docx") == ['In this note, at "color": Unsure (60% sure).']


EXTRAS = "", "<w:lastRenderedPageBreak/>", '<w:footnoteReference w:id="2"/>'


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TEXT, TEXT, st.randoms(use_true_random=False))
def test_for_any_split_into_runs_rejecting_gives_the_original_and_accepting_the_rewrite(text, result, rng):
    text, result = f"a{text}".strip(), f"{result}a".strip()
    cuts = sorted({0, len(text), *(rng.randrange(len(text)) for _ in range(rng.randrange(6)))})
    runs = (run(text[start:stop], rng.choice(LOOKS)) for start, stop in pairwise(cuts))
    dressed = (rng.choice(WRAPPED).format(own.replace("</w:r>", f"{rng.choice(EXTRAS)}</w:r>")) for own in runs)
    save_word("a.docx", [paragraph(*dressed)])
    changes = [change._replace(review=rng.choice(["", "unsure"])) for change in taught_changes(text, result)]
    document = WordDocument(Path("a.docx"))
    assert document.fit(document.passages[0], changes) == changes and applied(text, changes) == result
    document.track([changes], Path())
    with Path("b.docx").open("wb") as file:
        document.save(file)
    for name, verdict in ("rejected.docx", False), ("accepted.docx", True):
        settle("b.docx", name, lambda _, verdict=verdict: verdict)
    assert content("rejected.docx") == content("a.docx")
    assert texts("accepted.docx") == [result]
    assert len(comments("b.docx")) == sum(bool(change.review) for change in changes)
