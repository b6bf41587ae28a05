"""Sequence columns: late events lose, deletes included, embedded, on a server and on three replicas."""

import contextlib
import itertools
import json

import pytest
from clustering import serve_cluster
from conftest import Database
from importing import counts, load_text, refusal
from serving import wait_until
from targets import Served

BY_SEQ = "tblproperties ('nyala.table.sequence_column' = 'seq')"
CREATE = f"create table t (id int primary key, seq bigint, v string) {BY_SEQ}"
INSERT, BEFORE, AFTER, DELETE = range(4)
ALL = "select * from t order by id"

# An event is a sequence and a value, or None for a delete.
KEPT = [(20, "new"), (10, "old"), (15, None)]
GONE = [(10, "old"), (30, None), (20, "late")]
ORDERS = [order for events in (KEPT, GONE) for order in itertools.permutations(events)]


def said(db, text):
    """The summaries of the statements."""
    result = db.sql(text)
    return (result.stdout + result.stderr).splitlines()


def send(events):
    """Statements for (key, event) pairs: one for each run of upserts or of deletes."""
    script = ""
    for deletes, run in itertools.groupby(events, lambda pair: pair[1][1] is None):
        rows = ", ".join(f"({key}, {seq})" if deletes else f"({key}, {seq}, '{v}')" for key, (seq, v) in run)
        script += f"{'delete from' if deletes else 'upsert into'} t values {rows};\n"
    return script


def winners(order):
    """The events that are not below an earlier one."""
    return [event for at, event in enumerate(order) if all(event[0] >= earlier[0] for earlier in order[:at])]


def changes_of(order):
    """What the feed holds when the events are sent one by one."""
    changes, row = [], None
    for event in winners(order):
        if event[1] is not None:
            changes += [(BEFORE, *row), (AFTER, *event)] if row else [(INSERT, *event)]
        elif row:
            changes.append((DELETE, *row))
        row = event if event[1] is not None else None
    return changes


def check_every_order(db, disturbances):
    """Each order has a key for each way of sending: key by key, or event by event with a disturbance between."""
    together = list(enumerate(ORDERS))
    apart = list(enumerate(ORDERS, 100))
    summaries = said(db, send((key, event) for key, order in together for event in order))
    for turn, disturb in enumerate(disturbances):
        summaries += said(db, send((key, order[turn]) for key, order in apart))
        disturb()
    late = sum(int(part.split()[0]) for line in summaries for part in line.split(", ") if part.endswith(" late"))
    assert late == 2 * sum(len(order) - len(winners(order)) for order in ORDERS)

    expected = [(key, 20, "new") for key, order in together + apart if (20, "new") in order]
    assert db.rows(ALL) == expected
    db.sql(send((key, event) for key, order in together + apart for event in order if event[0] != max(order)[0]))
    assert db.rows(ALL) == expected
    feed = db.rows('select id, _op, seq, v from "t$changes" where id >= 100 order by id, _ts, _op')
    assert feed == [(key, *change) for key, order in apart for change in changes_of(order)]


def test_every_order_embedded(db):
    db.sql(CREATE)
    check_every_order(db, [lambda: db.run("compact")] * 3)


def test_every_order_on_a_server(tmp_path):
    with Served(tmp_path) as server:
        db = Database(server.target)

        def restart():
            server.kill()
            server.start()

        db.sql(CREATE)
        check_every_order(db, [lambda: db.run("compact"), restart, lambda: (db.run("compact"), restart())])


def test_every_order_on_three_replicas(tmp_path):
    with serve_cluster(tmp_path) as cluster:
        db = Database(cluster.target)

        def compact_and_replicate():
            db.run("compact")
            db.sql("alter table t set tblproperties ('kudu.num_tablet_replicas' = '3')")
            wait_until(lambda: len(list(tmp_path.glob("node*/tablets/*/*.markers"))) == 3, "the markers are copied")
            wait_until(lambda: db.objects("show partitions t")[0]["#Replicas"] == 3, "all three vote")

        def kill_the_leader():
            leader = db.objects("show partitions t")[0]["Leader Replica"]
            (node,) = [node for node in cluster.nodes if node.tserver_address == leader]
            node.kill()
            db.sql("delete from t values (-1, 0)")
            node.start()

        def restart_all():
            db.run("compact")
            for node in cluster.nodes:
                node.kill()
            for node in cluster.nodes:
                node.start()

        db.sql(CREATE.replace("tblproperties (", "tblproperties ('kudu.num_tablet_replicas' = '1', "))
        check_every_order(db, [compact_and_replicate, kill_the_leader, restart_all])

        db.sql("alter table t set tblproperties ('nyala.table.remember_deletes_sec' = '0')")
        wait_until(lambda: db.run("compact") and not list(tmp_path.glob("node*/tablets/*/*.markers")), "all forget")
        kill_the_leader()
        assert said(db, "insert into t values (6, 0, 'a')") == ["Inserted 1 row"]


