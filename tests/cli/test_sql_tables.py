"""Statements that define and describe tables."""

from decimal import Decimal

import pytest

DEFINITIONS = r"""
create table Attributes (
    `key col` bigint not null encoding bit_shuffle compression lz4 block_size 4096 comment "it's the key",
    s string default E'two\nlines \\ ''q''' encoding dict_encoding, v varchar(5) not null default '',
    b binary default '\x00\xFF\x27', f float default -0.0, d double default 'nan', i double default '-inf',
    m decimal(38,10) default -1234567890123456789012345678.0123456789, ok boolean default true,
    day date default date '2024-02-29', t timestamp default '2024-02-29T12:00:00.25+01:00',
    tiny tinyint default -128, "primary" smallint default 2 * 21, none int default null,
    primary key (`key col`)
) comment 'a table' stored as kudu
tblproperties ('kudu.table.history_max_age_sec' = '600', 'team' = 'a''b', 'kudu.num_tablet_replicas' = '1');
create table ranges (host string, day date, n decimal(9,2), primary key (host, day, n))
partition by hash (host) partitions 2 hash (n) partitions 3, range (day, host) (
    partition values < ('2020-01-01', ''),
    partition ('2020-01-01', '') <= values <= ('2020-12-31', 'z') hash (host) partitions 4 hash (n) partitions 2,
    partition value = ('2021-06-01', "o'x"),
    partition values > ('2022-01-01', 'm'));
create table repeats (a int non unique primary key, b string) partition by hash partitions 2;
create table log (line string, non unique primary key ());
create table no_ranges (a int primary key) partition by range ();
create external table "other name" stored as kudu
tblproperties ('kudu.table_name' = 'impala::default.log', 'external.table.purge' = 'TRUE');
"""


def names(db, query):
    return [name for (name,) in db.rows(query)]


def test_show_create_table_makes_the_same_table(db, other_db):
    tables = ["attributes", "ranges", "repeats", "log", "no_ranges", '"other name"']
    show = "".join(f"show create table {table};" for table in tables)
    inspect = show + "".join(f"describe {table}; show partitions {table};" for table in tables)
    inspect += """insert into attributes (`key col`) values (1); select *, signbit(f) from attributes"""
    ddl = ";\n".join(result[0]["result"] for result in db.results(DEFINITIONS + show))
    original = db.results(inspect)
    assert other_db.results(f"{ddl};\n{inspect}") == original
    assert list(original[-1][0].values()) == [
        *(1, "two\nlines \\ 'q'", "", r"\x00\xFF\x27", 0, "NaN", "-Infinity"),
        *(Decimal("-1234567890123456789012345678.0123456789"), True, "2024-02-29", "2024-02-29 11:00:00.25"),
        *(-128, 42, None, True),
    ]
    assert "COMMENT 'a table'" in ddl and "'team' = 'a''b'" in ddl
    # What a terminal shows can be pasted back too.
    assert db.sql("show create table ranges").stdout == original[1][0]["result"] + "\n"


def test_describe_and_show(db):
    describe, repeats, ranges, hashes, partitions, stats, like, copied = db.results(
        DEFINITIONS
        + """describe ATTRIBUTES; describe repeats; show range partitions ranges; show hash schema ranges;
        show partitions repeats; insert into repeats values (1, 'a'), (1, 'b'); show table stats repeats;
        show tables like 'R*s|lo*'; create table copy like ranges; show hash schema copy"""
    )
    assert describe[0] == {
        "name": "key col",
        "type": "bigint",
        "comment": "it's the key",
        "primary_key": "true",
        "key_unique": "true",
        "nullable": "false",
        "default_value": "",
        "encoding": "BIT_SHUFFLE",
        "compression": "LZ4",
        "block_size": "4096",
    }
    assert [(row["name"], row["key_unique"]) for row in repeats] == [
        ("a", "false"),
        ("auto_incrementing_id", "false"),
        ("b", ""),
    ]
    assert len(ranges) == 4 and ranges[2]["RANGE (day, host)"].startswith("VALUE = (")
    assert hashes[0]["RANGE (day, host)"].endswith("HASH (host) PARTITIONS 2 HASH (n) PARTITIONS 3")
    assert hashes[1]["RANGE (day, host)"].endswith("HASH (host) PARTITIONS 4 HASH (n) PARTITIONS 2")
    assert [(row["Start Key"], row["#Replicas"]) for row in partitions] == [("00000000", 1), ("00000001", 1)]
    assert (stats[0]["#Rows"], stats[0]["#Partitions"], stats[0]["Format"]) == (2, 2, "KUDU")
    assert [row["name"] for row in like] == ["log", "ranges", "repeats"]
    assert copied == hashes


