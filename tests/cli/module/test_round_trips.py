"""Hypothesis: any value of any type comes back as it went in, by every way in and every way out."""

import itertools
import os
import struct
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Context, Decimal
from zoneinfo import ZoneInfo

import nyala
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

SCALE = float(os.environ.get("NYALA_TEST_SCALE", "1"))
settings.register_profile(
    "nyala",
    max_examples=max(1, round(12 * SCALE)),
    derandomize=SCALE == 1,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("nyala")


@dataclass(frozen=True)
class Kind:
    sql: str
    arrow: pa.DataType
    values: st.SearchStrategy
    edges: tuple
    can_be_key: bool = True


def integers(sql, arrow):
    limit = 1 << arrow.bit_width - 1
    return Kind(sql, arrow, st.integers(-limit, limit - 1), (-limit, -1, 0, limit - 1))


def floats(sql, arrow, largest, smallest):
    edges = float("nan"), float("inf"), float("-inf"), -0.0, 0.0, largest, smallest
    return Kind(sql, arrow, st.floats(width=arrow.bit_width), edges, can_be_key=False)


def decimals(precision, scale):
    def scaled(number):
        return Decimal(number).scaleb(-scale, Context(prec=38))

    most = 10**precision - 1
    values = st.integers(-most, most).map(scaled)
    edges = tuple(map(scaled, (-most, -1, 0, most)))
    return Kind(f"DECIMAL({precision},{scale})", pa.decimal128(precision, scale), values, edges)


def zoned(name):
    """Within the years for which Arrow, Polars and Python have the same rules."""
    zone = ZoneInfo(name)
    instants = st.datetimes(datetime(1975, 1, 1), datetime(2036, 1, 1), timezones=st.just(UTC))
    twice = [datetime(2021, 10, 31, hour, 30, tzinfo=UTC).astimezone(zone) for hour in (0, 1)]
    sql = f"TIMESTAMP COMMENT 'time zone: {name}'"
    return Kind(sql, pa.timestamp("us", name), instants.map(lambda instant: instant.astimezone(zone)), tuple(twice))


KINDS = {
    "boolean": Kind("BOOLEAN", pa.bool_(), st.booleans(), (True, False), can_be_key=False),
    "tinyint": integers("TINYINT", pa.int8()),
    "smallint": integers("SMALLINT", pa.int16()),
    "int": integers("INT", pa.int32()),
    "bigint": integers("BIGINT", pa.int64()),
    "float": floats("FLOAT", pa.float32(), 3.4028234663852886e38, 1.401298464324817e-45),
    "double": floats("DOUBLE", pa.float64(), 1.7976931348623157e308, 5e-324),
    "decimal9": decimals(9, 2),
    "decimal18": decimals(18, 18),
    "decimal38": decimals(38, 10),
    "whole38": decimals(38, 0),
    "string": Kind("STRING", pa.string(), st.text(), ("", "\0", "a\0b", "'; --", "NULL", "日本語😀" * 9)),
    "varchar": Kind("VARCHAR(5)", pa.string(), st.text(max_size=5), ("", "日本語😀é", "a  ")),
    "binary": Kind("BINARY", pa.binary(), st.binary(), (b"", b"\0", b"\\x41", bytes(range(256)))),
    "date": Kind("DATE", pa.date32(), st.dates(), (date.min, date(1582, 10, 10), date(1969, 12, 31), date.max)),
    "timestamp": Kind(
        "TIMESTAMP",
        pa.timestamp("us"),
        st.datetimes(),
        (datetime.min, datetime(1969, 12, 31, 23, 59, 59, 999999), datetime.max),
    ),
    "utc": zoned("UTC"),
    "oslo": zoned("Europe/Oslo"),
    "kathmandu": zoned("Asia/Kathmandu"),
}
names = (f"t{number}" for number in itertools.count())


def exact(value):
    """What == overlooks: NaN, the sign of zero, a decimal's scale, a zone, a repeated hour, and the type."""
    if isinstance(value, float):
        return "nan" if value != value else struct.pack("d", value)
    return type(value), value.isoformat() if isinstance(value, datetime) else str(value)


def in_order(rows):
    return [exact(row["v"]) for row in sorted(rows, key=lambda row: row["k"])]


def as_in_sql(value):
    """To a query, a column is plain UTC."""
    is_aware = isinstance(value, datetime) and value.tzinfo
    return value.astimezone(UTC).replace(tzinfo=None) if is_aware else value


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with nyala.connect(tmp_path_factory.mktemp("round-trips")) as db:
        yield db


def new_table(db, columns):
    name = next(names)
    db.sql(f"CREATE TABLE {name} ({columns})")
    return db.table(name)


def columns_of(kind):
    return given(st.lists(st.none() | kind.values, min_size=1, max_size=20))


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_way_in_and_out(shared, kind):
    table = new_table(shared, f"k BIGINT PRIMARY KEY, v {kind.sql}")

    def by_parameters(frame, values):
        places = ", ".join(["(?, ?)"] * len(values))
        shared.sql(f"INSERT INTO {table.name} VALUES {places}", [cell for row in enumerate(values) for cell in row])

    ways_in = [
        lambda frame, values: table.insert(frame),
        lambda frame, values: table.insert(pl.from_arrow(frame)),
        lambda frame, values: table.insert({"v": values, "k": range(len(values))}),
        by_parameters,
    ]

    @columns_of(kind)
    @example([*kind.edges, None])
    def check(values):
        frame = pa.table({"k": range(len(values)), "v": pa.array(values, kind.arrow)})
        wanted = list(map(exact, values))
        for write in ways_in:
            write(frame, values)
            scanned = table.scan()
            assert in_order(scanned.to_dicts()) == wanted
            assert table.delete(scanned).deleted == len(values)

        table.upsert(frame)
        scanned = table.scan()
        assert scanned.to_arrow().schema.field("v").type == kind.arrow
        assert in_order(scanned.to_arrow().to_pylist()) == wanted
        assert in_order(scanned.to_polars().to_arrow().to_pylist()) == wanted
        assert in_order(table.get_many(range(len(values))).to_dicts()) == wanted
        assert in_order(table.changes().to_dicts()) == wanted
        queried = shared.execute(f"SELECT v FROM {table.name} ORDER BY k").fetchall()
        assert [exact(cell) for (cell,) in queried] == [exact(as_in_sql(value)) for value in values]

        for arrow_dtypes in False, True:
            table.delete(frame)
            table.insert(scanned.to_pandas(arrow_dtypes=arrow_dtypes))
            assert in_order(table.scan().to_dicts()) == wanted
        table.delete(frame)

    check()


@pytest.mark.parametrize("kind", [pytest.param(kind, id=name) for name, kind in KINDS.items() if kind.can_be_key])
def test_keys_find_their_rows(shared, kind):
    table = new_table(shared, f"v {kind.sql}, tail STRING, k INT, PRIMARY KEY (v, tail)")

    @given(st.lists(kind.values, min_size=1, max_size=8, unique_by=exact))
    @example(list(kind.edges))
    def check(values):
        keys = [(value, "x") for value in values]
        table.insert([{"v": value, "tail": "x", "k": place} for place, value in enumerate(values)])
        assert [row["k"] for row in table.get_many(keys[::-1]).to_dicts()] == list(range(len(keys)))[::-1]
        assert exact(table.get(keys[0])["v"]) == exact(values[0])
        assert table.scan("k", "v = ?", params=values[:1]).to_tuples() == [(0,)]
        assert table.delete(keys).deleted == len(keys)
        assert table.get(keys[0]) is None

    check()


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_table_made_from_a_frame_has_its_types(shared, kind):
    frame = pa.table({"k": range(len(kind.edges) + 1), "v": pa.array([*kind.edges, None], kind.arrow)})
    back = shared.create_table(next(names), frame, key="k").scan().to_arrow()
    assert back.schema.types == frame.schema.types
    assert in_order(back.to_pylist()) == in_order(frame.to_pylist())


def test_parameters_come_back_from_a_query(shared):
    @given(st.one_of([st.none(), *(kind.values for kind in KINDS.values())]))
    @settings(max_examples=round(200 * SCALE))
    def check(value):
        wanted = value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value
        assert exact(shared.sql("SELECT ?", [value]).value()) == exact(wanted)

    check()


def test_a_number_is_stored_exactly_or_refused(shared):
    numeric = {name: KINDS[name] for name in ("tinyint", "int", "bigint", "decimal9", "decimal38", "whole38")}
    table = new_table(
        shared, "k INT PRIMARY KEY, " + ", ".join(f"v_{name} {kind.sql}" for name, kind in numeric.items())
    )

    @given(st.sampled_from(list(numeric)), st.one_of([kind.values for kind in numeric.values()]))
    @settings(max_examples=round(200 * SCALE))
    def check(name, value):
        low, *_, high = numeric[name].edges
        scale = getattr(numeric[name].arrow, "scale", 0)
        fits = low <= value <= high and 10**scale % value.as_integer_ratio()[1] == 0
        if fits:
            table.upsert({"k": 1, f"v_{name}": value})
            assert table.get(1)[f"v_{name}"] == value
        else:
            with pytest.raises(nyala.DataError, match=f"v_{name}"):
                table.upsert({"k": 1, f"v_{name}": value})

    check()


def test_a_usual_pandas_frame_comes_back_equal(shared):
    moments = pd.to_datetime(["2021-10-31 00:30", None, "2021-10-31 01:30"]).as_unit("us")
    frame = pd.DataFrame(
        {
            "k": [1, 2, 3],
            "whole": pd.array([1 << 62 | 1, None, -1], "Int64"),
            "real": [0.1, None, float("inf")],
            "flag": [True, False, True],
            "maybe": pd.array([True, None, False], "boolean"),
            "text": ["a", None, ""],
            "price": [Decimal("1.10"), None, Decimal("-0.01")],
            "day": [date(2026, 1, 31), None, date.min],
            "naive": moments,
            "aware": moments.tz_localize("UTC").tz_convert("Europe/Oslo"),
        }
    )
    table = shared.create_table(next(names), frame, key="k")
    back = table.get_many([1, 2, 3]).to_pandas()
    pd.testing.assert_frame_equal(back, frame)
    assert table.get(2, "real") == {"real": None}, "NaN in a NumPy column is how pandas says that a value is missing"
    for column in range(back.shape[1]):
        back.iloc[0, column] = back.iloc[2, column]
    assert back.iloc[0].equals(back.iloc[2]), "the frame can be changed in place"
