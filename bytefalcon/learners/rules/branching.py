"""Which concatenation a text is given to: a decision list (Rivest 1987). A set of examples is an integer's bits."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from bytefalcon.learners.rules.conditions import AtLeast, Detail, Has, Longer, Not, Shaped, outline
from bytefalcon.learners.rules.numbers import ReadNumber
from bytefalcon.learners.rules.search import WORTH, Concatenation
from bytefalcon.learners.rules.steps import PIECE, TOKENS, Step, spans

MOST_BRANCHES = 12
LOOKED_AHEAD = 8  # Choices for each branch, from which the list is finished to see where they lead.
HARM = 3.0  # Of taking an example that another concatenation is right on.


class Fit(NamedTuple):
    concatenation: Concatenation
    right: int
    wrong: int  # It gives nothing for the rest.


class Choice(NamedTuple):
    conditions: tuple[Step, ...]
    holds: int
    fit: Fit

    @property
    def takes(self) -> int:
        return self.holds & (self.fit.right | self.fit.wrong)


def bits(flags: Iterable[object]) -> int:
    return sum(1 << at for at, flag in enumerate(flags) if flag)


class Branching:
    """The branch that takes the most examples may need contorted conditions, where the exceptions first need none."""

    def __init__(self, texts: Sequence[str], fits: Sequence[Fit]) -> None:
        self.texts, self.fits, self.explained = texts, fits, 0
        for fit in fits:
            self.explained |= fit.right
        self._choices: dict[int, list[Choice]] = {}

    def decision_list(self) -> list[Choice]:
        left, ordered = (1 << len(self.texts)) - 1, list[Choice]()
        while len(ordered) < MOST_BRANCHES and (choices := self.choices(left)):
            ordered.append(max(choices, key=lambda choice: self._merit_with_the_rest(choice, left)))
            left &= ~ordered[-1].takes
        return ordered

    def choices(self, left: int) -> list[Choice]:
        """The best few for the examples that are `left`, best first."""
        if left not in self._choices:
            useful = [fit for fit in self.fits if (fit.right & left).bit_count() > 1]
            likeliest = sorted(useful, key=lambda fit: -(fit.right & left).bit_count())[:MOST_BRANCHES]
            best = (choice for fit in likeliest for choice in self._best_for(fit, left))
            gainful = (choice for choice in best if self._gain(choice.fit, choice.holds) >= 1.5)
            self._choices[left] = sorted(gainful, key=self._merit, reverse=True)[:LOOKED_AHEAD]
        return self._choices[left]

    def _merit_with_the_rest(self, choice: Choice, left: int) -> float:
        total, left = self._merit(choice), left & ~choice.takes
        while choices := self.choices(left):
            total, left = total + self._merit(choices[0]), left & ~choices[0].takes
        return total

    def _best_for(self, fit: Fit, left: int) -> list[Choice]:
        """With at most one condition, and with two if that is better."""
        always, wrong = Choice((), left, fit), fit.wrong & left
        if not wrong & self.explained and wrong.bit_count() <= 1:  # Some condition would keep out any one typo.
            return [always]
        once = self._narrowed(always)
        twice = [again for choice in once if choice.takes & fit.wrong for again in self._narrowed(choice)]
        plain = max([always, *once], key=self._merit)
        best = max([plain, *twice], key=self._merit)
        return [plain] if best is plain else [best, plain]

    def _narrowed(self, choice: Choice) -> list[Choice]:
        def merit(holds: int) -> float:
            return WORTH * self._gain(choice.fit, choice.holds & holds) - self._costs[holds]

        best = sorted(self._tests, key=merit, reverse=True)[:4]
        return [Choice((*choice.conditions, self._tests[holds]), choice.holds & holds, choice.fit) for holds in best]

    def _gain(self, fit: Fit, holds: int) -> float:
        wrong = fit.wrong & holds
        harmed = (wrong & self.explained).bit_count()
        return (fit.right & holds).bit_count() - HARM * harmed - (wrong.bit_count() - harmed) / 2

    def _merit(self, choice: Choice) -> float:
        cost = choice.fit.concatenation.cost / 2 + sum(condition.cost for condition in choice.conditions)
        return WORTH * self._gain(choice.fit, choice.holds) - cost

    @cached_property
    def _costs(self) -> dict[int, float]:
        return {holds: condition.cost for holds, condition in self._tests.items()}

    @cached_property
    def _tests(self) -> dict[int, Step]:
        """The cheapest condition for each way to divide the examples."""
        everything = (1 << len(self.texts)) - 1
        holding = [(bits(map(condition, self.texts)), condition) for condition in _conditions(self.texts)]
        holding += [(holds ^ everything, Not(condition)) for holds, condition in holding]
        tests: dict[int, Step] = {}
        for holds, condition in sorted(holding, key=lambda test: test[1].cost):
            tests.setdefault(holds, condition)
        return tests


def _conditions(texts: Sequence[str]) -> list[Step]:
    uses = Counter(piece for text in texts for piece in dict.fromkeys(PIECE.findall(text.casefold())))
    literals = [piece for piece, count in uses.most_common(60) if count > 1] + ["\t"]
    conditions: list[Step] = []
    for mark, literal in [(name, False) for name in TOKENS] + [(piece, True) for piece in literals]:
        if mark.isdecimal():  # Digits mean something as a prefix. Elsewhere, a few texts share them by chance.
            conditions.append(Has(mark, literal, edge="starts"))
            continue
        counts = sorted({len(spans(mark, literal, text)) for text in texts})
        conditions += [Has(mark, literal, fewer + 1) for fewer in counts[:-1][:8]]
        conditions += [Has(mark, literal, edge="starts"), Has(mark, literal, edge="ends")]
    conditions += map(Longer, sorted({len(text.strip()) for text in texts})[:30])
    numbers = sorted({number for text in texts if (number := ReadNumber(None, ".")(text)) is not None})
    for low, high in islice(pairwise(numbers), 100):
        roundest = (high // step * step for step in (1000, 100, 10, 5, 1))
        conditions.append(AtLeast(f"{next((number for number in roundest if low < number <= high), high):f}"))
    details: tuple[Detail, ...] = "runs", "digits"
    for detail in details:
        shapes = Counter(outline(text, detail) for text in texts)
        conditions += [Shaped(detail, (shape,)) for shape, count in shapes.most_common(12) if count > 1]
    return conditions
