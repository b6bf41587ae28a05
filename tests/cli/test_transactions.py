"""BEGIN, COMMIT and ROLLBACK, and atomic statements and imports: in a directory, on a server and on three replicas."""

import contextlib
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from clustering import serve_cluster
from conftest import BINARY, Database, run_nyala
from targets import RealKudu, Served

ACCOUNTS = """
create table a (k int primary key, n bigint, note string default 'new') partition by hash partitions 3;
create table b (k int primary key, n bigint);
insert into a select k, 10, 'old' from range(6) r(k); insert into b values (0, 0);
"""
ROWS = "select k, n, note from a order by k"
START = [(k, 10, "old") for k in range(6)]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("one")) as one, serve_cluster(tmp_path_factory.mktemp("three")) as three:
        yield {"served": Database(one.target), "cluster": Database(three.target)}


def with_accounts(site):
    site.sql(ACCOUNTS)
    yield site
    site.sql("drop table a purge; drop table b purge")


@pytest.fixture(params=["embedded", "served", "cluster"])
def site(request, db):
    yield from with_accounts(db if request.param == "embedded" else request.getfixturevalue("servers")[request.param])


@pytest.fixture(params=["served", "cluster"])
def shared(request, servers):
    yield from with_accounts(servers[request.param])


class Session(contextlib.AbstractContextManager):
    """A shell that is kept open between statements. It ends at its first error."""

    def __init__(self, site):
        command = [BINARY, "sql", str(site), "--format", "csv"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def run(self, sql):
        self.process.stdin.write(f"{sql}; select 'done' as x;\n")
        self.process.stdin.flush()
        lines = []
        while (line := self.process.stdout.readline()) not in ("", "done\n"):
            lines.append(line)
        return "".join(lines)

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


def rows_of(results):
    return [[tuple(row.values()) for row in rows] for rows in results]


def test_a_transaction_sees_its_own_writes_and_commits_at_one_timestamp(site):
    work = f"""begin; update a set n = n + 1 where k < 2; update a set n = n * 2 where k = 0;
        delete from a where k in (2, 3);
        insert into a (k, n) values (3, 1000), (9, -5), (4, 0); upsert into b select 0, sum(n) from a;
        {ROWS}; select count(*), max(n) from a; select k from a where n > 500; select n from b;"""
    wanted = [(0, 22, "old"), (1, 11, "old"), (3, 1000, "new"), (4, 10, "old"), (5, 10, "old"), (9, -5, "new")]
    inside = [wanted, [(6, 1000)], [(3,)], [(1048,)]]
    assert rows_of(site.results(f"{work} rollback; {ROWS}")) == [*inside, START]
    assert rows_of(site.results(f"{work} commit; {ROWS}")) == [*inside, wanted]
    latest = "select k, _op from a$changes where _ts = (select max(_ts) from b$changes) order by all"
    assert site.rows(latest) == [(0, 1), (0, 2), (1, 1), (1, 2), (2, 3), (3, 1), (3, 2), (9, 0)]


def test_what_is_not_committed_is_rolled_back(site):
    assert "had no COMMIT" in site.sql("begin; delete from a").stderr
    assert "does not exist" in site.error("begin; delete from a; select * from nope; commit")
    assert "READ ONLY" in site.error("begin read only; delete from a")
    assert "whole transaction" in site.error("begin; savepoint s; delete from a; rollback to s")
    assert site.rows(ROWS) == START
    site.sql("begin; delete from a where k > 0; savepoint s; select 1; rollback to s; release s; commit")
    assert site.rows(ROWS) == START[:1]


def test_each_statement_has_one_timestamp(site):
    site.sql("update a set n = 1; upsert into a (k) select * from range(100); delete from a where k % 2 = 0")
    assert site.value("select count(distinct _ts) from a$changes") == 4


def test_automatic_ids_can_be_changed_before_the_commit(site):
    sql = """create table c (k int non unique primary key, n int); begin; insert into c values (1, 1), (1, 2);
        update c set n = n * 10 where n = 2; commit; select n from c order by n; drop table c purge"""
    assert site.rows(sql) == [(1,), (20,)]


def test_others_see_nothing_until_the_commit_and_it_sees_nothing_of_theirs(shared):
    with Session(shared) as session:
        session.run("begin; update a set n = 0 where k < 5")
        assert shared.rows(ROWS) == START
        shared.sql("update a set n = 77 where k = 5")
        assert "\n10\n" in session.run("select sum(n) from a")
        assert "error" not in session.run("commit")
    assert shared.value("select sum(n) from a") == 77


@pytest.mark.parametrize("rival", ["update a set n = n + 1", "upsert into a (k, n) values (1, 11)"])
def test_the_second_to_commit_is_told_to_retry(shared, rival):
    with Session(shared) as session:
        session.run("begin; update b set n = 5; update a set n = n + 1")
        shared.sql(rival)
        assert "can be run again" in session.run("commit")
    assert shared.rows("select a.n, b.n from a, b where a.k = 1") == [(11, 0)]


@pytest.mark.parametrize(
    ("rival", "reason"),
    [
        ("drop table b", "a table that was then dropped"),
        ("drop table b purge", "has been dropped"),
        ("alter table b alter n type tinyint", "columns were then altered"),
        ("alter table b alter n set not null", "columns were then altered"),
    ],
)
def test_a_drop_or_a_change_of_type_fails_the_whole_commit(shared, rival, reason):
    with Session(shared) as session:
        session.run("begin; update a set n = 0; insert into b values (1, 1000), (2, null)")
        shared.sql(rival)
        assert reason in session.run("commit")
    if rival.startswith("drop"):
        shared.sql("create table b (k int primary key)" if "purge" in rival else "recall table b")
    assert shared.rows(ROWS) == START and shared.value("select count(*) from b where k > 0") == 0


@pytest.mark.parametrize(
    "change",
    [
        "alter table a drop column note",
        "alter table a add column extra int",
        "alter table a alter n type tinyint",
        "alter table a alter note drop default",
        "alter table a set tblproperties ('nyala.table.sequence_column' = 'n')",
        "drop table a purge",
    ],
)
def test_a_transaction_cannot_make_a_change_that_would_lose_its_own_rows(db, change):
    db.sql(ACCOUNTS)
    definition = db.value("show create table a")
    assert "or after COMMIT" in db.error(f"begin; update a set n = length(note); {change}; commit")
    assert db.value("show create table a") == definition and db.rows(ROWS) == START


def test_a_transaction_can_make_changes_that_spare_its_rows(site):
    site.sql("create table r (k int primary key, n int) partition by range (partition value = 1, partition value = 2)")
    assert "after COMMIT" in site.error(
        "begin; insert into r values (1, 1); alter table r drop range partition value = 1"
    )
    site.sql("""begin; insert into r values (1, 1); alter table r drop range partition value = 2;
        alter table r rename column n to m; alter table b drop column n; commit""")
    assert site.rows("select k, m from r; drop table r purge") == [(1, 1)]


def test_a_change_of_type_checks_rows_that_are_newer_than_the_snapshot(shared):
    with Session(shared) as session:
        session.run("begin; update a set n = 0")
        shared.sql("insert into b values (1, 1000)")
        assert "k = 1 has 1000" in session.run("alter table b alter n type tinyint")
    assert shared.value("select max(n) from b") == 1000


def test_the_past_lacks_the_transactions_rows_even_at_its_own_snapshot(site):
    site.sql("""begin; update b set n = 1; create tag start on a; delete from a;
        insert into a select * from a for system_time as of tag start where k < 4; commit""")
    assert site.rows(ROWS) == START[:4]


def test_tags_and_backups_neither_see_nor_disturb_an_open_transaction(shared, other_db, tmp_path):
    with Session(shared) as session:
        session.run("begin; update a set n = 0")
        shared.sql("create tag open on a")
        shared.run("backup", tmp_path / "backups", "--table=a")
        assert "error" not in session.run("commit")
    assert "0 of them whole; 6 rows" in shared.run("backup", tmp_path / "backups", "--table=a").stdout
    run_nyala("restore", tmp_path / "backups", other_db, "--backup=1")
    assert other_db.rows(ROWS) == shared.rows(ROWS, "--as-of=open") == START
    with Session(shared) as session:
        session.run("begin; update a set n = n + 1 where k = 0")
        shared.run("revert", "a", "--to=open")
        assert "can be run again" in session.run("commit")
    assert shared.rows(ROWS) == START


def test_concurrent_updates_lose_nothing(shared):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(shared.sql, ["update a set n = n + 1;" * 15] * 3))
    assert shared.rows("select distinct n from a") == [(55,)]


