"""What a cycle tells its user."""

from support.commands import report, write_jsonl
from support.sheets import half_typed, names, phones, save_csv
from support.toys import fillers

from bytefalcon.cli.cycle import CYCLE
from bytefalcon.cli.cycle_summary import next_step
from bytefalcon.cli.scores import rule_lines


def test_it_is_short_and_the_candidates_are_in_the_details():
    save_csv("new/names.csv", half_typed())
    result = report("cycle", "--inbox", "new")
    summary, details = CYCLE.summary(result), CYCLE.details(result)
    assert len(summary.splitlines()) <= 14 and summary.endswith("filled-names.csv --fill")
    assert "Title Case" in summary and "right on 12 held-out examples (likely" in summary
    assert "chrF" not in summary and "chrF" in details and "Most worth labelling next:" in details


def test_each_task_has_its_own_lines():
    rows = [[*name, *phone] for name, phone in zip(names(12), phones(12), strict=True)]
    save_csv("new/two.csv", rows, ("name", "name clean", "phone", "phone clean"))
    _, *tasks, _ = CYCLE.summary(report("cycle", "--inbox", "new", "--kind", "rules")).split("\n\n")
    assert [task.splitlines()[0] for task in tasks] == ["name (name to name clean):", "phone (phone to phone clean):"]
    assert all("held-out examples" in task and len(task.splitlines()) <= 10 for task in tasks)


def test_a_long_rule_is_cut_between_its_branches():
    rule = ["If a:", "  one", "If b:", "  two", "  three", "Otherwise:", "  four"]
    assert rule_lines({"rule": rule}, 5)[:-1] == rule[:2] and rule_lines({"rule": rule}, 7) == rule


def test_the_advice_does_not_name_the_table_when_that_is_in_use():
    write_jsonl("new/a.jsonl", fillers(60))
    report("cycle", "--inbox", "new", "--kind", "lookup")
    weaker = report("cycle", "--inbox", "new", "--kind", "nearest")
    assert weaker["evaluation"]["loses_to_lookup"] and not weaker["promoted"]
    assert "--kind lookup" not in CYCLE.summary(weaker) and next_step(weaker).startswith("bytefalcon generate")


def test_many_files_take_one_line_unless_one_has_something_to_say():
    rows = fillers(50)
    for number in range(5):
        write_jsonl(f"new/{number}.jsonl", rows[number::5])
    write_jsonl("new/odd.jsonl", [rows[0] | {"output": "another"}])
    result = report("cycle", "--inbox", "new", "--kind", "lookup")
    named = [line.split(":")[0] for line in CYCLE.summary(result).splitlines() if " added" in line]
    assert len(named) <= 3 and named[0].endswith(" files") and named[-1] == "new/odd.jsonl"
    assert CYCLE.details(result).count(" added") == 6


def test_the_next_step_names_a_task_that_is_not_the_first(names_sheet):
    write_jsonl("more/a.jsonl", fillers(60))
    result = report("cycle", "--inbox", "more", "--task", "chat", "--kind", "lookup")
    assert next_step(result) == 'bytefalcon generate --prompt "your text" --task chat'
