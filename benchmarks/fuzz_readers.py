"""Coverage-guided fuzzing of the readers. Needs `pip install atheris`.

    python benchmarks fuzz_readers -max_total_time=600

Any bytes under any text extension must give records or a UserError. Records must survive a trip through the
corpus, and a file that was rewritten must still hold the same examples.
"""

import gzip
import io
import sys
import tempfile
from contextlib import redirect_stderr, suppress
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

with atheris.instrument_imports(include=["bytefalcon"]):
    from bytefalcon.errors import UserError
    from bytefalcon.formats.jsonl import format_line, parse_line, read_corpus
    from bytefalcon.formats.reader import read_examples
    from bytefalcon.formats.reading import Columns, Reading
    from bytefalcon.rewriting.assignment import Assignment
    from bytefalcon.rewriting.files import Pass, add_predictions
    from bytefalcon.runs import Origin

EXTENSIONS = [".jsonl", ".json", ".csv", ".tsv", ".txt", ".src"]
READINGS = [Reading(), Reading(Columns("a", "b")), Reading(Columns("2", "1")), Reading(encoding="cp1251")]
SEEDS = {
    ".jsonl": [
        '{"instruction":"Fix.","text":"a \\u00e9","output":1.50,"id":[1,{"x":null}]}\n{"a":"x","b":true}\n',
        '{"messages":[{"role":"system","content":"s"},{"role":"user","content":[{"text":"q"}]},'
        '{"role":"assistant","content":"a"}]}\n{"conversations":[{"from":"gpt","value":"v"}]}\n',
    ],
    ".json": [
        '[\n{"instruction":"i","input":"","output":"o"},\n{"prompt":"p","completion":"c"}]',
        '{"v":1,"data":[{"before":"a","after":"b"}],"more":[]}',
        '{"k1":{"a":"x","b":"y"},"k2":{"source":"x","target":"y"}}',
    ],
    ".csv": ['Title\n\nid,Text,Output\r\n1,"a, ""b""\nc",café\r\n', "sep=;\na;b\nx y.;z\n", "a b., c d.\n"],
    ".tsv": ['he said "hi"\tHe said hi.\n"x\ty\n', "original\tcorrected\na\tb\n"],
    ".txt": ["one line\n\nanother\n", "source\ttarget\na\tb\n"],
    ".src": ["one\ntwo\n"],
}


def try_file(folder: Path, data: bytes) -> None:
    """The first byte picks the extension and the flags; the rest is the file."""
    choice, extension = divmod(data[0] if data else 0, len(EXTENSIONS))
    path, reading = folder / f"in{EXTENSIONS[extension]}", READINGS[choice % len(READINGS)]
    path.write_bytes(data[1:])
    records = None
    with redirect_stderr(io.StringIO()):
        with suppress(UserError):
            list(read_corpus(path))
        with suppress(UserError):
            records = list(read_examples(path, reading))
        for record in records or []:
            assert parse_line(format_line(record, {})) == record
        target = path.with_stem("out")
        origin = Origin(path.with_name("corpus.jsonl"), path.with_name("work"))
        task = Assignment(
            lambda rows: [{"prediction": '=a,"b"', "review": "", "changes": []} for _ in rows],
            ["prediction"],
            origin=origin,
        )
        try:
            add_predictions(path, target, [Pass(reading, task)])
        except UserError:
            return
        if records and path.suffix in (".json", ".jsonl") and b"prediction" not in data:
            with suppress(UserError):  # One more key can make a layout unclear, but never another layout.
                assert list(read_examples(target, reading)) == records


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, seeds = Path(scratch), Path(scratch, "seeds")
        seeds.mkdir()
        (folder / "in.tgt").write_text("One.\nTwo.\n")
        for extension, texts in SEEDS.items():
            for number, text in enumerate(texts):
                forms = [text.encode(name) for name in ("utf-8", "utf-16", "cp1252")]
                for form, content in enumerate([*forms, gzip.compress(forms[0], mtime=0)]):
                    first = bytes([EXTENSIONS.index(extension)])
                    (seeds / f"{number}-{form}{extension}").write_bytes(first + content)
        atheris.Setup([sys.argv[0], "-timeout=10", *sys.argv[1:], str(seeds)], lambda data: try_file(folder, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
