"""Tablet copies between real servers."""

from clustering import Cluster
from conftest import run_nyala
from serving import wait_until

TOTALS = "select count(*), sum(hash(id, text) % 1000) from t"


def grow_from_a_directory(cluster, *flags):
    """Returns two nodes, of which the first has a table of about 2 MB in one file, and that file."""
    first = cluster.new_node("both", *flags)
    rows = "select range, md5(range::varchar) from range(100000)"
    run_nyala("sql", first.directory, f"create table t (id bigint primary key, text string); insert into t {rows}")
    run_nyala("compact", first.directory)
    file = max(first.directory.glob("tablets/*/*.rows"), key=lambda path: path.stat().st_size)
    first.start().await_log("Serving ")
    second = cluster.add()
    cluster.await_health()
    return first, second, file


def add_a_replica(cluster):
    cluster.sql("alter table t set tblproperties ('kudu.num_tablet_replicas' = '2')")


def test_a_throttled_copy_goes_on_after_both_servers_are_killed(tmp_path):
    with Cluster(tmp_path) as cluster:
        first, second, file = grow_from_a_directory(cluster, "--tablet_copy_throttler_bytes_per_sec=100000")
        totals = cluster.sql(TOTALS)
        add_a_replica(cluster)
        (part,) = wait_until(lambda: list(second.directory.glob(f"incoming/{file.parent.name}/*.part")), "it begins")
        wait_until(lambda: part.stat().st_size > 20000, "some has arrived")
        second.kill()
        first.kill()
        with part.open("rb") as begun:  # Held open, so that no other file gets its inode.
            first.flags.clear()
            first.start()
            second.start()
            copied = second.directory / file.relative_to(first.directory)
            wait_until(copied.exists, "the copy is installed")
            assert begun.read() == copied.read_bytes() == file.read_bytes()
        cluster.await_health()
        assert cluster.sql(TOTALS) == totals
        assert list((second.directory / "incoming").iterdir()) == []


def test_a_damaged_file_is_named_and_not_copied(tmp_path):
    with Cluster(tmp_path) as cluster:
        first, second, file = grow_from_a_directory(cluster)
        sound = file.read_bytes()
        file.write_bytes(sound[:500000] + bytes([sound[500000] ^ 1]) + sound[500001:])
        add_a_replica(cluster)
        first.await_log(f"cannot be copied from this server: segment {file}")
        copied = second.directory / file.relative_to(first.directory)
        assert not copied.parent.exists()
        with file.open("r+b") as mended:
            mended.write(sound)
        wait_until(copied.exists, "the copy is installed")
        assert copied.read_bytes() == sound
