"""What `nyala import` does with good input: modes, keys, columns, formats and its report."""

import datetime
import gzip
import os
import pty
import random
import subprocess
from decimal import Decimal

import pytest
from importing import counts, key, load, load_text, refusal, tables, types, write_parquet

STORED = "id,name,qty\n1,a,10\n2,b,20\n3,c,30\n"
CHANGED = "id,name,qty\n2,b,20\n3,c,31\n4,d,40\n"
ALL = "select * from t order by 1"


@pytest.mark.parametrize(
    ("mode", "expected", "quantities"),
    [
        ("upsert", {"inserted": 1, "updated": 1, "unchanged": 1}, [10, 20, 31, 40]),
        ("sync", {"inserted": 1, "updated": 1, "unchanged": 1, "deleted": 1}, [20, 31, 40]),
        ("ignore", {"inserted": 1, "ignored": 1, "unchanged": 1}, [10, 20, 30, 40]),
        ("insert", {"inserted": 1, "rejected": 2}, [10, 20, 30, 40]),
    ],
)
def test_modes_and_their_dry_runs(db, mode, expected, quantities):
    load_text(db, "t", STORED, "--key", "id")
    flags = ["--mode", mode, "--max-rejects", 2]
    assert counts(load_text(db, "t", CHANGED, *flags, "--dry-run")) == expected
    assert db.rows(ALL) == [(1, "a", 10), (2, "b", 20), (3, "c", 30)]
    assert counts(load_text(db, "t", CHANGED, *flags)) == expected
    assert [row[2] for row in db.rows(ALL)] == quantities


def test_dry_run_creates_neither_table_nor_directory(db):
    report = load_text(db, "t", STORED + "1,z,0\n", "--key", "id", "--dry-run")
    assert counts(report) == {"inserted": 3, "duplicates": 1}
    assert report["created"] and report["dry_run"] and not db.path.exists()
    load_text(db, "other", STORED, "--key", "id")
    load_text(db, "t", STORED, "--key", "id", "--dry-run")
    assert tables(db) == ["other"]


def test_summary_says_types_guesses_and_counts(db):
    result = db.run("import", "t", "-", "--key", "ID", stdin="Stock list\n\nName;Id;Price\nx;1;2,5\ny;2;NA\n")
    lines = [line.split() for line in result.stdout.splitlines()]
    assert lines[:3] == [["Created", "table", "t:"], ["Id", "BIGINT", "(key)"], ["Name", "STRING"]]
    assert "skipped 2 lines: 2 inserted, 0 updated, 0 deleted, 0 unchanged, 0 rejected" in result.stdout
    assert "note: " in result.stderr and "NA" in result.stderr


def test_timestamp_is_the_first_that_shows_the_import(db):
    load_text(db, "t", STORED, "--key", "id")
    stamp = load_text(db, "t", "id,qty\n1,11\n")["timestamp"]
    earlier = datetime.datetime.fromisoformat(stamp.replace("Z", "+00:00")) - datetime.timedelta(microseconds=1)
    idle = load_text(db, "t", "id,qty\n1,11\n")
    load_text(db, "t", "id,qty\n1,12\n")
    assert counts(idle) == {"unchanged": 1} and idle["timestamp"] >= stamp
    for time, quantity in [(earlier.isoformat(), 10), (stamp, 11), (idle["timestamp"], 11)]:
        assert db.value("select qty from t where id = 1", "--as-of", time) == quantity


def test_unchanged_rows_are_not_rewritten(db):
    text = "id,v\n" + "".join(f"{i},{i * 7919 % 10007}\n" for i in range(20000))
    load_text(db, "t", text, "--key", "id")
    size = db.run("compact").stdout
    assert counts(load_text(db, "t", text, "--mode", "sync")) == {"unchanged": 20000}
    assert db.run("compact").stdout == size


