"""Scans of Impala and old clients that the stock tool cannot make: Nyala must answer with the same bytes as Kudu."""

import random
import struct

import pytest
from conftest import run_nyala
from serving import real_kudu, serve, tablet_server_of
from wire import call, decode, describe_table, field

ROWS = 200
COLUMNS = {
    "i8": ("TINYINT", "i - 100"),
    "i16": ("SMALLINT", "i * 101 - 9000"),
    "i32": ("INTEGER", "i * 100003 - 9000000"),
    "i64": ("BIGINT", "i * 10000000019 - 900000000000"),
    "f32": ("FLOAT", "i / 4 - 20"),
    "f64": ("DOUBLE", "i / 8 - 20"),
    "flag": ("BOOLEAN", "i % 2 = 0"),
    "words": ("STRING", "repeat('é', i % 30) || i"),
    "code": ("VARCHAR(9)", "'c' || i"),
    "bytes": ("BLOB", "encode('b' || i)"),
    "moment": ("TIMESTAMP", "make_timestamp(i * 1000000007 - 90000000000)"),
    "born": ("DATE", "DATE '1969-10-01' + i::INTEGER"),
    "d32": ("DECIMAL(9,2)", "i - 100"),
    "d64": ("DECIMAL(18,2)", "i - 100"),
    "d128": ("DECIMAL(38,2)", "i - 100"),
}


class Table:
    """One tablet, with a column of each type. Every seventh row is all NULL but for its key."""

    def __init__(self, master):
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in COLUMNS.items())
        values = ", ".join(f"if(i % 7 = 0, NULL, {value})::{kind}" for kind, value in COLUMNS.values())
        create = f"CREATE TABLE t (k BIGINT PRIMARY KEY, {columns})"
        insert = f"INSERT INTO t SELECT i, {values} FROM range({ROWS}) r(i)"
        run_nyala("sql", f"kudu://{master.address}", stdin=f"{create}; {insert};")

        self.server = tablet_server_of(master)
        self.tablet, self.columns = describe_table(master.address, b"t")

    def scan(self, names, options):
        """Returns the number of rows, and their bytes."""
        projection = b"".join(field(4, self.columns[name]) for name in names)
        ordered_snapshot = field(5, 2) + field(11, 2)
        request = field(2, field(1, self.tablet) + projection + ordered_snapshot + options)
        reply, sidecars = call(self.server, b"kudu.tserver.TabletServerService", b"Scan", request)
        assert not any(reply[3]), "the rows should fit in one reply"
        count = sum(sum(decode(block)[1]) for block in reply[4])
        return count, sidecars[0] if count else b""


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with real_kudu(folder) as kudu, serve(folder / "db") as nyala:
        yield Table(kudu), Table(nyala)


@pytest.mark.parametrize("name", ["k", *COLUMNS])
def test_a_bloom_filter_passes_the_same_rows(tables, name):
    # With seven bits in eight set, about a third of all values pass.
    bits = random.Random(1).getrandbits
    data = bytes(bits(8) | bits(8) | bits(8) for _ in range(2**10))
    counts = []
    for seed in range(8):
        # The logarithm of its size, its bits, that it is not empty, its hash function and the seed.
        bloom_filter = field(1, 10) + field(2, data) + field(3, 0) + field(4, 3) + field(5, seed)
        predicate = field(13, field(1, name.encode()) + field(7, field(1, bloom_filter)))
        expected, actual = (table.scan(["k"], predicate) for table in tables)
        assert actual == expected
        counts.append(expected[0])
    assert any(0 < count < ROWS / 2 for count in counts)


@pytest.mark.parametrize(
    ("name", "lower", "upper", "count"),
    [
        ("k", struct.pack("<q", 10), struct.pack("<q", 19), 10),
        ("k", struct.pack("<q", 10), struct.pack("<q", 10), 1),
        ("k", struct.pack("<q", 11), struct.pack("<q", 10), 0),
        ("k", None, struct.pack("<q", 2**63 - 1), ROWS),
        ("i8", None, struct.pack("<b", 127), 171),
        ("i8", struct.pack("<b", 97), None, 3),
        ("f64", struct.pack("<d", -19.875), struct.pack("<d", -19.5), 4),
        ("flag", b"\1", b"\1", 85),
        ("code", b"c10", b"c101", 3),
        ("bytes", None, b"b1", 1),
        ("d128", (9700).to_bytes(16, "little"), (9800).to_bytes(16, "little"), 2),
    ],
)
def test_the_range_predicates_of_old_clients_include_both_ends(tables, name, lower, upper, count):
    bounds = b"".join(field(number, bound) for number, bound in ((2, lower), (3, upper)) if bound is not None)
    expected, actual = (table.scan(["k"], field(3, field(1, table.columns[name]) + bounds)) for table in tables)
    assert actual == expected
    assert actual[0] == count


def test_timestamps_are_padded_alike(tables):
    names = ["k", "moment", "i16"]
    expected, actual = (table.scan(names, field(14, 1)) for table in tables)
    assert actual == expected
    assert (expected[0], len(expected[1])) == (ROWS, ROWS * (8 + 16 + 2 + 1))
