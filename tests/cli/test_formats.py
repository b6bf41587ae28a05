"""Directories that earlier builds wrote, made by tests/formats/make.py, open with all that they held."""

import json
import os
import subprocess
import time

import pytest
from conftest import ROOT, run_nyala
from formats import LAYOUTS, numbered_insert, query, running
from serving import with_fake_clock

ARCHIVES = sorted((ROOT / "tests/formats").glob("*.tar.xz"))


def without_servers(sql, rows):
    """The address of a tablet's leader differs with each start."""
    return [row[:2] + row[3:] for row in rows] if sql.startswith("SHOW PARTITIONS") else rows


class Old:
    def __init__(self, archive, folder):
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
        self.folder = folder
        self.layout = archive.name.removesuffix(".tar.xz").rsplit("-", 1)[1]
        self.answers = json.loads((folder / "answers.json").read_text())

    def assert_answers(self, target):
        for sql, rows in self.answers["queries"].items():
            assert without_servers(sql, query(target, sql)) == without_servers(sql, rows), sql

    def check(self):
        for directory in LAYOUTS[self.layout]:
            run_nyala("check", self.folder / directory)


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def old(request, tmp_path):
    return Old(request.param, tmp_path)


@pytest.mark.parametrize("archive", [path for path in ARCHIVES if "embedded" in path.name], ids=lambda path: path.name)
def test_commands_read_and_compact_it(archive, tmp_path):
    old = Old(archive, tmp_path)
    old.check()
    old.assert_answers(tmp_path / "db")
    run_nyala("compact", tmp_path / "db")
    old.check()
    old.assert_answers(tmp_path / "db")


def assert_feed_replays(target, table, key_size):
    rows = {}
    for change in query(target, f'SELECT * FROM "{table}$changes" ORDER BY _ts, _op'):
        key, (_, op), rest = change[:key_size], change[key_size : key_size + 2], change[key_size + 2 :]
        if op in (1, 3):
            assert rows.pop(tuple(key)) == key + rest
        else:
            assert tuple(key) not in rows
            rows[tuple(key)] = key + rest
    assert sorted(map(str, rows.values())) == sorted(map(str, query(target, f"SELECT * FROM {table}")))


def test_the_feed_of_its_history_leads_to_its_rows(old):
    with running(old.layout, old.folder) as servers:
        assert_feed_replays(servers.target, "typed", 1)
        assert_feed_replays(servers.target, "parts", 2)
        ops = query(servers.target, 'SELECT _op, count(*) FROM "typed$changes" GROUP BY 1 ORDER BY 1')
        assert ops == [[0, 1152], [1, 245], [2, 245], [3, 22 + 7 + 7]]


def test_servers_read_it_and_go_on_writing(old):
    changes = """INSERT INTO counted VALUES ('kind 0', 11); UPDATE typed SET added = -1 WHERE k IN (-1, 7, 2001);
        ALTER TABLE parts ADD COLUMN later INT DEFAULT 3; INSERT INTO parts (shop, price) VALUES ('e', 50);
        CREATE TABLE fresh (k INT PRIMARY KEY) TBLPROPERTIES ('kudu.num_tablet_replicas' = '1');
        INSERT INTO fresh VALUES (1);"""
    with running(old.layout, old.folder) as servers:
        old.assert_answers(servers.target)
        run_nyala("sql", servers.target, stdin=changes)
    old.check()
    with running(old.layout, old.folder) as servers:
        for sql, rows in {
            "SELECT auto_incrementing_id FROM counted WHERE n = 11": [[12]],
            "SELECT k FROM typed WHERE added = -1 ORDER BY k": [[-1], [7], [2001]],
            "SELECT count(*), sum(later) FROM parts WHERE shop = 'e'": [[11, 33]],
            "SELECT * FROM fresh": [[1]],
        }.items():
            assert query(servers.target, sql) == rows, sql


@pytest.mark.skipif("NYALA_SANITIZED" in os.environ, reason="libfaketime cannot be preloaded beside ASan")
def test_a_retry_gets_the_reply_that_the_old_server_gave(old):
    # Replies are kept for minutes, so the servers start as if just after the old ones were killed.
    offset = f"{old.answers['written'] + 5 - int(time.time()):+}"
    with running(old.layout, old.folder, with_fake_clock(FAKETIME=offset)) as servers:
        for number, reply in enumerate(old.answers["replies"], 1):
            assert reply[1] == [1, 2]
            assert numbered_insert(servers, number) == reply
