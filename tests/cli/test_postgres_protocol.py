"""The SQL port's messages, limits and time-outs, through a client that sends whatever it is told to."""

import contextlib
import random
import signal
import socket
import struct
import subprocess

import pytest
from conftest import BINARY, run_nyala
from ports import free_ports
from querying import (
    ENDLESS,
    FLUSH,
    SYNC,
    TLS_REQUEST,
    Bare,
    bind,
    describe,
    execute,
    greeting,
    message,
    parse,
    psql,
    query,
    text,
)
from serving import separate_roles, serve, wait_until

TORRENT = "SELECT repeat('x', 1000) FROM range(1000000000000)"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("protocol") / "db", "--sql_port=0", "--memory-limit=1GiB") as started:
        yield started


@pytest.fixture
def client(server):
    with Bare(server) as opened:
        yield opened


def test_a_simple_query_stops_at_its_first_error(client):
    assert client.ask(query(" -- nothing\n;")) == ["I", "ZI"]
    assert client.ask(query("SELECT ';'; SELECT none; SELECT 2")) == ["T", "row|;", "SELECT 1", "ERROR 42703", "ZI"]
    assert client.ask(message("Q", b"SELECT '\xff'\0")) == ["ERROR 22021", "ZI"]


def test_a_pipeline_is_skipped_from_its_error_to_its_sync(client):
    first = [parse("SELECT $1 + 1", types=[23]), bind(values=[b"1"]), execute(), bind(values=[b"x"]), execute()]
    assert client.ask(*first, query("SELECT 3"), SYNC, parse(""), bind(), describe("P"), execute(), SYNC) == [
        *["1", "2", "row|2", "SELECT 1", "ERROR 22P02", "ZI"]
    ]
    assert client.ask() == ["1", "2", "n", "I", "ZI"]


def test_copy_works_in_a_pipeline_and_ends_at_a_failure(client):
    client.ask(query("CREATE TABLE copied (id INT PRIMARY KEY)"))
    start = [parse("COPY copied FROM STDIN"), bind(), describe("P"), execute(), SYNC, message("d", b"1\n\\x32\n")]
    assert client.ask(*start, message("f", b"no\0"), SYNC) == ["1", "2", "n", "G", "ERROR 57014", "ZI"]
    assert client.ask(*start, message("d", b"\\.\n"), message("c"), SYNC)[-2:] == ["COPY 2", "ZI"]
    assert client.ask(query("COPY copied FROM STDIN"), query("SELECT 1")) == ["G", "ERROR 08P01", "ZI"]
    assert client.ask(query("COPY copied FROM STDIN; SELECT 1")) == ["ERROR 0A000", "ZI"]
    assert client.ask(parse("COPY copied TO STDOUT"), bind(), describe("P"), execute(), SYNC) == [
        *["1", "2", "n", "H", "d", "d", "c", "COPY 2", "ZI"]
    ]


def test_a_list_of_oids_is_described_as_one(client):
    lookup = parse("SELECT typname FROM pg_type WHERE oid = any($1::oid[])")
    assert client.ask(lookup, describe("S"), bind(values=[b"{23}"]), execute(), SYNC) == [
        *["1", "t 1028", "T", "2", "row|int4", "SELECT 1", "ZI"]
    ]


def test_describing_runs_nothing(client):
    client.ask(query("CREATE TABLE described (id BIGINT PRIMARY KEY, b BINARY)"))
    insert = parse("INSERT INTO described VALUES ($1, $2)", "s")
    assert client.ask(insert, describe("S", "s"), SYNC) == ["1", "t 20 17", "n", "ZI"]
    assert client.ask(bind("s", values=[b"1", b"\\x00ff"]), describe("P"), SYNC) == ["2", "n", "ZI"]
    bound = bind("s", values=[struct.pack(">q", 2), b"a\\001"], formats=[1, 0])
    assert client.ask(bound, execute(), execute(), SYNC) == ["2", "INSERT 0 1", "ERROR 55000", "ZI"]
    assert client.ask(bound, execute(), SYNC) == ["2", "INSERT 0 1", "ZI"]
    client.socket.sendall(parse("SELECT * FROM described") + bind() + describe("P") + FLUSH)
    assert [client.receive() for _ in range(3)] == ["1", "2", "T"]
    assert client.ask(execute(), SYNC) == ["row|2|\\x6101", "SELECT 1", "ZI"]


