"""Bytes that rot under real servers: found by a query or by the scrub, and healed from a peer if there is one."""

import re

import pytest
from clustering import Cluster, kudu_cluster, serve_cluster
from conftest import run_nyala
from serving import kudu, serve, wait_until

ROWS = 60000
TOTALS = "select count(*), sum(hash(id, text) % 1000) from t"
CREATE = "create table t (id bigint primary key, text string) tblproperties ('kudu.num_tablet_replicas' = '{}')"
FILL = f"insert into t select range, md5(range::varchar) from range({ROWS})"
FLUSH_AT_ONCE = "--flush_threshold_secs=0"
SCRUB_ALWAYS = "--scrub_period_sec=0"
NO_SCRUB = "--scrub_bytes_per_sec=0"
CATALOG = "0" * 32


def flip(path, share=0.5):
    """In place, as a disk would. Returns the damaged contents."""
    with path.open("r+b") as file:
        offset = int(path.stat().st_size * share)
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))
    return path.read_bytes()


def holds(path, contents):
    try:
        return path.read_bytes() == contents
    except FileNotFoundError:
        return False


def largest_file(directory, tablet="*"):
    return max(directory.glob(f"tablets/{tablet}/*.rows"), key=lambda path: path.stat().st_size)


def one_file_database(directory):
    run_nyala("sql", directory, f"{CREATE.format(1)}; {FILL}")
    run_nyala("compact", directory)
    return largest_file(directory)


def grow_to_three(cluster):
    """Returns the table's totals, and its one file on each node. No node has read a page of it."""
    first = cluster.new_node("both")
    file = one_file_database(first.directory).relative_to(first.directory)
    totals = run_nyala("sql", first.directory, "--format=csv", TOTALS).stdout.splitlines()[1:]
    first.start().await_log("Serving ")
    cluster.add(), cluster.add()
    cluster.sql("alter table t set tblproperties ('kudu.num_tablet_replicas' = '3')")
    files = [node.directory / file for node in cluster.nodes]
    wait_until(lambda: all(file.exists() for file in files), "the tablet is copied")
    cluster.await_health()
    return totals, files


def await_healing(cluster, files, sound):
    wait_until(lambda: all(holds(file, sound) for file in files), "every copy of the file is sound")
    cluster.await_health()


def test_a_scan_that_meets_rot_goes_to_another_replica_and_the_leader_is_replaced(tmp_path):
    with Cluster(tmp_path, NO_SCRUB) as cluster:
        totals, files = grow_to_three(cluster)
        sound = files[0].read_bytes()
        flip(files[0], 0.01)
        assert cluster.sql(TOTALS) == totals
        assert f"segment {files[0]}, at byte" in cluster.nodes[0].log
        await_healing(cluster, files, sound)
        assert cluster.sql(TOTALS) == totals


def test_the_stock_client_fails_over_from_rot(tmp_path):
    with Cluster(tmp_path, NO_SCRUB) as cluster:
        _, files = grow_to_three(cluster)
        sound = files[0].read_bytes()
        flip(files[0], 0.9)
        said = kudu("perf", "table_scan", cluster.masters, "t", "--replica_selection=LEADER", "--fault_tolerant")
        assert f"Total count {ROWS}" in said
        await_healing(cluster, files, sound)


def test_a_write_that_meets_rot_is_taken_by_another_leader(tmp_path):
    with Cluster(tmp_path, NO_SCRUB) as cluster:
        _, files = grow_to_three(cluster)
        files[0].unlink()
        cluster.sql("upsert into t values (7, 'seven')")
        assert cluster.sql("select text from t where id = 7") == ["seven"]
        cluster.nodes[0].await_log("has failed")
        wait_until(lambda: list(files[0].parent.glob("*.rows")), "the replica is copied back")
        cluster.await_health()


