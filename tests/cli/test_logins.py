"""Nyala's commands log in by Kerberos and by JWT, to Nyala and, with NYALA_KUDU_CLUSTER=1, to real Kudu."""

import contextlib
import os
import subprocess
import time
import urllib.error
import urllib.request

import pytest
from conftest import BINARY, run_nyala
from issuing import Issuer
from kerberos import Kdc
from serving import REAL_KUDU_FLAGS, Server, kudu_environment, kudu_home, role_command, serve, wait_until

TOKEN_SECONDS = 1
WEB_FLAGS = ["--webserver_enabled=true", "--webserver_interface=127.0.0.1", "--webserver_port=0"]


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with Kdc(tmp_path_factory.mktemp("kdc")) as started:
        yield started


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with Issuer(tmp_path_factory.mktemp("issuer")) as started:
        yield started


def fetch_authority(master, path):
    def fetch():
        url = "http://{host}:{port}/ipki-ca-cert".format(**master.info["bound_http_addresses"][0])
        with contextlib.suppress(urllib.error.HTTPError), urllib.request.urlopen(url) as answer:
            return answer.read()

    path.write_bytes(wait_until(fetch, "the master has an authority"))
    return path


class Site:
    """A cluster that takes Kerberos and JWTs, and soon closes idle connections."""

    def __init__(self, master, folder):
        self.target, self.folder = f"kudu://{master.address}", folder
        self.authority = fetch_authority(master, folder / "authority.pem")

    def sql(self, text, *options, **keywords):
        result = run_nyala("sql", self.target, "--format=csv", *options, text, **keywords)
        return result.stderr if result.returncode else result.stdout.splitlines()[1:]

    def jwt_options(self, token):
        path = self.folder / "jwt"
        path.write_text(token + "\n")
        return [f"--jwt-file={path}", f"--ca-file={self.authority}"]


@pytest.fixture(scope="module", params=["nyala", "kudu"][: 2 if os.environ.get("NYALA_KUDU_CLUSTER") else 1])
def site(request, tmp_path_factory, kdc, issuer):
    folder, is_kudu = tmp_path_factory.mktemp(request.param), request.param == "kudu"
    flags = [*(REAL_KUDU_FLAGS if is_kudu else []), *kdc.server_flags(), "--rpc_authentication=required"]
    flags += ["--user_acl=alice,loader", "--rpc_default_keepalive_time_ms=1000"]
    environment = {**(kudu_environment() if is_kudu else os.environ), **kdc.environment}

    def start(role, *more):
        command = role_command(kudu_home() / "bin" if is_kudu else BINARY.parent, role, folder / role)
        server = Server([*command, *flags, *more], folder / role, environment)
        servers.callback(server.kill)
        return server

    with contextlib.ExitStack() as servers:
        validity = f"--authn_token_validity_seconds={TOKEN_SECONDS}"
        master = start("master", "--default_num_replicas=1", validity, *WEB_FLAGS, *issuer.flags)
        # Kudu's master gives no token for a JWT.
        start("tserver", f"--tserver_master_addrs={master.address}", *(issuer.flags if is_kudu else []))
        site, alice = Site(master, folder), kdc.kinit("alice")
        create = [BINARY, "sql", site.target, "create table if not exists t (id int primary key)"]
        wait_until(lambda: subprocess.run(create, env=alice, check=False).returncode == 0, "a table can be made")
        yield site


def test_a_ticket_is_a_login(site, kdc):
    assert site.sql("insert into t values (1); from t where id = 1", env=kdc.kinit("alice")) == ["1"]
    assert site.sql("from t where id = 1", "--require-security", env=kdc.kinit("nightly/etl")) == ["1"]


def test_a_refusal_says_what_is_missing(site, kdc):
    assert "kinit" in site.sql("from t", env=kdc.environment, code=1)
    assert "ConnectToMaster" in site.sql("from t", env=kdc.kinit("mallory"), code=1)
    said = site.sql("from t", "--kerberos-service=impala", env=kdc.kinit("alice"), code=1)
    assert "no Kerberos ticket for impala/127.0.0.1" in said


def test_a_jwt_is_a_login(site, kdc, issuer):
    options = site.jwt_options(issuer.token("alice"))
    assert site.sql("insert into t values (2); from t where id = 2", *options, env=kdc.environment) == ["2"]
    variables = {"NYALA_JWT_FILE": str(site.folder / "jwt"), "NYALA_CA_FILE": str(site.authority)}
    assert site.sql("from t where id = 2", env={**kdc.environment, **variables}) == ["2"]
    assert "--ca-file" in site.sql("from t", options[0], env=kdc.environment, code=1)


