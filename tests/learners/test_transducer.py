"""The transducer: through the real commands, then its alignments, actions and search."""

import json
import math
import re
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import report, write_jsonl
from support.toys import RESPELL, configure, cycle, fillers, respelled, respelling, row, sentences

from bytefalcon import Rewriter
from bytefalcon.corpus.splits import Dataset
from bytefalcon.learners.base import Prospect, learner
from bytefalcon.learners.transducer.actions import DIGITS, STAY, Actions
from bytefalcon.learners.transducer.alignment import stretches
from bytefalcon.learners.transducer.costs import posteriors
from bytefalcon.learners.transducer.decoding import Decoder
from bytefalcon.learners.transducer.drafting import THROUGH_TEXT, draft
from bytefalcon.learners.transducer.examples import ActionExamples, Example, labelled_batch
from bytefalcon.learners.transducer.features import Window, characters, cuts, read
from bytefalcon.learners.transducer.model import TransducerModel
from bytefalcon.learners.transducer.search import Search, Spans
from bytefalcon.runtime.records import Record
from bytefalcon.text.symbols import END
from bytefalcon.training.batches import Order
from bytefalcon.words.choices import decide
from bytefalcon.words.model import Weights, WordModel

RECORDS = [Record(**each) for each in respelling(60)]
TEXTS = st.text() | st.text("ab ßſİ́é\n日👍", max_size=30)


def untrained(records, noise=0.3):
    """With large random weights: a new model's zeros would let anything agree."""
    model = TransducerModel.create(configure("transducer", 1, None, {"hidden_size": 8, "feature_rows": 256}))
    model.learn_actions(records)
    torch.manual_seed(0)
    for weight in model.network.eval().parameters():
        weight.data += torch.randn_like(weight) * noise
    return model


@pytest.fixture(scope="module")
def model():
    return untrained([*RECORDS, Record("", "a b", "Well, a b!")])


def test_it_respells_words_that_it_has_never_seen_and_leaves_the_rest(trained):
    assert trained("transducer")["evaluation"]["exact_match"] > 90
    rewriter, known = Rewriter.load(), [each["text"] for each in respelling(40, seed=9)]
    right = [made == respelled(text) for text, made in zip(known, rewriter.rewrite(known), strict=True)]
    assert sum(right) >= 38
    (proposal,) = rewriter.propose([(None, "phobi tano lixa")])
    assert [part[:2] for part in proposal.parts] == [("phobi", "fobi"), (" tano ", " tano "), ("lixa", "liksa")]
    assert all(0.5 < part.confidence <= 1 for part in proposal.parts)
    assert rewriter.rewrite(["", "tano  2.0\t日本語 👍🏽"]) == ["", "tano  2.0\t日本語 👍🏽"]


def test_a_text_of_any_length_is_rewritten_to_its_end(trained):
    trained("transducer")
    text = " ".join(["phobi tano lixa"] * 300)
    assert Rewriter.load().rewrite(text) == respelled(text)


@pytest.mark.slow
def test_it_is_the_network_that_a_cycle_picks_for_changes_inside_words(monkeypatch):
    monkeypatch.setattr("bytefalcon.learners.loglinear.OUTGROWN", 0)  # or that is right on every row, and none trains
    for kind in "transducer", "editor", "writer":
        monkeypatch.setattr(type(learner(kind)), "sizes", (100_000, 10**9))
    write_jsonl("new/a.jsonl", respelling(600))
    result = report("cycle", "--inbox", "new", "--additional-steps", 80, "--dtype", "fp32")
    assert (result["choice"]["kind"], result["promoted"]) == ("transducer", True)
    assert sum(each["kind"] in ("transducer", "editor", "writer") for each in result["candidates"]) == 2


@pytest.mark.parametrize(
    ("rows", "prospect"),
    [
        (respelling(50), Prospect.LIKELY),
        ([row(words, ["-".join(word) for word in words]) for words in sentences(50)], Prospect.LIKELY),
        ([row(words, ["There", "are", str(len(words))]) for words in sentences(50)], Prospect.POSSIBLE),
        (fillers(50), Prospect.NONE),
    ],
)
def test_its_opinion_of_a_corpus(rows, prospect):
    assert learner("transducer").assess(Dataset([Record(**each) for each in rows], [])).prospect == prospect


