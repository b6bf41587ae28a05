"""Starts the programs that the benchmarks measure."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

Row = list[str | None]


class BenchmarkError(Exception):
    """A program failed or gave a wrong answer, so there is no figure."""


def literal(path: Path) -> str:
    """A path as an SQL string."""
    return "'" + str(path).replace("'", "''") + "'"


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_bytes: int
    output: str


def run_program(command: Sequence[str | Path], requests: str = "") -> Finished:
    """Runs a process to its end, and measures all of its life."""
    os.sync()  # What earlier steps left unwritten must not be charged to this one.
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        process.stdin.write(requests)
        process.stdin.close()
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise BenchmarkError(f"{' '.join(map(str, command))} ended with status {process.returncode}\n{output}")
    return Finished(seconds, usage.ru_maxrss * 1024, output)


@dataclass(frozen=True)
class Answer:
    seconds: float
    rows: list[Row]

    @classmethod
    def parse(cls, line: str, sql: str) -> Self:
        if not line:
            raise BenchmarkError(f"the program ended\nin: {sql}")
        reply = json.loads(line)
        if "error" in reply:
            raise BenchmarkError(f"{reply['error']}\nin: {sql}")
        return cls(reply["seconds"], reply["rows"])


class Session:
    """One process that runs statements and times them itself (see serve.h)."""

    def __init__(self, program: Path, database: Path | str) -> None:
        self.name = program.name
        self.process = subprocess.Popen([program, database], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, sql: str) -> Answer:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(sql + "\0")
        self.process.stdin.flush()
        return Answer.parse(self.process.stdout.readline(), sql)

    def value(self, sql: str) -> str:
        return str(self.run(sql).rows[0][0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self.process.kill()
        self.process.communicate()
        if self.process.returncode != 0 and not failure:
            raise BenchmarkError(f"{self.name} ended with status {self.process.returncode}")


@dataclass(frozen=True)
class Programs:
    build: Path

    @property
    def nyala(self) -> Path:
        return self.build / "bin" / "nyala"

    @property
    def duckdb(self) -> Path:
        return self.build / "bench" / "bench_duckdb"

    @property
    def upserts(self) -> Path:
        return self.build / "bench" / "bench_upserts"

    @property
    def faults(self) -> Path:
        return self.build / "tests" / "libnyala_faults.so"

    def open_duckdb(self, file: Path | str) -> Session:
        return Session(self.duckdb, file)

    def open_nyala(self, directory: Path) -> Session:
        return Session(self.build / "bench" / "bench_nyala", directory)

    def setting(self, name: str) -> str:
        """A variable of the build folder's CMake cache."""
        for line in (self.build / "CMakeCache.txt").read_text().splitlines():
            if line.startswith(name + ":"):
                return line.partition("=")[2]
        return ""
