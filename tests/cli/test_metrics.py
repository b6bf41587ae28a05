"""Metrics, their history, and the web port itself."""

import socket
import urllib.parse

import pytest
from clustering import Cluster, serve_cluster
from conftest import run_nyala
from scraping import (
    AWKWARD_NAME,
    WORKLOAD_COUNTS,
    create,
    fetch,
    get,
    get_json,
    has_counts,
    role_metrics,
    table_sums,
    values,
    web_address,
    workload,
)
from serving import kudu, kudu_json, serve, wait_until

WRITE = "handler_latency_kudu_tserver_TabletServerService_Write"
SCAN = "handler_latency_kudu_tserver_TabletServerService_Scan"


def sql(server, text):
    return run_nyala("sql", f"kudu://{server.address}", "--format=csv", stdin=text).stdout


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    """Tests leave its tables as they are."""
    with serve(tmp_path_factory.mktemp("metrics") / "db", "--metrics_history_step_sec=1") as server:
        sql(server, create("t") + workload("t") + create(AWKWARD_NAME, 2) + "CREATE DATABASE other;")
        yield server


def test_counters_equal_the_work_done_and_start_again_at_a_restart(tmp_path):
    with serve(tmp_path / "db") as server:
        sql(server, create("t") + workload("t"))
        before = table_sums(server, "t")
        assert {name: before[name] for name in WORKLOAD_COUNTS} == WORKLOAD_COUNTS
        calls = role_metrics(server, "tabletserver")
        sql(server, "INSERT INTO t VALUES (-1, 0); INSERT INTO t VALUES (-2, 0); SELECT v FROM t WHERE v = 3")
        after, now = table_sums(server, "t"), role_metrics(server, "tabletserver")
        assert after["scans_started"] - before["scans_started"] == 3
        assert after["scanner_rows_returned"] - before["scanner_rows_returned"] == 31
        assert now[WRITE]["total_count"] - calls[WRITE]["total_count"] == 2
        assert now[SCAN]["total_count"] - calls[SCAN]["total_count"] == 3
        assert (now["tablets_num_running"], now["num_raft_leaders"], now["active_scanners"]) == (3, 3, 0)
        order = ["min", "percentile_75", "percentile_95", "percentile_99", "percentile_99_9", "percentile_99_99", "max"]
        times = [now[WRITE][field] for field in order]
        assert times == sorted(times) and times[0] > 0
        server.kill()
    with serve(tmp_path / "db") as server:
        sums = wait_until(lambda: (s := table_sums(server, "t"))["live_row_count"] == 1059 and s, "it has replayed")
        assert sums["rows_upserted"] == sums["rows_deleted"] == 0
        run_nyala("compact", f"kudu://{server.address}")
        sums = table_sums(server, "t")
        assert sums["num_rowsets_on_disk"] == 3 and sums["merge_debt_bytes"] == 0
        assert sums["on_disk_size"] >= sums["on_disk_data_size"] + sums["on_disk_history_size"] > 0
        assert role_metrics(server, "tabletserver")["flush_duration"]["total_count"] >= 3


def test_the_catalog_and_the_machine(worked):
    master = role_metrics(worked, "master")
    counts = {"num_tables": 2, "num_tablets": 5, "num_databases": 2, "num_raft_leaders": 1, "live_tablet_servers": 1}
    assert counts.items() <= master.items() and master["catalog_memory_bytes"] > 0
    assert 0 < master["memory_usage"] < master["host_memory_used_bytes"] < master["host_memory_total_bytes"]
    assert 0 < master["host_cpu_busy_time"] <= master["host_cpu_total_time"]
    assert 0 < master["host_disk_used_bytes"] < master["host_disk_total_bytes"]
    (table,) = get_json(worked, "/metrics?types=table&ids=&attributes=table_name,script&metrics=column_count")
    assert values(table) == {"column_count": 2}


