"""The benchmarks of the server: ServerBench.java does the same work on real Kudu and on Nyala."""

from pathlib import Path

from figures import Figure, markdown, number
from java import Java, Results
from programs import literal
from workspace import Workspace

ROWS_AT_SCALE_1 = 1_000_000
COLUMNS = (
    "l_orderkey, l_linenumber, l_partkey, l_suppkey, l_quantity, l_extendedprice, l_discount, l_tax, l_shipdate, "
    "l_commitdate, l_receiptdate, l_returnflag, l_linestatus, l_shipinstruct, l_shipmode, l_comment"
)
PER_SECOND = {"µs": 1e6, "ms": 1e3}
# The title, the unit for one row or scan, and how many times less CPU than Kudu is the target.
WORK = {
    "insert": ("Insert, key order", "µs", 10),
    "insert-random": ("Insert, random order", "µs", 10),
    "upsert": ("Zipfian full-row upsert", "µs", 10),
    "update": ("Update 1 of 100 columns", "µs", 10),
    "read": ("Read one row by key", "µs", 10),
    "q6": ("Q6's filtered scan", "ms", 20),
    "q6-updated": ("Q6's scan, 10% of rows just updated", "ms", 20),
    "columnar": ("All columns, columnar", "ms", 5),
}
SECURE_WORK = ("insert", "insert-random", "q6", "q6-updated")
SECURE_FACTOR = 3
IDLE_MIB_MAX = 25
IDLE_THREADS_MAX = 16


def export_rows(space: Workspace) -> Path:
    file = space.folder / "lineitem.txt"
    rows = round(ROWS_AT_SCALE_1 * space.scale)
    query = f"SELECT {COLUMNS} FROM read_parquet({literal(space.lineitem())}) ORDER BY 1, 2 LIMIT {rows}"
    with space.programs.open_duckdb(":memory:") as duckdb:
        duckdb.run(f"COPY ({query}) TO {literal(file)} (FORMAT csv, DELIMITER '|', HEADER false)")
    return file


def each(side: Results, work: str, measure: str) -> float:
    return side[work][measure] / side[work]["count"] * PER_SECOND[WORK[work][1]]


def measure_server(space: Workspace) -> list[Figure]:
    sides = Java(space).run_sides("ServerBench", export_rows(space))
    if len(sides) == 1:
        return []
    ours, peer = sides
    rows = [["Work", "Nyala, CPU", "Kudu, CPU", "Nyala, wall", "Kudu, wall", "Nyala, p99", "Kudu, p99"]]
    figures = []
    for work, (title, unit, factor) in WORK.items():
        times = [f"{number(each(side, work, measure))} {unit}" for measure in ("cpu", "wall") for side in sides]
        rows.append([title, *times, *(f"{number(side[work]['p99'] * 1000)} ms" for side in sides)])
        our_cpu, peer_cpu = (each(side, work, "cpu") for side in sides)
        figures.append(Figure(f"{title}: server CPU", unit, our_cpu, "Kudu", peer_cpu, "<=", 1 / factor))
    print("CPU and wall time are for one row or scan; p99 is for one batch, read or scan.\n")
    print(markdown(rows))
    print(f"\nKudu's idle tablet server: {peer['idle']['kib'] / 1024:.0f} MiB, {peer['idle']['threads']} threads.")
    return [
        *figures,
        Figure("Idle server, memory", "MiB", ours["idle"]["kib"] / 1024, "the limit", IDLE_MIB_MAX, "<", 1),
        Figure("Idle server, threads", "threads", ours["idle"]["threads"], "the limit", IDLE_THREADS_MAX, "<", 1),
    ]


def measure_secure(space: Workspace) -> list[Figure]:
    sides = Java(space).run_sides("SecureBench", export_rows(space))
    if len(sides) == 1:
        return []
    figures = []
    for work in SECURE_WORK:
        title, unit, _ = WORK[work]
        ours, peer = (each(side, work, "cpu") for side in sides)
        figures.append(Figure(f"{title}, secured: server CPU", unit, ours, "Kudu", peer, "<=", 1 / SECURE_FACTOR))
    idle = sides[0]["idle"]
    return [
        *figures,
        Figure("Idle secured server, memory", "MiB", idle["kib"] / 1024, "the limit", IDLE_MIB_MAX, "<", 1),
        Figure("Idle secured server, threads", "threads", idle["threads"], "the limit", IDLE_THREADS_MAX, "<", 1),
    ]
