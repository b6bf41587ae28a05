"""What metrics cost a server that writes, and how fast it gives them. MetricsBench.java does the work."""

import math
import statistics

from clusters import scaled
from figures import Figure, number
from java import Java, Results
from workspace import Workspace

PAIRS = 10_000
PAIRS_MIN = 100
SCRAPE_TABLETS = 2000
COST_PERCENT_MAX = 2
STEP_SECONDS, SCRAPE_SECONDS = 5, 15


def median_with_bounds(values: list[float]) -> tuple[float, float, float]:
    """The median, and the values that hold the true one with 95% confidence, whatever their distribution."""
    ordered = sorted(values)
    rank = max(math.floor((len(ordered) - 1.96 * math.sqrt(len(ordered))) / 2) - 1, 0)
    return statistics.median(ordered), ordered[rank], ordered[-1 - rank]


def cost_of(results: Results, work: str, title: str) -> Figure:
    pairs = [pair for name, pair in results.items() if name.startswith(f"{work}-")]
    median, low, high = median_with_bounds([(pair["on"] / pair["off"] - 1) * 100 for pair in pairs])
    cores = statistics.median(pair["off"] / pair["wall"] for pair in pairs)
    periodic = results["periodic"]
    periodic_percent = (max(periodic["step"], 0) / STEP_SECONDS + periodic["scrape"] / SCRAPE_SECONDS) / cores * 100
    print(
        f"{title}: counting costs {median:.2f}% (95% between {low:.2f}% and {high:.2f}%) in {len(pairs)} pairs, "
        f"and history and scrapes {periodic_percent:.2f}% of its {cores:.2f} cores."
    )
    bound = high + periodic_percent
    return Figure(f"Metrics, {title.lower()}: at most", "% of write CPU", bound, "the limit", COST_PERCENT_MAX, "<", 1)


def measure_cost(space: Workspace) -> list[Figure]:
    results = Java(space).run_side("nyala", "MetricsBench", "cost", max(scaled(space, PAIRS), PAIRS_MIN))
    return [cost_of(results, "single", "Single rows"), cost_of(results, "batches", "Batches of 1,000")]


def measure_scrape(space: Workspace) -> list[Figure]:
    sides = Java(space).run_sides("MetricsBench", "scrape", scaled(space, SCRAPE_TABLETS))
    if len(sides) == 1:
        return []
    figures = []
    for work, which in (("all", "all"), ("same", "the same six metrics")):
        ours, peer = (side[work] for side in sides)
        print(f"For {which}, Nyala sends {number(ours['bytes'] / 1e6)} MB and Kudu {number(peer['bytes'] / 1e6)} MB.")
        title = f"/metrics with {ours['tablets']:,} tablets, {which}"
        figures.append(Figure(title, "ms", ours["seconds"] * 1000, "Kudu", peer["seconds"] * 1000, "<=", 1 / 3))
    return figures
