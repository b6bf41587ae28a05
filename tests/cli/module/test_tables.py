"""Tables through the module, in a directory and on a server."""

import time
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import numpy as np
import nyala
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import run_nyala
from nyala import Counts
from serving import serve

ROWS = [("north", 1, Decimal("9.99")), ("north", 2, None), ("south", 1, Decimal("0.50"))]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("served") / "db") as running:
        yield running


@pytest.fixture(params=["directory", "server"])
def db(request, tmp_path):
    target = tmp_path if request.param == "directory" else f"kudu://{request.getfixturevalue('server').address}"
    with nyala.connect(target) as opened:
        yield opened
        for (name,) in opened.sql("SHOW TABLES"):
            opened.sql(f'DROP TABLE "{name}"')


@pytest.fixture
def prices(db):
    db.sql(
        "CREATE TABLE prices (shop STRING, item BIGINT, price DECIMAL(9,2), PRIMARY KEY (shop, item)) "
        "PARTITION BY HASH (item) PARTITIONS 2"
    )
    db.executemany("INSERT INTO prices VALUES (?, ?, ?)", ROWS)
    return db.table("prices")


def contents(table, **options):
    return sorted(table.scan(**options), key=lambda row: row[:2])


def last_change(db):
    return db.sql("SELECT max(_ts) FROM prices$changes").value()


def test_writes_count_their_rows(prices):
    assert (prices.key, prices.columns) == (["shop", "item"], ["shop", "item", "price"])
    assert prices.upsert({"item": [2, 3], "price": [7, 8], "shop": ["north"] * 2}) == Counts(inserted=1, updated=1)
    assert prices.update({"shop": "south", "item": 1, "price": None}) == Counts(updated=1)
    assert prices.update({"shop": "west", "item": 1, "price": 1}, ignore_missing=True) == Counts(ignored=1)
    assert prices.insert({"shop": "north", "item": 1}, ignore_duplicates=True) == Counts(ignored=1)
    assert prices.delete([("north", 1), ("west", 1)]) == Counts(deleted=1, ignored=1)
    assert prices.upsert([]) == prices.delete([]) == Counts()
    assert contents(prices) == [("north", 2, 7), ("north", 3, 8), ("south", 1, None)]


def test_refused_rows_raise_with_what_was_written(prices):
    with pytest.raises(nyala.IntegrityError, match="already present") as refused:
        prices.insert({"shop": ["north", "west"], "item": [1, 1]})
    assert refused.value.counts == Counts(inserted=1, failed=1)
    with pytest.raises(nyala.IntegrityError):
        prices.update({"shop": "east", "item": 1, "price": 1})
    with pytest.raises(nyala.IntegrityError):
        prices.delete(("east", 1), ignore_missing=False)


def test_a_bad_value_writes_nothing(prices):
    with pytest.raises(nyala.DataError, match="price"):
        prices.upsert({"shop": ["a", "b"], "item": [1, 2], "price": [Decimal("1"), Decimal("1.001")]})
    with pytest.raises(nyala.NotFoundError, match="cost"):
        prices.upsert({"shop": "a", "item": 1, "cost": 1})
    assert contents(prices) == ROWS


def test_get_and_scan(db, prices):
    assert prices.get(("north", 1)) == {"shop": "north", "item": 1, "price": Decimal("9.99")}
    assert prices.get({"item": 2, "shop": "north"}, ["price"]) == {"price": None}
    assert prices.get(("west", 1)) is None
    assert prices.get_many([("south", 1), ("west", 1), ("north", 2)]).to_tuples() == [ROWS[2], ROWS[1]]
    assert len(prices.get_many([])) == 0
    assert prices.scan(["price", "shop"], "item = ? AND price < 1", params=[1]).to_tuples() == [(0.5, "south")]
    assert sum(map(len, prices.stream("item"))) == 3
    for key in "north", ("north", 1, 2), ["north", 1], {"shop": "north"}:
        with pytest.raises(nyala.ProgrammingError, match="a tuple of 2 values or a dict, for shop, item"):
            prices.get(key)


def test_the_past(db, prices):
    position = last_change(db) + 1
    time.sleep(0.002)
    moment = datetime.now(UTC)
    time.sleep(0.002)
    prices.delete(prices.scan())
    assert contents(prices) == []
    for as_of in position, moment, moment.isoformat(), moment.replace(tzinfo=None), pd.Timestamp(moment):
        assert contents(prices, as_of=as_of) == contents(prices, filter="item > 0", as_of=as_of) == ROWS
        assert prices.get(("south", 1), "price", as_of) == {"price": 0.5}
    with nyala.connect(db.target, as_of=moment) as past:
        assert past.sql("SELECT count(*) FROM prices").value() == 3
        with pytest.raises(nyala.Error):
            past.table("prices").delete(("north", 1))


