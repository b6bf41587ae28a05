"""`nyala revert`, on a directory, a server and a cluster."""

import contextlib
import signal
import subprocess

import pytest
from clustering import serve_cluster
from conftest import BINARY, Database
from serving import serve, wait_until

EVERY_TYPE = """
create table t (k bigint, s string, b boolean, i8 tinyint, i16 smallint, i32 int not null default 7, f float, d double,
  d9 decimal(9,2), d18 decimal(18,4), d38 decimal(38,10), day date, ts timestamp, v varchar(5), bin binary,
  primary key (k, s))
partition by hash (s) partitions 2, range (k) (partition values < 2000, partition 2000 <= values);
insert into t select i, 's' || i % 13, i % 2 = 0, i % 100, nullif(i % 7, 0), i,
  case i % 11 when 0 then 'nan' when 1 then 'inf' when 2 then null else i / 4 end::float,
  case i % 9 when 0 then 'nan' when 1 then '-0.0' when 2 then null else i::double end,
  i / 4, i / 8, i * 1000000007, date '2020-01-01' + i::int, timestamp '2020-01-01' + to_seconds(i),
  nullif('é' || i % 5, 'é0'), unhex('00ff') from range(6000) r(i);
create tag before;
update t set d = 0, v = null where k % 2 = 1;
update t set i16 = 1, bin = '', f = null, b = not b, d38 = 0, i32 = -1 where k % 3 = 0;
delete from t where k % 5 = 0;
insert into t (k, s) select i, 's' || i % 13 from range(0, 9000, 10) r(i);
alter table t add column later int default 5;
update t set later = 6 where k % 7 = 0;
"""
SMALL = "create table t (k int primary key, n int); insert into t values (1, 1), (2, 2); create tag before;"


@pytest.fixture(params=["embedded", "served", "cluster"])
def target(request, db, tmp_path):
    if request.param == "cluster":
        with serve_cluster(tmp_path / "cluster") as cluster:
            yield Database(cluster.target)
    else:
        with serve(db.path) if request.param == "served" else contextlib.nullcontext():
            yield db


def contents(db, *options):
    return db.run("export", "t", "-", "--format=jsonl", *options).stdout


def test_every_type_goes_back_at_one_timestamp_and_forth_again(target):
    target.sql(EVERY_TYPE)
    old, new = contents(target, "--as-of=before"), contents(target)
    counts = target.run("diff", "t", "now", "before", "--count").stdout.strip()
    *shown, more, verdict = target.run("revert", "t", "--to=before", "--dry-run").stdout.splitlines()
    assert len(shown) == 10 and more.startswith("... and ") and verdict.endswith(counts)

    done, advice = target.run("revert", "t", "--to=before").stdout.splitlines()
    assert done.endswith(counts) and contents(target) == old
    position = advice.split()[-1]
    assert target.value(f"select count(distinct _ts) from t$changes where _ts >= {position}") == 1
    assert "Nothing to revert" in target.run("revert", "t", "--to=before").stdout
    target.run("revert", "t", "--to", position)
    assert contents(target) == new


def test_automatic_ids_come_back(db):
    db.sql("create table t (k int, n int, non unique primary key (k)); insert into t values (1, 1), (1, 2), (2, 3)")
    old = contents(db)
    db.sql("create tag before; delete from t where n = 1; update t set n = 9 where k = 2; insert into t values (1, 4)")
    db.run("revert", "t", "--to=before")
    assert contents(db) == old


def test_a_revert_that_would_be_late_writes_nothing(db):
    db.sql(
        """create table t (k int primary key, seq int, n int) tblproperties ('nyala.table.sequence_column' = 'seq');
        insert into t values (1, 1, 1), (2, 1, 2); create tag before; update t set n = 0"""
    )
    assert "2 updated" in db.run("revert", "t", "--to=before").stdout
    db.sql("update t set n = 0; delete from t (k, seq) values (2, 5)")
    assert "nothing was reverted: some old rows would lose" in db.run("revert", "t", "--to=before", code=1).stderr
    assert db.rows("from t") == [(1, 1, 0)]
    db.sql("update t set seq = 2")
    assert "would lose" in db.run("revert", "t", "--to=before", "--dry-run", code=1).stderr
    db.sql("alter table t set tblproperties ('nyala.table.sequence_column' = '')")
    db.run("revert", "t", "--to=before")
    assert db.rows("from t order by k") == [(1, 1, 1), (2, 1, 2)]


@pytest.mark.parametrize("served", [False, True])
def test_expired_rows_come_back_for_good_once_expiry_is_unset(db, served):
    def expire_by(column, seconds):
        return f"""alter table t set tblproperties (
                   'nyala.table.expiry_column' = '{column}', 'nyala.table.expire_after_sec' = '{seconds}');"""

    db.sql("create table t (k int primary key, seen date); insert into t values (1, '2020-01-01'); create tag before")
    with serve(db.path) if served else contextlib.nullcontext():
        db.sql(expire_by("seen", 60))
        db.run("compact")
        assert db.rows("from t") == []
        assert "expire again" in db.run("revert", "t", "--to=before", "--dry-run").stderr
        db.sql(expire_by("", ""))
        assert db.run("revert", "t", "--to=before").stderr == ""
        db.run("compact")
        assert db.rows("select k from t") == [(1,)]


def test_a_time_that_cannot_be_meant_changes_nothing(db):
    db.sql(
        SMALL + "alter table t set tblproperties ('kudu.table.history_max_age_sec' = '0'); delete from t where k = 1"
    )
    db.run("compact")
    for options, code, reason in [
        ([], 2, "--to must say"),
        (["--to=befor"], 2, "has no tag 'befor'"),
        (["--to=2226-01-01"], 1, "is in the future"),
        (["--to=2001-01-01"], 1, "has expired"),
    ]:
        assert reason in db.run("revert", "t", *options, code=code).stderr
    assert db.rows("from t") == [(2, 2)]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_revert_that_is_cut_short_is_all_or_nothing(db, ending):
    rows = 400000
    db.sql(f"create table t primary key (k) partition by hash partitions 4 as select i k, i n from range({rows}) r(i)")
    db.sql("create tag before; update t set n = -1")

    def has_logged():
        with open(f"/proc/{process.pid}/io") as counts:
            return process.poll() is not None or int(counts.read().split()[3]) > 1 << 20

    with subprocess.Popen([BINARY, "revert", db.path, "t", "--to=before"], stdout=subprocess.DEVNULL) as process:
        wait_until(has_logged, "some rows are staged")
        process.send_signal(ending)
    assert db.value("select count(*) from t where n = -1") in (0, rows)
