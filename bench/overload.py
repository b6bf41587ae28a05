"""The benchmarks of overload: OverloadBench.java does the same work on real Kudu and on Nyala."""

import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clusters import scaled
from figures import Figure, markdown, number
from java import Java
from programs import BenchmarkError, Finished, run_program
from workspace import Workspace

MIB = 1 << 20
LIMIT_MIB = 128
RECIPES = {
    "4 MiB in flight": ["--tablet_transaction_memory_limit_mb=4", "--rpc_max_message_size=4194304"],
    "128 MiB in all": [f"--memory_limit_hard_bytes={LIMIT_MIB * MIB}"],
}
ROUNDS = 2
TENFOLD_SECONDS = 60
LOG_ROWS_PER_SECOND = MIB / 700  # As Tenfold.java throttles it.
UPDATE_TIMES_LIMIT = 20
TEXT_BYTES = 704


def print_sides(results: list[dict[str, float]], columns: dict[str, str]) -> None:
    sides = zip(("Nyala", "Kudu"), results, strict=False)
    rows = [
        [name, *(f"{side[key]:,}" if side[key] == int(side[key]) else number(side[key]) for key in columns.values())]
        for name, side in sides
    ]
    print(markdown([["", *columns], *rows]))


def measure_bursts(space: Workspace) -> list[Figure]:
    java = Java(space)
    figures = []
    for recipe, flags in RECIPES.items():
        sides = [side["bursts"] for side in java.run_sides("OverloadBench", "bursts", scaled(space, ROUNDS), *flags)]
        print(f"{' '.join(flags)}:")
        counts = {"time-outs": "timeouts", "follower rejections": "rejections", "elections": "elections"}
        shares = {"slowest client's batches": "slowest", "fastest client's": "fastest"}
        print_sides(sides, counts | shares | {"rows/s": "rate", "longest wait, s": "longest", "peak KiB": "kib"})
        ours, title = sides[0], f"Bursts, {recipe}"
        figures += [Figure(f"{title}: {what}", "", ours[key], "the limit", 1, "<", 1) for what, key in counts.items()]
        slowest, fastest = ours["slowest"], max(ours["fastest"], 1)
        figures.append(Figure(f"{title}: slowest client", "batches", slowest, "the fastest", fastest, ">=", 1 / 2))
    return [*figures, Figure(f"{title}: peak memory", "MiB", ours["kib"] / 1024, "the limit", LIMIT_MIB, "<=", 1)]


def measure_tenfold(space: Workspace) -> list[Figure]:
    seconds = max(TENFOLD_SECONDS * space.scale, 3)
    sides = [
        side["tenfold"] for side in Java(space).run_sides("OverloadBench", "tenfold", seconds, space.programs.faults)
    ]
    rates = {"peak rows/s": "peak", "offered": "offered", "stored": "rate"}
    print_sides(sides, rates | {"other tablet's idle p99, ms": "idle_ms", "under load": "loaded_ms"})
    ours = sides[0]
    return [
        # A low peak would make the other targets easy.
        Figure("Tenfold load: peak", "rows/s", ours["peak"], "the log's bandwidth", LOG_ROWS_PER_SECOND, ">=", 0.7),
        Figure("Tenfold load: offered", "rows/s", ours["offered"], "its peak", ours["peak"], ">=", 9.9),
        Figure("Tenfold load: stored", "rows/s", ours["rate"], "its peak", ours["peak"], ">=", 0.9),
        Figure("Tenfold load: another tablet's p99", "ms", ours["loaded_ms"], "idle", ours["idle_ms"], "<=", 5),
    ]


def run_sql(space: Workspace, target: Path | str, statement: str) -> Finished:
    options = [f"--memory-limit={LIMIT_MIB}MiB", "--format=csv"]
    return run_program([space.programs.nyala, "sql", target, *options, statement])


@contextmanager
def serve(space: Workspace, directory: Path) -> Iterator[tuple[str, int]]:
    """Gives the server's URL and process id."""
    info = space.folder / "server.json"
    flags = [f"--memory_limit_hard_bytes={LIMIT_MIB * MIB}", f"--server_dump_info_path={info}", "--minloglevel=1"]
    command = [str(space.programs.nyala), "serve", str(directory), "--master-port=0", "--tserver-port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while not info.exists():
                if server.poll() is not None:
                    raise BenchmarkError(f"the server ended with status {server.returncode}")
                time.sleep(0.05)
            address = json.loads(info.read_text())["bound_rpc_addresses"][0]
            yield f"kudu://{address['host']}:{address['port']}", server.pid
        finally:
            server.kill()


def update_all(space: Workspace, target: Path | str, row_count: int, letter: str) -> Finished:
    finished = run_sql(space, target, f"UPDATE wide SET text = text[2:] || '{letter}'")
    check = f"SELECT count(*) FROM wide WHERE suffix(text, '{letter}') AND strlen(text) = {TEXT_BYTES}"
    if run_sql(space, target, check).output.split()[-1] != str(row_count):
        raise BenchmarkError(f"the UPDATE of {target} did not change every row")
    return finished


def measure_big_update(space: Workspace) -> list[Figure]:
    """Kudu has no SQL of its own to compare with."""
    directory = space.folder / "db"
    row_count = scaled(space, UPDATE_TIMES_LIMIT * LIMIT_MIB * MIB // TEXT_BYTES + 1)
    rows = f"SELECT i, i, repeat(md5(i::VARCHAR), {TEXT_BYTES // 32}) FROM range({row_count}) AS r(i)"
    run_sql(
        space, directory, f"CREATE TABLE wide (id BIGINT PRIMARY KEY, n BIGINT, text STRING); INSERT INTO wide {rows}"
    )
    embedded = update_all(space, directory, row_count, "x")
    with serve(space, directory) as (url, pid):
        remote = update_all(space, url, row_count, "y")
        server_kib = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
    print(f"Embedded it took {number(embedded.seconds)} s, and through a server {number(remote.seconds)} s.")
    title = f"UPDATE of {number(row_count * TEXT_BYTES / MIB)} MiB finishes: peak memory"
    peaks = {"embedded": embedded.peak_bytes, "client": remote.peak_bytes, "server": server_kib * 1024}
    return [
        Figure(f"{title}, {who}", "MiB", peak / MIB, "the limit", LIMIT_MIB, "<=", 1) for who, peak in peaks.items()
    ]
