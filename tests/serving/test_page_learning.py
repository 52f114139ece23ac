"""Learning on the page, and what it shows after a reload or a restart."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.commands import report, write_jsonl
from support.toys import cycle, fillers, serving

pytestmark = pytest.mark.slow


def test_the_sample_sheet_is_learned_with_no_reload_and_links_to_its_report(visit):
    user = visit()
    user.press("A sheet of names")
    user.wait_for_scores()
    expect(user.at(".about")).to_contain_text(re.compile(r"right on \d+ of 20 examples.*write", re.DOTALL))
    with user.page.expect_popup() as opened:
        user.page.get_by_role("link", name="Report").click()
    expect(opened.value.locator("h2").first).to_have_text("Examples")
    expect(opened.value.locator("dl")).to_contain_text("Held out")


def test_learning_obeys_the_settings_can_be_stopped_and_is_known_to_be_cut_short_after_a_restart(visit):
    Path("bytefalcon.toml").write_text('kind = "editor"\nadditional-steps = 100000\n')
    write_jsonl("messages.jsonl", fillers(100))
    with serving() as address:
        user = visit(address=address)
        user.drop("messages.jsonl")
        expect(user.at(".task")).to_contain_text("Training a network, with", timeout=90_000)
        said = user.at("body").inner_text()
        user.press("Stop")
        expect(user.at(".about")).to_contain_text("Learning was cut short")
    assert not re.search(r"--|loss|runs/|\.bytefalcon", said)
    expect(user.at("#offline")).to_be_visible()
    with serving("--port", address.rpartition(":")[2]):
        expect(user.at("#offline")).to_be_hidden()
        user.answer(1, "Still here")
        user.page.reload()
        expect(user.at(".about")).to_contain_text("Learning was cut short")
        user.shows(1, "Still here", "typed")


def test_a_key_is_asked_for_once_and_downloads_work_behind_it(visit, names_sheet):
    user = visit("--api-key", "secret")
    user.page.fill("#key", "secret")
    user.keys.press("Enter")
    user.wait_for_scores()
    user.page.reload()
    assert user.download().read_text().startswith("name,fixed,review")


def test_the_report_opens_in_a_browser_with_scripts_as_text(browser):
    hostile = "<script>document.title='ran'</script>"
    write_jsonl("new/a.jsonl", [{key: f"{value} {hostile}" for key, value in row.items()} for row in fillers(80)])
    cycle("--kind", "editor", steps=10)
    (page := browser.new_page()).goto(Path(report("report")["html"]).resolve().as_uri())
    expect(page.locator("td.text").first).to_contain_text(hostile)
    assert (page.locator("script").count(), page.locator("svg").count()) == (0, 6)
