"""A server's queries wait for memory, spill what does not fit, and are counted."""

import contextlib
import os
import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from conftest import ROOT, run_nyala
from querying import connect
from scraping import get_json, role_metrics
from serving import serve, wait_until

MIB = 1 << 20
ONE_TURN = ["--sql_port=0", f"--sql_memory_limit_bytes={64 * MIB}", f"--sql_query_memory_bytes={48 * MIB}"]
ROWS = 1_500_000
SPILLS = f"SELECT count(*), sum(n) FROM (SELECT range % {ROWS} a, count(*) n FROM range({2 * ROWS}) GROUP BY 1)"
WIDE = f"(SELECT range k, 'row number ' || range s FROM range({ROWS}))"
ENDLESS = "SELECT sum(hash(range)) FROM range(1000000000000)"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("memory") / "db", *ONE_TURN, "--metrics_history_step_sec=1") as started:
        with connect(started) as connection:
            connection.execute(
                "CREATE TABLE t PRIMARY KEY (k) AS SELECT range k, hash(range)::DOUBLE v FROM range(9000)"
            )
        yield started


def metrics(server):
    return role_metrics(server, "tabletserver")


def await_metrics(server, **wanted):
    wait_until(lambda: wanted.items() <= metrics(server).items(), f"the metrics are {wanted}")


@contextlib.contextmanager
def counted(server):
    """Gives a dictionary, which afterwards has how much each number has risen."""
    await_metrics(server, sql_sessions_open=0)
    before, rises = metrics(server), {}
    yield rises
    await_metrics(server, sql_sessions_open=0, sql_queries_running=0, sql_queries_queued=0, sql_memory_usage=0)
    for name, value in metrics(server).items():
        rises[name] = (
            value["total_count"] - before[name]["total_count"] if isinstance(value, dict) else value - before[name]
        )


@contextlib.contextmanager
def turn_taken(server):
    """By a client that has yet to fetch its rows."""
    with connect(server) as holder, contextlib.closing(holder.cursor().stream("FROM range(1000000000000)")) as rows:
        next(rows)
        yield


def spill_files(server):
    return [
        path for path in (server.directory / "temp").rglob("*") if path.is_file() and not path.name.endswith("_owner")
    ]


def test_statements_failures_and_bytes_are_counted(server):
    with counted(server) as rises, connect(server) as connection:
        assert metrics(server)["sql_sessions_open"] == metrics(server)["sql_ready"] == 1
        assert len(connection.execute("SELECT v FROM t").fetchall()) == 9000
        assert connection.execute("SELECT %s::INT", [1]).fetchall() == [(1,)]
        for sql in (
            "SELEC 1",
            "FROM nowhere",
            "SELECT error('late') FROM range(300000) WHERE hash(range) = hash(299999)",
        ):
            with pytest.raises(psycopg.DatabaseError):
                connection.execute(sql)
    names = ["sql_queries", "sql_query_duration", "sql_queries_failed", "sql_queries_spilled", "sql_bytes_scanned"]
    assert [rises[name] for name in names] == [5, 5, 3, 0, 9000 * 8]
    assert metrics(server)["sql_memory_limit"] == 64 * MIB


def test_queries_wait_their_turn_in_order_and_can_be_cancelled_meanwhile(server):
    with counted(server) as rises, contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(connect(server)) for _ in range(3)]
        pool, answers = stack.enter_context(ThreadPoolExecutor(3)), []
        with turn_taken(server):
            for count, session in enumerate(sessions, 1):
                answers.append(pool.submit(session.execute, "SELECT epoch_us(now())"))
                await_metrics(server, sql_queries_running=1, sql_queries_queued=count)
            sessions[1].cancel_safe()
            assert isinstance(answers[1].exception(), psycopg.errors.QueryCanceled)
            assert not answers[0].done() and not answers[2].done()
        assert answers[0].result().fetchone() <= answers[2].result().fetchone()
    assert (rises["sql_queue_wait_time"], rises["sql_queries_rejected"]) == (3, 0)


def test_a_query_that_gets_no_turn_is_refused(tmp_path):
    with serve(tmp_path / "db", *ONE_TURN, "--sql_queue_timeout_ms=50") as server:
        with counted(server) as rises, connect(server) as session:
            with turn_taken(server), pytest.raises(psycopg.errors.InsufficientResources, match="sql_queue_timeout_ms"):
                session.execute("SELECT 1")
            await_metrics(server, sql_queries_running=0)
            assert session.execute("SELECT 1").fetchall() == [(1,)]
        assert rises["sql_queries_rejected"] == 1


def test_an_idle_transaction_holds_no_turn(server):
    with connect(server) as first, connect(server) as second:
        first.execute("BEGIN; UPDATE t SET v = 0 WHERE k < 10; SELECT sum(v) FROM t")
        assert second.execute("SELECT count(*) FROM t WHERE v = 0 AND k BETWEEN 1 AND 9").fetchall() == [(0,)]
        first.execute("ROLLBACK")


@pytest.mark.parametrize(
    "sql",
    [
        SPILLS,
        f"SELECT count(*), 2 * count(b.s) FROM {WIDE} a JOIN {WIDE} b USING (k) WHERE a.s = b.s",
        f"SELECT max(n), 2 * count(s) FROM (SELECT row_number() OVER (ORDER BY hash(k)) n, s FROM {WIDE})",
    ],
    ids=["group", "join", "sort"],
)
def test_what_does_not_fit_is_spilled(server, sql):
    with counted(server) as rises, connect(server) as session:
        assert session.execute(sql).fetchall() == [(ROWS, 2 * ROWS)]
    assert rises["sql_queries_spilled"] == 1 and rises["sql_bytes_spilled"] > MIB
    assert spill_files(server) == []


