"""`sync-data`, and the flags about the inbox and about reading files that other commands share."""

import argparse
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bytefalcon import paths
from bytefalcon.cli.command import Command, unicode_text
from bytefalcon.cli.scores import withdrawn_lines
from bytefalcon.console import counted, some
from bytefalcon.errors import UserError
from bytefalcon.files import Report, write_json
from bytefalcon.formats.problems import LEFT_OUT, shown
from bytefalcon.formats.reading import Columns, Reading, restored, text_encoding
from bytefalcon.packing.mix import PAIRS, is_source_name
from bytefalcon.runs import Origin

if TYPE_CHECKING:
    from bytefalcon.corpus.sync import SyncOptions
    from bytefalcon.workspace import Task


def reading_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--columns",
        type=_columns,
        help="the columns to read, by name or number: text=NAME[+NAME],output=NAME[,instruction=NAME]",
    )
    add("--instruction", type=unicode_text, help="the instruction for rows that have none")
    add("--encoding", type=_encoding, help="the code page of files that are not Unicode (default: detected)")


def inbox_flags(parser: argparse.ArgumentParser, required: bool = True) -> None:
    add = parser.add_argument
    add("--inbox", type=Path, required=required, help="the folder of new examples")
    add("--data", type=Path, default=paths.CORPUS, help="the corpus (default: %(default)s)")
    add("--archive", type=Path, help="move files to this folder once the corpus has them")
    add("--recursive", action="store_true", help="read the inbox's subfolders too")
    add("--backup", action="store_true", help="copy the old corpus to DATA.before-sync-TIME")
    add("--skip-invalid-files", action="store_true", help="leave out, whole, each file that has a fault")
    add("--skip-invalid-rows", action="store_true", help="take the good rows of a file that has bad ones")
    add("--accept", type=Path, action="append", metavar="FILE", help="take a file that was held back, as it is")
    add(
        "--restore",
        type=_restored,
        metavar="WHAT",
        help="learn to restore accents,case,punctuation (any of them) from the inbox's clean text; none stops that",
    )
    reading_flags(parser)


def reading(args: argparse.Namespace, path: Path | None, origin: Origin) -> Reading:
    from bytefalcon.corpus.sync import reading_for

    return reading_for(path, given_reading(args), origin.work_dir, origin.data)


def sync_options(args: argparse.Namespace, work_dir: Path, audit: Path) -> "SyncOptions":
    from bytefalcon.corpus.sync import SyncOptions

    return SyncOptions(
        inbox=args.inbox,
        data=args.data,
        archive=args.archive,
        work_dir=work_dir,
        audit=audit,
        seed=args.seed,
        recursive=args.recursive,
        backup=args.backup,
        skip_invalid_files=args.skip_invalid_files,
        skip_invalid_rows=args.skip_invalid_rows,
        accept=tuple(args.accept or ()),
        reading=replace(given_reading(args), restore=args.restore),
    )


def describe_files(report: Report, task: str | None = None, only_news: bool = False) -> list[str]:
    """What became of each file, for a person. The reasons for leaving one out were noted on the way."""
    lines, last = [], ""
    for file in report["files"]:
        if file["status"] == "read" or (report["dry_run"] and file["rows"] + file["unlabelled"]):
            counts, how, *rest = _describe(file, report["plain_text"])
            lines.append(f"{counts} (task {task})" if task else counts)
            lines += [how, *rest] if how != last and not only_news else rest
            last = how
    if not only_news and (unchanged := sum(file["status"] == "unchanged" for file in report["files"])):
        lines.append(f"{counted(unchanged, 'file')} unchanged since the last sync.")
    left = [file for file in report["files"] if file["status"] not in ("read", "unchanged")]
    if left:
        lines.append("Not taken: " + ", ".join(f"{file['path']} ({file['status']})" for file in left) + ".")
    if report["only_copy"]:
        lines.append(f"No file of yours has some of the rows that were taken out. They are in {report['only_copy']}.")
    return lines


def with_like_files_joined(report: Report, most: int) -> Report:
    """Files that were read in one way, and of which there is nothing else to say, as one entry if they are many."""
    counts = "rows", "added", "duplicates", "unlabelled", "without_instruction"
    remarks = ("deleted", "replaced", "cleared", "guesses", "rejected", "conflicting", "too_long", *LEFT_OUT)
    plain = [file for file in report["files"] if file["status"] == "read" and not any(file[key] for key in remarks)]
    alike = [file for file in plain if file["read_as"] == plain[0]["read_as"]]
    if len(alike) <= most:
        return report
    totals = {key: sum(file[key] for file in alike) for key in counts}
    others = [file for file in report["files"] if file not in alike]
    return report | {"files": [alike[0] | totals | {"path": counted(len(alike), "file")}, *others]}


def _describe(file: Report, plain: bool) -> list[str]:
    conflicts = some(file["conflicting_lines"])
    counts = {
        "duplicates": "duplicate",
        "deleted": "that you had deleted or corrected",
        "replaced": "corrected",
        "cleared": "cleared",
        "unlabelled": "with no output yet",
        "guesses": "of those still as we guessed them",
        "rejected": "rejected",
        **{key: f"{words} (left out)" for key, words in LEFT_OUT.items()},
        "conflicting": f"with another output for the same text (line {conflicts})",
        "too_long": "too long for the default context",
    }
    if file["without_instruction"] < file["rows"]:  # Some and not all is often a merged cell.
        counts["without_instruction"] = "with no instruction"
    parts = [f"{file['added']:,} added", *(f"{file[key]:,} {words}" for key, words in counts.items() if file[key])]
    lines = [f"{file['path']}: {', '.join(parts)}", f"  read as {file['read_as']}"]
    for reason in dict.fromkeys(row["reason"] for row in file["rejections"]):
        lines.append(f"  line {some(row['line'] for row in file['rejections'] if row['reason'] == reason)}: {reason}")
    for sample in file.get("samples", []):
        instruction = f"[{shown(sample['instruction'])}] " if sample["instruction"] else ""
        output = "" if plain else f" -> {shown(sample['output'], 60)}"
        lines.append(f"  {instruction}{shown(sample['text'], 60)}{output}")
    return lines


