"""`nyala changes`, on a directory, a server and a cluster."""

import base64
import contextlib
import csv
import io
import json
import random
import signal
import subprocess
import time

import pytest
from clustering import serve_cluster
from conftest import BINARY, Database
from serving import serve, wait_until
from targets import Served

CREATE = "create table t (k int primary key, v string, n int) partition by hash partitions 3"


@pytest.fixture(params=["embedded", "served"])
def target(request, db):
    with serve(db.path) if request.param == "served" else contextlib.nullcontext():
        yield db


def changes(db, *options, table="t"):
    return [json.loads(line) for line in db.run("changes", table, *options).stdout.splitlines()]


def brief(events):
    return [(event["op"], event["before"], event["after"]) for event in events]


def replay(rows, events, key="k"):
    """Checks each event against the rows so far, so that one that is lost or repeated shows."""
    for event in events:
        if event["op"] != "schema":
            row = event["before"] or event["after"]
            assert rows.pop(row[key], None) == event["before"], event
            if event["after"]:
                rows[row[key]] = event["after"]
    return rows


def table_rows(db):
    return {row["k"]: row for row in db.objects("select * from t")}


def churn(db, seed, statements=12):
    rng = random.Random(seed)
    script = []
    for _ in range(statements):
        low = rng.randrange(60)
        script.append(
            rng.choice(
                [
                    f"upsert into t select i, 'v{rng.random()}', i from range({low}, {low + 9}) r(i)",
                    f"update t set n = n + 1 where k between {low} and {low + 15}",
                    f"delete from t where k between {low} and {low + 4}",
                ]
            )
        )
    db.sql(";".join(script))


class Follower(contextlib.AbstractContextManager):
    def __init__(self, db, folder, *options):
        self.path = folder / f"follower-{time.monotonic_ns()}"
        with self.path.open("w") as output:
            command = [BINARY, "changes", str(db), "t", "--follow", *options]
            self.process = subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True)

    @property
    def events(self):
        text = self.path.read_text()
        return [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]

    def wait_for(self, condition):
        def is_so():
            assert self.process.poll() is None, self.process.stderr.read()
            return condition(self.events)

        wait_until(is_so, "the follower has printed it")
        return self.events

    def __exit__(self, failure, *_):
        if not failure and self.process.returncode is None:
            self.process.send_signal(signal.SIGINT)
            assert self.process.wait(120) == 130
        self.process.kill()
        self.process.communicate()


def test_changes_have_whole_rows_and_idle_writes_none(target):
    target.sql(f"{CREATE}; insert into t values (1, 'a', 1); update t set n = 2; update t set n = 2")
    target.sql("upsert into t values (1, 'a', 2); delete from t")
    one, two = {"k": 1, "v": "a", "n": 1}, {"k": 1, "v": "a", "n": 2}
    events = changes(target, "--from=0")
    assert brief(events) == [("insert", None, one), ("update", one, two), ("delete", two, None)]
    assert all(list(event) == ["op", "ts", "before", "after"] for event in events)
    assert changes(target, "--from", events[1]["ts"], "--to", events[2]["ts"]) == events[1:2]
    assert brief(changes(target, "--to", events[2]["ts"])) == [("insert", None, two)]
    assert changes(target, "--from=2001-01-01T00:00:00Z") == events
    assert changes(target) == changes(target, "--from=now") == []


def test_a_cursor_goes_on_after_any_event_whatever_happens_meanwhile(target):
    target.sql(CREATE)
    churn(target, 1)
    snapshot = changes(target, "--cursors")
    churn(target, 2)
    events = changes(target, "--from", snapshot[-1]["cursor"], "--cursors")
    assert len(events) > 40 and max(len(event["cursor"]) for event in events) < 120
    churn(target, 3)
    target.run("compact")
    everything = snapshot + events
    for at in [0, len(snapshot) - 1, len(everything) - 1, *random.Random(4).sample(range(len(everything)), 5)]:
        rest = changes(target, "--from", everything[at]["cursor"])
        assert replay({}, everything[: at + 1] + rest) == table_rows(target)


