"""Changes of a column's type or nullability: in SQL and by import; embedded, on a server and on three replicas."""

import contextlib
import subprocess
from decimal import Decimal

import pytest
from clustering import serve_cluster
from conftest import BINARY, Database
from importing import counts, load_text, refusal, types
from targets import RealKudu, Served

CREATE = """create table t (id int primary key, n int default 7, s string, d date not null default '2024-02-29')
            partition by hash partitions 3"""


def columns(db):
    return [(row["name"], row["type"], row["nullable"]) for row in db.objects("describe t")]


def check_changes(db, disturb):
    db.sql(f"{CREATE}; insert into t (id, n, s) values (1, 10, '1.50'), (2, 20, '-3'), (3, 30, null)")
    db.sql("create tag early on t; update t set n = 11, s = '2.25' where id = 1; delete from t where id = 2")
    before = [name for name, *_ in columns(db)]
    db.sql("""alter table t alter column n type decimal(12, 2); alter table t alter s set data type double;
              alter table t change d seen timestamp null; alter table t alter column n set not null;
              insert into t (id, s) values (4, 0.5); update t set n = 30.25 where id = 3""")
    assert [name for name, *_ in columns(db)] == [*before[:3], "seen"]
    assert "NULL in a NOT NULL column" in db.sql("insert into t (id, n) values (5, null)").stderr
    for step in (lambda: None, lambda: db.run("compact"), disturb):
        step()
        now, filtered, early, feed = (
            [tuple(row.values()) for row in result]
            for result in db.results("""
                select id, n, s, cast(seen as date) = '2024-02-29' from t order by id;
                select id from t where n > 10.5 and n < 30.25;
                select id, n, s from t for system_time as of 'early' order by id;
                select _op, n, s from t$changes where id = 1 order by _ts, _op""")
        )
        assert now == [(1, 11, 2.25, True), (3, Decimal("30.25"), None, True), (4, 7, 0.5, True)]
        assert filtered == [(1,)]
        assert early == [(1, 10, 1.5), (2, 20, -3), (3, 30, None)]
        assert feed == [(0, 10, 1.5), (1, 10, 1.5), (2, 11, 2.25)]
    assert "the row with id = 3 has 30.25" in db.error("alter table t alter n type int")
    assert "the row with id = 3 has NULL" in db.error("alter table t alter s set not null")


def test_changes_embedded(db):
    check_changes(db, lambda: db.run("check"))


def test_changes_on_a_server(tmp_path):
    with Served(tmp_path) as server:
        check_changes(Database(server.target), lambda: (server.kill(), server.start()))


def test_changes_on_three_replicas_beside_a_writer(tmp_path):
    with serve_cluster(tmp_path) as cluster:
        db = Database(cluster.target)
        check_changes(db, cluster.nodes[0].kill)
        cluster.nodes[0].start()
        db.sql("create table w (id int primary key, n bigint) partition by hash partitions 2")
        script = "".join(f"insert into w values ({i}, {i});" for i in range(150))
        with subprocess.Popen([BINARY, "sql", cluster.target, script], stdout=subprocess.DEVNULL) as writer:
            db.sql("alter table w alter n type int; alter table w alter n type decimal(9, 1)")
        written = db.rows("select id, n from w order by id")
        assert written == [(i, i) for i in range(len(written))]
        assert len(written) == 150 and writer.returncode == 0


def test_a_change_that_cannot_work_changes_nothing(db):
    db.sql("""create table t (id int primary key, s string default 'none', seq int, at timestamp) tblproperties (
              'nyala.table.sequence_column' = 'seq',
              'nyala.table.expiry_column' = 'at', 'nyala.table.expire_after_sec' = '60');
              insert into t (id, s) values (1, 'x'); update t set s = '1'""")
    before = db.value("show create table t")
    for change, error in {
        "s type int": "its default, 'none', does not fit",
        "s type int default 0": "the row with id = 1 had 'x', and the table's history must fit too",
        "id drop not null": "part of the primary key",
        "seq type decimal(18, 2)": "the sequence column",
        "at type string": "rows expire by column 'at'",
        "at type bigint": "TIMESTAMP does not convert to BIGINT",
    }.items():
        assert error in db.error(f"alter table t alter column {change}")
    assert db.value("show create table t") == before
    db.sql("alter table t set tblproperties ('kudu.table.history_max_age_sec' = '0')")
    db.run("compact")
    db.sql(
        "alter table t alter s type int default 0; alter table t alter seq type bigint; insert into t (id) values (2)"
    )
    assert db.rows("select id, s from t order by id") == [(1, 1), (2, 0)]


@pytest.mark.parametrize("served", [False, True])
def test_import_offers_the_change(db, tmp_path, served):
    with contextlib.ExitStack() as stack:
        db = Database(stack.enter_context(Served(tmp_path)).target) if served else db
        db.sql("""create table t (id int primary key, qty int, small smallint, n int not null);
                  insert into t values (1, 1, 1, 1), (2, 2, 2, 2)""")
        reissued = "id,qty,small,n\n1,1,1,1\n2,2.6,2,2\n3,3,3,\n"
        offer = "Or pass --alter-columns, to change column 'qty' from INT to DECIMAL(38,"
        assert offer in refusal(db, "t", reissued)
        assert "--alter-columns" not in refusal(db, "t", "id,qty\n1,1\nx,2\n")
        assert "Nothing was changed" in refusal(db, "t", reissued + "x,1,1,1\n", "--alter-columns")
        before = columns(db)
        wanted = {"inserted": 1, "updated": 1, "unchanged": 1}
        assert counts(load_text(db, "t", reissued, "--alter-columns", "--dry-run")) == wanted
        assert columns(db) == before
        report = load_text(db, "t", reissued, "--alter-columns", "--type", "qty=decimal(9,1)")
        assert counts(report) == wanted
        assert types(report) == {"id": "INT", "qty": "DECIMAL(9,1)", "small": "SMALLINT", "n": "INT"}
        assert db.rows("select qty, n from t order by id") == [(1, 1), (Decimal("2.6"), 2), (3, None)]


def test_real_kudu_says_that_it_cannot(tmp_path):
    with RealKudu(tmp_path) as server:
        db = Database(server.target)
        db.sql("create table t (id int primary key, n int)")
        for change in ("type bigint", "set not null"):
            assert "only Nyala can" in db.error(f"alter table t alter n {change}")
