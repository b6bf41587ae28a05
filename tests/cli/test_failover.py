"""Nyala's own commands on clusters, Nyala's and Kudu's, whose servers die and hang."""

import contextlib
import os
import signal
import subprocess
import time
import uuid

import pytest
from conftest import BINARY, Database
from ports import free_ports
from serving import REAL_KUDU_FLAGS, kudu_environment, kudu_home, wait_until


class Machine:
    """A master and a tablet server, which fail together."""

    def __init__(self, folder):
        self.folder = folder
        self.master, self.tablet_server = (f"127.0.0.1:{port}" for port in free_ports(2))
        self.commands, self.processes = [], []

    def start(self):
        with open(f"{self.folder}.log", "a") as log:
            self.processes = [
                subprocess.Popen(command, stdout=log, stderr=log, env=kudu_environment()) for command in self.commands
            ]

    def signal(self, number):
        for process in self.processes:
            assert process.poll() is None, f"a server has ended: see {self.folder}.log"
            process.send_signal(number)

    def kill(self):
        for process in self.processes:
            process.kill()
            process.wait()


class Machines(contextlib.ExitStack):
    def __init__(self, kind, folder, count):
        super().__init__()
        self.all = [Machine(folder / f"machine-{number}") for number in range(count)]
        self.masters = ",".join(machine.master for machine in self.all[:3])
        self.remote = Database(f"kudu://{self.masters}")
        for machine in self.all:
            machine.commands = self.kudu_commands(machine) if kind == "kudu" else self.nyala_commands(machine)
            self.callback(machine.kill)

    def nyala_commands(self, machine):
        ports = [address.partition(":")[2] for address in (machine.master, machine.tablet_server)]
        join = [] if machine is self.all[0] else ["--join", self.all[0].master]
        return [[BINARY, "serve", machine.folder, "--master-port", ports[0], "--tserver-port", ports[1], *join]]

    def kudu_commands(self, machine):
        flags = [*REAL_KUDU_FLAGS, "--never_fsync", "--log_preallocate_segments=false"]
        return [
            [kudu_home() / f"bin/kudu-{role}", f"--fs_wal_dir={machine.folder}-{role}", *own_flags, *flags]
            for role, *own_flags in (
                ("master", f"--rpc_bind_addresses={machine.master}", f"--master_addresses={self.masters}"),
                ("tserver", f"--rpc_bind_addresses={machine.tablet_server}", f"--tserver_master_addrs={self.masters}"),
            )
        ]

    def start(self, machines):
        for machine in machines:
            machine.start()

        def is_healthy():
            command = [kudu_home() / "bin/kudu", "cluster", "ksck", self.masters]
            report = subprocess.run(command, env=kudu_environment(), capture_output=True, text=True, check=False)
            started = [machine for machine in self.all if machine.processes]
            return report.returncode == 0 and all(machine.tablet_server in report.stdout for machine in started)

        wait_until(is_healthy, "the cluster is healthy")

    def partitions(self, table):
        return [(leader, replicas) for *_, leader, replicas in self.remote.rows(f"show partitions {table}")]

    def leader_of(self, table):
        """Of its first tablet."""
        by_address = {machine.tablet_server: machine for machine in self.all}
        return wait_until(lambda: by_address.get(self.partitions(table)[0][0]), "the tablet has a leader")

    @contextlib.contextmanager
    def without(self, machine, how):
        machine.signal(how)
        try:
            yield
        finally:
            machine.kill()
            self.start([machine])


@pytest.fixture(scope="module", params=["nyala", "kudu"] if os.environ.get("NYALA_KUDU_CLUSTER") else ["nyala"])
def cluster(request, tmp_path_factory):
    with Machines(request.param, tmp_path_factory.mktemp(request.param), 3) as machines:
        machines.start(machines.all)
        yield machines


def create(cluster, replicas=3, tablets=2):
    """The table numbers its rows, so one that is written twice shows."""
    name = f"t{uuid.uuid4().hex[:8]}"
    cluster.remote.sql(f"""
        create table {name} (id bigint non unique primary key, text string) partition by hash partitions {tablets}
        tblproperties ('kudu.num_tablet_replicas' = '{replicas}')""")
    return name


def shell(target):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([BINARY, "sql", target, "--format", "csv"], text=True, bufsize=1, **pipes)


def ask(session, sql):
    """The statements end with a query of one value."""
    session.stdin.write(f"{sql};\n")
    lines = [session.stdout.readline() for _ in range(2)]
    assert all(lines), session.stderr.read()
    return lines[1].strip()


