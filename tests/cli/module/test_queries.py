"""SQL through the module: results, streams, errors and DB-API 2.0."""

import gc
import pickle
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import nyala
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

CELLS = {
    "NULL": None,
    "255::UTINYINT": 255,
    "18446744073709551615::UBIGINT": 2**64 - 1,
    f"'{-(2**126)}'::HUGEINT": Decimal(-(2**126)),
    "-1.50": Decimal("-1.50"),
    "'more than twelve bytes'": "more than twelve bytes",
    "'\\x00'::BLOB": b"\0",
    "TIME '23:59:59.5'": time(23, 59, 59, 500000),
    "TIMESTAMP_S '1969-12-31 23:59:59'": datetime(1969, 12, 31, 23, 59, 59),
    "TIMESTAMP_NS '2026-01-31 01:02:03.000004'": datetime(2026, 1, 31, 1, 2, 3, 4),
    "TIMESTAMPTZ '2026-01-31 01:00:00+01'": datetime(2026, 1, 31, tzinfo=UTC),
    "INTERVAL '1 month -2 days 3 microseconds'": timedelta(28, 0, 3),
    "'b'::ENUM('a', 'b')": "b",
    "[[1, NULL], NULL, []]": [[1, None], None, []],
    "[1.5, 2.5]::DOUBLE[2]": [1.5, 2.5],
    "{'a': DATE '2026-01-31', 'b': {'c': NULL::INT}}": {"a": date(2026, 1, 31), "b": {"c": None}},
    "MAP {'a': [1], 'b': NULL}": {"a": [1], "b": None},
    "MAP {[1]: 2}": [([1], 2)],
    "union_value(text := 'a')::UNION(number INT, text VARCHAR)": "a",
}


def test_every_type_of_a_query_has_a_python_value(connection):
    result = connection.sql(f"SELECT {', '.join(CELLS)} FROM range(3)")
    assert [list(map(repr, row)) for row in result] == [list(map(repr, CELLS.values()))] * 3
    result.to_arrow().validate(full=True)
    assert result.to_pandas().shape == (3, len(CELLS))


@pytest.mark.parametrize(
    "cell", ["'infinity'::DATE", "TIMESTAMP '10000-01-01'", "make_timestamp_ns(1)", "TIME '24:00'"]
)
def test_what_python_cannot_hold_is_not_rounded(connection, cell):
    result = connection.sql(f"SELECT {cell} AS odd")
    with pytest.raises(nyala.DataError, match="column odd .* to_arrow"):
        result.to_tuples()
    assert result.to_arrow().num_rows == 1 and "odd" in repr(result)


@pytest.mark.parametrize("cell", [f"'{2**128 - 1}'::UHUGEINT", "['101'::BIT]", "'7'::BIGNUM"])
def test_what_arrow_cannot_hold_is_refused(connection, cell):
    with pytest.raises(nyala.Error, match="column c has the type .* CAST it to VARCHAR"):
        connection.sql(f"select {cell} c").to_arrow()


def test_parameters_are_values_and_never_sql(connection):
    attack = "'); DROP TABLE t; --"
    connection.sql("CREATE TABLE t (k STRING PRIMARY KEY)")
    inserted = connection.sql("INSERT INTO t VALUES (?), ('?')", [attack])
    assert (inserted.changed_rows, repr(inserted)) == (2, "Inserted 2 rows")
    assert connection.sql("SELECT k, $2 FROM t WHERE k = $1", (attack, 10**30)).to_tuples() == [(attack, 10**30)]
    for value, cast, wanted in [
        (time(1, 2, 3), "TIME", time(1, 2, 3)),
        (timedelta(-1, 2, 3), "INTERVAL", timedelta(-1, 2, 3)),
        (uuid.UUID(int=1), "UUID", str(uuid.UUID(int=1))),
        (np.float32(0.5), "DOUBLE", 0.5),
        (np.bool_(True), "BOOLEAN", True),
        (np.datetime64("2026-01-31T00:00:00.000001000"), "TIMESTAMP", datetime(2026, 1, 31, 0, 0, 0, 1)),
        (pd.NaT, "TIMESTAMP", None),
        (bytearray(b"\xff"), "BLOB", b"\xff"),
    ]:
        assert connection.sql(f"SELECT ?::{cast}", [value]).value() == wanted


@pytest.mark.parametrize(
    ("query", "params", "error", "words"),
    [
        ("SELEC 1", None, nyala.ProgrammingError, "SELEC"),
        ("SELECT * FROM nowhere", None, nyala.NotFoundError, "nowhere"),
        ("CREATE TABLE t (k INT PRIMARY KEY)", None, nyala.AlreadyExistsError, "exists"),
        ("INSERT INTO t VALUES (?)", [2**40], nyala.DataError, "1099511627776"),
        ("SELECT ('x' || range)::INT FROM range(1)", None, nyala.DataError, "x0"),
        ("TRUNCATE t", None, nyala.NotSupportedError, "DELETE"),
        ("SELECT ?, ?", [1], nyala.ProgrammingError, "parameter"),
        ("SELECT ?", "a", nyala.ProgrammingError, "not str"),
        ("SELECT $a", {"a": 1}, nyala.ProgrammingError, "by position"),
        ("SELECT ?, ?", [1, [2]], nyala.NotSupportedError, "parameter 2: .* list"),
        ("SELECT 1\0; DROP TABLE t", None, nyala.ProgrammingError, "null character"),
        (b"SELECT 1", None, nyala.ProgrammingError, "not bytes"),
    ],
)
def test_errors_have_a_type_and_the_message(connection, query, params, error, words):
    connection.sql("CREATE TABLE t (k INT PRIMARY KEY)")
    with pytest.raises(error, match=words) as raised:
        connection.sql(query, params)
    assert repr(pickle.loads(pickle.dumps(raised.value))) == repr(raised.value)
    assert connection.sql("SELECT count(*) FROM t").value() == 0


