"""The benchmarks of queries."""

import os
import shutil
from collections.abc import Sequence
from statistics import geometric_mean, median

import tpch
from figures import Figure, markdown, number
from programs import BenchmarkError, Row, Session
from workspace import Key, Workspace, check_answer

WARM_UP_RUNS = 2
Q6_RUNS_FACTOR = 3  # Q6 is short and has targets of its own, so it gets more runs.
SHORT_RUNS_FACTOR = 20
LINE = "l_linenumber, * EXCLUDE l_linenumber"  # An import moves the key to the front.
SHORT_QUERIES = {
    "count(*) of lineitem": "SELECT count(*) FROM lineitem",
    "One order by its key": "SELECT * FROM orders WHERE o_orderkey = {order}",
    "The first 10 lines by key": f"SELECT {LINE} FROM lineitem ORDER BY l_orderkey, l_linenumber LIMIT 10",
    "The last 10 lines by key": f"SELECT {LINE} FROM lineitem ORDER BY l_orderkey DESC, l_linenumber DESC LIMIT 10",
    "One customer's orders joined with their lines": (
        "SELECT o_orderkey, o_orderdate, count(*), sum(l_extendedprice) FROM orders "
        "JOIN lineitem ON l_orderkey = o_orderkey WHERE o_custkey = {customer} GROUP BY ALL ORDER BY 1"
    ),
}

ONE_ROW_IN_TEN = "hash(l_orderkey, l_linenumber) % 10 = 0"
NEW_DISCOUNT = "CAST(CASE WHEN l_discount < 0.10 THEN l_discount + 0.01 ELSE 0 END AS DECIMAL(15, 2))"
UPDATE = f"UPDATE lineitem SET l_discount = {NEW_DISCOUNT} WHERE {ONE_ROW_IN_TEN}"
UPSERT = f"UPSERT INTO lineitem SELECT * REPLACE ({NEW_DISCOUNT} AS l_discount) FROM lineitem WHERE {ONE_ROW_IN_TEN}"
NO_COMPACTION = "ALTER TABLE lineitem SET TBLPROPERTIES ('kudu.table.disable_compaction' = 'true')"


def race(what: str, sql: str, sides: Sequence[tuple[Session, list[Row]]], runs: int) -> list[float]:
    """Each side's median milliseconds. Sides take turns, also at going first, and every answer is checked."""
    times: list[list[float]] = [[] for _ in sides]
    for run in range(WARM_UP_RUNS + runs):
        for turn in range(len(sides)):
            side = (run + turn) % len(sides)
            session, wanted = sides[side]
            answer = session.run(sql)
            check_answer(what, answer.rows, wanted)
            times[side].append(answer.seconds * 1000)
    return [median(side[WARM_UP_RUNS:]) for side in times]


def measure_queries(space: Workspace) -> list[Figure]:
    directory, database = space.folder / "nyala", space.folder / "peer.duckdb"
    for table, file in space.parquet(tpch.KEYS).items():
        space.load_nyala(directory, table, file)
        space.load_duckdb(database, table, file, Key.NONE)
    os.sync()
    times: dict[int, list[float]] = {}
    with space.programs.open_nyala(directory) as nyala, space.programs.open_duckdb(database) as duckdb:
        threads = {session.value("SELECT current_setting('threads')") for session in (nyala, duckdb)}
        if len(threads) != 1:
            raise BenchmarkError(f"the two sides have different numbers of threads: {threads}")
        for query, sql in tpch.queries(space.programs).items():
            wanted = duckdb.run(sql).rows
            runs = space.query_runs * (Q6_RUNS_FACTOR if query == 6 else 1)
            times[query] = race(f"Q{query}", sql, [(nyala, wanted), (duckdb, wanted)], runs)
    rows = [[f"Q{query}", number(ours), number(peer), f"{ours / peer:.2f}x"] for query, (ours, peer) in times.items()]
    print(f"Both sides run queries on {threads.pop()} threads.\n")
    print(markdown([["Query", "Nyala, ms", "DuckDB, ms", "Ratio"], *rows]))
    our_mean, peer_mean = map(geometric_mean, zip(*times.values(), strict=True))
    worst = max(times, key=lambda query: times[query][0] / times[query][1])
    return [
        Figure("22 queries, geometric mean", "ms", our_mean, "DuckDB", peer_mean, "<=", 1),
        Figure(f"The worst of them, Q{worst}", "ms", times[worst][0], "DuckDB", times[worst][1], "<=", 1.5),
        Figure("Q6", "ms", times[6][0], "DuckDB", times[6][1], "<", 1),
    ]


def measure_short_queries(space: Workspace) -> list[Figure]:
    directory = space.folder / "nyala"
    databases = {key: space.folder / f"{key.name}.duckdb" for key in (Key.NONE, Key.AFTER_ROWS)}
    for table, file in space.parquet(["lineitem", "orders"]).items():
        space.load_nyala(directory, table, file)
        for key, database in databases.items():
            space.load_duckdb(database, table, file, key)
    os.sync()
    figures = []
    with (
        space.programs.open_nyala(directory) as nyala,
        space.programs.open_duckdb(databases[Key.NONE]) as keyless,
        space.programs.open_duckdb(databases[Key.AFTER_ROWS]) as keyed,
    ):
        middle = "SELECT o_orderkey, o_custkey FROM orders ORDER BY 1 LIMIT 1 OFFSET (SELECT count(*) // 2 FROM orders)"
        order, customer = keyless.run(middle).rows[0]
        for work, text in SHORT_QUERIES.items():
            sql = text.format(order=order, customer=customer)
            wanted = keyless.run(sql).rows
            sides = [(session, wanted) for session in (nyala, keyless, keyed)]
            ours, *peers = race(work, sql, sides, space.query_runs * SHORT_RUNS_FACTOR)
            figures.append(Figure(work, "ms", ours, "DuckDB", min(peers), "<=", 1.5))
    return figures


def measure_q6_after_updates(space: Workspace) -> list[Figure]:
    q6 = tpch.queries(space.programs)[6]
    clean, database = space.folder / "clean", space.folder / "peer.duckdb"
    space.load_nyala(clean, "lineitem", space.lineitem())
    space.load_duckdb(database, "lineitem", space.lineitem(), Key.NONE)
    with space.programs.open_duckdb(database) as duckdb:
        before = duckdb.run(q6).rows
        duckdb.run(UPDATE)
        after = duckdb.run(q6).rows
    with space.programs.open_nyala(clean) as nyala:
        nyala.run(NO_COMPACTION)

    figures = []
    for work, statement in (("updated in one column", UPDATE), ("upserted whole", UPSERT)):
        copy = shutil.copytree(clean, space.folder / "changed")
        os.sync()
        with space.programs.open_nyala(clean) as unchanged, space.programs.open_nyala(copy) as changed:
            changed.run(statement)
            sides = [(changed, after), (unchanged, before)]
            changed_ms, clean_ms = race(f"Q6, {work}", q6, sides, space.query_runs * Q6_RUNS_FACTOR)
        figures.append(Figure(f"Q6, 10% of rows just {work}", "ms", changed_ms, "Nyala, clean", clean_ms, "<=", 1.5))
        shutil.rmtree(copy)
    return figures
