"""`nyala backup` and `nyala restore`. Every type and every alter is in tests/sql/backup_test.c."""

import contextlib
import json
import shutil
import signal
import subprocess
import threading

import pyarrow.parquet
import pytest
from clustering import serve_cluster
from conftest import BINARY, Database, run_nyala
from disks import with_faults
from serving import serve, wait_until

SHOP = """
create database shop comment 'the shop';
create table shop.orders (id int primary key, seq bigint not null, price double,
  note string default 'none' comment 'a note')
  partition by hash (id) partitions 2, range (id) (partition values < 50, partition 50 <= values)
  comment 'all orders' tblproperties ('nyala.table.sequence_column' = 'seq', 'mine' = 'too');
create table log (day date non unique primary key, line string);
create external table alias tblproperties ('kudu.table_name' = 'log');
insert into shop.orders select i, 5, case when i % 2 = 0 then '-0.0' else '0.0' end::double, 'n' || i
  from range(100) r(i);
insert into log values ('2026-01-01', 'a'), ('2026-01-01', 'b');
"""
CHANGES = """
update shop.orders set price = 1.5, seq = 6 where id < 3; delete from shop.orders where id = 99;
alter table shop.orders add column tax int not null default 7; insert into log values ('2026-01-01', 'c');
"""
LOOK = """
show databases; show tables; select * from shop.orders order by id; describe shop.orders; show hash schema shop.orders;
select *, auto_incrementing_id from alias order by line;
"""


def look(db):
    return db.sql(LOOK, "--format", "csv").stdout


@pytest.fixture
def backups(db, tmp_path):
    """A full backup and an increment, and what each must give."""
    folder, looks = tmp_path / "backups", []
    for sql in (SHOP, CHANGES):
        db.sql(sql)
        db.run("backup", folder)
        looks.append(look(db))
    return folder, looks


def test_each_backup_restores_its_moment(db, backups, tmp_path):
    folder, looks = backups
    first_time = json.loads((folder / "000001/manifest.json").read_text())["time"]
    for number, (choice, wanted) in enumerate([([], 1), (["--backup", 1], 0), (["--as-of", first_time], 0)]):
        restored = Database(tmp_path / f"restored-{number}")
        run_nyala("restore", folder, restored, *choice)
        assert look(restored) == looks[wanted]
    latest = Database(tmp_path / "restored-0")
    assert latest.sql("show create table shop.orders").stdout == db.sql("show create table shop.orders").stdout
    assert "1 late" in latest.sql("upsert into shop.orders (id, seq) values (1, 5)").stderr
    latest.sql("insert into log values ('2026-01-01', 'd')")
    assert latest.value("select count(distinct auto_incrementing_id) from log") == 4


def test_an_increment_holds_only_the_changes_and_other_tools_read_it(db, backups):
    folder, _ = backups
    (full,), (changes,) = (list(folder.glob(f"00000{number}/impala*.parquet")) for number in (1, 2))
    assert pyarrow.parquet.read_table(full).num_rows == 100
    rows = pyarrow.parquet.read_table(changes, columns=["id", "_op", "tax"]).sort_by("id").to_pylist()
    assert [tuple(row.values()) for row in rows] == [(0, 2, 7), (1, 2, 7), (2, 2, 7), (99, 3, 7)]
    assert "0 of them whole; 0 rows in 0 bytes" in db.run("backup", folder).stdout
    assert len(run_nyala("restore", folder, "--list").stdout.splitlines()) == 3


