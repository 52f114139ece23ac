"""Starting a new model from the weights of another, as far as they fit."""

from pathlib import Path

from bytefalcon.console import note
from bytefalcon.files import Report
from bytefalcon.model.editor import Editor
from bytefalcon.model.factory import Model
from bytefalcon.model.saving import load_model

BY_TOKEN = "token_embedding.", "recall.guess_embedding.", "recall.gram_embedding.", "heads."
NAMED = 6  # In the note. The report has them all.


def warm_start(model: Model, folder: Path) -> Report:
    """A weight fits if it has the same name and shape, and its rows stand for the same tokens."""
    donor = load_model(folder)
    if isinstance(model.network, Editor) and isinstance(donor.network, Editor):
        model.network.learn_edits(donor.network.vocabulary)
    ours, theirs = model.network.state_dict(), donor.network.state_dict()
    barred = () if model.tokenizer.fingerprint == donor.tokenizer.fingerprint else BY_TOKEN
    fitting = [
        name
        for name in ours
        if name in theirs and ours[name].shape == theirs[name].shape and not name.startswith(barred)
    ]
    model.network.load_state_dict({name: theirs[name] for name in fitting}, strict=False)
    # What the donor trained on must never pass for held out.
    model.seen, model.usage.knows_text = donor.seen, donor.usage.knows_text

    fresh, unused = ([name for name in side if name not in fitting] for side in (ours, theirs))
    share = 100 * sum(ours[name].numel() for name in fitting) / model.parameters()["total"]
    note(f"Took {share:.0f}% of the weights from {folder}.")
    for what, names in ("Starting afresh", fresh), ("Not used", unused):
        if names:
            note(f"{what}: {', '.join(names[:NAMED])}{f' and {len(names) - NAMED} more' * (len(names) > NAMED)}.")
    return {"model": str(folder), "loaded_percent": round(share, 1), "fresh": fresh, "unused": unused}
