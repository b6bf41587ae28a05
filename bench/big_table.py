"""A table far larger than the memory limit: loaded at random keys, upserted and scanned, restarted and read cold."""

import json
import os
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from figures import Curve, Figure, markdown, number
from programs import run_program
from workspace import Workspace

MIB = 1 << 20
BATCH_ROWS = 1000  # As in big_table.c.
ROW_BYTES = 60  # Of a row's cells, at their widths.
CREATE = """CREATE TABLE ledger (id BIGINT PRIMARY KEY, seen TIMESTAMP NOT NULL, account INT NOT NULL,
    debit INT NOT NULL, credit INT NOT NULL, price DOUBLE NOT NULL, note STRING NOT NULL)
    PARTITION BY HASH (id) PARTITIONS 4 STORED AS KUDU"""
RESTART_COUNT = 5
CRASH_BATCHES = 100
COLD_READS = 1000
CURVE_POINTS = 60


@dataclass(frozen=True)
class Event:
    end: float
    seconds: float


@dataclass(frozen=True)
class Phase:
    events: dict[str, list[Event]]
    peak_bytes: int
    totals: dict[str, int]  # Empty after a crash.

    def times(self, kind: str) -> list[float]:
        return [event.seconds for event in self.events[kind]]

    @property
    def write_amplification(self) -> float:
        return self.totals["written_bytes"] / (len(self.events["write"]) * BATCH_ROWS * ROW_BYTES)

    @property
    def live_bytes(self) -> int:
        return self.totals["disk_bytes"] - self.totals["history_bytes"]


class Ledger:
    def __init__(self, space: Workspace, name: str, batch_count: int, limit_bytes: int) -> None:
        self.program = space.programs.build / "bench" / "bench_big_table"
        self.directory = space.folder / name
        self.row_count = batch_count * BATCH_ROWS
        self.limit_bytes = limit_bytes
        self.round_count = 0
        self.peak_bytes = 0
        run_program([space.programs.nyala, "sql", self.directory, CREATE])

    def run(self, phase: str, amount: int = 0) -> Phase:
        arguments = self.directory, self.limit_bytes, self.row_count, phase, self.round_count, amount
        finished = run_program([self.program, *map(str, arguments)])
        events: dict[str, list[Event]] = {}
        totals = {}
        for line in map(json.loads, finished.output.splitlines()):
            kind = line.pop("event")
            if kind == "end":
                totals = line
            else:
                events.setdefault(kind, []).append(Event(line["at"], line["seconds"]))
        if phase != "load":
            self.round_count += len(events.get("write", []))
        if phase != "check":  # That holds a model of the table.
            self.peak_bytes = max(self.peak_bytes, finished.peak_bytes)
        return Phase(events, finished.peak_bytes, totals)

    def restart_seconds(self, crashes: bool) -> float:
        """From the opening of the directory to the first row read."""
        times = []
        for _ in range(RESTART_COUNT):
            if crashes:
                self.run("crash", CRASH_BATCHES)
            times.append(self.run("read", 1).events["read"][0].end)
        return statistics.median(times)

    def run_cold(self, phase: str, amount: int = 0) -> Phase:
        os.sync()
        for path in filter(Path.is_file, self.directory.rglob("*")):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return self.run(phase, amount)


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def rate(writes: Sequence[Event]) -> float:
    return len(writes) * BATCH_ROWS / (writes[-1].end - writes[0].end + writes[0].seconds)


def slices(writes: Sequence[Event], count: int) -> list[Sequence[Event]]:
    count = min(count, len(writes))
    return [writes[len(writes) * i // count : len(writes) * (i + 1) // count] for i in range(count)]


def curves(name: str, phase: Phase) -> tuple[Curve, ...]:
    parts = slices(phase.events["write"], CURVE_POINTS)
    return (
        Curve(f"{name}: rows/s", [(part[-1].end, rate(part)) for part in parts]),
        Curve(f"{name}: slowest batch, ms", [(part[-1].end, 1e3 * max(e.seconds for e in part)) for part in parts]),
    )


def describe_times(times: Sequence[float]) -> str:
    shares = {"median": 0.5, "p99": 0.99, "p99.9": 0.999, "most": 1}
    return ", ".join(f"{name} {number(1e3 * percentile(times, share))} ms" for name, share in shares.items())


def describe_writes(name: str, phase: Phase) -> list[list[str]]:
    writes = phase.events["write"]
    return [
        [f"{name}: rows/s", number(rate(writes))],
        [f"{name}: rows/s, by tenths", " ".join(number(rate(part)) for part in slices(writes, 10))],
        [f"{name}: a batch", describe_times(phase.times("write"))],
        [f"{name}: bytes written for a byte of cells", number(phase.write_amplification)],
        [f"{name}: peak memory", f"{number(phase.peak_bytes / MIB)} MiB"],
    ]


def measure(space: Workspace) -> list[Figure]:
    batch_count = 10 * max(round(10_000 * space.scale), 1)
    limit_bytes = max(round(1024 * space.scale), 128) * MIB
    big = Ledger(space, "big", batch_count, limit_bytes)
    small = Ledger(space, "small", batch_count // 10, limit_bytes)
    load = big.run("load")
    small.run("load")
    churn = big.run("churn", round(1200 * space.scale))
    small.run("crash", big.round_count // 10)
    small.run("churn", 1)  # Ends in a clean close, as the large one did.
    clean, crashed = ([ledger.restart_seconds(crashes) for ledger in (big, small)] for crashes in (False, True))
    reads, scan = big.run_cold("read", COLD_READS), big.run_cold("scan")
    for ledger in big, small:
        ledger.run("check")

    report = [
        [f"{big.row_count:,} rows under {limit_bytes // MIB} MiB", "Result"],
        *describe_writes("Load", load),
        *describe_writes("Upserts", churn),
        ["Scans beside the upserts", f"{len(churn.times('scan'))}: {describe_times(churn.times('scan'))}"],
        ["Bytes a row on disk, after the load", number(load.live_bytes / big.row_count)],
        ["Space after the upserts, to that", f"{number(churn.live_bytes / load.live_bytes)}x"],
        ["The same with all history", f"{number(churn.totals['disk_bytes'] / load.live_bytes)}x"],
        ["Cold reads by key", describe_times(reads.times("read"))],
        ["Cold scan", f"{number(scan.times('scan')[0])} s"],
    ]
    print(markdown(report))
    first, *_, last = map(rate, slices(load.events["write"], 10))
    slowest = max(load.times("write") + churn.times("write"))
    over_time = curves("Load", load) + curves("Upserts beside scans", churn)
    tenth = "a tenth of the rows"
    return [
        Figure("Big table: last tenth of the load", "rows/s", last, "the first tenth", first, ">=", 0.5, over_time),
        Figure("Big table: slowest write", "s", slowest, "the limit", 1, "<", 1),
        Figure("Big table: peak memory", "MiB", big.peak_bytes / MIB, "the limit", limit_bytes / MIB, "<=", 1),
        Figure("Big table: restart", "ms", 1e3 * clean[0], tenth, 1e3 * clean[1], "<=", 2),
        Figure("Big table: restart after a crash", "ms", 1e3 * crashed[0], tenth, 1e3 * crashed[1], "<=", 2),
    ]
