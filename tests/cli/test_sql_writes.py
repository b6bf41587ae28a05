"""INSERT, UPSERT, UPDATE and DELETE, and reading the past."""

import pytest

TABLES = """
create table t (id int primary key, v int, s string);
insert into t values (1, 10, 'a'), (2, 20, 'b'), (3, 30, 'c');
create table u (k int primary key, id int, w int);
insert into u values (1, 1, 100), (2, 1, 100), (3, 3, 300), (4, 9, 900);
"""

# Each starts from TABLES, and gives the pairs of id and v that it leaves in t.
FORMS = {
    "insert into table T (V, `id`) values (40, 4), (5 * 10, (select max(id) + 2 from t))": "1:10 2:20 3:30 4:40 5:50",
    'insert into t values ((4, 40, "d"), (5, default, "e"))': "1:10 2:20 3:30 4:40 5:",
    "insert into t (id) values (4) union all select 5": "1:10 2:20 3:30 4: 5:",
    "insert into t (select id + 3, v, s from t where id > 2)": "1:10 2:20 3:30 6:30",
    "with a as (select 4 id) insert into t (id, v) with b as (select 1 v) select * from a, b": "1:10 2:20 3:30 4:1",
    "with a as (select 7 v) upsert into t (id, v) values (1, (select v from a))": "1:7 2:20 3:30",
    "upsert into t (id, v) select id, k from u order by k desc": "1:1 2:20 3:3 9:4",
    "upsert into t (id) values (1), (4)": "1:10 2:20 3:30 4:",
    "update t set v = v + id, s = null where s <> 'b' -- why": "1:11 2:20 3:33",
    "update t x set x.v = (select max(v) from t where id < x.id)": "1: 2:10 3:20",
    "update t set v = (s is distinct from 'a')::int": "1:0 2:1 3:1",
    "update t set v = w from t join u on t.id = u.id": "1:100 2:20 3:300",
    "update x set v = w from u left join default.t x using (id) where w > 100": "1:10 2:20 3:300",
    "update t set v = u.w from u where u.id = t.id": "1:100 2:20 3:300",
    "update t set v = o.v from t o where o.id = t.id + 1": "1:20 2:30 3:30",
    "with c as (select 2 id) update t set v = 0 where id in (from c)": "1:10 2:0 3:30",
    "with t as (select 1 id) update t set v = 0 where id not in (from t)": "1:10 2:0 3:0",
    "update default.t set v = default.t.id where DEFAULT.t.id < 3": "1:1 2:2 3:30",
    "delete from t": "",
    "delete t where v > 10": "1:10",
    "delete x from t x join u on x.id = u.id": "2:20",
    "delete t from t left join u using (id) where u.k is null": "1:10 3:30",
    "delete from t as x using u where x.id = u.id and w = 300": "1:10 2:20",
    "delete from t where null": "1:10 2:20 3:30",
}


def test_every_form(db):
    pairs = "select coalesce(string_agg(concat(id, ':', v), ' ' order by id), '') from t"
    script = "".join(f"{TABLES}{form}\n; {pairs}; drop table t; drop table u;" for form in FORMS)
    result = db.sql(script, "--format=csv")
    assert dict(zip(FORMS, (line.strip('"') for line in result.stdout.splitlines()[1::2]), strict=True)) == FORMS
    assert "skipped" not in result.stderr


def test_counts_and_skipped_rows_are_explained(db):
    result = db.sql(
        """create table t (a int, b string, v int not null, primary key (a, b))
            partition by range (a) (partition values < 10);
        insert into t values (1, 'x', 1), (1, 'x', 2), (2, 'x', null), (10, 'x', 1), (1, 'x', 3), (null, 'x', 1);
        upsert into t values (1, 'x', 5), (2, 'y', 6);
        update t set v = nullif(v, 5) + 1;
        delete from t where v = 5"""
    )
    assert result.stdout == ""
    assert result.stderr.splitlines() == [
        "Created table t",
        "Inserted 1 row, skipped 5",
        "warning: line 3: skipped 2 rows: the key is already present (UPSERT would update the row); "
        "first at row 2, with (a, b) = (1, 'x')",
        "warning: line 3: skipped 2 rows: NULL in a NOT NULL column; "
        "first at row 3, with (a, b) = (2, 'x'), in column 'v'",
        "warning: line 3: skipped 1 row: no range partition covers the key; at row 4, with (a, b) = (10, 'x')",
        "Upserted 2 rows (1 inserted, 1 updated)",
        "Updated 1 row, skipped 1",
        "warning: line 5: skipped 1 row: NULL in a NOT NULL column; at row 1, with (a, b) = (1, 'x'), in column 'v'",
        "Deleted 1 row",
    ]


