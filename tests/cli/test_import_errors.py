"""What `nyala import` does with bad input, a failing disk and Ctrl-C."""

import csv
import os
import pty
import re
import resource
import signal
import subprocess
from decimal import Decimal

import pytest
from importing import counts, load, load_text, refusal, tables, write_parquet

ALL = "select * from t order by 1"
STORED = [(1, 10), (2, 20), (3, 30)]


@pytest.fixture
def stock(db):
    db.sql("create table t (id int primary key, qty int); insert into t values (1, 10), (2, 20), (3, 30)")
    return db


def many_rows(count, value="0"):
    return "id,qty\n" + "".join(f"{i},{value}\n" for i in range(count))


@pytest.mark.parametrize("mode", ["upsert", "ignore", "sync"])
def test_bad_value_names_its_place_and_changes_nothing(stock, mode):
    message = refusal(stock, "t", many_rows(50_000) + "50001,2.6\n", "--mode", mode)
    for part in ["standard input", "line 50002", "qty", "2.6", "--max-rejects", "Nothing was changed"]:
        assert part in message
    assert stock.rows(ALL) == STORED


def test_bad_file_leaves_no_new_table(db):
    message = refusal(db, "t", many_rows(300_000) + "300001,x\n", "--key", "id", "--type", "qty=int")
    assert "line 300002" in message and "not created" in message
    assert tables(db) == []


@pytest.mark.parametrize("last_line", ["-1,2.6\n", "5,0\n"])
def test_large_bad_file_leaves_an_empty_table_empty(db, last_line):
    db.sql("create table t (id int primary key, qty int)")
    message = refusal(db, "t", many_rows(1_000_001) + last_line, "--mode", "insert")
    assert "line 1000003" in message and "Nothing was changed" in message
    assert db.value("select count(*) from t") == 0


def test_damage_late_in_parquet_leaves_an_empty_table_empty(db, other_db, tmp_path):
    path = write_parquet(other_db, tmp_path / "x.parquet", "select range id, 0 qty from range(1100000)")
    offset = other_db.value(f"select max(data_page_offset) from parquet_metadata('{path}') where column_id = 0")
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 64)
    db.sql("create table t (id bigint primary key, qty int)")
    message = db.run("import", "t", path, code=1).stderr
    assert "x.parquet" in message and "Nothing was changed" in message
    assert db.value("select count(*) from t") == 0


def test_insert_refuses_present_and_repeated_keys(stock):
    message = refusal(stock, "t", "id,qty\n4,40\n2,21\n", "--mode", "insert")
    assert "line 3" in message and "id = 2" in message and "already present" in message
    assert "line 4" in refusal(stock, "t", "id,qty\n4,40\n5,50\n4,41\n", "--mode", "insert")
    assert stock.rows(ALL) == STORED
    report = load_text(stock, "new", "id,v\n1,10\n2,20\n1,11\n", "--key", "id", "--mode", "insert", "--max-rejects", 1)
    assert counts(report) == {"inserted": 2, "rejected": 1}
    assert stock.rows("select * from new order by 1") == [(1, 10), (2, 20)]


def test_rejects_are_limited_and_listed(stock, tmp_path):
    text = "id,qty\n4,2.6\n5,50\n,60\n7,70,7\n8,80\n"
    assert "--max-rejects 2" in refusal(stock, "t", text, "--max-rejects", 2)
    assert stock.rows(ALL) == STORED
    assert counts(load_text(stock, "t", text, "--rejects", tmp_path / "bad.csv")) == {"inserted": 2, "rejected": 3}
    with open(tmp_path / "bad.csv", newline="") as file:
        listed = list(csv.DictReader(file))
    assert [(row["line"], row["record"]) for row in listed] == [("2", "4,2.6"), ("4", ",60"), ("5", "7,70,7")]
    assert "qty" in listed[0]["error"]
    assert stock.rows(ALL) == [*STORED, (5, 50), (8, 80)]


