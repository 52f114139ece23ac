"""Scores, as a person reads them."""

from bytefalcon.console import WIDTH, counted, one_line, printable
from bytefalcon.files import Report
from bytefalcon.rewriting.score import Score

TYPOS, TO_LABEL = 10, 5


def candidate_lines(report: Report) -> list[str]:
    if len(report["candidates"]) < 2:
        return []
    lines = []
    for candidate in report["candidates"]:
        scores = "not scored"
        if rows := candidate["rows"]:
            scores = (
                f"{candidate['exact_match']:5.1f}% exact, chrF {candidate['chrf']:5.1f} on {counted(rows, 'record')}"
            )
        trial = "" if candidate["finished"] else ", after a trial only"
        lines.append(f"  {candidate['kind']:<11}{candidate['seconds']:>6.1f} s  {scores}{trial}")
    return [*lines, "Chose the {kind}: {reason}.".format(**report["choice"])]


def brief_score(evaluation: Report) -> str:
    return str(Score.of(evaluation) or "not scored")


def distillation_lines(distillation: Report) -> list[str]:
    lines = ["The student also learned from {labels:,} of the teacher's outputs.".format(**distillation)]
    for role in "teacher", "student":
        model = distillation[role]
        scores = "{exact_match:5.1f}% exact, chrF {chrf:5.1f}".format(**model) if model["rows"] else "not scored"
        size, speed = (model["parameters"] or 0) / 1e6, model["texts_per_second"]
        lines.append(f"  {role}  {model['kind']:<11}{scores}{size:8.1f}M parameters{speed:9,.0f} texts a second")
    return lines


def score_lines(evaluation: Report) -> list[str]:
    if not (rows := evaluation["rows"]):
        return []
    spans = {score: f"({low:.1f} to {high:.1f})" for score, (low, high) in evaluation["intervals"].items()}
    previous = evaluation.get("previous")
    same_records = previous is not None and previous["rows"] == rows
    others = {"previous model": same_records and previous, "a lookup table": evaluation["lookup"]}
    lines = [
        f"{'On ' + counted(rows, 'record'):<20}{'exact match':>12}{'':<18}{'chrF':>6}{'':<17}{'CER':>6}",
        _row("this model", evaluation, spans),
        *(_row(name, scores, {}) for name, scores in others.items() if scores),
        _row("copying the text", evaluation["copy"], {}),
    ]
    parts = [name for name in ("earlier", "new") if f"{name}_records" in evaluation]
    if len(parts) == 2 or not same_records:
        lines += [_part(name, evaluation[f"{name}_records"]) for name in parts]
    if "for_review" in evaluation:
        lines += _mark_lines(evaluation)
    if "fixed" in evaluation:
        lines.append("It fixes {fixed:,} of the previous model's results, and breaks {broken:,}.".format(**evaluation))
    return lines


def caution_lines(evaluation: Report) -> list[str]:
    """What a score alone would hide."""
    if not evaluation["rows"]:
        return ["No record was held out, so nothing shows that this model works; add more examples."]
    lines = []
    if evaluation["loses_to_lookup"]:
        lines.append("It loses to a table of each word's commonest replacement.")
    if not evaluation["beats_copy"]:
        lines.append("It does not beat leaving the text alone.")
    elif not evaluation["surely_beats_copy"]:
        lines.append("It is ahead of copying, but by no more than chance could explain on so few records.")
    return lines


def _mark_lines(evaluation: Report) -> list[str]:
    """In counts, as a share of a few says more than they can show."""
    rest, changes = evaluation["rows"] - evaluation["for_review"], evaluation.get("changes")
    wrong = round(rest * (1 - (evaluation["unmarked_right"] or 0) / 100))
    lines = [f"It marks {evaluation['for_review']:,} of them for review{_of_the_rest(wrong, rest)}."]
    if changes and changes["made"]:
        marked = f"it marks {changes['for_review']:,}{_of_the_rest(changes['unmarked_wrong'], changes['unmarked'])}"
        aim = f"The aim is {changes['tolerated']:.0f} in 100 at most."
        lines.append(f"Of its {counted(changes['made'], 'change')} {marked}. {aim}")
    return lines


def _of_the_rest(wrong: int, rest: int) -> str:
    return f"; {wrong:,} of the other {rest:,} {'is' if wrong == 1 else 'are'} wrong" if rest else ""


