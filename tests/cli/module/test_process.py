"""The module as a guest in a process: threads, Ctrl-C, fork, exit, and other modules."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import nyala
import pytest
from conftest import run_nyala
from serving import serve, wait_until

ENDLESS = "SELECT sum(hash(range)) FROM range(1000000000000000)"


def run_python(script, *arguments, code=0):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert (result.returncode, result.stderr) == (code, "")
    return result.stdout


def repeat_until_done(action, future):
    """Nothing tells when a call has begun, and one that has not is not stopped."""
    wait_until(lambda: action() or future.done(), "the call ends")


def test_other_threads_run_meanwhile_and_can_stop_a_call(connection):
    with ThreadPoolExecutor() as pool, nyala.connect(connection.target) as other:
        running = pool.submit(connection.sql, ENDLESS)
        assert other.create_table("t", {"k": [1]}, key="k").get(1) == {"k": 1}
        repeat_until_done(connection.interrupt, running)
        assert isinstance(running.exception(), nyala.CancelledError)
        connection.interrupt()
        assert connection.sql("SELECT k FROM t").value() == 1

        running = pool.submit(connection.sql, ENDLESS)
        other.sql("SELECT 1")
        connection.close()
        assert isinstance(running.exception(), nyala.CancelledError | nyala.InterfaceError)


def test_threads_share_a_connection(connection):
    table = connection.create_table("t", {"k": [-1], "v": [0]}, key="k")

    def work(k):
        assert table.insert({"k": k, "v": k * k}).inserted == 1
        assert connection.sql("UPDATE t SET v = v + 1 WHERE k = ?", [k]).summary == "Updated 1 row"
        return connection.sql("SELECT v FROM t WHERE k = ?", [k]).value(), table.get(k)["v"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == [(k * k + 1, k * k + 1) for k in range(40)]


def press_ctrl_c_during(call):
    """Once the module's handler has taken the place of Python's, a call is running."""
    import ctypes

    def handler():
        action = (ctypes.c_void_p * 32)()
        ctypes.CDLL(None).sigaction(signal.SIGINT, None, action)
        return action[0]

    def press():
        wait_until(lambda: handler() != pythons, "the call runs")
        os.kill(os.getpid(), signal.SIGINT)

    pythons = handler()
    presser = threading.Thread(target=press)
    presser.start()
    try:
        call()
    finally:
        presser.join()
        assert handler() == pythons


def test_ctrl_c_stops_a_call_and_keeps_the_connection(connection):
    table = connection.create_table("t", {"k": [1]}, key="k")
    for call in [
        lambda: connection.sql(ENDLESS),
        lambda: connection.stream(ENDLESS).to_tuples(),
        lambda: connection.sql(f"INSERT INTO t SELECT ({ENDLESS}) % 5"),
        lambda: table.scan(filter=f"k < ({ENDLESS})"),
    ]:
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c_during(call)
        assert connection.sql("SELECT * FROM t").to_tuples() == [(1,)]


def test_a_programs_own_handler_is_called(connection):
    pressed = []
    before = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        with pytest.raises(nyala.CancelledError):
            press_ctrl_c_during(lambda: connection.sql(ENDLESS))
    finally:
        signal.signal(signal.SIGINT, before)
    assert pressed == [True]


def test_waiting_for_changes_can_be_stopped(tmp_path):
    with serve(tmp_path / "db") as server, nyala.connect(f"kudu://{server.address}") as db:
        table = db.create_table("t", {"k": [1]}, key="k")
        feed = table.changes("now", follow=True)
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c_during(lambda: next(feed))
        table.insert({"k": 2})
        feed = table.changes(feed.cursor, follow=True)
        assert next(feed).to_dicts()[0]["k"] == 2
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(next, feed)
            assert table.get(2) == {"k": 2}
            feed.close()
            assert isinstance(waiting.exception(), nyala.InterfaceError)


def test_the_module_needs_no_other_and_a_killed_process_loses_nothing(tmp_path):
    script = """
        import os, sys
        sys.modules.update(dict.fromkeys(["numpy", "pandas", "polars", "pyarrow", "duckdb"]))
        import nyala
        db = nyala.connect(sys.argv[1])
        db.create_table("t", [{"k": 1, "v": "a"}], key="k").upsert({"k": 2, "v": "b"})
        print(db.execute("SELECT * FROM t ORDER BY k").fetchall(), flush=True)
        try:
            db.sql("SELECT 1").to_polars()
        except ImportError as error:
            print(error, flush=True)
        os.kill(os.getpid(), 9)
    """
    output = run_python(script, tmp_path, code=-signal.SIGKILL)
    assert output == "[(1, 'a'), (2, 'b')]\nto_polars() needs polars: pip install polars\n"
    assert run_nyala("sql", tmp_path, "--format=csv", "SELECT count(*) FROM t").stdout.split()[1] == "2"


@pytest.mark.parametrize("modules", ["nyala, duckdb", "duckdb, nyala"])
def test_duckdb_lives_in_the_same_process_and_exit_is_clean(tmp_path, modules):
    script = f"""
        import os, sys, threading
        sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
        import {modules}
        db = nyala.connect(sys.argv[1])
        db.sql("CREATE TABLE t PRIMARY KEY (k) AS SELECT range AS k FROM range(5)")
        for engine, failure in (duckdb, duckdb.Error), (db, nyala.Error):
            try:
                engine.execute("SELECT error('thrown')")
            except failure:
                print(engine.execute("SELECT sum(range) FROM range(5)").fetchone()[0])
        unfinished = db.table("t").stream()
        threading.Thread(target=lambda: db.sql("{ENDLESS}"), daemon=True).start()
    """
    assert run_python(script, tmp_path) == "10\n10\n"


def test_a_forked_child_is_refused_and_harms_nothing(tmp_path):
    script = """
        import os, sys, warnings, nyala
        warnings.simplefilter("ignore")
        db = nyala.connect(sys.argv[1] + "/parent")
        table = db.create_table("t", {"k": [1]}, key="k")
        stream = table.stream()
        if os.fork() == 0:
            for use in table.scan, stream.to_tuples, lambda: nyala.connect(db.target):
                try:
                    use()
                except nyala.Error as error:
                    print(type(error).__name__)
            print(nyala.connect(sys.argv[1] + "/child").sql("SELECT 7").value())
            sys.exit()
        print(os.wait()[1], stream.to_tuples(), table.insert({"k": 2}).inserted)
    """
    assert run_python(script, tmp_path) == "InterfaceError\nInterfaceError\nUnavailableError\n7\n0 [(1,)] 1\n"


def test_a_directory_is_held_until_its_last_user_has_gone(tmp_path):
    with pytest.raises(nyala.NotFoundError, match="missing"):
        nyala.connect(tmp_path / "missing", create=False)
    with pytest.raises(nyala.ProgrammingError, match="memory_limit"):
        nyala.connect(tmp_path, memory_limit="much")
    table = nyala.connect(tmp_path, memory_limit=256 << 20).create_table("t", {"k": [1]}, key="k")
    assert table.get(1) == {"k": 1}
    run_nyala("sql", tmp_path, "SELECT * FROM t", code=1)
    del table
    run_nyala("sql", tmp_path, "SELECT * FROM t")
