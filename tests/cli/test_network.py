"""The commands must give through a server, Nyala's or Kudu's, what they give on a directory."""

import contextlib
import itertools
import signal
import socket
import subprocess
import threading
import time
import uuid

import pytest
from conftest import BINARY, Database, run_nyala
from importing import counts, load, load_text, refusal, tables
from ports import free_port
from serving import kudu, start_role, tablet_server_of, wait_until
from targets import RealKudu, Served

WAITING = "note: waiting for the server: "
NOT_ATOMIC = "was not atomic: the server is Kudu"
TYPES = """
create table {t} (k bigint, s string, b boolean, i8 tinyint, i16 smallint, i32 int default 7, f float, d double,
  d9 decimal(9,2), d18 decimal(18,4), d38 decimal(38,10), day date, ts timestamp, v varchar(5), bin binary,
  primary key (k, s))
partition by hash (s) partitions 3, range (k) (partition values < 0, partition 0 <= values < 2000 hash (k) partitions 2,
  partition 3000 <= values);
insert into {t} select i - 500, 's' || i % 13, i % 2 = 0, i % 100, nullif(i % 7, 0), i,
  case i % 11 when 0 then 'nan' when 1 then 'inf' when 2 then null else i / 4 end::float,
  case i % 9 when 0 then 'nan' when 1 then '-0.0' when 2 then null when 3 then '-inf' else i::double end,
  i / 4, i / 8, i * 1000000007, date '2020-01-01' + i::int, timestamp '2020-01-01' + to_seconds(i),
  nullif('é' || i % 5, 'é0'), unhex('00ff') from range(5000) r(i);
"""
CONDITIONS = [
    "true",
    "k = 7 and s = 's0'",
    "k > 1999 and k <= 3001",
    "k between 2100 and 2900",
    "k in (-3, 5, 2500, 4000)",
    "k not in (-3, 5, 4000) and i16 <> 3",
    "s > 's1' and s <= 's3'",
    "s in ('s2', 'none') and v is null",
    "v not in ('é1', 'é2')",
    "i16 is not null and i8 >= 99",
    "i8 > 127",
    "b",
    "b >= false and b <= true",
    "d > 100",
    "d <= 100",
    "d = 0",
    "d = 'nan'",
    "d <> 'nan'",
    "d in (4, 5, 'nan')",
    "f >= 'inf'",
    "f > 1.25 and f < 'nan'",
    "d9 <= 2.25 or d18 > 600",
    "d38 > 4000000000000 and d18 > 10.5",
    "day >= '2030-01-01' and ts < '2020-01-01 01:20:00'",
    "bin = unhex('00ff') and i32 < 10",
]
CHANGES = """
insert into {t} (k, s) values (7, 's0'), (2500, 'hole'), (9000, 'new'), (9000, 'new');
update {t} set i32 = i32 + 1, v = null where k % 10 = 0;
delete from {t} where s = 's5' and k > 100;
select count(*), sum(i32), count(v) from {t};
alter table {t} add column extra string not null default 'x';
alter table {t} rename column i16 to small;
alter table {t} drop column bin;
alter table {t} alter column i32 set default 8;
alter table {t} add range partition 2000 <= values < 2600 hash (k, s) partitions 4;
alter table {t} add if not exists range partition 3000 <= values;
alter table {t} drop if exists range partition 2700 <= values < 2800;
alter table {t} drop range partition values < 0;
alter table {t} set tblproperties ('kudu.table.history_max_age_sec' = '600');
comment on table {t} is 'changed';
insert into {t} (k, s) values (2500, 'filled'), (-1, 'gone');
describe {t};
show range partitions {t};
show hash schema {t};
show create table {t};
select * from {t} order by k, s;
create table {t}_copy non unique primary key (s) as select s, k from {t};
select s, count(*), sum(k) from {t}_copy group by 1 order by 1;
alter table {t}_copy rename to {t}_moved;
show tables like '{t}*';
drop table {t}_moved purge;
show tables like '{t}*';
"""


