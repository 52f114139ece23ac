"""Each fast path against its plain twin. BYTEFALCON_TEST_DEVICE=cuda runs them on a GPU."""

import copy
import itertools
import os
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.networks import (
    CAUSAL,
    DEVICE,
    KINDS,
    SHAPE,
    VOCABULARY,
    WHERE,
    assert_close,
    examples_for,
    network_of,
    on_device,
    prompts,
    rows_of,
)
from support.toys import build_network, configure

from bytefalcon.hardware import products
from bytefalcon.hardware.device import choose_device
from bytefalcon.learners.decoding import GREEDY
from bytefalcon.learners.drafts import Drafter
from bytefalcon.learners.editor.decoding import NOTHING, Writing, best_path, marginals
from bytefalcon.learners.editor.network import log_partition, path_loss
from bytefalcon.learners.writer import ngrams
from bytefalcon.learners.writer.causal import CausalLossConfig
from bytefalcon.learners.writer.decoding import continue_prompts, pick
from bytefalcon.learners.writer.drafts import Continuation
from bytefalcon.learners.writer.examples import next_token_batch
from bytefalcon.learners.writer.network import with_copies
from bytefalcon.nn import attention, fused
from bytefalcon.nn.layers import Cache
from bytefalcon.packing.framing import EOS, framed
from bytefalcon.training.optimizer import Muon, orthogonalize
from bytefalcon.training.settings import Settings
from bytefalcon.training.stepper import Losses, Stepper

PENALTIES = CausalLossConfig(z_loss=0.01, balance_loss=0.1, router_z_loss=0.01)


@pytest.mark.parametrize("kind", CAUSAL)
@pytest.mark.parametrize("chunks", [[1] * 60, [11, 1, 1, 19, 1, 27], [60]])
@torch.no_grad()
def test_cached_logits_equal_recomputed(kind, chunks):
    (text,) = prompts(30)
    network, ids = network_of(kind), on_device([framed([], text) + text[:12] + text[15:]])
    plain, cache, done = network(ids), Cache(1, 65, DEVICE.torch), 0
    for size in chunks:
        read = torch.cat([ids[:, done : done + size], on_device(prompts(5))], dim=1)  # With a draft that fails.
        assert_close(network.extend(read, on_device([range(size)]), cache), plain[:, done : done + size])
        cache.accept([size])
        done += size


@pytest.mark.parametrize("kind", CAUSAL)
@torch.no_grad()
def test_batched_cached_decoding_equals_single_recomputed(kind):
    network, limits = network_of(kind), [12, 3, 20, 7, 9]

    def plainly(prompt, limit):
        ids = list(prompt)
        while len(ids) < len(prompt) + limit:
            token = pick(network(on_device([ids]))[:, -1:], None, GREEDY, None).item()
            if token == EOS:
                break
            ids.append(token)
        return ids[len(prompt) :]

    batch = prompts(1, 2, 7, 8, 23)
    assert [result.ids for result in continue_prompts(network, batch, limits)] == list(map(plainly, batch, limits))


@pytest.mark.parametrize("kind", CAUSAL)
def test_drafts_change_the_passes_but_not_the_result(kind, monkeypatch):
    network, batch, limits = network_of(kind), prompts(3, 9, 14, 20), [40, 25, 1, 30]
    plain = continue_prompts(network, batch, limits)
    # Sources that are right, right but for an edit, right past the limit, and wrong.
    sources = [plain[0].ids, [*plain[1].ids[:5], 50, 51, *plain[1].ids[8:]], [*plain[2].ids, 50], batch[3]]
    drafted = continue_prompts(network, batch, limits, sources=sources)
    assert [result.ids for result in drafted] == [result.ids for result in plain]
    assert [result.confidence for result in drafted] == pytest.approx([each.confidence for each in plain], rel=1e-3)
    passes, extend = [], network.extend
    monkeypatch.setattr(network, "extend", lambda *inputs: passes.append(1) or extend(*inputs))
    assert continue_prompts(network, batch[:1], limits[:1], sources=sources)[0].ids == plain[0].ids
    assert len(passes) == 1 < len(plain[0].ids)


