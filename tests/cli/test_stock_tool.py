"""Kudu's own command-line tool against Nyala, as one process and as a master with a tablet server."""

import json
import re

import pytest
from serving import kudu, kudu_json, real_kudu, separate_roles, serve, tablet_server_of, wait_until

TYPES = ["INT8", "INT16", "INT32", "FLOAT", "DOUBLE", "BOOL", "STRING", "BINARY", "UNIXTIME_MICROS", "DATE"]


@pytest.fixture(scope="module", params=["one process", "separate roles"])
def master(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    if request.param == "one process":
        with serve(folder / "db") as server:
            yield server
    else:
        with separate_roles(folder) as (server, _):
            yield server


def bound(kind, *values):
    return {"bound_type": kind, "bound_values": list(values)}


def create_table(address, name):
    columns = [
        {"column_name": "id", "column_type": "INT64", "is_nullable": False, "comment": "the key"},
        *({"column_name": f"a_{kind.lower()}", "column_type": kind, "is_nullable": True} for kind in TYPES),
        {"column_name": "price", "column_type": "DECIMAL", "type_attributes": {"precision": 18, "scale": 2}},
        {"column_name": "code", "column_type": "VARCHAR", "type_attributes": {"length": 30}, "compression": "LZ4"},
        {"column_name": "rank", "column_type": "INT32", "is_nullable": False, "default_value": "7", "encoding": "RLE"},
    ]
    ranges = [{"upper_bound": bound("exclusive", "500")}, {"lower_bound": bound("inclusive", "500")}]
    table = {
        "table_name": name,
        "schema": {"columns": columns, "key_column_names": ["id"]},
        "partition": {
            "hash_partitions": [{"columns": ["id"], "num_buckets": 2, "seed": 5}],
            "range_partition": {"columns": ["id"], "range_bounds": ranges},
        },
        "extra_configs": {"configs": {"kudu.table.history_max_age_sec": "3600"}},
        "comment": "of every type",
    }
    kudu("table", "create", address, json.dumps(table))


def load(address, name, *flags):
    kudu("perf", "loadgen", address, f"--table_name={name}", "--num_threads=1", "--num_rows_per_thread=1000", *flags)


def scan(address, name, *flags):
    return sorted(re.findall(r"^\(.*\)$", kudu("table", "scan", address, name, *flags), re.MULTILINE))


def checksums(address, name):
    report = json.loads(
        kudu("cluster", "ksck", address, "--checksum_scan", f"--tables={name}", "--ksck_format=json_compact"),
        strict=False,
    )
    (table,) = report["checksum_results"]["tables"]
    return sorted(int(tablet["replica_checksums"][0]["checksum"]) for tablet in table["tablets"])


def test_a_table_is_created_loaded_and_scanned(master):
    create_table(master.address, "loaded")
    load(master.address, "loaded")
    assert "loaded" in kudu("table", "list", master.address).split()
    assert (
        len(re.findall(r"\bT [0-9a-f]{32}", kudu("table", "list", master.address, "--tables=loaded", "--list_tablets")))
        == 4
    )
    description = kudu("table", "describe", master.address, "loaded")
    for part in ["price DECIMAL(18, 2)", "HASH (id) PARTITIONS 2 SEED 5", "PARTITION 500 <= VALUES", "REPLICAS 1"]:
        assert part in description

    keys = sorted(int(row[len("(int64 id=") : -1]) for row in scan(master.address, "loaded", "--columns=id"))
    assert len(set(keys)) == 1000
    predicate = json.dumps(["AND", [">=", "id", keys[-3]]])
    assert len(scan(master.address, "loaded", f"--predicates={predicate}")) == 3
    assert "Total count 1000 " in kudu("perf", "table_scan", master.address, "loaded")
    # A separate master learns the count by heartbeat.
    wait_until(lambda: "live row count: 1000\n" in kudu("table", "statistics", master.address, "loaded"), "it counts")
    assert all(checksums(master.address, "loaded"))


def test_a_table_is_altered_and_deleted(master):
    def table(command, *arguments, **options):
        return kudu("table", command, master.address, *arguments, **options)

    create_table(master.address, "first")
    table("rename_table", "first", "second")
    table("rename_column", "second", "code", "label")
    table("delete_column", "second", "a_bool")
    table("column_set_default", "second", "rank", "[-9]")
    table("column_set_default", "second", "a_int8", "[128]", code=1)
    table("column_set_comment", "second", "rank", "a place")
    table("drop_range_partition", "second", "[500]", "[]")
    table("add_range_partition", "second", "[500]", "[100000]")
    table("set_comment", "second", "changed")
    table("set_extra_config", "second", "kudu.table.history_max_age_sec", 60)
    load(master.address, "second")
    table("add_column", "second", "late", "INT32", "--default_value=[42]")

    description = table("describe", "second", "--show_column_comment")
    assert re.search(r"rank INT32 .* 7 -9\b", table("describe", "second", "--show_attributes"))
    for part in ["label VARCHAR(30)", "a place", "PARTITION 500 <= VALUES < 100000", "COMMENT changed"]:
        assert part in description
    assert "a_bool" not in description
    assert re.search(r"history_max_age_sec \| 60\n", table("get_extra_configs", "second"))
    assert scan(master.address, "second", "--columns=late") == ["(int32 late=42)"] * 1000
    table("delete", "second")
    assert "does not exist" in table("describe", "second", code=1)


def test_loadgen_checks_its_own_table(master):
    report = kudu(
        "perf", "loadgen", master.address, "--num_rows_per_thread=5000", "--run_scan", "--table_num_hash_partitions=3"
    )
    assert re.search(r"expected rows: 10000\s+actual rows  : 10000", report)


def test_ksck_finds_the_servers_healthy(master):
    create_table(master.address, "checked")
    report = json.loads(kudu("cluster", "ksck", master.address, "--ksck_format=json_compact"), strict=False)
    assert not report.get("errors")
    for part in ["master_summaries", "tserver_summaries", "tablet_summaries", "table_summaries"]:
        assert {entry["health"] for entry in report[part]} == {"HEALTHY"}
    assert "Warnings" not in kudu("cluster", "ksck", master.address)


def test_servers_are_listed_and_report_their_status(master):
    for role in ["master", "tserver"]:
        (listed,) = kudu_json(role, "list", master.address)
        assert f'permanent_uuid: "{listed["uuid"]}"' in kudu(role, "status", listed["rpc-addresses"])
        assert int(kudu(role, "timestamp", listed["rpc-addresses"])) < int(
            kudu(role, "timestamp", listed["rpc-addresses"])
        )
    create_table(master.address, "listed")
    assert kudu("remote_replica", "list", tablet_server_of(master)).count("Table name: listed\n") == 4


def test_a_quiescing_server_opens_no_scanners(master):
    tserver = tablet_server_of(master)
    create_table(master.address, "quiet")
    kudu("tserver", "quiesce", "start", tserver)
    try:
        assert kudu_json("tserver", "quiesce", "status", tserver)[0]["Quiescing"] == "true"
        assert "quiescing" in kudu("remote_replica", "dump", tserver, first_tablet(master.address, "quiet"), code=1)
    finally:
        kudu("tserver", "quiesce", "stop", tserver)
    assert scan(master.address, "quiet") == []


def first_tablet(address, name):
    return re.search(r"\bT ([0-9a-f]{32})", kudu("table", "list", address, f"--tables={name}", "--list_tablets"))[1]


def test_ksck_reports_a_damaged_tablet(db):
    db.sql("create table t (k int primary key); insert into t values (1)")
    (manifest,) = (path for path in db.path.glob("tablets/*/manifest") if "0" * 32 not in str(path))
    manifest.write_bytes(manifest.read_bytes()[:-1])
    with serve(db.path) as server:
        report = kudu("cluster", "ksck", server.address, code=1)
    assert "FAILED" in report and str(manifest) in report


def test_a_table_is_copied_from_real_kudu_and_back_unchanged(db, tmp_path):
    def facts(address, name):
        description = kudu("table", "describe", address, name, "--show_attributes", "--show_column_comment")
        # The tool does not copy a table's own comment.
        return description.replace(name, "T").partition("\nCOMMENT")[0], scan(address, name), checksums(address, name)

    with real_kudu(tmp_path) as real, serve(db.path) as nyala:
        create_table(real.address, "original")
        load(real.address, "original")
        load(real.address, "original", "--use_random_pk", "--use_random_non_pk")
        kudu("table", "add_column", real.address, "original", "unset", "STRING")
        kudu("table", "copy", real.address, "original", nyala.address)
        kudu("table", "copy", nyala.address, "original", real.address, "--dst_table=returned")

        original = facts(real.address, "original")
        assert len(original[1]) == 2000
        assert facts(nyala.address, "original") == original
        assert facts(real.address, "returned") == original
    assert db.value("select count(*) from original") == 2000
