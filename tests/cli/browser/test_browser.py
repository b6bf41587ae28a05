"""Drives Chromium through the pages of a three-node cluster, directly and through Apache Knox.

With NYALA_SCREENSHOTS=FOLDER it also saves a picture of each page, in light and dark."""

import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from browsing import ODD_NAME, create_odd_table, facts, site_of, web_port
from clustering import serve_cluster
from knox import run_knox
from querying import psql

playwright = pytest.importorskip("playwright.sync_api", reason="`scripts/check browser` installs it")
expect = playwright.expect
expect.set_options(timeout=60000)

PAGES = {
    *("/", "/tablet-servers", "/masters", "/tables", "/table", "/tablets", "/tablet", "/raft", "/disks", "/scans"),
    *("/tablet-consensus-status", "/maintenance-manager", "/memz", "/mem-trackers", "/threadz", "/varz", "/logs"),
    "/tracing.html",
}
CHART_COUNT = 39
PIXELS_IN_COLOR = """canvas => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    const isInColor = (red, at) => at % 4 === 0 && pixels[at + 3] > 100 && Math.abs(red - pixels[at + 2]) > 60;
    return pixels.filter(isInColor).length;
}"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    flags = ["--webserver_port=0", "--metrics_history_step_sec=1", "--sql_port=0"]
    with serve_cluster(tmp_path_factory.mktemp("cluster"), 3, *flags) as running:
        create_odd_table(running.sql, 3)
        running.sql("create table orders (k int primary key, v int) partition by hash (k) partitions 120")
        running.await_health()
        yield running


@pytest.fixture(scope="module")
def knox(cluster, tmp_path_factory):
    with run_knox(tmp_path_factory.mktemp("knox"), web_port(cluster.nodes[0].server)) as service:
        yield service


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


class Visit:
    """A tab, which notes all that goes wrong in it."""

    def __init__(self, page, cluster, knox):
        self.page, self.cluster, self.knox, self.faults = page, cluster, knox, []
        self.allowed = (f"{knox}/",) if knox else tuple(f"{site_of(node.server)}/" for node in cluster.nodes)
        page.on("console", lambda message: message.type in ("error", "warning") and self.note(message.text))
        page.on("pageerror", self.note)
        page.on("response", lambda response: response.ok or self.note(f"{response.status} from {response.url}"))
        page.on("request", lambda request: request.url.startswith(self.allowed) or self.note(f"asked {request.url}"))
        page.on("dialog", self.answer)

    def note(self, fault):
        self.faults.append(f"{self.page.url}: {fault}")

    def answer(self, dialog):
        if dialog.type == "alert":
            self.note("a name ran as a script")
        dialog.accept()

    def open(self, path, node=0):
        server = self.cluster.nodes[node].server
        by_knox = f"{self.knox}{path}?scheme=http&host=127.0.0.1&port={web_port(server)}"
        self.page.goto(by_knox if self.knox else site_of(server) + path)

    def place_of(self, url):
        """The port of the server that it leads to, the path there, and the other parameters."""
        parts = urlsplit(url)
        query = parse_qs(parts.query)
        port = int(query.pop("port")[0]) if self.knox else parts.port
        return port, parts.path.removeprefix(urlsplit(self.knox or "").path), query

    def chart(self, title):
        return self.page.locator(".chart", has=self.page.get_by_role("heading", name=title, exact=True))

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def add_chart(self, metric, title):
        self.click("Add chart")
        self.page.fill("#metric-filter", metric)
        self.page.select_option("#metric", metric)
        self.page.fill("#chart-title", title)
        self.page.select_option("#combine", "sum")
        self.photograph("add-chart")
        self.click("Add")

    def photograph(self, name):
        if (folder := os.environ.get("NYALA_SCREENSHOTS")) and not self.knox:
            for scheme in ("dark", "light"):
                self.page.emulate_media(color_scheme=scheme)
                self.page.screenshot(path=Path(folder) / f"{name}-{scheme}.png")


@pytest.fixture(params=["direct", "knox"])
def visit(request, browser, cluster):
    knox = request.getfixturevalue("knox") if request.param == "knox" else None
    with browser.new_context(viewport={"width": 1360, "height": 860}) as context:
        context.set_default_timeout(60000)
        tab = Visit(context.new_page(), cluster, knox)
        yield tab
        assert tab.faults == []


def test_every_page_of_every_server(visit, cluster):
    """Each kind of page is shown on each server. Each other kind of link is fetched."""
    visit.open("/")
    waiting, shown, fetched = [visit.page.url], set(), set()
    while waiting:
        url = waiting.pop()
        assert url.startswith(visit.allowed), url
        port, path, query = visit.place_of(url)
        kind = (port, path, str(query.get("sort")), "page" in query)
        if kind in fetched:
            continue
        fetched.add(kind)
        reply = visit.page.request.get(url)
        assert reply.ok, url
        if (port, path) in shown or not reply.headers["content-type"].startswith("text/html"):
            continue
        shown.add((port, path))
        visit.page.goto(url)
        expect(visit.page.locator(".menu summary")).to_have_text(
            next(node.address for node in cluster.nodes if web_port(node.server) == port)
        )
        expect(visit.page.locator(".menu")).to_have_css("position", "sticky")
        if path == "/":
            expect(visit.page.locator(".chart canvas")).to_have_count(CHART_COUNT)
        expect(visit.page.locator("img, .failure:visible")).to_have_count(0)
        if port == web_port(cluster.nodes[0].server):
            visit.photograph(path.strip("/") or "dashboard")
        waiting += visit.page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
    assert shown >= {(web_port(node.server), path) for node in cluster.nodes for path in PAGES}


def test_an_odd_name_stays_text(visit):
    page = visit.page
    visit.open("/")
    expect(page.locator("#table option")).to_have_count(3)
    assert ODD_NAME in page.locator("#table option").all_text_contents()
    visit.open("/tables")
    page.locator("tbody a", has_text="alert").click()
    assert page.locator("h1 .text").text_content() == ODD_NAME
    assert page.locator("main").text_content().count(ODD_NAME) == 5
    page.locator("a.chip.leader").first.click()
    assert page.locator("dd a").first.text_content() == ODD_NAME


def test_lists_follow_the_filter_and_the_cluster(visit, cluster):
    page, rows = visit.page, visit.page.locator("tbody tr")
    visit.open("/tablets")
    expect(rows).to_have_count(100)
    page.get_by_role("link", name="Next").click()
    expect(rows).to_have_count(22)
    page.fill("#filter", '<script> "><img é &amp;')
    expect(rows).to_have_count(2)
    page.get_by_role("link", name="Partition").click()
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("Partition")
    expect(rows).to_have_count(2)

    visit.open("/tables")
    cluster.sql("create table later (k int primary key)")
    expect(rows.filter(has_text="later")).to_have_count(1)
    cluster.sql("drop table later purge")
    expect(rows.filter(has_text="later")).to_have_count(0)


def test_charts_show_the_workload(visit, cluster):
    page = visit.page
    visit.open("/")
    expect(page.locator(".verdict h2")).to_have_text("Healthy")
    visit.click("1 min")
    cluster.sql("alter table orders set tblproperties ('seen' = 'yes')")
    cluster.sql("upsert into orders select range, 1 from range(5000); select sum(v) from orders")
    psql(cluster.nodes[0].server, "select sum(v) from orders")
    for title in "Servers up", "Engines up":
        expect(visit.chart(title).locator("b")).to_have_text(["3", "3"])
    busy = page.locator(".chart", has_not_text="Wait for")  # No write or query has had to.
    expect(busy.locator(".badge, .idle")).to_have_count(0)
    for chart in busy.all():
        assert chart.locator("canvas").evaluate(PIXELS_IN_COLOR) > 0, chart.text_content()


def test_charts_are_filtered_by_server_and_table(visit, cluster):
    page = visit.page
    cluster.sql("upsert into orders select range, 1 from range(5000)")
    visit.open("/")
    replicas = visit.chart("Replicas per server").locator("b")
    expect(replicas).to_have_text(["122"] * 3)
    visit.click("Clone")
    visit.add_chart("live_row_count", "Live rows")
    rows = visit.chart("Live rows").locator("b")
    expect(rows).to_have_text("15k")
    for node in cluster.nodes:
        page.select_option("#server", label=node.address)
        expect(rows).to_have_text("5k")
        expect(visit.chart("Servers up").locator("b")).to_have_text(["3", "3"])
    for name, count in ((ODD_NAME, "0"), ("orders", "5k")):
        page.select_option("#table", facts(cluster.nodes[0].server, f"table?id={quote(name)}")["id"])
        expect(rows).to_have_text(count)
    visit.click("Cancel")
    page.reload()
    expect(replicas).to_have_text(["122"])
    expect(visit.chart("Write time").locator(".badge")).to_have_text("all tables")


def test_a_dashboard_is_cloned_extended_and_saved(visit, cluster):
    page, name = visit.page, '<img src=x> "mine" é & co'
    visit.open("/")
    expect(page.locator(".chart")).to_have_count(CHART_COUNT)
    visit.click("Clone")
    visit.chart("Host disk").get_by_role("button", name="Remove").click()
    visit.add_chart("is_leader", name)
    page.fill("#name", "Overview")
    visit.click("Save")
    expect(page.locator("#notice")).to_contain_text("another dashboard has that name")
    page.fill("#name", name)
    visit.click("Save")
    expect(page.locator("#viewing")).to_be_visible()

    visit.open("/", node=2)
    page.select_option("#board", name)
    expect(visit.chart(name).locator("b")).to_have_text("122")
    expect(visit.chart("Host disk")).to_have_count(0)
    visit.click("Edit")
    visit.click("Delete")
    expect(page.locator("#board option")).to_have_text(["Overview"])
    assert facts(cluster.nodes[1].server, "dashboards")["dashboards"] == []


def test_every_metric_can_be_charted(visit, cluster):
    visit.open("/")
    expect(visit.page.locator(".chart")).to_have_count(CHART_COUNT)
    visit.click("Clone")
    visit.click("Add chart")
    names = [metric["name"] for metric in facts(cluster.nodes[0].server, "metric-definitions")]
    expect(visit.page.locator("#metric option")).to_have_text(names)
    visit.page.fill("#metric-filter", "TSHeartbeat")
    visit.page.select_option("#field", "p99")
    visit.click("Add")
    expect(visit.page.locator(".chart").first.locator(".legend")).to_contain_text(re.compile(r"\d [µm]s"))


def test_a_trace_is_recorded_shown_and_saved(visit, cluster):
    page = visit.page
    visit.open("/tracing.html")
    visit.click("Record")
    expect(page.locator("#progress")).to_contain_text("Recording")
    cluster.sql("upsert into orders select range, 1 from range(5000)")
    visit.click("Stop")
    for name in ("replication", "write and sync"):
        expect(page.locator("#results")).to_contain_text(name)
    visit.photograph("trace")
    with page.expect_download() as download:
        visit.click("Download")
    events = json.loads(Path(download.value.path()).read_text())["traceEvents"]
    assert "apply" in {event["name"] for event in events}


def test_the_theme_is_remembered(visit):
    def is_dark():
        return int(re.search(r"\d+", visit.page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    visit.open("/memz")
    assert not is_dark()
    visit.click("Light or dark")
    visit.open("/logs")
    assert is_dark()


def test_a_page_says_when_it_is_cut_off(visit):
    visit.open("/memz")
    visit.page.context.set_offline(True)
    expect(visit.page.locator("#pulse")).to_have_text("No answer")
    visit.page.context.set_offline(False)
    expect(visit.page.locator("#pulse")).to_have_text("Live")
    visit.faults = [fault for fault in visit.faults if "ERR_INTERNET_DISCONNECTED" not in fault]


def test_a_dead_server_shows_at_a_glance(visit, cluster):
    page = visit.page
    spared = next(
        server for server in facts(cluster.nodes[0].server, "servers")["servers"] if server["catalog_role"] == "leader"
    )
    victim = next(node for node in cluster.nodes[1:] if node.id != spared["id"])
    visit.open("/")
    expect(visit.chart("Servers up").locator("b")).to_have_text(["3", "3"])
    victim.kill()
    expect(page.locator(".verdict li")).to_have_text([f"{victim.address} is down", "122 tablets are under-replicated"])
    expect(page.locator(".verdict h2")).to_have_text("Needs attention")
    expect(visit.chart("Servers up").locator("b")).to_have_text(["2", "2"])
    visit.photograph("server-down")
    victim.start()
    expect(page.locator(".verdict h2")).to_have_text("Healthy")
    cluster.await_health()
