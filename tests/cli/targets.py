"""Servers for the commands to reach, on loopback. Each keeps its ports when it is started again."""

import contextlib
import subprocess

from conftest import BINARY
from ports import free_ports
from serving import REAL_KUDU_FLAGS, kudu, kudu_environment, kudu_home, wait_until


class Cluster(contextlib.AbstractContextManager):
    def __init__(self, folder):
        self.folder = folder
        self.master_port, self.tablet_server_port = free_ports(2)
        self.master = f"127.0.0.1:{self.master_port}"
        self.tablet_server = f"127.0.0.1:{self.tablet_server_port}"
        self.target = f"kudu://{self.master}"
        self.processes = []

    def launch(self, *command, env=None):
        with open(self.folder / "log", "a") as log:
            self.processes.append(subprocess.Popen(command, stdout=log, stderr=log, env=env))

    def wait_for(self, sql):
        def it_runs():
            assert all(process.poll() is None for process in self.processes), (self.folder / "log").read_text()
            return subprocess.run([BINARY, "sql", self.target, sql], capture_output=True, check=False).returncode == 0

        wait_until(it_runs, "the server answers")

    def set_scanner_lifetime(self, seconds):
        kudu("tserver", "set_flag", self.tablet_server, "scanner_ttl_ms", seconds * 1000, "--force")

    def signal(self, number):
        for process in self.processes:
            process.send_signal(number)

    def kill(self):
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self


class Served(Cluster):
    @property
    def directory(self):
        return self.folder / "served"

    def start(self):
        ports = [f"--master-port={self.master_port}", f"--tserver-port={self.tablet_server_port}"]
        self.launch(BINARY, "serve", self.directory, *ports)
        self.wait_for("show tables")

    def __exit__(self, *_):
        try:
            for process in self.processes:
                process.terminate()
                assert process.wait(120) == 0, (self.folder / "log").read_text()
        finally:
            self.kill()


class RealKudu(Cluster):
    def start(self):
        for role, address, flags in (
            ("master", self.master, ["--default_num_replicas=1"]),
            (
                "tserver",
                self.tablet_server,
                [f"--tserver_master_addrs={self.master}", "--scanner_gc_check_interval_us=200000"],
            ),
        ):
            place = [f"--fs_wal_dir={self.folder / role}", f"--rpc_bind_addresses={address}"]
            self.launch(kudu_home() / f"bin/kudu-{role}", *REAL_KUDU_FLAGS, *place, *flags, env=kudu_environment())
        self.wait_for("create table if not exists ready (k int primary key)")

    def __exit__(self, *_):
        self.kill()
