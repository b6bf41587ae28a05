"""A server's SQL reaches no file, network or setting. Each attempt is at a file or a listener of the test's own."""

import socket

import psycopg
import pytest
from conftest import run_nyala
from querying import connect
from serving import serve

SECRET = "not-for-queries"

READS = [
    *(f"FROM {function}('{{place}}/rows.csv')" for function in ("read_csv", "read_text", "read_blob", "sniff_csv")),
    *(f"FROM {function}('{{place}}/rows.parquet')" for function in ("read_parquet", "parquet_metadata")),
    "FROM read_json('{place}/rows.json')",
    "FROM glob('{place}/*')",
    "FROM '{place}/rows.csv'",
    "FROM '{place}/rows.parquet'",
    "DESCRIBE SELECT * FROM '{place}/rows.csv'",
    "SUMMARIZE FROM '{place}/rows.csv'",
    "EXPLAIN ANALYZE FROM read_text('{place}/rows.csv')",
    "FROM query('FROM read_text(''{place}/rows.csv'')')",
    "FROM query_table('{place}/rows.csv')",
    "CREATE TEMP VIEW v AS FROM read_text('{place}/rows.csv'); FROM v",
    "CREATE OR REPLACE TEMP MACRO m(f) AS TABLE FROM read_text(f); FROM m('{place}/rows.csv')",
    "CREATE TABLE copied PRIMARY KEY (s) AS FROM read_csv('{place}/rows.csv')",
    "INSERT INTO t SELECT 2, content FROM read_text('{place}/rows.csv')",
    "UPDATE t SET s = (SELECT content FROM read_text('{place}/rows.csv'))",
    "COPY t FROM '{place}/rows.csv'",
    "IMPORT DATABASE '{place}'",
    "INSTALL extra FROM '{place}'",
    "LOAD '{place}/extra.duckdb_extension'",
]
WRITES = [
    "COPY t TO '{place}/out.csv'",
    "COPY (SELECT 1) TO '{place}/rows.csv'",
    "EXPLAIN ANALYZE COPY (SELECT 1) TO '{place}/out.csv'",
    "PREPARE p AS COPY (SELECT 1) TO '{place}/out.csv'; EXECUTE p",
    "EXPORT DATABASE '{place}/out'",
    "ATTACH '{place}/out.db'",
    "SET temp_directory = '{place}/out'",
    "SET log_query_path = '{place}/out.log'",
    "SET profiling_output = '{place}/out.json'",
    "CALL enable_logging(storage = 'file', storage_path = '{place}/out')",
]
SETTINGS = [
    "SET enable_external_access = true",
    "SET GLOBAL lock_configuration = false",
    "SET memory_limit = '100GB'",
    "RESET memory_limit",
    "SET threads = 64",
    "PRAGMA threads = 64",
    "PRAGMA enable_profiling",
    "PRAGMA database_size",
    "SET max_execution_time = 0",
    "SET max_expression_depth = 1000000",
    "SET VARIABLE v = 1",
    "FROM query('SELECT current_setting(''temp_directory'')')",
    "SELECT getenv('PATH')",
    *(f"FROM duckdb_{name}()" for name in ("settings", "temporary_files", "extensions", "secrets", "memory")),
    "CREATE SECRET s (TYPE http)",
    "CREATE TEMP TABLE hoard AS FROM range(10)",
    "CHECKPOINT",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    copies = [f"COPY (SELECT '{SECRET}' s) TO '{folder}/rows.{kind}';" for kind in ("csv", "json", "parquet")]
    run_nyala("sql", folder / "unused", stdin="".join(copies))
    (folder / "schema.sql").write_text(f"SELECT '{SECRET}';")
    (folder / "load.sql").touch()
    return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("sandbox") / "db", "--sql_port=0") as started:
        with connect(started) as connection:
            connection.execute("CREATE TABLE t (k INT PRIMARY KEY, s STRING); INSERT INTO t VALUES (1, 'a')")
        yield started


@pytest.fixture
def session(server):
    with connect(server) as connection:
        yield connection
        assert connection.execute("FROM t").fetchall() == [(1, "a")]