@pytest.fixture(scope="module", params=["nyala", "kudu"])
def cluster(request, tmp_path_factory):
    kind = Served if request.param == "nyala" else RealKudu
    with kind(tmp_path_factory.mktemp(request.param)) as running:
        yield running


@pytest.fixture
def remote(cluster):
    return Database(cluster.target)


@pytest.fixture
def served(tmp_path):
    with Served(tmp_path) as running:
        yield running


@pytest.fixture
def t():
    """A table name that no other test uses."""
    return f"t{uuid.uuid4().hex[:8]}"


def assert_same(remote, db, script):
    there, here = remote.sql(script, "--format", "csv"), db.sql(script, "--format", "csv")
    assert there.stdout.splitlines() == here.stdout.splitlines()
    notes = [line for line in there.stderr.splitlines() if WAITING not in line and NOT_ATOMIC not in line]
    assert notes == here.stderr.splitlines()


def numbers(count):
    return "id,text\n" + "".join(f"{i},row number {i} of many\n" for i in range(count))


def start(*arguments, **options):
    return subprocess.Popen(
        [BINARY, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def test_statements_and_predicates(remote, db, t, tmp_path):
    assert_same(remote, db, TYPES.format(t=t))
    queries = [f"select count(*) from {t} where {c}; select k, s from {t} where {c} order by all;" for c in CONDITIONS]
    assert_same(remote, db, "\n".join(queries))
    assert_same(remote, db, CHANGES.format(t=t))
    for name, target in (("there.csv", remote), ("here.csv", db)):
        target.run("export", t, tmp_path / name)
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()
    for wrong in (f"create table {t} (k int primary key)", f"alter table {t} drop column k", "select * from absent"):
        assert remote.error(wrong).splitlines()[0] == db.error(wrong).splitlines()[0]


def test_two_revisions_of_one_table(remote, db, t, shared_data, tmp_path):
    old = shared_data / "revisions/airport-frequencies-2021-11-05.csv"
    new = shared_data / "revisions/airport-frequencies-2026-08-22.csv"
    changes = {"inserted": 1536, "updated": 1593, "deleted": 159, "unchanged": 27211}
    first = load(remote, t, old, "--key", "id")
    assert counts(first) == {"inserted": 28963}
    assert counts(load(remote, t, new, "--mode", "sync", "--dry-run")) == changes
    assert counts(load(remote, t, new, "--mode", "sync")) == changes
    assert counts(load(remote, t, new, "--mode", "sync")) == {"unchanged": 30340}
    for revision, options in ((old, ["--as-of", first["timestamp"]]), (new, [])):
        load(db, t, revision, "--key", "id", "--mode", "sync")
        db.run("export", t, tmp_path / "here.csv")
        remote.run("export", t, tmp_path / "there.csv", *options)
        assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_rows_of_one_key_apply_in_order(remote, t):
    remote.sql(f"create table {t} (k int primary key, v bigint, pad string) partition by hash partitions 20")
    script = f"upsert into {t} select i % 50, i, repeat('x', 200) from range(100000) r(i); select min(v) from {t}"
    assert remote.value(script) == 100000 - 50


def test_import_adds_a_column_after_one_was_dropped(remote, t):
    remote.sql(f"create table {t} (id int primary key, a int, b int); alter table {t} drop column b")
    assert counts(load_text(remote, t, "id,a,c\n1,2,x\n", "--add-columns")) == {"inserted": 1}
    assert remote.rows(f"select * from {t}") == [(1, 2, "x")]


def test_a_session_sees_what_other_clients_do(remote, t):
    with start("sql", remote, "--format", "csv", stdin=subprocess.PIPE) as session:

        def ask(query):
            session.stdin.write(query + ";\n")
            session.stdin.flush()
            lines = (line.strip() for line in session.stdout if line.strip())
            return [next(lines), next(lines)]

        assert ask("select 1 as one") == ["one", "1"]
        remote.sql(f"create table {t} (k int primary key); insert into {t} values (1)")
        assert ask(f"select * from {t}") == ["k", "1"]
        remote.sql(f"drop table {t}; create table {t} (k int primary key, v int); insert into {t} values (2, 3)")
        assert ask(f"select * from {t}") == ["k,v", "2,3"]


def test_undo_says_what_kudu_lacks(cluster, remote, t):
    is_kudu = isinstance(cluster, RealKudu)
    create = f"create table {t} (k int primary key); insert into {t} values (1);"
    remote.sql(create)
    for command in (["sql", f"create tag a on {t}"], ["diff", t, "2001-01-01"]):
        assert ("only a Nyala server" in remote.run(*command, code=int(is_kudu)).stderr) == is_kudu
    assert ("the server is Kudu" in remote.run("revert", t, "--to=now", code=int(is_kudu)).stderr) == is_kudu
    kudu("table", "delete", cluster.master, t, "--reserve_seconds=600")
    assert remote.value(f"recall table {t}; select count(*) from {t}") == 1
    kudu("table", "delete", cluster.master, t, "--reserve_seconds=600")
    said = remote.sql(f"purge table {t}; {create} drop table {t}").stderr
    assert "Purged 1 dropped table" in said and (f"table {t} was not kept for RECALL TABLE" in said) == is_kudu


def test_a_table_moves_through_backups_and_only_nyala_gives_increments(cluster, remote, t, other_db, tmp_path):
    folder = tmp_path / "backups"
    remote.sql(f"create table {t} (k int primary key, v string); insert into {t} values (1, 'a'), (2, null)")
    remote.run("backup", folder, "--table", t)
    remote.sql(f"delete from {t} where k = 1")
    assert ("no change feed" in remote.run("backup", folder, "--table", t).stderr) == isinstance(cluster, RealKudu)
    run_nyala("restore", folder, other_db)
    run_nyala("restore", folder, remote, "--backup=1", "--suffix=_then")
    assert other_db.rows(f"from {t}") == [(2, None)]
    assert remote.rows(f"from {t}_then order by k") == [(1, "a"), (2, None)]


def test_a_slow_consumer_gets_every_row(cluster, remote, t):
    rows = 200000
    remote.sql(
        f"create table {t} primary key (k) partition by hash partitions 6 as "
        f"select i as k, repeat('x', 100) as pad from range({rows}) r(i)"
    )
    cluster.set_scanner_lifetime(4)
    with start("sql", remote, f"select * from {t}", "--format", "csv") as query:
        assert query.stdout.readline() == "k,pad\n"
        time.sleep(8)
        keys = [int(line.split(",")[0]) for line in query.stdout]
        assert query.wait() == 0, query.stderr.read()
    cluster.set_scanner_lifetime(60)
    assert sorted(keys) == list(range(rows))


def test_imports_that_race_to_create_a_table(remote, t, tmp_path):
    sizes = (100000, 120000)
    for size in sizes:
        (tmp_path / f"{size}.csv").write_text(numbers(size))
    imports = [start("import", remote, t, tmp_path / f"{size}.csv", "--key", "id") for size in sizes]
    errors = [process.communicate()[1] for process in imports]
    finished = [size for size, process in zip(sizes, imports, strict=True) if process.returncode == 0]
    assert remote.value(f"select count(*) from {t}") == max(finished)
    assert all("already" in error for error, process in zip(errors, imports, strict=True) if process.returncode)
    assert [name for name in tables(remote) if name.startswith(t)] == [t]


def start_import_and_freeze_it(remote, t, tmp_path):
    """Returns the process, and the table that it was filling."""
    (tmp_path / "rows.csv").write_text(numbers(1000000))
    importer = start("import", remote, t, tmp_path / "rows.csv", "--key", "id")
    pauses = (0.02 * 1.2**turn for turn in itertools.count())  # A slow build needs longer, and takes longer to end.

    def step():
        assert importer.poll() is None, importer.communicate()
        importer.send_signal(signal.SIGCONT)
        time.sleep(next(pauses))
        importer.send_signal(signal.SIGSTOP)
        return [name for name in tables(remote) if name.startswith(f"{t}$importing-")]

    return importer, *wait_until(step, "the import has made its table")


def test_the_next_import_drops_what_a_killed_one_left(remote, t, tmp_path):
    importer, left = start_import_and_freeze_it(remote, t, tmp_path)
    importer.kill()
    importer.communicate()
    lookalike = f"{t}$importing-00000000"
    remote.sql(f'create table "{lookalike}" (k int primary key)')
    load_text(remote, f"{t}x", numbers(3), "--key", "id")
    refusal(remote, t, numbers(3) + "x,y\n", "--key", "id", "--type", "id=int")
    assert left in tables(remote)
    load_text(remote, t, numbers(3), "--key", "id")
    assert [name for name in tables(remote) if name.startswith(t)] == [t, lookalike, f"{t}x"]


def test_an_import_that_is_overtaken_says_so(remote, t, tmp_path):
    importer, _ = start_import_and_freeze_it(remote, t, tmp_path)
    try:
        remote.sql(f"create table {t} (id bigint primary key, text string)")
        load_text(remote, t, numbers(3))
        assert [name for name in tables(remote) if name.startswith(t)] == [t]
    finally:
        importer.send_signal(signal.SIGCONT)
    assert "another client created it during the import" in importer.communicate()[1]
    assert remote.value(f"select count(*) from {t}") == 3


def test_bounds_of_every_kind_reach_the_server_unchanged(remote, db, t):
    script = f"""
    create table {t} (a int, n decimal(3,1), primary key (a, n)) partition by hash (a) partitions 2, range (a, n) (
      partition (0, 0) < values <= (1, 99.9) hash (n) partitions 3, partition (2, 99.9) < values <= (4, 0));
    insert into {t} values (0, 0), (0, 0.1), (1, 99.9), (2, -99.9), (2, 99.9), (3, -99.9), (4, 0), (4, 0.1);
    select * from {t} order by a, n;
    show range partitions {t};
    alter table {t} drop range partition (3, -99.9) <= values < (4, 0.1);
    alter table {t} drop range partition (0, 0.1) <= values < (2, -99.9);
    select count(*) from {t};
    """
    assert_same(remote, db, script)


def test_a_bad_import_leaves_nothing(remote, t, tmp_path):
    (tmp_path / "temp").mkdir()
    text = numbers(5000) + "x,y\n"
    refusal(remote, t, text, "--key", "id", "--type", "id=int", env={"TMPDIR": str(tmp_path / "temp")})
    assert not [name for name in tables(remote) if name.startswith(t)]
    assert not list((tmp_path / "temp").iterdir())


def test_what_only_nyala_has(cluster, remote, t):
    remote.sql(f"create table {t} (k int primary key, s string); insert into {t} values (1, 'a')")
    upsert = remote.sql(f"upsert into {t} values (1, 'b'), (2, 'c')").stderr
    large = f"insert into {t} values (3, repeat('x', 70000))"
    if isinstance(cluster, Served):
        assert "Upserted 2 rows (1 inserted, 1 updated)" in upsert
        assert remote.run("compact", t).stdout.startswith(f"{t}: 2 rows, ")
        remote.sql(f"create database {t}; create external table {t}.e tblproperties ('kudu.table_name' = '{t}')")
        remote.sql(large)
        assert remote.value(f"select max(k) from {t}.e") == 3
    else:
        assert upsert == "Upserted 2 rows\n"
        assert "background" in remote.run("compact", t, code=1).stderr
        assert "only a Nyala server" in remote.error(f"create database {t}")
        assert "value too large" in remote.error(large)


def test_the_target_lists_masters(cluster):
    assert Database(f"kudu://127.0.0.1:{free_port()},{cluster.master}").value("select 1") == 1
    assert "tablet server" in Database(f"kudu://{cluster.tablet_server}").error("select 1")


def test_a_row_lands_in_the_same_tablet_either_way(tmp_path):
    """A key is found again only in the tablet that it was routed to, and servers refuse rows of other tablets."""
    create, insert = TYPES.format(t="t").split(";\n", 1)
    upsert = insert.replace("insert", "upsert")
    server = Served(tmp_path)
    directory = Database(server.directory)
    directory.sql(create + ";" + insert + create.replace(" t ", " u ", 1))
    with server:
        assert "(0 inserted, 4000 updated)" in Database(server.target).sql(upsert).stderr
        Database(server.target).sql("insert into u select * from t")
    assert "(0 inserted, 4000 updated)" in directory.sql("upsert into u select * from t").stderr


def test_a_directory_leads_to_its_server(served):
    Database(served.directory).sql("create table t (k int primary key); insert into t values (1)")
    assert Database(served.target).value("select k from t") == 1
    assert "stop the server" in run_nyala("check", served.target, code=2).stderr

    # A server that was killed leaves its address behind, which says nothing about the next holder.
    served.kill()
    with start("sql", served.directory, "--format", "csv", stdin=subprocess.PIPE) as holder:
        holder.stdin.write("select k from t;\n")
        holder.stdin.flush()
        assert holder.stdout.readline() == "k\n"
        assert "in use by another process" in Database(served.directory).error("select 1")
        holder.communicate("")


def start_import_and_freeze_the_server(served, tmp_path, rows):
    """The table numbers its rows, so one that is written twice shows."""
    remote = Database(served.target)
    remote.sql("create table t (id bigint non unique primary key, text string) partition by hash partitions 3")
    (tmp_path / "rows.csv").write_text(numbers(rows))
    importer = start("import", remote, "t", tmp_path / "rows.csv", "--memory-limit", "128MiB", "--no-atomic")
    with start("sql", remote, "--format", "csv", stdin=subprocess.PIPE) as watcher:
        written = 0
        while written == 0:
            assert importer.poll() is None, importer.communicate()
            watcher.stdin.write("select count(*) as n from t;\n")
            watcher.stdin.flush()
            while not (line := watcher.stdout.readline().strip()).isdigit():
                assert watcher.poll() is None
            written = int(line)
        served.signal(signal.SIGSTOP)
    assert written < rows
    return remote, importer


def test_an_import_outlasts_a_crash_of_the_server(served, tmp_path):
    rows = 1000000
    remote, importer = start_import_and_freeze_the_server(served, tmp_path, rows)
    served.kill()
    served.start()
    _, errors = importer.communicate()
    assert importer.returncode == 0, errors
    assert remote.rows("select count(*), count(distinct id) from t") == [(rows, rows)]


def test_ctrl_c_ends_the_wait_for_a_server(served, tmp_path):
    _, importer = start_import_and_freeze_the_server(served, tmp_path, 1000000)
    importer.send_signal(signal.SIGINT)
    _, errors = importer.communicate(timeout=120)
    served.kill()
    assert importer.returncode != 0
    assert "interrupted" in errors and "Part of the import was written" in errors


def test_a_command_says_once_what_it_waits_for(tmp_path):
    with start_role("master", tmp_path / "master", "--default_num_replicas=1") as master:
        remote, reports = Database(f"kudu://{master.address}"), f"--tserver_master_addrs={master.address}"
        with start_role("tserver", tmp_path / "tserver", reports):
            tablet_server_of(master)
            remote.sql("create table t (k int primary key) partition by hash partitions 4; insert into t values (7)")
        with start("sql", remote, "select k from t", "--format", "csv") as reader:
            assert reader.stderr.readline().startswith(WAITING)
            time.sleep(1.5)  # Every tablet is tried again meanwhile.
            with start_role("tserver", tmp_path / "tserver", reports):
                assert (reader.stdout.read(), reader.stderr.read(), reader.wait()) == ("k\n7\n", "", 0)


@contextlib.contextmanager
def peer_that_says(answer):
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def talk():
            with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
                connection.recv(100)
                connection.sendall(answer)

        thread = threading.Thread(target=talk, daemon=True)
        thread.start()
        yield f"kudu://127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", b"\0\0\0\4\xff\xff\xff\xff"])
def test_a_peer_that_is_not_a_master(answer):
    with peer_that_says(answer) as target:
        assert f"cannot connect to {target}" in Database(target).error("select 1")


def test_targets_that_lead_nowhere():
    assert "refused" in Database(f"kudu://127.0.0.1:{free_port()}").error("select 1").lower()
    for target in ("kudu://", "kudu://127.0.0.1:99999", "kudu://127.0.0.1:1,", "kudu://127.0.0.1:1/t"):
        assert "cannot connect" in Database(target).error("select 1")
