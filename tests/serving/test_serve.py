"""The server, as a process of its own on loopback, through the official client."""

import asyncio
import http.client
import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import openai
import pytest
from aiohttp.test_utils import TestClient, TestServer
from support.commands import refusal, report, write_jsonl
from support.toys import UNFILL, WORDS, cycle, fillers, row, sentences, serving

from bytefalcon import Rewriter
from bytefalcon.runtime.results import Reviewed
from bytefalcon.serving.app import build_app, serve
from bytefalcon.serving.batcher import Batcher
from bytefalcon.serving.batchers import Batchers
from bytefalcon.serving.slices import Slices
from bytefalcon.workspace import Workspace

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # The client's word for /v1/completions.


@pytest.fixture(scope="module")
def server(trained_folders, tmp_path_factory):
    inbox = tmp_path_factory.mktemp("inbox")
    home = shutil.copytree(trained_folders("editor")[0], tmp_path_factory.mktemp("home"), dirs_exist_ok=True)
    with serving("--inbox", inbox, "--max-body", 20_000, cwd=home) as address:
        yield address, inbox


@pytest.fixture
def client(server):
    return connect(server[0])


def connect(address, key="none"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=f"http://{address}/v1",
        api_key=key,
        max_retries=0,
        http_client=direct,
        _strict_response_validation=True,
    )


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


def test_what_clients_send_unasked_changes_nothing(client):
    text = "\n".join(each["text"] for each in fillers(20, seed=77))
    messages = [{"role": "system", "content": "You are ChatGPT."}, {"role": "user", "content": text}]
    options = {"include_usage": True, "include_obfuscation": False}
    *chunks, last = client.chat.completions.create(
        model="any", messages=messages, max_tokens=256, stream=True, stream_options=options
    )
    assert "".join(each.choices[0].delta.content for each in chunks) == text.replace("um ", "")
    assert last.usage.completion_tokens > 256


def test_responses(client):
    asked = {"model": "bytefalcon", "instructions": "You are a helpful assistant."}
    assert client.responses.create(input="red um cat sat", **asked).output_text == "red cat sat"
    parts = [{"role": "user", "content": [{"type": "input_text", "text": "old um dog ran"}]}]
    with client.responses.stream(input=parts, **asked) as stream:
        assert [event.delta for event in stream if event.type == "response.output_text.delta"] == ["old dog ran"]
        assert stream.get_final_response().usage.total_tokens == 25


@pytest.mark.parametrize(("limit", "written"), [(7, 7), (255, 255), (256, 479), (None, 479)])
def test_a_token_limit_means_the_same_on_every_route(client, limit, written):
    text, asked = "\n".join(["red um cat sat"] * 40), {"model": "bytefalcon"}
    wanted, reason = text.replace("um ", "")[:written], "length" if written == limit else "stop"
    chat = client.chat.completions.create(messages=[{"role": "user", "content": text}], max_tokens=limit, **asked)
    assert (chat.choices[0].message.content, chat.choices[0].finish_reason) == (wanted, reason)
    (chunk,) = client.completions.create(prompt=text, max_tokens=limit, stream=True, **asked)
    assert (chunk.choices[0].text, chunk.choices[0].finish_reason) == (wanted, reason)
    *_, last = client.responses.create(input=text, max_output_tokens=limit, stream=True, **asked)
    status = "incomplete" if reason == "length" else "completed"
    assert (last.type, last.response.status, last.response.output_text) == (f"response.{status}", status, wanted)


def test_what_cannot_be_done_is_refused(client):
    asked, messages = {"model": "bytefalcon"}, [{"role": "user", "content": "red um cat"}]
    assert client.chat.completions.create(messages=messages, response_format={"type": "text"}, **asked).choices
    with pytest.raises(openai.BadRequestError, match="`response_format` is not"):
        client.chat.completions.create(messages=messages, response_format={"type": "json_object"}, **asked)
    with pytest.raises(openai.BadRequestError, match="`echo` is not"):
        client.completions.create(prompt="red um cat", echo=True, **asked)
    with pytest.raises(openai.BadRequestError, match="format` is not"):
        client.responses.create(input="red um cat", text={"format": {"type": "json_object"}}, **asked)
    with pytest.raises(openai.NotFoundError, match="this server has bytefalcon"):
        client.models.retrieve("gpt-4")


