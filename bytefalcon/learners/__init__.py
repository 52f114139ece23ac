"""The kinds of model, a folder each. Nothing outside that folder asks which kind a model is.

Each list runs from the simplest kind up, and a kind's package names its learner `LEARNER`.
"""

QUICK_KINDS = (  # Fitted in one call, without torch.
    "lookup",
    "rules",
    "nearest",
    "loglinear",
)
COMBINING_KINDS = ("together",)  # Made of the quick ones, once those are scored.
NETWORK_KINDS = (  # Trained in steps, by the one trainer.
    "transducer",
    "editor",
    "writer",
    "classic",
    "pretrained",
)
PRETRAINED_KINDS = ("pretrained",)  # Those of them that start from a base, and compete only when one is asked for.
KINDS = QUICK_KINDS + COMBINING_KINDS + NETWORK_KINDS
BASELINE = "lookup"  # Every score is shown beside this kind's.
