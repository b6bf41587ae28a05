"""`nyala export`, and that importing its files changes nothing."""

import gzip
import json
import resource

import pytest
from importing import counts, key, load, load_text

NAMES = ["out.csv", "out.tsv", "out.jsonl", "out.parquet", "out.csv.gz", "out.parquet.gz"]
TEXTS = [
    *[
        "",
        " ",
        "NA",
        "null",
        "N/A",
        "-",
        "007",
        "1e5",
        "1,5",
        "true",
        " padded ",
        "\ttab\t",
        "\u00a0x\u00a0",
        "\ufeffx",
    ],
    *[
        '"',
        'say "hi"',
        "a,b;c|d",
        "two\nlines",
        "cr\r\nlf\r",
        "\\N",
        "\\x41",
        "# note",
        "sep=;",
        "Total",
        "é☃😀",
        "=1+1",
    ],
]
VALUES = {
    "boolean": ["true", "false"],
    "tinyint": ["-128", "127"],
    "smallint": ["-32768", "32767"],
    "int": ["-2147483648", "2147483647"],
    "bigint": ["-9223372036854775808", "9223372036854775807"],
    "float": ["-0.0", "0.0", "nan", "inf", "-inf", "0.1", "3.4028235e38", "1e-45", "16777216", "1.234"],
    "double": ["-0.0", "0.0", "nan", "-nan", "inf", "-inf", "0.30000000000000004", "1.7976931348623157e308", "5e-324"],
    "decimal(9,3)": ["1.234", "-999.999", "100"],
    "decimal(18,0)": ["999999999999999999"],
    "decimal(38,38)": ["-0." + "9" * 38, "0." + "0" * 37 + "1"],
    "date": ["0001-01-01", "9999-12-31", "2026-02-01"],
    "timestamp": ["0001-01-01", "9999-12-31 23:59:59.999999", "1969-12-31 23:59:59.999999", "2026-02-01"],
    "binary": ["", "\\x00\\xFF\\x5C\\x22\\x0A", " x ", "NA", "007"],
    "varchar(3)": ["", "☃☃☃", " a "],
    "string": TEXTS,
}


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def fill_with_every_type(db):
    declared = ", ".join(f"c{i} {type_name}" for i, type_name in enumerate(VALUES))
    rows = []
    for row in range(len(TEXTS) + 1):
        cells = [
            f"cast({quoted(values[row])} as {type_name})" if row < len(values) else "null"
            for type_name, values in VALUES.items()
        ]
        rows.append(f"({row}, {', '.join(cells)})")
    rows.append("(-1, " + "null, " * (len(VALUES) - 1) + "'a' || chr(0) || 'b')")
    db.sql(f"create table t (id int primary key, {declared}); insert into t values {', '.join(rows)}")
    return len(rows)


@pytest.mark.parametrize("name", NAMES)
def test_every_type_survives(db, tmp_path, name):
    count = fill_with_every_type(db)
    db.run("export", "t", tmp_path / name, env={"TZ": "Asia/Shanghai"})
    report = load(db, "t", tmp_path / name, "--mode", "sync", env={"TZ": "Europe/Berlin"})
    assert counts(report) == {"unchanged": count}
    before = db.sql("select * from t order by 1").stdout.replace("-nan", " nan")
    db.sql("delete from t")
    assert counts(load(db, "t", tmp_path / name)) == {"inserted": count}
    assert db.sql("select * from t order by 1").stdout.replace("-nan", " nan") == before


@pytest.mark.parametrize("name", NAMES[:4])
def test_awkward_keys_and_names_survive_in_a_table_of_one_column(db, tmp_path, name):
    rows = ", ".join(f"({quoted(text)})" for text in TEXTS)
    db.sql(f'create table t (`a, "b"; c` string primary key); insert into t values {rows}')
    db.run("export", "t", tmp_path / name)
    assert counts(load(db, "t", tmp_path / name, "--mode", "sync")) == {"unchanged": len(TEXTS)}


@pytest.mark.parametrize("name", NAMES[:4])
def test_numbers_that_look_like_thousands_survive(db, tmp_path, name):
    db.sql("create table t (id int primary key, d double, m decimal(9,3)); insert into t values (1, 1.234, 100)")
    db.run("export", "t", tmp_path / name)
    assert counts(load(db, "t", tmp_path / name)) == {"unchanged": 1}


@pytest.mark.parametrize("negative", ["id < 5000", "id % 2 = 0"])
def test_parquet_keeps_the_sign_of_zero(db, tmp_path, negative):
    db.sql(
        "create table t (id int primary key, d double, f float); insert into t select id, zero::double, zero::float"
        f" from (select id, if({negative}, '-0.0', '0.0') zero from range(10000) r(id))"
    )
    db.run("export", "t", tmp_path / "out.parquet")
    load(db, "copied", tmp_path / "out.parquet", "--key", "id")
    assert db.value(f"select count(*) from copied where signbit(d) = ({negative}) and signbit(f) = signbit(d)") == 10000


