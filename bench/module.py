"""The benchmarks of the Python module, beside the duckdb module of the version that Nyala links."""

import json
import shutil
from pathlib import Path
from statistics import median

import tpch
from figures import Figure, number
from programs import run_program
from workspace import Key, Workspace

HERE = Path(__file__).resolve().parent
OPENINGS = 15
OPENING = """
import sys, time
start = time.perf_counter()
import {module}
db = {module}.connect(sys.argv[1])
print(time.perf_counter() - start)
db.close()
"""


def run_python(space: Workspace, *arguments: str | Path) -> str:
    """In the environment that scripts/setup makes, with bytecode cached as an installed module's is."""
    python = space.installed("venv") / "bin/python"
    environment = ["-u", "PYTHONDONTWRITEBYTECODE", f"PYTHONPATH={space.programs.build / 'python'}"]
    return run_program(["env", *environment, python, *arguments]).output


def load_both(space: Workspace, table: str, key: Key) -> tuple[Path, Path]:
    directory, file = space.folder / "nyala", space.folder / "peer.duckdb"
    (parquet,) = space.parquet([table]).values()
    space.load_nyala(directory, table, parquet)
    space.load_duckdb(file, table, parquet, key)
    return directory, file


def run_job(space: Workspace, job: str, directory: Path, file: Path, *more: str) -> dict[str, float]:
    """The median milliseconds of each side."""
    runs = json.loads(run_python(space, HERE / "module_side.py", job, directory, file, str(space.query_runs), *more))
    cpu = [f"{name} {number(1000 * median(seconds for _, seconds in times))} ms" for name, times in runs.items()]
    print(f"CPU time{f' for {more[0]}' if more else ''}: {', '.join(cpu)}.")
    return {name: 1000 * median(seconds for seconds, _ in times) for name, times in runs.items()}


def measure_arrow(space: Workspace) -> list[Figure]:
    times = run_job(space, "arrow", *load_both(space, "lineitem", Key.NONE))
    peer = min(times["duckdb"], times["duckdb unordered"])
    return [
        Figure(f"Python: lineitem to Arrow, by {way}()", "ms", times[way], "duckdb", peer, "<=", 1)
        for way in ("scan", "sql")
    ]


def measure_upsert(space: Workspace) -> list[Figure]:
    figures = []
    for table in "lineitem", "orders":
        directory, file = load_both(space, table, Key.AFTER_ROWS)
        times = run_job(space, "upsert", directory, file, table, tpch.KEYS[table])
        work = f"Python: upsert of 100,000 rows into {table}"
        figures.append(Figure(work, "ms", times["nyala"], "duckdb with a key", times["duckdb"], "<=", 0.1))
        shutil.rmtree(directory)
        file.unlink()
    return figures


def measure_opening(space: Workspace) -> list[Figure]:
    places = dict(zip(("nyala", "duckdb"), load_both(space, "lineitem", Key.NONE), strict=True))
    times: dict[str, list[float]] = {module: [] for module in places}
    for _ in range(1 + OPENINGS):
        for module, place in places.items():
            times[module].append(1000 * float(run_python(space, "-c", OPENING.format(module=module), place)))
    ours, peer = (median(each[1:]) for each in times.values())
    return [Figure("Python: import, and open lineitem's database", "ms", ours, "duckdb", peer, "<=", 1)]
