"""Servers for tests, Nyala's and real Kudu's, on free loopback ports; and Kudu's own command-line tool."""

import contextlib
import functools
import json
import os
import platform
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BINARY, ROOT

# Without the first two, real Kudu contacts time servers and cloud metadata addresses.
REAL_KUDU_FLAGS = [
    "--time_source=system_unsync",
    "--wall_clock_jump_detection=disabled",
    "--unlock_unsafe_flags",
    "--unlock_experimental_flags",
    "--webserver_enabled=false",
    "--enable_minidumps=false",
    "--rpc_server_allow_ephemeral_ports",
    "--logtostderr",
    "--metrics_log_interval_ms=0",  # Else each server leaves a file of diagnostics in /tmp.
]


def wait_until(condition, what):
    """Returns the condition's first true value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return value


@functools.cache
def kudu_home():
    if platform.machine() != "x86_64":
        pytest.skip("Kudu's binaries are published for x86-64 only")
    return Path(subprocess.check_output([ROOT / "scripts/fetch-kudu"], text=True).strip()) / "kudu"


def kudu_environment():
    return {**os.environ, "SASL_PATH": str(kudu_home() / "lib/sasl2")}


def run_kudu(*arguments):
    command = [kudu_home() / "bin/kudu", *map(str, arguments)]
    return subprocess.run(
        command, env=kudu_environment(), capture_output=True, errors="replace", timeout=300, check=False
    )


def kudu(*arguments, code=0):
    """Runs the stock tool and checks its exit code, if given. Returns its output, or with a failure also its errors."""
    result = run_kudu(*arguments)
    said = f"{arguments} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
    assert code is None or result.returncode == code, said
    return result.stdout + (result.stderr if code else "")


def kudu_json(*arguments):
    return json.loads(kudu(*arguments, "--format=json"))


def with_fake_clock(**settings):
    """The environment of a process whose wall clock follows those settings of libfaketime."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return {**os.environ, "LD_PRELOAD": str(library), "FAKETIME_DONT_FAKE_MONOTONIC": "1", **settings}


class Server:
    """A process that listens by the time it is made. `address` is its master's, if it has one."""

    def __init__(self, command, directory, env=None):
        self.directory = directory
        info = Path(f"{directory}.info")
        info.unlink(missing_ok=True)
        self.log_path = Path(f"{directory}.log")
        with self.log_path.open("w") as log:
            command = [*map(str, command), f"--server_dump_info_path={info}"]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)
        try:
            wait_until(lambda: info.exists() or self.process.poll() is not None, "the server listens")
            assert info.exists(), self.log
        except BaseException:
            self.kill()
            raise
        self.info = json.loads(info.read_text())
        self.address = "{host}:{port}".format(**self.info["bound_rpc_addresses"][0])

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        assert self.process.wait(120) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure and self.process.returncode is None:
                self.stop()
        finally:
            self.kill()


def serve(directory, *options):
    return Server([BINARY, "serve", directory, "--master-port=0", "--tserver-port=0", *options], directory)


def role_command(programs, role, directory):
    return [programs / f"kudu-{role}", f"--fs_wal_dir={directory}", "--rpc_bind_addresses=127.0.0.1:0"]


def start_role(role, directory, *flags):
    return Server([*role_command(BINARY.parent, role, directory), *flags], directory)


def tablet_server_of(master):
    """Waits until the master knows one, and returns its address."""
    listed = wait_until(lambda: kudu_json("tserver", "list", master.address), "a tablet server has reported")
    return listed[0]["rpc-addresses"]


@contextlib.contextmanager
def separate_roles(folder, *tserver_flags):
    """Gives a master and its tablet server."""
    with (
        start_role("master", folder / "master", "--default_num_replicas=1") as master,
        start_role("tserver", folder / "tserver", f"--tserver_master_addrs={master.address}", *tserver_flags) as node,
    ):
        tablet_server_of(master)
        yield master, node


@contextlib.contextmanager
def real_kudu(folder):
    def start(role, flag):
        command = [*role_command(kudu_home() / "bin", role, folder / f"kudu-{role}"), *REAL_KUDU_FLAGS, flag]
        server = Server(command, folder / f"kudu-{role}", kudu_environment())
        servers.callback(server.kill)
        return server

    with contextlib.ExitStack() as servers:
        master = start("master", "--default_num_replicas=1")
        start("tserver", f"--tserver_master_addrs={master.address}")
        tablet_server_of(master)
        yield master