@pytest.mark.parametrize("period", [1, 5, 20])
def test_a_writer_stuck_in_a_loop_reaches_its_limit_in_few_passes(period):
    stuck, passes = [100 + at % period for at in range(2000)], 0
    row = Continuation(1000, Drafter([50, 51, EOS]))
    while not row.done:
        row.take(row.draft(256), stuck[len(row.ids) :], [1.0] * 257)
        passes += 1
    assert row.ids == stuck[:1000] and passes < 60


@pytest.mark.parametrize("drafted", [False, True])
def test_a_stuck_rewrite_is_given_up_unless_its_text_repeats_so_too(drafted):
    def written(source):
        stuck = [100 + at % 5 for at in range(2000)]
        row = Continuation(1000, Drafter([*source, EOS]) if drafted else None, source)
        while not row.done:
            row.take(row.draft(256), stuck[len(row.ids) :], [1.0] * 257)
        return len(row.ids), row.ended

    assert (written([50, 51]), written([100, 101, 102, 103, 104] * 100)) == ((192, False), (1000, False))


@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_an_example_is_unaffected_by_its_neighbours(kind):
    network = network_of(kind)
    examples = examples_for(network)
    assert len(set(examples.lengths)) > 1
    everything = range(len(examples.lengths))
    alone = sum(Losses(network, DEVICE)(examples.batch([index])) for index in everything)
    assert_close(Losses(network, DEVICE)(examples.batch(everything)), alone)


def gradients(network, device, compile=False, **chosen):
    stepper = Stepper(copy.deepcopy(network), Settings(**chosen), device, compile)
    examples = examples_for(network)
    loss, _ = stepper.gradients(rows_of(stepper, examples, range(len(examples.lengths))), (0, 0), PENALTIES)
    flat = torch.cat([weight.grad.flatten() for weight in stepper.network.parameters()])
    return loss, flat / stepper.scaler.get_scale(), stepper


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_accumulated_equals_whole_batch(kind):
    network = network_of(kind)
    chosen = {"adversarial": 0.03 * (kind == "editor")}
    assert_close(gradients(network, DEVICE, batch_size=3, **chosen)[:2], gradients(network, DEVICE, **chosen)[:2])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_recomputed_activations_equal_kept_ones_and_take_less_memory(kind):
    network, results, kept = network_of(kind, dropout=0.2), [], []
    for recompute in True, False:
        kept.append([])
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept[-1].append(t.numel()) or t, lambda t: t):
            results.append(gradients(network, DEVICE, activation_checkpointing=recompute)[:2])
    assert_close(*results)
    assert sum(kept[0]) < 0.6 * sum(kept[1])


@pytest.mark.parametrize("spared", [0, 1, 2])
def test_sparing_the_prompt_changes_no_logit(spared):
    network = network_of("writer", output_layers=spared)
    rows = zip(map(np.array, prompts(20, 9, 12, 2)), (12, 3, 1, 1), strict=True)
    ids, _, scored = map(DEVICE.put, next_token_batch(list(rows)).arrays.values())
    assert_close(network.predict(ids, network._context(ids), scored)[0][0], network(ids).flatten(0, 1)[scored])


def recalled(instruction, text, output):
    ids = on_device(
        [framed(*([10 + byte for byte in part] for part in (instruction, text))) + [10 + b for b in output]]
    )
    network = network_of("writer")
    return ids, network.recall(ids, network._context(ids))


