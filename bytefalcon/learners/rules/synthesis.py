"""From examples to a program: find concatenations that cover them, then conditions that tell which to use.

The first half is a greedy set cover. Sets of examples are integers, a bit for each.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from bytefalcon.learners.rules.amounts import learn_amount
from bytefalcon.learners.rules.branching import MOST_BRANCHES, Branching, Choice, Fit, bits
from bytefalcon.learners.rules.clutter import learn_clutter
from bytefalcon.learners.rules.conditions import Detail, Shaped, outline
from bytefalcon.learners.rules.names import NameCase, learn_name_case
from bytefalcon.learners.rules.program import Branch, Evaluator, Piece, Program
from bytefalcon.learners.rules.search import WORTH, Concatenation, length, search
from bytefalcon.learners.rules.space import Example, Space
from bytefalcon.learners.rules.steps import PIECE, Constant, Slice, Step
from bytefalcon.learners.rules.tables import value_tables, word_tables
from bytefalcon.learners.rules.value_pieces import Calendar

SAMPLE = 20  # Examples that one search sees.
MOST_SEEDS, PATIENCE = 14, 3  # Searches; and those in a row that explain little.
MOST_WORK = 30_000  # Pieces tried. Counting them, and not seconds, gives the same program on any machine.
MOST_RIVALS = 2  # For each piece.


def synthesize(examples: Sequence[Example], column: Sequence[str] = ()) -> Program:
    return arrange(examples, cover(examples, column))


def arrange(examples: Sequence[Example], fits: list[Fit]) -> Program:
    general = [fit for fit in fits if fit.right.bit_count() > 1]
    ordered = Branching([example.text for example in examples], general).decision_list()
    return _assemble(examples, _lone_shapes(examples, fits, ordered) + ordered)


def _members(bits: int) -> list[int]:
    return [at for at in range(bits.bit_length()) if bits >> at & 1]


def _fit(concatenation: Concatenation, examples: Sequence[Example]) -> Fit:
    evaluator = Evaluator.of(concatenation.pieces)
    made = [None if None in (values := evaluator.run(example.text)[0]) else "".join(values) for example in examples]
    right = bits(output == example.output for output, example in zip(made, examples, strict=True))
    return Fit(concatenation, right, bits(output is not None for output in made) & ~right)


def _is_worthwhile(fit: Fit, examples: Sequence[Example]) -> bool:
    """Whether it is shorter than a list of the outputs that it gives (minimum description length)."""
    return fit.concatenation.cost < sum(1.5 + Constant(examples[at].output).cost for at in _members(fit.right))


def _is_attested(fit: Fit, examples: Sequence[Example]) -> bool:
    """One example does not make a constant. Another output must begin, end or have a word as this one does."""
    if fit.right.bit_count() > 1 or len(examples) == 1:
        return True
    others = [output for at, (_, output) in enumerate(examples) if not fit.right >> at & 1]
    words = {word for output in others for word in PIECE.findall(output)}
    last = len(fit.concatenation.pieces) - 1

    def is_shared(at: int, constant: str) -> bool:
        begins = at == 0 and any(output.startswith(constant) for output in others)
        ends = at == last and any(output.endswith(constant) for output in others)
        return begins or ends or all(word in words for word in PIECE.findall(constant) if word.isalnum())

    pieces = enumerate(fit.concatenation.pieces)
    return all(is_shared(at, piece[0].text) for at, piece in pieces if piece and isinstance(piece[0], Constant))


def _with_every_spelling(found: Concatenation, title: NameCase) -> Concatenation:
    def spelt(piece: Piece) -> Piece:
        return tuple(title if isinstance(step, NameCase) else step for step in piece)

    rivals = tuple(replace(rival, piece=spelt(rival.piece)) for rival in found.rivals)
    return Concatenation(tuple(map(spelt, found.pieces)), found.cost, rivals)


def _with_plainer_forms(results: Iterable[Concatenation]) -> Iterator[Concatenation]:
    """A count of characters can take in an example or two by luck, so each is also tried without its counts."""
    for found in results:
        yield found
        pieces = tuple(
            piece[:-1] if len(piece) > 1 and isinstance(piece[-1], Slice) else piece for piece in found.pieces
        )
        if pieces != found.pieces:
            yield Concatenation(pieces, length(pieces))


def cover(examples: Sequence[Example], column: Sequence[str]) -> list[Fit]:
    """Each search starts from an example that nothing explains yet, of the commonest such shape.

    `column` has texts with no output, which show how names are written.
    """
    if not examples:
        return []
    sources: list[Step] = [*word_tables(examples), *learn_clutter(examples), *filter(None, [learn_amount(examples)])]
    calendar, (attested_title, title) = Calendar.of(examples), learn_name_case(examples, column)
    shapes = [outline(example.text, "digits") for example in examples]
    fits: dict[object, Fit] = {}
    everything, covered, tried, failures, work = (1 << len(examples)) - 1, 0, 0, 0, 0
    while (left := everything & ~covered & ~tried) and tried.bit_count() < MOST_SEEDS and work < MOST_WORK:
        fresh = _varied(_members(left), shapes)[:SAMPLE]
        sample = fresh + _varied(_members(covered), shapes)[: max(SAMPLE - len(fresh), SAMPLE // 3)]
        tried, before = tried | 1 << fresh[0], covered
        space = Space([examples[at] for at in sample], attested_title)
        for found in _with_plainer_forms(search(space, len(fresh), sources, calendar)):
            if found.pieces in fits:
                continue
            fit = _fit(_with_every_spelling(found, title), examples)
            if _is_worthwhile(fit, examples) and _is_attested(fit, examples):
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
        holds = bits(condition(example.text) for example in examples)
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
        evaluator = Evaluator.of([branch.pieces[rival.position], rival.piece])
        if counts[rival.position] < MOST_RIVALS and all(len(set(evaluator.run(text)[0])) == 1 for text in texts):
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
