"""Real servers under more load than their memory holds. Only what is counted is asserted, never how long it took."""

import json
import os
import re
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clustering import Cluster, kudu_cluster
from scraping import role_metrics
from serving import kudu, tablet_server_of, wait_until
from wire import RefusedError, connect, describe_table, field

MIB = 1 << 20
LIMIT = 128 * MIB
TABLET_SERVICE = b"kudu.tserver.TabletServerService"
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


def ksck(cluster):
    return json.loads(kudu("cluster", "ksck", cluster.masters, "--ksck_format=json_compact"), strict=False)


def leader_of(cluster, name):
    (tablet,) = (tablet for tablet in ksck(cluster)["tablet_summaries"] if tablet["table_name"] == name)
    return next(node for node in cluster.nodes if node.id == tablet["master_cstate"]["leader_uuid"])


def write_request(cluster, first_id, mib, shares_text=False):
    """Inserts into `t` rows of 32 KiB each."""
    size, count = 32 << 10, int(mib * 32)
    tablet, columns = describe_table(cluster.masters, b"t")
    rows = b"".join(
        struct.pack("<3Bq2Q", 1, 3, 0, first_id + i, 0 if shares_text else i * size, size) for i in range(count)
    )
    text = os.urandom(size // 2 * (1 if shares_text else count)).hex().encode()
    schema = field(1, columns["id"]) + field(1, columns["text"])
    return field(1, tablet) + field(2, schema) + field(3, field(2, rows) + field(3, text))


def test_an_expired_write_times_out_and_is_not_told_to_retry(tmp_path):
    with Cluster(tmp_path) as cluster:
        node = cluster.add()
        cluster.sql(TABLE)
        # Its deadline counts from its first byte, and 32 MiB do not arrive within a millisecond.
        with (
            connect(tablet_server_of(node.server)) as call,
            pytest.raises(RefusedError, match="the write.*deadline passed"),
        ):
            call(TABLET_SERVICE, b"Write", write_request(cluster, 0, 32), field(10, 1))
        assert cluster.sql("SELECT count(*) FROM t") == ["0"]


def test_the_largest_requests_stay_within_the_limit_and_larger_ones_are_refused(tmp_path):
    writers, rounds, mib = 3, 2, 7.9

    def write(number):
        with connect(leader.address) as call:
            for turn in range(rounds):
                request = write_request(cluster, (number * rounds + turn) * 1000, mib)
                wait_until(lambda request=request: is_stored(call, request), "it is stored")

    def is_stored(call, request):
        try:
            return call(TABLET_SERVICE, b"Write", request)
        except RefusedError as refusal:
            assert re.search("retry|try again", str(refusal))
            return False

    with kudu_cluster(tmp_path, 1, 3, f"--memory_limit_hard_bytes={LIMIT}") as cluster:
        cluster.sql(TABLE)
        leader = leader_of(cluster, "t")
        with connect(leader.address) as call:
            with pytest.raises(
                RefusedError, match="over 8388608 bytes, the most that this server.*memory limit allows"
            ):
                call(TABLET_SERVICE, b"Write", write_request(cluster, 0, 49))
            with pytest.raises(RefusedError, match="send fewer at a time"):
                call(TABLET_SERVICE, b"Write", write_request(cluster, 0, 120, shares_text=True))
        with ThreadPoolExecutor(writers) as threads:
            list(threads.map(write, range(writers)))
        assert cluster.sql("SELECT count(*) FROM t") == [f"{writers * rounds * int(mib * 32)}"]
        for node in cluster.nodes[1:]:
            assert_within_limit(node.server)
