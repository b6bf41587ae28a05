"""TPC-H data and queries, from DuckDB's tpch extension."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from programs import Programs, literal

KEYS = {
    "lineitem": "l_orderkey,l_linenumber",
    "orders": "o_orderkey",
    "partsupp": "ps_partkey,ps_suppkey",
    "part": "p_partkey",
    "customer": "c_custkey",
    "supplier": "s_suppkey",
    "nation": "n_nationkey",
    "region": "r_regionkey",
}


def parquet_files(programs: Programs, cache: Path, scale: float, tables: Iterable[str]) -> dict[str, Path]:
    """One Parquet file for each table, generated unless the cache has it."""
    folder = cache / "tpch" / f"scale-{scale:g}"
    files = {table: folder / f"{table}.parquet" for table in tables}
    missing = {table: file for table, file in files.items() if not file.exists()}
    if not missing:
        return files
    print(f"Generating TPC-H at scale {scale:g} in {folder}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, programs.open_duckdb(Path(scratch, "tpch.db")) as duckdb:
        duckdb.run(f"CALL dbgen(sf = {scale})")
        for table, file in missing.items():
            partial = Path(scratch, file.name)
            duckdb.run(f"COPY {table} TO {literal(partial)}")
            partial.rename(file)
    return files


def queries(programs: Programs) -> dict[int, str]:
    with programs.open_duckdb(":memory:") as duckdb:
        rows = duckdb.run("SELECT query_nr, query FROM tpch_queries() ORDER BY 1").rows
    return {int(str(number)): str(text).strip().removesuffix(";") for number, text in rows}
