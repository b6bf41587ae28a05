"""Starting and stopping servers, and their flags."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from serving import kudu, kudu_json, role_command, serve, start_role, tablet_server_of, wait_until

TABLE = "create table t (k int primary key, v string); insert into t values (1, 'a'), (2, 'b')"


def failed_start(binary, role, directory, *flags):
    command = [*role_command(binary.parent, role, directory), *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 1, result.stderr
    return result.stderr


def tablet_files(directory):
    return {path for path in directory.glob("tablets/*/*") if path.name != "manifest" and "0" * 32 not in str(path)}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_with_a_client_connected(db, how):
    with serve(db.path) as server, socket.create_connection(server.address.split(":")):
        server.stop(how)
    assert f"Serving {db} at kudu://{server.address}\n" in server.log
    assert server.log.endswith("stopped\n") and "error" not in server.log and "warning" not in server.log
    db.run("check")


def test_it_keeps_its_uuid_and_raises_its_sequence_number(db):
    with serve(db.path) as first:
        first.kill()
    with serve(db.path) as second:
        before, after = first.info["node_instance"], second.info["node_instance"]
    assert re.fullmatch("[0-9a-f]{32}", before["permanent_uuid"])
    assert after["permanent_uuid"] == before["permanent_uuid"]
    assert after["instance_seqno"] > before["instance_seqno"]


@pytest.mark.skipif("NYALA_SANITIZED" in os.environ, reason="the sanitizer takes memory of its own")
def test_an_idle_server_is_small(db):
    db.sql(TABLE)
    with serve(db.path) as server:
        kudu("cluster", "ksck", server.address, "--checksum_scan")
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert int(re.search(r"VmRSS:\s+(\d+) kB", status)[1]) < 25 * 1024
    assert int(re.search(r"Threads:\s+(\d+)", status)[1]) < 16 + max(os.cpu_count() - 2, 0)


def test_a_port_or_directory_in_use_stops_the_start(db, other_db):
    with serve(db.path) as server:
        port = server.address.split(":")[1]
        assert server.address in other_db.run("serve", "--master-port", port, "--tserver-port=0", code=1).stderr
        assert not other_db.path.exists()
        assert f"pid {server.process.pid}" in db.run("serve", "--master-port=0", "--tserver-port=0", code=1).stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--master-port=70000", "--master-port must be from 0 to 65535"),
        ("--host=localhost:7051", "without a port"),
        ("--master-prot=1", "unknown flag --master_prot"),
        ("--rpc_bind_addresses=127.0.0.2", "use --host"),
        ("--fs_wal_dir=/elsewhere", "is not the directory to serve"),
        ("--rpc_authentication=required", "does not authenticate"),
    ],
)
def test_serve_refuses_wrong_options(db, option, message):
    assert message in db.run("serve", option, code=2).stderr
    assert not db.path.exists()


@pytest.mark.parametrize(
    ("role", "flag", "message"),
    [
        ("master", "--fs_wal_dri=x", "unknown flag --fs_wal_dri"),
        ("master", "--fs_wal_dir=", "--fs_wal_dir must name a directory"),
        ("master", "--rpc_encryption=required", "does not encrypt connections"),
        ("master", "--master_addresses=127.0.0.1:1,127.0.0.1:1", "names 127.0.0.1:1 twice"),
        ("master", "--leader_failure_max_missed_heartbeat_periods=0", "must be a number above 0"),
        ("master", "--local_ip_for_outbound_sockets=localhost", "must be an IP address"),
        ("master", "--rpc_advertised_addresses=0.0.0.0", "cannot advertise"),
        ("master", "--server_dump_info_format=xml", "json or pb"),
        ("tserver", "--encrypt_data_at_rest", "does not encrypt its files"),
        ("tserver", "--tserver_master_addrs=", "no address is given"),
    ],
)
def test_kudus_programs_refuse_wrong_flags(binary, db, role, flag, message):
    assert message in failed_start(binary, role, db.path, flag)
    assert not db.path.exists()


@pytest.mark.parametrize("flag", ["fs_wal_dir", "fs_data_dirs", "fs_metadata_dir"])
def test_kudus_files_are_refused_untouched(binary, db, tmp_path, flag):
    theirs = tmp_path / "kudu"
    kudu("fs", "format", f"--fs_wal_dir={theirs}")
    before = {path: path.stat().st_mtime_ns for path in [theirs, *theirs.rglob("*")]}
    assert "kudu table copy" in failed_start(binary, "master", db.path, f"--{flag}={theirs}")
    assert {path: path.stat().st_mtime_ns for path in [theirs, *theirs.rglob("*")]} == before
    assert not db.path.exists()


def test_the_log_says_what_has_no_effect(db, tmp_path):
    flags = tmp_path / "flags"
    flags.write_text(f"--block_manager=file\n--fs_data_dirs={tmp_path}/data\n--blok_manager=log\n--max_num_columns=9\n")
    with start_role("master", db.path, "--flagfile", flags, "--block-manager=log", "--logtostderr") as server:
        pass
    assert "no effect in Nyala: --block_manager --logtostderr\n" in server.log
    assert server.log.count("--block_manager") == 1
    assert "unknown flag --blok_manager is ignored" in server.log
    assert (tmp_path / "data/tablets").is_dir()


def test_help_lists_the_flags(binary, nyala):
    assert "nyala serve db --master-port" in nyala("serve", "--help").stdout
    assert "--flush_threshold_secs=120 *" in subprocess.check_output(
        [binary.parent / "kudu-tserver", "--help"], text=True
    )


def test_flags_are_read_and_set_with_the_stock_tool(db):
    with serve(db.path, "--scanner_ttl_ms=5000") as server:
        tserver = tablet_server_of(server)
        kudu("tserver", "set_flag", tserver, "flush_threshold_secs", 30)
        changed = {row["flag"]: row["value"] for row in kudu_json("tserver", "get_flags", tserver)}
        assert (changed["scanner_ttl_ms"], changed["flush_threshold_secs"]) == ("5000", "30")
        assert "max_num_columns" not in changed
        assert "max_num_columns" in kudu("master", "get_flags", server.address, "--all_flags")
        assert len(kudu_json("master", "get_flags", server.address, "--flags=v,max_num_columns")) == 2
        assert "whole number" in kudu("master", "set_flag", server.address, "v", "x", code=1)
        assert "NO_SUCH_FLAG" in kudu("master", "set_flag", server.address, "nothing", 1, code=1)
        assert "cannot change" in kudu("tserver", "set_flag", tserver, "rpc_encryption", "required", "--force", code=1)


@pytest.mark.parametrize("flag", ["flush_threshold_secs", "flush_threshold_mb"])
def test_a_flush_threshold_takes_effect(db, flag):
    db.sql(TABLE)
    with serve(db.path) as server:
        tserver = tablet_server_of(server)
        assert not tablet_files(db.path)
        kudu("tserver", "set_flag", tserver, flag, 1 if flag.endswith("secs") else 0)
        wait_until(lambda: tablet_files(db.path), "the tablet is flushed")
    assert db.rows("select * from t order by k") == [(1, "a"), (2, "b")]


def test_the_default_history_age_takes_effect(db):
    db.sql(TABLE)
    with serve(db.path, "--tablet_history_max_age_sec=-1") as server:
        tserver = tablet_server_of(server)
        check_at = ["cluster", "ksck", server.address, "--checksum_scan", "--checksum_snapshot_timestamp"]
        now = kudu("tserver", "timestamp", tserver).strip()
        kudu(*check_at, now)
        kudu("tserver", "set_flag", tserver, "tablet_history_max_age_sec", 0)
        assert "older than the history" in kudu(*check_at, now, code=1)