def test_key_from_any_position_and_names_kept(db):
    report = load_text(db, "T", 'Note,"a,b",Order No\nx,1,5\ny,2,5\n', "--key", 'order no, "a,b"')
    assert list(types(report)) == ["Order No", "a,b", "Note"] and key(report) == ["Order No", "a,b"]
    assert counts(load_text(db, "t", ' NOTE ,order_no,"A,B"\nx,5,1\nz,5,2\n')) == {"unchanged": 1, "updated": 1}


def test_key_positions_are_not_taken_for_names(db):
    report = load_text(db, "t", "a,b,c\n1,2,x\n3,4,y\n", "--key", "2,1")
    assert key(report) == ["b", "a"] and counts(report) == {"inserted": 2}


def test_file_without_header_loads_twice_although_its_key_moved(db):
    text = "10,20,1\n30,40,2\n"
    assert key(load_text(db, "t", text, "--no-header", "--key", "3")) == ["column3"]
    assert counts(load_text(db, "t", text, "--no-header")) == {"unchanged": 2}
    load_text(db, "named", text, "--columns", "a,b,id", "--key", "id")
    assert db.objects("select * from named where id = 2") == [{"id": 2, "a": 30, "b": 40}]


def test_unique_columns_are_offered(db):
    message = refusal(db, "t", "a,code,b,c\n1,x,5,\n1,y,6,2\n")
    assert "--key code\n" in message and "--key b\n" in message and "--auto-id" in message
    assert "--key a" not in message and "--key c\n" not in message
    assert "--key a,b\n" in refusal(db, "t", "a,b,c\n1,1,0\n1,2,0\n2,1,0\n")
    assert "No column or pair" in refusal(db, "t", "a,b\n1,1\n1,1\n")
    assert tables(db) == []


@pytest.mark.parametrize(("answer", "expected"), [("\n", "id"), ("9\n2\n", "name"), ("4\n", "auto_incrementing_id")])
def test_terminal_is_asked_for_the_key(db, binary, tmp_path, answer, expected):
    (tmp_path / "in.csv").write_text(STORED)
    ours, theirs = pty.openpty()
    os.write(ours, answer.encode())
    subprocess.run([binary, "import", db.path, "t", tmp_path / "in.csv"], stdin=theirs, stderr=theirs, check=True)
    assert "2  --key name" in os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert key(load_text(db, "t", STORED, "--dry-run")) == [expected]


def test_automatic_ids_follow_the_file_and_append(db):
    load_text(db, "t", "v\n7\n7\n5\n", "--auto-id")
    report = load_text(db, "t", "v\n7\n")
    assert counts(report) == {"inserted": 1} and "every row is added" in report["notes"][-1]
    assert db.rows("select auto_incrementing_id, v from t order by 1") == [(1, 7), (2, 7), (3, 5), (4, 7)]
    assert "auto_incrementing_id" in refusal(db, "t", "v\n7\n", "--mode", "sync")


def test_type_overrides(db):
    flags = ["--key", "id", "--type", "ID=int", "--type", "zip=string", "--type", "price=decimal(6,2)"]
    report = load_text(db, "t", "id,zip,price\n1,12345,1.5\n", *flags)
    assert types(report) == {"id": "INT", "zip": "STRING", "price": "DECIMAL(6,2)"}
    assert counts(load_text(db, "t", "id,zip,price\n1,12345,1.50\n", *flags)) == {"unchanged": 1}


def test_omitted_is_not_null(db):
    db.sql("create table t (id int primary key, name string, tier int default 7)")
    load_text(db, "t", "id,name,tier\n1,x,3\n2,x,3\n")
    assert counts(load_text(db, "t", "id,name\n1,y\n3,z\n")) == {"inserted": 1, "updated": 1}
    assert counts(load_text(db, "t", "id,tier\n2,\n4,\n")) == {"inserted": 1, "updated": 1}
    assert db.rows(ALL) == [(1, "y", 3), (2, "x", None), (3, "z", 7), (4, None, None)]
    assert counts(load_text(db, "t", '{"id":1,"tier":null}\n{"id":3,"name":"z"}\n')) == {"updated": 1, "unchanged": 1}
    assert db.rows("select * from t where id in (1, 3) order by 1") == [(1, "y", None), (3, "z", 7)]


