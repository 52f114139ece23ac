"""A program in words that someone who uses a spreadsheet can check."""

from itertools import takewhile

from bytefalcon.console import counted
from bytefalcon.learners.rules.conditions import LikeTheOutputs
from bytefalcon.learners.rules.program import Branch, Piece, Program
from bytefalcon.learners.rules.steps import Constant, quoted

TEXT, THAT = "the text", "\0"  # The latter stands for what the steps so far have made.
ONE_LINE = 100


def in_words(program: Program) -> list[str]:
    if not (lines := _branches(program)):
        return []
    if program.ending:
        marks = " or ".join(map(quoted, program.ending.marks))
        ending = [f"  {line}" for line in _branches(program.ending.program)]
        lines = [f"Set aside an ending that begins with {marks}.", *lines, "Then add, for that ending:", *ending]
    tidying = ["Tidy the spaces."] if program.tidies_spaces else []
    return [*tidying, *lines, "A text that this does not fit is left alone, and marked for review."]


def _branches(program: Program) -> list[str]:
    lines = []
    for at, branch in enumerate(program.branches):
        conditions = " and ".join(condition.describe(TEXT) for condition in branch.conditions)
        opening = (
            f"{'Or else if' if at else 'If'} {conditions}" if conditions else "Otherwise" if at else "For each text"
        )
        if any(isinstance(condition, LikeTheOutputs) for condition in branch.conditions):
            lines.append(f"{opening}, it stays.")
            continue
        lines.append(f"{opening} (right on {branch.right:,} of {counted(branch.right + branch.wrong, 'example')}):")
        lines += [f"  {line}" for line in _steps(branch)]
    return lines


def _steps(branch: Branch) -> list[str]:
    """What all its pieces begin with is said once."""
    read = [piece for piece in branch.pieces if not (piece and isinstance(piece[0], Constant))]
    shared = len(list(takewhile(lambda steps: len(set(steps)) == 1, zip(*read, strict=False)))) if len(read) > 1 else 0
    lines = [f"take {_phrase(read[0][:shared], TEXT)}"] if shared else []
    phrases = [
        _phrase(piece[shared:], "it" if shared else TEXT) if piece in read else _phrase(piece, TEXT)
        for piece in branch.pieces
    ]
    if len(in_one := ", then ".join(phrases) or "nothing") <= ONE_LINE:
        return [*lines, f"write {in_one}"]
    return [*lines, f"write {phrases[0]}", *(f" then {phrase}" for phrase in phrases[1:])]


def _phrase(piece: Piece, source: str) -> str:
    """The steps in the order that they are taken."""
    first, *later = [step.describe(THAT if at else source) for at, step in enumerate(piece)] or [source]
    later = [words for words in later if words != THAT]
    later = [words.removeprefix(f"{THAT} ") if words.startswith(THAT) else f"and of that {words}" for words in later]
    phrase = ", ".join([first, *later]).replace(f" of {source}", "").replace(f" of {THAT}", "")
    return phrase.replace(THAT, "it")
