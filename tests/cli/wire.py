"""Just enough of Kudu's protocol for calls that no stock tool makes."""

import contextlib
import itertools
import socket
import struct
from collections import defaultdict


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


class RefusedError(Exception):
    pass


@contextlib.contextmanager
def connect(address, user=b"user"):
    """Logs in. Gives a function that makes a call, and returns the reply and its sidecars."""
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
        exchange(field(3, -33), field(2, 2) + field(3, b"\0" + user + b"\0password") + plain)
        send(field(3, -3), b"")

        def call(service, method, request, extra_header=b""):
            names = field(6, field(1, service) + field(2, method))
            header, body = exchange(field(3, next(call_ids)) + names + extra_header, request)
            offsets = [0, *header[3], len(body)]
            reply, *sidecars = (body[offsets[i] : offsets[i + 1]] for i in range(len(offsets) - 1))
            if any(header[2]) or decode(reply)[1]:
                raise RefusedError(reply)
            return decode(reply), sidecars

        call_ids = itertools.count(1)
        yield call


def call(address, *arguments, user=b"user"):
    with connect(address, user) as once:
        return once(*arguments)


def describe_table(master_address, name):
    """The id of a table's only tablet, and its columns by name, as a request describes them."""

    def ask(method):
        return call(master_address, b"kudu.master.MasterService", method, field(1, field(2, name)))[0]

    (tablet,) = (decode(tablet)[1][0] for tablet in ask(b"GetTableLocations")[2])
    columns = {}
    for column in map(decode, decode(ask(b"GetTableSchema")[2][0])[1]):
        # Its name, type, whether it is a key or nullable, and its type's attributes.
        described = b"".join(field(number, value) for number in (2, 3, 4, 5, 11) for value in column[number])
        columns[column[2][0].decode()] = described
    return tablet, columns
