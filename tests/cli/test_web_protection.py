"""HTTPS, logins and secrets on the web port. test_audiences.py has who may use which route."""

import json
import os
import ssl
import subprocess

import pytest
from browsing import Document, web_port
from conftest import BINARY, run_nyala
from issuing import Issuer
from kerberos import Kdc
from securing import Credentials, basic, bearer, make_certificate, openssl, visit
from serving import Server, kudu, serve, wait_until

SECRET = "hunter2"


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("pem"), "web", "/CN=web")


def https_flags(certificate, key):
    return [f"--webserver_certificate_file={certificate}", f"--webserver_private_key_file={key}"]


def client_for(certificate, newest=ssl.TLSVersion.TLSv1_3, ciphers="DEFAULT"):
    tls = ssl.create_default_context(cafile=certificate)
    tls.maximum_version = newest
    tls.set_ciphers(ciphers)
    return tls


def curl(url, *options, env=None, within=()):
    """Returns the status, and the headers of every reply followed by the text."""
    command = [*within, "curl", "--silent", "--noproxy", "*", "--include", "--write-out", "%{http_code}", *options, url]
    output = subprocess.run(command, env={**os.environ, **(env or {})}, capture_output=True, text=True).stdout
    return int(output[-3:]), output[:-3]


def test_a_loopback_port_answers_only_to_its_own_names(tmp_path):
    with serve(tmp_path / "db", "--webserver_advertised_addresses=pages.test:8051") as server:
        url = f"http://127.0.0.1:{web_port(server)}/api/tables"
        for host in ("127.0.0.1:1", "[::1]:1", "LOCALHOST", os.uname().nodename, "pages.test:8051"):
            assert curl(url, "--header", f"Host: {host}")[0] == 200, host
        for host in ("site.test", "127.0.0.1.site.test:8051", "localhost.site.test"):
            code, text = curl(url, "--header", f"Host: {host}")
            assert code == 403 and "--webserver_advertised_addresses" in text


def test_https_with_a_key_that_has_a_password(tmp_path, pem):
    locked = tmp_path / "locked.key"
    openssl("pkey", "-in", pem[1], "-aes256", "-passout", f"pass:{SECRET}", "-out", locked)
    flags = [f"--webserver_private_key_password_cmd=echo {SECRET}", "--webserver_hsts_max_age_seconds=60"]
    with serve(tmp_path / "db", *https_flags(pem[0], locked), *flags) as server:
        for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
            code, headers, text = visit(server, "/metrics", client_for(pem[0], version))
            assert (code, headers["Strict-Transport-Security"]) == (200, "max-age=60") and json.loads(text)
        with pytest.raises(ConnectionError):
            visit(server, "/healthz")
        with pytest.raises(ssl.SSLError):
            visit(server, "/healthz", client_for(pem[0], ssl.TLSVersion.TLSv1_2, "ECDHE-ECDSA-AES128-SHA"))
        assert f"https://127.0.0.1:{web_port(server)}" in server.log


@pytest.mark.parametrize(
    ("flag", "newest", "works"),
    [
        ("--webserver_tls_min_protocol=TLSv1.3", ssl.TLSVersion.TLSv1_3, ["AES128", "AES256"]),
        ("--webserver_tls_min_protocol=TLSv1.3", ssl.TLSVersion.TLSv1_2, []),
        ("--webserver_tls_ciphers=ECDHE-ECDSA-AES256-GCM-SHA384", ssl.TLSVersion.TLSv1_2, ["AES256"]),
    ],
)
def test_versions_and_ciphers_can_be_narrowed(tmp_path, pem, flag, newest, works):
    def connects(cipher):
        try:
            return visit(server, "/healthz", client_for(pem[0], newest, f"ECDHE+AESGCM+{cipher}"))[0] == 200
        except (ssl.SSLError, ConnectionError):
            return False

    with serve(tmp_path / "db", *https_flags(*pem), flag) as server:
        assert [cipher for cipher in ("AES128", "AES256") if connects(cipher)] == works


def test_a_whole_chain_is_shown_and_a_damaged_one_is_refused(tmp_path):
    def certify(name, *issuer):
        files = tmp_path / f"{name}.crt", tmp_path / f"{name}.key"
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", files[1]]
        openssl("req", "-x509", *key, "-subj", f"/CN={name}", "-out", files[0], *issuer)
        return "-CA", files[0], "-CAkey", files[1]

    chain, key = make_certificate(tmp_path, "web", "/CN=web", *certify("middle", *certify("root")))
    whole = chain.read_text() + (tmp_path / "middle.crt").read_text()
    chain.write_text(whole)
    with serve(tmp_path / "db", *https_flags(chain, key)) as server:
        assert visit(server, "/healthz", client_for(tmp_path / "root.crt"))[0] == 200
    chain.write_text(whole[:-100])
    ports = "--master-port=0", "--tserver-port=0"
    assert "a damaged one" in run_nyala("serve", tmp_path / "db", *ports, *https_flags(chain, key), code=1).stderr


