"""Real Kudu and Nyala do the same work, and their metrics and traces are compared."""

import base64
import contextlib
import json
import re

import pytest
from browsing import OPENER
from conftest import BINARY, run_nyala
from diagnosing import encoded
from scraping import WORKLOAD_COUNTS, create, fetch, get, get_json, table_sums, values, web_address, workload
from serving import (
    REAL_KUDU_FLAGS,
    Server,
    kudu,
    kudu_environment,
    kudu_home,
    role_command,
    tablet_server_of,
    wait_until,
)

WEB_FLAGS = ["--webserver_enabled=true", "--webserver_interface=127.0.0.1", "--webserver_port=0"]
OF_BOTH_ROLES = {
    *("num_raft_leaders", "data_dirs_full", "data_dirs_failed", "data_dirs_space_available_bytes"),
    *("wal_dir_space_available_bytes", "memory_usage", "cpu_utime", "cpu_stime", "rpcs_queue_overflow"),
}
# What Wavefront's dashboard charts.
CHARTED = {
    "kudu.master": OF_BOTH_ROLES | {"handler_latency_kudu_master_MasterService_TSHeartbeat"},
    "kudu.tabletserver": OF_BOTH_ROLES
    | {"tablets_num_running", *(f"handler_latency_kudu_tserver_TabletServerService_{m}" for m in ("Write", "Scan"))},
    "tablet": {
        *("rows_inserted", "rows_updated", "rows_deleted", "rows_upserted", "on_disk_size", "on_disk_data_size"),
        *("all_transactions_inflight", "write_transactions_inflight"),
    },
    "table": {"live_row_count", "on_disk_size", "column_count", "schema_version"},
}


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    """Kudu's master and tablet server, and then Nyala's."""
    with contextlib.ExitStack() as servers:

        def start(programs, flags, environment):
            def start_role(role, flag):
                command = [*role_command(programs, role, folder / role), *flags, *WEB_FLAGS, flag]
                server = Server(command, folder / role, environment)
                servers.callback(server.kill)
                return server

            folder = tmp_path_factory.mktemp("side")
            master = start_role("master", "--default_num_replicas=1")
            tablet_server = start_role("tserver", f"--tserver_master_addrs={master.address}")
            tablet_server_of(master)
            run_nyala("sql", f"kudu://{master.address}", stdin=create("t") + workload("t"))
            wait_until(lambda: "1057" in get(master, "/metrics?types=table&metrics=live_row"), "the rows are reported")
            return master, tablet_server

        yield start(kudu_home() / "bin", REAL_KUDU_FLAGS, kudu_environment()), start(BINARY.parent, [], None)


def by_kind(server, query):
    """One entity of each kind."""
    return {e["id"] if e["type"] == "server" else e["type"]: e for e in get_json(server, f"/metrics?{query}")}


def shape(value):
    """The keys of an object and the types of its values."""
    return {key: shape(item) for key, item in value.items()} if isinstance(value, dict) else type(value)


@pytest.mark.parametrize(
    "query", ["", "compact=1", "level=info", "merge_rules=tablet|table|table_name&types=server,tablet"]
)
@pytest.mark.parametrize("role", [0, 1])
def test_entities_and_metrics_have_kudus_shape(sides, role, query):
    theirs, ours = (by_kind(side[role], query) for side in sides)
    assert set(ours) - {"directory"} == set(theirs)
    for kind, entity in theirs.items():
        assert shape(ours[kind]) == shape(entity)
        their_metrics, our_metrics = ({m["name"]: shape(m) for m in e["metrics"]} for e in (entity, ours[kind]))
        shared = their_metrics.keys() & our_metrics.keys()
        assert query or CHARTED[kind] <= shared
        assert shared and {name: our_metrics[name] for name in shared} == {name: their_metrics[name] for name in shared}


@pytest.mark.parametrize("role", [0, 1])
def test_a_name_of_kudus_has_its_kind_unit_and_level(sides, role):
    theirs, ours = (by_kind(side[role], "include_schema=1") for side in sides)
    for kind, entity in theirs.items():
        our_metrics = {metric["name"]: metric for metric in ours[kind]["metrics"]}
        for their in (metric for metric in entity["metrics"] if metric["name"] in our_metrics):
            our = our_metrics[their["name"]]
            assert their.keys() <= our.keys()
            facts = their.keys() & {"name", "type", "unit", "level"}
            assert {key: our[key] for key in facts} == {key: their[key] for key in facts}