def test_changes_go_on_from_a_cursor_or_a_consumer(db, prices):
    def read(feed):
        return sorted((row["item"], row["_op"], row["price"]) for batch in feed for row in batch.to_dicts())

    first = prices.changes()
    assert first.columns == ["shop", "item", "_ts", "_op", "price"]
    assert [op for _, op, _ in read(first)] == [0, 0, 0]
    assert len(prices.changes(consumer="audit").to_polars()) == 3
    prices.upsert({"shop": "north", "item": 2, "price": 3})
    middle = last_change(db) + 1
    prices.delete(("south", 1))
    wanted = [(1, 3, 0.5), (2, 1, None), (2, 2, 3)]
    assert read(prices.changes(first.cursor)) == read(prices.changes(consumer="audit")) == wanted
    assert read(prices.changes(first.cursor, middle)) == wanted[1:]
    assert read(prices.changes(middle)) == wanted[:1]
    assert read(prices.changes(consumer="audit")) == read(prices.changes("now")) == []


@pytest.mark.parametrize("db", ["server"], indirect=True)
def test_following_outlasts_an_alter(db, prices):
    with prices.changes("now", follow=True) as feed:
        prices.insert({"shop": "west", "item": 5})
        assert [row["item"] for row in next(feed).to_dicts()] == [5]
        db.sql("ALTER TABLE prices ADD COLUMN note STRING")
        prices.insert({"shop": "west", "item": 6, "note": "new"})
        assert [(row["item"], row["note"]) for row in next(feed).to_dicts()] == [(6, "new")]
        with pytest.raises(nyala.ProgrammingError, match="no end"):
            feed.to_arrow()
    with pytest.raises(nyala.InterfaceError, match="closed"):
        next(feed)


def test_a_table_is_fed_by_its_own_connection(db, prices):
    copy = db.create_table("copy", prices, key=prices.key, clauses="PARTITION BY HASH (shop) PARTITIONS 3")
    assert contents(copy) == ROWS and len(db.sql("SHOW PARTITIONS copy")) == 3
    assert copy.upsert(db.stream("SELECT shop, item + 10 AS item FROM prices")).inserted == 3


def test_a_failed_creation_leaves_no_table(db, prices):
    for name in "t", "odd name; --", '"a.b"', "`c.d`", "impala::default.u":
        with pytest.raises(nyala.IntegrityError):
            db.create_table(name, {"k": [1, 1]}, key="k")
    with pytest.raises(nyala.AlreadyExistsError):
        db.create_table("PRICES", {"k": [1]}, key="k")
    with pytest.raises(nyala.NotSupportedError, match="tags"):
        db.create_table("t", pa.table({"k": [1], "tags": [["a"]]}), key="k")
    assert db.sql("SHOW TABLES").to_tuples() == [("prices",)]
    assert contents(prices) == ROWS


class OnlyAnArray:
    def __arrow_c_array__(self, requested_schema=None):
        return pa.record_batch({"k": [1, 2], "v": ["a", None]}).__arrow_c_array__()


