"""Who gets in at the SQL port, and what its catalog then shows."""

import os
import socket
import ssl

import psycopg
import pytest
from asking import allow, deny, mask, policy_flags, row_filter
from conftest import BINARY, run_nyala
from issuing import Issuer
from kerberos import Kdc
from querying import TLS_REQUEST, Bare, connect, greeting, message, psql, query, sql_port
from securing import Credentials, make_certificate
from serving import Server, serve

POLICIES = [
    allow("default/open", "ann", "select"),
    deny("default/open/secret", "ann", "select"),
    mask("default/open/name", "ann", "MASK"),
    allow("default/partly", "ann", "select"),
    row_filter("default/partly", "ann", "id > 1"),
]


@pytest.fixture(scope="module")
def credentials(tmp_path_factory):
    return Credentials(tmp_path_factory.mktemp("credentials"))


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with Issuer(tmp_path_factory.mktemp("issuer")) as started:
        yield started


@pytest.fixture(scope="module")
def server(tmp_path_factory, credentials, issuer):
    folder = tmp_path_factory.mktemp("logins")
    flags = ["--credentials", credentials.path, "--user_acl=ann,boss", "--trusted_user_acl=boss", *issuer.flags]
    with serve(folder / "db", "--sql_port=0", *flags, *policy_flags(folder, POLICIES)) as started:
        yield started


def refusal(server, **options):
    with pytest.raises(psycopg.OperationalError) as raised:
        connect(server, **options)
    return str(raised.value)


def user_of(server, **options):
    with connect(server, **options) as connection:
        return connection.execute("SELECT current_user").fetchone()[0]


def test_a_token_or_a_jwt_is_the_password(server, credentials, issuer):
    tls = {"sslmode": "verify-full", "sslrootcert": credentials.authority}
    assert user_of(server, password=credentials.bearer("ann"), **tls) == "ann"
    assert user_of(server, password=issuer.token("ann"), **tls) == "ann"
    assert "PostgreSQL" in psql(server, "SELECT version()", env={"PGPASSWORD": credentials.bearer("ann")})[1]


def test_nothing_else_is(server, credentials, issuer, tmp_path):
    token = credentials.bearer("ann")
    assert "no password supplied" in refusal(server)
    assert "needs TLS" in refusal(server, password=token, sslmode="disable")
    assert "cannot be used as 'boss'" in refusal(server, user="boss", password=token)
    assert "--user_acl" in refusal(server, user="eve", password=credentials.bearer("eve"))
    foreign = Credentials(tmp_path).bearer("ann")
    for password in "guess", token[:-9], foreign, issuer.unsigned_token("ann"), issuer.token("ann", exp=1):
        assert "FATAL" in refusal(server, password=password, sslmode="require")
    assert token not in server.log


def test_no_statement_runs_before_the_password(server, credentials):
    with Bare(server, logs_in=False) as client:
        client.socket.sendall(TLS_REQUEST)
        assert client.socket.recv(1) == b"S"
        client.stream.close()
        client.socket = credentials.trusting().wrap_socket(client.socket, server_hostname="127.0.0.1")
        client.stream = client.socket.makefile("rb")
        assert client.ask(greeting(), query("SELECT 1"), message("p", b"\0")) == ["R", "FATAL 08P01"]


def test_a_certificate_names_its_user(server, credentials, tmp_path):
    def files(name, subject, *options):
        certificate, key = make_certificate(tmp_path, name, subject, *options)
        return {"sslcert": certificate, "sslkey": key, "sslmode": "require"}

    signed = ["-CA", credentials.path, "-CAkey", credentials.path]
    assert user_of(server, **files("ann", "/UID=ann", *signed)) == "ann"
    assert "cannot be used as" in refusal(server, user="boss", **files("ann", "/UID=ann", *signed))
    assert "no password supplied" in refusal(server, **files("nameless", "/CN=ann", *signed))
    assert "unknown ca" in refusal(server, **files("own", "/UID=ann"))


def test_the_catalog_shows_only_what_the_user_may_see(server, credentials):
    with connect(server, "boss", password=credentials.bearer("boss")) as boss:
        boss.execute("CREATE TABLE open (id INT PRIMARY KEY, name STRING, secret STRING DEFAULT 'hidden default')")
        boss.execute("CREATE TABLE closed (id INT PRIMARY KEY); INSERT INTO open VALUES (1, 'Bo', 'x')")
        boss.execute("CREATE TABLE partly (id INT PRIMARY KEY)")
        assert len(boss.execute("FROM pg_tables").fetchall()) == 3
    with connect(server, password=credentials.bearer("ann")) as ann:
        sql = "SELECT tablename, pg_table_size(tablename) IS NULL AS is_hidden FROM pg_tables ORDER BY 1"
        assert ann.execute(sql).fetchall() == [("open", False), ("partly", True)]
        assert ann.execute("SELECT to_regclass('closed'), count(*) FROM pg_class").fetchall() == [(None, 4)]
        sql = "SELECT DISTINCT table_name FROM information_schema.columns ORDER BY 1"
        assert ann.execute(sql).fetchall() == [("open",), ("partly",)]
        assert ann.execute("SELECT id, name FROM open").fetchall() == [(1, "Xx")]
        for sql in "SELECT secret FROM open", "DELETE FROM open":
            with pytest.raises(psycopg.ProgrammingError):
                ann.execute(sql)


def test_a_kerberos_ticket_logs_in(tmp_path, issuer):
    with Kdc(tmp_path / "kdc") as kdc:
        keytab = kdc.keytab("kudu/127.0.0.1", "postgres/127.0.0.1")
        flags = [f"--keytab_file={keytab}", "--principal=kudu/127.0.0.1", "--sql_port=0", *issuer.flags]
        command = [BINARY, "serve", tmp_path / "db", "--master-port=0", "--tserver-port=0", *flags]
        with Server(command, tmp_path / "db", {**os.environ, **kdc.environment}) as server:
            ann = kdc.kinit("ann")
            for options in "", "krbsrvname=kudu", "user=ann@NYALA.TEST":
                assert psql(server, "SELECT current_user", options=options, env=ann)[1] == "ann"
            assert "cannot be used as" in psql(server, "SELECT 1", options="user=bob", env=ann, code=2)
            assert "GSSAPI" in psql(server, "SELECT 1", env=kdc.environment, code=2)
            assert user_of(server, password=issuer.token("ann"), options="-c login=password") == "ann"


def test_a_given_certificate_is_shown(tmp_path):
    certificate, key = make_certificate(tmp_path, "sql", "/CN=sql")
    other_key = make_certificate(tmp_path, "other", "/CN=other")[1]
    flags = ["--sql_port=0", f"--sql_certificate_file={certificate}"]
    wrong = run_nyala("serve", tmp_path / "db", *flags, f"--sql_private_key_file={other_key}", code=1)
    assert "is not the key of" in wrong.stderr
    with serve(tmp_path / "db", *flags, f"--sql_private_key_file={key}") as server:
        with connect(server, sslmode="verify-full", sslrootcert=certificate, ssl_max_protocol_version="TLSv1.2") as tls:
            large = "é" * 1_000_000
            assert tls.execute("SELECT %s FROM range(3)", [large]).fetchall() == [(large,)] * 3
        with socket.create_connection(("127.0.0.1", sql_port(server))) as plain, pytest.raises((ssl.SSLError, OSError)):
            ssl.create_default_context(cafile=certificate).wrap_socket(plain, server_hostname="127.0.0.1")
