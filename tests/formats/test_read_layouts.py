"""Which column is which is known, or asked; never guessed."""

import pytest
from support.commands import read_jsonl, report
from support.inboxes import corpus, drop, refused, sync
from support.sheets import save_csv


@pytest.mark.parametrize(
    ("row", "record"),
    [
        ({"instruction": "I", "input": "t", "output": "o"}, ("I", "t", "o")),
        ({"instruction": "I", "input": "", "output": "o"}, ("", "I", "o")),
        ({"instruction": "I", "output": "o"}, ("", "I", "o")),
        ({"instruction": "I", "text": "", "output": "o"}, ("I", "", "o")),
        ({"instruction": "I", "context": "t", "response": "o"}, ("I", "t", "o")),
        ({"prompt": "t", "completion": "o"}, ("", "t", "o")),
        ({"prompt": "I", "input": "t", "output": "o"}, ("I", "t", "o")),
        ({"TARGET": "o", "Source": "t"}, ("", "t", "o")),
        ({" Before ": "t", "After:": "o"}, ("", "t", "o")),
        ({"originalText": "t", "Corrected text": "o", "source": "web"}, ("", "t", "o")),
        ({"text": "t", "output": "o", "source": "web", "target": "de"}, ("", "t", "o")),
    ],
)
def test_the_usual_names(row, record):
    drop("a.jsonl", [row])
    sync()
    assert corpus() == [record]


@pytest.mark.parametrize(
    "header",
    [
        "original,disfluent",
        "english,pirate",
        "Plain words,Legal words",
        "text,input,output",
        "before,after,corrected",
        "instruction,txt,ctx,output",
    ],
)
def test_unclear_names_are_shown_with_the_flag_that_settles_them(header):
    names = header.split(",")
    drop("a.csv", f"{header}\n" + ",".join(f"This is cell {n}." for n in range(len(names))))
    sentence = refused()
    assert "--columns" in sentence and all(repr(name) in sentence for name in names)
    sync("--columns", f"text={names[1]},output={names[0]}")
    assert corpus() == [("", "This is cell 1.", "This is cell 0.")]


def test_columns_go_by_number_where_there_is_no_header():
    drop("a.tsv", "1\tteh\tthe\n2\tadn\tand\n")
    assert "1: '1', 2: 'teh', 3: 'the'" in refused()
    drop("b.csv", "text,output,note\na,A,fine\n")
    sync("--columns", "2,3")
    assert corpus() == [("", "a", "A"), ("", "adn", "and"), ("", "teh", "the")]


def test_a_column_displaced_by_the_flag_is_kept():
    drop("a.jsonl", [{"text": "old", "draft": "t", "final": "o"}])
    sync("--columns", "draft,final")
    assert read_jsonl("rewrite.jsonl") == [{"instruction": "", "text": "t", "output": "o", "extra_text": "old"}]


@pytest.mark.parametrize("line", [1, 2])
def test_a_row_that_lacks_its_text_does_not_pass_for_alpaca(line):
    rows = [{"instruction": "I", "text": "t", "output": "o"}]
    rows.insert(line - 1, {"instruction": "I", "output": "o"})
    drop("a.jsonl", rows)
    assert f"line {line}: 'text' is missing" in refused()


@pytest.mark.parametrize(
    ("key", "role", "content", "user", "assistant"),
    [("messages", "role", "content", "user", "assistant"), ("conversations", "from", "value", "human", "gpt")],
)
def test_a_conversation_gives_a_record_for_each_answer(key, role, content, user, assistant):
    said = [("system", "S"), (user, "q1"), (assistant, "a1"), (user, "q2"), (assistant, "a2"), (user, "q3")]
    turns = [{role: speaker, content: words} for speaker, words in said]
    drop("a.jsonl", [{"id": 7, key: turns}])
    sync()
    assert sorted(read_jsonl("rewrite.jsonl"), key=lambda row: row["output"]) == [
        {"instruction": "S", "text": "q1", "output": "a1", "id": 7},
        {"instruction": "S", "text": "User: q1\nAssistant: a1\nUser: q2", "output": "a2", "id": 7, key: turns},
    ]


@pytest.mark.parametrize(
    ("turns", "words"),
    [
        ([{"role": "user", "content": "q"}], "no assistant turn"),
        ([{"role": "narrator", "content": "q"}], "unknown role 'narrator'"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], "'content' is a list"),
        ("hello", "not a list of turns"),
    ],
)
def test_a_conversation_that_is_not_text_and_answer_is_named(turns, words):
    drop("a.jsonl", [{"messages": turns}])
    assert words in refused()


def test_a_name_with_a_comma_or_a_line_break_can_be_given_and_is_remembered():
    header = "id", "Last, first", "Other", "Tidy\nname"
    save_csv("new/a.csv", [(1, "b, a", "x", "A B")], header)
    report("sync-data", "--inbox", "new", "--columns", r"Last\, first,Tidy\nname")
    save_csv("new/b.csv", [(2, "d, c", "y", "C D")], header)
    assert report("sync-data", "--inbox", "new")["unique_rows"] == 2
