"""What a cycle tells its user: what was learned, how good it is, and what to do next."""

import math
import shlex
from pathlib import Path

from bytefalcon import paths
from bytefalcon.cli.scores import (
    brief_score,
    candidate_lines,
    caution_lines,
    change_lines,
    distillation_lines,
    harm_lines,
    review_lines,
    rule_lines,
    score_lines,
    typo_lines,
    withdrawn_lines,
)
from bytefalcon.cli.sync import describe_files, with_like_files_joined
from bytefalcon.cli.train import training_line, unfinished_line
from bytefalcon.files import Report
from bytefalcon.learners import BASELINE
from bytefalcon.runs import is_same_model

RULE_LINES, TYPOS, SAMPLES, FILES = 7, 3, 3, 3
POOR = 30  # Exact match.


def summary(report: Report, is_verbose: bool = False) -> str:
    if report.get("smoke"):
        ending = "The trial ran to its end, and nothing was kept.", "Next: the same command without --smoke"
        return "\n".join([*describe_files(report["sync"]), *ending])
    describe = _details if is_verbose else _essentials
    if len(report["tasks"]) > 1:
        lines = [
            line for task in report["tasks"] for line in describe_files(task["sync"], task["name"], only_news=True)
        ]
        lines += [file["message"] for file in report["unassigned"]]
        for task in report["tasks"]:
            body = describe(task) if task["evaluation"] else [f"Not learned, as {task['reason']}."]
            lines += ["", _heading(task), *(f"  {line}".rstrip() for line in [*body, *withdrawn_lines(task)])]
        return "\n".join([*lines, "", f"Next: {_next_step_for_several(report['tasks'])}"])
    if not report["train"]["finished"]:
        meanwhile = [f"{report['model']} is in use."] if report["model"] else []
        return "\n".join([*meanwhile, unfinished_line(report["train"])])
    synced = report["sync"] if is_verbose else with_like_files_joined(report["sync"], FILES)
    lines = [*describe_files(synced), "", *describe(report), *withdrawn_lines(report)]
    return "\n".join([*lines, f"Next: {next_step(report)}"])


def _heading(task: Report) -> str:
    columns = " ({text} to {output})".format(**task["columns"]) if task["columns"] else ""
    return f"{task['name']}{columns}:"


def _essentials(task: Report) -> list[str]:
    evaluation = task["evaluation"]
    if task["rule"]:
        learned = [*rule_lines(task, RULE_LINES), *typo_lines(task, TYPOS)]
    else:
        learned = [training_line(task["train"]), *_sample_lines(evaluation, 1)]
    scored = [f"It is {brief_score(evaluation)}."] if evaluation["rows"] else []
    return [*learned, *scored, *_caution_lines(task), *_verdict_lines(task)]


def _details(task: Report) -> list[str]:
    evaluation = task["evaluation"]
    paragraphs = [
        [training_line(task["train"]), *candidate_lines(task)],
        [*score_lines(evaluation), *_caution_lines(task)],
        distillation_lines(task["distillation"]) if task["distillation"] else [],
        [*rule_lines(task), *typo_lines(task)],
        _sample_lines(evaluation, SAMPLES),
        review_lines(task),
    ]
    return [*(line for lines in paragraphs if lines for line in [*lines, ""]), *_verdict_lines(task)]


def _caution_lines(task: Report) -> list[str]:
    """A table with safeguards can score below a bare one, which is no news to its user."""
    is_table = task["choice"]["kind"] == BASELINE
    return caution_lines(task["evaluation"] | {"loses_to_lookup": False} if is_table else task["evaluation"])


def _sample_lines(evaluation: Report, most: int) -> list[str]:
    samples = [sample for sample in evaluation.get("samples", []) if sample["prediction"] != sample["text"]][:most]
    return [line for sample in samples for line in change_lines(sample["text"], sample["prediction"])]


def _verdict_lines(task: Report) -> list[str]:
    lines = [*(suspect["message"] for suspect in task["suspect_batches"]), *task["advice"]]
    if task["promoted"]:
        lines.append(f"{task['model']} is now in use: {task['reason']}.")
        if task["in_use"] and not is_same_model(Path(task["in_use"]), Path(task["model"])):
            lines.append(f"It does not beat {task['in_use']}, which a running server keeps and `rollback` returns to.")
    else:
        lines.append(f"Not promoted: {task['reason']}. {task['model']} stays in use.")
        if not task["suspect_batches"]:
            lines += harm_lines(task["evaluation"])
    if task["changes_nothing"]:
        lines.append(f"It changes nothing: {task['changes_nothing']}.")
    return lines


def _next_step_for_several(tasks: list[Report]) -> str:
    if any(task["train"] and not task["train"]["finished"] for task in tasks):
        return "the same command again, to resume"
    return _use([file for task in tasks for file in task["sync"]["files"]])


def next_step(report: Report) -> str:
    """The advice goes by the model in use, which is not always this cycle's. It never repeats a poor cycle."""
    evaluation, plan, inbox = report["evaluation"], report["train"].get("plan"), report["sync"]["inbox"] or "new"
    is_another_task = report["model"] and Path(report["model"]).is_relative_to(paths.TASKS)
    task = f" --task {shlex.quote(report['tasks'][0]['name'])}" if is_another_task else ""
    again, use = f"bytefalcon cycle --inbox {shlex.quote(inbox)}{task}", _use(report["sync"]["files"]) + task
    kept = None if report["promoted"] else evaluation.get("previous")
    if kept and kept["exact_match"] >= max(POOR, evaluation["lookup"]["exact_match"]):
        return use
    table_was_tried = any(candidate["kind"] == BASELINE for candidate in report["candidates"])
    table_is_in_use = kept and kept["kind"] == BASELINE
    if evaluation.get("loses_to_lookup") and not (table_was_tried or table_is_in_use):
        return f"{again} --kind lookup"
    has_only_a_list = not report["sync"]["unique_rows"]
    if has_only_a_list or (evaluation.get("beats_copy") and evaluation["exact_match"] >= POOR):
        return use
    if report["base_would_help"]:
        return f"{again} --base"
    if plan and plan["seconds"] and plan["last_step"] < plan["most_step"]:  # The clock ended it, and not the corpus.
        return f"{again} --minutes {max(10, math.ceil(4 * plan['spent'] / 60))}"
    return use if evaluation.get("beats_copy") else f"add more examples to {inbox}, then {again}"


def _use(files: list[Report]) -> str:
    if not (half_filled := [Path(file["path"]) for file in files if file["unlabelled"]]):
        return 'bytefalcon generate --prompt "your text"'
    sheet = half_filled[0]
    return shlex.join(["bytefalcon", "rewrite", "--input", str(sheet), "--output", f"filled-{sheet.name}", "--fill"])
