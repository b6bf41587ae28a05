"""Secured clusters through growth, failovers, restarts and changes of keys, with Nyala's client and Kudu's in Java."""

import contextlib
import itertools
import os
import re
import subprocess
import threading
import time
from pathlib import Path

import pytest
from clustering import Cluster, kudu_cluster, serve_cluster
from conftest import BINARY, run_nyala
from kerberos import Kdc
from ports import free_ports
from serving import kudu, kudu_home, serve, wait_until
from wire import decode

CREATE = "create table t (id bigint primary key) partition by hash (id) partitions 3"
SECURED = "--credentials=cluster.pem"
BRIEF_CERTIFICATES = "--ipki_server_cert_expiration_seconds=8"


@pytest.fixture(autouse=True)
def _team(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NYALA_CREDENTIALS", raising=False)
    run_nyala("credentials", "create", "cluster.pem")
    run_nyala("credentials", "issue", "alice", SECURED)


@contextlib.contextmanager
def java_worker():
    """Gives a function that runs one of Worker's lines."""
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{kudu_home().parent}/client/*"]
    command += ["--add-opens=java.base/java.net=ALL-UNNAMED", "--add-opens=java.base/java.nio=ALL-UNNAMED"]
    if "KRB5_CONFIG" in os.environ:
        Path("hosts").write_text("127.0.0.1 127.0.0.1\n")  # Else it asks for a ticket to kudu/localhost.
        command += ["-Djdk.net.hosts.file=hosts", f"-Djava.security.krb5.conf={os.environ['KRB5_CONFIG']}"]
    command.append(Path(__file__).with_name("Worker.java"))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(*words):
            print(*words, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield run


@contextlib.contextmanager
def steady_writes(cluster, login=lambda: []):
    """Each row comes from a new process, and so over new logins. None may fail."""
    stop, failures, written = threading.Event(), [], []

    def write():
        for number in itertools.takewhile(lambda _: not stop.wait(0.1), itertools.count(1000)):
            try:
                run_nyala("sql", cluster.target, *login(), f"upsert into t values ({number})")
                written.append(str(number))
            except AssertionError as failure:
                failures.append(failure)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not failures
    assert written and cluster.sql("select id from t where id >= 1000 order by id") == written


def leader_of(cluster):
    def find():
        leaders = [server["id"] for server in cluster.status()["servers"] if server["catalog"] == "leader"]
        return next((node for node in cluster.nodes if node.id in leaders and node.is_running), None)

    return wait_until(find, "the masters have a leader")


def failed_start(node, *flags):
    result = subprocess.run([*node.command, *flags], capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 1
    return result.stderr


def restart(cluster, node, flags):
    node.stop()
    node.flags = [flag for flag in node.flags if flag.startswith("--join")] + flags
    node.start()
    cluster.await_health()


def test_a_small_team_grows_a_cluster_and_changes_its_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("NYALA_CREDENTIALS", "cluster.pem")
    user = ["--credentials", "alice.credentials"]
    with Cluster(tmp_path / "c", SECURED, BRIEF_CERTIFICATES) as cluster, java_worker() as java:
        cluster.add()
        cluster.nyala("sql", cluster.target, *user, CREATE)
        assert java("insert", cluster.masters, "alice.credentials", 1) == "1"
        cluster.add()
        cluster.add()
        cluster.sql("alter table t set tblproperties ('kudu.num_tablet_replicas' = '3')")
        cluster.await_health()
        assert [server["replicas"] for server in cluster.status()["servers"]] == [3, 3, 3]
        for count, node in enumerate(cluster.nodes, 2):
            assert java("insert", node.address, "alice.credentials", count) == str(count)
        refusal = cluster.nyala("cluster", "forget", cluster.target, cluster.nodes[2].id, "--force", *user, code=1)
        assert "alice" in refusal

        with steady_writes(cluster, lambda: user):
            leader = leader_of(cluster)
            leader.kill()
            leader_of(cluster)
            run_nyala("credentials", "rotate", "cluster.pem")
            leader.start()
            for node in set(cluster.nodes) - {leader}:
                node.await_log("in force: 2")
            run_nyala("credentials", "issue", "alice", "--output=renewed")
            user[1] = "renewed"
            cluster.await_health()
            for node in cluster.nodes:
                node.await_log("a new certificate")
            run_nyala("credentials", "retire", "cluster.pem")
            for node in cluster.nodes:
                node.await_log("in force: 1")
            restart(cluster, leader_of(cluster), list(cluster.flags))
        assert java("insert", cluster.masters, "renewed", 9).isdigit()
        cluster.nyala("sql", cluster.target, "--credentials=alice.credentials", "select * from t", code=1)


def test_only_the_clusters_own_credentials_join_it(tmp_path, monkeypatch):
    monkeypatch.setenv("NYALA_CREDENTIALS", "cluster.pem")
    run_nyala("credentials", "create", "other.pem")
    with Cluster(tmp_path / "c") as cluster:
        first = cluster.add(SECURED)
        for flags, reason in ([], "authenticat"), (["--credentials=other.pem"], "certificate"):
            stranger = cluster.new_node("both", f"--join={first.address}", *flags)
            assert re.search(f"cannot join.*{reason}", failed_start(stranger))
            cluster.nodes.remove(stranger)
        assert len(cluster.status()["servers"]) == 1


def test_a_running_cluster_is_secured_one_node_at_a_time(tmp_path, monkeypatch):
    with serve_cluster(tmp_path / "c") as cluster:
        cluster.sql(CREATE)
        with steady_writes(cluster):
            for node in cluster.nodes:
                restart(cluster, node, [SECURED, "--rpc_authentication=optional", "--rpc_encryption=optional"])
        cluster.sql("delete from t")
        monkeypatch.setenv("NYALA_CREDENTIALS", "cluster.pem")
        with steady_writes(cluster, lambda: ["--credentials=alice.credentials"]):
            for node in cluster.nodes:
                restart(cluster, node, [SECURED])
        monkeypatch.delenv("NYALA_CREDENTIALS")
        assert "authenticat" in cluster.nyala("sql", cluster.target, "select * from t", code=1)


def test_cluster_up_takes_credentials(tmp_path):
    command = [BINARY, "cluster", "up", "demo", f"--port={free_ports(7)[1]}", "--credentials", "cluster.pem"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            target = process.stdout.readline().split()[-1]
            run_nyala("sql", target, "--credentials=alice.credentials", CREATE)
            run_nyala("sql", target, "select * from t", code=1)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert "a server needs the cluster's" in run_nyala(*command[1:-1], "alice.credentials", code=1).stderr


def key_number(path):
    return decode(decode(Path(path).read_bytes())[1][0])[3][0]


def test_the_masters_keys_turn_across_failovers_and_restarts(tmp_path, monkeypatch):
    flags = [
        BRIEF_CERTIFICATES,
        "--tsk_rotation_seconds=6",
        "--authn_token_validity_seconds=300",
        "--authz_token_validity_seconds=2",
        "--tserver_enforce_access_control",
        "--rpc_authentication=required",
        "--superuser_acl=admin",
        "--ipki_private_key_password_cmd=echo first",
        "--tsk_private_key_password_cmd=echo second",
    ]
    with Kdc(tmp_path / "kdc") as kdc:
        for name, value in kdc.kinit("admin").items():
            monkeypatch.setenv(name, value)
        with kudu_cluster(tmp_path / "c", 3, 3, *kdc.server_flags(), *flags) as cluster:
            cluster.sql(CREATE)

            def export(name):
                with java_worker() as exporter:
                    Path(name).touch(0o600)
                    assert exporter("export", cluster.masters, name) == "exported"

            def insert_by_token(name, row):
                with monkeypatch.context() as without_ticket:
                    without_ticket.setenv("KRB5CCNAME", kdc.environment["KRB5CCNAME"])
                    with java_worker() as java:
                        assert java("insert", cluster.masters, name, row).isdigit()
                    cluster.nyala("sql", cluster.target, "--credentials", name, f"insert into t values ({-row})")

            export("early")
            with steady_writes(cluster):
                for _ in range(2):
                    leader = leader_of(cluster)
                    leader.kill()
                    leader_of(cluster).await_log("renewed the cluster's keyring")
                    leader.start()
                    cluster.await_health()
                for node in cluster.nodes:
                    node.await_log("a new certificate")
            export("late")
            assert key_number("late") > key_number("early")
            insert_by_token("early", 1)
            assert sum(node.log.count("made the cluster's certificate") for node in cluster.nodes) <= 1

            for node in cluster.nodes:
                node.kill()
            lone = cluster.nodes[0].start()
            lone.await_log("has a certificate from its cluster")
            for node in cluster.nodes[1:]:
                node.start()
            insert_by_token("late", 2)

            lone.stop()
            wrong = failed_start(lone, "--tsk_private_key_password_cmd=echo third")
            assert "--tsk_private_key_password_cmd does not give" in wrong and "third" not in wrong


def test_a_lone_nodes_keyring_is_hidden_and_becomes_its_clusters(tmp_path):
    run_nyala("sql", "c/node1", CREATE)
    with Cluster(tmp_path / "c", "--rpc_encryption=required") as cluster, java_worker() as java:
        first = cluster.add()
        assert java("export", first.address, "early") == "exported"
        assert "NYKR" not in kudu("remote_replica", "dump", first.tserver_address, "0" * 32, code=1)
        first.stop()
        assert run_nyala("sql", "c/node1", "--format=csv", "select count(*) as n from t").stdout == "n\n0\n"
        first.start()
        for _ in range(3):
            cluster.add()
        cluster.await_health()
        for number, node in enumerate(cluster.nodes):
            assert java("export", node.address, f"from{number}") == "exported"
            assert decode(Path(f"from{number}").read_bytes())[2] == decode(Path("early").read_bytes())[2]
            assert java("insert", cluster.masters, f"from{number}", number) == str(number + 1)


def test_a_users_credentials_expire(tmp_path):
    run_nyala("credentials", "issue", "bob", SECURED, "--valid-for=1s")
    with serve(tmp_path / "db", SECURED) as server:
        time.sleep(2)
        target = f"kudu://{server.address}"
        assert "expired" in run_nyala("sql", target, "--credentials=bob.credentials", "show tables", code=1).stderr
