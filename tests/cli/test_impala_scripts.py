"""The forms of statement that Impala's manual shows for Kudu tables, and docs/impala.md's table of differences."""

import re

import pytest
from conftest import ROOT
from serving import kudu, serve

SCRIPT = """
SET ENABLE_KUDU_TRANSACTION=true;
set mem_limit=2g;
CREATE DATABASE IF NOT EXISTS fleet COMMENT 'ships';
USE fleet;
CREATE TABLE ports (country STRING, code STRING, berths INT,
) PARTITION BY HASH(country, code) PARTITIONS 2 STORED AS KUDU;
CREATE EXTERNAL TABLE ships (imo int PRIMARY KEY, flag string DEFAULT upper('no') ENCODING dict_encoding)
  PARTITION BY HASH PARTITIONS 3 STORED AS KUDU TBLPROPERTIES ('external.table.purge'='true');
ALTER TABLE ships set tblproperties('external.table.purge'='true');
create table calls (imo bigint, arrived bigint, primary key (imo, arrived))
  partition by hash (imo) partitions 2,
  range (arrived) (partition unix_timestamp('2024-01-01') <= values < unix_timestamp('2025-01-01'))
  stored as kudu;
ALTER TABLE calls ADD PARTITION 10 <= VALUES < 20;
ALTER TABLE calls ADD IF NOT EXISTS PARTITION 20 <= VALUES < 30;
ALTER TABLE calls DROP PARTITION 10 <= VALUES < 20;
insert into calls values (7, unix_timestamp('2024-02-29 12:00:01'));
INSERT INTO ships (imo) [NOSHUFFLE] SELECT imo FROM calls;
UPSERT [SHUFFLE] INTO TABLE ships (imo) /* +CLUSTERED */ SELECT imo + 1 FROM calls;
CREATE /* +NOCLUSTERED */ TABLE flags PRIMARY KEY (flag) STORED AS KUDU AS SELECT DISTINCT flag FROM ships;
COMPUTE STATS ships (flag) TABLESAMPLE SYSTEM(10) REPEATABLE(1);
DROP INCREMENTAL STATS ships;
ALTER TABLE ships SET COLUMN STATS flag ('numDVs'='2', 'numNulls'='0');
"""


def test_a_script_runs_as_written(db):
    assert "Impala's option mem_limit is ignored" in db.sql(SCRIPT).stderr
    assert db.rows("from fleet.ships order by imo") == [(7, "NO"), (8, "NO")]
    assert db.rows("from fleet.calls") == [(7, 1709208001)]
    assert db.rows("show range partitions fleet.calls") == [
        ("20 <= VALUES < 30",),
        ("1704067200 <= VALUES < 1735689600",),
    ]
    assert db.rows("show tables in fleet") == [("calls",), ("flags",), ("ports",), ("ships",)]


def test_databases_have_comments(db):
    assert db.rows("describe database default") == [("default", "", "")]
    db.sql("create database ab comment 'first'; create database A; create table database (k int primary key)")
    assert db.rows("describe database extended AB") == [("ab", "", "first")]
    assert db.rows("comment on database a is 'it''s'; describe database a") == [("A", "", "it's")]
    assert db.rows("comment on database ab is null; describe database ab") == [("ab", "", "")]
    assert db.rows("comment on database default is 'x'; show databases") == [("A",), ("ab",), ("default",)]
    assert db.rows("describe database")[0][0] == "k"


def test_unix_timestamp_counts_whole_seconds_of_utc(db):
    times = [
        "'1969-12-31 23:59:59.5'",
        "'1970-01-01 02:00:01.9+02'",
        "DATE '1970-01-02'",
        "to_timestamp(5)",
        "NULL::DATE",
    ]
    calls = ", ".join(f"unix_timestamp({time})" for time in times)
    assert db.rows(f"set TimeZone = 'Asia/Tokyo'; select {calls}") == [(-1, 1, 86400, 5, None)]
    texts = "select if(i % 2, make_timestamp(i * 1000000)::varchar, null) as text, i from range(5000) numbers(i)"
    assert db.value(f"select count(*) from ({texts}) where unix_timestamp(text) = i") == 2500


REFUSALS = {
    "alter table t add partition (year = 2020)": "expected RANGE PARTITION",
    "alter table t set tblproperties ('external.table.purge' = 'false')": "cannot be made external",
    "alter table u set column stats k ('numDVs' = '2')": "table u does not exist",
    "alter database default set owner user ann": "only tables have owners",
    "create database d location '/warehouse'": "a location is for tables kept as files",
    "create table u (k int primary key,,)": "expected a column name",
    "comment on database d is 'x'": "database d does not exist",
    "describe database d": "database d does not exist",
    "insert into t [1] select 1": "expected SHUFFLE",
    "set decimal_v2 = false": "decimal_v2",
    "set mem_limit =": "expected a value",
    "select unix_timestamp('infinity'::timestamp)": "needs a finite time",
}


def test_refusals(db):
    db.sql("create table t (k int primary key)")
    for statement, reason in REFUSALS.items():
        assert reason in db.error(statement), statement


def test_tables_that_impala_named_appear_in_their_databases(db):
    schema = '{"columns": [{"column_name": "k", "column_type": "INT32"}], "key_column_names": ["k"]}'
    with serve(db.path) as server:
        for name in "impala::fleet.ships", "impala::default.log", "hive.style":
            kudu("table", "create", server.address, f'{{"table_name": "{name}", "schema": {schema}}}')
        db.sql("create table fleet.ports like fleet.ships; insert into fleet.ships values (1)")
        assert "impala::fleet.ports" in kudu("table", "list", server.address).split()
        assert db.rows("show tables") == [("hive.style",), ("log",)]
        assert db.rows('from fleet.ships union all from log union all from "hive.style"') == [(1,)]


def differences():
    section = (ROOT / "docs/impala.md").read_text().split("## The same text")[1].split("\n## ")[0]
    rows = [line[2:].split(" | ") for line in section.splitlines() if line.startswith("| `")]
    assert rows
    return [[re.match(r"`(.*?)`|An error", cell.replace(r"\|", "|"))[1] for cell in row] for row in rows]


@pytest.mark.parametrize(("text", "impala", "nyala", "remedy"), differences())
def test_the_table_of_differences(db, text, impala, nyala, remedy):
    """Impala's column is not checked against Impala: it is what the remedy must give."""
    query = "with t(x) as (values (1), (null)) select coalesce(({})::varchar, 'NULL')"
    assert db.value(query.format(remedy)) == impala
    if nyala is None:
        db.error(query.format(text))
    else:
        assert db.value(query.format(text)) == nyala != impala
