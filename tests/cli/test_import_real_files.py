"""Published files must give the facts that were worked out for them with other tools."""

import csv
import json
from decimal import Decimal

import pytest
from importing import counts, key, load, types

SPECTRUM = [
    "comma_in_quotes",
    "empty",
    "empty_crlf",
    "escaped_quotes",
    "json",
    "location_coordinates",
    "newlines",
    "newlines_crlf",
    "quotes_and_newlines",
    "simple",
    "simple_crlf",
    "utf8",
]


def total(column):
    """An exact sum, whatever numeric type the column was given."""
    return f"sum(({column})::varchar::decimal(38,6))"


def nulls(*columns):
    return ", ".join(f"count(*) - count({column})" for column in columns)


def facts(db, select, table="t", *arguments):
    (row,) = db.rows(f"select {select} from {table}", *arguments)
    return row


def test_two_revisions_of_one_table(db, shared_data):
    old = shared_data / "revisions/airport-frequencies-2021-11-05.csv"
    new = shared_data / "revisions/airport-frequencies-2026-08-22.csv"
    changes = {"inserted": 1536, "updated": 1593, "deleted": 159, "unchanged": 27211}
    first = load(db, "freq", old, "--key", "id")
    assert counts(first) == {"inserted": 28963}
    assert counts(load(db, "freq", new, "--mode", "sync", "--dry-run")) == changes
    second = load(db, "freq", new, "--mode", "sync")
    assert counts(second) == changes
    assert counts(load(db, "freq", new, "--mode", "sync")) == {"unchanged": 30340}

    summary = (
        "count(*), count(distinct airport_ref), count(*) filter (type = 'TWR'),"
        f" count(*) filter (coalesce(description, '') = ''), {total('frequency_mhz')}"
    )
    before = f"freq for system_time as of '{first['timestamp']}'"
    columns = ["airport_ident", "description", "frequency_mhz", "type", "airport_ref"]
    changed = ", ".join(f"count(*) filter (old.{name} is distinct from freq.{name})" for name in columns)
    for _ in range(2):
        assert facts(db, summary, before) == (28963, 10593, 3349, 892, Decimal("3688880.011"))
        assert facts(db, summary, "freq") == (30340, 11196, 3430, 1092, Decimal("3872077.605"))
        assert facts(db, "count(*)", "freq", "--as-of", second["timestamp"]) == (30340,)
        assert facts(db, changed, f"(select * from {before}) old join freq using (id)") == (772, 615, 557, 203, 17)
        db.run("compact")


def test_weather(db, shared_data):
    path = shared_data / "timeseries/nyc-weather-2013.csv"
    assert counts(load(db, "t", path, "--key", "origin,time_hour")) == {"inserted": 26115}
    assert db.rows("select origin, count(*) from t group by 1 order by 1") == [
        ("EWR", 8703),
        ("JFK", 8706),
        ("LGA", 8706),
    ]
    assert facts(db, f"min(time_hour)::varchar, max(time_hour)::varchar, {total('precip')}, min(temp), max(temp)") == (
        "2013-01-01 06:00:00",
        "2013-12-30 23:00:00",
        Decimal("116.71"),
        Decimal("10.94"),
        Decimal("100.04"),
    )
    missing = nulls("wind_gust", "pressure", "wind_dir", "wind_speed", "temp", "dewp", "humid")
    assert facts(db, f"{missing}, count(*) filter (pressure = 1000)") == (20778, 2729, 460, 4, 1, 1, 1, 5)


def test_weather_with_a_key_that_only_looks_unique(db, shared_data):
    report = load(db, "t", shared_data / "timeseries/nyc-weather-2013.csv", "--key", "origin,year,month,day,hour")
    assert counts(report) == {"inserted": 26112, "duplicates": 3}
    assert any("month = 11, day = 3, hour = 1" in note for note in report["notes"])


def test_nrw_investment(db, shared_data):
    report = load(db, "t", shared_data / "awkward/nrw-investment.csv", "--key", "1,2")
    assert counts(report) == {"inserted": 549}
    assert report["header_lines"] + report["skipped_lines"] == 6
    year, region, _, fourth, fifth, sixth = (f'"{name}"' for name in types(report))
    select = f"count(distinct {year}), {nulls(fourth, fifth, sixth)}, {total(fourth)}, {total(sixth)}, min({region})"
    assert facts(db, select) == (9, 29, 29, 29, 11447773, Decimal("1597.6"), "05")


def test_rostock_roadworks(db, shared_data):
    assert counts(load(db, "t", shared_data / "awkward/rostock-roadworks.csv", "--key", "uuid")) == {"inserted": 173}
    select = (
        "count(*) filter (strasse_schluessel like '0%'), count(distinct sparte),"
        " count(*) filter (coalesce(nach, '') = ''), min(baubeginn)::varchar"
    )
    assert facts(db, select) == (153, 13, 104, "2020-10-22 22:00:00")


