"""The examples that build in the checkout. They may install packages, so they get no network of their own."""

import fcntl
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from blocks import SLOW, examples_of
from conftest import ROOT

pytestmark = pytest.mark.skipif(not SLOW, reason="left to the stage manual-long")
LEAST = ["--scale", "0.01", "--query-runs", "1", "--import-runs", "1"]


@pytest.fixture(autouse=True)
def one_build_at_a_time() -> Iterator[None]:
    with (ROOT / "build/manual.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def commands(page: str, start: str) -> list[list[str]]:
    found = [
        shlex.split(example.text, comments=True) for example in examples_of(page) if example.text.startswith(start)
    ]
    assert found, f"no example of {page} starts with {start!r}"
    return found


def run(*command: str | Path, folder: Path = ROOT) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
    assert result.returncode == 0, f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
    return result.stdout


def benchmark_commands(start: str, disk: Path) -> list[list[str]]:
    return [[word.replace("/mnt/ssd", str(disk)) for word in words] for words in commands("docs/benchmarks.md", start)]


def test_make_install(tmp_path: Path) -> None:
    [command] = commands("README.md", "make install")
    run(*command, f"DESTDIR={tmp_path}")
    prefix = tmp_path / "usr/local"
    assert run(prefix / "bin/nyala", "sql", "db", "--format=csv", "select 6 * 7 n", folder=tmp_path) == "n\n42\n"
    assert (prefix / "include/nyala.h").is_file()
    assert (prefix / "lib/libnyala.so").is_file()


def test_make_bench() -> None:
    [command] = commands("docs/benchmarks.md", "make bench")
    assert "lineitem on disk" in run(*command, f"ARGS={shlex.join(LEAST)} size")


def test_benchmarks_names_and_options_are_accepted(tmp_path: Path) -> None:
    run("scripts/setup", "bench")
    for _, _, *arguments in benchmark_commands("python3 bench/run.py", tmp_path):
        run(sys.executable, "-B", "-c", "import run; run.parse_options()", *arguments, folder=ROOT / "bench")


@pytest.mark.parametrize(
    "start", ["python3 bench/run.py queries", "python3 bench/run.py python-", "python3 bench/run.py --work"]
)
def test_benchmarks_run_at_the_least_scale(start: str, tmp_path: Path) -> None:
    [command] = benchmark_commands(start, tmp_path)
    printed = run("env", "PYTHONDONTWRITEBYTECODE=1", *command, *LEAST)
    assert f"== {command[-1]}\n" in printed
