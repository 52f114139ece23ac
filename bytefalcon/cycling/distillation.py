"""A selection among small networks that also learn from a pretrained model's outputs (Kim and Rush 2016).

The teacher never trains on the held-out records, so the students' scores on those owe it nothing. Its outputs stay
in its own run, and are joined to the training records only in memory.
"""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from bytefalcon import paths
from bytefalcon.console import counted, progress, silenced
from bytefalcon.corpus.splits import input_key, text_key
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.options import network_learner
from bytefalcon.cycling.selection import Selection, works
from bytefalcon.files import Report, atomic_file, lock, read_json, write_json
from bytefalcon.formats.jsonl import format_line, read_corpus
from bytefalcon.learners import PRETRAINED_KINDS
from bytefalcon.nn.config import Request
from bytefalcon.packing.build import PackOptions, pack
from bytefalcon.packing.sources import open_sources
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runs import Run
from bytefalcon.runtime.proposals import HELD_BACK, UNSURE, Reviewed
from bytefalcon.runtime.records import Prompt, Record, sample
from bytefalcon.training.schedule import CPU_MINUTES
from bytefalcon.training.settings import Settings

if TYPE_CHECKING:
    from bytefalcon.cycling.trials import NetworkCandidate

FEWEST_TEXTS, ENOUGH_TEXTS, MOST_TEXTS = 100, 3000, 100_000
TEACHER_SHARE, STUDENT_SHARE = 0.3, 0.35  # Of the time. Labelling has what those two leave.
USUAL_MINUTES = 2 * CPU_MINUTES
KEPT_SHARE = 0.9  # Of the teacher's outputs, the surest.
CHUNK, TIMED_CHARACTERS = 256, 12_000
SHARED_SETTINGS = "seed", "device", "dtype", "additional_steps", "stop_at"
LABELS, STAMP, VERSION = "labels.jsonl", "labels.json", 1


def shortage(texts: int) -> list[str]:
    """As advice."""
    if texts >= ENOUGH_TEXTS:
        return []
    so = "so nothing was distilled" if texts < FEWEST_TEXTS else "and a student learns little from so few"
    wanted = f"about {ENOUGH_TEXTS:,} would do, as rows of the inbox with no output"
    return [f"The corpus has {counted(texts, 'unlabelled text')}, {so}; {wanted}."]


@dataclass
class Distillation(Selection):
    unlabelled: Sequence[Prompt] = ()
    teacher: "NetworkCandidate | None" = None
    labels: list[Record] = field(default_factory=list)

    def prepare(self) -> Candidate | None:
        start, whole = time.monotonic(), self.options
        minutes = None if whole.settings.additional_steps else whole.settings.minutes or USUAL_MINUTES
        self.options = replace(whole, request=replace(whole.request, base=None))
        teacher = self.teacher = self._trained_teacher(whole.request.base, minutes and minutes * TEACHER_SHARE)
        if not teacher or not teacher.result.finished:
            return teacher
        teacher.score_fully()
        teacher.conclude()
        if minutes:
            shorter = Settings.of(minutes=minutes * STUDENT_SHARE).over(whole.settings)
            self.options = replace(self.options, settings=shorter)
        if not works(teacher):
            self.objections.append("The teacher does not clearly beat copying, so nothing was distilled.")
            return None
        with teacher.timed():
            self._label(teacher, minutes and start + 60 * minutes * (1 - STUDENT_SHARE))
        return None

    def report(self, student: Candidate) -> Report | None:
        """The two on the same records and texts. The teacher's turn is then over."""
        if teacher := self.teacher:
            teacher.drop()
        if not teacher or not self.labels:
            return None
        shared = list(set(teacher.records).intersection(student.records))
        timed = [each[:2] for each in sample(self.labels, CHUNK, TIMED_CHARACTERS)]
        sides = {}
        for role, candidate in ("teacher", teacher), ("student", student):
            predictions = candidate.predictions
            sides[role] = candidate.report_on(shared) | {
                "parameters": candidate.result.parameters["total"],
                "texts_per_second": round(_speed(predictions.rewriter, timed), 1),
            }
        return {**sides, "unlabelled": len(self.unlabelled), "labels": len(self.labels)}

    def _trained_teacher(self, base: str | None, minutes: float | None) -> "NetworkCandidate | None":
        from bytefalcon.cycling.trials import NetworkCandidate

        flags = {name: value for name, value in self.options.settings.flags.items() if name in SHARED_SETTINGS}
        settings, maker = Settings.of(**flags, minutes=minutes), network_learner(PRETRAINED_KINDS[0])
        request = maker.settled(Request(base=base), settings)
        if objection := maker.objection(self.data, request):
            self.objections.append(f"{objection}.")
            return None
        run = Run(paths.RUNS / f".teacher-{text_key(str(request.base)) % 2**32:08x}")
        self.locks.enter_context(lock(run.folder))
        options = replace(self.options, request=request, settings=settings, init_from=None)
        teacher = NetworkCandidate.open(maker, run, "it is to teach", self.data, self.sources, options)
        teacher.finish(0.0)
        return teacher

    def _label(self, teacher: "NetworkCandidate", deadline: float | None) -> None:
        """A cycle that is resumed finds the same labels, so its student goes on where it stopped."""
        folder, known = teacher.run.folder, set(map(input_key, self.data.records))
        texts = [each for each in self.unlabelled if input_key(Record(*each, "")) not in known]
        made_from = json.dumps([teacher.result.progress.step, self.sources.fingerprint, texts]).encode()
        stamp = {"format_version": VERSION, "sha256": hashlib.sha256(made_from).hexdigest()}
        if not ((folder / STAMP).exists() and (folder / LABELS).exists() and read_json(folder / STAMP) == stamp):
            with atomic_file(folder / LABELS) as file:
                labels = surer_outputs(teacher.predictions.rewriter, texts, deadline)
                file.writelines(format_line(each, {}) for each in labels)
            write_json(folder / STAMP, stamp)
        if labels := list(read_corpus(folder / LABELS)):
            pack(PackOptions(folder / LABELS, self.options.tokenizer, folder / "labels", format="records"))
            self.labels, self.sources = labels, open_sources(self.options.packed, folder / "labels")
            self.surveyed = replace(self.data, train=self.data.train + labels)


def surer_outputs(teacher: Rewriter, texts: Sequence[Prompt], deadline: float | None) -> list[Record]:
    """For as many as there is time for, and one chunk at least. What a safeguard doubted is left out."""
    teacher, made = replace(teacher, memory=None), list[tuple[Prompt, Reviewed]]()
    with progress("Labelling") as update:
        for start in range(0, len(texts), CHUNK):
            update(start / len(texts), counted(len(texts), "text"))
            chunk = texts[start : start + CHUNK]
            made += zip(chunk, teacher.review_pairs(chunk), strict=True)
            if deadline and time.monotonic() > deadline:
                break
    sound = [(prompt, result) for prompt, result in made if result.review in ("", UNSURE, HELD_BACK)]
    confidences = sorted((result.confidence for _, result in sound), reverse=True)
    least = confidences[int(KEPT_SHARE * (len(sound) - 1))] if sound else 0.0
    return [Record(*prompt, result.text) for prompt, result in sound if result.confidence >= least]


def _speed(rewriter: Rewriter, pairs: list[tuple[str, str]]) -> float:
    start = time.perf_counter()
    with silenced():
        replace(rewriter, memory=None).review_pairs(pairs)
    return len(pairs) / (time.perf_counter() - start)