@pytest.mark.parametrize("count", [1, 2])
def test_the_scrub_finds_rot_and_replicas_heal_one_at_a_time(tmp_path, count):
    with Cluster(tmp_path, SCRUB_ALWAYS) as cluster:
        totals, files = grow_to_three(cluster)
        sound = files[0].read_bytes()
        for number, file in enumerate(files[-count:]):
            flip(file, 0.3 + 0.3 * number)
        await_healing(cluster, files, sound)
        assert all("the scrub has found damage" in node.log for node in cluster.nodes[-count:])
        assert cluster.sql(TOTALS) == totals


def test_replicas_that_are_all_damaged_stay_and_serve_what_they_can(tmp_path):
    with Cluster(tmp_path, NO_SCRUB) as cluster:
        _, files = grow_to_three(cluster)
        for node in cluster.nodes:
            node.stop()
        damaged = [flip(file) for file in files]
        for node in cluster.nodes:
            node.flags.remove(NO_SCRUB)
            node.flags.append(SCRUB_ALWAYS)
        for node in cluster.nodes:
            node.start()
        for node in cluster.nodes:
            node.await_log("the scrub has found damage")
        cluster.sql(f"insert into t values ({ROWS}, 'more')")
        assert cluster.sql("select count(*), max(id) from t") == [f"{ROWS + 1},{ROWS}"]
        assert "unreadable: column 'text'" in cluster.nyala("sql", cluster.target, TOTALS, code=1)
        assert [file.read_bytes() for file in files] == damaged


@pytest.mark.parametrize(("start", "counts"), [(serve_cluster, [3]), (kudu_cluster, [3, 1])])
def test_the_catalog_heals_too(tmp_path, start, counts):
    with start(tmp_path, *counts, SCRUB_ALWAYS, FLUSH_AT_ONCE) as cluster:
        cluster.sql(CREATE.format(1))
        for node in cluster.nodes[:2]:
            wait_until(lambda node=node: list(node.directory.glob(f"tablets/{CATALOG}/*.rows")), "it is flushed")
            node.pause()  # Or a merge could replace the files between the listing and the damage.
            folder = node.directory / "tablets" / CATALOG
            damaged = {file: flip(file) for file in folder.glob("*.rows") if file.stat().st_size}
            node.resume()
            node.await_log(f"{CATALOG} has failed")
            wait_until(lambda damaged=damaged: not any(map(holds, damaged, damaged.values())), "it is replaced")
            cluster.await_health()
        assert cluster.sql("select count(*) from t") == ["0"]


def test_with_one_replica_the_error_says_what_is_lost_and_the_rest_is_served(tmp_path):
    file = one_file_database(tmp_path / "db")
    damaged = flip(file)
    with serve(tmp_path / "db") as server:
        target = f"kudu://{server.address}"
        wait_until(lambda: "the scrub has found damage" in server.log, "the first pass finds it")
        said = run_nyala("sql", target, TOTALS, code=1).stderr
        lost = rf"rows (\d+) to (\d+) of {ROWS} rows with keys from \(0\) to \({ROWS - 1}\)"
        found = re.search(rf"{file}.*column 'text' of {lost}, in tablet {file.parent.name} of table 't'", said)
        assert found, said
        first, last = map(int, found.groups())
        rest = (
            f"select count(text) from t where id < {first - 1} union all select count(text) from t where id >= {last}"
        )
        counts = run_nyala("sql", target, "--format=csv", rest).stdout.split()[1:]
        assert sum(map(int, counts)) == ROWS - (last - first + 1)
        assert "unreadable: column 'text'" in kudu("perf", "table_scan", server.address, "t", code=1)
    assert file.read_bytes() == damaged


def test_a_write_that_needs_a_damaged_page_fails_alone(db):
    file = one_file_database(db.path)
    sound = file.read_bytes()
    file.unlink()
    said = run_nyala("sql", db.path, "upsert into t values (7, 'seven')", code=1).stderr
    assert "nothing was written" in said and f"{file} is missing; unreadable: all columns of {ROWS} rows" in said
    run_nyala("sql", db.path, f"insert into t values ({ROWS}, 'more')")
    file.write_bytes(sound)
    said = run_nyala("sql", db.path, "--format=csv", "select count(*), count(*) filter (text = 'seven') from t").stdout
    assert said.splitlines()[1:] == [f"{ROWS + 1},0"]


