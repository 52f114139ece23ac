"""The geometry of a line chart, for a template to draw as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

WIDTH, HEIGHT = 520, 220
LEFT, RIGHT, TOP, BOTTOM = 56, 504, 12, 192
MOST_POINTS, TICKS = 1000, 5

Point = tuple[float, float]


class Line(NamedTuple):
    name: str
    style: str  # A CSS class.
    points: Sequence[Point]


class Tick(NamedTuple):
    at: float
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[Line]  # In pixels, as are the rest.
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[Tick]


def chart(title: str, lines: Sequence[Line], marks: Sequence[Tick] = (), log: bool = False) -> Chart | None:
    """None if there is nothing to draw. The x values are whole numbers: steps or cycles."""
    if log:
        lines = [line._replace(points=[(x, math.log10(y)) for x, y in line.points if y > 0]) for line in lines]
    lines = [line for line in lines if line.points]
    if not lines:
        return None
    xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
    x_axis = _round_numbers(min(xs), max(xs), finest=1)
    y_axis = _round_numbers(min(ys), max(ys), finest=1 if log else 0)

    def across(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (x - x_axis[0]) / (x_axis[-1] - x_axis[0]), 1)

    def up(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (y - y_axis[0]) / (y_axis[-1] - y_axis[0]), 1)

    return Chart(
        title,
        [line._replace(points=[(across(x), up(y)) for x, y in _thinned(line.points)]) for line in lines],
        [Tick(across(x), f"{x:,.0f}") for x in x_axis],
        [Tick(up(y), f"{10**y if log else y:,.6g}") for y in y_axis],
        [Tick(across(mark.at), mark.label) for mark in marks if x_axis[0] <= mark.at <= x_axis[-1]],
    )


def smoothed(points: Sequence[Point]) -> list[Point]:
    """A running mean over about a twenty-fifth of the curve."""
    means, mean, weight = [], 0.0, min(1.0, 25 / max(len(points), 1))
    for count, (x, y) in enumerate(points, 1):
        mean += max(min(weight, 0.5), 1 / count) * (y - mean)
        means.append((x, mean))
    return means


def _thinned(points: Sequence[Point]) -> Sequence[Point]:
    return points[:: -math.ceil(len(points) / MOST_POINTS)][::-1]


def _round_numbers(low: float, high: float, finest: float) -> list[float]:
    rough = max((high - low) / TICKS or abs(high) / TICKS or 1, finest)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(factor * unit for factor in (1, 2, 5, 10) if factor * unit >= rough)
    first = math.floor(low / step)
    return [step * index for index in range(first, max(math.ceil(high / step), first + 1) + 1)]
