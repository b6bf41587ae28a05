"""Draws the results that run.py saved, as SVG: each figure against its target, and the curves over time."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from figures import Curve, Figure, load, number

WIDTH = 960
INK, GRID, MET, MISSED = "#222", "#ddd", "#2a6fb0", "#c8501e"


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def line(points: Sequence[tuple[float, float]], colour: str, width: float = 1) -> str:
    joined = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{joined}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def picture(height: float, parts: Sequence[str]) -> str:
    font = 'font-family="sans-serif" font-size="11"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" {font}>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


def advantage(ratio: float, figure: Figure) -> float:
    """How many times better than the other side that ratio is."""
    if figure.comparison == ">=":
        return ratio
    return 1 / ratio if ratio > 0 else math.inf


def draw_targets(machine: str, figures: Sequence[Figure]) -> str:
    left, right, top, step, least_power, most_power = 520, WIDTH - 70, 60, 16, -2, 6

    def x_of(times: float) -> float:
        power = math.log2(min(max(times, 2**least_power), 2**most_power))
        return left + (right - left) * (power - least_power) / (most_power - least_power)

    bottom = top + step * len(figures)
    legend = "Bars: how many times better Nyala is than what it is judged against. Ticks: the targets. Orange: missed."
    parts = [text(10, 16, legend), text(10, 32, machine)]
    for power in range(least_power, most_power + 1):
        x = x_of(2**power)
        parts += [line([(x, top), (x, bottom)], GRID if power else INK), text(x, top - 6, f"{2**power:g}x", "middle")]
    for row, figure in enumerate(figures):
        y, colour = top + step * (row + 0.5), MET if figure.met else MISSED
        times, target = advantage(figure.ratio, figure), x_of(advantage(figure.target, figure))
        parts += [
            text(left - 8, y + 4, f"{figure.work} ({figure.peer_name})", "end"),
            line([(x_of(1), y), (x_of(times), y)], colour, 9),
            line([(target, y - 7), (target, y + 7)], INK, 2),
            text(WIDTH - 8, y + 4, f"{number(times)}x", "end", colour),
        ]
    return picture(bottom + 10, parts)


def round_step(most: float) -> float:
    """A step of 1, 2 or 5 times a power of ten, of which at most five reach `most`."""
    unit = 10.0 ** math.floor(math.log10(most / 5))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= most)


def draw_curve(curve: Curve, left: float, top: float, width: float, height: float) -> list[str]:
    end, most = (max(values) for values in zip(*curve.points, strict=True))
    x_step, y_step = round_step(end), round_step(most)
    y_count = math.ceil(most / y_step)

    def place(seconds: float, value: float) -> tuple[float, float]:
        return left + width * seconds / end, top + height * (1 - value / (y_step * y_count))

    parts = [text(left, top - 12, curve.name)]
    for value in (y_step * i for i in range(y_count + 1)):
        y = place(0, value)[1]
        parts += [line([(left, y), (left + width, y)], GRID), text(left - 6, y + 4, f"{value:,.10g}", "end")]
    for seconds in (x_step * i for i in range(int(end / x_step) + 1)):
        parts.append(text(place(seconds, 0)[0], top + height + 16, f"{seconds:g} s", "middle"))
    return [*parts, line([place(*point) for point in curve.points], MET, 1.5)]


def draw_curves(curves: Sequence[Curve]) -> str:
    cell_width, cell_height = WIDTH / 2, 220
    parts = []
    for i, curve in enumerate(curves):
        parts += draw_curve(curve, i % 2 * cell_width + 70, i // 2 * cell_height + 34, cell_width - 100, 150)
    return picture(cell_height * math.ceil(len(curves) / 2), parts)


def main() -> None:
    root = Path(__file__).resolve().parent.parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", type=Path, default=[root / "build" / "bench-results.json"])
    parser.add_argument("--out", type=Path, default=root / "docs", metavar="DIR", help="(default: docs)")
    options = parser.parse_args()
    try:
        runs = [load(path) for path in options.results]
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read the results of run.py: {error}")
    figures = list({(f.work, f.peer_name): f for _, run in runs for f in run}.values())  # A later run's replaces.
    pictures = {"benchmarks.svg": draw_targets(runs[0][0], figures)}
    if curves := [curve for figure in figures for curve in figure.curves]:
        pictures["big-table.svg"] = draw_curves(curves)
    for name, svg in pictures.items():
        (options.out / name).write_text(svg)
        print(options.out / name)


if __name__ == "__main__":
    main()