def test_a_restore_overwrites_nothing(db, backups):
    folder, looks = backups
    assert "already exists" in run_nyala("restore", folder, db, code=1).stderr
    assert look(db) == looks[1]
    run_nyala("restore", folder, db, "--backup", 1, "--table", "shop.orders", "--suffix", "_then")
    assert db.value("select count(*) from shop.orders_then") == 100
    assert "has no table 'nope'" in run_nyala("restore", folder, db, "--table", "nope", code=1).stderr


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("pattern", ["000001/log*", "000002/impala*", "000001/manifest.json", "000002/manifest.json"])
def test_a_bad_piece_is_named_before_anything_is_written(backups, other_db, pattern):
    folder, _ = backups
    assert "Every piece is whole" in run_nyala("restore", folder, "--verify").stdout
    (path,) = folder.glob(pattern)
    for harm, words in ((flip, "is damaged"), (type(path).unlink, "is missing")):
        harm(path)
        assert f"{path} {words}" in run_nyala("restore", folder, "--verify", code=1).stderr
        assert f"{path} {words}" in run_nyala("restore", folder, other_db, code=1).stderr
        assert not other_db.path.exists()


def test_a_backup_does_not_build_on_what_is_gone(db, backups, other_db):
    folder, looks = backups
    shutil.rmtree(folder / "000001")
    assert "is copied whole" in db.run("backup", folder).stderr
    run_nyala("restore", folder, other_db)
    assert look(other_db) == looks[1]


def test_holds_keep_the_changes_and_without_them_it_copies_all(db, tmp_path):
    db.sql("create table t (k int primary key) tblproperties ('kudu.table.history_max_age_sec' = '0')")
    folder = tmp_path / "backups"
    for key, options, wanted in ((1, [], 1), (2, ["--no-hold"], 0), (3, [], 1)):
        db.sql(f"insert into t values ({key}), (-{key}); delete from t where k < 0")
        db.run("compact")
        assert f"{wanted} of them whole" in db.run("backup", folder, *options).stdout
        assert len(db.rows("show consumers")) == (0 if options else 1)
    run_nyala("restore", folder, db, "--suffix", "2")
    assert db.rows("select * from t2 order by k") == [(1,), (2,), (3,)]


@pytest.mark.parametrize("served", [False, True])
def test_a_change_of_type_is_noticed_even_if_it_was_changed_back(db, other_db, tmp_path, served):
    folder = tmp_path / "backups"
    with serve(db.path) if served else contextlib.nullcontext():
        db.sql("create table t (k int primary key, s string); insert into t values (1, '1.50')")
        db.run("backup", folder)
        for changes in (["type double", "type string"], ["set not null"], ["type varchar(9)"]):
            db.sql("".join(f"alter table t alter s {change};" for change in changes))
            assert "a column's type has changed" in db.run("backup", folder).stderr
        assert "0 of them whole" in db.run("backup", folder).stdout
    run_nyala("restore", folder, other_db, "--backup=2")
    assert other_db.rows("from t") == db.rows("from t") == [(1, "1.5")]


def test_increments_go_on_through_a_drop_a_recall_and_a_revert(db, backups, other_db):
    folder, looks = backups
    db.sql("create tag good; delete from log; drop table shop.orders")
    assert "1 table, 0 of them whole; 3 rows" in db.run("backup", folder).stdout
    db.sql("recall table shop.orders")
    db.run("revert", "log", "--to=good")
    assert "2 tables, 0 of them whole; 3 rows" in db.run("backup", folder).stdout
    run_nyala("restore", folder, other_db)
    assert look(other_db) == looks[1]


def test_a_restore_can_keep_what_has_expired(db, other_db, tmp_path):
    db.sql("""create table t (k int primary key, seen timestamp) tblproperties ('mine' = 'too',
              'nyala.table.expiry_column' = 'seen', 'nyala.table.expire_after_sec' = '0');
              insert into t values (1, '2020-01-01')""")
    folder = tmp_path / "backups"
    db.run("backup", folder)
    assert "--no-expiry restores all" in run_nyala("restore", folder, other_db).stderr
    assert run_nyala("restore", folder, other_db, "--suffix=_all", "--no-expiry").stderr == ""
    other_db.run("compact")
    assert other_db.rows("select (select count(*) from t), count(*) from t_all") == [(0, 1)]
    definition = other_db.value("show create table t_all")
    assert "mine" in definition and "expir" not in definition


