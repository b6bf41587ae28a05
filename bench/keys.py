"""Inserts and reads at random keys, embedded, beside RocksDB."""

import json
from dataclasses import dataclass

from figures import Figure, number
from programs import run_program
from rocksdb import RocksDb
from workspace import Workspace

BATCH_ROWS = 1000


@dataclass(frozen=True)
class Done:
    """What bench_keys did."""

    insert_seconds: float
    read_seconds: float
    rows: int
    reads: int
    key_bytes: float
    value_bytes: float


def run_nyala(space: Workspace) -> Done:
    full, empty = space.folder / "full", space.folder / "nyala"
    space.load_nyala(full, "lineitem", space.lineitem())
    with space.programs.open_nyala(full) as nyala:
        definition = nyala.value("SHOW CREATE TABLE lineitem")
    run_program([space.programs.nyala, "sql", empty, definition])
    done = Done(**json.loads(run_program([space.programs.keys, full, empty]).output))
    space.check_lineitem(empty, space.lineitem())
    return done


def measure_keys(space: Workspace) -> list[Figure]:
    done = run_nyala(space)
    print(f"{number(done.rows)} rows, with {done.key_bytes:.0f}-byte keys and {done.value_bytes:.0f}-byte values.")
    batch_count = done.rows // BATCH_ROWS  # db_bench writes only whole batches.
    peer = RocksDb(space.folder / "rocksdb", batch_count * BATCH_ROWS, done.key_bytes, done.value_bytes, BATCH_ROWS)
    inserts = peer.rate("filluniquerandom", peer.rows, "--sync=1")
    peer.run("compact")
    reads = peer.rate("readtocache,readrandom", done.reads, f"--reads={done.reads}", "--batch_size=1")
    work = "Synced random inserts, batches of 1,000"
    return [
        Figure(work, "rows/s", done.rows / done.insert_seconds, "RocksDB", inserts, ">=", 2),
        Figure("Reads by key, embedded", "rows/s", done.reads / done.read_seconds, "RocksDB", reads, ">=", 1),
    ]