def test_bad_jwts_are_refused(site, kdc, issuer, tmp_path):
    with Issuer(tmp_path) as stranger:
        tokens = [issuer.unsigned_token("alice"), issuer.token("alice", exp=1), stranger.token("alice")]
    for token in tokens:
        said = site.sql("from t", *site.jwt_options(token), env=kdc.environment, code=1)
        assert "JWT" in said and token not in said
    options = site.jwt_options(issuer.token("mallory"))
    assert "ConnectToMaster" in site.sql("from t", *options, env=kdc.environment, code=1)


@pytest.mark.parametrize("login", ["kerberos", "jwt"])
def test_a_client_outlasts_its_token(site, kdc, issuer, login):
    options = site.jwt_options(issuer.token("alice")) if login == "jwt" else []
    environment = kdc.kinit("alice") if login == "kerberos" else kdc.environment
    command = [BINARY, "sql", site.target, "--format=csv", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True) as shell:
        for key in 10, 11:
            time.sleep(0 if key == 10 else TOKEN_SECONDS + 2)
            shell.stdin.write(f"upsert into t values ({key}); from t where id = {key};\n")
            shell.stdin.flush()
            assert [shell.stdout.readline() for _ in range(2)] == ["id\n", f"{key}\n"]
    assert shell.returncode == 0


def test_the_stock_tool_logs_in(site, kdc):
    command = [kudu_home() / "bin/kudu", "table", "scan", site.target.removeprefix("kudu://"), "t"]
    for environment, code in (kdc.kinit("alice"), 0), (kdc.environment, 1):
        result = subprocess.run(command, env={**kudu_environment(), **environment}, capture_output=True, check=False)
        assert result.returncode == code, result.stderr


def test_credentials_are_not_traded_for_an_open_server(tmp_path, issuer):
    (tmp_path / "jwt").write_text(issuer.token("alice"))
    with serve(tmp_path / "db") as server, Issuer(tmp_path / "web", is_https=True) as other:
        jwt = [f"--jwt-file={tmp_path / 'jwt'}", f"--ca-file={other.certificate}"]
        for options in ["--require-security"], jwt:
            assert "cannot connect" in run_nyala("sql", f"kudu://{server.address}", *options, "from t", code=1).stderr


def test_a_ticket_is_not_used_without_tls(tmp_path, kdc):
    """Whoever offers no TLS could pass the login on, as its own, to a server that does."""
    command = [BINARY, "serve", tmp_path / "db", "--master-port=0", "--tserver-port=0", *kdc.server_flags()]
    with Server(
        [*command, "--rpc_encryption=disabled", "--user_acl=alice"], tmp_path / "db", kdc.environment
    ) as server:
        said = run_nyala("sql", f"kudu://{server.address}", "show tables", env=kdc.kinit("alice"), code=1).stderr
        assert "is not in --user_acl" in said


def test_keys_come_only_from_a_trusted_issuer_and_follow_it(tmp_path, kdc):
    with Issuer(tmp_path / "issuer", is_https=True) as issuer:
        url = issuer.url.replace("://", "://me:hush@")
        flags = ["--enable_jwt_token_auth", f"--jwks_url={url}", "--jwks_update_frequency_s=1", *WEB_FLAGS]

        def logs_in(site, token):
            command = [BINARY, "sql", site.target, *site.jwt_options(token), "select 1"]
            return subprocess.run(command, env=kdc.environment, capture_output=True, check=False).returncode == 0

        with serve(tmp_path / "db", *flags) as server:
            site = Site(server, tmp_path)
            command = [BINARY, "sql", site.target, *site.jwt_options(issuer.token("alice")), "select 1"]
            with subprocess.Popen(command, env=kdc.environment) as client:
                wait_until(lambda: "certificate problem" in server.log, "the server distrusts the issuer")
                client.kill()
            assert issuer.request_count == 0 and "hush" not in server.log

        with serve(tmp_path / "db", *flags, f"--trusted_certificate_file={issuer.certificate}") as server:
            site, old = Site(server, tmp_path), issuer.token("alice")
            assert logs_in(site, old)
            issuer.rotate()
            wait_until(lambda: logs_in(site, issuer.token("alice")), "the new key is known")
            assert not logs_in(site, old)
            issuer.status = 503
            wait_until(lambda: logs_in(site, issuer.token("alice")) and "503" in server.log, "a fetch has failed")
            assert logs_in(site, issuer.token("alice"))
