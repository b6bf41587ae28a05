"""Measures Nyala beside its peers and prints each figure with its target. docs/benchmarks.md gives the method.

The exit status is 1 if a program failed or an answer was wrong. A missed target is printed, and is no failure.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import atomic
import big_cluster
import big_table
import busy
import changes
import clusters
import disks
import follow
import keys
import metrics
import module
import overload
import packed
import reads
import server
import writes
import ycsb
from figures import Figure, save, table
from programs import BenchmarkError, Programs
from workspace import Workspace

BENCHMARKS: dict[str, Callable[[Workspace], list[Figure]]] = {
    "queries": reads.measure_queries,
    "short": reads.measure_short_queries,
    "updated": reads.measure_q6_after_updates,
    "busy": busy.measure_queries_under_upserts,
    "packed": packed.measure_filter,
    "import": writes.measure_import,
    "upserts": writes.measure_upserts,
    "keys": keys.measure_keys,
    "size": writes.measure_size,
    "scaling": writes.measure_scaling,
    "big-table": big_table.measure,
    "server": server.measure_server,
    "ycsb": ycsb.measure_ycsb,
    "secure": server.measure_secure,
    "atomic": atomic.measure_import,
    "transaction": atomic.measure_transaction,
    "increment": atomic.measure_increment,
    "catch-up": changes.measure_catch_up,
    "recent": changes.measure_recent,
    "replicated": clusters.measure_replicated,
    "failover": clusters.measure_failover,
    "idle": clusters.measure_idle,
    "many": clusters.measure_many,
    "big-cluster": big_cluster.measure,
    "wal-spread": disks.measure_spread,
    "wal-failure": disks.measure_failure,
    "bursts": overload.measure_bursts,
    "tenfold": overload.measure_tenfold,
    "big-update": overload.measure_big_update,
    "follow": follow.measure_follow,
    "metrics-cost": metrics.measure_cost,
    "metrics-scrape": metrics.measure_scrape,
    "python-arrow": module.measure_arrow,
    "python-upsert": module.measure_upsert,
    "python-open": module.measure_opening,
}
SCALE_MIN = 0.01  # Below this, lineitem has too few rows for the batches of upserts.


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    build = Path(__file__).resolve().parent.parent / "build"
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale; the targets are set for 1 (default: 1)")
    parser.add_argument("--query-runs", type=int, default=5, metavar="N", help="timed runs of a query (default: 5)")
    parser.add_argument("--import-runs", type=int, default=3, metavar="N", help="runs of an import (default: 3)")
    parser.add_argument("--without-kudu", action="store_true", help="run only Nyala's side, as for profiling")
    parser.add_argument("--build", type=Path, default=build, metavar="DIR", help="a configured build folder")
    parser.add_argument("--work", type=Path, metavar="DIR", help="a folder on the disk to measure (default: --build)")
    parser.add_argument(
        "--results", type=Path, metavar="FILE", help="for plot.py (default: bench-results.json in --build)"
    )
    options = parser.parse_args()
    options.names = options.names or list(BENCHMARKS)
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    if options.scale < SCALE_MIN or min(options.query_runs, options.import_runs) < 1:
        parser.error(f"the scale must be at least {SCALE_MIN}, and the runs at least 1")
    if not (options.build / "CMakeCache.txt").exists():
        parser.error(f"{options.build} is not a build folder: run make first")
    if options.work and not options.work.is_dir():
        parser.error(f"{options.work} is not a folder")
    if {"upserts", "keys"} & set(options.names) and not shutil.which("db_bench"):
        parser.error("upserts and keys need db_bench, from Debian's package rocksdb-tools")
    return options


def describe_machine(programs: Programs, scale: float) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    with programs.open_duckdb(":memory:") as duckdb:
        version = duckdb.value("SELECT version()")
    return (
        f"TPC-H scale {scale:g}; {programs.setting('CMAKE_BUILD_TYPE')} build; DuckDB {version}; "
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}; {memory_gib:.0f} GiB; "
        f"load average {os.getloadavg()[0]:.1f}"
    )


def main() -> int:
    options = parse_options()
    programs = Programs(options.build.resolve())
    if subprocess.call(["cmake", "--build", programs.build, "--target", "bench_programs"], stdout=sys.stderr) != 0:
        return 1
    cache = Path(programs.setting("NYALA_CACHE_DIR"))
    machine = describe_machine(programs, options.scale)
    print(machine)
    figures: list[Figure] = []
    failed = []
    for name in options.names:
        print(f"\n== {name}", flush=True)
        start = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="bench-", dir=options.work or programs.build) as folder:
            runs = options.query_runs, options.import_runs
            space = Workspace(programs, cache, Path(folder), options.scale, *runs, not options.without_kudu)
            try:
                figures += BENCHMARKS[name](space)
            except BenchmarkError as error:
                print(f"FAILED: {error}")
                failed.append(name)
        save(options.results or programs.build / "bench-results.json", machine, figures)
        print(f"Took {time.monotonic() - start:.0f} s.")
    print(f"\n{table(figures)}")
    if failed:
        print(f"\nFAILED, so without figures: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
