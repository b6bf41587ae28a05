"""Traces, /rpcz and the log of slow calls."""

import base64
import gzip
import json
import re
import signal
import subprocess
import threading

import pytest
from browsing import OPENER
from clustering import Cluster, serve_cluster
from conftest import BINARY, run_nyala
from diagnosing import WRITE_STAGES, encoded, passages, writes_in
from disks import SpreadNode
from scraping import fetch, get, get_json, table_sums, web_address
from serving import serve, wait_until

SECRET = "a-row-that-no-trace-may-show"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("traced") / "db") as running:
        run_nyala("sql", running.directory, "create table t (k string primary key)")
        yield running


def write(server):
    run_nyala("sql", server.directory, f"upsert into t values ('{SECRET}'); select * from t where k = '{SECRET}'")


def action(server, name):
    return get(server, f"/tracing/json/{name}")


def is_recording(server):
    return json.loads(base64.b64decode(action(server, "get_monitoring_status")))["isMonitoring"]


def test_a_recording_has_a_writes_stages_and_none_of_its_rows(server):
    assert action(server, f"begin_recording?{encoded(categoryFilter='*')}") == ""
    write(server)
    assert is_recording(server) and 0 < float(action(server, "get_buffer_percent_full")) < 1
    text = action(server, "end_recording")
    assert not is_recording(server)
    assert SECRET not in text + get(server, "/rpcz?include_traces=1")
    events = json.loads(text)["traceEvents"]
    assert all({"cat", "name", "ph", "pid", "tid", "ts", "args"} <= event.keys() for event in events)
    assert {event["tid"] for event in events} - {0} == {e["tid"] for e in events if e["name"] == "thread_name"}
    (call,) = writes_in(events)
    assert list(call["stages"]) == ["receive", *WRITE_STAGES, "handle"]
    assert sum(call["stages"].values()) == call["ts"] - call["start"]
    assert re.match(r"\d{4} \d\d:\d\d:\d\d\.\d{6} \(\+ *\d+us\) \S+\] receive\n", call["args"]["trace"])


def test_monitoring_is_filtered_captured_and_compressed(server):
    action(server, f"begin_monitoring?{encoded(categoryFilter='rpc*,log,-rpc_call')}")
    write(server)
    captured = json.loads(action(server, "capture_monitoring"))["traceEvents"]
    assert {event["cat"] for event in captured} == {"__metadata", "rpc", "log"} and is_recording(server)
    with OPENER.open(f"http://{web_address(server)}/tracing/json/end_recording_compressed") as reply:
        ended = json.loads(gzip.decompress(reply.read()))["traceEvents"]
    assert all(event in ended for event in captured)
    assert {"rpc", "rpc_call", "log", "consensus", "tablet"} <= set(json.loads(action(server, "categories")))


@pytest.mark.parametrize(
    "query", ["", "!!", "e30", "%ff", encoded(categoryFilter=7), encoded(categoryFilter="x" * 300), "W1tb" * 9000]
)
def test_bad_options_start_nothing(server, query):
    assert action(server, f"begin_recording?{query}") == action(server, "end_recording") == "##ERROR##"


def test_the_commands_topics_start_nothing_on_get(server):
    assert fetch(web_address(server), "/api/start-trace?duration_ms=1000")[0] == 405 and not is_recording(server)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["-", "--seconds=0"], 2, "--seconds must be from 1 to 3600"),
        (["-", "--categories=nothing"], 2, "must select some category"),
        (["/dev/null/trace"], 1, "cannot write /dev/null/trace"),
    ],
)
def test_the_command_explains_its_errors(server, arguments, code, words):
    assert words in run_nyala("trace", server.directory, *arguments, code=code).stderr and not is_recording(server)


def test_the_command_needs_a_server(db):
    assert f"no server holds {db}" in db.run("trace", "-", code=1).stderr


def has_applied_a_write(server):
    return {"rows_inserted": 1, "all_transactions_inflight": 0}.items() <= table_sums(server, "t").items()