@pytest.mark.parametrize("prompt", [100, 50, 5])
def test_matching_by_sorting_equals_comparing_all_places(prompt):
    ids = on_device([prompts(60)[0] + prompts(60)[0][7:47], prompts(100)[0]])
    positions = torch.arange(100, device=DEVICE.torch).expand_as(ids)
    hashes, written = ngrams.endings(ids, positions), positions >= prompt
    length, place = ngrams.match_by_sorting(hashes, written)
    assert_close((length, place), ngrams.match_plainly(hashes, hashes, written, positions), 0)
    assert (length[0, -1], place[0, -1], length[0, 0]) == (9, 46, 0)


def test_a_copy_keeps_its_place_in_a_text_that_repeats_itself_and_the_instruction():
    text = b"and the evening and the morning were a day, " * 3
    anchors = recalled(text, text, text)[1].anchor[0, -len(text) - 1 :]
    assert anchors.tolist() == list(range(len(text) + 2, 2 * len(text) + 3))


def test_an_edit_does_not_lose_the_place():
    text = b"for all my labour: and"
    ids, (_, anchor, _) = recalled(b"", text, b"for all my labor")
    positions = torch.arange(ids.shape[1], device=DEVICE.torch)[None]
    hashes = ngrams.endings(ids, positions)
    place = ngrams.match_near(hashes, hashes, positions > len(text) + 1, anchor, positions)[1]
    assert (text[anchor[0, -1] - 2 :], text[place[0, -1] - 1 :]) == (b"ur: and", b": and")


def test_copies_equal_one_softmax_over_tokens_and_places():
    logits, scores, tokens = torch.randn(2, 3, 7) * 5, torch.randn(2, 3, 9) * 5, torch.randint(7, (2, 3, 9))
    scores[..., 0] = -torch.inf
    own, copied = torch.cat([logits, scores], -1).softmax(-1).split([7, 9], -1)
    plain = own + (copied[..., None] * torch.nn.functional.one_hot(tokens, 7)).sum(2)
    assert_close(with_copies(logits, scores, tokens).log_softmax(-1), plain.log())


def test_routed_experts_equal_all_experts_gated():
    experts, context = network_of("experts").blocks[0].feed_forward, SimpleNamespace(records=[])
    ours = experts(x := torch.randn(2, 9, 32, device=DEVICE.torch), context)
    ((logits, chosen),) = context.records
    assert (chosen == (logits > logits.amin(-1, keepdim=True))).all()
    assert_close(ours, experts.plainly(x, logits.softmax(-1) * chosen))


@pytest.mark.parametrize("seed", range(5))
def test_the_beam_equals_scoring_every_path_with_its_words(seed):
    rng = np.random.default_rng(seed)
    scores, gains = rng.normal(size=(1, 6, 3, 3)), rng.normal(size=(2, 2))
    words = np.where(np.arange(3) == 2, NOTHING, rng.integers(2, size=(1, 6, 3)))  # State 2 drops.

    def total(path):
        written = [0, *(words[0, t, state] for t, state in enumerate(path) if state != 2)]
        moves = (scores[0, t, i, j] for t, (i, j) in enumerate(itertools.pairwise([0, *path])))
        return sum(moves) + sum(gains[pair] for pair in itertools.pairwise(written))

    best = max(itertools.product(range(3), repeat=6), key=total)
    assert tuple(best_path(scores, Writing(words, words), gains)[0]) == best


