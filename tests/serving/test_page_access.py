"""The page by keyboard, on a phone and under axe-core, and who may call its routes."""

import http.client
import json
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from support.commands import read_jsonl, report
from support.page import CONTACTS, customers
from support.sheets import load_csv, names, save_csv
from support.toys import serving

from bytefalcon.serving.teaching.wording import for_the_page

AXE = Path(sys.prefix, "node_modules/axe-core/axe.min.js")
ROUTES = "state learn stop upload sample read pick forget remove rows skip fill text document decide answer unanswer answers undo"  # noqa: E501


def ask(address, path, body=b"{}", method="POST", **headers):
    connection = http.client.HTTPConnection(address)
    connection.request(method, path, body if isinstance(body, bytes) else json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read()


def tab_to(user, label):
    for _ in range(40):
        user.keys.press("Tab")
        if user.page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent") == label:
            return
    pytest.fail(f"Tab does not reach {label}")


@pytest.mark.slow
def test_a_sheet_is_cleaned_by_keyboard_alone_at_a_phones_width(visit):
    user = visit(viewport={"width": 360, "height": 640})
    with user.page.expect_file_chooser() as chooser:  # Playwright takes a moment to begin listening.
        expect(user.at("#welcome")).to_be_visible()
        tab_to(user, "Choose a file")
        user.keys.press("Enter")
    chooser.value.set_files(customers())
    expect(user.at("#grid th").nth(2)).to_be_visible()
    tab_to(user, "Clean Contact, full")
    user.keys.press("Enter")
    expect(user.at("textarea:focus")).to_have_count(1)
    user.type_answers(name for _, name in CONTACTS[:7])
    box = user.at("textarea:focus").bounding_box()
    assert box["x"] + box["width"] <= 360 == user.page.evaluate("document.documentElement.scrollWidth")
    tab_to(user, "Download filled")
    with user.page.expect_download() as started:
        user.keys.press("Enter")
    assert [row[4] for row in load_csv(started.value.path())[1:]] == [name for _, name in CONTACTS]


@pytest.mark.slow
@pytest.mark.skipif(not AXE.exists(), reason="`make test` installs axe-core, if there is npm")
@pytest.mark.parametrize("scheme, width", [("light", 1200), ("dark", 360)])
def test_axe_finds_nothing_serious_in_any_part(visit, scheme, width):
    user, found = visit(color_scheme=scheme, viewport={"width": width, "height": 800}), []

    def scan(selector):
        expect(user.at(selector).first).to_be_visible()
        user.page.evaluate(AXE.read_text(encoding="utf-8"))
        for fault in user.page.evaluate("axe.run()")["violations"]:
            if fault["impact"] in ("serious", "critical"):
                found.append((selector, fault["id"], [node["html"] for node in fault["nodes"][:3]]))

    scan("#welcome")
    user.drop(customers())
    user.press("Choose columns")
    scan("#sheet-hint")
    user.clean("Contact, full")
    user.type_answers(name for _, name in CONTACTS[:2])
    scan("td.doubt")
    for part, selector in ("Files", "#file-list h3"), ("Answers", ".pair"), ("Text", "#text"):
        user.press(part)
        scan(selector)
    user.page.fill("#text", "BERG, ADA")
    user.at(".change").first.click()
    scan("#accept-change")
    assert found == []


@pytest.mark.slow
def test_cells_headers_and_names_stay_text(visit):
    hostile, user = "<img src=x onerror=alert(1)>", visit()
    user.drop(save_csv(f"{hostile}.csv", [(f"{hostile} {n}", "a") for n in "abc"], (hostile, "B")))
    user.clean(hostile)
    user.type_answers([f"<b>{hostile}</b>"])
    for part in "Files", "Answers", "Sheet":
        user.press(part)
        expect(user.at("section:visible")).to_contain_text(hostile)
    assert user.at("img, b").count() == 0


def test_only_the_servers_own_page_reads_examples_or_writes(names_sheet):
    other = "http://other.test"
    strangers = {}, {"Origin": other}, {"Origin": "null"}, {"Origin": other, "Host": "other.test"}
    with serving() as address:
        own, before = {"Origin": f"http://{address}"}, sorted(Path("new").iterdir())
        pair = {"text": "a", "output": "b", "name": "names.csv"}
        for route in ROUTES.split():
            assert [ask(address, f"/page/{route}", pair, **headers)[0] for headers in strangers] == [403] * 4
        assert sorted(Path("new").iterdir()) == before

        link = json.loads(ask(address, "/page/fill", pair, **own)[1])["link"]
        assert ask(address, f"/{link}", method="GET")[1].startswith(b"name,fixed")
        for guessed in f"/link/x/file/{link.rpartition('/')[2]}", "/link/x/report/main":
            assert ask(address, guessed, method="GET")[0] == 403

        for _ in range(2):
            assert ask(address, "/page/answer", pair, **own)[0] == 200
        assert json.loads(ask(address, "/v1/rewrite", pair)[1])["prediction"] == "b"
    assert len(list(Path("new").glob("correction-*"))) == 1


def test_an_upload_that_cannot_be_used_is_kept_nowhere():
    with serving() as address:
        for name in "../a.csv", "a/b.csv", ".a.csv", "", "a.exe", "correction-1.jsonl", "bad.jsonl", "a.docx", "a.xlsx":
            path = f"/page/upload?name={quote(name)}"
            status, reply = ask(address, path, b"text,output\na,b\n", Origin=f"http://{address}")
            assert status == 400 and name in json.loads(reply)["error"]["message"]
    assert [path for path in Path().rglob("*") if path.is_file()] == []


def test_an_answer_finds_its_task_again_when_the_ledger_is_rebuilt(names_sheet):
    save_csv("more/loud.csv", [(text, output.upper()) for text, output in names(10)], ("who", "fixed"))
    report("sync-data", "--inbox", "more", "--task", "loud")
    Path("new/correction-1.loud.jsonl").write_text('{"text": "a b", "output": "A B"}\n')
    report("sync-data", "--inbox", "new")
    assert [
        any(row["text"] == "a b" for row in read_jsonl(path)) for path in ("rewrite.jsonl", "tasks/loud/rewrite.jsonl")
    ] == [False, True]


@pytest.mark.parametrize(
    "message, shown",
    [
        (
            "new/a.csv, line 3: this is not UTF-8; retype it, or give --encoding.",
            "a.csv, line 3: this is not UTF-8; retype it.",
        ),
        ("new/a.csv: it fits two tasks; say which, as in --task b.", "a.csv: it fits two tasks."),
        ("'renew/a --b' is missing; fill it in.", "'renew/a --b' is missing; fill it in."),
    ],
)
def test_a_message_loses_its_flags_and_folders(message, shown):
    assert for_the_page(message, [Path("new")]) == shown
