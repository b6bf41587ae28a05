"""Joining, `nyala cluster`, and the servers that a cluster refuses."""

import contextlib
import os
import re
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from browsing import fetch
from clustering import Cluster, kudu_cluster, serve_cluster
from conftest import BINARY
from ports import free_ports
from serving import wait_until

CREATE = "create table t (id int primary key) partition by hash partitions 4; insert into t select * from range(100)"
COUNT = "select count(*) from t"


def refusal_of(node):
    result = subprocess.run(node.command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 1, result.stderr
    return result.stderr.splitlines()[-1]


def test_nodes_join_a_server_and_new_tables_get_three_replicas(tmp_path):
    with Cluster(tmp_path) as cluster:
        first = cluster.add()
        cluster.sql("create table early (id int primary key); insert into early values (1)")
        cluster.add()
        third = cluster.add()
        cluster.await_health()
        cluster.sql(CREATE, third.directory)
        factors = {table["name"]: table["replication_factor"] for table in cluster.status()["tables"]}
        assert factors == {"early": 1, "t": 3}
        cluster.await_health()
        assert "is healthy" in cluster.nyala("cluster", "status", first.directory)

        first.kill()
        third.stop()
        third.start().await_log("Serving ")  # With --join of the first, which is gone.
        assert cluster.sql(COUNT, third.directory) == ["100"]
        wait_until(lambda: not cluster.state_of(first)["live"], "the first is down")
        report = cluster.nyala("cluster", "status", cluster.target, code=None)
        assert re.search(rf"{first.id[:8]} +{first.address} +DOWN", report)
        assert "needs attention" in report
        cluster.nyala("cluster", "status", cluster.target, code=1)


def test_a_new_node_waits_for_a_cluster_that_starts_later(tmp_path):
    with Cluster(tmp_path) as cluster:
        first = cluster.new_node("both")
        second = cluster.new_node("both", f"--join=kudu://localhost:{first.port}").start()
        second.await_log("Connection refused")
        assert "Serving " not in second.log
        first.start()
        second.await_log("Serving ")
        cluster.await_health()


def test_a_database_cannot_join(tmp_path):
    with serve_cluster(tmp_path, 1) as cluster:
        node = cluster.new_node("both", f"--join={cluster.masters}")
        cluster.sql(CREATE, node.directory)
        assert "join" in refusal_of(node)
        assert cluster.sql(COUNT, node.directory) == ["100"]


def test_a_server_of_another_cluster_is_refused(tmp_path):
    with serve_cluster(tmp_path / "a", 2) as ours, serve_cluster(tmp_path / "b", 1) as theirs:
        stray = ours.nodes[1]
        stray.stop()
        stray.flags = [f"--join={theirs.masters}"]
        stray.start()
        for node in [stray, theirs.nodes[0]]:
            node.await_log("another cluster")
            assert ours.status()["cluster_id"] in node.log
        ours.await_health()
        assert len(theirs.status()["servers"]) == 1
        assert stray.log.count("another cluster") <= 2


def test_a_wiped_node_is_refused_until_its_predecessor_is_forgotten(tmp_path):
    with serve_cluster(tmp_path) as cluster:
        cluster.sql(CREATE)
        cluster.await_health()
        node, old_id = cluster.nodes[2], cluster.nodes[2].id
        assert "is running" in cluster.nyala("cluster", "forget", cluster.target, old_id, code=1)
        node.wipe()
        error = refusal_of(node)
        assert old_id in error
        assert "nyala cluster forget" in error
        wait_until(lambda: not cluster.state_of(node)["live"], "the old one is down")
        assert cluster.nyala("cluster", "forget", cluster.target, old_id[:8]) == f"Forgot server {old_id}\n"
        node.start().await_log("Serving ")
        cluster.await_health()
        assert cluster.state_of(node)["replicas"] == 4
        assert cluster.sql(COUNT) == ["100"]


def frame(header, body):
    return struct.pack(">I", 2 + len(header) + len(body)) + bytes([len(header)]) + header + bytes([len(body)]) + body


def test_a_malformed_packet_is_refused(tmp_path):
    negotiation, context = bytes.fromhex("18dfffffffffffffffff01"), bytes.fromhex("18fdffffffffffffffff01")
    method = b"\x0a\x11nyala.PeerService\x12\x07Packets"
    stream = [
        b"hrpc\x09\0\0",
        frame(negotiation, bytes.fromhex("0801 1001 3a020a00")),
        frame(negotiation, bytes.fromhex("1002 1a03007500 22071205504c41494e")),
        frame(context, b""),
        frame(b"\x18\0\x32" + bytes([len(method)]) + method, b""),
        frame(b"\x18\0", b"NYPK" + bytes(80)),
    ]
    with serve_cluster(tmp_path, 1) as cluster:
        node = cluster.nodes[0]
        for port in [node.port, node.tserver_port]:
            with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
                connection.sendall(b"".join(stream))
                assert b"malformed packet: bad checksum" in connection.makefile("rb").read()
        node.await_log("malformed packet: bad checksum")
        cluster.sql(CREATE)


def test_nodes_come_back_under_new_addresses(tmp_path):
    with serve_cluster(tmp_path) as cluster:
        cluster.sql(CREATE)
        first, second, third = cluster.nodes
        first.kill()
        first.move()
        first.start()
        second.await_log(f"server {first.id} is up at {first.tserver_address}")
        wait_until(lambda: cluster.state_of(first)["master"] == first.address, "the master has the new address")
        third.kill()
        cluster.sql("insert into t values (100)")

        for node in cluster.nodes:
            node.kill()
            node.move()
        second.flags = third.flags = [f"--join={first.address}"]
        for node in cluster.nodes:
            node.start()
        cluster.await_health()
        first.kill()
        assert cluster.sql(f"insert into t values (101); {COUNT}") == ["102"]


def test_decommission_empties_a_server(tmp_path):
    with serve_cluster(tmp_path) as cluster:
        cluster.sql(CREATE)
        first = cluster.nodes[0]

        def act(action, *words, code=0):
            return cluster.nyala("cluster", action, cluster.target, *words, code=code)

        assert "no server 'nobody'" in act("decommission", "nobody", code=1)
        assert "add a server" in act("decommission", first.address, code=1)
        cluster.add()
        assert "is being emptied" in act("decommission", first.id, "--no-wait")
        assert "back in service" in act("decommission", first.id, "--cancel")
        assert "is empty" in act("decommission", first.tserver_address)
        state = cluster.state_of(first)
        assert (state["state"], state["replicas"], state["catalog"]) == ("decommissioning", 0, None)
        first.stop()
        wait_until(lambda: not cluster.state_of(first)["live"], "it is down")
        act("forget", first.address)
        cluster.await_health()
        assert cluster.state_of(first) is None
        assert cluster.sql(COUNT) == ["100"]


def test_kudus_flags_form_a_cluster(tmp_path):
    with kudu_cluster(tmp_path, 3, 3, "--local_ip_for_outbound_sockets=127.0.0.1") as cluster:
        cluster.sql(CREATE)
        status = cluster.status()
        assert status["tables"][0]["replication_factor"] == 3
        assert cluster.sql(COUNT, cluster.nodes[-1].directory) == ["100"]
        leader = next(server["id"] for server in status["servers"] if server["catalog"] == "leader")
        next(node for node in cluster.nodes if node.id == leader).kill()
        assert cluster.sql(COUNT) == ["100"]


@contextlib.contextmanager
def cluster_up(folder, port, *options):
    """Yields the process, its target, and the nodes' process ids."""
    command = [BINARY, "cluster", "up", folder, f"--port={port}", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            text = "".join(
                iter(lambda: process.stdout.readline() or pytest.fail("it ended"), "Ctrl-C stops all nodes.\n")
            )
            assert "<title>Dashboard" in fetch(re.search(r"http://\S+", text)[0])[2]
            yield process, re.search(r"kudu://\S+", text)[0], [int(n) for n in re.findall(r"process (\d+)", text)]
        finally:
            process.terminate()


def has_ended(process_id):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return ") Z " in Path(f"/proc/{process_id}/stat").read_text()
    return True


def test_cluster_up(nyala, tmp_path):
    folder, port = tmp_path / "demo", free_ports(8)[1]
    with cluster_up(folder, port) as (process, target, nodes):
        assert target == "kudu://" + ",".join(f"127.0.0.1:{port + 2 * i}" for i in range(3))
        nyala("sql", target, CREATE)
        assert "already holds" in nyala("cluster", "up", folder, f"--port={port}", code=1).stderr
        assert "already in use" in nyala("cluster", "up", tmp_path / "other", f"--port={port}", code=1).stderr
        os.kill(nodes[0], signal.SIGKILL)
        assert process.stdout.readline() == "node1 was ended by signal 9\n"
        nyala("sql", target, "insert into t values (100)")
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0
        assert all(map(has_ended, nodes))
    assert "has 3 nodes" in nyala("cluster", "up", folder, "--nodes=2", code=2).stderr
    with cluster_up(folder, port, "--nodes=4") as (process, target, nodes):
        assert nyala("sql", folder / "node4", COUNT, "--format=csv").stdout.split()[-1] == "101"
        process.kill()
        wait_until(lambda: all(map(has_ended, nodes)), "the nodes have followed")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cluster"], "decommission"),
        (["cluster", "down"], "unknown action 'down'"),
        (["cluster", "forget", "db"], "expected TARGET SERVER"),
        (["cluster", "up", "demo", "--nodes=0"], "--nodes must be from 1 to 16"),
        (["cluster", "up", "demo", "--port=65535"], "--port must be from 2 to 65531"),
        (["cluster", "up", "demo", "--flush_treshold_secs=1"], "unknown flag"),
        (["cluster", "up", "demo", "--memory-limit=200MiB"], "128MiB for each node"),
        (["serve", "db", "--join=a:b"], "--join: 'a:b' is not an address"),
        (["serve", "db", "--master_addresses=a"], "use --join"),
    ],
)
def test_a_wrong_command_line_does_nothing(nyala, tmp_path, arguments, message):
    assert message in nyala(*arguments, code=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_compact_and_check_reach_every_replica(tmp_path):
    with serve_cluster(tmp_path) as cluster:
        cluster.sql(f"{CREATE}; delete from t where id < 50")
        cluster.sql("alter table t set tblproperties ('kudu.table.history_max_age_sec' = '0')")
        cluster.nyala("compact", cluster.target)
        for node in cluster.nodes:
            folders = [folder for folder in (node.directory / "tablets").iterdir() if folder.name != "0" * 32]
            assert [len(list(folder.glob("*.rows"))) for folder in folders] == [1] * 4
        last = cluster.nodes[-1]
        last.stop()
        assert last.tserver_address in cluster.nyala("compact", cluster.target, code=1)
        assert cluster.nyala("check", last.directory).startswith("ok: 1 table")
        assert "one node of a cluster" in cluster.nyala("compact", last.directory, code=1)
        cluster.sql("alter table t set tblproperties ('kudu.table.history_max_age_sec' = '600')")
        assert cluster.sql(COUNT) == ["50"]


def test_a_database_is_no_cluster(nyala, tmp_path):
    nyala("sql", tmp_path / "db", CREATE)
    assert "holds other files" in nyala("cluster", "up", tmp_path / "db", code=2).stderr
    assert "no server holds" in nyala("cluster", "status", tmp_path / "db", code=1).stderr
    assert nyala("help", "cluster", "up").stdout.startswith("Usage: nyala cluster up DIR")