def test_wrong_flags_stop_the_start(tmp_path, pem):
    other = make_certificate(tmp_path, "other", "/CN=other")
    openssl("pkey", "-in", pem[1], "-aes256", "-passout", "pass:another", "-out", tmp_path / "locked.key")
    for flags, words in [
        (https_flags(pem[0], ""), "give both"),
        (https_flags(tmp_path / "absent", pem[1]), "--webserver_certificate_file: "),
        (https_flags(pem[1], pem[1]), "holds no certificate"),
        (https_flags(pem[0], other[1]), "is not the key of"),
        (https_flags(pem[0], tmp_path / "locked.key"), "its password is not"),
        ([*https_flags(*pem), "--webserver_tls_min_protocol=SSLv3"], "must be TLSv1.2 or TLSv1.3"),
        ([*https_flags(*pem), "--webserver_tls_ciphers=AES128-SHA"], "must both allow"),
        (["--webserver_authentication=yes"], "must be auto, required or disabled"),
        (["--webserver_authentication=disabled", "--webserver_acl=ann"], "needs a login"),
        ([f"--webserver_prometheus_token_cmd=false {SECRET}"], "--webserver_prometheus_token_cmd"),
        (["--webserver_private_key_password_cmd=echo", SECRET], ""),
    ]:
        where = [f"--fs_wal_dir={tmp_path}/db", "--rpc_bind_addresses=127.0.0.1:0"]
        ended = subprocess.run(
            [BINARY.parent / "kudu-master", *where, *flags], capture_output=True, text=True, timeout=120
        )
        assert ended.returncode == 1 and words in ended.stderr and SECRET not in ended.stderr, (flags, ended.stderr)
    assert not (tmp_path / "db").exists()


def test_secrets_in_flags_are_shown_nowhere(tmp_path):
    flags = [
        f"--webserver_prometheus_token_cmd=echo {SECRET}",
        f"--test_server_key={SECRET}",
        f"--ranger_kms_url=https://ann:{SECRET}@kms.invalid/kms",
        f"--hive_metastore_uris=thrift://hms.invalid/?token={SECRET}",
    ]
    with serve(tmp_path / "db", *flags) as server:
        shown = [visit(server, path)[2] for path in ("/varz?raw", "/varz", "/api/flags", "/logs")]
        shown += [kudu("master", "get_flags", server.address, "--all_flags"), server.log]
        assert not [text for text in shown if SECRET in text]
        assert "--ranger_kms_url=https://<redacted>@kms.invalid/kms\n" in shown[0]
        assert "--hive_metastore_uris=thrift://hms.invalid/?<redacted>\n" in shown[0]
        assert "--authn_token_validity_seconds=604800\n" in shown[0]
        # That token guards the metrics even where pages are open.
        assert [visit(server, "/prometheus", None, given)[0] for given in ({}, bearer("x"), bearer(SECRET))] == [
            401,
            401,
            200,
        ]


def test_a_clusters_credentials_bring_https_and_tokens(tmp_path):
    ours, theirs = Credentials(tmp_path / "ours"), Credentials(tmp_path / "theirs")
    flags = [f"--credentials={ours.path}", "--superuser_acl=ann"]
    with serve(tmp_path / "a", *flags) as first, serve(tmp_path / "b", *flags, "--join", first.address) as second:
        tls, token = ours.trusting(), ours.bearer("ann")
        code, headers, _ = visit(first, "/", tls)
        assert code == 401 and [each.split()[0] for each in headers.get_all("WWW-Authenticate")] == ["Basic", "Bearer"]
        altered = token[:20] + ("B" if token[20] == "A" else "A") + token[21:]
        for wrong in (
            bearer(altered),
            bearer(theirs.bearer("ann")),
            bearer(""),
            basic(""),
            {"Authorization": "Basic !"},
        ):
            assert visit(first, "/", tls, wrong)[0] == 401, wrong

        def links():
            return Document(visit(second, "/", tls, basic(token))[2]).urls

        wait_until(lambda: f"https://127.0.0.1:{web_port(first)}/" in links(), "the one links to the other")
        assert json.loads(visit(second, "/api/health", tls, bearer(token))[2])["problems"] == []
        assert visit(second, "/ipki-ca-cert", tls)[2] == ours.authority.read_text()
        assert token not in first.log + second.log