def rule_lines(report: Report, most: int | None = None) -> list[str]:
    """What a model does, if its kind can say. A long rule is cut between its branches, whose steps are indented."""
    lines = [printable(line) for line in report["rule"]]
    if most is None or len(lines) <= most:
        return lines
    cut = max((at for at in range(1, most) if not lines[at].startswith(" ")), default=most - 1)
    return [*lines[:cut], f"… and {counted(len(lines) - cut, 'more line')}, which `--verbose` and `inspect` show."]


def typo_lines(report: Report, most: int = TYPOS) -> list[str]:
    """The examples that break the rule's pattern."""
    if not (typos := report["likely_typos"]):
        return []
    lines = [f"{counted(len(typos), 'example')} may have a typo:"]
    for typo in typos[:most]:
        text, output, expected = (f'"{one_line(typo[key])}"' for key in ("text", "output", "expected"))
        lines.append(f"  {text} has {output}, where the rule gives {expected}")
    return [*lines, "  …"] if len(typos) > most else lines


def review_lines(report: Report) -> list[str]:
    """About the model that is in use after a cycle."""
    new, correct, lines = report["new_examples"], report["correct_texts"], []
    if new and new["rows"]:
        tried = f"{new['right']:,} of {counted(new['rows'], 'new example')}"
        lines.append(f"By itself it gets {tried} right. Whatever you have taught comes back as taught.")
    if correct and correct["rows"]:
        lines.append(
            f"Given {counted(correct['rows'], 'correct output')} as texts, it changes {correct['damaged']:.0f}%."
        )
    if wanted := report["to_label"][:TO_LABEL]:
        lines += ["Most worth labelling next:", *(f"  {one_line(row['text'])}" for row in wanted)]
    return lines


def withdrawn_lines(report: Report) -> list[str]:
    lines = []
    if report["held_in_use"]:
        lines.append("The model in use still holds examples that were taken out, until the next cycle.")
    cost = report.get("unlearning")
    if cost and any(cost["after"][score] < cost["before"][score] for score in ("exact_match", "chrf")):
        moves = (f"{cost['before'][score]:.1f} to {cost['after'][score]:.1f}" for score in ("exact_match", "chrf"))
        lines.append(
            "Unlearning took exact match from {} and chrF from {}, on {}.".format(
                *moves, counted(cost["rows"], "record")
            )
        )
    if report["held_by"]:
        lines += [
            "These kept models hold what was taken out:",
            *(f"  {printable(model)}" for model in report["held_by"]),
        ]
    return lines


def harm_lines(evaluation: Report) -> list[str]:
    """For a model that stays in use. It keeps its saved threshold, which need not suit the new records."""
    new = evaluation.get("new_records")
    if not new or all(new["previous_as_saved"][name] >= new["copy"][name] for name in ("exact_match", "chrf")):
        return []
    own, copy = (
        "{exact_match:.1f}% exact, chrF {chrf:.1f}".format(**new[key]) for key in ("previous_as_saved", "copy")
    )
    return [f"On the new records it does worse ({own}) than leaving the text alone ({copy})."]


def _row(name: str, scores: Report, spans: dict[str, str]) -> str:
    exact, chrf = spans.get("exact_match", ""), spans.get("chrf", "")
    return (
        f"  {name:<18}{scores['exact_match']:>11.1f}% {exact:<17}{scores['chrf']:>6.1f} {chrf:<16}{scores['cer']:>6.1f}"
    )


def _part(name: str, scores: Report) -> str:
    moves = (f"{scores['previous'][key]:.1f} to {scores[key]:.1f}" for key in ("exact_match", "chrf"))
    return "On the {} ({:,}): exact match {}, chrF {}.".format(f"{name} records", scores["rows"], *moves)


def change_lines(text: str, result: str) -> list[str]:
    """A long text is shown from a little before its first change."""
    same = next((at for at, letter in enumerate(text) if letter != result[at : at + 1]), len(text))
    start = same - WIDTH // 4 if same > WIDTH // 2 and len(text) > WIDTH and text != result else 0
    cut = "…" if start else ""
    return [f"    {cut}{one_line(text[start:])}", f" -> {cut}{one_line(result[start:])}"]