@pytest.mark.slow
def test_a_later_cycle_adds_actions_and_keeps_the_old(trained):
    def actions(result):
        return json.loads(Path(result["model"], "actions.json").read_text(encoding="utf-8"))["actions"]["learned"]

    before = actions(trained("transducer"))
    accented = [
        {**each, "instruction": "Accent it.", "output": each["text"].replace("a", "ä")} for each in respelling(300)
    ]
    write_jsonl("new/more.jsonl", accented)
    after = actions(cycle("--kind", "transducer", steps=80))
    assert after[: len(before)] == before != after
    assert [Rewriter.load().rewrite("phabi", name) for name in (RESPELL, "Accent it.")] == ["fabi", "phäbi"]


def actions_for(model, text, output):
    _, written, lead = model.aligner.align(stretches(text, output))
    return model.network.actions.path(text + END, [*written, END], lead)


class Following:
    """A scorer that allows one path, in the first search through a text, and the same steps in any later one."""

    certain = 0.0

    def __init__(self, path, size):
        self.path, self.size, self.steps = iter(path), size, {}

    def log_probs(self, pointer, done, written, margin):
        log_probs = np.full((len(pointer), self.size), -np.inf)
        for at, state in enumerate(zip(pointer, done, written, strict=True)):
            self.steps[state] = next(self.path, self.steps.get(state))
            log_probs[at, self.steps[state]] = 0
        return log_probs


@settings(max_examples=200)
@given(TEXTS, TEXTS, TEXTS)
def test_a_pairs_actions_give_its_output(model, shared, text, output):
    text, output = shared + text, shared + output
    path = actions_for(model, text, output)
    actions = Actions(model.network.actions.listed, most_stays=len(path))
    search = Search(Following(path, len(actions)), actions, characters(text + END).forms)
    (made,) = draft(search, WordModel(), text + END, [range(len(text) + 1)])
    proposal = decide(made, Weights())
    assert (proposal.at(0).text, proposal.at(1).text) == (output, text)


@pytest.mark.parametrize(("before", "after"), [(3000, 2), (2, 3000), (700, 1500)])
def test_long_and_lopsided_changes_are_aligned_whole(model, before, after):
    text, output = ("".join(Random(size).choices("abc", k=size)) for size in (before, after))
    _, written, lead = model.aligner.align(stretches(text, output))
    assert (len(written), lead + "".join(written)) == (before, output)


def test_learned_costs_pair_letters_that_have_nothing_in_common():
    rng, code = Random(0), {"б": "b", "ж": "zh", "о": "o", "ь": "", "щ": "shch", "т": "t", "и": "i"}
    words = ["".join(rng.choices(list(code), k=rng.randint(3, 7))) for _ in range(300)]
    aligner = untrained([Record("", word, "".join(map(code.get, word))) for word in words]).aligner
    assert aligner.align(stretches("тьжищ", "tzhishch")).written == ["t", "", "zh", "i", "shch"]


def test_a_separator_joins_the_letter_after_it_in_every_word():
    spoken = {"chat": "ʃ a", "chou": "ʃ u", "tout": "t u", "mouche": "m u ʃ", "tache": "t a ʃ", "vache": "v a ʃ"}
    aligner = untrained([Record("", *pair) for pair in spoken.items()]).aligner
    for word, sounds in spoken.items():
        assert [made for made in aligner.align(stretches(word, sounds)).written if made] == re.findall(" ?.", sounds)


def test_each_word_of_a_spoken_number_writes_its_own_digits():
    tens, units = {"twenty": "2", "sixty": "6", "ninety": "9"}, {"one": "1", "five": "5", "seven": "7"}
    pairs = [(f"in the {ten} {unit}", f"in {tens[ten]}{units[unit]}") for ten in tens for unit in units]
    pairs += [(f"in {unit}", f"in {digit}") for unit, digit in units.items()]
    aligner = untrained([Record("", *pair) for pair in pairs]).aligner
    written = aligner.align(stretches("in the sixty five", "in 65")).written
    assert ["".join(written[start:stop]) for start, stop in pairwise([0, 2, 6, 12, 17])] == ["in", " ", "6", "5"]


