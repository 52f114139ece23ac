"""Store a working folder with runs side by side, as a release leaves it: make_runs NAME PROGRAM [KIND ...]

PROGRAM is that release's bytefalcon.py. Each KIND, which may be followed by flags, gets a run too.
"""

import json
import subprocess
import sys
from pathlib import Path

from support.archives import new_fixture, store_folder
from support.commands import read_jsonl, write_jsonl
from support.toys import fillers

TINY = "--hidden-size=8 --layers=2 --device=cpu --dtype=fp32 --keep-checkpoints=1 --batch-size=16"
CLASSIC = "--heads=2 --kv-heads=1 --attention-every=2 --embedding-size=8 --ffn-latent-size=2 --memory-size=4"


def main(name, program, *kinds):
    def run(words):
        return json.loads(subprocess.check_output([sys.executable, program, *words.split(), "--json"]))

    def rewrites(flags):
        run(f"rewrite --input texts.jsonl --output out.jsonl --confidence --min-confidence 0 {flags}")
        return read_jsonl("out.jsonl")

    cycle = f"cycle --inbox new {TINY}"
    with new_fixture(f"runs/{name}") as kept:
        write_jsonl("texts.jsonl", [{"text": row["text"]} for row in fillers(3, seed=7)])
        write_jsonl("new/a.jsonl", fillers(120))
        run(f"{cycle} {CLASSIC} --target-parameters=10000 --output runs/classic --packed classic --additional-steps 2")
        run(f"{cycle} --kind writer --size 20k --additional-steps 10")
        editor = f"{cycle} --kind editor --size 10k"
        assert run(f"{editor} --additional-steps 25")["promoted"]
        write_jsonl("new/b.jsonl", fillers(40, seed=1))
        assert run(f"{editor} --additional-steps 60")["promoted"]
        for kind in kinds:
            run(f"cycle --inbox new --kind {kind} --output runs/{kind.split()[0]}")
        run(f"{editor} --output runs/unfinished --additional-steps 9 --stop-at 4")
        flags = ["", *(f"--model {run.as_posix()}" for run in sorted(Path("runs").glob("*/")))]
        expected = {"rewrites": {each: rewrites(each) for each in flags}}
        store_folder(kept)
        expected["last_loss"] = run("cycle --inbox new --output runs/unfinished")["train"]["validation_loss"]
        kept.writestr("expected.json", json.dumps(expected))


if __name__ == "__main__":
    main(sys.argv[1], str(Path(sys.argv[2]).resolve()), *sys.argv[3:])