def test_required_column_is_needed_only_for_new_rows(db):
    db.sql("create table t (id int primary key, must int not null, v int); insert into t values (1, 5, 0)")
    assert counts(load_text(db, "t", "id,v\n1,1\n")) == {"updated": 1}
    message = refusal(db, "t", "id,v\n1,2\n2,2\n")
    assert "line 3" in message and "must" in message
    assert db.rows(ALL) == [(1, 5, 1)]


def test_extra_columns_are_refused_skipped_or_added(db):
    load_text(db, "t", STORED, "--key", "id")
    wider = "id,qty,colour\n1,10,red\n2,20,\n"
    message = refusal(db, "t", wider)
    assert "colour" in message and "--add-columns" in message and "--skip-column" in message
    assert counts(load_text(db, "t", wider, "--skip-column", "Colour")) == {"unchanged": 2}
    assert counts(load_text(db, "t", wider, "--add-columns", "--dry-run")) == {"updated": 1, "unchanged": 1}
    refusal(db, "t", wider + "3,many,blue\n", "--add-columns")
    assert len(db.rows(ALL)[0]) == 3
    assert counts(load_text(db, "t", wider, "--add-columns")) == {"updated": 1, "unchanged": 1}
    assert db.rows(ALL) == [(1, "a", 10, "red"), (2, "b", 20, None), (3, "c", 30, None)]


@pytest.mark.parametrize("exists", [False, True])
def test_several_files_of_any_format_apply_in_order(db, other_db, tmp_path, exists):
    (tmp_path / "a.dat").write_bytes(gzip.compress(b"id\tname\n1\ta\n2\tb\n"))
    (tmp_path / "b.csv").write_text('{"qty": 5, "ID": 2}\n{"ID": 3, "name": "c"}\n')
    parquet = write_parquet(other_db, tmp_path / "c[1]*.bin", "select 3 id, 2.5 qty")
    if exists:
        db.sql("create table t (id int primary key, name string, qty double)")
    report = load(db, "t", tmp_path / "a.dat", tmp_path / "b.csv", parquet, "--key", "id")
    assert counts(report) == {"inserted": 3, "duplicates": 2}
    assert db.rows(ALL) == [(1, "a", None), (2, "b", 5), (3, "c", Decimal("2.5"))]


def test_composite_keys_stay_distinct(db):
    keys = [("ab", "c"), ("a", "bc"), ("", "abc"), ("abc", ""), ("a\\u0000", "bc"), ("a", "\\u0000bc"), ("", "")]
    lines = [f'{{"a":"{a}","b":"{b}","v":{v}}}\n' for v, (a, b) in enumerate(keys, 1)]
    assert counts(load_text(db, "t", "".join(lines), "--key", "a,b")) == {"inserted": 7}
    del lines[1]
    assert counts(load_text(db, "t", "".join(lines), "--mode", "sync")) == {"deleted": 1, "unchanged": 6}
    assert counts(load_text(db, "t", "a,b,v\nab,c,8\n")) == {"updated": 1}
    assert db.rows("select v from t order by a, b") == [(7,), (3,), (6,), (5,), (8,), (4,)]


@pytest.mark.parametrize(("mode", "winner"), [("upsert", 41), ("ignore", 40)])
@pytest.mark.parametrize("table", ["new", "filled"])
def test_copies_of_a_key_a_million_rows_apart(db, tmp_path, table, mode, winner):
    path = tmp_path / "in.csv"
    path.write_text("id,v\n4,40\n" + "".join(f"{i},0\n" for i in range(10, 1_000_010)) + "4,41\n")
    if table == "filled":
        load_text(db, "t", "id,v\n1,10\n", "--key", "id")
    report = load(db, "t", path, "--key", "id", "--mode", mode, "--memory-limit", "128MiB")
    assert counts(report) == {"inserted": 1_000_001, "duplicates": 1}
    assert "line 1000003" in report["notes"][-1] and "id = 4" in report["notes"][-1]
    assert db.value("select v from t where id = 4") == winner


