"""Each option's defining property, against a plain reference."""

import copy
import itertools
import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.commands import call, read_jsonl, refusal, report
from support.networks import DEVICE, assert_close, examples_for, network_of, prompts
from support.toys import RECIPES, TINY, fillers, packed, spy_on_batches, weights

from bytefalcon.learners.writer.causal import CausalLossConfig
from bytefalcon.learners.writer.examples import next_token_batch
from bytefalcon.learners.writer.experts import Route, balance_loss, router_z_loss
from bytefalcon.training.optimizer import Optimizer
from bytefalcon.training.settings import Settings
from bytefalcon.training.stepper import Losses, Stepper

IDS = torch.tensor(prompts(24))
BATCH = next_token_batch([(IDS[0].numpy(), 4)])  # Positions 3 to 22 are scored.


def stepped(steps=1, decay_share=1.0, **chosen):
    """One matrix: before, after, and its gradient, which is the same at every step."""
    network = network_of("writer")
    optimizer, matrix = Optimizer(network, Settings(**chosen), DEVICE), network.blocks[0].feed_forward.down.weight
    for weight in network.parameters():
        weight.grad = torch.randn_like(weight)
    before = matrix.detach().clone()
    for _ in range(steps):
        optimizer.step(0.001, torch.tensor(True), decay_share)
    return before, matrix.detach(), matrix.grad


def test_sgd_sums_its_momentum_and_adamw_follows_the_sign():
    before, after, gradient = stepped(2, optimizer="sgd", weight_decay=0)
    assert_close(after, before - 0.1 * (1 + 1.9) * gradient)
    before, after, gradient = stepped(optimizer="adamw", weight_decay=0)
    assert_close(after, before - 0.001 * gradient.sign(), 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("optimizer", "rate"), [("adamw", 0.001), ("muon", 0.02 / 3)])
def test_cautious_decay_spares_weights_that_are_growing(optimizer, rate):
    before, undecayed, _ = stepped(optimizer=optimizer, weight_decay=0)
    shrinking = (before - undecayed) * before > 0
    assert 0.3 < shrinking.float().mean() < 0.7
    cautious = stepped(optimizer=optimizer, weight_decay=10, cautious_decay=True)[1]
    assert_close(cautious, undecayed - rate * 10 * before * shrinking, 1e-6)
    assert_close(stepped(optimizer=optimizer, weight_decay=10, decay_share=0.5)[1], undecayed - rate * 5 * before, 1e-6)


@pytest.mark.slow
def test_what_follows_the_share_of_the_run(monkeypatch):
    packed(fillers(30))
    asked, step, runs = [], Stepper.step, itertools.count()

    def spy(self, batches, rate, seed, loss_config, decay_share):
        asked.append(SimpleNamespace(rate=rate, decay_share=decay_share, **vars(loss_config)))
        return step(self, batches, 0.0, seed, loss_config, decay_share)

    def steps(*flags):
        asked.clear()
        words = "--max-steps=20", "--learning-rate=1", "--warmup-steps=0", "--mtp-loss-weight=0.2"
        report("train", *TINY, *words, *flags, "--output", next(runs))
        return list(asked)

    monkeypatch.setattr(Stepper, "step", spy)
    wsd, linear = steps(), steps("--schedule=linear", "--falling-decay", "--scheduled-sampling=0.4")
    assert (wsd[15].decay_share, linear[15].decay_share) == (1, 0.25)
    assert linear[15].scheduled_sampling == pytest.approx(0.3)
    rates = [[each[at].rate for at in (0, 5, 14)] for each in (wsd, linear, steps("--schedule=cosine"))]
    assert rates[:2] == [[1, 1, 0.5], [1, 0.75, 0.3]]
    assert rates[2] == pytest.approx([1, math.cos(math.pi / 8) ** 2, math.cos(0.35 * math.pi) ** 2])
    staged = steps("--stages=0.1:batch=4,window=4,mtp=0.5;0.2:")
    found = [(staged[at].rate, staged[at].window, staged[at].auxiliary_weight) for at in (1, 2, 4)]
    assert found == [(1, 0, None), (2, 4, 0.5), (1, 0, None)]


