"""A whole kind in one file: it writes each word backwards, or leaves them, whichever the examples mostly do."""

from dataclasses import dataclass

from bytefalcon.files import read_json, write_json
from bytefalcon.learners.base import Model, QuickLearner
from bytefalcon.runtime.proposals import Part, Proposal


def backwards(text):
    return " ".join(word[::-1] for word in text.split())


@dataclass(kw_only=True)
class Mirror(Model):
    kind = "mirror"
    share: float

    def propose(self, pairs):
        return [Proposal([Part(text, backwards(text), self.share)]) for _, text in pairs]

    def describe(self):
        return "mirror of words"

    def write(self, folder):
        write_json(folder / "mirror.json", {"share": self.share})


class MirrorLearner(QuickLearner):
    kind = "mirror"

    def fit(self, records, hints):
        return Mirror(share=sum(each.output == backwards(each.text) for each in records) / (len(records) + 1))

    def read(self, folder, header):
        return Mirror(**read_json(folder / "mirror.json"))


LEARNER = MirrorLearner()