FRAMES = {
    "dicts": lambda: ({"k": k, "v": v} for k, v in [(1, "a"), (2, None)]),
    "numpy": lambda: {"k": np.array([1, 2], "uint8"), "v": [np.str_("a"), pd.NA]},
    "named index": lambda: pd.DataFrame({"v": pd.Categorical(["a", None])}, pd.Index([1, 2], name="k")),
    "filtered pandas": lambda: pd.DataFrame({"k": [0, 1, 5, 2], "v": ["x", "a", "y", None]}).query("k in (1, 2)"),
    "polars": lambda: pl.DataFrame({"v": ["x", "a", None], "k": [0, 1, 2]}).slice(1),
    "lazy polars": lambda: pl.LazyFrame({"k": [1, 2], "v": pl.Series(["a", None], dtype=pl.Categorical)}),
    "chunks": lambda: pa.table({"k": pa.chunked_array([[1], [], [2]]), "v": ["a", None]}),
    "array": OnlyAnArray,
    "duckdb": lambda: duckdb.sql("FROM (VALUES (1, 'a'), (2, NULL)) rows(k, v)"),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_kinds_of_frame(connection, make):
    table = connection.create_table("t", make(), key="k")
    assert contents(table) == [(1, "a"), (2, None)]
    assert table.upsert(make()) == Counts(updated=2)
    assert table.delete(make()) == Counts(deleted=2)


def test_kinds_of_key_list(connection):
    table = connection.create_table("t", {"k": range(8)}, key="k")
    for keys in 0, np.int32(1), range(2, 3), np.array([3]), pd.Series([4]), pl.Series([5]), pa.array([6]), {"k": 7}:
        assert table.delete(keys) == Counts(deleted=1)


def test_tables_without_rows_or_without_a_key(connection):
    empty = connection.create_table("t", pa.schema({"v": pa.float32(), "k": pa.int8()}), key="k")
    assert pa.schema(empty).types == [pa.int8(), pa.float32()]
    result = empty.scan()
    assert result.to_pandas().shape == result.to_polars().shape == result.to_arrow().shape == (0, 2)
    connection.create_table("log", {"line": ["same", "same"]}, key=[])
    assert connection.sql("SELECT * FROM log").to_tuples() == [("same",), ("same",)]


@pytest.mark.parametrize(
    ("rows", "error", "words"),
    [
        (7, nyala.ProgrammingError, "not int"),
        ([(1, 2)], nyala.ProgrammingError, "row 1 is of type tuple"),
        ([{"k": 1, "v": 1}, {"k": 2}], nyala.ProgrammingError, "rows 1 and 2 differ in their columns: v"),
        ({"k": [1, 2], "v": [1]}, nyala.ProgrammingError, "column v has 1 values"),
        ({"k": [1, 2], "v": [1, "a"]}, nyala.DataError, "column v mixes integers and text"),
        ({"k": [1, 2], "v": [0.5, 2**53 + 1]}, nyala.DataError, "column v, row 2: 9007199254740993 would change"),
        ({"k": [1, 2], "v": [1, 10**38]}, nyala.DataError, "column v, row 2: .* 38 digits"),
        ({"k": [1], "v": [Decimal("NaN")]}, nyala.DataError, "cannot hold NaN"),
        ({"k": [1], "v": ["\ud800"]}, nyala.DataError, "surrogate"),
        ({"k": [1], "v": [pd.Timestamp(1)]}, nyala.DataError, "nanoseconds"),
        ({"k": [1], "v": [np.datetime64(1, "ns")]}, nyala.DataError, "microseconds"),
        ({"k": [1], "v": [object()]}, nyala.NotSupportedError, "column v, row 1: .* type object"),
        (pd.DataFrame({"k": [1, 2], "v": [1, "a"]}), nyala.DataError, "column v"),
        (pa.array([1]), nyala.ProgrammingError, "row 1 is of type Int64Scalar"),
    ],
)
def test_bad_rows_are_named(connection, rows, error, words):
    connection.sql("CREATE TABLE t (k INT PRIMARY KEY, v DOUBLE)")
    with pytest.raises(error, match=words):
        connection.table("t").upsert(rows)


def test_a_source_that_fails_writes_nothing(connection):
    table = connection.create_table("t", {"k": [0]}, key="k")

    def batches(then):
        yield pa.record_batch({"k": [1]})
        then()

    for then, words in (lambda: 1 / 0, "division by zero"), (table.scan, "busy"), (connection.close, "busy"):
        with pytest.raises(nyala.Error, match=words):
            table.upsert(pa.RecordBatchReader.from_batches(pa.schema({"k": pa.int64()}), batches(then)))
    assert contents(table) == [(0,)]


def test_logging_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_nyala("credentials", "create", "cluster.pem")
    run_nyala("credentials", "issue", "--credentials=cluster.pem", "alice")
    with serve(tmp_path / "db", "--credentials=cluster.pem") as secured:
        with pytest.raises(nyala.AccessDeniedError):
            nyala.connect(f"kudu://{secured.address}")
        with nyala.connect(f"kudu://{secured.address}", credentials=tmp_path / "alice.credentials") as db:
            assert db.create_table("t", {"k": [1]}, key="k").get(1) == {"k": 1}


def test_columns_of_objects_and_series_lose_nothing(tmp_path):
    def objects(*cells):
        return pd.DataFrame({"k": range(len(cells)), "v": pd.Series(cells, dtype=object)})

    noon, fine = datetime(2020, 1, 1, 12), pd.Timestamp("2020-01-01 00:00:00.000000001")
    with nyala.connect(tmp_path) as db:
        for rows, error, words in [
            (objects(noon.date(), noon), nyala.DataError, "mixes dates and naive datetimes"),
            (objects(noon, noon.replace(tzinfo=UTC)), nyala.DataError, "mixes naive datetimes and aware"),
            (objects(fine), nyala.DataError, "nanoseconds"),
            (objects(1.5, True), nyala.DataError, "mixes booleans and floats"),
            ({"k": [1], "v": pl.Series([1]).cast(pl.Datetime("ns"))}, nyala.DataError, "nanoseconds"),
            (pl.DataFrame({"k": [1], "v": pl.Series([object()], dtype=pl.Object)}), nyala.NotSupportedError, "objects"),
        ]:
            with pytest.raises(error, match=words):
                db.create_table("refused", rows, key="k")
        assert contents(db.create_table("times", objects(noon, np.nan), key="k")) == [(0, noon), (1, None)]
        series = {"k": pd.Series([0, 1]), "x": pd.Series([0.5, np.nan]), "s": pd.Series([None, "a"])}
        assert contents(db.create_table("series", series, key="k")) == [(0, 0.5, None), (1, None, "a")]
