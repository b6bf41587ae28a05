"""YCSB's core workloads: ycsb.c does the same work, through Nyala's client, on real Kudu and on Nyala."""

from figures import Figure, number
from java import Java
from workspace import Workspace

RECORDS_AT_SCALE_1 = 250_000
OPERATIONS_AT_SCALE_1 = 50_000
FACTOR = 5


def measure_ycsb(space: Workspace) -> list[Figure]:
    counts = (round(count * space.scale) for count in (RECORDS_AT_SCALE_1, OPERATIONS_AT_SCALE_1))
    sides = Java(space).run_sides("YcsbBench", space.programs.ycsb, *counts)
    if len(sides) == 1:
        return []
    ours, peer = (number(side.pop("all")["cpu"]) for side in sides)
    print(f"Server CPU for all workloads, with the upkeep that they leave: Nyala {ours} s, Kudu {peer} s.")
    figures = []
    for work in sorted(sides[0]):
        rates = [side[work]["count"] / side[work]["wall"] for side in sides]
        waits = [side[work]["p99"] * 1000 for side in sides]
        figures += [
            Figure(f"YCSB {work}: throughput", "ops/s", rates[0], "Kudu", rates[1], ">=", FACTOR),
            Figure(f"YCSB {work}: p99", "ms", waits[0], "Kudu", waits[1], "<", 1),
        ]
    return figures
