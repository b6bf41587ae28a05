"""Faults that users of comparable stores have met, in their SQL form."""

import math
from decimal import Decimal

import pytest


def holds_always(db, writes, answers, **options):
    """Checks each query's rows straight after the writes, after a restart, and after compaction."""
    queries = "".join(f"{query};\n" for query in answers)

    def check(stage, script):
        results = db.results(script, **options)
        got = [[tuple(row.values()) for row in result] for result in results]
        assert dict(zip(answers, got, strict=True)) == answers, stage

    check("after the write", f"{writes};\n{queries}")
    check("after a restart", queries)
    db.run("compact")
    check("after compaction", queries)


def test_composite_keys_stay_distinct(db):
    holds_always(
        db,
        """create table t (a string, b string, v int, primary key (a, b));
        insert into t values ('ab', 'c', 1), ('a', 'bc', 2), ('', 'abc', 3), ('abc', '', 4),
            ('a' || chr(0), 'bc', 5), ('a', chr(0) || 'bc', 6), ('', '', 7);
        delete from t where a = 'a' and b = 'bc';
        create table u primary key (a, b) as select * from t;
        update u set v = -u.v from u join (select 'a' || chr(0) a, 'bc' b) named using (a, b)""",
        {
            "select v from t order by a, b": [(7,), (3,), (6,), (5,), (1,), (4,)],
            "select v from t where a = 'a'": [(6,)],
            "select v from u where v < 0": [(-5,)],
        },
    )


def test_one_key_twice_in_a_statement(db):
    holds_always(
        db,
        """create table t (id int primary key, v int);
        insert into t values (1, 10), (2, 20), (1, 11);
        insert into t values (3, 30), (3, 31), (1, 12);
        upsert into t values (4, 40), (4, 41)""",
        {"select * from t order by id": [(1, 10), (2, 20), (3, 30), (4, 41)]},
    )


def test_one_key_twice_a_million_rows_apart(db):
    rows = "select i % 1000000, i from range(1000002) r(i)"
    holds_always(
        db,
        f"""create table first (id int primary key, v int) partition by hash partitions 2;
        create table last like first;
        insert into first {rows};
        upsert into last {rows}""",
        {
            "select v from first where id < 3 order by id": [(0,), (1,), (2,)],
            "select v from last where id < 3 order by id": [(1000000,), (1000001,), (2,)],
            "select count(*) from first union all select count(*) from last": [(1000000,), (1000000,)],
        },
    )


@pytest.mark.parametrize("flush_between", [False, True])
def test_a_key_written_again_inherits_nothing(db, flush_between):
    db.sql("create table t (id int primary key, a string, b string); insert into t values (1, 'old', 'old')")
    db.run("compact")
    then = db.value("select now()")
    writes = "delete from t where id = 1;"
    if flush_between:
        db.sql(writes)
        db.run("compact")
        writes = ""
    holds_always(
        db,
        writes + "upsert into t (id, a) values (1, 'new')",
        {
            "select * from t": [(1, "new", None)],
            f"select * from t for system_time as of '{then}'": [(1, "old", "old")],
        },
    )


def test_omitted_is_not_null_and_defaults_are_for_new_rows(db):
    holds_always(
        db,
        """create table t (id int primary key, name string, tier int default 7);
        insert into t values (1, 'x', 3), (2, 'x', 3);
        upsert into t (id, name) values (1, 'y'), (3, 'z');
        upsert into t (id, tier) values (2, null), (4, null)""",
        {"select * from t order by id": [(1, "y", 3), (2, "x", None), (3, "z", 7), (4, None, None)]},
    )


