import json
import shutil

import numpy as np
import pytest
from support.commands import CLASSIC, call, refusal, report, write_jsonl

from bytefalcon.cli.packing import AUDIT_PACKED
from bytefalcon.corpus.splits import text_key
from bytefalcon.paths import CORPUS, PACK, TOKENIZER


@pytest.fixture(params=["records", "classic", "written by the classic script"])
def packed(request):
    shutil.copy(CLASSIC / "sync/after.jsonl", CORPUS)
    shutil.copytree(CLASSIC / "tokenizer", TOKENIZER)
    if request.param in ("records", "classic"):
        report("pack", "--format", request.param, "--validation-ratio", 0.1)
    else:
        shutil.copytree(CLASSIC / "packed", PACK)


def failed_audit(*flags):
    result = call("audit-packed", *flags)
    audit = json.loads(result.out)
    assert (result.status, audit["healthy"]) == (1, False)
    assert "bytefalcon pack" in AUDIT_PACKED.summary(audit)
    return audit


def overwrite(position, value, name="train.bin"):
    ids = np.fromfile(PACK / name, "<u2")
    ids[position] = value
    ids.tofile(PACK / name)


def test_a_sound_pack_is_healthy(packed):
    audit = report("audit-packed")
    assert (audit["healthy"], audit["dangerous_reserved_tokens"], audit["vocab_size"]) == (True, {}, 271)
    assert sum(split["records"] for split in audit["splits"].values()) == 77
    assert audit["splits"]["train"]["tokens"] == (PACK / "train.bin").stat().st_size // 2
    assert AUDIT_PACKED.summary(audit).endswith("Next: bytefalcon train")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-3]),
        lambda path: path.write_bytes(path.read_bytes() * 2),
        lambda path: path.write_bytes(bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:]),
    ],
    ids=["deleted", "emptied", "cut", "doubled", "one bit"],
)
def test_damage_to_any_file_fails(packed, damage):
    for path in sorted(set(PACK.iterdir()) - {PACK / "edits.json"}):  # That one is only a cache.
        if whole := path.read_bytes():
            damage(path)
            failed_audit()
            path.write_bytes(whole)


def test_a_manifest_that_lacks_a_key_or_miscounts_fails(packed):
    path = PACK / "packed_manifest.json"
    whole = json.loads(path.read_bytes())
    for change in [{"fingerprint": None}, {"train_tokens": "5"}, {"validation_records": 1}, {"data": None}]:
        path.write_text(json.dumps(whole | change))
        failed_audit()


def test_reserved_and_invalid_ids_are_counted(packed):
    overwrite([3, 4, 5, 6], [0, 0, 3, 271])
    audit = failed_audit()
    assert audit["dangerous_reserved_tokens"] == {"<pad>": 2, "<unk>": 1}
    assert audit["splits"]["train"]["invalid_token_ids"] == 1


@pytest.mark.parametrize(("position", "value"), [(3, 2), (-1, 75), (3, 10 + 0xFF), (-2, 75)])
def test_a_classic_stream_is_checked_without_its_corpus(position, value):
    shutil.copytree(CLASSIC / "packed", PACK)
    flags = ("--tokenizer", CLASSIC / "tokenizer")
    assert report("audit-packed", *flags)["splits"]["train"]["control_token_counts"] == {"<eos>": 70}
    overwrite(position, value)
    failed_audit(*flags)


def test_another_tokenizer_fails(packed):
    report("tokenizer", "--output", "other")
    assert "another tokenizer" in failed_audit("--tokenizer", "other")["problems"][0]


def test_a_missing_folder_is_not_healthy():
    assert "no pack" in refusal("audit-packed", "--tokenizer", CLASSIC / "tokenizer")


def test_lengths_near_duplicates_and_conflicts_are_reported():
    def on_side(text, validation):
        variants = (text + "!" * marks for marks in range(99))
        return next(v for v in variants if (text_key(v) < 0.4 * 2**64) == validation)

    trained = on_side("the quick brown fox jumps over the lazy dog", False)
    twin = on_side("The quick brown fox jumps over the hazy dog", True)
    stranger = on_side("nothing like it was ever seen", True)
    rows = [("A", trained, "1"), ("A", trained, "2"), ("B", trained, "3"), ("A", twin, "4")]
    rows += [("A", stranger, "5" * 200), ("B", trained, "3")]
    write_jsonl(CORPUS, [{"instruction": i, "text": t, "output": o} for i, t, o in rows])
    report("pack", "--validation-ratio", 0.4, "--context-length", 128)

    audit = report("audit-packed")
    assert audit["near_duplicates"] == {"checked": 2, "count": 1, "examples": [{"validation": twin, "train": trained}]}
    assert audit["conflicts"] == {
        "count": 1,
        "examples": [{"instruction": "A", "text": trained, "outputs": ["1", "2"]}],
    }
    assert audit["lengths"]["output"] == {"min": 1, "median": 1, "p95": 200, "max": 200}
    assert (audit["lengths"]["record"]["max"], audit["lengths"]["too_long"]) == (len(stranger) + 205, 1)
