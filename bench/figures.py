"""Figures, their targets, and the table that shows them."""

import json
import operator
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}


@dataclass(frozen=True)
class Curve:
    name: str
    points: list[tuple[float, float]]  # Seconds, and the value then.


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
    curves: Sequence[Curve] = ()

    @property
    def ratio(self) -> float:
        return self.nyala / self.peer

    @property
    def met(self) -> bool:
        return bool(COMPARISONS[self.comparison](self.ratio, self.target))


def save(path: Path, machine: str, figures: Sequence[Figure]) -> None:
    path.write_text(json.dumps({"machine": machine, "figures": [asdict(figure) for figure in figures]}))


def load(path: Path) -> tuple[str, list[Figure]]:
    saved = json.loads(path.read_text())
    figures = [Figure(**{**each, "curves": [Curve(**curve) for curve in each["curves"]]}) for each in saved["figures"]]
    return saved["machine"], figures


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
