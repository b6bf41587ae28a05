"""Secured connections between Nyala and Kudu's own tool and servers."""

import contextlib
import json
import select
import socket
import ssl
import subprocess
import threading

import pytest
from conftest import BINARY, run_nyala
from issuing import openssl
from kerberos import Kdc
from securing import BY_TOKEN, NEGOTIATE, TLS_HANDSHAKE, Connection, Credentials, make_certificate
from serving import (
    REAL_KUDU_FLAGS,
    Server,
    kudu,
    kudu_environment,
    kudu_home,
    role_command,
    serve,
    start_role,
    tablet_server_of,
    wait_until,
)
from wire import decode, field, sized, take_sized

TLS, TLS_AUTHENTICATION_ONLY = 2, 3
ENCRYPTED = ["--rpc_encryption=required", "--rpc_encrypt_loopback_connections"]
ONLY_1_2 = "--rpc_tls_excluded_protocols=TLSv1.3"
FILL = """create table plans (k bigint primary key, s string);
insert into plans select i, repeat('x', (i % 300)::int) from range(20000) r(i);"""


def sql(server, text):
    return run_nyala("sql", f"kudu://{server.address}", stdin=text).stdout


@contextlib.contextmanager
def tapped(address):
    """Yields an address that leads to the given one for one connection, and the bytes that pass."""
    heard = bytearray()
    host, port = address.split(":")

    def relay():
        near, far = listener.accept()[0], socket.create_connection((host, int(port)))
        with near, far, contextlib.suppress(ConnectionError):
            while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                heard.extend(data)
                (far if source is near else near).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", heard
        thread.join()


def is_readable_on_the_wire(server):
    with tapped(server.address) as (address, heard):
        assert "nyala" in kudu("master", "status", address)
    return b"GetStatus" in heard


@pytest.mark.parametrize("version", [ONLY_1_2, "--rpc_tls_min_protocol=TLSv1.3"])
def test_the_stock_tool_works_over_tls(tmp_path, version):
    with serve(tmp_path / "db", *ENCRYPTED, version) as server:
        sql(server, FILL)
        assert "Total count 20000 " in kudu("table", "scan", server.address, "plans", "--show_values=false")
        kudu("perf", "loadgen", server.address, "--run_scan")
        assert not is_readable_on_the_wire(server)


def test_loopback_stays_clear_unless_asked(tmp_path):
    with serve(tmp_path / "db", "--rpc_encryption=required") as server:
        assert is_readable_on_the_wire(server)


def test_credentials_encrypt_loopback_on_both_sides(tmp_path):
    credentials = Credentials(tmp_path)
    with serve(tmp_path / "db", f"--credentials={credentials.path}") as server:
        with contextlib.closing(Connection(server.address, credentials.trusting())) as link:
            link.socket.sendall(b"hrpc\x09\0\0")
            offer = b"".join(field(1, feature) for feature in (TLS, TLS_AUTHENTICATION_ONLY))
            features = link.negotiate(NEGOTIATE, offer + field(7, field(BY_TOKEN, b"")))[1]
        assert TLS in features and TLS_AUTHENTICATION_ONLY not in features
        with tapped(server.address) as (address, heard):
            run_nyala("sql", f"kudu://{address}", "select 1", "--credentials", credentials.file_of("alice"))
        assert field(1, TLS) in heard[:40] and field(1, TLS_AUTHENTICATION_ONLY) not in heard[:40]
        assert b"alice" not in heard


def test_nyalas_client_works_with_kudu_over_both_versions(tmp_path):
    with contextlib.ExitStack() as servers:

        def start(role, *flags):
            command = [*role_command(kudu_home() / "bin", role, tmp_path / role), *REAL_KUDU_FLAGS, *ENCRYPTED]
            server = Server([*command, *flags], tmp_path / role, kudu_environment())
            servers.callback(server.kill)
            return server

        master = start("master", "--default_num_replicas=1", ONLY_1_2)
        start("tserver", f"--tserver_master_addrs={master.address}")
        tablet_server_of(master)
        total = sql(master, FILL + "select sum(length(s)) from plans")
        assert str(sum(i % 300 for i in range(20000))) in total


