import json
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest
from support.commands import CLASSIC, read_jsonl, refusal, report, write_jsonl

from bytefalcon import files
from bytefalcon.corpus.splits import default_ratio, text_key
from bytefalcon.errors import UserError
from bytefalcon.packing import pack_writer
from bytefalcon.packing.framing import quote, unquote
from bytefalcon.packing.pack import ClassicPack, open_pack
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.paths import CORPUS, PACK, TOKENIZER
from bytefalcon.runtime.records import Record

FORMATS = pytest.mark.parametrize("form", ["records", "classic"])
HOLD_LOCK = "import sys, filelock\nwith filelock.FileLock(sys.argv[1]): print(flush=True); sys.stdin.read()"


def numbered(count, start=0):
    return [Record("Fix.", f"text {i} 👍", f"Text {i}.") for i in range(start, start + count)]


def pack(records, *flags):
    write_jsonl(CORPUS, [record._asdict() for record in records])
    return report("pack", *flags)


def held(split):
    return list(open_pack(PACK).records(split, ByteTokenizer.load(TOKENIZER)))


def data_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".json"}


@pytest.fixture
def classic_folder():
    shutil.copy(CLASSIC / "sync/after.jsonl", CORPUS)
    shutil.copytree(CLASSIC / "tokenizer", TOKENIZER)
    shutil.copytree(CLASSIC / "packed", PACK)


def test_every_record_comes_back_as_it_went_in():
    odd = [
        Record("", "", ""),
        Record(" spaced ", "a <pad> and an <eos>", "<output>"),
        Record("Fix.", "line\r\nends\u2028\x00", 'café ©\n\n"quoted"'),
    ]
    records = [*odd, *numbered(60)]
    packed = pack(records)
    assert sorted(held("train") + held("validation")) == sorted(records)
    assert (packed["train_records"], packed["validation_records"]) == (len(held("train")), len(held("validation")))
    assert open_pack(PACK).instruction == "Fix."
    assert report("audit-packed")["healthy"]


def test_the_index_describes_each_record():
    pack([Record("ab", "c👍", "defg"), Record("a", "bc👍", "defg"), Record("ab", "c👍", "")], "--validation-ratio", 0)
    train = open_pack(PACK).train
    assert train.lengths.tolist() == [[2, 2, 4], [1, 3, 4], [2, 2, 0]]
    assert train.ids(1)[2].tolist() == [10 + byte for byte in b"defg"]
    assert train.text_keys.tolist() == [text_key("c👍"), text_key("bc👍"), text_key("c👍")]
    keys = train.keys.tolist()
    assert len(set(keys)) == 3
    write_jsonl(CORPUS, [{"id": 7, "instruction": "a", "text": "bc👍", "output": "defg"}])
    report("pack")
    assert open_pack(PACK).train.keys.tolist() == [keys[1]]


def test_long_records_stay_and_are_counted():
    records = [Record("", "a" * size, "") for size in (11, 12, 13, 5000)]
    assert pack(records, "--context-length", 16, "--validation-ratio", 0)["too_long"] == 2
    assert held("train") == records


def test_a_small_corpus_has_validation_and_no_text_is_on_both_sides():
    records = numbered(200)
    pack([*records, *(record._replace(instruction="Other.", output="other") for record in records)])
    train, validation = ({record.text for record in held(split)} for split in ("train", "validation"))
    assert 10 <= len(validation) <= 30
    assert not train & validation


def test_records_with_no_text_are_split_by_their_instruction():
    assert 10 <= pack([Record(f"Task {i}", "", "Done") for i in range(200)])["validation_records"] <= 30


def test_the_default_share_falls_with_size():
    assert [default_ratio(n) for n in (1, 5000, 10_000, 100_000, 10**7)] == [0.1, 0.1, 0.05, 0.005, 0.005]


def test_a_trained_record_never_becomes_validation():
    trained = set()
    for count, ratio in [(300, 0.1), (6250, 0.08), (1000, 0.08)]:
        assert pack(numbered(count))["fingerprint"]["validation_ratio"] == ratio
        assert not trained & set(held("validation"))
        trained |= set(held("train"))


@pytest.mark.parametrize("ratio", [0.3, 0.1])  # 0.1 is also the default at first.
def test_a_chosen_ratio_is_remembered(ratio):
    pack(numbered(50))
    report("pack", "--validation-ratio", ratio)
    assert pack(numbered(5100))["fingerprint"]["validation_ratio"] == ratio


def test_a_pack_built_on_the_previous_one_equals_a_fresh_one(monkeypatch):
    monkeypatch.setattr(pack_writer, "CHUNK_BYTES", 2000)
    old = [*numbered(300), *(Record(f"Task {i}", "", "Done") for i in range(30))]
    pack(old)
    encoded, encode = [], pack_writer._encode_new

    def spy(lines, tokenizer):
        lines = list(lines)
        encoded.extend(lines)
        return encode(lines, tokenizer)

    monkeypatch.setattr(pack_writer, "_encode_new", spy)
    pack([*old[200:], *numbered(7, 1000), *old[:150:2], old[0]], "--validation-ratio", 0.3)
    assert len(encoded) == 7
    report("pack", "--output", "fresh", "--validation-ratio", 0.3)
    assert data_in(PACK) == data_in(Path("fresh"))


@FORMATS
def test_only_a_change_rebuilds(form):
    first = pack(numbered(50), "--format", form)
    fingerprint = open_pack(PACK).fingerprint
    (PACK / "edits.json").write_text("{}")
    again = report("pack")
    assert (first["rebuilt"], again["rebuilt"], again["created_at"]) == (True, False, first["created_at"])
    assert report("pack", "--force")["rebuilt"]
    assert open_pack(PACK).fingerprint == fingerprint
    assert report("pack", "--context-length", 64)["rebuilt"]
    assert pack(numbered(51))["fingerprint"]["format"] == first["fingerprint"]["format"]
    assert open_pack(PACK).fingerprint != fingerprint


