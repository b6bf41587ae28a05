"""The command line: help, output formats, scripts, signals, and a directory that is in use or damaged."""

import csv
import io
import json
import signal
import subprocess
from decimal import Decimal

import pytest

CREATE = "create table t (id int primary key, s string);"


@pytest.fixture
def conversation(binary, db):
    """A running `nyala sql` that has created a table and waits for more."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [binary, "sql", db.path, "--format=csv"],
        text=True,
        bufsize=1,
        **pipes,
    ) as process:
        process.stdin.write(CREATE + "insert into t values (1, 'kept');\n")
        assert [process.stderr.readline() for _ in range(2)] == ["Created table t\n", "Inserted 1 row\n"]
        yield process
        process.kill()


def test_help_and_version(nyala):
    overview = nyala("help").stdout
    assert nyala("--help").stdout == overview == nyala(code=2).stderr
    for command in ["sql", "import", "export", "tag", "diff", "revert", "compact", "check", "doctor", "trace"]:
        assert f"\n  {command} " in overview
        text = nyala(command, "--help").stdout
        assert text == nyala("help", command).stdout
        assert f"nyala {command} " in text.split("Examples:")[1]
    assert nyala("--version").stdout.endswith(
        tuple(f"(SIMD path: {name})\n" for name in ("avx512", "avx2", "portable"))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sqll"], "unknown command 'sqll'"),
        (["sql"], "too few arguments"),
        (["sql", "db", "select", "1"], "unexpected argument '1'"),
        (["sql", "db", "--fromat=csv"], "unknown option --fromat"),
        (["sql", "db", "--format"], "--format needs a value"),
        (["sql", "db", "--format", "xml"], "must be table, csv or json, not 'xml'"),
        (["sql", "db", "--format=csv", "--format=json"], "given twice"),
        (["sql", "db", "--memory-limit", "lots"], "such as 512MiB"),
        (["sql", "db", "--memory-limit", "512"], "at least 128MiB"),
        (["sql", "http://localhost", "select 1"], "give a directory or kudu://host:port"),
        (["check", "db", "--verbose=1"], "takes no value"),
    ],
)
def test_a_wrong_command_line_does_nothing(nyala, tmp_path, arguments, message):
    assert message in nyala(*arguments, code=2, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []


def test_only_creating_something_makes_the_directory(db):
    assert db.run("sql", "-- a comment\nselect 1 a", "--format=csv").stdout == "a\n1\n"
    for statement in ["select * from t", "insert into t values (1)", "create table t (a intt)"]:
        assert f"there is no database at {db}" in db.error(statement)
    assert "no database" in db.sql("show tables").stderr
    db.run("compact", code=1)
    db.run("check", code=1)
    assert not db.path.exists()
    assert db.value(f"create temp macro twice(x) as 2 * x; {CREATE} select twice(21)") == 42


def test_a_directory_of_other_files_is_left_alone(db):
    db.path.mkdir()
    (db.path / "notes.txt").write_text("mine")
    assert str(db) in db.error(CREATE)
    assert [path.name for path in db.path.iterdir()] == ["notes.txt"]


def test_a_script_stops_at_its_first_error_and_names_the_line(db):
    script = f"\ufeff{CREATE}\r\n-- a; comment\ninsert into t values (1, 'a;\nb');\n\n  select nope;\ndrop table t;"
    assert "error: line 6: " in db.error(script)
    assert db.rows("select * from t") == [(1, "a;\nb")]
    assert "error: line 3, column 10: syntax error: expected '(', found '1'" in db.error(
        "select 1;\ninsert into t\n  values 1"
    )
    assert "line 1, column 8: syntax error: the quote" in db.error("select 'open;\nselect 2;")
    assert "byte 0x00" in db.error(b"select 1\0")


def test_json_is_valid_and_exact(db):
    text = db.sql(
        r"""select 170141183460469231731687303715884105727::hugeint n, 0.5::decimal(3,3) n, 'nan'::double n_1,
            ['-inf'::float, null] l, {'k': '"NaN'} o, '[1, NaN, ]'::json j, '\xFF"'::blob b,
            E'q"\\\n\x01é' || chr(0) s, true t, null z, date '2020-01-01' d""",
        "--format=json",
    ).stdout
    assert json.loads(text, parse_float=Decimal, parse_constant=pytest.fail) == [
        {
            **{"n": 2**127 - 1, "n_2": Decimal("0.500"), "n_1": "NaN", "l": ["-Infinity", None], "o": {"k": '"NaN'}},
            **{"j": [1, "NaN"], "b": r"\xFF\x22", "s": 'q"\\\n\x01é\0', "t": True, "z": None, "d": "2020-01-01"},
        }
    ]
    assert db.sql("select 1 where false", "--format=json").stdout == "[]\n"


def test_json_of_a_query_that_fails_late_does_not_parse(db):
    query = "set streaming_buffer_size = '64KiB'; select if(i = 99999, error('late'), i) i from range(100000) r(i)"
    text = db.sql(query, "--format=json", code=1).stdout
    assert text.startswith('[\n{"i":0},') and "]" not in text


def test_csv_tells_null_from_empty(db):
    text = db.sql("""select null "a,b", '' e, E'say "x"\\r\\n' q""", "--format=csv").stdout
    assert text == '"a,b",e,q\n,"","say ""x""\r\n"\n'
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["a,b", "e", "q"], ["", "", 'say "x"\r\n']]


def test_the_table_lines_up_and_escapes(db):
    rows = "(1, '日本語'), (200, 'e\u0301'), (null, E'a\\n\\x1b[2J'), (4, '\u202e')"
    assert db.sql(f"from (values {rows}) v(n, text)", env={"LC_ALL": "C"}).stdout.splitlines() == [
        "+------+------------+",
        "| n    | text       |",
        "+------+------------+",
        "|    1 | 日本語     |",
        "|  200 | e\u0301          |",
        "| NULL | a\\n\\x1B[2J |",
        "|    4 | \\u202E     |",
        "+------+------------+",
    ]
    assert "\x1b" not in db.error('drop table "\x1b[2J"')


def test_a_long_table_widens_as_it_streams(db):
    lines = db.sql("select if(i < 30000, 'a', 'wider') c from range(40000) r(i)").stdout.splitlines()
    assert lines[:4] == ["+---+", "| c |", "+---+", "| a |"]
    assert lines.count("| c     |") == 1 and lines.count("| wider |") == 10000
    assert lines.count("| a |") + lines.count("| a     |") == 30000


def test_a_failed_write_to_stdout_is_an_error(db, nyala):
    with open("/dev/full", "wb") as full:
        assert "cannot write to standard output" in db.error(f"select 1; {CREATE}", stdout=full)
        assert "cannot write to standard output" in nyala("help", stdout=full, code=1).stderr
    assert not db.path.exists()


def test_a_reader_that_leaves_ends_an_endless_query(conversation):
    conversation.stdin.write("from range(1000000000000);\n")
    assert conversation.stdout.readline() == "range\n"
    conversation.stdout.close()
    assert conversation.wait(60) == 141


def test_a_second_process_is_turned_away(conversation, db):
    for command in [["sql", "drop table t"], ["compact"], ["check"]]:
        assert "in use" in db.run(*command, code=1).stderr
    conversation.kill()
    conversation.wait()
    assert db.rows("from t") == [(1, "kept")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_statement_before_it_writes(conversation, db, number):
    endless = "insert into t select i % 1000, 'x' from range(1000000000000) r(i) where hash(i) % 100000 = 0"
    conversation.stdin.write(f"select 1 started; {endless}; drop table t;\n")
    assert conversation.stdout.readline() == "started\n"
    conversation.send_signal(number)
    assert conversation.wait(60) == 130
    assert "interrupted" in conversation.stderr.read()
    assert db.rows("from t") == [(1, "kept")]


def test_a_damaged_file_is_named_and_never_gives_rows(db):
    db.sql(CREATE + "insert into t select i, md5(i::text) from range(20000) r(i)")
    assert db.run("compact", "T").stdout.startswith("t: 20000 rows, ")
    assert "does not exist" in db.run("compact", "u", code=1).stderr
    listing = db.run("check", "--verbose").stdout
    assert listing.splitlines()[-1].startswith("ok: 1 table, ")

    victim = max(db.path.glob("tablets/*/*"), key=lambda path: path.stat().st_size)
    assert str(victim) in listing
    sound = victim.read_bytes()
    middle = len(sound) // 2
    victim.write_bytes(sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :])
    report = db.run("check", code=1)
    assert victim.name in report.stderr and "table t" in report.stderr and report.stdout.startswith("FAILED")
    assert victim.name in db.error("select max(s), max(id) from t")
    manifest = victim.with_name("manifest")
    kept = manifest.rename(db.path.parent / "kept")
    assert db.run("compact", code=1).stderr.count("table t") == 1
    kept.rename(manifest)

    victim.write_bytes(sound)
    db.run("check")
    assert db.value("select count(distinct s) from t") == 20000
