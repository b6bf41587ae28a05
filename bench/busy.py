"""Q1 and Q6 on a table of which a hundredth is upserted each second, beside DuckDB and ClickHouse."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import tpch
from figures import Figure, markdown, number
from programs import BenchmarkError, Channel, Row, Session, literal
from reads import NEW_DISCOUNT, WARM_UP_RUNS
from workspace import Key, Workspace, is_same_answer

QUERIES = (1, 6)
SECONDS_PER_RUN = 3  # Each query runs this long, times --query-runs, under upserts; at rest, a third of that.
KEY = tpch.KEYS["lineitem"]
BATCH = f"hash({KEY}) % 100"
CHANGED = f"* REPLACE ({NEW_DISCOUNT} AS l_discount, CAST(51 - l_quantity AS DECIMAL(15, 2)) AS l_quantity)"
CLICKHOUSE_TABLE = f"""
CREATE TABLE lineitem (
    l_orderkey Int64, l_partkey Int64, l_suppkey Int64, l_linenumber Int64, l_quantity Decimal(15, 2),
    l_extendedprice Decimal(15, 2), l_discount Decimal(15, 2), l_tax Decimal(15, 2),
    l_returnflag LowCardinality(String), l_linestatus LowCardinality(String), l_shipdate Date, l_commitdate Date,
    l_receiptdate Date, l_shipinstruct LowCardinality(String), l_shipmode LowCardinality(String), l_comment String
) ENGINE = ReplacingMergeTree ORDER BY ({KEY}) SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"""


@dataclass(frozen=True)
class Work:
    queries: dict[int, str]
    seconds: int  # Of each query, under upserts.
    batches: list[Path]  # One for each second, of keys that no other has.
    answers: dict[int, list[list[Row]]]  # By query, and then by how many batches have been written.


def prepare_work(space: Workspace) -> Work:
    queries = {query: sql for query, sql in tpch.queries(space.programs).items() if query in QUERIES}
    seconds = min(SECONDS_PER_RUN * space.query_runs, 100 // len(QUERIES))
    batches = [space.folder / f"batch-{batch}.parquet" for batch in range(seconds * len(QUERIES))]
    answers: dict[int, list[list[Row]]] = {query: [] for query in QUERIES}
    with space.programs.open_duckdb(":memory:") as model:
        model.run(f"CREATE TABLE before AS SELECT *, {BATCH} AS batch FROM {literal(space.lineitem())}")
        model.run(f"CREATE TABLE after AS SELECT {CHANGED} FROM before WHERE batch < {len(batches)}")
        for batch, file in enumerate(batches):
            shuffled = f"SELECT * EXCLUDE batch FROM after WHERE batch = {batch} ORDER BY hash({KEY})"
            model.run(f"COPY ({shuffled}) TO {literal(file)}")
        for written in range(len(batches) + 1):
            rows = f"FROM before WHERE batch >= {written} UNION ALL FROM after WHERE batch < {written}"
            model.run(f"CREATE OR REPLACE VIEW lineitem AS {rows}")
            for query, sql in queries.items():
                answers[query].append(model.run(sql).rows)
    return Work(queries, seconds, batches, answers)


class Writer:
    """Starts a batch each second, or as soon after as the one before has ended."""

    def __init__(self) -> None:
        self.begun = self.ended = 0
        self.seconds: list[float] = []
        self.stop = threading.Event()

    def write(self, channel: Channel, statements: list[str]) -> None:
        start = time.monotonic()
        for second, sql in enumerate(statements):
            if self.stop.wait(start + second - time.monotonic()):
                break
            self.begun += 1
            self.seconds.append(channel.run(sql).seconds)
            self.ended += 1


@dataclass(frozen=True)
class Cost:
    """Milliseconds for one query. The CPU time is of all that the process did meanwhile."""

    wall: float
    cpu: float


def repeat_query(session: Session, work: Work, query: int, writer: Writer, seconds: float) -> Cost:
    """Every answer must be that of some moment while its query ran."""
    times: list[float] = []
    end, cpu_before = time.monotonic() + seconds, session.cpu_seconds()
    while not times or time.monotonic() < end:
        oldest = writer.ended
        answer = session.run(work.queries[query])
        if not any(is_same_answer(answer.rows, rows) for rows in work.answers[query][oldest : writer.begun + 1]):
            raise BenchmarkError(f"{session.name}: Q{query} gave {answer.rows} after {oldest} batches")
        times.append(answer.seconds)
    return Cost(1000 * mean(times), 1000 * (session.cpu_seconds() - cpu_before) / len(times))


@dataclass(frozen=True)
class Side:
    at_rest: dict[int, Cost]
    busy: dict[int, Cost]
    batch_seconds: list[float]


def run_side(session: Session, work: Work, upsert: Callable[[str], str]) -> Side:
    os.sync()
    writer = Writer()
    for sql in list(work.queries.values()) * WARM_UP_RUNS:
        session.run(sql)
    at_rest = {query: repeat_query(session, work, query, writer, work.seconds / 3) for query in QUERIES}
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(writer.write, session.second, [upsert(literal(file)) for file in work.batches])
        try:
            busy = {query: repeat_query(session, work, query, writer, work.seconds) for query in QUERIES}
        finally:
            writer.stop.set()
        writing.result()
    for query in QUERIES:
        repeat_query(session, work, query, writer, 0)
    return Side(at_rest, busy, writer.seconds)


def run_nyala(space: Workspace, work: Work) -> Side:
    space.load_nyala(space.folder / "nyala", "lineitem", space.lineitem())
    with space.programs.open_nyala(space.folder / "nyala", with_second=True) as session:
        names = ", ".join(str(row[0]) for row in session.run(f"DESCRIBE FROM {literal(space.lineitem())}").rows)
        return run_side(session, work, lambda file: f"UPSERT INTO lineitem ({names}) SELECT * FROM {file}")


def run_duckdb(space: Workspace, work: Work) -> Side:
    """MERGE needs no key, and is far faster than INSERT OR REPLACE, which does."""
    space.load_duckdb(space.folder / "peer.duckdb", "lineitem", space.lineitem(), Key.NONE)
    actions = "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
    with space.programs.open_duckdb(space.folder / "peer.duckdb", with_second=True) as session:
        return run_side(session, work, lambda file: f"MERGE INTO lineitem USING (FROM {file}) USING ({KEY}) {actions}")


def run_clickhouse(space: Workspace, work: Work) -> Side:
    python = space.installed("venv") / "bin/python"
    library = space.installed("chdb")
    if not library.exists():
        raise BenchmarkError("chdb is not installed: run scripts/setup bench")
    command: list[str | Path] = ["env", f"PYTHONPATH={library}", python, Path(__file__).with_name("clickhouse_side.py")]

    def insert(file: str) -> str:
        return f"INSERT INTO lineitem SELECT * FROM file({file})"

    with Session([*command, space.folder / "clickhouse"], with_second=True) as session:
        session.run(CLICKHOUSE_TABLE)
        session.run(insert(literal(space.lineitem())))
        session.run("OPTIMIZE TABLE lineitem FINAL")
        return run_side(session, work, insert)


def print_sides(sides: dict[str, Side], work: Work) -> None:
    rows = [["Side", "Query", "At rest, ms", "Its CPU, ms", "Under upserts, ms", "Its CPU, ms"]]
    for name, side in sides.items():
        each = number(mean(side.batch_seconds))
        print(f"{name} wrote {len(side.batch_seconds)} of {len(work.batches)} batches, in {each} s each.")
        for query in QUERIES:
            costs = side.at_rest[query], side.busy[query]
            rows.append([name, f"Q{query}", *(number(ms) for cost in costs for ms in (cost.wall, cost.cpu))])
    print(f"\n{markdown(rows)}")


def measure_queries_under_upserts(space: Workspace) -> list[Figure]:
    work = prepare_work(space)
    ours = run_nyala(space, work)
    peers = {"DuckDB": run_duckdb(space, work), "ClickHouse": run_clickhouse(space, work)}
    print_sides({"Nyala": ours, **peers}, work)
    written, due = len(ours.batch_seconds), len(work.batches)
    figures = [Figure("Upserts beside queries: written", "batches", written, "one each second", due, ">=", 1)]
    for query in QUERIES:
        title, cost = f"Q{query} under upserts", ours.busy[query]
        figures += [
            Figure(title, "ms", cost.wall, name, peer.busy[query].wall, "<=", 0.5) for name, peer in peers.items()
        ]
        figures.append(Figure(f"{title}: CPU", "ms", cost.cpu, "Nyala at rest", ours.at_rest[query].cpu, "<=", 1.25))
    return figures
