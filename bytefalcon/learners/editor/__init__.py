"""A tagger that reads a text both ways and picks an edit for each word, as LaserTagger does (Malmi et al. 2019)."""

from typing import TYPE_CHECKING

from bytefalcon.corpus.splits import Dataset
from bytefalcon.learners.base import Assessment, NetworkLearner, Prospect
from bytefalcon.learners.editor.config import EditorConfig
from bytefalcon.runtime.records import are_conversations

if TYPE_CHECKING:
    from bytefalcon.learners.networks import NetworkModel

MOST_OUT_OF_REACH = 50  # Percent of the outputs' words, moved or in phrases that never recur.


class EditorLearner(NetworkLearner):
    kind, config, run_suffix = "editor", EditorConfig, "-editor"
    options = ("adversarial",)
    sizes = 3_000_000, 10_000_000, 20_000_000, 60_000_000

    def assess(self, data: Dataset) -> Assessment:
        if are_conversations(data.train):
            return Assessment(Prospect.NONE, "the corpus holds conversations")
        edits = data.edits
        if reason := edits.beyond_edits:
            within_reach = edits.output_moved + edits.output_unknown <= MOST_OUT_OF_REACH
            return Assessment(Prospect.POSSIBLE if within_reach else Prospect.NONE, reason)
        kept = f"{edits.output_kept:.0f}% of the outputs' words stand in the texts"
        return Assessment(Prospect.LIKELY, f"{kept}, so edits can make the rest")

    def model_class(self) -> type["NetworkModel"]:
        from bytefalcon.learners.editor.model import EditorModel

        return EditorModel


LEARNER = EditorLearner()