def test_a_row_that_a_join_matches_twice_is_deleted_once(db):
    assert db.sql(TABLES + "delete t from t join u using (id)").stderr.endswith("Deleted 2 rows\n")


def test_a_typed_literal_takes_the_spellings_that_a_cast_does(db):
    create = "create table t (a timestamp primary key);"
    assert db.value(create + "insert into t values (timestamp '2020/01/02 3:04:05'); from t") == "2020-01-02 03:04:05"
    assert "is not a time like" in db.error("insert into t values ('2020/01/02 3:04:05')")


def test_tables_of_one_name_in_two_databases_stay_apart(db):
    assert db.rows(
        TABLES
        + """create database d; create table d.t primary key (id) as select 1 id, 5 v union all select 2, 6;
        update default.t set v = d.t.v from d.t where d.t.id = default.t.id;
        delete from default.t where exists (from d.t where d.t.id = default.t.id and d.t.v = 5);
        select id, v from t order by id"""
    ) == [(2, 6), (3, 30)]


def test_a_key_column_takes_its_default(db):
    create = "create table t (a int default 7, b int, primary key (a, b));"
    assert db.rows(create + "insert into t (b) values (1); select * from t") == [(7, 1)]


def test_a_long_list_of_values(db):
    rows = ", ".join(f"({i}, {f'{i} + 0' if i % 50 == 0 else i}, 'r{i}')" for i in range(20000))
    check = "select count(*) from t where v = id and s = 'r' || id"
    assert (
        db.value(f"create table t (id int primary key, v int, s string); insert into t values {rows}; {check}") == 20000
    )


def test_input_larger_than_memory_is_checked_before_the_first_write(db):
    limit = "--memory-limit=128MiB"
    db.sql("create table t (id int primary key, v tinyint, s string)")
    insert = "insert into t select i, if(i = 99999, {}, 1), repeat('x', 400) || i from range(100000) r(i)"
    assert "row 100000, value for 'v': 128 is out of range for TINYINT" in db.error(insert.format(128), limit)
    assert db.value("select count(*) from t") == 0
    result = db.sql(insert.format(127) + " union all select 99998, 0, ''", limit)
    assert "at row 100001, with id = 99998" in result.stderr
    assert db.value("select count(*) from t where s = repeat('x', 400) || id") == 100000


BAD_WRITES = {
    "insert into t values (4, 1, 'a'), (5, 2.6, 'b')": "column 39: value for 'v': 2.6 does not fit INT exactly",
    "insert into t values (4, 5 / 2, 'a')": "2.5 does not fit INT exactly",
    "insert into t values (4, 'x', 'a')": "value for 'v'",
    "insert into t values (4, 1, 'abcd')": "too many for VARCHAR(3)",
    "insert into t select 4, 1, 'abcd'": "too many for VARCHAR(3)",
    r"insert into t values (4, 1, E'\xff')": "not UTF-8",
    "insert into t values (4, date '2020-01-01', 'a')": "cannot be stored as INT",
    "insert into t values (4, unnest([1, 2]), 'a')": "exactly one value",
    "insert into t values (4, 1, 'a'), (5, 1)": "column 35: the row has 2 values, but the table has 3 columns",
    "insert into t (id) select 4, 1": "has 2 values, but the list has 1 column",
    "insert into t (id, ID) values (4, 4)": "listed twice",
    "insert into t (v) values (1)": "column 'id' must be listed",
    "insert into t (id, nope) values (4, 1)": "there is no column 'nope'; the columns are id, v, s",
    "insert into t values (4, 1, 'a') on conflict do nothing": "UPSERT updates them",
    "insert into t select * from t returning id": "RETURNING is not supported",
    "insert overwrite t select * from t": "INSERT OVERWRITE",
    "insert into big values ('a', 'ok'), ('b', repeat('x', 1048577))": "row 2, with k = 'b'",
    "insert into big values ('a', 'ok'), (repeat('k', 16385), '')": "row 2",
    "update t set id = 5": "in the primary key",
    "update t set v = 1, V = 2": "set twice",
    "update t set big.v = 1 from big": "only columns of t",
    "update t set v = v * 100000000": "verflow",
    "update t set v = v / 20": "0.5 does not fit INT",
    "update t set v = columns('id|v')": "exactly one value",
    "delete from t where nope": "nope",
}


