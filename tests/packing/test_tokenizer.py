import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import CLASSIC, ROOT, call, refusal, report

from bytefalcon.errors import UserError
from bytefalcon.packing.framing import CONTROL_COUNT, CONTROL_NAMES, EOS
from bytefalcon.packing.tokenizer import ByteTokenizer, build_tokenizer

ENCODINGS = json.loads((CLASSIC / "expected.json").read_bytes())["encodings"]

WORDS = ["the", "then", "naïve", "a b"]
ANYWHERE = ["café", "cafÃ©", "©", "£", "£5", "Ġx", "#", ">>", "os>", "<e", "->", "-->", "👍", "👍🏽", "é é", ".*"]
PIECES = [*WORDS, *ANYWHERE, *CONTROL_NAMES, " ", "_", "é", "\u0301", "7", "\r\n", "\x00", "日"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


def write_inventory(path, anywhere=(), words=()):
    entries = [{"token": t, "mode": "word"} for t in words] + [{"token": t, "mode": "any"} for t in anywhere]
    Path(path).write_text(json.dumps({"tokens": entries}))
    return Path(path)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Our reading, and that of transformers, of a tokenizer with atoms that overlap and look like bytes."""
    from transformers import AutoTokenizer

    folder = tmp_path_factory.mktemp("awkward")
    build_tokenizer(write_inventory(folder / "atoms.json", ANYWHERE, WORDS), folder / "tokenizer", 512)
    return ByteTokenizer.load(folder / "tokenizer"), AutoTokenizer.from_pretrained(folder / "tokenizer")


@given(texts)
def test_any_text_round_trips_without_a_control_id(awkward, text):
    ours, _ = awkward
    ids = ours.encode(text)
    assert ours.decode(ids) == text
    assert min(ids, default=CONTROL_COUNT) >= CONTROL_COUNT


@given(st.lists(texts, min_size=1, max_size=5))
def test_texts_encoded_together_get_the_ids_that_transformers_gives_each(awkward, batch):
    ours, theirs = awkward
    expected = theirs(batch)["input_ids"]
    ids, lengths = ours.encode_many([text.encode() for text in batch])
    assert lengths.tolist() == [len(row) for row in expected]
    assert ids.tolist() == [i for row in expected for i in row]
    assert [ours.encode(text) for text in batch] == expected


@pytest.mark.parametrize("text", PIECES)
def test_transformers_skips_control_ids_and_nothing_else(awkward, text):
    ours, theirs = awkward
    assert theirs.encode(text) == ours.encode(text)
    assert theirs.decode([*ours.encode(text), EOS], skip_special_tokens=True) == text


def test_transformers_knows_the_control_ids_and_the_context(awkward):
    ours, theirs = awkward
    assert [theirs.pad_token_id, theirs.bos_token_id, theirs.eos_token_id, theirs.unk_token_id] == [0, 1, 2, 3]
    assert (len(theirs), theirs.model_max_length) == (ours.vocab_size, 512)


def test_the_classic_inventory_gives_the_classic_ids():
    built = report("tokenizer", "--inventory", CLASSIC / "special_tokens.json", "--output", "t")
    assert (built["vocab_size"], built["byte_rows"], built["universal_special_surfaces"]) == (271, 256, 5)
    assert built["byte_id_map"]["65"] == 75
    assert built["control_tokens"]["<byte_end>"] == 9
    assert built == json.loads(Path("t/byte_tokenizer_report.json").read_bytes())
    tokenizers = [ByteTokenizer.load(f) for f in (Path("t"), CLASSIC / "tokenizer", CLASSIC / "checkpoint")]
    assert len({tokenizer.fingerprint for tokenizer in tokenizers}) == 1
    for tokenizer in tokenizers:
        assert {text: " ".join(map(str, tokenizer.encode(text))) for text in ENCODINGS} == ENCODINGS


def test_our_inventory_is_atomic_and_fits_384_rows():
    built = report("tokenizer")
    assert built["vocab_size"] == 266 + len(json.loads((ROOT / "special_tokens.json").read_bytes())["tokens"])
    assert built["vocab_size"] <= 384
    assert built["universal_specials_atomic"]
    assert all(audit["ok"] for audit in [*built["roundtrip_audits"], built["fallback_audit"]])


def test_an_atom_spelled_like_a_byte_stays_bytes_and_is_reported():
    built = report("tokenizer", "--inventory", write_inventory("atoms.json", ["©", "#", "café", "café"]))
    assert (built["left_as_bytes"], built["universal_specials_atomic"]) == (["©"], False)
    assert ByteTokenizer.load(built["output"]).encode("©café") == [10 + 0xC2, 10 + 0xA9, 266]


def test_the_current_folders_inventory_comes_first_and_new_ids_are_announced():
    report("tokenizer")
    assert call("tokenizer").err == ""
    write_inventory("special_tokens.json", ["->"])
    result = call("tokenizer")
    assert json.loads(result.out)["vocab_size"] == 267
    assert "pack again" in result.err


def test_a_saved_copy_is_the_same_file(folder):
    ByteTokenizer.load(CLASSIC / "tokenizer").save(folder)
    assert (folder / "tokenizer.json").read_bytes() == (CLASSIC / "tokenizer/tokenizer.json").read_bytes()


def test_half_a_character_is_replaced_on_the_way_out_and_refused_on_the_way_in(awkward):
    ours, _ = awkward
    assert ours.decode(ours.encode("a日")[:-1]) == "a\ufffd"
    with pytest.raises(UserError, match=re.escape("U+D83D")):
        ours.encode("a\ud83d")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("{}", "no list of tokens"),
        ('{"tokens": [{"token": "a b"}, {"token": ""}]}', "Entry 2"),
        ('{"tokens": [7]}', "Entry 1"),
        ('{"tokens": [{"token": "\\ud83d"}]}', "Entry 1"),
    ],
)
def test_a_bad_inventory_is_refused(content, cause):
    Path("atoms.json").write_text(content)
    sentence = refusal("tokenizer", "--inventory", "atoms.json")
    assert cause in sentence
    assert "atoms.json" in sentence


@pytest.mark.parametrize("content", ["", "[]", '{"model": {"vocab": {"a": 0}, "merges": []}}'])
def test_a_missing_damaged_or_foreign_tokenizer_is_refused(content):
    assert "no tokenizer in ." in refusal("audit-packed", "--tokenizer", ".")
    Path("tokenizer.json").write_text(content)
    assert "is not a ByteFalcon tokenizer" in refusal("audit-packed", "--tokenizer", ".")


def test_a_folder_with_other_files_is_not_replaced():
    Path("model").mkdir()
    Path("model/model.pt").write_text("weights")
    assert "model.pt" in refusal("tokenizer", "--output", "model")
    assert [path.name for path in Path("model").iterdir()] == ["model.pt"]