def test_the_lists_decide_what_a_kerberos_user_may_do(tmp_path):
    with Kdc(tmp_path / "kdc") as kdc:
        flags = [*kdc.server_flags(), "--rpc_authentication=required", "--user_acl=alice", "--superuser_acl=boss"]
        command = [BINARY, "serve", tmp_path / "db", "--master-port=0", "--tserver-port=0", *flags, *ENCRYPTED]
        with Server(command, tmp_path / "db", kdc.environment) as server:

            def attempt(environment, *words):
                command = [kudu_home() / "bin/kudu", *words[:2], server.address, *words[2:]]
                env = {**kudu_environment(), **environment}
                result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300, check=False)
                return result.stderr if result.returncode else "done"

            alice, boss, eve = (kdc.kinit(user) for user in ("alice", "boss", "eve"))
            assert attempt(alice, "perf", "loadgen", "--run_scan") == "done"
            assert "user 'alice' is not in --superuser_acl" in attempt(alice, "master", "get_flags")
            assert attempt(boss, "master", "get_flags") == "done"
            assert "user 'eve' is not in --user_acl" in attempt(eve, "table", "list")
            assert "requires authentication" in attempt(kdc.environment, "table", "list")


def pass_login_on(near, address, certificate, key):
    """A false server. It shakes hands with each side by itself, and then passes the steps of Kerberos between them."""

    def hear():
        size = int.from_bytes(near.recv(4, socket.MSG_WAITALL), "big")
        return take_sized(take_sized(near.recv(size, socket.MSG_WAITALL))[1])[0] if size else None

    def answer(body):
        frame = sized(field(1, -33)) + sized(body)
        near.sendall(len(frame).to_bytes(4, "big") + frame)

    own, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    own.load_cert_chain(certificate, key)
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    with near, contextlib.closing(Connection(address, trusting)) as far:
        far.socket.sendall(near.recv(7, socket.MSG_WAITALL))
        far.send(-33, hear())
        answer(far.reply())
        far.shake_hands()
        far.is_wrapped = False  # Within one machine, TLS only authenticates.
        incoming.write(decode(hear())[5][0])
        with contextlib.suppress(ssl.SSLWantReadError):
            own.wrap_bio(incoming, outgoing, server_side=True).do_handshake()
        answer(field(2, TLS_HANDSHAKE) + field(5, outgoing.read()))
        hear()
        while step := hear():
            far.send(-33, step)
            answer(far.reply())


def test_channel_bindings_give_a_false_server_away(tmp_path):
    with Kdc(tmp_path / "kdc") as kdc, socket.create_server(("127.0.0.1", 0)) as listener:
        command = [*role_command(BINARY.parent, "master", tmp_path / "master"), *kdc.server_flags()]
        with Server([*command, "--rpc_authentication=required"], tmp_path / "master", kdc.environment) as master:
            pem = make_certificate(tmp_path, "false", "/CN=false")
            relay = threading.Thread(target=lambda: pass_login_on(listener.accept()[0], master.address, *pem))
            relay.daemon = True
            relay.start()
            target = f"kudu://127.0.0.1:{listener.getsockname()[1]}"
            said = run_nyala("sql", target, "show tables", env=kdc.kinit("alice"), code=1).stderr
            assert "the channel bindings do not match" in said
            relay.join()