def test_rejects_never_replace_the_input(stock, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("id,qty\n4,x\n")
    assert "overwrite" in stock.run("import", "t", path, "--rejects", path, code=1).stderr
    assert path.read_text() == "id,qty\n4,x\n"


def test_sync_keeps_the_row_of_a_rejected_line(stock):
    report = load_text(stock, "t", "id,qty\n1,11\n2,2.6\n", "--mode", "sync", "--max-rejects", 1)
    assert counts(report) == {"updated": 1, "deleted": 1, "rejected": 1}
    assert stock.rows(ALL) == [(1, 11), (2, 20)]


@pytest.mark.parametrize("bad_line", ["2x,20", ",20", "2,20,7"])
def test_sync_deletes_nothing_when_a_key_is_unreadable(stock, bad_line):
    report = load_text(stock, "t", f"id,qty\n1,11\n{bad_line}\n4,40\n", "--mode", "sync", "--max-rejects", 1)
    assert counts(report) == {"inserted": 1, "updated": 1, "rejected": 1}
    assert "no rows were deleted" in report["notes"][-1]
    assert stock.rows(ALL) == [(1, 11), (2, 20), (3, 30), (4, 40)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Total", "name,qty,price\na,1,5\nb,2,7\nTotal,3,1\n"),
        ("Note: fragile", "name,qty,price\na,1,5\nb,2,7\nNote: fragile,,\n"),
        ("one more, thing here", 'name,qty,price\r\na,1,5\r\nb,2,7\r\n\r\n"one more, thing here",,'),
        ("# 7", "name,qty,price\na,1,5\n# 7\nb,2,7\n"),
        ("early", "early,4,4\nname,qty,price\na,1,5\nb,2,7\n"),
        ("(x)", "name,qty,price\n(x),kg,EUR\na,1,5\nb,2,7\n"),
        ("name", "name,qty,price\na,1,5\nname,qty,price\nb,2,7\n"),
    ],
)
def test_sync_keeps_the_row_of_a_skipped_line(db, name, text):
    db.sql(
        "create table t (name string primary key, qty int, price int);"
        f"insert into t values ('a', 1, 5), ('b', 2, 7), ('gone', 0, 0), ('{name}', 9, 9)"
    )
    report = load_text(db, "t", text, "--mode", "sync")
    assert counts(report) == {"unchanged": 2, "deleted": 1}
    assert "neither changed nor deleted (1)" in report["notes"][-1]
    assert set(db.rows(ALL)) == {("a", 1, 5), ("b", 2, 7), (name, 9, 9)}


def test_sync_still_deletes_beside_titles_and_footers(stock):
    text = "Stock list\n\nid,qty\n1,10\n# counted twice\n2,20\nTotal,30\nSource: the shop\n"
    assert counts(load_text(stock, "t", text, "--mode", "sync")) == {"unchanged": 2, "deleted": 1}
    report = load_text(stock, "t", "id,qty\n1,10\n2,20\n", "--mode", "sync", "--skip-footer", 1)
    assert counts(report) == {"unchanged": 1, "deleted": 1}


def test_sync_of_an_empty_file_needs_consent(stock):
    assert "--allow-empty" in refusal(stock, "t", "id,qty\n", "--mode", "sync")
    refusal(stock, "t", "", "--mode", "sync")
    assert counts(load_text(stock, "t", "id,qty\n")) == {}
    assert stock.rows(ALL) == STORED
    assert counts(load_text(stock, "t", "id,qty\n", "--mode", "sync", "--allow-empty")) == {"deleted": 3}


def test_rounding_only_when_asked(db):
    db.sql("create table t (id int primary key, m decimal(24,3))")
    assert "--round" in refusal(db, "t", "id,m\n1,1.0005\n")
    load_text(db, "t", "id,m\n1,1.0005\n", "--round")
    assert db.value("select m from t") == Decimal("1.001")


