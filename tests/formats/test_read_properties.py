"""Seeded properties of the reader that `sync-data`, `eval` and `rewrite` share."""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bytefalcon.errors import UserError
from bytefalcon.formats.jsonl import format_line, read_corpus
from bytefalcon.formats.reader import Reading, read_examples
from bytefalcon.runtime.records import Record

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
awkward = st.sampled_from("\"\\,;\t\r\n {}[]\x1f\x85\u2028'=é😀")
text = st.text(awkward | st.characters(codec="utf-8", exclude_characters="\0\ufeff"), max_size=12)
cell = text.filter(str.strip)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"])


def read(name, content):
    Path(name).write_bytes(content)
    return list(read_examples(Path(name), Reading()))


@in_one_folder
@given(st.lists(st.builds(Record, text, text, text), min_size=1, max_size=4), encodings, st.booleans(), st.data())
def test_any_records_survive_any_shape_of_json(records, encoding, escaped, data):
    rows = [record._asdict() for record in records]
    shape = data.draw(st.sampled_from([None, rows, {"data": rows}, dict(enumerate(rows))]))
    if shape is None:
        content = "\r\n".join(json.dumps(row, ensure_ascii=escaped) for row in rows)
    else:
        content = json.dumps(shape, ensure_ascii=escaped, indent=data.draw(st.sampled_from([None, 0, 2])))
    assert read("a.json", content.encode(encoding)) == records


@in_one_folder
@given(st.lists(st.builds(Record, text, cell, cell), max_size=4), encodings, st.sampled_from(",;\t|"))
def test_any_records_survive_any_separator(records, encoding, separator):
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([Record._fields, *records])
    assert read("a.csv", content.getvalue().encode(encoding)) == records


@in_one_folder
@given(st.lists(st.builds(Record, text, text, text), max_size=4))
def test_any_records_survive_the_corpus(records):
    Path("rewrite.jsonl").write_bytes(b"".join(format_line(record, {"id": 1}) for record in records))
    assert list(read_corpus(Path("rewrite.jsonl"))) == records


@in_one_folder
@given(
    st.sampled_from(["a.jsonl", "a.json", "a.csv", "a.tsv", "a.txt", "a.xlsx", "a.parquet"]),
    st.sampled_from([b"", b'[{"text":"a","output":"b"}', b"text,output\n", b"\xff\xfe", b"\x1f\x8b", b"PK"]),
    st.binary(max_size=40) | text.map(str.encode),
)
def test_any_bytes_give_records_or_a_sentence(name, start, rest):
    with suppress(UserError):
        read(name, start + rest)
