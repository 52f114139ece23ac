"""How long the page takes, in Chromium, from Enter on a typed answer until the visible guesses are the new ones.

    python benchmarks page SHEETS [--rows 2000] [--answers 25] [--only NAME ...]

SHEETS has CSV files of a text and its right output. Each is repeated or cut to so many rows, and loses its outputs. One
answer is typed every two seconds, so the cycles that check them run meanwhile, as they would.
"""

import argparse
import csv
import re
import shutil
import subprocess
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from harness import PROGRAM, print_table
from playwright.sync_api import Browser, Page, expect, sync_playwright

SECONDS_BETWEEN = 2.0
HEADER = "sheet", "to open, s", "to pick a column, s", "an answer: median, s", "slowest, s", "to count the doubts, s"


def timed_answer(page: Page, line: int, answer: str) -> float:
    """A cell counts as the user's only in rows that the server made after it had learned that answer."""
    cell = page.locator(f"#grid tbody tr:has(> th:text-is('{line}')) td.answer")
    cell.click()
    page.keyboard.insert_text(answer)
    start = time.perf_counter()
    with page.expect_response(lambda reply: reply.url.endswith("/rows") and _has_taught(reply.json(), line)):
        page.keyboard.press("Enter")
    page.evaluate("new Promise(requestAnimationFrame)")
    return time.perf_counter() - start


def _has_taught(view: dict, line: int) -> bool:
    return any(row["line"] == line and row["cells"][0]["is_answered"] for row in view["rows"])


def measure(browser: Browser, source: Path, args: argparse.Namespace, home: Path) -> tuple[str, ...]:
    with source.open(newline="", encoding="utf-8") as file:
        pairs = list(csv.reader(file))[1:]
    with (sheet := home / source.name).open("w", newline="", encoding="utf-8") as file:
        texts = (text + " " * (at // len(pairs)) for at, (text, _) in enumerate(cycle(pairs)))  # No two are the same.
        csv.writer(file).writerows([("Order", "Entry"), *enumerate(islice(texts, args.rows))])
    piped = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, "serve", "--port", "0"], cwd=home, text=True, **piped) as server:
        try:
            (page := browser.new_page()).goto(re.search(r"http://[\d.:]+", server.stderr.readline())[0])
            marks = [time.perf_counter()]
            page.set_input_files("#file", sheet)
            page.get_by_label("Clean Entry").wait_for()
            marks.append(time.perf_counter())
            page.get_by_label("Clean Entry").click()
            page.locator("textarea:focus").wait_for()
            marks.append(time.perf_counter())
            waits = []
            for line, (_, answer) in enumerate(pairs[: args.answers], 2):
                time.sleep(SECONDS_BETWEEN if waits else 0)
                waits.append(timed_answer(page, line, answer))
            start = time.perf_counter()
            expect(page.locator("#show-doubts")).to_contain_text("left", timeout=300_000)
            seconds = marks[1] - marks[0], marks[2] - marks[1], median(waits), max(waits), time.perf_counter() - start
            page.close()
        finally:
            server.terminate()
    return source.stem, *(f"{own:.2f}" for own in seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sheets", type=Path)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--answers", type=int, default=25)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    args = parser.parse_args()
    sources = [path for path in sorted(args.sheets.glob("*.csv")) if path.stem in (args.only or [path.stem])]
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print_table(HEADER, (measure(browser, path, args, Path(tempfile.mkdtemp(dir=scratch))) for path in sources))


if __name__ == "__main__":
    main()