def refusal(session, sql):
    with pytest.raises(psycopg.DatabaseError) as raised:
        session.execute(sql)
        pytest.fail(f"not refused: {sql}")
    assert raised.value.sqlstate in ("42501", "42601", "0A000", "42704", "42883"), (
        sql,
        raised.value.sqlstate,
        raised.value,
    )
    return str(raised.value).partition("\nLINE")[0]


def test_no_file_is_read_nor_told_from_a_missing_one(session, files):
    assert SECRET in run_nyala("sql", files / "unused", READS[0].format(place=files)).stdout
    missing = files.with_name("x" * len(files.name))
    for sql in READS:
        answers = {refusal(session, sql.format(place=at)).replace(str(at), "") for at in (files, missing)}
        assert len(answers) == 1 and SECRET not in answers.pop(), sql


def test_no_file_is_written(session, files):
    before = {path: path.read_bytes() for path in files.iterdir()}
    for sql in WRITES:
        refusal(session, sql.format(place=files))
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_the_servers_own_directories_are_closed_too(session, server):
    """DuckDB by itself lets queries into the folder where it spills."""
    for place in server.directory, server.directory / "temp", server.directory / "temp/engine-1":
        for sql in "FROM glob('{}/*')", "FROM read_blob('{}/instance')", "COPY t TO '{}/out.csv'":
            assert "is not allowed" in refusal(session, sql.format(place))


def test_no_connection_is_made(session):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for sql in READS + WRITES:
            refusal(session, sql.format(place=f"http://127.0.0.1:{listener.getsockname()[1]}"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_no_setting_of_the_engine_is_read_or_changed(session, server):
    for sql in SETTINGS:
        refusal(session, sql)
    for view in "duckdb_databases()", "pg_settings", "pg_database", "(SELECT current_setting('temp_directory'))":
        assert str(server.directory) not in str(session.execute(f"FROM {view}").fetchall())


def test_what_a_session_defines_is_its_own(session, server):
    session.execute("SET integer_division = true; CREATE TEMP VIEW mine AS SELECT 7 / 2")
    assert session.execute("FROM mine").fetchall() == [(3,)]
    with connect(server) as other:
        assert other.execute("SELECT 7 / 2").fetchall() == [(3.5,)]
        with pytest.raises(psycopg.errors.UndefinedTable):
            other.execute("FROM mine")


def test_queries_that_only_compute_are_let_through(session):
    pivot = "PIVOT (SELECT range % 2 a, range b FROM range(4)) ON a USING sum(b)"
    assert session.execute(pivot).fetchall() == [(2, 4)]
    assert session.execute("SELECT key FROM json_each('{\"a\": 1}')").fetchall() == [("a",)]
    assert len(session.execute("SUMMARIZE t").fetchall()) == 2


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + "(" * 20000 + "1" + ")" * 20000,
        "SELECT 1" + " + 1" * 20000,
        "FROM (" * 5000 + "SELECT 1" + ")" * 5000,
        "SELECT 1::INT" + "[]" * 20000,
        "CREATE TEMP MACRO f(x) AS x; CREATE OR REPLACE TEMP MACRO f(x) AS f(x); SELECT f(1)",
    ],
    ids=["parentheses", "sums", "subqueries", "lists", "macro"],
)
def test_nesting_without_end_is_an_error(session, sql):
    with pytest.raises(psycopg.DatabaseError) as raised:
        session.execute(sql)
    assert raised.value.sqlstate, "the connection was lost"


@pytest.mark.parametrize("use", ["json_contains({}, '1')", "{}::JSON::VARIANT::TEXT", "json_structure({})::TEXT"])
def test_json_nests_a_thousand_deep_and_no_more(session, use):
    def run(depth):
        # Brackets in a string do not count.
        return session.execute("SELECT " + use.format("%s::TEXT"), ["[" * depth + '"\\"[[{"' + "]" * depth]).fetchone()

    assert run(1000)[0] is not None
    for depth in 1001, 300000:
        with pytest.raises(psycopg.DataError, match="deeper than the 1000 levels"):
            run(depth)