def test_rot_in_the_log_or_a_manifest_is_mended_from_memory(tmp_path):
    directory = tmp_path / "db"
    with serve(directory, SCRUB_ALWAYS) as server:
        run_nyala("sql", f"kudu://{server.address}", f"{CREATE.format(1)}; {FILL}")
        log = min(directory.glob("wals/*.log"))
        flip(log, 0.1)
        wait_until(lambda: not log.exists(), "the log's file is retired")
        assert f"{log} is damaged" in server.log
        manifest = largest_file(directory).parent / "manifest"
        damaged = flip(manifest)
        wait_until(lambda: not holds(manifest, damaged), "the manifest is written anew")
        server.kill()
    run_nyala("check", directory)
    assert run_nyala("sql", directory, "--format=csv", "select count(text) from t").stdout.split()[1:] == [str(ROWS)]


def test_the_scrub_is_turned_on_at_run_time(tmp_path):
    flip(one_file_database(tmp_path / "db"))
    with serve(tmp_path / "db", NO_SCRUB) as server:
        kudu("master", "set_flag", server.address, "scrub_bytes_per_sec", 1 << 30)
        wait_until(lambda: "the scrub has found damage" in server.log, "it is found")


def test_a_slow_scrub_gets_through_although_its_server_keeps_being_killed(tmp_path):
    flip(one_file_database(tmp_path / "db"), 0.9)
    progress = tmp_path / "db/scrub"
    for starts in range(1, 20):
        before = progress.read_bytes() if progress.exists() else None
        with serve(tmp_path / "db", "--scrub_bytes_per_sec=600000") as server:
            wait_until(lambda before=before: progress.exists() and not holds(progress, before), "it gets further")
            server.kill()
        if "the scrub has found damage" in server.log:
            assert starts > 1
            return
    pytest.fail("it never gets to the end of the file")


def test_writes_stop_at_the_reserve_and_resume(tmp_path):
    """A reserve that is larger than the disk stands in for a disk that fills."""
    with serve_cluster(tmp_path) as cluster:
        cluster.sql(f"{CREATE.format(3)}; insert into t values (0, 'a'); create table spare (id int primary key)")

        def reserve(node, size):
            kudu("master", "set_flag", node.address, "fs_wal_dir_reserved_bytes", size)
            node.await_log("is full" if size else "has room again")

        def is_stored(key):
            """A leader refuses while it believes that its heirs are full too, as one was a moment ago."""
            cluster.nyala("sql", cluster.target, f"insert into t values ({key}, 'b')", code=None)
            return cluster.sql(f"select count(*) from t where id = {key}") == ["1"]

        for number, node in enumerate(cluster.nodes):  # One of them leads.
            reserve(node, 1 << 60)
            wait_until(lambda key=number + 1: is_stored(key), "a full leader has handed over")
            reserve(node, 0)
        for node in cluster.nodes[1:]:
            kudu("master", "set_flag", node.address, "fs_data_dirs_reserved_bytes", 1 << 60)
            wait_until(lambda node=node: node.log.count("is full:") == 2, "it is full again")
        # The leader may hear of it only by this write, which then goes into the reserve.
        cluster.nyala("sql", cluster.target, "upsert into t values (8, 'c')", code=None)
        assert "the disk is full" in cluster.nyala("sql", cluster.target, "upsert into t values (9, 'c')", code=1)
        cluster.sql("drop table spare purge")
        kudu("master", "set_flag", cluster.nodes[1].address, "fs_data_dirs_reserved_bytes", 0)

        def resumes():
            cluster.nyala("sql", cluster.target, "upsert into t values (10, 'd')", code=None)
            return cluster.nyala("sql", cluster.target, "--format=csv", "select max(id) from t").split()[1:] == ["10"]

        wait_until(resumes, "writes resume")
        assert "has failed" not in "".join(node.log for node in cluster.nodes)
