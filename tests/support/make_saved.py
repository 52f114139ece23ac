"""Store a folder from `Rewriter.save`, for every later release to open: make_saved NAME"""

import json
import sys
from pathlib import Path

import bytefalcon
from support.archives import new_fixture, store_folder
from support.sheets import names


def main(name):
    with new_fixture(f"saved/{name}") as archive:
        rewriter = bytefalcon.learn([*names(20), ("the boss", "Ada Berg")])
        rewriter.save("tidy")
        texts = ["the boss", *(text for text, _ in names(8, seed=1))]
        rewrites = dict(zip(texts, rewriter.rewrite(texts), strict=True))
        Path("expected.json").write_text(json.dumps({"rewrites": rewrites, "score": rewriter.score._asdict()}))
        store_folder(archive)


if __name__ == "__main__":
    main(sys.argv[1])