def change_replicas(cluster, table, count):
    cluster.remote.sql(f"alter table {table} set tblproperties ('kudu.num_tablet_replicas' = '{count}')")
    definition = cluster.remote.value(f"show create table {table}")
    assert (f"'kudu.num_tablet_replicas' = '{count}'" in definition) == (count > 1)
    wait_until(lambda: {replicas for _, replicas in cluster.partitions(table)} == {count}, f"there are {count}")
    assert cluster.remote.rows(f"select count(*), sum(id) from {table}") == [(100, 4950)]


def test_one_replica_becomes_three(cluster):
    table = create(cluster, replicas=1)
    cluster.remote.sql(f"insert into {table} select i, 'x' from range(100) r(i)")
    assert [replicas for _, replicas in cluster.partitions(table)] == [1, 1]
    change_replicas(cluster, table, 3)
    assert {leader for leader, _ in cluster.partitions(table)} <= {one.tablet_server for one in cluster.all}
    too_many = f"alter table {table} set tblproperties ('kudu.num_tablet_replicas' = '5')"
    assert "not enough live tablet servers" in cluster.remote.error(too_many)


def test_the_number_of_replicas_may_be_even_and_may_fall(tmp_path):
    with Machines("nyala", tmp_path, 4) as cluster:
        cluster.start(cluster.all[:3])
        cluster.start(cluster.all[3:])
        table = create(cluster, replicas=1)
        Database(f"kudu://{cluster.all[3].master}").sql(f"insert into {table} select i, 'x' from range(100) r(i)")
        for count in (2, 4, 1):
            change_replicas(cluster, table, count)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "stop"])
def test_a_session_outlasts_the_only_server_that_it_was_told_of(cluster, how):
    table = create(cluster)
    victim = cluster.leader_of(table)
    insert = f"insert into {table} select i, 'x' from range(100) r(i); select count(*) from {table}"
    with shell(f"kudu://{victim.master}") as session:
        assert ask(session, insert) == "100"
        with cluster.without(victim, how):
            assert ask(session, insert) == "200"
            wait_until(lambda: cluster.leader_of(table) is not victim, "the master has heard of the new leader")


def test_a_write_outlasts_its_leader(cluster):
    table, rows = create(cluster), 600_000
    victim = cluster.leader_of(table)
    with shell(str(cluster.remote)) as writer, shell(str(cluster.remote)) as watcher:
        writer.stdin.write(f"insert into {table} select i, 'row ' || i from range({rows}) r(i);\n")
        while ask(watcher, f"select count(*) from {table}") == "0":
            assert writer.poll() is None, writer.stderr.read()
        with cluster.without(victim, signal.SIGKILL):
            assert ask(writer, f"select count(*) from {table}") == str(rows)
    assert cluster.remote.rows(f"select count(*), count(distinct id) from {table}") == [(rows, rows)]


def test_a_scan_that_loses_its_server_says_so(cluster):
    table, rows = create(cluster), 20_000
    cluster.remote.sql(f"insert into {table} select i, repeat('x', 2000) from range({rows}) r(i)")
    victim = cluster.leader_of(table)
    with shell(str(cluster.remote)) as reader:
        ids = [ask(reader, f"select id, text from {table}").partition(",")[0]]
        with cluster.without(victim, signal.SIGKILL):
            reader.stdin.close()
            ids += [line.partition(",")[0] for line in reader.stdout]
            errors = reader.stderr.read()
            assert len(set(ids)) == len(ids)
            assert len(ids) == rows if reader.wait() == 0 else "part of the way through; run it again" in errors
            assert cluster.remote.value(f"select count(distinct id) from {table}") == rows


def cpu_ticks(process):
    with open(f"/proc/{process.pid}/stat") as figures:
        return int(figures.read().rpartition(")")[2].split()[11])


def test_a_query_that_has_shown_nothing_starts_again(cluster):
    table, rows = create(cluster), 20_000
    cluster.remote.sql(f"insert into {table} select i, repeat('x', 2000) from range({rows}) r(i)")
    victim = cluster.leader_of(table)
    with shell(str(cluster.remote)) as reader:
        assert ask(reader, "select 1") == "1"
        before = cpu_ticks(reader)
        reader.stdin.write(f"select count(distinct sha256(repeat(text, 3) || id)) from {table};\n")
        while cpu_ticks(reader) < before + 10:
            time.sleep(0.01)
            assert reader.poll() is None, reader.stderr.read()
        with cluster.without(victim, signal.SIGKILL):
            assert ask(reader, "") == str(rows)
