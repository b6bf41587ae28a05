"""psql, psycopg, SQLAlchemy with pandas, and the JDBC driver on the SQL port."""

import datetime
import math
import subprocess
import threading
import uuid
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
from conftest import ROOT
from psycopg import errors
from querying import ENDLESS, connect, psql, sql_port
from serving import serve

UTC = datetime.UTC
TABLES = """
CREATE TABLE prices (shop STRING, item BIGINT, price DECIMAL(9,2) DEFAULT 1.5 COMMENT 'in euros',
                     note VARCHAR(20) NOT NULL DEFAULT 'it''s', PRIMARY KEY (shop, item)) COMMENT 'by shop';
INSERT INTO prices VALUES ('north', 1, 9.99, 'a'), ('south', 2, NULL, 'b');
CREATE DATABASE sales;
CREATE TABLE sales."Odd ""Name" (n INT, "a b" DATE, NON UNIQUE PRIMARY KEY (n));
"""
EVERY_TYPE = (
    "id INT PRIMARY KEY, a BOOLEAN, b TINYINT, c SMALLINT, d BIGINT, e FLOAT, f DOUBLE, g DECIMAL(38,10), h STRING, "
    "i VARCHAR(5), j BINARY, k DATE, l TIMESTAMP"
)
LOWEST = (False, -128, -32768, -(2**63), -math.inf, -5e-324, Decimal("-" + "9" * 28 + "." + "9" * 10), "", "", b"")
HIGHEST = (
    True,
    127,
    32767,
    2**63 - 1,
    0.5,
    1.7976931348623157e308,
    Decimal("1E-10"),
    "{\\x'\"$1",
    "日本語",
    b"\0\\\xff",
)
ROWS = [
    (1, *LOWEST, datetime.date.min, datetime.datetime(1, 1, 1, tzinfo=UTC)),
    (2, *HIGHEST, datetime.date.max, datetime.datetime.fromisoformat("2024-02-29T23:59:59.999999-05:30")),
    (3, *[None] * 12),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Tests make their own tables in other databases than `default` and `sales`."""
    with serve(tmp_path_factory.mktemp("clients") / "db", "--sql_port=0") as started:
        psql(started, TABLES)
        yield started


@pytest.fixture
def connection(server, request):
    name = "w_" + "".join(filter(str.isalnum, request.node.name))
    with connect(server) as opened:
        opened.execute(f"CREATE DATABASE {name}; SET search_path = {name}")
        yield opened
        opened.execute(f"RESET ALL; DROP DATABASE {name} CASCADE")


def test_psql_lists_and_describes(server):
    assert psql(server, r"\l")[2].startswith("nyala|nyala|UTF8|")
    assert {"default|nyala", "sales|nyala"} <= set(psql(server, r"\dn"))
    assert psql(server, r"\dt")[2:] == ["default|prices|table|ann", "(1 row)"]
    assert psql(server, r"\dt+ p*")[2].endswith("|by shop")
    assert psql(server, r"\dt sales.*")[2] == 'sales|Odd "Name|table|ann'
    assert psql(server, r"\d prices")[2:] == [
        "shop|text||not null|",
        "item|bigint||not null|",
        "price|numeric(9,2)|||1.50",
        "note|character varying(20)||not null|'it''s'",
        "Indexes:",
        '    "prices_pkey" PRIMARY KEY, btree (shop, item)',
    ]
    assert psql(server, r"\d+ prices")[4].endswith("|in euros")
    assert psql(server, r'\d sales."Odd ""Name"')[2:] == ["n|integer||not null|", "a b|date|||"]
    assert "default|prices_pkey|index|ann|prices" in psql(server, r"\di")
    assert psql(server, r"\df", r"\dv", r"\dx", r"\du", r"\dp", r"\l+", r"\dn+", r"\d prices_pkey")


def test_psql_runs_scripts_and_tells_what_failed(server):
    assert psql(server, "SELECT 1 AS a; SELECT current_user, current_schema(), version() LIKE '%Nyala%' AS ours") == [
        *["a", "1", "(1 row)"],
        *["current_user|current_schema|ours", "ann|default|t", "(1 row)"],
    ]
    assert psql(server, "SHOW TABLES", options="dbname=sales")[1] == 'Odd "Name'
    assert "there is no database 'sale'" in psql(server, "SELECT 1", options="dbname=sale", code=2)


@pytest.mark.parametrize("form", ["t", "b"])
def test_every_type_comes_back_as_it_went(connection, form):
    connection.execute(f"CREATE TABLE t ({EVERY_TYPE})")
    cursor = connection.cursor(binary=form == "b")
    cursor.executemany(f"INSERT INTO t VALUES ({', '.join(['%' + form] * 13)})", ROWS)
    assert cursor.rowcount == 3
    assert cursor.execute("SELECT * FROM t ORDER BY id").fetchall() == ROWS
    assert (cursor.description[7].precision, cursor.description[7].scale) == (38, 10)
    for row in ROWS[:2]:
        tests = " AND ".join(f"{name} = %{form}" for name in "abcdefghijkl")
        assert cursor.execute(f"SELECT id FROM t WHERE {tests}", row[1:]).fetchall() == [row[:1]]


def test_values_that_a_driver_writes_into_the_statement_stay_the_same(connection):
    connection.execute(f"CREATE TABLE t ({EVERY_TYPE})")
    cursor = psycopg.ClientCursor(connection)
    cursor.executemany(f"INSERT INTO t VALUES ({', '.join(['%s'] * 13)})", ROWS)
    assert connection.execute("SELECT * FROM t ORDER BY id").fetchall() == ROWS
    assert cursor.execute("SELECT id FROM t WHERE j = %s", [HIGHEST[-1]]).fetchall() == [(2,)]
    sql = r"SELECT E'\\x00ff'::BYTEA, 'a\000'::bytea, '1.23456'::numeric, '15e-9'::numeric, '1.26'::numeric(2,1)"
    assert connection.execute(sql).fetchone() == (b"\0\xff", b"a\0", *map(Decimal, ["1.23456", "15e-9", "1.3"]))
    with pytest.raises(errors.InvalidTextRepresentation, match="not a valid bytea"):
        connection.execute(r"SELECT '\x0'::bytea")


@pytest.mark.parametrize("form", ["t", "b"])
def test_types_that_tables_lack_come_back_too(connection, form):
    moment = datetime.datetime(1999, 12, 31, 23, 59, 59, 5, UTC)
    values = [uuid.UUID(int=2**127 + 5), datetime.time(1, 2, 3, 40), datetime.timedelta(-3, 5, 7), Decimal("1E+20")]
    values += [[1, None, 70000], ["a b", "", "NULL", None, "it's", 'q"\\', "x,{y}"], [b"\0'a"], [Decimal("0.5")]]
    values += [[1.5, math.inf], [True, False], [datetime.date(2024, 2, 29)], [moment], [uuid.UUID(int=1)]]
    cursor = connection.cursor(binary=form == "b")
    for value in values:
        cast = "::text[]" if isinstance(value, list) and isinstance(value[0], str) else ""
        assert cursor.execute(f"SELECT %{form}{cast}", [value]).fetchone() == (value,)
    row = cursor.execute(
        "SELECT {'a': [1]}, [[1], []], []::INT[], sum(9223372036854775807), 'nan'::DOUBLE FROM range(2)"
    )
    *nested, total, nan = row.fetchone()
    assert nested == [{"a": [1]}, [[1], []], []] and total == 2**64 - 2 and math.isnan(nan)


def test_far_times_are_written_as_postgresql_does(server):
    sql = "SELECT 'infinity'::DATE, '-infinity'::TIMESTAMP, '0044-03-15 (BC) 01:02:03'::TIMESTAMP, INTERVAL 14 MONTHS"
    assert psql(server, sql)[1] == "infinity|-infinity|0044-03-15 01:02:03+00 BC|1 year 2 mons"


def test_writes_count_their_rows_and_alter_no_value(connection):
    warnings = []
    connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(9,2))")
    assert connection.execute("UPSERT INTO t SELECT i, i FROM range(%s) r(i)", [5]).rowcount == 5
    assert connection.execute("INSERT INTO t VALUES (%s, 1), (9, 1)", [1]).rowcount == 1
    assert "already present" in warnings[0]
    assert connection.execute("UPDATE t SET v = %s WHERE id = ANY(%s)", ["2.5", [1, 2]]).rowcount == 2
    assert connection.execute("DELETE FROM t WHERE v = %s", [Decimal("2.50")]).rowcount == 2
    for value in Decimal("1.005"), "1.005", Decimal("0." + "1" * 50):
        with pytest.raises(psycopg.DataError):
            connection.execute("UPSERT INTO t VALUES (1, %s)", [value])


@pytest.mark.parametrize("form", ["text", "csv", "binary"])
def test_copy_carries_every_type_both_ways(connection, form):
    connection.execute(f"CREATE TABLE t ({EVERY_TYPE}); CREATE TABLE u LIKE t")
    awkward = [(9 + n, *[None] * 7, text, *[None] * 4) for n, text in enumerate(["\\N", "\\.", 'a\t,"\r\n', "\b"])]
    types = [
        "int4",
        "bool",
        "int2",
        "int2",
        "int8",
        "float4",
        "float8",
        "numeric",
        "text",
        "varchar",
        "bytea",
        "date",
        "timestamptz",
    ]
    cursor = connection.cursor()
    with cursor.copy(f"COPY t FROM STDIN {'BINARY' if form == 'binary' else ''}") as copy:
        copy.set_types(types)
        for row in ROWS + awkward:
            copy.write_row(row)
    with cursor.copy(f"COPY (FROM t ORDER BY id) TO STDOUT (FORMAT {form})") as copy:
        data = b"".join(map(bytes, copy))
    with cursor.copy(f"COPY u FROM STDIN WITH (FORMAT '{form}')") as copy:
        for at in range(len(data)):
            copy.write(data[at : at + 1])
    assert cursor.rowcount == 7 and connection.execute("FROM u ORDER BY id").fetchall() == ROWS + awkward
    if form != "csv":
        with cursor.copy(f"COPY u TO STDOUT (FORMAT {form})") as copy:
            copy.set_types(types)
            assert sorted(copy.rows()) == ROWS + awkward


def test_psql_copies_all_of_a_file_or_nothing(server, connection, tmp_path):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, s STRING, v DECIMAL(9,2) DEFAULT 1)")
    table, file = connection.execute("SHOW search_path").fetchone()[0] + ".t", tmp_path / "rows.csv"
    rows = "id,s,v\n" + "".join(f"{n},x,1\n" for n in range(9000))
    for last, words in [
        ("5,x,1", "already present"),
        (",x,1", "NULL in a NOT NULL column"),
        ("-1,x", "line 9002: the row has 2 values"),
        ("a,x,1", "line 9002: column id"),
        ("-1,x,1.005", "line 9002"),
        ('-1,"x,1', "line 9002: a quote is never closed"),
    ]:
        file.write_text(rows + last)
        assert words in psql(server, rf"\copy {table} from {file} csv header", code=1)
    file.write_bytes(b'1;"a;""b"""\r\n2;\r\n3;""')
    assert psql(server, rf"\copy {table} (id, s) from {file} with csv delimiter as ';'") == ["COPY 3"]
    assert psql(server, rf"\copy (select * from {table} order by id) to stdout (format csv, header)") == [
        *["id,s,v", '1,"a;""b""",1.00', "2,,1.00", '3,"",1.00']
    ]


def test_names_may_be_qualified_as_tools_do(server):
    with connect(server, autocommit=False) as connection:
        for name in "public.prices", '"public"."prices"', "nyala.public.prices", '"nyala"."default"."prices"':
            assert connection.execute(f"SELECT max({name}.item) AS public FROM {name}").fetchone() == (2,)
            assert connection.execute(f"UPDATE {name} SET price = 0 WHERE {name}.item = %s", [1]).rowcount == 1
            assert connection.execute(f"DESCRIBE {name}").fetchone()[0] == "shop"
        for sql, value in [
            ('SELECT count(*) FROM"nyala".sales."Odd ""Name"', 0),
            ("SELECT count(*) FROM nyala.information_schema.tables WHERE table_name = 'prices'", 1),
            ("SELECT max(public.item + nyala.item) FROM public.prices public, prices nyala", 4),
            ("SELECT count(*) FROM prices a, public.prices b", 4),
            ("SELECT 'public.prices'::regclass::text", "prices"),
            ("SELECT 'public.prices'", "public.prices"),
        ]:
            assert connection.execute(sql).fetchone() == (value,)
        connection.rollback()
        connection.execute("CREATE DATABASE public; CREATE TABLE public.prices (n INT PRIMARY KEY)")
        connection.commit()
        assert connection.execute("FROM nyala.public.prices").fetchall() == []
        # A prepared statement that needed no rewriting may come to need it.
        connection.pgconn.prepare(b"count", b"SELECT count(*) FROM public.prices")
        assert connection.pgconn.exec_prepared(b"count", []).get_value(0, 0) == b"0"
        connection.execute("DROP DATABASE public CASCADE")
        assert connection.pgconn.exec_prepared(b"count", []).get_value(0, 0) == b"2"


def test_a_column_at_a_time_zone_is_what_its_clocks_showed(connection):
    connection.execute("CREATE TABLE t (ts TIMESTAMP PRIMARY KEY); INSERT INTO t VALUES ('2024-01-02 03:00')")
    for expression, hour in [
        ("ts AT TIME ZONE 'Asia/Tokyo'", 12),
        ('"t"."ts" AT TIME ZONE \'Asia/Tokyo\'', 12),
        ("ts AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo'", 12),
        ("ts::timestamp AT TIME ZONE 'Asia/Tokyo'", 18),
        ("TIMESTAMP '2024-01-02 03:00' AT TIME ZONE 'Asia/Tokyo'", 18),
    ]:
        assert connection.execute(f"SELECT extract(hour FROM {expression}) FROM t").fetchone() == (hour,)


def test_a_number_that_is_sent_as_bare_text_is_not_rounded(connection):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(9,2)); INSERT INTO t VALUES (1, 1.5)")
    for condition, text, count in ("v = %s", "1.504", 0), ("v > %s", "1.499", 1), ("v = %s", "15e-1", 1):
        assert connection.execute(f"SELECT count(*) FROM t WHERE {condition}", [text]).fetchone() == (count,)
    with pytest.raises(errors.InvalidTextRepresentation):
        connection.execute("DELETE FROM t WHERE id = %s", ["1.4"])


