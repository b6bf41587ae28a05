"""The benchmarks of importing, upserting and size."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import tpch
from figures import Figure, number
from programs import BenchmarkError, Finished, literal, run_program
from rocksdb import RocksDb
from workspace import Key, Workspace, check_answer

MIB = 1 << 20
MEMORY_LIMIT_MIB = 512
BATCH_ROWS = 1000
DUCKDB_WARM_UP_BATCHES = 1
DUCKDB_BATCHES_MIN = 2
DUCKDB_BATCHES_MAX = 20
DUCKDB_SECONDS_ENOUGH = 15


def measure_import(space: Workspace) -> list[Figure]:
    file = space.lineitem()
    ours = []
    peers: dict[Key, list[float]] = {key: [] for key in Key}
    for run in range(space.import_runs):
        folder = space.folder / str(run)
        folder.mkdir()
        ours.append(space.load_nyala(folder / "nyala", "lineitem", file).seconds)
        for key, seconds in peers.items():
            seconds.append(space.load_duckdb(folder / f"{key.name}.duckdb", "lineitem", file, key).seconds)
        space.check_lineitem(folder / "nyala", file)
        shutil.rmtree(folder)
    work, keyless = "Import of lineitem from Parquet", median(peers.pop(Key.NONE))
    return [
        Figure(work, "s", median(ours), "DuckDB without a key", keyless, "<=", 1.25),
        Figure(work, "s", median(ours), "DuckDB with a key", min(map(median, peers.values())), "<", 1),
    ]


def bytes_under(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def measure_size(space: Workspace) -> list[Figure]:
    directory, peer_folder = space.folder / "nyala", space.folder / "peer"
    peer_folder.mkdir()
    space.load_nyala(directory, "lineitem", space.lineitem())
    space.load_duckdb(peer_folder / "peer.duckdb", "lineitem", space.lineitem(), Key.NONE)
    ours, peer = bytes_under(directory), bytes_under(peer_folder)
    rows = space.check_lineitem(directory, space.lineitem())
    parquet = space.folder / "zstd.parquet"
    with space.programs.open_duckdb(peer_folder / "peer.duckdb") as duckdb:
        duckdb.run(f"COPY lineitem TO {literal(parquet)} (FORMAT parquet, COMPRESSION zstd)")
    work, unit = "lineitem on disk", "bytes/row"
    return [
        Figure(work, unit, ours / rows, "Parquet with zstd", parquet.stat().st_size / rows, "<=", 1.1),
        Figure(work, unit, ours / rows, "DuckDB without a key", peer / rows, "<=", 1),
    ]


def import_within_limit(space: Workspace, file: Path, *, check: bool) -> Finished:
    directory = space.folder / "nyala"
    finished = space.load_nyala(directory, "lineitem", file, "--memory-limit", f"{MEMORY_LIMIT_MIB}MiB")
    if check:
        space.check_lineitem(directory, file)
    shutil.rmtree(directory)
    return finished


def measure_scaling(space: Workspace) -> list[Figure]:
    small_file, large_file = space.lineitem(), space.lineitem(times=10)
    small = [import_within_limit(space, small_file, check=run == 0) for run in range(space.import_runs)]
    large = import_within_limit(space, large_file, check=True)
    small_seconds = median(run.seconds for run in small)
    peak_mib = max(run.peak_bytes for run in [*small, large]) / MIB
    return [
        Figure("Import of 10x the rows, memory limited", "s", large.seconds, "1x the rows", small_seconds, "<=", 12),
        Figure("Peak memory of those imports", "MiB", peak_mib, "the limit", MEMORY_LIMIT_MIB, "<=", 1),
    ]


@dataclass(frozen=True)
class Upserts:
    """What bench_upserts did."""

    seconds: float
    rows: int
    writes: int
    key_bytes: float
    value_bytes: float
    witness_sum: int


def upsert_into_nyala(space: Workspace) -> Upserts:
    directory = space.folder / "nyala"
    space.load_nyala(directory, "lineitem", space.lineitem())
    done = Upserts(**json.loads(run_program([space.programs.upserts, directory]).output))
    with space.programs.open_nyala(directory) as nyala:
        found = nyala.run("SELECT count(*), sum(l_partkey) FROM lineitem").rows
    check_answer("the table after the upserts", found, [[str(done.rows), str(done.witness_sum)]])
    return done


def duckdb_upsert_rate(space: Workspace) -> float:
    database, key = space.folder / "peer.duckdb", tpch.KEYS["lineitem"]
    space.load_duckdb(database, "lineitem", space.lineitem(), Key.AFTER_ROWS)
    os.sync()
    batch_count = DUCKDB_WARM_UP_BATCHES + DUCKDB_BATCHES_MAX
    source = f"read_parquet({literal(space.lineitem())})"
    keys = f"SELECT {key} FROM {source} ORDER BY hash({key}) LIMIT {batch_count * BATCH_ROWS}"
    cells = f"SELECT * EXCLUDE ({key}) FROM {source} LIMIT {batch_count * BATCH_ROWS}"
    seconds = []
    with space.programs.open_duckdb(database) as duckdb:
        duckdb.run(f"CREATE TEMP TABLE drawn AS FROM ({keys}) POSITIONAL JOIN ({cells})")
        for batch in range(batch_count):
            duckdb.run(
                f"CREATE OR REPLACE TEMP TABLE batch AS FROM drawn LIMIT {BATCH_ROWS} OFFSET {batch * BATCH_ROWS}"
            )
            answer = duckdb.run("INSERT OR REPLACE INTO lineitem BY NAME FROM batch")
            if answer.rows != [[str(BATCH_ROWS)]]:
                raise BenchmarkError(f"DuckDB replaced {answer.rows} rows instead of {BATCH_ROWS}")
            if batch >= DUCKDB_WARM_UP_BATCHES:
                seconds.append(answer.seconds)
            if len(seconds) >= DUCKDB_BATCHES_MIN and sum(seconds) >= DUCKDB_SECONDS_ENOUGH:
                break
    return BATCH_ROWS / mean(seconds)


def rocksdb_upsert_rate(space: Workspace, like: Upserts) -> float:
    peer = RocksDb(space.folder / "rocksdb", like.rows, like.key_bytes, like.value_bytes, BATCH_ROWS)
    peer.run("fillseq,flush")
    return peer.rate("overwrite", like.writes, "--sync=1", f"--writes={like.writes}")


def measure_upserts(space: Workspace) -> list[Figure]:
    done = upsert_into_nyala(space)
    sizes = f"{done.key_bytes:.0f}-byte keys and {done.value_bytes:.0f}-byte values"
    print(f"{number(done.writes)} upserts into {number(done.rows)} rows, with {sizes}.")
    work, rate = "Synced upserts, batches of 1,000", done.writes / done.seconds
    return [
        Figure(work, "rows/s", rate, "DuckDB with a key", duckdb_upsert_rate(space), ">=", 100),
        Figure(work, "rows/s", rate, "RocksDB", rocksdb_upsert_rate(space, done), ">=", 1),
    ]
