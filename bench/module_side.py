"""Runs one job in the Python modules of both Nyala and DuckDB, taking turns, and prints their times as JSON.

Usage: module_side.py arrow|upsert DIRECTORY DUCKDB_FILE RUNS [TABLE KEY]
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import duckdb
import nyala

FRAME_ROWS = 100_000
NEW_KEYS_ABOVE = 1 << 30
T = TypeVar("T")


class Times:
    """Wall and CPU seconds by name. A name's first run warms up, and is not kept."""

    def __init__(self) -> None:
        self.runs: dict[str, list[tuple[float, float]]] = {}

    def measure(self, name: str, job: Callable[[], T]) -> T:
        os.sync()
        wall, cpu = time.perf_counter(), time.process_time()
        answer = job()
        if name in self.runs:
            self.runs[name].append((time.perf_counter() - wall, time.process_time() - cpu))
        self.runs.setdefault(name, [])
        return answer


def fingerprint(peer: Any, rows: Any) -> Any:
    """Of an Arrow table, in any order of rows."""
    cells = ", ".join(sorted(rows.column_names))
    return peer.from_arrow(rows).aggregate(f"count(*), sum(hash({cells}) >> 32)").fetchall()


def to_arrow(times: Times, db: nyala.Connection, peer: Any, runs: int) -> None:
    unordered = duckdb.connect()
    jobs: dict[str, Callable[[], Any]] = {
        "scan": lambda: db.table("lineitem").scan().to_arrow(),
        "sql": lambda: db.sql("SELECT * FROM lineitem").to_arrow(),
        "duckdb": lambda: peer.sql("SELECT * FROM lineitem").to_arrow_table(),
        "duckdb unordered": lambda: peer.sql("SELECT * FROM lineitem").to_arrow_table(),
    }
    prints = []
    for run in range(1 + runs):
        for name, job in jobs.items():
            peer.execute(f"SET preserve_insertion_order = {name != 'duckdb unordered'}")
            rows = times.measure(name, job)
            if run == 0:
                prints.append(fingerprint(unordered, rows))
            del rows
    if any(each != prints[0] for each in prints):
        sys.exit(f"the tables differ: {prints}")


def draw_frame(peer: Any, table: str, key: str, run: int) -> Any:
    """Random keys of the table, of which half are made new, each with the cells of another row."""
    first = key.partition(",")[0]
    count = min(FRAME_ROWS, peer.sql(f"SELECT count(*) FROM {table}").fetchall()[0][0] // 2)
    keys = f"SELECT {key} FROM {table} WHERE {first} < {NEW_KEYS_ABOVE} ORDER BY hash({key}, {run}) LIMIT {count}"
    cells = f"SELECT * EXCLUDE ({key}) FROM {table} LIMIT {count}"
    moved = f"{first} + (hash({key}, 'new', {run}) % 2)::BIGINT * {NEW_KEYS_ABOVE * (run + 1)} AS {first}"
    return peer.sql(f"SELECT * REPLACE ({moved}) FROM ({keys}) POSITIONAL JOIN ({cells})").to_arrow_table()


def upsert(times: Times, db: nyala.Connection, peer: Any, runs: int, table: str, key: str) -> None:
    def into_duckdb() -> None:
        peer.execute(f"INSERT OR REPLACE INTO {table} BY NAME FROM frame")

    def into_nyala() -> None:
        db.table(table).upsert(frame)

    for run in range(1 + runs):
        frame = draw_frame(peer, table, key, run)
        peer.register("frame", frame)
        times.measure("nyala", into_nyala)
        times.measure("duckdb", into_duckdb)
    ours, theirs = db.table(table).scan().to_arrow(), peer.table(table).to_arrow_table()
    if fingerprint(peer, ours) != fingerprint(peer, theirs):
        sys.exit("the tables differ after the upserts")


def main(job: str, directory: str, file: str, runs: str, *table_and_key: str) -> None:
    times = Times()
    with nyala.connect(directory) as db, duckdb.connect(file) as peer:
        peer.execute("SET enable_progress_bar = false")
        if job == "arrow":
            to_arrow(times, db, peer, int(runs))
        else:
            upsert(times, db, peer, int(runs), *table_and_key)
    print(json.dumps(times.runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