def test_what_asyncpg_sends_between_its_users_runs(connection):
    sql = "SELECT current_setting('jit'), set_config('jit', %s, false), set_config('DateStyle', 'ISO, MDY', false)"
    assert connection.execute(sql, ["on"]).fetchone() == ("off", "on", "ISO, MDY")
    with pytest.raises(psycopg.DataError, match="cannot change search_path; use SET"):
        connection.execute("SELECT set_config('search_path', 'sales', false)")
    connection.execute("SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL")
    assert connection.execute("SHOW search_path").fetchone() == ("default",)


def test_errors_have_their_sqlstates(connection):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    for sql, error in [
        ("SELEC 1", errors.SyntaxError),
        ("SELECT 1 +", errors.SyntaxError),
        ("SELECT * FROM none", errors.UndefinedTable),
        ("DELETE FROM none", errors.UndefinedTable),
        ("DROP TABLE none", errors.UndefinedTable),
        ("SHOW CREATE TABLE none", errors.UndefinedTable),
        ("ALTER TABLE none ADD COLUMN n INT", errors.UndefinedTable),
        ("FROM none FOR SYSTEM_TIME AS OF now()", errors.UndefinedTable),
        ("SELECT none FROM t", errors.UndefinedColumn),
        ("SELECT absent()", errors.UndefinedFunction),
        ("SELECT 'x'::INT", errors.InvalidTextRepresentation),
        ("SELECT 2147483647 + 1", errors.NumericValueOutOfRange),
        ("CREATE TABLE t (id INT PRIMARY KEY)", errors.DuplicateTable),
        ("TRUNCATE t", errors.FeatureNotSupported),
        ("SELECT * FROM read_text('/etc/hostname')", errors.InsufficientPrivilege),
        ("SET client_encoding = 'LATIN1'", errors.FeatureNotSupported),
        ("SET search_path = none", errors.InvalidSchemaName),
        ("FETCH none", errors.InvalidCursorName),
    ]:
        with pytest.raises(error):
            connection.execute(sql)


