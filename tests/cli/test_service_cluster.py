"""What EXPLAIN ANALYZE says of scans, alone and across servers; and heavy queries beside Raft."""

import contextlib
import os
import re

import pytest
from clustering import Cluster, serve_cluster
from conftest import run_nyala
from querying import connect
from scraping import get_json, role_metrics, values
from serving import serve, wait_until

PAGE = 1024
LOAD = f"""
    CREATE TABLE t (k INT PRIMARY KEY, v INT) PARTITION BY RANGE (k)
        (PARTITION VALUES < {32 * PAGE}, PARTITION {32 * PAGE} <= VALUES);
    INSERT INTO t SELECT range, range // {PAGE} FROM range({64 * PAGE})"""
HEAVY = [
    "SELECT count(*) FROM (SELECT a.k, b.k, count(*) FROM t a, t b GROUP BY ALL)",
    "SELECT sum(hash(a.k, b.k, c.k)) FROM t a, t b, t c",
]


def load(server, target):
    with connect(server) as session:
        session.execute(LOAD)
    run_nyala("compact", target, "t")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    memory = [f"--sql_memory_limit_bytes={300 << 20}", f"--sql_query_memory_bytes={64 << 20}"]
    flags = ["--sql_port=0", "--auto_rebalancing_enabled=false", *memory]
    with serve_cluster(tmp_path_factory.mktemp("service"), 3, *flags) as running:
        load(running.nodes[0].server, running.target)
        running.await_health()
        yield running


@pytest.fixture(scope="module", params=["alone", "cluster"])
def server(request, tmp_path_factory):
    if request.param == "cluster":
        yield request.getfixturevalue("cluster").nodes[1].server
        return
    with serve(tmp_path_factory.mktemp("alone") / "db", "--sql_port=0") as started:
        load(started, f"kudu://{started.address}")
        yield started


@pytest.mark.parametrize(
    ("test", "tablets", "rows", "pages"),
    [
        ("true", 2, 64 * PAGE, 64),
        ("v = 40", 2, PAGE, 1),
        ("v BETWEEN 30 AND 33", 2, 4 * PAGE, 4),
        ("k = 5000", 1, 1, 1),
        (f"k >= {60 * PAGE + 24}", 1, 4 * PAGE - 24, 4),
    ],
)
def test_explain_analyze_tells_what_was_skipped(server, test, tablets, rows, pages):
    with connect(server) as session:
        plan = "\n".join(row[-1] for row in session.execute(f"EXPLAIN ANALYZE SELECT sum(k + v) FROM t WHERE {test}"))
    told = {name: int(count) for name, count in re.findall(r"(\w+ (?:read|skipped)): (\d+)", plan)}
    assert told == {
        "Tablets read": tablets,
        "Rows read": rows,
        "Rows skipped": 64 * PAGE - rows,
        "Pages read": pages,
        "Pages skipped": 64 - pages,
    }, plan


def test_sessions_go_on_when_their_node_enters_a_cluster(tmp_path):
    with Cluster(tmp_path, "--sql_port=0") as grown, connect(grown.add().server) as session:
        session.execute("CREATE TABLE t (k INT PRIMARY KEY) PARTITION BY HASH PARTITIONS 4; INSERT INTO t VALUES (1)")
        session.execute("CREATE TEMP VIEW v AS SELECT sum(k) FROM t; BEGIN; INSERT INTO t VALUES (2), (4)")
        with connect(grown.add().server) as other:
            session.execute("INSERT INTO t VALUES (8); COMMIT; INSERT INTO t VALUES (16)")
            assert session.execute("FROM v").fetchall() == other.execute("SELECT sum(k) FROM t").fetchall() == [(31,)]


def terms(cluster):
    """Of every replica, those of the catalog among them."""
    return {
        (node.id, replica["id"]): values(replica)["raft_term"]
        for node in cluster.nodes
        for replica in get_json(node.server, "/metrics?types=tablet&metrics=raft_term")
    }


def lowered_threads(node):
    pid = node.server.process.pid
    count, own = 0, os.getpriority(os.PRIO_PROCESS, pid)
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(ProcessLookupError):
            count += os.getpriority(os.PRIO_PROCESS, int(thread)) == min(own + 10, 19)
    return count


def test_heavy_queries_on_every_node_cost_no_election(cluster):
    def on_each(name):
        return [role_metrics(node.server, "tabletserver")[name] for node in cluster.nodes]

    def reports():
        return min(trips["total_count"] for trips in on_each("heartbeat_round_trip"))

    with contextlib.ExitStack() as stack:
        writer = stack.enter_context(connect(cluster.nodes[0].server))
        writer.execute("CREATE TABLE log (k INT PRIMARY KEY) PARTITION BY HASH PARTITIONS 3")
        cluster.await_health()
        before = terms(cluster)
        assert len(before) == 3 * (1 + 2 + 3)
        for node in cluster.nodes:
            for sql in HEAVY * 2:
                stack.enter_context(contextlib.closing(connect(node.server))).pgconn.send_query(sql.encode())
        wait_until(lambda: on_each("sql_queries_running") == [3] * 3, "every turn is taken")
        assert all(lowered_threads(node) >= 3 for node in cluster.nodes)

        # Servers report each second, and an election follows 1.5 s of silence.
        goal, keys = reports() + 4, []

        def has_lasted():
            keys.append(len(keys))
            writer.execute(f"INSERT INTO log VALUES ({keys[-1]})")
            return reports() >= goal and all(on_each("sql_bytes_spilled"))

        wait_until(has_lasted, "the queries have spilled and outlasted some election time-outs")
        assert on_each("sql_queries_running") == [3] * 3
        assert terms(cluster) == before
    assert cluster.sql("SELECT count(*) FROM log") == [str(len(keys))]