def test_a_cursor_outlives_its_range(target):
    ranges = ", ".join(f"partition {low} <= values < {low + 10}" for low in (10, 20, 30))
    target.sql(f"create table t (k int primary key) partition by hash partitions 2, range ({ranges})")
    target.sql("insert into t select * from range(10, 40)")
    events = changes(target, "--from=0", "--cursors")
    assert events[14]["after"]["k"] // 10 == 2
    target.sql(
        "alter table t drop range partition 20 <= values < 30; alter table t add range partition 0 <= values < 10;"
        "insert into t values (5)"
    )
    rest = changes(target, "--from", events[14]["cursor"])
    assert brief(rest) == [*brief(events[20:]), ("insert", None, {"k": 5})]


def test_large_windows_keep_updates_whole_and_string_keys_resume(target):
    target.sql(
        "create table t (k string primary key, v int); insert into t values ('', 0);"
        "insert into t select 'k' || chr(0) || i, i from range(30000) r(i); update t set v = v + 1"
    )
    events = changes(target, "--from=0", "--cursors")
    assert len(events) == 60002 and replay({}, events) == table_rows(target)
    assert brief(changes(target, "--from", events[-3]["cursor"])) == brief(events[-2:])
    first = changes(target, "--cursors")[0]
    assert first["after"]["k"] == "" and len(changes(target, "--from", first["cursor"])) == 30000


def test_case_12_a_consumer_is_told_of_new_columns_before_their_rows(target):
    target.sql("create table t (id int primary key, a string, b string); insert into t values (1, 'A1', 'B1')")
    assert brief(changes(target, "--consumer=c")) == [("insert", None, {"id": 1, "a": "A1", "b": "B1"})]
    target.sql(
        "alter table t drop column b; alter table t change a b string; alter table t add column a string;"
        "insert into t (id, b) values (2, 'A2'); delete from t where id = 1"
    )
    announcement, *events = changes(target, "--consumer=c")
    assert announcement["op"] == "schema"
    assert [(column["name"], column["key"]) for column in announcement["columns"]] == [
        ("id", True),
        ("b", False),
        ("a", False),
    ]
    assert sorted(brief(events), key=str) == [
        ("delete", {"id": 1, "b": "A1", "a": None}, None),
        ("insert", None, {"id": 2, "b": "A2", "a": None}),
    ]
    assert changes(target, "--consumer=c", "--from=earliest") == []


def test_an_announcement_says_what_older_rows_have_in_a_new_column(target):
    target.sql("create table t (k int primary key); insert into t values (1)")
    (row,) = changes(target, "--consumer=c")
    target.sql("alter table t add column s string default 'old'; alter table t alter column s set default 'new'")
    (announcement,) = changes(target, "--consumer=c")
    initial = {column["name"]: column["initial"] for column in announcement["columns"]}
    assert initial == {"k": None, "s": "old"}
    assert table_rows(target) == {1: initial | row["after"]}


def test_case_14_a_hold_keeps_history_and_a_bare_cursor_fails_at_once(target):
    target.sql(f"{CREATE} tblproperties ('kudu.table.history_max_age_sec' = '1'); insert into t values (-1, 'a', 0)")
    (first,) = changes(target, "--consumer=held", "--cursors")
    target.sql("insert into t select i, 'x', 0 from range(500) r(i); update t set n = 1 where k >= 0")
    time.sleep(1.2)
    target.run("compact")
    assert len(changes(target, "--consumer=held")) == 1000
    target.sql("drop consumer held on t")
    time.sleep(1.2)
    target.run("compact")
    error = target.run("changes", "t", "--from", first["ts"] + 1, "--consumer=late", code=1).stderr
    assert "history has expired" in error and "earliest" in error and str(first["ts"] + 1) in error
    assert "history has expired" in target.run("changes", "t", "--from", first["cursor"], code=1).stderr
    assert target.rows("show consumers") == []


