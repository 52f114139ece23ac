"""From examples to known answers: which words say nothing, how far a typo goes, and what the column adds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse, islice

from rapidfuzz.distance import OSA

from bytefalcon.learners.nearest.answers import (
    MOST_SHORTENED,
    MOST_WORDS,
    OWN_ANSWER,
    Answers,
    Match,
    has_digits,
    is_short_for,
    is_typo,
    words_of,
)

MOST_EDITS = 2
OFTEN = 0.25  # Of the examples.
FREQUENT, OUTNUMBERS = 3, 5  # Rows with one value; and times as many rows, for the rarer of two to be a typo.
TRUSTED, USEFUL = 0.9, 0.5  # How often a way of answering must be right on the examples, to go unmarked and to be used.
FEWEST_TO_TRUST = 5
MANY = 0.01  # Of the column's rows.

Examples = Sequence[tuple[str, str]]


def learn_answers(examples: Examples, column: Counter[str], listed: Sequence[str]) -> Answers:
    """`column` has the texts with no output, and how many rows have each."""
    examples = [(text, output) for text, output in examples if words_of(text) and words_of(output)]
    own_words = {word for answer in (*(output for _, output in examples), *listed) for word in words_of(answer)}
    around = [_words_around(text, output) for text, output in examples]
    answers = Answers(listed=listed, noise=_noise(examples, around) - own_words)
    has_numbers = sum(any(map(has_digits, words_of(text))) for text, _ in examples) >= OFTEN * len(examples) > 0
    if has_numbers and not any(map(has_digits, own_words)):
        answers.ignores_numbers, answers.noise = True, frozenset(filterfalse(has_digits, answers.noise))
    answers.spellings = _spellings(examples, answers)

    keys = [("".join(answers.core(text)), "".join(words_of(output)), output) for text, output in examples]
    answers.reach = max([1, *(OSA.distance(key, right) for key, right, _ in keys if is_typo(key, right, MOST_EDITS))])
    far = {key: output for key, right, output in keys if not is_typo(key, right, MOST_EDITS)}
    short_forms = _short_forms(far, {output for _, output in examples})
    answers.shortens = any(short_forms)
    answers.trusts_short_forms = len(short_forms) >= FREQUENT and all(short_forms)
    uses = Counter(word for text, _ in examples for word in set(words_of(text)))
    strange = [any(uses[word] == 1 and not has_digits(word) for word in words or ()) for words in around]
    answers.ignores_other_words = sum(strange) >= max(OFTEN * len(examples), 2)
    answers.telltales = _telltales(examples, own_words, answers)
    return _with_column(answers, examples, column + Counter(text for text, _ in examples), own_words)


def _short_forms(output_of: dict[str, str], outputs: set[str]) -> list[bool]:
    """For each key that is short for just one of the outputs, whether that is its own."""
    if len(outputs) > MOST_SHORTENED:
        return []
    fitting = {
        key: [output for output in outputs if is_short_for(key, words_of(output))] for key in islice(output_of, 200)
    }
    return [found == [output_of[key]] for key, found in fitting.items() if len(found) == 1]


def _words_around(text: str, output: str) -> list[str] | None:
    """Those around and among the answer's words, or around a typo of it. None if the text has neither."""
    words, answer = words_of(text)[:MOST_WORDS], "".join(words_of(output))
    if tuple(word for word in words if word in words_of(output)) == words_of(output):
        return [word for word in words if word not in words_of(output)]
    runs = [(start, stop) for stop in range(len(words) + 1) for start in range(stop)]
    if near := [run for run in runs if is_typo("".join(words[slice(*run)]), answer, MOST_EDITS)]:
        start, stop = min(near, key=lambda run: OSA.distance("".join(words[slice(*run)]), answer))
        return [*words[:start], *words[stop:]]
    return None


def _noise(examples: Examples, around: list[list[str] | None]) -> frozenset[str]:
    """Words that stood around an answer, and those that came with three answers and are short for no word of any."""
    answers_of = defaultdict(set)
    for text, output in examples:
        for word in words_of(text):
            if not any(is_short_for(word, [own]) for own in words_of(output)):
                answers_of[word].add(output)
    common = {word for word, answers in answers_of.items() if len(answers) >= FREQUENT}
    return frozenset(word for word in common.union(*filter(None, around)) if not word.isdecimal())