def test_limits_on_spills_and_time_name_their_flags(tmp_path):
    with serve(tmp_path / "a", *ONE_TURN, f"--sql_spill_limit_bytes={MIB}") as server, connect(server) as session:
        with pytest.raises(psycopg.DatabaseError, match="--sql_spill_limit_bytes"):
            session.execute(SPILLS)
        assert session.execute("SELECT 1").fetchall() == [(1,)] and spill_files(server) == []
    with (
        serve(tmp_path / "b", *ONE_TURN, "--sql_query_timeout_ms=200") as server,
        connect(server) as session,
        pytest.raises(psycopg.errors.QueryCanceled, match="--sql_query_timeout_ms"),
    ):
        session.execute(ENDLESS)


def peak_bytes(server):
    with open(f"/proc/{server.process.pid}/status") as status:
        return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) << 10


@pytest.mark.parametrize(
    "value",
    [
        "repeat('x', 1000000000 + k)",
        "repeat('x', 1000000000)",
        "range(200000000 + k)",
        "(SELECT string_agg(md5(range::TEXT)) FROM range(100000000))",
        "(SELECT list(range) FROM range(1000000000))",
        "(SELECT median(range) FROM range(100000000))",
        "lpad('x', 1000000000 + k::INT, 'yyyyyyyy')",
        "range(3000000)",
        "regexp_replace(repeat('x', 30000 + k), 'x', repeat('y', 30000), 'g')",
        "damerau_levenshtein(repeat('a', 15000 + k), repeat('b', 15000))",
        pytest.param(
            "regexp_matches(k::TEXT, repeat('(a{1000})', 50000))",
            marks=pytest.mark.skipif("NYALA_SANITIZED" in os.environ, reason="there RE2 reaches its own limit first"),
        ),
        "printf('%1000000000d', k)",
        "replace(repeat('x', 30000 + k), 'x', repeat('y', 30000))",
    ],
)
def test_what_cannot_spill_fails_within_its_share(server, value):
    with connect(server) as session:
        before = peak_bytes(server)
        with pytest.raises(psycopg.errors.OutOfMemory, match="--sql_query_memory_bytes"):
            session.execute(f"SELECT hash({value}) FROM t WHERE k < 2")
        assert peak_bytes(server) - before < 200 * MIB
        assert session.execute("SELECT count(*) FROM t").fetchall() == [(9000,)]


def test_sessions_outnumber_engines_and_keep_their_definitions(server):
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(connect(server)) for _ in range(4)]
        for number, session in enumerate(sessions):
            session.execute(f"SET integer_division = true; CREATE TEMP MACRO own() AS {number}")
            session.execute("CREATE TEMP VIEW v AS SELECT own(), 7 / 2, count(*) FROM t")
        assert metrics(server)["sql_engines_open"] == 2
        assert [session.execute("FROM v").fetchone() for session in sessions] == [(n, 3, 9000) for n in range(4)]
    await_metrics(server, sql_engines_open=0)


def test_a_client_that_vanishes_gives_up_its_turn(server):
    with counted(server) as rises:
        session = connect(server)
        session.pgconn.send_query(ENDLESS.encode())
        await_metrics(server, sql_queries_running=1)
        session.close()
    assert rises["sql_queries_failed"] == 1


def test_the_server_stops_with_queries_running_and_waiting(tmp_path):
    with contextlib.ExitStack() as stack, serve(tmp_path / "db", *ONE_TURN) as server:
        for session in [stack.enter_context(contextlib.closing(connect(server))) for _ in range(2)]:
            session.pgconn.send_query(ENDLESS.encode())
        await_metrics(server, sql_queries_running=1, sql_queries_queued=1)


def test_the_dashboard_charts_every_metric_of_sql(server):
    charted = set(re.findall(r'"(sql_\w+)"', (ROOT / "src/web/assets/overview.js").read_text()))
    definitions = {metric["name"]: metric["kind"] for metric in get_json(server, "/api/metric-definitions")}
    assert charted == {name for name in definitions if name.startswith("sql_")} - {"sql_engines_open"}
    series = ",".join(name + ".p95" * (definitions[name] == "histogram") for name in charted)

    def has_a_query():
        with connect(server) as session:
            session.execute("SELECT sum(v) FROM t")
        points = get_json(server, f"/api/history?series={series}")["servers"][0]["series"]
        return all(any(points[name]) for name in ("sql_ready", "sql_queries", "sql_query_duration.p95"))

    wait_until(has_a_query, "the history shows a query")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--sql_query_memory_bytes=1000"], "must be at least"),
        ([f"--sql_memory_limit_bytes={8 * MIB}"], "one query and its engine need"),
        ([f"--sql_memory_limit_bytes={900 * MIB}", f"--memory_limit_hard_bytes={1000 * MIB}"], "three quarters"),
    ],
)
def test_budgets_that_cannot_work_stop_the_start(tmp_path, flags, words):
    ports = ["--master-port=0", "--tserver-port=0", "--sql_port=0"]
    assert words in run_nyala("serve", tmp_path / "db", *ports, *flags, code=1).stderr
