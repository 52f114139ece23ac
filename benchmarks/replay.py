"""Replay the choice of a model and its threshold on saved predictions, beside the best choice in hindsight.

    python benchmarks/replay.py SAVED [--collect SET ...] [--rows 10 30 100 1000 0] [--seed 0]

A SET is a folder with train.jsonl and dev.jsonl, or a CSV file of `text` and `output`. Collecting trains every
candidate to its end on a random sample of each size (0 is all), and saves its counts at each threshold in SAVED.
That takes about a minute a sample. A replay takes a second, so change `cycling/choice.py` and replay again.
"""

import argparse
import csv
import random
import tempfile
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from harness import print_table, write_rows
from suite import records as read_records

from bytefalcon import Rewriter, paths
from bytefalcon.corpus.sync import SyncOptions, sync
from bytefalcon.cycling.candidates import QuickCandidate
from bytefalcon.cycling.choice import Entry, choose
from bytefalcon.cycling.contest import Contest, leaves_little_to_gain
from bytefalcon.cycling.lineup import Lineup
from bytefalcon.cycling.material import Material
from bytefalcon.cycling.options import CycleOptions, TrainOptions
from bytefalcon.cycling.race import overtakes
from bytefalcon.cycling.thresholds import THRESHOLDS, best_threshold, counts_by_threshold
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import Scores
from bytefalcon.runtime.records import Record, sample
from bytefalcon.training.settings import Settings
from bytefalcon.workspace import Workspace

DEV_ROWS, DEV_CHARACTERS = 400, 50_000


class Saved(NamedTuple):
    """A candidate. Its counts are [T, N, 22], for each of the `THRESHOLDS`."""

    kind: str
    held_out: np.ndarray  # Of the model that has only the training records.
    scored: np.ndarray  # The same or, for a quick learner on a small corpus, those of its folds.
    dev: np.ndarray  # Of the model that would go into use.
    trial: np.ndarray  # [N, 22], a network's after its trial, at its best threshold. A quick learner has none.
    gain: float  # Over the second half of that trial.

    @property
    def at(self) -> int:
        return THRESHOLDS.index(best_threshold(self.scored))

    def entry(self, counts: np.ndarray, is_small: bool = False) -> Entry:
        is_network = bool(self.trial.size)
        return Entry(self.kind, range(len(counts)), counts, is_network, is_scored_early=is_network and is_small)


def split(source: Path, seed: int) -> tuple[list[Record], list[Record]]:
    """Training and dev records, each in a random order."""
    if source.is_dir():
        train, dev = (read_records(source / f"{name}.jsonl") for name in ("train", "dev"))
        random.Random(seed).shuffle(train)
        random.Random(seed).shuffle(dev)
    else:
        with source.open(encoding="utf-8-sig", newline="") as file:
            rows = [Record("", row["text"], row["output"]) for row in csv.DictReader(file) if row["output"]]
        random.Random(seed).shuffle(rows)
        train, dev = rows[DEV_ROWS:], rows[:DEV_ROWS]
    return train, list(sample(dev, DEV_ROWS, DEV_CHARACTERS))


def collect(train: list[Record], dev: list[Record], root: Path, locks: ExitStack) -> tuple[list[Saved], bool]:
    write_rows(root / "new/train.jsonl", (record._asdict() for record in train))
    task, settings = Workspace(root).task(), Settings.of(minutes=0.25 if len(train) <= 100 else 0.4)
    asked = CycleOptions(SyncOptions(root / "new"), TrainOptions(task, paths.TOKENIZER, paths.PACK, settings=settings))
    options = asked.for_task(task)
    material = Material.gather(options, sync(options.sync)["sha256"], only=None)
    contest, saved = Contest(material, Lineup({}, only=None, is_open=True), locks), []
    for kind, reason in contest.quick_kinds().items():
        (quick := QuickCandidate(kind=kind, reason=reason, material=material)).fit()
        first = counts_by_threshold(quick.predictions, quick.records)
        quick.complete()
        whole = Predictions(quick.predictions.rewriter, use_kept=False)
        scored = counts_by_threshold(quick.predictions, quick.records)
        saved.append(Saved(kind, first, scored, counts_by_threshold(whole, dev), np.empty(0), 0.0))
    for network in contest.open_networks(options.train):
        network.try_out(0.0, wants_curve=True)
        trial = network.entry().counts
        network.finish(0.0)
        network.score_at_last(is_alone=True)
        network.write_model(root / network.kind)
        scored = counts_by_threshold(network.predictions, network.records)
        whole = Predictions(Rewriter.load(root / network.kind), use_kept=False)
        saved.append(Saved(network.kind, scored, scored, counts_by_threshold(whole, dev), trial, network.trial_gain))
    return saved, material.data.small


