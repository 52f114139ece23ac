"""The server, as a process of its own on loopback, through the official client and a real browser."""

import asyncio
import http.client
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest
from conftest import read_jsonl, refusal, report, write_jsonl
from playwright.sync_api import expect, sync_playwright
from tasks import UNFILL, cycle, fillers, row, sentences, serving

from bytefalcon import Rewriter
from bytefalcon.serving.batcher import Batcher

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # The client's word for /v1/completions.


@pytest.fixture(scope="module")
def server(trained_folders, tmp_path_factory):
    inbox = tmp_path_factory.mktemp("inbox")
    with serving("--inbox", inbox, "--max-body", 20_000, cwd=trained_folders("editor")[0]) as address:
        yield address, inbox


@pytest.fixture
def client(server):
    return connect(server[0])


@pytest.fixture
def page():
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_page()


def connect(address, key="none"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"http://{address}/v1", api_key=key, max_retries=0, http_client=direct)


def post(address, path, body, **headers):
    connection = http.client.HTTPConnection(address)
    connection.request("POST", path, body if isinstance(body, bytes) else json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, json.load(response)


def test_rewrite(server):
    status, one = post(server[0], "/v1/rewrite", {"text": "red um cat sat", "diff": True})
    assert (status, one["prediction"], one["diff"][1]) == (200, "red cat sat", [" um", ""])
    _, many = post(server[0], "/v1/rewrite", {"text": ["red um cat sat", ""], "min_confidence": 1})
    assert [result["prediction"] for result in many["results"]] == ["red um cat sat", ""]


def test_the_official_client(client):
    (model,) = client.models.list()
    messages = [
        {"role": "system", "content": UNFILL},
        {"role": "user", "content": [{"type": "text", "text": "red um cat 日本"}]},
    ]
    chat = client.chat.completions.create(model=client.models.retrieve(model.id).id, messages=messages, temperature=1)
    assert (chat.choices[0].message.content, chat.choices[0].finish_reason) == ("red cat 日本", "stop")
    assert chat.usage.completion_tokens == 14
    cut = client.chat.completions.create(model=model.id, messages=messages, max_completion_tokens=13).choices[0]
    assert (cut.message.content, cut.finish_reason) == ("red cat 日", "length")
    done = client.completions.create(model=model.id, prompt=["red um cat sat", "old dog um ran"])
    assert [(choice.index, choice.text) for choice in done.choices] == [(0, "red cat sat"), (1, "old dog ran")]
    with pytest.raises(openai.BadRequestError, match="`n` is not supported"):
        client.chat.completions.create(model=model.id, messages=messages, n=2)


def test_streaming(client):
    text = "\n\n".join(each["text"] for each in fillers(40)) + "\n"
    asked = {"model": "bytefalcon", "stream_options": {"include_usage": True}}
    with client.chat.completions.stream(messages=[{"role": "user", "content": text}], **asked) as stream:
        pieces = [event.delta for event in stream if event.type == "content.delta" and event.delta]
        final = stream.get_final_completion()
    assert (len(pieces), "".join(pieces)) == (40, text.replace("um ", ""))
    assert (final.choices[0].message.role, final.choices[0].finish_reason) == ("assistant", "stop")
    assert final.usage.prompt_tokens == len(text)
    chunks = client.completions.create(prompt=text, stream=True, **asked)
    assert "".join(choice.text for chunk in chunks for choice in chunk.choices) == "".join(pieces)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/rewrite", b"{", 400),
        ("/v1/rewrite", b"[" * 10_000, 400),
        ("/v1/rewrite", {"text": 7}, 400),
        ("/v1/rewrite", {"text": "\ud800"}, 400),
        ("/v1/rewrite", {"text": "a", "min_confidence": "high"}, 400),
        ("/v1/rewrite", {"text": ["a"] * 1025}, 400),
        ("/v1/rewrite", {"text": "a" * 30_000}, 413),
        ("/v1/chat/completions", {"messages": []}, 400),
        ("/v1/chat/completions", {"messages": [{"role": "system", "content": "a"}]}, 400),
        ("/v1/nothing", {}, 404),
    ],
)
def test_a_bad_request_gets_a_sentence(server, path, body, status):
    found, reply = post(server[0], path, body)
    assert (found, bool(reply["error"]["message"])) == (status, True)