def test_tokens_count_for_nothing_while_a_claimed_name_gets_one(tmp_path):
    ours = Credentials(tmp_path)
    with serve(tmp_path / "db", "--rpc_encryption=required", "--webserver_acl=ann") as server:
        code, _, text = visit(server, "/", None, bearer(ours.bearer("ann")))
        assert code == 401 and "--rpc_authentication" in text


def test_a_jwt_logs_in(tmp_path):
    with Issuer(tmp_path / "issuer") as issuer, serve(tmp_path / "db", *issuer.flags, "--webserver_acl=ann") as server:
        tokens = [issuer.token("ann"), issuer.token("bob"), issuer.token("ann", exp=1), issuer.unsigned_token("ann")]
        assert [visit(server, "/tables", None, bearer(token))[0] for token in tokens] == [200, 403, 401, 401]


def test_spnego(tmp_path):
    def status_for(user):
        return curl(f"http://127.0.0.1:{web_port(server)}/logs", "--negotiate", "--user", ":", env=kdc.kinit(user))

    with Kdc(tmp_path / "kdc") as kdc:
        command = [BINARY, "serve", tmp_path / "db", "--master-port=0", "--tserver-port=0", *kdc.server_flags()]
        command += ["--webserver_require_spnego", "--superuser_acl=ann", "--webserver_acl=loader"]
        with Server(command, tmp_path / "db", {**os.environ, **kdc.environment}) as server:
            code, headers, _ = visit(server, "/logs")
            assert (code, headers.get_all("WWW-Authenticate")[-1]) == (401, "Negotiate")
            assert visit(server, "/logs", None, {"Authorization": "Negotiate AAAA"})[0] == 401
            assert [status_for(user)[0] for user in ("ann", "job/etl", "bob")] == [200, 200, 403]
            assert "WWW-Authenticate: Negotiate o" in status_for("ann")[1]  # The server proves itself too.
            assert visit(server, "/healthz")[0] == 200


class Island:
    """A server on all addresses of a network namespace of its own, where ADDRESS is the one that is not loopback."""

    ADDRESS = "192.0.2.1"
    UNSHARE = ("unshare", "--net", *(["--map-root-user"] if os.geteuid() else []))

    def __init__(self, folder, *flags):
        if subprocess.run([*self.UNSHARE, "ip", "link", "set", "lo", "up"], capture_output=True).returncode:
            pytest.skip("this user may not make a network namespace")
        script = f'ip link set lo up && ip address add {self.ADDRESS} dev lo && exec "$@"'
        command = [BINARY, "serve", folder, "--host=0.0.0.0", f"--advertise={self.ADDRESS}", *flags]
        self.server = Server([*self.UNSHARE, "sh", "-c", script, "-", *command], folder)
        self.enter = ["nsenter", f"--target={self.server.process.pid}", "--net"]
        self.enter += ["--user", "--preserve-credentials"] if os.geteuid() else []
        wait_until(lambda: self.get("127.0.0.1", "/readyz")[0] == 200, "the server is ready")

    def get(self, host, path, *options):
        return curl(f"http://{host}:8051{path}", *options, within=self.enter)


def test_open_ports_are_warned_of_in_the_log_and_on_the_dashboard(tmp_path):
    island = Island(tmp_path / "db")
    with island.server:
        page = Document(island.get(island.ADDRESS, "/")[1]).text
        for port, outcome in ((7051, "read and change"), (7050, "read and change"), (8051, "see names")):
            warning = f"whoever can reach {island.ADDRESS}:{port} can {outcome}"
            assert f"warning: {warning}" in island.server.log and warning in page
    with serve(tmp_path / "db") as server:
        assert "whoever" not in server.log + visit(server, "/")[2]


def test_tokens_are_not_taken_in_clear_text_from_the_network(tmp_path):
    island = Island(
        tmp_path / "db", "--webserver_authentication=required", f"--webserver_prometheus_token_cmd=echo {SECRET}"
    )
    with island.server:
        assert island.get("127.0.0.1", "/prometheus", "--oauth2-bearer", SECRET)[0] == 200
        code, text = island.get(island.ADDRESS, "/prometheus", "--oauth2-bearer", SECRET)
        assert code == 401 and "only over HTTPS" in text and "Basic" not in text
        assert ":8051 can" not in island.server.log
