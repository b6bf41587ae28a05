"""Disks of a running tablet server fail, vanish, return and move. Only what clients and tools see is judged."""

import errno
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from disks import long, open_site
from serving import kudu, wait_until


@pytest.fixture
def site(tmp_path):
    with open_site(tmp_path) as site:
        yield site


def slow(*values):
    return pytest.param(*values, marks=long)


def fail_under_a_write(site, root, start_fault):
    """One shared table is written, and the others on the root stay idle."""
    lost, memberships = site.logged_in(root), site.memberships()
    start_fault()  # No sooner: the server may meet it in a write of its own, and heal before it is looked at.
    site.write({min(lost & site.shared)})
    site.await_loss_of(lost, memberships)
    return lost


def scan_error(site, table):
    return kudu("table", "scan", site.cluster.masters, table, "--timeout_ms=3000", code=1)


@pytest.mark.parametrize(
    ("error", "calls"),
    [("EIO", "write"), slow("ENODEV", "write"), slow("ENXIO", "write"), slow("EROFS", "write"), slow("EIO", "sync")],
)
def test_a_log_that_cannot_be_written_fails_just_its_replicas_and_is_stale_when_it_returns(site, error, calls):
    node, root, number = site.node, site.node.wals[1], getattr(errno, error)
    lost = fail_under_a_write(site, root, lambda: node.fail(root, number, calls))
    listing = kudu("remote_replica", "list", node.address)
    assert str(root) in listing and os.strerror(number) in listing

    site.delete_half(lost & site.shared)
    memberships = site.memberships()
    node.kill()
    node.mend()
    assert site.logged_in(root) == lost
    node.start()
    site.assert_all_is_back(memberships)


@long
def test_a_log_that_hangs_fails_just_its_replicas(tmp_path):
    with open_site(tmp_path, "--fs_stall_timeout_ms=5000") as site:
        root = site.node.wals[1]
        fail_under_a_write(site, root, lambda: site.node.hang(root, "sync"))
        site.node.mend()


def empty(folder):
    shutil.rmtree(folder)
    folder.mkdir()


DAMAGE = {
    "missing": lambda _, root: shutil.rmtree(root),
    "unreadable": lambda node, root: node.fail(root, errno.EIO),
    "forbidden": lambda node, root: node.fail(root, errno.EACCES),
    "unmounted": lambda _, root: empty(root),
    "without its folder of logs": lambda _, root: shutil.rmtree(root / "wals"),
    "with an empty folder of logs": lambda _, root: empty(root / "wals"),
    "with only its spare files": lambda _, root: [file.unlink() for file in root.glob("wals/*.log")],
}


@pytest.mark.parametrize("damage", ["missing", *map(slow, list(DAMAGE)[1:])])
def test_a_wal_root_is_lost_at_a_start_and_later_restored(site, damage, tmp_path):
    node, root = site.node, site.node.wals[0]
    lost, memberships = site.logged_in(root), site.memberships()
    node.kill()
    shutil.copytree(root, tmp_path / "backup")
    DAMAGE[damage](node, root)
    left = sorted(root.rglob("*"))
    node.start()
    site.await_loss_of(lost, memberships)
    assert str(root) in kudu("remote_replica", "list", node.address)
    assert sorted(root.rglob("*")) == left, "it must not be made anew"

    site.delete_half(lost & site.shared)
    memberships = site.memberships()
    node.stop()
    node.mend()
    shutil.rmtree(root, ignore_errors=True)
    (tmp_path / "backup").rename(root)
    for table in lost & site.shared:
        assert sum(table in site.logged_in(each) for each in node.wals) == 2
    node.start()
    site.assert_all_is_back(memberships)


@long
def test_two_logs_that_have_changed_places_under_their_roots_are_not_replayed(site):
    node, (first, second, _) = site.node, site.node.wals
    lost, memberships = site.logged_in(first) | site.logged_in(second), site.memberships()
    node.stop()
    (first / "wals").rename(second / "other")
    (second / "wals").rename(first / "wals")
    (second / "other").rename(second / "wals")
    node.start()
    site.await_loss_of(lost, memberships)


def flush_soon(node):
    kudu("tserver", "set_flag", node.address, "flush_threshold_secs", 0, "--force")


def await_flushes(site):
    flush_soon(site.node)
    wait_until(lambda: all(files_of(site, table) for table in site.tables), "every table has a file")


def files_of(site, table):
    return [file for root in site.node.datas for file in root.glob(f"tablets/{site.tablets[table]}/*.rows")]


def read_replica(site, table, code):
    return kudu("remote_replica", "dump", site.node.address, site.tablets[table], code=code)