def test_z_loss_and_later_tokens():
    network = network_of("writer")
    nearest, second, third = (each[0] for each in network.predict(IDS, network._context(IDS), None, ahead=2))
    wanted = (
        F.cross_entropy(nearest[3:23], IDS[0, 4:], reduction="sum"),
        F.cross_entropy(second[3:22], IDS[0, 5:], reduction="sum")
        + F.cross_entropy(third[3:21], IDS[0, 6:], reduction="sum") / 2,
        0.1 * nearest[3:23].exp().sum(1).log().square().sum(),
    )
    assert_close(Losses(network, DEVICE)(BATCH, CausalLossConfig(z_loss=0.1))[:3], torch.stack(wanted))


def test_a_step_weighs_its_losses_as_the_stage_says():
    network = network_of("writer")
    examples = examples_for(network)
    batch, loss_config = examples.batch([0, 1]), CausalLossConfig(auxiliary_weight=0.7, z_loss=0.1)
    main, ahead, penalty, _ = Losses(network, DEVICE)(batch, loss_config)
    (loss,), _ = Stepper(network, Settings(), DEVICE, False).gradients(lambda _: [batch], (0, 0), loss_config)
    assert_close(loss, (main + penalty) / 40 + 0.7 * ahead / 38)


def test_a_stages_window_is_that_of_a_model_built_with_it():
    wide, narrow = (Losses(network_of("writer", window_size=size), DEVICE) for size in (16, 4))
    assert_close(wide(BATCH, CausalLossConfig(window=4)), narrow(BATCH))
    assert not wide(BATCH).allclose(narrow(BATCH))


def test_scheduled_sampling_feeds_the_model_its_own_output():
    network = network_of("writer")
    network.heads[0].weight.data *= 1e8  # So sure that a draw is its best guess.
    ids, _, scored = map(torch.from_numpy, BATCH.arrays.values())
    own = torch.cat([ids[:, :4], network(ids).argmax(-1)[:, 3:-1]], dim=1)
    assert network._with_sampled_tokens(ids, scored, CausalLossConfig(scheduled_sampling=1)).equal(own)
    half = network._with_sampled_tokens(ids, scored, CausalLossConfig(scheduled_sampling=0.5))
    assert ((half == own) | (half == ids)).all() and not half.equal(own) and not half.equal(ids)
    plain = Losses(network, DEVICE)(replace(BATCH, arrays={**BATCH.arrays, "ids": own.numpy()}))
    assert_close(Losses(network, DEVICE)(BATCH, CausalLossConfig(scheduled_sampling=1)), plain)


def test_unequal_load_raises_the_balance_loss():
    def route(experts):
        return Route(30 * (chosen := F.one_hot(torch.tensor([experts]), 4)).float(), chosen > 0)

    real = torch.tensor([[True] * 4 + [False]])
    loads = [0, 1, 2, 3, 0], [0, 0, 1, 1, 2], [3, 3, 3, 3, 1]
    assert [balance_loss(route(each), real).item() for each in loads] == pytest.approx([1, 2, 4])
    assert router_z_loss(route(loads[0]), real).item() == pytest.approx(900)


def test_the_gate_temperature_divides_the_routers_logits():
    found = []
    for temperature in 1, 4:
        network_of("experts", gate_temperature=temperature).blocks[0].feed_forward(
            torch.ones(1, 2, 32), SimpleNamespace(records=found)
        )
    assert_close(found[0].logits, 4 * found[1].logits)


def test_the_adversarial_perturbation_raises_the_loss_more_than_a_random_one():
    losses = Losses(network := network_of("editor"), DEVICE)
    batch = examples_for(network).batch([0, 1, 2], (0, 0))
    worst = losses.perturbation(batch, 0.01)
    assert_close(worst.norm(dim=(1, 2)), torch.full((3,), 0.01))
    others = [losses(batch, perturbation=worst[..., torch.randperm(32)])[0] for _ in range(5)]
    assert losses(batch, perturbation=worst)[0] > max(*others, losses(batch)[0])
    plain, pushed = (
        Stepper(copy.deepcopy(network), Settings(adversarial=size), DEVICE, False).gradients(lambda _: [batch], (0, 0))[
            0
        ]
        for size in (0, 0.01)
    )
    assert_close(
        (plain, pushed), (losses(batch)[:1] / batch.scored[0], losses(batch, perturbation=worst)[:1] / batch.scored[0])
    )


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", ["muon", "adamw", "sgd"])
def test_with_every_option_a_resume_across_a_stage_is_exact(optimizer):
    packed(fillers(60))
    words = "train", *TINY, *RECIPES, "--optimizer", optimizer, "--max-steps", 8, "--log-every", 1, "--batch-size", 4
    report(*words, "--output", "whole")
    for stop in 3, 4, 8:
        report(*words, "--output", "parts", "--stop-at", stop)
    assert weights("whole/final") == weights("parts/final")
    use = np.array([entry["expert_use"] for entry in read_jsonl("whole/log.jsonl") if "loss" in entry])
    assert use.shape == (8, 2, 3) and np.allclose(use.sum(2), 1, atol=1e-3)