@pytest.mark.parametrize(
    ("text", "flag", "value", "expected"),
    [
        ("id,v\n1,01/02/2026\n", "--date-order", "dmy", "2026-02-01"),
        ("id,v\n1,01/02/2026\n", "--date-order", "mdy", "2026-01-02"),
        ("id;v\n1;1,234\n", "--decimal", ".", "1234"),
    ],
)
def test_ambiguity_is_refused_with_the_flag_that_settles_it(db, text, flag, value, expected):
    assert flag in refusal(db, "t", text, "--key", "id")
    load_text(db, "t", text, "--key", "id", flag, value)
    assert db.value("select v::varchar from t") == expected


def test_row_outside_every_range_is_a_bad_row(db):
    db.sql("create table t (id int primary key, qty int) partition by range (id) (partition 0 <= values < 10)")
    assert "line 3" in refusal(db, "t", "id,qty\n1,1\n10,1\n")
    assert db.rows(ALL) == []
    assert counts(load_text(db, "t", "id,qty\n1,1\n10,1\n", "--max-rejects", 1)) == {"inserted": 1, "rejected": 1}


def test_limits_on_cells_keys_and_columns(db):
    assert counts(load_text(db, "big", f"k,v\n{'k' * 16384},{'v' * 2**20}\n", "--key", "k")) == {"inserted": 1}
    assert "line 2" in refusal(db, "big", f"k,v\nk,{'v' * (2**20 + 1)}\n")
    assert "line 2" in refusal(db, "big", f"k,v\n{'k' * 16385},v\n")

    def wide(count, value):
        return ",".join(f"c{i}" for i in range(count)) + "\n" + "1," * (count - 1) + f"{value}\n"

    load_text(db, "wide", wide(2000, 1), "--key", "c0")
    assert counts(load_text(db, "wide", wide(2000, 2))) == {"updated": 1}
    assert "2000" in refusal(db, "wider", wide(2001, 1), "--key", "c0")


@pytest.mark.parametrize(
    ("table", "text", "flags", "expected"),
    [
        ("new", "id,qty\n1,1\n", ["--key", "sku"], "no column 'sku'"),
        ("new", "id,qty\n1,1\n", ["--key", "id,ID"], "twice"),
        ("new", "id,qty\n1,1\n", ["--key", "id", "--type", "id=double"], "cannot be part of a key"),
        ("new", "id,qty\n1,1\n", ["--key", "id", "--type", "price=double"], "no column 'price'"),
        ("t", "id,qty\n1,1\n", ["--key", "qty"], "its key is 'id'"),
        ("t", "id,qty\n1,1\n", ["--auto-id"], "its key is 'id'"),
        ("t", "id,qty\n1,1\n", ["--type", "qty=string"], "exists as INT"),
        ("t", "qty\n1\n", [], "no column 'id'"),
        ("t", "PAR1 and then nothing of the kind PAR1", [], "standard input"),
    ],
)
def test_flags_and_files_that_do_not_fit(stock, table, text, flags, expected):
    assert expected in refusal(stock, table, text, *flags)
    assert tables(stock) == ["t"] and stock.rows(ALL) == STORED


@pytest.mark.parametrize(
    "flags",
    [
        ["--mode", "merge"],
        ["--type", "qty"],
        ["--type", "qty=money"],
        ["--max-rejects", "-1"],
        ["--delimiter", "ab"],
        ["-"],
    ],
)
def test_wrong_usage_touches_nothing(db, flags):
    db.run("import", "t", "-", *flags, code=2)
    assert not db.path.exists()


def test_missing_file_makes_no_database(db, tmp_path):
    assert "nowhere.csv" in db.run("import", "t", tmp_path / "nowhere.csv", "--key", "id", code=1).stderr
    assert not db.path.exists()


