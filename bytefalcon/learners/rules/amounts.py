"""A number beside a unit, among other numbers. The units are those that the examples show. Exports carry this file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from .steps import Table, Unsettled, listed, quoted

SEVERAL_AMOUNTS = "it has more than one amount"
MOST_UNITS = 40
_AMOUNT = regex.compile(r"(?<![\d.,/])(\d+(?:[.,/]\d+)*|[.,]\d+)(?:[\s-]?([\p{L}\p{M}]+|[%°\"″]))?")


@dataclass(frozen=True)
class Amount(Table):
    """The number, a space, and the unit as the outputs spell it."""

    def __call__(self, text: str) -> str | None:
        found = {f"{n} {unit}" for n, word in _AMOUNT.findall(text) if (unit := self.table.get(word.casefold()))}
        if len(found) > 1:
            raise Unsettled(SEVERAL_AMOUNTS)
        return found.pop() if found else None

    def describe(self, value: str) -> str:
        units = ", ".join(quoted(unit) for unit in dict.fromkeys(self.table.values()))
        respelt = tuple((word, unit) for word, unit in self.entries if word != unit.casefold())
        return (
            f"the number beside a unit in {value}, with that unit ({units}{f'; {listed(respelt)}' if respelt else ''})"
        )

    @property
    def cost(self) -> float:
        return 1.6


def learn_amount(examples: Sequence[tuple[str, str]]) -> Amount | None:
    """A unit is the word after a number that reaches the output, perhaps scaled by a power of ten."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for text, output in examples:
        written = dict(_AMOUNT.findall(output))
        scaled = set(map(_significant, written))
        kept = {(n, word.casefold()) for n, word in _AMOUNT.findall(text) if word and _significant(n) in scaled}
        exact = {(number, word) for number, word in kept if number in written}
        if len(exact or kept) == 1:
            ((number, word),) = exact or kept
            spellings[word][written.get(number) or word] += 1
    explained = sum(counts.total() for counts in spellings.values())
    if 2 * explained <= len(examples) or len(spellings) > min(MOST_UNITS, 0.75 * explained):
        return None
    units = {word: max(sorted(counts), key=counts.__getitem__) for word, counts in spellings.items()}
    return Amount(tuple(sorted(({unit.casefold(): unit for unit in units.values()} | units).items())))


def _significant(number: str) -> str:
    return "".join(filter(str.isdecimal, number)).strip("0")