def test_only_the_page_can_save(server):
    address, inbox = server
    pair, before = {"text": "a", "output": "b"}, set(inbox.iterdir())
    strangers = (
        {},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://other.test", "Host": "other.test"},
    )
    assert [post(address, "/save", pair, **headers)[0] for headers in strangers] == [403] * 4
    assert post(address, "/v1/rewrite", pair, Host="other.test")[0] == 403
    assert set(inbox.iterdir()) == before
    _, reply = post(address, "/save", pair, Origin=f"http://{address}")
    assert read_jsonl(reply["saved"]) == [{"instruction": UNFILL, **pair}]


def test_the_page_rewrites_and_saves_a_correction(server, page):
    page.goto(f"http://{server[0]}/")
    page.fill("#text", "red um cat <img src=x>")
    expect(page.locator("#diff del")).to_have_text("um")
    expect(page.locator("#output")).to_have_value("red cat <img src=x>")
    assert page.locator("img").count() == 0
    page.fill("#output", "A red cat.")
    page.click("#save")
    expect(page.locator("#message")).to_contain_text("Saved to")
    report("sync-data", "--inbox", server[1])
    assert row(["red um cat <img src=x>"], ["A red cat."]) in read_jsonl("rewrite.jsonl")


def test_the_report_opens_in_a_browser_with_scripts_as_text(page):
    hostile = "<script>document.title='ran'</script>"
    write_jsonl("new/a.jsonl", [{key: f"{value} {hostile}" for key, value in each.items()} for each in fillers(80)])
    cycle("--kind", "editor", steps=10)
    page.goto(Path(report("report")["html"]).resolve().as_uri())
    expect(page.locator("td.text").first).to_contain_text(hostile)
    assert (page.locator("script").count(), page.locator("svg").count()) == (0, 6)


def test_a_key_is_needed_beyond_loopback():
    assert "--api-key" in refusal("serve", "--host", "0.0.0.0")


def test_many_clients_through_a_promotion(trained):
    trained("editor")
    write_jsonl("new/second.jsonl", [row([*words, "wow"], [*words, "WOW"]) for words in sentences(150, seed=9)])
    cycle("--kind", "editor")
    report("rollback")
    with serving("--api-key", "secret") as address:
        with pytest.raises(openai.AuthenticationError):
            connect(address, "wrong").models.list()
        client, promoting = connect(address, "secret"), threading.Barrier(9, lambda: report("rollback", "--to", 2))

        def ask(words):
            prompt = " ".join([*words, "wow"])
            replies = []
            while len(replies) < 2000 and not "".join(replies[-1:]).endswith("WOW"):
                replies.append(client.completions.create(model="bytefalcon", prompt=prompt).choices[0].text)
                if len(replies) == 1:
                    promoting.wait(60)
            return set(replies)

        with ThreadPoolExecutor(9) as pool:
            heard = list(pool.map(ask, sentences(9)))
    assert heard == [{" ".join([*words, end]) for end in ("wow", "WOW")} for words in sentences(9)]


def test_waiting_requests_share_a_batch_and_the_queue_is_bounded(trained, monkeypatch):
    trained("editor")
    batches, propose = [], Rewriter.propose
    monkeypatch.setattr(Rewriter, "propose", lambda self, pairs: batches.append(len(pairs)) or propose(self, pairs))

    async def crowd():
        batcher = Batcher(None, Rewriter.load, most_waiting=3)
        asked = asyncio.gather(*(batcher.rewrite([(None, "red um cat sat")]) for _ in range(4)), return_exceptions=True)
        worker = asyncio.create_task(batcher.work())
        replies = await asked
        worker.cancel()
        return replies

    *served, refused = asyncio.run(crowd())
    assert ([reply.text for (reply,) in served], batches, type(refused)) == (
        ["red cat sat"] * 3,
        [3],
        asyncio.QueueFull,
    )
