"""Calls every RPC and every route as each kind of caller. The server lists them, so a new one needs an entry."""

import base64
import contextlib
import json

import pytest
from clustering import Node
from conftest import run_nyala
from securing import (
    BY_CERTIFICATE,
    BY_SASL,
    BY_TOKEN,
    ERROR_APPLICATION,
    ERROR_INVALID_REQUEST,
    FATAL_UNAUTHORIZED,
    Connection,
    Credentials,
    RpcError,
    bearer,
    visit,
)
from serving import wait_until
from wire import decode

# "nobody" only claims to be the administrator, and "stranger" has a good token but is on no list.
RPC_CALLERS = ("nobody", "stranger", "user", "admin", "server")
USERS, ADMINS, ADMINS_AND_SERVERS = {"user", "admin", "server"}, {"admin"}, {"admin", "server"}
RPCS = {
    "kudu.master.MasterService": [
        (USERS, "Ping ConnectToMaster GetMasterRegistration ListMasters ListTabletServers ListTables"),
        (USERS, "CreateTable AlterTable DeleteTable RecallDeletedTable IsCreateTableDone IsAlterTableDone"),
        (USERS, "GetTableSchema GetTableStatistics GetTableLocations GetTabletLocations"),
        (ADMINS, "RemoveMaster ChangeTServerState UnregisterTServer RefreshAuthzCache"),
        (ADMINS_AND_SERVERS, "AddMaster"),
    ],
    "kudu.tserver.TabletServerService": [
        (USERS, "Ping Write Scan ScannerKeepAlive SplitKeyRange"),
        (ADMINS_AND_SERVERS, "ListTablets Checksum"),
    ],
    "kudu.tserver.TabletServerAdminService": [(ADMINS_AND_SERVERS, "Quiesce")],
    "kudu.server.GenericService": [(USERS, "GetStatus ServerClock"), (ADMINS, "GetFlags SetFlag")],
    "kudu.consensus.ConsensusService": [
        (ADMINS_AND_SERVERS, "GetConsensusState GetLastOpId LeaderStepDown"),
        (ADMINS_AND_SERVERS, "ChangeConfig BulkChangeConfig UnsafeChangeConfig"),
    ],
    "nyala.NyalaService": [
        (USERS, "PutNote ListNotes MeasureTable MeasureColumn BoundRows GetClusterStatus AwaitChange Transact"),
        (ADMINS, "Decommission Forget"),
        (ADMINS_AND_SERVERS, "Maintain"),
    ],
    "kudu.transactions.TxnManagerService": [
        (USERS, "BeginTransaction CommitTransaction AbortTransaction GetTransactionState KeepTransactionAlive"),
    ],
    "nyala.FactsService": [(ADMINS_AND_SERVERS, "GetFacts")],
}

# "collector" has Prometheus's token, and "viewer" is in --webserver_acl.
WEB_CALLERS = ("nobody", "stranger", "user", "collector", "viewer", "admin")
ANYONE, COLLECTORS, VIEWERS = set(WEB_CALLERS), {"collector", "viewer", "admin"}, {"viewer", "admin"}
ROUTES = [
    (ANYONE, "/healthz /readyz /assets/* /ipki-ca-cert /ipki-ca-cert-pem /ipki-ca-cert-der"),
    (COLLECTORS, "/metrics /jsonmetricz /metrics_prometheus /prometheus"),
    (VIEWERS, "* / /tablet-servers /masters /tables /table /tablets /tablet /raft /tablet-consensus-status /disks"),
    (VIEWERS, "/scans /maintenance-manager /memz /mem-trackers /threadz /varz /logs"),
    (VIEWERS, "/api/* /api/access /api/server /api/tablets /api/tablet /api/disks /api/scans /api/maintenance"),
    (VIEWERS, "/api/memory /api/threads /api/flags /api/logs /api/own-history /api/history /api/metric-definitions"),
    (VIEWERS, "/api/servers /api/cluster /api/tables /api/table /api/dashboards /api/save-dashboard /api/health"),
    (VIEWERS, "/rpcz /tracing.html /tracing/json/* /api/start-trace /api/take-trace"),
    (VIEWERS, "/api/contact /api/vitals /api/holds"),
]
METRICS_TOKEN = "only-for-tests"

WANTED_RPCS = {(service, name): who for service in RPCS for who, names in RPCS[service] for name in names.split()}
WANTED_ROUTES = {path: who for who, paths in ROUTES for path in paths.split()}


