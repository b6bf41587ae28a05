"""Transactions at the SQL port: on a node that is alone, and on one that calls its master like any client."""

import concurrent.futures
import contextlib

import psycopg
import pytest
from psycopg import errors
from psycopg.pq import TransactionStatus
from querying import ENDLESS, FLUSH, SYNC, Bare, bind, connect, describe, execute, parse, psql, query
from scraping import role_metrics
from serving import serve, start_role, tablet_server_of, wait_until


@pytest.fixture(scope="module", params=["alone", "cluster"])
def server(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp(request.param)
    with contextlib.ExitStack() as stack:
        if request.param == "alone":
            node = stack.enter_context(serve(folder / "db", "--sql_port=0"))
        else:
            master = stack.enter_context(start_role("master", folder / "master", "--default_num_replicas=1"))
            flags = [f"--tserver_master_addrs={master.address}", "--sql_port=0"]
            node = stack.enter_context(start_role("tserver", folder / "tserver", *flags))
            tablet_server_of(master)
        psql(node, "CREATE TABLE t (id INT PRIMARY KEY, n BIGINT) PARTITION BY HASH PARTITIONS 2")
        yield node


@pytest.fixture
def reader(server):
    with connect(server) as opened:
        opened.execute("DELETE FROM t; INSERT INTO t SELECT i, 0 FROM range(4) r(i)")
        yield opened


@pytest.fixture
def writer(server, reader):
    with connect(server, autocommit=False) as opened:
        yield opened


def counts(connection):
    return [n for (n,) in connection.execute("SELECT n FROM t ORDER BY id")]


def test_others_see_all_of_it_at_the_commit_or_nothing(reader, writer):
    for end, expected in (writer.rollback, [0, 0, 0, 0]), (writer.commit, [1, 1, 1, 7]):
        writer.execute("UPDATE t SET n = n + %s", [1])
        writer.execute("DELETE FROM t WHERE id = 0")
        writer.execute("INSERT INTO t VALUES (%s, %s)", [9, 7])
        assert writer.info.transaction_status == TransactionStatus.INTRANS
        assert (counts(writer), counts(reader)) == ([1, 1, 1, 7], [0, 0, 0, 0])
        end()
        assert writer.info.transaction_status == TransactionStatus.IDLE
        assert counts(reader) == expected


def test_the_later_of_two_increments_is_told_to_run_again(server, reader, writer):
    with connect(server, autocommit=False) as earlier:
        for connection in writer, earlier:
            connection.execute("UPDATE t SET n = n + 1")
    with pytest.raises(errors.SerializationFailure, match="can be run again"):
        writer.commit()
    assert writer.info.transaction_status == TransactionStatus.IDLE and counts(reader) == [1] * 4
    writer.execute("UPDATE t SET n = n + 1")
    writer.commit()
    assert counts(reader) == [2] * 4


@pytest.mark.parametrize("autocommit", [False, True])
def test_concurrent_increments_lose_nothing(server, reader, autocommit):
    def add(times):
        with connect(server, autocommit=autocommit) as connection:
            while times:
                with contextlib.suppress(errors.SerializationFailure):
                    connection.execute("UPDATE t SET n = n + 1")
                    connection.commit()
                    times -= 1
                connection.rollback()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(add, [8, 8]))
    assert counts(reader) == [16] * 4


@pytest.mark.parametrize("sql", ["FROM t", "INSERT INTO t (id) SELECT * FROM range(10, 20)"])
def test_a_statement_after_anothers_alter_is_told_to_run_again(reader, writer, sql):
    writer.execute("UPDATE t SET n = 1")
    reader.execute("ALTER TABLE t ADD COLUMN extra INT; ALTER TABLE t DROP COLUMN extra")
    with pytest.raises(errors.SerializationFailure, match="altered"):
        writer.execute(sql)


def test_a_failure_spoils_the_writes_before_it(server, reader):
    with Bare(server) as client:
        assert client.ask(query("BEGIN; UPDATE t SET n = 1")) == ["BEGIN", "UPDATE 4", "ZT"]
        assert client.ask(parse("SELECT $1", types=[23]), bind(values=[b"x"]), SYNC) == ["1", "ERROR 22P02", "ZE"]
        for sql in "UPDATE t SET n = 2", "SELECT version()", "FROM pg_tables", "SHOW ALL", "SAVEPOINT s", "BEGIN":
            assert client.ask(query(sql)) == ["ERROR 25P02", "ZE"]
        assert client.ask(parse("FROM t", "s"), describe("S", "s"), SYNC)[-2:] == ["ERROR 25P02", "ZE"]
        assert client.ask(parse("COMMIT"), bind(), execute(), SYNC)[-2:] == ["ROLLBACK", "ZI"]
    assert counts(reader) == [0] * 4