def test_a_stage_changes_the_rows_of_a_step(monkeypatch):
    packed(fillers(200))
    steps = spy_on_batches(monkeypatch)
    report("train", *TINY, "--max-steps", 6, "--batch-size", 4, "--stages", "0:batch=0.5,context=60;0.5:batch=2")
    rows, lengths = zip(*(batch.shape for _, batch in steps), strict=True)
    assert rows == (2, 2, 2, *[4] * 6) and max(lengths[:3]) < 60 <= max(lengths[3:])


def test_a_run_can_change_its_optimizer():
    packed(fillers(60))
    for steps, name in enumerate(["muon", "adamw", "sgd", "muon"], 1):
        assert report("train", *TINY, "--optimizer", name, "--max-steps", 2 * steps)["optimizer_backend"].count(name)


def test_from_another_shape_takes_what_fits_and_lists_the_rest():
    packed(fillers(60))
    donor = report("train", *TINY, "--max-steps", 2, "--output", "runs/first")["final_model"]
    result = call("train", "--from", donor, *TINY, "--layers", 3, "--max-steps", 1, "--json")
    assert "Starting afresh: blocks.2." in result.err and "first loss" not in result.err
    origin = report("train", "--from", donor, "--max-steps", 1)["from"]  # The same run, which goes on.
    theirs, ours = weights(donor), weights("runs/first-tuned/initial")
    assert theirs.items() < ours.items() and set(origin["fresh"]) == ours.keys() - theirs.keys()
    assert (
        report("train", "--from", "runs/first", "--max-steps", 1, "--output", "same")["from"]["loaded_percent"] == 100
    )


def test_from_keeps_an_editors_edits_and_what_it_trained_on(trained):
    first = trained("editor")
    words = "--from", first["model"], "--additional-steps", 1, "--learning-rate", 1e-9, "--validation-ratio", 0.4
    second = report("cycle", "--inbox", "new", *words, "--output", "other")
    assert (second["evaluation"]["rows"], second["evaluation"]["exact_match"]) == (first["evaluation"]["rows"], 100)


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("--stages 0:batch=0", "is not like"),
        ("--stages 0.5:batch=2;0.2:batch=1", "one after another"),
        ("--stages 0:window=8", "last stage"),
        ("--stages 0:mtp=1", "--mtp-loss-weight"),
        ("--stages 0:context=5;0.5:", "raise the context in --stages"),
        ("--kind editor --stages 0:context=64", "only its batch"),
        ("--kind editor --z-loss 0.1", "--z-loss needs --kind writer"),
        ("--kind editor --experts 4", "--experts needs --kind writer"),
        ("--adversarial 0.1", "needs --kind editor"),
        ("--experts 2 --experts-per-token 3", "at least"),
        ("--mix books", "only pairs"),
        ("--mix pairs=-1", "does not give weights"),
        ("--from nowhere", "no model in nowhere"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(flags, told):
    packed(fillers(20))
    assert told in refusal("train", *TINY, "--max-steps", 2, *flags.split())


@pytest.mark.parametrize(("flags", "perturbed"), [([], 2), (["--adversarial=0.03"], 16), (["--adversarial=0"], 0)])
def test_unasked_the_adversarial_pass_waits_until_the_corpus_is_known(monkeypatch, flags, perturbed):
    packed(fillers(8), "--validation-ratio", 0)
    calls, perturbation = [], Losses.perturbation
    monkeypatch.setattr(Losses, "perturbation", lambda *given: calls.append(1) or perturbation(*given))
    report("train", *TINY, "--kind=editor", "--batch-size=4", "--max-steps=16", *flags)
    assert len(calls) == perturbed