def test_parameters_filter_by_substring_in_any_case(worked):
    def names(query):
        return {(entity["type"], name) for entity in get_json(worked, f"/metrics?{query}") for name in values(entity)}

    assert names("metrics=S_INSERT,raft_LEAD") == {("tablet", "rows_inserted"), ("server", "num_raft_leaders")}
    assert names("types=DIR&level=warn") == {("directory", "is_full"), ("directory", "is_failed")}
    assert names("level=warn") < names("level=info") < names("level=debug") == names("level=what") == names("")
    assert get(worked, "/jsonmetricz?ids=nothing") == "[]"
    assert "\n" not in get(worked, "/metrics?compact=1")
    (entity,) = get_json(worked, f"/metrics?metrics={WRITE}&include_raw_histograms=1&include_schema=1")
    histogram = values(entity)[WRITE]
    assert sum(histogram["counts"]) == histogram["total_count"] > 0 and histogram["unit"] == "microseconds"


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/metrics?attributes=table_name", 400, "pairs"),
        ("/metrics?ids=" + "a," * 300, 400, "more than 256"),
        ("/prometheus?by=column", 400, "table or tablet"),
        ("/api/history", 400, "series="),
        ("/api/history?series=rows_lost", 400, "no metric"),
        ("/api/history?series=" + "x" * 500, 400, "no metric"),
        ("/api/history?series=" + "up," * 65, 400, "64 series"),
        (f"/api/history?series={WRITE}", 400, ".p9999"),
        ("/api/history?series=rows_inserted.p99", 400, "no histogram"),
        ("/api/history?series=up&seconds=soon", 400, "seconds"),
        ("/api/history?series=up&server=ff", 404, "no server"),
    ],
    ids=range(11),
)
def test_bad_requests_are_explained(worked, path, status, message):
    found, text = fetch(web_address(worked), path)
    assert found == status and message in text, text


def test_names_stay_text(worked):
    assert table_sums(worked, AWKWARD_NAME)["merged_entities_count_of_tablet"] == 2
    label = 'table="<script>\\"a\\\\b\'\\n}é"'
    assert f"\nnyala_tablet_is_leader{{{label}}} 2\n" in get(worked, "/prometheus?by=table")
    assert get(worked, "/prometheus").count(f"\nnyala_tablet_is_leader{{{label},tablet=") == 2
    assert "script" not in get(worked, "/metrics_prometheus")


def history(server, series, **more):
    return get_json(server, "/api/history?" + urllib.parse.urlencode({"series": series, "seconds": 600, **more}))


def test_history_has_rates_and_values_by_table(worked):
    def points(series, **more):
        found = history(worked, series, **more)
        (server,) = found["servers"]
        assert len(server["series"][series]) == len(found["times"]) == 600
        return [point for point in server["series"][series] if point is not None]

    wait_until(lambda: points("is_leader")[-1:] == [5], "a step has the last table")
    wait_until(lambda: points(f"{WRITE}.rate")[-1] == points("rows_inserted")[-1] == 0, "the work is in the past")
    assert points("live_row_count", table="t")[-1] == points("live_row_count")[-1] == 1057
    assert max(points("rows_inserted", table="t")) > 0
    assert set(points("rows_inserted", table=AWKWARD_NAME)) == {0} and points("rows_inserted", table="none") == []
    assert min(points(f"{WRITE}.p99", table="t")) > 0
    for metric in get_json(worked, "/api/metric-definitions"):
        assert points(metric["name"] + (".rate" if metric["kind"] == "histogram" else "")), metric


def test_a_cluster_counts_on_every_replica_and_shows_the_loss_of_a_server(tmp_path):
    with serve_cluster(tmp_path, 3, "--metrics_history_step_sec=1") as cluster:
        cluster.sql(create("t", 4, 3) + workload("t"))
        servers = [node.server for node in cluster.nodes]
        wait_until(lambda: all(has_counts(server, "t") for server in servers), "all replicas have the counts")
        wait_until(
            lambda: sum(role_metrics(server, "tabletserver")["num_raft_leaders"] for server in servers) == 4,
            "each tablet has one leader",
        )
        assert all(get(server, "/readyz") == "OK" for server in servers)
        listed = kudu_json("tserver", "list", cluster.masters, "--columns=http-addresses")
        assert {row["http-addresses"] for row in listed} == {web_address(server) for server in servers}

        def leading():
            alive = [role_metrics(node.server, "master") for node in cluster.nodes if node.is_running]
            return next((metrics for metrics in alive if metrics["num_raft_leaders"]), {})

        whole = {"live_masters": 3, "live_tablet_servers": 3, "catalog_connections": 3}
        wait_until(lambda: whole.items() <= leading().items(), "the master has heard from all")

        def count_updates():
            return sum(role_metrics(server, "master")["catalog_update_duration"]["total_count"] for server in servers)

        assert wait_until(count_updates, "the table's creation is timed") == 1
        assert leading()["handler_latency_kudu_master_MasterService_TSHeartbeat"]["total_count"] > 0
        assert all(role_metrics(server, "master")["heartbeat_round_trip"]["total_count"] for server in servers)

        cluster.nodes[2].kill()
        cluster.sql("INSERT INTO t SELECT range, 0 FROM range(2000, 2100)")
        weakened = {"live_tablet_servers": 2, "registered_tablet_servers": 3, "tablets_under_replicated": 4}
        wait_until(lambda: weakened.items() <= leading().items(), "the master misses the server")
        # Each election and snapshot adds an entry to those of the insert, but they stay fewer than a tablet's new rows.
        assert max(table_sums(server, "t")["replica_lag_entries"] for server in servers[:2]) in range(1, 20)

        def last_rows():
            found = history(servers[1], "live_row_count")["servers"]
            return {row["id"]: (row["error"] is None, row["series"]["live_row_count"][-1]) for row in found}

        wanted = {node.id: (True, 1157) if node.is_running else (False, None) for node in cluster.nodes}
        wait_until(lambda: last_rows() == wanted, "each server's history has the new rows")