def test_a_savepoint_survives_a_failure_but_undoes_no_rows(reader, writer):
    writer.execute("UPDATE t SET n = 1")
    with pytest.raises(errors.UndefinedTable), writer.transaction():
        writer.execute("FROM none")
    writer.commit()
    writer.execute("SAVEPOINT s; UPDATE t SET n = 2")
    with pytest.raises(errors.FeatureNotSupported, match="rows have been written"):
        writer.execute("ROLLBACK TO s")
    writer.commit()
    assert counts(reader) == [1] * 4


def test_modes_are_kept_or_refused(reader, writer):
    writer.read_only, writer.isolation_level = True, psycopg.IsolationLevel.READ_COMMITTED
    assert counts(writer) == [0] * 4
    reader.execute("UPDATE t SET n = 1")
    assert counts(writer) == [0] * 4
    assert writer.execute("SHOW transaction_read_only").fetchone() == ("on",)
    with pytest.raises(errors.ReadOnlySqlTransaction):
        writer.execute("DELETE FROM t")
    writer.rollback()
    assert reader.execute("SHOW transaction_read_only").fetchone() == ("off",)
    with pytest.raises(errors.FeatureNotSupported, match="snapshot isolation"):
        reader.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")


def test_a_cursor_keeps_its_rows_while_its_transaction_changes_them(reader, writer):
    with writer.cursor("c") as cursor:
        cursor.itersize = 1
        for id_, n in cursor.execute("FROM t ORDER BY id"):
            writer.execute("UPDATE t SET n = n + %s WHERE id >= %s", [n + 1, id_])
    writer.commit()
    assert counts(reader) == [1, 2, 3, 4]


def test_a_query_string_is_one_transaction(server, reader):
    with Bare(server) as client:
        assert client.ask(query("DELETE FROM t; FROM none")) == ["DELETE 4", "ERROR 42P01", "ZI"]
        assert client.ask(query("WITH w AS (SELECT 1) DELETE FROM t; ROLLBACK")) == ["DELETE 4", "ROLLBACK", "ZI"]
        assert client.ask(query("DELETE FROM t; BEGIN"))[-1] == "ZT"
        assert client.ask(query("ROLLBACK")) == ["ROLLBACK", "ZI"]
        assert counts(reader) == [0] * 4
        assert client.ask(query("UPDATE t SET n = 1; SELECT sum(n) FROM t"))[-3:] == ["row|4", "SELECT 1", "ZI"]
        assert counts(reader) == [1] * 4
        for end in "COMMIT", "COMMENT ON TABLE t IS 'cannot be undone'":
            assert client.ask(query(f"UPDATE t SET n = n + 1; {end}; DELETE FROM t; FROM none"))[-1] == "ZI"
        assert counts(reader) == [3] * 4


def test_a_pipeline_is_one_transaction(server, reader):
    with pytest.raises(psycopg.DataError):
        reader.cursor().executemany("UPDATE t SET n = %s WHERE id = %s", [("1", 0), ("x", 1)])
    assert counts(reader) == [0] * 4
    with Bare(server) as client:
        client.socket.sendall(parse("UPDATE t SET n = n + 1") + bind() + execute() + FLUSH)
        assert [client.receive() for _ in range(3)] == ["1", "2", "UPDATE 4"] and counts(reader) == [0] * 4
        reader.execute("UPDATE t SET n = 5")
        assert client.ask(SYNC) == ["ERROR 40001", "ZI"]
        assert client.ask(bind(), execute(), bind(), execute(), SYNC)[-2:] == ["UPDATE 4", "ZI"]
    assert counts(reader) == [7] * 4


def test_a_write_that_is_cut_short_leaves_nothing(reader):
    reader.execute("SET statement_timeout = '300ms'")
    with pytest.raises(errors.QueryCanceled):
        reader.execute("UPSERT INTO t SELECT i % 1000, 5 FROM range(1000000000000) r(i)")
    reader.execute("RESET statement_timeout")
    assert counts(reader) == [0] * 4


@pytest.mark.parametrize("last", [b"", query(ENDLESS)], ids=["idle", "busy"])
def test_a_dropped_connection_rolls_back(tmp_path, last):
    with serve(tmp_path / "db", "--sql_port=0", "--webserver_port=0") as server:
        with Bare(server) as client:
            sql = "CREATE TABLE t (id INT PRIMARY KEY); BEGIN; INSERT INTO t VALUES (1); FROM t"
            assert client.ask(query(sql))[-3:] == ["row|1", "SELECT 1", "ZT"]
            assert role_metrics(server, "master")["transactions_open"] == 1
            client.socket.sendall(last)
        wait_until(lambda: role_metrics(server, "master")["transactions_aborted"], "it is rolled back")
        assert role_metrics(server, "master")["transactions_abandoned"] == 0
        assert psql(server, "SELECT count(*) FROM t")[1] == "0"
