"""Each cause that `nyala doctor` knows is produced, seen named, and where it can be, mended."""

import contextlib
import errno
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest
from browsing import read_page
from clustering import Cluster, serve_cluster
from conftest import BINARY, run_nyala
from diagnosing import await_all_well, diagnose, named
from disks import CrampedNode, SpreadNode, Volume
from scraping import create, get_json, table_sums
from serving import kudu, serve, wait_until

BY_GROUP = "(g int, k int, primary key (g, k)) partition by hash (g) partitions 4"
BY_KEY = "(g int, k int, primary key (g, k)) partition by hash (k) partitions 4"
RANGES = "range (g) (partition values < 1, partition 1 <= values < 2, partition 2 <= values)"


def sql(target, text):
    run_nyala("sql", target, stdin=text)


@contextlib.contextmanager
def repeating(target, statement):
    """Runs it over and over, in one session, until the block ends."""
    session = subprocess.Popen([BINARY, "sql", target], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)

    def feed():
        with contextlib.suppress(BrokenPipeError):
            while True:
                session.stdin.write(f"{statement};\n".encode())

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        session.kill()
        session.wait()
        feeder.join()
        session.stdin.close()


def subjects(findings, *keys):
    return sorted(tuple(finding[key] for key in keys) for finding in findings)


def await_on_dashboard(server, *phrases):
    wait_until(lambda: all(map(read_page(server, "/").text.__contains__, phrases)), f"the dashboard says {phrases}")


@pytest.fixture
def server(tmp_path):
    with serve(tmp_path / "db") as running:
        yield running


@pytest.fixture
def spread(tmp_path):
    """A master, and a tablet server whose disks can be made bad."""
    with Cluster(tmp_path.resolve()) as cluster:
        cluster.new_node("master", "--default_num_replicas=1").start()
        flags = ["--memory_limit_hard_bytes=268435456", "--fs_stall_timeout_ms=0"]
        node = SpreadNode(cluster.folder / "spread", [f"--tserver_master_addrs={cluster.masters}", *flags])
        cluster.nodes.append(node.start())
        cluster.await_health()
        cluster.sql("create table t (k bigint primary key, v string); insert into t values (0, 'the first row')")
        await_all_well(cluster.target)
        yield cluster.target, node
        node.mend()


def log_of(node):
    (root,) = [wal for wal in node.wals if any(b"the first row" in file.read_bytes() for file in wal.glob("wals/*"))]
    return root


def data_of(node):
    (root,) = [data for data in node.datas if any(data.glob("tablets/*"))]
    return root


def test_dead_servers_and_what_they_take_with_them(tmp_path):
    with serve_cluster(tmp_path, 3) as cluster:
        cluster.sql(create("triple", 3, 3) + create("single", 6, 1))
        first, second, third = cluster.nodes
        target = f"kudu://{first.address}"
        await_all_well(target)

        third.kill()
        wanted = [("dead-server", third.address), ("unavailable-tablets", "single"), ("under-replication", "triple")]
        wait_until(lambda: sorted((f["cause"], f["server"] or f["table"]) for f in diagnose(target)) == wanted, wanted)
        assert "add a tablet server" in named(target, "under-replication")[0]["remedy"]
        assert diagnose(cluster.target)[0]["severity"] == "critical"

        second.pause()
        assert (
            "1 of the 3"
            in wait_until(lambda: [f for f in diagnose(target) if "No master" in f["text"]], "none leads")[0]["text"]
        )
        assert subjects(named(target, "dead-server"), "server") == sorted([(second.address,), (third.address,)])

        second.resume()
        third.start()
        await_all_well(target)


