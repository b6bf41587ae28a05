"""The peer ClickHouse, as the library chdb. Usage: clickhouse_side.py DIRECTORY [SOCKET]. It talks as serve.h says."""

import json
import socket
import sys
import threading
import time
from collections.abc import Iterator
from io import BufferedIOBase
from typing import cast

import chdb

SETTINGS = ("final = 1", "output_format_decimal_trailing_zeros = 1")


def statements(requests: BufferedIOBase) -> Iterator[str]:
    rest = b""
    while more := requests.read1():
        *whole, rest = (rest + more).split(b"\0")
        yield from (statement.decode() for statement in whole)


def serve(requests: BufferedIOBase, replies: BufferedIOBase) -> None:
    connection = chdb.connect(sys.argv[1])
    for setting in SETTINGS:
        connection.query(f"SET {setting}")
    for sql in statements(requests):
        start = time.perf_counter()
        try:
            result = connection.query(sql, "JSONCompactStringsEachRow")
            seconds = time.perf_counter() - start
            reply = {"seconds": seconds, "rows": [json.loads(line) for line in result.bytes().splitlines()]}
        except RuntimeError as error:
            reply = {"error": str(error)}
        replies.write(json.dumps(reply).encode() + b"\n")
        replies.flush()
    connection.close()


def main() -> None:
    for descriptor in sys.argv[2:]:
        stream = socket.socket(fileno=int(descriptor)).makefile("rwb")
        threading.Thread(target=serve, args=(stream, stream)).start()
    serve(cast(BufferedIOBase, sys.stdin.buffer), cast(BufferedIOBase, sys.stdout.buffer))


if __name__ == "__main__":
    main()