def test_cabinet_turnover(db, shared_data):
    report = load(db, "t", shared_data / "awkward/cabinet-turnover.csv", "--key", "position,start_date")
    assert counts(report) == {"inserted": 379}
    select = (
        "count(distinct president), count(*) filter (end_date = 'Still in office'), count(*) - count(length),"
        " count(try_cast(length as int)), count(length) - count(try_cast(length as int)), sum(try_cast(length as int))"
    )
    assert facts(db, select) == (8, 25, 25, 339, 15, 362411)


def test_nfl_fandom(db, shared_data):
    report = load(db, "t", shared_data / "awkward/nfl-fandom.csv", "--key", "dma")
    assert counts(report) == {"inserted": 207}
    assert key(report) == ["DMA"]
    number = "replace(nfl::varchar, '%', '')::double"
    assert facts(db, f"sum({number}), max({number})") == (8093, 56)


def test_castle_solutions(db, shared_data):
    path = shared_data / "awkward/castle-solutions.csv"
    assert "--auto-id" in db.run("import", "t", path, code=1).stderr
    report = load(db, "t", path, "--auto-id")
    assert counts(report) == {"inserted": 902}
    answer = f'"{list(types(report))[-1]}"'
    select = f'count(*) filter ({answer} like e\'%\\n%\'), max(strlen({answer})), sum("Castle 1"), sum("Castle 10")'
    assert facts(db, select) == (32, 5559, 2536, 10959)
    assert facts(db, "count(*)", "(select distinct * from t)") == (899,)


def test_planes(db, shared_data):
    assert counts(load(db, "t", shared_data / "awkward/planes.csv", "--key", "tailnum")) == {"inserted": 3322}
    assert facts(db, f"sum(seats), {nulls('year', 'speed')}") == (512639, 70, 3299)


@pytest.mark.parametrize("name", SPECTRUM)
def test_csv_spectrum(db, shared_data, name):
    load(db, "t", shared_data / f"csv-spectrum/csvs/{name}.csv", "--auto-id", "--all-text")
    expected = json.loads((shared_data / f"csv-spectrum/json/{name}.json").read_text())
    if name == "location_coordinates":  # Wrong at its source.
        expected = [{**expected, "Contact Phone Number": "2095257564"}]
    assert db.objects("select * from t order by auto_incrementing_id") == expected


PARQUET = {
    "alltypes_plain": ("id", "sum(id), sum(bigint_col), count(*) filter (bool_col)", (8, 28, 40, 4)),
    "alltypes_tiny_pages": (
        "id",
        "sum(id), sum(bigint_col), count(distinct date_string_col)",
        (7300, 26641350, 328500, 730),
    ),
    "delta_encoding_optional_column": (
        "c_customer_sk",
        f"sum(c_customer_sk), {nulls('c_birth_year')}, sum(c_birth_year)",
        (100, 5050, 3, 189928),
    ),
    "int64_decimal": ("value", "sum(value)", (24, Decimal("300.00"))),
    "byte_stream_split.zstd": (None, "round(sum(f64), 6)", (300, Decimal("-41.229190"))),
    "lz4_raw_compressed": ("c0,c1", "sum(c0), round(sum(v11), 6)", (4, 6374419202, Decimal("99.525"))),
    "binary_truncated_min_max": (
        "utf8_full_truncation",
        "min(utf8_full_truncation), max(utf8_full_truncation)",
        (12, "Alice Johnson", "Kevin Bacon"),
    ),
}


@pytest.mark.parametrize("name", PARQUET)
def test_parquet(db, shared_data, tmp_path, name):
    key_columns, select, expected = PARQUET[name]
    path = shared_data / f"parquet/{name}.parquet"
    load(db, "t", path, *(["--key", key_columns] if key_columns else ["--auto-id"]))
    assert facts(db, f"count(*), {select}") == expected
    db.run("export", "t", tmp_path / "out.csv")
    assert counts(load(db, "t", tmp_path / "out.csv", *([path] if key_columns else []))).get("unchanged") == expected[0]


def test_parquet_int96_is_a_timestamp(db, shared_data):
    report = load(db, "t", shared_data / "parquet/alltypes_plain.parquet", "--key", "id", "--type", "string_col=string")
    assert types(report)["timestamp_col"] == "TIMESTAMP"
    assert db.rows("select timestamp_col::varchar, string_col from t where id = 5") == [("2009-03-01 00:01:00", "1")]


def test_parquet_delta_encodings_give_every_value(db, shared_data):
    load(db, "t", shared_data / "parquet/delta_encoding_optional_column.parquet", "--key", "c_customer_sk")
    with open(shared_data / "parquet/delta_encoding_optional_column_expect.csv", newline="") as file:
        expected = sorted(tuple(row) for row in list(csv.reader(file))[1:])
    assert sorted(db.rows("select coalesce(columns(*)::varchar, '') from t")) == expected
