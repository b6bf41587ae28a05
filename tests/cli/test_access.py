"""What Ranger's policies let users do, and the ways in which a hidden row or value must not show."""

import getpass
import hashlib
import struct

import pytest
from asking import (
    DELETE,
    INSERT,
    ORDERED,
    OWN,
    TABLETS,
    UPDATE,
    UPSERT,
    User,
    allow,
    deny,
    equals,
    fixed64,
    key,
    mask,
    named,
    policy_flags,
    refusal,
    row_filter,
)
from clustering import Cluster
from conftest import run_nyala
from serving import kudu, serve, wait_until
from wire import RefusedError, decode, field

ME = getpass.getuser()
READERS = "reader masked filtered denied custom odd keyless hashed"
POLICIES = [
    allow("default/*", READERS, "select"),
    allow("default/w*", "masked filtered denied", "all"),
    allow("default", "maker masked", "create"),
    allow("default/*", "{OWNER}", "all"),
    allow("default/*", "narrow seer", "metadata"),
    allow("default/*/k", "narrow", "select"),
    allow("default/*/region", "narrow", "select"),
    allow("default/*", "loader", "insert"),
    allow("default/w*", "narrow changer", "alter"),
    allow("default/w*", "barred", "all", delegateAdmin=True),
    allow("default", "barred", "all", delegateAdmin=True),
    allow("impala::*/*", "masked filtered", "select"),
    allow("impala::default", "maker", "create"),
    deny("default/w_barred", "barred", "update"),
    mask("*/orders/*", "masked", "MASK_NONE"),
    {**mask("impala::sales/orders/region", "masked", "MASK"), "policyPriority": 1},
    {**mask("sales/orders/ssn", "masked", "MASK_SHOW_LAST_4"), "policyPriority": 1},
    row_filter("impala::sales/orders", "filtered", "n = 20"),
    mask("default/w_new/ssn", "reader", "MASK_NULL"),
    deny("default/w_new", "denied", "select"),
    deny("default/*/ssn*", "denied", "select"),
    deny("default/*/k", "keyless", "select"),
    mask("default/*/ssn", "masked", "MASK_SHOW_LAST_4"),
    mask("default/*/n", "masked", "MASK_NULL"),
    mask("default/*/ssn", "custom", "CUSTOM"),
    mask("default/*/region", "hashed", "MASK_HASH"),
    mask("default/*/k", "hashed", "MASK"),
    row_filter("default/*", "filtered", "region IN ('eu', 'uk') AND n < 100"),
    row_filter("default/*", "odd", "region = 'eu' OR n = 1"),
]
ROWS = [(1, "eu", "111-22-3333", 10), (2, "us", "444-55-6666", 20), (3, "uk", None, 30), (4, "eu", "777-88-9999", 400)]
UNAUTHORIZED = "Unauthorized action"


