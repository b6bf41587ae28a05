"""Credentials for tests, and clients that log in with them to the RPC ports and the web port."""

import base64
import contextlib
import http.client
import socket
import ssl
import struct
import subprocess

from browsing import web_port
from conftest import run_nyala
from wire import decode, field, sized, take_sized

NEGOTIATE, SASL_INITIATE, TLS_HANDSHAKE, TOKEN_EXCHANGE = 1, 2, 5, 6
BY_SASL, BY_TOKEN, BY_CERTIFICATE = 1, 2, 3
ERROR_APPLICATION, ERROR_INVALID_REQUEST, FATAL_UNAUTHORIZED = 1, 5, 15


def openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


def make_certificate(folder, name, subject, *options):
    """Returns the files of a certificate for this machine and of its key. By default it signs itself."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    hosts = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    openssl("req", "-x509", *curve, *hosts, "-subj", subject, "-out", certificate, "-keyout", key, *options)
    return certificate, key


class Credentials:
    """A cluster's, from which it issues users'."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.path, self.authority = folder, folder / "cluster.pem", folder / "ca.pem"
        run_nyala("credentials", "create", self.path)
        self.authority.write_text(run_nyala("credentials", "show", self.path, "--ca").stdout)
        self.bearers = {}

    def file_of(self, user):
        path = self.folder / f"{user}.credentials"
        if not path.exists():
            run_nyala("credentials", "issue", user, "--credentials", self.path, cwd=self.folder)
        return path

    def bearer(self, user):
        if user not in self.bearers:
            self.bearers[user] = run_nyala("credentials", "show", self.file_of(user), "--bearer").stdout.strip()
        return self.bearers[user]

    def token(self, user):
        return decode(self.file_of(user).read_bytes())[1][0]

    def server_certificate(self):
        return make_certificate(self.folder, "server", "/UID=nyala", "-CA", self.path, "-CAkey", self.path)

    def trusting(self):
        return ssl.create_default_context(cafile=self.authority)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


def visit(server, path, tls=None, headers=None, body=None, host="127.0.0.1"):
    """Returns the status, the headers and the text. `tls` is a context, or None for plain HTTP."""
    address = (host, web_port(server))
    connection = http.client.HTTPSConnection(*address, context=tls) if tls else http.client.HTTPConnection(*address)
    with contextlib.closing(connection):
        connection.timeout = 120
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read().decode(errors="replace")


class RpcError(Exception):
    def __init__(self, body):
        super().__init__(decode(body)[1])
        self.code = decode(body)[2][0]


class Connection:
    """To an RPC port, under TLS."""

    def __init__(self, address, tls):
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), 120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls, self.is_wrapped = tls.wrap_bio(self.incoming, self.outgoing, server_hostname=host), False

    def close(self):
        self.socket.close()

    def send(self, call_id, body, more_header=b""):
        frame = sized(field(3, call_id) + more_header) + sized(body)
        data = struct.pack(">I", len(frame)) + frame
        if self.is_wrapped:
            self.tls.write(data)
            data = self.outgoing.read()
        self.socket.sendall(data)

    def receive_some(self, size):
        while self.is_wrapped:
            with contextlib.suppress(ssl.SSLWantReadError):
                return self.tls.read(size)
            if not self.incoming.write(self.socket.recv(65536)):
                return b""
        return self.socket.recv(size)

    def receive(self, size):
        data = b""
        while len(data) < size:
            data += (part := self.receive_some(size - len(data)))
            assert part, "the server has closed the connection"
        return data

    def reply(self):
        header, rest = take_sized(self.receive(*struct.unpack(">I", self.receive(4))))
        if any(decode(header)[2]):
            raise RpcError(take_sized(rest)[0])
        return take_sized(rest)[0]

    def negotiate(self, step, rest):
        self.send(-33, field(2, step) + rest)
        return decode(self.reply())

    def shake_hands(self):
        """Under TLS 1.3, where the last step has no answer."""
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                self.tls.do_handshake()
                break
            self.incoming.write(self.negotiate(TLS_HANDSHAKE, field(5, self.outgoing.read()))[5][0])
        self.send(-33, field(2, TLS_HANDSHAKE) + field(5, self.outgoing.read()))
        self.is_wrapped = True

    def log_in(self, how, proof=b""):
        """The proof is a token, or for SASL the name that is claimed."""
        plain = field(4, field(2, b"PLAIN"))
        self.socket.sendall(b"hrpc\x09\0\0")
        self.negotiate(NEGOTIATE, field(1, 1) + field(1, 2) + field(7, field(how, b"")) + plain)
        self.shake_hands()
        if how == BY_TOKEN:
            self.negotiate(TOKEN_EXCHANGE, field(8, proof))
        elif how == BY_SASL:
            self.negotiate(SASL_INITIATE, field(3, b"\0" + proof + b"\0") + plain)
        self.send(-3, b"")

    def call(self, service, method, request=b""):
        self.send(0, request, field(6, field(1, service.encode()) + field(2, method.encode())))
        return self.reply()
