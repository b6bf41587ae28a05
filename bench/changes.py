"""The benchmarks of reading a window of changes, which ChangesBench.java does."""

from figures import Figure
from java import Java, Results
from server import export_rows
from workspace import Workspace

CATCH_UP_TIMES_LESS = 5
RECENT_RATIO_MAX = 2


def cpu_ms(side: Results, work: str) -> float:
    return side[work]["cpu"] / side[work]["count"] * 1000


def measure_catch_up(space: Workspace) -> list[Figure]:
    sides = Java(space).run_sides("ChangesBench", export_rows(space), "catch-up")
    if len(sides) == 1:
        return []
    ours, peer = sides
    return [
        Figure(
            f"Catching up on 10% of rows, {state}: server CPU",
            "ms",
            cpu_ms(ours, work),
            "Kudu's diff scan",
            cpu_ms(peer, work),
            "<=",
            1 / CATCH_UP_TIMES_LESS,
        )
        for work, state in (("fresh", "just updated"), ("flushed", "flushed"))
    ]


def measure_recent(space: Workspace) -> list[Figure]:
    ours = Java(space).run_side("nyala", "ChangesBench", export_rows(space), "recent")
    return [
        Figure(
            f"The last 1,000 changes of 10x the rows, {state}: server CPU",
            "ms",
            cpu_ms(ours, f"{work}-10"),
            "1x the rows",
            cpu_ms(ours, f"{work}-1"),
            "<=",
            RECENT_RATIO_MAX,
        )
        for work, state in (("fresh", "just made"), ("merged", "merged"))
    ]
