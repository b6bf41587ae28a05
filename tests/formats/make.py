"""Usage: NYALA_BIN=path/to/nyala python tests/formats/make.py NAME

Has that build write NAME-embedded.tar.xz and NAME-roles.tar.xz, here, for tests/cli/test_formats.py to open with every
later build. Each holds directories whose servers were killed, and answers.json: what those servers answered last.
Run it with the Python that runs the tests. Never make an archive again: add one.
"""

import datetime
import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "cli"))

from conftest import run_nyala  # noqa: E402
from formats import LAYOUTS, numbered_insert, query, running  # noqa: E402
from serving import kudu  # noqa: E402

KEEP_HISTORY = "TBLPROPERTIES ('kudu.table.history_max_age_sec' = '2000000000', 'colour' = 'green')"
TYPED_ROWS = f"""SELECT i, i % 3 = 0, i % 100, i * 7, 5, i / 4, i / 8, i % 50, i * 1000, {10**30} + i,
    if(i % 11 = 0, NULL, 'word ' || i % 5), 'é' || i, encode('b' || i % 9), DATE '2020-01-01' + (i // 30)::INT,
    TIMESTAMP '2020-01-01' + to_seconds(i)"""

CREATE = f"""
CREATE TABLE typed (k BIGINT PRIMARY KEY, flag BOOLEAN, i8 TINYINT, i16 SMALLINT, i32 INT NOT NULL DEFAULT 5,
    f32 FLOAT, f64 DOUBLE, d32 DECIMAL(9,2), d64 DECIMAL(18,4), d128 DECIMAL(38,0), word STRING COMMENT 'few',
    code VARCHAR(8), bytes BINARY, day DATE, moment TIMESTAMP) COMMENT 'every type' {KEEP_HISTORY};
CREATE TABLE parts (shop STRING, price DECIMAL(3,1), n INT, PRIMARY KEY (shop, price))
    PARTITION BY HASH (shop) PARTITIONS 2, RANGE (shop, price) (
        PARTITION VALUES <= ('c', 99.9), PARTITION ('d', 0) <= VALUES < ('f', 0) HASH (price) PARTITIONS 3,
        PARTITION ('f', 0) <= VALUES < ('h', 0)) {KEEP_HISTORY};
CREATE TABLE counted (kind STRING NON UNIQUE PRIMARY KEY, n INT) {KEEP_HISTORY};
CREATE TABLE requests (k BIGINT PRIMARY KEY) {KEEP_HISTORY};
CREATE TABLE doomed (k INT PRIMARY KEY);
INSERT INTO typed {TYPED_ROWS} FROM range(1100) r(i);
INSERT INTO parts SELECT chr(97 + (i % 7)::INT), i // 7, i FROM range(70) r(i);
INSERT INTO counted SELECT 'kind ' || i % 2, i FROM range(10) r(i);
INSERT INTO requests VALUES (0);
INSERT INTO doomed VALUES (1);
"""
# All but the last are followed by a flush.
CHANGES = [
    """UPDATE typed SET i16 = -1, word = 'folded' WHERE k % 5 = 0;
    DELETE FROM typed WHERE k % 50 = 1;
    UPDATE parts SET n = -n WHERE price = 3;""",
    f"""INSERT INTO typed {TYPED_ROWS} FROM range(2000, 2050) r(i);
    ALTER TABLE typed ADD COLUMN added INT NOT NULL DEFAULT 7;
    ALTER TABLE typed RENAME COLUMN i8 TO small;
    UPDATE typed SET f64 = 'NaN', code = NULL, added = 8 WHERE k % 100 = 2;
    DELETE FROM typed WHERE k % 200 = 3;
    ALTER TABLE parts DROP RANGE PARTITION ('f', 0) <= VALUES < ('h', 0);
    DROP TABLE doomed PURGE;""",
    """UPDATE typed SET word = 'logged', added = 9 WHERE k % 100 = 4;
    DELETE FROM typed WHERE k % 200 = 5;
    ALTER TABLE typed DROP COLUMN f32;
    ALTER TABLE typed ADD COLUMN f32 STRING DEFAULT 'again';
    UPSERT INTO typed (k, word) VALUES (-1, 'new'), (1, 'back'), (6, 'changed');
    ALTER TABLE parts ADD RANGE PARTITION ('x', 0) <= VALUES;
    INSERT INTO parts VALUES ('z', -1.5, 1), ('a', 99.9, 2);
    INSERT INTO counted VALUES ('kind 0', 10);""",
]
TABLES = ["typed", "parts", "counted", "requests"]
QUERIES = [
    "SHOW TABLES",
    *(f"SHOW CREATE TABLE {table}" for table in TABLES),
    "SHOW PARTITIONS parts",
    "SELECT * FROM typed ORDER BY k",
    "SELECT k, word FROM typed WHERE k IN (-1, 1, 3, 5, 10, 2002) ORDER BY k",
    "SELECT count(*), sum(k) FROM typed WHERE word = 'folded' AND i16 < 0",
    "SELECT * FROM parts ORDER BY ALL",
    "SELECT *, auto_incrementing_id FROM counted ORDER BY n",
    "SELECT * FROM requests ORDER BY k",
]


def history_query():
    """Of the rows as they are now."""
    time.sleep(1.5)  # Timestamps may be a second ahead of the wall clock.
    now = datetime.datetime.now(datetime.UTC).isoformat()
    rows = "count(*), sum(k), sum(i16), count(code), count(*) FILTER (word = 'folded'), max(word)"
    return f"SELECT {rows} FROM typed FOR SYSTEM_TIME AS OF '{now}'"


def flush(servers):
    kudu("tserver", "set_flag", servers.tablet_server, "flush_threshold_secs", 0)
    time.sleep(3)
    kudu("tserver", "set_flag", servers.tablet_server, "flush_threshold_secs", 3600)


def write(layout, folder):
    queries, replies = list(QUERIES), []
    changes = [CREATE, *CHANGES]
    if layout == "embedded":
        for _ in range(2):
            run_nyala("sql", folder / "db", stdin=changes.pop(0))
            queries.append(history_query())
            run_nyala("compact", folder / "db")
    with running(layout, folder) as servers:
        while changes:
            run_nyala("sql", servers.target, stdin=changes.pop(0))
            replies.append(numbered_insert(servers, len(replies) + 1))
            if changes:
                queries.append(history_query())
                flush(servers)
        answers = {sql: query(servers.target, sql) for sql in queries}
    return {"written": int(time.time()), "replies": replies, "queries": answers}


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main():
    (name,) = sys.argv[1:]
    for layout, directories in LAYOUTS.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            (folder / "answers.json").write_text(json.dumps(write(layout, folder)))
            with tarfile.open(HERE / f"{name}-{layout}.tar.xz", "x:xz", preset=9) as archive:
                for member in ["answers.json", *directories]:
                    archive.add(folder / member, member, filter=anonymous)


if __name__ == "__main__":
    main()