@pytest.mark.parametrize(("rows", "rank", "columns"), [(32, 1, 128), (32, 32, 128), (128, 32, 32), (40, 32, 32)])
def test_muon_on_the_gram_matrix_equals_the_plain_iteration(rows, rank, columns):
    torch.manual_seed(0)
    matrices = (torch.randn(2, rows, rank) @ torch.randn(2, rank, columns)).to(DEVICE.torch)
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True)
    for _ in range(5):
        x = 3.4445 * x - 4.7750 * (gram := x @ x.mT) @ x + 2.0315 * gram @ gram @ x
    assert_close(orthogonalize(matrices), x, 1e-3)
    rounded = orthogonalize(matrices.bfloat16()).float()
    assert torch.linalg.matrix_norm(rounded, 2).max() < 1.25
    assert rank == 1 or (rounded - x).norm() < 0.1 * x.norm()  # Rounding gives a matrix of rank one more directions.


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_this_device_and_precision_agree_with_fp32_on_the_cpu(kind):
    network = network_of(kind)
    device = choose_device(WHERE, "bf16" if WHERE == "cpu" else None)
    (loss, ours, stepper), (wanted, plain, _) = (
        gradients(network, device),
        gradients(network, choose_device("cpu", "fp32")),
    )
    assert_close(loss[0], wanted[0], 0.03)
    if ours.isfinite().all() or not stepper.scaler.is_enabled():  # A scaler's first step may overflow.
        assert torch.cosine_similarity(ours.cpu(), plain, dim=0) > 0.97


