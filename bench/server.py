"""The benchmarks of the server: ServerBench.java does the same work on real Kudu and on Nyala."""

import json
import subprocess
from pathlib import Path

from figures import Figure, markdown, number
from programs import BenchmarkError, literal, run_program
from workspace import Workspace

ROOT = Path(__file__).resolve().parent.parent
ROWS_AT_SCALE_1 = 1_000_000
COLUMNS = (
    "l_orderkey, l_linenumber, l_partkey, l_suppkey, l_quantity, l_extendedprice, l_discount, l_tax, l_shipdate, "
    "l_commitdate, l_receiptdate, l_returnflag, l_linestatus, l_shipinstruct, l_shipmode, l_comment"
)
PER_SECOND = {"µs": 1e6, "ms": 1e3}
# The title, the unit for one row or scan, and how many times less CPU than Kudu is the target.
WORK = {
    "insert": ("Insert, key order", "µs", 4),
    "insert-random": ("Insert, random order", "µs", 4),
    "upsert": ("Zipfian full-row upsert", "µs", 5),
    "update": ("Update 1 of 100 columns", "µs", 5),
    "read": ("Read one row by key", "µs", 5),
    "q6": ("Q6's filtered scan", "ms", 8),
    "q6-updated": ("Q6's scan, 10% of rows just updated", "ms", 8),
    "columnar": ("All columns, columnar", "ms", 3),
}
IDLE_MIB_MAX = 25
IDLE_THREADS_MAX = 16

Results = dict[str, dict[str, float]]


def export_rows(space: Workspace) -> Path:
    file = space.folder / "lineitem.txt"
    rows = round(ROWS_AT_SCALE_1 * space.scale)
    query = f"SELECT {COLUMNS} FROM read_parquet({literal(space.lineitem())}) ORDER BY 1, 2 LIMIT {rows}"
    with space.programs.open_duckdb(":memory:") as duckdb:
        duckdb.run(f"COPY ({query}) TO {literal(file)} (FORMAT csv, DELIMITER '|', HEADER false)")
    return file


def run_sides(space: Workspace) -> list[Results]:
    """Nyala's results and Kudu's, each from a new JVM."""
    kudu = run_program(["env", f"NYALA_CACHE_DIR={space.cache}", ROOT / "scripts/fetch-kudu"]).output.strip()
    classes = space.folder / "classes"
    class_path = f"{classes}:{kudu}/client/*"
    sources = [*ROOT.glob("bench/*.java"), ROOT / "tests/interop/Server.java"]
    if subprocess.call(["javac", "-cp", class_path, "-d", classes, *sources]) != 0:
        raise BenchmarkError("the Java client's side did not compile")
    java = ["java", "-Xmx2g", "-XX:+UseSerialGC", "-Duser.timezone=UTC", "-cp", class_path]
    java += [f"-Dkudu.home={kudu}/kudu", f"-Dnyala.bin={space.programs.nyala}", "ServerBench"]
    file = export_rows(space)
    outputs = [run_program([*java, side, space.folder / side, file]).output for side in ("nyala", "kudu")]
    return [{result["work"]: result for result in map(json.loads, output.splitlines())} for output in outputs]


def each(side: Results, work: str, measure: str) -> float:
    return side[work][measure] / side[work]["count"] * PER_SECOND[WORK[work][1]]


def measure_server(space: Workspace) -> list[Figure]:
    ours, peer = sides = run_sides(space)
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
