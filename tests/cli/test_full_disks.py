"""A really small volume fills. The stock tool writes numbered batches, each in one call to one tablet."""

import collections
import contextlib
import json
import re

import pytest
from clustering import Cluster
from disks import CrampedNode, Volume, long
from serving import kudu, run_kudu, wait_until

VOLUME_MIB = 16
BATCH_ROWS = 2000
COLUMNS = 50  # Of random numbers, so that a batch is most of a MiB.


class Loader:
    def __init__(self, cluster, name, replicas):
        self.cluster, self.name = cluster, name
        self.stored, self.refused = set(), set()
        columns = ", ".join(f"c{i} bigint not null" for i in range(COLUMNS))
        properties = f"tblproperties ('kudu.num_tablet_replicas' = '{replicas}')"
        cluster.sql(f"create table {name} (id bigint primary key, {columns}) {properties}")

    def write(self):
        """Returns None, or what the tool says if the batch is not acknowledged."""
        number = len(self.stored) + len(self.refused)
        flags = [f"--table_name={self.name}", "--num_threads=1", f"--num_rows_per_thread={BATCH_ROWS}"]
        flags += [f"--seq_start={number * BATCH_ROWS}", "--use_random_non_pk", "--show_first_n_errors=1"]
        result = run_kudu("perf", "loadgen", self.cluster.masters, *flags, "--timeout_ms=10000")
        (self.refused if result.returncode else self.stored).add(number)
        return result.stdout + result.stderr if result.returncode else None

    def write_until_refused(self):
        for _ in range(10 * VOLUME_MIB):
            if refusal := self.write():
                return refusal
        pytest.fail("the volume never fills")

    def assert_refused(self):
        assert "the disk is full" in self.write_until_refused()

    def await_writes(self):
        wait_until(lambda: self.write() is None, "writes resume")
        for _ in range(3):
            assert self.write() is None

    def count_batches(self, table):
        """The tool reads whatever its replica has, and a full follower is behind."""
        scanned = kudu("table", "scan", self.cluster.masters, table, "--columns=id", "--replica_selection=LEADER")
        return collections.Counter(int(key) // BATCH_ROWS for key in re.findall(r"int64 id=(\d+)", scanned))

    def assert_batches(self):
        """Those that were acknowledged are whole, and no other is torn."""
        counts = self.count_batches(self.name)
        assert self.stored <= set(counts) <= self.stored | self.refused
        assert set(counts.values()) == {BATCH_ROWS}
        lines = self.cluster.sql(f"select id // {BATCH_ROWS}, count(*) from {self.name} group by 1")
        assert dict(map(int, line.split(",")) for line in lines) == counts
        feed = self.cluster.nyala("changes", self.cluster.target, self.name, "--from=0", "--format=csv")
        ids = (int(line.split(",")[2]) for line in feed.splitlines()[1:])
        assert collections.Counter(key // BATCH_ROWS for key in ids) == counts
        assert self.count_batches(f"{self.name}$changes") == counts
        assert self.cluster.sql(f"select count(*) from {self.name}$changes") == [str(counts.total())]


@contextlib.contextmanager
def cramped_cluster(folder, cramped, roomy=0):
    with contextlib.ExitStack() as stack:
        volumes = [stack.enter_context(Volume(folder / f"volume{i}", VOLUME_MIB)) for i in range(cramped)]
        cluster = stack.enter_context(Cluster(folder, "--auto_rebalancing_enabled=false"))
        for i, volume in enumerate(volumes):
            joins = [f"--join={node.address}" for node in cluster.nodes[:1]]
            cluster.nodes.append(CrampedNode(folder / f"cramped{i}", volume, [*cluster.flags, *joins]))
            cluster.nodes[-1].start().await_log("Serving ")
        for _ in range(roomy):
            cluster.add()
        cluster.await_health()
        yield cluster


def restart(nodes, how):
    for node in nodes:
        getattr(node, how)()
    for node in nodes:
        node.start()


def assert_replicas_agree(cluster):
    cluster.await_health()
    cluster.await_ksck()
    kudu("cluster", "ksck", cluster.masters, "--checksum_scan")


SIZES = pytest.mark.parametrize("count", [1, pytest.param(3, marks=long)])


@SIZES
def test_writes_fill_the_volume_and_a_drop_frees_it(tmp_path, count):
    with cramped_cluster(tmp_path, count) as cluster:
        other, table = Loader(cluster, "other", count), Loader(cluster, "numbered", count)
        for _ in range(7):
            assert other.write() is None
        table.assert_refused()
        for how in "kill", "stop":
            table.assert_batches()
            restart(cluster.nodes, how)
            table.assert_refused()
        table.assert_batches()
        other.assert_batches()
        kudu("table", "delete", cluster.masters, "other")
        table.await_writes()
        table.assert_batches()
        assert_replicas_agree(cluster)


@long
@SIZES
def test_another_program_takes_the_last_byte(tmp_path, count):
    with cramped_cluster(tmp_path, count) as cluster:
        other, table = Loader(cluster, "other", count), Loader(cluster, "numbered", count)
        assert other.write() is None and table.write() is None
        for node in cluster.nodes:
            node.volume.fill()
        table.assert_refused()
        for _ in range(40):  # More snapshots than the logs' own reserves could hold.
            cluster.sql("select count(*) from numbered")
        table.assert_batches()
        for node in cluster.nodes:
            node.kill()
            node.volume.fill()
        for node in cluster.nodes:
            node.start()
        table.assert_batches()
        table.assert_refused()
        kudu("table", "delete", cluster.masters, "other")
        for node in cluster.nodes:
            node.volume.remove_ballast()
        table.await_writes()
        table.assert_batches()
        assert_replicas_agree(cluster)


@long
@pytest.mark.parametrize("role", ["leader", "follower"])
def test_one_full_server_of_three_stops_no_writes_and_catches_up(tmp_path, role):
    with cramped_cluster(tmp_path, 1, roomy=2) as cluster:
        cramped, table = cluster.nodes[0], Loader(cluster, "numbered", 3)
        assert table.write() is None
        make_leader(cluster, cramped if role == "leader" else cluster.nodes[1])
        cramped.volume.fill()
        table.write()  # A leader may refuse one, while it hands over.
        table.await_writes()
        restart([cramped], "kill")
        table.await_writes()
        table.assert_batches()
        cramped.volume.remove_ballast()
        assert_replicas_agree(cluster)
        cluster.nodes[1].kill()
        table.await_writes()
        table.assert_batches()


@long
def test_a_write_that_only_the_leader_has_room_for_does_not_block_snapshot_reads(tmp_path):
    with cramped_cluster(tmp_path, 3) as cluster:
        (leader, *followers), table = cluster.nodes, Loader(cluster, "numbered", 3)
        assert table.write() is None
        make_leader(cluster, leader)
        table.assert_batches()
        for node in followers:
            node.volume.fill()
        table.assert_refused()
        table.assert_batches()
        for node in followers:
            node.volume.remove_ballast()
        table.await_writes()
        table.assert_batches()
        assert_replicas_agree(cluster)


def make_leader(cluster, node):
    def leads():
        text = kudu("cluster", "ksck", cluster.masters, "--ksck_format=json_compact", code=None)
        (tablet,) = json.loads(text, strict=False)["tablet_summaries"]
        if tablet["master_cstate"].get("leader_uuid") == node.id:
            return True
        kudu("tablet", "leader_step_down", cluster.masters, tablet["id"], f"--new_leader_uuid={node.id}", code=None)
        return False

    wait_until(leads, f"{node.directory} leads")