def test_tables_that_wait_for_their_turn_are_held_and_must_not_be_replaced(db, other_db, tmp_path):
    folder, rules = tmp_path / "backups", tmp_path / "rules"

    def back_up_during(sql):
        shutil.rmtree(folder, ignore_errors=True)
        rules.write_text(f"hang 0 write {folder}/.unfinished/{first_piece.name}\n")
        command = [BINARY, "backup", db.path, folder]
        with subprocess.Popen(command, env=with_faults(rules), stderr=subprocess.PIPE, text=True) as backup:
            try:
                wait_until(lambda: db.rows("show consumers on b"), "the backup has its snapshot")
                db.sql(sql)
                db.run("compact")
            finally:
                rules.write_text("")
            return backup.communicate()[1]

    with serve(db.path):
        db.sql("create table a (k int primary key); create table b like a; insert into a values (1)")
        db.run("backup", folder, "--no-hold")
        (first_piece,) = folder.glob("*/a-*")
        db.sql("insert into b values (1)")
        assert "'b': it was dropped or renamed" in back_up_during("drop table b; create table b like a")
        db.sql("insert into b values (2)")
        forget = "alter table b set tblproperties ('kudu.table.history_max_age_sec' = '0')"
        assert back_up_during(f"delete from b; create table c like a; {forget}") == ""
    run_nyala("restore", folder, other_db)
    assert other_db.results("show tables; from b") == [[{"name": "a"}, {"name": "b"}], [{"k": 2}]]


def test_only_a_folder_of_backups_is_written_to(db, tmp_path):
    db.sql("create table t (k int primary key)")
    assert "holds other files" in db.run("backup", tmp_path, code=1).stderr
    assert "holds no backup" in run_nyala("restore", tmp_path, "--verify", code=1).stderr


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_backup_damages_nothing(db, backups, other_db, how):
    folder, looks = backups
    db.sql("create table big primary key (i) as select i, md5(i::text) m from range(600000) r(i)")
    with subprocess.Popen([BINARY, "backup", db.path, folder], stderr=subprocess.DEVNULL) as backup:
        while not list(folder.glob(".unfinished/big*")):
            assert backup.poll() is None
        backup.send_signal(how)
    assert backup.returncode != 0
    assert len(run_nyala("restore", folder, "--verify").stdout.splitlines()) == 3
    run_nyala("restore", folder, other_db)
    assert look(other_db) == looks[1]
    assert "Backup 3" in db.run("backup", folder, "--table", "log").stdout
    assert not list(folder.glob("*/big*"))


def test_a_live_cluster_is_backed_up_at_one_moment_and_restored_to_any_size(tmp_path, other_db):
    folder, is_done = tmp_path / "backups", threading.Event()
    transfer = "begin; update a set n = n - 1; update b set n = n + 1; commit"
    with serve_cluster(tmp_path) as cluster:
        site = Database(cluster.target)
        for name in "ab":
            site.sql(f"""create table {name} primary key (k) partition by hash partitions 3
                         as select k, 0 n from range(9) r(k)""")

        def keep_writing():
            while not is_done.is_set():
                site.sql(transfer)

        writer = threading.Thread(target=keep_writing)
        writer.start()
        try:
            for round_number in range(1, 4):
                wait_until(lambda least=round_number: site.value("select min(n) from b") >= least, "a transfer is made")
                site.run("backup", folder)
        finally:
            is_done.set()
            writer.join()
        site.sql("alter table a add column c string default 'first'; alter table a alter column c set default 'second'")
        assert "0 of them whole" in site.run("backup", folder).stdout
        for number in range(1, 5):
            run_nyala("restore", folder, other_db, "--backup", number, "--suffix", number)
            assert other_db.rows(f"select distinct a.n + b.n from a{number} a, b{number} b") == [(0,)]
        assert other_db.rows("select * from a4 order by k") == site.rows("select * from a order by k")
        other_db.run("backup", tmp_path / "of-directory", "--table", "a4")
        run_nyala("restore", tmp_path / "of-directory", site)
        assert site.rows("select * from a4 order by k") == site.rows("select * from a order by k")
        assert [row["#Replicas"] for row in site.objects("show partitions a4")] == [3, 3, 3]
