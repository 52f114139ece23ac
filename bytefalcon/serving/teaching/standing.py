"""Where a task stands, in words. All but a running lesson is read from the disk, so a restart changes nothing."""

from contextlib import suppress

from bytefalcon.console import clock, counted
from bytefalcon.errors import UserError
from bytefalcon.files import Report, is_locked
from bytefalcon.reporting.status import line_of, training_status
from bytefalcon.serving.teaching.guessing import Guesser
from bytefalcon.serving.teaching.learning import Lesson
from bytefalcon.serving.teaching.tasks import PageTask
from bytefalcon.store import Catalog, Cycle

MOST_TYPOS = 5


def standing(task: PageTask, guesser: Guesser, lesson: Lesson | None) -> Report:
    catalog, (cycles, current, _) = task.task.store.read(), line_of(task.task, None)
    model = guesser.rewriter.model if guesser.rewriter else None
    last = cycles[-1] if cycles else None
    progress = _progress(catalog, lesson)
    is_unfinished = bool(catalog.unfinished or (last and last.is_first))
    is_cut_short = is_unfinished and not (progress or any(is_locked(run.home.folder) for run in catalog.unfinished))
    return {
        "name": task.name,
        "examples": task.contents.examples,
        "has_model": model is not None,
        "has_report": bool(model and current),
        "rule": model.explain() if model else [],
        "model": _model(task, guesser, current, last),
        "score": _score(current, guesser.is_draft) if model and current else "",
        "warnings": [
            *(["Learning was cut short. Learning again goes on from there."] if is_cut_short else []),
            *(suspect["message"] for suspect in (last.suspect_batches if last else ())),
            *(
                f"A typo? “{typo.text}” has “{typo.output}”, where the rule gives “{typo.expected}”."
                for typo in (model.typos()[:MOST_TYPOS] if model else ())
            ),
        ],
        "progress": progress,
    }


def _model(task: PageTask, guesser: Guesser, current: Cycle | None, last: Cycle | None) -> str:
    if not guesser.rewriter:
        return "No model yet."
    described = guesser.rewriter.model.describe()
    if guesser.is_draft:
        return f"A {described}, from {counted(task.contents.examples, 'example')}. It has not been checked yet."
    if not (current and last):
        return f"In use: {described}."
    said = [f"In use: {described}, as {current.reason}."]
    if not last.promoted:
        said.append(f"A later one was not taken, as {last.reason}.")
    if last.data_sha256 != task.contents.sha256:
        said.append("It has not learned the latest examples, but those come back as you gave them.")
    return " ".join(said)


def _score(cycle: Cycle, is_earlier: bool) -> str:
    scores = cycle.evaluation
    if not (rows := scores["rows"]):
        return "There are too few examples to score it."
    right, copied = (round(own["exact_match"] * rows / 100) for own in (scores, scores["copy"]))
    subject = "The model before it" if is_earlier else "It"
    tried = f"{right:,} of {counted(rows, 'example')} that it had not learned from"
    return f"{subject} was right on {tried}; leaving the text alone gets {copied:,}."


def _progress(catalog: Catalog, lesson: Lesson | None) -> Report | None:
    """Also of a cycle that was begun elsewhere, which the page cannot stop."""
    can_stop = lesson is not None and not lesson.is_quick
    with suppress(UserError, OSError, KeyError):
        if catalog.opened and (now := training_status(catalog.opened))["phase"] == "training":
            detail = f"Training a network, with {clock(now['seconds_left'])} left."
            return {"detail": detail, "share": now["step"] / now["last_step"], "can_stop": can_stop}
    if not lesson:
        return None
    detail = "Checking the guesses…" if lesson.is_quick else "Trying several ways to learn this…"
    return {"detail": detail, "share": None, "can_stop": can_stop}
