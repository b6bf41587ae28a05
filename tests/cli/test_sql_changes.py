"""`t$changes` and its consumers through SQL, embedded and on a server, and through Kudu's own tool."""

import re

import pytest
from conftest import Database
from serving import kudu, run_kudu
from targets import Served

TABLE = "(id int primary key, v string) partition by hash (id) partitions 2"
WRITES = "insert into {0} values (1, 'a'), (2, 'b'); update {0} set v = 'c' where id = 1; delete from {0} where id = 2"
CHANGES = [(1, 0, "a"), (1, 1, "a"), (1, 2, "c"), (2, 0, "b"), (2, 3, "b")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("changes")) as served:
        yield served


@pytest.fixture(params=["embedded", "served"])
def site(request, db):
    """A database with the tables `t` and `d.u`, which have had WRITES."""
    site = db if request.param == "embedded" else Database(request.getfixturevalue("server").target)
    site.sql(f"create database d; create table t {TABLE}; create table d.u {TABLE}")
    site.sql(f"{WRITES.format('t')}; {WRITES.format('d.u')}")
    yield site
    site.sql("drop table if exists t; drop database d cascade")


def hold(table, consumer, value):
    return f"alter table {table}$changes set tblproperties ('nyala.consumer.{consumer}' = '{value}');"


def test_every_spelling_reads_the_feed(site):
    names = ["t$changes", '"t$changes"', "`T$Changes`", "default.t$changes", "d.u$changes", '"d"."u$changes"']
    names.append("t$changes for system_time as of now() + interval 1 second")
    results = site.results(";".join(f"select id, _op, v from {name} order by id, _ts, _op" for name in names))
    assert [[tuple(row.values()) for row in rows] for rows in results] == [CHANGES] * len(names)
    assert [row[0] for row in site.rows("describe t$changes")] == ["id", "_ts", "_op", "v"]
    assert site.rows("show tables") == [("t",)]
    assert "does not exist" in site.error("select * from t$changes$changes")


def test_filters_on_the_timestamp_are_exact(site):
    *_, (updated,), (deleted,) = site.rows("select distinct _ts from t$changes order by 1")
    counts = {
        f"_ts >= {updated}": 3,
        f"_ts > {updated}": 1,
        f"_ts < {updated}": 2,
        f"_ts = {updated} and v = 'c'": 1,
        f"_ts between {updated} and {deleted}": 3,
        f"_ts in ({updated}, {deleted}) and _op <> 1": 2,
        f"_ts >= {deleted} and _ts < {2**63 - 1}": 1,
        "_ts >= epoch_us(now() - interval 1 hour) << 12": 5,
    }
    results = site.results(";".join(f"select count(*) n from t$changes where {test}" for test in counts))
    assert [rows[0]["n"] for rows in results] == list(counts.values())


def test_a_feed_is_read_only_and_its_suffix_is_reserved(site, tmp_path):
    for statement in (
        "insert into t$changes values (1, 1, 1, 'x')",
        "update t$changes set v = 'x'",
        "delete from d.u$changes where false",
        "drop table if exists t$changes",
        "alter table t$changes add column w int",
        "alter table t$changes rename to other",
        "alter table t$changes set tblproperties ('a' = 'b')",
    ):
        assert "read-only" in site.error(statement), statement
    (tmp_path / "rows.csv").write_text("id\n1\n")
    assert "read-only" in site.run("import", "t$changes", tmp_path / "rows.csv", code=1).stderr
    for statement in (
        f"create table if not exists t$changes {TABLE}",
        "create external table e$changes stored as kudu tblproperties ('kudu.table_name' = 't')",
        "alter table t rename to x$CHANGES",
    ):
        assert "reserved" in site.error(statement), statement
    assert "set it on" in site.error("alter table t set tblproperties ('nyala.consumer.c' = '1')")
    site.sql("create table d.model like t$changes; insert into d.model select * from t$changes")
    assert site.value("select count(*) from d.model") == len(CHANGES)


def test_consumers_are_listed_hold_history_and_are_dropped(site):
    position = site.value("select min(_ts) from t$changes where _op = 1")
    site.sql(hold("t", "reader", f"{position}:it''s here") + hold("d.u", "a-b.c", 0))
    site.sql("alter table t set tblproperties ('kudu.table.history_max_age_sec' = '0')")
    site.run("compact")
    site.sql(hold("t", "late", 4096))
    listed = site.objects("show consumers")
    assert [(row["table"], row["name"], row["position"], row["expired"]) for row in listed] == [
        ("d.u", "a-b.c", 0, False),
        ("t", "late", 4096, True),
        ("t", "reader", position, False),
    ]
    assert re.fullmatch(r"1970-01-01.00:00:00.000001Z?", listed[1]["time"])
    assert 0 < listed[2]["lag_seconds"] < 600
    assert "consumer" not in site.value("show create table t")
    assert site.value(f"select count(*) from t$changes where _ts >= {position}") == 3
    message = site.error("select * from t$changes where _ts >= 4096")
    assert "history has expired" in message and "4096" in message and str(position) in message

    site.sql("drop consumer late on t; drop consumer if exists late on t; drop consumer 'a-b.c' on d.u$changes")
    assert [row[1] for row in site.rows("show consumers on t")] == ["reader"]
    assert "has no consumer" in site.error("drop consumer late on t")
    assert "does not exist" in site.error("show consumers on nothing")
    site.sql("drop consumer reader on t")
    site.run("compact")
    assert site.rows("show consumers") == []
    assert "history has expired" in site.error(f"select * from t$changes where _ts >= {position}")


def test_the_stock_tool_reads_a_feed_and_sets_holds(server):
    site = Database(server.target)
    site.sql(f"create table tool {TABLE}; {WRITES.format('tool')}")
    feed = (server.master, "tool$changes")
    scanned = kudu("table", "scan", *feed, '--predicates=["AND", [">=", "_ts", 1]]', "--fault_tolerant")
    rows = re.findall(r'int32 id=(\d), int64 _ts=\d+, int8 _op=(\d), string v="(.)"', scanned)
    assert sorted((int(key), int(op), v) for key, op, v in rows) == CHANGES
    assert "PRIMARY KEY (id, _ts, _op)" in kudu("table", "describe", *feed)
    assert "on disk size" in kudu("table", "statistics", *feed)
    kudu("table", "copy", *feed, server.master, "--dst_table=archive")
    assert site.rows("select id, _op, v from archive order by id, _ts, _op") == CHANGES
    kudu("table", "set_extra_config", *feed, "nyala.consumer.c", "5:x")
    assert re.search(r"nyala.consumer.c +\| 5:x", kudu("table", "get_extra_configs", *feed))
    assert "$changes" not in kudu("table", "list", server.master)
    assert "read-only" in run_kudu("table", "delete", *feed).stderr
    site.sql("drop table tool; drop table archive")
