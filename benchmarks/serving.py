"""`serve` under 32 official OpenAI clients, through a promotion, beside rewriting the same texts offline.

    python benchmarks/quality.py DATA --only disflqa disflqa-writer --keep RUNS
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
from pathlib import Path

import openai
from harness import PROGRAM, Check, read_rows, verdict

from bytefalcon import Rewriter
from bytefalcon.history import History
from bytefalcon.registry import find_run

CLIENTS, SECONDS = 32, 15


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
        history = History(find_run(None))
        await asyncio.to_thread(history.restore, history.current)  # The same weights, so replies can be checked.

    start = time.perf_counter()
    await asyncio.gather(promote(), *(ask() for _ in range(CLIENTS)))
    await client.close()
    return asked / (time.perf_counter() - start), wrong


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
    finally:
        server.terminate()
    swaps = server.communicate()[1].count(b"Now serving")
    what = f"{rewriter.model.config.kind}, {per_request} to a request"
    value = f"{rate / offline:.0%} ({rate:,.0f} against {offline:,.0f} a second)"
    yield Check(f"{what}: share of the offline rate", value, "60%", rate >= 0.6 * offline)
    yield Check(f"{what}: wrong replies; models swapped", f"{wrong}; {swaps}", "0; 1", (wrong, swaps) == (0, 1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    args = parser.parse_args()
    texts, checks = [row["text"] for row in read_rows(args.data / "disflqa/dev.jsonl")], []
    for name, per_request in ("disflqa-writer", 1), ("disflqa", 1), ("disflqa", 16):
        with tempfile.TemporaryDirectory() as scratch, chdir(shutil.copytree(args.runs / name, Path(scratch, name))):
            checks += measure(texts, per_request)
    return verdict(checks)


if __name__ == "__main__":
    sys.exit(main())
