"""Store a working folder after `cycle --base --distill`, with its base in a hub cache: make_distilled NAME"""

import json
import sys
from pathlib import Path

import huggingface_hub.constants

from bytefalcon import Rewriter
from support import bases
from support.archives import new_fixture, store_folder
from support.commands import report, write_jsonl

REVISION = "0" * 40
SHAPE = "--kind=editor", "--size=10k", "--hidden-size=8", "--layers=2", "--device=cpu", "--dtype=fp32"


def main(name):
    with new_fixture(f"distilled/{name}") as archive:
        huggingface_hub.constants.HF_HUB_CACHE = "hub"
        cached = Path("hub/models--tests--tiny")
        bases.save(cached / "snapshots" / REVISION, steps=300)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text(REVISION)
        write_jsonl("new/a.jsonl", bases.fillers(60))
        write_jsonl("new/b.jsonl", [each | {"output": None} for each in bases.fillers(150, seed=1)])
        result = report("cycle", "--inbox=new", "--base=tests/tiny", "--distill", *SHAPE, "--additional-steps=50")
        texts = [each["text"] for each in bases.fillers(4, seed=2)]
        models = result["model"], next(Path("runs").glob(".teacher-*/final")).as_posix()
        rewrites = {folder: Rewriter.load(folder, "cpu").rewrite(texts) for folder in models}
        store_folder(archive, without="checkpoints")
        expected = {"texts": texts, "rewrites": rewrites, "labels": result["distillation"]["labels"]}
        archive.writestr("expected.json", json.dumps(expected))
    print(expected)


if __name__ == "__main__":
    main(sys.argv[1])