def _spellings(examples: Examples, answers: Answers) -> dict[str, Match | None]:
    """Each answer's own key, and those of its examples' texts."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for text, output in examples:
        votes["".join(words_of(output))][output] += 1
        if (key := "".join(answers.core(text))) != "".join(words_of(output)):
            votes[key][output] += 1
    spellings: dict[str, Match | None] = {}
    for key, counts in sorted(votes.items()):
        (answer, most), *others = sorted(counts.items(), key=lambda vote: (-vote[1], vote[0]))
        is_contested = others and OUTNUMBERS * others[0][1] > most
        if key:
            spellings[key] = Match(answer, f'such a text was also given "{others[0][0]}"' if is_contested else "")
    return spellings


def _telltales(examples: Examples, own_words: set[str], answers: Answers) -> dict[str, Match]:
    """For outputs that are categories. Each example is tried without itself, to see if they can be trusted."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for text, output in examples:
        for word in set(answers.core(text)) - own_words:
            votes[word][output] += 1

    def told(text: str, output: str) -> Iterator[str]:
        for word in answers.core(text):
            if len(others := votes[word] - Counter([output])) == 1:
                yield from others

    right = [said == {output} for text, output in examples if len(said := set(told(text, output))) == 1]
    is_loose = sum(_words_around(*example) is None for example in examples) > (1 - OFTEN) * len(examples)
    if not (is_loose and right and sum(right) >= USEFUL * len(right)):
        return {}
    is_trusted = len(right) >= FEWEST_TO_TRUST and sum(right) >= TRUSTED * len(right)
    lone = {word: counts.most_common(1)[0] for word, counts in sorted(votes.items()) if len(counts) == 1}
    return {
        word: Match(answer, "" if is_trusted and count > 1 else f'it goes only by the word "{word}"')
        for word, (answer, count) in lone.items()
    }


def _with_column(answers: Answers, examples: Examples, column: Counter[str], own_words: set[str]) -> Answers:
    """A frequent value is no typo: it is another way to write a known answer, or an answer that no example has."""
    answers = replace(answers, likely_noise=_likely_noise(answers, column) - own_words)
    written: dict[str, Counter[str]] = defaultdict(Counter)
    for text, rows in column.items():
        if answers.likely_noise.isdisjoint(core := answers.core(text)):
            written["".join(core)][text.strip()] += rows
    rows_of = {key: counts.total() for key, counts in written.items() if key and counts.total() >= FREQUENT}
    cases = Counter(_case(output) for _, output in examples)
    usual = {key: _most_like_an_output(written[key], answers, cases) for key in rows_of}
    tried = {key: usual[key] == output for text, output in examples if (key := "".join(answers.core(text))) in usual}
    share = sum(tried.values()) / len(tried) if tried and not answers.listed else 0
    is_trusted = len(tried) >= FEWEST_TO_TRUST and share >= TRUSTED

    added: dict[str, Match | None] = {}
    for key in _values_of_their_own(answers, rows_of):
        if match := _spelling_of_an_example(answers, key, rows_of) or answers.guess(answers.core(usual[key])):
            added[key] = match
        elif share >= USEFUL:
            is_apart = not answers.resembling(key)
            added[key] = Match(usual[key], "" if is_trusted and is_apart else OWN_ANSWER)
        else:
            added[key] = None
    many = max(MANY * column.total(), OUTNUMBERS)
    untaught = frozenset(key for key, match in added.items() if not match and rows_of[key] >= many)
    return replace(answers, spellings=added | answers.spellings, untaught=untaught)


def _case(text: str) -> tuple[bool, bool]:
    return text.isupper(), text.islower()


def _most_like_an_output(rows: Counter[str], answers: Answers, cases: Counter[tuple[bool, bool]]) -> str:
    """Of the ways in which one value is written."""
    return max(
        sorted(rows), key=lambda text: (answers.noise.isdisjoint(words_of(text)), cases[_case(text)], rows[text])
    )


def _values_of_their_own(answers: Answers, rows_of: dict[str, int]) -> Iterator[str]:
    """The frequent keys that are neither known nor a typo of a far commoner one. A list leaves no room for any."""
    commoner = {key: rows for key, rows in rows_of.items() if rows >= OUTNUMBERS * FREQUENT}
    for key, rows in sorted(rows_of.items()) if not answers.listed else ():
        others = (other for other, more in commoner.items() if more >= OUTNUMBERS * rows)
        if key not in answers.spellings and not any(is_typo(key, other, answers.reach) for other in others):
            yield key


def _spelling_of_an_example(answers: Answers, key: str, rows_of: dict[str, int]) -> Match | None:
    """Where it was the example's text that had the typo."""
    for known, match in answers.spellings.items():
        is_rarer = OUTNUMBERS * rows_of.get(known, 1) <= rows_of[key]
        if match and is_rarer and is_typo(key, known, answers.reach) and known != "".join(words_of(match.answer)):
            return match
    return None


def _likely_noise(answers: Answers, column: Counter[str]) -> frozenset[str]:
    """Words that the column has before or after many different answers."""
    beside = defaultdict(set)
    for text in column:
        if len(core := answers.core(text)) > 1:
            for word, rest in (core[0], core[1:]), (core[-1], core[:-1]):
                if match := answers.spellings.get("".join(rest)):
                    beside[word].add(match.answer)
    return frozenset(word for word, found in beside.items() if len(found) >= FREQUENT)
