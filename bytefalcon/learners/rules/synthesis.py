"""From examples to a program: find concatenations that cover them, then conditions that tell which to use.

Both halves are greedy: a set cover, and a decision list (Rivest 1987). Sets of examples are integers, a bit for each.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise, zip_longest
from typing import NamedTuple

from bytefalcon.learners.rules.conditions import AtLeast, Detail, Has, Longer, Not, Shaped, outline
from bytefalcon.learners.rules.numbers import ReadNumber
from bytefalcon.learners.rules.program import Branch, Plan, Program
from bytefalcon.learners.rules.search import WORTH, Concatenation, length, search
from bytefalcon.learners.rules.space import Example, Space
from bytefalcon.learners.rules.steps import PIECE, TOKENS, Constant, Step, spans
from bytefalcon.learners.rules.tables import value_tables, word_table
from bytefalcon.learners.rules.value_pieces import Calendar

MOST_EXAMPLES, LONGEST_EXAMPLE = 500, 300  # The latter in characters, for each side.
SAMPLE = 20  # Examples that one search sees.
MOST_SEEDS, PATIENCE = 14, 3  # Searches; and those in a row that explain little.
MOST_WORK = 30_000  # Pieces tried. Counting them, and not seconds, gives the same program on any machine.
MOST_BRANCHES, MOST_RIVALS = 12, 2  # The latter for each piece.
HARM = 3.0  # Of taking an example that another concatenation is right on.


class Fit(NamedTuple):
    concatenation: Concatenation
    right: int
    wrong: int  # It gives nothing for the rest.


def synthesize(examples: Sequence[Example]) -> Program:
    short = (each for each in dict.fromkeys(examples) if max(map(len, each)) <= LONGEST_EXAMPLE)
    if not (examples := list(islice(short, MOST_EXAMPLES))):
        return Program()
    fits = _cover(examples)
    ordered = _decision_list(examples, [fit for fit in fits if fit.right.bit_count() > 1])
    return _assemble(examples, _lone_shapes(examples, fits, ordered) + ordered)


def _bits(flags: Iterable[object]) -> int:
    return sum(1 << at for at, flag in enumerate(flags) if flag)


def _members(bits: int) -> list[int]:
    return [at for at in range(bits.bit_length()) if bits >> at & 1]


def _fit(concatenation: Concatenation, examples: Sequence[Example]) -> Fit:
    plan = Plan.of(concatenation.pieces)
    made = [None if None in (values := plan.run(example.text)[0]) else "".join(values) for example in examples]
    right = _bits(output == example.output for output, example in zip(made, examples, strict=True))
    return Fit(concatenation, right, _bits(output is not None for output in made) & ~right)


def _is_worthwhile(fit: Fit, examples: Sequence[Example]) -> bool:
    """Whether it is shorter than a list of the outputs that it gives (minimum description length)."""
    return fit.concatenation.cost < sum(1.5 + Constant(examples[at].output).cost for at in _members(fit.right))


def _cover(examples: Sequence[Example]) -> list[Fit]:
    """Each search starts from an example that nothing explains yet, of the commonest such shape."""
    table, calendar = word_table(examples), Calendar.of(examples)
    shapes = [outline(example.text, "digits") for example in examples]
    fits: dict[object, Fit] = {}
    everything, covered, tried, failures, work = (1 << len(examples)) - 1, 0, 0, 0, 0
    while (left := everything & ~covered & ~tried) and tried.bit_count() < MOST_SEEDS and work < MOST_WORK:
        fresh = _varied(_members(left), shapes)[:SAMPLE]
        sample = fresh + _varied(_members(covered), shapes)[: max(SAMPLE - len(fresh), SAMPLE // 3)]
        tried, before = tried | 1 << fresh[0], covered
        space = Space([examples[at] for at in sample])
        for found in search(space, len(fresh), table, calendar):
            if found.pieces not in fits and _is_worthwhile(fit := _fit(found, examples), examples):
                fits[found.pieces] = fit
                covered |= fit.right if fit.right.bit_count() > 1 else 0
        work += space.size
        failures = 0 if (covered & ~before).bit_count() > max(1, len(examples) // 25) else failures + 1
        if failures >= PATIENCE and 4 * covered.bit_count() < 3 * len(examples):
            break  # As on prose.
    tables = (_fit(Concatenation((piece,), length([piece])), examples) for piece in value_tables(examples))
    return [*fits.values(), *tables]


def _varied(members: list[int], shapes: list[str]) -> list[int]:
    """Two of each shape in turn, commonest first."""
    groups = defaultdict(list)
    for at in members:
        groups[shapes[at]].append(at)
    ranked = sorted(groups.values(), key=len, reverse=True)
    turns = zip_longest(*([group[at : at + 2] for at in range(0, len(group), 2)] for group in ranked), fillvalue=[])
    return [at for pair in chain.from_iterable(turns) for at in pair]


class Choice(NamedTuple):
    conditions: tuple[Step, ...]
    holds: int
    fit: Fit

    @property
    def takes(self) -> int:
        return self.holds & (self.fit.right | self.fit.wrong)


def _decision_list(examples: Sequence[Example], fits: list[Fit]) -> list[Choice]:
    left, explained, ordered = (1 << len(examples)) - 1, 0, list[Choice]()
    for fit in fits:
        explained |= fit.right
    tests: dict[int, Step] = {}

    def gain(fit: Fit, holds: int) -> float:
        wrong = fit.wrong & holds & left
        return (
            (fit.right & holds & left).bit_count()
            - HARM * (wrong & explained).bit_count()
            - (wrong & ~explained).bit_count() / 2
        )

    def merit(choice: Choice) -> float:
        cost = choice.fit.concatenation.cost / 2 + sum(condition.cost for condition in choice.conditions)
        return WORTH * gain(choice.fit, choice.holds) - cost

    def narrowed(choice: Choice) -> list[Choice]:
        best = sorted(tests, key=lambda holds: -gain(choice.fit, choice.holds & holds))[:4]
        return [Choice((*choice.conditions, tests[holds]), choice.holds & holds, choice.fit) for holds in best]

    while len(ordered) < MOST_BRANCHES and (useful := [fit for fit in fits if (fit.right & left).bit_count() > 1]):
        choices = [Choice((), left, fit) for fit in useful]
        for choice in sorted(choices, key=lambda each: -(each.fit.right & left).bit_count()):
            wrong = choice.fit.wrong & left
            misled = wrong & explained or wrong.bit_count() > 1  # Some condition would keep out any one typo.
            if misled and WORTH * (choice.fit.right & left).bit_count() > max(map(merit, choices)):
                tests = tests or _tests([example.text for example in examples])
                once = narrowed(choice)
                choices += once + [twice for each in once if each.takes & each.fit.wrong for twice in narrowed(each)]
        best = max(choices, key=merit)
        if gain(best.fit, best.holds) < 1.5:
            break
        ordered.append(best)
        left &= ~best.takes
    return ordered


def _tests(texts: list[str]) -> dict[int, Step]:
    """The cheapest condition for each way to divide the examples."""
    uses = Counter(piece for text in texts for piece in dict.fromkeys(PIECE.findall(text.casefold())))
    literals = [piece for piece, count in uses.most_common(60) if count > 1] + ["\t"]
    conditions: list[Step] = []
    for mark, literal in [(name, False) for name in TOKENS] + [(piece, True) for piece in literals]:
        counts = sorted({len(spans(mark, literal, text)) for text in texts})
        conditions += [Has(mark, literal, fewer + 1) for fewer in counts[:-1][:8]]
        conditions += [Has(mark, literal, edge="starts"), Has(mark, literal, edge="ends")]
    conditions += map(Longer, sorted({len(text.strip()) for text in texts})[:30])
    numbers = sorted({number for text in texts if (number := ReadNumber(None, ".")(text)) is not None})
    for low, high in islice(pairwise(numbers), 100):
        roundest = (high // step * step for step in (1000, 100, 10, 5, 1))
        conditions.append(AtLeast(f"{next((each for each in roundest if low < each <= high), high):f}"))
    details: tuple[Detail, ...] = "runs", "digits"
    for detail in details:
        shapes = Counter(outline(text, detail) for text in texts)
        conditions += [Shaped(detail, (shape,)) for shape, count in shapes.most_common(12) if count > 1]
    holding = [(_bits(map(condition, texts)), condition) for condition in conditions]
    holding += [(holds ^ (1 << len(texts)) - 1, Not(condition)) for holds, condition in holding]
    tests: dict[int, Step] = {}
    for holds, condition in sorted(holding, key=lambda each: each[1].cost):
        tests.setdefault(holds, condition)
    return tests


def _outcomes(choices: list[Choice], total: int) -> Iterator[tuple[Choice, int, int]]:
    """Each choice, with the examples that it takes rightly and wrongly."""
    left = (1 << total) - 1
    for choice in choices:
        taken, left = choice.takes & left, left & ~choice.takes
        yield choice, taken & choice.fit.right, taken & choice.fit.wrong


def _lone_shapes(examples: Sequence[Example], fits: list[Fit], ordered: list[Choice]) -> list[Choice]:
    """An example that is left over gets a branch if it has a shape of its own. If not, it is likely a typo."""
    outcomes = list(_outcomes(ordered, len(examples)))
    right, wrong = (sum(outcome[side] for outcome in outcomes) for side in (1, 2))  # type: ignore[misc]
    left = _members(((1 << len(examples)) - 1) & ~right)
    found = []
    for at in left if len(left) <= max(len(examples) / 3, 3) else []:
        detail: Detail = "runs" if wrong >> at & 1 else "digits"
        condition = Shaped(detail, (outline(examples[at].text, detail),))
        holds = _bits(condition(example.text) for example in examples)
        if own := [fit for fit in fits if fit.right >> at & 1 and not holds & fit.wrong]:
            best = min(own, key=lambda fit: fit.concatenation.cost - WORTH * min(fit.right.bit_count(), 2))
            found.append(Choice((condition,), holds, best))
    return found[:MOST_BRANCHES]


def _assemble(examples: Sequence[Example], choices: list[Choice]) -> Program:
    branches = []
    for choice, right, wrong in _outcomes(choices, len(examples)):
        if texts := [examples[at].text for at in _members(right)]:
            found = choice.fit.concatenation
            branch = Branch(choice.conditions, found.pieces, (), _familiar(texts), len(texts), wrong.bit_count())
            branches.append(_with_rivals(branch, found, [examples[at].text for at in _members(right | wrong)]))
    return Program(tuple(branches))


def _with_rivals(branch: Branch, found: Concatenation, texts: list[str]) -> Branch:
    """The nearest few of those that still agree with it, on more examples than the search saw."""
    kept, counts = [], Counter[int]()
    for rival in found.rivals:
        plan = Plan.of([branch.pieces[rival.position], rival.piece])
        if counts[rival.position] < MOST_RIVALS and all(len(set(plan.run(text)[0])) == 1 for text in texts):
            kept.append(rival)
            counts[rival.position] += 1
    return replace(branch, rivals=tuple(kept))


def _familiar(texts: list[str]) -> Shaped:
    """The finest outlines of which few were met only once: by Good-Turing, few right texts will then be new."""
    details: tuple[Detail, ...] = "digits", "runs", "symbols"
    for detail in details:
        shapes = Counter(outline(text, detail) for text in texts)
        if list(shapes.values()).count(1) <= 1 + len(texts) // 100:
            break
    return Shaped(detail, tuple(sorted(shapes)))