class Authority:
    """A root and an intermediate, as a company would have. What they certify has RSA keys, behind a password."""

    def __init__(self, folder):
        self.folder = folder
        self.root = self.certify("root", "/CN=root")
        self.middle = self.certify("middle", "/CN=middle", issuer="root")
        self.certify("open", "/CN=open").with_suffix(".key").chmod(0o644)

    def certify(self, name, subject, issuer=None, key=("ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc")):
        path = self.folder / name
        signer = ["-CA", self.folder / f"{issuer}.pem", "-CAkey", self.folder / f"{issuer}.key"] if issuer else []
        files = ["-keyout", f"{path}.key", "-out", f"{path}.pem"]
        openssl("req", "-x509", "-newkey", *key, "-subj", subject, *signer, *files)
        return path.with_suffix(".pem")

    def flags(self, name, subject):
        chain = self.certify(name, subject, "middle", ("rsa:2048", "-passout", "pass:sesame"))
        chain.write_text(chain.read_text() + self.middle.read_text())
        return [
            f"--rpc_certificate_file={chain}",
            f"--rpc_private_key_file={chain.with_suffix('.key')}",
            "--rpc_private_key_password_cmd=echo sesame",
            f"--rpc_ca_certificate_file={self.root}",
        ]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def certified(authority):
    return authority.flags("server", "/CN=server/UID=store")


def test_given_certificates_say_who_is_a_server(tmp_path, authority, certified):
    with start_role("master", tmp_path / "master", *certified, *ENCRYPTED, "--default_num_replicas=1") as master:
        joining = [f"--tserver_master_addrs={master.address}", *ENCRYPTED]
        with start_role("tserver", tmp_path / "other", *authority.flags("user", "/UID=alice"), *joining) as other:
            wait_until(lambda: "is for the user 'store', not for 'alice'" in other.log, "it sees the difference")
        with start_role("tserver", tmp_path / "tserver", *certified, *joining):
            tablet_server_of(master)
            assert len(json.loads(kudu("tserver", "list", master.address, "--format=json"))) == 1
            kudu("perf", "loadgen", master.address, "--run_scan")
        assert "sesame" not in master.log


def test_servers_with_a_keytab_ignore_the_name_in_their_certificate(tmp_path, certified):
    with Kdc(tmp_path / "kdc") as kdc:

        def start(role, *more):
            flags = [*kdc.server_flags(), *certified, "--rpc_authentication=required", *more]
            command = [*role_command(BINARY.parent, role, tmp_path / role), *flags]
            return Server(command, tmp_path / role, kdc.environment)

        with start("master") as master, start("tserver", f"--tserver_master_addrs={master.address}") as tserver:
            command = [kudu_home() / "bin/kudu", "tserver", "list", master.address]
            env = {**kudu_environment(), **kdc.kinit("alice")}
            wait_until(lambda: tserver.address in subprocess.check_output(command, env=env, text=True), "it has joined")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--rpc_private_key_password_cmd=echo sesam", "its password is not what"),
        ("--rpc_private_key_password_cmd=false sesame", "the command of --rpc_private_key_password_cmd has failed"),
        ("--rpc_private_key_file={folder}/root.key", "root.key is not the key of the first certificate"),
        ("--rpc_private_key_file={folder}/open.key", "open.key: anyone can read it"),
        ("--rpc_ca_certificate_file={folder}/server.key", "not certificates"),
        ("--rpc_ca_certificate_file={folder}/middle.pem", "cannot be verified"),
        ("--rpc_ca_certificate_file=", "give all of"),
        ("--rpc_encryption=disabled", "need TLS"),
        ("--rpc_tls_min_protocol=SSLv3", "must be TLSv1.2 or TLSv1.3"),
        ("--rpc_tls_excluded_protocols=TLSv1.2,TLSv1.3", "leaves no version"),
        ("--rpc_tls_ciphers=ROT13", "--rpc_tls_ciphers: no cipher match"),
        ("--trusted_subnets=10.0.0.0", "--trusted_subnets: '10.0.0.0' is not a network"),
    ],
)
def test_settings_that_cannot_work_stop_the_start(db, authority, certified, flag, message):
    ports = ["--master-port=0", "--tserver-port=0"]
    said = db.run("serve", *ports, *certified, flag.format(folder=authority.folder), code=1).stderr
    assert message in said
    assert "sesam" not in said
    assert not db.path.exists()
