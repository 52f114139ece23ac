"""The few states that edits fall into. An editor chooses a whole path of them at once."""

from collections.abc import Sequence

from bytefalcon.corpus.edits import DROP, KEEP, NO_EDIT, Edit

# Keeping has two states, before and after the first edit, so that a path knows whether it has made one.
UNTOUCHED, KEPT, DROPPED, CHANGED, PHRASE_KEPT, PHRASE_DROPPED, PHRASE_CHANGED = range(STATES := 7)
WITH_PHRASE = (PHRASE_KEPT, PHRASE_DROPPED, PHRASE_CHANGED)
WITH_CHANGE = (CHANGED, PHRASE_CHANGED)
WITH_DROP = (DROPPED, PHRASE_DROPPED)


def can_follow(previous: int, state: int) -> bool:
    return state > KEPT or (previous == UNTOUCHED) == (state == UNTOUCHED)


def path(edits: Sequence[Edit]) -> list[int]:
    states, keeping = [], UNTOUCHED
    for edit in edits:
        if edit == NO_EDIT:
            states.append(keeping)
        else:
            keeping = KEPT
            plain = KEPT if edit.change == KEEP else DROPPED if edit.change == DROP else CHANGED
            states.append(plain + (PHRASE_KEPT - KEPT if edit.phrase else 0))
    return states