def test_zero_keeps_its_sign(db):
    def zeros(first, negative):
        zero = f"(case when {negative} then '-0.0' else '0.0' end)"
        return f"insert into t select {first} + i, {zero}::double, {zero}::float from range(10000) r(i)"

    signs = "id < 20000 and id >= 15000 or id >= 20000 and id % 2 = 1 or id in (1, 3)"
    holds_always(
        db,
        f"""create table t (id int primary key, d double, f float);
        insert into t values (1, -0.0, -0.0), (2, 0.0, 0.0), (3, 0.0, 0.0);
        update t set d = -0.0, f = -0.0 where id = 3;
        {zeros(10000, "i >= 5000")}; {zeros(20000, "i % 2 = 1")}""",
        {
            f"select count(*) from t where signbit(d) = ({signs}) and signbit(f) = ({signs})": [(20003,)],
            "select count(*) from t where d = 0 and f = 0": [(20003,)],
        },
    )
    assert [math.copysign(1, d) for (d,) in db.rows("select d from t where id < 3 order by id")] == [-1, 1]


def test_nan_does_not_hide_behind_min_and_max(db):
    answers = {test: [(2,)] for test in ["x <> 3", "x > 10", "x = 'NaN'"]}
    answers |= {test: [(1,), (3,)] for test in ["x = 3", "x in (3, 5)", "x < 10"]}
    holds_always(
        db,
        """create table t (id int primary key, x double);
        insert into t values (1, 3.0), (2, 'NaN'), (3, 3.0), (4, null)""",
        {f"select id from t where {test} order by id": rows for test, rows in answers.items()},
    )


def test_decimals_never_pass_through_a_double(db):
    first, second = Decimal("123456789012345678.901"), Decimal("123456789012345678.902")
    holds_always(
        db,
        f"""create table t (id int primary key, m decimal(24,3));
        insert into t values (1, {first}), (2, {second} + 0), (3, 1e0), (4, round(1.0005, 3))""",
        {
            "select m from t order by id": [(first,), (second,), (1,), (Decimal("1.001"),)],
            f"select id from t where m = {first}": [(1,)],
            "select sum(m) from t where id < 3": [(Decimal("246913578024691357.803"),)],
        },
    )
    for write in ["insert into t values (5, 1.0005)", "insert into t select 5, 1.0005", "update t set m = m + 0.0005"]:
        assert "does not fit DECIMAL(24,3) exactly" in db.error(write)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Asia/Shanghai"])
def test_a_timestamp_is_the_same_instant_everywhere(db, zone):
    holds_always(
        db,
        """create table t ("at" timestamp primary key, v int);
        insert into t values ('2025-10-26T02:30:00+02:00', 1), (timestamptz '2025-10-26T02:30:00+01:00', 2),
            ('1969-12-31T23:59:59.999999Z', 3), ('1970-01-01 00:00:01', 4)""",
        {
            'select epoch_us("at") from t order by v': [(1761438600000000,), (1761442200000000,), (-1,), (1000000,)],
            """select v from t where "at" = '2025-10-26 00:30:00+00'""": [(1,)],
            """select v from t where "at" = timestamptz '2025-10-26 02:30:00+02'""": [(1,)],
        },
        env={"TZ": zone},
    )


def test_filters_on_a_column_added_later(db):
    db.sql("create table t (id int primary key); insert into t values (1), (2)")
    db.run("compact")
    answers = {"d = 7": [(1,), (3,)], "d = 9": [(2,)], "d = 8": [(4,)], "n is null": [(1,), (2,), (4,)]}
    holds_always(
        db,
        """alter table t add columns (n int, d int not null default 7);
        update t set d = 9 where id = 2;
        insert into t (id, n) values (3, 1);
        alter table t alter column d set default 8;
        insert into t (id) values (4)""",
        {f"select id from t where {test} order by id": rows for test, rows in answers.items()},
    )


def test_a_reused_column_name_does_not_revive_old_data(db):
    db.sql("create table t (id int primary key, a string, b string); insert into t values (1, 'A1', 'B1')")
    db.run("compact")
    then = db.value("select now()")
    holds_always(
        db,
        """alter table t drop column b;
        alter table t change a b string;
        alter table t add column a string;
        insert into t (id, b) values (2, 'A2')""",
        {
            "select id, b, a from t order by id": [(1, "A1", None), (2, "A2", None)],
            f"select * from t for system_time as of '{then}'": [(1, "A1", None)],
        },
    )
