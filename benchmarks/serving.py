"""`serve` under 32 official OpenAI clients, through a promotion, beside rewriting the same texts offline.

    python benchmarks/suite.py DATA --only disflqa --keep RUNS
    python benchmarks/serving.py DATA RUNS

The clients share the machine with the server, so their own work counts against it.
"""

import argparse
import asyncio
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median

import openai
from harness import PROGRAM, Check, read_rows, verdict

from bytefalcon import Rewriter
from bytefalcon.runs import link_model
from bytefalcon.store import Store

CLIENTS, SECONDS = 32, 15


def promote_the_same_weights() -> None:
    """So that every reply can be checked."""
    store = Store.of_task(Path())
    with store.editing() as catalog:
        store.add(catalog, catalog.current, partial(link_model, catalog.in_use))


async def crowd(url: str, texts: list[str], wanted: list[str], per_request: int) -> tuple[float, int]:
    """Texts a second, and how many replies were wrong. An error ends the benchmark."""
    direct = openai.DefaultAsyncHttpxClient(trust_env=False)
    client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, http_client=direct)
    asked = wrong = 0

    async def ask() -> None:
        nonlocal asked, wrong
        while time.perf_counter() - start < SECONDS:
            rows = [(asked + at) % len(texts) for at in range(per_request)]
            asked += per_request
            reply = await client.completions.create(model="bytefalcon", prompt=[texts[row] for row in rows])
            wrong += sum(choice.text != wanted[row] for row, choice in zip(rows, reply.choices, strict=True))

    async def promote() -> None:
        await asyncio.sleep(SECONDS / 3)
        await asyncio.to_thread(promote_the_same_weights)

    start = time.perf_counter()
    await asyncio.gather(promote(), *(ask() for _ in range(CLIENTS)))
    await client.close()
    return asked / (time.perf_counter() - start), wrong


async def behind_a_large_one(url: str, texts: list[str]) -> tuple[float, float]:
    """The median seconds for a short text: alone, and while one of 500 KB is being rewritten."""
    direct = openai.DefaultAsyncHttpxClient(trust_env=False)
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, http_client=direct) as client:

        async def wait() -> float:
            waits = []
            for text in texts[:21]:
                await asyncio.sleep(0.05)
                start = time.perf_counter()
                await client.completions.create(model="bytefalcon", prompt=text)
                waits.append(time.perf_counter() - start)
            return median(waits)

        usual = await wait()
        large = asyncio.create_task(
            client.completions.create(model="bytefalcon", prompt="\n".join(texts * 20)[:500_000])
        )
        behind = await wait()
        assert large.cancel(), "The large request ended too soon to be waited behind."
    return usual, behind


def measure(texts: list[str], per_request: int) -> Iterator[Check]:
    rewriter = Rewriter.load(device="cpu")
    rewriter.rewrite(texts[:100])
    start = time.perf_counter()
    wanted = rewriter.rewrite(texts)
    offline = len(texts) / (time.perf_counter() - start)
    server = subprocess.Popen([*PROGRAM, "serve", "--port", "0"], stderr=subprocess.PIPE, stdout=subprocess.PIPE)
    try:
        url = re.search(r"http://[\d.:]+", server.stderr.readline().decode())[0]
        rate, wrong = asyncio.run(crowd(url, texts, wanted, per_request))
        usual, behind = asyncio.run(behind_a_large_one(url, texts))
    finally:
        server.terminate()
    swaps = server.communicate()[1].count(b"Now serving")
    what = f"{rewriter.model.config.kind}, {per_request} to a request"
    value = f"{rate / offline:.0%} ({rate:,.0f} against {offline:,.0f} a second)"
    yield Check(f"{what}: share of the offline rate", value, "60%", rate >= 0.6 * offline)
    waits = f"{behind / usual:.1f} times ({1000 * behind:.0f} ms against {1000 * usual:.0f})"
    yield Check(f"{what}: a short text's wait behind 500 KB", waits, "5 times", behind <= 5 * usual)
    yield Check(f"{what}: wrong replies; models swapped", f"{wrong}; {swaps}", "0; 1", (wrong, swaps) == (0, 1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    args = parser.parse_args()
    texts, checks = [row["text"] for row in read_rows(args.data / "disflqa/dev.jsonl")], []
    for per_request in 1, 16:
        with (
            tempfile.TemporaryDirectory() as scratch,
            chdir(shutil.copytree(args.runs / "disflqa", Path(scratch, "run"))),
        ):
            checks += measure(texts, per_request)
    return verdict(checks)


if __name__ == "__main__":
    sys.exit(main())
