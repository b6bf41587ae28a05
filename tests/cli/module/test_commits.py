"""Transactions through the module, in a directory and on a server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import nyala
import pytest
from serving import serve

BALANCES = {1: 100, 2: 0}


@pytest.fixture(scope="module", params=["directory", "server"])
def target(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("transactions") / "db"
    if request.param == "directory":
        with nyala.connect(folder):
            yield folder
    else:
        with serve(folder) as server:
            yield f"kudu://{server.address}"


@pytest.fixture
def other(target):
    with nyala.connect(target) as opened:
        opened.sql("CREATE TABLE accounts (id BIGINT PRIMARY KEY, balance BIGINT) PARTITION BY HASH PARTITIONS 4")
        opened.table("accounts").insert({"id": BALANCES.keys(), "balance": BALANCES.values()})
        yield opened
        for (name,) in opened.sql("SHOW TABLES"):
            opened.sql(f"DROP TABLE {name} PURGE")


@pytest.fixture
def db(other):
    with nyala.connect(other.target) as opened:
        yield opened


@pytest.fixture
def manual(other):
    with nyala.connect(other.target, autocommit=False) as opened:
        yield opened


def balances(db):
    """Every way to read must agree."""
    accounts = db.table("accounts")
    ways = db.sql("FROM accounts"), accounts.scan(), accounts.scan(filter="id >= 0"), accounts.get_many(range(10))
    first, *others = (dict(rows.to_tuples()) for rows in ways)
    assert others == [first] * 3
    return first


@pytest.mark.parametrize("end", ["commit", "rollback", "close"])
def test_writes_of_every_kind_are_private_until_the_commit(db, other, end):
    feed = other.table("accounts").changes("now")
    assert len(feed.to_tuples()) == 0
    accounts = db.table("accounts")
    db.sql("BEGIN")
    db.sql("UPDATE accounts SET balance = balance - 30 WHERE id = 1")
    assert accounts.insert({"id": [3, 4], "balance": [10, 0]}).inserted == 2
    assert accounts.upsert({"id": [3, 5], "balance": [20, 0]}) == nyala.Counts(inserted=1, updated=1)
    assert accounts.update({"id": 5, "balance": 10}).updated == 1
    assert accounts.delete([2, 4]).deleted == 2
    written = {1: 70, 3: 20, 5: 10}
    assert (balances(db), balances(other)) == (written, BALANCES)
    getattr(db, end)()
    assert balances(other) == (written if end == "commit" else BALANCES)
    times = [change["_ts"] for change in other.table("accounts").changes(feed.cursor).to_dicts()]
    assert times == times[:1] * 5 and bool(times) == (end == "commit")


def test_a_transaction_reads_one_snapshot(db, other):
    db.commit()
    db.rollback()
    for key, end in (3, db.commit), (4, db.rollback):
        db.sql("BEGIN")
        before = balances(db)
        other.table("accounts").insert({"id": key, "balance": 0})
        assert db.in_transaction and balances(db) == before
        end()
        assert not db.in_transaction and balances(db) == {**before, key: 0}


def test_the_past_has_no_uncommitted_rows_even_at_the_transactions_snapshot(db):
    accounts = db.table("accounts")
    with pytest.warns(nyala.Warning, match="at once"):
        db.sql("BEGIN; DELETE FROM accounts; CREATE TAG start ON accounts")
    past = {"as_of": "start"}
    for rows in accounts.scan(**past), accounts.scan(filter="id > 0", **past), accounts.get_many([1, 2], **past):
        assert dict(rows.to_tuples()) == BALANCES


def test_a_block_commits_unless_it_raises(db, manual, other):
    for key, each in (3, db), (4, manual):
        with pytest.raises(ZeroDivisionError), each.transaction():
            each.table("accounts").delete(1)
            _ = 1 / 0
        with each.transaction():
            each.table("accounts").insert({"id": key, "balance": 0})
            with pytest.raises(nyala.ProgrammingError, match="already open"), each.transaction():
                pass
        assert not each.in_transaction
    assert balances(other) == {**BALANCES, 3: 0, 4: 0}


def test_without_autocommit_it_is_as_pep_249_says(manual, other):
    assert (manual.autocommit, other.autocommit, manual.in_transaction) == (False, True, False)
    cursor = manual.cursor()
    cursor.executemany("INSERT INTO accounts VALUES (?, 0)", [[3], [4]])
    assert manual.in_transaction and balances(other) == BALANCES
    manual.rollback()
    manual.table("accounts").delete(2)
    assert balances(other) == BALANCES
    manual.commit()
    assert not manual.in_transaction and balances(other) == {1: 100}
    cursor.execute("DELETE FROM accounts")
    manual.close()
    assert balances(other) == {1: 100}


def test_a_table_made_in_a_transaction_gets_its_rows_at_the_commit(manual, other):
    manual.table("accounts").delete(2)
    assert manual.create_table("t", {"k": [1]}, key="k").get(1) == {"k": 1}
    assert len(other.table("t").scan()) == 0
    manual.commit()
    assert other.sql("FROM t").to_tuples() == [(1,)] and balances(other) == {1: 100}


def test_a_failed_transaction_never_seems_to_commit(db, other):
    accounts = db.table("accounts")
    for fail in lambda: accounts.insert({"id": [1, 3]}), lambda: db.sql("SELEC"), lambda: accounts.scan("none"):
        with pytest.raises(nyala.InterfaceError, match="rolled back"), db.transaction():
            accounts.delete(2)
            with pytest.raises(nyala.DatabaseError):
                fail()
            with pytest.raises(nyala.InterfaceError, match="ROLLBACK"):
                accounts.get(1)
        assert not db.in_transaction and balances(other) == BALANCES


def test_the_later_commit_conflicts_and_writes_nothing(db, other):
    with pytest.raises(nyala.ConflictError, match="can be run again"), db.transaction():
        db.table("accounts").upsert({"id": [1, 2], "balance": [0, 100]})
        other.table("accounts").update({"id": 1, "balance": 101})
    assert not db.in_transaction and balances(db) == {1: 101, 2: 0}


def test_no_increment_is_lost(other):
    def by_statement(db):
        db.sql("UPDATE accounts SET balance = balance + 1 WHERE id = 2")

    def by_transaction(db):
        accounts = db.table("accounts")
        while True:
            with suppress(nyala.ConflictError):
                with db.transaction():
                    accounts.update({"id": 2, "balance": accounts.get(2)["balance"] + 1})
                return

    def work(increment):
        with nyala.connect(other.target) as db:
            for _ in range(10):
                increment(db)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [by_statement, by_transaction] * 2))
    assert balances(other)[2] == 40


@pytest.mark.parametrize("condition", [None, "id >= 0"])
def test_a_stream_has_the_rows_of_its_start_or_fails(manual, condition):
    accounts = manual.table("accounts")
    log = manual.create_table("log", {"k": [0]}, key="k")
    committed = accounts.stream(filter=condition)
    accounts.delete(2)
    uncommitted = accounts.stream(filter=condition)
    log.insert({"k": 1})
    assert (dict(committed.to_tuples()), dict(uncommitted.to_tuples())) == (BALANCES, {1: 100})
    assert accounts.update(accounts.stream(filter=condition)).updated == 1

    for then in manual.commit, manual.rollback, lambda: accounts.delete(3):
        accounts.upsert({"id": 3})
        stream = accounts.stream(filter=condition)
        then()
        with pytest.raises(nyala.InterfaceError, match="has since ended or written to table accounts again"):
            stream.to_tuples()


def test_a_write_ends_a_query_only_in_a_transaction(db):
    query = "FROM accounts UNION ALL FROM accounts"
    stream = db.stream(query)
    db.table("accounts").insert({"id": range(3, 10)})
    assert len(stream.to_tuples()) == 4
    with db.transaction():
        stream = db.stream(query)
        db.table("accounts").delete(1)
        with pytest.raises(nyala.InterfaceError, match="a write in its transaction"):
            stream.to_tuples()
