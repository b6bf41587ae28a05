"""A filter on one bit-packed column that is far larger than the CPU's cache, beside the bandwidth of memory."""

import json
import os
from pathlib import Path
from statistics import median

from figures import Figure, number
from programs import BenchmarkError, literal, run_program
from reads import race
from workspace import Workspace

CACHES_FILLED = 10
WIDTH_BITS = 20
ONE_IN_A_HUNDRED = f"v BETWEEN {1 << WIDTH_BITS - 1} AND {(1 << WIDTH_BITS - 1) + (1 << WIDTH_BITS) // 100}"
RUNS_FACTOR = 3
GIGA = 1e9


def largest_cache_bytes() -> int:
    sizes = [file.read_text().strip() for file in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")]
    if not sizes:
        raise BenchmarkError("the kernel does not tell the size of the CPU's cache")
    return max(int(size.removesuffix("K")) for size in sizes) * 1024


def measure_filter(space: Workspace) -> list[Figure]:
    directory, file = space.folder / "nyala", space.folder / "numbers.parquet"
    packed_bytes = round(CACHES_FILLED * largest_cache_bytes() * space.scale)
    rows = packed_bytes * 8 // WIDTH_BITS
    query = f"SELECT count(*) FROM numbers WHERE {ONE_IN_A_HUNDRED}"
    with space.programs.open_duckdb(":memory:") as duckdb:
        cells = f"SELECT range AS id, CAST(hash(range) >> {64 - WIDTH_BITS} AS INT) AS v FROM range({rows})"
        duckdb.run(f"COPY ({cells}) TO {literal(file)}")
        duckdb.run(f"CREATE VIEW numbers AS FROM {literal(file)}")
        wanted = duckdb.run(query).rows
    space.load_nyala(directory, "numbers", file, key="id")
    os.sync()
    with space.programs.open_nyala(directory) as nyala:
        threads = nyala.value("SELECT current_setting('threads')")
        (milliseconds,) = race("the filter", query, [(nyala, wanted)], space.query_runs * RUNS_FACTOR)
    ways = json.loads(run_program([space.programs.bandwidth, str(packed_bytes), threads]).output)
    print(f"{number(rows)} rows of {WIDTH_BITS} bits take {number(milliseconds)} ms on {threads} threads.")
    ours, bandwidth = packed_bytes / (milliseconds / 1000) / GIGA, max(map(median, ways)) / GIGA
    return [Figure("A filter on one packed column", "GB/s", ours, "reading memory", bandwidth, ">=", 0.7)]
