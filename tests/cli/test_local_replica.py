"""nyala local_replica cmeta: reading and repairing the Raft state of a stopped server."""

import pytest
from clustering import serve_cluster
from conftest import run_nyala
from serving import wait_until

CATALOG = "0" * 32
STRANGER = "e" * 32


def cmeta(directory, *words, code=0):
    return run_nyala("local_replica", "cmeta", *words, f"-fs_wal_dir={directory}", code=code)


def tablets_in(directory):
    return sorted(path.name for path in (directory / "tablets").iterdir())


def peers_by_tablet(directory):
    lines = cmeta(directory, "print_replica_uuids", ",".join(tablets_in(directory))).stdout.splitlines()
    pairs = [line.removeprefix("tablet: ").split(", peers: ") for line in lines]
    return {tablet: set(peers.split()) for tablet, peers in pairs}


def contents(directory):
    return {path: path.read_bytes() for path in directory.glob("tablets/*/*")}


def test_a_table_is_recovered_from_one_survivor_of_three(tmp_path):
    with serve_cluster(tmp_path) as cluster:
        first, second, survivor = cluster.nodes
        cluster.sql("""create table t (id bigint primary key) partition by hash partitions 4
                       tblproperties ('kudu.num_tablet_replicas' = '3');
                       insert into t select range from range(1000)""")
        cluster.await_health()
        everyone = {node.id for node in cluster.nodes}
        # With one of the others gone, a write is acknowledged only once the survivor has it, and all before it.
        first.wipe()
        cluster.sql("insert into t select range from range(1000, 2000); create database d")
        directory, itself = survivor.directory, f"{survivor.id}:{survivor.tserver_address}"
        tablets = tablets_in(directory)
        assert "in use" in cmeta(directory, "rewrite_raft_config", CATALOG, itself, code=1).stderr
        second.wipe()
        survivor.kill()
        assert len(tablets) == 5
        assert peers_by_tablet(directory) == dict.fromkeys(tablets, everyone)

        before, listed = contents(directory), ",".join(tablets)
        for words, error in [
            ([f"{listed},{STRANGER}", itself], f"has no replica of tablet {STRANGER}"),
            ([listed, f"{first.id}:{first.address}"], f"must include this server, {survivor.id}"),
            ([listed, itself, itself], "named twice"),
        ]:
            assert error in cmeta(directory, "rewrite_raft_config", *words, code=1).stderr
        assert contents(directory) == before

        assert "warning" in cmeta(directory, "rewrite_raft_config", tablets[1], itself, f"{STRANGER}:[::1]:7").stderr
        assert peers_by_tablet(directory)[tablets[1]] == {survivor.id, STRANGER}
        assert cmeta(directory, "rewrite_raft_config", listed, itself).stderr == ""
        assert before.items() <= contents(directory).items()
        assert len(list(directory.glob("tablets/*/*.pre_rewrite.*"))) == 6
        cmeta(directory, "set_term", tablets[1], 1000)
        assert "higher than current term 1000" in cmeta(directory, "set_term", tablets[1], 1000, code=1).stderr
        assert peers_by_tablet(directory) == {tablet: {survivor.id} for tablet in tablets}

        survivor.start()
        cluster.sql("insert into t select range from range(2000, 3000)")
        assert cluster.sql("select count(*), sum(id) from t") == ["3000,4498500"]

        for lost in (first, second):
            cluster.nyala("cluster", "forget", cluster.target, lost.id)
        newcomers = [cluster.add(), cluster.add()]
        wait_until(lambda: all(tablets_in(node.directory) == tablets for node in newcomers), "they have every tablet")
        cluster.await_health()
        # Until the newcomers know that both of them vote, neither can be elected without the survivor.
        cluster.await_ksck(",".join(node.address for node in [survivor, *newcomers]))
        survivor.wipe()
        assert cluster.sql("select count(*), sum(id) from t") == ["3000,4498500"]


def test_a_database_in_no_cluster_is_read_but_not_rewritten(tmp_path):
    directory = tmp_path / "db"
    run_nyala("sql", directory, "create table t (id int primary key); insert into t values (1)")
    peers = peers_by_tablet(directory)
    (itself,) = peers[CATALOG]
    assert len(peers) > 1 and all(members == {itself} for members in peers.values())
    refusal = cmeta(directory, "rewrite_raft_config", CATALOG, f"{itself}:a:1", f"{STRANGER}:b:1", code=1)
    assert "is in no cluster" in refusal.stderr
    for tablet in peers:
        run_nyala("local_replica", "cmeta", "set_term", tablet, 77, "--fs_wal_dir", directory, "-fs_data_dirs=unused")
    run_nyala("sql", directory, "insert into t values (2)")
    assert run_nyala("sql", directory, "--format=csv", "select sum(id) as n from t").stdout == "n\n3\n"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["dump", CATALOG], "unknown action 'cmeta dump'"),
        (["print_replica_uuids"], "takes ID,ID,..."),
        (["print_replica_uuids", ",,"], "no tablet identifiers"),
        (["print_replica_uuids", "../x"], "'../x' is not a tablet id"),
        (["print_replica_uuids", f"{CATALOG},{CATALOG}"], "named twice"),
        (["rewrite_raft_config", CATALOG], "1 to 10 of UUID:HOST:PORT"),
        (["rewrite_raft_config", CATALOG, *[f"{STRANGER}:a:1"] * 11], "1 to 10 of UUID:HOST:PORT"),
        *[(["rewrite_raft_config", CATALOG, peer], "bad peer") for peer in (STRANGER, f"{STRANGER}:a", "x:a:1")],
        *[(["set_term", CATALOG, term], "invalid term") for term in ("0", "+1", "1x", "", "9" * 30)],
        (["set_term", f"{CATALOG},{STRANGER}", "1"], "takes one tablet"),
    ],
)
def test_a_wrong_command_line_is_refused(tmp_path, words, error):
    assert error in cmeta(tmp_path, *words, code=2).stderr


def test_the_directory_must_be_a_servers(tmp_path):
    assert "--fs_wal_dir" in run_nyala("local_replica", "cmeta", "print_replica_uuids", CATALOG, code=2).stderr
    cmeta(tmp_path / "none", "set_term", CATALOG, 5, code=1)
    assert list(tmp_path.iterdir()) == []