def test_parquet_values_are_converted_strictly(stock, other_db, tmp_path):
    query = "select * from (values (1::bigint, 11::double), (2, 2.6), (null, 1), (3000000000, 1)) v(id, qty)"
    path = write_parquet(other_db, tmp_path / "x.parquet", query)
    message = stock.run("import", "t", path, code=1).stderr
    assert "row 2" in message and "qty" in message and "2.6" in message
    assert counts(load(stock, "t", path, "--mode", "sync", "--max-rejects", 3)) == {"updated": 1, "rejected": 3}
    assert counts(load(stock, "t", path, "--round", "--max-rejects", 2)) == {
        "unchanged": 1,
        "updated": 1,
        "rejected": 2,
    }
    assert stock.rows(ALL) == [(1, 11), (2, 3), (3, 30)]


def test_nanoseconds_are_refused_kept_as_text_or_rounded(db, other_db, tmp_path):
    exact = "2020-01-01 00:00:00.123456789"
    path = write_parquet(other_db, tmp_path / "x.parquet", f"select 1 id, '{exact}'::timestamp_ns moment")
    assert exact in db.run("import", "t", path, "--key", "id", code=1).stderr
    load(db, "kept", path, "--key", "id", "--type", "moment=string")
    load(db, "rounded", path, "--key", "id", "--round")
    assert db.value("select moment from kept") == exact
    assert db.value("select moment::varchar from rounded") == "2020-01-01 00:00:00.123457"


def test_failing_disk_says_what_was_written(stock, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    (tmp_path / "in.csv").write_text(many_rows(400_000, 7))
    for table in ["t", "new"]:
        result = stock.run("import", table, tmp_path / "in.csv", "--key", "id", code=1, preexec_fn=limit_file_size)
        assert "Nothing was changed" in result.stderr or "was written and stays" in result.stderr
    assert "new" not in tables(stock) and stock.value("select count(*) from t where id in (1, 2, 3)") == 3
    for table in ["t", "new"]:
        load(stock, table, tmp_path / "in.csv", "--key", "id")
        assert stock.value(f"select sum(qty) from {table}") == 7 * 400_000
    assert tables(stock) == ["new", "t"]


def stop_while_loading(binary, db, path, signal_number):
    """Signals an import once its terminal shows that it is writing. Returns its exit code and the terminal's text."""
    ours, theirs = pty.openpty()
    command = [binary, "import", db.path, "t", *[path] * 100, "--key", "id"]
    with subprocess.Popen(command, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while not re.search(rb"Loading \[#[#.]+\] +\d+%", shown):
            shown += os.read(ours, 4096)
        process.send_signal(signal_number)
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:  # How a terminal says that its other end has closed.
            pass
    os.close(ours)
    return process.returncode, shown.decode()


@pytest.fixture
def long_input(other_db, tmp_path):
    return write_parquet(other_db, tmp_path / "x.parquet", "select range id from range(1000000)")


def test_ctrl_c_leaves_no_half_made_table(db, binary, long_input):
    code, shown = stop_while_loading(binary, db, long_input, signal.SIGINT)
    assert code == 130 and "interrupted" in shown and "the table was not created" in shown
    assert tables(db) == []


def test_kill_leaves_no_half_made_table(db, binary, long_input):
    stop_while_loading(binary, db, long_input, signal.SIGKILL)
    tablets = db.path / "tablets"
    assert len(list(tablets.iterdir())) == 2
    assert tables(db) == []
    assert len(list(tablets.iterdir())) == 1
    load_text(db, "t", "id\n1\n", "--key", "id")
    assert tables(db) == ["t"] and db.rows(ALL) == [(1,)]


def test_own_table_with_the_working_name_is_kept(db):
    db.sql('create table "t$importing" (id int primary key)')
    assert tables(db) == ["t$importing"]


def test_json_that_is_bad_throughout_names_its_first_line(stock):
    for table in ("t", "new"):
        shown = refusal(stock, table, "{'id': 1}\n{'id': 2}\n", "--key", "id", "--format", "jsonl")
        assert "line 1" in shown and "has no column" not in shown
