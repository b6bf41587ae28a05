"""Scans of Impala and old clients that the stock tool cannot make: Nyala must answer with the same bytes as Kudu."""

import random
import socket
import struct
from collections import defaultdict

import pytest
from conftest import run_nyala
from serving import real_kudu, serve, tablet_server_of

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


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def sized(data):
    return varint(len(data)) + data


def field(number, value):
    return varint(number << 3) + varint(value) if isinstance(value, int) else varint(number << 3 | 2) + sized(value)


def take_varint(data):
    size = next(i for i, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[:size])), data[size:]


def take_sized(data):
    size, data = take_varint(data)
    return data[:size], data[size:]


def decode(data):
    """A protobuf message, as the list of values of each field number."""
    fields = defaultdict(list)
    while data:
        tag, data = take_varint(data)
        value, data = {0: take_varint, 1: lambda rest: (rest[:8], rest[8:]), 2: take_sized}[tag & 7](data)
        fields[tag >> 3].append(value)
    return fields


def call(address, service, method, request):
    """Logs in and makes one call. Returns the reply and its sidecars."""
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), 120) as connection, connection.makefile("rb") as replies:

        def send(header, body):
            frame = sized(header) + sized(body)
            connection.sendall(struct.pack(">I", len(frame)) + frame)

        def exchange(header, body):
            send(header, body)
            header, rest = take_sized(replies.read(*struct.unpack(">I", replies.read(4))))
            return decode(header), take_sized(rest)[0]

        plain = field(4, field(2, b"PLAIN"))
        connection.sendall(b"hrpc\x09\0\0")
        exchange(field(3, -33), field(1, 1) + field(2, 1) + plain)
        exchange(field(3, -33), field(2, 2) + field(3, b"\0user\0password") + plain)
        send(field(3, -3), b"")
        header, body = exchange(field(3, 1) + field(6, field(1, service) + field(2, method)), request)
    assert not any(header[2]), body
    offsets = [0, *header[3], len(body)]
    reply, *sidecars = (body[offsets[i] : offsets[i + 1]] for i in range(len(offsets) - 1))
    assert not decode(reply)[1], reply
    return decode(reply), sidecars


class Table:
    """One tablet, with a column of each type. Every seventh row is all NULL but for its key."""

    def __init__(self, master):
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in COLUMNS.items())
        values = ", ".join(f"if(i % 7 = 0, NULL, {value})::{kind}" for kind, value in COLUMNS.values())
        create = f"CREATE TABLE t (k BIGINT PRIMARY KEY, {columns})"
        insert = f"INSERT INTO t SELECT i, {values} FROM range({ROWS}) r(i)"
        run_nyala("sql", f"kudu://{master.address}", stdin=f"{create}; {insert};")

        def ask(method):
            return call(master.address, b"kudu.master.MasterService", method, field(1, field(2, b"t")))[0]

        self.server = tablet_server_of(master)
        (self.tablet,) = (decode(tablet)[1][0] for tablet in ask(b"GetTableLocations")[2])
        self.columns = {}
        for column in map(decode, decode(ask(b"GetTableSchema")[2][0])[1]):
            # Its name, type, whether it is a key or nullable, and its type's attributes.
            described = b"".join(field(number, value) for number in (2, 3, 4, 5, 11) for value in column[number])
            self.columns[column[2][0].decode()] = described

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
