"""Debian's Prometheus, with the files in monitoring/, on a cluster of three."""

import contextlib
import json
import re
import subprocess
import tomllib
import urllib.parse
from pathlib import Path

import pytest
from clustering import serve_cluster
from conftest import ROOT
from ports import free_ports
from querying import psql
from scraping import AWKWARD_NAME, WORKLOAD_COUNTS, create, fetch, get, quoted, role_metrics, web_address, workload
from securing import Credentials
from serving import kudu, serve, wait_until

FILES = ROOT / "monitoring"
DASHBOARD = json.loads((FILES / "grafana-dashboard.json").read_text())


@pytest.fixture(scope="module")
def programs():
    return Path(subprocess.check_output([ROOT / "scripts/fetch-prometheus"], text=True).strip())


def promtool(programs, *arguments, text=None):
    command = [programs / "promtool", *arguments]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


class Prometheus:
    """It runs monitoring/prometheus.yml, with other targets and ten times as often."""

    def __init__(self, programs, folder, targets, files=None):
        config = (FILES / "prometheus.yml").read_text().replace("15s", "1500ms")
        config = re.sub(r"targets: .*", f"targets: {json.dumps(targets)}", config)
        for name, path in (files or {}).items():  # Those of the lines that are comments.
            config = re.sub(r"(?m)^    # ", "    ", config).replace(f"/etc/prometheus/{name}", str(path))
        (folder / "prometheus.yml").write_text(config.replace("alerts.yml", str(FILES / "alerts.yml")))
        self.address = f"127.0.0.1:{free_ports(1)[0]}"
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
        self.process = subprocess.Popen([programs / "prometheus", *flags, f"--web.listen-address={self.address}"])

    def is_ready(self):
        assert self.process.poll() is None
        with contextlib.suppress(OSError):
            return fetch(self.address, "/-/ready")[0] == 200

    def ask(self, path, **parameters):
        status, text = fetch(self.address, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, f"{parameters}: {text}"
        return json.loads(text)["data"]

    def numbers(self, query):
        return [float(row["value"][1]) for row in self.ask("query", query=query)["result"] if row["value"][1] != "NaN"]

    def alerts(self):
        found = self.ask("alerts")["alerts"]
        return {(alert["labels"]["alertname"], alert["labels"].get("instance"), alert["state"]) for alert in found}

    def close(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def watched(programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    with serve_cluster(folder, 3, "--sql_port=0") as cluster:
        cluster.sql(create(AWKWARD_NAME, 3, 3) + workload(AWKWARD_NAME) + create("busy", 3, 3))
        now = role_metrics(cluster.nodes[0].server, "master")["wall_clock"] << 12
        kudu("table", "set_extra_config", cluster.masters, "busy$changes", "nyala.consumer.c", now)
        targets = [web_address(node.server) for node in cluster.nodes]
        with contextlib.closing(Prometheus(programs, folder, targets)) as prometheus:
            wait_until(prometheus.is_ready, "Prometheus is ready")
            wait_until(lambda: prometheus.numbers("sum(up)") == [3], "all three are scraped")
            yield cluster, prometheus


def test_promtool_accepts_the_files(programs):
    result = promtool(programs, "check", "config", FILES / "prometheus.yml")
    assert result.returncode == 0 and "rules found" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize(("leads", "fires"), [("1x20", False), ("0x20", True), ("1 stale", True)])
def test_no_master_leads_also_when_none_is_left_to_say_so(programs, tmp_path, leads, fires):
    query = 'count(ALERTS{alertname="NyalaNoLeadingMaster", alertstate="firing"})'
    case = {
        "interval": "1m",
        "input_series": [{"series": "nyala_master_num_raft_leaders", "values": leads}],
        "promql_expr_test": [{"expr": query, "eval_time": "5m", "exp_samples": [{"labels": "{}", "value": 1}] * fires}],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(FILES / "alerts.yml")], "tests": [case]}))
    result = promtool(programs, "test", "rules", tmp_path / "test.yml")
    assert result.returncode == 0, result.stdout + result.stderr