def test_type_spellings(db):
    types = {
        "integer": "int",
        "int8": "bigint",
        "text": "string",
        "varchar": "string",
        "character varying(7)": "varchar(7)",
        "blob": "binary",
        "numeric(12, 2)": "decimal(12,2)",
        "decimal": "decimal(9,0)",
        "real": "double",
        "double precision": "double",
        "bool": "boolean",
        "timestamp(6) with time zone": "timestamp",
    }
    columns = ", ".join(f"c{i} {spelling}" for i, spelling in enumerate(types))
    described = db.objects(f"create table t ({columns}, primary key (c0)); describe t")
    assert [row["type"] for row in described] == list(types.values())


def test_create_table_as(db):
    result = db.sql(
        """create table t primary key (k) partition by hash partitions 2 stored as kudu as
            select i::utinyint small, 'k' || i % 3 k, sum(i) over () total from range(4) r(i) order by i;
        create table if not exists t primary key (a) as select error('not run') a;
        select * from t order by k""",
        "--format=csv",
    )
    assert result.stdout == "k,small,total\nk0,0,6\nk1,1,6\nk2,2,6\n"
    assert "Inserted 3 rows, skipped 1" in result.stderr and "moved to the front" in result.stderr
    failing = "select i, if(i = 5000, error('boom'), i) v from range(6000) r(i)"
    assert "boom" in db.error(f"create table u primary key (i) as {failing}")
    assert names(db, "show tables") == ["t"]


def test_partition_columns_become_a_key_when_there_is_none(db):
    result = db.sql(
        """create table t (a int, b string) partition by hash (a) partitions 2;
        insert into t values (1, 'x'), (1, 'x'), (1, 'y');
        update t set b = 'z' where b = 'x'; delete from t where auto_incrementing_id = 1;
        select * from t order by b""",
        "--format=csv",
    )
    assert result.stdout == "a,b\n1,y\n1,z\n"
    assert "NON UNIQUE PRIMARY KEY" in result.stderr
    assert "UPSERT needs a unique primary key" in db.error("upsert into t values (1, 'a')")
    assert "filled in automatically" in db.error("insert into t (a, auto_incrementing_id) values (1, 1)")


def test_alter_columns(db):
    described, ddl, rows = db.results(
        """create table t (id int primary key, a int default 1, b string, c int);
        insert into t values (1, 2, 'x', 3);
        alter table t add if not exists columns (A int, d date default '2020-01-01');
        alter table t add column if not exists e int not null default 5;
        alter table t drop c; alter table t drop column if exists c;
        alter table t change column B Name string comment 'renamed';
        alter table t rename column id to ID;
        alter table t alter a drop default;
        alter table t alter column e set default 6 encoding rle compression zlib block_size 8192 comment 'five';
        comment on column t.d is 'a day'; comment on table t is 'hello';
        alter table t set owner user ada;
        alter table t set tblproperties ('a' = '1', 'b' = '2'); alter table t unset tblproperties ('a');
        alter table t rename to u; alter table u rename to U;
        compute stats u; refresh u; invalidate metadata;
        insert into u (id) values (2);
        describe u; show create table u; select * from u order by id"""
    )
    assert [(row["name"], row["default_value"], row["comment"]) for row in described] == [
        ("ID", "", ""),
        ("a", "", ""),
        ("Name", "", "renamed"),
        ("d", "2020-01-01", "a day"),
        ("e", "6", "five"),
    ]
    assert [described[-1][hint] for hint in ["encoding", "compression", "block_size"]] == ["RLE", "ZLIB", "8192"]
    assert ddl[0]["result"].startswith("CREATE TABLE U (")
    assert ddl[0]["result"].endswith("COMMENT 'hello'\nSTORED AS KUDU\nTBLPROPERTIES ('b' = '2')")
    assert [tuple(row.values()) for row in rows] == [(1, 2, "x", "2020-01-01", 5), (2, None, None, "2020-01-01", 6)]


