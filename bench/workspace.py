"""What the benchmarks share: their settings, loading a table into either side, and comparing answers."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import tpch
from programs import BenchmarkError, Finished, Programs, Row, literal, run_program


class Key(Enum):
    """When DuckDB's table gets its primary key."""

    NONE = auto()
    BEFORE_ROWS = auto()
    AFTER_ROWS = auto()


@dataclass(frozen=True)
class Workspace:
    programs: Programs
    cache: Path
    folder: Path  # Empty when a benchmark starts, and removed when it ends.
    scale: float
    query_runs: int
    import_runs: int
    has_kudu: bool

    def parquet(self, tables: Iterable[str]) -> dict[str, Path]:
        return tpch.parquet_files(self.programs, self.cache, self.scale, tables)

    def lineitem(self, times: int = 1) -> Path:
        return tpch.parquet_files(self.programs, self.cache, self.scale * times, ["lineitem"])["lineitem"]

    def installed(self, variable: str) -> Path:
        """Where scripts/setup has put some Python packages, by the name that scripts/common.sh has for the place."""
        common = Path(__file__).resolve().parent.parent / "scripts/common.sh"
        script = f'source "$0" && echo "${variable}"'
        return Path(run_program(["env", f"NYALA_CACHE_DIR={self.cache}", "bash", "-c", script, common]).output.strip())

    def load_nyala(self, directory: Path, table: str, file: Path, *options: str, key: str = "") -> Finished:
        key = key or tpch.KEYS[table]
        finished = run_program(
            [self.programs.nyala, "import", directory, table, file, "--key", key, "--json", *options]
        )
        report = json.loads(finished.output)
        if any(report[count] for count in ("updated", "deleted", "unchanged", "rejected")):
            raise BenchmarkError(f"importing {file} did more than insert: {finished.output}")
        return finished

    def load_duckdb(self, database: Path, table: str, file: Path, key: Key) -> Finished:
        source = f"read_parquet({literal(file)})"
        create = f"CREATE TABLE {table} AS FROM {source}"
        add_key = f"ALTER TABLE {table} ADD PRIMARY KEY ({tpch.KEYS[table]})"
        statements = {
            Key.NONE: [create],
            Key.BEFORE_ROWS: [f"{create} LIMIT 0", add_key, f"INSERT INTO {table} FROM {source}"],
            Key.AFTER_ROWS: [create, add_key],
        }[key]
        finished = run_program([self.programs.duckdb, database], "\0".join([*statements, "CHECKPOINT", ""]))
        if any("error" in json.loads(line) for line in finished.output.splitlines()):
            raise BenchmarkError(f"DuckDB could not load {file}: {finished.output}")
        return finished

    def check_lineitem(self, directory: Path, file: Path) -> int:
        """Shows that a new process finds the file's rows in the directory, and returns their number."""
        with self.programs.open_nyala(directory) as nyala, self.programs.open_duckdb(":memory:") as duckdb:
            source = f"read_parquet({literal(file)})"
            names = ", ".join(str(row[0]) for row in duckdb.run(f"DESCRIBE FROM {source}").rows)
            fingerprint = f"SELECT count(*), sum(hash({names}) >> 32) FROM "
            wanted = duckdb.run(fingerprint + source).rows
            check_answer(f"the rows of {file}", nyala.run(fingerprint + "lineitem").rows, wanted)
        return int(str(wanted[0][0]))


def same_cell(got: str | None, wanted: str | None) -> bool:
    """Exact, but for the last digits of a double, which depend on the order of summing."""
    if got == wanted or got is None or wanted is None:
        return got == wanted
    is_double = max(len(text.partition(".")[2]) for text in (got, wanted)) > 6
    try:
        return is_double and math.isclose(float(got), float(wanted), rel_tol=1e-12)
    except ValueError:
        return False


def is_same_row(got: Row, wanted: Row) -> bool:
    return len(got) == len(wanted) and all(map(same_cell, got, wanted))


def is_same_answer(got: list[Row], wanted: list[Row]) -> bool:
    return len(got) == len(wanted) and all(map(is_same_row, got, wanted))


def check_answer(what: str, got: list[Row], wanted: list[Row]) -> None:
    if len(got) != len(wanted):
        raise BenchmarkError(f"{what}: Nyala gave {len(got)} rows instead of {len(wanted)}")
    for got_row, wanted_row in zip(got, wanted, strict=True):
        if not is_same_row(got_row, wanted_row):
            raise BenchmarkError(f"{what}: Nyala gave {got_row} instead of {wanted_row}")
