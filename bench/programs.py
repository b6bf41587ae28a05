"""Starts the programs that the benchmarks measure."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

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


@dataclass(frozen=True)
class Channel:
    """The way to one session of a program, which runs statements and times them itself (see serve.h)."""

    requests: IO[str]
    replies: IO[str]

    def run(self, sql: str) -> Answer:
        self.requests.write(sql + "\0")
        self.requests.flush()
        return Answer.parse(self.replies.readline(), sql)


class Session:
    """One such process. `second`, if asked for, leads to another session in it, which works meanwhile."""

    def __init__(self, command: Sequence[str | Path], *, with_second: bool = False) -> None:
        self.name = " ".join(map(str, command))
        ours, theirs = socket.socketpair()
        with ours, theirs:
            passed = [theirs.fileno()] if with_second else []
            self.process = subprocess.Popen(
                [*command, *map(str, passed)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, pass_fds=passed
            )
            self.second = Channel(ours.makefile("w"), ours.makefile("r"))

    def run(self, sql: str) -> Answer:
        assert self.process.stdin and self.process.stdout
        return Channel(self.process.stdin, self.process.stdout).run(sql)

    def value(self, sql: str) -> str:
        return str(self.run(sql).rows[0][0])

    def cpu_seconds(self) -> float:
        """Of all its threads so far, user and system."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self.process.kill()
        self.second.requests.close()
        self.second.replies.close()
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
    def keys(self) -> Path:
        return self.build / "bench" / "bench_keys"

    @property
    def ycsb(self) -> Path:
        return self.build / "bench" / "bench_ycsb"

    @property
    def bandwidth(self) -> Path:
        return self.build / "bench" / "bench_bandwidth"

    @property
    def faults(self) -> Path:
        return self.build / "tests" / "libnyala_faults.so"

    def open_duckdb(self, file: Path | str, *, with_second: bool = False) -> Session:
        return Session([self.duckdb, file], with_second=with_second)

    def open_nyala(self, directory: Path, *, with_second: bool = False) -> Session:
        return Session([self.build / "bench" / "bench_nyala", directory], with_second=with_second)

    def setting(self, name: str) -> str:
        """A variable of the build folder's CMake cache."""
        for line in (self.build / "CMakeCache.txt").read_text().splitlines():
            if line.startswith(name + ":"):
                return line.partition("=")[2]
        return ""
