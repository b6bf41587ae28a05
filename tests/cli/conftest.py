"""Fixtures for the end-to-end tests, which run the real binary ($NYALA_BIN, or build/bin/nyala)."""

import decimal
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("NYALA_BIN", ROOT / "build/bin/nyala")).resolve()

# A background job inherits SIGINT ignored, and would pass that on to the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def run_nyala(*arguments, stdin="", code=0, env=None, **options):
    """Runs the binary and checks its exit code. `stdin` is text or bytes; the output comes back as text."""
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run(
        [BINARY, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        stderr=subprocess.PIPE,
        env={**os.environ, **(env or {})},
        timeout=600,
        check=False,
        **options,
    )
    result.stdout = (result.stdout or b"").decode()
    result.stderr = result.stderr.decode()
    # A sanitizer exits with 1, like an error that the test expects.
    assert "Sanitizer" not in result.stderr and "runtime error:" not in result.stderr, result.stderr
    assert result.returncode == code, f"{arguments} exited with {result.returncode}:\n{result.stderr}"
    return result


class Database:
    """A directory that does not exist until something is written to it. Every call is a new process."""

    def __init__(self, path):
        self.path = path

    def __str__(self):
        return str(self.path)

    def run(self, command, *arguments, **options):
        return run_nyala(command, self.path, *arguments, **options)

    def sql(self, text, *arguments, **options):
        return self.run("sql", *arguments, stdin=text, **options)

    def results(self, text, *arguments, **options):
        """A list of objects for each statement that returns rows. Numbers with a point are exact Decimals."""
        rest = self.sql(text, "--format", "json", *arguments, **options).stdout
        decoder = json.JSONDecoder(parse_float=decimal.Decimal)
        results = []
        while rest := rest.lstrip():
            result, end = decoder.raw_decode(rest)
            results.append(result)
            rest = rest[end:]
        return results

    def objects(self, text, *arguments, **options):
        (result,) = self.results(text, *arguments, **options)
        return result

    def rows(self, text, *arguments, **options):
        return [tuple(row.values()) for row in self.objects(text, *arguments, **options)]

    def value(self, text, *arguments, **options):
        ((value,),) = self.rows(text, *arguments, **options)
        return value

    def error(self, text, *arguments, **options):
        """What SQL that must fail prints to stderr."""
        return self.sql(text, *arguments, code=1, **options).stderr


@pytest.fixture(scope="session")
def binary():
    return BINARY


@pytest.fixture(scope="session")
def nyala():
    return run_nyala


@pytest.fixture
def db(tmp_path):
    return Database(tmp_path / "db")


@pytest.fixture
def other_db(tmp_path):
    return Database(tmp_path / "other-db")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real files beside the checkout."""
    path = ROOT.parent / "shared/data"
    if not path.is_dir():
        pytest.skip(f"real data files are missing: {path}")
    return path


@pytest.fixture
def connection(tmp_path):
    """The Python module's, to a new directory."""
    from nyala import connect

    with connect(tmp_path / "db") as opened:
        yield opened
