"""The benchmarks of clusters: ClusterBench.java does the same work on real Kudu and on Nyala."""

import statistics

from figures import Figure, number
from java import Java, Results
from server import export_rows
from workspace import Workspace

KILLS = 5
LOAD_SECONDS = 15
IDLE_TABLETS = 500
MANY_TABLETS = 10_000
KUDU_MANY_TABLETS = 2_000
MANY_MIB_MAX = 1024
MANY_CORE_PERCENT_MAX = 5


def scaled(space: Workspace, count: int) -> int:
    return max(round(count * space.scale), 1)


def measure_replicated(space: Workspace) -> list[Figure]:
    sides = Java(space).run_sides("ClusterBench", "replicated", export_rows(space))
    if len(sides) == 1:
        return []
    cpu, wall = ([side["insert"][key] / side["insert"]["count"] * 1e6 for side in sides] for key in ("cpu", "wall"))
    print(f"Wall time for a row: Nyala {number(wall[0])} µs, Kudu {number(wall[1])} µs.")
    return [Figure("Insert at three replicas: CPU of all servers", "µs", cpu[0], "Kudu", cpu[1], "<=", 1 / 8)]


def gaps(side: Results) -> list[float]:
    return [result["seconds"] for work, result in side.items() if work.startswith("gap-")]


def measure_failover(space: Workspace) -> list[Figure]:
    kills = min(scaled(space, KILLS) | 1, KILLS)
    sides = Java(space).run_sides("ClusterBench", "failover", kills, LOAD_SECONDS * space.scale)
    if len(sides) == 1:
        return []
    for name, side in zip(("Nyala", "Kudu"), sides, strict=True):
        print(
            f"{name}: gaps of {', '.join(map(number, gaps(side)))} s; "
            f"{side['load']['elections']} elections at {number(side['load']['rate'])} rows/s."
        )
    ours, peer = (statistics.median(gaps(side)) for side in sides)
    return [
        Figure("Longest gap after kill -9 of the leader", "s", ours, "Kudu", peer, "<", 1 / 2),
        Figure("Elections under full load", "elections", sides[0]["load"]["elections"], "the limit", 1, "<", 1),
    ]


def measure_idle(space: Workspace) -> list[Figure]:
    sides = Java(space).run_sides("ClusterBench", "idle", scaled(space, IDLE_TABLETS))
    if len(sides) == 1:
        return []
    ours, peer = sides
    title = f"{ours['create']['tablets']} idle tablets"
    return [
        Figure(f"{title}: {what}", unit, ours[work][key] / per, "Kudu", peer[work][key] / per, "<=", 1 / 5)
        for what, unit, work, key, per in (
            ("memory", "MiB", "idle", "kib", 1024),
            ("disk allocated", "MiB", "idle", "disk_kib", 1024),
            ("restart", "s", "restart", "seconds", 1),
        )
    ]


def measure_many(space: Workspace) -> list[Figure]:
    java = Java(space)
    ours = java.run_side("nyala", "ClusterBench", "many", scaled(space, MANY_TABLETS))
    title = f"{ours['create']['tablets']:,} tablets on each of three"
    idle = ours["idle"]
    figures = [
        Figure(f"{title}: memory", "MiB", idle["kib"] / 1024, "the limit", MANY_MIB_MAX, "<", 1),
        Figure(f"{title}: idle CPU", "% of a core", idle["cores"] * 100, "the limit", MANY_CORE_PERCENT_MAX, "<", 1),
    ]
    if not space.has_kudu:
        return figures
    peer = java.run_side("kudu", "ClusterBench", "many", scaled(space, KUDU_MANY_TABLETS))
    name = f"one Kudu server with {peer['create']['tablets']:,}"
    print(f"Creating took {number(ours['create']['seconds'])} s; {name} took {number(peer['create']['seconds'])} s.")
    restarts = ours["restart"]["seconds"], peer["restart"]["seconds"]
    return [*figures, Figure(f"{title}: restart", "s", restarts[0], name, restarts[1], "<=", 1)]
