"""Tags, `nyala diff`, and dropped tables, on a directory, a server and a cluster."""

import contextlib
import datetime
import json
import subprocess

import pytest
from clustering import serve_cluster
from conftest import BINARY, Database, run_nyala
from serving import kudu, serve, wait_until

CREATE = """create table t (k int primary key, v string, n int) partition by hash partitions 3;
insert into t values (1, 'a', 1), (2, 'it''s', null), (3, 'c', 3), (4, 'd', 4);"""
ROWS = [(1, "a", 1), (2, "it's", None), (3, "c", 3), (4, "d", 4)]
NO_HISTORY = "alter table t set tblproperties ('kudu.table.history_max_age_sec' = '0');"
CHANGE = """update t set n = 5 where k = 1; update t set n = 6, v = null where k = 1; delete from t where k in (2, 3);
insert into t values (3, 'c', 3), (8, 'gone', 8), (9, e'x\\ny', 9); delete from t where k = 8;
update t set n = 0 where k = 4; update t set n = 4 where k = 4;"""


@pytest.fixture(params=["embedded", "served"])
def target(request, db):
    with serve(db.path) if request.param == "served" else contextlib.nullcontext():
        yield db


def tag(db, action, *arguments, **options):
    return run_nyala("tag", action, db, *arguments, **options)


def names(db, statement):
    return [row[0] for row in db.rows(statement)]


def test_a_tag_stands_for_a_time_everywhere(target):
    target.sql(CREATE + NO_HISTORY + "create database d; create table d.u (k int primary key)")
    assert "Created tag v1.0 on 2 tables" in tag(target, "create", "v1.0").stderr
    target.sql(CHANGE + "insert into d.u values (1)")
    target.run("compact")
    first, second = (line.split("\t") for line in tag(target, "list").stdout.splitlines())
    assert (first[:2], second[:2], first[2:]) == (["d.u", "v1.0"], ["t", "v1.0"], second[2:])
    position = first[3]
    assert [row[:3] for row in target.rows("show tags on t")] == [("t", "v1.0", int(position))]

    times = ["tag 'v1.0'", 'tag "v1.0" old', "'v1.0'", f"'{position}'"]
    script = "".join(f"select * from t for system_time as of {time} order by k;" for time in times)
    assert [[tuple(row.values()) for row in rows] for rows in target.results(script)] == [ROWS] * len(times)
    assert target.rows("select count(*), (select count(*) from d.u) from t", "--as-of=v1.0") == [(4, 0)]
    assert len(target.run("export", "t", "-", "--format=jsonl", "--as-of=v1.0").stdout.split("\n")) == 5
    assert len(target.run("changes", "t", "--to=v1.0").stdout.splitlines()) == 4
    assert len(target.run("changes", "t", "--from=v1.0", "--to=now").stdout.splitlines()) == 10

    target.sql("create tag copy on d.u as of tag 'v1.0'; drop tag 'v1.0'")
    target.run("compact")
    assert "expired" in target.run("diff", "t", position, code=1).stderr
    assert "table t: its history at" in tag(target, "create", "late", "--as-of=copy", code=1).stderr
    assert names(target, "show tags") == ["d.u"]


def test_the_rules_of_tags(db):
    db.sql(CREATE + "create table u like t; create tag a on t; insert into u values (1, '', 1); create tag a on u")
    before = db.rows("show tags")
    for statement, reason in {
        "create tag a": "table t: tag a already exists",
        "create tag '2026-01-31'": "cannot name a tag",
        "create tag b on t, none": "none does not exist",
        "create tag b as of now() + interval 1 hour": "in the future",
        "create tag b as of tag a": "at different times",
        "drop tag b": "there is no tag 'b'",
        "from t for system_time as of tag b": "table t has no tag 'b'",
        "alter table t set tblproperties ('nyala.tag.b' = '5')": "set it on NAME$changes",
    }.items():
        assert reason in db.error(statement), statement
    assert "at different times" in db.sql("select 1", "--as-of=a", code=2).stderr
    assert "no table has the tag 'b'" in db.sql("select 1", "--as-of=b", code=2).stderr
    assert "cannot name a tag" in tag(db, "create", "now", code=2).stderr
    assert "no tag 'b'" in tag(db, "drop", "b", code=1).stderr
    db.sql("create tag if not exists a; drop tag if exists b; create table w like t")
    assert db.rows("show tags") == before

    tag(db, "create", "a", "t", "u", "--replace")
    assert db.value("select count(*) from u", "--as-of=a") == 1
    said = db.sql("alter table t rename to r; alter table r drop column n; alter table w drop column n").stderr
    assert said.count("the column is gone from the table's tags too") == 1
    assert "from 1 table" in tag(db, "drop", "a", "u").stderr
    assert names(db, "show tags") == ["r"]