@pytest.fixture(scope="module")
def unchanged_tables(nyala, tmp_path_factory):
    path = tmp_path_factory.mktemp("bad-writes") / "db"
    nyala("sql", path, TABLES.replace("string", "varchar(3)") + "create table big (k string primary key, v string)")
    yield path
    left = nyala("sql", path, "from t order by id; from big", "--format=csv").stdout
    assert left == "id,v,s\n1,10,a\n2,20,b\n3,30,c\nk,v\n", "a failed statement wrote rows"


@pytest.mark.parametrize("statement", BAD_WRITES)
def test_a_bad_write_says_why_and_writes_nothing(nyala, unchanged_tables, statement):
    assert BAD_WRITES[statement] in nyala("sql", unchanged_tables, statement, code=1).stderr


def test_the_past_can_be_read_wherever_a_table_can(db):
    then = db.value(TABLES + "select now()")
    past = f"for system_time as of '{then}'"
    db.sql("update t set v = 0 where id = 1; delete from t where id = 2; insert into t values (4, 40, 'd')")
    answers = {
        f"select sum(t.v) from t {past}": 60,
        f"select sum(old.v - t.v) from t {past} old join t using (id)": 10,
        f"select sum(x.v) from t, default.T as x {past} where t.id = 4": 60,
        f"with c as (from t {past}) select id from c where id not in (select id from t)": 2,
        f"select count(*) from t for system_time as of timestamptz '{then}' + interval 0 days as x": 3,
        "select sum(v) from t for system_time as of now()": 70,
        "select count(*) from t for system_time as of now() - interval 1 hour": 0,
        f"create table copy primary key (id) as from t {past}; select sum(v) from copy": 60,
        f"create temp view before as from t {past}; select sum(v) from before": 60,
        f"""update t set v = o.v from t {past} o where o.id = t.id; insert into t from t {past};
            delete from t where id not in (select id from t {past}); select sum(v) from t""": 60,
    }
    assert db.value("select sum(v) from t", "--as-of", then) == 60
    got = [next(iter(rows[0].values())) for rows in db.results(";\n".join(answers))]
    assert dict(zip(answers, got, strict=True)) == answers
    assert "cannot write" in db.error("delete from t", "--as-of", then)
    assert "FOR SYSTEM_TIME AS OF" in db.error("from t for system_time as of 'last week'")
    assert "has no tag 'yesterday'" in db.error("from t for system_time as of 'yesterday'")
    assert "is NULL" in db.error("from t for system_time as of (null)")
    assert "ahead of the clock" in db.error("from t for system_time as of '2999-01-01'")
    assert "--as-of: 'noon' is not a time" in db.sql("", "--as-of", "noon", code=2).stderr


def test_history_older_than_the_retention_is_an_error(db):
    then = db.value(TABLES + "select now()")
    db.sql("update t set v = 0; alter table t set tblproperties ('kudu.table.history_max_age_sec' = '0')")
    db.run("compact")
    assert "history" in db.error(f"from t for system_time as of '{then}'")
    assert db.value("select sum(v) from t") == 0