def test_portals_are_suspended_and_end_with_their_transaction(client):
    client.ask(query("BEGIN"))
    start = [parse("SELECT * FROM range(3)", "s"), bind("s", "a"), bind("s", "b")]
    assert client.ask(*start, execute("a", 2), execute("b", 1), execute("a", 2), execute("a"), SYNC)[3:] == [
        *["row|0", "row|1", "s", "row|0", "s", "row|2", "SELECT 1", "SELECT 0", "ZT"]
    ]
    assert client.ask(query("COMMIT")) == ["COMMIT", "ZI"]
    assert client.ask(execute("b"), SYNC) == ["ERROR 34000", "ZI"]


def test_a_cursor_that_fails_out_of_sight_tells_its_reader(client):
    sql = "SELECT if(i < 2000000, i, error('late')) FROM range(2000001) r(i)"
    assert client.ask(query(f"DECLARE c CURSOR WITH HOLD FOR {sql}")) == ["DECLARE CURSOR", "ZI"]
    for _ in range(2):
        assert client.ask(query("MOVE ALL c"))[0].startswith("ERROR")


def test_discard_all_starts_afresh(client):
    client.ask(query("CREATE TEMP VIEW v AS SELECT 1; SET application_name = 'x'"))
    client.ask(parse("SELECT 1", "s"), SYNC)
    assert client.ask(query("DISCARD ALL")) == ["DISCARD ALL", "S", "ZI"]
    assert client.ask(query("FROM v")) == ["ERROR 42P01", "ZI"]
    assert client.ask(bind("s"), SYNC) == ["ERROR 26000", "ZI"]