def test_ranges_come_and_go_with_their_rows(db):
    ranges, rows = db.results(
        """create table t (id int primary key) partition by range (partition values < 10, partition 10 <= values < 20);
        alter table t add range partition 20 <= values <= 29;
        alter table t add if not exists range partition 20 <= values < 30;
        insert into t values (5), (15), (25), (35);
        alter table t drop range partition 10 <= values < 20;
        alter table t drop if exists range partition 10 <= values < 20;
        alter table t add range partition value = 15;
        show range partitions t; select * from t order by id"""
    )
    assert [row["RANGE (id)"] for row in ranges] == ["VALUES < 10", "VALUE = 15", "20 <= VALUES < 30"]
    assert rows == [{"id": 5}, {"id": 25}]
    assert "overlap" in db.error("alter table t add if not exists range partition 25 <= values < 40")
    db.error("alter table t drop range partition value = 5")


def test_databases(db):
    results = db.results(
        """create database Sales comment 'c'; create database if not exists sales; create schema empty;
        create table t (a int primary key); insert into default.t values (1);
        use SALES; create table t (a int primary key); insert into t values (2);
        select a from t union all select a from default.t order by a;
        alter table default.t rename to moved; show tables; show tables in default; show databases"""
    )
    assert [[next(iter(row.values())) for row in rows] for rows in results] == [
        [1, 2],
        ["moved", "t"],
        [],
        ["default", "empty", "Sales"],
    ]
    assert "impala::Sales.t: 1 row" in db.run("compact", "sales.T").stdout
    assert "add CASCADE" in db.error("drop database sales")
    assert "in use" in db.error("use sales; drop database sales cascade")
    drops = "drop database sales cascade; drop database empty; drop database if exists empty;"
    assert names(db, drops + "show databases") == ["default"]
    assert db.run("compact").stdout == ""


def test_an_external_table_is_another_name(db):
    external = "create external table {} stored as kudu tblproperties ('kudu.table_name' = 't');"
    assert db.results(
        f"""create table t (a int primary key); {external.format("e")} {external.format("e2")}
        insert into e values (1); alter table e add column b int; alter table e rename to f;
        select * from f; drop table f; select * from t;
        alter table e2 set tblproperties ('external.table.purge' = 'true'); drop table e2; show tables"""
    ) == [[{"a": 1, "b": None}], [{"a": 1, "b": None}], []]
    # One whose target has gone explains itself, spoils no other query, and can be dropped.
    db.sql(f"create table t (a int primary key); {external.format('e')} drop table t; select 1")
    assert "external table e" in db.error("insert into e values (1)")
    assert names(db, "drop table e; drop table if exists e; show tables") == []


