"""What every kind provides: a learner, which makes models, and a model, which proposes changes.

This file does not import torch, and nor does a kind's `__init__.py`, which holds its learner.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from bytefalcon import migrations
from bytefalcon.corpus.hints import NO_HINTS, Hints
from bytefalcon.corpus.splits import FOLDS, Dataset, Seen, record_key
from bytefalcon.errors import UserError
from bytefalcon.files import Report, atomic_folder, read_json, require_version, settled, write_json
from bytefalcon.learners import KINDS
from bytefalcon.nn.config import ModelConfig, Request, size_name
from bytefalcon.packing.pack import ClassicPack, open_pack
from bytefalcon.runs import Header, identity, is_foreign, read_header, seal, verify, write_header
from bytefalcon.runtime import habits, novelty, precedents
from bytefalcon.runtime.habits import Habits
from bytefalcon.runtime.novelty import Novelty
from bytefalcon.runtime.precedents import Precedents
from bytefalcon.runtime.proposals import InferenceConfig, Pair, Part, Proposal, Propose
from bytefalcon.runtime.records import Record, sample
from bytefalcon.training.settings import Settings

if TYPE_CHECKING:
    from bytefalcon.learners.networks import ExportedNetwork, NetworkModel

USAGE, SEEN, PRECEDENTS, NOVELTY = "usage.json", "seen.npz", "precedents.json", "novelty.json"
HABITS = "habits.json"
HELD_OUT, HELD_OUT_VERSION = "held_out.json", 2


class Likelihood(NamedTuple):
    """Of the right outputs. A model leaves out what it cannot tell."""

    loss: float | None = None
    bits_per_byte: float | None = None
    perplexity: float | None = None
    next_token_accuracy: float | None = None


class HeldOut(NamedTuple):
    """What was predicted for a record before the model learned from it."""

    proposal: Proposal
    lookup: str  # By the baseline, from the same other records.


class Typo(NamedTuple):
    """An example that breaks the pattern of the others."""

    text: str
    output: str
    expected: str


class Export(NamedTuple):
    """What an export is made from. The modules of its functions are copied into it."""

    restore: Callable[[Report, Any], Propose]  # From `facts`, and a `RunNetwork` or else the plain model's folder.
    facts: Report
    network: "ExportedNetwork | None" = None
    disclosure: str = ""  # What the files show of the examples, as a clause for the model card.
    write_plain: Callable[[Path], None] | None = None  # For a model that transformers opens with no code of ours,
    card: str = ""  # and how to use it so.
    also_needs: tuple[Callable[..., object], ...] = ()  # Other functions, which `restore` finds by `carried_name`.


def carried_name(function: Callable[..., object]) -> tuple[str, str]:
    """That of its module within the package, and its own."""
    return function.__module__.partition(".")[2], function.__name__


@dataclass(kw_only=True)
class Model(ABC):
    """A kind must give `propose`, `describe` and `write`. The rest have defaults."""

    kind: ClassVar[str]
    any_length: ClassVar[bool] = True  # If not, a long text is cut between words for it.

    usage: InferenceConfig = field(default_factory=InferenceConfig)
    seen: Seen = field(default_factory=Seen)
    held_out: dict[int, HeldOut] = field(default_factory=dict)  # By record key, if it was then fitted on them.
    precedents: Precedents | None = None  # Without them it has no safeguards.
    habits: Habits | None = None
    novelty: Novelty | None = None

    @abstractmethod
    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        """One for each instruction and passage."""

    @abstractmethod
    def describe(self) -> str:
        """In a line, as "a table of 12 words"."""

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Add the kind's own files, which its learner's `read` takes."""

    def save(self, path: Path, add_files: Callable[[Path], None] | None = None) -> None:
        with atomic_folder(path) as folder:
            write_header(folder, self.header())
            write_json(folder / USAGE, asdict(self.usage))
            self.seen.save(folder / SEEN)
            if self.precedents:
                write_json(folder / PRECEDENTS, self.precedents.to_json(), indent=None)
            if self.habits:
                write_json(folder / HABITS, self.habits.to_json(), indent=None)
            if self.novelty:
                write_json(folder / NOVELTY, self.novelty.to_json(), indent=None)
            if self.held_out:
                rows = [(str(key), made.parts, lookup, made.doubt) for key, (made, lookup) in self.held_out.items()]
                write_json(folder / HELD_OUT, {"format_version": HELD_OUT_VERSION, "records": rows}, indent=None)
            self.write(folder)
            if add_files:
                add_files(folder)
            seal(folder)

    def header(self) -> Header:
        return Header(self.kind, {})

    def explain(self) -> list[str]:
        """What it does, as lines for a person to check, if the kind can tell."""
        return []

    def typos(self) -> list[Typo]:
        return []

    def vocabulary(self) -> set[str]:
        """The words that it has a meaning for without an example, such as the months."""
        return set()

    def report(self) -> Report:
        return {"description": self.describe(), **self.insight(), "config": {"kind": self.kind}}

    def insight(self) -> Report:
        return {"rule": self.explain(), "likely_typos": [typo._asdict() for typo in self.typos()]}

    def move_to(self, device: str) -> None:  # noqa: B027
        """Compute on this device from now on, if the kind can."""

    def speed_up(self, records: Sequence[Record]) -> None:  # noqa: B027
        """Compute in a quicker way from now on, if the kind has one that does as well on these records."""

    @property
    def is_repeatable(self) -> bool:
        """Whether a text always gets the same proposal."""
        return True

    @property
    def is_slow(self) -> bool:
        """If so, a cycle tries it on fewer texts."""
        return False

    @property
    def worker_seconds(self) -> float | None:
        """About how long another process takes to start with it. None if a second one would gain nothing."""
        return 0.4

    def likelihood(self, records: Sequence[Record]) -> Likelihood:
        return Likelihood()

    def refitted(self, records: Sequence[Record], hints: Hints) -> "Model | None":
        """A model of these records that is calibrated as this one is, if the kind can make one at once."""
        if not isinstance(maker := learner(self.kind), QuickLearner):
            return None
        model = maker.learn(records, hints=hints)
        model.usage = model.usage.calibrated_like(self.usage)
        if model.novelty and self.novelty:
            model.novelty.harmless, model.novelty.forms = self.novelty.harmless, self.novelty.forms
        return model

    def export(self) -> Export:
        raise UserError(f"A {self.kind} model cannot be exported; train a writer or an editor with --kind.")

    def credits(self) -> list[str]:
        """A few sentences for each work of others that it holds."""
        return []

    def export_facts(self) -> Report:
        """What `exported_rewriter` needs, whatever the kind."""
        guards = {"precedents": self.precedents, "habits": self.habits, "novelty": self.novelty}
        saved = {name: guard.to_json() if guard else None for name, guard in guards.items()}
        return {"usage": asdict(self.usage), "any_length": self.any_length, **saved, "examples": []}