def test_promtool_accepts_the_metrics(programs, watched):
    for node in watched[0].nodes:
        for path in ("/prometheus", "/prometheus?by=table"):
            result = promtool(programs, "check", "metrics", text=get(node.server, path))
            assert (result.returncode, result.stderr) == (0, ""), result.stderr
        # Kudu's names parse, but break conventions of style, for which promtool exits with 3.
        assert promtool(programs, "check", "metrics", text=get(node.server, "/metrics_prometheus")).returncode == 3


def test_it_scrapes_a_secured_server_with_its_token(programs, tmp_path):
    credentials, token = Credentials(tmp_path), tmp_path / "token"
    token.write_text("only-for-tests\n")
    flags = [f"--credentials={credentials.path}", f"--webserver_prometheus_token_cmd=cat {token}"]
    files = {"nyala-ca.pem": credentials.authority, "nyala.token": token}
    with (
        serve(tmp_path / "db", *flags) as server,
        contextlib.closing(Prometheus(programs, tmp_path, [web_address(server)], files)) as prometheus,
    ):
        wait_until(prometheus.is_ready, "Prometheus is ready")
        wait_until(lambda: prometheus.numbers("sum(up)") == [1], "it is scraped")
        assert prometheus.numbers("scrape_samples_scraped")[0] > 10


def test_it_has_the_counts_under_the_tables_name(watched):
    prometheus = watched[1]
    for name in ("rows_inserted", "rows_upserted", "rows_updated", "rows_deleted"):
        query = f"nyala_tablet_{name}_total{{table={json.dumps(AWKWARD_NAME)}}}"
        wait_until(lambda: prometheus.numbers(query) == [WORKLOAD_COUNTS[name]] * 3, query)  # noqa: B023


def test_rules_name_metrics_that_exist(watched):
    names = set(re.findall(r"\bnyala_\w+", (FILES / "alerts.yml").read_text()))
    assert len(names) > 15 and names <= set(watched[1].ask("label/__name__/values"))
    (group,) = watched[1].ask("rules")["groups"]
    assert [rule for rule in group["rules"] if rule["health"] == "err"] == []


def test_every_query_of_the_dashboard_returns_data(watched):
    cluster, prometheus = watched
    variables = [variable for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"]
    for variable in variables:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert prometheus.ask(f"label/{label}/values", **{"match[]": metric})
    everything = {variable["name"]: variable["allValue"] for variable in variables}
    one = {"server": web_address(cluster.nodes[0].server), "table": "busy"}
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert len(queries) > 40
    waiting = {
        re.sub(r"\$(\w+)", lambda name, choice=choice: {**choice, "__rate_interval": "1m"}[name[1]], query)
        for query in queries
        for choice in (everything, one)
    }

    def all_have_data():
        cluster.sql(
            f"UPSERT INTO busy SELECT range, 1 FROM range(100); SELECT sum(v) FROM busy, {quoted(AWKWARD_NAME)} a(x, y)"
        )
        psql(cluster.nodes[0].server, "SELECT sum(v) FROM busy", "ALTER TABLE busy SET TBLPROPERTIES ('seen' = 'yes')")
        waiting.difference_update([query for query in waiting if prometheus.numbers(query)])
        print(waiting)
        return not waiting

    wait_until(all_have_data, "every query has data")


def test_killing_a_server_fires_its_alert(watched):
    cluster, prometheus = watched
    victim = cluster.nodes[2]
    down = ("NyalaServerDown", web_address(victim.server), "firing")
    assert not any(name in (down[0], "NyalaTabletsUnderReplicated") for name, _, _ in prometheus.alerts())
    victim.kill()
    wait_until(lambda: down in prometheus.alerts(), "the alert fires")
    assert ("NyalaTabletsUnderReplicated", None, "pending") in prometheus.alerts()
    assert sum(name == down[0] for name, _, _ in prometheus.alerts()) == 1


def test_telegrafs_configuration_parses():
    config = tomllib.loads((FILES / "telegraf.conf").read_text())
    assert config["inputs"]["exec"][0]["tag_keys"] == ["table"] and config["outputs"]["wavefront"]
