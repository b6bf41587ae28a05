"""Faults that users of comparable stores have met, as undo, expiry and backups meet them: signed zeros, slow readers
and a clock that jumps. Each runs in a directory, on a server and on three replicas."""

import contextlib
import json
import math
import os
import signal
import subprocess
import time

import pyarrow.parquet
import pytest
from clustering import Cluster
from conftest import BINARY, Database, run_nyala
from disks import with_faults
from serving import wait_until, with_fake_clock

SCANNER_LIFETIME_SECONDS = 3


class Site(Database):
    """A directory, or that many nodes. Only the first node, or else each command, gets `environment`."""

    def __init__(self, cluster, node_count, environment=None):
        self.cluster, self.environment = cluster, None if node_count else environment
        if node_count:
            first = cluster.new_node("both")
            first.environment = {**os.environ, **(environment or {})}
            first.start().await_log("Serving ")
            for _ in range(node_count - 1):
                cluster.add()
            cluster.await_health()
        super().__init__(cluster.target if node_count else cluster.folder / "db")

    def run(self, command, *arguments, **options):
        return super().run(command, *arguments, env=self.environment, **options)

    def restart(self):
        for node in self.cluster.nodes:
            node.kill()
        for node in self.cluster.nodes:
            node.start()


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "site", f"--scanner_ttl_ms={SCANNER_LIFETIME_SECONDS * 1000}") as nodes:
        yield nodes


on_every_shape = pytest.mark.parametrize("node_count", [0, 1, 3])


def negative_ids(rows):
    assert all(row["d"] == row["f"] == 0 for row in rows)
    by_double, by_float = ({row["id"] for row in rows if math.copysign(1, row[name]) < 0} for name in "df")
    assert by_double == by_float
    return by_double


@on_every_shape
def test_zero_keeps_its_sign(cluster, node_count, tmp_path):
    site, folder, file = Site(cluster, node_count), tmp_path / "backups", tmp_path / "t.parquet"
    zero = "case when i = 1 or i between 15000 and 19999 or i >= 20000 and i % 2 = 1 then '-0.0' else '0.0' end"
    site.sql(f"""create table t (id int primary key, d double, f float);
                 insert into t select i, {zero}::double, {zero}::float from range(30000) r(i) where i < 3 or i >= 10000;
                 create tag before""")
    before = {1, *range(15000, 20000), *range(20001, 30000, 2)}
    after = before ^ {1, 2}
    site.run("backup", folder)
    site.sql("update t set d = -d, f = -f where id in (1, 2)")
    assert "0 of them whole; 2 rows" in site.run("backup", folder).stdout

    for step in (lambda: None, lambda: site.run("compact"), site.restart):
        step()
        site.run("export", "t", file)
        assert negative_ids(pyarrow.parquet.read_table(file).to_pylist()) == after
        matched, fed = site.results("""select count(*) n from t where d = 0 and f = 0;
                                       select id from t$changes where _op in (0, 2) and signbit(d) and signbit(f)""")
        assert matched == [{"n": 20003}] and sorted(row["id"] for row in fed) == sorted(before | after)
        changes = [json.loads(line) for line in site.run("diff", "t", "before", "--format=json").stdout.splitlines()]
        assert [negative_ids([change[side] for change in changes]) for side in ("before", "after")] == [{1}, {2}]

    (full,) = folder.glob("000001/*.parquet")
    assert negative_ids(pyarrow.parquet.read_table(full).to_pylist()) == before
    run_nyala("restore", folder, site, "--suffix=2")
    assert "2 updated" in site.run("revert", "t", "--to=before").stdout
    for table, wanted in (("t2", after), ("t", before)):
        assert {key for (key,) in site.rows(f"select id from {table} where signbit(d) and signbit(f)")} == wanted
    site.run("import", "t", file, "--mode=sync")
    assert site.run("diff", "t", "before", "--count").stdout == "0 inserted, 2 updated, 0 deleted\n"


