"""Store a working folder with a log-linear model of clean text, for every later release to open: make_words NAME"""

import sys
from pathlib import Path

from support.archives import new_fixture, store_folder
from support.commands import report, write_jsonl

WORDS = "žaba čas šola miza hiša voda reka noč luč žito mačka riba košara čebela".split()  # noqa: SIM905


def main(name):
    with new_fixture(f"words/{name}") as archive:
        Path("new").mkdir()
        Path("new/clean.txt").write_text("\n".join(f"{one}x {other}x" for one in WORDS for other in WORDS[:3]), "utf-8")
        report("cycle", "--inbox", "new", "--restore", "accents", "--kind", "loglinear")
        write_jsonl("texts.jsonl", [{"text": text} for text in ("hisax lucx nocx", "mackax cebelx", "ribax vodax")])
        report("rewrite", "--input", "texts.jsonl", "--output", "expected.jsonl", "--confidence", "--min-confidence", 0)
        store_folder(archive)


if __name__ == "__main__":
    main(sys.argv[1])