@pytest.mark.parametrize(
    ("sent", "heard"),
    [
        (b"", b""),
        (b"POST /v1/rewrite HTTP/1.1\r\nHost: local", b""),
        (b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", b"HTTP/1.1 200"),
        (b"POST /v1/rewrite HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{", b"HTTP/1.1 408"),
    ],
    ids=["nothing", "half a header", "after a reply", "half a body"],
)
def test_an_idle_connection_is_closed(monkeypatch, sent, heard):
    for module in "app", "requests":
        monkeypatch.setattr(f"bytefalcon.serving.{module}.IDLE_SECONDS", 0.1)

    async def ask():
        batchers = Batchers(Workspace(Path()), Batcher(Workspace(Path()).task(), None, Rewriter.load, 3), None)
        app, url = build_app(batchers, Path("new"), None, 1000), asyncio.Future()
        server = asyncio.create_task(serve(app, batchers, "127.0.0.1", 0, url.set_result))
        reader, writer = await asyncio.open_connection("127.0.0.1", (await url).rpartition(":")[2])
        writer.write(sent)
        reply = await asyncio.wait_for(reader.read(), 60)  # It returns when the server closes.
        writer.close()
        server.cancel()
        return reply

    assert asyncio.run(ask())[:12] == heard


@pytest.mark.parametrize(("is_busy", "largest"), [(False, range(350, 500)), (True, range(40, 60))])
def test_slices_grow_to_full_batches_unless_small_requests_are_coming(is_busy, largest):
    rewriter = SimpleNamespace(recall=lambda pairs, bar: [None], layout=lambda text: re.split("(\n)", text))
    slices, sizes = Slices(rewriter, [(None, "\n".join(f"{line:049}" for line in range(6000)))], None), []
    while slices.are_left:
        sizes.append(len(taken := slices.take(is_busy)))
        slices.note(taken, [Reviewed("x", 1.0, "")] * len(taken), seconds=0.003 + 0.0005 * len(taken))
    assert max(sizes) in largest and sum(sizes) == 6000
    assert [result.text for result in slices.results()] == ["\n".join("x" * 6000)]


def test_a_failing_model_gets_the_shape_of_an_error(trained, monkeypatch):
    trained("editor")
    monkeypatch.setattr(Rewriter, "propose", lambda self, pairs: 1 / 0)

    async def ask():
        batcher = Batcher(Workspace(Path()).task(), None, Rewriter.load, most_waiting=3)
        worker = asyncio.create_task(batcher.work())
        async with TestClient(
            TestServer(build_app(Batchers(Workspace(Path()), batcher, None), Path("new"), None, 1000))
        ) as local:
            failed, health = await local.post("/v1/rewrite", json={"text": "a"}), await local.get("/health")
            worker.cancel()
            return failed.status, (await failed.json())["error"]["type"], await health.json()

    assert asyncio.run(ask()) == (500, "server_error", {"status": "ok", "has_model": True})


def test_a_large_request_takes_turns_and_is_dropped_when_its_client_goes(trained):
    trained("editor")
    text, slices = "\n".join(each["text"] for each in fillers(300, seed=77)), []

    async def ask():
        batcher = Batcher(Workspace(Path()).task(), None, Rewriter.load, most_waiting=3)
        worker, model, propose = (
            asyncio.create_task(batcher.work()),
            batcher.rewriter.model,
            batcher.rewriter.model.propose,
        )
        (whole,) = await batcher.rewrite([(None, text)])
        (offline,) = batcher.rewriter.review(text)
        assert (whole.text, whole.review) == (offline.text, offline.review) and whole.text != text
        assert [change[:3] for change in whole.changes] == [change[:3] for change in offline.changes]
        model.propose = lambda pairs: slices.append(len(pairs)) or propose(pairs)
        large = asyncio.create_task(batcher.rewrite([(None, "\n".join(each["text"] for each in fillers(15_000)))]))
        while not (slices or large.done()):
            await asyncio.sleep(0.01)
        assert (await batcher.rewrite([(None, "old um dog ran")]))[0].text == "old dog ran" and not large.done()
        large.cancel()
        await asyncio.to_thread(batcher._model_thread.shutdown)
        worker.cancel()

    asyncio.run(ask())
    assert sum(slices) < 300 * 25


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
        batcher = Batcher(Workspace(Path()).task(), None, Rewriter.load, most_waiting=3)
        asked = asyncio.gather(
            *(batcher.rewrite([(None, f"red um {word} sat")]) for word in WORDS[4:8]), return_exceptions=True
        )
        worker = asyncio.create_task(batcher.work())
        replies = await asked
        worker.cancel()
        return replies

    *served, refused = asyncio.run(crowd())
    assert ([reply.text for (reply,) in served], batches, type(refused)) == (
        ["red cat sat", "red dog sat", "red owl sat"],
        [3],
        asyncio.QueueFull,
    )