def save(path: Path, candidates: list[Saved], is_small: bool) -> None:
    arrays = {f"{at}.{name}": value for at, saved in enumerate(candidates) for name, value in saved._asdict().items()}
    np.savez_compressed(path, is_small=is_small, candidates=len(candidates), **arrays)


def load(path: Path) -> tuple[list[Saved], bool]:
    with np.load(path) as arrays:
        rows = ([arrays[f"{at}.{name}"][()] for name in Saved._fields] for at in range(arrays["candidates"]))
        return list(map(Saved._make, rows)), bool(arrays["is_small"])


def chosen(candidates: list[Saved], is_small: bool, has_time_for_both: bool) -> Saved:
    """As `Contest` decides."""
    quick = [saved for saved in candidates if not saved.trial.size]
    networks = [saved for saved in candidates if saved.trial.size]
    quick.sort(key=lambda saved: -saved.held_out[saved.at][:, 1].sum())
    entries = [saved.entry(saved.scored[saved.at]) for saved in quick]
    best = quick[entries.index(choose(entries).winner)]
    missed = 1 - best.scored[best.at][:, 1].mean()
    if leaves_little_to_gain(missed, missed, best.held_out.shape[1]):
        return best
    if len(networks) > 1 and not has_time_for_both:
        favourite, other = networks
        is_overtaken = overtakes(other.entry(other.trial), favourite.entry(favourite.trial), favourite.gain)
        networks = [other if is_overtaken else favourite]
    finalists = [best, *networks]
    entries = [saved.entry(saved.held_out[saved.at], is_small) for saved in finalists]
    return finalists[entries.index(choose(entries).winner)]


def replay(cases: list[tuple[list[Saved], bool]]) -> None:
    def on_dev(saved: Saved) -> Scores:
        return Scores.of(saved.dev[saved.at])

    copying = [Scores.of(candidates[0].dev[-1]) for candidates, _ in cases]
    policies = {
        "the best candidate on dev": [max(map(on_dev, case[0]), key=lambda s: s.selection_metric) for case in cases],
        "chosen, with time for both networks": [on_dev(chosen(*case, True)) for case in cases],
        "chosen, with time for the leader alone": [on_dev(chosen(*case, False)) for case in cases],
        "copying": copying,
    }
    rows = []
    for name, found in policies.items():
        means = (fmean(getattr(scores, key) for scores in found) for key in ("exact_match", "chrf"))
        pairs = list(zip(found, copying, strict=True))
        worst = (
            min(getattr(ours, key) - getattr(copy, key) for ours, copy in pairs) for key in ("exact_match", "chrf")
        )
        rows.append((name, *(f"{value:.1f}" for value in (*means, *worst))))
    print_table((f"{len(cases)} samples", "exact match", "chrF", "least lead on copying: exact", "chrF"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("saved", type=Path)
    parser.add_argument("--collect", type=Path, nargs="+", default=[], metavar="SET")
    parser.add_argument("--rows", type=int, nargs="+", default=[10, 30, 100, 1000, 0])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.saved.mkdir(parents=True, exist_ok=True)
    for source, rows in product(args.collect, args.rows):
        train, dev = split(source, args.seed)
        if rows < len(train) and not (path := args.saved / f"{source.stem}-{rows}.npz").exists():
            with tempfile.TemporaryDirectory() as scratch, ExitStack() as locks:
                save(path, *collect(train[: rows or None], dev, Path(scratch), locks))
    replay([load(path) for path in sorted(args.saved.glob("*.npz"))])


if __name__ == "__main__":
    main()