def test_an_abandoned_transaction_is_cleaned_up(tmp_path):
    with serve_cluster(tmp_path, 1, "--txn_keepalive_interval_ms=400") as cluster:
        site = Database(cluster.target)
        site.sql(ACCOUNTS)
        with Session(site) as idle, Session(site) as stopped:
            idle.run("begin; update b set n = 1")
            stopped.run("begin; delete from a")
            stopped.process.send_signal(signal.SIGSTOP)
            time.sleep(2)
            stopped.process.send_signal(signal.SIGCONT)
            assert "was rolled back" in stopped.run("commit")
            assert "error" not in idle.run("commit")
        assert site.rows(ROWS) == START and site.value("select n from b") == 1


def folder_bytes(folder):
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):
            total += path.stat().st_size
    return total


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_sync_leaves_all_or_nothing(db, tmp_path, how):
    rows, path = 300000, tmp_path / "new.parquet"
    db.sql(f"""create table t primary key (k) partition by hash partitions 3
        as select k, 'old' v from range({rows}) r(k);
        copy (select k + 1000 k, repeat('new', 70) || k v from range({rows}) r(k)) to '{path}'""")
    state = "select count(*), min(k), count(*) filter (v = 'old'), (select count(distinct _ts) from t$changes) from t"
    before, after = (rows, 0, rows, 1), (rows, 1000, 0, 2)
    command = [BINARY, "import", db.path, "t", path, "--mode", "sync", "--memory-limit", "384MiB"]
    size = folder_bytes(db.path)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as importer:
        while folder_bytes(db.path) < size + (16 << 20):
            assert importer.poll() is None
        importer.send_signal(how)
        errors = importer.stderr.read()
    found = db.rows(state)[0]
    assert found in (before, after)
    if how == signal.SIGINT:
        assert ("Nothing was changed" in errors) == (found == before), errors
    subprocess.run(command, check=True, capture_output=True)
    assert db.rows(state) == [after]
    db.run("check")