def test_a_failed_transaction_takes_only_its_end(server):
    with connect(server, autocommit=False) as connection:
        connection.execute("SET LOCAL application_name = 'briefly'")
        assert connection.info.parameter_status("application_name") == "briefly"
        with pytest.raises(errors.InvalidCursorName):
            connection.execute("CLOSE none")
        for sql in "SELECT 1", "SET application_name = 'x'":
            with pytest.raises(errors.InFailedSqlTransaction):
                connection.execute(sql)
        assert connection.execute("COMMIT").statusmessage == "ROLLBACK"
        assert connection.execute("SHOW application_name").fetchone() == ("",)


def test_cursors_take_turns_with_each_other_and_with_statements(server):
    sql = "SELECT i, 'row ' || i, nullif(i %% 3, 0) FROM range(%s) r(i)"
    with (
        connect(server, autocommit=False) as connection,
        connection.cursor("a") as first,
        connection.cursor("b", withhold=True, binary=True) as second,
    ):
        first.execute(sql, [20000])
        rows = first.fetchmany(70)
        second.execute(sql, [5000])
        assert connection.execute("SELECT 1").fetchone() == (1,)
        rows += first.fetchall()
        assert rows == [(i, f"row {i}", i % 3 or None) for i in range(20000)]
        connection.commit()
        second.scroll(4998)
        assert second.fetchall() == rows[4998:5000]


