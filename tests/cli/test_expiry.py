"""Rows that expire and ranges that follow a rule. tests/client/expiry_test.c has the clock's jumps."""

import datetime

from clustering import serve_cluster
from conftest import Database
from serving import wait_until
from targets import Served

DELETE = 3
EXPIRY = "'nyala.table.expiry_column' = 'at', 'nyala.table.expire_after_sec' = '3600'"
FILL = """insert into t select i, now() - interval (i % 2 * 2) hour from range(2000) r(i);
          insert into t values (-1, null)"""
CREATE = "create table t (id int primary key, `at` timestamp) partition by hash partitions 3"


def check_expired(db):
    assert db.rows("select count(*), sum(id % 2) from t where id >= 0") == [(1000, 0)]
    assert db.value("select count(*) from t where `at` is null") == 1
    assert db.rows(f"select count(*), sum(id % 2) from t$changes where _op = {DELETE}") == [(1000, 1000)]


def restart(server):
    """A new directory has no last write to count from, so its server would wait a minute."""
    server.kill()
    server.start()


def test_rows_expire_embedded(db):
    db.sql(f"{CREATE} tblproperties ({EXPIRY}); {FILL}")
    db.run("compact")
    check_expired(db)
    db.sql("alter table t rename column `at` to seen")
    assert "'nyala.table.expiry_column'='seen'" in db.value("show create table t").replace(" = ", "=")
    assert "decides when rows expire" in db.error("alter table t drop column seen")


def test_a_server_follows_both_rules(tmp_path):
    with Served(tmp_path) as server:
        db = Database(server.target)
        db.sql(f"{CREATE}; {FILL}")
        restart(server)
        db.sql(f"alter table t set tblproperties ({EXPIRY})")
        wait_until(lambda: db.value("select count(*) from t") == 1001, "the rows have expired")
        check_expired(db)
        check_ranges(db)


def test_leaders_expire_rows_for_all_replicas(tmp_path):
    with serve_cluster(tmp_path) as cluster:
        db = Database(cluster.target)
        db.sql(f"{CREATE}; {FILL}")
        check_ranges(db)
        for node in cluster.nodes:
            restart(node)
            cluster.await_health()
        cluster.nodes[0].kill()
        db.sql(f"alter table t set tblproperties ({EXPIRY})")
        wait_until(lambda: db.value("select count(*) from t") == 1001, "the rows have expired")
        cluster.nodes[0].start()
        cluster.await_health()
        cluster.nodes[1].kill()
        check_expired(db)


def check_ranges(db):
    year = datetime.datetime.now(datetime.UTC).year
    db.sql(f"""create table r (d date primary key) partition by range (d)
               (partition '{year - 3}-01-01' <= values < '{year - 2}-01-01')
               tblproperties ('nyala.table.range_interval' = 'year');
               insert into r values ('{year - 3}-06-01'), ('{year - 1}-06-01'), ('{year + 2}-06-01')""")
    assert len(db.rows("show range partitions r")) == 6
    db.sql("alter table r set tblproperties ('nyala.table.ranges_kept' = '1', 'nyala.table.ranges_ahead' = '3')")
    assert db.rows("show range partitions r") == [
        (f"{start}-01-01 <= VALUES < {start + 1}-01-01",) for start in range(year - 1, year + 4)
    ]
    assert db.value("select count(*) from r") == 2


def test_ranges_follow_their_rule_embedded(db):
    check_ranges(db)
    db.sql("""create table e (ts timestamp primary key) partition by range (ts)
              tblproperties ('nyala.table.range_interval' = 'hour'); insert into e select now()""")
    assert len(db.rows("show range partitions e")) in (3, 4)


def test_rules_that_cannot_work_are_refused(db):
    db.sql("""create table t (d date primary key, n int) partition by range (d) (partition '2020-01-01' <= values);
              create table h (d date primary key)""")
    for table, properties, error in (
        ("t", {"expiry_column": "d"}, "are set together"),
        ("t", {"expiry_column": "n", "expire_after_sec": "1"}, "must be a TIMESTAMP or a DATE, not INT"),
        ("t", {"expiry_column": "x", "expire_after_sec": "1"}, "does not exist"),
        ("t", {"expiry_column": "d", "expire_after_sec": "-1"}, "takes a whole number"),
        ("t", {"ranges_kept": "1"}, "need nyala.table.range_interval"),
        ("t", {"range_interval": "fortnight"}, "takes hour, day, week, month or year"),
        ("t", {"range_interval": "hour"}, "cannot cut a DATE into hours"),
        ("t", {"range_interval": "day"}, "no upper bound"),
        ("h", {"range_interval": "day"}, "range"),
    ):
        listed = ", ".join(f"'nyala.table.{key}' = '{value}'" for key, value in properties.items())
        assert error in db.error(f"alter table {table} set tblproperties ({listed})")
