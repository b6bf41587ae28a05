"""Following a feed: how soon a commit reaches `nyala changes --follow`, and what the command costs while idle."""

import contextlib
import json
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from figures import Figure
from programs import BenchmarkError, run_program
from workspace import Workspace

NODES, TABLETS = 3, 4
WRITES, WRITE_GAP_SECONDS = 2000, 0.0113
IDLE_SECONDS = 15
START_SECONDS = 60
TIMESTAMP_COUNTER_BITS = 12

Process = subprocess.Popen[str]


@contextlib.contextmanager
def running(command: Sequence[str | Path], log: IO[str]) -> Iterator[Process]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def start_nodes(space: Workspace, stack: contextlib.ExitStack, log: IO[str]) -> tuple[list[Process], str]:
    nodes: list[Process] = []
    masters: list[str] = []
    for number in range(NODES):
        info = space.folder / f"node{number}.json"
        flags = ["--master-port=0", "--tserver-port=0", f"--server_dump_info_path={info}"]
        flags += [f"--join={master}" for master in masters[:1]]
        command: list[str | Path] = [space.programs.nyala, "serve", space.folder / f"node{number}", *flags]
        nodes.append(stack.enter_context(running(command, log)))
        deadline = time.monotonic() + START_SECONDS
        while not info.exists():
            if time.monotonic() > deadline:
                raise BenchmarkError(f"node {number} did not start")
            time.sleep(0.05)
        masters.append("{host}:{port}".format(**json.loads(info.read_text())["bound_rpc_addresses"][0]))
    time.sleep(5)  # The catalog spreads to all three meanwhile.
    return nodes, "kudu://" + ",".join(masters)


def cpu_seconds(processes: Sequence[Process]) -> float:
    threads = (path for process in processes for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def idle_percent(processes: Sequence[Process]) -> float:
    time.sleep(3)
    before = cpu_seconds(processes)
    time.sleep(IDLE_SECONDS)
    return 100 * (cpu_seconds(processes) - before) / IDLE_SECONDS


def write_rows(statements: IO[str]) -> None:
    for key in range(1, WRITES + 1):
        statements.write(f"INSERT INTO t VALUES ({key}, {key});\n")
        statements.flush()
        time.sleep(WRITE_GAP_SECONDS)


def read_delays_ms(lines: IO[str]) -> list[float]:
    """From each write's timestamp, which it gets before it is logged, to the arrival of its line."""
    delays: dict[int, float] = {}
    for _ in range(WRITES):
        line = lines.readline()
        arrived_micros = time.time_ns() // 1000
        if not line:
            raise BenchmarkError("the follower ended")
        change = json.loads(line)
        delays[change["after"]["k"]] = (arrived_micros - (change["ts"] >> TIMESTAMP_COUNTER_BITS)) / 1000
    if sorted(delays) != list(range(1, WRITES + 1)):
        raise BenchmarkError("the follower lost or repeated a change")
    return sorted(delays.values())


def measure_follow(space: Workspace) -> list[Figure]:
    nyala = space.programs.nyala
    with (space.folder / "log").open("w") as log, contextlib.ExitStack() as stack:
        nodes, target = start_nodes(space, stack, log)
        create = (
            f"CREATE TABLE t (k INT PRIMARY KEY, v INT) PARTITION BY HASH PARTITIONS {TABLETS} "
            f"TBLPROPERTIES ('kudu.num_tablet_replicas' = '{NODES}'); INSERT INTO t VALUES (0, 0)"
        )
        run_program([nyala, "sql", target, create])
        unfollowed = idle_percent(nodes)
        follower = stack.enter_context(running([nyala, "changes", target, "t", "--follow", "--consumer=bench"], log))
        writer = stack.enter_context(running([nyala, "sql", target], log))
        assert follower.stdout and writer.stdin
        follower.stdout.readline()  # The snapshot's row.
        followed = idle_percent([*nodes, follower])
        writing = threading.Thread(target=write_rows, args=[writer.stdin])
        writing.start()
        delays = read_delays_ms(follower.stdout)
        writing.join()
    print(f"Median delay {delays[WRITES // 2]:.1f} ms, longest {delays[-1]:.1f} ms.")
    print(f"Idle, the three nodes alone take {unfollowed:.2f}% of a core; with the follower {followed:.2f}%.")
    return [
        Figure("Commit to consumer, p99", "ms", delays[WRITES * 99 // 100], "the limit", 100, "<", 1),
        Figure("Idle follower, servers' share included", "% of a core", followed - unfollowed, "the limit", 1, "<", 1),
    ]