def test_both_count_the_same(sides):
    def rows_scanned(master, tablet_server):
        before = table_sums(tablet_server, "t")["scanner_rows_returned"]
        kudu("table", "scan", master.address, "t")
        return table_sums(tablet_server, "t")["scanner_rows_returned"] - before

    assert [rows_scanned(*side) for side in sides] == [WORKLOAD_COUNTS["live_row_count"]] * 2
    theirs, ours = (table_sums(side[1], "t") for side in sides)
    for name in WORKLOAD_COUNTS.keys() & theirs.keys() | {"merged_entities_count_of_tablet"}:
        assert ours[name] == theirs[name], name


@pytest.mark.parametrize(
    "query",
    ["metrics=ROWS_INS", "metrics=rows_ins&attributes=table_name,T,x,y", "types=serv&metrics=raft_leaders", "ids=none"],
)
def test_filters_choose_the_same(sides, query):
    def chosen(server):
        entities = get_json(server, f"/metrics?{query}")
        return sorted((e["type"], e["attributes"].get("partition", ""), *values(e).items()) for e in entities)

    assert chosen(sides[1][1]) == chosen(sides[0][1])


def test_both_refuse_an_odd_list_of_attributes(sides):
    assert [fetch(web_address(side[1]), "/metrics?attributes=a")[0] for side in sides] == [400, 400]


@pytest.mark.parametrize("role", [0, 1])
def test_prometheus_lines_are_kudus(sides, role):
    def lines(server):
        text = re.sub(r"(?<=_)[0-9a-f]{32}", "ID", get(server, "/metrics_prometheus"))
        return {re.sub(r" [-+.e0-9]+$", "", line) for line in text.splitlines() if not line.startswith("# HELP")}

    def name_in(line):
        return re.search(r"kudu_\w+", line)[0]

    theirs, ours = (lines(side[role]) for side in sides)
    shared = set(map(name_in, theirs)) & set(map(name_in, ours))
    assert len(shared) > 60
    assert {line for line in ours if name_in(line) in shared} == {line for line in theirs if name_in(line) in shared}


def test_traces_and_calls_have_kudus_shape(sides):
    def observe(master, tablet_server):
        get(tablet_server, f"/tracing/json/begin_recording?{encoded(categoryFilter='*')}")
        run_nyala("sql", f"kudu://{master.address}", stdin=create("traced") + "INSERT INTO traced VALUES (1, 1)")
        status = json.loads(base64.b64decode(get(tablet_server, "/tracing/json/get_monitoring_status")))
        with OPENER.open(f"http://{web_address(tablet_server)}/tracing/json/end_recording") as reply:
            events = json.loads(reply.read().decode("latin-1"), strict=False)["traceEvents"]  # Kudu's is no UTF-8.
        keys = {phase: {key for event in events if event["ph"] == phase for key in event} for phase in "XSFsfM"}
        calls = get_json(tablet_server, "/rpcz")
        (write,) = (
            each for each in calls["sampled"]["methods"] if each["method_name"] == "kudu.tserver.WriteRequestPB"
        )
        return keys, status, calls, write["samples"][0]

    (their_keys, their_status, their_calls, theirs), (keys, status, calls, ours) = (observe(*side) for side in sides)
    for phase, wanted in their_keys.items():
        assert wanted and wanted - {"tts"} <= keys[phase] <= wanted | {"bp"}, phase
    assert shape(status) == shape(their_status)
    assert calls.keys() == their_calls.keys() and shape(calls["sampled"]) == shape(their_calls["sampled"])
    assert ours.keys() == theirs.keys() and ours["header"].keys() <= theirs["header"].keys()
    assert ours["header"]["remote_method"] == theirs["header"]["remote_method"]
    assert shape(ours["metrics"][0]).items() <= shape(theirs["metrics"][0]).items()


def test_the_doctor_and_the_tracer_know_kudu_for_what_it_is(sides):
    target = f"kudu://{sides[0][0].address}"
    for command in (["doctor", target], ["trace", target, "-"]):
        assert "is Kudu" in run_nyala(*command, code=1).stderr


def test_a_simple_dump_records_by_itself(sides):
    events = get_json(sides[1][1], "/tracing/json/simple_dump")["traceEvents"]
    assert "process_name" in {event["name"] for event in events}
    assert get(sides[1][1], "/tracing/json/end_recording") == "##ERROR##"
