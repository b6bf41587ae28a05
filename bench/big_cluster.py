"""One real master among simulated tablet servers, with many tablets in large tables, and then in tables of one."""

import json

from figures import Figure, markdown, number
from programs import run_program
from workspace import Workspace

SERVER_COUNT = 100
TABLET_COUNT = 200_000
STAGES = {
    "create_first": "The first tenth of the tables is created",
    "create_last": "The last tenth",
    "settle": "From then until all tablets run",
    "idle": "Nothing happens",
    "writing": "Every tablet is written to",
    "restart": "The master restarts, until it serves",
    "reports": "From then until it has heard of every tablet",
    "repair": "A server is given up, until its replicas are replaced",
    "balance": "A server is added, and balancing fills it",
}


def simulate(space: Workspace, tablets_per_table: int) -> list[Figure]:
    table_count = max(round(TABLET_COUNT * space.scale / tablets_per_table), 10)
    program = space.programs.build / "bench" / "bench_big_cluster"
    output = run_program([program, *map(str, (SERVER_COUNT, table_count, tablets_per_table))]).output
    stages = {stage["name"]: stage for stage in map(json.loads, output.splitlines())}
    shape = f"{table_count:,} tables of {tablets_per_table}"
    rows = [[shape, "Simulated time", "Master's CPU", "Longest step", "Network"]]
    for name, words in STAGES.items():
        stage = stages[name]
        times = [f"{number(stage[key])} s" for key in ("seconds", "cpu_seconds")]
        step = f"{number(1e3 * stage['longest_step_seconds'])} ms"
        rows.append([words, *times, step, f"{number(stage['network_bytes'] / 1e6)} MB"])
    print(markdown(rows))
    print(f"The catalog takes {number(stages['idle']['catalog_bytes'] / (1 << 20))} MiB.")
    print(f"The new server got {stages['balance']['fewest_replicas']} replicas.")
    first, last = (stages[name]["cpu_seconds"] for name in ("create_first", "create_last"))
    busy = 100 * stages["writing"]["cpu_seconds"] / stages["writing"]["seconds"]
    return [
        Figure(f"Master, {shape}: creating the last tenth", "s of CPU", last, "the first tenth", first, "<=", 2),
        Figure(f"Master, {shape}: all written to", "% of a core", busy, "one core", 100, "<", 1),
    ]


def measure(space: Workspace) -> list[Figure]:
    return simulate(space, 100) + simulate(space, 1)