def test_forward_backward_equals_a_sum_over_every_alignment():
    rng, sizes = np.random.default_rng(0), np.array([[3, 2], [2, 3]])
    edit, insert = rng.normal(size=(2, 3, 4)), rng.normal(size=(2, 3))

    def paths(i, j, size):
        if (i, j) == size:
            yield []
        steps = [(1, 0, (0, i, 0)), (1, 1, (0, i, j + 1)), (0, 1, (1, j))]
        for down, right, step in steps:
            if i + down <= size[0] and j + right <= size[1]:
                yield from ([step, *rest] for rest in paths(i + down, j + right, size))

    for at, *ours in zip(range(2), *posteriors(edit, insert, sizes), strict=True):
        given, plain, total = (edit[at], insert[at]), [np.zeros((3, 4)), np.zeros(3)], 0
        for path in paths(0, 0, tuple(sizes[at])):
            total += (weight := math.exp(sum(given[kind][tuple(place)] for kind, *place in path)))
            for kind, *place in path:
                plain[kind][tuple(place)] += weight
        for fast, slow in zip(ours, plain, strict=True):
            np.testing.assert_allclose(fast, slow / total, atol=1e-9)


@settings(max_examples=15)
@given(st.lists(TEXTS, min_size=2, max_size=4))
def test_batched_equals_single_and_no_text_is_lost(model, texts):
    pairs = [(RESPELL, text) for text in texts]
    for pair, batched in zip(pairs, model.propose(pairs), strict=True):
        (alone,) = model.propose([pair])
        assert [(*part[:2], pytest.approx(part.confidence, abs=1e-4)) for part in alone.parts] == batched.parts
        assert "".join(part.old for part in alone.parts) == pair[1]
        assert not set(alone.at(0).text) & {END, *DIGITS}


def searched(model, text, tweak=lambda *arrays: arrays):
    seen = read([window := Window("", text + END, True)], len(text) + 1)
    decoder = Decoder(*tweak(*model.network.run({"features": seen.features, "mirror": seen.mirror})))
    whole = Spans(np.array([0]), np.array([len(text) + 1]), *np.zeros((2, 1), np.uint64))
    return window, Search(decoder, model.network.actions, seen.forms[0], model.priors).paths(whole, THROUGH_TEXT)


def test_the_search_scores_a_path_as_training_does(model):
    window, path = searched(model, "phobi Tano, lixé " * 3)
    assert len(set(path.action)) > 3
    batch = labelled_batch([Example(window, path.action)], model.network.actions, 60)
    loss = model.network.losses({name: torch.from_numpy(array) for name, array in batch.arrays.items()})[0]
    assert loss.item() == pytest.approx(-path.log_prob.sum(), rel=1e-4)


def test_a_network_that_would_write_for_ever_is_moved_on(model):
    actions = model.network.actions

    def endless(states, table, head):
        head = np.where(np.arange(len(actions))[:, None] == len(actions) - 1, 9.0, 0.0) + 0 * head
        return np.ones_like(states), 0 * table, head

    assert actions.how[-1] == STAY
    assert 4 < len(searched(model, "abc", endless)[1].action) <= 4 * (actions.most_stays + 1)


@given(st.text("ab 日", max_size=300), st.integers(2, 70))
def test_windows_cover_a_text_once(text, size):
    spans = list(cuts(text + END, size))
    assert "".join((text + END)[start:stop] for start, stop in spans) == text + END
    assert all(0 < stop - start <= size for start, stop in spans)


def test_training_meets_few_shapes_and_its_noise_ignores_how_a_step_is_split(model):
    rng = Random(0)
    texts = [" ".join(each.text for each in rng.sample(RECORDS, rng.randint(1, 9))) for _ in range(300)]
    records = [Record(RESPELL, text, respelled(text)) for text in texts]
    examples = ActionExamples(records.__getitem__, np.arange(300), model.aligner, model.network.actions, 64)
    order = Order(examples.lengths, 0, 512)
    batches = [examples.batch(order[step], (0, step)) for step in range(2 * order.steps_per_epoch)]
    assert len({tuple(array.shape for array in batch.arrays.values()) for batch in batches}) <= 16

    def loss(indices):
        arrays = examples.batch(indices, (0, 0)).arrays
        return model.network.losses({name: torch.from_numpy(array) for name, array in arrays.items()})[0].item()

    assert loss(order[0]) == pytest.approx(sum(loss([index]) for index in order[0]), rel=1e-4)