@pytest.mark.parametrize("node_count", [1, 3])
def test_slow_readers_get_every_row(cluster, node_count, tmp_path):
    site, rows = Site(cluster, node_count), 200000
    site.sql(f"create table t primary key (k) as select i k, repeat('x', 100) pad from range({rows}) r(i)")
    site.run("backup", tmp_path / "trial", "--no-hold")
    (piece,) = (tmp_path / "trial").glob("*/*.parquet")
    folder, rules = tmp_path / "backups", tmp_path / "rules"
    rules.write_text(f"hang 0 write {folder}/.unfinished/{piece.name}\n")

    with contextlib.ExitStack() as stack:

        def start(command, *arguments, **options):
            process = subprocess.Popen([BINARY, command, str(site), *arguments], stdout=subprocess.PIPE, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        backup = start("backup", folder, env=with_faults(rules))
        # Its hold is an alter, which fails a scan that is just opening.
        wait_until(lambda: site.rows("show consumers"), "the backup has its snapshot")
        export = ("export", "t", "-", "--format=jsonl")
        readers = [start(*export), start("diff", "t", "2001-01-01"), stopped := start(*export)]
        first_lines = [reader.stdout.readline() for reader in readers]
        stopped.send_signal(signal.SIGSTOP)  # This one cannot even keep its scanner alive.
        site.sql("delete from t where k % 1000 = 999")
        site.run("compact")
        time.sleep(SCANNER_LIFETIME_SECONDS + 1)
        assert backup.poll() is None
        stopped.send_signal(signal.SIGCONT)
        rules.write_text("")
        for reader, first_line in zip(readers, first_lines, strict=True):
            lines = [first_line, *reader.stdout]
            assert (reader.wait(), len(lines), len(set(lines))) == (0, rows, rows)
        assert backup.wait() == 0
    assert sorted(pyarrow.parquet.read_table(folder / "000001" / piece.name)["k"].to_pylist()) == list(range(rows))


def write_across_a_jump(site, statement):
    """A node refuses a time far ahead of its clock, until a packet has brought it such a time."""

    def is_written():
        command = [BINARY, "sql", site.path, f"comment on table t is 'logged'; {statement}"]
        environment = {**os.environ, **(site.environment or {})}
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
        assert result.returncode == 0 or "10 seconds ahead of the clock" in result.stderr, result.stderr
        return result.returncode == 0

    wait_until(is_written, "the nodes have heard of the jump")


@pytest.mark.skipif("NYALA_SANITIZED" in os.environ, reason="libfaketime cannot be preloaded beside ASan")
@on_every_shape
def test_a_jump_of_the_clock_expires_nothing(cluster, node_count, tmp_path, other_db):
    offset, folder = tmp_path / "offset", tmp_path / "backups"

    def set_clock(shift):
        (tmp_path / "next").write_text(shift)
        (tmp_path / "next").replace(offset)

    set_clock("+0")
    site = Site(cluster, node_count, with_fake_clock(FAKETIME_TIMESTAMP_FILE=str(offset), FAKETIME_NO_CACHE="1"))
    history = "'kudu.table.history_max_age_sec' = '1800'"
    site.sql(f"""create table t (id int primary key, seen timestamp) partition by hash partitions 3 tblproperties (
                   {history}, 'nyala.table.expiry_column' = 'seen', 'nyala.table.expire_after_sec' = '16');
                 create table gone (id int primary key) tblproperties ({history});
                 insert into gone values (1); drop table gone""")
    # Its rows are searched for every second, and are due in half an hour.
    due = f"to_timestamp({int(time.time()) + 1800})"
    for number, shift in enumerate(["+0", "+1h", "+0"]):
        set_clock(shift)
        write_across_a_jump(site, f"insert into t select {number * 10} + i, {due} from range(10) r(i)")
        if node_count and shift != "+0":
            time.sleep(1.5)
            # Each snapshot is the first node's time, of which the others hear only with its next packet.
            assert site.results("select sum(id)::int n from t;" * 5) == [[{"n": 190}]] * 5
            site.run("compact")
        elif shift != "+0":
            continue  # A second process under the wrong clock would believe it.
        assert f"{int(number == 0)} of them whole" in site.run("backup", folder, "--no-hold").stdout

    site.restart()
    site.run("compact")
    feed = site.rows("select _ts, _op, list(id order by id) from t$changes group by all order by _ts")
    assert [change[1:] for change in feed] == [(0, list(range(first, first + 10))) for first in (0, 10, 20)]
    if node_count < 3:  # Among three, the node with the wrong clock need not have stamped anything.
        assert (feed[1][0] - feed[0][0]) >> 12 >= 3600 * 10**6
    assert site.value("recall table gone; select count(*) from gone") == 1
    run_nyala("restore", folder, other_db)
    assert other_db.rows("select id from t order by id") == [(key,) for key in range(30)]

    site.sql("create tag latest on t")
    assert "0 inserted, 0 updated, 20 deleted" in site.run("revert", "t", "--to", feed[1][0]).stdout
    assert "20 inserted, 0 updated, 0 deleted" in site.run("revert", "t", "--to=latest").stdout