def test_diff_shows_only_the_net_effect(target):
    target.sql(CREATE + "create tag a;" + CHANGE + "create tag b; delete from t")
    result = target.run("diff", "t", "a", "b")
    assert result.stderr == "1 inserted, 1 updated, 1 deleted\n"
    assert sorted(result.stdout.splitlines()) == [
        r"+ k=9, v='x\ny', n=9",
        "- k=2, v='it''s', n=NULL",
        "~ k=1, v='a' -> NULL, n=1 -> 6",
    ]
    backwards = map(json.loads, target.run("diff", "t", "b", "a", "--format=json").stdout.splitlines())
    assert sorted(backwards, key=lambda change: change["op"]) == [
        {"op": "delete", "before": {"k": 9, "v": "x\ny", "n": 9}, "after": None},
        {"op": "insert", "before": None, "after": {"k": 2, "v": "it's", "n": None}},
        {"op": "update", "before": {"k": 1, "v": None, "n": 6}, "after": {"k": 1, "v": "a", "n": 1}},
    ]
    table = target.run("diff", "t", "a", "b", "--format=csv").stdout
    assert table.startswith("_op,k,v,n\n") and "before-update,1,a,1\nafter-update,1,,6\n" in table
    assert target.run("diff", "t", "a", "--count").stdout == "0 inserted, 0 updated, 4 deleted\n"
    assert target.run("diff", "t", "2001-01-01", "a", "--count").stdout == "4 inserted, 0 updated, 0 deleted\n"
    assert target.run("diff", "t", "b", "b", "--format=csv").stdout == "_op,k,v,n\n"
    assert "has no tag 'monday'" in target.run("diff", "t", "monday", code=2).stderr
    assert "TO: '31/1' is not a time" in target.run("diff", "t", "a", "31/1", code=2).stderr
    assert "without $changes" in target.run("diff", "t$changes", "a", code=1).stderr


def test_diff_ends_quietly_when_its_reader_leaves(db):
    db.sql("create table t primary key (k) as select i k from range(100000) r(i)")
    command = [BINARY, "diff", db.path, "t", "2001-01-01"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"+ k=0\n"
        process.stdout.close()
        assert (process.wait(120), process.stderr.read()) == (141, b"")


def test_a_dropped_table_frees_its_name_and_can_be_recalled(target):
    said = target.sql(CREATE + "create tag a; drop table t; create table T (other int primary key); drop table t")
    assert said.stderr.count("Dropped table t; RECALL TABLE brings it back until 2") == 2
    assert names(target, "show tables") == names(target, "show tags") == []
    (old,) = (row for row in target.objects("show dropped tables") if row["name"] == "t")
    dropped, until = (datetime.datetime.fromisoformat(old[key]) for key in ("dropped", "kept_until"))
    assert until - dropped == datetime.timedelta(days=7)

    assert names(target, "recall table t; describe t") == ["other"]
    assert "add AS and a new name" in target.error("recall table t")
    assert "with that id" in target.error("recall table t id 'abc' as u")
    assert "database d does not exist" in target.error("recall table t as d.u")
    target.sql(f"undrop table t id '{old['id']}' as u; insert into u values (5, 'e', 5)")
    assert target.rows("select * from u for system_time as of tag a order by k") == ROWS
    assert "no dropped table t" in target.error("recall table t") + target.error("purge table t")

    target.sql("create database d; alter table u rename to d.u; drop database d cascade; recall table d.u")
    assert target.value("select count(*) from d.u") == 5


def test_purge_frees_the_space(target):
    def tablet_count():
        return len(list((target.path / "tablets").iterdir()))

    target.sql("create database d")
    none = tablet_count()
    target.sql(f"{CREATE} drop table t; {CREATE} drop table t; create table u (k int primary key); drop table u")
    assert tablet_count() == none + 7
    assert "Purged 2 dropped tables" in target.sql("purge table t; purge table if exists t").stderr
    assert names(target, "show dropped tables") == ["u"]
    said = target.sql(f"purge dropped tables; {CREATE} drop table t purge; {CREATE} {NO_HISTORY} drop table t").stderr
    assert "RECALL" not in said
    target.sql("create table d.u (k int primary key); drop database d cascade purge")
    assert tablet_count() == none


def test_a_dropped_table_goes_when_its_time_is_up(target):
    target.sql(CREATE + "alter table t set tblproperties ('kudu.table.history_max_age_sec' = '1'); drop table t")
    wait_until(lambda: target.run("compact") and not target.rows("show dropped tables"), "it is purged")


def test_a_cluster_keeps_tags_and_dropped_tables_through_the_loss_of_a_node(tmp_path):
    with serve_cluster(tmp_path / "cluster") as cluster:
        db = Database(cluster.target)
        db.sql(f"{CREATE} create tag a; {CHANGE} drop table t; {CREATE}")
        assert kudu("table", "list", cluster.masters, "--soft_deleted_only").split() == []
        assert sorted(table["name"] for table in cluster.status()["tables"]) == ["t", "t$dropped"]
        cluster.await_ksck()
        kudu("table", "delete", cluster.masters, "t")
        assert names(db, "show dropped tables") == ["t"]
        cluster.nodes[0].kill()
        db.sql("recall table t;" + NO_HISTORY)
        cluster.nodes[0].start()
        cluster.await_health()
        db.run("compact")
        assert db.rows("select * from t order by k", "--as-of=a") == ROWS
        assert db.run("diff", "t", "a", "--count").stdout == "1 inserted, 1 updated, 1 deleted\n"