@pytest.mark.parametrize("name", NAMES[:4])
def test_automatic_ids_survive(db, tmp_path, name):
    load_text(db, "t", "v\n7\n7\n5\n", "--auto-id")
    db.sql("delete from t where auto_incrementing_id = 1")
    db.run("export", "t", tmp_path / name)
    assert counts(load(db, "t", tmp_path / name, "--mode", "sync")) == {"unchanged": 2}
    assert key(load(db, "copied", tmp_path / name)) == ["auto_incrementing_id"]
    load_text(db, "copied", "v\n9\n")
    assert db.rows("select auto_incrementing_id, v from copied order by 1") == [(2, 7), (3, 5), (4, 9)]


@pytest.fixture
def small(db):
    db.sql(
        "create table t (k string, n int, seen timestamp, note string, primary key (k, n))"
        " partition by hash (n) partitions 3;"
        " insert into t values ('b', 1, null, null), ('a', 10, '2026-01-02 03:04:05.5', ''), ('a', 9, null, 'x, y')"
    )
    return db


CSV = 'k,n,seen,note\na,9,,"x, y"\na,10,2026-01-02T03:04:05.5Z,""\nb,1,,\n'


def test_formats_and_key_order(small, tmp_path):
    assert small.run("export", "T", "-").stdout == CSV
    assert small.run("export", "t", "-", "--format", "tsv").stdout.splitlines()[3] == "b\t1\t\t"
    lines = small.run("export", "t", "-", "--format", "jsonl").stdout.splitlines()
    assert json.loads(lines[1]) == {"k": "a", "n": 10, "seen": "2026-01-02T03:04:05.5Z", "note": ""}
    assert "3 rows" in small.run("export", "t", tmp_path / "out.data", "--format", "csv", "--gzip").stderr
    assert gzip.decompress((tmp_path / "out.data").read_bytes()).decode() == CSV
    with open(tmp_path / "piped", "wb") as file:
        small.run("export", "t", "-", "--format", "parquet", stdout=file)
    assert small.rows(f"select n from read_parquet('{tmp_path / 'piped'}')") == [(9,), (10,), (1,)]


def test_as_of(small):
    stamp = load_text(small, "t", CSV)["timestamp"]
    small.sql("delete from t")
    assert small.run("export", "t", "-", "--as-of", stamp).stdout == CSV
    assert small.run("export", "t", "-").stdout == "k,n,seen,note\n"


def test_replaces_through_a_link_and_keeps_permissions(small, tmp_path):
    (tmp_path / "real.csv").write_text("old")
    (tmp_path / "real.csv").chmod(0o640)
    (tmp_path / "link.csv").symlink_to("real.csv")
    small.run("export", "t", tmp_path / "link.csv")
    assert (tmp_path / "link.csv").is_symlink() and (tmp_path / "real.csv").read_text() == CSV
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_failure_leaves_the_old_file(db, tmp_path, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    db.sql("create table t (id string primary key); insert into t select md5(range::varchar) from range(50000)")
    folder = tmp_path / "exports"
    folder.mkdir()
    (folder / name).write_text("old")
    assert "was not written" in db.run("export", "t", folder / name, code=1, preexec_fn=limit_file_size).stderr
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [(name, "old")]


def test_errors(small, tmp_path):
    assert "--format" in small.run("export", "t", tmp_path / "out.xlsx", code=2).stderr
    assert "missing" in small.run("export", "missing", tmp_path / "out.csv", code=1).stderr
    assert "No such file" in small.run("export", "t", tmp_path / "nowhere/out.csv", code=1).stderr
    with open("/dev/full", "wb") as full:
        assert "No space left" in small.run("export", "t", "-", stdout=full, code=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["db"]


def test_largest_cells_are_exported_under_the_least_memory(db, tmp_path):
    cell = "repeat(md5(range::varchar), 32768)"
    db.sql(
        f"create table t primary key (id) partition by hash partitions 3 as select range id, {cell} v from range(60)"
    )
    path = tmp_path / "out.csv"
    db.run("export", "t", path, "--memory-limit", "128MiB")
    with path.open() as lines:
        assert [line.split(",")[0] for line in lines] == ["id", *map(str, range(60))]
    assert counts(load(db, "t", path, "--mode", "sync", "--memory-limit", "128MiB")) == {"unchanged": 60}


def test_parquet_of_rows_too_wide_to_sort_is_written_unsorted(db, tmp_path):
    db.sql("create table t primary key (id) as select range id, repeat(md5(range::varchar), 32) v from range(50000)")
    path = tmp_path / "out.parquet"
    path.write_text("old")
    path.chmod(0o600)
    assert "not in key order" in db.run("export", "t", path, "--memory-limit", "128MiB").stderr
    assert path.stat().st_mode & 0o777 == 0o600 and not list(tmp_path.glob(".nyala-export-*"))
    assert counts(load(db, "t", path, "--mode", "sync")) == {"unchanged": 50000}


def test_an_export_and_a_new_file_make_a_wider_table(db, tmp_path):
    load_text(db, "t", "id,price,code\n1,10,5\n", "--key", "id")
    db.run("export", "t", tmp_path / "old.parquet")
    load(db, "wider", tmp_path / "old.parquet", "-", "--key", "id", stdin="id,price,code\n2,10.5,A5\n")
    assert db.rows("from wider order by id") == [(1, 10, "5"), (2, 10.5, "A5")]