def test_formats_keep_values_as_they_are(db):
    db.sql(
        "create table t (k int primary key, _op string, d double, m decimal(24,3), b binary, at timestamp);"
        "insert into t values (1, 'a,\"b' || chr(10), 0.0, 123456789012345678.901, '\\x00\\xFFab'::blob, '2026-01-02');"
        "update t set d = '-0.0'::double"
    )
    text = db.run("changes", "t", "--from=0").stdout
    assert '"d":-0.0,"m":123456789012345678.901' in text and len(text.splitlines()) == 2
    header, *lines = csv.reader(io.StringIO(db.run("changes", "t", "--from=0", "--format=csv").stdout))
    assert header == ["__op", "_ts", "k", "_op", "d", "m", "b", "at"]
    assert [(line[0], line[3], line[4]) for line in lines] == [
        ("insert", 'a,"b\n', "0.0"),
        ("before-update", 'a,"b\n', "0.0"),
        ("after-update", 'a,"b\n', "-0.0"),
    ]
    created, updated = changes(db, "--from=0", "--format=debezium")
    assert (created["op"], updated["op"], changes(db, "--format=debezium")[0]["op"]) == ("c", "u", "r")
    assert updated["before"] == created["after"] and created["after"]["m"] == "123456789012345678.901"
    assert base64.b64decode(created["after"]["b"]) == b"\x00\xffab"
    assert abs(created["source"]["ts_ms"] / 1000 - time.time()) < 3600


def test_mistakes_are_named(db):
    db.sql(f"{CREATE}; insert into t values (1, 'a', 1); create table u (k int primary key)")
    cursor = changes(db, "--cursors")[0]["cursor"]
    for arguments, code, words in [
        (["t", "--from=yesterday"], 2, "is not a time"),
        (["t", "--from=1766680000"], 2, "is not a time"),
        (["t", "--from", cursor[:-2]], 2, "not a whole cursor"),
        (["t", "--from=2026-01-02", "--to=2026-01-01"], 2, "earlier than --from"),
        (["t", "--consumer=a b"], 2, "consumer"),
        (["t", "--follow"], 1, "nyala serve"),
        (["u", "--from", cursor], 1, "another table"),
        (["t$changes"], 1, "without $changes"),
        (["nope"], 1, "nope"),
    ]:
        assert words in db.run("changes", *arguments, code=code).stderr


def test_a_consumer_does_not_pass_what_it_could_not_write(db):
    db.sql(f"{CREATE}; insert into t values (1, 'a', 1)")
    with open("/dev/full", "w") as full:
        assert "No space" in db.run("changes", "t", "--consumer=c", stdout=full, code=1).stderr
    assert len(changes(db, "--consumer=c")) == 1


def test_an_interrupted_consumer_goes_on_with_the_next_row(db):
    db.sql(f"{CREATE}; insert into t select i, 'x', i from range(20000) r(i)")
    with subprocess.Popen([BINARY, "changes", db.path, "t", "--consumer=c"], stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline()]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
    assert process.returncode == 130 and len(lines) < 20000
    assert replay({}, [*map(json.loads, lines), *changes(db, "--consumer=c")]) == table_rows(db)


def test_a_follower_sees_new_ranges_and_columns_and_outlasts_a_crash(tmp_path):
    with Served(tmp_path) as server:
        db = Database(server.target)
        db.sql(
            "create table t (k int primary key) partition by range (partition values < 10); insert into t values (1)"
        )
        with Follower(db, tmp_path) as follower:
            follower.wait_for(len)
            db.sql("alter table t add range partition 10 <= values; insert into t values (11)")
            follower.wait_for(lambda events: len(events) == 2)
            server.kill()
            server.start()
            db.sql("alter table t add column v int; insert into t values (2, 2)")
            events = follower.wait_for(lambda events: len(events) == 4)
            assert [event["after"] or event["op"] for event in events] == [
                {"k": 1},
                {"k": 11},
                "schema",
                {"k": 2, "v": 2},
            ]
            db.sql("drop table t")
            assert follower.process.wait(120) == 1 and "dropped" in follower.process.stderr.read()