def _flags(parser: argparse.ArgumentParser) -> None:
    inbox_flags(parser, required=False)
    add = parser.add_argument
    add(
        "--plain-text", type=_source, metavar="NAME", help="take documents, not pairs, into the corpus texts/NAME.jsonl"
    )
    add("--dry-run", action="store_true", help="show how each file would be read, and write nothing")
    add("--undo", type=Path, metavar="FILE", help="take out all that FILE ever brought, instead of syncing")
    add("--seed", type=int, default=42, help="decides the order of the corpus (default: %(default)s)")
    add("--work-dir", type=Path, default=paths.LEDGERS, help="where the ledger is kept (default: %(default)s)")
    add("--audit", type=Path, default=paths.SYNC_REPORT, help="the saved report (default: %(default)s)")


def _run(args: argparse.Namespace) -> Report:
    from bytefalcon.routing.intake import sync_tasks

    if not (args.inbox or args.undo):
        raise UserError("There is nothing to sync; give --inbox FOLDER, or --undo FILE.")
    options = replace(sync_options(args, args.work_dir, args.audit), dry_run=args.dry_run)
    if args.plain_text:
        if args.data != paths.CORPUS or args.instruction:
            raise UserError(
                "Plain text has a corpus of its own and no instruction; leave out --data and --instruction."
            )
        corpus = args.workspace.task(args.task).place(paths.TEXTS) / f"{args.plain_text}.jsonl"
        options = replace(options, data=corpus, reading=options.reading.as_plain_text())
    if args.undo:
        options = replace(options, inbox=None, undo=args.undo)
    intake = sync_tasks(args.workspace, options, args.task)
    reports = [report | _holders(task, options.placed(task.place)) for task, report in intake.tasks]
    tasks = [synced.heading() | report for synced, report in zip(intake.tasks, reports, strict=True)]
    report = reports[0] | {"tasks": tasks, "unassigned": intake.unassigned}
    if not args.dry_run:
        write_json(intake.tasks[0].task.place(args.audit), report)
    return report


def _holders(task: "Task", options: "SyncOptions") -> Report:
    """The models that hold what has been taken out of the corpus."""
    from bytefalcon.corpus.sync import current_ledger

    if not options.dry_run and options.data.exists():
        with current_ledger(options.work_dir, options.data) as ledger:
            if keys := ledger.withdrawn():
                from bytefalcon.cycling.withdrawn import Withdrawn  # Most syncs need no NumPy.

                return Withdrawn(tuple(keys)).report(task)
    return {"held_by": [], "held_in_use": False}


def _summary(report: Report) -> str:
    tasks = report["tasks"]
    lines = [line for task in tasks for line in _task_lines(task, task["name"] if len(tasks) > 1 else None)]
    lines += [file["message"] for file in report["unassigned"]]
    if report["dry_run"]:
        return "\n".join([*lines, "Nothing was written. Next: the same command without --dry-run"])
    if report["plain_text"]:
        return "\n".join([*lines, "Next: bytefalcon pack"])
    data = "" if Path(report["data"]).name == paths.CORPUS.name else f" --data {shlex.quote(report['data'])}"
    return "\n".join([*lines, f"Next: bytefalcon cycle --inbox {shlex.quote(report['inbox'] or 'new/')}{data}"])


def _task_lines(report: Report, name: str | None) -> list[str]:
    lines = describe_files(report, name)
    holds = f"{report['data']} {'would hold' if report['dry_run'] else 'holds'}"
    change = f"{report['removed']:,} taken out" if report["undone"] else f"{report['added']:,} new"
    lines.append(
        f"{holds} {counted(report['unique_rows'], 'document' if report['plain_text'] else 'example')} ({change})."
    )
    if report["instruction"] and report["added"]:
        lines.append(f"Rows with no instruction get {shown(report['instruction'], 80)}.")
    if report["archived"]:
        lines.append(f"Moved {counted(len(report['archived']), 'file')} to the archive.")
    if report["backup"]:
        lines.append(f"The corpus as it was is in {report['backup']}.")
    if report["restored"]:
        lines.append(f"Put back {counted(report['restored'], 'output')} that it had corrected.")
    return lines + withdrawn_lines(report)


def given_reading(args: argparse.Namespace) -> Reading:
    return Reading(args.columns, args.instruction, args.encoding)


def _restored(flag: str) -> tuple[str, ...]:
    try:
        return restored(flag)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _source(name: str) -> str:
    if not is_source_name(name):
        raise argparse.ArgumentTypeError(f"{name!r} is not a name of letters, digits and hyphens, other than {PAIRS}")
    return name


def _columns(flag: str) -> Columns:
    try:
        return Columns.parse(unicode_text(flag))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _encoding(name: str) -> str:
    try:
        return text_encoding(name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


SYNC_DATA = Command(
    "sync-data",
    "Add the inbox's examples to the corpus, without duplicates.",
    _flags,
    _run,
    _summary,
    task_help="sync only this task, with the new files; a new name begins one (default: by their columns)",
    routes_inbox=True,
)
