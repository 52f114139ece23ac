"""Store a tiny working folder in today's formats, for every later release to open: make_workspace NAME"""

import json
import sys
import zipfile
from pathlib import Path

from bytefalcon import Rewriter
from support.archives import new_fixture, store_folder
from support.commands import report, write_jsonl
from support.toys import fillers, sentences

SHAPE = "--size=20k", "--hidden-size=8", "--layers=4", "--device=cpu", "--dtype=fp32", "--log-every=50"
TEXTS = ["red um cat dug", "um old owl um"]


def main(name):
    with new_fixture(f"workspaces/{name}", zipfile.ZIP_DEFLATED) as archive:
        write_jsonl("new/pairs.jsonl", [{"before": row["text"], "after": row["output"]} for row in fillers(80)])
        write_jsonl("notes/a.jsonl", [{"text": " ".join(words)} for words in sentences(40)])
        Path("special_tokens.json").write_text('{"tokens": [{"token": "->"}]}')
        report("sync-data", "--inbox", "new", "--instruction", "Tidy.")
        report("sync-data", "--inbox", "notes", "--plain-text", "notes")
        report("tokenizer", "--learn", 10)
        report("pack", "--test-ratio", 0.1)
        report("cycle", "--inbox", "new", *SHAPE, "--output", "runs/editor", "--additional-steps", 40)
        words = "train", *SHAPE, "--output", "runs/writer", "--max-steps", 400, "--batch-size", 8, "--experts", 2
        stopped = report(*words, "--stop-at", 395)["final_checkpoint"]
        rewrites = {
            folder: [each.at(0) for each in Rewriter.load(folder, "cpu").propose([(None, text) for text in TEXTS])]
            for folder in ("runs/editor/best", stopped)
        }
        store_folder(archive)
        ended = report(*words)
        last = {"last_step": ended["step"], "last_losses": ended["source_losses"]}
        archive.writestr("expected.json", json.dumps({"texts": TEXTS, "rewrites": rewrites, **last}))
    print(rewrites)


if __name__ == "__main__":
    main(sys.argv[1])