def test_one_key_repeated_beyond_memory(db):
    load_text(db, "t", "id,v\n1,x\n", "--key", "id")
    text = "id,v\n" + "".join(f"{i % 2},{i:x>200}\n" for i in range(100_000))
    report = load_text(db, "t", text, "--memory-limit", "128MiB")
    assert counts(report) == {"inserted": 1, "updated": 1, "duplicates": 99_998}
    assert db.rows("select id, v[-5:] from t order by 1") == [(0, "99998"), (1, "99999")]


@pytest.mark.parametrize("mode", ["upsert", "sync"])
def test_input_larger_than_memory_matches_a_model(db, mode):
    generator = random.Random(7)

    def make(count):
        keys = (divmod(generator.randrange(50_000), 50) for _ in range(count))
        return [((number, f"k{part}"), generator.choice(["a", "b", ""]) * 300) for number, part in keys]

    def as_csv(rows):
        return "a,b,v\n" + "".join(f"{a},{b},{v}\n" for (a, b), v in rows)

    old, new = make(30_000), make(70_000)
    before, given = dict(old), dict(new)
    load_text(db, "t", as_csv(old), "--key", "a,b")
    report = load_text(db, "t", as_csv(new), "--mode", mode, "--memory-limit", "128MiB")
    assert report["inserted"] == len(given.keys() - before.keys())
    assert report["unchanged"] == len(given.items() & before.items())
    assert report["deleted"] == (len(before.keys() - given.keys()) if mode == "sync" else 0)
    assert report["duplicates"] == len(new) - len(given)
    after = given if mode == "sync" else before | given
    assert db.rows("select a, b, coalesce(v[1], '') from t order by 1, 2") == sorted(
        (*k, v[:1]) for k, v in after.items()
    )


def test_sign_of_zero_is_a_change_and_nan_is_not(db):
    db.sql("create table t (id int primary key, d double, f float)")
    load_text(db, "t", "id,d,f\n1,0.0,0.0\n2,0.0,0.0\n3,NaN,NaN\n")
    assert counts(load_text(db, "t", "id,d,f\n1,-0.0,0.0\n2,0.0,-0.0\n3,nan,nan\n")) == {"updated": 2, "unchanged": 1}
    assert db.rows("select signbit(d) a, signbit(f) b from t where d = 0 order by id") == [(True, False), (False, True)]


def test_nan_from_parquet_is_found(db, other_db, tmp_path):
    query = "select * from (values (1, 3.0::double), (2, 'nan'::double), (3, 3.0), (4, null)) v(id, x)"
    load(db, "t", write_parquet(other_db, tmp_path / "x.parquet", query), "--key", "id")
    for condition, expected in [("x <> 3", [2]), ("x > 10", [2]), ("x = 'nan'", [2]), ("x in (3, 5)", [1, 3])]:
        assert [row[0] for row in db.rows(f"select id from t where {condition} order by 1")] == expected


def test_late_values_widen_the_guess(db):
    text = "id,qty\n" + "".join(f"{i},{i % 10}\n" for i in range(1, 50001)) + "50001,2.6\n50002,007\n"
    load_text(db, "t", text, "--key", "id")
    assert db.rows("select qty from t where id > 50000 order by id") == [("2.6",), ("007",)]


@pytest.mark.parametrize("declared", [True, False])
def test_decimals_never_pass_through_a_double(db, declared):
    if declared:
        db.sql("create table t (id int primary key, m decimal(24,3))")
    load_text(db, "t", "id,m\n1,123456789012345678.901\n2,123456789012345678.902\n", "--key", "id")
    assert db.value("select sum(m) from t") == Decimal("246913578024691357.803")
    assert db.rows("select id from t where m = 123456789012345678.901") == [(1,)]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Asia/Shanghai"])
