"""A folder holds tasks: which one a file goes to, and filling a sheet of several."""

import asyncio
import json
import shutil
from functools import partial
from pathlib import Path

import openpyxl
import pytest
from aiohttp.test_utils import TestClient, TestServer
from support.commands import call, read_jsonl, refusal, report, write_jsonl
from support.sheets import at_rest, days, half_typed, load_csv, names, people, phones, save_csv

import bytefalcon
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.cli.runs import STATUS
from bytefalcon.formats.evidence import evident_pairs
from bytefalcon.routing.profile import shape
from bytefalcon.serving.app import build_app
from bytefalcon.serving.batcher import Batcher
from bytefalcon.serving.batchers import Batchers
from bytefalcon.workspace import Workspace

HEADER = "id", "Phone", "Phone clean", "Date", "Date clean"
ROWS, TYPED = 24, 10


def dates(count, seed=0):
    return [(f"{day.day} {day:%b %Y}", day.isoformat()) for day in days(count, seed)]


def plain_phones(count, seed=0):
    return phones(4 * count, seed)[1::4]


def mails(count):
    return [(f"{first} {last}", f"{first}.{last}@example.org".lower()) for first, last in people(count, seed=3)]


def truth(seed=0):
    both = zip(plain_phones(ROWS, seed), dates(ROWS, seed), strict=True)
    return [[str(at), *phone, *date] for at, (phone, date) in enumerate(both)]


def two_columns():
    return [row if at < TYPED else [row[0], row[1], "", row[3], ""] for at, row in enumerate(truth())]


def learn(*flags):
    return report("cycle", "--inbox", "new", "--kind", "rules", *flags)


def sync(*flags):
    return report("sync-data", "--inbox", "new", *flags)


def fill(source, *flags, output="out.csv"):
    return report("rewrite", "--input", source, "--output", output, "--fill", *flags)


def sizes(result):
    return {task["name"]: task.get("sync", task)["unique_rows"] for task in result["tasks"]}


@pytest.fixture
def both(made_once):
    """A sheet with two jobs, after a cycle."""

    def make():
        save_csv("new/sheet.csv", two_columns(), HEADER)
        return learn()

    return made_once("two-columns", make)


def test_each_pair_of_columns_is_a_task_and_one_fill_does_them_all(both):
    assert [(task["name"], task["columns"], task["promoted"]) for task in both["tasks"]] == [
        ("phone", {"text": "Phone", "output": "Phone clean"}, True),
        ("date", {"text": "Date", "output": "Date clean"}, True),
    ]
    assert both["model"] == both["tasks"][0]["model"] != both["tasks"][1]["model"]
    assert "100% right on 10" in CYCLE.summary(both).partition("date (Date to Date clean):")[2]
    assert "Task date: rules of cycle 1, 100% right" in STATUS.summary(report("status"))

    assert fill("new/sheet.csv")["filled"] == 2 * (ROWS - TYPED)
    header, *rows = load_csv("out.csv")
    assert (header, [row[:5] for row in rows]) == ([*HEADER, "Phone clean review", "Date clean review"], truth())
    before = Path("out.csv").read_bytes()
    assert (fill("out.csv")["filled"], Path("out.csv").read_bytes()) == (0, before)


def test_a_task_learns_as_it_would_alone(both, monkeypatch):
    shared = Path(both["tasks"][1]["model"], "rules.json").read_text()
    Path("alone").mkdir()
    monkeypatch.chdir("alone")
    save_csv("new/sheet.csv", [row[3:] for row in two_columns()], HEADER[3:])
    assert Path(learn()["model"], "rules.json").read_text() == shared


@pytest.mark.parametrize("name", ["next.csv", "next.xlsx", "next.jsonl"])
def test_a_sheet_with_no_output_columns_gets_them(both, name):
    wanted = truth(seed=1)
    rows = [{"id": row[0], "Phone": row[1], "Date": row[3]} for row in wanted]
    write_jsonl("next.jsonl", rows), save_csv("next.csv", [row.values() for row in rows], list(rows[0]))
    book = openpyxl.Workbook()
    for cells in load_csv("next.csv"):
        book.active.append(cells)
    book.save("next.xlsx")

    fill(name, "--no-review", output=name)
    if name.endswith("jsonl"):
        header, *rows = [list((found := read_jsonl(name))[0]), *(list(row.values()) for row in found)]
    else:
        header, *rows = (
            load_csv(name) if name.endswith("csv") else map(list, openpyxl.load_workbook(name).active.values)
        )
    assert header == ["id", "Phone", "Date", "Phone clean", "Date clean"]
    assert [row[3:] for row in rows] == [[row[2], row[4]] for row in wanted]


def test_a_filled_copy_comes_back_with_only_its_correction_and_only_that_task_learns(both):
    fill("new/sheet.csv")
    header, *rows = load_csv("out.csv")
    rows[-1][4] = "1999-09-09"
    save_csv("new/checked.csv", rows, header)
    again = learn()
    assert [(task["sync"]["added"], task["cycle"]) for task in again["tasks"]] == [(0, None), (1, 2)]
    assert bytefalcon.Rewriter.load(task="date").rewrite(rows[-1][3]) == "1999-09-09"


