"""Figures, their targets, and the table that shows them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}


@dataclass(frozen=True)
class Figure:
    """Nyala's value and what it is judged against. The target bounds the first divided by the second."""

    work: str
    unit: str
    nyala: float
    peer_name: str
    peer: float
    comparison: Literal["<", "<=", ">="]
    target: float

    @property
    def ratio(self) -> float:
        return self.nyala / self.peer

    @property
    def met(self) -> bool:
        return bool(COMPARISONS[self.comparison](self.ratio, self.target))


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in ruled)


def table(figures: Sequence[Figure]) -> str:
    rows = [
        [
            figure.work,
            f"{number(figure.nyala)} {figure.unit}",
            f"{number(figure.peer)} {figure.unit} ({figure.peer_name})",
            f"{number(figure.ratio)}x",
            f"{figure.comparison} {figure.target:.3g}x",
            "met" if figure.met else "MISSED",
        ]
        for figure in figures
    ]
    return markdown([["Work", "Nyala", "Against", "Ratio", "Target", "Result"], *rows])