def test_timestamps_ignore_the_host_zone(db, tmp_path, zone):
    env = {"TZ": zone}
    db.sql("create table t (`at` timestamp primary key, v int)")
    text = "at,v\n2025-10-26T02:30:00+02:00,1\n2025-10-26T02:30:00+01:00,2\n1969-12-31T23:59:59.999999Z,3\n"
    load_text(db, "t", text, env=env)
    assert db.rows('select epoch_us("at") from t order by v') == [(1761438600000000,), (1761442200000000,), (-1,)]
    assert db.rows("select v from t where \"at\" = '2025-10-26 00:30:00+00'", env=env) == [(1,)]
    assert counts(load_text(db, "t", "at,v\n2025-10-26 00:30:00,1\n", env=env)) == {"unchanged": 1}
    for name in ["out.csv", "out.jsonl", "out.parquet"]:
        db.run("export", "t", tmp_path / name, env=env)
        assert counts(load(db, "t", tmp_path / name, "--mode", "sync", env=env)) == {"unchanged": 3}


def test_parquet_gzipped_on_standard_input(db, other_db, tmp_path):
    data = write_parquet(other_db, tmp_path / "x.parquet", "select range id from range(5000)").read_bytes()
    assert counts(load_text(db, "t", data, "--key", "id")) == {"inserted": 5000}
    assert counts(load_text(db, "t", gzip.compress(data))) == {"unchanged": 5000}


def test_parquet_types_lose_nothing(db, other_db, tmp_path):
    uuid = "550e8400-e29b-41d4-a716-446655440000"
    columns = {
        "u8": ("255::utinyint", "SMALLINT", "255"),
        "u32": ("4294967295::uinteger", "BIGINT", "4294967295"),
        "u64": ("18446744073709551615::ubigint", "DECIMAL(20,0)", "18446744073709551615"),
        "ns": ("'2020-01-01 00:00:00.123456'::timestamp_ns", "TIMESTAMP", "2020-01-01 00:00:00.123456"),
        "ms": ("'2020-01-01 00:00:00.123'::timestamp_ms", "TIMESTAMP", "2020-01-01 00:00:00.123"),
        "zoned": ("'2020-01-01 02:00:00+02'::timestamptz", "TIMESTAMP", "2020-01-01 00:00:00"),
        "clock": ("'12:30:00.5'::time", "STRING", "12:30:00.5"),
        "span": ("interval 3 days", "STRING", "3 days"),
        "uuid": (f"'{uuid}'::uuid", "STRING", uuid),
        "list": ("[123456789012345678.901, null]", "STRING", "[123456789012345678.901,null]"),
        "nest": ("{'a': 'x''y', 'b': map {'k': 1}}", "STRING", '{"a":"x\'y","b":{"k":1}}'),
    }
    query = "select 1 id, " + ", ".join(f'{value} "{name}"' for name, (value, _, _) in columns.items())
    path = write_parquet(other_db, tmp_path / "x.parquet", query)
    report = load(db, "t", path, "--key", "id")
    assert types(report) == {"id": "INT"} | {name: column[1] for name, column in columns.items()}
    assert db.rows("select columns(* exclude id)::varchar from t") == [tuple(column[2] for column in columns.values())]
    assert sum("stored as" in note for note in report["notes"]) == 5
    assert counts(load(db, "t", path)) == {"unchanged": 1}


def test_keys_that_are_equal_only_as_numbers_stay_apart(db):
    report = load_text(db, "t", "section,v\n1.1,1.1\n1.2,1.2\n1.10,1.10\n", "--key", "section")
    assert counts(report) == {"inserted": 3}
    assert types(report) == {"section": "STRING", "v": "DECIMAL(38,6)"}
    for table, keys in {"fixed": "1.10\n1.25\n", "shortest": "1.0\n1.25\n"}.items():
        assert types(load_text(db, table, "k\n" + keys, "--key", "k")) == {"k": "DECIMAL(38,6)"}
