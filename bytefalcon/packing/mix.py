"""The names of sources, and their weights as `--mix` gives them."""

import math
import re

PAIRS = "pairs"


def is_source_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w-]{0,63}", name)) and name.lower() != PAIRS


def parse_mix(text: str) -> dict[str, float]:
    """`pairs=3,books`: a name alone weighs one."""
    parts = [part.partition("=") for part in text.split(",")]
    try:
        weights = {name.strip(): float(weight) if equals else 1.0 for name, equals, weight in parts}
    except ValueError:
        weights = {}
    sound = all(name and weight >= 0 for name, weight in weights.items()) and 0 < sum(weights.values()) < math.inf
    if not sound or len(weights) < len(parts):
        raise ValueError(f"{text!r} does not give weights to different sources, as pairs=3,books=1 does")
    return weights