@long
@pytest.mark.parametrize("when", ["flush", "start", "idle"])
def test_a_data_disk_fails_just_its_replicas(site, when):
    node, root = site.node, site.node.datas[1]
    lost, memberships = site.stored_in(root), site.memberships()
    if when == "flush":
        node.fail(root, errno.EIO, "write")
        flush_soon(node)
    elif when == "start":
        node.stop()
        node.fail(root, errno.EIO)
        node.start()
    else:
        node.fail(root, errno.EIO)
    site.await_loss_of(lost, memberships)

    site.delete_half(lost & site.shared)
    memberships = site.memberships()
    node.kill()
    node.mend()
    node.start()
    site.assert_all_is_back(memberships)
    assert site.stored_in(root) == lost & site.lone


@long
def test_an_unreadable_file_costs_just_its_replica(site):
    node = site.node
    await_flushes(site)
    node.stop()
    node.start()
    memberships = site.memberships()
    (file,) = files_of(site, "shared0")
    node.fail(file, errno.EIO, "read")
    assert str(file) in read_replica(site, "shared0", code=1)
    wait_until(lambda: site.memberships()["shared0"] != memberships["shared0"], "it is replaced")
    node.mend()
    site.assert_rows(site.tables)
    assert {name for name, index in site.memberships().items() if index != memberships[name]} == {"shared0"}


def count_hung_scans(node):
    """The fault library sleeps in the call, and a scan thread sleeps nowhere else."""
    threads = Path(f"/proc/{node.server.process.pid}/task").iterdir()
    return sum(
        (t / "comm").read_text().startswith("worker") and "nanosleep" in (t / "wchan").read_text() for t in threads
    )


@long
def test_endless_scans_starve_neither_other_tablets_nor_heartbeats(site):
    """They hang in reading a file, so they hold their threads as no scan of any size would."""
    node, cores = site.node, len(os.sched_getaffinity(0))

    def terms():
        return {
            name: max(int(replica["consensus_state"]["term"]) for replica in tablet["replicas"])
            for name, tablet in site.await_whole(site.shared).items()
        }

    await_flushes(site)
    node.stop()
    node.start()
    before, others = terms(), site.tables - {"lone0"}
    (file,) = files_of(site, "lone0")
    node.hang(file, "read")
    with ThreadPoolExecutor(cores) as threads:
        try:
            scans = []
            for count in range(1, cores + 1):
                site.assert_rows(others)  # While any scan thread is left.
                scans.append(threads.submit(site.cluster.sql, "select count(text) from lone0"))
                wait_until(lambda count=count: count_hung_scans(node) == count, "the scan hangs")
            for _ in range(8):  # Several election time-outs.
                site.write(others)
                assert site.cluster.state_of(node)["live"]
                time.sleep(0.5)
            assert not any(scan.done() for scan in scans)
        finally:
            node.mend()
        assert [scan.result() for scan in scans] == [[str(len(site.keys["lone0"]))]] * cores
    assert terms() == before
    site.assert_rows(site.tables)


def flip_a_bit(file):
    contents = bytearray(file.read_bytes())
    contents[contents.index(b" row of ") - 1] ^= 1
    file.write_bytes(contents)


@long
def test_a_bad_page_heals_from_a_peer_or_is_named(site):
    await_flushes(site)
    memberships = site.memberships()
    site.node.stop()
    (lone_file,), (shared_file,) = files_of(site, "lone0"), files_of(site, "shared0")
    flip_a_bit(lone_file)
    flip_a_bit(shared_file)
    site.node.start()
    site.await_whole(site.tables - {"lone0", "shared0"})
    read_replica(site, "shared0", code=None)
    wait_until(lambda: site.memberships()["shared0"] != memberships["shared0"], "the bad replica is replaced")
    assert str(lone_file) in scan_error(site, "lone0")
    site.assert_rows(site.tables - {"lone0"})
    after = site.memberships()
    assert after | {"shared0": 0} == memberships | {"shared0": 0}

    site.node.stop()
    flip_a_bit(lone_file)
    site.node.start()
    site.assert_all_is_back(after)


@long
def test_clients_of_an_only_replica_are_told_which_disk_has_failed(site):
    root = site.node.wals[2]
    table = min(site.logged_in(root) & site.lone)
    site.node.fail(root, errno.EIO, "write")
    written = site.cluster.nyala("sql", site.cluster.target, f"insert into {table} values (-1, 'lost')", code=1)
    read = site.cluster.nyala("sql", site.cluster.target, f"select * from {table}", code=1)
    for error in written, read, scan_error(site, table):
        assert f"{root}/wals/" in error and os.strerror(errno.EIO) in error


@long
def test_roots_may_change_their_order_and_their_paths(site):
    node, memberships = site.node, site.memberships()
    node.kill()
    first, second, third = node.wals
    spare = first.with_name("spare")
    for source, target in (first, spare), (second, first), (spare, second):
        source.rename(target)
    node.wals = [third.rename(third.with_name("new-wal")), first, second]
    node.datas = [root.rename(root.with_name(f"new-{root.name}")) for root in reversed(node.datas)]
    node.directory = node.directory.rename(node.directory.with_name("new-metadata"))
    identity = node.id
    assert node.start().id == identity
    site.assert_all_is_back(memberships)