def test_a_killed_create_table_as_leaves_no_empty_table(db):
    create = """create table if not exists t primary key (k) comment 'mine'
        as select k, repeat('new', 70) || k v from range(300000) r(k)"""
    db.sql("create table other (k int primary key)")
    tablets = set(db.path.rglob("*manifest*"))
    with subprocess.Popen([BINARY, "sql", db.path, create], stderr=subprocess.DEVNULL) as creator:
        while set(db.path.rglob("*manifest*")) <= tablets and creator.poll() is None:
            time.sleep(0.001)
        time.sleep(0.03)
        creator.kill()
    assert db.value(f"{create}; select count(*) from t") == 300000
    assert db.rows("show tables") == [("other",), ("t",)] and "'mine'" in db.value("show create table t")


def test_an_import_that_is_not_atomic_has_many_timestamps(db, tmp_path):
    db.sql("create table t (k int primary key) partition by hash partitions 3")
    db.run("import", "t", "-", "--no-atomic", stdin="k\n" + "\n".join(map(str, range(30))))
    db.sql("set atomic = false; delete from t")
    assert db.value("select count(distinct _ts) from t$changes") == 6


def test_kudu_gets_a_warning(tmp_path):
    with RealKudu(tmp_path) as kudu:
        site = Database(kudu.target)
        assert "was not atomic: the server is Kudu" in site.sql(ACCOUNTS).stderr
        assert "warning: this import cannot be atomic" in site.run("import", "b", "-", stdin="k,n\n1,1\n").stderr
        assert "write outside a transaction" in site.error("begin; select * from a; delete from a")
        assert site.rows(ROWS) == START and site.value("select count(*) from b") == 2
        site.run("backup", tmp_path / "backups")
        assert "no change feed" in site.run("backup", tmp_path / "backups").stderr