def test_a_consumers_lag(tmp_path):
    with serve(tmp_path / "db") as server:
        sql(server, create("t"))
        position = role_metrics(server, "master")["wall_clock"] - 100_000_000 << 12
        kudu("table", "set_extra_config", server.address, "t$changes", "nyala.consumer.slow", position)
        (consumer,) = get_json(server, "/metrics?types=consumer")
        assert (consumer["attributes"]["table_name"], consumer["attributes"]["consumer"]) == ("t", "slow")
        assert 100 <= values(consumer)["lag"] <= role_metrics(server, "master")["consumer_lag_seconds"] < 1000


def test_merge_debt_grows_while_merges_are_forbidden(tmp_path):
    with serve(tmp_path / "db", "--flush_threshold_secs=0") as server:
        sql(server, create("t", 2) + "ALTER TABLE t SET TBLPROPERTIES ('kudu.table.disable_compaction' = 'true')")
        for flushes in range(1, 5):
            assert table_sums(server, "t")["merge_debt_bytes"] == 0
            sql(server, f"INSERT INTO t SELECT range * 4 + {flushes}, 0 FROM range(100)")
            wait_until(lambda: table_sums(server, "t")["num_rowsets_on_disk"] == 2 * flushes, "a flush")  # noqa: B023
        sums = table_sums(server, "t")
        assert sums["merge_debt_bytes"] == sums["on_disk_data_size"] and sums["rowset_overlap"] == 4
        sql(server, "ALTER TABLE t SET TBLPROPERTIES ('kudu.table.disable_compaction' = 'false')")
        wait_until(lambda: table_sums(server, "t")["merge_debt_bytes"] == 0, "the merges have run")


def test_full_directories_are_counted(tmp_path):
    data = [tmp_path / "a", tmp_path / 'b"']
    with serve(tmp_path / "db", f"--fs_data_dirs={data[0]},{data[1]}") as server:
        metrics = role_metrics(server, "tabletserver")
        assert metrics["data_dirs_full"] == 0
        assert metrics["data_dirs_space_available_bytes"] < metrics["host_disk_total_bytes"]
        kudu("master", "set_flag", server.address, "fs_data_dirs_reserved_bytes", 2**60)
        wait_until(lambda: role_metrics(server, "tabletserver")["data_dirs_full"] >= 2, "the directories are full")
        assert f'nyala_directory_is_full{{directory="{tmp_path}/b\\""}} 1\n' in get(server, "/prometheus")


def test_a_server_without_its_cluster_is_alive_but_not_ready(tmp_path):
    with Cluster(tmp_path) as cluster:
        master = cluster.new_node("master")
        server = cluster.new_node("tserver", f"--tserver_master_addrs={master.address}").start().server
        wait_until(lambda: "has not joined" in fetch(web_address(server), "/readyz")[1], "it has started")
        assert fetch(web_address(server), "/readyz")[0] == 503 and get(server, "/healthz") == "OK"
        master.start()
        wait_until(lambda: fetch(web_address(server), "/readyz") == (200, "OK"), "it is ready")
        for each, role in ((server, "kudu.tabletserver"), (master.server, "kudu.master")):
            assert [entity["id"] for entity in get_json(each, "/metrics?types=server")] == [role]


def test_the_web_port_is_on_loopback_and_gives_way_if_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with serve(tmp_path / "db", f"--webserver_port={port}") as server:
            assert web_address(server).startswith("127.0.0.1:") and get(server, "/healthz") == "OK"
            assert f"127.0.0.1:{port}, is taken" in server.log
    with serve(tmp_path / "db", f"--webserver_port={port}") as server:
        assert web_address(server) == f"127.0.0.1:{port}"


@pytest.mark.parametrize("flag", ["--nowebserver_enabled", "--webserver_require_spnego", "--webserver_password_file=f"])
def test_there_is_no_web_port_if_it_is_unwanted_or_must_be_protected(tmp_path, flag):
    with serve(tmp_path / "db", flag) as server:
        assert "bound_http_addresses" not in server.info and sql(server, "SELECT 1 AS n") == "n\n1\n"