@pytest.mark.slow
def test_compiled_equals_eager(monkeypatch):
    if "BYTEFALCON_TEST_DEVICE" not in os.environ:  # Generating code takes a minute, so that is left to `gpu-check`.
        monkeypatch.setattr(
            torch, "compile", lambda f, mode, real=torch.compile, **rest: real(f, backend="aot_eager", **rest)
        )
    config = configure("writer", VOCABULARY, None, SHAPE | {"num_hidden_layers": 2})
    network = build_network(config)
    for weight in network.parameters():
        weight.data += torch.randn_like(weight) * 0.2
    *compiled, stepper = gradients(network, DEVICE, compile=True)
    assert stepper.compiler.status == "compiled: default"
    assert_close(tuple(compiled), gradients(network, DEVICE)[:2], 1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_written_out_gradients_equal_autograds(kind, monkeypatch):
    network = network_of(kind)
    ours = gradients(network, DEVICE)[:2]
    monkeypatch.setattr(fused, "is_wanted", lambda x: False)
    assert_close(ours, gradients(network, DEVICE)[:2])


@pytest.mark.skipif(not DEVICE.is_gpu, reason="a CPU has no fast fp16")
@pytest.mark.parametrize("kind", KINDS)
def test_fp16_finds_its_scale_and_learns(kind):
    network = network_of(kind)
    stepper, examples = Stepper(network, Settings(), choose_device(WHERE, "fp16"), False), examples_for(network)
    losses = [stepper.step(rows_of(stepper, examples, [0, 1, 2]), 3e-3, (0, at)).measures[0] for at in range(40)]
    assert losses[-1] < 0.9 * losses[0]


@pytest.mark.parametrize(("route", "rows"), [(products.by_slices, (1, 1)), (products.ByConvolution.apply, (3, 50))])
def test_each_route_equals_a_plain_product(monkeypatch, route, rows):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    x, weight = torch.randn(*rows, 512, requires_grad=True), (torch.randn(260, 512) / 20).requires_grad_()
    ours, plain, slope = route(x, weight), x @ weight.T, torch.randn(*rows, 260)
    assert_close(ours, plain)
    assert_close(torch.autograd.grad(ours, (x, weight), slope), torch.autograd.grad(plain, (x, weight), slope))


@pytest.mark.parametrize("masked", [False, True])
def test_fused_attention_equals_plain(masked):
    torch.manual_seed(0)
    q, k, v = (torch.randn(2, heads, 9, 16, device=DEVICE.torch) for heads in (4, 2, 2))
    visible = (torch.arange(9) < torch.tensor([[4], [9]]))[:, None, None].to(DEVICE.torch) if masked else None
    assert_close(
        attention.attend(*(t.transpose(1, 2) for t in (q, k, v)), visible).transpose(1, 2),
        attention.attend_plainly(q, k, v, visible),
    )


@pytest.mark.parametrize(("length", "shift"), [(8, 2), (13, 0), (13, 2), (3, 2), (16, 0)])
def test_attention_in_blocks_equals_a_mask(length, shift):
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, length, 2, 8, device=DEVICE.torch)
    at = torch.arange(length, device=DEVICE.torch)
    visible = (at <= at[:, None]) & ((at + shift) // 4 == (at[:, None] + shift) // 4)
    assert_close(attention.attend_in_blocks(q, k, v, 4, shift), attention.attend(q, k, v, visible[None, None]))


def test_the_crf_equals_a_sum_over_every_path():
    torch.manual_seed(0)
    scores = torch.randn(1, 5, 3, 3, device=DEVICE.torch)
    paths = on_device(list(itertools.product(range(3), repeat=5)))
    totals = on_device(
        [sum(scores[0, t, i, j] for t, (i, j) in enumerate(itertools.pairwise([0, *p]))) for p in paths.tolist()]
    )
    assert_close(path_loss(scores.expand(len(paths), -1, -1, -1), paths), -totals.log_softmax(0))
    silent = Writing(*np.full((2, 1, 5, 3), NOTHING))
    assert best_path(scores.cpu().numpy(), silent, np.ones((1, 1)))[0].tolist() == paths[totals.argmax()].tolist()
    through = torch.nn.functional.one_hot(paths) * totals.softmax(0)[:, None, None]
    assert_close(torch.tensor(marginals(scores.cpu().numpy())[0]).float(), through.sum(0))


def test_the_crf_holds_for_long_rows_with_scores_far_apart():
    torch.manual_seed(0)
    scores = (40 * torch.randn(3, 131, 7, 7, device=DEVICE.torch)).requires_grad_()
    swept = scores[:, 0, 0].double()
    for moves in scores[:, 1:].unbind(1):
        swept = (swept[..., None] + moves).logsumexp(1)
    totals = log_partition(scores), swept.logsumexp(1).float()
    assert_close(*totals)
    assert_close(*(torch.autograd.grad(each.sum(), scores) for each in totals))


def test_batched_muon_equals_torchs():
    torch.manual_seed(0)
    ours = [torch.randn(shape, device=DEVICE.torch, requires_grad=True) for shape in [(24, 8), (24, 8), (8, 16)]]
    theirs = copy.deepcopy(ours)
    batched = Muon(ours, 0.02, 0.1, torch.float32)
    plain = torch.optim.Muon(theirs, 0.02, weight_decay=0.1, momentum=0.9)
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        batched.step(on_device(True))
        plain.step()
    assert_close(ours, theirs, 2e-3)  # Torch iterates in bf16.


@pytest.mark.parametrize("fused", [True, False])
def test_a_non_finite_step_changes_no_weight(fused):
    network = network_of("writer")
    stepper, examples = Stepper(network, Settings(fused_optimizer=fused), DEVICE, False), examples_for(network)
    stepper.step(rows_of(stepper, examples, [0]), 0.01, (0, 0))
    before = copy.deepcopy((network.state_dict(), stepper.optimizer.state_dict()))
    hook = network.final_norm.register_forward_hook(lambda module, inputs, output: output * torch.nan)
    assert stepper.step(rows_of(stepper, examples, [1]), 0.01, (0, 1)).measures[:2].isnan().all()
    hook.remove()
    assert_close((network.state_dict(), stepper.optimizer.state_dict()), before, 0)


@pytest.mark.skipif(not DEVICE.is_gpu, reason="only a GPU can make the host wait")
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "experts"])
def test_a_step_never_makes_the_host_wait(kind):
    network = network_of(kind)
    stepper, examples = Stepper(network, Settings(), choose_device(WHERE), False), examples_for(network)
    stepper.step(rows_of(stepper, examples, [0, 1]), 0.01, (0, 0))
    torch.cuda.set_sync_debug_mode("error")
    try:
        stepped = stepper.step(rows_of(stepper, examples, [2, 3]), 0.01, (0, 1))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert stepped.measures[0].isfinite()
