"""Scores, as a person reads them."""

from bytefalcon.console import counted, printable
from bytefalcon.files import Report

WIDTH = 160
WHAT_TO_TRY = "Try more examples, more --minutes, or `bytefalcon audit-packed` to look for conflicting ones."


def score_lines(evaluation: Report, name: str = "this model") -> list[str]:
    if not evaluation["rows"]:
        return ["No record was held out, so nothing shows that this model works; add more examples."]
    spans = {score: f"({low:.1f} to {high:.1f})" for score, (low, high) in evaluation["intervals"].items()}
    lines = [
        f"{'On ' + counted(evaluation['rows'], 'record'):<20}{'exact match':>12}{'':<18}{'chrF':>6}",
        _row(name, evaluation, spans),
        *([_row("previous model", evaluation["previous"], {})] if "previous" in evaluation else []),
        _row("copying the text", evaluation["copy"], {}),
    ]
    if "earlier_records" in evaluation and "new_records" in evaluation:
        lines += [_part(name, evaluation[f"{name}_records"]) for name in ("earlier", "new")]
    if not evaluation["beats_copy"]:
        lines.append(f"It does not beat leaving the text alone. {WHAT_TO_TRY}")
    elif not evaluation["surely_beats_copy"]:
        lines.append("It is ahead of copying, but by no more than chance could explain on so few records.")
    return lines


def harm_lines(evaluation: Report) -> list[str]:
    """For a model that stays in use. It keeps its saved threshold, which need not suit the new records."""
    new = evaluation.get("new_records")
    if not new or all(score >= new["copy"][name] for name, score in new["previous_as_saved"].items()):
        return []
    own, copy = (
        "{exact_match:.1f}% exact, chrF {chrf:.1f}".format(**new[key]) for key in ("previous_as_saved", "copy")
    )
    return [f"On the new records it does worse ({own}) than leaving the text alone ({copy}); try more --minutes."]


def _row(name: str, scores: Report, spans: dict[str, str]) -> str:
    exact, chrf = spans.get("exact_match", ""), spans.get("chrf", "")
    return f"  {name:<18}{scores['exact_match']:>11.1f}% {exact:<17}{scores['chrf']:>6.1f} {chrf}".rstrip()


def _part(name: str, scores: Report) -> str:
    moves = (f"{scores['previous'][key]:.1f} to {scores[key]:.1f}" for key in ("exact_match", "chrf"))
    return "On the {} ({:,}): exact match {}, chrF {}.".format(f"{name} records", scores["rows"], *moves)


def one_line(text: str) -> str:
    return printable(text[:WIDTH]) + "…" * (len(text) > WIDTH)
