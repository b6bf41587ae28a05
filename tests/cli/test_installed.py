"""What is installed beside the command: the C library with its example, the man page, completion and readiness."""

import os
import re
import socket
import subprocess

import pytest
from conftest import BINARY, ROOT
from targets import Served

BUILD = BINARY.parent.parent
EXAMPLE_OUTPUT = """wrote 4 rows
Updated 1 row
by SQL
  items=4  most=9.5
by a scan
  item=1  price=1.5
by key
  item=2  price=9.5
changes
  item=2  _op=1  price=3
  item=2  _op=2  price=9.5
"""


def run(*command, **environment):
    result = subprocess.run(
        list(map(str, command)), env={**os.environ, **environment}, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


def without_times(text):
    return re.sub(r"  _ts=\d{19}", "", text)


@pytest.mark.skipif(bool(os.environ.get("NYALA_SANITIZED")), reason="a sanitized library needs a sanitized program")
def test_programs_build_against_the_installed_library(tmp_path, db):
    run("cmake", "--install", BUILD, "--component", "library", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    header = prefix / "include/nyala.h"
    declared = re.findall(r"^NYALA_API .*?\b(nyala_\w+)\(", header.read_text(), re.MULTILINE)
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", prefix / "lib/libnyala.so.0").split()
    assert sorted(name.partition("@")[0] for name in exported if name != "NYALA_0") == sorted(declared)
    manual = (ROOT / "docs/c.md").read_text()
    assert [name for name in declared if name not in manual] == []
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run("c++", "-std=c++11", *strict, "-fsyntax-only", "-xc++", header)

    flags = run("pkg-config", "--cflags", "--libs", "nyala", PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig")).split()
    run("cc", "-std=c99", *strict, ROOT / "examples/prices.c", *flags, "-o", tmp_path / "prices")
    assert without_times(run(tmp_path / "prices", db, LD_LIBRARY_PATH=str(prefix / "lib"))) == EXAMPLE_OUTPUT
    assert db.value("select sum(price) from prices") == 21.5

    run("cmake", "-S", ROOT / "examples", "-B", tmp_path / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    with Served(tmp_path) as server:
        for target in server.target, server.directory:
            assert without_times(run(tmp_path / "build/prices", target)) == EXAMPLE_OUTPUT


def offers(nyala, *words):
    return [line.split("\t")[0] for line in nyala("help", "--complete", *words).stdout.splitlines()]


def test_the_man_page_and_completion_have_every_command_and_option(nyala):
    page = nyala("help", "--man").stdout.replace("\\-", "-")
    listed = re.findall(r"^  (\w+) {2}", nyala("help").stdout, re.MULTILINE)
    assert offers(nyala, "") == listed
    pending = [[name] for name in listed if name not in ("help", "version")]
    while pending:
        words = pending.pop()
        assert f'.SS "nyala {" ".join(words)} ' in page
        actions = offers(nyala, *words, "")
        pending += [[*words, action] for action in actions]
        if not actions:
            options = re.findall(r"^  (--[\w-]+)", nyala(*words, "--help").stdout, re.MULTILINE)
            assert offers(nyala, *words, "x", "--")[: len(options)] == options
            assert [option for option in options[:-1] if f"\\fB{option}\\fR" not in page] == []
    assert "\\fB--fs_wal_dir\\fR=" in page
    assert offers(nyala, "serve", "--flush_threshold_s") == ["--flush_threshold_secs="]
    assert offers(nyala, "help", "cluster", "u") == ["up"]
    assert offers(nyala, "sql", "d") == offers(nyala, "nonsense", "--") == []


def test_bash_completes_from_the_program():
    script = 'source "$1"; COMP_WORDS=("$2" cluster status --f); COMP_CWORD=3; _nyala "$2"; echo "${COMPREPLY[*]}"'
    assert run("bash", "-c", script, "bash", ROOT / "packaging/completion/nyala.bash", BINARY) == "--format\n"


def test_a_server_says_that_it_is_ready_only_when_it_answers(tmp_path, db):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "n"))
        manager.settimeout(120)
        command = [BINARY, "serve", db.path, "--master-port=0", "--tserver-port=0", "--webserver_port=0"]
        environment = {**os.environ, "NOTIFY_SOCKET": manager.getsockname()}
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
            try:
                assert manager.recv(100) == b"READY=1"
                assert db.value("create table t (k int primary key); select count(*) from t") == 0
            finally:
                server.terminate()
        assert server.returncode == 0
