"""`serve` under 32 clients, through a promotion, beside rewriting the same texts offline.

    python benchmarks suite DATA --only disflqa --keep RUNS
    python benchmarks serving DATA RUNS

The clients share the machine with the server, so their own work counts against it. OpenAI's client takes longer over
a request than the model does, so single texts are also sent by aiohttp's. A wrong reply ends the run.
"""

import argparse
import asyncio
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median

import aiohttp
import openai
from harness import PROGRAM, print_table, read_rows

from bytefalcon import Rewriter
from bytefalcon.runs import link_model
from bytefalcon.store import Store

CLIENTS, SECONDS, LINES = 32, 8, 6000

Ask = Callable[[list[str]], Awaitable[list[str]]]


def promote_the_same_weights() -> None:
    """So that every reply can be checked."""
    store = Store.of_task(Path())
    with store.editing() as catalog:
        store.add(catalog, catalog.current, partial(link_model, catalog.in_use))


def offline(rewriter: Rewriter, texts: list[str]) -> tuple[list[str], float]:
    """With the seconds that it took."""
    start = time.perf_counter()
    return rewriter.rewrite(texts), time.perf_counter() - start


async def crowd(ask: Ask, texts: list[str], wanted: list[str], per_request: int) -> float:
    """Texts a second."""
    asked, start = 0, time.perf_counter()

    async def client() -> None:
        nonlocal asked
        while time.perf_counter() - start < SECONDS:
            rows = [(asked + at) % len(texts) for at in range(per_request)]
            asked += per_request
            assert await ask([texts[row] for row in rows]) == [wanted[row] for row in rows], "A reply was wrong."

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return asked / (time.perf_counter() - start)


async def median_wait(ask: Ask, texts: list[str]) -> str:
    waits = []
    for text in texts[:21]:
        await asyncio.sleep(0.05)
        start = time.perf_counter()
        await ask([text])
        waits.append(time.perf_counter() - start)
    return f"{1000 * median(waits):.0f} ms"


async def measure(url: str, rewriter: Rewriter, texts: list[str], long: str) -> None:
    direct = openai.DefaultAsyncHttpxClient(trust_env=False)
    official = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, http_client=direct)

    async def by_openai(prompts: list[str]) -> list[str]:
        reply = await official.completions.create(model="bytefalcon", prompt=prompts)
        return [choice.text for choice in reply.choices]

    async def by_aiohttp(prompts: list[str]) -> list[str]:
        async with light.post(f"{url}/v1/completions", json={"model": "bytefalcon", "prompt": prompts}) as reply:
            return [choice["text"] for choice in (await reply.json())["choices"]]

    async with official, aiohttp.ClientSession() as light:
        await by_aiohttp(texts)
        wanted, seconds = offline(rewriter, [long])
        start = time.perf_counter()
        assert await by_openai([long]) == wanted, "The long reply was wrong."
        rates = [(f"one text of {LINES:,} lines", LINES / (time.perf_counter() - start), LINES / seconds)]
        for name, ask, per_request in ("aiohttp", by_aiohttp, 1), ("openai", by_openai, 1), ("openai", by_openai, 16):
            wanted, seconds = offline(rewriter, texts)
            rate = await crowd(ask, texts, wanted, per_request)
            rates.append((f"{per_request} to a request, by `{name}`", rate, len(texts) / seconds))
        cells = ((name, f"{served:,.0f}", f"{alone:,.0f}", f"{served / alone:.0%}") for name, served, alone in rates)
        print_table(("texts", "served a second", "offline", "share"), cells)

        usual, large = await median_wait(by_openai, texts), asyncio.create_task(by_openai([long]))
        print(f"A short text waits {usual} alone, and {await median_wait(by_openai, texts)} behind the long one.")
        assert large.cancel(), "The long request ended too soon to be waited behind."
        await asyncio.gather(asyncio.to_thread(promote_the_same_weights), crowd(by_openai, texts, wanted, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    args = parser.parse_args()
    texts = list(dict.fromkeys(row["text"] for row in read_rows(args.data / "disflqa/dev.jsonl")))
    openings = "So", "And", "But", "Now", "Then", "Also", "Yet"  # No two lines are the same.
    long = "\n".join([f"{opening} {text}" for opening in openings for text in texts][:LINES])
    with tempfile.TemporaryDirectory() as scratch, chdir(shutil.copytree(args.runs / "disflqa", Path(scratch, "run"))):
        (rewriter := Rewriter.load(device="cpu")).rewrite(texts[:100])
        server = subprocess.Popen([*PROGRAM, "serve", "--port", "0"], stderr=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            url = re.search(r"http://[\d.:]+", server.stderr.readline().decode())[0]
            asyncio.run(measure(url, rewriter, texts, long))
        finally:
            server.terminate()
        assert server.communicate()[1].count(b"Now serving") == 1, "The promoted model did not take over."


if __name__ == "__main__":
    main()
