"""Pasted text and documents on the page."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.commands import read_jsonl, report, write_jsonl
from support.toys import WORDS
from support.word import comments, edited, paragraph, run, save_word, settle, texts

pytestmark = pytest.mark.slow
LINES = [f"the {one} color is by the {other}" for one, other in zip(WORDS, WORDS[::-1], strict=True)]


@pytest.fixture
def user(visit):
    write_jsonl("first.jsonl", [{"text": text, "output": text.replace("color", "colour")} for text in LINES])
    report("cycle", "--inbox", "first.jsonl", "--kind", "lookup")
    return visit()


def test_a_word_document_from_an_empty_folder(visit):
    save_word("edited.docx", [edited(line.replace("color", "[-color-]{+colour+}")) for line in LINES])
    draft = ["the red color is by the cat", "a plain road", "the old color is by the dog"]
    save_word("draft.docx", [paragraph(run(text)) for text in draft])
    user = visit()
    assert user.drop("edited.docx") == [f"edited.docx: {len(LINES)} new examples."]
    user.wait_for_scores()
    assert user.drop("draft.docx") == ["draft.docx is a document to rewrite."]
    expect(user.at(".change")).to_have_count(2)
    user.at(".change").first.click()
    user.keys.press("Control+Enter")
    user.keys.press("ArrowRight")
    user.keys.press("Delete")

    path = user.download("#prose-download")
    assert (texts(path), comments(path)) == ([draft[0].replace("color", "colour"), *draft[1:]], [])
    settle(path, "rejected.docx", lambda text: False)
    assert texts("rejected.docx") == draft
    user.press("Learn from my decisions")
    expect(user.at("#message")).to_contain_text("Saved 2 passages")
    assert {"instruction": "", "text": draft[2], "output": draft[2]} in read_jsonl("rewrite.jsonl")


@pytest.mark.parametrize("name, kept", [("a.md", "# `color`\r\n\r\n"), ("a.txt", "a cat\n\n")])
def test_a_text_document_comes_back_with_only_the_accepted_changes(user, name, kept):
    Path(name).write_bytes(f"{kept}the 😀 color is by the color\n".encode())
    user.drop(name)
    expect(user.at(".change")).to_have_count(2)
    user.at(".change").last.click()
    user.at("#reject-change").click()
    assert user.download("#prose-download").read_bytes().decode() == f"{kept}the 😀 colour is by the color\n"


def test_a_doubtful_change_is_marked_with_its_reason(user):
    user.page.fill("#text", "the red color is by the cat\n\nthe red color film")
    expect(user.at("#prose-count")).to_have_text("2 changes. 1 doubt left.")
    user.press("Next doubt")
    expect(user.at("#change-reason")).to_contain_text('no example changes "color" before "film"')
    user.keys.press("Delete")
    expect(user.at("#prose-count")).to_contain_text("No doubt is left.")
    expect(user.at("#result")).to_have_value("the red colour is by the cat\n\nthe red color film")


def test_a_corrected_result_belongs_to_its_own_text(user):
    user.page.fill("#text", "a color <img src=x>")
    expect(user.at("#result")).to_have_value("a colour <img src=x>")
    user.page.fill("#result", "Mine")
    user.page.fill("#text", "another color")
    expect(user.at("#result")).to_have_value("another colour")
    user.press("Save as an example")
    expect(user.at("#message")).to_contain_text("Saved")
    user.page.fill("#text", "a color <img src=x>")
    expect(user.at("#result")).to_have_value("Mine")
    assert user.at("img").count() == 0
    assert [row["output"] for row in read_jsonl("rewrite.jsonl") if "the" not in row["text"].split()] == [
        "another colour"
    ]


def test_boxes_grow_emoji_stay_whole_and_the_arrow_points_at_the_answer_in_arabic(user):
    user.page.fill("#text", "\n".join(["a line"] * 12))
    assert user.at("#text").evaluate("box => box.scrollHeight <= box.clientHeight && box.clientHeight > 200")
    family, arabic = "x" * 79 + "👨‍👩‍👧" * 40, "مرحبا بالعالم"
    for text, output in (family, "b"), (arabic, "أهلا"):
        user.page.fill("#text", text)
        expect(user.at("#result")).to_have_value(text)
        user.page.fill("#result", output)
        user.press("Save as an example")
        expect(user.at("#passages ins")).to_have_text(output)
    user.press("Answers")
    expect(user.at(".pair bdi")).to_have_text([arabic, "أهلا", family, "b"])
    text, arrow, answer = (part.bounding_box()["x"] for part in user.at(".pair").first.locator("> *").all())
    assert text < arrow < answer