def test_one_write_is_followed_across_three_servers(tmp_path):
    with serve_cluster(tmp_path, 3) as cluster:
        cluster.sql("create table t (k string primary key) tblproperties ('kudu.num_tablet_replicas' = '3')")
        command = [BINARY, "trace", cluster.target, tmp_path / "trace.json", "--seconds=600"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tracer:
            try:
                assert tracer.stderr.readline().startswith("Recording")
                cluster.sql(f"insert into t values ('{SECRET}')")
                wait_until(lambda: all(has_applied_a_write(node.server) for node in cluster.nodes), "all have the row")
            finally:
                tracer.send_signal(signal.SIGTERM)
            summary = tracer.stdout.read()
        assert tracer.returncode == 0 and not any(is_recording(node.server) for node in cluster.nodes)
    text = (tmp_path / "trace.json").read_text()
    assert SECRET not in text
    events = json.loads(text)["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert sorted(names.values()) == sorted(node.address for node in cluster.nodes)

    (call,) = [each for each in writes_in(events) if "index" in each["args"]]
    entry = {key: call["args"][key] for key in ("tablet_id", "index")}
    own = [event for event in events if entry.items() <= event["args"].items()]
    assert set(WRITE_STAGES) <= call["stages"].keys()
    followers = {each["pid"]: list(each["stages"]) for each in passages(own) if each["name"] == "follow"}
    assert followers == dict.fromkeys(names.keys() - {call["pid"]}, WRITE_STAGES[2:])
    starts = {event["id"]: event for event in reversed(own) if event["ph"] == "s"}
    flows = [(starts[event["id"]], event) for event in own if event["ph"] == "f"]
    assert all(call["start"] <= start["ts"] <= end["ts"] for start, end in flows)
    assert {(start["pid"], end["pid"]) for start, end in flows} == {
        (by, pid) for pid in names for by in (call["pid"], pid)
    }

    assert f"as entry {entry['index']} of tablet {entry['tablet_id']}" in summary
    assert f"{names[call['pid']]}, leader: receive" in summary and summary.count(", follower: log") == 2


def test_a_write_that_waits_for_its_disk_shows_in_rpcz_and_the_log(tmp_path):
    with Cluster(tmp_path.resolve()) as cluster:
        cluster.new_node("master", "--default_num_replicas=1").start()
        flags = [f"--tserver_master_addrs={cluster.masters}", "--rpc_duration_too_long_ms=200"]
        node = SpreadNode(cluster.folder / "spread", flags)
        cluster.nodes.append(node.start())
        cluster.await_health()
        cluster.sql("create table t (k string primary key); insert into t values ('first')")
        node.set_rule("".join(f"hang 0 sync {wal}\n" for wal in node.wals))
        writer = threading.Thread(target=cluster.sql, args=[f"insert into t values ('{SECRET}')"])
        writer.start()

        def stuck():
            connections = get_json(node.server, "/rpcz?include_traces=1")["running"]["inbound_connections"]
            calls = [call for connection in connections for call in connection.get("calls_in_flight", [])]
            return [call for call in calls if call["micros_elapsed"] > 1_200_000]

        try:
            (call,) = wait_until(stuck, "the write has waited")
        finally:
            node.mend()
            writer.join()
        assert call["header"]["remote_method"]["method_name"] == "Write" and call["trace_buffer"].endswith("decode\n")
        lines = re.findall(
            r"slow call: Write from \S+ to tablet \w{32} took (\d+) ms .* log ([\d.]+) ms, repl", node.log
        )
        assert 1000 < float(lines[-1][1]) <= int(lines[-1][0]) + 1 and SECRET not in node.log
        methods = {each["method_name"]: each for each in get_json(node.server, "/rpcz")["sampled"]["methods"]}
        slowest = methods["kudu.tserver.WriteRequestPB"]["samples"][-1]
        assert slowest["duration_ms"] == int(lines[-1][0])
        assert max(slowest["metrics"], key=lambda metric: metric["value"])["key"] == "log_us"
