"""The hybrid local-attention byte model, which writes each output out in full."""

from typing import TYPE_CHECKING

from bytefalcon.corpus.splits import Dataset
from bytefalcon.learners.base import Assessment, NetworkLearner, Prospect
from bytefalcon.learners.writer.config import WriterConfig
from bytefalcon.runtime.records import are_conversations

if TYPE_CHECKING:
    from bytefalcon.learners.networks import NetworkModel


class WriterLearner(NetworkLearner):
    kind, config, pack_format = "writer", WriterConfig, "records"
    options = "mtp_loss_weight", "experts", "z_loss", "scheduled_sampling"
    sizes = 1_000_000, 3_000_000, 10_000_000, 20_000_000, 60_000_000, 100_000_000
    reads_plain_text = True

    def assess(self, data: Dataset) -> Assessment:
        if reason := "the corpus holds conversations" if are_conversations(data.train) else data.edits.beyond_edits:
            return Assessment(Prospect.LIKELY, reason)
        return super().assess(data)

    def model_class(self) -> type["NetworkModel"]:
        from bytefalcon.learners.writer.model import WriterModel

        return WriterModel


LEARNER = WriterLearner()
