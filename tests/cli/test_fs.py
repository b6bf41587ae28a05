"""The fs_ flags of the servers, `nyala fs check` and `nyala fs update_dirs`."""

import shutil
import subprocess

import pytest
from conftest import BINARY, ROOT, run_nyala
from formats import query
from serving import Server, serve, start_role, tablet_server_of

FILL = """CREATE TABLE t (k INT PRIMARY KEY, v INT) PARTITION BY HASH (k) PARTITIONS 4;
    INSERT INTO t SELECT range, 2 FROM range(1000)"""
TOTALS = "SELECT count(*)::INT, sum(v)::INT FROM t"


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tablets(root):
    return [path for path in (root / "tablets").iterdir() if set(path.name) != {"0"}]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start_tablet_server(folder, master, *flags):
    command = [BINARY.parent / "kudu-tserver", "--rpc_bind_addresses=127.0.0.1:0", *flags]
    return Server([*command, f"--tserver_master_addrs={master.address}"], folder / "tserver")


def refusal(*flags):
    command = [BINARY.parent / "kudu-tserver", "--rpc_bind_addresses=127.0.0.1:0", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 1, result.stderr
    return result.stderr


@pytest.fixture
def spread(tmp_path):
    """A database whose server was killed, so that its rows are only in the logs."""
    with serve(tmp_path / "db", "--fs_wal_dirs=w1,w2", "--fs_data_dirs=d1,d2") as server:
        run_nyala("sql", "db", FILL)
        server.kill()
    return tmp_path


def test_commands_find_the_other_directories_from_anywhere(spread):
    assert [len(tablets(spread / name)) for name in ("db", "d1", "d2")] == [0, 2, 2]
    assert run_nyala("check", spread / "db", cwd="/").stdout.startswith("ok: 5 directories, 1 table")
    assert query(spread / "db", TOTALS) == [[1000, 2000]]
    assert "whose metadata is not in" in run_nyala("sql", "d1", TOTALS, code=1).stderr


def test_directories_may_be_reordered_and_remounted(spread):
    (spread / "w1").rename(spread / "elsewhere")
    (spread / "w2").rename(spread / "w1")
    (spread / "link").symlink_to("d1")
    with serve(spread / "db", "--fs_wal_dirs=w1,elsewhere", "--fs_data_dirs=d2,link"):
        assert query("db", TOTALS) == [[1000, 2000]]
    assert query("db", TOTALS) == [[1000, 2000]]
    assert "listed twice" in run_nyala("fs", "check", "db", "--fs_data_dirs=d1,d2,link", code=1).stderr


def test_check_names_what_is_missing_and_changes_nothing(spread):
    flags = ["--fs_metadata_dir=db", "--fs_wal_dirs=w1,w2", "-fs_data_dirs=d1,d2"]
    before = files(spread)
    assert "w2/wals/" in run_nyala("fs", "check", *flags, "--verbose").stdout
    assert "new has failed" in run_nyala("fs", "check", "db", "--fs_wal_dirs=w1,w2,new", code=1).stderr
    assert files(spread) == before and not (spread / "new").exists()
    shutil.rmtree(spread / "w2/wals")
    said = run_nyala("fs", "check", *flags, code=1).stderr
    assert "w2/wals is missing" in said and said.count("table t: tablet") == 2


def test_an_older_copy_of_a_directory_fails_and_the_status_says_so(spread):
    shutil.copytree("w2", "new")
    with serve(spread / "db", "--fs_wal_dirs=w1,new") as server:
        run_nyala("sql", "db", "UPDATE t SET v = 3")
        assert "is healthy" in run_nyala("cluster", "status", "db").stdout
        server.kill()
    assert "older copy" in run_nyala("fs", "check", "db", "--fs_wal_dirs=w1,w2", code=1).stderr
    with serve(spread / "db", "--fs_wal_dirs=w1,w2"):
        assert "Tablets unavailable: 2," in run_nyala("cluster", "status", "db", code=1).stdout
    assert query("db", TOTALS) == [[1000, 3000]]


def test_older_metadata_deletes_nothing_and_a_whole_backup_works(spread):
    shutil.copytree(spread, "backup", ignore=shutil.ignore_patterns("backup"))
    run_nyala("sql", "db", "CREATE TABLE u (k INT PRIMARY KEY)")
    shutil.rmtree("db")
    shutil.copytree("backup/db", "db")
    before = files(spread)
    assert "older copy" in run_nyala("sql", "db", TOTALS, code=1).stderr
    assert files(spread) == before
    for name in ("w1", "w2", "d1", "d2"):
        shutil.rmtree(name)
        shutil.copytree(f"backup/{name}", name)
    assert query("db", TOTALS) == [[1000, 2000]]


def test_update_dirs_drains_without_loss(spread):
    flags = ["--fs_wal_dirs=w2,w3", "--fs_data_dirs=d2"]
    said = run_nyala("fs", "update_dirs", "db", *flags).stdout
    assert "added w3\n" in said and "folders moved: 2, logs moved: 2, replicas lost: 0" in said
    assert not [*(spread / "w1").iterdir(), *(spread / "d1").iterdir()]
    assert run_nyala("fs", "update_dirs", "db", *flags).stdout == "ok: nothing to change\n"
    run_nyala("fs", "check", "db", *flags)
    with serve(spread / "db", *flags):
        assert query("db", TOTALS) == [[1000, 2000]]
        assert "in use by another process" in run_nyala("fs", "update_dirs", "db", *flags, code=1).stderr


def test_a_dead_directory_needs_force(spread):
    lost = [path.name for path in tablets(spread / "d2")]
    shutil.rmtree(spread / "d2")
    refused = run_nyala("fs", "update_dirs", "db", "--fs_data_dirs=d1", code=1)
    assert "add --force" in refused.stderr
    forced = run_nyala("fs", "update_dirs", "db", "--fs_data_dirs=d1", "--force")
    for tablet in lost:
        assert f"would lose: tablet {tablet} of table t, its ONLY replica" in refused.stdout
        assert f"lost: tablet {tablet} of table t" in forced.stdout
    assert "has been removed" in run_nyala("sql", "db", TOTALS, code=1).stderr
    run_nyala("sql", "db", "DROP TABLE t PURGE")
    run_nyala("fs", "check", "db")


def test_kudus_programs_take_the_flags(tmp_path):
    with start_role("master", tmp_path / "master", "--default_num_replicas=1", "--fs_metadata_dir=meta") as master:
        target = f"kudu://{master.address}"
        with start_tablet_server(tmp_path, master, "--fs_wal_dirs=a,b") as server:
            tablet_server_of(master)
            run_nyala("sql", target, FILL)
            server.kill()
        assert len(tablets(tmp_path / "a")) == len(tablets(tmp_path / "b")) == 2

        before = files(tmp_path / "b")
        assert "Nothing was formatted" in refusal("--fs_wal_dirs=c,b")
        assert "Nothing was formatted" in refusal("--fs_wal_dirs=a,b", "--fs_metadata_dir=c")
        assert "master belongs to server" in refusal("--fs_wal_dirs=a,b,master")
        assert "not both" in refusal("--fs_wal_dirs=a,b", "--fs_wal_dir=a")
        assert files(tmp_path / "b") == before and not (tmp_path / "c").exists()

        flags = ["--fs_metadata_dir=a", "--fs_wal_dir=c"]
        assert "folders moved: 4, logs moved: 4" in run_nyala("fs", "update_dirs", *flags).stdout
        tablet = tablets(tmp_path / "c")[0].name
        assert tablet in run_nyala("local_replica", "cmeta", "print_replica_uuids", tablet, *flags).stdout
        with start_tablet_server(tmp_path, master, *flags):
            assert query(target, TOTALS) == [[1000, 2000]]


def test_a_directory_of_an_earlier_build_takes_up_its_unused_ones(tmp_path):
    archive = ROOT / "tests/formats/b40426b-embedded.tar.xz"
    subprocess.run(["tar", "-xf", archive], check=True)
    sql = "SELECT * FROM typed ORDER BY k"
    before = query("db", sql)
    (tmp_path / "meta").mkdir()
    (tmp_path / "data").mkdir()
    with serve(tmp_path / "db", "--fs_metadata_dir=meta", "--fs_data_dirs=data"):
        assert query("db", sql) == before
        run_nyala("sql", "db", FILL)
    assert len(tablets(tmp_path / "data")) == 4
    run_nyala("fs", "update_dirs", "db", "--fs_wal_dirs=wal")
    assert not tablets(tmp_path / "db")
    assert query("db", sql) == before


@pytest.mark.parametrize("action", ["check", "update_dirs"])
def test_wrong_flags(tmp_path, action):
    assert "--fs_wal_dir must name" in run_nyala("fs", action, code=2).stderr
    assert "not both" in run_nyala("fs", action, "--fs_wal_dir=a", "--fs_wal_dirs=a", code=2).stderr
    assert "no database at a" in run_nyala("fs", action, "--fs_wal_dirs=a,b", code=1).stderr
    assert not list(tmp_path.iterdir())