class Prospect(IntEnum):
    NONE = 0
    POSSIBLE = 1
    LIKELY = 2
    LIKELIEST = 3


class Assessment(NamedTuple):
    """A cheap opinion of how a kind suits a corpus. It decides who is tried, and who wins a level trial."""

    prospect: Prospect
    reason: str


class Learner(ABC):
    kind: ClassVar[str]
    options: ClassVar[Collection[str]] = ()  # The flags that only some kinds take, by their names as settings.
    reads_plain_text: ClassVar[bool] = False
    reads_values: ClassVar[bool] = False  # Whether it reads a line whole, as a column's value, and heeds the `Hints`.
    reads_lists: ClassVar[bool] = False  # Whether a list of right values is enough for it.
    learns_gradually: ClassVar[bool] = False  # Whether each example helps it with texts that are unlike that one.
    pack_format: ClassVar[Literal["records", "classic"] | None] = None  # None: it learns from records, not ids.

    @property
    def reads_stream(self) -> bool:
        """Whether it trains on the classic script's pack, which has a split of its own."""
        return self.pack_format == "classic"

    def assess(self, data: Dataset) -> Assessment:
        return Assessment(Prospect.POSSIBLE, "it may suit any corpus")

    def is_worth_asking_for(self, data: Dataset) -> bool:
        """For a kind that does not compete unasked."""
        return False

    @abstractmethod
    def read(self, folder: Path, header: Header) -> Model:
        """The model that `Model.write` wrote. What all kinds share is added afterwards."""

    def refusal(self, asked: Collection[str]) -> UserError | None:
        """For the first of these flags that is only for other kinds."""
        for name in asked:
            if name not in self.options and (owners := [kind for kind in KINDS if name in learner(kind).options]):
                return UserError(f"--{name.replace('_', '-')} needs --kind {owners[0]}; add that, or leave it out.")
        return None