def test_a_statement_is_cancelled_or_timed_out(connection):
    has_ended = threading.Event()

    def keep_cancelling():
        while not has_ended.wait(0.05):
            connection.cancel_safe()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    with pytest.raises(errors.QueryCanceled, match="cancelled"):
        connection.execute(ENDLESS)
    has_ended.set()
    canceller.join()
    connection.execute("SET statement_timeout = '50ms'")
    with pytest.raises(errors.QueryCanceled, match="statement_timeout"):
        connection.execute(ENDLESS)
    assert connection.execute("RESET statement_timeout; SELECT 1").nextset()


def test_information_schema_has_tables_columns_and_keys(server):
    with connect(server) as connection:
        columns = "column_name, data_type, is_nullable, numeric_precision, character_maximum_length"
        sql = (
            f"SELECT {columns} FROM information_schema.columns WHERE columns.table_name = %s ORDER BY ordinal_position"
        )
        assert connection.execute(sql, ["prices"]).fetchall()[2:] == [
            ("price", "numeric", "YES", 9, None),
            ("note", "character varying", "NO", None, 20),
        ]
        sql = """WITH keys AS (SELECT k.* FROM information_schema.table_constraints c
                               JOIN information_schema.key_column_usage AS k USING (constraint_name, table_schema))
                 SELECT column_name FROM keys JOIN information_schema.tables USING (table_name, table_schema)
                 WHERE table_schema = current_schema ORDER BY ordinal_position"""
        assert connection.execute(sql).fetchall() == [("shop",), ("item",)]
        sql = "SELECT attrelid::regclass, atttypid::regtype FROM pg_attribute WHERE attrelid = 'prices'::regclass"
        assert ("prices", "bigint") in connection.execute(sql).fetchall()


