"""A server's SQL port through psql, psycopg and the bare protocol."""

import os
import re
import socket
import struct
import subprocess

import psycopg
from serving import wait_until

# The user's own settings and certificates must not reach the clients.
CLIENT_ENVIRONMENT = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", "LANG": "C.UTF-8"}
ENDLESS = "SELECT count(*) FROM range(1000000000000000) r(i) WHERE hash(i) = 1"


def sql_port(server):
    def announcement():
        assert server.process.poll() is None, server.log
        return re.search(r"clients are served at \S+:(\d+)", server.log)

    return int(wait_until(announcement, "SQL is served")[1])


def connect(server, user="ann", **options):
    options = {"host": "127.0.0.1", "dbname": "nyala", "autocommit": True, "gssencmode": "disable", **options}
    return psycopg.connect(port=sql_port(server), user=user, **options)


def psql(server, *commands, options="", code=0, env=None):
    """Returns the lines that it prints, with | between the cells; or, for a failure, its errors."""
    target = f"host=127.0.0.1 port={sql_port(server)} user=ann {options}"
    arguments = ["psql", "-X", "-w", "-A", "-v", "ON_ERROR_STOP=1", target, *(f"--command={c}" for c in commands)]
    environment = {**CLIENT_ENVIRONMENT, **(env or {})}
    result = subprocess.run(arguments, capture_output=True, text=True, env=environment, timeout=120, check=False)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stderr if code else result.stdout.splitlines()


def text(value):
    return value.encode() + b"\0"


def message(kind, body=b""):
    return kind.encode() + struct.pack(">I", len(body) + 4) + body


def greeting(version=3 << 16, **parameters):
    pairs = b"".join(text(name) + text(value) for name, value in {"user": "ann", **parameters}.items())
    return message("", struct.pack(">I", version) + pairs + b"\0")


def query(sql):
    return message("Q", text(sql))


def parse(sql, name="", types=()):
    return message("P", text(name) + text(sql) + struct.pack(f">H{len(types)}I", len(types), *types))


def bind(statement="", portal="", values=(), formats=(), results=()):
    cells = b"".join(struct.pack(">i", -1 if v is None else len(v)) + (v or b"") for v in values)
    body = struct.pack(f">H{len(formats)}HH", len(formats), *formats, len(values)) + cells
    return message(
        "B", text(portal) + text(statement) + body + struct.pack(f">H{len(results)}H", len(results), *results)
    )


def describe(kind, name=""):
    return message("D", kind.encode() + text(name))


def execute(portal="", limit=0):
    return message("E", text(portal) + struct.pack(">I", limit))


SYNC, FLUSH = message("S"), message("H")
TLS_REQUEST = message("", struct.pack(">I", 80877103))


def summarize(kind, body):
    """A message as a short word: a row's cells, a tag, an SQLSTATE, or only its type."""
    if kind == "D":
        cells, rest = [], body[2:]
        while rest:
            (size,) = struct.unpack(">i", rest[:4])
            cells.append("NULL" if size < 0 else rest[4 : 4 + size].decode(errors="backslashreplace"))
            rest = rest[4 + max(size, 0) :]
        return "|".join(["row", *cells])
    if kind == "E":
        fields = {field[:1]: field[1:].decode() for field in body.split(b"\0") if field}
        return f"{fields[b'S']} {fields[b'C']}"
    if kind == "t":
        return "t " + " ".join(str(oid) for (oid,) in struct.iter_unpack(">I", body[2:]))
    return body.rstrip(b"\0").decode() if kind == "C" else kind + body.decode() if kind == "Z" else kind


class Bare:
    """A connection that sends whatever it is given."""

    def __init__(self, server, logs_in=True):
        self.socket = socket.create_connection(("127.0.0.1", sql_port(server)), 120)
        self.stream = self.socket.makefile("rb")
        if logs_in:
            assert self.ask(greeting())[-1] == "ZI"

    def receive(self):
        """None at the end."""
        try:
            header = self.stream.read(5)
            body = self.stream.read(struct.unpack(">I", header[1:])[0] - 4) if len(header) == 5 else b""
        except ConnectionResetError:
            return None
        if header[:1] == b"K":
            self.key = body
        return summarize(chr(header[0]), body) if len(header) == 5 else None

    def ask(self, *messages):
        """The answers up to ReadyForQuery, or to the end."""
        self.socket.sendall(b"".join(messages))
        answers = []
        while answer := self.receive():
            answers.append(answer)
            if answer in ("ZI", "ZT", "ZE"):
                break
        return answers

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()