class QuickLearner(Learner):
    """One that needs no steps. It is quick enough to be fitted again for every fold."""

    invents: ClassVar[bool] = True  # One that gives only known answers needs no safeguards, and heeds no shapes.

    @abstractmethod
    def fit(self, records: Sequence[Record], hints: Hints) -> Model: ...

    def folds(self, data: Dataset) -> int:
        """Into how many a small corpus is divided to score it."""
        return FOLDS

    def more_examples(self, records: Sequence[Record], hints: Hints) -> list[Record]:
        """Any that it can make up from the hints, for networks to learn from too."""
        return []

    def learn(self, records: Sequence[Record], held_out: Sequence[Record] = (), hints: Hints = NO_HINTS) -> Model:
        """`fit`, with what every model must know of its records. The order of those makes no difference."""
        records = sorted(records, key=record_key)
        model = self.fit(records, hints.beside(held_out))
        model.seen = Seen().after(Seen.of(records, [*held_out, *(hints.as_records if self.reads_values else [])]))
        model.usage.knows_pairs, model.usage.multiline = True, False
        if records:
            model.usage.instruction = Counter(record.instruction for record in records).most_common(1)[0][0]
            model.usage.note_texts(list(sample(records)))
        if self.reads_values:
            model.usage.longest_text = 0
        else:
            model.habits = Habits.of(records)
        if self.invents:
            model.precedents = Precedents.of(records, model.vocabulary())
            model.novelty = Novelty.of(records, vocabulary=model.vocabulary())
        else:
            model.novelty = Novelty.of(records, aspects=())
        return model


class Combiner(Learner):
    """One that makes a model of other models."""

    @abstractmethod
    def combine(
        self, members: Sequence[Model], held_out: Sequence[dict[Record, Proposal]]
    ) -> tuple[Model, dict[Record, Proposal]]:
        """From what each member proposed for records that it had not learned. Also returns the same for the whole."""


class NetworkLearner(Learner):
    """One whose models are `Trainable`."""

    config: ClassVar[type[ModelConfig]]
    sizes: ClassVar[tuple[int, ...]]  # Those that a cycle chooses from, smallest first.
    usual_target: ClassVar[int | None] = None  # The size that `init` holds a shape to, if none is given.
    run_suffix: ClassVar[str] = ""

    @abstractmethod
    def model_class(self) -> type["NetworkModel"]:
        """Imported here, as it needs torch."""

    def completed(self, request: Request, settings: Settings) -> Request:
        """With what the user left for this kind to choose, apart from its size."""
        return request

    def objection(self, data: Dataset, request: Request) -> str | None:
        """Why what was asked for cannot learn this corpus. Unlike `assess`, this may take seconds."""
        return None

    def configure(self, request: Request, vocab_size: int, context_length: int) -> ModelConfig:
        shape = {"max_position_embeddings": context_length, **request.shape}
        return self.config.sized(self.kind, vocab_size, request.target, shape)

    def read(self, folder: Path, header: Header) -> Model:
        return self.model_class().read(folder, header)

    def run_name(self, size: int) -> str:
        return f"bytefast-{size_name(size)}{self.run_suffix}"


def learner(kind: str) -> Learner:
    if kind not in KINDS:
        raise UserError(f"This release has no kind of model called {kind!r}; upgrade ByteFalcon.")
    return import_module(f"bytefalcon.learners.{kind}").LEARNER


def kind_for_pack(folder: Path) -> str | None:
    """The kind that a pack in the classic format calls for."""
    with suppress(UserError):
        if isinstance(open_pack(folder), ClassicPack):
            return next(kind for kind in KINDS if learner(kind).reads_stream)
    return None


def load_model(path: Path) -> Model:
    """On the CPU, ready to use. A folder that is replaced while it is being read is read again."""
    for _ in range(3):
        before = identity(path)
        try:
            model = _load(settled(path))
        except (UserError, OSError):
            if identity(path) == before:
                raise
        else:
            if identity(path) == before:
                return model
    return _load(settled(path))


def _load(folder: Path) -> Model:
    header = read_header(folder)
    if is_foreign(folder):
        return learner(header.kind).read(folder, header)
    verify(folder)
    model = learner(header.kind).read(folder, header)
    model.usage, model.seen = InferenceConfig(**read_json(folder / USAGE)), Seen.load(folder / SEEN)
    if (folder / PRECEDENTS).exists():
        saved = read_json(folder / PRECEDENTS)
        require_version(folder / PRECEDENTS, saved["format_version"], precedents.VERSION)
        model.precedents = Precedents.from_json(saved)
    if (folder / HABITS).exists():
        saved = read_json(folder / HABITS)
        require_version(folder / HABITS, saved["format_version"], habits.VERSION)
        model.habits = Habits.from_json(saved)
    if (folder / NOVELTY).exists():
        saved = read_json(folder / NOVELTY)
        require_version(folder / NOVELTY, saved["format_version"], novelty.VERSION)
        model.novelty = Novelty.from_json(saved)
    if (folder / HELD_OUT).exists():
        saved = read_json(folder / HELD_OUT)
        require_version(folder / HELD_OUT, saved["format_version"], HELD_OUT_VERSION)
        for key, parts, lookup, doubt in migrations.held_out_rows(saved):
            model.held_out[int(key)] = HeldOut(Proposal(list(map(Part._make, parts)), doubt), lookup)
    return model