def test_a_master_alone(tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.new_node("master").start()
        named(cluster.target, "no-tablet-server")
        cluster.new_node("tserver", f"--tserver_master_addrs={cluster.masters}").start()
        await_all_well(cluster.target)


def busiest_tablet(server, table, metric):
    entities = get_json(server, f"/metrics?types=tablet&attributes=table_name,{table}&metrics={metric}")
    return max(entities, key=lambda entity: entity["metrics"][0]["value"])["id"]


@pytest.mark.parametrize(
    ("shape", "advice"),
    [
        (BY_GROUP, "hashes more of its key"),
        (f"(g int, k int, primary key (g, k)) partition by {RANGES}", "hash buckets"),
    ],
    ids=["hash", "range"],
)
def test_a_hot_tablet(server, shape, advice):
    target = server.directory
    sql(target, f"create table hot {shape}; create table even {BY_KEY}, {RANGES}")
    with repeating(target, ";".join(f"upsert into {t} select 1, range from range(20000)" for t in ("hot", "even"))):
        (finding,) = named(target, "hot-tablet", 1)
    assert (finding["table"], finding["tablet"]) == ("hot", busiest_tablet(server, "hot", "rows_upserted"))
    assert "rows a second" in finding["text"] and "PARTITION" in finding["text"] and advice in finding["remedy"]
    await_all_well(target, 1)


def test_a_tablet_that_all_read(server):
    sql(server.directory, f"create table t {BY_GROUP}; insert into t select range, 0 from range(100)")
    with repeating(server.directory, "select * from t where g = 7"):
        (finding,) = named(server.directory, "hot-tablet", 1)
    assert finding["tablet"] == busiest_tablet(server, "t", "scans_started") and "scans a second" in finding["text"]


def test_a_skewed_tablet(db):
    rows = "select if(range < 1200000, 1, range), range from range(1400000)"
    db.sql(f"create table skewed {BY_GROUP}; insert into skewed {rows}")
    db.sql(f"create table even {BY_KEY}, {RANGES}; insert into even select 1, range from range(4400000)")
    assert subjects(diagnose(db), "cause", "table") == [("skewed-tablet", "skewed")]
    with serve(db.path) as server:
        assert subjects(named(db, "skewed-tablet"), "tablet") == [(busiest_tablet(server, "skewed", "live_row_count"),)]


@pytest.mark.parametrize(
    ("rule", "words"), [("throttle 10000 write", "for each sync"), ("hang 0 sync", "kept a request waiting")]
)
def test_a_slow_disk_for_the_log(spread, rule, words):
    target, node = spread
    root = log_of(node)
    node.set_rule(f"{rule} {root}")
    with repeating(target, "upsert into t values (1, 'a')"):
        (finding,) = named(target, "slow-disk", 2)
        await_on_dashboard(node.server, "Needs attention", f"{root} on {node.address}", words, finding["remedy"])
        node.mend()
    assert (finding["server"], finding["directory"]) == (node.address, str(root)) and words in finding["text"]
    await_all_well(target, 1)
    await_on_dashboard(node.server, "Healthy")


def test_a_slow_disk_for_data_and_the_overload_that_follows(spread):
    target, node = spread
    node.hang(data_of(node), "sync")
    upsert = "upsert into t select hash(random()) // 2, md5(range::text) from range(100000)"
    with repeating(target, f"set atomic = false; {upsert}"):  # A large commit would itself wait for the disk.
        (slow,) = named(target, "slow-disk")
        assert slow["directory"] == str(data_of(node)) and "log" not in slow["remedy"]
        (finding,) = named(target, "overload", 2)
        await_on_dashboard(node.server, f"Writes wait for admission on {node.address}")
        node.mend()
    assert finding["server"] == node.address and "Flushes do not keep up" in finding["remedy"]
    await_all_well(target, 1)


def test_a_failed_disk(spread):
    target, node = spread
    root = log_of(node)
    node.fail(root, 5)
    (finding,) = named(target, "failed-disk")
    assert (finding["server"], finding["directory"], finding["severity"]) == (node.address, str(root), "critical")
    assert subjects(named(target, "failed-replicas"), "server", "table") == [(node.address, "t")]
    node.mend()
    node.stop()
    node.start()
    await_all_well(target)


def test_a_damaged_tablet_of_a_directory(db):
    db.sql(create("t", 2) + "insert into t select range, 0 from range(100)")
    db.run("compact")
    folder = max((db.path / "tablets").iterdir())
    shutil.rmtree(folder)
    assert subjects(diagnose(db), "cause", "table", "tablet") == [("failed-replicas", "t", folder.name)]


def test_a_full_disk(tmp_path):
    with Volume(tmp_path / "volume", 128) as volume, Cluster(tmp_path) as cluster:
        node = CrampedNode(tmp_path / "node", volume, [])
        cluster.nodes.append(node.start())
        cluster.sql(create("t"))
        await_all_well(cluster.target)
        volume.fill()
        assert subjects(named(cluster.target, "full-disk"), "server", "directory") == [
            (node.address, f"{volume.path}/db")
        ]
        volume.remove_ballast()
        await_all_well(cluster.target)


def test_a_disk_that_refuses_flushes_is_full_though_it_shows_room(spread):
    """As under a quota, or without inodes."""
    target, node = spread
    root = data_of(node)
    node.fail(root, errno.ENOSPC, "write")
    with repeating(target, "upsert into t select hash(random()) // 2, md5(range::text) from range(100000)"):
        assert subjects(named(target, "full-disk"), "directory") == [(str(root),)]
        await_on_dashboard(node.server, f"{root} is full")
        node.mend()


def test_merge_debt(server):
    target = server.directory
    kudu("master", "set_flag", server.address, "flush_threshold_secs", 0)
    sql(target, create("t", 2) + "alter table t set tblproperties ('kudu.table.disable_compaction' = 'true')")
    for flushes in range(1, 10):
        assert diagnose(target) == []
        sql(target, f"insert into t select range * 10 + {flushes}, 0 from range(100)")
        wait_until(lambda: table_sums(server, "t")["num_rowsets_on_disk"] == 2 * flushes, "a flush")  # noqa: B023
    (finding,) = diagnose(target)
    assert (finding["cause"], finding["table"]) == ("merge-debt", "t")
    assert "9 rowsets" in finding["text"] and "disable_compaction" in finding["remedy"]
    await_on_dashboard(server, "Table 't' owes", finding["remedy"])
    run_nyala("compact", target)
    assert diagnose(target) == []


def test_a_consumer_that_pins_history(tmp_path):
    with serve_cluster(tmp_path, 3) as cluster:
        cluster.sql(create("t", 2, 3) + "alter table t set tblproperties ('kudu.table.history_max_age_sec' = '60')")
        for consumer, lag in (("busy", 100), ("gone", 7200)):
            position = int((time.time() - lag) * 1e6) << 12
            cluster.sql(f"alter table t$changes set tblproperties ('nyala.consumer.{consumer}' = '{position}')")
        assert subjects(named(cluster.target, "pinned-history"), "table", "consumer") == [("t", "gone")]
        cluster.sql("drop consumer gone on t")
        await_all_well(cluster.target)


def with_clock(offset):
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return {**os.environ, "LD_PRELOAD": str(library), "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


@pytest.mark.parametrize(
    ("offset", "severity", "words"), [("+4", "warning", "ahead of"), ("-60", "critical", "behind")]
)
def test_clock_skew(tmp_path, offset, severity, words):
    with Cluster(tmp_path) as cluster:
        cluster.new_node("master").start()
        right, wrong = (cluster.new_node("tserver", f"--tserver_master_addrs={cluster.masters}") for _ in range(2))
        right.start()
        await_all_well(cluster.target)
        said = run_nyala("doctor", cluster.target, "--seconds=0", env=with_clock(offset), code=1).stdout
        assert f"The clock of this machine is {offset[1:]}.0 s {words} the others" in said
        wrong.environment = with_clock(offset)
        wrong.start()
        (finding,) = named(cluster.target, "clock-skew")
        assert (finding["server"], finding["severity"]) == (wrong.address, severity)
        assert f"{offset[1:]}.0 s {words}" in finding["text"]


def test_too_many_tablets(server):
    sql(server.directory, "".join(create(f"t{i}", 1000) for i in range(10)))
    await_all_well(server.directory)
    sql(server.directory, "create table straw (k int primary key)")
    (finding,) = named(server.directory, "too-many-tablets")
    assert finding["server"] == server.address and "10001 replicas" in finding["text"]
