"""What a program does around its branches: it tidies spaces, sets an ending aside, and lets clean texts stay."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from bytefalcon.learners.rules import synthesis
from bytefalcon.learners.rules.branching import Fit
from bytefalcon.learners.rules.conditions import LikeTheOutputs
from bytefalcon.learners.rules.dates import ShiftTime
from bytefalcon.learners.rules.numbers import Add, Multiply
from bytefalcon.learners.rules.program import Branch, Ending, Program, tidied
from bytefalcon.learners.rules.search import WORTH, length
from bytefalcon.learners.rules.space import Example
from bytefalcon.learners.rules.steps import PIECE
from bytefalcon.runtime.shapes import layout, marks, pattern, shape

MOST_EXAMPLES, LONGEST_EXAMPLE = 500, 300  # The latter in characters, for each side.
ALIGNED = 0.8  # If this share of the texts has runs of spaces, those may part its fields.
MOST_PATTERNS = 12
MOST_TRIED = 5  # Concatenations, on a text without its ending.


def learn_program(examples: Sequence[Example], column: Sequence[str]) -> Program:
    short = (example for example in dict.fromkeys(examples) if max(map(len, example)) <= LONGEST_EXAMPLE)
    examples = list(islice(short, MOST_EXAMPLES))
    tidies = _are_spaces_tidied(examples)
    if tidies:
        examples = list(dict.fromkeys(Example(tidied(text), output) for text, output in examples))
    fits = synthesis.cover(examples, column)
    programs = [synthesis.arrange(examples, fits), _with_ending(fits, examples, column)]
    program = max(filter(None, programs), key=lambda program: _merit(program, examples))
    return replace(_letting_outputs_stay(program, examples), tidies_spaces=tidies)


def _are_spaces_tidied(examples: Sequence[Example]) -> bool:
    if any(output != tidied(output) for _, output in examples):
        return False
    spaced = sum("  " in text.strip() for text, _ in examples)
    return any(text != tidied(text) for text, _ in examples) and spaced < ALIGNED * len(examples)


def _result(program: Program, text: str) -> str | None:
    proposal = program.propose(text)
    return None if proposal.is_declined else proposal.parts[0].new


def _merit(program: Program, examples: Sequence[Example]) -> float:
    return WORTH * sum(_result(program, text) == output for text, output in examples) - _length(program)


def _length(program: Program) -> float:
    own = sum(length(branch.pieces) + sum(step.cost for step in branch.conditions) for branch in program.branches)
    return own + (len(program.ending.marks) + _length(program.ending.program) if program.ending else 0)


def _with_ending(fits: Sequence[Fit], examples: Sequence[Example], column: Sequence[str]) -> Program | None:
    """A mark begins an ending if, without it, a concatenation writes the start of the output."""
    general = sorted((fit for fit in fits if fit.right.bit_count() > 2), key=lambda fit: -fit.right.bit_count())
    branches = [Program((Branch((), fit.concatenation.pieces),)) for fit in general[:MOST_TRIED]]
    splits: dict[str, dict[Example, tuple[Example, Example]]] = defaultdict(dict)
    for example in examples:
        for mark in {piece.casefold() for piece in PIECE.findall(example.text)[-3:] if not piece.isdecimal()}:
            head, tail = Ending((mark,), Program()).split(example.text)
            if tail and (start := _start(branches, head, example)):
                splits[mark][example] = Example(head, start), Example(tail, example.output.removeprefix(start))
    found = [mark for mark in sorted(splits) if _is_a_mark(mark, splits[mark], examples)]
    if not found:
        return None
    parted = {example: parts for mark in found for example, parts in splits[mark].items()}
    heads = [parted[example][0] if example in parted else example for example in examples]
    ending = Ending(tuple(found), synthesis.synthesize(list(dict.fromkeys(tail for _, tail in parted.values()))))
    return replace(synthesis.synthesize(list(dict.fromkeys(heads)), column), ending=ending)


def _start(branches: Sequence[Program], head: str, example: Example) -> str | None:
    """What one of them makes of the head, if that begins the output, and it cannot give all of the output."""
    for branch in branches:
        start = _result(branch, head)
        if start and example.output.startswith(start) and example.output not in (start, _result(branch, example.text)):
            return start
    return None


def _is_a_mark(mark: str, parted: dict[Example, tuple[Example, Example]], examples: Sequence[Example]) -> bool:
    """It must part most of the examples that have it. One example will do only for a word before a number."""
    having = sum(bool(Ending((mark,), Program()).split(text)[1]) for text, _ in examples)
    has_number = any(character.isdecimal() for _, tail in parted.values() for character in tail.text)
    return 2 * len(parted) > having and (len(parted) > 1 or (mark.isalpha() and has_number))


def _letting_outputs_stay(program: Program, examples: Sequence[Example]) -> Program:
    """A text with an output's pattern stays, if no text that was changed is laid out so, and no rule surely keeps it.

    With a mark that only outputs have, it stays whatever the rules make of it. Otherwise only if none fits.
    """
    if not program.branches or any(isinstance(step, Add | Multiply | ShiftTime) for step in program.steps()):
        return program  # A result of arithmetic cannot be told from a text that still wants it.
    changed = [shape(text) for text, output in examples if text != output]
    layouts, known = set(map(layout, changed)), set().union(*map(marks, changed))
    first, last = defaultdict[str, int](int), defaultdict[str, int](int)
    for _, output in examples:
        own = shape(output)
        made = program.propose(output)
        if layout(own) not in layouts and (made.doubt or made.parts[0].new != output):
            if marks(own) - known:
                first[pattern(own)] += 1
            elif made.is_declined and len(PIECE.findall(output)) > 1:
                last[pattern(own)] += 1
    return replace(program, branches=(*_staying(first), *program.branches, *_staying(last)))


def _staying(patterns: dict[str, int]) -> list[Branch]:
    """Nothing, unless the outputs keep to a few patterns."""
    if not patterns or len(patterns) > min(MOST_PATTERNS, sum(patterns.values()) / 2):
        return []
    return [Branch((LikeTheOutputs(tuple(sorted(patterns))),), ((),), right=sum(patterns.values()))]
