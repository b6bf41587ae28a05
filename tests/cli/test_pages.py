"""The web pages and their facts, without a browser. browser/ has the tests that need one."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from browsing import ODD_NAME, Document, create_odd_table, facts, fetch, read_page, site_of
from clustering import kudu_cluster
from conftest import run_nyala
from scraping import create, role_metrics
from serving import serve, wait_until
from wire import call, describe_table, field

BEHIND_KNOX = {"X-Forwarded-Context": "/gateway/test"}
JSON = {"Content-Type": "application/json"}
CHART = {"title": "Rows", "combine": "sum", "series": [{"name": "rows_inserted"}]}
KUDUS_PATHS = {
    *("/", "/varz", "/logs", "/memz", "/mem-trackers", "/threadz", "/tables", "/table", "/tablet-servers"),
    *("/masters", "/tablets", "/tablet", "/tablet-consensus-status", "/scans", "/maintenance-manager"),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    flags = ["--webserver_port=0", "--webserver_private_key_password_cmd=hush"]
    with kudu_cluster(tmp_path_factory.mktemp("pages"), 1, 2, *flags) as running:
        create_odd_table(running.sql, 1)
        running.sql(
            "create table many (k int primary key) partition by hash (k) partitions 104 stored as kudu "
            "tblproperties ('kudu.num_tablet_replicas' = '1'); insert into many select * from range(1234)"
        )
        yield running


@pytest.fixture
def master(cluster):
    return cluster.nodes[0].server


@pytest.fixture
def tserver(cluster):
    return cluster.nodes[1].server


def kind_of(site, target):
    """Of the links that differ only in a tablet or in the order of a list, one is followed."""
    return site, re.sub(r"sort=[-\w]+|(?<=/tablet)(-consensus-status)?\?id=\w+", r"\1", target)


@pytest.mark.parametrize("headers", [{}, BEHIND_KNOX], ids=["plain", "knox"])
def test_every_link_leads_somewhere(cluster, master, headers):
    sites = {site_of(node.server) for node in cluster.nodes}
    base = "/KNOX-BASE" if headers else ""
    waiting, seen, reached = [(site_of(master), "/")], set(), set()
    while waiting:
        site, target = waiting.pop()
        status, fields, text = fetch(site + target, headers)
        assert status == 200, site + target
        reached.add((site, urlsplit(target).path))
        if fields.get_content_type() != "text/html":
            continue
        page = Document(text)
        assert "unsafe" not in fields["Content-Security-Policy"]
        assert "img" not in page.tags and "<script>" not in text
        assert not [pair for pair in page.attributes if re.match("on|style", pair[0]) or "alert" in (pair[1] or "")]
        for url in page.urls + [value for name, value in page.attributes if name.startswith("data-") and "/" in value]:
            other = re.match(r"http://127\.0\.0\.1:\d+", url)
            assert other[0] in sites - {site} if other else url.startswith(f"{base}/"), url
            link = (other[0], url[other.end() :]) if other else (site, url.removeprefix(base))
            assert (
                "KNOX" not in link[1] and not {"scheme", "host", "port"} & dict(parse_qsl(urlsplit(url).query)).keys()
            )
            if url in page.urls and kind_of(*link) not in seen:
                seen.add(kind_of(*link))
                waiting.append(link)
    assert {site for site, _ in reached} == sites
    assert {path for site, path in reached if site != site_of(master)} >= KUDUS_PATHS


def test_names_stay_text(cluster, master):
    assert ODD_NAME in [row[0] for row in read_page(master, "/tables").rows]
    page = read_page(master, f"/table?id={quote(ODD_NAME)}")
    assert page.text.count(ODD_NAME) == 5  # The table's name and comment, and a column's name, default and comment.
    hosted = [row[1] for node in cluster.nodes[1:] for row in read_page(node.server, "/tablets").rows]
    assert hosted.count(ODD_NAME) == 2
    status, _, text = fetch(f"{site_of(master)}/table?id=%3Cimg%3E%FF")
    assert status == 404 and "<img>" in Document(text).text and "img" not in Document(text).tags


def test_values_in_links_are_encoded_except_behind_knox(master):
    assert "/KNOX-BASE/" in read_page(master, "/memz", {"X-Forwarded-Context": ""}).urls
    assert "/varz?q=flush%20mb&sort=name" in read_page(master, "/varz?q=flush+mb").urls
    assert "/KNOX-BASE/varz?q=flush mb&sort=name" in read_page(master, "/varz?q=flush+mb", BEHIND_KNOX).urls
    assert "/KNOX-BASE/logs?q=http   &sort=time" in read_page(master, "/logs?q=http://", BEHIND_KNOX).urls


def test_lists_are_filtered_sorted_and_cut(tserver):
    def partitions(query):
        rows = read_page(tserver, f"/table?id=many&{query}").rows
        return [int(re.search(r"\d+$", row[1])[0]) for row in rows if re.fullmatch("[0-9a-f]{32}", row[0])]

    assert partitions("") == list(range(100))
    assert partitions("page=2") == partitions("page=99999999999999999999999") == [100, 101, 102, 103]
    assert partitions("sort=-partition&page=2") == [3, 2, 1, 0]
    assert partitions("sort=nothing&page=x") == list(range(100))
    assert partitions(f"q=HEALTHY+{facts(tserver, 'table?id=many')['tablets'][7]['id']}") == [7]
    assert partitions("q=no-such-thing") == []


def test_facts_agree_with_the_workload(cluster, tserver):
    wait_until(lambda: facts(tserver, "cluster")["rows"] == 1234, "the master has heard of all rows")
    wait_until(lambda: facts(tserver, "health")["verdict"] == "healthy", "it is healthy")
    health = facts(tserver, "health")
    assert (health["table_count"], health["tablet_count"]) == (2, 106)
    ports = [int(server["name"].split(":")[1]) for server in health["servers"]]
    assert ports == sorted(ports)
    replicas = [replica for node in cluster.nodes for replica in facts(node.server, "tablets")["tablets"]]
    assert len(replicas) == 106 and sum(replica["rows"] for replica in replicas) == 1234
    assert [row[4] for row in read_page(tserver, "/tables?q=many").rows] == ["1,234"]
    (disk,) = facts(tserver, "disks")["disks"]
    assert (disk["path"], disk["tablets"]) == (str(tserver.directory), len(facts(tserver, "tablets")["tablets"]))
    lines = facts(tserver, "logs")["lines"]
    assert tserver.log.splitlines()[0] == "{time} {level}: {message}".format(**lines[0])


def test_flags_hide_secrets(master):
    lines = fetch(f"{site_of(master)}/varz?raw")[2].splitlines()
    assert f"--fs_wal_dir={master.directory}" in lines and "--webserver_private_key_password_cmd=<redacted>" in lines


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/tablet", 400, "id must be 32 hexadecimal digits"),
        (f"/tablet?id={'a' * 32}", 404, "has no replica"),
        ("/table?id=none", 404, "does not exist"),
        ("/nothing", 404, "no such page"),
        ("/api/nothing", 404, "no topic"),
        ("/assets/../logs", 404, "no such file"),
    ],
)
def test_bad_requests_are_explained(tserver, path, status, words):
    found, _, text = fetch(site_of(tserver) + path)
    assert found == status and words in text


def save(server, name, charts, headers=JSON):
    body = json.dumps({"name": name, "charts": charts}).encode()
    status, _, text = fetch(f"{site_of(server)}/api/save-dashboard", headers, body)
    return status, text


def test_dashboards_are_shared_and_bounded(master, tserver):
    names = [ODD_NAME, *map(str, range(31))]
    assert all(save(tserver, name, [CHART])[0] == 200 for name in names)
    assert {"name": ODD_NAME, "charts": [CHART]} in facts(master, "dashboards")["dashboards"]
    assert save(master, "one more", [CHART]) == (400, "a cluster keeps 32 dashboards at most: delete one\n")
    assert save(master, ODD_NAME, [CHART, CHART])[0] == 200
    assert all(save(master, name, None)[0] == 200 for name in names)
    assert facts(tserver, "dashboards")["dashboards"] == []


@pytest.mark.parametrize(
    ("name", "charts", "headers", "status", "words"),
    [
        ("a", [CHART], {"Content-Type": "text/plain"}, 403, "application/json"),
        ("a", [CHART], {"Content-Type": "text/plain; application/json"}, 403, "application/json"),
        ("a", [CHART], {**JSON, "Sec-Fetch-Site": "cross-site"}, 403, "another site"),
        ("a", [CHART], {**JSON, "Sec-Fetch-Site": "same-site"}, 403, "another site"),
        ("", [CHART], JSON, 400, "name"),
        ("a" * 201, [CHART], JSON, 400, "200"),
        ("a\0", [CHART], JSON, 400, "JSON"),
        ("a", "charts", JSON, 400, "must be a list"),
        ("a", [CHART] * 65, JSON, 400, "64"),
        ("a", [CHART, {"title": "x", "series": []}], JSON, 400, "chart 2"),
        ("a", [{"title": "x", "series": [{"name": "a&host=b"}]}], JSON, 400, "no metric"),
        ("a", [{**CHART, "section": "x" * 40000}], JSON, 400, "32768 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_dashboards_are_refused(master, name, charts, headers, status, words):
    found, text = save(master, name, charts, headers)
    assert found == status and words in text
    assert facts(master, "dashboards")["dashboards"] == []


def test_get_saves_nothing(master):
    status, fields, _ = fetch(f"{site_of(master)}/api/save-dashboard?name=a", JSON)
    assert (status, fields["Allow"]) == (405, "POST")


def test_a_dashboard_outlasts_its_server(tmp_path):
    with serve(tmp_path / "db") as server:
        assert save(server, "mine", [CHART])[0] == 200
        wait_until(lambda: facts(server, "health")["verdict"] == "healthy", "it is healthy")
        server.kill()
    run_nyala("sql", tmp_path / "db", "show tables")
    with serve(tmp_path / "db") as server:
        assert facts(server, "dashboards")["dashboards"] == [{"name": "mine", "charts": [CHART]}]


def test_an_open_scanner_is_listed(tmp_path):
    with serve(tmp_path / "db") as server:
        run_nyala("sql", f"kudu://{server.address}", "create table t (k bigint primary key); insert into t values (1)")
        tablet, columns = describe_table(server.address, b"t")
        assert read_page(server, "/scans").rows == []
        without_rows = field(2, field(1, tablet) + field(4, columns["k"])) + field(4, 0)
        call(
            facts(server, "server")["tablet_server_address"], b"kudu.tserver.TabletServerService", b"Scan", without_rows
        )
        (row,) = read_page(server, "/scans").rows
        assert (row[0], row[1], row[3:6]) == (tablet.decode(), "t", ["idle", "1", "1"])


def test_a_failed_disk_is_named(tmp_path):
    directories = f"--fs_data_dirs={tmp_path}/a,{tmp_path}/b"
    with serve(tmp_path / "db", directories):
        pass
    shutil.rmtree(tmp_path / "b")
    with serve(tmp_path / "db", directories) as server:
        assert f"Needs attention{tmp_path}/b has failed on {server.address}" in read_page(server, "/").text
        worst = read_page(server, "/disks").rows[0]
        assert worst[0].startswith(f"{tmp_path}/b") and worst[1] == "failed"


def test_a_new_table_is_starting_and_not_unavailable(tmp_path):
    with kudu_cluster(tmp_path, 1, 1, "--webserver_port=0") as cluster, ThreadPoolExecutor() as pool:
        master, holder = cluster.nodes[0].server, cluster.nodes[1]
        holder.pause()
        creation = pool.submit(cluster.sql, create("new", 4))
        try:
            (table,) = wait_until(lambda: facts(master, "tables")["tables"], "the table is in the catalog")
            counted = role_metrics(master, "master")["tablets_unavailable"]
        finally:
            holder.resume()
        assert (table["condition"], table["starting_tablets"], table["unavailable_tablets"]) == ("starting", 4, 0)
        assert counted == 0
        creation.result()
        wait_until(lambda: facts(master, "cluster")["healthy_tablets"] == 4, "its tablets run")


def test_health_names_what_is_wrong(cluster, master, tserver):
    """The last to use the cluster, which it takes apart."""

    def problems():
        return [problem["text"] for problem in facts(tserver, "health")["problems"]]

    lost = len(facts(cluster.nodes[2].server, "tablets")["tablets"])
    cluster.nodes[2].kill()
    expected = [f"{lost} tablets are unavailable", f"{cluster.nodes[2].address} is down"]
    wait_until(lambda: problems() == expected, "the server is found down")
    assert "Unavailable" in read_page(master, "/").text
    assert not any(
        url.startswith(site_of(cluster.nodes[2].server)) for url in read_page(master, "/tablet-servers").urls
    )

    cluster.nodes[0].kill()
    assert problems()[0].startswith("The catalog is unavailable")
    assert fetch(f"{site_of(tserver)}/tables")[0] == 503
    assert len(read_page(tserver, "/tablets").rows) == 106 - lost
