"""Every query at the SQL port runs with its user's permissions, on whichever server holds the rows."""

import psycopg
import pytest
from asking import allow, deny, mask, policy_flags, row_filter
from clustering import Cluster
from querying import connect
from securing import Credentials

POLICIES = [
    allow("default/t", "reader masked filtered denied", "select"),
    allow("default/t", "loader", "insert"),
    allow("default/scratch", "reader masked filtered denied loader", "all"),
    mask("default/t/ssn", "masked", "MASK_SHOW_LAST_4"),
    row_filter("default/t", "filtered", "region = 'eu'"),
    deny("default/t/ssn", "denied", "select"),
]
ROWS = [(1, "eu", "111-22-3333"), (2, "us", "444-55-6666"), (3, "eu", "777-88-9999")]
SEEN = {
    "reader": ROWS,
    "masked": [(k, region, "xxx-xx" + ssn[-5:]) for k, region, ssn in ROWS],
    "filtered": [ROWS[0], ROWS[2]],
}
WAYS_TO_READ = [
    "SELECT k, region, ssn FROM t",
    "CREATE OR REPLACE TEMP VIEW v AS FROM t; FROM v",
    "CREATE OR REPLACE TEMP MACRO m() AS TABLE FROM t; FROM m()",
    "FROM query_table('t')",
    "FROM t FOR SYSTEM_TIME AS OF TAG loaded",
    "SELECT k, region, ssn FROM t$changes WHERE _op = 0 AND k < 8",
    "BEGIN; UPSERT INTO scratch FROM t; FROM scratch",
    "BEGIN; UPSERT INTO scratch VALUES (0, '', ''); FROM t",
]


@pytest.fixture(scope="module", params=[1, 2], ids=["alone", "cluster"])
def log_in(request, tmp_path_factory):
    """In the cluster, sessions are on the node that does not lead the catalog, and the tablets on both."""
    folder = tmp_path_factory.mktemp("access")
    credentials = Credentials(folder)
    flags = ["--sql_port=0", f"--credentials={credentials.path}", "--trusted_user_acl=boss"]
    with Cluster(folder, *flags, *policy_flags(folder, POLICIES)) as cluster:
        node = [cluster.add() for _ in range(request.param)][-1]

        def session_of(user):
            return connect(node.server, user, password=credentials.bearer(user))

        with session_of("boss") as boss:
            for name in "t", "scratch", "closed":
                columns = "k INT PRIMARY KEY, region STRING, ssn STRING"
                boss.execute(f"CREATE TABLE {name} ({columns}) PARTITION BY HASH PARTITIONS 4")
            boss.execute(f"INSERT INTO t VALUES {str(ROWS)[1:-1]}; CREATE TAG loaded ON t; CREATE TAG shut ON closed")
        yield session_of
        with session_of("boss") as boss:
            assert sorted(boss.execute("FROM t").fetchall()) == ROWS


def last_rows(session, sql):
    try:
        cursor = session.execute(sql)
        while cursor.nextset():
            pass
        return sorted(cursor.fetchall(), key=str)
    finally:
        session.rollback()


def refusal(session, sql):
    """What a user may not open does not exist for them."""
    with pytest.raises(psycopg.ProgrammingError) as raised:
        last_rows(session, sql)
    assert raised.value.sqlstate in ("42501", "42P01", "42704"), (sql, raised.value)
    return str(raised.value)


@pytest.mark.parametrize("user", SEEN)
def test_every_way_to_read_gives_the_users_own_view(log_in, user):
    with log_in(user) as session:
        for sql in WAYS_TO_READ:
            assert last_rows(session, sql) == SEEN[user], sql


@pytest.mark.parametrize("user", ["denied", "loader", "stranger"])
def test_no_way_reads_what_is_denied(log_in, user):
    with log_in(user) as session:
        for sql in WAYS_TO_READ:
            refusal(session, sql)


def test_predicates_and_statistics_tell_nothing_hidden(log_in):
    with log_in("masked") as masked, log_in("filtered") as filtered, log_in("denied") as denied:
        assert last_rows(masked, "SELECT k FROM t WHERE ssn = '111-22-3333' OR ssn < '5'") == []
        assert last_rows(filtered, "SELECT count(*), max(region) FROM t") == [(2, "eu")]
        assert last_rows(filtered, "SELECT k FROM t WHERE k = 2") == []
        assert last_rows(filtered, "SELECT estimated_size <> 3 FROM duckdb_tables() WHERE table_name = 't'") == [
            (True,)
        ]
        assert last_rows(denied, "SELECT count(*), max(region) FROM t") == [(3, "us")]
        refusal(denied, "SELECT k FROM t WHERE ssn < '5'")
        refusal(filtered, "SHOW TABLE STATS t")
        for session in masked, filtered:
            assert "444" not in str(last_rows(session, "SELECT stats(ssn) FROM t") + last_rows(session, "SUMMARIZE t"))
        plan = str(last_rows(filtered, "EXPLAIN ANALYZE SELECT k FROM t"))
        assert "Rows read: 2" in plan and "skipped" not in plan and "Pages" not in plan


def test_writes_and_definitions_need_their_rights(log_in):
    changes = ["UPDATE t SET region = 'x'", "DELETE FROM t WHERE k = 1", "UPSERT INTO t VALUES (1, '', '')"]
    definitions = [
        *("DROP TABLE t", "ALTER TABLE t DROP COLUMN ssn", "ALTER TABLE t RENAME TO u", "DROP TAG loaded ON t"),
        *("CREATE TABLE u (k INT PRIMARY KEY)", "CREATE DATABASE d", "CREATE TAG mine ON t"),
        "CREATE EXTERNAL TABLE e STORED AS KUDU TBLPROPERTIES ('kudu.table_name' = 't')",
    ]
    for user in "reader", "filtered", "loader":
        with log_in(user) as session:
            for sql in [*changes, *definitions, *(f"BEGIN; {change}; COMMIT" for change in changes)]:
                refusal(session, sql)


def test_a_transaction_with_one_forbidden_write_leaves_nothing(log_in):
    with log_in("reader") as reader:
        refusal(reader, "BEGIN; INSERT INTO scratch VALUES (7, '', ''); INSERT INTO t VALUES (7, '', ''); COMMIT")
        assert last_rows(reader, "FROM scratch") == []


def test_a_user_who_may_only_insert_commits_but_cannot_read(log_in):
    with log_in("loader") as loader, log_in("boss") as boss:
        refusal(loader, "BEGIN; INSERT INTO t VALUES (8, '', ''); FROM t")
        loader.execute("BEGIN; INSERT INTO t VALUES (8, '', ''); INSERT INTO t VALUES (9, '', ''); COMMIT")
        assert boss.execute("DELETE FROM t WHERE k > 3").rowcount == 2


def test_listings_leave_out_what_the_user_may_not_open(log_in):
    listings = ["SHOW TABLES", "SHOW TAGS", "FROM duckdb_tables()", "FROM duckdb_columns()", "FROM pg_class"]
    with log_in("reader") as reader, log_in("boss") as boss:
        for sql in [*listings, "FROM information_schema.tables"]:
            assert "closed" in str(last_rows(boss, sql)) and "closed" not in str(last_rows(reader, sql)), sql
        for sql in "FROM {}", "DESCRIBE {}", "SHOW CREATE TABLE {}", "FROM nyala_scan('{}', 0)":
            answers = {refusal(reader, sql.format(name)).replace(name, "") for name in ("closed", "absent")}
            assert len(answers) == 1, answers