@pytest.fixture(params=["embedded", "served"])
def either(request, db, tmp_path):
    with contextlib.ExitStack() as stack:
        yield db if request.param == "embedded" else Database(stack.enter_context(Served(tmp_path)).target)


def test_statements_count_late_rows(either):
    steps = {
        CREATE: "Created table t",
        "insert into t values (1, 20, 'a'), (2, 20, 'a'), (3, null, 'a')": "Inserted 3 rows",
        "upsert into t values (1, 20, 'tie'), (2, 19, 'b'), (2, null, 'b'), (3, null, 'tie')": (
            "Upserted 2 rows (0 inserted, 2 updated), 2 late"
        ),
        "insert into t values (1, 5, 'late')": "Inserted 0 rows, 1 late",
        "update t set seq = 19 where id in (2, 3)": "Updated 1 row, 1 late",
        "update t set v = 'unset' where id = 2": "Updated 1 row",
        "delete from t values (1, 19), (3, 19), (4, 50)": "Deleted 1 row, 1 absent, 1 late",
        "delete from t (seq, id) select 49, 4 union all select 7, 5": "Deleted 0 rows, 1 absent, 1 late",
        "delete from t where id = 2": "Deleted 1 row",
        "upsert into t values (2, 19, 'late'), (4, 49, 'late'), (5, 7, 'tie')": (
            "Upserted 1 row (1 inserted, 0 updated), 2 late"
        ),
        "insert into t (id, v) values (2, 'no sequence')": "Inserted 0 rows, 1 late",
        "insert into t values (2, 20, 'back')": "Inserted 1 row",
        "with k as (select 2) delete from t (id) select * from k": "Deleted 1 row",
    }
    assert said(either, ";\n".join(steps)) == list(steps.values())
    assert either.rows(ALL) == [(1, 20, "tie"), (5, 7, "tie")]


def test_the_column_is_chosen_renamed_and_given_up(either):
    db = either
    db.sql(
        f"""create table t (id int primary key, seq bigint, v string, stamp timestamp);
        insert into t values (1, 20, 'a', null);
        alter table t set {BY_SEQ.replace("'seq'", "'SEQ'")};
        delete from t values (2, 30);
        alter table t rename column seq to n;
        create table u like t;
        upsert into t values (1, 10, 'late', null), (2, 10, 'late', null)"""
    )
    assert db.rows("select id, v from t") == [(1, "a")]
    assert "'nyala.table.sequence_column' = 'n'" in db.value("show create table u")
    assert "column 'n' is the sequence column" in db.error("alter table t drop column n")
    db.sql(
        """alter table t set tblproperties ('nyala.table.sequence_column' = 'stamp');
        upsert into t values (1, 0, 'b', '2026-01-02'), (1, 99, 'late', '2026-01-01'), (2, 0, 'b', null);
        delete from t values (3, '2026-01-02');
        alter table t unset tblproperties ('nyala.table.sequence_column');
        alter table t drop column stamp;
        insert into t values (3, 0, 'b')"""
    )
    assert db.rows("select id, v from t order by id") == [(1, "b"), (2, "b"), (3, "b")]


def test_what_is_refused(db):
    db.sql(f"{CREATE}; create table plain (id int primary key, v int); insert into plain values (1, 1), (2, 2)")
    choose = "alter table t set tblproperties ('nyala.table.sequence_column' = '{}')".format
    for text, message in {
        choose("nope"): "names the column 'nope', which does not exist",
        choose("id"): "can neither be in the primary key",
        choose("v"): "must be an integer, a DECIMAL, a DATE or a TIMESTAMP, not STRING",
        "alter table t set tblproperties ('nyala.table.remember_deletes_sec' = '-1')": "whole number from 0",
        "delete from t values (1)": "the row has 1 value, but the key with the sequence has 2 columns",
        "delete from t (id, v) values (1, 'a')": "'v' is neither in the primary key nor the table's sequence column",
        "delete from t (seq) values (1)": "'id' must be listed",
        "delete from t (id, id) values (1, 1)": "'id' is listed twice",
        "delete from plain values (1, 1)": "the key has 1 column",
    }.items():
        assert message in db.error(text)
    assert said(db, "delete from default.plain values (1), (3)") == ["Deleted 1 row, 1 absent"]


