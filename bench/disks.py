"""The benchmarks of logs on several disks. DiskBench.java does the work."""

from figures import Figure, markdown, number
from java import Java
from programs import BenchmarkError
from workspace import Workspace

LOG_BYTES_PER_SECOND = 1 << 20
LOGS = 4
SECONDS = 15


def run(java: Java, side: str, work: str, log_count: int) -> dict[str, float]:
    seconds = max(SECONDS * java.space.scale, 3)
    library = java.space.programs.faults
    return java.run_side(side, "DiskBench", work, log_count, LOG_BYTES_PER_SECOND, seconds, library)[work]


def measure_spread(space: Workspace) -> list[Figure]:
    """Kudu can have only one WAL directory."""
    java = Java(space)
    rates = []
    rows = [["", "WAL directories", "rows/s", "payload, % of their bandwidth"]]
    for side, log_count in [("nyala", LOGS), ("nyala", 1), *([("kudu", 1)] if space.has_kudu else [])]:
        result = run(java, side, "spread", log_count)
        share = result["rate"] * result["row_bytes"] / (log_count * LOG_BYTES_PER_SECOND)
        if share > 1:
            raise BenchmarkError(f"{side} stored more than its throttled logs can take")
        rates.append(result["rate"])
        rows.append([side.title(), str(log_count), number(result["rate"]), number(100 * share)])
    print(markdown(rows))
    return [Figure("One table over four WAL directories", "rows/s", rates[0], "one directory", rates[1], ">=", 3.5)]


def measure_failure(space: Workspace) -> list[Figure]:
    result = run(Java(space), "nyala", "fail", LOGS)
    title = "One of four WAL directories fails: the other three"
    return [Figure(title, "rows/s", result["after"], "before", result["before"], ">=", 0.9)]