class Site:
    def __init__(self, node, credentials):
        self.node, self.credentials = node, credentials
        self.tls, self.server_tls = credentials.trusting(), credentials.trusting()
        self.server_tls.load_cert_chain(*credentials.server_certificate())
        wait_until(lambda: self.get("/readyz", "nobody")[0] == 200, "the server is ready")
        self.listed = json.loads(self.get("/api/access", "admin")[2])

    def get(self, path, caller, body=None):
        token = METRICS_TOKEN if caller == "collector" else caller != "nobody" and self.credentials.bearer(caller)
        return visit(self.node.server, path, self.tls, bearer(token) if token else {}, body)

    def serves(self, pattern, caller):
        """Whether it gets past the guard. Many then lack a parameter."""
        path = "/" + pattern.replace("*", "something").removeprefix("/")
        code, _, text = self.get(path, caller)
        assert code != 401 or caller == "nobody", f"{caller} could not log in for {path}: {text}"
        return code not in (401, 403)

    def answers(self, rpc, caller):
        """Likewise. The request is empty, and so changes nothing."""
        address = self.node.address if rpc["port"] == "master" else self.node.tserver_address
        with contextlib.closing(Connection(address, self.server_tls if caller == "server" else self.tls)) as link:
            try:
                if caller == "nobody":
                    link.log_in(BY_SASL, b"admin")
                elif caller == "server":
                    link.log_in(BY_CERTIFICATE)
                else:
                    link.log_in(BY_TOKEN, self.credentials.token(caller))
                link.call(rpc["service"], rpc["method"])
            except RpcError as error:
                assert error.code in (FATAL_UNAUTHORIZED, ERROR_APPLICATION, ERROR_INVALID_REQUEST), (
                    rpc,
                    caller,
                    error,
                )
                return error.code != FATAL_UNAUTHORIZED
        return True


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audiences")
    credentials = Credentials(folder)
    flags = [
        f"--credentials={credentials.path}",
        "--user_acl=user,viewer",
        "--superuser_acl=admin",
        "--tserver_enforce_access_control",
        "--webserver_port=0",
        "--webserver_acl=viewer",
        f"--webserver_prometheus_token_cmd=echo {METRICS_TOKEN}",
    ]
    node = Node(folder / "db", "both", flags).start()
    with node.server:
        yield Site(node, credentials)


def test_every_rpc_has_an_entry_and_lets_in_just_those_callers(site):
    assert {(rpc["service"], rpc["method"]) for rpc in site.listed["rpcs"]} == WANTED_RPCS.keys()
    found, wanted = {}, {}
    for rpc in site.listed["rpcs"]:
        name = f"{rpc['service']}.{rpc['method']} on the {rpc['port']}"
        found[name] = {caller for caller in RPC_CALLERS if site.answers(rpc, caller)}
        wanted[name] = WANTED_RPCS[rpc["service"], rpc["method"]]
    assert found == wanted


def test_every_route_has_an_entry_and_lets_in_just_those_callers(site):
    paths = {route["path"] for route in site.listed["routes"]}
    assert paths == WANTED_ROUTES.keys()
    assert {path: {caller for caller in WEB_CALLERS if site.serves(path, caller)} for path in paths} == WANTED_ROUTES


@pytest.mark.parametrize("path", ["/assets/../logs", "/assets/%2e%2e/api/logs", "/healthz/../logs", "/healthz%00/logs"])
def test_a_public_route_leads_to_no_other(site, path):
    code, _, text = site.get(path, "nobody")
    assert code in (401, 404) or text == "OK"


def test_a_change_needs_a_login_too(site):
    body = json.dumps({"name": "theirs", "charts": []})
    assert [site.get("/api/save-dashboard", caller, body)[0] for caller in ("nobody", "user")] == [401, 403]
    assert "theirs" not in site.get("/api/dashboards", "admin")[2]


def test_another_site_cannot_use_an_administrators_browser(site):
    def status(path, origin):
        headers = {**bearer(site.credentials.bearer("admin")), "Sec-Fetch-Site": origin}
        return visit(site.node.server, path, site.tls, headers)[0]

    assert [status("/tracing/json/categories", origin) for origin in ("same-origin", "cross-site")] == [200, 403]
    assert status("/tables", "cross-site") == 200  # As by a link from another server's page.


def test_the_doctor_and_traces_are_for_administrators_and_hold_no_token(site):
    def run(command, user, *arguments, code=0):
        login = ["--credentials", site.credentials.file_of(user)]
        return run_nyala(command, f"kudu://{site.node.address}", *arguments, *login, code=code)

    assert "not in --superuser_acl" in run("doctor", "user", code=1).stderr
    run("doctor", "admin", "--seconds=0")
    site.get("/tracing/json/begin_recording?categories=*", "admin")
    with contextlib.closing(Connection(site.node.address, site.tls)) as link:
        link.log_in(BY_TOKEN, site.credentials.token("user"))
        link.call("kudu.master.MasterService", "ConnectToMaster")
        shown = [site.get(path, "admin")[2] for path in ("/tracing/json/end_recording", "/rpcz", "/api/logs")]
    assert "ConnectToMaster" in shown[0] and "username='user'" in shown[1]
    signature = decode(site.credentials.token("user"))[2][0]
    for secret in (site.credentials.bearer("admin"), signature.hex(), base64.b64encode(signature).decode()):
        assert secret not in "".join(shown)