def test_the_flag_chooses_a_task_everywhere(both):
    assert call("generate", "--task", "Date", "--prompt", "3 Mar 2001").out == "2001-03-03\n"
    assert call("generate", "--model", ".", "--task", "date", "--prompt", "3 Mar 2001").out == "2001-03-03\n"
    for command in "eval", "inspect", "status":
        assert report(command, "--task", "date")["model"] == both["tasks"][1]["model"]
    assert report("pack", "--task", "date")["output"] == "tasks/date/artifacts/packed-4096"
    assert [task["name"] for task in bytefalcon.cycle("new", kind="rules", task="date")["tasks"]] == ["date"]
    fill("new/sheet.csv", "--task", "date")
    assert load_csv("out.csv")[-1] == [*two_columns()[-1][:4], truth()[-1][4], ""]
    save_csv("texts.csv", [["3 Mar 2001"]], ["Date"])
    assert "3 Mar 2001,2001-03-03" in call("rewrite", "--input", "texts.csv").out
    assert "give --task one of phone, date" in refusal("rewrite", "--input", "new/sheet.csv")


@pytest.mark.parametrize("words", ["generate --prompt x", "rollback", "cycle --inbox new", "sync-data --inbox new"])
def test_an_unknown_task_is_refused_with_the_nearest_first(both, words):
    assert refusal(*words.split(), "--task", "datte").endswith("give --task one of date, phone.")


def test_the_server_answers_for_the_task_that_a_request_names(both):
    async def ask():
        workspace = Workspace(Path())
        open_task = partial(Batcher, path=None, load=bytefalcon.Rewriter.load, most_waiting=9)
        batchers = Batchers(workspace, open_task(workspace.task()), open_task)
        with batchers.running():
            async with TestClient(TestServer(build_app(batchers, Path("new"), None, 1000))) as client:
                replies = [
                    await client.post("/v1/rewrite", json={"text": "555-123-4567"}),
                    await client.post("/v1/rewrite", json={"text": "3 May 2001", "task": "date"}),
                    await client.post("/v1/completions", json={"prompt": "3 May 2001", "model": "date"}),
                    await client.post("/v1/rewrite", json={"text": "a", "task": "dat"}),
                    await client.get("/v1/models"),
                ]
                return [await reply.json() for reply in replies]

    usual, named, as_model, unknown, models = asyncio.run(ask())
    assert (usual["prediction"], named["prediction"]) == ("(555) 123-4567", "2001-05-03")
    assert as_model["choices"][0]["text"] == "2001-05-03"
    assert "one of date, phone" in unknown["error"]["message"]
    assert [model["id"] for model in models["data"]] == ["bytefalcon", "phone", "date"]


def test_a_shared_file_is_archived_once_all_have_it_and_undone_from_all():
    save_csv("new/sheet.csv", two_columns(), HEADER)
    assert sizes(sync("--archive", "old")) == {"phone": TYPED, "date": TYPED}
    assert [path.name for path in Path("old").iterdir()] == ["sheet.csv"]
    save_csv("new/sheet.csv", truth(seed=1)[:2], HEADER)
    assert sizes(sync()) == {"phone": TYPED + 2, "date": TYPED + 2}
    assert sizes(report("sync-data", "--undo", "new/sheet.csv")) == {"phone": TYPED, "date": TYPED}


def test_a_sheet_that_one_task_refuses_stays_in_the_inbox_and_is_finished_later():
    rows = two_columns()
    rows[0][4] = "#REF!"
    save_csv("new/sheet.csv", rows, HEADER)
    assert "#REF!" in refusal("sync-data", "--inbox", "new", "--archive", "old")
    assert sizes(sync("--skip-invalid-rows")) == {"phone": TYPED, "date": TYPED - 1}


def test_a_column_that_is_begun_later_is_a_new_task():
    save_csv("new/sheet.csv", [row[:4] for row in two_columns()], HEADER[:4])
    assert sizes(sync()) == {"main": TYPED}
    save_csv("new/sheet.csv", two_columns(), HEADER)
    assert sizes(sync("--dry-run")) == {"main": TYPED, "date": TYPED} and not Path("tasks").exists()
    assert sizes(sync()) == {"main": TYPED, "date": TYPED}


def test_a_column_in_which_nothing_is_typed_yet_is_no_task():
    save_csv("new/sheet.csv", [[*row[:2], "", *row[3:]] for row in two_columns()], HEADER)
    assert list(sizes(learn()).values()) == [TYPED]
    fill("new/sheet.csv")
    assert load_csv("out.csv")[-1][1:5] == [truth()[-1][1], "", *truth()[-1][3:]]


def test_sheets_of_a_workbook_go_each_to_its_task():
    book = openpyxl.Workbook()
    for title, rows in ("Phone", plain_phones(12)), ("Date", dates(12)):
        sheet = book.create_sheet(title)
        for cells in (title, "fixed"), *rows:
            sheet.append(cells)
    Path("new").mkdir()
    book.save("new/book.xlsx")
    at_rest("new/book.xlsx")
    assert list(sizes(sync()).values()) == [12, 12]


