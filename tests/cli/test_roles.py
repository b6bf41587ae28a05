"""A master and tablet servers as separate processes, seen through Kudu's own tool."""

import json
import subprocess

from conftest import BINARY
from serving import kudu, kudu_json, role_command, start_role, wait_until

TABLE = {
    "table_name": "t",
    "schema": {
        "columns": [
            {"column_name": "id", "column_type": "INT64", "is_nullable": False},
            {"column_name": "note", "column_type": "STRING", "is_nullable": True},
        ],
        "key_column_names": ["id"],
    },
    "num_replicas": 1,
    "partition": {"hash_partitions": [{"columns": ["id"], "num_buckets": 4}]},
}


def start_tablet_server(folder, name, master):
    return start_role("tserver", folder / name, f"--tserver_master_addrs={master.address}")


def wait_for_servers(master, count):
    wait_until(lambda: len(kudu_json("tserver", "list", master.address)) == count, "the tablet servers have reported")


def fill(master):
    kudu("table", "create", master.address, json.dumps(TABLE))
    kudu("perf", "loadgen", master.address, "--table_name=t", "--num_threads=1", "--num_rows_per_thread=100")


def assert_filled(master, name="t"):
    assert "Total count 100 " in kudu("table", "scan", master.address, name, "--show_values=false")


def tablet_folders(server):
    return sum(folder.name != "0" * 32 for folder in (server.directory / "tablets").iterdir())  # That is the catalog.


def test_tables_spread_and_survive_the_death_of_either_side(tmp_path):
    with (
        start_role("master", tmp_path / "master") as master,
        start_tablet_server(tmp_path, "a", master) as first,
        start_tablet_server(tmp_path, "b", master) as second,
    ):
        wait_for_servers(master, 2)
        fill(master)
        assert [tablet_folders(server) for server in (master, first, second)] == [0, 2, 2]
        master.kill()
        second.kill()
        with (
            start_role("master", master.directory, f"--rpc_bind_addresses={master.address}"),
            start_tablet_server(tmp_path, "b", master),
        ):
            kudu("table", "rename_column", master.address, "t", "note", "remark")
            assert_filled(master)
            wait_until(lambda: "live row count: 100" in kudu("table", "statistics", master.address, "t"), "it counts")
            kudu("table", "delete", master.address, "t")
            wait_until(lambda: tablet_folders(first) + tablet_folders(second) == 0, "the tablets are deleted")


def test_an_empty_master_deletes_nothing(tmp_path):
    with start_role("master", tmp_path / "master") as master, start_tablet_server(tmp_path, "a", master) as server:
        wait_for_servers(master, 1)
        fill(master)
        master.stop()
        same_port = f"--rpc_bind_addresses={master.address}"
        with start_role("master", tmp_path / "empty", same_port):
            wait_until(lambda: "belongs to cluster" in server.log, "the tablet server is refused")
        with start_role("master", master.directory, same_port):
            assert_filled(master)
    command = role_command(BINARY.parent, "master", server.directory)
    refusal = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert refusal.returncode != 0
    assert "run kudu-tserver on it" in refusal.stderr


def test_soft_delete_recall_and_purge(tmp_path):
    with start_role("master", tmp_path / "master") as master, start_tablet_server(tmp_path, "a", master) as server:
        wait_for_servers(master, 1)
        fill(master)
        refusal = kudu("table", "create", master.address, json.dumps(TABLE), code=1)
        table_id = refusal.split("already exists with id ")[1][:32]
        kudu("table", "delete", master.address, "t", "--reserve_seconds=600")
        assert kudu("table", "list", master.address).split() == []
        assert kudu("table", "list", master.address, "--soft_deleted_only").split() == ["t"]
        assert "soft-deleted" in kudu("table", "rename_table", master.address, "t", "u", code=1)
        kudu("table", "recall", master.address, table_id, "--new_table_name=u")
        assert_filled(master, "u")
        kudu("table", "delete", master.address, "u", "--reserve_seconds=1")
        wait_until(lambda: tablet_folders(server) == 0, "the table is purged")


def test_a_command_gives_servers_their_locations(tmp_path):
    script = tmp_path / "locate"
    script.write_text('#!/bin/sh\necho "/$1/$2"\n')
    script.chmod(0o755)
    with (
        start_role("master", tmp_path / "master", f"--location_mapping_cmd={script} east") as master,
        start_tablet_server(tmp_path, "a", master),
    ):
        wanted = [{"location": "/east/127.0.0.1"}]
        wait_until(
            lambda: kudu_json("tserver", "list", master.address, "--columns=location") == wanted, "it is located"
        )