def test_skipped_rows_are_a_warning_at_the_callers_line(connection):
    connection.sql("CREATE TABLE t (k INT PRIMARY KEY)")
    with pytest.warns(nyala.Warning, match="already present") as caught:
        assert connection.execute("INSERT INTO t VALUES (1), (1)").rowcount == 1
    assert caught[0].filename == __file__


def test_a_result_is_read_many_times_and_outlasts_everything(connection):
    result = connection.sql("SELECT range AS n, 'row ' || range AS text FROM range(300000)")
    assert connection.sql("SELECT 1 AS a, NULL AS a").to_pandas().columns.tolist() == ["a", "a"]
    connection.close()
    total = 299999 * 300000 // 2
    assert duckdb.sql("SELECT sum(a.n) FROM result a JOIN result b USING (text)").fetchall() == [(total,)]
    assert pl.DataFrame(result)["n"].sum() == pd.DataFrame.from_arrow(result)["n"].sum() == total
    assert repr(result).splitlines()[::11] == ["n  text", "(300,000 rows)"]
    text = pa.table(result)["text"]
    assert text.chunk(0).buffers()[2].address == result.to_arrow()["text"].chunk(0).buffers()[2].address
    del result
    gc.collect()
    assert text[-1].as_py() == "row 299999"


def test_streams_are_lazy_and_never_end_early_in_silence(connection):
    endless = "SELECT range AS n FROM range(1000000000000)"
    stream = connection.stream(endless)
    assert next(iter(next(stream))) == (0,)
    assert duckdb.sql("SELECT count(*) FROM (FROM stream LIMIT 5)").fetchall() == [(5,)]
    connection.sql("SELECT 1")
    for _ in range(2):
        with pytest.raises(nyala.InterfaceError):
            next(stream)

    failing = "SELECT if(range < 3000000, range, error('too far')) FROM range(4000000)"
    with pytest.raises(nyala.DatabaseError, match="too far"):
        connection.stream(failing).to_arrow()
    with pytest.raises((OSError, nyala.DatabaseError), match="too far"):
        pa.table(connection.stream(failing))

    stream = connection.stream("SELECT 1")
    assert stream.to_tuples() == [(1,)] and list(stream) == []
    for again in stream.to_arrow, lambda: pa.table(stream):
        with pytest.raises(nyala.InterfaceError, match="read to its end"):
            again()

    stream = connection.stream(endless)
    connection.close()
    with pytest.raises(nyala.InterfaceError, match="closed"):
        next(stream)


def test_the_module_is_as_pep_249_says():
    assert (nyala.apilevel, nyala.threadsafety, nyala.paramstyle) == ("2.0", 2, "qmark")
    assert not issubclass(nyala.Warning, nyala.Error) and not issubclass(nyala.InterfaceError, nyala.DatabaseError)
    for name in "Data", "Operational", "Integrity", "Internal", "Programming", "NotSupported":
        assert issubclass(getattr(nyala.Connection, f"{name}Error"), nyala.DatabaseError)
    assert nyala.TimestampFromTicks(86400.5) == datetime(1970, 1, 2, 0, 0, 0, 500000, UTC)
    assert nyala.DateFromTicks(1e9) == date.fromtimestamp(1e9)
    assert nyala.TimeFromTicks(1e9) == datetime.fromtimestamp(1e9).time()


def test_cursors(connection):
    cursor = connection.cursor()
    assert (cursor.description, cursor.rowcount, cursor.connection) == (None, -1, connection)
    cursor.execute("CREATE TABLE t (k INT PRIMARY KEY, price DECIMAL(9,2), name STRING, data BINARY, day DATE)")
    assert (cursor.description, cursor.rowcount) == (None, -1)
    with pytest.raises(nyala.ProgrammingError, match="gives rows"):
        cursor.fetchone()
    cursor.executemany("INSERT INTO t (k, day) VALUES (?, ?)", ((k, nyala.Date(2026, 1, k)) for k in range(1, 7)))
    assert cursor.rowcount == 6
    assert cursor.execute("UPDATE t SET data = ? WHERE k > ?", (nyala.Binary(b"a"), 4)).rowcount == 2

    kinds = [column[1] for column in cursor.execute("SELECT * FROM t").description]
    assert kinds == [nyala.NUMBER, nyala.NUMBER, nyala.STRING, nyala.BINARY, nyala.DATETIME]
    assert kinds[0] != nyala.STRING and cursor.description[1] == ("price", "DECIMAL", None, None, 9, 2, True)

    assert cursor.execute("SELECT k FROM t ORDER BY k").rowcount == 6
    assert (cursor.fetchone(), cursor.fetchmany(), cursor.fetchmany(2)) == ((1,), [(2,)], [(3,), (4,)])
    assert connection.execute("DELETE FROM t").rowcount == 6
    assert (next(cursor), cursor.fetchall(), cursor.fetchone(), cursor.fetchall()) == ((5,), [(6,)], None, [])

    other = connection.execute("SELECT 1")
    cursor.close()
    with pytest.raises(nyala.InterfaceError, match="cursor is closed"):
        cursor.execute("SELECT 1")
    connection.close()
    connection.close()
    for use in other.fetchone, connection.cursor, connection.commit, lambda: connection.table("t"):
        with pytest.raises(nyala.InterfaceError, match="connection is closed"):
            use()


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_reads_through_db_api(connection):
    assert pd.read_sql("SELECT range AS n FROM range(?)", connection, params=[3])["n"].tolist() == [0, 1, 2]