def test_a_second_job_with_the_same_columns_is_a_task_of_its_own(names_sheet):
    corpus, model = Path("rewrite.jsonl").read_bytes(), report("inspect")["model"]
    save_csv("new/emails.csv", mails(12))
    save_csv("new/week.csv", [["ada berg", ""]])
    result = learn()
    assert (sizes(result), Path("rewrite.jsonl").read_bytes(), result["model"]) == (
        {"main": 12, "emails": 12},
        corpus,
        model,
    )
    assert "new/emails.csv: 12 added (task emails)" in CYCLE.summary(result)
    assert [file["path"] for file in result["unassigned"]] == ["new/week.csv"]
    assert "--task main" in refusal("rewrite", "--input", "new/week.csv", "--fill")
    assert "ada berg,Ada Berg" in call("rewrite", "--input", "new/week.csv", "--fill", "--task", "main").out

    save_csv("new/more.csv", mails(15)[12:])
    assert sizes(sync())["emails"] == 15
    shutil.rmtree("tasks/emails")
    assert [task["name"] for task in report("status")["tasks"]] == ["main"]


def test_two_jobs_are_told_apart_in_the_first_cycle_too():
    save_csv("new/a.csv", dates(12))
    save_csv("new/b.csv", mails(12))
    assert sizes(sync()) == {"main": 12, "b": 12}


@pytest.mark.parametrize(
    "rows",
    [
        [(f"Name: {output} (staff)", output) for _, output in names(10, seed=5)],
        [(text, output) for (text, _), (_, output) in zip(names(12, seed=5), names(12, seed=6), strict=True)],
        [("a", "1"), ("b", "x-y"), ("c", "Q!"), ("d", "€ 5"), ("e", "(e)"), ("f", "F.F")],
    ],
    ids=["a new form", "mixed up", "exceptions"],
)
def test_not_every_file_that_the_model_gets_wrong_is_another_job(names_sheet, rows):
    save_csv("new/more.csv", rows)
    assert list(sizes(sync())) == ["main"]


def test_other_outputs_of_the_same_shape_are_another_job(names_sheet):
    save_csv("new/swapped.csv", [(f"{first} {last}", f"{last} {first}") for first, last in people(12, seed=8)])
    assert list(sizes(sync())) == ["main", "swapped"]


def test_the_flag_overrules_and_moves_a_file_that_is_the_whole_inbox(names_sheet):
    save_csv("new/emails.csv", mails(12))
    assert sizes(sync("--task", "main")) == {"main": 24}
    assert sizes(report("sync-data", "--inbox", "new/emails.csv", "--task", "Work mail")) == {"work-mail": 12}
    assert sizes(sync()) == {"main": 12, "work-mail": 12}


def test_the_flag_names_a_first_task():
    save_csv("new/names.csv", half_typed())
    assert sizes(sync("--task", "people")) == {"people": 12} and Path("rewrite.jsonl").exists()
    assert json.loads(Path("tasks/tasks.json").read_text())["format_version"] == 1


def test_the_minutes_are_shared_among_the_tasks(monkeypatch):
    given = []
    monkeypatch.setattr(
        "bytefalcon.cycling.cycle.learn",
        lambda options, synced: given.append(options.train.settings.minutes) or {"train": {"interrupted": False}},
    )
    save_csv("new/sheet.csv", two_columns(), HEADER)
    bytefalcon.cycle("new", minutes=3)
    assert given == [1.5, 1.5]


def test_a_mistyped_instruction_is_refused_with_the_nearest():
    rows = [
        {"instruction": f"Make it {case}.", "text": "aB", "output": getattr("aB", case)()}
        for case in ("upper", "lower")
    ]
    write_jsonl("new/a.jsonl", [*rows, {**rows[0], "text": "c"}, {**rows[0], "text": "d"}])
    report("cycle", "--inbox", "new", "--kind", "lookup")
    assert "one of 'Make it lower.', 'Make it upper.'" in refusal(
        "generate", "--prompt", "aB", "--instruction", "Make it lowr"
    )
    assert call("generate", "--prompt", "aB", "--instruction", "Make it lower.").out == "ab\n"


def test_a_column_with_gaps_is_an_output_only_if_it_was_typed_with_the_others():
    header = "Name", "Name clean", "Phone", "E164", "Mail", "Other mail"
    columns = zip(names(30), plain_phones(30), mails(30), strict=True)
    rows = [dict(zip(header, (*name, *phone, mail, f"x{mail}"), strict=True)) for name, phone, (_, mail) in columns]
    for at, row in enumerate(rows):
        for name in ["Name clean", "E164"] * (at >= 8) + ["Other mail"] * bool(at % 3):
            del row[name]
    assert [pair.output for pair in evident_pairs(header, rows)] == ["Name clean", "E164"]


def test_shapes():
    assert shape("Ada Berg") == shape("Zoë Li") != shape("ADA BERG") != shape("ada.berg@example.org")
    assert shape("it was a dark night") == shape("Call me when you land, at 5.")