def test_a_reader_waits_for_an_alter_that_has_reached_only_some_tablets(tmp_path):
    with serve_cluster(tmp_path / "cluster") as cluster:
        db = Database(cluster.target)
        db.sql(f"{CREATE} tblproperties ('kudu.num_tablet_replicas' = '1')")
        db.sql("insert into t select i, 'x', 0 from range(30) r(i)")
        for step, node in enumerate(cluster.nodes):
            node.kill()
            alter = subprocess.Popen([BINARY, "sql", db.path, f"alter table t add column c{step} int"])
            time.sleep(0.5)
            reader = subprocess.Popen([BINARY, "changes", db.path, "t", "--from=0"], stdout=subprocess.PIPE)
            time.sleep(0.5)
            node.start()
            events = list(map(json.loads, reader.communicate()[0].splitlines()))
            assert (alter.wait(), reader.returncode) == (0, 0)
            assert sorted(replay({}, events)) == list(range(30))


def test_an_idle_follower_logs_nothing_and_stops_at_its_time(tmp_path):
    def logged():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cluster/*/wals/*")}

    with serve_cluster(tmp_path / "cluster") as cluster:
        db = Database(cluster.target)
        db.sql(f"{CREATE} tblproperties ('kudu.num_tablet_replicas' = '3'); insert into t values (1, 'a', 1)")
        with Follower(db, tmp_path, "--consumer=c") as follower:
            follower.wait_for(len)
            wait_until(lambda: (logged(), time.sleep(2.2))[0] == logged() != {}, "the logs are at rest")
        soon = (time.time_ns() // 1000 + 500_000) << 12
        assert changes(db, "--consumer=c", "--follow", "--to", soon) == []
        assert time.time_ns() // 1000 >= soon >> 12


def test_an_idle_follower_does_not_rest_on_the_hold_of_another(tmp_path):
    with Served(tmp_path) as server:
        db = Database(server.target)
        db.sql(f"{CREATE} tblproperties ('kudu.table.history_max_age_sec' = '1'); insert into t values (1, 'a', 1)")
        db.sql("alter table t$changes set tblproperties ('nyala.consumer.stale' = '0')")
        with Follower(db, tmp_path, "--consumer=c") as follower:
            (row,) = follower.wait_for(len)
            follower.wait_for(lambda _: db.objects("show consumers")[0]["position"] > row["ts"] + (500_000 << 12))


def test_a_consumer_stays_with_its_table_when_another_takes_the_name(tmp_path):
    with Served(tmp_path) as server:
        db = Database(server.target)
        db.sql(f"{CREATE}; insert into t select i, repeat('x', 100), 0 from range(3000) r(i)")
        with subprocess.Popen([BINARY, "changes", db.path, "t", "--consumer=c"], stdout=subprocess.PIPE) as reader:
            lines = [reader.stdout.readline()]
            db.sql(f"alter table t rename to old; {CREATE}")
            lines += reader.stdout.readlines()
        assert [(row["table"], row["name"]) for row in db.objects("show consumers")] == [("old", "c")]
        assert len(replay({}, [*map(json.loads, lines), *changes(db, "--consumer=c", table="old")])) == 3000


def test_a_slow_reader_and_a_follower_lose_and_repeat_nothing_when_servers_die(tmp_path):
    with serve_cluster(tmp_path / "cluster") as cluster:
        db = Database(cluster.target)
        db.sql(f"{CREATE} tblproperties ('kudu.num_tablet_replicas' = '3')")
        db.sql("insert into t select i, repeat(md5(i::varchar), 30), 0 from range(100, 12100) r(i)")
        loaded = table_rows(db)
        slow = subprocess.Popen([BINARY, "changes", db.path, "t", "--from=0"], stdout=subprocess.PIPE)
        with slow, Follower(db, tmp_path, "--consumer=c") as follower:
            lines = [slow.stdout.readline()]
            for seed, node in enumerate(cluster.nodes):
                node.kill()
                churn(db, seed)
                lines += [slow.stdout.readline() for _ in range(1500)]
                node.start()
                cluster.await_health()
            lines += slow.stdout.readlines()
            final = table_rows(db)
            follower.wait_for(lambda events: replay({}, events) == final)
        assert slow.returncode == 0 and replay({}, map(json.loads, lines)) == loaded
        assert changes(db, "--consumer=c") == []
