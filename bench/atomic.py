"""The benchmarks of atomic imports, transactions and incremental backups."""

import json
import shutil
from pathlib import Path
from statistics import median

from figures import Figure
from java import Java
from programs import BenchmarkError, literal, run_program
from server import export_rows
from workspace import Workspace

ATOMIC_RATIO_MAX = 1.3
TRANSACTION_TIMES_LESS = 3
CHANGED_ROWS_AT_SCALE_1 = (200, 20_000)
INCREMENT_RATIO_MAX = 2


def copy_query(space: Workspace, query: str, name: str) -> Path:
    file = space.folder / name
    with space.programs.open_duckdb(":memory:") as duckdb:
        duckdb.run(f"COPY ({query}) TO {literal(file)}")
    return file


def load_and_sync(space: Workspace, reissue: Path, options: list[str]) -> tuple[float, float]:
    directory = space.folder / "nyala"
    load = space.load_nyala(directory, "lineitem", space.lineitem(), *options)
    space.check_lineitem(directory, space.lineitem())
    sync = run_program([space.programs.nyala, "import", directory, "lineitem", reissue, "--mode", "sync", *options])
    space.check_lineitem(directory, reissue)
    shutil.rmtree(directory)
    return load.seconds, sync.seconds


def measure_import(space: Workspace) -> list[Figure]:
    source = f"read_parquet({literal(space.lineitem())})"
    changed = f"SELECT * REPLACE (l_partkey + 1 AS l_partkey) FROM {source} WHERE l_orderkey % 100 <> 1"
    reissue = copy_query(space, changed, "reissue.parquet")
    atomic, plain = [], []
    for _ in range(space.import_runs):
        atomic.append(load_and_sync(space, reissue, []))
        plain.append(load_and_sync(space, reissue, ["--no-atomic"]))
    return [
        Figure(
            f"Atomic import, {work}",
            "s",
            median(run[step] for run in atomic),
            "--no-atomic",
            median(run[step] for run in plain),
            "<=",
            ATOMIC_RATIO_MAX,
        )
        for step, work in enumerate(("a new table", "a sync that changes every row"))
    ]


def measure_transaction(space: Workspace) -> list[Figure]:
    sides = Java(space).run_sides("TransactionBench", export_rows(space))
    if len(sides) == 1:
        return []
    ours, peer = (side["transaction"]["cpu"] / side["transaction"]["count"] * 1e6 for side in sides)
    return [Figure("A transaction of inserts: server CPU", "µs", ours, "Kudu", peer, "<=", 1 / TRANSACTION_TIMES_LESS)]


def increment_seconds(space: Workspace, file: Path, changed_rows: int) -> float:
    directory, folder = space.folder / "nyala", space.folder / "backups"
    space.load_nyala(directory, "lineitem", file)
    run_program([space.programs.nyala, "backup", directory, folder])
    seconds = []
    for run in range(space.import_runs):
        chosen = f"SELECT l_orderkey, l_linenumber FROM lineitem ORDER BY hash(l_orderkey, l_linenumber, {run})"
        update = "UPDATE lineitem SET l_partkey = l_partkey + 1 WHERE (l_orderkey, l_linenumber) IN "
        run_program([space.programs.nyala, "sql", directory, f"{update} ({chosen} LIMIT {changed_rows})"])
        seconds.append(run_program([space.programs.nyala, "backup", directory, folder]).seconds)
        (table,) = json.loads((folder / f"{run + 2:06}/manifest.json").read_text())["tables"]
        if table["rows"] != changed_rows:
            raise BenchmarkError(f"an increment of {changed_rows} changes has {table['rows']} rows")
    shutil.rmtree(directory)
    shutil.rmtree(folder)
    return median(seconds)


def measure_increment(space: Workspace) -> list[Figure]:
    tenth = copy_query(
        space, f"FROM read_parquet({literal(space.lineitem())}) WHERE l_orderkey % 10 = 1", "tenth.parquet"
    )
    figures = []
    for changed_rows in (round(rows * space.scale) for rows in CHANGED_ROWS_AT_SCALE_1):
        small, large = (increment_seconds(space, file, changed_rows) for file in (tenth, space.lineitem()))
        work = f"An increment of {changed_rows:,} changes, 10x the rows"
        figures.append(Figure(work, "s", large, "1x the rows", small, "<=", INCREMENT_RATIO_MAX))
    return figures
