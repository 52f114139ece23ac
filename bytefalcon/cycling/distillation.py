"""A step before the networks: a pretrained teacher labels the unlabelled texts for them (Kim and Rush 2016).

The teacher never trains on the held-out records, so the students' scores on those owe it nothing. Its outputs stay
in its own run, and are joined to the training records only in memory.
"""

import hashlib
import json
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from bytefalcon.console import counted, progress, silenced
from bytefalcon.corpus.splits import input_key, text_key
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.material import Material
from bytefalcon.cycling.options import TrainOptions, network_learner
from bytefalcon.evaluation.metrics import Scores
from bytefalcon.files import Report, atomic_file, read_json, write_json
from bytefalcon.formats.jsonl import format_line, read_corpus
from bytefalcon.learners import PRETRAINED_KINDS
from bytefalcon.nn.config import Request
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.proposals import HELD_BACK, UNSURE
from bytefalcon.runtime.records import Prompt, Record, sample
from bytefalcon.runtime.results import Reviewed
from bytefalcon.training.schedule import CPU_MINUTES
from bytefalcon.training.settings import Settings

if TYPE_CHECKING:
    from bytefalcon.cycling.network_candidate import NetworkCandidate

FEWEST_TEXTS, ENOUGH_TEXTS, MOST_TEXTS = 100, 3000, 100_000
TEACHER_SHARE, STUDENT_SHARE = 0.3, 0.35  # Of the time. Labelling has what those two leave.
USUAL_MINUTES = 2 * CPU_MINUTES
KEPT_SHARE = 0.9  # Of the teacher's outputs, the surest.
CHUNK, TIMED_CHARACTERS = 256, 12_000
SHARED_SETTINGS = "seed", "device", "dtype", "additional_steps", "stop_at"
LABELS, STAMP, VERSION = "labels.jsonl", "labels.json", 1


@dataclass
class Distillation:
    options: TrainOptions
    unlabelled: Sequence[Prompt]
    is_asked_for: bool
    teacher: "NetworkCandidate | None" = None
    labels: tuple[Record, ...] = ()
    objections: list[str] = field(default_factory=list)

    @property
    def is_on(self) -> bool:
        has_texts = len(self.unlabelled) >= FEWEST_TEXTS
        return self.is_asked_for and has_texts and self.options.request.kind not in PRETRAINED_KINDS

    @property
    def passed_over(self) -> Collection[str]:
        """The kinds that may then be neither a student nor its rival."""
        return PRETRAINED_KINDS if self.is_on else ()

    @property
    def student_options(self) -> TrainOptions:
        if not self.is_on:
            return self.options
        options = replace(self.options, request=replace(self.options.request, base=None))
        if not (self.teacher and self._minutes):
            return options
        return replace(options, settings=Settings.of(minutes=self._minutes * STUDENT_SHARE).over(options.settings))

    def records(self, material: Material, locks: ExitStack) -> tuple[Record, ...]:
        """The teacher's surer outputs, if distilling is on and a teacher can be trained."""
        start = time.monotonic()
        self.teacher = teacher = self._trained_teacher(material, locks) if self.is_on else None
        if teacher and not teacher.beats_copying():
            self.objections.append("The teacher does not beat copying, so nothing was distilled.")
        elif teacher:
            deadline = start + 60 * self._minutes * (1 - STUDENT_SHARE) if self._minutes else None
            self.labels = self._label(teacher, deadline)
        return self.labels

    def close(self) -> None:
        if self.teacher:
            self.teacher.close(fell_behind=False)

    def advice(self) -> list[str]:
        texts = len(self.unlabelled)
        if not self.is_asked_for or texts >= ENOUGH_TEXTS:
            return self.objections
        so = "so nothing was distilled" if texts < FEWEST_TEXTS else "and a student learns little from so few"
        wanted = f"about {ENOUGH_TEXTS:,} would do, as rows of the inbox with no output"
        return [*self.objections, f"The corpus has {counted(texts, 'unlabelled text')}, {so}; {wanted}."]

    def report(self, student: Candidate) -> Report | None:
        """The two on the same records and texts."""
        if not self.teacher or not self.labels:
            return None
        shared = list(set(self.teacher.records).intersection(student.records))
        timed = [(label.instruction, label.text) for label in sample(self.labels, CHUNK, TIMED_CHARACTERS)]
        sides = {}
        for role, candidate in ("teacher", self.teacher), ("student", student):
            scores = Scores.of(candidate.predictions.counts(shared)).report() if shared else {}
            sides[role] = {
                "kind": candidate.kind,
                "rows": len(shared),
                **dict.fromkeys(Scores._fields) | scores,
                "parameters": candidate.training_report().get("parameters", {}).get("total"),
                "texts_per_second": round(_speed(candidate.predictions.rewriter, timed), 1),
            }
        return {**sides, "unlabelled": len(self.unlabelled), "labels": len(self.labels)}

    @property
    def _minutes(self) -> float | None:
        """For the teacher, the labels and the student together."""
        settings = self.options.settings
        return None if settings.additional_steps else settings.minutes or USUAL_MINUTES

    def _trained_teacher(self, material: Material, locks: ExitStack) -> "NetworkCandidate | None":
        from bytefalcon.cycling.network_candidate import NetworkCandidate

        flags = {name: value for name, value in self.options.settings.flags.items() if name in SHARED_SETTINGS}
        settings = Settings.of(**flags, minutes=self._minutes * TEACHER_SHARE if self._minutes else None)
        maker = network_learner(PRETRAINED_KINDS[0])
        request = maker.completed(Request(base=self.options.request.base), settings)
        if objection := maker.objection(material.data, request):
            self.objections.append(f"{objection}.")
            return None
        run = self.options.task.run(f".teacher-{text_key(str(request.base)) % 2**32:08x}")
        options = replace(self.options, request=request, settings=settings, init_from=None)
        teacher = NetworkCandidate.open(maker, run, "it is to teach", material, options, locks)
        teacher.finish(0.0)
        teacher.score_at_last(is_alone=True)
        return teacher

    def _label(self, teacher: "NetworkCandidate", deadline: float | None) -> tuple[Record, ...]:
        """A cycle that is resumed finds the same labels, so its student goes on where it stopped."""
        folder, known = teacher.run.folder, set(map(input_key, teacher.material.data.records))
        texts = [prompt for prompt in self.unlabelled if input_key(Record(*prompt, "")) not in known]
        made_from = json.dumps([teacher.result.progress.step, teacher.sources.fingerprint, texts]).encode()
        stamp = {"format_version": VERSION, "sha256": hashlib.sha256(made_from).hexdigest()}
        if not ((folder / STAMP).exists() and (folder / LABELS).exists() and read_json(folder / STAMP) == stamp):
            with atomic_file(folder / LABELS) as file:
                labels = surer_outputs(teacher.predictions.rewriter, texts, deadline)
                file.writelines(format_line(label, {}) for label in labels)
            write_json(folder / STAMP, stamp)
        return tuple(read_corpus(folder / LABELS))


def surer_outputs(teacher: Rewriter, texts: Sequence[Prompt], deadline: float | None) -> list[Record]:
    """For as many as there is time for, and one chunk at least. What a safeguard doubted is left out."""
    model = copy(teacher.model)
    # Texts that are new are what a student needs, and so are changes beside new neighbours.
    model.novelty, model.habits = None, model.habits and replace(model.habits, settled=frozenset())
    teacher, made = replace(teacher, model=model, memory=None), list[tuple[Prompt, Reviewed]]()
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
