"""Time and memory of each reader of documents and sheets, at a usual size and at ten times that.

    python benchmarks documents [--paragraphs 2000]

Each runs in a process of its own, with a stand-in model that changes a word. Exits with 1 if growth is not linear.
It takes about nine minutes, most of them in tracing memory.
"""

import argparse
import random
import resource
import sys
import tempfile
import time
import tracemalloc
from collections import deque
from collections.abc import Callable
from pathlib import Path

import openpyxl
from harness import ROOT, Check, apart, print_table, verdict

sys.path.insert(0, str(ROOT))
sys.path.insert(0, str(ROOT / "tests"))

from support.word import paragraph, run, save_word

from bytefalcon.evaluation.report import evaluate
from bytefalcon.formats.documents.pairing import passages
from bytefalcon.formats.reader import Reading, read_examples
from bytefalcon.rewriting.assignment import Assignment
from bytefalcon.rewriting.files import Pass, add_predictions
from bytefalcon.runs import Origin
from bytefalcon.runtime.changes import taught_changes
from bytefalcon.runtime.records import Record

Work = Callable[[], object]
MOST_GROWTH = 15


def restyled(text: str) -> str:
    return text.replace("color", "colour")


def paragraphs(count: int) -> list[str]:
    draw = random.Random(0)
    words = ["".join(draw.choices("etaoinshrdlué", k=draw.randint(2, 7))) for _ in range(5000)] + ["color"] * 200
    return [" ".join(draw.choices(words, k=30)) + "." for _ in range(count)]


def edited(texts: list[str]) -> list[str]:
    """A tenth of them are gone, in one piece, and so is every twentieth."""
    return [restyled(text) for at, text in enumerate(texts) if at % 20 and not 0.4 < at / len(texts) < 0.5]


def stand_in(prompts: list[tuple[str, str]]) -> list[dict]:
    return [{"review": "", "changes": taught_changes(text, restyled(text))} for _, text in prompts]


def rewriting(path: Path, text: str | None = None) -> Work:
    if text:
        path.write_text(text, encoding="utf-8")
    task = Assignment(stand_in, ["prediction"], Origin.usual(path.parent))
    return lambda: add_predictions(path, path.with_stem("out"), [Pass(Reading(), task)])


def markdown(folder: Path, texts: list[str]) -> Work:
    return rewriting(folder / "a.md", "".join(f"- *{text}* See `color`\n  and [it](color.html).\n\n" for text in texts))


def subtitles(folder: Path, texts: list[str]) -> Work:
    cues = (
        f"{n}\n00:00:01,000 --> 00:00:02,000\n<i>{text[:40]}\n{text[40:80]}</i>\n\n" for n, text in enumerate(texts)
    )
    return rewriting(folder / "a.srt", "".join(cues))


def word(folder: Path, texts: list[str]) -> Work:
    """At 16 paragraphs to a page. Its tree is not on Python's heap, so its memory is the process's."""
    save_word(folder / "a.docx", [paragraph(run(text[:50]), run(text[50:], "<w:i/>")) for text in texts])
    return rewriting(folder / "a.docx")


def two_versions(folder: Path, texts: list[str]) -> Work:
    for side, own in ("before", texts), ("after", edited(texts)):
        (folder / side).mkdir()
        (folder / side / "a.md").write_text("\n\n".join(own), encoding="utf-8")
    return lambda: deque(read_examples(folder / "before/a.md", Reading()), 0)


def long_record(folder: Path, texts: list[str]) -> Work:
    return lambda: passages(Record("", "\n\n".join(texts), "\n\n".join(edited(texts))))


def workbook(folder: Path, texts: list[str]) -> Work:
    book = openpyxl.Workbook()
    book.active.append(["text", "output"])
    for number, text in enumerate(texts, 2):
        book.active.append([text, number / 7])
        book.active.cell(number, 2).number_format = '"$"#,##0.00'
    book.save(folder / "a.xlsx")
    return lambda: deque(read_examples(folder / "a.xlsx", Reading()), 0)


def scoring_one_record(folder: Path, texts: list[str]) -> Work:
    text = " ".join(texts[::2])
    outputs = (restyled(text) + "!" * turn for turn in range(3))  # Another each time, as scores are cached.
    return lambda: evaluate([Record("", text, output := next(outputs))], [output.replace("ea", "ee")], None)


def measure(prepare: Callable[[Path, list[str]], Work], count: int) -> tuple[float, float]:
    """CPU seconds, and the peak of Python's heap in MB. A first run loads what is imported late."""
    with tempfile.TemporaryDirectory() as folder:
        work = prepare(Path(folder), paragraphs(count))
        work()
        start = time.process_time()
        work()
        seconds = time.process_time() - start
        if prepare is word:
            return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        tracemalloc.start()
        work()
        return seconds, tracemalloc.get_traced_memory()[1] / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paragraphs", type=int, default=2000)
    count = parser.parse_args().paragraphs
    rows, checks = [], []
    for prepare in markdown, subtitles, word, two_versions, long_record, workbook, scoring_one_record:
        name = prepare.__name__.replace("_", " ")
        usual, large = apart(measure, prepare, count), apart(measure, prepare, 10 * count)
        rows.append((name, f"{usual[0]:.2f}", f"{large[0]:.2f}", f"{usual[1]:.1f}", f"{large[1]:.1f}"))
        growth = max(large[0] / usual[0], large[1] / usual[1])
        is_linear = growth <= MOST_GROWTH
        checks.append(Check(f"{name}: growth", f"{growth:.1f}x", f"at most {MOST_GROWTH}x", is_linear, is_promise=True))
    print_table(("work", "s", "s at ten times", "MB", "MB at ten times"), rows)
    return verdict(checks)


if __name__ == "__main__":
    sys.exit(main())