def test_sqlalchemy_reflects_and_pandas_reads_and_writes(server, connection):
    import pandas  # noqa: PLC0415 - slow, and other workers do not need it
    import sqlalchemy  # noqa: PLC0415

    engine = sqlalchemy.create_engine(f"postgresql+psycopg://ann@127.0.0.1:{sql_port(server)}/nyala")
    inspector = sqlalchemy.inspect(engine)
    assert inspector.default_schema_name == "default" and "sales" in inspector.get_schema_names()
    assert inspector.get_table_names() == ["prices"] and inspector.get_view_names() == []
    assert inspector.has_table('Odd "Name', "sales") and not inspector.has_table('Odd "Name')
    table = sqlalchemy.Table("prices", sqlalchemy.MetaData(), autoload_with=engine)
    assert [str(column.type) for column in table.columns] == ["TEXT", "BIGINT", "NUMERIC(9, 2)", "VARCHAR(20)"]
    assert [column.name for column in table.primary_key] == ["shop", "item"]
    assert (table.comment, table.c.price.comment, table.c.note.nullable) == ("by shop", "in euros", False)

    assert pandas.read_sql(table.select().where(table.c.item < 2), engine).values.tolist() == [["north", 1, 9.99, "a"]]
    assert sorted(pandas.read_sql("prices", engine)["shop"]) == ["north", "south"]
    with engine.connect().execution_options(stream_results=True) as streaming:
        assert [len(part) for part in pandas.read_sql("SELECT * FROM range(25)", streaming, chunksize=10)] == [
            10,
            10,
            5,
        ]

    schema = connection.execute("SHOW search_path").fetchone()[0]
    connection.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, at TIMESTAMP, x DOUBLE)")
    frame = pandas.DataFrame({"id": [1, 2], "at": pandas.to_datetime(["2024-01-01", None], utc=True), "x": [0.1, 2.0]})
    frame.to_sql(
        "t", engine.execution_options(isolation_level="AUTOCOMMIT"), schema=schema, if_exists="append", index=False
    )
    read = pandas.read_sql(f"SELECT * FROM {schema}.t ORDER BY id", engine)
    pandas.testing.assert_frame_equal(read, frame, check_dtype=False)
    engine.dispose()


def test_jdbc_reads_writes_and_lists(server, connection):
    connection.execute(f"CREATE TABLE t ({EVERY_TYPE})")
    schema = connection.execute("SHOW search_path").fetchone()[0]
    options = ["-ea", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Duser.timezone=Asia/Kolkata"]
    url = f"jdbc:postgresql://127.0.0.1:{sql_port(server)}/nyala?user=ann&currentSchema={schema}"
    source = Path(__file__).parent / "postgres/Jdbc.java"
    driver = subprocess.check_output([ROOT / "scripts/fetch-jdbc"], text=True).strip()
    command = ["java", *options, "-cp", driver, source, url]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