class Site:
    def __init__(self, address):
        self.address = address

    def sql(self, text, code=0):
        result = run_nyala("sql", f"kudu://{self.address}", "--format=csv", stdin=text, code=code)
        return result.stderr if code else result.stdout.splitlines()[1:]

    def make(self, name, more=""):
        values = ", ".join(map(str, ROWS)).replace("None", "NULL")
        columns = "k BIGINT PRIMARY KEY, region STRING, ssn STRING, n BIGINT"
        self.sql(f"CREATE TABLE {name} ({columns}) {more}; INSERT INTO {name} VALUES {values}")

    def __getitem__(self, user):
        return User(user, self.address)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Table t is never changed. Tests make others, whose names begin with w."""
    folder = tmp_path_factory.mktemp("access")
    flags = [*policy_flags(folder, POLICIES), f"--trusted_user_acl={ME}", "--superuser_acl=admin"]
    with serve(folder / "db", *flags) as server:
        made = Site(server.address)
        made.make("t")
        yield made


def test_a_stranger_cannot_tell_which_tables_exist(site):
    stranger, table = site["stranger"], site["reader"].open("t")
    assert stranger.tables() == {}
    assert not stranger.ask("GetClusterStatus", service=OWN)[4]
    questions = ["GetTableSchema", "GetTableLocations", "GetTableStatistics", "IsCreateTableDone", "IsAlterTableDone"]
    for method in [*questions, "AlterTable", "DeleteTable", "RecallDeletedTable"]:
        answers = {refusal(stranger.ask, method, named(name)) for name in ("t", "none", "t$changes", "none$changes")}
        assert len(answers) == 1 and UNAUTHORIZED in answers.pop(), method
    assert "does not exist" in refusal(site["reader"].open, "none")
    assert not stranger.ask("GetTabletLocations", field(1, table.tablet))[2]
    assert site["admin"].ask("GetTabletLocations", field(1, table.tablet))[2]


def test_a_token_is_for_one_user_and_one_table(site):
    site.make("w_other")
    table, other, feed = (site["reader"].open(name) for name in ("t", "w_other", "t$changes"))
    assert table.scan("k region ssn n") == ROWS
    other.token = feed.token = table.token
    assert "wrong table" in refusal(other.scan, "k")
    assert "wrong table" in refusal(feed.scan, "k")
    scanner = table.start_scan("k", batch_bytes=0)[0][2][0]
    table.user = site["denied"]
    assert "another user" in refusal(table.scan, "k")
    assert "another user" in refusal(table.call, "Scan", field(1, scanner) + field(3, 1))
    assert "another user" in refusal(table.call, "ScannerKeepAlive", field(1, scanner))
    table.token = None
    assert "no authorization token" in refusal(table.scan, "k")


def test_calls_without_tokens_are_for_administrators_and_give_no_rows(site):
    table = site["reader"].open("t")
    checksum = field(1, table.opening("ssn")) + field(4, 0)
    assert "superuser_acl" in refusal(table.call, "Checksum", checksum)
    assert "superuser_acl" in refusal(table.call, "ListTablets", b"")
    table.user = site["admin"]
    assert table.call("ListTablets", b"")[0][2]
    scanner = table.call("Checksum", checksum)[0][3][0]
    assert "checksum" in refusal(table.call, "Scan", field(1, scanner) + field(3, 1))
    table.tablet = b"0" * 32
    assert refusal(table.call, "Checksum", field(1, table.opening("")))


def test_grants_on_columns_cover_predicates_and_keys(site):
    table = site["narrow"].open("t")
    assert table.scan("k region", ORDERED + equals("region", "eu")) == [(1, "eu"), (4, "eu")]
    assert "'ssn' may not be read" in refusal(table.scan, "k ssn")
    assert "'n' may not be read" in refusal(table.scan, "k", equals("n", 10))
    assert "all its columns" in refusal(table.scan, "")
    assert "all its columns" in refusal(table.scan, "k gone")
    assert "may not be read" in refusal(table.split, "ssn")
    assert "may not be read" in refusal(site["seer"].open("t").scan, "")


def test_a_column_deny_holds_against_select_on_the_table(site):
    table = site["denied"].open("t")
    assert len(table.scan("")) == len(table.scan("k region n")) == 4
    assert "may not be read" in refusal(table.scan, "ssn")
    assert "may not be read" in refusal(table.scan, "k", equals("ssn", "111-22-3333"))
    assert "may not be read" in refusal(table.scan, "k", field(3, table.describe(1, ["ssn"]) + field(2, b"4")))
    assert "may not be read" in refusal(site["denied"].open("t$changes").scan, "ssn")


@pytest.mark.parametrize("user", ["keyless", "hashed"])
def test_nothing_orders_or_bounds_a_hidden_key(site, user):
    table = site[user].open("t")
    assert len(table.scan("n")) == 4
    for options in (ORDERED, field(8, key(2)), field(9, key(2)), field(12, key(2)), equals("k", 1)):
        assert "not authorized" in refusal(table.scan, "n", options)
    assert "every key column" in refusal(table.split, "n")
    assert "every key column" in refusal(site[user].open("t$changes").scan, "n")


def test_ranges_on_a_hidden_column_close_the_table(site):
    site.make("w_ranges", "PARTITION BY RANGE (k) (PARTITION VALUES < 3, PARTITION 3 <= VALUES)")
    assert "range partitions would show" in refusal(site["hashed"].open("w_ranges").scan, "n")


def test_predicates_see_masked_values(site):
    table = site["masked"].open("t")
    assert table.scan("ssn n") == [("xxx-xx-3333", None), ("xxx-xx-6666", None), (None, None), ("xxx-xx-9999", None)]
    assert table.scan("k", equals("ssn", "xxx-xx-6666")) == [(2,)]
    assert table.scan("k", equals("ssn", "444-55-6666")) == table.scan("k", equals("n", 10)) == []
    assert len(table.scan("k", field(13, field(1, b"n") + field(6, b"")))) == 4
    passes_all = field(1, 6) + field(2, b"\xff" * 64) + field(3, 0) + field(4, 3) + field(5, 0)
    assert table.scan("k", field(13, field(1, b"region") + field(7, field(1, passes_all)))) == [(1,), (2,), (3,), (4,)]
    assert table.scan("k", field(13, field(1, b"n") + field(7, field(1, passes_all)))) == []
    assert site["hashed"].open("t").scan("k region")[1] == (1, hashlib.sha256(b"us").hexdigest())


def test_what_cannot_be_enforced_is_refused(site):
    table = site["custom"].open("t")
    assert len(table.scan("k")) == 4
    assert "may not be read" in refusal(table.scan, "ssn")
    assert "may not be read" in refusal(site["odd"].open("t").scan, "k")
    site.sql("CREATE TABLE w_required (k BIGINT PRIMARY KEY, n BIGINT NOT NULL)")
    assert "NOT NULL" in refusal(site["masked"].open("w_required").scan, "n")


def test_a_filter_holds_for_counts_limits_and_keys(site):
    table = site["filtered"].open("t")
    assert table.scan("k") == table.scan("k", field(2, 2)) == [(1,), (3,)]
    assert len(table.scan("")) == 2
    assert table.scan("k", equals("k", 2)) == table.scan("k", equals("region", "us")) == []
    assert table.start_scan("n", ORDERED)[0][7] == [key(3)]
    assert [table.start_scan("k", equals("k", k), 0)[0][3] for k in (2, 99)] == [[1], [1]]


def test_statistics_and_splits_tell_nothing_that_is_hidden(site):
    rows = "SELECT i AS k, 'eu' AS region, i::STRING AS ssn, i AS n FROM range(5000) r(i)"
    site.sql(f"CREATE TABLE w_large PRIMARY KEY (k) AS {rows}")
    run_nyala("compact", f"kudu://{site.address}", "w_large")
    assert len(site["reader"].open("w_large").split("")) > 1 and len(site["masked"].open("w_large").split("k")) > 1
    for user, columns in (("filtered", "k"), ("masked", "ssn"), ("denied", "")):
        assert [dict(part) for part in site[user].open("w_large").split(columns)] == [{3: [0]}]

    table = field(1, site["reader"].open("t").id)
    questions = {
        "rows": ("GetTableStatistics", named("t")),
        "exact rows": ("MeasureTable", table, OWN),
        "bound": ("BoundRows", table + fixed64(2, struct.pack("<Q", 1 << 62)[:7] + b"\0"), OWN),
        "k": ("MeasureColumn", table + field(2, 0), OWN),
        "ssn": ("MeasureColumn", table + field(2, 2), OWN),
    }

    def is_allowed(user, question):
        try:
            site[user].ask(*question)
        except RefusedError as error:
            return UNAUTHORIZED not in str(error)
        return True

    for user, wanted in {
        "reader": "rows,exact rows,bound,k,ssn",
        "masked": "rows,exact rows,bound,k",
        "denied": "rows,exact rows,bound,k",
        "narrow": "k",
        "filtered": "",
        "seer": "",
    }.items():
        assert ",".join(name for name, question in questions.items() if is_allowed(user, question)) == wanted, user
    assert [site[user].tables()["t"] for user in ("reader", "filtered", "seer")] == [4, None, None]


def test_the_feed_and_old_snapshots_show_only_what_the_table_does(site):
    site.make("w_feed")
    start = site["reader"].open("w_feed").start_scan("k", ORDERED)[0][6][0]
    site.sql("""UPDATE w_feed SET ssn = '000-00-3333' WHERE k = 1; UPDATE w_feed SET region = 'eu' WHERE k = 2;
                UPDATE w_feed SET region = 'us' WHERE k = 3; DELETE FROM w_feed WHERE k = 4""")
    since = field(13, field(1, b"_ts") + field(2, field(1, start)))

    def events(user, columns="k _op"):
        return site[user].open("w_feed$changes").scan(columns, ORDERED + since)

    assert events("reader") == [(1, 1), (1, 2), (2, 1), (2, 2), (3, 1), (3, 2), (4, 3)]
    assert events("masked") == events("denied") == events("narrow") == events("reader")[2:]
    assert events("masked", "ssn")[0] == ("xxx-xx-6666",)
    assert events("filtered", "k _op region") == [(1, 1, "eu"), (1, 2, "eu"), (2, 0, "eu"), (3, 3, "uk")]
    table = site["filtered"].open("w_feed")
    assert table.scan("k", ORDERED + fixed64(6, start)) == [(1,), (3,)]
    assert table.scan("k region gone", ORDERED + fixed64(16, start)) == [
        (1, "eu", False),
        (2, "eu", False),
        (3, "uk", True),
    ]
    assert site["masked"].open("w_feed").scan("k gone", ORDERED + fixed64(16, start)) == [
        (2, False),
        (3, False),
        (4, True),
    ]

    def may_wait(user):
        feed = site[user].open("w_feed$changes")
        request = field(1, feed.tablet) + fixed64(2, start) + field(3, feed.token)
        try:
            feed.call("AwaitChange", request, OWN)
        except RefusedError as answer:  # Its first field is no error, though it is taken for one.
            return decode(answer.args[0])[1] == [1]

    assert [may_wait(user) for user in ("reader", "filtered", "masked", "seer")] == [True, False, False, False]


def test_writes_need_their_own_rights_and_no_restriction(site):
    site.make("w_writes")
    table = site["loader"].open("w_writes")
    assert table.write(INSERT, 5) == 0
    for operation, lacking in ((UPDATE, "UPDATE"), (UPSERT, "UPDATE"), (DELETE, "DELETE")):
        assert f"not authorized to {lacking}" in refusal(table.write, operation, 5)
    for user in ("reader", "masked", "filtered"):
        assert "not authorized to write" in refusal(site[user].open("w_writes").write, INSERT, 2)
    assert site["denied"].open("w_writes").write(UPDATE, 5) == 0
    assert site.sql("SELECT count(*), max(n) FILTER (k = 5) FROM w_writes") == ["5,5"]


def test_no_alter_lifts_a_restriction(site):
    site.make("w_alter")
    for user in ("masked", "filtered", "denied"):
        assert "may not alter" in refusal(site[user].rename_column, "w_alter", "ssn", "plain")
    assert "may not alter" in refusal(site["masked"].alter, "w_alter", field(3, b"w_free"))
    site["narrow"].rename_column("w_alter", "region", "spare")
    assert "would reveal" in refusal(site["narrow"].rename_column, "w_alter", "ssn", "region")
    assert "no column 'region'" in refusal(site["filtered"].open("w_alter").scan, "k")

    early = site["denied"].open("w_alter")
    site.sql("ALTER TABLE w_alter ADD COLUMNS (ssn2 STRING DEFAULT 'secret')")
    late = site["denied"].open("w_alter")
    assert "may not be read" in refusal(late.scan, "ssn2")
    late.token = early.token
    assert "altered since the token" in refusal(late.scan, "ssn2")

    site["masked"].ask("DeleteTable", named("w_alter") + field(3, 600))
    assert "may not alter" in refusal(site["masked"].ask, "RecallDeletedTable", named("w_alter") + field(2, b"w_free"))


def test_a_tag_needs_the_right_to_alter(site):
    site.make("w_tag")
    now = site["reader"].open("w_tag$changes").properties["nyala.feed.now"]
    for user in ("reader", "masked", "loader"):
        assert "right to alter" in refusal(site[user].set_property, "w_tag$changes", "nyala.tag.a", now), user
    site["changer"].set_property("w_tag$changes", "nyala.tag.a", now)
    assert "right to alter" in refusal(site["reader"].set_property, "w_tag$changes", "nyala.tag.a", "")
    assert site["reader"].open("w_tag$changes").properties["nyala.tag.a"] == now


def test_a_dropped_table_serves_nobody_and_keeps_its_policies(site):
    site.make("w_kept")
    table = site["masked"].open("w_kept")
    site.sql("DROP TABLE w_kept")
    by_id, dropped = field(1, field(1, table.id)), field(4, 1) + field(1000, 1)
    assert "not on this server" in refusal(table.scan, "k")
    assert "not on this server" in refusal(table.write, INSERT, 9)
    assert "does not exist" in refusal(site["masked"].ask, "GetTableSchema", by_id)
    assert site["reader"].ask("ListTables", dropped)[2] and not site["stranger"].ask("ListTables", dropped)[2]
    for user, method in [("reader", "DeleteTable"), ("reader", "RecallDeletedTable"), ("denied", "RecallDeletedTable")]:
        assert UNAUTHORIZED in refusal(site[user].ask, method, by_id), (user, method)
    assert "may not alter" in refusal(site["masked"].ask, "RecallDeletedTable", by_id + field(2, b"w_unmasked"))
    site["masked"].ask("RecallDeletedTable", by_id)
    assert "not soft-deleted" in refusal(site["masked"].ask, "DeleteTable", by_id + field(3, 0) + field(1001, 1))
    assert set(site["masked"].open("w_kept").scan("n")) == {(None,)}


def test_changes_of_the_catalog_need_what_kudu_asks(site):
    maker = site["maker"]
    assert UNAUTHORIZED in refusal(site["reader"].create, "t")
    assert UNAUTHORIZED in refusal(maker.create, "elsewhere.w")
    assert UNAUTHORIZED in refusal(maker.create, "w_gift", field(8, b"reader"))
    maker.create("w_made")
    assert list(maker.tables()) == ["w_made"]
    site["changer"].set_property("w_made", "colour", "red")
    assert UNAUTHORIZED in refusal(site["changer"].alter, "w_made", field(3, b"w_renamed"))
    assert UNAUTHORIZED in refusal(site["changer"].ask, "DeleteTable", named("w_made"))
    assert UNAUTHORIZED in refusal(maker.alter, "w_made", field(7, b"reader"))
    assert UNAUTHORIZED in refusal(maker.alter, "w_made", field(3, b"elsewhere.w"))
    maker.alter("w_made", field(3, b"w_renamed"))
    maker.ask("DeleteTable", named("w_renamed"))


def test_all_is_not_granted_where_a_part_is_denied(site):
    site.make("w_barred")
    barred = site["barred"]
    link = field(1, field(1, b"external/w_way") + field(2, b"w_barred"))
    assert UNAUTHORIZED in refusal(barred.alter, "w_barred", field(3, b"w_unbarred"))
    assert UNAUTHORIZED in refusal(barred.alter, "w_barred", field(7, b"barred"))
    assert UNAUTHORIZED in refusal(barred.ask, "PutNote", link, OWN)
    barred.create("w_given", field(8, b"reader"))
    barred.alter("w_given", field(3, b"w_taken") + field(7, b"barred"))


def test_masks_and_filters_may_name_a_database_as_hive_does(site):
    site.sql("CREATE DATABASE sales")
    site.make("sales.orders")
    assert site["masked"].open("impala::sales.orders").scan("region ssn")[0] == ("xx", "xxx-xx-3333")
    assert site["filtered"].open("impala::sales.orders").scan("k") == [(2,)]
    site.sql("DROP DATABASE sales CASCADE")


def test_an_unfinished_import_is_under_the_policies_of_its_table(site):
    working = "w_new$importing-0123abcd"
    site.make(f'"{working}"')
    for name in (working, f"{working}$changes"):
        assert site["reader"].open(name).scan("ssn") == [(None,)] * 4
        assert UNAUTHORIZED in refusal(site["denied"].open, name)


def test_a_new_name_cannot_stand_in_for_another_users_table(site):
    maker = site["maker"]
    maker.create("w_bait")
    site.sql("CREATE EXTERNAL TABLE w_alias STORED AS KUDU TBLPROPERTIES ('kudu.table_name' = 't')")
    for name in ("T", "impala::default.t", "w_alias"):
        assert "could not tell" in refusal(maker.create, name)
        assert "could not tell" in refusal(maker.alter, "w_bait", field(3, name.encode()))
    for name in (b"external/t", b"external/W_ALIAS"):
        assert "could not tell" in refusal(maker.ask, "PutNote", field(1, field(1, name) + field(2, b"w_bait")), OWN)
    assert "already exists" in refusal(maker.create, "t")
    maker.alter("w_bait", field(3, b"W_BAIT"))
    maker.ask("DeleteTable", named("W_BAIT"))
    site.sql("DROP TABLE w_alias")


def test_holds_belong_to_their_users(site):
    site.make("w_holds")
    feed = "w_holds$changes"
    position = site["reader"].open(feed).properties["nyala.feed.now"]

    def hold(user, consumer, value=f"{position}:a key"):
        site[user].set_property(feed, f"nyala.consumer.{consumer}", value)

    def consumers(user):
        return [name.split(".")[2] for name in site[user].open(feed).properties if name.startswith("nyala.consumer.")]

    hold("reader", "all")
    hold("filtered", "some")
    assert "needs select" in refusal(hold, "seer", "none")
    assert "another user's" in refusal(hold, "filtered", "all", "")
    assert "another user's" in refusal(hold, "reader", "some")
    assert [consumers(user) for user in ("reader", "filtered", "keyless", "seer")] == [
        ["all", "some"],
        ["some"],
        [],
        [],
    ]
    hold("changer", "some", "")
    assert consumers("reader") == ["all"]


def test_notes_go_by_the_names_in_them(site):
    site.sql(
        "CREATE DATABASE hidden; CREATE EXTERNAL TABLE w_link STORED AS KUDU TBLPROPERTIES ('kudu.table_name' = 't')"
    )

    def notes(user):
        return [decode(note)[1][0] for note in site[user].ask("ListNotes", field(1, b""), OWN)[2]]

    assert (notes("reader"), notes("stranger")) == ([b"external/w_link"], [])
    for name, value in ((b"database/mine", b""), (b"external/w_trap", b"t\npurge"), (b"dashboard/d", b"{}")):
        assert UNAUTHORIZED in refusal(site["maker"].ask, "PutNote", field(1, field(1, name) + field(2, value)), OWN)
    assert UNAUTHORIZED in refusal(site["reader"].ask, "PutNote", field(1, field(1, b"external/w_link")), OWN)


def test_the_command_line_works_within_a_users_rights(tmp_path):
    run_nyala(
        "sql",
        tmp_path / "db",
        stdin="""
        CREATE TABLE t PRIMARY KEY (k) AS SELECT i AS k, 'a' || i AS s, i % 2 AS odd FROM range(10) r(i);
        CREATE TABLE sink (k BIGINT PRIMARY KEY)""",
    )
    policies = [
        allow("default/t", ME, "select"),
        allow("default/sink", ME, "insert"),
        allow("default", ME, "create"),
        allow("default/new*", "{OWNER}", "all"),
        row_filter("default/t", ME, "odd = 1 AND k < 5"),
        mask("default/t/s", ME, "MASK"),
    ]
    (tmp_path / "in.csv").write_text("k\n1\n")
    with serve(tmp_path / "db", *policy_flags(tmp_path, policies), "--authz_token_validity_seconds=1") as server:
        me, target = Site(server.address), f"kudu://{server.address}"
        assert me.sql("SELECT k, s FROM t WHERE s = 'xn' ORDER BY k") == ["1,xn", "3,xn"]
        assert me.sql("SELECT count(*), max(k) FROM t") == ["2,3"]
        assert me.sql('SELECT count(*) FROM "t$changes"') == ["2"]
        assert len(run_nyala("changes", target, "t", "--from=earliest", "--consumer=mine").stdout.splitlines()) == 2
        assert "xn" in kudu("table", "scan", server.address, "t", '--predicates=["AND", ["=", "s", "xn"]]')
        run_nyala("import", target, "new", tmp_path / "in.csv", "--key=k")
        me.sql(
            "INSERT INTO sink SELECT k FROM t WHERE k = 1 AND sleep_ms(2100) IS NULL"
        )  # Its token expires meanwhile.
        assert "may not be read" in me.sql("SELECT * FROM sink", code=1)
        said = me.sql("DELETE FROM t", code=1)
        assert "not authorized to write" in said and "may or may not" not in said
        assert UNAUTHORIZED in me.sql("SHOW TABLE STATS t", code=1)


def test_sql_asks_only_what_a_view_allows(tmp_path):
    rows = "AS SELECT 'k' || i AS k, i AS n, i % 2 AS odd FROM range(8, 20) r(i)"
    tables = (f"CREATE TABLE {name} PRIMARY KEY (k) PARTITION BY HASH (k) PARTITIONS 4 {rows};" for name in "ab")
    run_nyala("sql", tmp_path / "db", stdin="".join(tables))
    policies = [
        allow("default/*", ME, "metadata"),
        allow("default/a/n", ME, "select"),
        allow("default/b", ME, "select"),
        mask("default/b/k", ME, "MASK_HASH"),
    ]
    with serve(tmp_path / "db", *policy_flags(tmp_path, policies)) as server:
        me = Site(server.address)
        assert me.sql("SELECT count(*), count(n) FROM a") == ["12,12"]
        assert me.sql("SELECT count(*) FROM a WHERE n < 10") == ["2"]
        assert "'odd' may not be read" in me.sql("SELECT count(*) FROM a WHERE odd = 1", code=1)
        for n in range(8, 12):
            assert me.sql(f"SELECT n FROM b WHERE k = '{hashlib.sha256(f'k{n}'.encode()).hexdigest()}'") == [str(n)]
        assert me.sql("SELECT count(*) FROM b WHERE k = 'k8'") == ["0"]
        assert me.sql("SELECT x.n FROM b x JOIN b y USING (k) WHERE y.n = 9") == ["9"]


def test_a_backup_is_refused_what_it_would_see_only_in_part(tmp_path):
    tables = (
        f"CREATE TABLE {name} PRIMARY KEY (k) AS SELECT 1 k, 'text' v;" for name in ("clear", "masked", "filtered")
    )
    run_nyala("sql", tmp_path / "db", stdin="".join(tables))
    policies = [
        allow("default/*", ME, "select"),
        mask("default/masked/v", ME, "MASK"),
        row_filter("default/filtered", ME, "k > 1"),
    ]
    with serve(tmp_path / "db", *policy_flags(tmp_path, policies)) as server:
        backup = ("backup", f"kudu://{server.address}", tmp_path / "backups")
        for name in "masked", "filtered":
            assert f"'{name}': a row filter or a mask" in run_nyala(*backup, "--table", name, code=1).stderr
        assert "Backup 1 " in run_nyala(*backup, "--table", "clear").stdout


def test_a_cluster_enforces_without_being_told_and_keeps_the_user_of_a_relayed_call(tmp_path):
    ranger = [*policy_flags(tmp_path, POLICIES), f"--trusted_user_acl={ME}"]
    with Cluster(tmp_path / "cluster", "--heartbeat_interval_ms=100") as cluster:
        nodes = [cluster.add(*ranger), cluster.add(*ranger)]
        Site(nodes[0].address).make("t", "TBLPROPERTIES ('kudu.num_tablet_replicas' = '1')")
        for node in nodes:
            assert UNAUTHORIZED in refusal(User("stranger", node.address).open, "t")
            assert User("filtered", node.address).open("t").scan("k") == [(1,), (3,)]

        secured = cluster.new_node(
            "tserver", f"--tserver_master_addrs={nodes[0].address}", "--superuser_acl=admin"
        ).start()
        secured.await_log("demands authorization tokens")
        scan = field(2, field(1, b"0" * 32))
        assert "no authorization token" in refusal(User("reader", None).call, secured.address, TABLETS, b"Scan", scan)

        secured.await_log("is a member")
        secured.stop()
        secured.flags.remove("--superuser_acl=admin")
        lax = secured.start()
        lax.await_log("cannot enforce")
        wait_until(lambda: any("does not enforce" in node.log for node in nodes), "the masters complain")
        assert "started without" in refusal(User("reader", None).call, lax.address, TABLETS, b"Scan", scan)
        lax.kill()


def test_a_leading_master_without_the_policies_of_another_refuses(tmp_path):
    with Cluster(tmp_path / "cluster", "--heartbeat_interval_ms=100") as cluster:
        first = cluster.add("--tserver_enforce_access_control")
        Site(first.address).make("t")
        cluster.add(*policy_flags(tmp_path, POLICIES))
        first.await_log("demands authorization tokens")
        assert "same Ranger flags" in refusal(User("stranger", first.address).open, "t")