@FORMATS
@pytest.mark.parametrize("damage", [None, lambda data: data[:-2], lambda data: b"x" + data[1:]])
def test_a_damaged_pack_is_not_current(form, damage):
    pack(numbered(50), "--format", form)
    whole = data_in(PACK)
    (PACK / "train.bin").unlink()
    if damage:
        (PACK / "train.bin").write_bytes(damage(whole["train.bin"]))
    assert report("pack")["rebuilt"]
    assert data_in(PACK) == whole


@FORMATS
def test_another_tokenizer_of_equal_size_is_noticed(form):
    for name, atom in [("one", "text"), ("two", "Text")]:
        Path("atoms.json").write_text(json.dumps({"tokens": [{"token": atom, "mode": "word"}]}))
        report("tokenizer", "--inventory", "atoms.json", "--output", name)
    pack(numbered(50), "--tokenizer", "one", "--format", form)
    with pytest.raises(UserError, match="another tokenizer"):
        open_pack(PACK).require_tokenizer(ByteTokenizer.load(Path("two")))
    assert report("pack", "--tokenizer", "two")["rebuilt"]
    assert set(open_pack(PACK).records("validation", ByteTokenizer.load(Path("two")))) < set(numbered(50))


def test_the_classic_format_is_written_byte_for_byte(classic_folder):
    shutil.rmtree(PACK)
    packed = report("pack", "--format", "classic", "--validation-ratio", 0.1)
    golden = json.loads((CLASSIC / "packed/packed_manifest.json").read_bytes())
    assert data_in(PACK) == data_in(CLASSIC / "packed")
    assert {key: packed[key] for key in golden} == {**golden, "created_at": packed["created_at"]}


def test_a_classic_pack_is_adopted_as_it_is(classic_folder):
    assert not report("pack")["rebuilt"]
    assert (PACK / "packed_manifest.json").read_bytes() == (CLASSIC / "packed/packed_manifest.json").read_bytes()
    open_pack(PACK).require_tokenizer(ByteTokenizer.load(CLASSIC / "checkpoint"))
    records, validation = [Record(**row) for row in read_jsonl(CORPUS)], held("validation")
    assert len(validation) == 7
    assert sorted(held("train") + validation) == sorted(r._replace(instruction=r[0].strip()) for r in records)

    assert pack([*records, *numbered(5)])["fingerprint"]["validation_ratio"] == 0.1
    assert isinstance(open_pack(PACK), ClassicPack)
    assert set(validation) <= set(held("validation"))
    assert report("pack", "--format", "records")["fingerprint"]["packing_version"] == 3


@pytest.mark.parametrize(
    "record", [Record("", "", ""), Record('Say "hi"', '"a"', 'b"'), Record("Fix.", '"a"\n\n"b"', '"A."\n\n"B."')]
)
def test_the_quoted_form_can_be_read_back(record):
    assert unquote(quote(record)) == record


def test_a_corpus_that_leaves_nothing_to_train_on_is_refused():
    assert "no corpus" in refusal("pack")
    CORPUS.write_text("\n")
    assert "no records" in refusal("pack")
    unlucky = next(record for record in numbered(100) if text_key(record.text) < 0.1 * 2**64)
    write_jsonl(CORPUS, [unlucky._asdict()])
    assert "--validation-ratio 0" in refusal("pack")
    assert not PACK.exists()
    assert report("pack", "--validation-ratio", 0)["train_records"] == 1


def test_a_broken_line_is_named_and_the_old_pack_stays():
    pack(numbered(50))
    before = data_in(PACK)
    with CORPUS.open("a") as file:
        file.write('\n{"text": "no output"}\n')
    sentence = refusal("pack")
    assert "rewrite.jsonl" in sentence
    assert "line 52" in sentence.lower()
    assert data_in(PACK) == before


def test_a_corpus_saved_on_windows_packs_the_same():
    pack(numbered(50))
    before = held("train")
    CORPUS.write_bytes(b"\xef\xbb\xbf" + CORPUS.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    assert report("pack")["rebuilt"]
    assert held("train") == before


def test_an_output_that_holds_other_things_is_refused():
    pack(numbered(50))
    (PACK / "notes.txt").write_text("mine")
    assert "notes.txt" in refusal("pack", "--force")
    assert (PACK / "notes.txt").read_text() == "mine"
    for output in (".", CORPUS):
        assert "folder of its own" in refusal("pack", "--output", output)
    assert len(read_jsonl(CORPUS)) == 50


def test_files_that_only_share_our_names_are_not_replaced_unasked():
    write_jsonl(CORPUS, [record._asdict() for record in numbered(50)])
    Path("theirs").mkdir()
    Path("theirs/train.bin").write_text("another program's")
    assert "--force" in refusal("pack", "--output", "theirs")
    assert Path("theirs/train.bin").read_text() == "another program's"


def test_a_pack_from_a_later_release_is_left_alone():
    pack(numbered(50))
    (PACK / "packed_manifest.json").write_text('{"fingerprint": {"packing_version": 4}}')
    assert "upgrade" in refusal("pack")


def test_two_commands_do_not_write_one_pack(monkeypatch):
    pack(numbered(50))
    monkeypatch.setattr(files, "LOCK_WAIT_SECONDS", 0)
    lock_path = PACK.resolve().with_name(f".{PACK.name}.lock")
    holder = subprocess.Popen([sys.executable, "-c", HOLD_LOCK, lock_path], stdin=PIPE, stdout=PIPE)
    with holder:
        holder.stdout.readline()
        assert "Another command" in refusal("pack", "--force")
