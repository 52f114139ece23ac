"""How good a model is, in the few figures that its user needs."""

from typing import NamedTuple, Self

from bytefalcon.console import counted
from bytefalcon.files import Report


class Score(NamedTuple):
    """On examples that the model had not learned. All but the first are percentages."""

    examples: int
    exact_match: float
    low: float  # The ends of its 95% interval.
    high: float
    chrf: float
    copying: float  # The exact match of leaving each text alone.

    @classmethod
    def of(cls, evaluation: Report) -> Self | None:
        """None if no example was held out."""
        if not evaluation["rows"]:
            return None
        low, high = evaluation["intervals"]["exact_match"]
        copying = evaluation["copy"]["exact_match"]
        return cls(evaluation["rows"], evaluation["exact_match"], low, high, evaluation["chrf"], copying)

    def __str__(self) -> str:
        right = f"{whole_percent(self.exact_match)} right on {counted(self.examples, 'held-out example')}"
        return f"{right} (likely {self.low:.0f} to {whole_percent(self.high)}; copying: {whole_percent(self.copying)})"


def whole_percent(percent: float) -> str:
    """Rounding must not make a model look perfect."""
    return f"{percent if percent == 100 else min(percent, 99):.0f}%"
