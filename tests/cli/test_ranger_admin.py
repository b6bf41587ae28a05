"""Policies that come from Ranger Admin, which a small server on loopback stands in for."""

import base64
import getpass
import http.server
import json
import os
import ssl
import threading
import urllib.parse

import pytest
from asking import User, allow, item, mask, refusal, resources
from conftest import BINARY
from issuing import openssl
from kerberos import Kdc
from serving import Server, kudu, wait_until

PASSWORD = "s3cret&word"
POLICIES, ROLES, TAGS, MASKS = "plugins/policies/prod", "roles/prod", "tags/prod", "plugins/policies/my hive"
VERSION_KEYS = {"plugins": "policyVersion", "roles": "roleVersion", "tags": "tagVersion"}
NO_SERVICE = (404, b'"RANGER_ERROR_SERVICE_NOT_FOUND: ServiceName=prod"')


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        admin, url = self.server, urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        path = urllib.parse.unquote(url.path)
        name = path.removeprefix("/service/").replace("/download/", "/").replace("/secure/", "/")
        known = int(query.get("lastKnownVersion") or query["lastKnownRoleVersion"])
        login = self.headers["Authorization"]
        version, body = admin.documents.get(name, (None, b""))
        status = 404 if version is None else 304 if version == known else 200
        if "/secure/" in path and not login:
            status = 401
        status, body = admin.failure or (status, body if status == 200 else b"")
        admin.requests.append({"path": path, "query": query, "login": login, "status": status})
        admin.is_holding = not admin.may_answer.is_set()
        admin.may_answer.wait()
        self.send_response(status)
        self.send_header("WWW-Authenticate", "Negotiate")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Admin(http.server.ThreadingHTTPServer):
    """`failure`, if set, is the status and body of every answer."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.documents, self.requests, self.failure, self.version = {}, [], None, 0
        self.may_answer, self.is_holding = threading.Event(), False
        self.may_answer.set()
        self.publish(ROLES)
        self.grant("ann")

    def handle_error(self, *_):
        """Tests make clients hang up."""

    def publish(self, name, **members):
        self.version += 1
        document = {"serviceName": name.split("/")[-1], VERSION_KEYS[name.split("/")[0]]: self.version, **members}
        self.documents[name] = (self.version, json.dumps(document).encode())

    def grant(self, users, **members):
        self.publish(POLICIES, policies=[{"id": 5, **allow("*/*/*", users, "all")}], **members)

    def use_tls(self):
        key, certificate = self.folder / "key.pem", self.folder / "certificate.pem"
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key]
        openssl(
            "req", "-x509", *new_key, "-subj", "/CN=r", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate
        )
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.url = self.url.replace("http", "https")
        return certificate

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if "https" in self.url else connection, address

    def configure(self, file, properties):
        entries = "".join(
            f"<property><name>{k}</name><value><![CDATA[{v}]]></value></property>" for k, v in properties.items()
        )
        (self.folder / file).write_text(f"<configuration>{entries}</configuration>")

    def serve(self, *flags, env=None, **properties):
        """Starts a server with the table t. Unless a test says otherwise, it downloads only when told to."""
        settings = {
            "service.name": "prod",
            "policy.rest.url": self.url,
            "policy.cache.dir": self.folder / "cache",
            "policy.pollIntervalMs": 3_600_000,
            **{name.replace("_", "."): value for name, value in properties.items()},
        }
        self.configure("ranger-kudu-security.xml", {f"ranger.plugin.kudu.{k}": v for k, v in settings.items()})
        directory, me = self.folder / "db", getpass.getuser()
        is_new = not directory.exists()
        command = [BINARY, "serve", directory, "--master-port=0", "--tserver-port=0", *flags]
        command += [f"--ranger_config_path={self.folder}", f"--trusted_user_acl={me}", f"--superuser_acl={me}"]
        server = Server(command, directory, {**os.environ, **(env or {})})
        if is_new:
            User(me, server.address).create("t")
        return server


@pytest.fixture
def admin(tmp_path):
    with Admin(tmp_path) as made:
        threading.Thread(target=made.serve_forever, args=(0.02,), daemon=True).start()
        yield made
        made.may_answer.set()
        made.shutdown()


def viewers(server):
    return [name for name in ("ann", "bob") if "t" in User(name, server.address).tables()]


def refresh(server, code=0):
    return kudu("master", "authz_cache", "refresh", server.address, code=code)


def test_policies_are_polled_by_version(admin):
    with admin.serve(policy_pollIntervalMs=50, access_cluster_name="east") as server:
        assert viewers(server) == ["ann"]
        first = admin.requests[0]
        assert first["path"] == "/service/plugins/policies/download/prod"
        assert {"lastKnownVersion": "-1", "supportsPolicyDeltas": "false", "clusterName": "east"}.items() <= first[
            "query"
        ].items()
        wait_until(lambda: any(request["status"] == 304 for request in admin.requests), "it asks again")
        admin.grant("bob")
        wait_until(lambda: viewers(server) == ["bob"], "the change holds")


def test_the_stock_tool_forces_a_download_of_policies_roles_and_tags(admin):
    with admin.serve() as server:
        for_role = {"resources": resources("*/*"), "policyItems": [item("ann", "all", roles=["readers"])]}
        for_tag = {"resources": {"tag": {"values": ["PII"]}}, "denyPolicyItems": [item("ann", "kudu:select")]}
        admin.publish(POLICIES, policies=[for_role], tagPolicies={"policies": [for_tag]})
        admin.publish(ROLES, rangerRoles=[{"name": "readers", "users": [{"name": "bob"}]}])
        admin.publish(TAGS)
        assert viewers(server) == ["ann"]
        refresh(server)
        assert viewers(server) == ["ann", "bob"]
        tagged = [{"id": 1, "resourceElements": resources("default")}]
        admin.publish(TAGS, tags={"2": {"type": "PII"}}, serviceResources=tagged, resourceToTagIds={"1": [2]})
        refresh(server)
        assert viewers(server) == ["bob"]
        assert "superuser_acl" in refusal(User("ann", server.address).ask, "RefreshAuthzCache")


def test_the_last_good_policies_outlast_an_outage_and_a_restart(admin):
    with admin.serve() as server:
        for failure, said in [
            ((503, b""), "answers 503"),
            ((404, b"<html>"), "answers 404"),
            ((200, b"<html>Log in</html>"), "not JSON"),
            ((200, b'{"statusCode":1}'), "an object with 'policies'"),
        ]:
            admin.failure = failure
            assert said in refresh(server, code=1)
            assert viewers(server) == ["ann"]
    with admin.serve() as server:
        assert viewers(server) == ["ann"]
    cache = admin.folder / "cache/kudu_prod.json"
    cache.write_text(cache.read_text().replace("ann", "bob"))
    with admin.serve() as server:
        assert viewers(server) == []
        assert "kudu_prod.json: bad checksum" in server.log
    cache.write_bytes(admin.documents[POLICIES][1])  # As Kudu's plugin leaves it.
    with admin.serve() as server:
        assert viewers(server) == ["ann"]


def test_a_service_that_is_deleted_grants_nothing(admin):
    with admin.serve() as server:
        admin.failure = NO_SERVICE
        assert "no such service" in refresh(server, code=1)
        assert viewers(server) == []
        assert not (admin.folder / "cache/kudu_prod.json").exists()


def test_nothing_is_read_until_the_masks_are_known(admin):
    with admin.serve("--ranger_hive_service=my hive") as server:
        ann = User("ann", server.address)
        refusal(lambda: ann.open("t").scan("k"))
        admin.publish(MASKS, policies=[mask("default/other/k", "ann", "MASK")])
        refresh(server)
        assert ann.open("t").scan("k") == []


def test_each_url_is_tried_and_the_password_stays_secret(admin):
    certificate = admin.use_tls()
    login = {"policy_rest_client_username": "kudu", "policy_rest_client_password": PASSWORD}
    urls = f"http://127.0.0.1:0, {admin.url}/"
    with admin.serve(policy_rest_url=urls, **login) as server:
        assert viewers(server) == [] and not admin.requests
    with admin.serve(f"--trusted_certificate_file={certificate}", policy_rest_url=urls, **login) as server:
        assert viewers(server) == ["ann"]
        assert admin.requests[0]["login"] == "Basic " + base64.b64encode(f"kudu:{PASSWORD}".encode()).decode()
        admin.failure = (401, PASSWORD.encode())
        assert PASSWORD not in refresh(server, code=1) + server.log


def test_kerberos_takes_the_secure_paths(admin):
    admin.configure("core-site.xml", {"hadoop.security.authentication": "kerberos"})
    with Kdc(admin.folder / "kdc") as kdc, admin.serve(*kdc.server_flags(), env=kdc.environment) as server:
        assert viewers(server) == ["ann"]
        answered = [request for request in admin.requests if request["status"] == 200]
        paths = ["/service/plugins/secure/policies/download/prod", "/service/roles/secure/download/prod"]
        assert [request["path"] for request in answered] == paths
        assert all(request["login"].startswith("Negotiate YI") for request in answered)


def test_a_download_that_hangs_holds_up_neither_calls_nor_the_stop(admin):
    with admin.serve(policy_pollIntervalMs=50, policy_rest_client_read_timeoutMs=3_600_000) as server:
        admin.may_answer.clear()
        admin.grant("bob")
        wait_until(lambda: admin.is_holding, "it asks again")
        assert viewers(server) == ["ann"]


def test_the_audit_file_is_where_the_plugin_would_write_it(admin):
    destination = "xasecure.audit.destination"
    settings = {
        f"{destination}.file": "true",
        f"{destination}.file.dir": admin.folder / "audit",
        f"{destination}.solr": "true",
    }
    admin.configure("ranger-kudu-audit.xml", settings)
    with admin.serve() as server:
        refusal(User("bob", server.address).open, "t")
        User("ann", server.address).create("u")
        assert f"{destination}.solr is not supported" in server.log
    records = map(json.loads, (admin.folder / "audit/kudu_ranger_audit.log").read_text().splitlines())
    seen = {
        tuple(record[key] for key in ("repo", "reqUser", "access", "resource", "result", "policy", "cliIP"))
        for record in records
    }
    assert ("prod", "bob", "metadata", "default/t", 0, -1, "127.0.0.1") in seen
    assert ("prod", "ann", "create", "default", 1, 5, "127.0.0.1") in seen