REFUSALS = {
    "create table T (a int primary key)": "table t already exists",
    "create table u (a int, b int)": "a table needs a key",
    "create table u (a int, b int, primary key (b))": "must be the first of the table",
    "create table u (a int, primary key (a, A))": "in the key twice",
    "create table u (a int, primary key (c))": "there is no column 'c'",
    "create table u (a int null primary key)": "cannot be NULL",
    "create table u (a double primary key)": "key column must not",
    "create table u (a int primary key, A int)": "already a column 'a'",
    "create table u (a int primary key, b int default 1.5)": "does not fit INT",
    "create table u (a int primary key, b int not null default null)": "default cannot be NULL",
    "create table u (a int primary key, b char(3))": "not supported",
    "create table u (a int primary key, b int unique)": "only constraints",
    "create table u (a int primary key, b int) partition by hash (b) partitions 2": "only key columns",
    "create table u (a int primary key) partition by hash partitions 1": "at least 2",
    "create table u (a int primary key) partition by range (partition values < (1, 2))": "a value for each",
    "create table u (a int primary key) partition by range (partition value = null)": "cannot be NULL",
    "create table u (a int primary key) partitioned by (b int)": "PARTITION BY HASH",
    "create table u (a int primary key) location '/x'": "LOCATION",
    "create table u (a int primary key) sort by (a)": "SORT BY",
    "create table u (a int primary key) tblproperties ('kudu.table_name' = 'x')": "only an external table",
    "create table u (a int primary key) tblproperties ('kudu.table.history_max_age' = '1')": "history_max_age",
    "create table u primary key (a) as select 1 a, [1] l": "CAST it",
    "create table u as select 1 a": "a table needs a key",
    "create table nowhere.u (a int primary key)": "database nowhere does not exist",
    "create external table u (a int primary key)": "leave out EXTERNAL",
    "create external table u stored as kudu": "kudu.table_name",
    "create database temp": "reserved",
    "alter table u add column c int": "table u does not exist; the tables are t",
    "alter table t add column V int": "already a column 'v'",
    "alter table t add column c int not null": "needs a default",
    "alter table t drop column id": "primary key",
    "alter table t change v v date": "INT does not convert to DATE",
    "alter table t alter column id type bigint": "part of the primary key",
    "alter table t alter column v type bigint using v + 1": "USING is not supported",
    "alter table t rename column v to ID": "already a column",
    "alter table t rename to t": "already exists",
    "alter table t replace columns (a int)": "REPLACE COLUMNS",
    "alter table t add range partition value = 1": "not partitioned by range",
    "alter table t set tblproperties ('EXTERNAL' = 'TRUE')": "cannot be made external",
    "drop table u": "does not exist",
    "drop database default": "cannot be dropped",
    "use nowhere": "does not exist",
    "refresh u": "does not exist",
    "describe u": "table u does not exist",
    "begin isolation level serializable": "snapshot isolation",
    "savepoint s": "only in a transaction",
    "truncate t": "DELETE FROM",
    "load data inpath 'x' into table t": "nyala import",
    "copy t from 'x.csv'": "nyala import",
    "attach ':memory:' as m": "not supported",
    "create temp table u (a int)": "only views and macros",
    "create or replace table t (a int primary key)": "DROP TABLE IF EXISTS",
    "create view w as select 1": "CREATE TEMP VIEW",
    "create temp view T as select 1": "is a table",
    "create index i on t (v)": "primary key",
    "create sequence s": "expected TABLE",
    "drop view t": "is a table",
    "merge into t using t u on true when matched then delete": "UPSERT",
    "set search_path = 'x'": "USE",
}


@pytest.fixture(scope="module")
def one_table(nyala, tmp_path_factory):
    path = tmp_path_factory.mktemp("refusals") / "db"
    nyala("sql", path, "create table t (id int primary key, v int); insert into t values (1, 2)")
    yield path
    left = nyala("sql", path, "show tables; select * from t", "--format=csv").stdout
    assert left == "name\nt\nid,v\n1,2\n", "a refused statement changed something"


@pytest.mark.parametrize("statement", REFUSALS)
def test_refusals_say_why(nyala, one_table, statement):
    assert REFUSALS[statement] in nyala("sql", one_table, statement, code=1).stderr


def test_an_automatic_id_is_a_range_column_only_without_bounds(db):
    table = (
        "create table t (a int non unique primary key) partition by hash (a) partitions 2, range (auto_incrementing_id)"
    )
    assert "is auto-incrementing" in db.error(f"{table} (partition values < 5)")
    db.sql(f"{table} (partition values); insert into t values (1), (1), (2)")
    assert db.value("select count(*) from t where auto_incrementing_id > 0") == 3
