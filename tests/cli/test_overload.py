"""Real servers under more load than their memory holds. Only what is counted is asserted, never how long it took."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clustering import Cluster, kudu_cluster
from scraping import role_metrics

MIB = 1 << 20
LIMIT = 128 * MIB
TABLE = "CREATE TABLE t (id BIGINT PRIMARY KEY, text STRING)"


def assert_within_limit(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    is_sanitized = os.environ.get("NYALA_SANITIZED")  # Its shadow memory counts too.
    assert is_sanitized or int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 <= LIMIT


@pytest.mark.parametrize(("limit_mb", "starts"), [(3, False), (4, True), (-1, True)])
def test_a_tablets_limit_must_hold_the_largest_message(tmp_path, limit_mb, starts):
    with Cluster(tmp_path, f"--tablet_transaction_memory_limit_mb={limit_mb}", "--rpc_max_message_size=4194304") as one:
        if starts:
            assert "have no effect" not in one.add().log
            return
        result = subprocess.run(one.new_node("both").command, capture_output=True, text=True, timeout=60, check=False)
        assert result.returncode != 0
        assert "--tablet_transaction_memory_limit_mb is 3, which is less than --rpc_max_message_size" in result.stderr


def test_three_replicas_stay_within_their_memory_under_32_writers(tmp_path):
    writers, rows = 32, 10_000  # 215 MiB in all.

    def insert(number):
        ids = f"range({number * rows}, {(number + 1) * rows}) AS r(i)"
        cluster.sql(f"INSERT INTO t SELECT i, repeat(md5(i::VARCHAR), 22) FROM {ids}")

    with kudu_cluster(tmp_path, 1, 3, f"--memory_limit_hard_bytes={LIMIT}") as cluster:
        cluster.sql(TABLE)
        servers = [node for node in cluster.nodes if node.role == "tserver"]
        with ThreadPoolExecutor(writers) as threads:
            results = [threads.submit(insert, number) for number in range(writers)]
            results[0].result()
            servers[0].pause()
            results[writers // 2].result()
            servers[0].resume()
            while not all(result.done() for result in results):
                cluster.sql("SELECT max(text) FROM t")
            for result in results:
                result.result()
        cluster.await_health()
        assert cluster.sql("SELECT count(*), sum(strlen(text)) FROM t") == [f"{writers * rows},{writers * rows * 704}"]
        for node in servers:
            assert_within_limit(node.server)
            assert "dropped entries" not in node.log
        metrics = [role_metrics(node.server, "tabletserver") for node in servers]
        assert sum(each["admission_wait_time"]["total_count"] for each in metrics) > 0
        for each in metrics:
            assert each["writes_waiting"] == 0 and each["admission_rejections"] <= each["rpcs_queue_overflow"]