def test_deletes_are_forgotten_after_their_time(either, tmp_path):
    db = either
    db.sql(f"{CREATE}; delete from t select range, 30 from range(1000)")
    db.run("compact")
    assert len(list(tmp_path.glob("*/tablets/*/*.markers"))) == 1
    db.sql("alter table t set tblproperties ('nyala.table.remember_deletes_sec' = '0')")
    db.run("compact")
    assert list(tmp_path.glob("*/tablets/*/*.markers")) == []
    assert said(db, "insert into t values (1, 20, 'a')") == ["Inserted 1 row"]


def test_a_damaged_file_of_markers_is_named(db):
    db.sql(f"{CREATE}; delete from t select range, 30 from range(1000)")
    db.run("compact")
    (file,) = db.path.glob("tablets/*/*.markers")
    file.write_bytes(bytes(byte ^ 1 for byte in file.read_bytes()))
    result = db.run("check", code=1)
    assert file.name in result.stdout + result.stderr
    assert file.name in db.error("insert into t values (1, 20, 'a')")


def test_imports_count_late_rows(either):
    db = either
    db.sql(f"{CREATE}; insert into t values (1, 20, 'a'), (2, 20, 'a'), (3, 20, 'a'); delete from t values (4, 30)")
    text = "id,seq,v\n1,10,late\n2,20,tie\n3,20,a\n4,20,late\n5,20,new\n5,10,late\n6,10,old\n6,20,new\n"
    same = {"updated": 1, "unchanged": 1}
    assert counts(load_text(db, "t", text, "--dry-run")) == same | {"inserted": 3, "duplicates": 2, "late": 1}
    assert counts(load_text(db, "t", text)) == same | {"inserted": 2, "duplicates": 1, "late": 3}
    assert db.rows(ALL) == [(1, 20, "a"), (2, 20, "tie"), (3, 20, "a"), (5, 20, "new"), (6, 20, "new")]

    report = load_text(db, "t", "id,seq,v\n1,19,x\n2,25,x\n7,40,x\n3,10,x\n3,21,x\n", "--mode", "delete")
    assert counts(report) == {"deleted": 1, "unchanged": 1, "duplicates": 1, "late": 2}
    assert counts(load_text(db, "t", "id,seq,v\n2,24,x\n3,20,x\n7,39,x\n", "--mode", "insert")) == {"late": 3}
    assert db.rows("select id from t order by id") == [(1,), (5,), (6,)]


def test_a_late_row_lends_no_cells_to_a_later_one(db):
    db.sql(f"create table t (id int primary key, seq int, v string, w int not null) {BY_SEQ}")
    db.sql("insert into t values (1, 15, 'kept', 0)")
    events = [{"id": 1, "seq": 10, "v": "late", "w": 1}, {"id": 1, "seq": 20, "w": 2}, {"id": 1, "seq": 21}, {"id": 1}]
    report = load_text(db, "t", "".join(json.dumps(event) + "\n" for event in events))
    assert counts(report) == {"late": 1, "duplicates": 3}
    assert db.rows(ALL) == [(1, 21, "kept", 2)]


def test_sync_deletes_with_a_sequence(db):
    db.sql(f"{CREATE}; insert into t values (1, 10, 'a'), (2, 10, 'a'), (3, 30, 'a'), (4, 40, 'a')")
    sync = ("--mode", "sync", "--delete-sequence", 20)
    for text in ("id,seq,v\n1,10,a\n", "id,v\n1,a\n"):
        db.sql("upsert into t values (2, 20, 'a')")
        report = load_text(db, "t", text, *sync)
        assert counts(report) == {"unchanged": 1, "deleted": 1}
        assert "kept where their sequence is above the delete's (2)" in report["notes"][-1]
        assert said(db, "insert into t values (2, 19, 'a')") == ["Inserted 0 rows, 1 late"]
    assert counts(load_text(db, "t", "id,seq,v\n1,10,a\n", "--mode", "sync")) == {"unchanged": 1, "deleted": 2}
    assert counts(load_text(db, "t", "id,seq,v\n3,29,a\n4,40,a\n")) == {"late": 1, "inserted": 1}
    assert "'x' is not a number" in refusal(db, "t", "id\n1\n", "--mode", "sync", "--delete-sequence", "x")
    assert "needs --mode sync" in refusal(db, "t", "id\n1\n", "--delete-sequence", 1)


def test_delete_mode_without_a_sequence_column(db):
    db.sql("create table t (id int primary key, v int not null); insert into t values (1, 1), (2, 2)")
    report = load_text(db, "t", "id,v\n1,\n1,\n3,\n", "--mode", "delete")
    assert counts(report) == {"deleted": 1, "unchanged": 1, "duplicates": 1}
    assert db.rows(ALL) == [(2, 2)]
    assert "does not exist" in refusal(db, "u", "id\n1\n", "--mode", "delete")