@pytest.mark.parametrize(
    ("messages", "state"),
    [
        ([parse("SELECT 1; SELECT 2")], "42601"),
        ([parse("SELECT 1", "s"), parse("SELECT 2", "s")], "42P05"),
        ([parse("SELECT $1"), bind()], "08P01"),
        ([parse("SELECT 1"), bind(results=[0, 1]), execute()], "08P01"),
        ([parse("SELECT $1", types=[23]), bind(values=[b"\1"], formats=[1])], "22P03"),
        ([parse("SELECT $1", types=[21]), bind(values=[b"32768"])], "22P02"),
        ([parse("SELECT $1", types=[1007]), bind(values=[b"{{1}}"])], "22P02"),
        ([parse("SELECT $1", types=[600]), bind(values=[b"x"], formats=[1])], "0A000"),
        ([parse("SELECT 1"), *(bind(portal=f"p{i}") for i in range(65))], "54000"),
        ([parse("SELECT " + "quote_ident(" * 30 + "'a'" + ")" * 30), bind(), execute()], "54000"),
        ([parse("SELECT " + "(" * 5000 + "version()" + ")" * 5000), bind(), execute()], "54000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_request_leaves_the_connection_usable(client, messages, state):
    assert client.ask(*messages, SYNC)[-2:] == [f"ERROR {state}", "ZI"]
    assert client.ask(query("SET extra_float_digits = 3")) == ["SET", "ZI"]


def test_messages_in_any_order_are_answered_up_to_each_sync(client):
    statements = ["", "SELECT $1", "FROM range(3000)", "FROM absent", "FROM pg_am", "SHOW ALL", "RESET ALL", "BEGIN"]
    statements += ["COMMIT", "ROLLBACK", "DISCARD ALL", "DEALLOCATE ALL", "DEALLOCATE a", "CLOSE a", "CLOSE ALL"]
    statements += ["DECLARE a CURSOR WITH HOLD FOR FROM range(3000)", "FETCH 2 a", "MOVE 9 a", "FETCH b"]
    pick = random.Random(1).choice
    names = ["", "", "a", "b"]

    def piece():
        statement, portal, run = pick(names), pick(names), execute(pick(names), pick([1, 2]))
        prepare = message("C", b"S" + text(statement)) + parse(pick(statements), statement)
        bound = bind(statement, portal, pick([(), (), (), [b"1"]]), results=pick([(), [1]]))
        whole = prepare + bound + pick([b"", describe("P", portal)]) + execute(portal, 2)
        other = describe(pick("SP"), portal), message("C", b"P" + text(portal)), FLUSH
        return pick([whole, whole, whole, whole, prepare, bound, run, pick(other)])

    for _ in range(400):
        answers = client.ask(piece(), piece(), piece(), SYNC)
        failures = [answer for answer in answers if answer.startswith("ERROR")]
        assert answers[-1] in ("ZI", "ZT", "ZE") and len(failures) <= 1 and "ERROR XX000" not in failures
        if answers[-1] == "ZE":
            assert client.ask(query("ROLLBACK"))[-1] == "ZI"


def test_prepared_statements_share_a_budget(server, client):
    large = f"SELECT '{'x' * 20_000_000}'"
    answers = [client.ask(parse(large, f"s{i}"), SYNC)[0] for i in range(9)]
    assert answers[0] == "1" and answers[-1] == "ERROR 53200"
    assert psql(server, "SELECT 5")[1] == "5"
    assert client.ask(query("DEALLOCATE ALL")) == ["DEALLOCATE ALL", "ZI"]
    assert client.ask(parse(large), SYNC) == ["1", "ZI"]


@pytest.mark.parametrize(
    "bytes_", [b"Q\0\0\0\3", b"Q\x7f\xff\xff\xff", message("?"), message("Q", b"no end")], ids=repr
)
def test_a_broken_message_ends_the_connection(client, bytes_):
    assert client.ask(bytes_) == ["FATAL 08P01"]


def test_greetings_of_other_protocols_are_refused_or_negotiated(server):
    for first, answers in [
        (b"GET / HTTP/1.1\r\n\r\n", ["FATAL 08P01"]),
        (greeting(2 << 16), ["FATAL 0A000"]),
        (greeting(user=""), ["FATAL 28000"]),
        (query("SELECT 1"), ["FATAL 08P01"]),
        (TLS_REQUEST + greeting(), ["FATAL 08P01"]),
        (greeting(options="-c nothing=1"), ["R", "FATAL 22023"]),
        (greeting(3 << 16 | 2, **{"_pq_.new": "1"}), ["v", "R"]),
    ]:
        with Bare(server, logs_in=False) as client:
            assert client.ask(first)[:2] == answers


def test_a_cancel_request_needs_the_secret(server, client):
    def cancel(key):
        with Bare(server, logs_in=False) as other:
            assert other.ask(message("", struct.pack(">I", 80877102) + key)) == []

    client.socket.sendall(query("SELECT repeat('x', 1000) FROM range(50000)"))
    assert client.receive() == "T"
    cancel(client.key[:7] + bytes([client.key[7] ^ 1]))
    assert client.ask()[-2:] == ["SELECT 50000", "ZI"]
    client.socket.sendall(query(TORRENT))
    assert client.receive() == "T"
    cancel(client.key)
    assert client.ask()[-2:] == ["ERROR 57014", "ZI"]


def test_clients_that_stall_or_vanish_lose_their_place(tmp_path):
    flags = ["--sql_max_connections=4", "--sql_login_timeout_sec=1", "--sql_stall_timeout_sec=1"]
    with serve(tmp_path / "db", "--sql_port=0", *flags) as server, contextlib.ExitStack() as stack:

        def open_one():
            client = stack.enter_context(Bare(server, logs_in=False))
            return client if client.ask(greeting())[-1] == "ZI" else None

        idle, in_transaction, not_reading, vanishing = (open_one() for _ in range(4))
        assert "--sql_max_connections" in psql(server, "SELECT 1", code=2)
        silent = stack.enter_context(Bare(server, logs_in=False))
        not_reading.socket.sendall(query(TORRENT))
        vanishing.socket.sendall(query(ENDLESS))
        vanishing.socket.shutdown(socket.SHUT_RDWR)
        assert in_transaction.ask(query("BEGIN")) == ["BEGIN", "ZT"]
        assert in_transaction.ask() == ["FATAL 25P03"]
        assert silent.ask() == ["FATAL 57014"]
        running = [wait_until(open_one, "a place is free") for _ in range(3)][0]
        assert idle.ask(query("SELECT 1"))[1] == "row|1"

        running.socket.sendall(query(ENDLESS))
        server.stop()
        assert running.ask()[-1] == idle.ask()[-1] == "FATAL 57P01"


def test_a_taken_port_stops_the_start(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flag = f"--sql_port={taken.getsockname()[1]}"
        assert "--sql_port: cannot listen" in run_nyala("serve", tmp_path / "db", flag, code=1).stderr
    assert not (tmp_path / "db").exists()


def test_a_tablet_server_serves_sql(tmp_path):
    with separate_roles(tmp_path, "--sql_port=0") as (_, node):
        assert psql(node, "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (7)", "FROM t")[3] == "7"


def test_each_node_of_cluster_up_has_its_own_port(tmp_path):
    ports = free_ports(6)
    command = [BINARY, "cluster", "up", tmp_path / "demo", "--nodes=2", f"--port={ports[1]}", f"--sql_port={ports[4]}"]
    with subprocess.Popen([*command, "--webserver_enabled=false"], stdout=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stdout if "postgresql://" in line)
            assert line.split()[-1] == f"postgresql://127.0.0.1:{ports[4]},127.0.0.1:{ports[5]}/nyala"
            for port, sql in (ports[4], "CREATE TABLE t (id INT PRIMARY KEY)"), (ports[5], "INSERT INTO t VALUES (1)"):
                subprocess.run(["psql", "-X", f"postgresql://127.0.0.1:{port}/nyala", "-c", sql], check=True)
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
